"""The cluster of mixed workloads, healthy and with a zone down. Times are those of CPU."""

import time
from itertools import chain

from tests.support.objects import ZONE
from tests.support.process import COMMAND, BotProcess
from tests.support.programs import eventually
from tests.support.slack import Slack, text_of
from tools import large_cluster as large
from tools import mixed_cluster
from tools.bench.figures import run, show
from tools.bench.live import loaded_plane
from tools.bench.serving import cpu_seconds, memory, on_its_own_core, show_p95

JOBS = 10_000
LOSS = f"{ZONE}={mixed_cluster.LOST_ZONE}"
WATCHED_SECONDS = 90
DEFAULT_TIMING = {"scan_interval": "30s", "stuck_after": "5m", "resolve_after": "2m"}


def mixed(folder, nodes):
    path = folder / "dump.json"

    def compare(what, items, *arguments):
        large.write_dump(path, items)
        reading, _ = run(*COMMAND, "nodes", "-f", path, clock="cpu")
        seconds, peak = run(*COMMAND, *arguments, "-f", path, clock="cpu")
        show(what, seconds, "s", "nodes", reading)
        show(f"{what}, peak memory", peak, "MiB")

    print(f"A dump of {nodes:,} nodes with mixed workloads")
    compare("explain, healthy", mixed_cluster.objects(nodes), "explain")
    compare("explain, a zone down", mixed_cluster.objects(nodes, zone_is_down=True), "explain")
    compare(f"explain, {JOBS:,} Jobs", chain(mixed_cluster.objects(nodes), mixed_cluster.waiting_jobs(JOBS)), "explain")
    compare("what-if lose a zone", mixed_cluster.objects(nodes), "what-if", "lose", LOSS)


def every_fix(folder, nodes):
    """`-o json` simulates the fixes of every workload, which takes minutes, so it is run once."""
    path = folder / "dump.json"

    def seconds(size):
        large.write_dump(path, mixed_cluster.objects(size, zone_is_down=True))
        return run(*COMMAND, "explain", "-o", "json", "-f", path, clock="cpu", times=1)[0]

    print("Every pod's fixes, with a zone down")
    show(f"explain -o json, {nodes:,} nodes", seconds(nodes), "s", "a fifth of them", seconds(nodes // 5))


def worst_hour(folder, nodes):
    for zone_is_down in (False, True):
        print(f"The bot on {nodes:,} nodes with mixed workloads, {'a zone down' if zone_is_down else 'healthy'}")
        its_folder = folder / f"down-{zone_is_down}"
        its_folder.mkdir()
        items = mixed_cluster.objects(nodes, zone_is_down=zone_is_down)
        with loaded_plane(its_folder, items) as plane, Slack() as slack:
            bot = BotProcess(its_folder, plane.kubeconfig, slack, **DEFAULT_TIMING)
            try:
                bot.start(1200)
                start = cpu_seconds(bot)
                show("the start", start, "s")
                if zone_is_down:
                    until_all_are_told(slack, bot, start)
                with on_its_own_core(bot, plane):
                    at_work(plane, slack, bot, nodes)
            finally:
                bot.kill()


def until_all_are_told(slack, bot, start):
    eventually(lambda: slack.posts(mixed_cluster.LOST_ZONE), 600, 0.1)
    show("from then to the first alert", cpu_seconds(bot) - start, "s", "the start", start)
    eventually(lambda: bot.metric("why_pending_scan_seconds_sum") > 1, 600, 0.5)  # the first scan that had work is over
    show("and until every workload has its incident", cpu_seconds(bot) - start, "s", "the start", start)


def at_work(plane, slack, bot, nodes):
    began, cpu = time.monotonic(), cpu_seconds(bot)
    for number in range(WATCHED_SECONDS):  # some pod changes between any two scans
        large.store_in_etcd(plane, [mixed_cluster.daemon_pod(number % nodes, status={"conditions": []})])
        time.sleep(1)
    show("CPU, scanning every 30 s", (cpu_seconds(bot) - cpu) / (time.monotonic() - began) * 1000, "m")
    show_p95("the bare command", slack, [""] * 20)
    show("peak memory", memory(bot, "VmHWM"), "MiB")
    asked = [slack.command(f"what-if lose {ZONE}={zone}") for zone in mixed_cluster.ZONES[:2] * 3]
    show_p95("help and nodes, behind six what-ifs", slack, ["help", "nodes"] * 10)
    assert all("bug in" not in text_of(slack.response(each)) for each in asked)
    show("peak memory, with the what-ifs", memory(bot, "VmHWM"), "MiB")

"""Speed and memory on a large cluster. Each figure is printed beside a baseline from the same run.

Run it as `make bench NODES=1000`, on Linux. docs/performance.md says what each line means.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from itertools import chain, count
from pathlib import Path

from bot.cluster.decode import Decoder
from bot.diagnosis.stuck_workloads import StuckWorkloads
from tests.support.control_plane import ControlPlane
from tests.support.objects import RENDER_CONTEXT, away_from, builder_of, event, pod, words
from tests.support.process import COMMAND, BotProcess, environment
from tests.support.programs import eventually
from tests.support.slack import Slack, text_of
from tools import large_cluster as large

CHURN_SECONDS, CHURN_RATE, FLOOD, QUIET_SECONDS = 60, 200, 60_000, 45


def show(what, ours, unit, baseline="", theirs=None):
    beside = f"{ours / theirs:6.2f} × {baseline} ({theirs:,.4g} {unit})" if theirs else ""
    print(f"{what:52} {ours:8,.4g} {unit:4} {beside}", flush=True)


def run(*command):
    """Seconds and peak MiB, for the best of three runs."""

    def once():
        start = time.monotonic()
        _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment()).pid, 0)
        assert os.waitstatus_to_exitcode(status) in (0, 1)
        return time.monotonic() - start, used.ru_maxrss / 1024

    return min(once() for _ in range(3))


def dumps(folder, nodes):
    path = folder / "dump.json"
    explain = (*COMMAND, "explain", "-f", path, "-o", "json")
    large.write_dump(path, large.objects(nodes // 10))
    small = run(*explain)
    large.write_dump(path, large.objects(nodes))
    ours, theirs = run(*explain), run(sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path)
    print(f"A dump of {nodes:,} nodes: {path.stat().st_size >> 20:,} MiB")
    for i, (what, unit) in enumerate((("time", "s"), ("peak memory", "MiB"))):
        show(f"explain -f, {what}", ours[i], unit, "json.load", theirs[i])
        show(f"explain -f, {what}", ours[i], unit, "a tenth of the cluster", small[i])

    large.write_dump(path, chain(large.objects(nodes), large.pod_metrics(nodes)))
    show("explain -f, peak memory with every pod's metrics", run(*explain)[1], "MiB", "without", ours[1])

    def with_job(size):
        large.write_dump(path, chain(large.objects(nodes), large.job_pods(size)))
        return run(*explain[:-2])[0]

    show("explain -f, with 10,000 stuck pods of one Job", with_job(10_000), "s", "with one", with_job(1))
    path.unlink()


def rollouts(_folder, _nodes):
    """Always on the largest cluster that Kubernetes supports. Each rollout is the only thing that is stuck."""
    nodes, replicas = 5000, 1000
    apart = {"affinity": away_from("web"), "nodeSelector": {"edge": "yes"}}
    incidents = {
        "a request that no node has room for": (("1Gi", {}), ("60Gi", {})),
        "old pods in the way": (("1Gi", apart), ("1Gi", apart)),
    }
    edge = [i for i in range(nodes) if i % 8 < 7][:replicas]
    edge_names = {f"node-{i}" for i in edge}
    builder = builder_of([], known=("Pod", "Node", "Deployment", "ReplicaSet"))

    def put(items):
        for item in items:
            if item["metadata"]["name"] in edge_names:
                item["metadata"]["labels"]["edge"] = "yes"
            for kind, each in decoder.array(json.dumps([item]).encode()):
                builder.put(kind, each)

    decoder = Decoder()
    put(item for item in large.objects(nodes) if not item["metadata"]["name"].startswith("stuck"))
    print(f"The fixes for a rollout of {replicas:,} replicas, on {nodes:,} nodes")
    for name, (old, new) in incidents.items():
        put(large.stalled_rollout("web", replicas, edge, old, new))
        snapshot = builder.publish()
        seconds, finding = min((timed_diagnosis(snapshot) for _ in range(3)), key=lambda timed: timed[0])
        assert finding.fixes[0].advice.complete
        show(name, seconds, "s", "the aim", 1)
        print("    " + "; ".join(words(fix.advice.text) for fix in finding.fixes))


def timed_diagnosis(snapshot):
    """With every index built anew."""
    start = time.monotonic()
    [stuck] = StuckWorkloads(snapshot, RENDER_CONTEXT.now).worst_first(RENDER_CONTEXT.now)
    finding = stuck.diagnoses[0].finding
    return time.monotonic() - start, finding


def bare_transfer(plane):
    eventually(lambda: plane.answers("/api/v1/namespaces/default/pods?resourceVersion=0"), 600, 1)  # its cache is warm
    start, token = time.monotonic(), ""
    while token is not None:
        more = re.search(
            rb'"continue":"([^"]+)"', plane.request("GET", f"/api/v1/pods?limit=500&continue={token}")[:2000]
        )
        token = more and more[1].decode()
    return time.monotonic() - start


def memory(bot, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{bot.process.pid}/status").read_text())[1]) / 1024


def cpu_seconds(bot):
    fields = Path(f"/proc/{bot.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def lists_served(plane):
    """Requests other than watches, for the kinds that only the bot reads."""
    kinds = rb"pods|nodes|events|deployments|replicasets"
    pattern = rb'apiserver_request_total\{[^}]*resource="(?:%s)"[^}]*verb="(?:LIST|GET)"[^}]*\} (\d+)' % kinds
    return sum(map(int, re.findall(pattern, plane.request("GET", "/metrics"))))


def p95(slack, texts):
    waits = []
    for text in texts:
        asked = time.monotonic()
        assert "bug in" not in text_of(slack.response(slack.command(text)))
        waits.append(time.monotonic() - asked)
        time.sleep(0.2)
    return sorted(waits)[len(waits) * 95 // 100 - 1] * 1000


def churn(plane, nodes, stop, done):
    """Pods change in a way that the bot cannot ignore: they turn ready and not ready."""
    start, total = time.monotonic(), nodes * large.PODS_PER_NODE
    for first in count(0, CHURN_RATE // 10):
        pods = [large.running_pod(i % total, nodes) for i in range(first, first + CHURN_RATE // 10)]
        for each in pods:
            each["status"]["conditions"][1]["status"] = str(bool(first // total % 2))
        large.store_in_etcd(plane, pods)
        done.append(len(pods))
        if stop.wait(max(0, start + sum(done) / CHURN_RATE - time.monotonic())):
            return


def lag(plane, slack, name):
    start = time.monotonic()
    large.store_in_etcd(plane, [pod(name, on="node-0", namespace="team-0")])
    eventually(lambda: "it is Running" in slack.ask(f"team-0/pod/{name}"), 120, 0.02)
    return time.monotonic() - start


def serving(folder, nodes):
    with ControlPlane(folder, scheduling=False) as plane, Slack() as slack:
        plane.kill("kube-apiserver")
        large.store_in_etcd(plane, large.objects(nodes))
        plane.start_api_server()
        floor = bare_transfer(plane)
        print(f"serve, on a real API server with {nodes:,} nodes and {nodes * (large.PODS_PER_NODE + 1):,} pods")
        bot, start = BotProcess(folder, plane.kubeconfig, slack, scan_interval="5s"), time.monotonic()
        try:
            bot.start(1200)
            show("ready", time.monotonic() - start, "s", "the bare transfer of the pods", floor)
            exercise(plane, slack, bot, nodes)
        finally:
            bot.kill()


def exercise(plane, slack, bot, nodes):
    def scans():
        return bot.metric("why_pending_scan_seconds_sum"), bot.metric("why_pending_scan_seconds_count")

    targets = [f"{large.namespace_of(i)}/stuck{i}" for i in range(min(40, nodes // 10))]
    eventually(slack.posts, 300)
    time.sleep(10)
    (first, before), asked, cpu = scans(), lists_served(plane), cpu_seconds(bot)
    time.sleep(QUIET_SECONDS)
    total, after = scans()
    show(
        "a scan in which nothing changed",
        (total - first) / (after - before) * 1000,
        "ms",
        "the first scans",
        first * 1000,
    )
    show(f"requests but watches in {QUIET_SECONDS} quiet seconds", lists_served(plane) - asked, "")
    show("CPU while quiet", (cpu_seconds(bot) - cpu) / QUIET_SECONDS * 1000, "m")
    show("an answer about one workload, p95", p95(slack, targets), "ms", "Slack's limit", 3000)

    stop, done, start, cpu = threading.Event(), [], time.monotonic(), cpu_seconds(bot)
    threading.Thread(target=churn, args=(plane, nodes, stop, done), daemon=True).start()
    try:
        show("the same, under churn", p95(slack, targets), "ms", "Slack's limit", 3000)
        for text in ("", "capacity", "nodes"):
            show(f"/why-pending {text}, under churn, p95", p95(slack, [text] * 20), "ms", "Slack's limit", 3000)
        early, lags, end = memory(bot, "VmRSS"), [], time.monotonic() + CHURN_SECONDS
        while time.monotonic() < end:
            lags.append(lag(plane, slack, f"probe-{len(lags)}"))
            time.sleep(2)
    finally:
        stop.set()
    elapsed = time.monotonic() - start
    show(f"worst lag of the view, at {sum(done) / elapsed:.0f} pod changes a second", max(lags), "s")
    show(f"memory after {CHURN_SECONDS} s more of that", memory(bot, "VmRSS"), "MiB", "before", early)
    show("CPU under churn, scanning every 5 s", (cpu_seconds(bot) - cpu) / elapsed * 1000, "m")

    large.store_in_etcd(
        plane, (event(pod(f"gone-{i}", namespace="team-0"), "Failed", f"{i} " + "failure " * 30) for i in range(FLOOD))
    )
    plane.kill("kube-apiserver")
    large.store_in_etcd(plane, [pod("missed", on="node-0", namespace="team-0")])  # so that the watch cannot resume
    plane.start_api_server()
    eventually(
        lambda: "it is Running" in slack.ask("team-0/pod/missed") and bot.metric("why_pending_view_age_seconds") == 0,
        1200,
        2,
    )
    show(f"peak memory, after {FLOOD:,} events and a relist", memory(bot, "VmHWM"), "MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--only", choices=["dumps", "rollouts", "serving"])
    arguments = parser.parse_args()
    for part in (dumps, rollouts, serving):
        if arguments.only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as temporary:
                part(Path(temporary), arguments.nodes)

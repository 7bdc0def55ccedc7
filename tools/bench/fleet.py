"""One bot for ten small clusters, against one for a cluster that is as large as all of them."""

import json
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.process import BotProcess
from tests.support.programs import eventually
from tests.support.slack import Slack
from tools import large_cluster as large
from tools.bench.figures import show
from tools.bench.live import loaded_plane
from tools.bench.serving import churning, memory, on_its_own_core, show_p95

CLUSTERS = 10
SETTLE_SECONDS = 30


@contextmanager
def watching(folder, nodes, clusters):
    """One API server stands for each of the clusters. The bot shares nothing between them, since it cannot tell."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        plane = stack.enter_context(loaded_plane(folder, large.objects(nodes)))
        slack = stack.enter_context(Slack())
        entries = []
        for number in range(clusters):
            copy = folder / f"cluster-{number}.kubeconfig"
            copy.write_text(plane.kubeconfig.read_text())
            entries.append({"name": f"cluster-{number}", "kubeconfig": str(copy)})
        (folder / "settings.yaml").write_text(json.dumps({"clusters": entries}))
        bot = BotProcess(folder, plane.kubeconfig, slack, scan_interval="5s", config=folder / "settings.yaml")
        stack.callback(bot.kill)
        bot.start(1200)
        eventually(lambda: len(slack.posts()) >= clusters, 300)
        time.sleep(SETTLE_SECONDS)
        yield plane, slack, bot


def fleet(folder, nodes):
    each = nodes // CLUSTERS
    print(f"{CLUSTERS} clusters of {each:,} nodes, against one of {nodes:,}")
    with watching(folder, nodes, 1) as (_, slack, bot):
        slack.ask("")
        alone, peak_alone = memory(bot, "VmRSS"), memory(bot, "VmHWM")
    with watching(folder, each, CLUSTERS) as (plane, slack, bot):
        slack.ask("")
        show("memory", memory(bot, "VmRSS"), "MiB", "one cluster", alone)
        show("peak memory", memory(bot, "VmHWM"), "MiB", "one cluster", peak_alone)
        with on_its_own_core(bot, plane):
            show_p95("the bare command", slack, [""] * 40)
            with churning(plane, each, watchers=CLUSTERS):
                for text in ("", "team-3/stuck3", "capacity", "digest"):
                    show_p95(f"/why-pending {text}, under churn", slack, [text] * 40)

"""The diagnosis of a large rollout, with every fix simulated to its end."""

import json
import time

from bot.cluster.decode import Decoder
from bot.diagnosis.stuck_workloads import StuckWorkloads
from tests.support.objects import RENDER_CONTEXT, away_from, builder_of, words
from tools import large_cluster as large
from tools.bench.figures import show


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

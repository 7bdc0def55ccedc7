"""`what-if` tells of a replacement what `explain` would tell once it is Pending."""

import pytest

from tests.support.objects import bound, deployment, first_finding, mounting, node, pod, thing, words
from tests.support.what_if import Foretold, serving

CRASHING = {"conditions": [], "containerStatuses": [{"name": "app", "restartCount": 40}]}
OTHER_NODES = {
    "a crashing agent keeps it closed": [
        node("w2", taints=["node.cilium.io/agent-not-ready"]),
        pod("cilium-x", on="w2", namespace="kube-system", owner="DaemonSet/cilium", status=CRASHING),
    ],
    "it is full": [node("w2"), pod("hog", "4", on="w2")],
    "it is cordoned": [node("w2", unschedulable=True)],
    "it can attach no more": [
        node("w2"),
        thing("CSINode", "w2", spec={"drivers": [{"name": "disk.example", "allocatable": {"count": 0}}]}),
    ],
}


@pytest.mark.parametrize("event", ["lose", "drain"])
@pytest.mark.parametrize("others", OTHER_NODES.values(), ids=OTHER_NODES)
def test_it_gives_the_diagnosis_that_explain_would(others, event):
    disk = {"volumes": mounting("data")}
    before = [node("w1"), *others, *bound("data"), *serving("web", "1", ["w1"], **disk)]
    [foretold] = Foretold(f"{event} w1", before).data["stuck"]
    afterwards = first_finding([*others, *bound("data"), *deployment(pod("web", "1", **disk), replicas=1)])
    assert foretold["cause"] == afterwards.cause
    assert foretold["summary"].replace(" that it can use has", " has") == words(afterwards.summary)

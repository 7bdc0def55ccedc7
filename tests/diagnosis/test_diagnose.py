"""What is added to a finding, whatever its cause, and how findings are joined."""

import pytest

from tests.support.objects import (
    RENDER_CONTEXT,
    claim,
    finding_of,
    node,
    placed,
    pod,
    stamp,
    stuck_workloads_of,
    told,
)

W1 = node("w1")


def evicted(name, owner, minutes=0):
    mark = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "EvictionByEvictionAPI",
        "lastTransitionTime": stamp(minutes=minutes),
    }
    return pod(name, on="w1", owner=owner, status={"conditions": [mark]})


@pytest.mark.parametrize(
    ("earlier", "owner", "replaces"),
    [
        pytest.param(evicted("old", "ReplicaSet/web"), "ReplicaSet/web", True, id="the same owner"),
        pytest.param(evicted("old", "ReplicaSet/other"), "ReplicaSet/web", False, id="another owner"),
        pytest.param(evicted("old", "ReplicaSet/web", -60), "ReplicaSet/web", False, id="long before"),
        pytest.param(evicted("old", "ReplicaSet/web", 5), "ReplicaSet/web", False, id="afterwards"),
        pytest.param(evicted("old", "StatefulSet/db"), "StatefulSet/db", False, id="another ordinal"),
        pytest.param(evicted("old", "Job.batch.volcano.sh/j"), "Job/j", False, id="a namesake of its owner"),
        pytest.param(evicted("old", None), None, False, id="no owner"),
    ],
)
def test_the_pod_that_it_replaces(earlier, owner, replaces):
    text = told(finding_of([W1, earlier, pod("api", "9", owner=owner)]))
    assert ("It replaces shop/old, which was evicted" in text) == replaces


@pytest.mark.parametrize(("namespace", "uncertain"), [("shop", True), ("other", False)])
def test_a_malformed_claim_casts_doubt_only_in_its_namespace(namespace, uncertain):
    malformed = claim("odd")
    malformed["metadata"]["namespace"] = namespace
    malformed["spec"]["resources"]["requests"]["storage"] = "lots"
    assert finding_of([W1, malformed, pod("api", "9")]).uncertain == uncertain


def test_the_same_failure_on_several_nodes_is_told_once():
    pods = [placed(f"web-{name}", owner="ReplicaSet/web", labels={}) for name in ("w1", "w2", "w3")]
    for member in pods:
        member["spec"]["nodeName"] = member["metadata"]["name"].removeprefix("web-")
    [stuck] = stuck_workloads_of([W1, node("w2"), node("w3"), *pods]).worst_first(RENDER_CONTEXT.now)
    [joined] = stuck.distinct
    assert (len(stuck.diagnoses), joined.size) == (3, 3)
    assert "The same holds on w2 and w3." in told(joined.finding)

import pytest

from tests.support.objects import (
    claim,
    event,
    finding_of,
    mounting,
    node,
    pod,
    stamp,
    storage_class,
    thing,
    told,
    words,
)

W1 = node("w1", "4")
HIGH = {"priority": 1000, "priorityClassName": "high"}
NOMINATED = {"nominatedNodeName": "w1"}
NO_CPU = "0/1 nodes are available: 1 Insufficient cpu."


def marked(reason):
    return {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]}


@pytest.mark.parametrize(
    ("items", "said"),
    [
        pytest.param(
            [pod("crawler", "3", on="w1"), pod("api", "2", preemptionPolicy="Never", **HIGH)],
            "Preempting shop/crawler would make room, but its priority class `high` has `preemptionPolicy: Never`.",
            id="the policy",
        ),
        pytest.param(
            [pod("peer", "3", on="w1", **HIGH), pod("api", "2", **HIGH)],
            "no pod on those nodes has a lower priority than its 1,000 (the class `high`).",
            id="nothing lower",
        ),
        pytest.param(
            [
                thing("PriorityClass", "high", value=1000, globalDefault=True),
                pod("peer", "3", on="w1", **HIGH),
                pod("api", "2", **HIGH),
            ],
            "since its class `high` is every pod's default.",
            id="the default class",
        ),
        pytest.param(
            [pod("peer", "3", on="w1", **HIGH), pod("crawler", "1", on="w1"), pod("api", "2", **HIGH)],
            "on no node would the pods of lower priority free enough.",
            id="too little freed",
        ),
        pytest.param(
            [pod("crawler", "3", on="w1"), pod("api", "5", **HIGH)],
            "preempting pods would not change this (less than 5 CPUs in all).",
            id="not for this blocker",
        ),
    ],
)
def test_why_preemption_does_not_help(items, said):
    finding = finding_of([W1, *items])
    assert (finding.cause, said in told(finding)) == ("cpu", True)


@pytest.mark.parametrize("priority", [{}, HIGH], ids=["nobody expects it", "it would help"])
def test_otherwise_nothing_is_said_of_it(priority):
    finding = finding_of([W1, pod("crawler", "3", on="w1"), pod("api", "2", **priority)])
    assert "reempt" not in told(finding)


@pytest.mark.parametrize(
    ("ends", "finalizers", "said", "fix"),
    [
        (45, [], "waiting for the pods that it preempted", "wait: their grace period ends in 35 min"),
        (9, [], "waiting for the pods that it preempted", "wait: their grace period is over"),
        (0, [], "ended 10 min ago, so waiting will not help", "check the kubelet on w1"),
        (0, ["x.io/keep"], "waiting will not help", "repair the controller that should remove the finalizer"),
    ],
)
def test_a_victim_s_grace(ends, finalizers, said, fix):
    meta = {"deletionTimestamp": stamp(minutes=ends), "finalizers": finalizers}
    victim = pod("crawler", "3", on="w1", meta=meta, status=marked("PreemptionByScheduler"))
    finding = finding_of([W1, victim, pod("api", "2", status=NOMINATED, **HIGH)])
    assert (finding.cause, said in told(finding)) == ("preempting", True)
    assert words(finding.fixes[0].advice.text).startswith(fix)


def leaving(cpu, reason=None):
    return pod("crawler", cpu, on="w1", meta={"deletionTimestamp": stamp()}, status=marked(reason) if reason else None)


VICTIMS = {
    "its condition": ([leaving("3", "PreemptionByScheduler")], "the pods that it preempted"),
    "its event": ([leaving("3"), event(leaving("3"), "Preempted", "Preempted")], "the pods that it preempted"),
    "no mark": ([leaving("3")], "pods of lower priority"),
    "the mark of a drain": ([leaving("3", "EvictionByEvictionAPI")], "pods of lower priority"),
}


@pytest.mark.parametrize(("items", "called"), VICTIMS.values(), ids=VICTIMS)
def test_a_pod_is_called_preempted_only_on_evidence(items, called):
    finding = finding_of([W1, *items, pod("api", "2", said=NO_CPU, status=NOMINATED, **HIGH)])
    assert f"waiting for {called} to leave: shop/crawler" in words(finding.summary)


@pytest.mark.parametrize("nodes", [[W1], []], ids=["nodes in view", "none"])
@pytest.mark.parametrize("said", [None, NO_CPU], ids=["never refused", "refused earlier"])
@pytest.mark.parametrize("reason", [None, "PreemptionByScheduler"], ids=["deleted", "preempted for another"])
def test_a_pod_that_is_nominated_while_its_volume_is_made_waits_for_that(nodes, said, reason):
    data = claim("data", meta={"annotations": {"volume.kubernetes.io/selected-node": "w1"}})
    asked = event(data, "ExternalProvisioning", "Waiting for a volume to be created", type="Normal")
    api = pod("api", said=said, status=NOMINATED, volumes=mounting("data"), **HIGH)
    finding = finding_of([*nodes, storage_class(), data, asked, leaving("1", reason), api])
    assert words(finding.summary) == "The claim `data` is waiting for `disk.example` to make its volume."


@pytest.mark.parametrize("nodes", [[W1], []], ids=["nodes in view", "none"])
def test_a_nomination_shows_that_the_scheduler_has_answered(nodes):
    finding = finding_of([*nodes, leaving("1"), pod("api", status=NOMINATED, **HIGH)])
    assert words(finding.summary) == "The scheduler has chosen w1, and has not yet bound the pod to it."
    assert finding.root_cause is None

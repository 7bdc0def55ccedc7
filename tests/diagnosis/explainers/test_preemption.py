import pytest

from tests.support.objects import finding_of, node, pod, stamp, thing, told, words

W1 = node("w1", "4")
HIGH = {"priority": 1000, "priorityClassName": "high"}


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
    victim = pod("crawler", "3", on="w1", meta={"deletionTimestamp": stamp(minutes=ends), "finalizers": finalizers})
    finding = finding_of([W1, victim, pod("api", "2", status={"nominatedNodeName": "w1"}, **HIGH)])
    assert (finding.cause, said in told(finding)) == ("preempting", True)
    assert words(finding.fixes[0].advice.text).startswith(fix)

import pytest

from tests.support.objects import (
    away_from,
    bound,
    controller,
    finding_of,
    mounting,
    node,
    pod,
    replica,
    stamp,
    told,
    words,
)

W1, W2 = node("w1"), node("w2")


def test_a_rollout_says_what_it_changed():
    old, new = replica("web", 1, memory="2Gi", on="w1"), replica("web", 1, memory="15Gi", revision="v2")
    text = told(finding_of([W1, old, new], "web-v2-1"))
    assert "This rollout raised memory from 2Gi to 15Gi" in text
    assert "it would fit without shop/web-v1-1" in text


def test_the_old_revision_is_not_called_a_rollout():
    newer = replica("web", 1, memory="2Gi", on="w1", revision="v2", meta={"creationTimestamp": stamp(minutes=5)})
    assert "rollout" not in told(finding_of([W1, newer, replica("web", 1, memory="15Gi")], "web-v1-1"))


def web(replicas, ready, **options):
    return controller("Deployment", pod("web"), {"readyReplicas": ready}, replicas=replicas, **options)


APART = [
    *(replica("web", i, on=f"w{i}", affinity=away_from("web")) for i in (1, 2)),
    replica("web", 1, revision="v2", affinity=away_from("web")),
]
TWO_TO_A_NODE = [*(replica("web", i, "2", on=f"w{i % 2 + 1}") for i in range(4)), replica("web", 1, "3", revision="v2")]


@pytest.mark.parametrize(
    ("items", "advised"),
    [
        pytest.param([*APART, web(2, 2)], True, id="any one that goes makes room"),
        pytest.param([*TWO_TO_A_NODE, web(4, 4)], False, id="one is not enough"),
        pytest.param([*APART, web(3, 2)], False, id="one is unavailable already"),
    ],
)
def test_old_pods_are_to_go_first_only_where_that_unsticks_it(items, advised):
    text = told(finding_of([W1, W2, *items], "web-v2-1"))
    assert "old pods are themselves in the way" in text
    assert ("maxSurge 0" in text) == advised


def test_the_strategy_is_changed_where_the_deployment_comes_from():
    by_hand = finding_of([W1, W2, *APART, web(2, 2)], "web-v2-1").fixes[0].advice
    patch = '{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'
    assert " ".join(by_hand.commands[0].argv) == f"kubectl -n shop patch deployment/web -p {patch}"
    helm = web(2, 2, meta={"labels": {"app.kubernetes.io/managed-by": "Helm"}})
    managed = finding_of([W1, W2, *APART, helm], "web-v2-1").fixes[0].advice
    assert (managed.commands, "maxUnavailable: 1" in managed.yaml) == ((), True)


def test_a_node_that_could_not_mount_the_old_pod_s_claim_is_no_fix():
    data = {"volumes": mounting("data")}
    old, new = replica("web", 1, "2", on="w1", **data), replica("web", 1, "3", revision="v2", **data)
    fixes = finding_of([W1, old, new, *bound("data")], "web-v2-1").fixes
    assert [words(fix.advice.text) for fix in fixes if fix.advice.verified] == ["request 2 CPUs"]

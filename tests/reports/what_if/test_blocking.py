"""Which disruption budgets would never let a drain end."""

import pytest

from tests.support.objects import away_from, bound, budget, down, mounting, node, owned_by, pod, replica
from tests.support.what_if import Foretold, serving

NODES = [node("w1"), node("w2"), node("w3")]
WEB = serving("web", "100m", ["w1", "w1", "w2"])
APART = serving("web", "100m", ["w1", "w2", "w3"], affinity=away_from("web"))


def with_unready(number):
    broken = replica("web", number, on=WEB[1 + number]["spec"]["nodeName"], status={"conditions": []})
    return [*WEB, broken]


@pytest.mark.parametrize(
    ("spec", "blocks"),
    [
        ({"maxUnavailable": 0}, True),
        ({"maxUnavailable": "0%"}, True),
        ({"maxUnavailable": "1%"}, False),
        ({"maxUnavailable": 1}, False),
        ({"minAvailable": 2}, False),
        ({"minAvailable": 3}, True),
        ({"minAvailable": "66%"}, False),
        ({"minAvailable": "67%"}, True),
        ({}, True),
        ({"maxUnavailable": 0, "selector": {}}, True),
        ({"maxUnavailable": 0, "selector": None}, False),
        ({"maxUnavailable": 0, "namespace": "other"}, False),
    ],
    ids=str,
)
def test_each_form(spec, blocks):
    items = [*NODES, *WEB, budget("web", **spec)]
    assert Foretold("drain w1", items).blocked_by == ["web"] * blocks
    assert Foretold("lose w1", items).blocked_by == []


BARE = [pod(name, on="w1", labels={"app": "web"}) for name in "ab"]
REASONS = {
    "the replacement would stick": ("w1 w2", [*APART, budget("web", maxUnavailable=1)], "first would stick"),
    "the last eviction needs no replacement": ("w1", [*APART, budget("web", maxUnavailable=1)], None),
    "another pod is not ready": ("w1", [*with_unready(2), budget("web", minAvailable=2)], "only 2 are so"),
    "the unready pod may go while enough are ready": ("w2", [*with_unready(2), budget("web", minAvailable=2)], None),
    "and not while too few are": ("w2", [*with_unready(2), budget("web", minAvailable=3)], "allows no eviction"),
    "unless the policy says so": (
        "w2",
        [*with_unready(2), budget("web", minAvailable=3, unhealthyPodEvictionPolicy="AlwaysAllow")],
        None,
    ),
    "a failed node's pod is ready elsewhere": (
        "w1",
        [*with_unready(0), down("w1"), budget("web", minAvailable=2)],
        None,
    ),
    "bare pods do not come back": ("w1", [*BARE, budget("web", minAvailable=1)], "nothing brings back"),
    "a Job has no scale": (
        "w1",
        [pod("web", on="w1", owner="Job/web"), budget("web", maxUnavailable=1)],
        "number of replicas",
    ),
    "a daemon pod is not evicted": ("w1", [pod("web", on="w1", owner="DaemonSet/web"), budget("web")], None),
    "two budgets": ("w1", [*WEB, *(budget("web", name, maxUnavailable=3) for name in "ab")], "Another budget"),
}


@pytest.mark.parametrize(("nodes", "items", "reason"), REASONS.values(), ids=REASONS)
def test_why_it_blocks(nodes, items, reason):
    blocked_by = Foretold(f"drain {nodes}", [*NODES, *items]).data["blocked_by"]
    assert bool(blocked_by) == bool(reason)
    assert all(reason in each["summary"] for each in blocked_by)


def test_bare_pods_are_not_told_to_use_a_field_that_needs_replicas():
    assert "Set `minAvailable: 1`" in Foretold("drain w1", [*NODES, *BARE, budget("web", minAvailable=2)]).text


def test_only_the_pods_that_it_lets_go_would_stick():
    foretold = Foretold("drain w1 w2", [*NODES, *APART, budget("web", maxUnavailable=1)])
    assert foretold.stuck == {"web": (1, "pod-anti-affinity")}


@pytest.mark.parametrize("budgets", [[], [budget("web", maxUnavailable="one")]], ids=["absent", "malformed"])
def test_budgets_that_are_not_in_view_are_unknown(budgets):
    foretold = Foretold("drain w1", [*NODES, *WEB, *budgets], known=("Pod",))
    assert "or block" not in foretold.text
    assert "would block the drain is not known" in foretold.text
    assert foretold.data["unchecked"][0].startswith("PodDisruptionBudgets")


def test_no_second_replica_is_advised_where_there_is_one_disk():
    web = [*bound("d"), *serving("web", "1", ["w1"], volumes=mounting("d")), budget("web", minAvailable=1)]
    text = Foretold("drain w1", [node("w1"), node("w2"), *web]).text
    assert "→ Set `maxUnavailable: 1` instead (team)" in text
    assert "It is then down until its new pod is ready." in text


def test_an_unreachable_node_hangs_a_drain_but_not_a_loss(cli):
    cluster = [node("w1"), down("w2"), *serving("web", "1", ["w2"])]
    drained = cli("what-if", "drain", "w2", "-f", cluster)
    assert (drained.code, "1 unreachable node would hang the drain" in drained.out) == (1, True)
    assert Foretold("drain w2", cluster).data["unreachable"] == ["w2"]
    assert cli("what-if", "lose", "w2", "-f", cluster).code == 0


@pytest.mark.parametrize(
    ("meta", "said", "edits"),
    [
        (owned_by("Cluster.postgresql.cnpg.io/orders"), "the operator of the Cluster `orders`", False),
        (
            {"labels": {"argocd.argoproj.io/instance": "shop"}},
            "the Argo CD application `shop`, so change it there",
            True,
        ),
    ],
    ids=["an operator", "a tool"],
)
def test_a_budget_s_owner_is_named_and_an_operator_s_is_not_edited(meta, said, edits):
    guard = budget("web", maxUnavailable=0)
    guard["metadata"] |= meta
    text = " ".join(Foretold("drain w1", [*NODES, *WEB, guard]).text.split())
    assert said in text
    assert ("maxUnavailable: 1" in text) == edits

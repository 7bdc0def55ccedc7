"""`what-if drain --one-by-one`."""

import pytest

from bot.model.errors import UsageError
from tests.support.autoscalers import condition, node_claim, node_class, node_pool, pool_node
from tests.support.objects import HOST, away_from, budget, deployment, down, node, pod
from tests.support.what_if import Asked, as_team, database, failing, in_namespace, quota, serving

NAMES = ["w1", "w2", "w3"]
NODES = [node(name) for name in NAMES]


def upgrade(*items, order="zone=a", nodes=NODES, **options):
    return Asked(f"what-if drain {order} --one-by-one", [*nodes, *items], **options)


def waits(answer):
    return {each["workload"]: (each["nodes"], each["ready"]) for each in answer.data["waits"]}


def test_what_cannot_go_all_at_once_can_go_in_turn():
    answer = upgrade(*serving("web", "2", NAMES), budget("web", maxUnavailable=1), quota("q", pods=("3", "3")))
    assert answer.verdict == "If 3 nodes (`zone=a`) were drained one by one: it would finish"
    assert (answer.stuck, answer.data["calm"]) == (False, NAMES)


def test_pods_that_wait_only_for_their_node_stop_nothing():
    apart = serving("web", "1", NAMES, affinity=away_from("web"))
    answer = upgrade(*apart, budget("web", maxUnavailable=1), *database(["w2"], [(HOST, "w2")]))
    assert waits(answer) == {"StatefulSet/db": (["w2"], 0), "Deployment/web": (NAMES, 2)}
    assert "shop/db would be down until w2 is back" in answer.text
    assert not answer.stuck


def test_every_stop_is_named_in_the_order_that_was_typed():
    items = [*serving("a", "1", ["w1"]), budget("a", minAvailable=1), *serving("b", "1", ["w3"])]
    data = upgrade(*items, budget("b", maxUnavailable=0), order="w3 w2 w1").data
    assert [(each["node"], each["name"]) for each in data["blocked_by"]] == [("w3", "b"), ("w1", "a")]
    assert (data["stops_at"], data["calm"]) == ("w3", ["w2"])


def test_a_budget_holds_a_pod_that_has_moved_once_already():
    """Both end up on w2, and then one waits for w2 while the budget holds the other."""
    nodes = [node("w1"), node("w2", "8")]
    rival = deployment(pod("big", "4", nodeSelector={HOST: "w1"}), replicas=1)
    answer = upgrade(*serving("web", "3", ["w1", "w2"]), budget("web", maxUnavailable=1), *rival, nodes=nodes)
    assert (answer.data["stops_at"], answer.stuck) == ("w2", True)
    assert "what-if drain w2" in answer.text


def test_what_would_not_start_again_sticks():
    answer = upgrade(*failing(serving("web", "1", ["w1", "w2"]), "ErrImagePull", "not found"))
    assert ([each["cause"] for each in answer.data["stuck"]], waits(answer)) == (["image-pull"], {})


def test_an_unreachable_node_stops_it():
    data = upgrade(*serving("web", "1", ["w2"]), nodes=[node("w1"), down("w2")], order="w2 w1").data
    assert (data["stops_at"], data["unreachable"]) == ("w2", ["w2"])


def test_an_autoscaler_keeps_a_budget_from_blocking():
    joined = node_claim("apps-1", -100, condition("Initialized", "True"), node_name="k1")
    items = [node_class(), joined, node_pool(), *serving("web", "1", ["k1", "k1"]), budget("web", maxUnavailable=1)]
    data = upgrade(*items, nodes=[pool_node("k1")], order="k1").data
    assert (data["stops_at"], [each["waits_for_autoscaler"] for each in data["waits"]]) == (None, [True])


def test_a_team_is_told_nothing_of_others():
    own = serving("web", "1", NAMES)
    others = in_namespace("ml", [*serving("train", "1", ["w1"]), budget("train", minAvailable=1), pod("x", on="w2")])
    assert upgrade(*own, *others, context=as_team("shop")).text == upgrade(*own, context=as_team("shop")).text


def test_lost_nodes_do_not_come_back():
    with pytest.raises(UsageError, match="only with drain"):
        Asked("what-if lose w1 --one-by-one", NODES)

import pytest

from tests.support.autoscalers import (
    condition,
    eks,
    eks_node,
    group,
    node_claim,
    node_class,
    node_pool,
    pool_node,
    status_map,
)
from tests.support.objects import node, pod

CLUSTER = [
    pod("web", on="n1"),
    *(pool_node(f"n{number}", taints=["x"]) for number in (1, 2, 3)),
    eks_node("e1"),
    node("w1", labels={"pool": "fixed"}),
    node_pool(limits={"cpu": "20"}, used={"cpu": "12"}),
    node_pool("empty"),
    node_claim("empty-x", 9),
    status_map(group(eks("web"), 1, 1)),
]


@pytest.mark.parametrize("command", ["nodes", "capacity"])
def test_each_pool_s_size_limit_room_and_state(cli, command):
    rows = [" ".join(line.split()) for line in cli(command, "-f", CLUSTER).out.splitlines()]
    start = rows.index("POOL AUTOSCALER READY LIMIT ROOM TO GROW STATE")
    assert rows[start + 1 : start + 5] == [
        "web cluster autoscaler 1/1 1 node 0 nodes at its limit",
        "apps Karpenter 3/3 20 CPUs 8 CPUs can grow",
        "empty Karpenter 0/0 none growing",
        "fixed 1/1 not autoscaled",
    ]
    pools = {pool["name"]: pool for pool in cli(command, "-f", CLUSTER, "-o", "json").json["pools"]}
    assert pools["apps"]["limits"] == {"cpu": {"used": 12, "limit": 20, "room": 8}}
    assert (pools["web"]["id"], pools["web"]["state"], pools["fixed"]["autoscaler"]) == (eks("web"), "limit", None)


def test_a_selector_narrows_the_pools(cli):
    assert [pool["name"] for pool in cli("nodes", "-l", "pool", "-f", CLUSTER, "-o", "json").json["pools"]] == ["fixed"]


def test_a_pool_that_is_unwell_says_why(cli):
    broken = node_class(condition("SubnetsReady", "False", "SubnetsNotFound", "no subnets"))
    assert "The NodePool apps is not ready, because" in cli("nodes", "-f", [*CLUSTER, broken]).out


def test_nodes_are_named_by_their_pool(cli):
    assert "Tainted: all 3 in the pool apps\n" in cli("nodes", "-f", CLUSTER).out
    assert " apps, tainted\n" in cli("capacity", "-f", CLUSTER).out


def test_without_an_autoscaler_there_is_no_table(cli):
    out = cli("nodes", "-f", [node("w1", labels={"pool": "fixed"})]).out
    assert ("Pools: 1 fixed" in out, "AUTOSCALER" in out) == (True, False)


def test_in_slack(timeline):
    t = timeline()
    t.put(*CLUSTER)
    assert "*apps* · 3 nodes · can grow · 8 of 20 CPUs left" in t.ask("nodes")

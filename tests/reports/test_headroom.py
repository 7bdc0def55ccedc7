from bot.reports.headroom import headroom, idlest
from bot.reports.node_columns import NodeColumns
from tests.reports.sample_cluster import CLUSTER, METRICS, SHOP_TEAM
from tests.support.objects import node, pod, stuck_workloads_of


def test_a_team_sees_only_its_own_idle_workloads():
    stuck_workloads = stuck_workloads_of([*CLUSTER, *METRICS])
    idle_workloads = idlest(stuck_workloads, stuck_workloads.snapshot.nodes, namespace="", audience=SHOP_TEAM)
    assert [(idle.workload.name, idle.resource) for idle in idle_workloads] == [("web", "cpu"), ("web", "memory")]


def test_an_overcommitted_node_takes_nothing_from_the_headroom_of_others():
    snapshot = stuck_workloads_of([node("w1", "4"), node("w2", "4"), pod("large", "6", on="w1")]).snapshot
    assert headroom(snapshot, NodeColumns(snapshot, snapshot.nodes)).free["cpu"] == 4000

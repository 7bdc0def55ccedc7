from bot.reports.headroom import idlest
from tests.reports.sample_cluster import CLUSTER, METRICS, SHOP_TEAM
from tests.support.objects import stuck_workloads_of


def test_a_team_sees_only_its_own_idle_workloads():
    stuck_workloads = stuck_workloads_of([*CLUSTER, *METRICS])
    idle_workloads = idlest(stuck_workloads, stuck_workloads.snapshot.nodes, namespace="", audience=SHOP_TEAM)
    assert [(idle.workload.name, idle.resource) for idle in idle_workloads] == [("web", "cpu"), ("web", "memory")]

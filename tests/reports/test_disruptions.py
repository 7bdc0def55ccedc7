from bot.model.events import Disruption
from bot.reports.disruptions import disruptions
from tests.reports.sample_cluster import SHOP_TEAM
from tests.support.objects import (
    T0,
    event,
    pod,
    stamp,
    stuck_workloads_of,
)


def test_disruptions(cli):
    def disrupted(name, reason):
        return pod(
            name,
            on="w1",
            status={
                "conditions": [
                    {"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": stamp()}
                ]
            },
        )

    old = disrupted("a", "PreemptionByKubeScheduler")
    items = [
        event(old, "Preempted", "by someone", related={"kind": "Pod", "namespace": "ml", "name": "vip"}),
        old,
        disrupted("b", "SomethingNew"),
    ]
    document = cli("disruptions", "-f", items, "-o", "json").json
    assert {each["name"]: (each["reason"], each["node"], each["preemptor"]) for each in document["disruptions"]} == {
        "a": ("PreemptionByScheduler", "w1", "ml/vip"),
        "b": ("SomethingNew", "w1", None),
    }
    assert "1 SomethingNew" in cli("disruptions", "-f", items).out


def test_a_team_sees_only_its_own_disruptions():
    recorded = [Disruption(namespace, "web", "uid", "EvictionByEvictionAPI", T0) for namespace in ("shop", "vault")]
    snapshot = stuck_workloads_of([]).snapshot
    [disruption] = disruptions(snapshot, namespace="", audience=SHOP_TEAM, since=None, recorded=recorded)
    assert disruption.namespace == "shop"

from tests.support.objects import (
    event,
    pod,
    stamp,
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

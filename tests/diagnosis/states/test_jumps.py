"""What changed, where that was the number of replicas, or a preemption."""

import pytest

from tests.support.objects import (
    commands_of,
    controller,
    deployment,
    event,
    first_finding,
    node,
    pod,
    replica,
    stamp,
    words,
)
from tests.support.starting import made

W1 = node("w1", labels={"eks.amazonaws.com/nodegroup": "general"})


def scaled(before, after, *, minutes=0, running=4, wording="from {before} to {after}"):
    *items, web = deployment(pod("web", "1"), replicas=after, on=["w1"] * running, pending=after - running)
    message = "Scaled up replica set web-v1 " + wording.format(before=before, after=after)
    return [W1, *items, web, event(web, "ScalingReplicaSet", message, minutes, type="Normal")]


@pytest.mark.parametrize("wording", ["from {before} to {after}", "to {after} from {before}"])
def test_a_jump_is_the_team_s_and_can_be_taken_back(wording):
    finding = first_finding(scaled(3, 40, wording=wording))
    assert (words(finding.change), finding.root_cause) == ("It was scaled from 3 to 40, 10 min ago.", None)
    assert commands_of(finding.fixes[0]) == ["kubectl -n shop scale deployment/web --replicas=3"]
    assert words(*finding.fixes[0].advice.costs) == "To keep the change: add 9 nodes to the pool general (platform)."


def test_a_jump_that_may_well_be_meant_gets_room_first():
    finding = first_finding(scaled(3, 12))
    assert (words(finding.change), finding.root_cause) == ("It was scaled from 3 to 12, 10 min ago.", None)
    assert words(finding.fixes[0].advice.text) == "add 2 nodes to the pool general"
    assert commands_of(finding.fixes[-1]) == ["kubectl -n shop scale deployment/web --replicas=3"]


def by_autoscaler():
    about = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "w", "namespace": "shop", "uid": "h"},
    }
    return [*scaled(3, 30), event(about, "SuccessfulRescale", "New size: 30; reason: cpu", type="Normal")]


NO_JUMP = {
    "a step": scaled(4, 8),
    "the first pods": scaled(0, 30),
    "one long before the pods stuck": scaled(3, 30, minutes=-40),
    "one from a number that would not fit either": scaled(6, 30),
    "an autoscaler's": by_autoscaler(),
}


@pytest.mark.parametrize("items", NO_JUMP.values(), ids=NO_JUMP)
def test_other_growth_is_the_platform_s(items):
    finding = first_finding(items)
    assert (finding.change, finding.root_cause.kind) == (None, "pool-full")


def test_a_running_bot_sees_the_jump_itself_and_pings_no_platform(sqlite_timeline):
    timeline = sqlite_timeline()
    timeline.put(node("w2", cpu="100m"))
    pods = [
        pod(f"db-{each}", "1", on="w1" if each < 4 else None, owner="StatefulSet/db", labels={"app": "db"})
        for each in range(30)
    ]
    timeline.put(
        W1, *pods[:2], controller("StatefulSet", pod("db", "1"), {"replicas": 2, "readyReplicas": 2}, replicas=2)
    )
    timeline.put(*pods, controller("StatefulSet", pod("db", "1"), {"replicas": 30, "readyReplicas": 4}, replicas=30))
    timeline.run("6m")
    [alert] = timeline.posts("shop/db")
    assert "It was scaled from 2 to 30" in alert.text
    assert "kubectl -n shop scale statefulset/db --replicas=2" in alert.text


def test_a_preemption_leads_the_answer_however_long_that_is(cli):
    long = "nightly-importer-of-everything-that-the-warehouse-" + "x" * 150
    gone, newcomer = replica("web", "aaaaa"), pod(long, "4", on="w1", priority=1000)
    related = {"kind": "Pod", "namespace": "shop", "name": long}
    waiting = replica("web", "bbbbb", "1", meta=made(0) | {"generateName": "web-v1-"})
    items = [W1, newcomer, waiting, event(gone, "Preempted", "Preempted", related=related, firstTimestamp=stamp())]
    assert f"A pod of it was preempted 0 s ago to make room for shop/{long}. No node" in cli("explain", "-f", items).out
    assert "should not outrank it" in cli("explain", "-f", items, "-d").out


def test_a_newcomer_that_was_just_scaled_up_can_be_scaled_back():
    *importers, importer = deployment(pod("importer", "2", priority=1000), replicas=2, on=["w1"] * 2, pending=0)
    related = {"kind": "Pod", "namespace": "shop", "name": "importer-v1-1"}
    items = [
        W1,
        *importers,
        importer,
        event(importer, "ScalingReplicaSet", "Scaled up replica set importer-v1 from 1 to 2", type="Normal"),
        replica("web", "bbbbb", "1", meta={"generateName": "web-v1-"}),
        event(replica("web", "aaaaa"), "Preempted", "Preempted", related=related),
    ]
    assert commands_of(first_finding(items).fixes[-1]) == ["kubectl -n shop scale deployment/importer --replicas=1"]

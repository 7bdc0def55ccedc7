"""Old pods are told to go first only where the rollout then reaches its end."""

import pytest

from tests.support.objects import (
    away_from,
    bound,
    commands_of,
    complete,
    container,
    controller,
    costs_of,
    deployment,
    event,
    first_finding,
    mounting,
    node,
    pinned,
    placed,
    pod,
    replica,
    stamp,
    told,
    words,
)

NODES = [node("w1", labels={"pool": "general"}), node("w2")]
ONE_FIRST = "let old pods go first (maxSurge 0, maxUnavailable 1)"
SURGE = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
APART = pod("web", affinity=away_from("web"))


def rollout(old, new, on, **options):
    return [*NODES, *deployment(old, new, replicas=len(on), on=on, strategy=SURGE, **options)]


ROWS = {
    "any one that goes makes room": (rollout(APART, APART, ["w1", "w2"]), True),
    "one is not enough": (rollout(pod("web", "2"), pod("web", "3"), ["w1", "w2"] * 2), False),
    "the new ones would not all fit in the end": (rollout(pod("web", "1"), pod("web", "3"), ["w1", "w2"] * 2), False),
    "the one that the controller picks might free nothing": (
        rollout(pod("web", "3"), pod("web", "2", nodeSelector={"pool": "general"}), ["w1", "w2"]),
        False,
    ),
    "another Pending pod would take the room": (
        [*rollout(pod("web", "3"), pod("web", "3"), ["w1", "w2"]), pod("rival", "3")],
        False,
    ),
}


@pytest.mark.parametrize(("items", "advised"), ROWS.values(), ids=ROWS)
def test_whether_it_is_advised(items, advised):
    text = told(first_finding(items))
    assert "old pods are themselves in the way" in text
    assert (ONE_FIRST in text) == advised


def test_the_strategy_is_changed_where_the_deployment_comes_from():
    by_hand = first_finding(rollout(APART, APART, ["w1", "w2"])).fixes[0]
    patch = '{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'
    assert commands_of(by_hand) == [f"kubectl -n shop patch deployment/web -p {patch}"]
    assert (by_hand.advice.complete, by_hand.advice.verified) == (True, True)
    helm = {"labels": {"app.kubernetes.io/managed-by": "Helm"}}
    managed = first_finding(rollout(APART, APART, ["w1", "w2"], meta=helm)).fixes[0].advice
    assert (managed.commands, "maxUnavailable: 1" in managed.yaml, managed.complete) == ((), True, False)


@pytest.mark.parametrize("said", ["Multi-Attach error", "Waiting for detach", "Words of a later release"])
def test_a_disk_that_the_old_pod_still_has(said):
    template = pod("web", volumes=mounting("data"))
    labels = {"app": "web", "pod-template-hash": "v2"}
    new = placed("web-v2-0", owner="ReplicaSet/web-v2", labels=labels, volumes=mounting("data"))
    failure = event(new, "FailedAttachVolume", f'{said} for volume "pv-data"')
    finding = first_finding([*rollout(template, template, ["w2"], pending=0), new, failure, *bound("data")])
    assert complete(finding) == [ONE_FIRST]
    assert "Nothing serves until the new pod is ready" in costs_of(finding.fixes[0])


def test_a_node_that_could_not_mount_the_old_pod_s_claim_is_no_fix():
    old, new = (pod("web", cpu, volumes=mounting("data")) for cpu in "23")
    items = [NODES[0], *deployment(old, new, replicas=1, on=["w1"]), *bound("data")]
    assert "add a node" not in told(first_finding(items))


def test_a_daemon_set_stops_surging():
    def agent(name, revision, **options):
        ports = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
        labels = {"controller-revision-hash": revision}
        return pod(name, owner="DaemonSet/web", labels=labels, containers=ports, **options)

    old = [agent(f"old-{name}", "1", on=name) for name in ("w1", "w2")]
    items = [*NODES, *old, agent("new", "2", affinity=pinned("w1"))]
    fix = first_finding([*items, controller("DaemonSet", pod("web"), updateStrategy=SURGE)]).fixes[0]
    assert (words(fix.advice.text), fix.advice.complete) == (ONE_FIRST, True)
    assert '{"updateStrategy":' in commands_of(fix)[0]


def test_a_pod_that_is_leaving_is_waited_for():
    leaving = replica("web", 9, "3", on="w2", meta={"deletionTimestamp": stamp()})
    finding = first_finding([*NODES, leaving, *deployment(pod("web", "3"), replicas=2, on=["w1"])])
    assert complete(finding)[0] == "wait for shop/web-v1-9 to finish terminating"

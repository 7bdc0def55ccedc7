"""Nodes and quota are asked for by number: the least with which every replica runs."""

import pytest

from tests.support.objects import (
    GPU,
    ZONE,
    away_from,
    bound,
    claim,
    commands_of,
    complete,
    controller,
    costs_of,
    deployment,
    down,
    event,
    first_finding,
    mounting,
    node,
    pinned,
    pod,
    replica,
    spread,
    stamp,
    storage_class,
    thing,
    words,
)


def general(name, cpu="4", **options):
    return node(name, cpu, labels={"pool": "general"}, **options)


W1, W2 = general("w1"), general("w2")
AGENT = pod("agent", "1", on="w1", owner="DaemonSet/agent")


def scaled(replicas, cpu="2", **spec):
    return deployment(pod("web", cpu, **spec), replicas=replicas, on=["w1"], pending=replicas - 1)


def filled(*names):
    return [pod(f"full-{name}", "4", on=name) for name in names]


DB = controller("StatefulSet", pod("web", "3"), {"replicas": 2}, replicas=4)
NODES_NEEDED = {
    "all that wait": ([W1, pod("x", "2", on="w1"), *scaled(7)], "add 3 nodes to the pool general"),
    "daemons take room on each": ([W1, AGENT, *scaled(4)], "add 3 nodes to the pool general"),
    "even one that is Pending": (
        [W1, pod("agent", "1", owner="DaemonSet/agent", affinity=pinned("w1")), pod("x", "2", on="w1"), *scaled(3)],
        "add 2 nodes to the pool general",
    ),
    "ordinals that do not exist yet": (
        [W1, DB, pod("web-0", "3", on="w1", owner="StatefulSet/web"), pod("web-1", "3", owner="StatefulSet/web")],
        "add 3 nodes to the pool general",
    ),
    "one for each of many that keep apart": (
        [W1, *scaled(41, "1", affinity=away_from("web"))],
        "add 40 nodes to the pool general",
    ),
    "the zones that a spread needs": (
        [
            W1,
            general("w2", zone="b"),
            general("w3", zone="c"),
            *filled("w2", "w3"),
            *scaled(3, "1", topologySpreadConstraints=spread("web")),
        ],
        "add 2 nodes to the pool general (1 in b and 1 in c)",
    ),
    "a pool of mixed sizes": (
        [W1, general("small", "1"), *scaled(3, "3")],
        "add 2 nodes like w1 to the pool general",
    ),
    "its own pool before a larger one": (
        [W1, *(node(name, labels={"pool": "batch"}) for name in "ab"), *filled("a", "b"), *scaled(2, "3")],
        "add a node to the pool general",
    ),
    "what another stuck workload would take first": (
        [W1, *scaled(2, "3"), *deployment(pod("api", "3"), replicas=2, pending=2)],
        "add 3 nodes to the pool general",
    ),
    "but not one that could not use them": (
        [W1, *scaled(2, "3"), *deployment(pod("api", "3", more={GPU: "1"}), replicas=2, pending=2)],
        "add a node to the pool general",
    ),
    "as many cordons as it takes": (
        [W1, *(general(name, unschedulable=True) for name in "abc"), *scaled(3, "3")],
        "uncordon a and b",
    ),
}


@pytest.mark.parametrize(("items", "first"), NODES_NEEDED.values(), ids=NODES_NEEDED)
def test_the_first_fix(items, first):
    finding = first_finding(items)
    assert (complete(finding)[0], words(finding.fixes[0].advice.text), finding.actor) == (first, first, "platform")


def test_cordons_that_are_too_few_come_with_nodes_for_the_rest():
    finding = first_finding([W1, general("a", unschedulable=True), *scaled(4, "3")])
    assert complete(finding) == ["uncordon a and add 2 nodes to the pool general", "add 3 nodes to the pool general"]


def test_a_disk_whose_zone_has_only_spot_nodes_gets_a_node_there():
    spot = node("spot", zone="c", labels={"karpenter.sh/capacity-type": "spot"}, taints=["spot"])
    items = [W1, spot, *bound("data", (ZONE, "c")), pod("web", volumes=mounting("data"))]
    finding = first_finding(items)
    assert complete(finding) == ["add a node to the pool general in c"]
    clone = {"action": "clone", "kind": "Node", "name": "w1", "count": 1, "labels": {ZONE: "c"}}
    assert [change.as_json(None) for change in finding.fixes[0].changes] == [[clone]]


def test_claims_that_do_not_exist_yet_are_made():
    template = {"metadata": {"name": "data"}, "spec": claim("data")["spec"]}
    db = controller("StatefulSet", pod("web", "3"), replicas=2, volumeClaimTemplates=[template])
    first = pod("web-0", "3", owner="StatefulSet/web", volumes=[mounting("data-web-0")[0] | {"name": "data"}])
    items = [W1, *filled("w1"), storage_class(), claim("data-web-0"), db, first]
    assert complete(first_finding(items)) == ["add 2 nodes to the pool general"]


def test_a_drain_is_not_undone_while_a_new_node_would_do():
    evicted = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]}
    evicted["conditions"][0]["lastTransitionTime"] = stamp()
    leaving = pod("gone", on="w1", status=evicted, meta={"deletionTimestamp": stamp()})
    items = [general("w1", unschedulable=True), pod("web")]
    assert complete(first_finding(items))[0] == "uncordon w1"
    assert complete(first_finding([*items, leaving])) == ["add a node to the pool general"]


def test_new_nodes_in_a_zone_that_is_down_are_no_promise():
    failed = down("w2", zone="b", labels={"pool": "general"})
    finding = first_finding([W1, failed, *bound("data", (ZONE, "b")), pod("web", volumes=mounting("data"))])
    repair, add = finding.fixes
    assert (words(repair.advice.text), add.advice.complete) == ("repair or replace w2", False)
    assert "No node in b is ready" in costs_of(add)


def test_a_crowd_of_other_pending_pods_is_said_and_not_assumed_away():
    crowd = [pod(f"task-{number}", f"{3000 + number}m") for number in range(30)]
    fix = first_finding([W1, *scaled(2, "3"), *crowd]).fixes[0]
    assert (fix.advice.verified, fix.advice.complete) == (True, False)
    assert "Too many other Pending pods" in costs_of(fix)


def test_past_its_limit_the_count_is_a_lower_bound():
    job = [pod(f"web-{number}", "3", owner="Job/web", labels={}) for number in range(1100)]
    fix = first_finding([W1, *filled("w1"), *job]).fixes[0]
    assert words(fix.advice.text) == "add at least 1,000 nodes to the pool general"
    assert (fix.advice.complete, fix.advice.room.at_least) == (False, True)


def test_without_its_controller_nothing_is_complete():
    finding = first_finding([W1, replica("web", 1, "3", on="w1"), replica("web", 2, "3")])
    assert complete(finding) == []
    assert "how many replicas Deployment/web wants" in words(*finding.unchecked)


def refused(items, meta=None):
    quota = thing("ResourceQuota", "budget", meta=meta, spec={"hard": {"cpu": "2"}}, status={"used": {"cpu": "2"}})
    [newest] = [item for item in items if item["kind"] == "ReplicaSet"][-1:]
    newest["spec"]["replicas"] = newest["status"]["replicas"] + 1
    message = "forbidden: exceeded quota: budget, requested: cpu=1, used: cpu=2, limited: cpu=2"
    return [*items, quota, event(newest, "FailedCreate", message)]


def over_quota(replicas, app="web", **options):
    return refused(deployment(pod(app, "1"), replicas=replicas, on=["w1", "w1"], pending=0), **options)


def test_a_quota_is_raised_to_a_figure():
    fix = first_finding([W1, *over_quota(4)]).fixes[0]
    assert (words(fix.advice.text), fix.advice.complete) == ("raise the quota `budget` to 4 `cpu`", True)
    raised, *wake = commands_of(fix)
    assert raised == 'kubectl -n shop patch resourcequota/budget -p {"spec":{"hard":{"cpu":"4"}}}'
    assert [command.partition(" why-pending/retry")[0] for command in wake] == [
        "kubectl -n shop annotate replicaset/web-v1"
    ] * 2


def test_with_the_nodes_that_the_pods_then_need():
    expected = "raise the quota `budget` to 6 `cpu` and add a node to the pool general"
    assert complete(first_finding([W1, *over_quota(6)])) == [expected]


def test_a_managed_quota_gets_no_command():
    fix = first_finding([W1, *over_quota(4, meta={"labels": {"argocd.argoproj.io/instance": "tenants"}})]).fixes[0]
    assert (commands_of(fix), fix.advice.complete) == ([], False)
    assert "the Argo CD application `tenants`" in costs_of(fix)


def test_a_quota_is_raised_for_all_that_wait_for_it():
    """Each lacks one pod, and whichever controller comes first takes what appears."""
    finding = first_finding([W1, W2, *over_quota(3), *over_quota(3, "api")])
    assert complete(finding) == ["raise the quota `budget` to 4 `cpu`"]
    assert "also refuses Deployment/api" in words(*finding.evidence)


def test_a_quota_with_no_room_for_a_surge_needs_only_another_strategy():
    rollout = deployment(pod("web", "1"), pod("web", "1", "1Gi"), replicas=2, on=["w1", "w1"], pending=0)
    assert complete(first_finding([W1, *refused(rollout)]))[0] == "let old pods go first (maxSurge 0, maxUnavailable 1)"

"""Pods are placed one after another, and each controller takes its own steps."""

from dataclasses import replace

import pytest

from bot.scheduling.index import NodeIndex
from bot.scheduling.overlay import Overlay
from bot.simulation.cluster import Simulation
from bot.simulation.manifests import apply_manifest
from bot.simulation.quota import QuotaUsage
from bot.simulation.rollout import Completes, NotSimulated, SimulationLimits, Stalls, simulate_rollout
from tests.support.objects import (
    ZONE,
    away_from,
    beside,
    builder_of,
    container,
    controller,
    decoded,
    down,
    node,
    pod,
    replica,
    spread,
    thing,
)

NODES = [node("w1"), node("w2", zone="b")]
PORT = {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]}


def rolled_out(new, cluster=(), **options):
    """Every pod in the cluster whose app is the workload's name is an outdated pod of it."""
    manifest = apply_manifest(builder_of([*NODES, *cluster]), decoded([new]))
    snapshot, [(desired, *_)] = manifest.snapshot, manifest.workloads
    old = [each for each in snapshot.pods.get("shop", {}).values() if each.labels["app"] == desired.workload.name]
    simulation = Simulation(Overlay(NodeIndex(snapshot)), QuotaUsage(snapshot))
    return simulate_rollout(simulation, replace(desired, existing=old, outdated=frozenset(old)), **options)


def ending(result):
    """How many new pods run, and how many old ones are left."""
    return type(result), result.controller.running, len(result.controller.old)


PLACED = {
    "room for all": (pod("api", "1"), 5),
    "room for two on each": (pod("api", "2"), 4),
    "a host port": (pod("api", **PORT), 2),
    "anti-affinity": (pod("api", affinity=away_from("api")), 2),
    "affinity to each other": (pod("api", "2", affinity=beside("api")), 2),
    "a spread that wants a third zone": (pod("api", topologySpreadConstraints=spread("api", ZONE, minDomains=3)), 2),
}


@pytest.mark.parametrize(("api", "placed"), PLACED.values(), ids=PLACED)
def test_how_many_of_five_are_placed(api, placed):
    assert rolled_out(controller("Deployment", api, replicas=5)).controller.running == placed


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


FULL = [replica("web", i, "2", on=f"w{i % 2 + 1}") for i in range(4)]
DEPLOYMENTS = {
    "no room for a surge": ("2", rolling(1, 0), (Stalls, 0, 4)),
    "one at a time": ("2", rolling(0, 1), (Completes, 4, 0)),
    "one deletion frees too little": ("3", rolling(0, 1), (Stalls, 0, 3)),
    "two go from different nodes": ("3", rolling(0, 2), (Stalls, 0, 2)),
    "Recreate": ("3", {"type": "Recreate"}, (Stalls, 2, 0)),
}


@pytest.mark.parametrize(("cpu", "strategy", "expected"), DEPLOYMENTS.values(), ids=DEPLOYMENTS)
def test_a_deployment(cpu, strategy, expected):
    assert (
        ending(rolled_out(controller("Deployment", pod("web", cpu), replicas=4, strategy=strategy), FULL)) == expected
    )


def test_old_pods_go_unready_first_and_then_from_the_node_that_has_most():
    unready = replica("web", 0, on="w1", status={"conditions": []})
    old = [replica("web", 1, on="w1"), unready, *(replica("web", i, on="w2") for i in (2, 3, 4))]
    result = rolled_out(controller("Deployment", pod("web", "9"), replicas=5, strategy=rolling(0, 2)), old)
    assert [(each.node, each.ready) for each in result.controller.deleted] == [("w1", False), ("w2", True)]


def members(*sizes):
    return [
        pod(f"db-{i}", cpu, on=on, owner="StatefulSet/db", labels={"app": "db"}) for i, (cpu, on) in enumerate(sizes)
    ]


STATEFUL_SETS = {
    "each waits for the one before": ({}, [], (Stalls, 2, 0), 3),
    "in parallel, all are made": ({"podManagementPolicy": "Parallel"}, [], (Stalls, 2, 0), 4),
    "an update stops at the first that sticks": ({}, [("1", "w1")] * 2 + [("1", "w2")] * 2, (Stalls, 1, 2), 2),
    "a partition leaves the first ones alone": (
        {"updateStrategy": {"rollingUpdate": {"partition": 3}}},
        [("1", "w1")] * 3 + [("1", "w2")],
        (Completes, 4, 0),
        4,
    ),
}


@pytest.mark.parametrize(("spec", "old", "expected", "made"), STATEFUL_SETS.values(), ids=STATEFUL_SETS)
def test_a_stateful_set(spec, old, expected, made):
    result = rolled_out(controller("StatefulSet", pod("db", "3"), replicas=4, **spec), members(*old))
    assert (ending(result), len(result.controller.current)) == (expected, made)


def stateful_set(cpu, unavailable, **spec):
    strategy = {"rollingUpdate": {"maxUnavailable": unavailable}}
    return controller("StatefulSet", pod("db", cpu), replicas=4, updateStrategy=strategy, **spec)


PARALLEL = {"podManagementPolicy": "Parallel"}
SMALL_MEMBERS = members(*[("1", "w1")] * 4)
AT_ONCE = {
    "in order, three go and the first of them comes back": (3, {}, 1, 1),
    "in parallel, all three come back": (3, PARALLEL, 1, 3),
    "a percentage is rounded down": ("70%", PARALLEL, 2, 2),
    "but not to none": ("10%", PARALLEL, 3, 1),
}


@pytest.mark.parametrize(("unavailable", "spec", "left", "made"), AT_ONCE.values(), ids=AT_ONCE)
def test_a_stateful_set_s_max_unavailable(unavailable, spec, left, made):
    result = rolled_out(stateful_set("9", unavailable, **spec), SMALL_MEMBERS).controller
    assert (len(result.old), len(result.current)) == (left, made)


def test_pods_that_go_together_may_free_room_that_one_does_not():
    cluster = [*members(*[("1", "w1")] * 2), pod("hog", "3", on="w2"), pod("log", "1", on="w1")]
    on_both = {"podManagementPolicy": "Parallel", "replicas": 2}
    for_each = [controller("StatefulSet", pod("db", "3"), updateStrategy=rolling(None, n), **on_both) for n in (1, 2)]
    assert [rolled_out(each, cluster).controller.running for each in for_each] == [0, 1]


@pytest.mark.parametrize(
    ("kubelet", "installed", "left"),
    [("v1.34.3", None, 3), ("v1.34.3", 1, 1), ("v1.37.0", None, 1)],
    ids=["the API server drops it", "its gate is on", "it is on by default"],
)
def test_a_manifest_s_max_unavailable_counts_only_where_it_is_kept(kubelet, installed, left):
    nodes = [each | {"status": each["status"] | {"nodeInfo": {"kubeletVersion": kubelet}}} for each in NODES]
    result = rolled_out(stateful_set("9", 3), [*nodes, stateful_set("1", installed), *SMALL_MEMBERS])
    assert len(result.controller.old) == left


@pytest.mark.parametrize(
    ("strategy", "expected"), [(rolling(1, 0), (Stalls, 0, 2)), (rolling(0, 1), (Completes, 2, 0))]
)
def test_a_daemon_set_that_surges_meets_its_own_port(strategy, expected):
    old = [pod(f"agent-{on}", on=on, owner="DaemonSet/agent", labels={"app": "agent"}, **PORT) for on in ("w1", "w2")]
    assert ending(rolled_out(controller("DaemonSet", pod("agent", **PORT), updateStrategy=strategy), old)) == expected


def test_a_pod_on_a_failed_node_is_replaced():
    result = rolled_out(controller("Deployment", pod("web")), [down("w3"), replica("web", 1, on="w3")])
    assert ending(result) == (Completes, 1, 0)


@pytest.mark.parametrize(("policy", "victims"), [("PreemptLowerPriority", ["least"]), ("Never", [])])
def test_preemption_takes_as_little_as_it_can_and_the_victims_need_room_too(policy, victims):
    cluster = [
        thing("PriorityClass", "high", value=100, preemptionPolicy=policy),
        pod("most", "4", on="w1", priority=200),
        pod("middling", "2", on="w2", priority=50, owner="ReplicaSet/a"),
        pod("least", "2", on="w2", owner="ReplicaSet/b"),
    ]
    result = rolled_out(controller("Deployment", pod("web", "2", priorityClassName="high")), cluster)
    assert isinstance(result, Stalls)
    assert [each.name for each in result.controller.simulation.preempted] == victims
    assert result.pod.name == (victims or ["web-0"])[0]


def test_it_says_when_it_stops_at_its_limit():
    web = controller("Deployment", pod("web", "2"), replicas=4, strategy=rolling(0, 1))
    assert isinstance(rolled_out(web, FULL, limits=SimulationLimits(replays=1, added_nodes=9)), NotSimulated)

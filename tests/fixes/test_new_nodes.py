"""A new node is named with all that it needs, in every command."""

import pytest

from bot.fixes.new_nodes import DISK_ON_SPOT
from bot.model.proposals import Idea
from tests.support.autoscalers import condition, full, node_claim, node_class, node_pool, pool_node
from tests.support.objects import (
    GPU,
    HOST,
    ZONE,
    away_from,
    beside,
    bound,
    claim,
    complete,
    control_plane,
    controller,
    deployment,
    first_finding,
    mounting,
    node,
    node_affinity,
    pod,
    rule,
    spread,
    storage_class,
    volume,
    words,
)
from tests.support.what_if import Foretold, database, serving

ARCH = "kubernetes.io/arch"
ARM, AMD = {ARCH: "arm64"}, {ARCH: "amd64"}
JOINED = condition("Initialized", "True")


def general(name, cpu="4", labels=None, **options):
    return node(name, cpu, labels={"pool": "general", **(labels or {})}, **options)


def filled(*nodes):
    return [*nodes, *(full(each["metadata"]["name"], each["status"]["allocatable"]["cpu"]) for each in nodes)]


def waiting(name="web", cpu="3", replicas=1, **spec):
    return deployment(pod(name, cpu, **spec), replicas=replicas, pending=replicas)


ZONES = filled(general("w1"), general("w2", zone="b"))
ARCHITECTURES = filled(general("w1", labels=AMD), general("w2", zone="b", labels=ARM))
FREE_VOLUME = [storage_class(provisioner="kubernetes.io/no-provisioner"), claim("data"), volume("pv", (ZONE, "a"))]
NAMED = {
    "any node": ([*ZONES, *waiting()], "add a node to the pool general"),
    "a volume": (
        [*ZONES, *bound("data", (ZONE, "a")), *waiting(volumes=mounting("data"))],
        "add a node to the pool general in a",
    ),
    "a free volume": (
        [*ZONES, *FREE_VOLUME, *waiting(volumes=mounting("data"))],
        "add a node to the pool general in a",
    ),
    "a selector for the only zone": (
        [*filled(general("w1")), *waiting(nodeSelector={ZONE: "a"})],
        "add a node to the pool general in a",
    ),
    "a zone that it keeps out of": (
        [*ZONES, *waiting(affinity=node_affinity([rule(ZONE, "NotIn", "b")]))],
        "add a node to the pool general in a",
    ),
    "a pod to be beside": (
        [*ZONES, pod("db", "0", on="w1", labels={"app": "db"}), *waiting(affinity=beside("db", ZONE))],
        "add a node to the pool general in a",
    ),
    "a pod that keeps it away": (
        [*ZONES, pod("db", "0", on="w2", affinity=away_from("web", ZONE)), *waiting()],
        "add a node to the pool general in a",
    ),
    "a spread": (
        [*ZONES, *waiting(replicas=2, topologySpreadConstraints=spread("web"))],
        "add 2 nodes to the pool general (1 in a and 1 in b)",
    ),
    "not what another Pending pod would need": (
        [*ZONES, *waiting(), *waiting("api", "500m", nodeSelector={ZONE: "a"})],
        "add a node to the pool general",
    ),
    "an architecture that one zone has": (
        [*ARCHITECTURES, *waiting(nodeSelector=ARM)],
        "add a node with `kubernetes.io/arch=arm64` to the pool general",
    ),
    "not one that all have": (
        [*filled(general("w1", labels=ARM)), *waiting(nodeSelector=ARM)],
        "add a node to the pool general",
    ),
    "a taint that another zone's nodes have": (
        [*filled(general("w1"), general("w2", zone="b", taints=["batch"])), *waiting()],
        "add a node like w1 to the pool general",
    ),
    "a device": (
        [*filled(general("w1"), general("w2", zone="b", more={GPU: "1"})), *waiting(more={GPU: "1"})],
        "add a node like w2 to the pool general",
    ),
    "no pool labels": (
        [control_plane(), *filled(node("w1"), node("w2", zone="b")), *waiting(nodeSelector={ZONE: "b"})],
        "add a node like w2 in b",
    ),
    "never a host name": (
        [*ZONES, *waiting(affinity=node_affinity([rule(HOST, "NotIn", "w2")]))],
        "add a node to the pool general",
    ),
}


@pytest.mark.parametrize(("items", "text"), NAMED.values(), ids=NAMED)
def test_what_explain_asks_for(items, text):
    assert complete(first_finding(items))[0] == text


def test_no_node_is_asked_for_by_its_host_name():
    finding = first_finding([*ZONES, *waiting(nodeSelector={HOST: "w1"})])
    assert [fix for fix in finding.fixes if fix.ideas == {Idea.ADD_NODES}] == []


def test_a_disk_goes_on_spot_nodes_only_at_a_price():
    spot = node("s1", labels={"pool": "spot", "karpenter.sh/capacity-type": "spot"})
    finding = first_finding([spot, pod("bare", "4", on="s1"), *bound("data"), *waiting(volumes=mounting("data"))])
    [fix] = [fix for fix in finding.fixes if words(fix.advice.text) == "add a node to the pool spot"]
    assert fix.advice.costs == (DISK_ON_SPOT,)


def test_spot_nodes_for_a_disk_are_not_offered_where_a_small_cut_will_do():
    spot = node("s1", labels={"pool": "spot", "karpenter.sh/capacity-type": "spot"})
    web = deployment(pod("web", "3", volumes=mounting("data")), replicas=1)
    assert complete(first_finding([spot, pod("bare", "2", on="s1"), *bound("data"), *web])) == ["request 2 CPUs"]


FOR_SEVERAL = {
    "one that shares a node needs its zone": (
        [*ZONES, *waiting(), *waiting("api", "1", nodeSelector={ZONE: "a"})],
        "Add at least a node to the pool general in a",
    ),
    "each needs another zone": (
        [*ZONES, *waiting(nodeSelector={ZONE: "b"}), *waiting("api", nodeSelector={ZONE: "a"})],
        "Add at least 2 nodes to the pool general (1 in a and 1 in b)",
    ),
    "each needs another architecture": (
        [*ARCHITECTURES, *waiting(nodeSelector=ARM), *waiting("api", "2", nodeSelector=AMD)],
        "(1 with kubernetes.io/arch=arm64 and 1 with kubernetes.io/arch=amd64)",
    ),
}


@pytest.mark.parametrize(("items", "text"), FOR_SEVERAL.values(), ids=FOR_SEVERAL)
def test_what_the_platform_is_asked_for(cli, items, text):
    assert text in " ".join(cli("explain", "-f", items).out.replace("`", "").split())


def test_what_if_names_the_zone_for_a_pod_that_shares_a_node():
    lost = [general("w0"), *serving("web", "3", ["w0"]), *database(["w0"], [(ZONE, "a")])]
    assert Foretold("lose w0", [*ZONES, *lost]).fix["text"] == "Add a node to the pool general in a"


SCALED_UP = {
    "any node": ({}, "about 1 new node in the NodePool apps."),
    "a zone": ({"nodeSelector": {ZONE: "c"}}, "about 1 new node in the NodePool apps in c."),
    "a label": ({"nodeSelector": ARM}, "about 1 new node with kubernetes.io/arch=arm64 in the NodePool apps."),
    "a size": ({"cpu": "12"}, "about 1 new node with 16 CPUs and 32Gi of memory in the NodePool apps."),
}


@pytest.mark.parametrize(("spec", "text"), SCALED_UP.values(), ids=SCALED_UP)
def test_what_fit_counts_on(cli, spec, text):
    cluster = [*filled(pool_node("k1", labels=AMD)), node_pool(), node_class(), node_claim("apps-1", -100, JOINED)]
    manifest = [controller("Deployment", pod("web", **spec), replicas=1)]
    assert text in cli("fit", manifest, "-f", cluster, "--allow-scale-up").out.replace("`", "")

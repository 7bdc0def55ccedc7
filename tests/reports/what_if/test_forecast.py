"""What would stick, what would be lost, and which nodes would help."""

import pytest

from bot.fixes import node_templates
from bot.reports.what_if import forecast
from tests.support.autoscalers import (
    eks,
    eks_node,
    group,
    node_class,
    node_pool,
    only,
    pool_node,
    refused_claim,
    status_map,
)
from tests.support.objects import (
    HOST,
    ZONE,
    away_from,
    beside,
    bound,
    budget,
    claim,
    container,
    control_plane,
    controller,
    deployment,
    down,
    node,
    pod,
    replica,
    spread,
    stamp,
    storage_class,
    thing,
)
from tests.support.what_if import Foretold, database, serving

GENERAL = {"pool": "general"}
NODES = [node("w1", labels=GENERAL), node("w2", zone="b", labels=GENERAL), node("w3", zone="c", labels=GENERAL)]
ALL = ["w1", "w2", "w3"]
IN_A, IN_B = (ZONE, "a"), (ZONE, "b")
SPOT = node("s1", labels={"pool": "spot"})
CRAWLER = serving("crawler", "1", ["s1"] * 2, nodeSelector={"pool": "spot"})
EVEN = serving("even", "100m", ALL, topologySpreadConstraints=spread("even"))
NEWER = {"updateRevision": "db-2"}


def resized(cpu, **meta):
    """The template asks for 100m."""
    replica_set, _, owner = serving("web", "100m", ["w1"])
    return [replica_set, owner, replica("web", 0, cpu, on="w1", meta=meta)]


def with_scratch_disk():
    disk = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim("tmp")["spec"]}}}
    return [storage_class(), *serving("web", "1", ["w1"], volumes=[disk]), *bound("web-v1-0-tmp", IN_A)]


def over_quota():
    quota = thing("ResourceQuota", "team", spec={"hard": {"pods": "1"}}, status={"used": {"pods": "2"}})
    return [quota, *serving("web", "1", ["w1", "w2"])]


def unready(items, name):
    return [item | {"status": {"phase": "Running"}} if item["metadata"]["name"] == name else item for item in items]


STUCK = {
    "room for all": ("lose w1", serving("web", "2", ALL), {}),
    "no room": ("lose w1", serving("web", "3", ALL), {"web": (1, "cpu")}),
    "each would fit alone": (
        "lose w1 w2",
        [*serving("large", "3", ["w1"]), *serving("small", "2", ["w2"])],
        {"large": (1, "cpu")},
    ),
    "one to a node": (
        "lose w1",
        serving("web", "100m", ALL, affinity=away_from("web")),
        {"web": (1, "pod-anti-affinity")},
    ),
    "one to a zone, whose old pod has left": (
        "drain w1",
        [node("w4"), *serving("web", "100m", ALL, affinity=away_from("web", ZONE))],
        {},
    ),
    "it follows the pod that it needs": (
        "lose w1",
        [*serving("cache", "2", ["w1"]), *serving("web", "100m", ["w1"], affinity=beside("cache"))],
        {},
    ),
    "a zone that is gone counts in no spread": ("lose zone=a", EVEN, {}),
    "a cordoned one does": ("drain zone=a", EVEN, {"even": (1, "topology-spread")}),
    "its only pool": ("lose pool=spot", [SPOT, *CRAWLER], {"crawler": (2, "node-affinity")}),
    "its only pool, drained": ("drain pool=spot", [SPOT, *CRAWLER], {"crawler": (2, "node-affinity")}),
    "every node": ("lose pool=general", serving("web", "1", ALL), {"web": (3, "no-nodes")}),
    "a zonal volume": ("lose w1", database(["w1", "w2"], [IN_A, IN_B]), {"db": (1, "volume-zone")}),
    "a zonal volume with a neighbour": ("lose w1", [node("w4"), *database(["w1"], [IN_A])], {}),
    "a local volume": ("drain w1", [node("w4"), *database(["w1"], [(HOST, "w1")])], {"db": (1, "volume-zone")}),
    "ordinals wait for the first": ("lose w1", database(["w1", "w1"], [IN_A, IN_A]), {"db": (1, "volume-zone")}),
    "unless they are parallel": (
        "lose w1",
        database(["w1", "w1"], [IN_A, IN_A], podManagementPolicy="Parallel"),
        {"db": (2, "volume-zone")},
    ),
    "an earlier ordinal is not ready": ("lose w1", unready(database(["w2", "w1"]), "db-0"), {"db": (1, "starting")}),
    "a newer template": ("lose w1", database(["w1"], cpu="9", status=NEWER), {"db": (1, "cpu")}),
    "which a partition holds back": (
        "lose w1",
        database(["w1"], cpu="9", status=NEWER, updateStrategy={"rollingUpdate": {"partition": 1}}),
        {},
    ),
    "resized in place": ("lose w1", [*resized("3"), *serving("big", "2", ["w2", "w3"])], {}),
    "sized by a VPA": (
        "lose w1",
        [*resized("3", annotations={"vpaUpdates": "cpu request"}), *serving("big", "2", ["w2", "w3"])],
        {"web": (1, "cpu")},
    ),
    "an ephemeral volume is made anew": ("lose w1", with_scratch_disk(), {}),
    "a quota that was lowered": ("lose w1", over_quota(), {"web": (1, "quota")}),
    "a higher priority passes the wait on": (
        "lose w1",
        [*serving("api", "3", ["w1"], priority=9), *serving("batch", "3", ["w2", "w3"])],
        {"batch": (1, "cpu")},
    ),
    "unless it never preempts": (
        "lose w1",
        [*serving("api", "3", ["w1"], priority=9, preemptionPolicy="Never"), *serving("batch", "3", ["w2", "w3"])],
        {"api": (1, "cpu")},
    ),
    "a terminating pod has its successor": (
        "lose w1",
        [replica("web", 0, "9", on="w1", meta={"deletionTimestamp": stamp()})],
        {},
    ),
    "what is Pending already": ("lose w1", [replica("web", 0, "9")], {}),
}


@pytest.mark.parametrize(("question", "items", "stuck"), STUCK.values(), ids=STUCK)
def test_what_would_stick(question, items, stuck):
    assert Foretold(question, [*NODES, *items]).stuck == stuck


def test_a_template_that_names_the_node():
    replica_set, *rest = serving("web", "1", ["w1"])
    replica_set["spec"]["template"]["spec"] = replica_set["spec"]["template"]["spec"] | {"nodeName": "w1"}
    assert Foretold("lose w1", [*NODES, replica_set, *rest]).stuck == {"web": (1, "node-affinity")}
    assert "coming back to a drained node" in Foretold("drain w1", [*NODES, replica_set, *rest]).text


def job(status=None, **spec):
    template = pod("run", containers=[container()])
    return [controller("Job", template, status, **spec), pod("run-x", on="w1", owner="Job/run")]


def on_disruption(action):
    return {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}


LOST = {
    "a bare pod": ([pod("debug", on="w1")], ["debug"]),
    "one that has ended": ([pod("done", on="w1", status={"phase": "Succeeded"})], []),
    "a static pod that names no owner": (
        [pod("etcd", on="w1", meta={"annotations": {"kubernetes.io/config.mirror": "5f1c"}})],
        [],
    ),
    "daemon and static pods": ([pod("a", on="w1", owner="DaemonSet/a"), pod("b", on="w1", owner="Node/w1")], []),
    "a Job that retries": (job(), []),
    "one that does not": (job(backoffLimit=0), ["run-x"]),
    "one that has used its retries": (job({"failed": 6}), ["run-x"]),
    "one that ignores disruptions": (job(backoffLimit=0, podFailurePolicy=on_disruption("Ignore")), []),
    "one that they end": (job(podFailurePolicy=on_disruption("FailJob")), ["run-x"]),
}


@pytest.mark.parametrize(("items", "lost"), LOST.values(), ids=LOST)
@pytest.mark.parametrize("event", ["lose", "drain"])
def test_what_would_be_lost(event, items, lost):
    foretold = Foretold(f"{event} w1", [*NODES, *items])
    assert (foretold.lost, foretold.stuck) == (lost, {})


FULL = serving("web", "2", ALL * 2)
ADVICE = {
    "the fewest nodes": ("lose w1", FULL, "Add a node to the pool general"),
    "none in a zone that is lost": ("lose zone=a zone=b", FULL, "Add 2 nodes to the pool general in c"),
    "in the zone of a volume": ("lose w1", database(["w1"], [IN_A]), "Add a node to the pool general in a"),
    "in a pool that is drained": ("drain pool=spot", [SPOT, *CRAWLER], "Add a node to the pool spot"),
    "for the pods that a budget holds too": (
        "drain w1 w2",
        [*FULL, budget("web", maxUnavailable=1)],
        "Add 2 nodes to the pool general",
    ),
    "Pending pods get there first": ("lose w1", [*FULL, replica("other", 0, "4")], "Add 2 nodes to the pool general"),
}


@pytest.mark.parametrize(("question", "items", "text"), ADVICE.values(), ids=ADVICE)
def test_the_nodes_to_add_first(question, items, text):
    fix = Foretold(question, [*NODES, *items]).fix
    assert (fix["text"], fix["complete"]) == (text, True)
    assert {change["action"] for change in fix["changes"]} == {"clone"}


@pytest.mark.parametrize(
    ("question", "items"),
    [
        ("lose zone=a", database(["w1"], [IN_A])),
        ("lose w1", database(["w1"], [(HOST, "w1")])),
        ("lose pool=spot", [SPOT, *CRAWLER]),
    ],
)
def test_no_node_is_offered_where_none_would_help(question, items):
    fix = Foretold(question, [*NODES, *items]).fix
    assert (fix["changes"], fix["verified"]) == ([], False)


def test_no_node_is_tried_that_could_not_reach_the_volume(monkeypatch):
    tried = []
    monkeypatch.setattr(node_templates, "would_take", lambda template, *_: tried.append(template.model.name))
    assert Foretold("lose zone=a", [*NODES, *database(["w1"], [IN_A])]).stuck == {"db": (1, "volume-zone")}
    assert tried == []


def test_a_pod_whose_volume_is_lost_is_looked_at_once_however_often_the_count_is_tried(monkeypatch):
    asked_for = []
    choose = node_templates.NodeTemplates.choose

    def noting(templates, replay, *arguments, **options):
        asked_for.append(replay.pod.name)
        return choose(templates, replay, *arguments, **options)

    monkeypatch.setattr(node_templates.NodeTemplates, "choose", noting)
    foretold = Foretold("lose zone=a", [*NODES, *FULL, *database(["w1"], [IN_A], cpu="0")])
    assert "First add a node to the pool general" in foretold.text
    assert asked_for.count("db-0") == 1


def karpenter(*rules, limit="100", **options):
    nodes = [pool_node(name, zone=zone) for name, zone in zip(ALL, "abc", strict=True)]
    return [node_pool("apps", *rules, limits={"cpu": limit}, used={"cpu": "12"}, **options), node_class(), *nodes]


def node_group(most):
    return [status_map(group(eks("web"), 3, most)), *map(eks_node, ALL)]


GROWS = "Let the NodePool apps grow by about a node"
AUTOSCALED = {
    "it would add one": ("drain w1", [*karpenter(), *FULL], True, GROWS),
    "a lost node frees the limit": ("lose w1", [*karpenter(limit="12"), *FULL], True, GROWS),
    "a drained one does not": (
        "drain w1",
        [*karpenter(limit="12"), *FULL],
        False,
        "Raise the limit of the NodePool apps to 16 CPUs",
    ),
    "a pool at zero": (
        "lose pool=general",
        [node_pool(), node_class(), NODES[0], *serving("web", "1", ["w1"])],
        True,
        GROWS,
    ),
    "whose only zone is lost": (
        "lose zone=a",
        [node_pool("apps", only(ZONE, "a")), node_class(), NODES[0], *serving("web", "1", ["w1"])],
        False,
        "Keep some nodes in another zone or pool",
    ),
    "no node comes to a volume in a lost zone": (
        "lose zone=a",
        [*karpenter(), *database(["w1"], [IN_A])],
        False,
        "Keep a replica or a backup of its data elsewhere, since the volume cannot move",
    ),
    "a node group at its maximum": (
        "drain w1",
        [*node_group(3), *FULL],
        False,
        "Raise the maximum size of the node group web to 4",
    ),
}


@pytest.mark.parametrize(("question", "items", "waits", "text"), AUTOSCALED.values(), ids=AUTOSCALED)
def test_what_an_autoscaler_would_do(question, items, waits, text):
    foretold = Foretold(question, items)
    [stuck] = foretold.data["stuck"]
    assert (stuck["waits_for_autoscaler"], foretold.fix["text"], foretold.fix["verified"]) == (waits, text, False)


def test_a_pool_that_is_not_ready_is_not_counted_on():
    broken = [{"type": "Ready", "status": "False", "reason": "Broken", "message": "no subnets"}]
    foretold = Foretold("lose w1", [*karpenter(conditions=broken), *FULL])
    assert not foretold.data["stuck"][0]["waits_for_autoscaler"]
    assert "No node would come" in foretold.text
    assert "NodePool apps" in foretold.fix["text"]


def test_a_pool_whose_launch_has_lately_failed_is_not_counted_on():
    stock_out = refused_claim("apps-x", "InsufficientInstanceCapacity", 5)
    [stuck] = Foretold("lose w1", [*karpenter(), *FULL, stock_out]).data["stuck"]
    assert not stuck["waits_for_autoscaler"]


def test_a_pool_whose_claims_are_not_in_the_dump_is_not_counted_on(cli):
    [stuck] = cli("what-if", "lose", "w1", "-f", [*karpenter(), *FULL], "-o", "json").json["stuck"]
    assert not stuck["waits_for_autoscaler"]


def test_a_node_in_a_zone_that_is_down_is_no_promise():
    items = [NODES[0], down("w4", labels=GENERAL, zone="d"), *database(["w4"], [(ZONE, "d")])]
    fix = Foretold("lose w4", items).fix
    assert (fix["text"], fix["verified"]) == ("Add a node to the pool general in d", False)


UNVERIFIED = {
    "another scheduler places the pods": serving("web", "2", ALL * 2, schedulerName="x"),
    "a crowd of Pending pods": [*FULL, *(pod(f"task-{number}", f"{3000 + number}m") for number in range(30))],
}


@pytest.mark.parametrize("items", UNVERIFIED.values(), ids=UNVERIFIED)
def test_nodes_that_may_not_do_are_not_verified(items):
    fix = Foretold("lose w1", [*NODES, *items]).fix
    assert (fix["changes"][0]["action"], fix["verified"]) == ("clone", False)


def test_a_count_that_was_not_tried_again_is_not_verified(monkeypatch):
    monkeypatch.setattr(forecast, "_MOST_RECHECKED", 1)
    fix = Foretold("lose w1", [*NODES, *FULL]).fix
    assert (fix["text"], fix["verified"]) == ("Add a node to the pool general", False)


def test_each_pool_s_nodes_are_shared_among_the_zones_that_are_left():
    items = []
    for pool in ("red", "blue"):
        items += [node(f"{pool}-{zone}", zone=zone, labels={"pool": pool}) for zone in "bc"]
        items += [node(f"{pool}-a", "16", labels={"pool": pool}), *serving(pool, "4", [f"{pool}-b", f"{pool}-c"])]
    for number, pool in enumerate(["red", "blue"] * 2):
        items += serving(f"web-{number}", f"{3000 + number}m", [f"{pool}-a"])
    assert Foretold("lose zone=a", items).fix["text"].count("(1 in b and 1 in c)") == 2


def test_an_autoscaler_adds_no_node_for_itself():
    foretold = Foretold("lose w1", [*karpenter(), *serving("karpenter", "2", ["w1"]), *serving("web", "3", ALL[1:])])
    assert not foretold.data["stuck"][0]["waits_for_autoscaler"]
    assert "Karpenter, which would be down itself" in foretold.text


def test_a_budget_that_waits_for_an_autoscaler_does_not_block():
    items = [*FULL, budget("web", maxUnavailable=1)]
    assert Foretold("drain w1", [*karpenter(), *items]).blocked_by == []
    assert Foretold("drain w1", [*karpenter(limit="12"), *items]).blocked_by == ["web"]


SAID = {
    "a workload that is down for a while": ("lose w1", serving("web", "1", ["w1"]), "new pod is ready: shop/web."),
    "who else new nodes are for": ("lose w1", [*FULL, replica("other", 0, "4")], "pods that are Pending already"),
    "the control plane": ("lose cp", [control_plane()], "counts on the control plane"),
    "claims that are not in view": ("lose w1", database(["w1"], [IN_A])[:2], "Not checked: the claims `data-db-0`"),
    "another scheduler": ("lose w1", serving("web", "1", ["w1"], schedulerName="x"), "scheduler of shop/web"),
    "an unknown controller": ("lose w1", [pod("x", on="w1", owner="Cluster.cnpg.io/pg")], "controller of shop/pg"),
    "the flag for a bare pod": ("drain w1", [pod("debug", on="w1")], "--force"),
    "that it changes nothing": ("lose w1", deployment(pod("web"), replicas=0, pending=0), "nothing was changed"),
}


@pytest.mark.parametrize(("question", "items", "words"), SAID.values(), ids=SAID)
def test_what_else_is_said(question, items, words):
    assert words in Foretold(question, [*NODES, *items]).text


def test_a_pod_that_names_its_node_is_told_to_drop_the_name():
    pinned_there = deployment(pod("web"), replicas=1, on=["w1"], pending=0)
    for item in pinned_there:
        if "template" in item["spec"]:
            item["spec"]["template"]["spec"] = item["spec"]["template"]["spec"] | {"nodeName": "w1"}
    assert "Remove `nodeName`" in Foretold("lose w1", [node("w1"), node("w2"), *pinned_there]).fix["text"]

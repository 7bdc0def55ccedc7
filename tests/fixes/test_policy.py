"""What may be offered, whoever proposes it."""

import random

import pytest

from bot.model.proposals import Idea
from tests.support.objects import (
    HOST,
    ZONE,
    away_from,
    beside,
    bound,
    budget,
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
    node_affinity,
    pinned,
    pod,
    replica,
    rule,
    stamp,
    thing,
    told,
    usage,
    words,
)
from tests.support.what_if import in_namespace

W1, SPARE = node("w1"), node("spare", "16", zone="b")
ON_W1 = [*bound("data", (HOST, "w1")), *deployment(pod("web", "2", volumes=mounting("data")), replicas=1)]


def texts(finding):
    return [words(fix.advice.text) for fix in finding.fixes]


def moves(finding):
    return [words(fix.advice.text) for fix in finding.fixes if Idea.MOVE in fix.ideas]


def harmless(name, cpu, **options):
    """With a second replica elsewhere."""
    return [replica(name, 0, cpu, on="w1", **options), replica(name, 1, cpu, on="spare", **options)]


def database(cpu="2", **options):
    return [pod("db-0", cpu, on="w1", owner="StatefulSet/db", labels={"app": "db"}, **options)]


def job(cpu="2", **spec):
    return [controller("Job", pod("migrate", cpu), **spec), pod("migrate-x", cpu, on="w1", owner="Job/migrate")]


def with_scratch(name, cpu):
    template = pod(name, cpu, volumes=[{"name": "scratch", "emptyDir": {}}])
    return deployment(template, replicas=2, on=["w1", "spare"], pending=0)


DISRUPTED = {"type": "DisruptionTarget", "status": "True"}
PRECIOUS = {
    "the only replica of a database": (database(), "No other replica serves while shop/db-0"),
    "the only replica of a service": ([replica("cart", 0, "2", on="w1")], "No other replica serves"),
    "a Job that is never tried again": (job(backoffLimit=0), "would fail, and not be tried again"),
    "a Job that fails on any exit code": (
        job(podFailurePolicy={"rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}]}),
        "would fail, and not be tried again",
    ),
    "a Job that forgives only a disruption": (
        job(backoffLimit=0, podFailurePolicy={"rules": [{"action": "Ignore", "onPodConditions": [DISRUPTED]}]}),
        "would fail, and not be tried again",
    ),
    "a Job that starts again": (job(backoffLimit=3), "would start again from the beginning"),
    "a bare pod": ([pod("debug", "2", on="w1")], "No controller would bring back shop/debug"),
    "a pod with data on the node": (with_scratch("cache", "2"), "kept on the node's disk"),
    "a pod that asks to stay": (
        harmless("cart", "2", meta={"annotations": {"karpenter.sh/do-not-disrupt": "true"}}),
        "An annotation asks",
    ),
}


@pytest.mark.parametrize(("precious", "_"), PRECIOUS.values(), ids=PRECIOUS)
def test_two_harmless_pods_are_cheaper_than_one_precious_one(precious, _):
    finding = first_finding([W1, SPARE, *ON_W1, *precious, *harmless("a", "1"), *harmless("b", "1")])
    assert complete(finding)[0] == "move shop/a-v1-0 and shop/b-v1-0 off w1"


@pytest.mark.parametrize(("precious", "price"), PRECIOUS.values(), ids=PRECIOUS)
def test_the_price_of_a_precious_pod_is_said(precious, price):
    finding = first_finding([node("w1", "2"), SPARE, *ON_W1, *precious])
    [fix] = [fix for fix in finding.fixes if Idea.MOVE in fix.ideas]
    assert price in costs_of(fix)


@pytest.mark.parametrize(
    ("neighbours", "first"),
    [(harmless("a", "3"), "move shop/a-v1-0 off w1"), ([replica("a", 0, "3", on="w1")], "request 1 CPU")],
    ids=["harmless", "the only replica"],
)
def test_only_a_harmless_move_comes_before_giving_something_up(neighbours, first):
    assert texts(first_finding([W1, SPARE, *ON_W1, *neighbours]))[0] == first


def test_a_pod_that_does_not_come_back_is_deleted_and_not_moved():
    assert moves(first_finding([node("w1", "2"), SPARE, *ON_W1, *job(backoffLimit=0)])) == [
        "delete shop/migrate-x from w1"
    ]


@pytest.mark.parametrize(("least", "offered"), [(1, 1), (2, 0)])
def test_no_pod_is_moved_past_its_budget(least, offered):
    finding = first_finding([W1, SPARE, *ON_W1, *harmless("a", "4"), budget("a", minAvailable=least)])
    assert len(moves(finding)) == offered


def test_a_budget_counts_all_the_pods_that_would_go():
    pods = [replica("a", number, "1", on=on) for number, on in enumerate(["w1"] * 4 + ["spare"])]
    assert moves(first_finding([W1, SPARE, *ON_W1, *pods, budget("a", minAvailable=4)])) == []


def test_no_pod_is_moved_that_would_then_be_pending_instead():
    stuck_there = [*bound("own", (HOST, "w1")), *harmless("a", "4", volumes=mounting("own"))]
    assert moves(first_finding([W1, SPARE, *ON_W1, *stuck_there])) == []


def daemon(cpu="1"):
    template = pod("web", cpu)
    return [controller("DaemonSet", template), pod("web-x", cpu, affinity=pinned("w1"), owner="DaemonSet/web")]


def priority_fixes(*items):
    return [fix for fix in first_finding([W1, SPARE, *daemon(), *items]).fixes if Idea.PRIORITY in fix.ideas]


def test_the_scheduler_spares_what_a_budget_guards_though_its_priority_is_lower():
    [fix] = priority_fixes(*database("3"), budget("db", minAvailable=1), *harmless("a", "1", priority=100))
    assert "would preempt shop/a-v1-0." in costs_of(fix)


def test_no_priority_is_given_that_would_preempt_past_a_budget():
    assert priority_fixes(*database("4"), budget("db", minAvailable=1)) == []


@pytest.mark.parametrize(("backlog", "offered"), [(0, True), (300, False)])
def test_nothing_stops_a_pod_where_the_simulation_gave_up(backlog, offered):
    web = deployment(pod("web", "2"), pod("web", "2", "1Gi"), replicas=2, on=["w1", "w1"])
    others = [replica("batch", number, "1") for number in range(backlog)]
    assert ("maxSurge 0" in told(first_finding([W1, *web, *others]))) == offered


CORDONED = node("w1", unschedulable=True)
_NODE_EVENT = event(CORDONED | {"metadata": CORDONED["metadata"] | {"namespace": "default"}}, "NodeNotSchedulable", "")
SIGNS = {
    "none": ([], True),
    "it was cordoned just now": ([_NODE_EVENT], False),
    "it was cordoned long before": ([_NODE_EVENT | {"lastTimestamp": stamp(hours=-3)}], True),
    "a pod is leaving it": ([pod("other", on="w1", meta={"deletionTimestamp": stamp()})], False),
    "the pod's budget holds its fellow there": ([budget("web", maxUnavailable=1)], False),
}


@pytest.mark.parametrize(("signs", "uncordons"), SIGNS.values(), ids=SIGNS)
def test_a_drain_that_is_under_way_is_not_undone(signs, uncordons):
    web = deployment(pod("web", "2"), replicas=2, on=["w1"])
    finding = first_finding([CORDONED, *web, *signs])
    assert texts(finding)[0] == ("uncordon w1" if uncordons else "add a node like w1")
    assert ("A drain seems to be under way" in words(finding.summary)) != uncordons


def test_a_ban_is_not_lifted():
    refusal = 'pods "web" is forbidden: exceeded quota: ban, requested: pods=1, used: pods=0, limited: pods=0'
    items = deployment(pod("web"), replicas=1, pending=0)
    items[0]["spec"]["replicas"] = 1
    items[0]["status"]["conditions"] = [
        {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": refusal}
    ]
    finding = first_finding([W1, *items, thing("ResourceQuota", "ban", spec={"hard": {"pods": "0"}})])
    assert [text.partition(",")[0] for text in texts(finding)] == ["do without what the quota `ban` bans"]


def test_an_undo_says_that_it_goes_below_what_is_used():
    web = deployment(pod("web", "1", "1Gi"), pod("web", "1", "20Gi"), replicas=1, on=["w1"])
    fix = first_finding([W1, *web, usage("web-v1-0", "100m", "2Gi")]).fixes[0]
    assert "has been seen to use 2Gi of memory, and would ask for 1Gi again" in costs_of(fix)


def test_no_node_is_asked_for_by_its_host_name():
    finding = first_finding([W1, *deployment(pod("web", nodeSelector={HOST: "gone"}), replicas=1)])
    assert "add a node" not in told(finding)


CLASHES = {
    "selector and disk": (
        {"nodeSelector": {ZONE: "b"}, "volumes": mounting("zonal")},
        f"Its node selector asks for `{ZONE}=b`, but the volume of `zonal` can be reached only from `{ZONE}=a`",
    ),
    "selector and local disk": (
        {"nodeSelector": {ZONE: "b"}, "volumes": mounting("data")},
        f"the volume of `data` can be reached only from `{HOST}=w1`",
    ),
    "selector and affinity": (
        {"nodeSelector": {ZONE: "b"}, "affinity": node_affinity([rule(ZONE, "NotIn", "b")])},
        f"Its node selector asks for `{ZONE}=b`, but its node affinity asks for",
    ),
    "beside and away": (
        {"affinity": beside("cache") | away_from("cache")},
        "puts it beside pods labelled `app=cache`, and its anti-affinity keeps it away",
    ),
}


@pytest.mark.parametrize(("spec", "summary"), CLASHES.values(), ids=CLASHES)
def test_rules_that_contradict_each_other_are_named_and_one_is_changed(spec, summary):
    disks = [*bound("zonal", (ZONE, "a")), *bound("data", (HOST, "w1"))]
    finding = first_finding([W1, SPARE, pod("cache", on="w1"), *disks, *deployment(pod("web", **spec), replicas=1)])
    assert summary in words(finding.summary)
    assert finding.fixes[0].advice.complete
    assert commands_of(finding.fixes[0])[0].startswith("kubectl -n shop patch deployment/web")


def test_a_disk_in_a_zone_that_the_selector_allows_is_no_contradiction():
    web = deployment(pod("web", nodeSelector={"pool": "big"}, volumes=mounting("zonal")), replicas=1)
    finding = first_finding([W1, node("big", zone="b", labels={"pool": "big"}), *bound("zonal", (ZONE, "a")), *web])
    assert "has to change" not in told(finding)


def drawn_cluster(draw):
    """Full nodes, some closed by taints that no fix may tolerate, with neighbours that a budget guards."""
    taints = [[], ["forbidden=yes"], ["node.kubernetes.io/disk-pressure"], ["ToBeDeletedByClusterAutoscaler=1"], ["ok"]]
    items = [budget("guarded", maxUnavailable=0), *bound("data", (HOST, "w0"))]
    for number in range(draw.randint(1, 4)):
        items.append(node(f"w{number}", zone=draw.choice("ab"), taints=draw.choice(taints)))
        for slot in range(draw.randint(1, 3)):
            items.append(replica(draw.choice(["guarded", "free"]), f"{number}{slot}", "1300m", on=f"w{number}"))
    if draw.random() < 0.3:
        return [
            *items,
            controller("DaemonSet", pod("web", "2")),
            pod("web-x", "2", affinity=pinned("w0"), owner="DaemonSet/web"),
        ]
    volumes = mounting("data") if draw.random() < 0.5 else []
    running = replica("web", "runs", "0", on="w0")
    web = deployment(pod("web", "3", volumes=volumes), replicas=2)
    return [*items, *web, running, usage("web-v1-runs", "2500m", "1Mi")]


@pytest.mark.parametrize("seed", range(60))
def test_no_fix_breaks_the_policy(seed):
    finding = first_finding(drawn_cluster(random.Random(seed)), never_tolerate=["forbidden"])
    for fix in finding.fixes:
        said = " ".join([words(fix.advice.text, *fix.advice.costs), *commands_of(fix)])
        assert "guarded" not in said
        if "tolerate" in said:
            assert not any(key in said for key in ("forbidden", "pressure", "ToBeDeleted"))
        if "deployment/web" in said and "--requests=cpu=" in said:
            assert int(said.partition("--requests=cpu=")[2].split()[0].removesuffix("m")) >= 2500


@pytest.mark.parametrize(
    ("neighbours", "verbs"),
    [
        (harmless("a", "3"), ["delete"]),
        ([*harmless("a", "1"), *harmless("b", "1"), *database()], ["cordon", "delete", "delete", "uncordon"]),
        ([*harmless("a", "1"), *database()], ["cordon", "delete", "uncordon"]),
    ],
    ids=["its replacement finds the node full", "the second would take the room of the first", "there is room for it"],
)
def test_the_node_is_cordoned_where_a_moved_pod_could_land_on_it_again(neighbours, verbs):
    fix = first_finding([W1, SPARE, *ON_W1, *neighbours]).fixes[0]
    assert [word for line in commands_of(fix) for word in line.split() if word.endswith(("cordon", "delete"))] == verbs


def test_no_pod_is_moved_whose_quota_would_refuse_its_replacement():
    neighbour = in_namespace("data", harmless("a", "4"))
    lowered = thing("ResourceQuota", "team", "data", spec={"hard": {"pods": "1"}}, status={"used": {"pods": "2"}})
    assert moves(first_finding([W1, SPARE, *ON_W1, *neighbour])) == ["move data/a-v1-0 off w1"]
    assert moves(first_finding([W1, SPARE, *ON_W1, *neighbour, lowered])) == []


@pytest.mark.parametrize("neighbour_waits", [False, True])
def test_old_pods_do_not_go_first_where_a_neighbour_would_take_their_quota(neighbour_waits):
    web = deployment(pod("web", "2"), pod("web", "2", "1Gi"), replicas=2, on=["w1", "w1"])
    quota = thing("ResourceQuota", "team", spec={"hard": {"cpu": "6"}}, status={"used": {"cpu": "6"}})
    batch = deployment(pod("batch", "2", nodeSelector={"pool": "none"}), replicas=2, pending=0)
    refusal = 'pods "batch" is forbidden: exceeded quota: team, requested: cpu=2, used: cpu=6, limited: cpu=6'
    batch[0]["spec"]["replicas"] = 2
    batch[0]["status"]["conditions"] = [
        {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": refusal}
    ]
    finding = first_finding([W1, *web, quota, *(batch if neighbour_waits else ())])
    assert ("maxSurge 0" in told(finding)) != neighbour_waits


@pytest.mark.parametrize(
    ("spec", "first"),
    [
        ({"nodeSelector": {ZONE: "c"}}, f"drop `{ZONE}=c` from the node selector"),
        ({"affinity": node_affinity([rule(ZONE, "In", "c")])}, f"drop `{ZONE}=c` in the node affinity"),
    ],
    ids=["selector", "affinity"],
)
def test_a_zone_is_dropped_where_each_replica_s_disk_is_in_another(spec, first):
    disk = {"name": "data", "persistentVolumeClaim": {"claimName": "data-web-0"}}
    claims = [{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}]
    items = [
        *bound("data-web-0", (ZONE, "a")),
        *bound("data-web-1", (ZONE, "b")),
        controller("StatefulSet", pod("web", **spec), replicas=2, volumeClaimTemplates=claims),
        pod("web-0", labels={"app": "web"}, owner="StatefulSet/web", volumes=[disk], **spec),
    ]
    finding = first_finding([W1, SPARE, node("w3", zone="c"), *items])
    assert complete(finding) == [first]


def test_a_priority_class_that_a_quota_bans_is_taken_off_a_release():
    release = pod("web", containers=[container(cpu="100m", memory="128Mi", image="app:2")], priorityClassName="top")
    items = deployment(pod("web"), release, replicas=1, on=["w1"], pending=0)
    refusal = 'pods "web" is forbidden: exceeded quota: ban, requested: pods=1, used: pods=0, limited: pods=0'
    items[-2]["spec"]["replicas"] = 1
    items[-2]["status"]["conditions"] = [
        {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": refusal}
    ]
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["top"]}]}
    ban = thing("ResourceQuota", "ban", spec={"hard": {"pods": "0"}, "scopeSelector": scope})
    assert complete(first_finding([W1, *items, ban]))[0] == "remove the priority class `top`, as in revision 1"


def test_the_most_free_room_is_not_said_of_all_nodes_where_one_out_of_reach_has_more():
    finding = first_finding([W1, node("w2", "4"), pod("a", "3500m", on="w1"), pod("b", "3", on="w2"), *ON_W1])
    assert words(finding.summary).startswith("No node that it can use has 2 CPUs free: the most is 500m")


def test_a_deep_cut_comes_before_a_pod_is_lost_even_where_it_is_in_doubt():
    unready = pod("web-y", "1", on="spare", affinity=pinned("spare"), owner="DaemonSet/web", status={"conditions": []})
    finding = first_finding([W1, SPARE, *daemon(), unready, pod("debug", "3700m", on="w1")])
    assert texts(finding)[:2] == ["request 300m of CPU", "delete shop/debug from w1"]

import pytest

from tests.support.objects import (
    RENDER_CONTEXT,
    away_from,
    beside,
    bound,
    container,
    controller,
    event,
    finding_of,
    mounting,
    node,
    owned_by,
    pod,
    proven,
    replica,
    spread,
    stamp,
    stuck_workloads_of,
    thing,
    told,
    words,
)

W1, W2 = node("w1"), node("w2")


def test_a_rollout_says_what_it_changed():
    old, new = replica("web", 1, memory="2Gi", on="w1"), replica("web", 1, memory="15Gi", revision="v2")
    text = told(finding_of([W1, old, new], "web-v2-1"))
    assert "This rollout raised memory from 2Gi to 15Gi" in text
    assert "it would fit without shop/web-v1-1" in text
    assert "maxSurge 0" in text


def test_the_old_revision_is_not_called_a_rollout():
    newer = replica("web", 1, memory="2Gi", on="w1", revision="v2", meta={"creationTimestamp": stamp(minutes=5)})
    assert "rollout" not in told(finding_of([W1, newer, replica("web", 1, memory="15Gi")], "web-v1-1"))


def web(replicas, ready, **options):
    return controller("Deployment", pod("web"), {"readyReplicas": ready}, replicas=replicas, **options)


APART = [
    *(replica("web", i, on=f"w{i}", affinity=away_from("web")) for i in (1, 2)),
    replica("web", 1, revision="v2", affinity=away_from("web")),
]
TWO_TO_A_NODE = [*(replica("web", i, "2", on=f"w{i % 2 + 1}") for i in range(4)), replica("web", 1, "3", revision="v2")]

ROOM_FOR_TWO = [*(replica("web", i, "1", on=f"w{i % 2 + 1}") for i in range(4)), replica("web", 1, "3", revision="v2")]


@pytest.mark.parametrize(
    ("items", "advised"),
    [
        pytest.param([*APART, web(2, 2)], True, id="any one that goes makes room"),
        pytest.param([*TWO_TO_A_NODE, web(4, 4)], False, id="one is not enough"),
        pytest.param([*ROOM_FOR_TWO, web(4, 4)], False, id="the new ones would not all fit in the end"),
        pytest.param([*APART, web(3, 2)], False, id="one is unavailable already"),
    ],
)
def test_old_pods_are_to_go_first_only_where_that_unsticks_it(items, advised):
    text = told(finding_of([W1, W2, *items], "web-v2-1"))
    assert "old pods are themselves in the way" in text
    assert ("maxSurge 0" in text) == advised


def test_the_strategy_is_changed_where_the_deployment_comes_from():
    by_hand = finding_of([W1, W2, *APART, web(2, 2)], "web-v2-1").fixes[0].advice
    patch = '{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'
    assert " ".join(by_hand.commands[0].argv) == f"kubectl -n shop patch deployment/web -p {patch}"
    helm = web(2, 2, meta={"labels": {"app.kubernetes.io/managed-by": "Helm"}})
    managed = finding_of([W1, W2, *APART, helm], "web-v2-1").fixes[0].advice
    assert (managed.commands, "maxUnavailable: 1" in managed.yaml) == ((), True)


def test_a_node_that_could_not_mount_the_old_pod_s_claim_is_no_fix():
    data = {"volumes": mounting("data")}
    old, new = replica("web", 1, "2", on="w1", **data), replica("web", 1, "3", revision="v2", **data)
    fixes = finding_of([W1, old, new, *bound("data")], "web-v2-1").fixes
    assert [words(fix.advice.text) for fix in fixes if fix.advice.verified] == ["request 2 CPUs"]


def costs_of(finding):
    return {words(fix.advice.text): words(*fix.advice.costs) for fix in finding.fixes}


def test_an_edit_that_would_strand_the_running_pods_is_not_offered():
    general = {"nodeSelector": {"pool": "general"}}
    items = [
        *(node(name, labels={"pool": "general"}) for name in ("w1", "w2")),
        node("spot", "2", labels={"pool": "spot"}),
        *(replica("web", i, "2", on=f"w{i % 2 + 1}", **general) for i in range(4)),
        replica("web", 4, "2", **general),
    ]
    assert proven(finding_of(items, "web-v1-4")) == ["add a node like w1"]


def test_a_fix_says_when_later_replicas_would_stick():
    first = pod("db-0", "6", owner="StatefulSet/db")
    costs = costs_of(finding_of([W1, first, controller("StatefulSet", pod("db", "6"), replicas=3)], "db-0"))
    assert "room for only 1 of its 3 replicas" in costs["request 4 CPUs"]


def revision(number):
    return {"annotations": {"deployment.kubernetes.io/revision": str(number)}}


OUTDATED = {
    "StatefulSet": (
        [
            controller("StatefulSet", pod("web", "1"), {"updateRevision": "web-2"}),
            pod("api", "9", owner="StatefulSet/web", labels={"controller-revision-hash": "web-1"}),
        ],
        ["kubectl -n shop delete pod api"],
    ),
    "CronJob": (
        [
            thing("CronJob", "web", spec={"jobTemplate": controller("Job", pod("web", "1"))}),
            controller("Job", pod("web-1", "9"), meta=owned_by("CronJob/web")),
            pod("api", "9", owner="Job/web-1"),
        ],
        ["kubectl -n shop delete job web-1"],
    ),
    "Deployment": (
        [
            controller("Deployment", pod("web", "1"), meta=revision(2)),
            controller("ReplicaSet", pod("web-1", "9"), meta=owned_by("Deployment/web") | revision(1)),
            pod("api", "9", owner="ReplicaSet/web-1"),
        ],
        [],
    ),
}


@pytest.mark.parametrize(("items", "commands"), OUTDATED.values(), ids=OUTDATED)
def test_a_template_that_is_mended_already_is_not_edited_back(items, commands):
    finding = finding_of([W1, *items])
    assert "its present template, as written, would fit" in told(finding)
    assert [" ".join(each.argv) for fix in finding.fixes for each in fix.advice.commands] == commands


@pytest.mark.parametrize(
    "admitted", [{"containers": [container(cpu="6")]}, {"nodeSelector": {"pool": "x"}}], ids=["request", "selector"]
)
def test_what_admission_has_set_is_not_patched_in_the_template(admitted):
    advice = finding_of([W1, web(1, 0), replica("web", 1, **admitted)], "web-v1-1").fixes[0].advice
    assert (advice.commands, advice.yaml, "a webhook or policy sets it" in words(*advice.costs)) == ((), "", True)


@pytest.mark.parametrize("newest", [1, 2])
def test_a_rollout_that_quota_refuses_says_what_it_raised(newest):
    new = controller("ReplicaSet", pod("web-v2"), meta=owned_by("Deployment/web"))
    items = [
        controller("Deployment", pod("web", memory="8Gi"), meta=revision(newest)),
        controller("ReplicaSet", pod("web-v1"), {"replicas": 1}, meta=owned_by("Deployment/web") | revision(1)),
        replica("web", 1, memory="2Gi", on="w1"),
        new,
        event(new, "FailedCreate", "forbidden: exceeded quota"),
    ]
    [stuck] = stuck_workloads_of(items).worst_first(RENDER_CONTEXT.now)
    assert ("This rollout raised memory from 2Gi to 8Gi" in told(stuck.diagnoses[0].finding)) == (newest == 2)


OLD_DB = pod("db-0", "6", owner="StatefulSet/db", labels={"controller-revision-hash": "db-1"})


def test_a_template_that_changed_in_other_ways_still_gets_its_edit():
    items = [W1, OLD_DB, controller("StatefulSet", pod("db", "6"), {"updateRevision": "db-2"})]
    assert finding_of(items, "db-0").fixes[0].advice.commands[0].argv[-1] == "--requests=cpu=4"


def test_a_pod_below_the_partition_would_come_back_as_it_is():
    strategy = {"rollingUpdate": {"partition": 1}}
    db = controller("StatefulSet", pod("db", "1"), {"updateRevision": "db-2"}, updateStrategy=strategy)
    assert "lower the update's partition to 0" in told(finding_of([W1, OLD_DB, db], "db-0"))


def test_a_terminating_pod_is_gone_in_the_end():
    leaving = replica("web", 2, "4", on="w2", meta={"deletionTimestamp": stamp()})
    items = [W1, W2, web(2, 1), replica("web", 1, "1", on="w1"), leaving, replica("web", 1, "4", revision="v2")]
    assert not [cost for cost in costs_of(finding_of(items, "web-v2-1")).values() if "In the end" in cost]


@pytest.mark.parametrize(("name", "advice"), [("db-6", "partition to 1,"), ("db-7", "delete the stuck pod, so")])
def test_a_partition_counts_from_the_first_ordinal(name, advice):
    options = {"updateStrategy": {"rollingUpdate": {"partition": 2}}, "ordinals": {"start": 5}, "replicas": 3}
    db = controller("StatefulSet", pod("db", "1"), {"updateRevision": "db-2"}, **options)
    old = pod(name, "6", owner="StatefulSet/db", labels={"controller-revision-hash": "db-1"})
    assert advice in told(finding_of([W1, old, db], name))


def in_the_way(owner, labels, *more):
    """Each node has an old pod that keeps the new one away."""
    apart = {"affinity": away_from("web"), "owner": owner}
    old = [pod(f"old-{name}", on=name, labels={"app": "web", labels: "v1"}, **apart) for name in ("w1", "w2")]
    return told(finding_of([W1, W2, *old, pod("api", labels={"app": "web", labels: "v2"}, **apart), *more]))


def test_only_a_deployment_is_told_to_stop_surging():
    text = in_the_way("StatefulSet/web", "controller-revision-hash")
    assert ("old pods are themselves in the way" in text, "maxSurge" in text) == (True, False)


def test_old_pods_are_not_to_go_first_while_one_is_unavailable():
    assert "maxSurge" not in told(finding_of([W1, W2, *APART, web(2, 1)], "web-v2-1"))


def test_nor_if_the_one_that_the_controller_picks_might_free_nothing():
    general = {"nodeSelector": {"pool": "general"}}
    nodes = [node("w1", "6", labels={"pool": "general"}), W2]
    old = [replica("web", 1, "4", on="w1"), replica("web", 2, "4", on="w2")]
    text = told(finding_of([*nodes, *old, web(2, 2), replica("web", 1, "3", revision="v2", **general)], "web-v2-1"))
    assert ("old pods are themselves in the way" in text, "maxSurge" in text) == (True, False)


@pytest.mark.parametrize(
    "admitted",
    [{"affinity": beside("absent")}, {"topologySpreadConstraints": spread("web", "rack")}],
    ids=["affinity", "spread"],
)
def test_a_rule_that_admission_has_added_is_not_relaxed_in_the_template(admitted):
    advice = finding_of([W1, web(1, 0), replica("web", 1, **admitted)], "web-v1-1").fixes[0].advice
    assert (advice.commands, "a webhook or policy sets it" in words(*advice.costs)) == ((), True)


def test_a_stateful_set_s_own_claims_are_not_news():
    def member(name, revision, cpu, **options):
        labels = {"controller-revision-hash": revision}
        return pod(name, cpu, owner="StatefulSet/db", labels=labels, volumes=mounting(f"data-{name}"), **options)

    items = [W1, *bound("data-db-0"), *bound("data-db-1"), member("db-0", "1", "1", on="w1"), member("db-1", "2", "9")]
    assert "This rollout raised CPU from 1 to 9." in told(finding_of(items, "db-1"))

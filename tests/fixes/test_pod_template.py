import pytest

from tests.support.objects import (
    RENDER_CONTEXT,
    beside,
    bound,
    container,
    controller,
    event,
    finding_of,
    first_finding,
    mounting,
    node,
    owned_by,
    pod,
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


def web(replicas, ready):
    return controller("Deployment", pod("web"), {"readyReplicas": ready}, replicas=replicas)


def admission_sets(admitted):
    fixes = finding_of([W1, web(1, 0), replica("web", 1, **admitted)], "web-v1-1").fixes
    [advice] = [fix.advice for fix in fixes if "a webhook or policy sets it" in words(*fix.advice.costs)]
    return advice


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
        ["kubectl -n shop create job web-1-again --from=cronjob/web", "kubectl -n shop delete job web-1"],
    ),
    "Deployment": (
        [
            controller("Deployment", pod("web", "1"), meta=revision(2)),
            controller("ReplicaSet", pod("web-1", "9"), meta=owned_by("Deployment/web") | revision(1)),
            pod("api", "9", owner="ReplicaSet/web-1", labels={"pod-template-hash": "1"}),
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
    advice = admission_sets(admitted)
    assert (advice.commands, advice.yaml, advice.complete) == ((), "", False)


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


@pytest.mark.parametrize(("name", "advice"), [("db-6", "partition to 1,"), ("db-7", "delete the stuck pod, so")])
def test_a_partition_counts_from_the_first_ordinal(name, advice):
    options = {"updateStrategy": {"rollingUpdate": {"partition": 2}}, "ordinals": {"start": 5}, "replicas": 3}
    db = controller("StatefulSet", pod("db", "1"), {"updateRevision": "db-2"}, **options)
    old = pod(name, "6", owner="StatefulSet/db", labels={"controller-revision-hash": "db-1"})
    assert advice in told(finding_of([W1, old, db], name))


@pytest.mark.parametrize(
    "admitted",
    [{"affinity": beside("absent")}, {"topologySpreadConstraints": spread("web", "rack")}],
    ids=["affinity", "spread"],
)
def test_a_rule_that_admission_has_added_is_not_relaxed_in_the_template(admitted):
    assert admission_sets(admitted).commands == ()


def test_a_stateful_set_s_own_claims_are_not_news():
    def member(name, revision, cpu, **options):
        labels = {"controller-revision-hash": revision}
        return pod(name, cpu, owner="StatefulSet/db", labels=labels, volumes=mounting(f"data-{name}"), **options)

    items = [W1, *bound("data-db-0"), *bound("data-db-1"), member("db-0", "1", "1", on="w1"), member("db-1", "2", "9")]
    assert "This rollout raised CPU from 1 to 9." in told(finding_of(items, "db-1"))


def test_a_stuck_pod_is_said_to_ask_for_what_its_template_no_longer_does():
    """The present template does not fit either, so the fix is for that one."""
    stateful_set = controller("StatefulSet", pod("web", memory="8Gi"), {"updateRevision": "web-2"}, replicas=1)
    stuck = pod("web-0", memory="24Gi", labels={"controller-revision-hash": "web-1"}, owner="StatefulSet/web")
    finding = first_finding([W1, pod("hog", memory="12Gi", on="w1"), stateful_set, stuck])
    assert words(finding.summary).endswith("The template no longer asks for that.")
    assert "It also deletes shop/web-0" in words(*finding.fixes[0].advice.costs)

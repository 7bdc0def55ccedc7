import json

import pytest

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.kinds import Availability
from bot.queues.kueue.quota import Quotas
from tests.support.objects import (
    GPU,
    RENDER_CONTEXT,
    builder_of,
    commands_of,
    container,
    controller,
    finding_of,
    node,
    node_affinity,
    owned_by,
    pod,
    proven,
    rule,
    stamp,
    thing,
    told,
    words,
)
from tests.support.queues import (
    GATE,
    KUEUE,
    admitted,
    cluster_queue,
    condition,
    flavor,
    local_queue,
    of_kueue,
    pod_set,
    resource_groups,
    workload,
)

NOW = RENDER_CONTEXT.now
SHORT = f"couldn't assign flavors to pod set main: insufficient unused quota for {GPU} in flavor a100, 2 more needed"
USUAL = [node("w1", more={GPU: 8}), flavor(), local_queue(), cluster_queue()]


def stuck_in(items, *, alone=False, **availabilities):
    """An object replaces the usual one of its kind and name."""
    builder = builder_of(items if alone else [*USUAL, *items])
    for name, availability in availabilities.items():
        builder.set_availability(getattr(kinds, name), availability)
    return {each.workload.name: each for each in StuckWorkloads(builder.publish(), NOW).worst_first(NOW)}


def lead(*items, name="sweep", **options):
    return stuck_in(items, **options)[name].lead


def first_fix(finding):
    return words(finding.fixes[0].advice.text)


def test_it_says_what_it_waits_for_who_holds_that_and_where_it_stands():
    finding = lead(
        cluster_queue(used={"a100": 6}),
        admitted("large", 4),
        admitted("small", 2),
        workload("older", 4, said=SHORT, minutes=-5),
        workload("urgent", 4, said=SHORT, minutes=5, priority=10),
        workload("newer", 4, said=SHORT, minutes=1),
        workload("sweep", pod_set(2, count=2), said=SHORT),
    )
    assert (finding.cause, first_fix(finding)) == ("queued", "wait: it starts by itself when its turn comes")
    assert words(finding.summary) == (
        f"It waits in the ClusterQueue `research` for 4 {GPU} of `a100`, where 2 of 8 is free. "
        "The rest is held by shop/large (4) and shop/small (2). It is about number 3 of 4 in line."
    )


@pytest.mark.parametrize(
    "item",
    [
        pytest.param(admitted("sweep", 4), id="admitted"),
        pytest.param(workload("sweep", 4, status={"conditions": [condition("Finished")]}), id="finished"),
        pytest.param(controller("Job", pod("sweep"), suspend=True), id="suspended by a person"),
    ],
)
def test_what_is_not_stuck(item):
    assert stuck_in([item]) == {}


@pytest.mark.parametrize(
    ("owner", "label"),
    [
        ("Job/sweep", "Job/sweep"),
        ("JobSet.jobset.x-k8s.io/sweep", "JobSet/sweep"),
        ("RayJob.ray.io/sweep", "RayJob/sweep"),
        ("Job/sweep-29000000", "CronJob/sweep"),
    ],
)
def test_a_workload_is_named_by_its_owner(owner, label):
    [stuck] = stuck_in([workload("x", pod_set(1, 1, "head"), pod_set(1, 9, "workers"), owner=owner)]).values()
    assert (stuck.workload.label, stuck.replicas.uncreated, stuck.lead.cause) == (label, 10, "queue-blocked")


TAINT = {"key": "spot", "value": "yes", "effect": "NoSchedule"}
LIMITS = thing("LimitRange", "scratch", spec={"limits": [{"defaultRequest": {"ephemeral-storage": "1Gi"}}]})
UNCOVERED = "couldn't assign flavors to pod set main: resource ephemeral-storage unavailable in ClusterQueue"
REJECTED = 'The workload is deactivated due to AdmissionCheck in Rejected state: "flex" (no stock)'
SWEEP = workload("sweep", 1)
CHECK = {"name": "flex", "state": "Pending"}
RESERVED = admitted("sweep", 4, conditions=["QuotaReserved"], checks=[CHECK])


@pytest.mark.parametrize(
    ("items", "said", "fix"),
    [
        pytest.param([workload("sweep", 1, queueName="trainig")], "has `training`", "to `training`", id="a typo"),
        pytest.param([workload("sweep", 1, namespace="ops")], "has none at all", "create a LocalQueue", id="no queue"),
        pytest.param([local_queue(stopPolicy="Hold")], "`training` is stopped", "start the queue", id="local stop"),
        pytest.param([local_queue(to="reserch")], "`reserch`, which does not", "for `research`", id="no ClusterQueue"),
        pytest.param([cluster_queue(stopPolicy="Hold")], "`research` is stopped", "start the queue", id="a stop"),
        pytest.param(
            [cluster_queue(quotas={"a100": 8, "h100": 8}, inactive="Can't admit new workloads: x")],
            "ResourceFlavor `h100`, which does not exist",
            "create `h100`",
            id="one flavor missing",
        ),
        pytest.param(
            [cluster_queue(inactive="Can't admit new workloads: references inactive AdmissionCheck(s): flex.")],
            "admits nothing: `references inactive AdmissionCheck(s): flex`",
            "mend what that names",
            id="inactive",
        ),
        pytest.param([cluster_queue(namespaceSelector=None)], "admits no namespace", "give it one", id="no selector"),
        pytest.param(
            [thing("Namespace", "shop"), cluster_queue(namespaceSelector={"matchLabels": {"team": "other"}})],
            "does not select shop, by the label `team`",
            "label the namespace",
            id="another selector",
        ),
        pytest.param([workload("sweep", pod_set(4, 3))], "never give more than 8", "parallelism to 2", id="too many"),
        pytest.param([workload("sweep", 9)], "never give more than 8", "in `a100` to 9", id="one pod too large"),
        pytest.param(
            [workload("sweep", pod_set(6, name="a"), pod_set(6, name="b"))], "asks for 12", "to 12", id="two pod sets"
        ),
        pytest.param([flavor(nodeTaints=[TAINT])], "has the taint `spot=yes", "toleration for `spot`", id="a taint"),
        pytest.param(
            [flavor(nodeLabels={"gpu": "a100"}), workload("sweep", pod_set(1, nodeSelector={"gpu": "t4"}))],
            "has `gpu=a100`, and it asks for `gpu=t4`",
            "selecting `gpu=a100`",
            id="a selector",
        ),
        pytest.param([LIMITS, workload("sweep", 1, said=UNCOVERED)], "LimitRange `scratch`", "a quota", id="uncovered"),
        pytest.param([workload("sweep", 1, said=REJECTED, active=False)], "no stock", "activate", id="rejected"),
        pytest.param([workload("sweep", 1, active=False)], "Someone has deactivated", "activate", id="deactivated"),
        pytest.param(
            [RESERVED, of_kueue("AdmissionCheck", "other")], "`flex`, which does not exist", "mend", id="no such check"
        ),
        pytest.param(
            [workload("sweep", 1, said="resources didn't satisfy LimitRange constraints: above max")],
            "above max",
            "mend what Kueue names",
            id="by its word alone",
        ),
        pytest.param([], "has not yet looked at it", "check that Kueue runs", id="silence for ten minutes"),
    ],
)
def test_what_can_never_start(items, said, fix):
    [stuck] = stuck_in(items if any(item["kind"] == "Workload" for item in items) else [*items, SWEEP]).values()
    assert (stuck.lead.cause, proven(stuck.lead)) == ("queue-blocked", [])
    assert said in told(stuck.lead)
    assert fix in first_fix(stuck.lead)


FULL = cluster_queue(used={"a100": 8})
TIMED_OUT = {
    "conditions": [condition("Evicted", message="Exceeded the PodsReady timeout", reason="PodsReadyTimeout")],
    "requeueState": {"requeueAt": stamp(minutes=15)},
}
PREEMPTED = {"conditions": [condition("Evicted", message="Preempted (UID: Workload-job-vip-1, x)", reason="Preempted")]}


@pytest.mark.parametrize(
    ("items", "said"),
    [
        pytest.param([RESERVED], "waits for the admission check `flex`", id="a check"),
        pytest.param([workload("sweep", 1, status=TIMED_OUT)], "queues it again in 5 min", id="back-off"),
        pytest.param(
            [FULL, admitted("vip", 8), workload("sweep", 1, status=PREEMPTED)],
            "Kueue preempted it 10 min ago for shop/vip.",
            id="preempted",
        ),
        pytest.param([FULL, workload("sweep", pod_set(4, 3, min_count=2))], "for 8 nvidia", id="partial admission"),
        pytest.param(
            [flavor("h100"), cluster_queue(quotas={"a100": 2, "h100": 8}, used={"h100": 8}), workload("sweep", 4)],
            "of `h100`, where 0 of 8",
            id="one flavor too small, and one busy",
        ),
        pytest.param(
            [
                flavor("h100"),
                cluster_queue(quotas={"a100": 8, "h100": 4}, used={"a100": 1}),
                workload("sweep", pod_set(4, name="small"), pod_set(8, name="large")),
            ],
            "for 8 nvidia.com/gpu of `a100`",
            id="pod sets that fit only in different flavors",
        ),
        pytest.param(
            [
                FULL,
                flavor(nodeTaints=[TAINT], tolerations=[{"key": "spot", "operator": "Exists"}]),
                workload("sweep", 1),
            ],
            "where 0 of 8",
            id="the flavor tolerates its own taint",
        ),
        pytest.param(
            [
                FULL,
                flavor(nodeLabels={"gpu": "a100"}),
                workload(
                    "sweep",
                    pod_set(1, nodeSelector={"zone": "x"}, affinity=node_affinity([rule("gpu", "In", "t4")], [])),
                ),
            ],
            "where 0 of 8",
            id="keys that the flavor lacks, and a second term",
        ),
        pytest.param(
            [FULL, LIMITS, workload("sweep", 1, said=SHORT)], "where 0 of 8", id="a resource that is excluded"
        ),
        pytest.param([workload("sweep", 1, minutes=9)], "has not yet looked", id="new"),
        pytest.param(
            [workload("sweep", 1, said="waiting for all admitted workloads to be in PodsReady condition")],
            "until the pods of all work",
            id="behind another's pods",
        ),
    ],
)
def test_what_starts_when_its_turn_comes(items, said):
    finding = lead(*items)
    assert (finding.cause, finding.root_cause) == ("queued", None)
    assert said in told(finding)


def in_cohort(name, gpus, used=0, cohort="shared", **limits):
    return cluster_queue(name, {"a100": {"nominalQuota": gpus, **limits}}, {"a100": used}, cohortName=cohort)


def cohort(name, gpus=0, parent="", **limits):
    spec = {"parentName": parent, "resourceGroups": resource_groups({"a100": {"nominalQuota": gpus, **limits}})}
    return of_kueue("Cohort", name, spec=spec)


@pytest.mark.parametrize(
    ("items", "free", "most"),
    [
        pytest.param([in_cohort("research", 8, 2), in_cohort("other", 8, 5)], 9, 16, id="all is shared"),
        pytest.param([in_cohort("research", 8, 2, borrowingLimit=2), in_cohort("other", 8)], 8, 10, id="borrowing"),
        pytest.param([in_cohort("research", 8, borrowingLimit=0), in_cohort("other", 8)], 8, 8, id="no borrowing"),
        pytest.param([in_cohort("research", 8), in_cohort("other", 8, 4, lendingLimit=3)], 11, 11, id="lending"),
        pytest.param([in_cohort("research", 8, 1, lendingLimit=2), in_cohort("other", 8, 10)], 5, 16, id="kept"),
        pytest.param([in_cohort("research", 8), in_cohort("other", 8, cohort="elsewhere")], 8, 8, id="another cohort"),
        pytest.param([in_cohort("research", 8), cohort("shared", 4)], 12, 12, id="a cohort's own quota"),
        pytest.param(
            [in_cohort("research", 8), cohort("shared", 0, "root", borrowingLimit=1), in_cohort("other", 8, 0, "root")],
            9,
            9,
            id="a tree",
        ),
        pytest.param(
            [in_cohort("research", 8), cohort("shared", 4, "b"), cohort("b", 4, "shared")], 8, 8, id="a cycle"
        ),
        pytest.param(
            [cluster_queue(name, version="v1beta1", cohort="shared") for name in ("research", "other")],
            16,
            16,
            id="v1beta1",
        ),
    ],
)
def test_quota_in_a_cohort(items, free, most):
    snapshot = builder_of(items).publish()
    room = Quotas(snapshot).room(snapshot.get(kinds.CLUSTER_QUEUE, "research"), "a100", GPU)
    assert (room.free, room.most) == (free, most)


def test_quota_that_was_lent():
    borrower = admitted("pretrain", 16, queue="other", namespace="vision")
    finding = lead(in_cohort("research", 8), in_cohort("other", 8, 16), borrower, workload("sweep", 4, said=SHORT))
    assert "its cohort has borrowed it, for vision/pretrain (16)" in told(finding)
    assert '"reclaimWithinCohort":"Any"' in commands_of(finding.fixes[1])[0]


@pytest.mark.parametrize(
    ("cohorts", "cause"), [(Availability.FORBIDDEN, "queued"), (Availability.CURRENT, "queue-blocked")]
)
def test_a_cohort_that_is_not_in_view_may_have_quota_of_its_own(cohorts, cause):
    assert lead(in_cohort("research", 8), workload("sweep", pod_set(4, 3), said=SHORT), COHORT=cohorts).cause == cause


STRICT = cluster_queue(used={"a100": 6}, queueingStrategy="StrictFIFO")


def test_behind_the_head_of_a_strict_queue():
    finding = lead(STRICT, workload("head", 8, said=SHORT, minutes=-1), workload("sweep", 1))
    assert (finding.cause, f"shop/head is at its head, waiting for 8 {GPU}" in told(finding)) == ("queued", True)


def test_a_head_that_can_never_fit_blocks_all_behind_it():
    stuck = stuck_in([STRICT, workload("head", 24, minutes=-1), workload("sweep", 1), workload("late", 1, minutes=1)])
    head, sweep, late = (stuck[name].lead for name in ("head", "sweep", "late"))
    assert {head.cause, sweep.cause, late.cause} == {"queue-blocked"}
    assert (head.root_cause, sweep.root_cause.key) == (None, late.root_cause.key)
    assert f"shop/head, at its head, asks for 24 {GPU}, where the queue can give 8 at most" in told(sweep)
    assert "job-head-1" in commands_of(sweep.fixes[0])[0]


@pytest.mark.parametrize("out_of_line", [{"active": False}, {"status": TIMED_OUT}, {"queueName": "elsewhere"}])
def test_what_is_out_of_the_line_is_no_head(out_of_line):
    finding = lead(STRICT, workload("head", 24, minutes=-1, **out_of_line), workload("sweep", 4, said=SHORT))
    assert (finding.cause, "head" in told(finding)) == ("queued", False)


def test_the_quota_command_patches_the_right_entry():
    queue = cluster_queue(quotas={"t4": 2, "a100": 8})
    finding = lead(flavor("t4"), queue, workload("sweep", 9))
    [operation] = json.loads(finding.fixes[0].advice.commands[0].argv[-1])
    assert (operation["path"], operation["value"]) == ("/spec/resourceGroups/0/flavors/1/resources/0/nominalQuota", "9")


def test_no_command_changes_a_queue_that_helm_manages():
    queue = cluster_queue(stopPolicy="Hold")
    queue["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
    advice = lead(queue, workload("sweep", 1)).fixes[0].advice
    assert (advice.commands, "belongs to Helm" in words(*advice.costs)) == ((), True)


@pytest.mark.parametrize(
    ("reason", "message", "never"),
    [
        ("Pending", SHORT, False),
        ("Pending", "LocalQueue x doesn't exist", True),
        ("Pending", f"{SHORT}, insufficient quota for cpu in flavor b, request > maximum capacity (9 > 8)", False),
        ("Pending", f"{SHORT}; couldn't assign flavors to pod set b: flavor x doesn't match node affinity", True),
        ("Pending", 'couldn\'t assign flavors to pod set a: topology "r" allows to fit only 2 out of 4 pod(s)', True),
        ("Pending", "something new", True),
        ("Inadmissible", SHORT, True),
        ("WaitingForQuota", "something new", False),
        ("PendingEvaluation", "something new", False),
        ("ExceedsMaxQuota", "something new", True),
    ],
)
def test_without_its_queue_in_view_it_goes_by_the_reason_and_then_by_the_words(reason, message, never):
    status = {"conditions": [condition("QuotaReserved", "False", message, reason)]}
    finding = lead(workload("sweep", 1, status=status), alone=True)
    assert finding.cause == ("queue-blocked" if never else "queued")
    assert "not in view" in words(*finding.unchecked)


LABELLED = controller("Job", pod("sweep"), meta={"labels": {f"{KUEUE}/queue-name": "training"}}, suspend=True)


@pytest.mark.parametrize(
    ("workloads", "cause", "said"),
    [
        (Availability.FORBIDDEN, "queued", "not in view"),
        (Availability.NOT_IN_DUMP, "queued", "not in view"),
        (Availability.NOT_INSTALLED, "queue-blocked", "has no Kueue"),
        (Availability.CURRENT, "queue-blocked", "has made no Workload"),
    ],
)
def test_a_suspended_job_that_names_a_queue_is_never_called_fine(workloads, cause, said):
    finding = lead(LABELLED, KUEUE_WORKLOAD=workloads)
    assert (finding.cause, said in told(finding)) == (cause, True)


def test_such_a_job_counts_once_and_not_as_a_part_of_another():
    assert stuck_in([LABELLED, workload("sweep", 9)])["sweep"].replicas.uncreated == 1
    part = LABELLED | {"metadata": LABELLED["metadata"] | owned_by("JobSet.jobset.x-k8s.io/set")}
    assert stuck_in([part]) == {}


def test_a_kueue_that_is_down_is_the_platform_s():
    kueue = controller("Deployment", pod("kueue-controller-manager", namespace="kueue-system"), replicas=0)
    finding = lead(kueue, workload("sweep", 1))
    assert (finding.root_cause.subject, "is scaled to zero" in told(finding)) == ("kueue", True)


def test_gated_pods_are_one_case_with_their_workloads():
    pods = [pod(f"api-{i}", owner="ReplicaSet/api", schedulingGates=GATE) for i in range(3)]
    workloads = [workload(f"api-{i}", 4, said=SHORT, owner=f"Pod/api-{i}") for i in range(3)]
    [stuck] = stuck_in([FULL, *pods, *workloads]).values()
    assert [(each.finding.cause, each.size) for each in stuck.diagnoses] == [("queued", 3)]
    assert stuck.replicas.uncreated == 0


def test_a_stateful_set_s_workload_is_told_of_through_its_pods():
    labels = {f"{KUEUE}/pod-group-name": "job-db-1"}
    gated = pod("db-0", owner="StatefulSet/db", labels=labels, schedulingGates=GATE)
    [stuck] = stuck_in([FULL, gated, workload("db", 4, said=SHORT, owner="StatefulSet/db")]).values()
    assert (stuck.lead.cause, stuck.replicas.stuck) == ("queued", 1)


@pytest.mark.parametrize("sees_kueue", [True, False])
def test_a_selector_that_kueue_wrote_is_never_edited(sees_kueue):
    written = {"nodeSelector": {"gpu": "a100"}, "containers": [container(cpu="1")]}
    stuck = pod("api", owner="Job/api", labels={f"{KUEUE}/podset": "main"}, **written)
    of_kueue = [flavor(nodeLabels={"gpu": "a100"}), admitted("api", 1)] if sees_kueue else []
    finding = finding_of([node("w1", labels={"gpu": "a-100"}), controller("Job", stuck), stuck, *of_kueue])
    assert (finding.cause, proven(finding)) == ("node-affinity", [])
    assert not any("select" in words(fix.advice.text) for fix in finding.fixes)
    assert ("ResourceFlavor `a100`" in told(finding) and "holds that quota" in told(finding)) == sees_kueue


def test_a_dump_is_dated_by_an_eviction_too(cli):
    evicted = {"conditions": [condition("Evicted", reason="Preempted", minutes=90)]}
    ran = cli("explain", "-f", [*USUAL, pod("other", on="w1"), FULL, workload("sweep", 1, status=evicted)])
    assert (ran.code, "missing for 0 s" in ran.out) == (1, True)


def test_a_template_is_trimmed_as_a_pod_is():
    secret = pod_set(1)
    secret["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]
    [kept] = builder_of([workload("sweep", secret)]).publish().list(kinds.KUEUE_WORKLOAD)
    assert "hunter2" not in repr(kept)

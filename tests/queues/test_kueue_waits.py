"""A wait needs an end: quota that will be given back, and nodes that will have room."""

import json

import pytest

from bot.model.kinds import Availability
from tests.queues.test_kueue import FULL, LABELLED, SHORT, first_fix, in_cohort, lead, stuck_in
from tests.support.autoscalers import node_pool
from tests.support.components import crashing
from tests.support.objects import (
    GPU,
    commands_of,
    container,
    controller,
    down,
    node,
    owned_by,
    pod,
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
    workload,
)

RACK = "example.com/rack"
NO_ROOM = 'couldn\'t assign flavors to pod set main: topology "racks" allows to fit only 2 out of 3 pod(s)'
RACKS = [flavor(nodeLabels={"pool": "a100"}, topologyName="racks"), cluster_queue(quotas={"a100": 64})]


def in_rack(name, rack, **options):
    return node(name, more={GPU: 4}, labels={"pool": "a100", RACK: rack}, **options)


def sweep(count, gpus=4, said=NO_ROOM, name="sweep", spec=None, **request):
    return workload(name, pod_set(gpus, count, **spec or {}) | {"topologyRequest": request}, said=said)


TWO_RACKS = [in_rack("a1", "a"), in_rack("a2", "a"), in_rack("b1", "b"), in_rack("b2", "b")]
ONE_RACK = TWO_RACKS[:2]


@pytest.mark.parametrize(
    ("items", "said", "fix"),
    [
        pytest.param([*TWO_RACKS, sweep(3, required=RACK)], "the largest holds 2", "preferred-topology", id="a rack"),
        pytest.param(
            [*TWO_RACKS, sweep(5, required=RACK)],
            "largest holds 2",
            f"add 3 nodes like a1 to `{RACK}=a`",
            id="all racks",
        ),
        pytest.param([*ONE_RACK, sweep(3)], "even empty they hold 2", "add 1 node like a1", id="implied"),
        pytest.param([*ONE_RACK, sweep(1, 6)], "where a1 has 4 in all", f"add nodes with 6 {GPU}", id="one pod"),
        pytest.param([sweep(1)], "no node has that flavor's labels, `pool=a100`", "add nodes", id="no node"),
        pytest.param(
            [in_rack("a1", "a"), in_rack("a2", "a", taints=["maintenance"]), sweep(2, required=RACK)],
            "does not tolerate the taint `maintenance:NoSchedule` of a2",
            "toleration for `maintenance`",
            id="a taint",
        ),
        pytest.param(
            [in_rack("a1", "a"), in_rack("a2", "a", unschedulable=True), sweep(2, required=RACK)],
            "a2, which is cordoned",
            "uncordon a2",
            id="a cordon",
        ),
        pytest.param(
            [*ONE_RACK, sweep(1, spec={"nodeSelector": {"disk": "nvme"}})],
            "its node selector or affinity leaves out a1",
            "with a selector that",
            id="a selector",
        ),
        pytest.param(
            [*ONE_RACK, sweep(2, required="example.com/rakc")],
            "the label `example.com/rakc` is missing from a1 and a2",
            f"asking for the topology `{RACK}`",
            id="a misspelt level",
        ),
        pytest.param(
            [*ONE_RACK, sweep(2, required=RACK, said='Flavor "a100" does not contain the requested level')],
            "no level of the topology of `a100`",
            "levels of the Topology `racks`",
            id="a level that the Topology lacks",
        ),
        pytest.param(
            [*ONE_RACK, pod("llm", more={GPU: 1}, on="a2", owner="StatefulSet/llm"), sweep(2, required=RACK)],
            "only 1 fits beside shop/llm, which will not end",
            "move shop/llm off a2",
            id="a server on the nodes",
        ),
        pytest.param(
            [*TWO_RACKS, sweep(3, podSetSliceRequiredTopology=RACK, podSetSliceSize=3)],
            "in slices of 3",
            "add",
            id="slices",
        ),
        pytest.param(
            [*ONE_RACK, cluster_queue(quotas={"a100": 8}), sweep(3)],
            "can never give more than 8. It needs room for 3 pods",
            f"add 1 node like a1, and raise the queue's `{GPU}` in `a100` to 12",
            id="both quota and nodes",
        ),
        pytest.param(
            [*ONE_RACK, flavor("t4", nodeTaints=[{"key": "x"}]), cluster_queue(quotas={"a100": 8, "t4": 8}), sweep(1)],
            "`a100` takes only work that asks for a topology",
            "podset-unconstrained-topology",
            id="no topology asked, beside a plain flavor",
        ),
        pytest.param([*ONE_RACK, sweep(2)], "no work is seen that would leave some", "compare", id="by its word"),
    ],
)
def test_a_topology_that_will_never_have_room(items, said, fix):
    finding = lead(*RACKS, *items)
    assert finding.cause == "queue-blocked"
    assert said in words(finding.summary)
    assert fix in first_fix(finding)


def test_room_that_a_job_has_will_come_free_also_for_work_that_kueue_set_aside():
    running = pod("first", more={GPU: 4}, on="a1", owner="Job/first")
    stuck = stuck_in(
        [*RACKS, *ONE_RACK, running, sweep(2, required=RACK), sweep(2, said=None, name="b", required=RACK)]
    )
    assert [each.lead.cause for each in stuck.values()] == ["queued", "queued"]
    assert "where 1 fits now. It is taken by shop/first." in told(stuck["b"].lead)


def test_nodes_that_an_admission_check_may_bring_are_not_counted():
    queue = cluster_queue(used={"a100": 8}, admissionChecksStrategy={"admissionChecks": [{"name": "provision"}]})
    assert lead(*RACKS, queue, sweep(2, said=SHORT)).cause == "queued"


@pytest.mark.parametrize(("pools", "cause"), [([], "queue-blocked"), ([node_pool()], "queued")])
def test_a_pod_that_no_node_of_a_plain_flavor_holds_waits_only_where_nodes_may_come(pools, cause):
    queue = cluster_queue(quotas={"a100": 16}, used={"a100": 16})
    assert lead(*pools, queue, workload("sweep", 12, said=SHORT)).cause == cause


def serving(name, gpus, revision="v1", **options):
    return [
        pod(
            name,
            more={GPU: gpus},
            on="w1",
            labels={f"{KUEUE}/managed": "true"},
            owner=f"ReplicaSet/api-{revision}",
            **options,
        ),
        admitted(name, gpus, owner=f"Pod/{name}"),
    ]


def gated(name, gpus, revision="v2"):
    return [
        pod(name, more={GPU: gpus}, owner=f"ReplicaSet/api-{revision}", schedulingGates=GATE),
        workload(name, gpus, said=SHORT, owner=f"Pod/{name}"),
    ]


def api(replicas):
    template, of_api = pod("api", more={GPU: 4}), owned_by("Deployment/api")
    sets = [controller("ReplicaSet", pod(f"api-{revision}"), meta=of_api, replicas=0) for revision in ("v1", "v2")]
    return [controller("Deployment", template, replicas=replicas), *sets]


SPARE = node("w2", more={GPU: 16})
OLD = [*serving("old-1", 4), *serving("old-2", 4)]


def test_a_rollout_that_waits_for_its_own_old_pods():
    finding = lead(FULL, *api(2), *OLD, *gated("new", 4), name="api")
    assert (finding.cause, first_fix(finding)) == ("queue-blocked", "let old pods go first (maxUnavailable 1)")
    assert words(finding.fixes[1].advice.text) == f"add 1 node like w1, and raise the queue's `{GPU}` in `a100` to 12"


def test_the_same_where_they_hold_the_room_in_a_topology():
    queue = cluster_queue(quotas={"a100": 64}, used={"a100": 8})
    finding = lead(flavor(topologyName="racks"), queue, *api(2), *OLD, *gated("new", 4), name="api")
    fixes = [words(fix.advice.text) for fix in finding.fixes]
    assert (fixes[0], fixes[-1]) == ("let old pods go first (maxUnavailable 1)", "add 1 node like w1")


def test_old_pods_need_not_go_if_the_new_ones_would_not_all_have_quota():
    finding = lead(FULL, SPARE, *api(2), *OLD, *gated("new", 6), name="api")
    assert [words(fix.advice.text) for fix in finding.fixes] == [f"raise the queue's `{GPU}` in `a100` to 18"]


def test_a_rollout_with_a_new_pod_that_is_starting_goes_on():
    starting = serving(
        "new-1", 4, "v2", status={"phase": "Pending", "conditions": []}, meta={"creationTimestamp": stamp(minutes=9)}
    )
    starting[1]["status"]["conditions"] = [condition("Admitted", minutes=9)]
    stuck = stuck_in([FULL, *api(2), *serving("old-1", 4), *starting, *gated("new-2", 4)])["api"]
    assert {each.finding.cause for each in stuck.diagnoses} == {"queued", "starting"}


def test_replicas_beyond_the_quota_need_enough_for_all():
    finding = lead(FULL, SPARE, *api(5), *OLD, *gated("more", 4, "v1"), name="api")
    assert (finding.cause, first_fix(finding)) == ("queue-blocked", f"raise the queue's `{GPU}` in `a100` to 20")


@pytest.mark.parametrize(
    ("others", "preemption", "cause"),
    [
        pytest.param(OLD, {}, "queue-blocked", id="servers"),
        pytest.param([*serving("old-1", 4), admitted("job", 4)], {}, "queued", id="a server and a job"),
        pytest.param([*serving("old-1", 6), admitted("job", 2)], {}, "queue-blocked", id="too small a job"),
        pytest.param([admitted("ray", 8, owner="RayService.ray.io/ray")], {}, "queue-blocked", id="a custom server"),
        pytest.param(OLD, {"withinClusterQueue": "LowerPriority"}, "queued", id="servers that may be preempted"),
    ],
)
def test_quota_that_servers_hold_is_not_waited_for(others, preemption, cause):
    queue = cluster_queue(used={"a100": 8}, preemption=preemption)
    assert lead(queue, *api(2), *others, workload("sweep", 4, said=SHORT, priority=5)).cause == cause


def holder_with(pending):
    return [FULL, admitted("huge", 8), pending, workload("sweep", 4, said=SHORT)]


def test_a_holder_that_can_never_run_is_to_be_taken_out():
    finding = lead(*holder_with(pod("huge", cpu="900", owner="Job/huge", said="0/1 nodes are available")))
    assert (finding.cause, first_fix(finding)) == ("queue-blocked", "take shop/huge out of the queue")


def test_a_holder_that_only_waits_for_room_is_named_as_pending():
    waiting = pod("huge", more={GPU: 8}, owner="Job/huge", said="0/1 nodes are available")
    finding = lead(*holder_with(waiting), pod("other", more={GPU: 8}, on="w1", owner="Job/other"))
    assert (finding.cause, "shop/huge (8, and is itself Pending)" in told(finding)) == ("queued", True)


def test_stuck_work_that_all_queues_wait_for_is_named():
    said = "waiting for all admitted workloads to be in PodsReady condition"
    stuck = pod("huge", cpu="900", owner="Job/huge", said="0/1 nodes are available")
    finding = lead(admitted("huge", 1), stuck, workload("sweep", 1, said=said))
    assert (finding.cause, first_fix(finding)) == ("queue-blocked", "take shop/huge out of the queue")


def test_every_resource_that_is_over_quota_is_raised():
    queue = cluster_queue()
    [group] = queue["spec"]["resourceGroups"]
    group["coveredResources"].append("cpu")
    group["flavors"][0]["resources"].append({"name": "cpu", "nominalQuota": 4})
    pods = pod_set(4, 3, containers=[container(cpu="3", limits={GPU: 4})])
    finding = lead(queue, workload("sweep", pods))
    assert f"9 CPUs and 12 {GPU}" in words(finding.summary)
    assert first_fix(finding) == "lower its parallelism to 1"
    assert [each["value"] for each in json.loads(finding.fixes[1].advice.commands[0].argv[-1])] == ["9", "12"]


@pytest.mark.parametrize("said", ["something new", "resources didn't satisfy LimitRange constraints: above max"])
def test_quota_that_is_in_use_does_not_hide_another_refusal(said):
    finding = lead(FULL, workload("sweep", 4, said=said))
    assert (finding.cause, said in told(finding)) == ("queue-blocked", True)


def test_a_head_that_kueue_refuses_blocks_a_strict_queue():
    queue = cluster_queue(queueingStrategy="StrictFIFO")
    finding = lead(queue, workload("head", 1, said="something new", minutes=-1), workload("sweep", 1))
    assert first_fix(finding) == "take shop/head out of the queue"


def test_no_turn_comes_while_kueue_is_down():
    kueue = controller("Deployment", pod("kueue-controller-manager", namespace="kueue-system"), replicas=0)
    assert lead(FULL, kueue, workload("sweep", 4, said=SHORT)).root_cause.subject == "kueue"


def test_work_that_is_like_what_kueue_has_refused_shares_its_answer():
    said = "couldn't assign flavors to pod set main: something new"
    finding = lead(workload("first", 1, said=said), workload("sweep", 1))
    assert "just like shop/first" in told(finding)
    assert "Kueue runs" not in told(finding)


def test_a_kueue_that_has_worked_since_is_not_suspected_of_being_down():
    finding = lead(workload("sweep", 1), admitted("later", 2, minutes=5))
    assert first_fix(finding).startswith("look for job-sweep-1 in Kueue's log")


URGENT = of_kueue("WorkloadPriorityClass", "urgent")
MISSPELT = {f"{KUEUE}/queue-name": "training", f"{KUEUE}/priority-class": "urgnet"}


def test_a_misspelt_priority_class_is_corrected():
    job = LABELLED | {"metadata": LABELLED["metadata"] | {"labels": MISSPELT}}
    finding = lead(URGENT, job, KUEUE_WORKLOAD=Availability.CURRENT)
    assert commands_of(finding.fixes[0]) == [
        f"kubectl -n shop label --overwrite job/sweep {KUEUE}/priority-class=urgent"
    ]


def test_the_same_for_a_gated_pod():
    finding = lead(URGENT, pod("sweep", labels=MISSPELT, schedulingGates=GATE), KUEUE_WORKLOAD=Availability.CURRENT)
    assert first_fix(finding) == f"set its label `{KUEUE}/priority-class` to `urgent`"


def test_a_workload_that_is_on_hold_waits_for_nothing():
    status = {"conditions": [condition("QuotaReserved", "False", "scaled to zero", "OnHold")]}
    assert stuck_in([workload("db", 1, owner="StatefulSet/db", status=status)]) == {}


def test_a_resource_that_kueue_passes_over_is_no_fault():
    status = {"resourceRequests": [{"name": "main", "resources": {GPU: 4, "cpu": 2}}]}
    assert lead(FULL, workload("sweep", 4, said=SHORT, status=status)).cause == "queued"


def test_a_pod_group_may_be_named_by_an_annotation():
    meta = {"annotations": {f"{KUEUE}/pod-group-name": "ring", f"{KUEUE}/pod-group-total-count": "4"}}
    finding = lead(pod("ring-0", meta=meta, schedulingGates=GATE), local_queue(), name="ring")
    assert "`ring` starts only with 4 pods, and 1 exists" in told(finding)


@pytest.mark.parametrize(("deleted", "cause"), [(-60, "queue-blocked"), (9, "queued")])
def test_a_victim_of_preemption_that_cannot_end(deleted, cause):
    victim = admitted("old", 8, conditions=("QuotaReserved", "Admitted", "Evicted"))
    leaving = pod("old", more={GPU: 8}, on="w2", owner="Job/old", meta={"deletionTimestamp": stamp(minutes=deleted)})
    waiter = workload("sweep", 4, said=f"{SHORT}. Pending the preemption of 1 workload(s)", priority=9)
    queue = cluster_queue(used={"a100": 8}, preemption={"withinClusterQueue": "LowerPriority"})
    finding = lead(queue, down("w2"), victim, leaving, waiter)
    assert finding.cause == cause
    assert ("kubectl -n shop delete pod old --force" in commands_of(finding.fixes[0])) == (cause != "queued")


@pytest.mark.parametrize(
    ("message", "said"),
    [("", "see that the check's controller, `acme.io/budget`, runs"), ("ETA 14:00", "which says: `ETA 14:00`")],
)
def test_an_admission_check_that_has_long_said_nothing_is_not_waited_for(message, said):
    check = {"name": "budget", "state": "Pending", "message": message, "lastTransitionTime": stamp(minutes=-600)}
    known = of_kueue("AdmissionCheck", "budget", spec={"controllerName": "acme.io/budget"})
    assert said in told(lead(known, admitted("sweep", 4, conditions=["QuotaReserved"], checks=[check])))


def test_a_limit_range_that_kueue_speaks_of_is_named_with_its_figure():
    limits = thing("LimitRange", "small", spec={"limits": [{"type": "Container", "max": {GPU: "2"}}]})
    finding = lead(limits, workload("sweep", 4, said="resources didn't satisfy LimitRange constraints: above"))
    assert "`small`" in words(finding.summary)


def test_more_quota_says_what_it_may_still_wait_for():
    finding = lead(FULL, *api(1), *serving("old-1", 6), admitted("job", 2), workload("sweep", 4, said=SHORT))
    assert "still wait for shop/job (2) to end" in words(*finding.fixes[0].advice.costs)


def test_a_check_of_kueue_s_own_may_be_silent():
    check = {"name": "flex", "state": "Pending", "lastTransitionTime": stamp(minutes=-600)}
    known = of_kueue("AdmissionCheck", "flex", spec={"controllerName": f"{KUEUE}/provisioning-request"})
    assert lead(known, admitted("sweep", 4, conditions=["QuotaReserved"], checks=[check])).cause == "queued"


def test_a_leader_worker_set_s_rollout_that_waits_for_its_own_old_pods():
    owner = "LeaderWorkerSet.leaderworkerset.x-k8s.io/llm"
    groups = {"old": admitted("old", 8, owner=owner), "new": workload("new", 8, said=SHORT, owner=owner)}
    leaders = []
    for name, group in groups.items():
        group["metadata"]["ownerReferences"].append({"apiVersion": "v1", "kind": "Pod", "name": name})
        leaders.append(pod(name, on="w1", labels={"leaderworkerset.sigs.k8s.io/template-revision-hash": name}))
    finding = lead(FULL, *groups.values(), *leaders, name="llm")
    assert first_fix(finding).startswith("let old pods of LeaderWorkerSet/llm go first")


def test_a_server_s_pod_at_the_head_of_a_strict_queue_is_not_taken_out():
    queue = cluster_queue(quotas={"a100": 9}, used={"a100": 8}, queueingStrategy="StrictFIFO")
    finding = lead(queue, SPARE, *api(3), *OLD, *gated("more", 4, "v1"), workload("sweep", 1, minutes=1))
    assert [words(fix.advice.text) for fix in finding.fixes] == ["let later work pass, with `BestEffortFIFO`"]


def test_holders_of_the_whole_cohort_are_named_where_it_could_borrow():
    queues = [in_cohort("research", 8, 8), in_cohort("other", 8, 8)]
    finding = lead(*queues, admitted("ours", 8), admitted("theirs", 8, queue="other"), workload("sweep", 4, said=SHORT))
    assert "0 of 16 is free. The rest is held by shop/ours (8) and shop/theirs (8)." in words(finding.summary)


def test_old_pods_are_not_to_go_while_a_new_one_fails():
    failing = serving("new-1", 4, "v2", status=crashing())
    failing[0]["metadata"]["creationTimestamp"] = stamp(minutes=-60)
    failing[1]["status"]["conditions"] = [condition("Admitted", minutes=-60)]
    finding = lead(FULL, *api(2), *serving("old-1", 4), *failing, *gated("new-2", 4), name="api")
    assert "once shop/new-1 is ready" in words(finding.summary)
    assert first_fix(finding) == "mend that pod first"


def test_nodes_that_a_taint_closes_are_not_added_to_along_with_the_quota():
    tainted = node("w2", more={GPU: 16}, taints=["maintenance"])
    finding = lead(FULL, tainted, *api(2), *OLD, workload("sweep", 4, said=SHORT))
    assert first_fix(finding).startswith("submit it again with a toleration for `maintenance`, and raise the queue's")

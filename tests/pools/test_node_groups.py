import pytest

from bot.diagnosis.problems import by_root_cause
from tests.support.autoscalers import (
    GKE,
    KNOWN,
    eks,
    eks_node,
    full,
    group,
    node_pool,
    outlook_of,
    reasons,
    status_map,
    waiting,
    wants_gpu,
)
from tests.support.objects import (
    GPU,
    ZONE,
    bound,
    commands_of,
    controller,
    event,
    mounting,
    node,
    pod,
    stamp,
    stuck_workloads_of,
    told,
    words,
)

WEB = eks("web")
N1 = [eks_node("n1"), full("n1")]
API, YOUNG = waiting(), waiting(minute=9)
TEXT = f"""Cluster-autoscaler status at 2026-03-02 10:09:58.1 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=1 unready=0 notStarted=0 longNotStarted=0 registered=1 longUnregistered=0)

NodeGroups:
  Name:        {WEB}
  Health:      Healthy (ready=1 unready=0 registered=1 longUnregistered=0 cloudProviderTarget=2 (minSize=1, maxSize=2))
               LastTransitionTime: 0001-01-01 00:00:00 +0000 UTC
  ScaleUp:     STATE (ready=1 cloudProviderTarget=2)
               LastProbeTime:      2026-03-02 10:09:58.1 +0000 UTC m=+7.1
               LastTransitionTime: 2026-03-02 11:08:00.1 +0100 CET m=+5.1
  ScaleDown:   NoCandidates (candidates=0)
"""


def on_status(reason, message, minute=5):
    return event(status_map(), reason, message, minute, "cluster-autoscaler")


def declined(reasons, subject=API):
    return event(subject, "NotTriggerScaleUp", f"pod didn't trigger scale-up: {reasons}", 10, "cluster-autoscaler")


def triggered(name, minute=9):
    return event(API, "TriggeredScaleUp", f"pod triggered scale-up: [{{{name} 0->1 (max: 5)}}]", minute)


REFUSED = on_status("FailedToScaleUpGroup", f"Scale-up failed for group {WEB}: VcpuLimitExceeded")
CASES = {
    "at its maximum": ([API, status_map(group(WEB, 1, 1))], "limit", "the node group web to 2"),
    "growing to its maximum": ([YOUNG, status_map(group(WEB, 2, 2, "InProgress"))], "launching", "1 min so far"),
    "the same in text": ([YOUNG, status_map(text=TEXT.replace("STATE", "InProgress"))], "launching", "2 min so far"),
    "at its maximum, in text": ([API, status_map(text=TEXT.replace("STATE", "NoActivity"))], "limit", "size, 2"),
    "back-off that nothing explains": ([API, status_map(text=TEXT.replace("STATE", "Backoff"))], "no-capacity", "log"),
    "growing, but for other pods": (
        [API, status_map(group(WEB, 2, 2, "InProgress")), declined("1 max node group size reached")],
        "limit",
        "No node is coming",
    ),
    "growing for long, but n1 has come meanwhile": (
        [API, status_map(group(WEB, 2, 5, "InProgress", since=-20))],
        "launching",
        "wait",
    ),
    "between two back-offs": ([API, status_map(group(WEB, 2, 5, "InProgress")), REFUSED], "no-capacity", "quota"),
    "a node that has come since": (
        [API, status_map(group(WEB, 2, 5, "InProgress", not_started=1)), REFUSED],
        "launching",
        "wait",
    ),
    "a failure of a group with a longer name": (
        [API, status_map(group(WEB, 2, 5, "InProgress")), on_status("ScaleUpFailed", f"to group {WEB}-2 due to x")],
        "launching",
        "wait",
    ),
    "a machine that is lost, and another try": (
        [API, status_map(group(WEB, 3, 5, "InProgress", lost=1))],
        "not-joining",
        "1 machine is long overdue",
    ),
    "AWS does not say why": (
        [API, status_map(group(WEB, 1, 5, "Backoff", error=("placeholder-cannot-be-fulfilled", "")))],
        "no-capacity",
        "scaling activities",
    ),
    "the whole cluster is unhealthy": ([API, status_map(group(WEB, 1, 5), health="Unhealthy")], "not-ready", "stopped"),
    "the cluster's maximum": (
        [API, status_map(group(WEB, 1, 5)), on_status("MaxNodesTotalReached", "Max total nodes", 9)],
        "limit",
        "--max-nodes-total",
    ),
    "the cluster's CPUs": (
        [API, status_map(group(WEB, 1, 5)), declined("1 max cluster cpu, memory limit reached")],
        "limit",
        "`--cores-total` by at least 4 CPUs",
    ),
    "a status that is stale says nothing": (
        [API, status_map(group(WEB, 2, 2, "InProgress"), minute=-50)],
        "idle",
        "has not updated its status for 1 h",
    ),
    "a group at its maximum that could never serve": ([waiting("5"), status_map(group(WEB, 1, 1))], "too-large", "m.4"),
    "a volume in another zone": (
        [waiting(volumes=mounting("data")), *bound("data", (ZONE, "b")), status_map(group(WEB, 1, 5))],
        "incompatible",
        "add a node group like web in b",
    ),
    "a taint on one of its nodes": (
        [API, eks_node("n0", taints=["repair"]), full("n0"), status_map(group(WEB, 2, 2))],
        "limit",
        "maximum",
    ),
    "a lost machine that fills its maximum": ([API, status_map(group(WEB, 2, 2, lost=1))], "not-joining", "overdue"),
    "a low priority, whatever its maximum": ([waiting(priority=-20), status_map(group(WEB, 1, 1))], "idle", "higher"),
    "no GPUs": ([wants_gpu(), status_map(group(WEB, 1, 5))], "incompatible", "makes no node with"),
    "GPUs that are not advertised": (
        [wants_gpu(), eks_node("n1", taints=[GPU]), status_map(group(WEB, 1, 5))],
        "not-joining",
        "device plugin",
    ),
}


@pytest.mark.parametrize(("items", "reason", "saying"), CASES.values(), ids=CASES)
def test_the_group_s_reason(items, reason, saying):
    finding = outlook_of(*N1, *items)
    assert reasons(finding) == {WEB: reason}
    assert saying in told(finding)
    assert "add a node to" not in told(finding)


def test_a_group_that_never_delivers():
    finding = outlook_of(*N1, API, status_map(group("spare", 1, 5, "InProgress", since=-4)), triggered("spare", -4))
    assert (reasons(finding), finding.autoscaler.state) == ({"spare": "not-joining"}, "failed")


def test_a_name_is_matched_whole():
    groups = status_map(group(WEB, 1, 1), group(eks("web-spot"), 1, 9))
    spot = eks_node("s1", "web-spot", taints=["spot"])
    assert reasons(outlook_of(*N1, spot, API, groups)) == {WEB: "limit", eks("web-spot"): "incompatible"}


def test_an_empty_group_in_trouble_may_be_another_pod_s():
    groups = status_map(group(WEB, 1, 1), group("gpus", 0, 4, "Backoff", error=("QUOTA_EXCEEDED", "")))
    assert "the node group web is at its maximum" in words(outlook_of(*N1, API, groups).summary)
    alone = status_map(group("gpus", 0, 4, "Backoff", error=("QUOTA_EXCEEDED", "")))
    assert "Only the cloud knows whether a node of gpus would suit" in told(outlook_of(*N1, API, alone))


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("1 node(s) had untolerated taint, 1 Insufficient cpu", "too-large"),
        ("2 node(s) had untolerated taint", "incompatible"),
    ],
)
def test_an_empty_group_has_the_reason_that_no_other_accounts_for(message, reason):
    groups = status_map(group(WEB, 1, 5), group("spare", 0, 4))
    assert reasons(outlook_of(eks_node("n1", taints=["x"]), API, groups, declined(message)))["spare"] == reason


def test_gke_has_a_group_in_each_zone():
    def gke_node(name, zone):
        return node(name, zone=zone, labels={"cloud.google.com/gke-nodepool": "big-mem"})

    nodes = [gke_node("gke-main-big-mem-aaaaaaaa-x1", "a"), gke_node("gke-main-big-mem-bbbbbbbb-x1", "b")]
    groups = status_map(
        group(GKE.format("a", "big-mem-aaaaaaaa"), 1, 5),
        group(GKE.format("b", "big-mem-bbbbbbbb"), 1, 1),
        group(GKE.format("c", "big-mem-cccccccc"), 0, 5),
    )
    busy = [full(each["metadata"]["name"]) for each in nodes]
    finding = outlook_of(*nodes, *busy, waiting(volumes=mounting("data")), *bound("data", (ZONE, "b")), groups)
    assert list(reasons(finding).values()) == ["incompatible", "limit", "incompatible"]
    assert "the node group big-mem in b is at its maximum" in told(finding)
    assert "--enable-autoscaling --max-nodes" in words(*finding.fixes[0].advice.costs)


def test_a_pool_that_the_cloud_is_making_is_not_in_the_status_yet():
    finding = outlook_of(*N1, API, status_map(group(WEB, 1, 1)), triggered("nap-new"))
    assert (finding.autoscaler.state, "No node is coming" in told(finding)) == ("scaling-up", False)


def test_a_self_managed_group_is_known_by_a_hint_and_gets_a_command():
    labels = {"alpha.eksctl.io/nodegroup-name": "ng1", "topology.k8s.aws/zone-id": "az1"}
    finding = outlook_of(node("n1", labels=labels), full("n1"), API, status_map(group("eksctl-c-ng1-X7", 1, 1)))
    [command] = finding.fixes[0].advice.commands
    assert command.argv[-2:] == ("--auto-scaling-group-name=eksctl-c-ng1-X7", "--max-size=2")


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        (f"1 Insufficient {GPU}, 1 node(s) had untolerated taint {{{GPU}: yes}}", f"tolerate `{GPU}=yes:NoSchedule`"),
        (f"2 Insufficient {GPU}", f"with the tag `k8s.io/cluster-autoscaler/node-template/resources/{GPU}`"),
    ],
)
def test_an_empty_gpu_group(message, advice):
    groups = status_map(group(WEB, 1, 5), group(eks("gpu"), 0, 4))
    finding = outlook_of(*N1, waiting("1", more={GPU: "1"}), groups, declined(message))
    assert words(finding.fixes[0].advice.text).endswith(advice)


@pytest.mark.parametrize("others", [[], [node("n2", taints=["x"])]], ids=["the only workers", "among others"])
def test_a_group_whose_nodes_have_no_pool_label_is_not_empty(others):
    finding = outlook_of(node("n1"), *others, full("n1"), API, status_map(group("asg-7", 1, 1)))
    assert words(finding.fixes[0].advice.text) == "raise the maximum size of the node group asg-7 to 2"
    assert "no node now" not in told(finding)


def test_a_status_that_a_move_to_karpenter_left_behind():
    finding = outlook_of(*N1, API, status_map(group(WEB, 1, 5), minute=-60 * 24 * 9), node_pool())
    assert reasons(finding) == {"apps": "idle"}


def test_a_status_that_a_switched_off_autoscaler_has_just_left_behind():
    switched_off = controller("Deployment", pod("cluster-autoscaler", namespace="kube-system"), replicas=0)
    finding = outlook_of(*N1, API, status_map(group(WEB, 1, 5), minute=-10), node_pool(), switched_off)
    assert reasons(finding) == {"apps": "idle"}


def test_an_empty_group_of_a_stopped_autoscaler_does_not_lead_beside_one_that_runs():
    finding = outlook_of(*N1, API, status_map(group("old", 0, 5), minute=-60), node_pool(taints=["batch"]))
    assert (finding.autoscaler.state, "has not updated its status" in told(finding)) == ("cannot-help", False)


GROWING = group(WEB, 2, 5, "InProgress", registered=1)
OLD_N1 = [eks_node("n1") | {"metadata": eks_node("n1")["metadata"] | {"creationTimestamp": stamp(minutes=-99)}}, N1[1]]


@pytest.mark.parametrize(("nodes", "reason"), [(OLD_N1, "not-joining"), (N1, "launching")], ids=["none", "one came"])
def test_a_launch_is_as_old_as_the_pod_s_first_trigger_unless_a_node_has_come_since(nodes, reason):
    assert reasons(outlook_of(*nodes, API, status_map(GROWING), triggered(WEB, -6))) == {WEB: reason}


@pytest.mark.parametrize(("asked", "reason"), [(-7, "not-joining"), (8, "launching")], ids=["its own", "another's"])
def test_a_machine_that_was_deleted_unregistered_is_a_failure_of_the_group_that_waited_for_it(asked, reason):
    events = [
        on_status("ScaledUpGroup", f"Scale-up: group {WEB} size set to 2 instead of 1 (max: 5)", asked),
        on_status("DeleteUnregistered", "Removed unregistered node aws:///a/i-1", 9),
    ]
    assert reasons(outlook_of(*OLD_N1, YOUNG, status_map(GROWING), *events)) == {WEB: reason}


def test_an_empty_group_that_grows_is_not_for_a_pod_that_was_promised_another():
    groups = status_map(group("gpus", 1, 2, "InProgress", registered=0), group(WEB, 1, 1))
    assert reasons(outlook_of(*N1, API, groups, triggered(WEB, -20)))["gpus"] != "launching"


@pytest.mark.parametrize(
    ("selected", "taints", "said"),
    [
        pytest.param("batch", ["dedicated"], "the node group web has the taint", id="a taint"),
        pytest.param("bacth", [], "the node group web makes only nodes with `team=batch`", id="a slip"),
        pytest.param("video", [], "Only the cloud knows whether a node of spare", id="no near miss"),
    ],
)
def test_a_near_miss_comes_before_a_group_that_only_may_suit(selected, taints, said):
    groups = status_map(group(WEB, 1, 5), group("spare", 0, 4, "Backoff", error=("QUOTA_EXCEEDED", "")))
    near = eks_node("n1", labels={"team": "batch"}, taints=taints)
    assert said in words(outlook_of(near, waiting(nodeSelector={"team": selected}), groups).summary)


def test_the_maximum_for_several_workloads_counts_a_node_that_is_on_its_way_once():
    others = [pod(name, "3", meta={"creationTimestamp": stamp(minutes=-30)}) for name in ("b", "c")]
    refusals = [declined("1 max node group size reached", each) for each in (API, *others)]
    status = status_map(group(WEB, 2, 2, "InProgress", registered=1))
    stuck = stuck_workloads_of([*N1, API, *others, status, triggered(WEB), *refusals], known=KNOWN)
    [problem], _ = by_root_cause(stuck.worst_first(stuck.workload_pods.now))
    assert words(problem.for_platform().advice.text) == "raise the maximum size of the node group web to 4"


@pytest.mark.parametrize(("delay", "is_told"), [("1h", True), ("30m", False), ("soon", False), ("1d", False)])
def test_a_pod_that_asks_for_a_delay(delay, is_told):
    key = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
    delayed = API | {"metadata": API["metadata"] | {"annotations": {key: delay}}}
    finding = outlook_of(*N1, delayed, status_map(group(WEB, 1, 5)))
    assert (f"kubectl -n shop annotate pod api {key}-" in commands_of(finding.fixes[0])) == is_told


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ('1 exceeded quota: "cluster-wide", resources: memory', "`--memory-total` by at least 16Gi"),
        ('1 exceeded quota: "team-a", resources: nodes', "raise that quota by at least 1 node"),
        ("1 something new", "will not grow the node group web: `something new`"),
    ],
)
def test_a_refusal_is_put_down_to_labels_only_if_it_speaks_of_them(message, said):
    assert said in told(outlook_of(*N1, API, status_map(group(WEB, 1, 5)), declined(message)))

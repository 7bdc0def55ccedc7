import pytest

from tests.support.objects import GPU, finding_of, node, pod, proven, stuck_workloads_of, told, words
from tests.support.queues import GATE, KUEUE, custom, volcano_group, volcano_pod, volcano_queue

NODES = [node(f"gpu-{i}", more={GPU: 4}, labels={"pool": "gpu"}) for i in range(2)]
NOTEBOOK = pod("notebook", more={GPU: 1}, on="gpu-1")
REFUSED = "0/2 nodes are available: 2 PodGroup shop/bert gets rejected."


def with_volcano(minimum, count, **options):
    pods = [volcano_pod("bert", i, said="pod group is not ready", **options) for i in range(count)]
    return [volcano_queue(), volcano_group("bert", minimum, phase="Inqueue"), *pods]


def with_coscheduling(minimum, count, group="bert", said=REFUSED, **options):
    labels = {"scheduling.x-k8s.io/pod-group": group}
    pods = [pod(f"bert-{i}", more={GPU: 2}, labels=labels, said=said, **options) for i in range(count)]
    return [custom("scheduling.x-k8s.io/v1alpha1", "PodGroup", "bert", "shop", spec={"minMember": minimum}), *pods]


def with_kubernetes(minimum, count, group="bert", **options):
    pods = [pod(f"bert-{i}", more={GPU: 2}, schedulingGroup={"podGroupName": group}, **options) for i in range(count)]
    spec = {"schedulingPolicy": {"gang": {"minCount": minimum}}}
    return [custom("scheduling.k8s.io/v1beta1", "PodGroup", "bert", "shop", spec=spec), *pods]


every_scheduler = pytest.mark.parametrize("gang", [with_volcano, with_coscheduling, with_kubernetes])


def diagnosed(*items):
    return finding_of([*NODES, *items], "bert-0")


@every_scheduler
def test_the_members_are_placed_together(gang):
    finding = diagnosed(NOTEBOOK, *gang(4, 4))
    assert (finding.cause, proven(finding)) == ("gang", [])
    assert "needs 4 pods at once, and 3 fit." in words(finding.summary)
    assert "held by shop/notebook" in told(finding)
    assert words(finding.fixes[0].advice.text) == "add a node to the pool gpu"


@every_scheduler
def test_they_are_counted_first(gang):
    finding = diagnosed(*gang(5, 2))
    assert (finding.cause, "only with 5 pods, and 2 exist" in told(finding)) == ("gang", True)


@every_scheduler
def test_a_gang_that_fits_is_not_said_not_to(gang):
    assert "that many fit" in told(diagnosed(NOTEBOOK, *gang(3, 4)))


@every_scheduler
def test_what_keeps_every_member_off_every_node_is_the_cause(gang):
    finding = diagnosed(*gang(2, 2, nodeSelector={"pool": "gpus"}))
    assert (finding.cause, proven(finding)) == ("node-affinity", [])
    assert "must make room for all of them" in told(finding)


def test_members_that_have_a_node_count():
    running = [volcano_pod("bert", i, on="gpu-0") for i in (8, 9)]
    assert "needs 4 pods at once, and 3 fit" in told(diagnosed(NOTEBOOK, *running, *with_volcano(4, 2)))
    assert "at once" not in told(diagnosed(NOTEBOOK, *running, *with_volcano(2, 2)))


def test_the_largest_members_are_placed_first():
    sizes = (1, 1, 3, 3)
    pods = [volcano_pod("bert", i, gpus, said="pod group is not ready") for i, gpus in enumerate(sizes)]
    assert "that many fit" in told(diagnosed(*with_volcano(4, 0), *pods))


@pytest.mark.parametrize("gang", [with_coscheduling, with_kubernetes])
def test_a_group_that_does_not_exist(gang):
    finding = diagnosed(*gang(2, 2, group="bret"))
    assert (finding.cause, "`bret`, which does not exist. Its namespace has `bert`" in told(finding)) == ("gang", True)


def test_a_scheduler_without_the_plugin_takes_no_notice_of_the_label():
    finding = diagnosed(*with_coscheduling(5, 2, said="0/2 nodes are available: 2 Insufficient cpu.", cpu="9"))
    assert finding.cause == "cpu"


def test_kueue_s_pod_group_is_one_workload_that_lacks_a_member():
    meta = {"annotations": {f"{KUEUE}/pod-group-total-count": "4"}}
    labels = {f"{KUEUE}/pod-group-name": "ring"}
    pods = [pod(f"ring-{i}", labels=labels, meta=meta, schedulingGates=GATE) for i in range(3)]
    stuck_workloads = stuck_workloads_of([*NODES, *pods])
    [workload] = stuck_workloads.workloads
    finding = stuck_workloads.get(workload).lead
    assert (workload.name, finding.cause, "only with 4 pods, and 3 exist" in told(finding)) == ("ring", "gang", True)

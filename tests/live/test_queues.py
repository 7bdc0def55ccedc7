"""Queues' kinds as a real API server serves them, and priority as the real scheduler treats it."""

import pytest

from bot.model import kinds
from tests.support.control_plane import ControlPlane
from tests.support.objects import GPU, node, pod, thing
from tests.support.programs import eventually
from tests.support.queues import cluster_queue, definition, flavor, local_queue, volcano_group, volcano_queue, workload


@pytest.fixture
def plane(tmp_path, kubernetes_programs):
    """Of its own, since the kinds stay installed."""
    with ControlPlane(tmp_path, scheduling=False) as own:
        own.create(thing("Namespace", "shop"), node("w1", more={GPU: 8}))
        yield own


def test_both_queues_are_found_through_discovery(plane, cli):
    def install(*items):
        for item in items:
            kind = kinds.find(item["kind"], item["apiVersion"].partition("/")[0])
            plane.install(definition(kind, "v1beta1"))
            path = kind.path("v1beta1", item["metadata"].get("namespace", ""))
            plane.request("POST", path, item | {"apiVersion": f"{kind.group}/v1beta1"})

    install(flavor(), local_queue(), cluster_queue(), workload("sweep", 16, owner="JobSet.jobset.x-k8s.io/sweep"))
    install(volcano_queue(gpus=4, allocated=4), volcano_group("resnet", 2, gpus=2))

    def causes():
        answer = cli("explain", "--kubeconfig", plane.kubeconfig, "-o", "json").json
        return {each["workload"]: each["cause"] for each in answer["uncreated"]}

    eventually(lambda: causes() == {"JobSet/sweep": "queue-blocked", "Job/resnet": "queued"})
    doctor = cli("doctor", "--kubeconfig", plane.kubeconfig).out
    [rights] = [line for line in doctor.splitlines() if line.startswith("ok    rights: all")]
    assert "kueue.x-k8s.io" in rights
    assert "cohorts" not in doctor


@pytest.mark.parametrize(
    ("others", "priority_class", "theirs", "ours"),
    [
        ([("3", "")], "patient", "preemptionPolicy=Never", "`preemptionPolicy: Never`"),
        ([("3", "urgent")], "urgent", "No preemption victims found", "no pod on those nodes has a lower priority"),
        ([("3", "urgent"), ("1", "")], "urgent", "preemption: 0/1 nodes are available: 1 Insufficient", "free enough"),
    ],
    ids=["the policy", "nothing lower", "too little freed"],
)
def test_why_preemption_does_not_help_is_the_scheduler_s_own_reason(cluster, cli, others, priority_class, theirs, ours):
    cluster.create(node("w1", "4"), thing("PriorityClass", "urgent", value=1000))
    cluster.create(thing("PriorityClass", "patient", value=1000, preemptionPolicy="Never"))

    def create(item):  # admission learns of a class a moment after it is stored
        return eventually(lambda: cluster.accepts(item) and cluster.create(item))

    for number, (cpu, its_class) in enumerate(others):
        create(pod(f"other-{number}", cpu, on="w1", priorityClassName=its_class))
    api = create(pod("api", "2", priorityClassName=priority_class))
    eventually(lambda: theirs in (cluster.verdict(api)[1] or ""))
    [found] = cli("explain", "api", "--kubeconfig", cluster.kubeconfig, "-o", "json").json["pods"]
    assert ours in " ".join(found["evidence"])

"""What real controllers wrote on Kubernetes 1.34.3. Their versions are in docs/queues.md and docs/autoscalers.md."""

from pathlib import Path
from typing import NamedTuple

import pytest

RECORDED = Path(__file__).parent / "recorded"


class Expected(NamedTuple):
    workload: str
    said: str
    first_fix: str


ANSWERS = {
    "kueue-quota-borrowed-by-the-cohort": Expected("lender/sweep", "borrowed it, for borrower/pretrain (8)", "Wait"),
    "kueue-fifo-head-never-fits": Expected("fifo/small", "fifo/big, at its head", "Take fifo/big out of the queue"),
    "kueue-rollout-waits-for-its-own-old-pods": Expected(
        "rollout/api", "its own 2 old pods keep", "Let old pods go first (maxUnavailable 1)"
    ),
    "kueue-topology-no-rack-is-large-enough": Expected(
        "rackbig/train", "the largest holds 2", "Submit it again with `kueue.x-k8s.io/podset-preferred-topology`"
    ),
    "kueue-topology-nodes-tainted": Expected(
        "racktaint/train", "does not tolerate the taint", "Submit it again with a toleration for `nvidia.com/gpu`"
    ),
    "kueue-topology-asked-of-a-plain-flavor": Expected(
        "notas/train", "`a100` has none", "Submit it again without its topology annotation"
    ),
    "kueue-priority-class-misspelt": Expected("noprio/etl", "has made no Workload", "Check that `urgnet` exists"),
    "kueue-identical-job-has-no-condition": Expected("rackbusy/next-2", "taken by rackbusy/first", "Wait"),
    "kueue-holder-can-never-run": Expected("zombie/next", "held by stuck work", "Take zombie/huge out of the queue"),
    "kueue-deactivated-after-pods-ready-timeouts": Expected(
        "vision/train", "even empty they hold 2", "Add 1 node like gpu-1, and activate the Workload"
    ),
    "ca-tainted-group-beside-an-unrelated-full-one": Expected(
        "analytics/etl", "the node group batch has the taint", "Tolerate"
    ),
    "ca-pod-asks-for-a-delay": Expected("later/report", "pass over it for 59 min more", "If it should not wait"),
    "ca-last-node-on-its-way": Expected(
        "ci/runner",
        "1 node is on its way, and no more will come",
        "Raise the maximum size of the node group runners to 5",
    ),
    "ca-another-group-grows-from-zero": Expected("infer/llm", "No node is coming", "If the nodes of gpu-infer get"),
    "ca-growing-from-zero": Expected("train/trainer", "the node group gpu-train is adding one", "Wait"),
    "ca-cores-total": Expected("shop/web", "for all of it", "Raise the maximum in its `--cores-total` by at least 4"),
    "ca-unregistered-machine-replaced": Expected("etl/loader", "do not join the cluster", "Read the boot log"),
    "ca-gpu-nodes-never-advertise": Expected("video/encoder", "do not advertise", "Run the driver and the device"),
    "karpenter-limit-below-one-node": Expected("fresh/cache", "0 of the 16Gi", "Raise the limit of the NodePool fresh"),
    "karpenter-volume-outside-the-pool": Expected("db/postgres", "a node in eu-west-1c", "Allow the zone eu-west-1c"),
    "karpenter-claim-replaced-after-its-timeout": Expected("boot/api", "do not join the cluster", "Read the boot log"),
}


def test_each_recording_has_an_answer():
    assert {path.stem for path in RECORDED.iterdir()} == set(ANSWERS)


@pytest.mark.parametrize(("name", "expected"), ANSWERS.items(), ids=ANSWERS)
def test_the_answer_and_its_first_fix(cli, name, expected):
    namespace, workload = expected.workload.split("/")
    answer = cli("explain", workload, "-n", namespace, "-f", str(RECORDED / f"{name}.json")).out
    summary, _, first_fix = answer.partition("→ ")
    assert expected.said in summary
    assert first_fix.startswith(expected.first_fix)

"""Whether a new workload that asks for a GPU gets the toleration for the GPU nodes' taint."""

import pytest

from tests.support.objects import GPU, controller, deployment, node, pod

TOLERATION = {"tolerations": [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]}
EKS, GKE = {"eks.amazonaws.com/nodegroup": "gpu"}, {"cloud.google.com/gke-nodepool": "gpu"}


def trainer(written, stored):
    items = deployment(pod("train", more={GPU: "1"}, **written), replicas=1, on=["g1"], pending=0)
    return [item | {"spec": item["spec"] | stored} if item["kind"] == "Pod" else item for item in items]


CLUSTERS = {
    "another workload's pod was given it": ({}, trainer({}, TOLERATION), True),
    "that pod's template has it too": ({}, trainer(TOLERATION, {}), False),
    "a pod that has no template": ({}, [pod("train", on="g1", more={GPU: "1"}, **TOLERATION)], False),
    "nothing tells": ({}, [], False),
    "EKS": (EKS, [], True),
    "GKE": (GKE, [], True),
    "a pod without it overrules the labels": (EKS, trainer({}, {}), False),
}


def fits(cli, template, labels, others):
    cluster = [node("g1", labels=labels, taints=[f"{GPU}=present"], more={GPU: "4"}), *others]
    cluster.append(pod("dns", on="g1", namespace="kube-system"))
    return cli("fit", [controller("Deployment", template)], "-f", cluster).code == 0


@pytest.mark.parametrize(("labels", "others", "expected"), CLUSTERS.values(), ids=CLUSTERS)
def test_a_new_workload(cli, labels, others, expected):
    assert fits(cli, pod("web", more={GPU: "1"}), labels, others) == expected


def test_one_that_asks_for_no_gpu_gets_none(cli):
    assert not fits(cli, pod("web"), EKS, trainer({}, TOLERATION))

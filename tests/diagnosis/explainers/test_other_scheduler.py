"""GKE's profile is kube-scheduler under another name."""

import pytest

from tests.support.objects import controller, deployment, first_finding, node, pod, proven, words

PROFILE = "gke.io/optimize-utilization-scheduler"
ON_GKE = node("w1", labels={"cloud.google.com/gke-nodepool": "main"})


def refused_by(scheduler):
    items = deployment(pod("web", "3", schedulerName=scheduler), replicas=2, on=["w1"])
    refusal = pod("web", said="0/1 nodes are available: 1 Insufficient cpu.")["status"]
    return [item | {"status": refusal} if item["status"] == {"phase": "Pending"} else item for item in items]


@pytest.mark.parametrize(("scheduler", "is_replayed"), [(PROFILE, True), ("bin-packer", False)])
def test_fixes_are_verified_only_for_the_rules_of_kube_scheduler(scheduler, is_replayed):
    finding = first_finding([node("w1"), *refused_by(scheduler)])
    assert bool(proven(finding)) == is_replayed
    assert (scheduler not in words(*finding.unchecked)) == is_replayed


@pytest.mark.parametrize(("w1", "cause"), [(ON_GKE, "cpu"), (node("w1"), "no-scheduler")])
def test_nothing_answers_to_the_profile_elsewhere(w1, cause):
    assert first_finding([w1, pod("web", "9", schedulerName=PROFILE)]).cause == cause


@pytest.mark.parametrize(("w1", "is_doubted"), [(ON_GKE, False), (node("w1"), True)])
def test_fit_doubts_the_profile_elsewhere(cli, w1, is_doubted):
    ran = cli("fit", [controller("Deployment", pod("web", schedulerName=PROFILE))], "-f", [w1, pod("dns", on="w1")])
    assert (PROFILE in ran.out) == is_doubted

"""A new cause is a module and a line in the registry. These tests add one of their own."""

import pytest

from bot.diagnosis import explainers
from bot.diagnosis.explainers.explainer import Contribution, Explainer
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.kinds import Availability
from bot.model.text import say
from tests.support.objects import RENDER_CONTEXT, builder_of, finding_of, node, pod, proven, told, words

W1 = node("w1")


class Queue(Explainer):
    needs = (kinds.RESOURCE_CLAIM,)
    subject = "its queue"

    def key(self, pod, snapshot):
        return pod.labels.get("queue")

    def explain(self, unscheduled):
        if queue := unscheduled.pending.pod.labels.get("queue"):
            return Contribution(Finding(Cause.GANG, say("It waits in {queue}.", queue=queue)), before_filters=True)
        return None


@pytest.fixture
def diagnose(monkeypatch):
    monkeypatch.setattr(explainers, "EXPLAINERS", (Queue(), *explainers.EXPLAINERS))

    def findings(items, availability=Availability.CURRENT):
        builder = builder_of([W1, *items])
        builder.set_availability(kinds.RESOURCE_CLAIM, availability)
        [stuck] = StuckWorkloads(builder.publish(), RENDER_CONTEXT.now).worst_first(RENDER_CONTEXT.now)
        return [diagnosis.finding for diagnosis in stuck.diagnoses]

    return findings


def queued(name, queue, **options):
    return pod(name, "6", owner="Job/train", labels={"queue": queue}, **options)


def test_its_headline_comes_with_how_the_nodes_would_answer(diagnose):
    [finding] = diagnose([queued("a", "gpu")])
    assert finding.cause == "gang"
    assert told(finding).startswith("It waits in gpu. It would not fit now either. The pod asks for 6 CPUs")


def test_the_first_in_the_registry_names_the_cause(diagnose):
    [finding] = diagnose([queued("a", "gpu", schedulingGates=[{"name": "x/y"}])])
    assert finding.cause == "gang"


def test_pods_that_only_it_can_tell_apart_are_diagnosed_apart(diagnose):
    findings = diagnose([queued("a", "gpu"), queued("b", "cpu"), queued("c", "gpu")])
    assert [words(finding.summary) for finding in findings] == ["It waits in gpu.", "It waits in cpu."]


@pytest.mark.parametrize(
    ("availability", "unchecked"),
    [
        (Availability.NOT_INSTALLED, ""),
        (Availability.NOT_IN_DUMP, ""),
        (Availability.FORBIDDEN, "its queue, since reading resourceclaims.resource.k8s.io is forbidden"),
    ],
)
def test_without_its_kinds_it_is_skipped_and_only_a_forbidden_one_is_mentioned(diagnose, availability, unchecked):
    [finding] = diagnose([queued("a", "gpu")], availability)
    assert (finding.cause, words(*finding.unchecked), proven(finding)) == ("cpu", unchecked, ["request 4 CPUs"])


@pytest.mark.parametrize("gang", [{"workloadRef": {"name": "train"}}, {"schedulingGroup": {"podGroupName": "train"}}])
def test_no_fix_is_verified_for_one_pod_of_a_gang(gang):
    finding = finding_of([W1, pod("api", "6", said="0/1 nodes are available: 1 Insufficient cpu.", **gang)])
    assert (words(*finding.unchecked), proven(finding)) == ("whether the rest of its gang fits", [])


def test_another_scheduler_that_has_looked_at_the_pod_is_not_called_absent():
    seen = {"conditions": [{"type": "PodScheduled", "status": "Unknown"}]}
    pods = [
        pod("a", "6", owner="Job/j", schedulerName="x"),
        pod("b", "6", owner="Job/j", schedulerName="x", status=seen),
    ]
    assert [finding_of([W1, *pods], name).cause for name in "ab"] == ["no-scheduler", "cpu"]


def test_victims_that_are_not_in_view_are_known_from_the_message():
    said = (
        "0/1 nodes are available: 1 Insufficient cpu. "
        "preemption: not eligible due to a terminating pod on the nominated node."
    )
    assert finding_of([pod("api", said=said, status={"nominatedNodeName": "w1"})]).cause == "preempting"
    assert finding_of([pod("api", said=said)]).cause == "cpu"

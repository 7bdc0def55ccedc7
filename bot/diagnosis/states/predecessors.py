"""The pod that a stuck one replaces, where that was preempted or evicted."""

from datetime import timedelta

from bot.diagnosis.states.jumps import last_rescale
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.patches import target
from bot.model.controllers import qualified_kind
from bot.model.events import PREEMPTED, Disruption, describe_disruption
from bot.model.findings import OTHER_CHANGE
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase, Ref, Since, say

# A replacement is made as its predecessor starts to go; a StatefulSet's, only once that is gone.
_REPLACED_WITHIN = timedelta(minutes=15)
_CLOCK_SLACK = timedelta(seconds=30)
_RANDOM_SUFFIX = 5  # the characters that the API server adds to a generateName


def predecessor_of(pod: Pod, snapshot: Snapshot) -> Disruption | None:
    disruptions = snapshot.disruptions.get(pod.namespace, {}).values()
    return max((each for each in disruptions if _replaces(pod, each)), key=lambda each: each.at, default=None)


def how_it_went(last: Disruption, *, leads: bool) -> Phrase:
    """A preemption is what changed for a pod that then finds no node, so with `leads` an answer begins with it."""
    purpose = say(" to make room for {pod}", pod=Ref("Pod", *last.preemptor)) if last.preemptor else ""
    if leads and last.reason == PREEMPTED:
        return say(
            OTHER_CHANGE, change=say("A pod of it was preempted {time} ago{by}", time=Since(last.at), by=purpose)
        )
    return say(
        "It replaces {name}, which was {how}{by} {time} ago.",
        name=Ref("Pod", last.namespace, last.name),
        how=describe_disruption(last.reason),
        by=purpose,
        time=Since(last.at),
    )


def way_back(last: Disruption, all_pods: WorkloadPods) -> Proposal | None:
    snapshot = all_pods.snapshot
    preemptor = snapshot.pod(*last.preemptor) if last.preemptor else None
    if preemptor is None or not preemptor.holds_room or preemptor.tied_to_node:
        return None
    workload = all_pods.workload_of(preemptor)
    name = Ref(workload.plain_kind, workload.namespace, workload.name)
    text = say("if {name} should not outrank it, lower that one's priority class", name=name)
    step = Proposal(text, "team" if preemptor.namespace == last.namespace else "platform", Idea.GIVE_BACK)
    controller = snapshot.controller(*workload)
    rescale = last_rescale(controller, snapshot) if controller else None
    if (
        controller
        and rescale
        and 0 < rescale.before < controller.desired
        and abs(last.at - rescale.at) < _REPLACED_WITHIN
    ):
        scale = kubectl(workload.namespace, "scale", target(workload), f"--replicas={rescale.before}")
        return step._replace(text=say("if {name} can wait, scale it back to what it was", name=name), commands=(scale,))
    return step


def _replaces(pod: Pod, disrupted: Disruption) -> bool:
    owner = pod.shape.owner
    if owner is None or disrupted.uid == pod.uid or pod.created is None:
        return False
    if not pod.created - _REPLACED_WITHIN <= disrupted.at <= pod.created + _CLOCK_SLACK:
        return False
    if pod.shape.owner_behavior.keeps_pod_names:
        return disrupted.name == pod.name
    if disrupted.owner:
        return disrupted.owner.name == owner.name and qualified_kind(disrupted.owner) == qualified_kind(owner)
    return disrupted.name[:-_RANDOM_SUFFIX] == pod.shape.generate_name

"""Priority: the scheduler has preempted pods and waits for them to leave, or there is a reason why it has not."""

from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta
from itertools import islice

from msgspec.structs import replace

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.events import PREEMPTED
from bot.model.findings import Finding
from bot.model.pods import Pod, ref, refs
from bot.model.proposals import Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, Since, Span, listing, say
from bot.scheduling.changes import with_spec
from bot.scheduling.filters.node_resources.fit import NodeFull
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.replay import Replay
from bot.simulation.preemption import MOST_NODES, preempt

_LONG_PAST = timedelta(minutes=2)  # after the end of a grace period, by when a kubelet has killed the pod


class Preemption(Explainer):
    def key(self, pod: Pod, snapshot: Snapshot) -> Hashable:
        return pod.nominated

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        if finding := _under_way(unscheduled):
            return Contribution(finding)
        replay = unscheduled.replay
        pod = unscheduled.pending.pod
        if replay is None or replay.fits or not replay.groups or pod.spec.has_other_scheduler or pod.nominated:
            return None
        why = None if pod.spec.scheduling_gates else _why_not(replay)
        return Contribution(afterwords=(why,)) if why else None


def _under_way(unscheduled: UnscheduledPods) -> Finding | None:
    """A nomination is no evidence by itself: from 1.35 a pod also has one while its volumes or devices are bound."""
    pod, snapshot, status = unscheduled.pending.pod, unscheduled.pending.snapshot, unscheduled.status
    node, now = pod.nominated, unscheduled.finder.pools.now
    if not node:
        return None
    replay = unscheduled.replay
    lacks_room = replay is not None and not replay.fits & replay.state.named(node)
    if not lacks_room and (not status.was_rejected or _has_volume_coming(pod, snapshot)):
        return None
    on_node = snapshot.by_node.get(node, ())
    leaving = [other for other in on_node if other.deleted and other.spec.priority < pod.spec.priority]
    if victims := [other for other in leaving if _was_preempted(other, snapshot)]:
        return _waiting_for(victims, "the pods that it preempted", node, now)
    says_so = "terminating pod on the nominated node" in status.message
    if leaving and (says_so or (lacks_room and status.was_rejected)):
        return _waiting_for(leaving, "pods of lower priority", node, now)
    if says_so:  # the victims are not in view
        summary = say("The scheduler has chosen {node}, and is waiting for preempted pods to leave it.", node=node)
        return Finding(Cause.PREEMPTING, summary)
    return None


def _has_volume_coming(pod: Pod, snapshot: Snapshot) -> bool:
    """The scheduler asks for one only once the pod has its room. An earlier refusal stays on the pod meanwhile."""
    unbound = [claim for claim in snapshot.claims_of(pod) if not claim.bound]
    return any(claim.metadata.annotations.selected_node == pod.nominated for claim in unbound)


def _was_preempted(pod: Pod, snapshot: Snapshot) -> bool:
    """By its DisruptionTarget condition, or its Preempted event."""
    disruption = snapshot.disruptions.get(pod.namespace, {}).get((pod.name, pod.uid))
    return disruption is not None and disruption.reason == PREEMPTED


def _waiting_for(victims: Sequence[Pod], which: str, node: str, now: datetime) -> Finding:
    """A pod's deletionTimestamp is the end of its grace period."""
    words = "The scheduler has chosen {node}, and is waiting for {which} to leave: {pods}."
    chosen = say(words, node=node, which=which, pods=refs(victims))
    ends = {victim: victim.deleted for victim in victims if victim.deleted}
    overdue = min(ends, key=ends.__getitem__)
    if now - ends[overdue] >= _LONG_PAST:
        words = "{chosen} The grace period ended {time} ago, so waiting will not help."
        summary = say(words, chosen=chosen, time=Since(ends[overdue]))
        return Finding(Cause.PREEMPTING, summary, proposals=_ways_to_be_rid_of(overdue), nearest=(node,))
    left = max(ends.values()) - now
    wait = say("wait: their grace period is over")
    if left > timedelta():
        wait = say("wait: their grace period ends in {time}", time=Span(left.total_seconds()))
    return Finding(Cause.PREEMPTING, chosen, proposals=(Proposal(wait),), nearest=(node,))


def _ways_to_be_rid_of(victim: Pod) -> tuple[Proposal, ...]:
    if victim.finalizers:
        words = "repair the controller that should remove the finalizer {names} from {pod}"
        return (Proposal(say(words, names=listing(map(Code, victim.finalizers)), pod=ref(victim)), "platform"),)
    force = Proposal(
        say("force the deletion of {pod}", pod=ref(victim)),
        "platform",
        costs=(say("Only if its containers have surely stopped."),),
        commands=(kubectl(victim.namespace, "delete", "pod", victim.name, "--force"),),
    )
    return Proposal(say("check the kubelet on {node}", node=victim.node), "platform"), force


def _why_not(replay: Replay) -> Phrase | None:
    """Nothing is said of a pod with no priority above any other's, of which nobody expects preemption."""
    pod, state = replay.pod, replay.state
    priority = pod.spec.priority
    if priority <= 0 and not pod.spec.priority_class_name and priority <= state.lowest_priority:
        return None
    nearest = replay.groups[0]
    only_full = state.all_nodes & ~union(each.nodes for each in replay.blockers if not isinstance(each, NodeFull))
    if not only_full:
        return _not_for_this_blocker(replay) if priority > 0 and nearest.is_intended else None
    if pod.spec.preemption_policy == "Never":
        return _never(replay)
    if preempt(replay) or only_full.bit_count() > MOST_NODES:
        return None
    if _has_lower_pods(replay, only_full):
        return say("Preemption does not help: on no node would the pods of lower priority free enough.")
    words = "Preemption does not help: no pod on those nodes has a lower priority than its {priority}{default}."
    return say(words, priority=priority, default=_of_class(pod, state.snapshot))


def _has_lower_pods(replay: Replay, nodes: NodeSet) -> bool:
    pods = (pod for at in islice(positions(nodes), MOST_NODES) for pod in replay.state.pods_on(at))
    return any(other.spec.priority < replay.pod.spec.priority for other in pods)


def _of_class(pod: Pod, snapshot: Snapshot) -> Phrase | str:
    name = pod.spec.priority_class_name
    priority_class = snapshot.get(kinds.PRIORITY_CLASS, name)
    if priority_class and priority_class.global_default:
        return say(", since its class {name} is every pod's default", name=Code(name))
    return say(" (the class {name})", name=Code(name)) if name else ""


def _never(replay: Replay) -> Phrase | None:
    pod = replay.pod
    willing = with_spec(pod, replace(pod.spec, preemption_policy="PreemptLowerPriority"))
    victims = preempt(Replay(willing, replay.state))
    if victims is None:
        return None
    words = "Preempting {victims} would make room, but its priority class {name} has {policy}."
    policy = Code("preemptionPolicy: Never")
    return say(words, victims=refs(victims.pods), name=Code(pod.spec.priority_class_name), policy=policy)


def _not_for_this_blocker(replay: Replay) -> Phrase | None:
    """The scheduler does preempt for a port, a volume or a rule about pods, where one node holds what is in the way."""
    lasting = [blocker for blocker in replay.groups[0].blockers if not blocker.new_node_helps]
    if not lasting or lasting[0].cause == Cause.DEVICE_CLAIM:  # whose blockers say so themselves
        return None
    return say("Its priority does not help: preempting pods would not change this ({why}).", why=lasting[0].label())

"""Diagnoses a pod that has no node, weighing the replay against what the scheduler said."""

import re
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.states import scheduler_only
from bot.fixes import pod_template
from bot.fixes.search import MOST_FIXES, find_fixes
from bot.model.causes import Cause
from bot.model.findings import Advice, Finding, Fix, NodeVerdict
from bot.model.redaction import quote
from bot.model.text import Code, Phrase, Since, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight, nodes_that, refs
from bot.scheduling.filters import dynamic_resources, volume_claims
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import NodesWithSameBlockers, Replay
from bot.scheduling.state import positions, union
from bot.signals.scheduler import SchedulingStatus, asked_at
from bot.signals.scheduler_message import headline

_OUTAGES = (Cause.NODE_NOT_READY, Cause.NODE_PRESSURE)
_SHORTAGES = frozenset({Cause.CPU, Cause.MEMORY, Cause.POD_LIMIT})
_TAINTS = frozenset({Cause.TAINT, *_OUTAGES, Cause.CORDONED})  # a message may not tell these apart


def diagnose_unscheduled(pending: PendingPods, status: SchedulingStatus) -> Finding:
    replay = (
        Replay(pending.pod, pending.index) if pending.snapshot.knows("Node") and pending.snapshot.knows("Pod") else None
    )
    finding = _waiting(pending, status, replay) or _refused(pending, status, replay)
    evidence = [
        *filter(None, [status.autoscaler_news()]),
        *finding.evidence,
        *dynamic_resources.describe(pending.pod, pending.snapshot),
        *volume_claims.held_elsewhere(pending.pod, pending.index),
    ]
    if status.autoscaler_state == "scaling-up":
        wait = Fix(
            Advice(say("wait for the new node; past a quarter of an hour, find out why it has not joined"), "platform")
        )
        asked = asked_at(pending.pod, pending.snapshot)
        summary = say(
            "The autoscaler asked for a node for it {time} ago. {why}", time=Since(asked), why=finding.summary
        )
        finding = replace(finding, summary=summary, scaling_since=asked, fixes=(wait, *finding.fixes[: MOST_FIXES - 1]))
    finding = replace(finding, evidence=tuple(evidence), scheduler=status.said, autoscaler=status.autoscaler)
    if replay is None:
        return replace(finding, unchecked=(say("every node, since nodes are not in view"),))
    rows = tuple(
        NodeVerdict(
            pending.index.names(group.nodes), group.nodes.bit_count(), tuple(each.label() for each in group.blockers)
        )
        for group in replay.groups
    )
    return replace(finding, replay=replay.tally(), groups=rows, unchecked=tuple(each.text for each in replay.unchecked))


def _waiting(pending: PendingPods, status: SchedulingStatus, replay: Replay | None) -> Finding | None:
    """The states in which no node has refused the pod."""
    pod, spec = pending.pod, pending.pod.spec
    if spec.scheduling_gates:
        gates = [each.name for each in spec.scheduling_gates]
        summary = say(
            "The pod is held back on purpose, by the scheduling gate {gates}.", gates=listing(map(Code, gates))
        )
        keeper = (
            "Kueue removes its gate when the queue has quota; see the Workload's status"
            if any("kueue" in each for each in gates)
            else "ask what set the gate why it has not removed it"
        )
        return Finding(Cause.GATED, summary, tuple(_outlook(pending, replay)), (Fix(Advice(Phrase(keeper))),))
    if spec.has_other_scheduler and not status.spoke and pod.condition("PodScheduled") is None:
        name = Code(spec.scheduler_name)
        summary = say(
            "The pod asks for the scheduler {name}, which has not looked at it: it is probably not running.", name=name
        )
        fix = Fix(
            Advice(
                say("install or repair {name}, or remove {field}", name=name, field=Code("schedulerName")), "platform"
            )
        )
        return Finding(Cause.NO_SCHEDULER, summary, tuple(_outlook(pending, replay)), (fix,))
    victims = [
        each
        for each in pending.snapshot.by_node.get(pod.nominated, ())
        if each.deleted and each.spec.priority < spec.priority
    ]
    if victims:
        summary = say(
            "The scheduler has chosen {node}, and is waiting for the pods that it preempted to leave: {pods}.",
            node=pod.nominated,
            pods=refs(victims),
        )
        return Finding(
            Cause.PREEMPTING,
            summary,
            fixes=(Fix(Advice(say("wait out their grace period"))),),
            nearest=(pod.nominated,),
        )
    if pod.nominated and "terminating pod on the nominated node" in status.message:
        return Finding(
            Cause.PREEMPTING,
            say("The scheduler has chosen {node}, and is waiting for preempted pods to leave it.", node=pod.nominated),
        )
    return None


def _outlook(pending: PendingPods, replay: Replay | None) -> Iterator[Phrase]:
    if replay and replay.fits:
        yield say("By the default scheduler's rules it would fit on {names}.", names=pending.index.names(replay.fits))
    elif replay and replay.groups:
        context, blocker, _ = _nearest(pending, replay)
        yield say("It would not fit now either. {why}", why=blocker.summary(context))


def _refused(pending: PendingPods, status: SchedulingStatus, replay: Replay | None) -> Finding:
    if replay is None:
        return scheduler_only.without_nodes(pending, status)
    if not pending.index.nodes:
        return scheduler_only.NO_NODES
    if replay.fits:
        return scheduler_only.despite_room(pending, status, replay)
    blind_spots = {Cause.GANG, *(cause for each in replay.unchecked for cause in each.causes)}
    # A clause with no count is about the whole pod. If the replay cannot see its subject, it outranks any node's.
    whole_pod = tuple(
        each
        for each in status.reasons
        if each.cause in blind_spots and (each.nodes is None or each.nodes == len(pending.index.nodes))
    )
    seen = {blocker.cause for blocker in replay.blockers if blocker.weight == Weight.WHOLE_POD}
    if whole_pod and not seen:
        finding = scheduler_only.finding(pending, status, headline(whole_pod))
        return replace(finding, evidence=(*finding.evidence, *_outlook(pending, replay)))
    return pod_template.for_outdated(pending, _from_replay(pending, status, replay))


def _nearest(pending: PendingPods, replay: Replay) -> tuple[BlockerContext, Blocker, NodesWithSameBlockers]:
    state, group = pending.index, replay.groups[0]
    # The pods of a failed or draining node count until they are gone, which would pass it off as merely full.
    closed = union(each.nodes for each in replay.blockers if each.cause in (Cause.NODE_NOT_READY, Cause.CORDONED))
    if leaving := [pod for at in positions(closed) for pod in state.pods_on(at) if pod.deleted]:
        emptied = Overlay(state)
        for pod in leaving:
            emptied.remove(pod)
        later = Replay(pending.pod, emptied)
        nearest = next((each for each in later.groups if each.blockers), None)
        if nearest and nearest.weight <= Weight.CORDON + Weight.DOWN and nearest.nodes & closed:
            replay, group = later, nearest
    blocker = group.headline(state)
    return BlockerContext(pending, group.best(state), replay.pool(group, blocker)), blocker, group


def _from_replay(pending: PendingPods, status: SchedulingStatus, replay: Replay) -> Finding:
    context, blocker, group = _nearest(pending, replay)
    besides = [each for each in group.blockers if each is not blocker]
    evidence = [*rollout_diff.evidence(pending), *blocker.evidence(context)]
    for other in besides:
        if other.weight == Weight.WHOLE_POD:
            evidence.append(other.summary(context))
    labels = [each.label() for each in besides if each.weight != Weight.WHOLE_POD]
    if labels and blocker.weight != Weight.WHOLE_POD:
        evidence.append(
            say(
                "The nearest node, {node}, has more against it: {labels}.", node=context.node, labels=listing(labels, 4)
            )
        )
    elif labels:
        evidence.append(
            say(
                "Even with that mended it would not fit. On the nearest node, {node}: {labels}.",
                node=context.node,
                labels=listing(labels, 4),
            )
        )
    if blocker.weight != Weight.WHOLE_POD:
        evidence += _other_nodes(pending, replay, context.pool & blocker.nodes | group.nodes)
    notes, doubt = _disagreements(pending, status, replay, blocker, group)
    evidence += notes
    proven = find_fixes(pending, replay, provable=replay.provable and not doubt)
    advice = [Fix(Advice(text, actor)) for text, actor in blocker.advice(context)]
    fixes = [*advice, *proven] if blocker.cause in _OUTAGES else [*rollout_diff.advice(pending), *proven, *advice]
    return Finding(
        blocker.cause,
        blocker.summary(context),
        tuple(each for i, each in enumerate(evidence) if each not in evidence[:i]),
        tuple(fixes[:MOST_FIXES]),
        others=tuple(each.cause for each in chain.from_iterable(group.blockers for group in replay.groups)),
        nearest=_roomiest(pending, context, blocker),
        shared=blocker.shared(context),
    )


def _disagreements(
    pending: PendingPods, status: SchedulingStatus, replay: Replay, blocker: Blocker, group: NodesWithSameBlockers
) -> tuple[list[Phrase], bool]:
    """Where the scheduler saw something else than the replay does, and whether that bars proof of a fix."""
    said, notes = {each.cause for each in status.reasons}, []
    plugin = any(reason.cause == Cause.UNKNOWN and reason.nodes for reason in status.reasons)
    same_taints = said & _TAINTS and _TAINTS & {each.cause for each in group.blockers}
    if status.message and blocker.cause not in said and not same_taints:
        notes.append("The scheduler last said otherwise, and may be out of date: {message}")
    elif (said & _SHORTAGES) - {each.cause for each in replay.blockers}:
        notes.append("The scheduler found nodes fuller than this, so it is out of date or pods are missing: {message}")
    elif (counted := re.match(r"0/(\d{1,9}) nodes", status.message)) and int(counted[1]) > len(pending.index.nodes):
        notes.append("The scheduler counted more nodes, so some have gone or are missing here: {message}")
    if plugin:
        notes.append("The scheduler also applies a rule that cannot be replayed: {message}")
    return [say(each, message=quote(status.message)) for each in notes], plugin


def _other_nodes(pending: PendingPods, replay: Replay, told: int) -> Iterator[Phrase]:
    """Why not the rest, by the worst blocker of each."""
    by_blocker: dict[Blocker, int] = {}
    for group in replay.groups:
        obvious = any(each.weight in (Weight.CONTROL_PLANE, Weight.NOT_PINNED) for each in group.blockers)
        if (nodes := group.nodes & ~told) and not obvious:
            worst = max(group.blockers, key=lambda each: each.weight)
            by_blocker[worst] = by_blocker.get(worst, 0) | nodes
    parts = (
        say(
            "{nodes} ({why})",
            nodes=pending.index.names(nodes) if nodes.bit_count() == 1 else nodes_that(nodes),
            why=blocker.label(),
        )
        for blocker, nodes in by_blocker.items()
    )
    if by_blocker:
        yield say("Also ruled out: {parts}.", parts=listing(parts, 4))


def _roomiest(pending: PendingPods, context: BlockerContext, blocker: Blocker) -> tuple[str, ...]:
    """The nearest node and its runners-up."""
    found, among = [context.at], context.pool
    if blocker.weight == Weight.WHOLE_POD:
        return ()
    while len(found) < 3 and (among := among & ~(1 << found[-1])):
        found.append(NodesWithSameBlockers(among, (blocker,), 0).best(pending.index))
    return tuple(pending.index.nodes[at].name for at in found)

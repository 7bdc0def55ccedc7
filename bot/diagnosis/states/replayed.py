"""The finding for a pod that the replay fits nowhere: the nearest node's worst blocker, with evidence and fixes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.traces.blockers import trace_blocker
from bot.diagnosis.traces.claim_mends import with_claims_mended
from bot.diagnosis.traces.trace import Trace
from bot.fixes import template_diff
from bot.fixes.drains import nodes_being_drained
from bot.fixes.pod_template import if_template_is_mended, pod_from_newer_template
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.redaction import quote
from bot.model.text import Phrase, listing, say, without_repeats
from bot.scheduling.blocker import Blocker, BlockerContext, nodes_that
from bot.scheduling.filters.taint_toleration import other_pools
from bot.scheduling.filters.volume_binding import NoVolume
from bot.scheduling.filters.volume_claims import ClaimNotReady
from bot.scheduling.index import NodeIndex
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import NodesWithSameBlockers, Replay
from bot.scheduling.state import SchedulerState
from bot.signals.scheduler import SchedulingStatus

_SHORTAGES = frozenset({Cause.CPU, Cause.MEMORY, Cause.POD_LIMIT})
# All of these are taints to the scheduler, whose message may not tell them apart.
_TAINTS = frozenset({Cause.TAINT, Cause.NODE_NOT_READY, Cause.NODE_PRESSURE, Cause.CORDONED})
_NODES_COUNTED = re.compile(r"0/(\d{1,9}) nodes")
_MOST_NEAREST = 3


class Nearest(NamedTuple):
    """The nodes nearest to fitting, and the blocker that gives the headline."""

    group: NodesWithSameBlockers
    blocker: Blocker
    context: BlockerContext


class _Reading(NamedTuple):
    """The finding before any fix is tried."""

    finding: Finding
    pod: Pod
    is_traced: bool  # then it may name the pod or its workload, and holds for no other


def replay_on(state: SchedulerState, pending: PendingPods) -> Replay:
    return Replay(pending.pod, state, other_pools(pending) | pending.kept_for_others, leaving=pending.leaving)


def diagnose(pending: PendingPods, status: SchedulingStatus, replay: Replay) -> Finding:
    reading = pending.once_for_alike(("reading", status), lambda: _read(pending, status, replay))
    if reading.is_traced and reading.pod is not pending.pod:
        reading = _read(pending, status, replay)
    finding = reading.finding
    if not pending.exist:
        return finding
    if finding.cause == Cause.CORDONED and nodes_being_drained(pending) & pending.index.named(finding.nearest[0]):
        finding = replace(finding, summary=say("{why} A drain seems to be under way.", why=finding.summary))
    newer = pod_from_newer_template(pending)
    if newer and template_diff.harder_to_place(newer, pending.pod):
        summary = say("{why} The template no longer asks for that.", why=finding.summary)
        finding = replace(finding, summary=summary)
    if not if_template_is_mended(pending):
        return finding
    words = "{workload} has changed since this pod was made, and its present template, as written, would fit."
    return replace(finding, open_to_trials=True).with_evidence_first(say(words, workload=pending.workload.label))


def _read(pending: PendingPods, status: SchedulingStatus, replay: Replay) -> _Reading:
    nearest = nearest_to_fitting(pending, replay)
    blocker, context = nearest.blocker, nearest.context
    evidence = [
        *rollout_diff.of_unscheduled(pending),
        *blocker.evidence(context),
        *_other_blockers(nearest),
    ]
    if disagreement := _disagreement(status, replay, nearest):
        evidence.append(say(disagreement, message=quote(status.message)))
    if unknown_plugin_refuses(status):
        words = "The scheduler also applies a rule that cannot be replayed: {message}"
        evidence.append(say(words, message=quote(status.message)))

    deeper = trace_blocker(blocker, context)
    trace = deeper or _as_it_is(blocker, context)
    mended = with_claims_mended(trace, pending) if isinstance(blocker, ClaimNotReady | NoVolume) else None
    trace = mended or trace
    finding = trace.as_finding(blocker.cause, evidence)
    finding = replace(
        finding,
        evidence=without_repeats(finding.evidence),
        others=tuple(other.cause for group in replay.groups for other in group.blockers),
        nearest=_nearest_names(nearest),
        other_nodes=_other_nodes(replay, nearest),
    )
    if (blocker.needs_repair or deeper) and not mended:
        finding = replace(finding, proposals=tuple(map(_as_repair, finding.proposals)))
    return _Reading(finding, pending.pod, is_traced=bool(deeper or mended))


def _as_repair(proposal: Proposal) -> Proposal:
    """Words about what is broken come before any compromise, unlike general advice."""
    return proposal._replace(idea=Idea.REPAIR) if proposal.idea == Idea.OTHER else proposal


def _as_it_is(blocker: Blocker, context: BlockerContext) -> Trace:
    advice = tuple(blocker.advice(context))
    return Trace(blocker.summary(context), advice, root_cause=blocker.root_cause(context), is_whole=False)


def outlook(pending: PendingPods, replay: Replay | None) -> Iterator[Phrase]:
    """For a pod that something else holds back: how it would fare once that lets go."""
    if replay and replay.fits:
        yield say("By the default scheduler's rules it would fit on {names}.", names=pending.index.names(replay.fits))
    elif replay and replay.groups:
        nearest = nearest_to_fitting(pending, replay)
        yield say("It would not fit now either. {why}", why=nearest.blocker.summary(nearest.context))


def nearest_to_fitting(pending: PendingPods, replay: Replay) -> Nearest:
    replay, group = _once_closed_nodes_are_empty(pending, replay) or (replay, replay.groups[0])
    blocker = group.headline(pending.index)
    at, candidates = group.best(pending.index), replay.candidates(group, blocker)
    context = BlockerContext(pending, pending.pod, pending.index, at=at, candidates=candidates)
    return Nearest(group, blocker, context)


def _once_closed_nodes_are_empty(pending: PendingPods, replay: Replay) -> tuple[Replay, NodesWithSameBlockers] | None:
    """The pods of a failed or draining node count until they are gone, which would pass it off as merely full.

    So replay without them. If such a node is then the nearest, and only its own state is against it, it is the cause.
    """
    closed = union(blocker.nodes for blocker in replay.blockers if blocker.empties_node) & ~pending.leaving
    emptied = pending.once(("emptied", closed), lambda: _without_terminating(pending.index, closed))
    if emptied is None:
        return None
    later = replay_on(emptied, pending)
    group = next((group for group in later.groups if group.blockers), None)
    if group and group.nodes & closed and all(blocker.is_node_condition for blocker in group.blockers):
        return later, group
    return None


def _without_terminating(state: SchedulerState, nodes: NodeSet) -> SchedulerState | None:
    """None if these nodes have no such pod. An index is quicker than a large Overlay, and threads may share it."""
    terminating = [pod for at in positions(nodes) for pod in state.pods_on(at) if pod.deleted]
    if not terminating:
        return None
    if isinstance(state, NodeIndex):
        return NodeIndex(state.snapshot.without(terminating))
    return Overlay(state).without(terminating)


def _other_blockers(nearest: Nearest) -> Iterator[Phrase]:
    """What else the nearest node has against it."""
    labels = []
    for other in nearest.group.blockers:
        if other is nearest.blocker:
            continue
        if other.blocks_every_node:
            yield other.summary(nearest.context)
        else:
            labels.append(other.label())
    if not labels:
        return
    if nearest.blocker.blocks_every_node:
        words = "Even with that mended it would not fit. On the nearest node, {node}: {labels}."
    else:
        words = "The nearest node, {node}, has more against it: {labels}."
    yield say(words, node=nearest.context.node, labels=listing(labels, 4))


def _other_nodes(replay: Replay, nearest: Nearest) -> Phrase | None:
    """Why not the rest, by the worst blocker of each."""
    if nearest.blocker.blocks_every_node:
        return None
    explained = (nearest.context.candidates & nearest.blocker.nodes) | nearest.group.nodes
    by_blocker: dict[Blocker, NodeSet] = {}
    for group in replay.groups:
        nodes = group.nodes & ~explained
        if nodes and not any(blocker.goes_without_saying for blocker in group.blockers):
            worst = max(group.blockers, key=lambda blocker: blocker.weight)
            by_blocker[worst] = by_blocker.get(worst, 0) | nodes
    parts = []
    for blocker, nodes in by_blocker.items():
        which = replay.state.names(nodes) if nodes.bit_count() == 1 else nodes_that(nodes)
        parts.append(say("{nodes} ({why})", nodes=which, why=blocker.label()))
    return say("Also ruled out: {parts}.", parts=listing(parts, 4)) if parts else None


def _disagreement(status: SchedulingStatus, replay: Replay, nearest: Nearest) -> str | None:
    """A sentence for where the scheduler saw something other than the replay does."""
    reported = {reason.cause for reason in status.reasons}
    on_nearest = {blocker.cause for blocker in nearest.group.blockers}
    agrees = nearest.blocker.cause in reported or (reported & _TAINTS and on_nearest & _TAINTS)
    if status.message and not agrees:
        return "The scheduler last said otherwise, and may be out of date: {message}"
    if (reported & _SHORTAGES) - {blocker.cause for blocker in replay.blockers}:
        return "The scheduler found nodes fuller than this, so it is out of date or pods are missing: {message}"
    counted = _NODES_COUNTED.match(status.message)
    if counted and int(counted[1]) > len(replay.state.nodes):
        return "The scheduler counted more nodes, so some have gone or are missing here: {message}"
    return None


def unknown_plugin_refuses(status: SchedulingStatus) -> bool:
    return any(reason.cause == Cause.UNKNOWN and reason.nodes for reason in status.reasons)


def _nearest_names(nearest: Nearest) -> tuple[str, ...]:
    """The nearest node and its runners-up."""
    if nearest.blocker.blocks_every_node:
        return ()
    state = nearest.context.state
    chosen = [nearest.context.at]
    rest = nearest.context.candidates & ~(1 << chosen[0])
    while rest and len(chosen) < _MOST_NEAREST:
        chosen.append(NodesWithSameBlockers(rest, (nearest.blocker,), weight=0).best(state))
        rest &= ~(1 << chosen[-1])
    return tuple(state.nodes[at].name for at in chosen)

"""Diagnoses a pod that has no node. It asks the explainers, and chooses between the replay and the scheduler's word."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis import explainers, rollout_diff, root_causes
from bot.diagnosis.explainers.explainer import Contribution, UnscheduledPods
from bot.diagnosis.states import replayed, scheduler_only
from bot.fixes.finder import FixFinder
from bot.model import kinds
from bot.model.causes import Cause, PodState
from bot.model.findings import Finding, NodeVerdict
from bot.model.proposals import Proposal
from bot.model.text import Phrase, say, without_repeats
from bot.queues.waiting import Queues
from bot.scheduling.blocker import Unchecked
from bot.scheduling.filters import volume_restrictions
from bot.scheduling.filters.dynamic_resources.words import describe_claims
from bot.scheduling.filters.volume_claims import VOLUME_CAUSES
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.scheduler import SchedulingStatus
from bot.signals.scheduler_message import Reason, headline

REJECTED = SchedulingStatus("Unschedulable")  # for a pod that does not exist, so that the replay decides


class Explained(NamedTuple):
    finding: Finding  # with its proposals, and no fixes yet
    replay: Replay | None
    can_verify: bool


def diagnose_unscheduled(
    pending: PendingPods,
    status: SchedulingStatus,
    finder: FixFinder,
    queues: Queues | None = None,
    *,
    also: Iterable[Proposal] = (),
    undoing: Iterable[Proposal] = (),
) -> Finding:
    """With its fixes, among them what the caller `also` proposes. Its root cause depends on what the team can undo.

    `undoing` are ways back from what made it need a node, which matter only if no node has room.
    """
    finding, replay, can_verify = explain_unscheduled(pending, status, finder, queues)
    if replay is None or replay.fits or finding.cause.info.state != PodState.UNSCHEDULABLE:
        return finder.with_fixes(finding.proposing(*also), pending, can_verify=False)
    slips = root_causes.unit_slips(pending)
    loss = root_causes.loss_behind(finding, pending, finder.pools)
    finding = finding.proposing(*also, *undoing, *slips, *root_causes.bring_back(finding, loss, finder.pools))
    finding = finder.with_fixes(finding, pending, replay, can_verify=can_verify)
    if not pending.exist:
        return finding
    if (slips and not finding.scaling_since) or (finding.fixes and finding.fixes[0].undoes):
        return replace(finding, root_cause=None)
    return root_causes.traced(finding, pending, replay, finder, loss)


def explain_unscheduled(
    pending: PendingPods, status: SchedulingStatus, finder: FixFinder, queues: Queues | None = None
) -> Explained:
    pod, snapshot = pending.pod, pending.snapshot
    queues = queues or Queues(finder.pools)
    replay = None
    if snapshot.knows(kinds.NODE) and snapshot.knows(kinds.POD):
        replay = _replay(pending)
    contributions = _ask_explainers(UnscheduledPods(pending, status, replay, finder, queues))
    unchecked = _unchecked(replay, contributions)

    finding = _explained(pending, replay, contributions)
    if finding is None:
        ruled_out = [cause for contribution in contributions for cause in contribution.rules_out]
        finding = _rejected(pending, status, replay, unchecked, finder=finder, ruled_out=ruled_out)
    for contribution in reversed(contributions):
        finding = _with_contribution(finding, contribution, pending)

    if replay is None or scheduler_only.scheduler_knows_better(Cause.DEVICE_CLAIM, unchecked):
        finding = finding.with_evidence(*describe_claims(pod, snapshot))
    finding = finding.with_evidence(*volume_restrictions.held_elsewhere(pod, pending.index))
    texts = tuple(item.text for item in unchecked)
    finding = replace(finding, scheduler=status.scheduler_message, unchecked=texts + finding.unchecked)
    if replay:
        finding = replace(finding, replay=pending.once_for_alike("tally", replay.tally))
    if replay and not finder.is_quick:  # each node's verdict is for the details, and would double a storm's findings
        finding = replace(finding, groups=pending.once_for_alike("verdicts", lambda: _node_verdicts(replay)))
    is_beyond_replay = any(item.prevents_verification for item in unchecked) or replayed.unknown_plugin_refuses(status)
    return Explained(finding, replay, can_verify=not is_beyond_replay)


def _replay(pending: PendingPods) -> Replay:
    """What it says of a pod's own claim names that claim. Where that keeps the pod off a node, nothing is shared."""
    pod = pending.pod
    if not pod.has_own_claims:
        return pending.once_for_alike("replay", lambda: replayed.replay_on(pending.index, pending)).for_pod(pod)
    replay = replayed.replay_on(pending.index, pending)
    if any(blocker.cause in VOLUME_CAUSES for blocker in replay.blockers):
        pending.likeness = None
    return replay


def unchecked_for(pending: PendingPods, status: SchedulingStatus, finder: FixFinder) -> list[Phrase]:
    """What a verdict on these pods leaves out, whether or not they fit."""
    replay = Replay(pending.pod, pending.index)
    queues = Queues(finder.pools)
    contributions = _ask_explainers(UnscheduledPods(pending, status, replay, finder, queues))
    return [item.text for item in _unchecked(replay, contributions)]


def _ask_explainers(unscheduled: UnscheduledPods) -> list[Contribution]:
    answers = (explainer.contribute(unscheduled) for explainer in explainers.EXPLAINERS)
    return [contribution for contribution in answers if contribution]


def _unchecked(replay: Replay | None, contributions: Sequence[Contribution]) -> list[Unchecked]:
    if replay is None:
        return [Unchecked(say("every node, since nodes are not in view"))]
    unchecked = list(replay.unchecked)
    for contribution in contributions:
        unchecked += contribution.unchecked
    return unchecked


def _explained(pending: PendingPods, replay: Replay | None, contributions: Sequence[Contribution]) -> Finding | None:
    """The first explainer's cause, for a pod that no node has refused."""
    for contribution in contributions:
        if contribution.headline and contribution.before_filters:
            return contribution.headline.with_evidence(*replayed.outlook(pending, replay))
        if contribution.headline:
            return contribution.headline
    return None


def _rejected(
    pending: PendingPods,
    status: SchedulingStatus,
    replay: Replay | None,
    unchecked: Sequence[Unchecked],
    *,
    finder: FixFinder,
    ruled_out: Sequence[Cause],
) -> Finding:
    """The replay speaks for now. The scheduler's message gives the cause only where the replay cannot."""
    if replay is None:
        return scheduler_only.without_nodes(pending, status)
    if not pending.index.all_nodes & ~pending.leaving:
        return scheduler_only.NO_NODES
    if replay.fits:
        return scheduler_only.despite_room(pending, status, replay, unchecked, now=finder.pools.now)
    reason = _reason_beyond_replay(status, replay, unchecked)
    if reason and reason.cause not in ruled_out:
        return scheduler_only.for_reason(pending, status, reason).with_evidence(*replayed.outlook(pending, replay))
    return replayed.diagnose(pending, status, replay)


def _reason_beyond_replay(status: SchedulingStatus, replay: Replay, unchecked: Sequence[Unchecked]) -> Reason | None:
    """A reason that is about the whole pod, and that the replay cannot see, outranks any node's."""
    if any(blocker.blocks_every_node for blocker in replay.blockers):
        return None
    reasons = []
    for reason in status.reasons:
        is_about_whole_pod = reason.nodes in (None, len(replay.state.nodes))
        if is_about_whole_pod and scheduler_only.scheduler_knows_better(reason.cause, unchecked):
            reasons.append(reason)
    return headline(reasons) if reasons else None


def _with_contribution(finding: Finding, contribution: Contribution, pending: PendingPods) -> Finding:
    summary, evidence = finding.summary, finding.evidence
    if contribution.lead and not contribution.is_whole_summary:
        summary = say("{lead} {why}", lead=contribution.lead, why=summary)
    elif contribution.lead:
        of_nodes = (summary, *evidence)
        if contribution.has_no_like_node:
            of_nodes = (say("That pool has no node now, and no node of another can take the pod."),)
        summary, evidence = contribution.lead, without_repeats([*rollout_diff.of_unscheduled(pending), *of_nodes])
    return replace(
        finding,
        summary=summary,
        evidence=contribution.evidence + evidence + contribution.afterwords,
        proposals=contribution.proposals + finding.proposals,
        nearest=() if contribution.has_no_like_node else finding.nearest,
        other_nodes=None if contribution.has_no_like_node else finding.other_nodes,
        root_cause=finding.root_cause or contribution.root_cause,
        autoscaler=contribution.autoscaler or finding.autoscaler,
        scaling_since=contribution.scaling_since or finding.scaling_since,
    )


def _node_verdicts(replay: Replay) -> tuple[NodeVerdict, ...]:
    verdicts = []
    for group in replay.groups:
        labels = tuple(blocker.label() for blocker in group.blockers)
        verdicts.append(NodeVerdict(replay.state.names(group.nodes), group.nodes.bit_count(), labels))
    return tuple(verdicts)

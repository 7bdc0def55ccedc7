"""Findings that rest on the scheduler's words: where nodes are not in view, or the replay finds nothing wrong."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.components.health import health_of
from bot.components.programs import named
from bot.diagnosis.states.scheduler_clauses import LACKS_FEATURE, clause_finding
from bot.diagnosis.traces import claims
from bot.diagnosis.traces.claim_mends import with_claims_mended
from bot.diagnosis.traces.trace import Trace, of_component
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.proposals import Proposal, describe_pod
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
from bot.model.text import Code, capitalised, say
from bot.scheduling.blocker import Unchecked
from bot.scheduling.devices.claims import claims_of
from bot.scheduling.filters import volume_claims
from bot.scheduling.filters.dynamic_resources.faults import faults
from bot.scheduling.filters.dynamic_resources.words import title
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.scheduler import SchedulingStatus
from bot.signals.scheduler_message import Reason, headline

NO_NODES = Finding(
    Cause.NO_NODES,
    say("The cluster has no nodes."),
    proposals=(Proposal(say("add a node, or find out why none has joined"), "platform"),),
    root_cause=RootCause(RootKind.POOL_LOST, say("the cluster has no nodes")),
)
_SILENT_SCHEDULER = RootCause(RootKind.COMPONENT, say("kube-scheduler does not answer"), subject="kube-scheduler")
_IF_IT_PERSISTS = Proposal(
    say("if the scheduler says the same at its next try, within 5 minutes, check its plugins and extenders"),
    "platform",
)
_ANSWERS_WITHIN = timedelta(minutes=2)  # it takes a second or so, and a change of its leader half a minute
_CLAIM_NOT_FOUND = re.compile(r'persistentvolumeclaim "([^"]+)" not found')


def scheduler_knows_better(cause: Cause, unchecked: Sequence[Unchecked]) -> bool:
    """Whether the replay could not have seen this cause."""
    return cause.info.only_scheduler_knows or any(cause in item.causes for item in unchecked)


def without_nodes(pending: PendingPods, status: SchedulingStatus) -> Finding:
    if fault := next(faults(pending.pod, pending.snapshot), None):
        fixes = tuple(fault.remedies(pending))
        return Finding(fault.cause, fault.sentence(pending), proposals=fixes)
    if pending.pod.nominated and (finding := _claim_finding(pending)):
        return finding
    if status.was_rejected:
        return for_reason(pending, status, headline(status.reasons))
    if pending.pod.nominated:
        return _not_yet_bound(pending)
    summary = say("The scheduler has said nothing about the pod, and nodes are not in view.")
    return _claim_finding(pending) or Finding(Cause.UNKNOWN, summary)


def despite_room(
    pending: PendingPods, status: SchedulingStatus, replay: Replay, unchecked: Sequence[Unchecked], *, now: datetime
) -> Finding:
    names = pending.index.names(replay.fits)
    is_chosen = bool(replay.fits & pending.index.named(pending.pod.nominated))
    if is_chosen and (finding := _claim_finding(pending)):  # any refusal is from before the scheduler chose the node
        return finding
    if not status.was_rejected:
        is_new = pending.pod.created is not None and now - pending.pod.created < _ANSWERS_WITHIN
        if is_chosen:
            return _broken_scheduler(pending) or replace(_not_yet_bound(pending), awaits_scheduler=is_new)
        summary = say("The pod fits on {names}, and the scheduler has not yet said anything about it.", names=names)
        check = Proposal(say("if this lasts, check that kube-scheduler is running"), "platform")
        root_cause = None if pending.pod.spec.has_other_scheduler else _SILENT_SCHEDULER
        silence = Finding(Cause.UNKNOWN, summary, proposals=(check,), root_cause=root_cause, awaits_scheduler=is_new)
        return _claim_finding(pending) or _broken_scheduler(pending) or _unseen_claim(pending, silence) or silence

    reason = headline(_not_borne_out(status.reasons, replay) or status.reasons)
    finding = for_reason(pending, status, reason)
    if finding.cause == Cause.SCHEDULER_ERROR or scheduler_knows_better(finding.cause, unchecked):
        words = "By the rules that can be replayed, it fits on {names}."
    elif pending.snapshot.may_lack_namespaces:
        words = "There seems to be room on {names}, but pods of other namespaces may hold it."
    else:
        words = (
            "A replay finds room on {names} now: either that message is out of date, "
            "or a scheduler plugin or extender refuses the pod."
        )
        if reason.cause != Cause.UNKNOWN and not _is_beyond_filters(reason, pending):
            summary = say("{why} But it fits on {names} now.", why=finding.summary, names=names)
            finding = replace(finding, summary=summary, proposals=(_IF_IT_PERSISTS,))
    return finding.with_evidence(say(words, names=names))


def _not_yet_bound(pending: PendingPods) -> Finding:
    """For a pod that the scheduler has nominated a node for, and has never refused."""
    words = "The scheduler has chosen {node}, and has not yet bound the pod to it."
    text = say("if this lasts, see what it waits for: a volume, a device or one of the scheduler's plugins")
    step = Proposal(text, "platform", commands=(describe_pod(pending.pod),))
    return Finding(Cause.UNKNOWN, say(words, node=pending.pod.nominated), proposals=(step,))


def _is_beyond_filters(reason: Reason, pending: PendingPods) -> bool:
    """The replay reads no kubelet's features, and does not wait for a volume to be made."""
    if reason.cause == Cause.PVC:
        return _claim_finding(pending) is not None
    return LACKS_FEATURE in reason.text


def _unseen_claim(pending: PendingPods, silence: Finding) -> Finding | None:
    """The scheduler is just as silent about a pod whose device claim does not exist."""
    unseen = [claim for claim in claims_of(pending.pod, pending.snapshot) if claim.devices is None]
    if not unseen:
        return None
    claim = title(unseen[0])
    words = "The scheduler has said nothing about the pod, as happens while a device claim is missing."
    summary = say("{why} {claim} is not in view.", why=say(words), claim=capitalised(claim))
    check = Proposal(say("check that {claim} exists in the pod's namespace", claim=claim))
    return replace(silence, summary=summary, proposals=(check, *silence.proposals), root_cause=None)


def _broken_scheduler(pending: PendingPods) -> Finding | None:
    program = next(iter(named(pending.snapshot, "kube-scheduler")), None)
    if program is None or pending.pod.spec.has_other_scheduler:
        return None
    symptom = "The pod fits, but no scheduler has looked at it"
    if pending.pod.nominated:
        symptom = "The pod fits, but the scheduler has not bound it"
    trace = of_component(symptom, "kube-scheduler", health_of(program), subject=_SILENT_SCHEDULER.subject)
    return trace.as_finding(Cause.NO_SCHEDULER) if trace else None


def _not_borne_out(reasons: Sequence[Reason], replay: Replay) -> list[Reason]:
    """The reasons that are about the nodes on which the replay finds room."""
    counts = replay.tally().counts
    return [reason for reason in reasons if reason.cause not in counts or (reason.nodes or 0) > counts[reason.cause]]


def for_reason(pending: PendingPods, status: SchedulingStatus, reason: Reason) -> Finding:
    """With this one of the scheduler's reasons as the headline."""
    if reason.cause == Cause.NO_NODES:
        return NO_NODES
    finding = _claim_finding(pending) if reason.cause == Cause.PVC else None
    if finding is None and (not_found := _CLAIM_NOT_FOUND.search(reason.text)):
        finding = _of_fault(volume_claims.absent(not_found[1]))
    if finding is None:
        finding = clause_finding(reason, pending.pod, pending.snapshot)

    if status.message:
        finding = finding.with_evidence(say("The scheduler says: {message}", message=quote(status.message)))
    return replace(finding, others=tuple(other.cause for other in status.reasons))


def _claim_finding(pending: PendingPods) -> Finding | None:
    """For a claim that is at fault, or whose volume is still being made."""
    pod, snapshot = pending.pod, pending.snapshot
    if fault := next(volume_claims.faults(pod, snapshot), None):
        claim = snapshot.get(kinds.VOLUME_CLAIM, fault.claim, pod.namespace)
        trace = (claim and claims.unbound(claim, pending.index)) or _as_it_is(fault)
        return (with_claims_mended(trace, pending) or trace).as_finding(Cause.PVC)
    for claim in snapshot.claims_of(pod):
        if not claim.bound and (finding := _being_provisioned(claim, snapshot)):
            return _traced(claim, pending) or finding
    return None


def _traced(claim: Claim, pending: PendingPods) -> Finding | None:
    trace = claims.unbound(claim, pending.index)
    return trace.as_finding(Cause.PVC) if trace else None


def _being_provisioned(claim: Claim, snapshot: Snapshot) -> Finding | None:
    event = volume_claims.latest_event(claim, snapshot)
    if event is None or event.reason.startswith("WaitFor"):  # it waits for the pod, not the pod for it
        return None
    evidence = volume_claims.as_evidence(event)
    if storage_class := snapshot.get(kinds.STORAGE_CLASS, claim.class_name):
        return _of_fault(volume_claims.waiting_for(claim, storage_class.driver, evidence))
    return Finding(Cause.PVC, say("The volume claim {name} is not bound.", name=Code(claim.name)), evidence)


def _of_fault(fault: volume_claims.Fault) -> Finding:
    return _as_it_is(fault).as_finding(Cause.PVC)


def _as_it_is(fault: volume_claims.Fault) -> Trace:
    return Trace(fault.summary, (fault.proposal,), fault.evidence)

"""Findings that rest on the scheduler's words: where nodes are not in view, or the replay finds nothing wrong."""

import re

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.findings import Advice, Finding, Fix
from bot.model.redaction import quote
from bot.model.text import Amount, Code, Count, Phrase, say
from bot.scheduling.filters import volume_claims
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.scheduler import SchedulingStatus
from bot.signals.scheduler_message import Reason, headline

NO_NODES = Finding(
    Cause.NO_NODES,
    say("The cluster has no nodes."),
    fixes=(Fix(Advice(say("add a node, or find out why none has joined"), "platform")),),
    shared=say("the cluster has no nodes"),
)


def finding(pending: PendingPods, status: SchedulingStatus, reason: Reason) -> Finding:
    cause = reason.cause
    evidence = [say("The scheduler says: {message}", message=quote(status.message))] if status.message else []
    others = tuple(each.cause for each in status.reasons)
    if cause == Cause.NO_NODES:
        return NO_NODES
    if cause == Cause.PVC and (own := _claim_trouble(pending)):
        return replace(own, evidence=(*own.evidence, *evidence), others=others)
    if missing := re.search(r'persistentvolumeclaim "([^"]+)" not found', reason.text):
        fault = volume_claims.absent(missing[1])
        return Finding(cause, fault.summary, tuple(evidence), (Fix(Advice(fault.advice)),), others)
    if cause == Cause.UNKNOWN:
        summary = say("The scheduler refuses the pod, for a reason that this tool does not know.")
    elif reason.nodes:
        summary = say(
            "The scheduler finds no node: {gist} ({count}).", gist=cause.gist, count=Count(reason.nodes, "node")
        )
    elif cause == Cause.PVC:
        summary = say("A volume claim is not ready: {words}.", words=quote(reason.text))
    else:
        summary = say("The pod cannot be placed: {gist}.", gist=cause.gist)
    if asked := pending.pod.requests.get(cause):
        evidence.append(say("It asks for {amount}.", amount=Amount(str(cause), asked, named=True)))
    return Finding(cause, summary, tuple(evidence), others=others)


def without_nodes(pending: PendingPods, status: SchedulingStatus) -> Finding:
    if status.spoke:
        return finding(pending, status, headline(status.reasons))
    return _claim_trouble(pending) or Finding(
        Cause.UNKNOWN, say("The scheduler has said nothing about the pod, and nodes are not in view.")
    )


def despite_room(pending: PendingPods, status: SchedulingStatus, replay: Replay) -> Finding:
    names = pending.index.names(replay.fits)
    if not status.spoke:
        summary = say("The pod fits on {names}, and the scheduler has not yet said anything about it.", names=names)
        advice = Fix(Advice(say("if this lasts, check that kube-scheduler is running"), "platform"))
        return _claim_trouble(pending) or Finding(Cause.UNKNOWN, summary, fixes=(advice,))
    # The clauses that the replay does not bear out are the ones about the nodes where it finds room.
    counts = replay.tally().counts
    beyond = tuple(
        each for each in status.reasons if each.cause not in counts or (each.nodes or 0) > counts[each.cause]
    )
    found = finding(pending, status, headline(beyond or status.reasons))
    if any(found.cause in each.causes for each in replay.unchecked) or found.cause in (
        Cause.GANG,
        Cause.SCHEDULER_ERROR,
    ):
        note = say("By the rules that can be replayed, it fits on {names}.", names=names)
    elif pending.snapshot.lone_namespace:
        note = say("There seems to be room on {names}, but pods of other namespaces may hold it.", names=names)
    else:
        note = say(
            "A replay finds room on {names} now: either that message is out of date, "
            "or a scheduler plugin or extender refuses the pod.",
            names=names,
        )
    return replace(found, evidence=(*found.evidence, note))


def _claim_trouble(pending: PendingPods) -> Finding | None:
    """A claim that is at fault, or whose volume is still being made."""
    snapshot, pod = pending.snapshot, pending.pod
    fault = next(volume_claims.faults(pod, snapshot), None)
    for claim in filter(None, (snapshot.claim(pod.namespace, name) for name in pod.claim_names)):
        event = None if fault or claim.bound else volume_claims.latest_event(claim, snapshot)
        if event and not event.reason.startswith("WaitFor"):
            status: tuple[Phrase, ...] = (say("The claim's last event: {message}", message=quote(event.message)),)
            if storage_class := snapshot.storage_class(claim.class_name):
                fault = volume_claims.waiting_for(claim, storage_class.provisioner, status)
            else:
                return Finding(Cause.PVC, say("The volume claim {name} is not bound.", name=Code(claim.name)), status)
    if fault is None:
        return None
    return Finding(Cause.PVC, fault.summary, fault.evidence, (Fix(Advice(fault.advice, fault.actor)),))

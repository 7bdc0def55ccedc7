"""A pod that has a node and no error: what holds it, and whether it is still right to wait."""

from datetime import datetime, timedelta

from bot.diagnosis.states import containers
from bot.diagnosis.traces import volumes
from bot.diagnosis.traces.images import registry_of
from bot.diagnosis.traces.siblings import awaited_by
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod, ref
from bot.model.proposals import Proposal, describe_pod, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, Since, Span, joined, say
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.prices import comes_back
from bot.signals.progress import HeldBy, Hold, hold_of

_PATIENCE = {
    HeldBy.PULL: timedelta(hours=2),
    HeldBy.INIT_CONTAINER: timedelta(minutes=15),
    HeldBy.SIDECAR: timedelta(minutes=2),
    HeldBy.HOOK: timedelta(minutes=5),
    HeldBy.NODE: timedelta(minutes=10),
}
_EVENTS_LAST = timedelta(hours=1)
_TIMES_THE_USUAL = 3
_MOST_DELETED = 20


def usual_init_time(pending: PendingPods) -> timedelta:
    """The longest that the init containers of the workload's other pods took."""
    times = (pod.init_seconds for pod in pending.workload_pods)
    return pending.once(("init time", pending.workload), lambda: timedelta(seconds=max(times, default=0)))


def patience(hold: Hold, snapshot: Snapshot, usual: timedelta = timedelta()) -> timedelta:
    if hold.by == HeldBy.INIT_CONTAINER:
        return max(_PATIENCE[hold.by], _TIMES_THE_USUAL * usual)
    if hold.by == HeldBy.NODE and not snapshot.knows(kinds.EVENT):  # a pull would not show
        return _EVENTS_LAST
    return _PATIENCE[hold.by]


def is_overdue(hold: Hold, snapshot: Snapshot, now: datetime, usual: timedelta = timedelta()) -> bool:
    return hold.since is not None and now - hold.since >= patience(hold, snapshot, usual)


def diagnose_slow_start(pending: PendingPods, hold: Hold, now: datetime) -> Finding:
    pod, snapshot, usual = pending.pod, pending.snapshot, usual_init_time(pending)
    is_late = is_overdue(hold, snapshot, now, usual)
    if hold.by == HeldBy.PULL:
        summary, steps = _pulling(pending, hold, is_late=is_late)
    elif hold.by == HeldBy.NODE:
        summary, steps = _silent(pending, hold, now, is_late=is_late)
    else:
        summary, steps = _in_container(pending, hold, usual)
    if not is_late and not steps:
        text = say("wait; it is overdue after {time}", time=Span(patience(hold, snapshot).total_seconds()))
        steps = [Proposal(text, commands=(describe_pod(pod),))]
    log = containers.log_of(pod, hold.container) if hold.by in (HeldBy.INIT_CONTAINER, HeldBy.SIDECAR) else None
    return Finding(Cause.STARTING, summary, proposals=tuple(steps), is_on_time=not is_late, log=log)


def _for(hold: Hold) -> Fact:
    return say(" for {time}", time=Since(hold.since)) if hold.since else ""


def _pulling(pending: PendingPods, hold: Hold, *, is_late: bool) -> tuple[Phrase, list[Proposal]]:
    pod = pending.pod
    image: Fact = Code(hold.detail) if hold.detail else "an image"
    summary = say("{node} has been pulling {image}{time}.", node=pod.node, image=image, time=_for(hold))
    first = pending.once(("first pull", pod.node), lambda: _first_pull(pod.node, pending.snapshot))
    if first and first[1].detail != hold.detail:
        words = "{pull} A kubelet pulls one image at a time by default, and that of {other} began first."
        summary = say(words, pull=summary, other=ref(first[0]))
        hold = first[1]
    if not is_late:
        return summary, []
    words = "check the way from {node} to the registry; restarting the node's container runtime ends a pull that hangs"
    notes = (say("The registry is {registry}.", registry=Code(registry_of(hold.detail))),) if hold.detail else ()
    return summary, [Proposal(say(words, node=pod.node), "platform", notes=notes)]


def _first_pull(node: str, snapshot: Snapshot) -> tuple[Pod, Hold] | None:
    holds = [(pod, hold_of(pod, snapshot)) for pod in snapshot.by_node.get(node, ()) if pod.pending and not pod.deleted]
    pulls = [(hold.since, pod.name, pod, hold) for pod, hold in holds if hold.by == HeldBy.PULL and hold.since]
    return min(pulls, key=lambda pull: pull[:2])[2:] if pulls else None


def _silent(pending: PendingPods, hold: Hold, now: datetime, *, is_late: bool) -> tuple[Phrase, list[Proposal]]:
    pod, snapshot = pending.pod, pending.snapshot
    if not is_late:
        return say("The pod is on {node} and is starting, with no error so far.", node=pod.node), []
    if twice := volumes.mounted_twice(pod, snapshot):
        return twice.summary, list(twice.proposals)
    if not snapshot.knows(kinds.EVENT):
        summary = say("The pod is on {node}, and has not started{time}.", node=pod.node, time=_for(hold))
        otherwise = "delete it, so that it is made again" if comes_back(pod, snapshot) else "read the kubelet's log"
        text = say("read the pod's events, which are not in view; if it has none, {otherwise}", otherwise=otherwise)
        return summary, [Proposal(text, commands=(describe_pod(pod),))]
    words = "The pod is on {node}, which has reported no progress and no error{time}."
    steps = [Proposal(say("read the log of the kubelet on {node}", node=pod.node), "platform")]
    if comes_back(pod, snapshot):
        delete = kubectl(pod.namespace, "delete", "pod", *(each.name for each in pending.pods[:_MOST_DELETED]))
        costs = []
        if hold.since and now - hold.since > _EVENTS_LAST:
            costs.append(say("A pull so long that its event has expired would begin again."))
        steps.insert(
            0, Proposal(say("delete the pod, so that it is made again"), costs=tuple(costs), commands=(delete,))
        )
    return say(words, node=pod.node, time=_for(hold)), steps


def _in_container(pending: PendingPods, hold: Hold, usual: timedelta) -> tuple[Phrase, list[Proposal]]:
    pod = pending.pod
    container = pod.spec.container(hold.container)
    is_injected = container is not None and pending.is_injected(container)
    facts = {"title": containers.title_of(pod, hold.container, is_injected=is_injected), "time": _for(hold)}
    log = (containers.log_of(pod, hold.container).command,)
    if hold.by == HeldBy.HOOK:
        text = say("see what the hook waits for, and give it a time limit")
        step = Proposal(text, commands=(containers.show_hook(pod, hold.container),))
        return say("The postStart hook of the {title} has been running{time}.", **facts), [step]
    if hold.by == HeldBy.SIDECAR:
        why = containers.probe_fails(hold.detail) if hold.detail else "it has not passed its startup probe"
        return say("The {title} has held up the pod{time}: {why}.", why=why, **facts), [
            Proposal(containers.CHECK_PROBE, commands=log)
        ]
    others = say(", where other pods took {usual}", usual=Span(usual.total_seconds())) if usual else ""
    summary = say("The {title} has been running{time}{others}.", others=others, **facts)
    read = Proposal(say("read its log"), commands=log)
    if not is_injected and (awaited := awaited_by(pending, hold.container)):
        return say("{all}", all=joined((summary, awaited.sentence), " ")), [*awaited.proposals, read]
    return summary, [read]

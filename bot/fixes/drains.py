"""Which cordoned nodes are being drained. Nothing in the API says so, but a drain leaves signs."""

from datetime import datetime, timedelta

from bot.model import kinds
from bot.model.events import EVICTED
from bot.scheduling.evictions import budgets_of
from bot.scheduling.node_sets import NodeSet, positions
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState

_DRAIN_TAKES = timedelta(hours=1)


def nodes_being_drained(pending: PendingPods) -> NodeSet:
    index, created = pending.index, pending.pod.created
    if not index.cordoned:
        return 0
    nodes = _held_by_own_budget(pending)
    for at, last_sign in pending.once(("drains", index), lambda: _last_signs(index)).items():
        if created is None or last_sign >= created - _DRAIN_TAKES:
            nodes |= 1 << at
    return nodes & index.cordoned


def _last_signs(index: SchedulerState) -> dict[int, datetime]:
    """For each cordoned node: when it was cordoned, or a pod was last made to leave it."""
    snapshot = index.snapshot
    evicted_at: dict[str, list[datetime]] = {}
    for disruptions in snapshot.disruptions.values():
        for disruption in disruptions.values():
            if disruption.reason == EVICTED:
                evicted_at.setdefault(disruption.node, []).append(disruption.at)
    last = {}
    for at in positions(index.cordoned):
        name = index.nodes[at].name
        times = [event.last for event in snapshot.events_of((kinds.NODE, "", name))]
        times += [pod.deleted for pod in index.pods_on(at) if pod.deleted]
        times += evicted_at.get(name, ())
        if times:
            last[at] = max(times)
    return last


def _held_by_own_budget(pending: PendingPods) -> NodeSet:
    """A drain that waits for this very pod to run can wait for longer than any event is kept."""
    if any(not usage.disruptions_allowed for usage in budgets_of(pending.pod, pending.snapshot)):
        return pending.nodes_in_use
    return 0

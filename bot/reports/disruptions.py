"""Pods that were preempted, evicted or collected."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from bot.model.audience import Audience
from bot.model.events import Disruption
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, top_owner


def disruptions(
    snapshot: Snapshot, namespace: str, audience: Audience, since: datetime | None, recorded: Iterable[Disruption] = ()
) -> list[Disruption]:
    """Newest first: those in view, and those recorded before."""
    seen = (each for known in snapshot.disruptions.values() for each in known.values())
    found = {(each.namespace, *each.key): each for each in (*recorded, *seen)}
    kept = (
        each
        for each in found.values()
        if namespace in ("", each.namespace) and (since is None or each.at >= since)
        if audience.sees(each.namespace) or audience.owns(_workload_of(each, snapshot))
    )
    return sorted(kept, key=lambda each: (each.at, each.name), reverse=True)


def _workload_of(gone: Disruption, snapshot: Snapshot) -> Workload:
    if gone.owner is None:
        return Workload.of_bare_pod(gone.namespace, gone.name)
    return top_owner(snapshot, gone.namespace, gone.owner)


def by_reason(found: Iterable[Disruption]) -> dict[str, int]:
    return dict(Counter(each.reason for each in found).most_common())

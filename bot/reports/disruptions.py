"""Pods that were preempted, evicted or collected."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from bot.model.audience import Audience
from bot.model.events import Disruption
from bot.model.snapshot import Snapshot


def disruptions(
    snapshot: Snapshot, namespace: str, audience: Audience, since: datetime | None, recorded: Iterable[Disruption] = ()
) -> list[Disruption]:
    """Newest first: those in view, and those recorded before."""
    seen = (each for known in snapshot.disruptions.values() for each in known.values())
    found = {(each.namespace, *each.key): each for each in (*recorded, *seen)}
    kept = (
        each
        for each in found.values()
        if namespace in ("", each.namespace) and audience.sees(each.namespace) and (since is None or each.at >= since)
    )
    return sorted(kept, key=lambda each: (each.at, each.name), reverse=True)


def by_reason(found: Iterable[Disruption]) -> dict[str, int]:
    return dict(Counter(each.reason for each in found).most_common())

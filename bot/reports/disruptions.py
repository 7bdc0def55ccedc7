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
    """Those in the snapshot and those recorded before, newest first. Where both have a pod, the snapshot wins."""
    known = list(recorded)
    for in_namespace in snapshot.disruptions.values():
        known += in_namespace.values()
    by_pod = {(disruption.namespace, disruption.key): disruption for disruption in known}

    chosen = []
    for disruption in by_pod.values():
        if namespace and disruption.namespace != namespace:
            continue
        if since is not None and disruption.at < since:
            continue
        if _is_own(disruption, audience, snapshot):
            chosen.append(disruption)
    return sorted(chosen, key=lambda disruption: (disruption.at, disruption.name), reverse=True)


def _is_own(disruption: Disruption, audience: Audience, snapshot: Snapshot) -> bool:
    """Its labels decide, since a one-off pod may leave no workload behind."""
    if audience.sees(disruption.namespace):
        return True
    if disruption.labels is not None:
        return audience.owns_labels(disruption.namespace, disruption.labels)
    return audience.owns(_workload_of(disruption, snapshot))


def _workload_of(disruption: Disruption, snapshot: Snapshot) -> Workload:
    if disruption.owner is None:
        return Workload.of_bare_pod(disruption.namespace, disruption.name)
    return top_owner(snapshot, disruption.namespace, disruption.owner)


def by_reason(disrupted: Iterable[Disruption]) -> dict[str, int]:
    """How many pods were disrupted for each reason, with the most common reason first."""
    return dict(Counter(disruption.reason for disruption in disrupted).most_common())

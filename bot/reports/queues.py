"""Each batch queue's quota, how much of it is used, and how much work waits."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bot.model import kinds
from bot.model.audience import Audience
from bot.model.kueue import ClusterQueue
from bot.model.quantity import PODS, parse
from bot.model.snapshot import Snapshot


class QueueQuota(NamedTuple):
    flavor: str  # Volcano has none
    resource: str
    used: int
    quota: int | None  # None is no limit


class QueueRow(NamedTuple):
    system: str
    name: str
    waiting: int  # Workloads, or PodGroups
    is_open: bool
    quotas: list[QueueQuota]


def queue_rows(snapshot: Snapshot, audience: Audience, namespace: str = "") -> list[QueueRow]:
    """Those with the most waiting come first. A team sees only the queues that its namespaces use."""
    sees_all = audience.namespaces is None and not namespace

    def is_wanted(its_namespace: str) -> bool:
        return audience.sees(its_namespace) and namespace in ("", its_namespace)

    rows = [*_of_kueue(snapshot, is_wanted, sees_all=sees_all), *_of_volcano(snapshot, is_wanted, sees_all=sees_all)]
    return sorted(rows, key=lambda row: (-row.waiting, row.name))


def _of_kueue(snapshot: Snapshot, is_wanted: Callable[[str], bool], *, sees_all: bool) -> Iterator[QueueRow]:
    own = {local.spec.cluster_queue for local in snapshot.list(kinds.LOCAL_QUEUE) if is_wanted(local.namespace)}
    for queue in snapshot.list(kinds.CLUSTER_QUEUE):
        if sees_all or queue.name in own:
            is_open = queue.spec.stop_policy == "None" and queue.status.why_inactive is None
            yield QueueRow("kueue", queue.name, queue.status.pending_workloads, is_open, list(_nominal(queue)))


def _nominal(queue: ClusterQueue) -> Iterator[QueueQuota]:
    for group in queue.spec.resource_groups:
        for flavor in group.flavors:
            reserved = queue.reserved(flavor.name)
            for stated in flavor.resources:
                quota = parse(stated.name, stated.nominal_quota)
                yield QueueQuota(flavor.name, stated.name, reserved.get(stated.name, 0), quota)


def _of_volcano(snapshot: Snapshot, is_wanted: Callable[[str], bool], *, sees_all: bool) -> Iterator[QueueRow]:
    groups = snapshot.list(kinds.VOLCANO_POD_GROUP)
    own = {group.spec.queue for group in groups if is_wanted(group.namespace)}
    waiting = Counter(group.spec.queue for group in groups if group.awaits_queue or group.status.phase == "Inqueue")
    for queue in snapshot.list(kinds.VOLCANO_QUEUE):
        if queue.name != "root" and (sees_all or queue.name in own):
            capability, allocated = queue.capability, queue.allocated
            quotas = []
            for resource in allocated | capability:
                if resource != PODS or resource in capability:
                    quotas.append(QueueQuota("", resource, allocated.get(resource, 0), capability.get(resource)))
            yield QueueRow("volcano", queue.name, waiting[queue.name], queue.status.state in ("", "Open"), quotas)

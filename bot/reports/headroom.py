"""What an ordinary pod can still get, what fragmentation strands, and who reserves most and uses least."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from operator import attrgetter
from random import Random

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.audience import Audience
from bot.model.nodes import Node
from bot.model.past_use import PeakSum, sum_of_peaks
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY, PODS, Amounts, add_to
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload
from bot.reports.node_columns import NodeColumns

_MOST_NODES, _SAMPLED_NODES = 200, 40  # above the first, the pods of the second tell what is typical


@dataclass(frozen=True)
class Largest:
    """The largest pod that fits, by one resource, with what else its node has free."""

    resource: str
    node: str
    free: Amounts


@dataclass(frozen=True)
class Headroom:
    nodes: int  # those that an ordinary pod can use
    free: Amounts
    largest: list[Largest]
    typical: Amounts  # the median requests of running pods
    stranded: Amounts  # free on nodes that cannot take one more typical pod


@dataclass(frozen=True)
class Idle:
    """A workload that requests more of a resource than it uses."""

    workload: Workload
    resource: str
    requested: int
    used: int | None  # now
    peak: PeakSum | None  # as if each of its pods had its peak at once

    @property
    def unused(self) -> int:
        return self.requested - max(self.used or 0, self.peak.amount if self.peak else 0)


@dataclass(frozen=True)
class PoolLoad:
    """The resource of which a pool's pods request the largest share."""

    pool: str
    resource: str
    requested: int
    allocatable: int


def pool_loads(snapshot: Snapshot) -> list[PoolLoad]:
    """The fullest first."""
    pools: dict[str, list[Node]] = {}
    for node in snapshot.nodes:
        if node.pool and not node.down:
            pools.setdefault(node.pool.name, []).append(node)
    loads = []
    for pool, nodes in pools.items():
        requests = [snapshot.requested(node.metadata.name) for node in nodes]
        of_pool = []
        for resource, whole in _allocatable(nodes).items():
            if whole:
                of_pool.append(PoolLoad(pool, resource, sum([each.get(resource, 0) for each in requests]), whole))
        if of_pool:
            loads.append(max(of_pool, key=_share))
    return sorted(loads, key=_share, reverse=True)


def _allocatable(nodes: Sequence[Node]) -> Amounts:
    """Nodes of one size share one mapping, so it is added once for all of them."""
    sizes = {id(node.allocatable): node.allocatable for node in nodes}
    total: dict[str, int] = {}
    for size, count in Counter([id(node.allocatable) for node in nodes]).items():
        add_to(total, sizes[size], count)
    return total


def _share(load: PoolLoad) -> float:
    return load.requested / load.allocatable


def headroom(snapshot: Snapshot, columns: NodeColumns) -> Headroom:
    typical = _median_requests(snapshot) | {PODS: 1}
    usable = [position for position, node in enumerate(columns.nodes) if not node.marks]
    too_full: set[int] = set()
    for resource, needed in typical.items():
        free = columns.free(resource)
        too_full.update([position for position in usable if free[position] < needed])

    free_pods = columns.free(PODS)
    largest = []
    if candidates := [position for position in usable if free_pods[position]]:
        largest.append(_largest_pod(columns, candidates, by=CPU, then_by=MEMORY))
        largest.append(_largest_pod(columns, candidates, by=MEMORY, then_by=CPU))
    resources = list(dict.fromkeys([*typical, *columns.resources]))

    def free_at(positions: Collection[int]) -> Amounts:
        return {resource: _sum_at(columns.free(resource), positions) for resource in resources if positions}

    return Headroom(len(usable), free=free_at(usable), largest=largest, typical=typical, stranded=free_at(too_full))


def _sum_at(amounts: list[int], positions: Collection[int]) -> int:
    return sum(map(amounts.__getitem__, positions))


def _largest_pod(columns: NodeColumns, candidates: Sequence[int], *, by: str, then_by: str) -> Largest:
    """Of nodes that tie, the first by name is chosen."""
    for resource in (by, then_by):
        free = columns.free(resource)
        most = max(map(free.__getitem__, candidates))
        candidates = [position for position in candidates if free[position] == most]
    best = min(candidates, key=lambda position: columns.nodes[position].name)
    node = columns.nodes[best]
    return Largest(by, node.name, {resource: columns.free(resource)[best] for resource in node.allocatable})


def _median_requests(snapshot: Snapshot) -> dict[str, int]:
    """Pods that are tied to their node, as daemon pods are, are left out: they never look for room elsewhere."""
    names = sorted(snapshot.by_node)
    if len(names) > _MOST_NODES:
        names = Random(0).sample(names, _SAMPLED_NODES)
    pods_by_shape = Counter(pod.shape for name in names for pod in snapshot.by_node[name])
    pods_by_amount: dict[str, Counter[int]] = {CPU: Counter(), MEMORY: Counter()}
    for shape, pods in pods_by_shape.items():
        if shape.owner_behavior.one_pod_per_node:
            continue
        requests = shape.needs.requests
        for resource, counts in pods_by_amount.items():
            if resource in requests:
                counts[requests[resource]] += pods
    return {resource: _median(counts) for resource, counts in pods_by_amount.items()}


def _median(counts: Counter[int]) -> int:
    remaining = counts.total() / 2
    for amount in sorted(counts):
        remaining -= counts[amount]
        if remaining <= 0:
            return amount
    return 0


def idlest(
    stuck_workloads: StuckWorkloads, nodes: Collection[Node], *, namespace: str, audience: Audience, most: int = 5
) -> list[Idle]:
    """For CPU and for memory, the workloads with the widest gap between request and use."""
    snapshot = stuck_workloads.snapshot
    pods_by_workload: dict[Workload, list[Pod]] = {}
    for pod in pods_on(snapshot, nodes, namespace):
        workload = stuck_workloads.workload_pods.workload_of(pod)
        if audience.owns(workload):
            pods_by_workload.setdefault(workload, []).append(pod)

    idle: dict[str, list[Idle]] = {CPU: [], MEMORY: []}
    for workload, pods in pods_by_workload.items():
        for each in _use_of(workload, pods, snapshot):
            if each.unused > 0:
                idle[each.resource].append(each)
    return [each for of_resource in idle.values() for each in nlargest(most, of_resource, key=attrgetter("unused"))]


def _use_of(workload: Workload, pods: list[Pod], snapshot: Snapshot) -> Iterator[Idle]:
    """Where some of the pods have metrics, the others are left out: they would look wholly idle."""
    usages = {pod: usage for pod in pods if (usage := snapshot.used_by(pod))}
    peaks = snapshot.past_use.peaks.get(workload)
    if not usages and not peaks:
        return
    counted = list(usages) or pods
    for resource in (CPU, MEMORY):
        used = sum(usage[resource] for usage in usages.values()) if usages else None
        peak = None
        if peaks:
            containers = [container.name for pod in counted for container in pod.spec.long_running]
            peak = sum_of_peaks(peaks, containers, resource)
        if usages or peak:
            requested = sum(pod.requests.get(resource, 0) for pod in counted)
            yield Idle(workload, resource, requested=requested, used=used, peak=peak)


def pods_on(snapshot: Snapshot, nodes: Iterable[Node], namespace: str) -> list[Pod]:
    """Only those of the namespace that was asked about, if one was."""
    pods: list[Pod] = []
    for node in nodes:
        pods += snapshot.by_node.get(node.name, ())
    if namespace:
        return [pod for pod in pods if pod.namespace == namespace]
    return pods

"""What an ordinary pod can still get, what fragmentation strands, and who reserves most and uses least."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from random import Random

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.audience import Audience
from bot.model.nodes import Node
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY, PODS, Amounts, add_to
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload

_SAMPLED_NODES = 100  # the pods of this many are enough to tell what is typical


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
    used: int


@dataclass(frozen=True)
class PoolLoad:
    """The resource of which a pool's pods request the largest share."""

    pool: str
    resource: str
    requested: int
    allocatable: int


def pool_loads(snapshot: Snapshot) -> list[PoolLoad]:
    """The fullest first."""
    totals: dict[str, tuple[dict[str, int], dict[str, int]]] = {}
    for node in snapshot.nodes:
        if node.pool and not node.down:
            requested, allocatable = totals.setdefault(node.pool.name, ({}, {}))
            add_to(requested, snapshot.requested(node.name))
            add_to(allocatable, node.allocatable)
    loads = []
    for pool, (requested, allocatable) in totals.items():
        of_pool = [PoolLoad(pool, name, requested.get(name, 0), whole) for name, whole in allocatable.items() if whole]
        if of_pool:
            loads.append(max(of_pool, key=_share))
    return sorted(loads, key=_share, reverse=True)


def _share(load: PoolLoad) -> float:
    return load.requested / load.allocatable


def headroom(snapshot: Snapshot, nodes: Collection[Node]) -> Headroom:
    """Works in lists, a resource at a time, because a mapping for each of 5,000 nodes is much slower.

    A node is known by its position in `usable`, which is also its position in each list of `free`.
    """
    typical = _median_requests(snapshot) | {PODS: 1}
    usable = sorted((node for node in nodes if not node.marks), key=attrgetter("metadata.name"))
    free = _free_by_resource(snapshot, usable, always_include=typical)

    too_full: set[int] = set()
    for resource, needed in typical.items():
        too_full.update([position for position, amount in enumerate(free[resource]) if amount < needed])

    largest = []
    if any(free[PODS]):
        largest.append(_largest_pod(usable, free, by=CPU, then_by=MEMORY))
        largest.append(_largest_pod(usable, free, by=MEMORY, then_by=CPU))
    return Headroom(
        nodes=len(usable),
        free=_sum_at(free, range(len(usable))),
        largest=largest,
        typical=typical,
        stranded=_sum_at(free, too_full),
    )


def _free_by_resource(snapshot: Snapshot, nodes: Sequence[Node], *, always_include: Amounts) -> dict[str, list[int]]:
    """For each resource, how much of it is free on each node."""
    allocatable_by_node = [node.allocatable for node in nodes]
    requested_by_node = [snapshot.requested(node.metadata.name) for node in nodes]
    resources = dict(always_include)  # only the keys matter: a set would lose their order
    for allocatable in allocatable_by_node:
        resources.update(allocatable)

    free = {}
    for resource in resources:
        amounts = []
        for allocatable, requested in zip(allocatable_by_node, requested_by_node, strict=True):
            amount = allocatable.get(resource, 0) - requested.get(resource, 0)
            amounts.append(amount if amount > 0 else 0)
        free[resource] = amounts
    return free


def _sum_at(free: dict[str, list[int]], positions: Collection[int]) -> Amounts:
    if not positions:
        return {}
    totals = {}
    for resource, amounts in free.items():
        totals[resource] = sum([amounts[position] for position in positions])
    return totals


def _largest_pod(nodes: Sequence[Node], free: dict[str, list[int]], *, by: str, then_by: str) -> Largest:
    """Only nodes that can take one more pod count. Of nodes that tie, the first is chosen."""
    candidates = [position for position, free_pods in enumerate(free[PODS]) if free_pods]
    sizes = list(zip(free[by], free[then_by], strict=True))
    best = max(candidates, key=sizes.__getitem__)
    node = nodes[best]
    return Largest(by, node.name, {resource: free[resource][best] for resource in node.allocatable})


def _median_requests(snapshot: Snapshot) -> dict[str, int]:
    """Pods that are tied to their node, as daemon pods are, are left out: they never look for room elsewhere."""
    names = sorted(snapshot.by_node)
    if len(names) > _SAMPLED_NODES:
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
    requested: dict[str, Counter[Workload]] = defaultdict(Counter)  # by resource
    used: dict[str, Counter[Workload]] = defaultdict(Counter)
    for pod in _pods_on(snapshot, nodes, namespace):
        usage = snapshot.used_by(pod)
        if not usage:
            continue  # a pod without metrics would look wholly idle
        workload = stuck_workloads.workload_pods.workload_of(pod)
        if not audience.owns(workload):
            continue
        for resource, amount in usage.items():
            requested[resource][workload] += pod.requests.get(resource, 0)
            used[resource][workload] += amount

    idlest_workloads = []
    for resource in (CPU, MEMORY):
        unused = requested[resource] - used[resource]  # subtracting Counters keeps only what stays above zero
        for workload, _ in unused.most_common(most):
            idle = Idle(workload, resource, requested=requested[resource][workload], used=used[resource][workload])
            idlest_workloads.append(idle)
    return idlest_workloads


def _pods_on(snapshot: Snapshot, nodes: Collection[Node], namespace: str) -> Iterator[Pod]:
    for node in nodes:
        for pod in snapshot.by_node.get(node.name, ()):
            if not namespace or pod.namespace == namespace:
                yield pod

"""What an ordinary pod can still get, what fragmentation strands, and who reserves most and uses least."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain
from operator import attrgetter

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.audience import Audience
from bot.model.nodes import Node
from bot.model.quantity import CPU, MEMORY, PODS, Amounts
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload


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
    workload: Workload
    resource: str
    requested: int
    used: int


def headroom(snapshot: Snapshot, nodes: Collection[Node]) -> Headroom:
    """Worked out a resource at a time, in lists: a mapping for each of 5,000 nodes is much slower."""
    typical = _median_requests(snapshot) | {PODS: 1}
    usable = sorted((node for node in nodes if not node.marks), key=attrgetter("metadata.name"))
    sides = [(node.allocatable, snapshot.requested(node.metadata.name)) for node in usable]
    resources = dict.fromkeys(chain(typical, *(node.allocatable for node in usable)))
    free = {
        name: [room if (room := size.get(name, 0) - held.get(name, 0)) > 0 else 0 for size, held in sides]
        for name in resources
    }
    short = {at for name, amount in typical.items() for at, room in enumerate(free[name]) if room < amount}

    def among(places: Collection[int]) -> Amounts:
        return {name: sum([rooms[at] for at in places]) for name, rooms in free.items()} if places else {}

    def largest(resource: str, then: str) -> Largest:
        at = -max((free[resource][at], free[then][at], -at) for at, places in enumerate(free[PODS]) if places)[2]
        return Largest(resource, usable[at].name, {name: free[name][at] for name in usable[at].allocatable})

    pods = [largest(CPU, MEMORY), largest(MEMORY, CPU)] if any(free[PODS]) else []
    return Headroom(len(usable), among(range(len(usable))), pods, typical, among(short))


def _median_requests(snapshot: Snapshot) -> dict[str, int]:
    counts: dict[str, Counter[int]] = {CPU: Counter(), MEMORY: Counter()}
    for shape, pods in snapshot.members.items():
        sample, requests = next(iter(pods)), shape.needs.requests
        if sample.holds_room and not sample.tied_to_node:
            for resource, count in counts.items():
                if resource in requests:
                    count[requests[resource]] += len(pods)
    return {resource: _median(count) for resource, count in counts.items()}


def _median(counts: Counter[int]) -> int:
    left = counts.total() / 2
    for amount in sorted(counts):
        left -= counts[amount]
        if left <= 0:
            return amount
    return 0


def idlest(
    stuck_workloads: StuckWorkloads, nodes: Collection[Node], namespace: str, audience: Audience, most: int = 5
) -> list[Idle]:
    """For CPU and for memory, the workloads with the widest gap between request and use."""
    snapshot = stuck_workloads.snapshot
    sums: dict[tuple[Workload, str], list[int]] = {}
    for pod in (pod for node in nodes for pod in snapshot.by_node.get(node.name, ())):
        used = snapshot.used_by(pod) if namespace in ("", pod.namespace) else {}
        if used and audience.owns(workload := stuck_workloads.workload_pods.workload_of(pod)):
            for resource, amount in used.items():
                pair = sums.setdefault((workload, resource), [0, 0])
                pair[0] += pod.requests.get(resource, 0)
                pair[1] += amount
    found = [Idle(workload, resource, *pair) for (workload, resource), pair in sums.items() if pair[0] > pair[1]]
    return [
        each
        for name in (CPU, MEMORY)
        for each in nlargest(
            most, (one for one in found if one.resource == name), key=lambda one: one.requested - one.used
        )
    ]

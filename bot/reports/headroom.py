"""What an ordinary pod can still get, what fragmentation strands, and who reserves most and uses least."""

from collections.abc import Collection
from dataclasses import dataclass
from heapq import nlargest

from bot.diagnosis.survey import Survey
from bot.model.audience import Audience
from bot.model.nodes import Node
from bot.model.quantity import CPU, MEMORY, PODS, Amounts, add_to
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
    samples = ((next(iter(pods)), len(pods)) for pods in snapshot.members.values())
    running = [(pod.requests, count) for pod, count in samples if pod.holds_room and not pod.tied_to_node]
    typical = {resource: _median_request(running, resource) for resource in (CPU, MEMORY)} | {PODS: 1}
    total: dict[str, int] = {}
    stranded: dict[str, int] = {}
    rooms = {}
    for node in (node for node in nodes if not node.marks):
        requested = snapshot.requested(node.name)
        room = rooms[node.name] = {
            name: max(0, amount - requested.get(name, 0)) for name, amount in node.allocatable.items()
        }
        add_to(total, room)
        if any(room.get(name, 0) < amount for name, amount in typical.items()):
            add_to(stranded, room)
    open_rooms = {name: rooms[name] for name in sorted(rooms) if rooms[name].get(PODS)}
    largest = [_largest(open_rooms, *order) for order in ((CPU, MEMORY), (MEMORY, CPU)) if open_rooms]
    return Headroom(len(rooms), total, largest, typical, stranded)


def _largest(rooms: dict[str, dict[str, int]], resource: str, then: str) -> Largest:
    best = max(rooms, key=lambda name: (rooms[name].get(resource, 0), rooms[name].get(then, 0)))
    return Largest(resource, best, rooms[best])


def _median_request(running: list[tuple[Amounts, int]], resource: str) -> int:
    weights = sorted((requests[resource], count) for requests, count in running if resource in requests)
    left = sum(count for _, count in weights) / 2
    for amount, count in weights:
        left -= count
        if left <= 0:
            return amount
    return 0


def idlest(survey: Survey, nodes: Collection[Node], namespace: str, audience: Audience, most: int = 5) -> list[Idle]:
    """For CPU and for memory, the workloads with the widest gap between request and use."""
    snapshot = survey.snapshot
    sums: dict[tuple[Workload, str], list[int]] = {}
    for pod in (pod for node in nodes for pod in snapshot.by_node.get(node.name, ())):
        used = snapshot.used_by(pod) if namespace in ("", pod.namespace) else {}
        if used and audience.owns(workload := survey.families.workload_of(pod)):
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

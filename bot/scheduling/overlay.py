"""The cluster as it would be after some changes: a thin layer over an Index, which it never alters."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy

from msgspec.structs import replace

from bot.model.nodes import HOSTNAME, NodeSpec
from bot.model.pods import Pod, Shape, Tag
from bot.model.quantity import add_to
from bot.model.taints import CORDON
from bot.scheduling.index import NodeIndex
from bot.scheduling.state import NodeSet, Placed, SchedulerState, positions, union, volume_handles


class Overlay(SchedulerState):
    def __init__(self, base: NodeIndex) -> None:
        self.base, self.snapshot = base, base.snapshot
        self.nodes, self.all_nodes, self.cordoned = base.nodes, base.all_nodes, base.cordoned
        self.taints, self.nominees = base.taints, base.nominees
        self._clones: dict[int, int] = {}  # position: that of the node it is like
        self._arrived: dict[Shape, list[Placed]] = {}
        self._left: set[Pod] = set()
        self._more_requested: dict[int, dict[str, int]] = {}
        self._domains: dict[str, Mapping[str, NodeSet]] = {}

    def fork(self) -> "Overlay":
        other = copy(self)
        other._clones, other._left = dict(self._clones), set(self._left)
        other._arrived = {shape: list(placed) for shape, placed in self._arrived.items()}
        other._more_requested = {at: dict(amounts) for at, amounts in self._more_requested.items()}
        return other

    def bind(self, pod: Pod, at: int) -> None:
        self._arrived.setdefault(pod.shape, []).append((pod, at))
        add_to(self._more_requested.setdefault(at, {}), pod.requests)

    def arrivals(self) -> Iterator[Placed]:
        return (each for placed in self._arrived.values() for each in placed)

    def remove(self, pod: Pod) -> None:
        self.nominees = [each for each in self.nominees if each[0] is not pod]
        at = self.base.position(pod.node)
        if at is not None and pod.holds_room and pod not in self._left:
            self._left.add(pod)
            add_to(self._more_requested.setdefault(at, {}), pod.requests, -1)

    def without(self, pods: Iterable[Pod]) -> "Overlay":
        other = self.fork()
        for pod in pods:
            other.remove(pod)
        return other

    def uncordon(self, at: int) -> None:
        node, others = self.nodes[at], ~(1 << at)
        spec = NodeSpec(taints=tuple(taint for taint in node.spec.taints if taint.key != CORDON))
        self.nodes = [*self.nodes[:at], replace(node, spec=spec), *self.nodes[at + 1 :]]
        self.cordoned &= others
        self.taints = {taint: nodes & others if taint.key == CORDON else nodes for taint, nodes in self.taints.items()}

    def add_node(self, like: int) -> int:
        """Add a node like another, with the daemon pods that it would be given. Returns its position."""
        model, at = self.nodes[like], len(self.nodes)
        name = f"a new node like {model.name}"
        # Local storage drivers label a node with its own name, under keys of their own.
        own = (model.name, model.labels.get(HOSTNAME))
        labels = {key: name if value in own else value for key, value in model.labels.items()} | {HOSTNAME: name}
        meta = replace(model.metadata, name=name, labels=labels)
        self.nodes = [*self.nodes, replace(model, metadata=meta)]
        self.all_nodes |= 1 << at
        self.cordoned |= model.spec.unschedulable << at
        self.taints = {taint: nodes | (nodes >> like & 1) << at for taint, nodes in self.taints.items()}
        self._clones[at], self._more_requested[at], self._domains = like, {}, {}
        for pod in self.base.pods_on(like):
            if pod.tied_to_node and not pod.deleted:
                self.bind(pod, at)
        return at

    def position(self, name: str) -> int | None:
        return self.base.position(name)

    def domains(self, key: str) -> Mapping[str, NodeSet]:
        if not self._clones:
            return self.base.domains(key)
        if key not in self._domains:
            found = self._domains[key] = dict(self.base.domains(key))
            for at in self._clones:
                if (value := self.nodes[at].labels.get(key)) is not None:
                    found[value] = found.get(value, 0) | 1 << at
        return self._domains[key]

    def having(self, key: str) -> NodeSet:
        return self.base.having(key) | union(1 << at for at in self._clones if key in self.nodes[at].labels)

    def free(self, at: int, resource: str) -> int:
        before = self.nodes[at].allocatable.get(resource, 0) if at in self._clones else self.base.free(at, resource)
        more = self._more_requested.get(at)
        return before - more.get(resource, 0) if more else before

    def short_of(self, resource: str, amount: int) -> NodeSet:
        short = self.base.short_of(resource, amount)
        for at in self._more_requested:
            short = short | 1 << at if self.free(at, resource) < amount else short & ~(1 << at)
        return short

    def smaller_than(self, resource: str, amount: int) -> NodeSet:
        small = self.base.smaller_than(resource, amount)
        return small | union((small >> like & 1) << at for at, like in self._clones.items())

    def roomiest(self, resource: str, among: NodeSet) -> int:
        touched = union(1 << at for at in self._more_requested)
        best = [self.base.roomiest(resource, among & ~touched)] if among & ~touched else []
        return max([*best, *positions(among & touched)], key=lambda at: self.free(at, resource))

    def pods_on(self, at: int) -> Iterable[Pod]:
        stayed = [] if at in self._clones else [pod for pod in self.base.pods_on(at) if pod not in self._left]
        return stayed + [pod for pod, where in self.arrivals() if where == at]

    def find(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        found = self.base.find(tags, wanted)
        yield from (each for each in found if each[0] not in self._left) if self._left else found
        for shape, placed in self._arrived.items():
            if wanted(shape):  # tags only narrow a search; the test decides
                yield from placed

    def attach_limits(self, driver: str) -> Mapping[int, int]:
        limits = self.base.attach_limits(driver)
        return {**limits, **{at: limits[like] for at, like in self._clones.items() if like in limits}}

    def attached(self, at: int, driver: str) -> frozenset[str]:
        if at in self._more_requested:
            return volume_handles(self.snapshot, self.pods_on(at), driver)
        return self.base.attached(at, driver)

"""The cluster as it would be after some changes: a thin layer over a NodeIndex, which it never alters."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain

from msgspec.structs import replace

from bot.model.nodes import HOSTNAME, Node, NodeSpec
from bot.model.pods import Pod, Shape, Tag
from bot.model.quantity import add_to
from bot.model.taints import CORDON
from bot.scheduling.index import NodeIndex
from bot.scheduling.state import NodeSet, Placed, SchedulerState, positions, union, volume_handles


class Overlay(SchedulerState):
    """Its public attributes are shared with the base and with forks, so they are replaced, never changed in place."""

    def __init__(self, base: NodeIndex) -> None:
        self.base = base
        self.snapshot = base.snapshot
        self.nodes = base.nodes
        self.all_nodes = base.all_nodes
        self.cordoned = base.cordoned
        self.taints = base.taints
        self.nominated_pods = base.nominated_pods
        self._added_nodes: dict[int, int] = {}  # by position: the position of the node that it is like
        self._bound: dict[Shape, list[Placed]] = {}
        self._removed: set[Pod] = set()
        self._more_requested: dict[int, dict[str, int]] = {}  # has every node that was added, or whose pods changed
        self._domains: dict[str, Mapping[str, NodeSet]] = {}

    def fork(self) -> "Overlay":
        other = copy(self)
        other._added_nodes = dict(self._added_nodes)
        other._removed = set(self._removed)
        other._bound = {shape: list(placed) for shape, placed in self._bound.items()}
        other._more_requested = {at: dict(amounts) for at, amounts in self._more_requested.items()}
        return other

    def bind(self, pod: Pod, at: int) -> None:
        self._bound.setdefault(pod.shape, []).append((pod, at))
        add_to(self._more_requested.setdefault(at, {}), pod.requests)

    def bound_pods(self) -> Iterator[Placed]:
        return chain.from_iterable(self._bound.values())

    def remove(self, pod: Pod) -> None:
        """Only a pod of the base can be removed."""
        self.nominated_pods = [(other, at) for other, at in self.nominated_pods if other is not pod]
        at = self.base.position(pod.node)
        if at is not None and pod.holds_room and pod not in self._removed:
            self._removed.add(pod)
            add_to(self._more_requested.setdefault(at, {}), pod.requests, times=-1)

    def without(self, pods: Iterable[Pod]) -> "Overlay":
        other = self.fork()
        for pod in pods:
            other.remove(pod)
        return other

    def uncordon(self, at: int) -> None:
        node = self.nodes[at]
        spec = NodeSpec(taints=tuple(taint for taint in node.spec.taints if taint.key != CORDON))
        self.nodes = [*self.nodes[:at], replace(node, spec=spec), *self.nodes[at + 1 :]]
        self.cordoned &= ~(1 << at)
        taints = dict(self.taints)
        for taint in taints:
            if taint.key == CORDON:
                taints[taint] &= ~(1 << at)
        self.taints = taints

    def add_node(self, like: int) -> None:
        """Add a node like another, with the daemon pods that it would be given. It takes the next position."""
        at = len(self.nodes)
        self.nodes = [*self.nodes, _node_like(self.nodes[like])]
        self._added_nodes[at] = like
        self._more_requested[at] = {}
        self._domains = {}
        self.all_nodes |= 1 << at
        self.cordoned = self._with_added_nodes(self.cordoned)
        self.taints = {taint: self._with_added_nodes(nodes) for taint, nodes in self.taints.items()}
        for pod in self.base.pods_on(like):
            if pod.tied_to_node and not pod.deleted:
                self.bind(pod, at)

    def _with_added_nodes(self, nodes: NodeSet) -> NodeSet:
        """These nodes, and the added ones that are like any of them."""
        for at, like in self._added_nodes.items():
            if nodes >> like & 1:
                nodes |= 1 << at
        return nodes

    def position(self, name: str) -> int | None:
        return self.base.position(name)

    def domains(self, key: str) -> Mapping[str, NodeSet]:
        if not self._added_nodes:
            return self.base.domains(key)
        if key not in self._domains:
            domains = dict(self.base.domains(key))
            for at in self._added_nodes:
                value = self.nodes[at].labels.get(key)
                if value is not None:
                    domains[value] = domains.get(value, 0) | 1 << at
            self._domains[key] = domains
        return self._domains[key]

    def having(self, key: str) -> NodeSet:
        return self.base.having(key) | union(1 << at for at in self._added_nodes if key in self.nodes[at].labels)

    def free(self, at: int, resource: str) -> int:
        if at in self._added_nodes:
            free = self.nodes[at].allocatable.get(resource, 0)
        else:
            free = self.base.free(at, resource)
        if at in self._more_requested:
            free -= self._more_requested[at].get(resource, 0)
        return free

    def short_of(self, resource: str, amount: int) -> NodeSet:
        short = self.base.short_of(resource, amount)
        for at in self._more_requested:
            if self.free(at, resource) < amount:
                short |= 1 << at
            else:
                short &= ~(1 << at)
        return short

    def smaller_than(self, resource: str, amount: int) -> NodeSet:
        return self._with_added_nodes(self.base.smaller_than(resource, amount))

    def roomiest(self, resource: str, among: NodeSet) -> int:
        changed = union(1 << at for at in self._more_requested)
        candidates = list(positions(among & changed))
        if unchanged := among & ~changed:
            candidates.insert(0, self.base.roomiest(resource, unchanged))
        return max(candidates, key=lambda at: self.free(at, resource))

    def pods_on(self, at: int) -> Iterable[Pod]:
        bound = [pod for pod, its_node in self.bound_pods() if its_node == at]
        if at in self._added_nodes:
            return bound
        return [pod for pod in self.base.pods_on(at) if pod not in self._removed] + bound

    def find(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        for pod, at in self.base.find(tags, wanted):
            if pod not in self._removed:
                yield pod, at
        for shape, placed in self._bound.items():
            if wanted(shape):  # tags only narrow a search; the test decides
                yield from placed

    def attach_limits(self, driver: str) -> Mapping[int, int]:
        limits = dict(self.base.attach_limits(driver))
        for at, like in self._added_nodes.items():
            if like in limits:
                limits[at] = limits[like]
        return limits

    def attached(self, at: int, driver: str) -> frozenset[str]:
        if at in self._more_requested:
            return volume_handles(self.snapshot, self.pods_on(at), driver)
        return self.base.attached(at, driver)


def _node_like(model: Node) -> Node:
    name = f"a new node like {model.name}"
    # Local storage drivers label a node with its own name, under keys of their own.
    own_names = (model.name, model.labels.get(HOSTNAME))
    labels = dict(model.labels)
    for key, value in model.labels.items():
        if value in own_names:
            labels[key] = name
    labels[HOSTNAME] = name
    return replace(model, metadata=replace(model.metadata, name=name, labels=labels))

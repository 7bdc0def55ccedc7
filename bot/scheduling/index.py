"""A Snapshot as a SchedulerState. Each index is built when a filter first asks for it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from operator import attrgetter, or_

from bot.model import kinds
from bot.model.pods import Pod, Shape, Tag
from bot.model.quantity import Amounts
from bot.model.snapshot import Snapshot
from bot.model.taints import Taint
from bot.scheduling.state import NodeSet, Placed, SchedulerState, positions, union, volume_handles


class SortedAmounts:
    """Nodes in order of some amount, so that "all nodes with less than x" is one look-up."""

    def __init__(self, amounts: list[int]) -> None:
        self.amounts = amounts
        self._totals: dict[NodeSet, int] = {}

    @cached_property
    def _order(self) -> list[int]:
        """Among equals, the first by name comes last, and so is the top."""
        return sorted(range(len(self.amounts) - 1, -1, -1), key=self.amounts.__getitem__)

    @cached_property
    def _below(self) -> list[NodeSet]:
        """For each count from zero up, that many nodes from the bottom."""
        return list(accumulate((1 << at for at in self._order), or_, initial=0))

    def below(self, amount: int) -> NodeSet:
        return self._below[bisect_left(self._order, amount, key=self.amounts.__getitem__)]

    def top(self, among: NodeSet) -> int:
        """The position of the node with the most, which is the last that the nodes from the bottom need to take in."""
        needed = bisect_left(self._below, True, key=lambda below: below & among == among)
        return self._order[needed - 1]

    def total(self, among: NodeSet) -> int:
        if among not in self._totals:
            self._totals[among] = sum(max(0, self.amounts[at]) for at in positions(among))
        return self._totals[among]


class NodeIndex(SchedulerState):
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.nodes = sorted(snapshot.nodes, key=attrgetter("metadata.name"))
        self.all_nodes = (1 << len(self.nodes)) - 1
        self._positions = {node.name: at for at, node in enumerate(self.nodes)}
        self.cordoned = union(1 << at for at, node in enumerate(self.nodes) if node.spec.unschedulable)
        self.taints = self._nodes_by_taint()
        self.nominated_pods = self._nominated_pods()
        self._domains: dict[str, dict[str, NodeSet]] = {}
        self._having: dict[str, NodeSet] = {}
        self._free: dict[str, SortedAmounts] = {}
        self._sizes: dict[str, SortedAmounts] = {}
        self._limits: dict[str, dict[int, int]] = {}
        self._attached: dict[tuple[int, str], frozenset[str]] = {}

    def _nodes_by_taint(self) -> dict[Taint, NodeSet]:
        taints: dict[Taint, NodeSet] = {}
        for at, node in enumerate(self.nodes):
            for taint in node.spec.taints:
                if taint.repels:
                    taints[taint] = taints.get(taint, 0) | 1 << at
        return taints

    def _nominated_pods(self) -> list[Placed]:
        nominated = []
        for pods in self.snapshot.pending.values():
            for pod in pods:
                if pod.nominated in self._positions and not pod.deleted:
                    nominated.append((pod, self._positions[pod.nominated]))
        return nominated

    @cached_property
    def label_keys(self) -> list[str]:
        return sorted({key for node in self.nodes for key in node.labels})

    @cached_property
    def _requested(self) -> list[Amounts]:
        return list(map(self.snapshot.requested, self._positions))

    @cached_property
    def down(self) -> NodeSet:
        return union(1 << at for at, node in enumerate(self.nodes) if node.down)

    @cached_property
    def resources(self) -> list[str]:
        return sorted({name for node in self.nodes for name, amount in node.allocatable.items() if amount})

    def position(self, name: str) -> int | None:
        return self._positions.get(name)

    def domains(self, key: str) -> Mapping[str, NodeSet]:
        if key not in self._domains:
            domains: dict[str, NodeSet] = {}
            for at, node in enumerate(self.nodes):
                if (value := node.metadata.labels.get(key)) is not None:
                    domains[value] = domains.get(value, 0) | 1 << at
            self._domains[key] = domains
        return self._domains[key]

    def having(self, key: str) -> NodeSet:
        if key not in self._having:
            self._having[key] = union(self.domains(key).values())
        return self._having[key]

    def free_room(self, resource: str) -> SortedAmounts:
        if resource not in self._free:
            sizes = self.sizes(resource).amounts
            self._free[resource] = SortedAmounts(
                [size - held.get(resource, 0) for size, held in zip(sizes, self._requested, strict=True)]
            )
        return self._free[resource]

    def sizes(self, resource: str) -> SortedAmounts:
        if resource not in self._sizes:
            self._sizes[resource] = SortedAmounts([node.allocatable.get(resource, 0) for node in self.nodes])
        return self._sizes[resource]

    def free(self, at: int, resource: str) -> int:
        return self.free_room(resource).amounts[at]

    def short_of(self, resource: str, amount: int) -> NodeSet:
        return self.free_room(resource).below(amount)

    def smaller_than(self, resource: str, amount: int) -> NodeSet:
        return self.sizes(resource).below(amount)

    def roomiest(self, resource: str, among: NodeSet) -> int:
        return self.free_room(resource).top(among)

    def pods_on(self, at: int) -> Iterable[Pod]:
        return self.snapshot.by_node.get(self.nodes[at].name, ())

    def find(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        for shape in filter(wanted, self.snapshot.shapes(tags)):
            for pod in self.snapshot.members[shape]:
                if (at := self._positions.get(pod.node)) is not None and pod.holds_room:
                    yield pod, at

    def attach_limits(self, driver: str) -> Mapping[int, int]:
        if driver not in self._limits:
            limits = {}
            for csi_node in self.snapshot.list(kinds.CSI_NODE):
                limit = csi_node.attach_limit(driver)
                if limit is not None and csi_node.name in self._positions:
                    limits[self._positions[csi_node.name]] = limit
            self._limits[driver] = limits
        return self._limits[driver]

    def attached(self, at: int, driver: str) -> frozenset[str]:
        if (at, driver) not in self._attached:
            self._attached[at, driver] = volume_handles(self.snapshot, self.pods_on(at), driver)
        return self._attached[at, driver]

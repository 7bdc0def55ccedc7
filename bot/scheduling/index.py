"""A Snapshot as a SchedulerState. Each index is built when a filter first asks for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from bot.model import kinds
from bot.model.csi import VolumeAttachment
from bot.model.nodes import Node
from bot.model.pods import Pod, ResolvedTerm, Shape, Tag
from bot.model.quantity import Amounts
from bot.model.snapshot import Snapshot
from bot.model.taints import Taint
from bot.scheduling.census import Census, PodQuery
from bot.scheduling.devices.allocations import Allocations
from bot.scheduling.node_sets import NodeSet, SortedAmounts, union
from bot.scheduling.state import TOP_SCORE, Placed, SchedulerState, volume_handles


class _NodeLayout:
    """What follows from the nodes alone. Pods change far more often, so many Snapshots share one."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = sorted(nodes, key=attrgetter("metadata.name"))
        self.positions = {node.name: at for at, node in enumerate(self.nodes)}
        self.cordoned = union(1 << at for at, node in enumerate(self.nodes) if node.spec.unschedulable)
        self.down = union(1 << at for at, node in enumerate(self.nodes) if node.down)
        self.control_plane = union(1 << at for at, node in enumerate(self.nodes) if node.is_control_plane)
        self.taints: dict[Taint, NodeSet] = {}
        for at, node in enumerate(self.nodes):
            for taint in node.spec.taints:
                if taint.repels:
                    self.taints[taint] = self.taints.get(taint, 0) | 1 << at
        # NodeIndex fills these in as it is asked.
        self.domains: dict[str, dict[str, NodeSet]] = {}
        self.having: dict[str, NodeSet] = {}
        self.sizes: dict[str, SortedAmounts] = {}


class NodeIndex(SchedulerState):
    def __init__(self, snapshot: Snapshot) -> None:
        layout = snapshot.derive(_NodeLayout, [snapshot.objects.get(kinds.NODE)], lambda: _NodeLayout(snapshot.nodes))
        self.snapshot = snapshot
        self.nodes = layout.nodes
        self.all_nodes = (1 << len(self.nodes)) - 1
        self.cordoned = layout.cordoned
        self.down = layout.down
        self.control_plane = layout.control_plane
        self.taints = layout.taints
        self._positions = layout.positions
        self._domains = layout.domains
        self._having = layout.having
        self._sizes = layout.sizes
        self.nominated_pods = self._nominated_pods()
        self._free: dict[str, SortedAmounts] = {}
        self._censuses: dict[tuple[PodQuery, str, NodeSet], Census] = {}
        self._terms: dict[Tag, list[ResolvedTerm]] = {}
        self._near_limit: dict[tuple[str, int], NodeSet] = {}
        self._with_storage: dict[tuple[str, int], NodeSet] = {}
        self._attached: dict[tuple[int, str], frozenset[str]] = {}

    def _nominated_pods(self) -> list[Placed]:
        nominated = []
        for pods in self.snapshot.pending.values():
            for pod in pods:
                if pod.nominated in self._positions and not pod.deleted:
                    nominated.append((pod, self._positions[pod.nominated]))
        return nominated

    @cached_property
    def _requested(self) -> list[Amounts]:
        return list(map(self.snapshot.requested, self._positions))

    @cached_property
    def _by_score(self) -> list[NodeSet]:
        by_score = [0] * (TOP_SCORE + 1)
        for at in range(len(self.nodes)):
            by_score[self.score(at)] |= 1 << at
        return by_score

    @cached_property
    def allocations(self) -> Allocations:
        return Allocations(self)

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

    def by_score(self) -> Sequence[NodeSet]:
        return self._by_score

    def where(self, pod: Pod) -> int | None:
        return self._positions.get(pod.node) if pod.holds_room else None

    def pods_on(self, at: int) -> Iterable[Pod]:
        return self.snapshot.by_node.get(self.nodes[at].name, ())

    def find(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        for shape in filter(wanted, self.snapshot.shapes(tags)):
            for pod in self.snapshot.members[shape]:
                if (at := self._positions.get(pod.node)) is not None and pod.holds_room:
                    yield pod, at

    def census(self, query: PodQuery, key: str, among: NodeSet) -> Census:
        if (query, key, among) not in self._censuses:
            self._censuses[query, key, among] = self.count(query, key, among)
        return self._censuses[query, key, among]

    def anti_affinity_terms(self, tag: Tag) -> Iterable[ResolvedTerm]:
        if tag not in self.snapshot.tagged:  # as most are not, they are not remembered
            return ()
        if tag not in self._terms:
            shapes = self.snapshot.tagged[tag]
            self._terms[tag] = list(dict.fromkeys(term for shape in shapes for term in shape.anti_affinity_terms()))
        return self._terms[tag]

    def attach_limit(self, at: int, driver: str) -> int | None:
        csi_node = self.snapshot.get(kinds.CSI_NODE, self.nodes[at].name)
        return csi_node.attach_limit(driver) if csi_node else None

    def with_driver(self, name: str) -> NodeSet:
        return self._nodes_by_driver.get(name, 0)

    @cached_property
    def _nodes_by_driver(self) -> dict[str, NodeSet]:
        nodes: dict[str, NodeSet] = {}
        for csi_node in self.snapshot.list(kinds.CSI_NODE):
            for name in (*csi_node.drivers, *csi_node.migrated_plugins):
                nodes[name] = nodes.get(name, 0) | self.named(csi_node.name)
        return nodes

    def with_storage_for(self, storage_class: str, size: int) -> NodeSet:
        if (storage_class, size) not in self._with_storage:
            nodes = 0
            for room in self.snapshot.list(kinds.STORAGE_CAPACITY):
                if room.storage_class_name == storage_class and room.node_topology and room.largest_volume >= size:
                    nodes |= self.match_labels(room.node_topology.requirements)
            self._with_storage[storage_class, size] = nodes
        return self._with_storage[storage_class, size]

    def leftover_attachments(self, at: int, driver: str) -> Mapping[str, VolumeAttachment]:
        attachments = self._attachments.get((self.nodes[at].name, driver), {})
        return {handle: each for handle, each in attachments.items() if handle not in self.attached(at, driver)}

    @cached_property
    def _attachments(self) -> dict[tuple[str, str], dict[str, VolumeAttachment]]:
        """By node and driver, then by handle. The scheduler counts only those of CSI volumes that still exist."""
        found: dict[tuple[str, str], dict[str, VolumeAttachment]] = {}
        for attachment in self.snapshot.list(kinds.VOLUME_ATTACHMENT):
            spec = attachment.spec
            volume = self.snapshot.get(kinds.VOLUME, spec.source.persistent_volume_name)
            if volume and volume.spec.csi:
                found.setdefault((spec.node_name, spec.attacher), {})[volume.spec.csi.volume_handle] = attachment
        return found

    def near_attach_limit(self, driver: str, more: int) -> NodeSet:
        if (driver, more) not in self._near_limit:
            near = (at for at in range(len(self.nodes)) if self.lacks_attach_room(at, driver, more))
            self._near_limit[driver, more] = union(1 << at for at in near)
        return self._near_limit[driver, more]

    def attached(self, at: int, driver: str) -> frozenset[str]:
        if (at, driver) not in self._attached:
            self._attached[at, driver] = volume_handles(self.snapshot, self.pods_on(at), driver)
        return self._attached[at, driver]

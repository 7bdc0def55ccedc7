"""The one interface through which filters read the cluster, whether as it is or with changes laid over it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.csi import VolumeAttachment
from bot.model.nodes import ALL_POOL_LABELS, Node
from bot.model.pods import Pod, ResolvedTerm, Shape, Tag
from bot.model.quantity import CPU, MEMORY
from bot.model.selectors import NAME_FIELD, NodeSelector, Requirement, Selector
from bot.model.snapshot import Snapshot
from bot.model.storage import FreeVolumes
from bot.model.taints import Taint
from bot.model.text import Listing, listing
from bot.scheduling.census import Census, PodQuery
from bot.scheduling.devices.allocations import Allocations
from bot.scheduling.devices.claims import class_serving
from bot.scheduling.node_sets import NodeSet, SortedAmounts, positions, union

Placed = tuple[Pod, int]  # a pod and its node's position
TOP_SCORE = 100


class SchedulerState(ABC):
    """For example, `state.match_labels(selector) & ~state.short_of("cpu", 2000)` is the matching nodes with room.

    A parameter called `at` is a node's position.
    """

    snapshot: Snapshot
    nodes: Sequence[Node]
    all_nodes: NodeSet
    cordoned: NodeSet
    down: NodeSet
    control_plane: NodeSet
    taints: Mapping[Taint, NodeSet]  # only those that repel
    nominated_pods: Sequence[Placed]  # unbound pods that the scheduler has promised a node

    @property
    @abstractmethod
    def allocations(self) -> Allocations:
        """Who holds which device. It is worked out only for a pod that claims one."""

    @abstractmethod
    def position(self, name: str) -> int | None: ...

    @abstractmethod
    def domains(self, key: str) -> Mapping[str, NodeSet]:
        """The nodes that have each value of a label."""

    @abstractmethod
    def having(self, key: str) -> NodeSet:
        """The nodes that have a label, whatever its value."""

    @abstractmethod
    def free(self, at: int, resource: str) -> int:
        """Allocatable less requests; below zero on a node that is overcommitted."""

    @abstractmethod
    def short_of(self, resource: str, amount: int) -> NodeSet:
        """Nodes that have less than this free."""

    @abstractmethod
    def smaller_than(self, resource: str, amount: int) -> NodeSet:
        """Nodes that would be short even when empty."""

    @abstractmethod
    def sizes(self, resource: str) -> SortedAmounts: ...

    @abstractmethod
    def free_room(self, resource: str) -> SortedAmounts: ...

    @abstractmethod
    def roomiest(self, resource: str, among: NodeSet) -> int: ...

    @abstractmethod
    def by_score(self) -> Sequence[NodeSet]:
        """The nodes that have each score, from zero up."""

    @abstractmethod
    def where(self, pod: Pod) -> int | None:
        """The position of the node on which a pod holds room."""

    @abstractmethod
    def pods_on(self, at: int) -> Iterable[Pod]: ...

    @abstractmethod
    def find(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        """Pods that hold room, among the shapes filed under these tags."""

    @abstractmethod
    def census(self, query: PodQuery, key: str, among: NodeSet) -> Census:
        """The pods that a query matches, counted by the value of a label on these nodes."""

    @abstractmethod
    def anti_affinity_terms(self, tag: Tag) -> Iterable[ResolvedTerm]:
        """Those of the shapes that are filed under a tag, each once."""

    @abstractmethod
    def attach_limit(self, at: int, driver: str) -> int | None: ...

    @abstractmethod
    def with_driver(self, name: str) -> NodeSet:
        """The nodes whose CSINode lists this driver, or lists this built-in plugin as migrated."""

    @abstractmethod
    def with_storage_for(self, storage_class: str, size: int) -> NodeSet:
        """The nodes for which the driver publishes room for such a volume."""

    @abstractmethod
    def leftover_attachments(self, at: int, driver: str) -> Mapping[str, VolumeAttachment]:
        """By handle, those whose volume no pod on the node uses."""

    @abstractmethod
    def near_attach_limit(self, driver: str, more: int) -> NodeSet:
        """Nodes that cannot attach this many more volumes."""

    @abstractmethod
    def attached(self, at: int, driver: str) -> frozenset[str]:
        """Handles of the volumes that a node's pods use."""

    def count(self, query: PodQuery, key: str, among: NodeSet) -> Census:
        """A census that is taken afresh."""
        census = Census(key, among)
        for pod, at in self.find(query.tags(self.snapshot), partial(query.matches, self.snapshot)):
            if query.counts_terminating or not pod.deleted:
                census.add(self, pod, at)
        return census

    def attach_count(self, at: int, driver: str) -> int:
        return len(self.attached(at, driver).union(self.leftover_attachments(at, driver)))

    @cached_property
    def lowest_priority(self) -> int:
        """Of any pod in the Snapshot."""
        return min((shape.needs.spec.priority for shape in self.snapshot.members), default=0)

    @cached_property
    def free_volumes(self) -> FreeVolumes:
        return FreeVolumes(self.snapshot.list(kinds.VOLUME))

    @cached_property
    def label_keys(self) -> list[str]:
        return sorted({key for node in self.nodes for key in node.labels})

    @cached_property
    def resources(self) -> list[str]:
        return sorted({name for node in self.nodes for name, amount in node.allocatable.items() if amount})

    def score(self, at: int) -> int:
        """As the scheduler's LeastAllocated has it: the mean share of CPU and memory that is free."""
        allocatable = self.nodes[at].allocatable
        cpu = max(0, self.free(at, CPU)) * TOP_SCORE // (allocatable.get(CPU) or 1)
        memory = max(0, self.free(at, MEMORY)) * TOP_SCORE // (allocatable.get(MEMORY) or 1)
        return min(TOP_SCORE, (cpu + memory) // 2)

    def lacks_attach_room(self, at: int, driver: str, more: int) -> bool:
        limit = self.attach_limit(at, driver)
        return limit is not None and self.attach_count(at, driver) + more > limit

    def served_by_devices(self, resource: str) -> NodeSet:
        """Nodes on which an extended resource is not counted, since the scheduler claims devices for it."""
        return self.smaller_than(resource, 1) if class_serving(resource, self.snapshot) else 0

    @property
    def tainted_as_down(self) -> NodeSet:
        return union(nodes for taint, nodes in self.taints.items() if taint.cause == Cause.NODE_NOT_READY)

    def pool_of(self, at: int) -> NodeSet:
        """The nodes of the same pool. Those that name no pool count as one."""
        if pool := self.nodes[at].pool:
            return self.domains(pool.key)[pool.name]
        return self.all_nodes & ~union(map(self.having, ALL_POOL_LABELS))

    def named(self, name: str) -> NodeSet:
        at = self.position(name)
        return 0 if at is None else 1 << at

    def names(self, nodes: NodeSet, most: int = 3) -> Listing:
        return listing((self.nodes[at].name for at in positions(nodes)), most, nodes.bit_count())

    def domain_of(self, at: int, key: str) -> NodeSet:
        value = self.nodes[at].labels.get(key)
        return 0 if value is None else self.domains(key)[value]

    def match_requirement(self, requirement: Requirement) -> NodeSet:
        if requirement.operator in ("Exists", "DoesNotExist"):
            found = self.having(requirement.key)
        elif requirement.operator in ("In", "NotIn"):
            domains = self.domains(requirement.key)
            found = union(domains.get(value, 0) for value in requirement.values)
        else:
            found = union(nodes for value, nodes in self.domains(requirement.key).items() if requirement.accepts(value))
        return self.all_nodes & ~found if requirement.operator in ("NotIn", "DoesNotExist") else found

    def match_field(self, requirement: Requirement) -> NodeSet:
        found = union(map(self.named, requirement.values)) if requirement.key == NAME_FIELD else 0
        return self.all_nodes & ~found if requirement.operator == "NotIn" else found

    def match_labels(self, selector: Selector) -> NodeSet:
        nodes = self.all_nodes
        for requirement in selector:
            nodes &= self.match_requirement(requirement)
        return nodes

    def match_node_selector(self, selector: NodeSelector | None, *, fields: bool = True) -> NodeSet:
        if selector is None:
            return self.all_nodes
        found = 0
        for term in selector.node_selector_terms:
            if term.match_expressions or term.match_fields:  # an empty term matches no node
                nodes = self.match_labels(term.match_expressions)
                if fields:
                    for requirement in term.match_fields:
                        nodes &= self.match_field(requirement)
                found |= nodes
        return found

    def nominated_pods_ahead_of(self, pod: Pod) -> list[Placed]:
        """Nominated pods whose room this pod may not take."""
        return [
            (other, at)
            for other, at in self.nominated_pods
            if other.spec.priority >= pod.spec.priority and (other.namespace, other.name) != (pod.namespace, pod.name)
        ]


def volume_handles(snapshot: Snapshot, pods: Iterable[Pod], driver: str) -> frozenset[str]:
    handles = set()
    for pod in pods:
        if pod.spec.volumes:
            handles.update([handle for its_driver, handle in csi_volumes(snapshot, pod) if its_driver == driver])
    return frozenset(handles)


def csi_volumes(snapshot: Snapshot, pod: Pod) -> Iterator[tuple[str, str]]:
    """The driver and handle of each volume. One that is yet to be made counts under its claim's name."""
    for claim in snapshot.claims_of(pod):
        volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
        if volume and (source := volume.source):
            yield source.driver, source.volume_handle
        elif not volume and (storage_class := snapshot.get(kinds.STORAGE_CLASS, claim.class_name)):
            yield storage_class.driver, f"{claim.namespace}/{claim.name}"

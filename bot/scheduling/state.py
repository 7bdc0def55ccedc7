"""The one interface through which filters read the cluster, whether as it is or with changes laid over it.

A set of nodes is an integer with one bit for each position in `nodes`. A filter thus judges thousands of nodes in
a few operations, and no question costs nodes × pods.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

from bot.model import kinds
from bot.model.nodes import Node
from bot.model.pods import Pod, Shape, Tag
from bot.model.selectors import NAME_FIELD, NodeSelector, Requirement, Selector
from bot.model.snapshot import Snapshot
from bot.model.taints import Taint
from bot.model.text import Listing, listing

NodeSet = int
Placed = tuple[Pod, int]  # a pod and its node's position


def positions(nodes: NodeSet) -> Iterator[int]:
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


def first(nodes: NodeSet) -> int:
    return (nodes & -nodes).bit_length() - 1


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


class SchedulerState(ABC):
    """For example, `state.match_labels(selector) & ~state.short_of("cpu", 2000)` is the matching nodes with room.

    A parameter called `at` is a node's position.
    """

    snapshot: Snapshot
    nodes: Sequence[Node]
    all_nodes: NodeSet
    cordoned: NodeSet
    taints: Mapping[Taint, NodeSet]  # only those that repel
    nominated_pods: Sequence[Placed]  # unbound pods that the scheduler has promised a node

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
    def roomiest(self, resource: str, among: NodeSet) -> int: ...

    @abstractmethod
    def pods_on(self, at: int) -> Iterable[Pod]: ...

    @abstractmethod
    def find(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        """Pods that hold room, among the shapes filed under these tags."""

    @abstractmethod
    def attach_limits(self, driver: str) -> Mapping[int, int]:
        """By position, for the nodes that state a limit."""

    @abstractmethod
    def attached(self, at: int, driver: str) -> frozenset[str]:
        """Handles of the volumes that a node's pods use."""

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
        if volume and volume.spec.csi:
            yield volume.spec.csi.driver, volume.spec.csi.volume_handle
        elif not volume and (storage_class := snapshot.get(kinds.STORAGE_CLASS, claim.class_name)):
            yield storage_class.provisioner, f"{claim.namespace}/{claim.name}"

"""Where the pods that a rule is about run, counted by topology domain.

A count is kept up to date as pods come and go, so that placing the thousandth replica costs no more than the first.
"""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from typing import ClassVar, Protocol

from msgspec import Struct

from bot.model.nodes import Node
from bot.model.pods import Pod, ResolvedTerm, Shape, Tag, anchors
from bot.model.selectors import selects
from bot.model.snapshot import Snapshot
from bot.scheduling.node_sets import NodeSet, positions, union

EACH_NODE = ""  # in place of a topology key: every node is a domain of its own


class PodQuery(Struct, frozen=True, cache_hash=True):
    """Which pods to count. Equal queries share one Census."""

    counts_terminating: ClassVar[bool] = True

    def tags(self, snapshot: Snapshot) -> Sequence[Tag]:
        """Under which every matching shape is filed."""
        raise NotImplementedError

    def matches(self, snapshot: Snapshot, shape: Shape) -> bool:
        raise NotImplementedError


class SelectedBy(PodQuery, frozen=True):
    """The pods that every one of these terms selects."""

    terms: tuple[ResolvedTerm, ...]

    def tags(self, snapshot: Snapshot) -> Sequence[Tag]:
        term = self.terms[0]
        if labels := anchors(term.selector or ()):
            return [("label", key, value) for key, value in labels]
        namespaces = term.namespaces if term.namespace_selector is None else snapshot.namespace_names
        return [("namespace", name) for name in namespaces]

    def matches(self, snapshot: Snapshot, shape: Shape) -> bool:
        return all(term_selects(term, shape, snapshot) for term in self.terms)


def term_selects(term: ResolvedTerm, shape: Shape, snapshot: Snapshot) -> bool:
    if term.selector is None or not selects(term.selector, shape.labels):
        return False
    if shape.namespace in term.namespaces:
        return True
    if term.namespace_selector is None:
        return False
    return selects(term.namespace_selector, snapshot.namespace_labels(shape.namespace))


class _Topology(Protocol):
    nodes: Sequence[Node]

    def domains(self, key: str) -> Mapping[str, NodeSet]: ...


class Census:
    """Only pods on the nodes `among` are counted. A node that lacks the key is in no domain."""

    def __init__(self, key: str, among: NodeSet) -> None:
        self.key = key
        self.among = among
        self.pods: dict[Pod, int] = {}  # with its node's position, wherever that is
        self.counts: dict[Hashable, int] = {}  # by domain, for those that have any
        self._on_node: dict[int, int] = {}
        self._by_count: dict[int, NodeSet] = {}  # the nodes of the domains that have each count

    def copy(self) -> "Census":
        other = copy(self)
        other.pods = dict(self.pods)
        other.counts = dict(self.counts)
        other._on_node = dict(self._on_node)
        other._by_count = dict(self._by_count)
        return other

    @property
    def occupied(self) -> NodeSet:
        """Every node of a domain that has such a pod."""
        return union(self._by_count.values())

    @property
    def fewest(self) -> int:
        """The lowest count of an occupied domain."""
        return min(self._by_count, default=0)

    def above(self, count: int) -> NodeSet:
        return union(nodes for its_count, nodes in self._by_count.items() if its_count > count)

    def add(self, state: _Topology, pod: Pod, at: int) -> None:
        self.pods[pod] = at
        self._count_pod(state, at, 1)

    def remove(self, state: _Topology, pod: Pod) -> None:
        if pod in self.pods:
            self._count_pod(state, self.pods.pop(pod), -1)

    def count_among(self, state: _Topology, among: NodeSet) -> None:
        """Count on other nodes from now on."""
        for at in positions(among ^ self.among):
            pods = self._on_node.get(at, 0)
            self._count_in_domain(state, at, pods if among >> at & 1 else -pods)
        self.among = among

    def note_new_node(self, state: _Topology, at: int) -> None:
        self._count_in_domain(state, at, 0)

    def _count_pod(self, state: _Topology, at: int, change: int) -> None:
        self._on_node[at] = self._on_node.get(at, 0) + change
        if self.among >> at & 1:
            self._count_in_domain(state, at, change)

    def _count_in_domain(self, state: _Topology, at: int, change: int) -> None:
        domain: Hashable
        if self.key == EACH_NODE:
            domain, nodes = at, 1 << at
        elif (value := state.nodes[at].labels.get(self.key)) is not None:
            domain, nodes = value, state.domains(self.key)[value]
        else:
            return
        before = self.counts.pop(domain, 0)
        if before and (others := self._by_count.pop(before) & ~nodes):
            self._by_count[before] = others
        if after := before + change:
            self.counts[domain] = after
            self._by_count[after] = self._by_count.get(after, 0) | nodes

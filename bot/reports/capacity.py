"""Requested, limits, used, allocatable and free, as a tree over nodes, node labels, namespaces and pods."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nlargest
from operator import attrgetter
from typing import Literal, NamedTuple, TypeVar

from bot.model import kinds
from bot.model.audience import Audience
from bot.model.nodes import ALL_POOL_LABELS, ZONE, Node
from bot.model.pods import Pod, Totals
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, PODS, Amounts, add_to
from bot.model.selectors import Selector, selects
from bot.model.snapshot import Snapshot
from bot.reports.devices import DriverDevices, claimed_devices
from bot.reports.headroom import pods_on
from bot.reports.node_columns import NodeColumns
from bot.reports.queues import QueueRow, queue_rows

T = TypeVar("T")
Order = Literal["name", "requested", "limits", "used", "allocatable", "free"]

_OTHER_NAMESPACES = "(other namespaces)"
_STANDARD_RESOURCES = (CPU, MEMORY, PODS, EPHEMERAL)  # these are listed first, in this order
_POD_KEYS = ("namespace", "pod")  # any other key to group by is `node` or a node's label
# Short names for labels that each platform spells its own way. A label of just that name comes first.
_LABEL_ALIASES = {
    "zone": (ZONE, "failure-domain.beta.kubernetes.io/zone"),
    "pool": ALL_POOL_LABELS,
}


@dataclass(frozen=True)
class Options:
    group_by: tuple[str, ...] = ("node",)
    resources: tuple[str, ...] = ()
    selector: Selector = ()
    with_taints: tuple[str, ...] = ()
    without_taints: tuple[str, ...] = ()
    namespace: str = ""
    usage: bool = False
    sort: Order = "name"
    show_zero: bool = False


class Figures(NamedTuple):
    """A figure is None if it is not known, or has no meaning for the row: a namespace has no allocatable."""

    requested: int | None
    limits: int | None
    used: int | None
    allocatable: int | None
    free: int | None

    @property
    def empty(self) -> bool:
        return not (self.requested or self.limits or self.used or self.allocatable)


@dataclass
class Row:
    by: str  # the key that this level of the tree groups by
    name: str
    figures: dict[str, Figures]  # by resource
    marks: Sequence[str] = ()
    pool: str = ""  # of a node, where its name does not tell and the report has several
    children: list["Row"] = field(default_factory=list)


class CapacityReport:
    """Rows are worked out only when asked for, because an answer in chat shows ten of what may be 5,000 nodes."""

    def __init__(self, snapshot: Snapshot, options: Options, audience: Audience) -> None:
        self.snapshot = snapshot
        self.options = options
        self.audience = audience
        self.nodes = _chosen_nodes(snapshot, options)
        self.columns = NodeColumns(snapshot, self.nodes)
        self.resources = _chosen_resources(self.columns, options)

    @cached_property
    def total(self) -> Row:
        return Row(by="cluster", name="all", figures=self._figures_in(self.columns))

    @cached_property
    def tree(self) -> list[Row]:
        return self._group_nodes(self.nodes, self.options.group_by)

    @cached_property
    def devices(self) -> list[DriverDevices]:
        """A driver is asked for as a resource is, by a part of its name."""
        drivers = claimed_devices(self.snapshot, self.nodes)
        if not self.options.resources:
            return drivers
        return [each for each in drivers if _contains_any(each.driver, self.options.resources)]

    @cached_property
    def queues(self) -> list[QueueRow]:
        rows = queue_rows(self.snapshot, self.audience, self.options.namespace)
        wanted = self.options.resources
        if not wanted:
            return rows
        narrowed = [row._replace(quotas=[q for q in row.quotas if _contains_any(q.resource, wanted)]) for row in rows]
        return [row for row in narrowed if row.quotas]

    def node_row(self, node: Node) -> Row:
        return Row(
            by="node",
            name=node.name,
            figures=self._figures_of_nodes([node]),
            marks=node.marks,
            pool=self._pool_of(node),
        )

    def _pool_of(self, node: Node) -> str:
        name = node.pool_name
        return name if name not in node.name and self._has_several_pools else ""

    @cached_property
    def _has_several_pools(self) -> bool:
        return any(node.pool != self.nodes[0].pool for node in self.nodes)

    def ordered(self, rows: list[Row], resource: str) -> list[Row]:
        """By name, as the rows already are, or else with the largest figure first."""
        if self.options.sort == "name":
            return rows
        return sorted(rows, key=lambda row: getattr(row.figures[resource], self.options.sort) or 0, reverse=True)

    def shown(self, rows: list[Row], resource: str) -> list[Row]:
        """In order, and without the rows that have none of the resource, unless those were asked for."""
        ordered = self.ordered(rows, resource)
        if self.options.show_zero:
            return ordered
        return [row for row in ordered if not row.figures[resource].empty]

    def share_requested(self, row: Row, resource: str) -> float:
        """A row with no allocatable of its own, such as a namespace, is measured against that of all the nodes."""
        figures = row.figures[resource]
        allocatable = figures.allocatable or self.total.figures[resource].allocatable or 1
        requested = figures.requested or 0
        return requested / allocatable

    def worst(self, most: int) -> tuple[list[Row], int]:
        """The first rows of a summary, and how many rows there are in all."""
        options = self.options
        if options.sort != "name":
            return self.ordered(self.tree, self.resources[0])[:most], len(self.tree)
        if options.group_by == ("node",) and not options.namespace:
            # This is the usual question, so it is spared building a row for each node that will not be shown.
            positions = nlargest(most, range(len(self.nodes)), key=self._node_ranks().__getitem__)
            return [self.node_row(self.nodes[position]) for position in positions], len(self.nodes)
        return nlargest(most, self.tree, key=self._largest_share), len(self.tree)

    def _node_ranks(self) -> list[tuple[bool, float]]:
        """Nodes that are down or cordoned rank highest, and then the fullest."""
        shares = []
        for resource in self.resources:
            pairs = zip(self.columns.requested(resource), self.columns.allocatable(resource), strict=True)
            shares.append([requested / (allocatable or 1) for requested, allocatable in pairs])
        are_closed = [node.down or node.spec.unschedulable for node in self.nodes]
        return list(zip(are_closed, map(max, zip(*shares, strict=True)), strict=True))

    def _largest_share(self, row: Row) -> float:
        return max(self.share_requested(row, resource) for resource in self.resources)

    def _group_nodes(self, nodes: list[Node], keys: Sequence[str]) -> list[Row]:
        """A level of rows for the first key, each with levels below it for the other keys."""
        if not keys:
            return []
        key = keys[0]
        if key in _POD_KEYS:
            return self._group_pods(pods_on(self.snapshot, nodes, self.options.namespace), keys)
        rows = []
        for name, members in _grouped(nodes, lambda node: _node_group_name(node, key)):
            figures = self._figures_of_nodes(members)
            marks = members[0].marks if key == "node" else ()
            children = self._group_nodes(members, keys[1:])
            pool = self._pool_of(members[0]) if key == "node" else ""
            rows.append(Row(by=key, name=name, figures=figures, marks=marks, pool=pool, children=children))
        return rows

    def _group_pods(self, pods: list[Pod], keys: Sequence[str]) -> list[Row]:
        """From the first level of namespaces or pods down, a row is a set of pods, even if it is named for a node."""
        if not keys:
            return []
        key = keys[0]
        rows = []
        for name, members in self._pods_by(key, pods):
            children = self._group_pods(members, keys[1:])
            rows.append(Row(by=key, name=name, figures=self._figures_of_pods(members), children=children))
        return rows

    def _pods_by(self, key: str, pods: list[Pod]) -> list[tuple[str, list[Pod]]]:
        """Sorted by name. A group is named once for each node or namespace, and not for each of their pods."""
        if key == "pod":
            return _grouped(pods, self._name_of_pod)
        groups: dict[str, list[Pod]] = {}
        for name, members in _grouped(pods, attrgetter("shape.namespace" if key == "namespace" else "node")):
            groups.setdefault(self._group_name(key, name), []).extend(members)
        return sorted(groups.items())

    def _name_of_pod(self, pod: Pod) -> str:
        return f"{pod.namespace}/{pod.name}" if self.audience.sees(pod.namespace) else _OTHER_NAMESPACES

    def _group_name(self, key: str, namespace_or_node: str) -> str:
        if key == "namespace":
            return namespace_or_node if self.audience.sees(namespace_or_node) else _OTHER_NAMESPACES
        node = self.snapshot.node(namespace_or_node)
        return _node_group_name(node, key) if node else ""

    def _figures_of_pods(self, pods: list[Pod]) -> dict[str, Figures]:
        totals = Totals.of(pods)
        used = self._used_by_pods(pods)
        figures = {}
        for resource in self.resources:
            figures[resource] = Figures(
                requested=totals.requests.get(resource, 0),
                limits=totals.limits.get(resource, 0),
                used=used.get(resource),
                allocatable=None,
                free=None,
            )
        return figures

    def _figures_of_nodes(self, nodes: list[Node]) -> dict[str, Figures]:
        return self._figures_in(NodeColumns(self.snapshot, nodes))

    def _figures_in(self, columns: NodeColumns) -> dict[str, Figures]:
        """Asking about a namespace narrows requests, limits and use. What is free always allows for every pod."""
        namespace = self.options.namespace
        narrowed = self._figures_of_pods(pods_on(self.snapshot, columns.nodes, namespace)) if namespace else None
        used = self._used_on_nodes(columns.nodes)
        figures = {}
        for resource in self.resources:
            requested, limits, free = (
                sum(column(resource)) for column in (columns.requested, columns.limits, columns.free)
            )
            whole = Figures(requested, limits, used.get(resource), sum(columns.allocatable(resource)), free)
            if narrowed:
                whole = narrowed[resource]._replace(allocatable=whole.allocatable, free=free)
            if not self.snapshot.knows(kinds.POD):
                whole = whole._replace(requested=None, limits=None, free=None)
            figures[resource] = whole
        return figures

    def _used_by_pods(self, pods: Iterable[Pod]) -> Amounts:
        used: dict[str, int] = {}
        if self.options.usage:
            for pod in pods:
                add_to(used, self.snapshot.used_by(pod))
        return used

    def _used_on_nodes(self, nodes: Iterable[Node]) -> Amounts:
        used: dict[str, int] = {}
        if self.options.usage:
            for node in nodes:
                metrics = self.snapshot.get(kinds.NODE_METRICS, node.name)
                if metrics:
                    add_to(used, metrics.used)
        return used


def _chosen_nodes(snapshot: Snapshot, options: Options) -> list[Node]:
    nodes = list(snapshot.nodes)
    if options.selector:
        nodes = [node for node in nodes if selects(options.selector, node.labels)]
    if options.with_taints:
        nodes = [node for node in nodes if _has_any_taint(node, options.with_taints)]
    if options.without_taints:
        nodes = [node for node in nodes if not _has_any_taint(node, options.without_taints)]
    return sorted(nodes, key=attrgetter("metadata.name"))


def _has_any_taint(node: Node, wanted: Sequence[str]) -> bool:
    """A taint is asked for as `key` or `key=value`, and either may end in `:effect`."""
    for taint in node.spec.taints:
        for spelling in (taint.key, f"{taint.key}={taint.value}"):
            if spelling in wanted or f"{spelling}:{taint.effect}" in wanted:
                return True
    return False


def _chosen_resources(columns: NodeColumns, options: Options) -> list[str]:
    resources = {resource for resource in columns.resources if options.show_zero or any(columns.allocatable(resource))}
    if options.resources:
        resources = {resource for resource in resources if _contains_any(resource, options.resources)}
    standard = [resource for resource in _STANDARD_RESOURCES if resource in resources]
    return standard + sorted(resources.difference(standard))


def _contains_any(resource: str, fragments: Sequence[str]) -> bool:
    """Part of a name is enough, so that `gpu` finds `nvidia.com/gpu`."""
    return any(fragment.lower() in resource.lower() for fragment in fragments)


def _grouped(items: Iterable[T], name_of: Callable[[T], str]) -> list[tuple[str, list[T]]]:
    """Sorted by name."""
    groups: dict[str, list[T]] = defaultdict(list)
    for item in items:
        groups[name_of(item)].append(item)
    return sorted(groups.items())


def _node_group_name(node: Node, key: str) -> str:
    if key == "node":
        return node.name
    for label in (key, *_LABEL_ALIASES.get(key, ())):
        if label in node.labels:
            return node.labels[label]
    return f"(no {key})"

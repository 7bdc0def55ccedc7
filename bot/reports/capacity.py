"""Requested, limits, used, allocatable and free, as a tree over nodes, node labels, namespaces and pods."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nlargest
from typing import Literal, NamedTuple, TypeVar

from bot.model import kinds
from bot.model.audience import Audience
from bot.model.nodes import POOL_LABELS, ZONE, Node
from bot.model.pods import Pod, Totals
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, PODS, Amounts, add_to
from bot.model.selectors import Selector, selects
from bot.model.snapshot import Snapshot

T = TypeVar("T")
Order = Literal["name", "requested", "limits", "used", "allocatable", "free"]
HIDDEN = "(other namespaces)"
_NOTHING = Totals()
_FIRST = (CPU, MEMORY, PODS, EPHEMERAL)
# Short names for labels that each platform spells its own way. A label of just that name comes first.
_ALIASES = {
    "zone": (ZONE, "failure-domain.beta.kubernetes.io/zone"),
    "pool": POOL_LABELS,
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
    """None is not known, or has no meaning for the row: a namespace has no allocatable."""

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
    by: str
    name: str
    figures: dict[str, Figures]
    marks: Sequence[str] = ()
    children: list["Row"] = field(default_factory=list)


class CapacityReport:
    def __init__(self, snapshot: Snapshot, options: Options, audience: Audience) -> None:
        self.snapshot, self.options, self.audience = snapshot, options, audience
        self.nodes = sorted(filter(self._kept, snapshot.nodes), key=lambda node: node.name)
        advertised = {
            name for node in self.nodes for name, amount in node.allocatable.items() if amount or options.show_zero
        }
        wanted = (
            name
            for name in advertised
            if not options.resources or any(part.lower() in name.lower() for part in options.resources)
        )
        self.resources = sorted(wanted, key=lambda name: (_FIRST.index(name) if name in _FIRST else len(_FIRST), name))

    def _kept(self, node: Node) -> bool:
        options = self.options
        if not (options.selector or options.with_taints or options.without_taints):
            return True
        taints = {
            pair + effect
            for taint in node.spec.taints
            for pair in (taint.key, f"{taint.key}={taint.value}")
            for effect in ("", f":{taint.effect}")
        }
        has_wanted = not options.with_taints or not taints.isdisjoint(options.with_taints)
        return has_wanted and taints.isdisjoint(options.without_taints) and selects(options.selector, node.labels)

    @cached_property
    def total(self) -> Row:
        return Row("cluster", "all", self._of_nodes(self.nodes))

    @cached_property
    def tree(self) -> list[Row]:
        return self._rows(self.nodes, None, self.options.group_by)

    def node_row(self, node: Node) -> Row:
        return Row("node", node.name, self._of_nodes([node]), node.marks)

    def pods_on(self, nodes: Iterable[Node]) -> list[Pod]:
        namespace = self.options.namespace
        return [
            pod
            for node in nodes
            for pod in self.snapshot.by_node.get(node.name, ())
            if namespace in ("", pod.namespace)
        ]

    def ordered(self, rows: list[Row], resource: str) -> list[Row]:
        if self.options.sort == "name":
            return rows
        return sorted(rows, key=lambda row: -(getattr(row.figures[resource], self.options.sort) or 0))

    def _rows(self, nodes: list[Node], pods: list[Pod] | None, keys: Sequence[str]) -> list[Row]:
        """`pods` is None until a level of namespaces or pods narrows them; from there on rows have no allocatable."""
        if not keys:
            return []
        key, rest = keys[0], keys[1:]
        if key in ("namespace", "pod"):
            groups = _grouped(self.pods_on(nodes) if pods is None else pods, lambda pod: self._pod_group(pod, key))
            return [
                Row(key, name, self._of_pods(members), (), self._rows(nodes, members, rest)) for name, members in groups
            ]
        if pods is None:
            return [
                Row(
                    key,
                    name,
                    self._of_nodes(members),
                    members[0].marks if key == "node" else (),
                    self._rows(members, None, rest),
                )
                for name, members in _grouped(nodes, lambda node: _node_group(node, key))
            ]
        groups = _grouped(pods, lambda pod: _node_group(self.snapshot.node(pod.node), key))
        return [
            Row(key, name, self._of_pods(members), (), self._rows(nodes, members, rest)) for name, members in groups
        ]

    def _pod_group(self, pod: Pod, key: str) -> str:
        if not self.audience.sees(pod.namespace):
            return HIDDEN
        return pod.namespace if key == "namespace" else f"{pod.namespace}/{pod.name}"

    def _used_by(self, pods: Iterable[Pod]) -> Amounts:
        used: dict[str, int] = {}
        for pod in pods if self.options.usage else ():
            add_to(used, self.snapshot.used_by(pod))
        return used

    def _of_pods(self, pods: list[Pod]) -> dict[str, Figures]:
        totals, used = Totals.of(pods), self._used_by(pods)
        return {
            name: Figures(totals.requests.get(name, 0), totals.limits.get(name, 0), used.get(name), None, None)
            for name in self.resources
        }

    def _of_nodes(self, nodes: list[Node]) -> dict[str, Figures]:
        snapshot, options = self.snapshot, self.options
        everyone = listed = [snapshot.totals.get(node.metadata.name, _NOTHING) for node in nodes]
        used: dict[str, int] = {}
        if options.namespace:
            listed, used = [Totals.of(self.pods_on(nodes))], dict(self._used_by(self.pods_on(nodes)))
        elif options.usage:
            for metrics in filter(None, (snapshot.get(kinds.NODE_METRICS, node.name) for node in nodes)):
                add_to(used, metrics.used)
        figures = {}
        for name in self.resources:
            sizes = [node.allocatable.get(name, 0) for node in nodes]
            if not snapshot.knows(kinds.POD):
                figures[name] = Figures(None, None, used.get(name), sum(sizes), None)
                continue
            free = [size - held.requests.get(name, 0) for size, held in zip(sizes, everyone, strict=True)]
            requested, limits = (
                sum([each.requests.get(name, 0) for each in listed]),
                sum([each.limits.get(name, 0) for each in listed]),
            )
            figures[name] = Figures(
                requested, limits, used.get(name), sum(sizes), sum([room for room in free if room > 0])
            )
        return figures

    def worst(self, most: int) -> tuple[list[Row], int]:
        """The first rows of a summary, and how many there are in all: closed nodes first, then the fullest."""
        options, total = self.options, self.total.figures
        if options.sort != "name":
            return self.ordered(self.tree, self.resources[0])[:most], len(self.tree)
        if options.group_by == ("node",) and not options.namespace:  # the usual question needs no row for the rest

            def load(node: Node) -> tuple[bool, float]:
                held, sizes = self.snapshot.requested(node.metadata.name), node.allocatable
                return node.down or node.spec.unschedulable, max(
                    [held.get(name, 0) / (sizes.get(name) or 1) for name in self.resources]
                )

            return list(map(self.node_row, nlargest(most, self.nodes, key=load))), len(self.nodes)

        def share(row: Row) -> float:
            return max(
                (each.requested or 0) / (each.allocatable or total[name].allocatable or 1)
                for name, each in row.figures.items()
            )

        return nlargest(most, self.tree, key=share), len(self.tree)


def _grouped(items: Iterable[T], name_of: Callable[[T], str]) -> list[tuple[str, list[T]]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(name_of(item), []).append(item)
    return sorted(groups.items())


def _node_group(node: Node | None, key: str) -> str:
    if node is None or key == "node":
        return node.name if node else ""
    return next((node.labels[name] for name in (key, *_ALIASES.get(key, ())) if name in node.labels), f"(no {key})")

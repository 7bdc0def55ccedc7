"""The inventory of nodes, and a summary of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from bot.model import kinds
from bot.model.nodes import Node
from bot.model.past_use import DEFAULT_LOAD_PERIOD, NodeLoad
from bot.model.quantity import CPU, MEMORY
from bot.model.selectors import Selector, selects
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase
from bot.pools.losses import find_losses


class Entry(NamedTuple):
    """One node in the inventory."""

    node: Node
    age: float | None  # seconds
    load: dict[str, float]  # use as a share of allocatable, where metrics say
    io: NodeLoad | None = None  # where Prometheus says

    @property
    def hardware(self) -> str:
        return self.node.machine.hardware

    @property
    def pool(self) -> str:
        return self.node.pool_name

    @property
    def worker(self) -> bool:
        return _is_worker(self.node)

    @property
    def roles(self) -> list[str]:
        return list(_roles(self.node))

    @property
    def problems(self) -> list[str]:
        problems = []
        if not self.node.ready:
            problems.append("not ready")
        problems += self.node.pressures
        if self.node.spec.unschedulable:
            problems.append("cordoned")
        return problems


@dataclass(frozen=True)
class Summary:
    total: int
    ready: int
    workers: int
    workers_ready: int
    by_hardware: dict[str, int]
    by_architecture: dict[str, int]
    by_role: dict[str, int]
    by_pool: dict[str, int]
    not_ready: list[str]
    under_pressure: list[str]
    tainted: list[str]
    cordoned: list[str]
    youngest: Entry | None
    oldest: Entry | None
    mean_age: float | None
    load_by_hardware: dict[str, dict[str, float]]


@dataclass(frozen=True)
class LostNodes:
    headline: Phrase
    count: int
    at: datetime


def inventory(
    snapshot: Snapshot, selector: Selector, now: datetime, load_period: timedelta = DEFAULT_LOAD_PERIOD
) -> list[Entry]:
    entries = []
    io_loads = snapshot.past_use.node_loads.get(load_period, {})
    has_metrics = bool(snapshot.list(kinds.NODE_METRICS))
    for node in snapshot.nodes:
        if not selector or selects(selector, node.labels):
            load = _load(node, snapshot) if has_metrics else {}
            entries.append(Entry(node, _age(node, now), load, io_loads.get(node.metadata.name)))
    return sorted(entries, key=_worst_first)


def losses(snapshot: Snapshot, selector: Selector, now: datetime) -> list[LostNodes]:
    """Those of the last day."""
    found = []
    for loss in find_losses(snapshot):
        if now - loss.at <= timedelta(days=1) and any(selects(selector, node.labels) for node in loss.nodes):
            found.append(LostNodes(loss.headline, loss.count, loss.at))
    return found


def _is_worker(node: Node) -> bool:
    return not node.is_control_plane or "worker" in node.roles


def _roles(node: Node) -> tuple[str, ...]:
    if node.roles:
        return node.roles
    return ("control-plane",) if node.is_control_plane else ("worker",)


def _worst_first(entry: Entry) -> tuple[bool, bool, bool, str]:
    """Nodes that are not ready come first, then those under pressure, and then those that are cordoned."""
    node = entry.node
    return node.ready, not node.pressures, not node.spec.unschedulable, node.metadata.name


def _age(node: Node, now: datetime) -> float | None:
    created = node.metadata.creation_timestamp
    if created is None:
        return None
    return max(0, (now - created).total_seconds())


def _load(node: Node, snapshot: Snapshot) -> dict[str, float]:
    metrics = snapshot.get(kinds.NODE_METRICS, node.name)
    if metrics is None:
        return {}
    used = metrics.used
    load = {}
    for resource in (CPU, MEMORY):
        if resource in used and node.allocatable.get(resource):
            load[resource] = used[resource] / node.allocatable[resource]
    return load


def summarise(entries: list[Entry]) -> Summary:
    nodes = [entry.node for entry in entries]
    workers = [node for node in nodes if _is_worker(node)]
    ages = [entry.age for entry in entries if entry.age is not None]
    youngest_first = [entry for entry in entries if entry.age is not None]
    youngest_first.sort(key=attrgetter("age"))
    return Summary(
        total=len(nodes),
        ready=_count_ready(nodes),
        workers=len(workers),
        workers_ready=_count_ready(workers),
        by_hardware=_most_common_first(map(attrgetter("machine.hardware"), nodes)),
        by_architecture=_most_common_first(map(attrgetter("machine.architecture"), nodes)),
        by_role=_most_common_first(chain.from_iterable(map(_roles, nodes))),
        by_pool=_most_common_first([node.pool.name for node in nodes if node.pool]),
        not_ready=[node.name for node in nodes if not node.ready],
        under_pressure=[node.name for node in nodes if node.pressures],
        tainted=[node.name for node in nodes if node.spec.taints],
        cordoned=[node.name for node in nodes if node.spec.unschedulable],
        youngest=youngest_first[0] if youngest_first else None,
        oldest=youngest_first[-1] if youngest_first else None,
        mean_age=fmean(ages) if ages else None,
        load_by_hardware=_mean_load_by_hardware(entries),
    )


def _count_ready(nodes: list[Node]) -> int:
    return len([node for node in nodes if node.ready])


def _most_common_first(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())


def _mean_load_by_hardware(entries: list[Entry]) -> dict[str, dict[str, float]]:
    loads: dict[str, dict[str, list[float]]] = {}  # by hardware, then by resource
    for entry in entries:
        for resource, share in entry.load.items():
            shares_by_resource = loads.setdefault(entry.hardware, {})
            shares_by_resource.setdefault(resource, []).append(share)
    means = {}
    for hardware in sorted(loads):
        means[hardware] = {resource: fmean(shares) for resource, shares in loads[hardware].items()}
    return means

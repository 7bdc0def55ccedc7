"""The inventory of nodes, and a summary of it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from bot.model import kinds
from bot.model.nodes import INSTANCE_TYPE, Node
from bot.model.quantity import CPU, MEMORY
from bot.model.selectors import Selector, selects
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase
from bot.pools.losses import find_losses

_HARDWARE_LABELS = ("hardware", INSTANCE_TYPE, "beta.kubernetes.io/instance-type")
_NOT_HARDWARE = ("k3s", "rke2")  # these distributions put their own name in the instance type
# These boards have no instance type, but show in the name of their kernel or operating system.
_JETSON = re.compile(r"tegra|jetson")
_RASPBERRY_PI = re.compile(r"raspberry|raspbian|raspi|\brpi\b|bcm27\d\d")


def architecture(node: Node) -> str:
    return node.status.node_info.architecture or node.labels.get("kubernetes.io/arch", "") or "unknown"


def hardware_class(node: Node) -> str:
    labels = node.metadata.labels
    for key in _HARDWARE_LABELS:
        value = labels.get(key)
        if value and value not in _NOT_HARDWARE:
            return value
    if labels.get("jetson") == "true":
        return "jetson"
    info = node.status.node_info
    return _board(info.kernel_version, info.os_image) or architecture(node)


@lru_cache(maxsize=256)
def _board(kernel: str, operating_system: str) -> str | None:
    system = f"{kernel} {operating_system}".lower()
    if _JETSON.search(system):
        return "jetson"
    return "raspberry-pi" if _RASPBERRY_PI.search(system) else None


class Entry(NamedTuple):
    """One node in the inventory."""

    node: Node
    hardware: str
    age: float | None  # seconds
    load: dict[str, float]  # use as a share of allocatable, where metrics say

    @property
    def pool(self) -> str:
        return self.node.pool.name if self.node.pool else ""

    @property
    def worker(self) -> bool:
        return "worker" in self.node.roles or not self.node.is_control_plane

    @property
    def roles(self) -> list[str]:
        if self.node.roles:
            return list(self.node.roles)
        return ["worker"] if self.worker else ["control-plane"]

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


def inventory(snapshot: Snapshot, selector: Selector, now: datetime) -> list[Entry]:
    entries = []
    has_metrics = bool(snapshot.list(kinds.NODE_METRICS))
    for node in snapshot.nodes:
        if not selector or selects(selector, node.labels):
            load = _load(node, snapshot) if has_metrics else {}
            entries.append(Entry(node, hardware_class(node), _age(node, now), load))
    return sorted(entries, key=_worst_first)


def losses(snapshot: Snapshot, selector: Selector, now: datetime) -> list[LostNodes]:
    """Those of the last day."""
    found = []
    for loss in find_losses(snapshot):
        if now - loss.at <= timedelta(days=1) and any(selects(selector, node.labels) for node in loss.nodes):
            found.append(LostNodes(loss.headline, loss.count, loss.at))
    return found


def _worst_first(entry: Entry) -> tuple[bool, bool, bool, str]:
    """Nodes that are not ready come first, then those under pressure, and then those that are cordoned."""
    node = entry.node
    return node.ready, not node.pressures, not node.spec.unschedulable, node.name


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
    workers = [entry.node for entry in entries if entry.worker]
    roles = []
    for entry in entries:
        roles += entry.roles
    ages = [entry.age for entry in entries if entry.age is not None]
    youngest_first = [entry for entry in entries if entry.age is not None]
    youngest_first.sort(key=attrgetter("age"))
    return Summary(
        total=len(nodes),
        ready=_count_ready(nodes),
        workers=len(workers),
        workers_ready=_count_ready(workers),
        by_hardware=_most_common_first(entry.hardware for entry in entries),
        by_architecture=_most_common_first(architecture(node) for node in nodes),
        by_role=_most_common_first(roles),
        by_pool=_most_common_first(entry.pool for entry in entries if entry.pool),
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

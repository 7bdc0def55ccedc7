"""The inventory of nodes, and a summary of it."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from bot.model import kinds
from bot.model.nodes import Node
from bot.model.quantity import CPU, MEMORY
from bot.model.selectors import Selector, selects
from bot.model.snapshot import Snapshot

_HARDWARE_LABELS = ("hardware", "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_NOT_HARDWARE = ("k3s", "rke2")  # these distributions put their own name in the instance type


def architecture(node: Node) -> str:
    return node.status.node_info.architecture or node.labels.get("kubernetes.io/arch", "") or "unknown"


def hardware_class(node: Node) -> str:
    for key in _HARDWARE_LABELS:
        if (value := node.labels.get(key)) and value not in _NOT_HARDWARE:
            return value
    info = node.status.node_info
    system = f"{info.kernel_version} {info.os_image}".lower()
    if node.labels.get("jetson") == "true" or re.search(r"tegra|jetson", system):
        return "jetson"
    return "raspberry-pi" if re.search(r"raspberry|raspbian|raspi|\brpi\b|bcm27\d\d", system) else architecture(node)


@dataclass(frozen=True)
class Entry:
    node: Node
    hardware: str
    age: float | None  # seconds
    load: dict[str, float]  # use as a share of allocatable, where metrics say

    @property
    def worker(self) -> bool:
        return "worker" in self.node.roles or not self.node.is_control_plane

    @property
    def roles(self) -> list[str]:
        return list(self.node.roles) or ["worker" if self.worker else "control-plane"]

    @property
    def troubles(self) -> list[str]:
        node = self.node
        return ["not ready"] * (not node.ready) + list(node.pressures) + ["cordoned"] * node.spec.unschedulable


@dataclass(frozen=True)
class Summary:
    total: int
    ready: int
    workers: int
    workers_ready: int
    by_hardware: dict[str, int]
    by_architecture: dict[str, int]
    by_role: dict[str, int]
    not_ready: list[str]
    under_pressure: list[str]
    tainted: list[str]
    cordoned: list[str]
    youngest: Entry | None
    oldest: Entry | None
    mean_age: float | None
    load_by_hardware: dict[str, dict[str, float]]


def inventory(snapshot: Snapshot, selector: Selector, now: datetime) -> list[Entry]:
    """Nodes in trouble first."""
    entries = []
    for node in (node for node in snapshot.nodes if selects(selector, node.labels)):
        metrics, born = snapshot.get(kinds.NODE_METRICS, node.name), node.metadata.creation_timestamp
        used = metrics.used if metrics else {}
        load = {
            name: used[name] / node.allocatable[name]
            for name in (CPU, MEMORY)
            if name in used and node.allocatable.get(name)
        }
        entries.append(Entry(node, hardware_class(node), max(0, (now - born).total_seconds()) if born else None, load))
    return sorted(
        entries,
        key=lambda each: (each.node.ready, not each.node.pressures, not each.node.spec.unschedulable, each.node.name),
    )


def summarise(entries: list[Entry]) -> Summary:
    dated = sorted((each for each in entries if each.age is not None), key=lambda each: each.age or 0)
    loads: dict[str, dict[str, list[float]]] = {}
    for each in entries:
        for name, share in each.load.items():
            loads.setdefault(each.hardware, {}).setdefault(name, []).append(share)
    nodes = [each.node for each in entries]
    return Summary(
        total=len(entries),
        ready=sum(node.ready for node in nodes),
        workers=sum(each.worker for each in entries),
        workers_ready=sum(each.worker and each.node.ready for each in entries),
        by_hardware=dict(Counter(each.hardware for each in entries).most_common()),
        by_architecture=dict(Counter(map(architecture, nodes)).most_common()),
        by_role=dict(Counter(role for each in entries for role in each.roles).most_common()),
        not_ready=[node.name for node in nodes if not node.ready],
        under_pressure=[node.name for node in nodes if node.pressures],
        tainted=[node.name for node in nodes if node.spec.taints],
        cordoned=[node.name for node in nodes if node.spec.unschedulable],
        youngest=dated[0] if dated else None,
        oldest=dated[-1] if dated else None,
        mean_age=fmean(each.age or 0 for each in dated) if dated else None,
        load_by_hardware={
            hardware: {name: fmean(shares) for name, shares in by.items()} for hardware, by in sorted(loads.items())
        },
    )

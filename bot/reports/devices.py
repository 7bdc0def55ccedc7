"""How many of the devices that DRA drivers publish are claimed, by driver and by node."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bot.model import kinds
from bot.model.devices import DeviceId
from bot.model.nodes import Node
from bot.model.snapshot import Snapshot
from bot.scheduling.devices.allocations import sees_every_claim
from bot.scheduling.devices.inventory import current_pools, nodes_reaching
from bot.scheduling.index import NodeIndex
from bot.scheduling.node_sets import union


class DeviceCount(NamedTuple):
    published: int
    claimed: int | None  # None where claims are not all in view

    @property
    def free(self) -> int | None:
        return None if self.claimed is None else self.published - self.claimed


class DriverDevices(NamedTuple):
    driver: str
    total: DeviceCount
    by_node: dict[str, DeviceCount]  # an empty name is for the devices that belong to no one node


def claimed_devices(snapshot: Snapshot, nodes: Sequence[Node]) -> list[DriverDevices]:
    """Those that these nodes reach. No claim or pod is named, so any audience may see it."""
    pools = current_pools(snapshot)
    if not pools:
        return []
    index = NodeIndex(snapshot)
    chosen = union(index.named(node.name) for node in nodes)
    taken = _taken(snapshot)
    published: dict[str, Counter[str]] = {}
    claimed: Counter[tuple[str, str]] = Counter()
    for pool, slices in pools.items():
        for resource_slice in slices:
            spec = resource_slice.spec
            if spec.devices and nodes_reaching(resource_slice, index) & chosen:
                published.setdefault(spec.driver, Counter())[spec.node_name] += len(spec.devices)
                held = [device for device in spec.devices if (pool, device.name) in taken]
                claimed[spec.driver, spec.node_name] += len(held)

    knows_claims = sees_every_claim(snapshot)
    drivers = []
    for driver, counts in published.items():
        by_node = {}
        for node in sorted(counts):
            by_node[node] = DeviceCount(counts[node], claimed[driver, node] if knows_claims else None)
        total = sum(claimed[driver, node] for node in counts) if knows_claims else None
        drivers.append(DriverDevices(driver, DeviceCount(counts.total(), total), by_node))
    return drivers


def _taken(snapshot: Snapshot) -> set[DeviceId]:
    taken: set[DeviceId] = set()
    for claim in snapshot.list(kinds.RESOURCE_CLAIM):
        if claim.status.allocation:
            taken.update(claim.status.allocation.taken)
    return taken

"""Which devices each node reaches, by the ResourceSlices of each pool's newest generation."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from bot.model import kinds
from bot.model.devices import DevicePool, PoolId, ResourceSlice
from bot.model.nodes import Node
from bot.model.selectors import NodeSelector
from bot.model.snapshot import Snapshot
from bot.scheduling.node_sets import NodeSet, positions


class DeviceNodes(Protocol):
    """What allocation needs of a SchedulerState."""

    snapshot: Snapshot
    nodes: Sequence[Node]
    all_nodes: NodeSet

    def named(self, name: str) -> NodeSet: ...

    def smaller_than(self, resource: str, amount: int) -> NodeSet: ...

    def match_node_selector(self, selector: NodeSelector | None) -> NodeSet: ...


class Reach(NamedTuple):
    """Nodes that reach just the same slices, and so fare alike."""

    nodes: NodeSet
    slices: tuple[ResourceSlice, ...]


def current_pools(snapshot: Snapshot) -> dict[PoolId, list[ResourceSlice]]:
    pools: dict[PoolId, list[ResourceSlice]] = {}
    for resource_slice in sorted(snapshot.list(kinds.RESOURCE_SLICE), key=_newest_first):
        slices = pools.setdefault(resource_slice.pool, [])
        if not slices or slices[0].spec.pool.generation == resource_slice.spec.pool.generation:
            slices.append(resource_slice)
    return pools


def _newest_first(resource_slice: ResourceSlice) -> tuple[PoolId, int, str]:
    return resource_slice.pool, -resource_slice.spec.pool.generation, resource_slice.name


def nodes_reaching(resource_slice: ResourceSlice, state: DeviceNodes) -> NodeSet:
    spec = resource_slice.spec
    return state.named(spec.node_name) if spec.node_name else state.match_node_selector(spec.node_selector)


class Inventory:
    def __init__(self, state: DeviceNodes) -> None:
        self.pools = current_pools(state.snapshot)
        self.nodes_of_pool: dict[PoolId, NodeSet] = {}
        self.incomplete_pools: set[PoolId] = set()
        self._networked: list[ResourceSlice] = []
        slices_on: list[list[ResourceSlice]] = [[] for _ in state.nodes]
        for pool, slices in self.pools.items():
            if len(slices) != slices[0].spec.pool.resource_slice_count:
                self.incomplete_pools.add(pool)
            for resource_slice in slices:
                nodes = nodes_reaching(resource_slice, state)
                self.nodes_of_pool[pool] = self.nodes_of_pool.get(pool, 0) | nodes
                for at in positions(nodes):
                    slices_on[at].append(resource_slice)
                if not resource_slice.spec.node_name:
                    self._networked.append(resource_slice)
        self._reaches = _grouped([tuple(slices) for slices in slices_on])

    def is_networked(self, pool: PoolId) -> bool:
        return any(not resource_slice.spec.node_name for resource_slice in self.pools.get(pool, ()))

    def reach_of(self, at: int) -> Reach:
        return self._reaches[at]

    def reach_of_new_node(self, at: int, model: Reach, state: DeviceNodes) -> Reach:
        """Its drivers are taken to publish what they do for its model."""
        pool_prefix = state.nodes[at].name
        slices = []
        for resource_slice in model.slices:
            spec = resource_slice.spec
            if spec.node_name:
                own = replace(spec, pool=DevicePool(f"{pool_prefix}/{spec.pool.name}"))
                slices.append(replace(resource_slice, spec=own))
        slices += [each for each in self._networked if nodes_reaching(each, state) >> at & 1]
        return Reach(1 << at, tuple(slices))


def _grouped(slices_on: Sequence[tuple[ResourceSlice, ...]]) -> list[Reach]:
    nodes: dict[tuple[ResourceSlice, ...], NodeSet] = {}
    for at, slices in enumerate(slices_on):
        nodes[slices] = nodes.get(slices, 0) | 1 << at
    return [Reach(nodes[slices], slices) for slices in slices_on]

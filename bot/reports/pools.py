"""Each pool's size, its limits, and whether it can grow."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import Literal

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.audience import Audience
from bot.model.findings import PoolReason
from bot.model.nodes import Node
from bot.model.quantity import CPU, MEMORY, PODS, Amounts
from bot.model.text import Phrase
from bot.pools.all_pools import Pools
from bot.pools.pool import Pool, PoolLimit
from bot.reports.node_columns import NodeColumns
from bot.scheduling.node_sets import NodeSet, first, positions, union

_MOST_DIAGNOSED = 20  # of a team's stuck workloads, to learn which pools they wait for
# Besides a PoolReason, which here holds for the pool as a whole.
OtherState = Literal["fixed", "unknown", "autoscaler-down"]


@dataclass(frozen=True)
class PoolRow:
    id: str
    name: str
    autoscaler: str  # empty if it has none
    nodes: int
    ready: int
    limits: tuple[PoolLimit, ...]
    state: PoolReason | OtherState
    why: Phrase | None = None  # a clause, if it is unwell


@dataclass(frozen=True)
class PoolRoom:
    row: PoolRow
    free: Amounts  # on its nodes that take pods; empty if none does
    on_one_node: Amounts  # the one with the most memory free


@dataclass(frozen=True)
class PoolsInUse:
    names: Set[str]  # or IDs
    nodes: NodeSet

    def includes(self, pool: Pool, pools: Pools) -> bool:
        """An autoscaler may have another name for a pool than its nodes' label does."""
        names = {pool.name, pool.id}
        if pool.nodes:
            names.add(pools.state.nodes[first(pool.nodes)].pool_name or pool.name)
        return bool(pool.nodes & self.nodes or names & self.names)

    def has_any(self, nodes: Iterable[Node], pools: Pools) -> bool:
        return any(pools.state.named(node.name) & self.nodes for node in nodes)


def pool_rows(pools: Pools, only: Iterable[Node] | None = None) -> list[PoolRow]:
    """Those that are unwell come first. With `only`, just the pools of those nodes."""
    chosen = pools.all
    if only is not None:
        nodes = union(pools.state.named(node.name) for node in only)
        chosen = [pool for pool in chosen if pool.nodes & nodes]
    rows = [_row(pool, pools) for pool in chosen]
    return sorted(rows, key=_unwell_first)


def pools_in_use(stuck_workloads: StuckWorkloads, audience: Audience) -> PoolsInUse | None:
    """Where a team's pods run, and what its stuck ones wait for. None for those who see everything."""
    if audience.namespaces is None:
        return None
    live, snapshot = stuck_workloads.workload_pods, stuck_workloads.snapshot
    pods = [pod for namespace in audience.namespaces for pod in snapshot.pods.get(namespace, {}).values()]
    pods += [pod for workload in audience.workloads for pod in live.pods_of(workload)]
    nodes = list(filter(None, map(snapshot.node, {pod.node for pod in pods if pod.holds_room})))
    names = {node.pool_name for node in nodes}
    stuck = stuck_workloads.worst_first(live.now, audience.owns)
    for each in stuck[:_MOST_DIAGNOSED]:
        finding = each.quick.lead
        if each.pool:
            names.add(each.pool.name)
        if finding.root_cause and finding.root_cause.kind.is_of_pool:
            names.add(finding.root_cause.subject)
        if finding.autoscaler:
            names.update(pool.name for pool in finding.autoscaler.pools if pool.reason.is_meant_for_pod)
    return PoolsInUse(names, union(live.pools.state.named(node.name) for node in nodes))


def pool_rooms(pools: Pools, only: PoolsInUse | None = None) -> list[PoolRoom]:
    """In the order of `pool_rows`."""
    chosen = [pool for pool in pools.all if only is None or only.includes(pool, pools)]
    rooms = [PoolRoom(_row(pool, pools), *_room(pool, pools)) for pool in chosen]
    return sorted(rooms, key=lambda room: _unwell_first(room.row))


def nodes_in_no_pool(pools: Pools) -> list[Node]:
    in_a_pool = union(pool.nodes for pool in pools.all)
    return [pools.state.nodes[at] for at in positions(pools.state.all_nodes & ~in_a_pool)]


def _room(pool: Pool, pools: Pools) -> tuple[Amounts, Amounts]:
    """A taint takes nothing away, since a pool's own pods tolerate it."""
    state = pools.state
    nodes = [state.nodes[at] for at in positions(pool.nodes & ~state.down & ~state.cordoned)]
    columns = NodeColumns(state.snapshot, nodes)
    open_at = [at for at, slots in enumerate(columns.free(PODS)) if slots]
    if not open_at:
        return {}, {}
    resources = [CPU, MEMORY, *(name for name in columns.resources if "gpu" in name)]
    free = {resource: sum(columns.free(resource)[at] for at in open_at) for resource in resources}
    roomiest = max(open_at, key=lambda at: (columns.free(MEMORY)[at], columns.free(CPU)[at]))
    return free, {resource: columns.free(resource)[roomiest] for resource in (CPU, MEMORY)}


def _unwell_first(row: PoolRow) -> tuple[bool, bool, bool, str]:
    return row.why is None, row.state != PoolReason.LIMIT, not row.autoscaler, row.name


def _row(pool: Pool, pools: Pools) -> PoolRow:
    state, why = _state(pool, pools)
    return PoolRow(
        id=pool.id,
        name=pool.name,
        autoscaler=pool.autoscaler.title.removeprefix("the ") if pool.autoscaler else "",
        nodes=pool.nodes.bit_count() + pool.unmatched_nodes,
        ready=(pool.nodes & ~pools.state.down).bit_count() + pool.unmatched_nodes,
        limits=pool.limits,
        state=state,
        why=why,
    )


def _state(pool: Pool, pools: Pools) -> tuple[PoolReason | OtherState, Phrase | None]:
    if pool.autoscaler is None:
        return "unknown" if pools.unread else "fixed", None
    if pool.autoscaler.fault:
        return "autoscaler-down", pool.autoscaler.fault.what
    troubles = [pool.trouble, *(launch.trouble for launch in pool.launches), *pool.failures]
    if trouble := next(filter(None, troubles), None):
        return trouble.reason, trouble.what
    if pool.launches:
        return PoolReason.LAUNCHING, None
    return PoolReason.LIMIT if any(limit.left <= 0 for limit in pool.limits) else PoolReason.IDLE, None

"""Each pool's size, its limits, and whether it can grow."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from bot.model.findings import PoolReason
from bot.model.nodes import Node
from bot.model.text import Phrase
from bot.pools.all_pools import Pools
from bot.pools.pool import Pool
from bot.scheduling.node_sets import union

# Besides a PoolReason, which here holds for the pool as a whole.
OtherState = Literal["fixed", "unknown", "autoscaler-down"]


@dataclass(frozen=True)
class LimitRow:
    resource: str
    used: int
    most: int

    @property
    def room(self) -> int:
        return max(0, self.most - self.used)


@dataclass(frozen=True)
class PoolRow:
    id: str
    name: str
    autoscaler: str  # empty if it has none
    nodes: int
    ready: int
    limits: tuple[LimitRow, ...]
    state: PoolReason | OtherState
    why: Phrase | None = None  # a clause, if it is unwell


def pool_rows(pools: Pools, only: Iterable[Node] | None = None) -> list[PoolRow]:
    """Those that are unwell come first. With `only`, just the pools of those nodes."""
    chosen = [*pools.autoscaled, *pools.labelled()]
    if only is not None:
        nodes = union(pools.state.named(node.name) for node in only)
        chosen = [pool for pool in chosen if pool.nodes & nodes]
    rows = [_row(pool, pools) for pool in chosen]
    return sorted(rows, key=lambda row: (row.why is None, row.state != PoolReason.LIMIT, not row.autoscaler, row.name))


def _row(pool: Pool, pools: Pools) -> PoolRow:
    state, why = _state(pool, pools)
    return PoolRow(
        id=pool.id,
        name=pool.name,
        autoscaler=pool.autoscaler.title.removeprefix("the ") if pool.autoscaler else "",
        nodes=pool.nodes.bit_count() + pool.unmatched_nodes,
        ready=(pool.nodes & ~pools.state.down).bit_count() + pool.unmatched_nodes,
        limits=tuple(LimitRow(*limit) for limit in pool.limits),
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

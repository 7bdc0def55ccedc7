"""Every pool of a cluster, and what could not be read of them."""

from collections.abc import Iterator
from copy import copy
from datetime import datetime
from functools import cached_property

from bot.model import kinds
from bot.model.kinds import AnyKind, Availability
from bot.model.nodes import AKS_POOL, ALL_POOL_LABELS, GKE_POOL, NODE_POOL
from bot.model.quantity import Amounts
from bot.model.text import Phrase, say
from bot.pools.autoscalers import CLUSTER_AUTOSCALER, KARPENTER, find_autoscaler
from bot.pools.daemons import daemon_requests
from bot.pools.karpenter import karpenter_pools
from bot.pools.losses import Loss, find_losses
from bot.pools.node_groups import node_group_pools
from bot.pools.pool import Pool
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.state import SchedulerState

_WHY_UNREAD = {
    Availability.FORBIDDEN: "reading {what} is forbidden",
    Availability.NOT_IN_DUMP: "the dump lacks {what}",
    Availability.OTHER_VERSION: "the API version of {what} is not known",
    Availability.FAILING: "the API server does not send {what}",
    Availability.LOADING: "the bot has yet to read {what}",
}


class Pools:
    """For one state of the cluster, at one time. Nothing is read until it is asked for."""

    def __init__(self, state: SchedulerState, now: datetime) -> None:
        self.state = state
        self.now = state.snapshot.stale_since or now  # nothing is overdue just because we cannot see it
        self._daemon_requests: dict[Pool, Amounts] = {}

    @cached_property
    def autoscaled(self) -> list[Pool]:
        pools: list[Pool] = []
        if self.state.snapshot.knows(kinds.NODE):
            pools += karpenter_pools(self.state, self.now)
            if not self._is_malformed(kinds.NODE_GROUPS):  # else what is held of it is out of date
                pools += node_group_pools(self.state, self.now)
        return pools

    @property
    def may_grow(self) -> bool:
        """Whether some autoscaler runs here, or seems to."""
        return bool(self.autoscaled or self.unread)

    @cached_property
    def by_hand(self) -> NodeSet:
        """The nodes of no pool that is known to have an autoscaler."""
        return self.state.all_nodes & ~union(pool.nodes for pool in self.autoscaled)

    @cached_property
    def losses(self) -> list[Loss]:
        return find_losses(self.state.snapshot)

    def autoscaled_named(self, name: str) -> Pool | None:
        return next((pool for pool in self.autoscaled if pool.name == name), None)

    @property
    def all(self) -> list[Pool]:
        return [*self.autoscaled, *self._labelled()]

    def _labelled(self) -> Iterator[Pool]:
        """The other pools: nodes that share a pool label."""
        rest = self.by_hand
        for key in ALL_POOL_LABELS:
            if rest & self.state.having(key):
                for name, nodes in self.state.domains(key).items():
                    if nodes & rest:
                        yield Pool(name, name, nodes & rest)
                rest &= ~self.state.having(key)

    def forecast(self, pools: list[Pool], state: SchedulerState) -> "Pools":
        """With these in place of the autoscaled ones, and with the daemons that a simulated state has."""
        other = copy(self)
        other.autoscaled = pools
        other._daemon_requests = {pool: daemon_requests(pool, state) for pool in pools}
        return other

    def autoscaled_pool_of(self, at: int) -> Pool | None:
        return next((pool for pool in self.autoscaled if pool.nodes >> at & 1), None)

    def daemon_requests(self, pool: Pool) -> Amounts:
        if pool not in self._daemon_requests:
            self._daemon_requests[pool] = daemon_requests(pool, self.state)
        return self._daemon_requests[pool]

    @cached_property
    def unread(self) -> dict[str, Phrase]:
        """For each autoscaler that seems to run here, but whose pools are not all in view: why they are not."""
        unread = {}
        snapshot = self.state.snapshot
        is_installed = snapshot.availability(kinds.NODE_POOL) != Availability.NOT_IN_DUMP
        has_karpenter = is_installed or self.state.having(NODE_POOL) or snapshot.knows(kinds.NODE_CLAIM)
        if has_karpenter and (why := self._why_unread(kinds.NODE_POOL) or self._why_claims_are_unread()):
            unread[KARPENTER] = why
        why = self._why_unread(kinds.NODE_GROUPS)
        if why and (self._is_malformed(kinds.NODE_GROUPS) or self._may_have_cluster_autoscaler()):
            unread[CLUSTER_AUTOSCALER] = why
        return unread

    def _why_claims_are_unread(self) -> Phrase | None:
        """A dump of a cluster whose pools are all empty has none."""
        snapshot = self.state.snapshot
        if snapshot.availability(kinds.NODE_CLAIM) == Availability.NOT_IN_DUMP and not self.state.having(NODE_POOL):
            return None
        return self._why_unread(kinds.NODE_CLAIM)

    def _may_have_cluster_autoscaler(self) -> bool:
        """GKE and AKS run it out of sight."""
        if self.state.having(GKE_POOL) or self.state.having(AKS_POOL):
            return True
        return find_autoscaler(CLUSTER_AUTOSCALER, self.state.snapshot).logs is not None

    def _why_unread(self, kind: AnyKind) -> Phrase | None:
        what = f"the ConfigMap {kind.only[1]}" if kind.only else kind.resource
        if self._is_malformed(kind):
            return say("some of {what} could not be read", what=what)
        words = _WHY_UNREAD.get(self.state.snapshot.availability(kind))
        return say(words, what=what) if words else None

    def _is_malformed(self, kind: AnyKind) -> bool:
        return any(skipped.kind == kind.name for skipped in self.state.snapshot.skipped)

"""A pod's verdict from every pool, and the one that tells most about why it has no node."""

from datetime import datetime, timedelta
from enum import IntEnum, auto

from bot.model.findings import PoolReason
from bot.model.karpenter import pool_of_claim
from bot.pools import refusals
from bot.pools.all_pools import Pools
from bot.pools.conflicts import Conflict, Demands, LabelConflict, TaintConflict
from bot.pools.pool import JOINS_WITHIN
from bot.pools.verdict import Judge, Verdict
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.replay import Replay
from bot.signals.autoscaler import AutoscalerEvents

_REACTS_WITHIN = timedelta(minutes=2)  # an autoscaler looks at Pending pods every few seconds
_REPEATS_WITHIN = timedelta(minutes=11)  # and says at least every five minutes that it still cannot help
_MOST_TELLING_FIRST = (
    PoolReason.LAUNCHING,
    PoolReason.NOT_JOINING,
    PoolReason.NO_CAPACITY,
    PoolReason.IDLE,
    PoolReason.NOT_READY,
    PoolReason.LIMIT,
    PoolReason.TOO_LARGE,
    PoolReason.INCOMPATIBLE,
)


class _Tier(IntEnum):
    """Which pool leads. Within a tier, the workload's own does, so that one that was retired long ago does not."""

    LAUNCHING = auto()
    ABOUT_TO = auto()
    FAILING = auto()
    BLOCKED = auto()
    UNEXPLAINED = auto()
    TOO_SMALL = auto()
    MAY_SUIT = auto()
    UNSUITED = auto()


class Outlook:
    """For example, `Outlook(replay, pools).lead.reason` is `limit` where the pod's own pool may grow no further."""

    def __init__(self, replay: Replay, pools: Pools, in_use: NodeSet = 0) -> None:
        """`in_use` is where the rest of the pod's workload runs."""
        self.pod = replay.pod
        self.demands = Demands(replay)
        self.events = AutoscalerEvents(pools.state.snapshot.events_of_pod(self.pod), pools.state.snapshot)
        self._pools = pools
        self._in_use = in_use
        judge = Judge(self.demands, self.events, pools)
        from_objects = [judge.verdict(pool) for pool in pools.autoscaled]
        self.verdicts = [self._with_refusal(verdict, from_objects) for verdict in from_objects]
        self.lead, *self.others = sorted(self.verdicts, key=self._order)

    @property
    def is_fresh(self) -> bool:
        """Whether the pod is so new that an autoscaler may not have got to it."""
        return self.pod.created is not None and self._pools.now - self.pod.created < _REACTS_WITHIN

    @property
    def are_all_kept_for_others(self) -> bool:
        """Whether even the nearest pool is set aside by a taint, and the pod shows no wish to go there."""
        is_tainted = any(isinstance(conflict, TaintConflict) for conflict in self.lead.conflicts)
        return is_tainted and not self.demands.selects(self.lead.pool)

    @property
    def awaits_unknown_pool(self) -> bool:
        """Whether a node was lately asked for from a pool that is not in view, as when GKE makes a new one."""
        latest = self.events.scale_ups[:1]
        if not latest or self._pools.now - latest[0].last > JOINS_WITHIN:
            return False
        name = pool_of_claim(latest[0].name) if latest[0].by_karpenter else latest[0].name
        is_withdrawn = self.events.refusal(by_karpenter=latest[0].by_karpenter) is not None
        return not is_withdrawn and all(pool.id != name for pool in self._pools.autoscaled)

    def first_attempt(self, launched: datetime) -> datetime:
        """A fresh claim does not start the wait anew."""
        return min([launched, *(scale_up.first for scale_up in self.events.scale_ups)])

    def _with_refusal(self, verdict: Verdict, all_verdicts: list[Verdict]) -> Verdict:
        is_karpenters = verdict.pool.node_pool is not None
        refusal = self.events.refusal(by_karpenter=is_karpenters)
        if verdict.reason != PoolReason.IDLE or verdict.trouble or not refusal:
            return verdict
        if self._pools.now - refusal.last > _REPEATS_WITHIN:
            return verdict
        if is_karpenters:
            return refusals.by_karpenter(verdict, refusal.message, self.pod)
        return refusals.by_cluster_autoscaler(verdict, refusal.message, others=all_verdicts, demands=self.demands)

    def _order(self, verdict: Verdict) -> tuple[int, ...]:
        is_own = bool(verdict.pool.nodes & self._in_use) or self.demands.selects(verdict.pool)
        distance = sum(self._distance(conflict, verdict) for conflict in verdict.conflicts)
        is_unused = verdict.reason.is_meant_for_pod and not verdict.pool.nodes
        by_reason = _MOST_TELLING_FIRST.index(verdict.reason)
        return (
            self._tier(verdict),
            not is_own,
            is_unused,
            by_reason,
            distance,
            not self._is_named_like_selector(verdict),
        )

    def _tier(self, verdict: Verdict) -> _Tier:
        if not verdict.reason.is_meant_for_pod:
            return _Tier.TOO_SMALL if verdict.reason == PoolReason.TOO_LARGE else _Tier.UNSUITED
        if not verdict.is_sure:
            return _Tier.MAY_SUIT
        if verdict.reason == PoolReason.LAUNCHING:
            return _Tier.LAUNCHING
        if verdict.reason == PoolReason.IDLE and not verdict.trouble:
            return _Tier.ABOUT_TO if self.is_fresh else _Tier.UNEXPLAINED
        return _Tier.FAILING if verdict.reason.state == "failed" else _Tier.BLOCKED

    def _distance(self, conflict: Conflict, verdict: Verdict) -> int:
        """A pool that lacks only a zone is nearer than one with other labels, and that than one kept for others."""
        if isinstance(conflict, LabelConflict):
            return 1 if conflict.is_about_zone else 3
        if isinstance(conflict, TaintConflict):
            return 1 if self.demands.selects(verdict.pool) else 4
        return 5

    def _is_named_like_selector(self, verdict: Verdict) -> bool:
        return any(value and value in verdict.pool.name for value in self.pod.spec.node_selector.values())

"""A pod's verdict from every pool, and the one that tells most about why it has no node."""

from datetime import datetime, timedelta
from enum import IntEnum, auto

from bot.model.findings import PoolReason
from bot.model.karpenter import pool_of_claim
from bot.model.nodes import ZONE
from bot.model.requirements import LabelValues
from bot.model.slips import meant_by
from bot.pools import refusals
from bot.pools.all_pools import Pools
from bot.pools.conflicts import Conflict, Demands, LabelConflict, TaintConflict
from bot.pools.pool import JOINS_WITHIN, Pool
from bot.pools.verdict import Judge, Verdict
from bot.scheduling.filters.node_affinity import matching_nodes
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
    NEAR_MISS = auto()
    MAY_SUIT = auto()
    UNSUITED = auto()
    NO_SIGN = auto()  # nothing shows it to suit, and something speaks against it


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

    def first_attempt(self, launched: datetime | None) -> datetime:
        """A fresh claim does not start the wait anew."""
        return min([launched or self._pools.now, *(scale_up.first for scale_up in self.events.scale_ups)])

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
        distance = sum(self._distance(conflict, verdict) for conflict in verdict.conflicts)
        is_unused = verdict.reason.is_meant_for_pod and not verdict.pool.nodes
        by_reason = _MOST_TELLING_FIRST.index(verdict.reason)
        return (
            self._tier(verdict),
            not self._is_own(verdict),
            _is_stopped(verdict),
            is_unused,
            by_reason,
            distance,
            not self._is_named_like_selector(verdict),
        )

    def _tier(self, verdict: Verdict) -> _Tier:
        if verdict.reason == PoolReason.TOO_LARGE:
            return _Tier.TOO_SMALL
        if not verdict.reason.is_meant_for_pod:
            return _Tier.NEAR_MISS if self._is_near_miss(verdict) else _Tier.UNSUITED
        if not verdict.is_sure:
            return _Tier.MAY_SUIT if self._may_suit(verdict) else _Tier.NO_SIGN
        if verdict.reason == PoolReason.LAUNCHING:
            return _Tier.LAUNCHING
        if verdict.reason == PoolReason.IDLE and not verdict.trouble:
            return _Tier.ABOUT_TO if self.is_fresh else _Tier.UNEXPLAINED
        return _Tier.FAILING if verdict.reason.state == "failed" else _Tier.BLOCKED

    def _is_own(self, verdict: Verdict) -> bool:
        """That a pool has the pod's devices does not make it so, if the pod selects other labels."""
        pool = verdict.pool
        asks_for_others = any(isinstance(each, LabelConflict) and not each.is_about_zone for each in verdict.conflicts)
        selects = self.demands.selects_by_label if asks_for_others else self.demands.selects
        return bool(pool.nodes & self._in_use) or selects(pool)

    def _is_near_miss(self, verdict: Verdict) -> bool:
        """The pod is meant for the pool, or would be but for a slip, and one thing keeps it out."""
        match verdict.conflicts:
            case [LabelConflict() as conflict] if conflict.is_about_zone:
                unsure = (other.pool for other in self.verdicts if not other.is_sure)
                return self._is_own(verdict) and not any(_may_be_in(pool, conflict.wanted) for pool in unsure)
            case [LabelConflict(_, wanted, offered)]:
                is_slip = any(meant_by(value, offered.only or ()) for value in wanted.only or ())
                return is_slip or self.demands.selects_by_label(verdict.pool)
            case [_]:
                return self._is_own(verdict)
        return False

    def _may_suit(self, verdict: Verdict) -> bool:
        """Nodes that cannot be told to be a group's are still among those of no known pool."""
        pool, state = verdict.pool, self._pools.state
        if _is_stopped(verdict) and not all(map(_is_stopped, self.verdicts)):
            return False
        return not pool.unmatched_nodes or bool(self._pools.by_hand & matching_nodes(self.pod.spec, state))

    def _distance(self, conflict: Conflict, verdict: Verdict) -> int:
        """A pool that lacks only a zone is nearer than one with other labels, and that than one kept for others."""
        if isinstance(conflict, LabelConflict):
            return 1 if conflict.is_about_zone else 3
        if isinstance(conflict, TaintConflict):
            return 1 if self.demands.selects(verdict.pool) else 4
        return 5

    def _is_named_like_selector(self, verdict: Verdict) -> bool:
        return any(value and value in verdict.pool.name for value in self.pod.spec.node_selector.values())


def _may_be_in(pool: Pool, zones: LabelValues) -> bool:
    """For a group that is empty, by its known zone or by how its name ends: `workers-1c` for eu-west-1c."""
    return ZONE in pool.requirements or any(pool.name.endswith(zone[-1:]) for zone in zones.only or ())


def _is_stopped(verdict: Verdict) -> bool:
    return verdict.pool.autoscaler is not None and verdict.pool.autoscaler.fault is not None

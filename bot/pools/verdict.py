"""Judges one pod against one pool, from the objects: events expire, and often tell of another pool."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.model import kinds
from bot.model.duration import parse_duration
from bot.model.findings import PoolReason
from bot.model.karpenter import pool_of_claim
from bot.model.meta import SCALE_UP_DELAY
from bot.model.pods import Pod
from bot.model.quantity import PODS, Amounts
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Phrase, Since, Span, joined, listing, say
from bot.pools.all_pools import Pools
from bot.pools.conflicts import Conflict, Demands, NoDevice, match
from bot.pools.pool import JOINS_WITHIN, NODES, Launch, LaunchStage, Pool, PoolLimit, Trouble
from bot.pools.sizes import NodeSizes, Shortfall, limit_clause
from bot.pools.troubles import never_register
from bot.scheduling.node_sets import positions
from bot.signals.autoscaler import AutoscalerEvents, ScaleUp, says_too_small

# A pod that has waited longer than this has been through an earlier attempt.
_ONE_ATTEMPT = timedelta(minutes=5)


class Verdict(NamedTuple):
    pool: Pool
    reason: PoolReason
    why: Phrase  # a clause that names the pool
    sizes: NodeSizes
    is_sure: bool = True  # false for an empty node group, unless something shows that it suits the pod
    evidence: tuple[Phrase, ...] = ()
    # At most one of these holds the details.
    conflicts: tuple[Conflict, ...] = ()
    shortfall: Shortfall | None = None
    limits: tuple[PoolLimit, ...] = ()
    trouble: Trouble | None = None
    launch: Launch | None = None

    def troubled(self, trouble: Trouble) -> "Verdict":
        return self._replace(reason=trouble.reason, why=trouble.what, evidence=trouble.evidence, trouble=trouble)

    def limited(self, limits: list[PoolLimit]) -> "Verdict":
        why = limit_clause(self.pool, limits[0], self.sizes.least_capacity(limits[0].resource))
        return self._replace(reason=PoolReason.LIMIT, why=why, limits=tuple(limits))


class Judge:
    def __init__(self, demands: Demands, events: AutoscalerEvents, pools: Pools) -> None:
        self._demands = demands
        self._pod = demands.pod
        self._events = events
        self._scale_ups = events.scale_ups
        self._pools = pools
        self._created = self._pod.created or pools.now

    def verdict(self, pool: Pool) -> Verdict:
        verdict = self._suitability(pool)
        if verdict.trouble and verdict.trouble.is_stock_out and (narrowed := self._demands.narrowing(pool)):
            words = "let the pod take other zones or machine types than {labels}: {pool} allows more"
            advice = say(words, labels=listing(Code(str(rule)) for rule in narrowed), pool=pool.title)
            return verdict.troubled(verdict.trouble._replace(advice=advice, actor="team"))
        return verdict

    def _suitability(self, pool: Pool) -> Verdict:
        conflicts, requirements = match(self._demands, pool)
        sizes = NodeSizes(self._pod, pool, requirements, self._pools.daemon_requests(pool))
        is_sure = pool.is_described or bool(self._asked_of(pool)) or self._demands.selects(pool)
        allowed = "the rules of {pool} allow the pod" if is_sure else "{pool} may suit the pod"
        verdict = Verdict(pool, PoolReason.IDLE, say(allowed, pool=pool.title), sizes, is_sure)

        if unadvertised := _devices_not_advertised(pool, conflicts, is_promised=bool(self._asked_of(pool))):
            if not pool.launches or self._has_old_node(pool):  # a new node takes a while to
                return verdict.troubled(unadvertised)
        elif conflicts:
            why = say("{clauses}", clauses=joined((conflict.clause(pool) for conflict in conflicts[:2]), "; "))
            return verdict._replace(reason=PoolReason.INCOMPATIBLE, why=why, is_sure=True, conflicts=conflicts)
        if shortfall := sizes.shortfall():
            return verdict._replace(reason=PoolReason.TOO_LARGE, why=shortfall.clause(pool), shortfall=shortfall)
        if passed_over := self._priority_too_low(pool):
            return verdict._replace(is_sure=True).troubled(passed_over)
        return self._growth(verdict)

    def _growth(self, verdict: Verdict) -> Verdict:
        """Whether a pool that suits the pod is adding a node, or what keeps it from doing so."""
        pool = verdict.pool
        if pool.autoscaler and pool.autoscaler.fault:
            evidence = (*pool.autoscaler.fault.evidence, say("Otherwise {allowed}.", allowed=verdict.why))
            return verdict.troubled(pool.autoscaler.fault._replace(evidence=evidence))
        if launch := self._launch_for_pod(pool):  # it counts towards the limit, so it is looked at first
            return self._on_launch(verdict, launch)
        if pool.trouble:
            return verdict.troubled(pool.trouble)
        if limits := verdict.sizes.limits_in_the_way():
            return verdict.limited(limits)
        if failure := self._failure_that_bears(pool, LaunchStage.REQUESTED):
            return verdict.troubled(failure)
        if delay := self._asks_for_delay(pool):
            return verdict._replace(is_sure=True).troubled(delay)
        return verdict

    def _has_old_node(self, pool: Pool) -> bool:
        births = (self._pools.state.nodes[at].metadata.creation_timestamp for at in positions(pool.nodes))
        return any(self._pools.now - birth >= JOINS_WITHIN for birth in filter(None, births))

    def _asks_for_delay(self, pool: Pool) -> Trouble | None:
        """The cluster autoscaler passes over such a pod without a word, and over a value that it cannot read."""
        written = self._pod.shape.annotations.scale_up_delay
        try:
            left = self._created + parse_duration(written) - self._pools.now
        except ValueError:
            return None
        if pool.node_pool or left <= timedelta() or written.endswith(("d", "w")):
            return None
        words = "the pod's annotation {annotation} has the cluster autoscaler pass over it for {left} more"
        what = say(words, annotation=Code(f"{SCALE_UP_DELAY}: {written}"), left=Span(left.total_seconds()))
        advice = say("if it should not wait, remove that annotation from the pod and from its template")
        return Trouble(PoolReason.IDLE, what, advice, actor="team", pod_annotation=SCALE_UP_DELAY)

    def _priority_too_low(self, pool: Pool) -> Trouble | None:
        autoscaler, priority = pool.autoscaler, self._pod.spec.priority
        if autoscaler is None or autoscaler.lowest_priority is None or priority >= autoscaler.lowest_priority:
            return None
        words = "{autoscaler} adds none for a pod with a priority below {lowest}, and it has {priority}"
        what = say(words, autoscaler=autoscaler.title, lowest=autoscaler.lowest_priority, priority=priority)
        advice = say("give it a higher {field}, if it is worth a node", field=Code("priorityClassName"))
        return Trouble(PoolReason.IDLE, what, advice, actor="team")

    def _asked_of(self, pool: Pool) -> list[ScaleUp]:
        return asked_of(pool, self._scale_ups)

    def _launch_for_pod(self, pool: Pool) -> Launch | None:
        """The one that the pod was promised. Else the best that could hold it, since a claim does not name its pods."""
        promised = [scale_up.name for scale_up in self._asked_of(pool)[:1]]
        launches = [launch for launch in pool.launches if self._may_be_for_pod(launch, pool)]
        launches.sort(key=lambda launch: (launch.name not in promised, launch.trouble is not None, launch.since))
        return next((launch for launch in launches if launch.name in promised or self._could_hold(pool, launch)), None)

    def _may_be_for_pod(self, launch: Launch, pool: Pool) -> bool:
        """Not if the autoscaler has refused the pod since, or has chosen another pool over an empty one."""
        if self._scale_ups and not pool.is_described and not self._asked_of(pool):
            return False
        refusal = self._events.refusal(by_karpenter=pool.node_pool is not None)
        return bool(launch.trouble or not refusal or (launch.since and refusal.last < launch.since))

    def _could_hold(self, pool: Pool, launch: Launch) -> bool:
        if launch.room is not None:
            requests = self._pod.requests
            if any(amount > launch.room.get(name, 0) for name, amount in requests.items() if name != PODS):
                return False
        return not match(self._demands, pool, launch.labels).conflicts

    def _on_launch(self, verdict: Verdict, launch: Launch) -> Verdict:
        pool = verdict.pool
        trouble = launch.trouble or self._failure_that_bears(pool, launch.stage) or self._earlier_attempts(pool, launch)
        if trouble is None:
            count = pool.arriving.get(NODES, 1)
            why = say("{pool} is adding {count}", pool=pool.title, count=count if count > 1 else "one")
            return verdict._replace(reason=PoolReason.LAUNCHING, why=why, launch=launch)
        if launch.trouble is None and launch.since:
            again = say("Another was asked for {time} ago, and will likely fare the same.", time=Since(launch.since))
            trouble = trouble._replace(evidence=(*trouble.evidence, again))
        return verdict.troubled(trouble)

    def _failure_that_bears(self, pool: Pool, stage: LaunchStage) -> Trouble | None:
        """One that has happened while this pod waited, and that the present launch has not got past."""
        for failure in pool.failures:
            past_it = LaunchStage.REGISTERED if failure.reason == PoolReason.NOT_JOINING else LaunchStage.LAUNCHED
            if stage < past_it and self._has_met(failure, pool):
                return failure
        return None

    def _has_met(self, failure: Trouble, pool: Pool) -> bool:
        if failure.at is None:  # time in which Karpenter would not try is no time spent on failed launches
            refused = self._events.last_refused_by_karpenter if pool.node_pool else None
            return self._pools.now - (refused or self._created) > _ONE_ATTEMPT
        promised = {scale_up.name for scale_up in self._asked_of(pool)}
        if failure.claims and promised:
            return not failure.claims.isdisjoint(promised)
        refusal = self._events.refusal(by_karpenter=True)
        has_own_reason = failure.claims and refusal and says_too_small(refusal.message)
        return failure.at >= self._created and not has_own_reason

    def _earlier_attempts(self, pool: Pool, launch: Launch) -> Trouble | None:
        """A retry looks like a fresh launch, and only the pod's own events tell how long it has been promised one."""
        if launch.stage == LaunchStage.REGISTERED:
            return None
        return self._replaced_claims(pool, launch.since or self._pools.now) if pool.node_pool else self._overdue(pool)

    def _overdue(self, pool: Pool) -> Trouble | None:
        """Any node that has come since shows that the group works, though other pods took it."""
        first = min((scale_up.first for scale_up in self._asked_of(pool)), default=None)
        if (
            first is None
            or pool.unmatched_nodes
            or self._pools.now - max(first, pool.last_joined or first) < JOINS_WITHIN
        ):
            return None
        waited = say("The first was asked for {time} ago, and none has come into service.", time=Since(first))
        return never_register(pool.title, waited)

    def _replaced_claims(self, pool: Pool, launched: datetime) -> Trouble | None:
        snapshot = self._pools.state.snapshot
        timed_out = set()
        for scale_up in self._asked_of(pool):
            is_gone = snapshot.lacks(kinds.NODE_CLAIM, scale_up.name)
            if is_gone and launched - scale_up.first > JOINS_WITHIN and scale_up.last - scale_up.first > _ONE_ATTEMPT:
                timed_out.add(scale_up.name)
        if not timed_out:
            return None
        gone = say("{count} for this pod timed out.", count=Count(len(timed_out), "earlier NodeClaim"))
        return never_register(pool.title, gone)


def arriving_for(pods: Iterable[Pod], pool: Pool, snapshot: Snapshot) -> Amounts:
    """The nodes that are on their way, if they were asked for for some of these pods."""
    for pod in pods if pool.arriving else ():
        if asked_of(pool, AutoscalerEvents(snapshot.events_of_pod(pod), snapshot).scale_ups):
            return pool.arriving
    return {}


def asked_of(pool: Pool, scale_ups: Iterable[ScaleUp]) -> list[ScaleUp]:
    return [each for each in scale_ups if (pool_of_claim(each.name) if pool.node_pool else each.name) == pool.id]


def _devices_not_advertised(pool: Pool, conflicts: tuple[Conflict, ...], *, is_promised: bool) -> Trouble | None:
    """For a node group whose nodes offer no GPU, though their marks, or the autoscaler's choice, promise one."""
    match conflicts:
        case [NoDevice(resource)] if pool.node_pool is None and resource.endswith("/gpu"):
            has_label = any(key.endswith("accelerator") for key in pool.requirements)
            if is_promised or has_label or any(taint.key == resource for taint in pool.taints):
                what = say("the nodes of {pool} do not advertise {gpu}", pool=pool.title, gpu=Code(resource))
                advice = say("run the driver and the device plugin for {gpu} on them", gpu=Code(resource))
                return Trouble(PoolReason.NOT_JOINING, what, advice)
    return None

"""How far each autoscaler's pool could grow for the pods of some nodes that are lost or drained."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from bot.fixes.new_nodes import capacity_of
from bot.fixes.pools import raise_limits
from bot.model.findings import PoolReason
from bot.model.nodes import ZONE
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import add_to
from bot.model.requirements import LabelValues, Requirements
from bot.model.selectors import Requirement
from bot.model.text import Count, say
from bot.pools.all_pools import Pools
from bot.pools.conflicts import Demands, match
from bot.pools.outlook import Outlook
from bot.pools.pool import NODES, Pool
from bot.pools.stand_ins import machine_for, stand_ins
from bot.pools.verdict import Verdict
from bot.scheduling.changes import AddNodes
from bot.scheduling.node_sets import positions
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.replay import Replay
from bot.simulation.evacuation import Outage

_MAY_GROW = (PoolReason.IDLE, PoolReason.LAUNCHING, PoolReason.LIMIT)  # limits are judged here, for all pods together
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


class AblePool(NamedTuple):
    """It would add a node for a pod, its limits aside."""

    verdict: Verdict
    requirements: Requirements  # of such a node


class OutagePools:
    def __init__(self, pools: Pools, outage: Outage) -> None:
        self._pools = pools
        self._outage = outage
        self._after_outage = {pool: self._with_limits_after_outage(pool) for pool in pools.autoscaled}

    def able(self, replay: Replay) -> list[AblePool]:
        if not self._pools.autoscaled:
            return []
        outlook = Outlook(replay, self._pools)
        if outlook.demands.rule_out_new_nodes:
            return []
        able = []
        for verdict in outlook.verdicts:
            is_willing = verdict.reason in _MAY_GROW and verdict.is_sure and not verdict.trouble
            requirements = self._outside_outage(verdict.pool, outlook.demands)
            if is_willing and verdict.pool.is_well and requirements is not None:
                able.append(AblePool(verdict, requirements))
        return able

    def stand_ins(self, able: AblePool, pod: Pod) -> Iterator[NodeTemplate]:
        """Only Karpenter, or a pool that is empty, makes a node that is unlike any of today's."""
        pool = able.verdict.pool
        if pod.spec.resource_claims or (pool.nodes and pool.node_pool is None):  # pools do not list their devices
            return
        if machine := machine_for(pod, pool, able.verdict.sizes, self._pools.daemon_requests(pool)):
            yield from stand_ins(machine, pool, able.requirements, self._pools.state)

    def has_room(self, pool: Pool, nodes: Counter[NodeTemplate]) -> bool:
        return self._raised_limits(pool, nodes) is None

    def step(self, pool: Pool, nodes: Counter[NodeTemplate]) -> Proposal:
        assert pool.autoscaler is not None
        amount = Count(nodes.total(), "node")
        words = "let {autoscaler} add about {amount} to {pool}"
        text = say(words, autoscaler=pool.autoscaler.title, amount=amount, pool=pool.title)
        step = self._raised_limits(pool, nodes) or Proposal(text, idea=Idea.LET_GROW)
        return step.with_cost(say("That counts on the cloud to have the machines in stock."))

    def _raised_limits(self, pool: Pool, nodes: Counter[NodeTemplate]) -> Proposal | None:
        capacity = capacity_of(AddNodes(template, count) for template, count in nodes.items())
        return raise_limits(self._after_outage[pool], capacity)

    def _with_limits_after_outage(self, pool: Pool) -> Pool:
        """A drained node still counts against its pool's limits. A lost one does not."""
        if self._outage.is_drain:
            return pool
        freed: dict[str, int] = {}
        for at in positions(pool.nodes & self._outage.nodes):
            add_to(freed, {**self._pools.state.nodes[at].capacity, NODES: 1})
        limits = (limit._replace(used=max(0, limit.used - freed.get(limit.resource, 0))) for limit in pool.limits)
        return replace(pool, limits=tuple(limits))

    def _outside_outage(self, pool: Pool, demands: Demands) -> Requirements | None:
        """Of a node for the pod that is not in the zone, or the pool, that is lost. None if there can be none."""
        allowed = dict(match(demands, pool).requirements)
        if self._outage.is_drain:
            return allowed
        if pool.subnet_zones:
            allowed[ZONE] = allowed.get(ZONE, pool.values_of(ZONE)) & LabelValues.one_of(pool.subnet_zones)
        for selector in self._outage.selectors:
            for rule in selector:
                key = pool.aliases.get(rule.key, rule.key)
                outside = LabelValues.of(Requirement(key, _OPPOSITES[rule.operator], rule.values))
                outside &= allowed.get(key, pool.values_of(key))
                if not outside.is_impossible:
                    allowed[key] = outside
                    break
            else:
                return None
        return allowed

"""Where the next node for a pod comes from: which pools can be counted on, and in which order they are tried.

Every command that adds nodes asks here. They differ only in their `Sources`, and in whether there is an outage.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.fixes.new_nodes import Addition, capacity_of
from bot.fixes.node_templates import NodeTemplates, OfferedNode, would_take, zone_of
from bot.fixes.node_traits import traits_of
from bot.model.findings import PoolReason
from bot.model.nodes import ZONE
from bot.model.pods import Pod
from bot.model.quantity import add_to
from bot.model.requirements import LabelValues, Requirements
from bot.model.selectors import Requirement
from bot.model.text import Phrase, say
from bot.pools.all_pools import Pools
from bot.pools.conflicts import Demands, match
from bot.pools.daemons import daemon_requests
from bot.pools.outlook import Outlook
from bot.pools.pool import Pool
from bot.pools.sizes import limit_clause
from bot.pools.stand_ins import machine_for, sharing_a_node, stand_ins
from bot.pools.verdict import Verdict, arriving_for
from bot.scheduling.changes import AddNodes
from bot.scheduling.filters.volume_restrictions import nodes_holding_claims
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.simulation.evacuation import Outage
from bot.simulation.queue import competes_only_for_room

_NO_OUTAGE = Outage(0)
_MAY_GROW = (PoolReason.IDLE, PoolReason.LAUNCHING, PoolReason.LIMIT)  # limits are judged here, for all pods together
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


class Sources(NamedTuple):
    """Where nodes may come from. They are tried in this order."""

    autoscalers: bool = False  # within their pools' limits
    raised_limits: bool = False
    like: NodeSet = 0  # more of these nodes can be had for the asking


def anywhere(pools: Pools) -> Sources:
    return Sources(autoscalers=True, raised_limits=True, like=pools.by_hand)


def may_use_new_node(pod: Pod, state: Overlay) -> bool:
    return not (pod.tied_to_node or pod.spec.scheduling_gates or any(nodes_holding_claims(pod, state)))


class NodeSupply:
    """What it has given is held by the state, so it serves a simulation and all its forks. For example:

    if node := supply.next_node(pod, state, anywhere(pools)):
        AddNodes(node.template).edit_cluster(state)
    steps = [addition.step(index, at_least=False) for addition in supply.additions(state)]
    """

    def __init__(
        self, pools: Pools, templates: NodeTemplates | None, outage: Outage = _NO_OUTAGE, *, stuck: Sequence[Pod] = ()
    ) -> None:
        """Without `templates`, a node is modelled on the state at hand, with any daemons that it has gained.

        Nodes that are on their way for the `stuck` pods are among those that it gives, so they count only once.
        """
        self._stuck = stuck
        self._pools = pools
        self._templates = templates
        self._outage = outage
        self._asked: dict[NodeTemplate, list[OfferedNode]] = {}
        self._last: dict[Hashable, tuple[OfferedNode, bool]] = {}  # with whether it had to keep to its pool's limits
        self._after_outage: dict[Pool, Pool] = {}
        self.stopped_autoscalers: Collection[str] = ()
        self.refusals: dict[str, Phrase] = {}  # by pool: why it gave no node, when it last gave none

    def next_node(
        self, pod: Pod, state: Overlay, sources: Sources, *, in_use: NodeSet = 0, waiting: Collection[Pod] = ()
    ) -> OfferedNode | None:
        """None if no node would help, or none can be had.

        `in_use` is where the pod's workload runs. Karpenter sizes the node for the others that are `waiting` too.
        """
        likeness = pod.shape.needs, pod.namespace, pod.shape.owner, sources
        last = self._last.get(likeness)
        if last and self._is_right_size(last[0], pod, waiting) and self._serves_again(*last, pod, state):
            return last[0]
        replay = Replay(pod, state)
        if replay.fits or any(blocker.blocks_every_node for blocker in replay.blockers):
            return None
        for node, keeps_limits in self._offers(replay, sources, in_use, waiting):
            if keeps_limits and node.autoscaled and (limit := self._limit_in_the_way(node, state)):
                self.refusals[node.autoscaled.id] = limit
                continue
            self._last[likeness] = node._replace(sized_for=len(waiting)), keeps_limits
            self._asked.setdefault(node.template, []).append(node)
            return node
        return None

    def able_pools(self, replay: Replay) -> Iterator[tuple[Verdict, Requirements]]:
        """Those that would add a node for the pod, their limits aside, each with what such a node could be."""
        if not self._pools.autoscaled or replay.pod.spec.resource_claims:  # pools do not list their devices
            return
        outlook = Outlook(replay, self._pools)
        for verdict in () if outlook.demands.rule_out_new_nodes else outlook.verdicts:
            if doubt := self._doubt(verdict):
                self.refusals[verdict.pool.id] = doubt
            elif (requirements := self._outside_outage(verdict.pool, outlook.demands)) is not None:
                yield verdict, requirements

    def additions(
        self, state: Overlay, among: Iterable[int] | None = None, *, rivals: Collection[Pod] = ()
    ) -> list[Addition]:
        """By pool, the nodes of a state that came from here. What `rivals` need of them is not asked for."""
        by_pool: dict[Hashable, dict[NodeTemplate, list[int]]] = {}
        for at in state.added_nodes if among is None else among:
            if asked := self._asked.get(state.added_nodes[at]):
                node = asked[0]
                by_pool.setdefault(node.autoscaled or node.peers, {}).setdefault(node.template, []).append(at)
        return [self._addition(added, state, frozenset(rivals)) for added in by_pool.values()]

    def grown(self, pool: Pool, state: Overlay) -> Pool:
        """With the nodes that it was given counted against its limits."""
        given = [AddNodes(node.template, count) for node, count in self._given(state) if node.autoscaled is pool]
        return _with_use(self._without_lost_nodes(pool), capacity_of(given))

    def _addition(self, added: dict[NodeTemplate, list[int]], state: Overlay, rivals: Collection[Pod]) -> Addition:
        traits = {}
        for template, nodes in added.items():
            guests = [pod for at in nodes for pod in state.pods_on(at) if not pod.tied_to_node and pod not in rivals]
            traits[template] = traits_of(self._asked[template], guests, self._pools.state)
        node = self._asked[next(iter(added))][0]
        return Addition(
            autoscaled=self._without_lost_nodes(node.autoscaled) if node.autoscaled else None,
            peers=node.peers,
            added=union(1 << at for nodes in added.values() for at in nodes),
            counts={template: len(nodes) for template, nodes in added.items()},
            traits=traits,
            puts_disk_on_spot=node.puts_disk_on_spot,
        )

    def _given(self, state: Overlay) -> Iterator[tuple[OfferedNode, int]]:
        for template, count in Counter(state.added_nodes.values()).items():
            if template in self._asked:
                yield self._asked[template][0], count

    def _serves_again(self, node: OfferedNode, keeps_limits: bool, pod: Pod, state: Overlay) -> bool:
        """It saves the replays for each pod that is like the last."""
        if node.autoscaled:  # a pod with rules may suit a pool that comes earlier, though the last did not
            return competes_only_for_room(pod) and not (keeps_limits and self._limit_in_the_way(node, state))
        if self._to_balance(state):
            return False
        return competes_only_for_room(pod) or would_take(node.template, pod, state)

    def _is_right_size(self, node: OfferedNode, pod: Pod, waiting: Collection[Pod]) -> bool:
        """One that was sized for a batch is still right while that batch's pods would more than fill it."""
        if not waiting or not (node.autoscaled and node.autoscaled.node_pool):
            return True
        alike = sum(1 for other in waiting if other.shape.needs is pod.shape.needs)
        room = node.template.model.allocatable
        overflows = any(amount * alike > room.get(resource, 0) for resource, amount in pod.requests.items())
        return overflows and len(waiting) < node.sized_for

    def _to_balance(self, state: Overlay) -> Counter[NodeTemplate]:
        """The nodes added by hand, if the advice has to name zones and so should not crowd one."""
        added = Counter({node.template: count for node, count in self._given(state) if not node.autoscaled})
        return added if self._outage.selectors or len(set(map(zone_of, added))) > 1 else Counter()

    def _offers(
        self, replay: Replay, sources: Sources, in_use: NodeSet, waiting: Collection[Pod]
    ) -> Iterator[tuple[OfferedNode, bool]]:
        """Karpenter goes by its weights. Among node groups, and among limits to raise, the workload's own is first."""
        able = list(self.able_pools(replay)) if sources.autoscalers else []
        able.sort(key=lambda each: each[0].pool.node_pool is None and not each[0].pool.nodes & in_use)
        for verdict, requirements in able:
            yield from ((node, True) for node in self._from_pool(verdict, requirements, replay, waiting))
        able.sort(key=lambda each: (not each[0].pool.nodes & in_use, not each[0].pool.nodes))
        for verdict, requirements in able if sources.raised_limits else ():
            yield from ((node, False) for node in self._from_pool(verdict, requirements, replay))
        if sources.like and (node := self._like(sources.like, replay, in_use)):
            outage_keys = {rule.key for selector in self._outage.selectors for rule in selector}
            yield node._replace(keys=node.keys | outage_keys), False

    def _from_pool(
        self, verdict: Verdict, requirements: Requirements, replay: Replay, waiting: Collection[Pod] = ()
    ) -> Iterator[OfferedNode]:
        """One for all that wait, where the pool packs them. Then one like a node that it has, and then its smallest."""
        pool, pod = verdict.pool, replay.pod
        self.refusals[pool.id] = say("no machine that {pool} is known to offer would take the pod", pool=pool.title)
        like = self._like(pool.nodes, replay, in_use=0)
        if waiting and pool.node_pool and not pool.is_static:
            alone = like or next(self._made_for([pod], verdict, requirements, replay), None)
            sharing = sharing_a_node(pod, waiting, alone.template.node(""), replay.state) if alone else []
            if sharing:
                yield from self._made_for(sharing, verdict, requirements, replay)
        if like:
            yield like
        if pool.node_pool or not pool.nodes:
            yield from self._made_for([pod], verdict, requirements, replay)

    def _made_for(
        self, pods: Sequence[Pod], verdict: Verdict, requirements: Requirements, replay: Replay
    ) -> Iterator[OfferedNode]:
        assert isinstance(replay.state, Overlay)
        pool, pod = verdict.pool, replay.pod
        limits = self.grown(pool, replay.state).limits
        machine = machine_for(pods, pool, verdict.sizes, daemon_requests(pool, replay.state), within=limits)
        if machine and self._pools.state.nodes:
            for template in stand_ins(machine, pool, requirements, self._pools.state):
                if would_take(template, pod, replay.state):
                    yield OfferedNode(template, pod, pool.nodes, pool)

    def _like(self, models: NodeSet, replay: Replay, in_use: NodeSet) -> OfferedNode | None:
        """What is lost has no new nodes either. What is drained has them, if nothing else will do."""
        assert isinstance(replay.state, Overlay)
        templates = self._templates or NodeTemplates(replay.state, self._pools)
        added = self._to_balance(replay.state)
        node = templates.choose(replay, models, in_use=in_use, outside=self._outage.selectors, added=added)
        if node is None and self._outage.is_drain and self._outage.selectors:
            return templates.choose(replay, models, in_use=in_use, added=added)
        return node

    def _doubt(self, verdict: Verdict) -> Phrase | None:
        """What keeps a pool from being counted on."""
        pool = verdict.pool
        assert pool.autoscaler is not None
        if verdict.reason not in _MAY_GROW or verdict.trouble:
            return verdict.why
        if not pool.is_well:
            return say("{pool} has lately failed to add a node", pool=pool.title)
        if not verdict.is_sure:
            words = "no node of {pool} is in view, so only the cloud knows whether one would suit the pod"
            return say(words, pool=pool.title)
        if pool.autoscaler.title in self.stopped_autoscalers:
            return say("{autoscaler} would be down itself", autoscaler=pool.autoscaler.title)
        return self._pools.unread.get(pool.autoscaler.title)

    def _limit_in_the_way(self, node: OfferedNode, state: Overlay) -> Phrase | None:
        assert node.autoscaled is not None
        more = capacity_of([AddNodes(node.template)])
        for limit in self.grown(node.autoscaled, state).limits:
            if more.get(limit.resource, 0) > limit.left:
                return limit_clause(node.autoscaled, limit, more.get(limit.resource, 0))
        return None

    def _without_lost_nodes(self, pool: Pool) -> Pool:
        """A drained node still counts against its pool's limits. A lost one does not."""
        if pool not in self._after_outage:
            lost = () if self._outage.is_drain else positions(pool.nodes & self._outage.nodes)
            nodes = self._pools.state.nodes
            freed = capacity_of(AddNodes(NodeTemplate(nodes[at], at, daemon_pods=()), count=-1) for at in lost)
            add_to(freed, arriving_for(self._stuck, pool, self._pools.state.snapshot), -1)
            self._after_outage[pool] = _with_use(pool, freed)
        return self._after_outage[pool]

    def _outside_outage(self, pool: Pool, demands: Demands) -> Requirements | None:
        """Of a node for the pod that is not in the zone, or the pool, that is lost. None if there can be none."""
        allowed = dict(match(demands, pool).requirements)
        if self._outage.is_drain or not self._outage.selectors:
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


def _with_use(pool: Pool, more: dict[str, int]) -> Pool:
    limits = (limit._replace(used=max(0, limit.used + more.get(limit.resource, 0))) for limit in pool.limits)
    return replace(pool, limits=tuple(limits), is_forecast=pool.is_forecast or any(each > 0 for each in more.values()))

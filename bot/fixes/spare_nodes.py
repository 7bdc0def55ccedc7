"""Gives an evacuation a new node whenever a pod finds none. The sum is what to add first, or what would be added."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.fixes.new_nodes import NodeTemplates, PoolChoice, add_nodes_step, would_help, would_take
from bot.fixes.outage_pools import AblePool, OutagePools
from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.selectors import selects
from bot.model.workloads import Workload
from bot.pools.all_pools import Pools
from bot.scheduling.changes import AddNodes
from bot.scheduling.filters.volume_restrictions import nodes_holding_claims
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.replay import Replay
from bot.simulation.cluster import Simulation
from bot.simulation.evacuation import Evacuation, Moves, Outage
from bot.simulation.rivals import Rivals

_MOST_NODES = 5000


@dataclass(eq=False)
class _Addition:
    """To one pool."""

    present: NodeSet  # the nodes that it has
    choice: PoolChoice | None = None  # where people add them
    counts: Counter[NodeTemplate] = field(default_factory=Counter)
    is_for: set[Workload] = field(default_factory=set)
    # These two hold for one simulation.
    added: NodeSet = 0
    rivals: list[Pod] | None = None


class SpareStep(NamedTuple):
    step: Proposal
    is_for: set[Workload]


class SpareNodes:
    def __init__(self, pools: Pools, outage: Outage) -> None:
        self._pools = pools
        self._index = pools.state
        self._outage = outage
        self._outage_pools = OutagePools(pools, outage)
        self._templates = NodeTemplates(self._index, pools, lambda template: not self._is_in_outage(template))
        self._any_templates = NodeTemplates(self._index, pools)
        self._in_outage: dict[NodeTemplate, bool] = {}
        self._beyond_help: set[tuple[str, str]] = set()  # pods that no new node would take, wherever others go
        self._rivals = Rivals(self._index)
        self._by_hand: dict[NodeSet, _Addition] = {}  # by the pool's nodes
        self._autoscaled = {pool: _Addition(pool.nodes) for pool in pools.autoscaled}
        self.stopped_autoscalers: Sequence[str] = ()  # their own pods would stick
        self.count = 0
        self.serves_rivals = False
        self.has_too_many_rivals = False
        self.is_within_drain = False  # a new node would match the selector of the drain

    def from_autoscalers(self, pod: Pod, moves: Moves, simulation: Simulation) -> bool:
        replay = self._replay_if_a_node_may_help(pod, simulation)
        return replay is not None and self._grow(replay, moves, simulation, within_limits=True)

    def from_anyone(self, pod: Pod, moves: Moves, simulation: Simulation) -> bool:
        """With limits that people raise, and with nodes that they add."""
        replay = self._replay_if_a_node_may_help(pod, simulation)
        if replay is None:
            return False
        has_added = (
            self._grow(replay, moves, simulation, within_limits=True)
            or self._grow(replay, moves, simulation, within_limits=False)
            or self._add_by_hand(replay, moves, simulation)
        )
        if not has_added and _is_cut_off_from_volume(replay):
            self._beyond_help.add((pod.namespace, pod.name))
        return has_added

    def add_first(self, evacuation: Evacuation) -> None:
        """All that has been found so far, to an evacuation that has yet to run."""
        for addition in self._additions():
            addition.added, addition.rivals = 0, None
            for template, count in addition.counts.items():
                self._apply(AddNodes(template, count), addition, evacuation.simulation)

    def note_who_is_served(self, evacuation: Evacuation) -> None:
        for addition in self._additions():
            served = (moves.workload for moves in evacuation.moves.values() if moves.nodes_after & addition.added)
            addition.is_for.update(served)

    def steps(self) -> Iterator[SpareStep]:
        for addition in self._by_hand.values():
            assert addition.choice is not None
            step = add_nodes_step(addition.choice, addition.counts, self._index, at_least=self.has_too_many_rivals)
            yield SpareStep(step, addition.is_for)
        for pool, addition in self._autoscaled.items():
            if addition.counts:
                yield SpareStep(self._outage_pools.step(pool, addition.counts), addition.is_for)

    def _additions(self) -> list[_Addition]:
        return [addition for addition in (*self._by_hand.values(), *self._autoscaled.values()) if addition.counts]

    def _replay_if_a_node_may_help(self, pod: Pod, simulation: Simulation) -> Replay | None:
        if self.count >= _MOST_NODES or (pod.namespace, pod.name) in self._beyond_help:
            return None
        if any(nodes_holding_claims(pod, simulation.state)):
            return None
        replay = Replay(pod, simulation.state)
        return None if replay.fits or any(blocker.blocks_every_node for blocker in replay.blockers) else replay

    def _grow(self, replay: Replay, moves: Moves, simulation: Simulation, *, within_limits: bool) -> bool:
        """The workload's own pool comes first."""
        able_pools = self._outage_pools.able(replay)
        for able in sorted(able_pools, key=lambda able: not able.verdict.pool.nodes & moves.nodes_before):
            pool = able.verdict.pool
            if pool.autoscaler and pool.autoscaler.title in self.stopped_autoscalers:
                continue
            addition = self._autoscaled[pool]
            for template in self._helpful(able, replay, moves):
                if not within_limits or self._outage_pools.has_room(pool, addition.counts + Counter([template])):
                    self._add(template, addition, simulation)
                    return True
        return False

    def _helpful(self, able: AblePool, replay: Replay, moves: Moves) -> Iterator[NodeTemplate]:
        """Like a node that the pool has, and then the smallest that it is likely to make."""
        if chosen := self._choose(replay, able.verdict.pool.nodes, moves):
            yield chosen[1]
        for template in self._outage_pools.stand_ins(able, replay.pod):
            if would_take(template, replay.pod, replay.state):
                yield template

    def _add_by_hand(self, replay: Replay, moves: Moves, simulation: Simulation) -> bool:
        chosen = self._again(replay, moves) or self._choose(replay, self._pools.by_hand, moves)
        if chosen is None:
            return False
        choice, template = chosen
        pool = self._templates.pool_of(template.at)
        addition = self._by_hand.setdefault(pool, _Addition(pool, choice))
        if choice.zones_matter and addition.choice:
            addition.choice = addition.choice._replace(zones_matter=True)
        self.is_within_drain |= self._is_in_outage(template)
        self._add(template, addition, simulation)
        return True

    def _again(self, replay: Replay, moves: Moves) -> tuple[PoolChoice, NodeTemplate] | None:
        """So that the advice names few pools. Where it must name zones, it shares the nodes among the pool's own."""
        for addition in self._by_hand.values():
            choice = addition.choice
            if choice is None or not addition.present & moves.nodes_before:
                continue
            templates = list(addition.counts)
            if choice.zones_matter:
                templates += [each for each in choice.templates if not each.zone and not self._is_in_outage(each)]
            for template in sorted(dict.fromkeys(templates), key=addition.counts.__getitem__):
                if would_help(template, replay):
                    return choice, template
        return None

    def _choose(self, replay: Replay, among: NodeSet, moves: Moves) -> tuple[PoolChoice, NodeTemplate] | None:
        """What is lost has no new nodes either. What is drained has them, if nothing else will do."""
        chosen = self._templates.choose(replay, among, in_use=moves.nodes_before)
        if chosen is None and self._outage.is_drain and self._outage.selectors:
            return self._any_templates.choose(replay, among, in_use=moves.nodes_before)
        return chosen

    def _add(self, template: NodeTemplate, addition: _Addition, simulation: Simulation) -> None:
        self.count += 1
        addition.counts[template] += 1
        self._apply(AddNodes(template), addition, simulation)

    def _apply(self, change: AddNodes, addition: _Addition, simulation: Simulation) -> None:
        """Pods that are Pending already get to a new node first."""
        before = simulation.state.all_nodes
        simulation.apply(change)
        addition.added |= simulation.state.all_nodes & ~before
        if addition.rivals is None:
            addition.rivals = self._rivals.competing_for(addition.present, own=())
            self.has_too_many_rivals |= addition.rivals is None
        waiting = [pod for pod in addition.rivals or () if simulation.state.where(pod) is None]
        addition.rivals = [pod for pod in waiting if not simulation.place(pod, may_preempt=False)]
        self.serves_rivals |= len(addition.rivals) < len(waiting)
        simulation.doubts.clear()  # they are about other workloads

    def _is_in_outage(self, template: NodeTemplate) -> bool:
        if template not in self._in_outage:
            labels = template.node("new node").labels
            self._in_outage[template] = any(selects(selector, labels) for selector in self._outage.selectors)
        return self._in_outage[template]


def _is_cut_off_from_volume(replay: Replay) -> bool:
    """No node reaches its volume. So no pod is in its way there, though it may wait for one that it must run beside."""
    out_of_reach = union(blocker.nodes for blocker in replay.blockers if blocker.cause == Cause.VOLUME_ZONE)
    return out_of_reach == replay.state.all_nodes and not replay.pod.spec.required_affinity

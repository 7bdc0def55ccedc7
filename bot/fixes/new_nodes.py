"""Which nodes could be added for a pod, and how to ask for them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from bot.fixes.pools import raise_limits
from bot.model.causes import Cause
from bot.model.nodes import SERVERLESS, ZONE
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import CPU, MEMORY, add_to
from bot.model.text import Count, Fact, Phrase, joined, listing, say
from bot.pools.all_pools import Pools
from bot.pools.pool import NODES, Pool
from bot.scheduling.changes import AddNodes
from bot.scheduling.filters.volume_binding import zones_of_volumes
from bot.scheduling.node_sets import NodeSet, first, union
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.simulation.daemon_pods import node_of_daemon_pod

_MOST_POOLS = 3
_SAME_SIZE = 0.95  # nodes of one machine type differ a little in what they keep back


class PoolChoice(NamedTuple):
    """A pool to grow, with a template for each zone, the likeliest first."""

    templates: tuple[NodeTemplate, ...]
    is_uniform: bool  # any new node of the pool would be like them
    zones_matter: bool
    puts_disk_on_spot: bool
    autoscaled: Pool | None


class NodeTemplates:
    def __init__(
        self, state: SchedulerState, pools: Pools, is_allowed: Callable[[NodeTemplate], bool] = lambda _: True
    ) -> None:
        self._is_allowed = is_allowed
        self._state = state
        self._all_pools = pools
        self._templates: dict[tuple[int, str], NodeTemplate] = {}

    @cached_property
    def obtainable(self) -> NodeSet:
        """The nodes of whose like more could be had: by hand, or from an autoscaler that is well."""
        pools = self._all_pools
        unwell = [pool for pool in pools.autoscaled if not pool.is_well]
        return self._state.all_nodes & ~union(pool.nodes for pool in unwell)

    def pool_of(self, at: int) -> NodeSet:
        autoscaled = self._all_pools.autoscaled_pool_of(at)
        return autoscaled.nodes if autoscaled else self._state.pool_of(at)

    def choose(self, replay: Replay, among: NodeSet, *, in_use: NodeSet) -> tuple[PoolChoice, NodeTemplate] | None:
        """The first pool and zone in which one more node would take the pod. `in_use` is where its fellows run."""
        state, pod = self._state, replay.pod
        lasting = [blocker for blocker in replay.blockers if not blocker.new_node_helps]
        ruled_out = union(blocker.nodes for blocker in lasting if blocker.cause != Cause.VOLUME_ZONE)
        out_of_reach = union(blocker.nodes for blocker in lasting)
        serverless = union(state.domains(kind.key).get(kind.value, 0) for kind in SERVERLESS)
        for models in self._pools(among & ~ruled_out & ~state.control_plane & ~serverless, in_use):
            templates = tuple(self._by_zone(models, out_of_reach, pod))
            helpful = [template for template in filter(self._is_allowed, templates) if would_help(template, replay)]
            if helpful:
                choice = PoolChoice(
                    templates,
                    is_uniform=self._is_uniform(helpful[0], models),
                    zones_matter=len(helpful) < len(templates),
                    puts_disk_on_spot=bool(pod.claim_names) and helpful[0].model.is_spot and not models & in_use,
                    autoscaled=self._all_pools.autoscaled_pool_of(first(models)),
                )
                return choice, helpful[0]
        return None

    def _pools(self, models: NodeSet, in_use: NodeSet) -> list[NodeSet]:
        """The workload's own comes first, and spot nodes last."""
        state = self._state
        pools = []
        while models:
            pools.append(self.pool_of(first(models)) & models)
            models &= ~pools[-1]
        pools.sort(key=lambda pool: (not pool & in_use, state.nodes[first(pool)].is_spot, -pool.bit_count()))
        return pools[:_MOST_POOLS]

    def _by_zone(self, models: NodeSet, out_of_reach: NodeSet, pod: Pod) -> Iterator[NodeTemplate]:
        """Zones in which the pool has working nodes come first. Others borrow a model from one of those."""
        state = self._state
        zones = state.domains(ZONE)

        def largest(among: NodeSet) -> int:
            return state.sizes(MEMORY).top(among & ~out_of_reach or among)

        in_zones = [nodes & models for nodes in zones.values()] + [models & ~state.having(ZONE)]
        for nodes in sorted(filter(None, in_zones), key=lambda nodes: not nodes & ~state.down):
            yield self._template(largest(nodes))
        autoscaled = self._all_pools.autoscaled_pool_of(first(models))
        for zone in dict.fromkeys((*zones, *zones_of_volumes(pod, state.snapshot))):
            if not zones.get(zone, 0) & models and (autoscaled is None or autoscaled.allows_zone(zone)):
                yield self._template(largest(models), zone)

    def _is_uniform(self, template: NodeTemplate, models: NodeSet) -> bool:
        state = self._state
        pool = state.pool_of(template.at)
        in_zone = state.domain_of(template.at, ZONE) or pool
        size = template.model.allocatable
        smaller = union(state.smaller_than(name, int(size.get(name, 0) * _SAME_SIZE)) for name in (CPU, MEMORY))
        return not pool & smaller and not pool & in_zone & ~models

    def _template(self, at: int, zone: str = "") -> NodeTemplate:
        if (at, zone) not in self._templates:
            node = self._state.nodes[at]
            daemons: dict[Hashable, Pod] = {}
            for pod in self._pending_daemons.get(node.name, ()):
                if all(amount <= node.allocatable.get(resource, 0) for resource, amount in pod.requests.items()):
                    daemons[pod.namespace, pod.shape.owner] = pod
            for pod in self._state.pods_on(at):
                if pod.tied_to_node:  # an old pod and its surge count once; static pods all have one owner
                    is_daemon = pod.shape.owner_behavior.is_workload
                    daemons.setdefault((pod.namespace, pod.shape.owner if is_daemon else pod.name), pod)
            self._templates[at, zone] = NodeTemplate(node, at, daemon_pods=tuple(daemons.values()), zone=zone)
        return self._templates[at, zone]

    @cached_property
    def _pending_daemons(self) -> dict[str, list[Pod]]:
        by_node: dict[str, list[Pod]] = {}
        for pods in self._state.snapshot.pending.values():
            for pod in pods:
                if pod.tied_to_node and not pod.node:
                    by_node.setdefault(node_of_daemon_pod(pod), []).append(pod)
        return by_node


def would_help(template: NodeTemplate, replay: Replay) -> bool:
    """As `would_take`, with no trial of a node that would be as far from the pod's volume as its model is."""
    if not template.zone and any(blocker.cause == Cause.VOLUME_ZONE for blocker in replay.on(template.at)):
        return False
    return would_take(template, replay.pod, replay.state)


def would_take(template: NodeTemplate, pod: Pod, state: SchedulerState) -> bool:
    grown = Overlay(state)
    grown.add_nodes(template, 1)
    return bool(Replay(pod, grown).fits)


def add_nodes_step(
    choice: PoolChoice, counts: Mapping[NodeTemplate, int], state: SchedulerState, *, at_least: bool
) -> Proposal:
    model = next(iter(counts)).model
    total = sum(counts.values())
    amount: Fact = "a node" if total == 1 else Count(total, "node")
    changes = tuple(AddNodes(template, count) for template, count in counts.items())
    if choice.autoscaled:
        return _grow_step(choice.autoscaled, changes, amount)
    parts: list[Fact | None] = [say("add at least {amount}" if at_least else "add {amount}", amount=amount)]
    if not model.pool or not choice.is_uniform:
        parts.append(say("like {node}", node=model.name))
    if model.pool:
        parts.append(say("to the pool {pool}", pool=model.pool.name))
    parts.append(_zones(counts, choice))
    text = say("{words}", words=joined(parts, " "))
    return Proposal(text, "platform", Idea.ADD_NODES, changes=changes, doubt=_zone_outage(counts, state))


def capacity_of(additions: Iterable[AddNodes]) -> dict[str, int]:
    total: dict[str, int] = {}
    for addition in additions:
        add_to(total, {**addition.template.model.capacity, NODES: 1}, addition.count)
    return total


def _grow_step(pool: Pool, additions: tuple[AddNodes, ...], amount: Fact) -> Proposal:
    """Nobody adds nodes to such a pool by hand. At most its limit has to be raised."""
    step = raise_limits(pool, capacity_of(additions))
    if step is None:
        text = say("let {pool} grow by about {amount}", pool=pool.title, amount=amount)
        step = Proposal(text, idea=Idea.LET_GROW)
    step = step.with_cost(say("That counts on the cloud to have the machines in stock."))
    return step._replace(changes=(*step.changes, *(replace(each, is_promised=False) for each in additions)))


def _zone_of(template: NodeTemplate) -> str:
    return template.zone or template.model.labels.get(ZONE, "")


def _zones(counts: Mapping[NodeTemplate, int], choice: PoolChoice) -> Fact | None:
    by_zone = sorted((_zone_of(template), count) for template, count in counts.items())
    if len(by_zone) > 1:
        shares = [say("{count} in {zone}", count=count, zone=zone or "no zone") for zone, count in by_zone]
        return say("({shares})", shares=listing(shares, len(shares)))
    [(zone, _)] = by_zone
    return say("in {zone}", zone=zone) if zone and choice.zones_matter else None


def _zone_outage(counts: Mapping[NodeTemplate, int], state: SchedulerState) -> Phrase | None:
    for template in counts:
        nodes = state.domains(ZONE).get(_zone_of(template), 0)
        if nodes and not nodes & ~state.down:
            return say("No node in {zone} is ready, so new ones there may fail too.", zone=_zone_of(template))
    return None

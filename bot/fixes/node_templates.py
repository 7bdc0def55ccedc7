"""What a new node would be like, going by the nodes that a pool has."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from bot.model.causes import Cause
from bot.model.nodes import HOSTNAME, SERVERLESS, ZONE
from bot.model.pods import Pod
from bot.model.quantity import MEMORY
from bot.model.selectors import Selector, selects
from bot.pools.all_pools import Pools
from bot.pools.pool import Pool
from bot.scheduling.filters.volume_binding import zones_of_volumes
from bot.scheduling.node_sets import NodeSet, first, union
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.simulation.daemon_pods import node_of_daemon_pod

_MOST_POOLS = 3
_ABOUT_VOLUMES = (Cause.VOLUME_ZONE, Cause.PVC)
_ABOUT_PLACE = (Cause.NODE_AFFINITY, Cause.POD_AFFINITY, *_ABOUT_VOLUMES)


class OfferedNode(NamedTuple):
    """A new one that would take a pod."""

    template: NodeTemplate
    pod: Pod
    peers: NodeSet  # the nodes that its pool has
    autoscaled: Pool | None
    keys: frozenset[str] = frozenset()  # of labels that matter, though the pod does not name them
    has_unfit_peers: bool = False  # whatever their labels, some would never take the pod
    puts_disk_on_spot: bool = False
    sized_for: int = 0  # so many pods were waiting


class NodeTemplates:
    def __init__(self, state: SchedulerState, pools: Pools) -> None:
        self._state = state
        self.pools = pools
        self._templates: dict[tuple[int, str], NodeTemplate] = {}
        self._relabelled: dict[Hashable, NodeTemplate] = {}

    def choose(
        self,
        replay: Replay,
        among: NodeSet,
        *,
        in_use: NodeSet,
        outside: Sequence[Selector] = (),
        added: Counter[NodeTemplate] | None = None,
    ) -> OfferedNode | None:
        """In the first pool and zone in which one more node would take the pod. `in_use` is where its fellows run.

        The node matches no selector in `outside`. Zones in which its pool has the fewest of `added` come first.
        """
        state, pod = self._state, replay.pod
        lasting = [blocker for blocker in replay.blockers if not blocker.new_node_helps]
        ruled_out = union(blocker.nodes for blocker in lasting if blocker.cause != Cause.VOLUME_ZONE)
        out_of_reach = union(blocker.nodes for blocker in lasting)
        unfit = union(blocker.nodes for blocker in lasting if blocker.cause not in _ABOUT_PLACE)
        without_volume = union(blocker.nodes for blocker in lasting if blocker.cause in _ABOUT_VOLUMES)
        serverless = union(state.domains(kind.key).get(kind.value, 0) for kind in SERVERLESS)
        machines = ~state.control_plane & ~serverless
        for models in self._pools(among & machines & ~ruled_out, in_use):
            keys = {rule.key for blocker in replay.blockers if (rule := blocker.needed_of_new_node(replay.state))}
            if without_volume:
                keys.add(ZONE)
            for as_it_is in self._by_zone(models, out_of_reach, pod, added or Counter()):
                template = self._as_labelled_in(replay.state, as_it_is)
                if matches_any(template, outside):
                    continue
                if not _would_help(template, replay):
                    keys.add(ZONE)
                    continue
                peers = self._pool_of(template.at) & machines
                in_zone = state.domains(ZONE).get(zone_of(template), 0)
                return OfferedNode(
                    template,
                    pod,
                    peers,
                    autoscaled=self.pools.autoscaled_pool_of(template.at),
                    keys=frozenset(keys),
                    has_unfit_peers=bool(peers & (unfit | without_volume & in_zone)),
                    puts_disk_on_spot=bool(pod.claim_names) and template.model.is_spot and not models & in_use,
                )
        return None

    def _as_labelled_in(self, state: SchedulerState, template: NodeTemplate) -> NodeTemplate:
        labels = state.nodes[template.at].labels
        if labels is template.model.labels:
            return template
        put_back = labels.items() - template.model.labels.items() - {(HOSTNAME, labels.get(HOSTNAME))}
        relabelled = replace(template, put_back=dict(sorted(put_back)))
        return self._relabelled.setdefault((template, frozenset(put_back)), relabelled)

    def _pool_of(self, at: int) -> NodeSet:
        autoscaled = self.pools.autoscaled_pool_of(at)
        return autoscaled.nodes if autoscaled else self._state.pool_of(at)

    def _pools(self, models: NodeSet, in_use: NodeSet) -> list[NodeSet]:
        """The workload's own comes first, and spot nodes last."""
        state = self._state
        pools = []
        while models:
            pools.append(self._pool_of(first(models)) & models)
            models &= ~pools[-1]
        pools.sort(key=lambda pool: (not pool & in_use, state.nodes[first(pool)].is_spot, -pool.bit_count()))
        return pools[:_MOST_POOLS]

    def _by_zone(
        self, models: NodeSet, out_of_reach: NodeSet, pod: Pod, added: Counter[NodeTemplate]
    ) -> Iterator[NodeTemplate]:
        """Zones in which the pool has working nodes come first. Others borrow a model from one of those."""
        state = self._state
        zones = state.domains(ZONE)

        def largest(among: NodeSet) -> int:
            return state.sizes(MEMORY).top(among & ~out_of_reach or among)

        def count_added(nodes: NodeSet) -> int:
            return sum(count for template, count in added.items() if nodes >> template.at & 1)

        in_zones = [nodes & models for nodes in zones.values()] + [models & ~state.having(ZONE)]
        for nodes in sorted(filter(None, in_zones), key=lambda nodes: (not nodes & ~state.down, count_added(nodes))):
            yield self._template(largest(nodes))
        autoscaled = self.pools.autoscaled_pool_of(first(models))
        for zone in dict.fromkeys((*zones, *zones_of_volumes(pod, state.snapshot))):
            if not zones.get(zone, 0) & models and (autoscaled is None or autoscaled.allows_zone(zone)):
                yield self._template(largest(models), zone)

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


def zone_of(template: NodeTemplate) -> str:
    return template.zone or template.model.labels.get(ZONE, "")


def matches_any(template: NodeTemplate, selectors: Sequence[Selector]) -> bool:
    return any(selects(selector, template.node("new node").labels) for selector in selectors)


def _would_help(template: NodeTemplate, replay: Replay) -> bool:
    """As `would_take`, with no trial of a node that would be as far from the pod's volume as its model is."""
    if not template.zone and any(blocker.cause == Cause.VOLUME_ZONE for blocker in replay.on(template.at)):
        return False
    return would_take(template, replay.pod, replay.state)


def would_take(template: NodeTemplate, pod: Pod, state: SchedulerState) -> bool:
    grown = Overlay(state)
    grown.add_nodes(template, 1)
    return bool(Replay(pod, grown).fits)

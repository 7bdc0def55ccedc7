"""A node or a zone whose loss would take a workload down. It is a quick look, so finding none proves nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.node_supply import NodeSupply
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.causes import Cause
from bot.model.nodes import ZONE
from bot.model.pods import Pod
from bot.model.selectors import equalities
from bot.model.workloads import Workload
from bot.pools.conflicts import Demands
from bot.scheduling.node_sets import union
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.simulation.evacuation import Outage
from bot.simulation.preemption import preempt
from bot.simulation.replacements import Replacements

_MOST_SHAPES = 20_000
_MOST_TRIED = 100  # workloads


class WeakSpot(NamedTuple):
    name: str
    is_zone: bool
    workloads: Sequence[Workload]


class _Huddled(NamedTuple):
    """A workload whose ready pods are all on one node, or in one zone."""

    workload: Workload
    pods: Sequence[Pod]
    node: str
    zone: str


def weak_spot(live: WorkloadPods, audience: Audience) -> WeakSpot | None:
    """A node comes before a zone, since it is lost more often. Of several, the one that takes down the most."""
    if not live.snapshot.knows(kinds.NODE) or len(live.snapshot.nodes) < 2:
        return None
    index = live.index
    by_node: dict[str, list[Workload]] = {}
    by_zone: dict[str, list[Workload]] = {}
    for workload, pods, node, zone in sorted(_huddled(live, audience), key=_likeliest_first)[:_MOST_TRIED]:
        if node and _stays_down(pods, Outage(index.named(node)), live):
            by_node.setdefault(node, []).append(workload)
        elif zone and not by_node and len(index.domains(ZONE)) > 1:
            outage = Outage(index.domains(ZONE)[zone], selectors=[equalities({ZONE: zone})])
            if _stays_down(pods, outage, live):
                by_zone.setdefault(zone, []).append(workload)
    places = by_node or by_zone
    if not places:
        return None
    name = max(sorted(places), key=lambda place: len(places[place]))
    return WeakSpot(name, is_zone=not by_node, workloads=sorted(places[name]))


def _huddled(live: WorkloadPods, audience: Audience) -> Iterator[_Huddled]:
    snapshot = live.snapshot
    zones = {node.name: node.labels.get(ZONE, "") for node in snapshot.nodes}
    shapes_seen = 0
    for namespace in sorted(filter(audience.reach.sees, snapshot.pods)):
        for workload, shapes in live.workloads_in(namespace).items():
            shapes_seen += len(shapes)
            behavior = workload.behavior
            if behavior.serves and not behavior.one_pod_per_node and audience.owns(workload):
                pods = [pod for pod in live.pods_of(workload) if pod.ready and not pod.deleted and pod.node in zones]
                node = _the_only({pod.node for pod in pods})
                zone = _the_only({zones[pod.node] for pod in pods})
                if node or zone:
                    yield _Huddled(workload, pods, node=node, zone=zone)
        if shapes_seen > _MOST_SHAPES:
            return


def _the_only(names: set[str]) -> str:
    return names.pop() if len(names) == 1 else ""


def _likeliest_first(huddled: _Huddled) -> tuple[bool, bool, Workload]:
    spec = huddled.pods[0].spec
    return not spec.volumes, not (spec.node_selector or spec.node_affinity), huddled.workload


def _stays_down(pods: Sequence[Pod], outage: Outage, live: WorkloadPods) -> bool:
    """Whether no replacement would find a node, even with no other pod competing."""
    state = Overlay(live.index)
    state.remove_nodes(outage.nodes)
    replacements = Replacements(live.index, pods)
    for pod in {pod.shape: pod for pod in pods}.values():
        replacement = replacements.of(pod)
        if replacement is None or pod.has_own_claims:
            return False
        replay = Replay(replacement, state)
        if replay.fits or preempt(replay) or _may_get_new_node(replay, outage, live):
            return False
    return True


def _may_get_new_node(replay: Replay, outage: Outage, live: WorkloadPods) -> bool:
    if not live.pools.unread:
        return any(NodeSupply(live.pools, None, outage).able_pools(replay))
    out_of_reach = union(blocker.nodes for blocker in replay.blockers if blocker.cause == Cause.VOLUME_ZONE)
    is_zone_of_volume = bool(outage.selectors) and out_of_reach == replay.state.all_nodes
    return not is_zone_of_volume and not Demands(replay).rule_out_new_nodes

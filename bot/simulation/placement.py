"""Places replicas one after another, to learn how many there is room for."""

from collections.abc import Sequence
from heapq import heappop, heappush

from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY
from bot.scheduling.filters.node_resources.fit import room_for
from bot.scheduling.filters.volume_restrictions import nodes_holding_claims
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import positions

MOST_SIMULATED = 30  # replicas placed one by one, to count the room that a fix makes


def independent(pod: Pod) -> bool:
    """Whether replicas compete for nothing but room, so that one replay serves for all."""
    spec = pod.spec
    if spec.required_affinity or spec.required_anti_affinity or spec.required_spread:
        return False
    if pod.shape.needs.host_ports or spec.volumes:
        return False
    return not (pod.tied_to_node and spec.node_affinity)  # each daemon pod is pinned to a node of its own


def place(pods: Sequence[Pod], state: Overlay, *, evenly: bool = False) -> list[Pod]:
    """Bind these pods in the overlay, and return those for which there was no node.

    `evenly` spreads them as the scheduler does. That is slower, and matters only to other pods that come after.
    """
    if not pods or not independent(pods[0]):
        return _place_one_by_one(pods, state)
    if evenly:
        return _place_evenly(pods, state)
    return _place_in_bulk(pods, state)


def _place_one_by_one(pods: Sequence[Pod], state: Overlay) -> list[Pod]:
    unplaced: list[Pod] = []
    for pod in pods:
        if unplaced and unplaced[-1].shape is pod.shape and not pod.spec.volumes:  # it would fare no better
            unplaced.append(pod)
            continue
        fits = Replay(pod, state).fits
        for _, at in nodes_holding_claims(pod, state):
            fits &= 1 << at
        if fits:
            state.bind(pod, state.roomiest(MEMORY, fits))
        else:
            unplaced.append(pod)
    return unplaced


def _place_in_bulk(pods: Sequence[Pod], state: Overlay) -> list[Pod]:
    """Fills each node in turn."""
    placed = 0
    for at in positions(Replay(pods[0], state).fits):
        count = _how_many_fit(pods[0], state, at)
        for pod in pods[placed : placed + count]:
            state.bind(pod, at)
        placed += count
        if placed >= len(pods):
            break
    return list(pods[placed:])


def _place_evenly(pods: Sequence[Pod], state: Overlay) -> list[Pod]:
    """Each goes to the node that then has the largest share of its CPU and memory free."""
    model = pods[0]

    def rank(at: int) -> tuple[float, int]:
        share_free = 0.0
        for resource in (CPU, MEMORY):
            left = state.free(at, resource) - model.requests.get(resource, 0)
            share_free += left / (state.nodes[at].allocatable.get(resource) or 1)
        return -share_free, at

    queue = sorted(map(rank, positions(Replay(model, state).fits)))
    placed = 0
    while queue and placed < len(pods):
        _, at = heappop(queue)
        state.bind(pods[placed], at)
        placed += 1
        if _how_many_fit(model, state, at) > 0:
            heappush(queue, rank(at))
    return list(pods[placed:])


def _how_many_fit(pod: Pod, state: Overlay, at: int) -> int:
    return min(room // pod.requests[resource] for resource, room in room_for(pod, state, at).items())

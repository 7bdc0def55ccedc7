"""Places replicas one after another, to learn how many there is room for."""

from collections.abc import Sequence
from heapq import heappop, heappush

from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY
from bot.scheduling.filters.node_resources.fit import room_for
from bot.scheduling.filters.volume_claims import users_of
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import positions

MOST_SIMULATED = 30  # replicas placed one by one, to count the room that a fix makes


def independent(pod: Pod) -> bool:
    """Whether replicas compete for nothing but room, so that one replay serves for all."""
    spec = pod.spec
    return not (
        pod.shape.needs.host_ports
        or spec.required_affinity
        or spec.required_anti_affinity
        or spec.volumes
        or spec.required_spread
        or (spec.node_affinity and pod.tied_to_node)
    )


def place(pods: Sequence[Pod], state: Overlay, *, evenly: bool = False) -> list[Pod]:
    """Put these pods into the overlay, and return those for which there was no node.

    `evenly` spreads them as the scheduler does. That is slower, and matters only to other pods that come after.
    """
    if pods and independent(pods[0]):
        return (_place_evenly if evenly else _place_in_bulk)(pods, state)
    left: list[Pod] = []
    for pod in pods:
        hopeless = left and left[-1].shape is pod.shape and not pod.spec.volumes
        fits = 0 if hopeless else Replay(pod, state).fits
        for _, users in users_of(pod, state, "ReadWriteOnce"):  # elsewhere it would be scheduled, but never start
            fits &= 1 << users[0][1]
        if fits:
            state.bind(pod, state.roomiest(MEMORY, fits))
        else:
            left.append(pod)
    return left


def _place_in_bulk(pods: Sequence[Pod], state: Overlay) -> list[Pod]:
    model, placed = pods[0], 0
    for at in positions(Replay(model, state).fits):
        count = min(room // model.requests[resource] for resource, room in room_for(model, state, at).items())
        for pod in pods[placed : placed + count]:
            state.bind(pod, at)
        placed += count
        if placed >= len(pods):
            break
    return list(pods[placed:])


def _place_evenly(pods: Sequence[Pod], state: Overlay) -> list[Pod]:
    """Each goes to the node that then has the largest share of its CPU and memory free."""
    asked, placed = pods[0].requests, 0

    def rank(at: int) -> tuple[float, int]:
        sizes = state.nodes[at].allocatable
        return -sum((state.free(at, name) - asked.get(name, 0)) / (sizes.get(name) or 1) for name in (CPU, MEMORY)), at

    queue = sorted(map(rank, positions(Replay(pods[0], state).fits)))
    while queue and placed < len(pods):
        _, at = heappop(queue)
        state.bind(pods[placed], at)
        placed += 1
        if all(room >= asked[name] for name, room in room_for(pods[0], state, at).items()):
            heappush(queue, rank(at))
    return list(pods[placed:])

"""Places replicas one after another, to learn how many there is room for."""

from collections.abc import Sequence

from bot.diagnosis.overlay import Overlay
from bot.diagnosis.replay import Replay
from bot.diagnosis.rules.claims import users_of
from bot.diagnosis.rules.resources import room_for
from bot.diagnosis.rules.spread import hard_rules
from bot.diagnosis.view import positions
from bot.model.pods import Pod
from bot.model.quantity import MEMORY


def independent(pod: Pod) -> bool:
    """Whether replicas compete for nothing but room, so that one replay serves for all."""
    spec = pod.spec
    return not (
        pod.shape.needs.host_ports
        or spec.attracted
        or spec.repelled
        or spec.volumes
        or hard_rules(spec)
        or (spec.node_affinity and pod.tied_to_node)
    )


def place(pods: Sequence[Pod], view: Overlay) -> list[Pod]:
    """Put these pods into the overlay, and return those for which there was no node."""
    if pods and independent(pods[0]):
        return _place_in_bulk(pods, view)
    left: list[Pod] = []
    for pod in pods:
        hopeless = left and left[-1].shape is pod.shape and not pod.spec.volumes
        fits = 0 if hopeless else Replay(pod, view).fits
        for _, users in users_of(pod, view, "ReadWriteOnce"):  # elsewhere it would be scheduled, but never start
            fits &= 1 << users[0][1]
        if fits:
            view.place(pod, view.roomiest(MEMORY, fits))
        else:
            left.append(pod)
    return left


def _place_in_bulk(pods: Sequence[Pod], view: Overlay) -> list[Pod]:
    model, placed = pods[0], 0
    for at in positions(Replay(model, view).fits):
        count = min(room // model.requests[resource] for resource, room in room_for(model, view, at).items())
        for pod in pods[placed : placed + count]:
            view.place(pod, at)
        placed += count
        if placed >= len(pods):
            break
    return list(pods[placed:])

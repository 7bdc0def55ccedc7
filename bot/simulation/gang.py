"""Places the members of a gang together. That one of them fits proves nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.model.pods import Needs, Pod
from bot.model.quantity import CPU, MEMORY
from bot.scheduling.node_sets import first
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState

MOST_MEMBERS = 2000


class Placement(NamedTuple):
    placed: list[Pod]
    unplaced: list[Pod]
    refusal: Replay | None  # of the first that found no node, beside those that had by then


def place_together(members: Sequence[Pod], index: SchedulerState) -> Placement:
    """The largest go first, each on the first node that takes it. For members that are alike, no order does better."""
    state = Overlay(index)
    placed, unplaced = [], []
    refusal = None
    refused: set[Needs] = set()
    for pod in sorted(members, key=_size, reverse=True):
        replay = None if pod.shape.needs in refused else Replay(pod, state)
        if replay and replay.fits:
            state.bind(pod, first(replay.fits))
            placed.append(pod)
            continue
        unplaced.append(pod)
        if not pod.spec.resource_claims:  # another's own claim may be allocated already
            refused.add(pod.shape.needs)
        refusal = refusal or Replay(pod, state.fork())
    return Placement(placed, unplaced, refusal)


def _size(pod: Pod) -> tuple[int, int, int]:
    devices = sum(amount for resource, amount in pod.requests.items() if "/" in resource)
    return devices, pod.requests.get(MEMORY, 0), pod.requests.get(CPU, 0)

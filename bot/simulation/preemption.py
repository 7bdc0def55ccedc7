"""DefaultPreemption: the pods that the scheduler would delete to make room for one of higher priority."""

from itertools import islice
from typing import NamedTuple

from bot.model.pods import Pod
from bot.model.quantity import add_to
from bot.scheduling.filters.node_resources.fit import NodeFull, room_for
from bot.scheduling.node_sets import positions, union
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState

MOST_NODES = 100  # the scheduler, too, looks at only some


class Victims(NamedTuple):
    at: int
    pods: list[Pod]


def preempt(replay: Replay) -> Victims | None:
    """Only on nodes that lack nothing but room. The node whose victims matter least, and are fewest, is chosen."""
    pod, state = replay.pod, replay.state
    if pod.spec.priority <= state.lowest_priority or pod.spec.preemption_policy == "Never":
        return None
    closed = union(blocker.nodes for blocker in replay.blockers if not isinstance(blocker, NodeFull))
    choices = []
    for at in islice(positions(state.all_nodes & ~closed), MOST_NODES):
        if pods := _victims_on(at, pod, state):
            choices.append(Victims(at, pods))
    return min(choices, key=lambda victims: (victims.pods[0].spec.priority, len(victims.pods)), default=None)


def _victims_on(at: int, pod: Pod, state: SchedulerState) -> list[Pod]:
    """All pods of lower priority go. Then each that can be is let back, the most important and oldest first."""
    lower = [other for other in state.pods_on(at) if other.spec.priority < pod.spec.priority]
    spare = room_for(pod, state, at)
    add_to(spare, pod.requests, times=-1)
    for other in lower:
        add_to(spare, other.requests)
    if any(spare[resource] < 0 for resource in pod.requests):
        return []
    victims = []
    for other in sorted(lower, key=lambda other: (-other.spec.priority, other.created is None, other.created)):
        if all(other.requests.get(resource, 0) <= spare[resource] for resource in pod.requests):
            add_to(spare, other.requests, times=-1)
        else:
            victims.append(other)
    return victims

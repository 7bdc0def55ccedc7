"""DefaultPreemption: the pods that the scheduler would delete to make room for one of higher priority."""

from itertools import islice
from math import inf
from typing import NamedTuple

from bot.model.pods import Pod
from bot.model.quantity import add_to
from bot.scheduling.evictions import past_budget
from bot.scheduling.filters.node_resources.fit import NodeFull, room_for
from bot.scheduling.node_sets import positions, union
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState

MOST_NODES = 100  # the scheduler, too, looks at only some


class Victims(NamedTuple):
    at: int
    pods: list[Pod]  # the most important first
    past_budget: int  # how many of them a budget would not let go


def preempt(replay: Replay) -> Victims | None:
    """Only on nodes that lack nothing but room. A budget is respected where it can be, and no further."""
    pod, state = replay.pod, replay.state
    if pod.spec.priority <= state.lowest_priority or pod.spec.preemption_policy == "Never":
        return None
    closed = union(blocker.nodes for blocker in replay.blockers if not isinstance(blocker, NodeFull))
    choices = []
    for at in islice(positions(state.all_nodes & ~closed), MOST_NODES):
        if victims := _victims_on(at, pod, state):
            choices.append(victims)
    return min(choices, key=_cost, default=None)


def _cost(victims: Victims) -> tuple[float, ...]:
    """As the scheduler chooses a node. Its sum of priorities is offset so that fewer victims always count less."""
    first_victim, priorities = victims.pods[0], [pod.spec.priority for pod in victims.pods]
    age = -first_victim.created.timestamp() if first_victim.created else -inf
    return victims.past_budget, first_victim.spec.priority, sum(priorities) + len(priorities) * 2**31, age


def _importance(pod: Pod) -> tuple[int, float]:
    return -pod.spec.priority, pod.created.timestamp() if pod.created else inf


def _victims_on(at: int, pod: Pod, state: SchedulerState) -> Victims | None:
    """All pods of lower priority go. Then each that can be is let back: first those that a budget guards."""
    lower = [other for other in state.pods_on(at) if other.spec.priority < pod.spec.priority]
    spare = room_for(pod, state, at)
    add_to(spare, pod.requests, times=-1)
    for other in lower:
        add_to(spare, other.requests)
    if any(spare[resource] < 0 for resource in pod.requests):
        return None
    victims = []
    lower.sort(key=_importance)
    guarded = past_budget(lower, state.snapshot)
    for other in sorted(lower, key=lambda other: other not in guarded):
        if all(other.requests.get(resource, 0) <= spare[resource] for resource in pod.requests):
            add_to(spare, other.requests, times=-1)
        else:
            victims.append(other)
    if not victims:
        return None
    return Victims(at, sorted(victims, key=_importance), past_budget=len(guarded.keys() & victims))

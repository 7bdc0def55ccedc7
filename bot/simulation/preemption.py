"""DefaultPreemption: the pods that the scheduler would delete to make room for one of higher priority."""

from functools import lru_cache
from itertools import islice
from math import inf
from typing import NamedTuple

from bot.model.pods import Pod, Totals
from bot.model.quantity import add_to
from bot.scheduling.evictions import past_budget
from bot.scheduling.filters.node_resources.fit import NodeFull, room_for
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState

MOST_NODES = 100  # the scheduler, too, looks at only some

_HeldRoom = frozenset[tuple[str, int]]  # amounts by resource


class Victims(NamedTuple):
    at: int
    pods: list[Pod]  # the most important first
    past_budget: int  # how many of them a budget would not let go


def preempt(replay: Replay) -> Victims | None:
    """Only on nodes that lack nothing but room. A budget is respected where it can be, and no further."""
    pod, choices = replay.pod, []
    for at in islice(positions(_open_to_preemption(replay)), MOST_NODES):
        if victims := _victims_on(at, pod, replay.state, below=pod.spec.priority):
            choices.append(victims)
    return min(choices, key=_cost, default=None)


def preempt_placeholders(replay: Replay) -> Victims | None:
    """Only pods of negative priority, which hold spare room until it is wanted. Any node will do."""
    pod, state = replay.pod, replay.state
    assert isinstance(state, Overlay)
    placeholders_on, nodes_holding = _placeholders(state.base)
    open_nodes = _open_to_preemption(replay)
    for held, nodes in nodes_holding.items():
        lacking = dict(pod.requests)
        add_to(lacking, dict(held), times=-1)
        too_full = union(state.short_of(resource, amount) for resource, amount in lacking.items() if amount > 0)
        for at in positions(nodes & open_nodes & ~too_full):
            has_any_left = any(state.where(placeholder) == at for placeholder in placeholders_on[at])
            if has_any_left and (victims := _victims_on(at, pod, state, below=min(0, pod.spec.priority))):
                return victims
    return None


@lru_cache(maxsize=1)
def _placeholders(index: SchedulerState) -> tuple[dict[int, list[Pod]], dict[_HeldRoom, NodeSet]]:
    """By node; and those nodes by what placeholders hold of them, so that most are ruled out together."""
    by_node: dict[int, list[Pod]] = {}
    for shape, pods in index.snapshot.members.items():
        for pod in pods if shape.needs.spec.priority < 0 else ():
            if (at := index.where(pod)) is not None:
                by_node.setdefault(at, []).append(pod)
    nodes_holding: dict[_HeldRoom, NodeSet] = {}
    for at, placeholders in by_node.items():
        held = frozenset(Totals.of(placeholders).requests.items())
        nodes_holding[held] = nodes_holding.get(held, 0) | 1 << at
    return by_node, nodes_holding


def _open_to_preemption(replay: Replay) -> NodeSet:
    spec, state = replay.pod.spec, replay.state
    if spec.priority <= state.lowest_priority or spec.preemption_policy == "Never":
        return 0
    return state.all_nodes & ~union(blocker.nodes for blocker in replay.blockers if not isinstance(blocker, NodeFull))


def _cost(victims: Victims) -> tuple[float, ...]:
    """As the scheduler chooses a node. Its sum of priorities is offset so that fewer victims always count less."""
    first_victim, priorities = victims.pods[0], [pod.spec.priority for pod in victims.pods]
    age = -first_victim.created.timestamp() if first_victim.created else -inf
    return victims.past_budget, first_victim.spec.priority, sum(priorities) + len(priorities) * 2**31, age


def _importance(pod: Pod) -> tuple[int, float]:
    return -pod.spec.priority, pod.created.timestamp() if pod.created else inf


def _victims_on(at: int, pod: Pod, state: SchedulerState, *, below: int) -> Victims | None:
    """All pods of lower priority go. Then each that can be is let back: first those that a budget guards."""
    lower = [other for other in state.pods_on(at) if other.spec.priority < below]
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

"""NodeResourcesFit: a pod's requests must fit in what a node's other pods have not requested."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import combinations
from typing import ClassVar

from bot.model.causes import Cause, cause_of_resource
from bot.model.findings import Actor
from bot.model.pods import Pod
from bot.model.quantity import PODS, add_to
from bot.model.text import Amount, Code, Fact, Phrase, say
from bot.scheduling.blocker import MOST_MOVES, Blocker, BlockerContext, FixStep, Weight, movable, move
from bot.scheduling.changes import Trial
from bot.scheduling.filters.node_resources import explain, requests
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, SchedulerState, positions, union

_MOVE_CANDIDATES = 8


def reserved(pod: Pod, state: SchedulerState) -> dict[int, dict[str, int]]:
    """Room that is promised to nominated pods, by node."""
    promised: dict[int, dict[str, int]] = {}
    for other, at in state.nominated_pods_ahead_of(pod):
        add_to(promised.setdefault(at, {}), other.requests)
    return promised


def room_for(pod: Pod, state: SchedulerState, at: int) -> dict[str, int]:
    promised = reserved(pod, state).get(at, {})
    return {resource: state.free(at, resource) - promised.get(resource, 0) for resource in pod.requests}


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    promised = reserved(pod, state)
    for resource, asked in pod.requests.items():
        short = state.short_of(resource, asked)
        short |= union(
            1 << at for at, amounts in promised.items() if state.free(at, resource) - amounts.get(resource, 0) < asked
        )
        if not short:
            continue
        cause, small = cause_of_resource(resource), state.smaller_than(resource, asked)
        without = state.smaller_than(resource, 1) if cause == Cause.EXTENDED_RESOURCE else 0
        # A node that is down advertises none of its devices, which says nothing against it.
        down = union(nodes for taint, nodes in state.taints.items() if without and taint.cause == Cause.NODE_NOT_READY)
        mute = union(1 << at for at in positions(without & down) if resource in state.nodes[at].allocatable)
        for nodes, weight in (
            (mute, Weight.SIDE_EFFECT),
            (short & ~small, Weight.FULL),
            (small & ~without, Weight.TOO_SMALL),
            (without & ~mute, Weight.NO_DEVICE),
        ):
            if nodes:
                yield InsufficientResource(nodes, cause, weight, resource, asked, short)


@dataclass(eq=False)
class InsufficientResource(Blocker):
    resource: str
    asked: int
    all_short: NodeSet  # with the nodes that this resource's other blockers cover

    counts_beside_others: ClassVar[bool] = True

    def label(self) -> Fact:
        if self.resource == PODS:
            return "at its pod limit"
        if self.weight in (Weight.NO_DEVICE, Weight.SIDE_EFFECT):
            return say("no {resource}", resource=Code(self.resource))
        amount = Amount(self.resource, self.asked, named=True)
        return say(
            "less than {amount} free" if self.weight == Weight.FULL else "less than {amount} in all", amount=amount
        )

    def summary(self, context: BlockerContext) -> Phrase:
        return explain.summary(context, self.resource, self.all_short)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield from requests.origins(context.pending, self.resource)
        if self.weight == Weight.FULL:
            yield from explain.holders(context, self.resource)

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        if self.weight == Weight.NO_DEVICE:
            yield (
                say(
                    "add a node with {resource}, or repair the device plugin that should advertise it",
                    resource=Code(self.resource),
                ),
                "platform",
            )
        elif self.weight == Weight.TOO_SMALL and not requests.unit_typos(
            context.pending, context.pending.pod.spec, self.resource
        ):
            yield (
                say("add a node with more than {amount}", amount=Amount(self.resource, self.asked, named=True)),
                "platform",
            )

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        return 1 << state.roomiest(self.resource, among)

    def severity(self, state: SchedulerState, at: int) -> float:
        return 1 - state.free(at, self.resource) / self.asked

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        room = room_for(trial.pod, trial.state, at)
        if self.resource != PODS:
            yield from requests.lower(pending, trial, at, self.resource, room[self.resource])
        if self.weight == Weight.FULL:
            lacking = {name: asked - room[name] for name, asked in trial.pod.requests.items() if asked > room[name]}
            yield from move(
                _fewest_to_move([pod for pod in trial.state.pods_on(at) if movable(pod, pending)], lacking), pending
            )


def _fewest_to_move(pods: list[Pod], lacking: dict[str, int]) -> tuple[Pod, ...]:
    """The smallest pod that frees enough, else the smallest pair or triple among the largest."""

    def weight(pod: Pod) -> float:
        return sum(pod.requests.get(name, 0) / amount for name, amount in lacking.items())

    most = {name: sum(nlargest(MOST_MOVES, (pod.requests.get(name, 0) for pod in pods))) for name in lacking}
    if any(most[name] < amount for name, amount in lacking.items()):
        return ()
    pods.sort(key=lambda pod: (pod.shape.owner is None, weight(pod), pod.name))
    largest = sorted(sorted(pods, key=weight)[-_MOVE_CANDIDATES:], key=weight)
    for size in range(1, MOST_MOVES + 1):
        for chosen in combinations(pods if size == 1 else largest, size):
            if all(sum(pod.requests.get(name, 0) for pod in chosen) >= amount for name, amount in lacking.items()):
                return chosen
    return ()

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
from bot.scheduling.blocker import MOST_MOVES, Blocker, Distance, Remedy, Scene, movable, move
from bot.scheduling.changes import Trial
from bot.scheduling.filters.node_resources import explain as shortage
from bot.scheduling.filters.node_resources import requests as sizing
from bot.scheduling.pending_pods import Case
from bot.scheduling.state import NodeSet, View, positions, union

_MOVE_CANDIDATES = 8


def reserved(pod: Pod, view: View) -> dict[int, dict[str, int]]:
    """Room that is promised to nominated pods, by node."""
    promised: dict[int, dict[str, int]] = {}
    for other, at in view.rivals(pod):
        add_to(promised.setdefault(at, {}), other.requests)
    return promised


def room_for(pod: Pod, view: View, at: int) -> dict[str, int]:
    promised = reserved(pod, view).get(at, {})
    return {resource: view.free(at, resource) - promised.get(resource, 0) for resource in pod.requests}


def check(pod: Pod, view: View) -> Iterator[Blocker]:
    promised = reserved(pod, view)
    for resource, asked in pod.requests.items():
        short = view.short_of(resource, asked)
        short |= union(
            1 << at for at, amounts in promised.items() if view.free(at, resource) - amounts.get(resource, 0) < asked
        )
        if not short:
            continue
        cause, small = cause_of_resource(resource), view.smaller_than(resource, asked)
        without = view.smaller_than(resource, 1) if cause == Cause.EXTENDED_RESOURCE else 0
        # A node that is down advertises none of its devices, which says nothing against it.
        down = union(nodes for taint, nodes in view.taints.items() if without and taint.cause == Cause.NODE_NOT_READY)
        mute = union(1 << at for at in positions(without & down) if resource in view.nodes[at].allocatable)
        for nodes, distance in (
            (mute, Distance.SIDE_EFFECT),
            (short & ~small, Distance.FULL),
            (small & ~without, Distance.TOO_SMALL),
            (without & ~mute, Distance.NO_DEVICE),
        ):
            if nodes:
                yield Shortage(nodes, cause, distance, resource, asked, short)


@dataclass(eq=False)
class Shortage(Blocker):
    resource: str
    asked: int
    all_short: NodeSet  # with the nodes that this resource's other blockers cover

    counts_beside_others: ClassVar[bool] = True

    def label(self) -> Fact:
        if self.resource == PODS:
            return "at its pod limit"
        if self.distance in (Distance.NO_DEVICE, Distance.SIDE_EFFECT):
            return say("no {resource}", resource=Code(self.resource))
        amount = Amount(self.resource, self.asked, named=True)
        return say(
            "less than {amount} free" if self.distance == Distance.FULL else "less than {amount} in all", amount=amount
        )

    def summary(self, scene: Scene) -> Phrase:
        return shortage.summary(scene, self.resource, self.all_short)

    def evidence(self, scene: Scene) -> Iterator[Phrase]:
        yield from sizing.origins(scene.case, self.resource)
        if self.distance == Distance.FULL:
            yield from shortage.holders(scene, self.resource)

    def advice(self, scene: Scene) -> Iterator[tuple[Phrase, Actor]]:
        if self.distance == Distance.NO_DEVICE:
            yield (
                say(
                    "add a node with {resource}, or repair the device plugin that should advertise it",
                    resource=Code(self.resource),
                ),
                "platform",
            )
        elif self.distance == Distance.TOO_SMALL and not sizing.slips(scene.case, scene.case.pod.spec, self.resource):
            yield (
                say("add a node with more than {amount}", amount=Amount(self.resource, self.asked, named=True)),
                "platform",
            )

    def nearest(self, view: View, among: NodeSet) -> NodeSet:
        return 1 << view.roomiest(self.resource, among)

    def severity(self, view: View, at: int) -> float:
        return 1 - view.free(at, self.resource) / self.asked

    def remedies(self, case: Case, trial: Trial, at: int) -> Iterator[Remedy]:
        room = room_for(trial.pod, trial.view, at)
        if self.resource != PODS:
            yield from sizing.lower(case, trial, at, self.resource, room[self.resource])
        if self.distance == Distance.FULL:
            lacking = {name: asked - room[name] for name, asked in trial.pod.requests.items() if asked > room[name]}
            yield from move(
                _fewest_to_move([pod for pod in trial.view.pods_on(at) if movable(pod, case)], lacking), case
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

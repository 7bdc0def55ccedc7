"""NodeResourcesFit: a pod's requests must fit in what a node's other pods have not requested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest

from bot.model.causes import Cause, cause_of_resource
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.quantity import PODS, add_to
from bot.model.text import Amount, Code, Fact, Phrase, joined, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight
from bot.scheduling.filters.node_resources import explain, lower, peaks, requests
from bot.scheduling.filters.node_resources.device_forms import whole_device
from bot.scheduling.moves import MOST_MOVES, move_cheapest
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.state import SchedulerState


def _promised(pod: Pod, state: SchedulerState) -> dict[int, dict[str, int]]:
    """Room that is promised to nominated pods, by node."""
    promised: dict[int, dict[str, int]] = {}
    for other, at in state.nominated_pods_ahead_of(pod):
        add_to(promised.setdefault(at, {}), other.requests)
    return promised


def room_for(pod: Pod, state: SchedulerState, at: int) -> dict[str, int]:
    """A resource that devices serve is no matter of room, so there is taken to be just enough of it."""
    promised = _promised(pod, state).get(at, {})
    room = {}
    for resource, asked in pod.requests.items():
        is_served = state.served_by_devices(resource) >> at & 1
        room[resource] = asked if is_served else state.free(at, resource) - promised.get(resource, 0)
    return room


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    promised = _promised(pod, state)
    for resource, asked in pod.requests.items():
        short = state.short_of(resource, asked)
        for at, amounts in promised.items():
            if state.free(at, resource) - amounts.get(resource, 0) < asked:
                short |= 1 << at
        short &= ~state.served_by_devices(resource)
        if short:
            yield from _shortages(state, resource, asked, short)


def _shortages(state: SchedulerState, resource: str, asked: int, short: NodeSet) -> Iterator[Blocker]:
    """Sorts the nodes that are short of a resource by why they are."""
    cause = cause_of_resource(resource)
    too_small = state.smaller_than(resource, asked) & short
    without = state.smaller_than(resource, 1) & short if cause == Cause.EXTENDED_RESOURCE else 0
    not_advertised = _down_with_device(state, resource, without)
    by_blocker: dict[type[InsufficientResource], NodeSet] = {
        DevicesNotAdvertised: not_advertised,
        NodeFull: short & ~too_small,
        NodeTooSmall: too_small & ~without,
        NoSuchDevice: without & ~not_advertised,
    }
    for blocker, nodes in by_blocker.items():
        if nodes:
            yield blocker(nodes, cause, resource=resource, asked=asked, all_short=short)


def _down_with_device(state: SchedulerState, resource: str, without: NodeSet) -> NodeSet:
    if not without:
        return 0
    down = without & state.tainted_as_down
    return union(1 << at for at in positions(down) if resource in state.nodes[at].allocatable)


@dataclass(eq=False)
class InsufficientResource(Blocker):
    """Its subclasses tell why the nodes are short."""

    resource: str
    asked: int
    all_short: NodeSet  # with the nodes that this resource's other blockers cover

    counts_beside_others = True

    @property
    def _request(self) -> Amount:
        return Amount(self.resource, self.asked, named=True)

    def label(self) -> Fact:
        return "at its pod limit" if self.resource == PODS else self._lack()

    def _lack(self) -> Phrase:
        return say("no {resource}", resource=Code(self.resource))

    def summary(self, context: BlockerContext) -> Phrase:
        return explain.summary(context, self.resource, self.all_short)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield from requests.origins(context.pending, self.resource)
        yield from peaks.own_peak(context.pending, self.resource)

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        return 1 << state.roomiest(self.resource, among)

    def severity(self, state: SchedulerState, at: int) -> float:
        return 1 - state.free(at, self.resource) / self.asked

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        if self.resource != PODS:
            room = room_for(context.pod, context.state, context.at)
            yield from lower.lower_request(context, self.resource, room[self.resource])


class NodeFull(InsufficientResource):
    weight = Weight.FULL
    new_node_helps = True

    def _lack(self) -> Phrase:
        return say("less than {amount} free", amount=self._request)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield from super().evidence(context)
        yield from explain.holders(context, self.resource)
        yield from peaks.idle_neighbours(context, self.resource)

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        yield from super().fix_steps(context)
        room = room_for(context.pod, context.state, context.at)
        lacking = {name: asked - room[name] for name, asked in context.pod.requests.items() if asked > room[name]}
        yield from _make_room(context, lacking)


class NodeTooSmall(InsufficientResource):
    """The pod would not fit even if the node were empty."""

    weight = Weight.TOO_SMALL

    def _lack(self) -> Phrase:
        return say("less than {amount} in all", amount=self._request)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        if not requests.unit_typos(context.pending, context.pending.pod.spec, self.resource):
            yield Proposal(say("add a node with more than {amount}", amount=self._request), "platform")


class NoSuchDevice(InsufficientResource):
    weight = Weight.NO_DEVICE
    unintended_node = True

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        if near := explain.near_resource(context.state, self.resource):
            yield Proposal(say("ask for {near}, if that is what was meant", near=Code(near)))
        elif forms := explain.other_forms(context, self.resource):
            others = joined(map(Code, forms[:3]), " or ")
            cost = say("A slice or a share has less memory and speed than a whole device.")
            is_less = any(form != whole_device(form) for form in forms)
            text = say("ask for {others} instead, if that will do", others=others)
            yield Proposal(text, costs=(cost,) if is_less else ())
            words = "change how a node's devices are partitioned or shared, so that it offers {resource}"
            yield Proposal(say(words, resource=Code(self.resource)), "platform")
            return
        words = "add a node with {resource}, or repair the device plugin that should advertise it"
        yield Proposal(say(words, resource=Code(self.resource)), "platform")


class DevicesNotAdvertised(InsufficientResource):
    """A node that is down advertises none of its devices, which says nothing against it."""

    weight = Weight.DEVICES_NOT_ADVERTISED
    is_node_condition = True


def _make_room(context: BlockerContext, lacking: dict[str, int]) -> Iterator[Proposal]:
    def size(pod: Pod) -> tuple[float, str]:
        return sum(pod.requests.get(resource, 0) / amount for resource, amount in lacking.items()), pod.name

    def frees_enough(chosen: Sequence[Pod]) -> bool:
        return all(
            sum(pod.requests.get(resource, 0) for pod in chosen) >= amount for resource, amount in lacking.items()
        )

    pods = list(context.state.pods_on(context.at))
    for resource, amount in lacking.items():
        if sum(nlargest(MOST_MOVES, (pod.requests.get(resource, 0) for pod in pods))) < amount:
            return
    yield from move_cheapest(sorted(pods, key=size), frees_enough, context.pending)

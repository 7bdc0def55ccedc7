"""Why a node is passed over: it has no such devices, too few, the wrong ones, or they are taken."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from bot.model import kinds
from bot.model.devices import Attribute, DeviceCapacity, ResourceSlice
from bot.model.findings import RootCause, RootKind
from bot.model.pods import Pod, ref, refs
from bot.model.proposals import Proposal
from bot.model.redaction import quote
from bot.model.text import Code, Count, Fact, Phrase, Ref, capitalised, joined, listing, say
from bot.scheduling.blocker import BlockerContext, Weight
from bot.scheduling.devices.allocations import Published
from bot.scheduling.devices.allocator import AllocatorResult
from bot.scheduling.devices.demand import DeviceDemand
from bot.scheduling.devices.inventory import nodes_reaching
from bot.scheduling.devices.selectors import Selection, Selectors, named_values, rejection, verdicts
from bot.scheduling.filters.dynamic_resources import words
from bot.scheduling.filters.dynamic_resources.unmet import UnmetRequest
from bot.scheduling.moves import move_cheapest
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.overlay import Overlay
from bot.scheduling.state import SchedulerState

_MOST_NODES_SEARCHED = 20  # for holders, and for the values that devices have


class DevicesAbsent(UnmetRequest):
    weight = Weight.NO_DEVICE
    unintended_node = True

    def label(self) -> Fact:
        return say("no device of the class {name}", name=self.class_name)

    def summary(self, context: BlockerContext) -> Phrase:
        if elsewhere := self.nodes_with_class(context.state):
            text = "{asks}, and no node that would otherwise take the pod has one. They are on {names}."
            return say(text, asks=self.asks, names=context.state.names(elsewhere))
        if slices := self.slices_of_driver(context.state):
            published = [(each, device) for each in slices for device in each.spec.devices]
            _, values = _most_failed(self.option.selectors, published)
            return say(
                "{asks}, and its driver publishes only other devices{values}{classes}.",
                asks=self.asks,
                values=say(", with {values}", values=values) if values else "",
                classes=say(" (of the class {names})", names=names) if (names := _classes_of(slices, context)) else "",
            )
        return say("{asks}, and no ResourceSlice publishes one for any node.", asks=self.asks)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield from super().evidence(context)
        if self.nodes_with_class(context.state):
            return
        if drivers := sorted({driver for driver, _ in context.state.allocations.inventory.pools}):
            yield say("The drivers that publish ResourceSlices: {drivers}.", drivers=listing(map(Code, drivers)))
        for expression in self.option.selectors.of_class:
            yield say("The class selects {expression}.", expression=quote(expression))

    def root_cause(self, context: BlockerContext) -> RootCause | None:
        if self.nodes_with_class(context.state) or self.slices_of_driver(context.state):
            return None
        headline = say("no driver publishes a device of the class {name}", name=self.class_name)
        return RootCause(RootKind.COMPONENT, headline, subject=self.option.class_name)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        if self.nodes_with_class(context.state):
            yield Proposal(
                say("add a node that suits the pod and has devices of {name}", name=self.class_name), "platform"
            )
        elif slices := self.slices_of_driver(context.state):
            if names := _classes_of(slices, context):
                change = say("the class {names} (if such a device will do)", names=names)
                yield Proposal(words.rewrite(self.claim, change, context.pending))
            text = "set up or partition a node's devices so that they are of the class {name}"
            yield Proposal(say(text, name=self.class_name), "platform")
        else:
            text = "start or repair the DRA driver for {name} on the nodes that have such devices, or add such a node"
            yield Proposal(say(text, name=self.class_name), "platform")

    def slices_of_driver(self, state: SchedulerState) -> list[ResourceSlice]:
        """Where the driver that the class selects publishes only devices that the class does not: some of those."""
        selected = re.findall(r"""driver\s*==\s*['"]([^'"]+)""", " ".join(self.option.selectors.of_class))
        found = []
        for (driver, _), slices in state.allocations.inventory.pools.items():
            if driver in selected:
                found += [each for each in slices if each.spec.devices and nodes_reaching(each, state)]
            if len(found) >= _MOST_NODES_SEARCHED:
                break
        of_class = Selectors(self.option.selectors.of_class)
        return [] if any(Selection.PASSES in verdicts(of_class, each) for each in found) else found

    def nodes_with_class(self, state: SchedulerState) -> NodeSet:
        any_of_class = self.option._replace(claim=0, selectors=Selectors(self.option.selectors.of_class), wanted=1)
        prospects = state.allocations.prospects(DeviceDemand((any_of_class,), ((0,),)))
        return union(
            nodes for outcome, nodes in prospects.nodes.items() if outcome.result is not AllocatorResult.ABSENT
        )


class SelectorMismatch(UnmetRequest):
    weight = Weight.OTHER_DEVICE
    unintended_node = True

    def label(self) -> Fact:
        return say("no device of the class {name} passes the selector", name=self.class_name)

    def summary(self, context: BlockerContext) -> Phrase:
        expression, values = self._rejected(context)
        text = "{asks}, and on the nodes that it can use none passes the selector {expression}."
        summary = say(text, asks=self.asks, expression=quote(expression))
        return say("{summary} They have {values}.", summary=summary, values=values) if values else summary

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        _, values = self._rejected(context)
        change = say("a selector that allows {values}", values=values or "these devices")
        yield Proposal(words.rewrite(self.claim, change, context.pending))
        yield Proposal(say("add a node whose devices pass the selector"), "platform")

    def _rejected(self, context: BlockerContext) -> tuple[str, Fact | None]:
        return _rejected(self, context.state, self.nodes & context.candidates)


class TooFewDevices(UnmetRequest):
    """There would be too few even if all were free."""

    weight = Weight.TOO_FEW_DEVICES

    def label(self) -> Fact:
        return say("fewer than {wanted}", wanted=words.devices(self.option.wanted, self.option.class_name))

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        return self.best(among, lambda at: len(self.devices(state, at)))

    def summary(self, context: BlockerContext) -> Phrase:
        return say(
            "{asks}, and no node that it can use has that many{passing}: the nearest, {node}, has {most}.",
            asks=self.asks,
            passing=self.passing,
            most=len(self.devices(context.state, context.at)),
            node=context.node,
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        if self.nodes.bit_count() > 1:
            yield say("A pod cannot use the devices of several nodes.")
        if self.devices(context.state, context.at, Selection.FAILS_SELECTOR):
            expression, values = _rejected(self, context.state, 1 << context.at)
            text = "Others on {node} fail the selector {expression}: they have {values}."
            yield say(text, node=context.node, expression=quote(expression), values=values or "other values")
        yield from super().evidence(context)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        wanted = words.devices(self.option.wanted, self.option.class_name)
        yield Proposal(say("add a node with {wanted}{passing}", wanted=wanted, passing=self.passing), "platform")
        most = len(self.devices(context.state, context.at))
        change = say("a count of {most} (if the work can do with that)", most=most)
        yield Proposal(words.rewrite(self.claim, change, context.pending))


class TooFewForAllRequests(UnmetRequest):
    """Each request could be met, but they compete for the same devices."""

    weight = Weight.DEVICES_CONTESTED

    def label(self) -> Fact:
        return "too few devices for all its requests at once"

    def summary(self, context: BlockerContext) -> Phrase:
        firsts = [self.demand.options[options[0]] for options in self.demand.requests]
        wanted = listing((words.devices(option.wanted, option.class_name) for option in firsts), 4)
        text = "The pod asks for {wanted}. {node} could meet each of these requests, but has too few for all at once."
        return say(text, wanted=wanted, node=context.node)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield say("The requests are those of {claims}.", claims=listing(map(words.title, self.claims)))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(say("add a node with enough devices for all the requests together"), "platform")
        yield Proposal(words.rewrite(self.claim, say("fewer devices (if the work allows)"), context.pending))


class DevicesUnalike(UnmetRequest):
    """No choice among the node's devices meets `matchAttribute`."""

    weight = Weight.DEVICES_UNALIKE

    def label(self) -> Fact:
        return say("too few devices with the same {attribute}", attribute=self.attributes)

    def summary(self, context: BlockerContext) -> Phrase:
        return say(
            "{claim} asks for devices that all have the same {attribute}, and no node that it can use has such a set.",
            claim=capitalised(words.title(self.claim)),
            attribute=self.attributes,
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        return attribute_values(self, context)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        change = say("no matchAttribute for {attribute} (if the work can do without)", attribute=self.attributes)
        yield Proposal(words.rewrite(self.claim, change, context.pending))
        yield Proposal(say("add a node that has enough devices with the same {name}", name=self.attributes), "platform")


class DevicesTaken(UnmetRequest):
    weight = Weight.FULL
    new_node_helps = True

    def label(self) -> Fact:
        return say("devices of the class {name} are taken", name=self.class_name)

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        return self.best(among, lambda at: self._free(state, at))

    def summary(self, context: BlockerContext) -> Phrase:
        state, wanted = context.state, self.option.wanted
        free, total = self._free(state, context.at), len(self.devices(state, context.at))
        if wanted is None:
            text = "{asks}, and some{passing} are taken wherever it would fit: {node} has {free} of {total} free."
        elif free == 0:
            text = "{asks}, and all{passing} are taken on the nodes that would otherwise take it ({names})."
        elif free < wanted:
            text = "{asks}, and too few{passing} are free wherever it would fit: the most is {free}, on {node}."
        else:
            text = "{asks}. {node} has {free} of {total} free, but not ones that also suit the rest of what it claims."
        facts: dict[str, Fact] = {"node": context.node, "names": self.names(context), "free": free, "total": total}
        return say(text, asks=self.asks, passing=self.passing, **facts)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        state, nodes = context.state, self.nodes & context.candidates
        searched = dict.fromkeys((context.at, *islice(positions(nodes), _MOST_NODES_SEARCHED)))
        holders = dict.fromkeys(holder for at in searched for holder in self._holders(state, at))
        pods = [holder for holder in holders if isinstance(holder, Pod)]
        others = [holder for holder in holders if isinstance(holder, Ref)]
        if holders:
            text = "The devices are held by {holders}."
            if len(searched) < nodes.bit_count():
                text = "Some of the devices are held by {holders}."
            yield say(text, holders=listing([*map(ref, pods), *others]))
        if terminating := [pod for pod in pods if pod.deleted]:
            yield say("Still terminating, and holding devices until gone: {pods}.", pods=refs(terminating))
        if any(pod.spec.priority < context.pod.spec.priority for pod in pods):
            yield say("Its higher priority does not help: the scheduler does not preempt pods for claimed devices.")
        if self.constraints:
            yield say("Its devices must all have the same {names}.", names=self.attributes)
        yield from super().evidence(context)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(say("wait for a pod that holds such a device to end, or have its owner stop it"))
        yield Proposal(say("add devices of the class {name}", name=self.class_name), "platform")

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        @cache
        def frees_enough(leaving: tuple[Pod, ...]) -> bool:
            later = Overlay(context.state).without(leaving)
            return later.allocations.outcome_on(context.at, self.demand).result is AllocatorResult.ALLOCATED

        holders = [holder for holder in self._holders(context.state, context.at) if isinstance(holder, Pod)]
        holders.sort(key=lambda pod: (pod.spec.priority, pod.name))
        return move_cheapest(holders, frees_enough, context.pending)

    def _free(self, state: SchedulerState, at: int) -> int:
        allocations = state.allocations
        return len([published for published in self.devices(state, at) if allocations.holder(*published) is None])

    def _holders(self, state: SchedulerState, at: int) -> list[Pod | Ref]:
        """Of any device that the pod could use. A claim that no pod in view has reserved stands for itself."""
        holders: dict[Pod | Ref, None] = {}
        for number in range(len(self.demand.options)):
            for published in self.devices(state, at, number=number):
                if claim := state.allocations.holder(*published):
                    pods = [user for user in claim.users if isinstance(user, Pod)]
                    holders |= dict.fromkeys(pods or filter(None, [claim.stored_as]))
        return list(holders)


def attribute_values(blocker: UnmetRequest, context: BlockerContext) -> Iterator[Phrase]:
    """For each constraint, how many of the node's devices of each class have each value."""
    for constraint in blocker.constraints:
        counts: dict[str, Counter[Attribute | None]] = {}
        for number in sorted(constraint.options):
            devices = blocker.devices(context.state, context.at, number=number)
            values = [resource_slice.attribute(device, constraint.attribute) for resource_slice, device in devices]
            counts.setdefault(blocker.demand.options[number].class_name, Counter(values))
        for class_name, by_value in counts.items():
            shares = []
            for value, count in by_value.most_common():
                which = say("with {value}", value=words.value(value)) if value else say("without it")
                shares.append(say("{count} {which}", count=Count(count, "device"), which=which))
            if shares:
                text = "On {node}, by {attribute}, the class {name} has {shares}."
                facts: dict[str, Fact] = {"name": Code(class_name), "node": context.node, "shares": listing(shares, 4)}
                yield say(text, attribute=Code(constraint.attribute), **facts)


def _classes_of(slices: list[ResourceSlice], context: BlockerContext) -> Fact | None:
    """The classes that take a device of these."""
    names = []
    for device_class in context.state.snapshot.list(kinds.DEVICE_CLASS):
        selectors = Selectors(tuple(selector.cel.expression for selector in device_class.spec.selectors))
        if any(Selection.PASSES in verdicts(selectors, each) for each in slices):
            names.append(device_class.name)
    return joined(map(Code, sorted(names)[:3]), " or ") if names else None


def _rejected(blocker: UnmetRequest, state: SchedulerState, nodes: NodeSet) -> tuple[str, Fact | None]:
    """Of the devices of the class on these nodes."""
    failing: list[Published] = []
    for at in islice(positions(nodes), _MOST_NODES_SEARCHED):
        failing += blocker.devices(state, at, Selection.FAILS_SELECTOR) + blocker.devices(state, at, Selection.ERROR)
    return _most_failed(blocker.option.selectors, failing)


def _most_failed(selectors: Selectors, devices: Iterable[Published]) -> tuple[str, Fact | None]:
    """The selector that most of these devices fail, and what they have for the names in it."""
    failures: Counter[str] = Counter()
    found: dict[str, dict[str, dict[Attribute | DeviceCapacity, None]]] = {}
    for resource_slice, device in devices:
        if rejected := rejection(selectors, resource_slice.spec.driver, device):
            failures[rejected.expression] += 1
            by_name = found.setdefault(rejected.expression, {})
            for name, value in named_values(rejected.expression, device):
                by_name.setdefault(name, {})[value] = None
    if not failures:
        return "", None
    [(expression, _)] = failures.most_common(1)
    parts = []
    for name, values in found[expression].items():
        shown = joined(map(words.value, islice(values, 4)), " or ")
        parts.append(say("{name} {values}", name=Code(name), values=shown))
    return expression, listing(parts) if parts else None

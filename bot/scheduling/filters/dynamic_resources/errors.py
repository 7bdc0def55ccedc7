"""Errors in allocating. The scheduler gives up on the pod as soon as it meets one, on any node."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from bot.model.proposals import Proposal
from bot.model.redaction import quote
from bot.model.text import Code, Fact, Phrase, capitalised, listing, say
from bot.scheduling.blocker import BlockerContext, Weight
from bot.scheduling.devices.allocator import MOST_DEVICES
from bot.scheduling.devices.cel import CelError
from bot.scheduling.devices.selectors import Rejection, Selection, named_values, rejection
from bot.scheduling.filters.dynamic_resources import words
from bot.scheduling.filters.dynamic_resources.shortages import attribute_values
from bot.scheduling.filters.dynamic_resources.unmet import UnmetRequest


class AllocationError(UnmetRequest):
    weight = Weight.OTHER_DEVICE
    unintended_node = True
    aborts_scheduling = True


class _Failure(NamedTuple):
    rejected: Rejection
    missing: str  # the name that the device lacks; otherwise a value is of the wrong type
    names: list[str]  # those that it has
    near: str | None
    versions: list[str]  # the names in the selector whose values are versions


class SelectorError(AllocationError):
    def label(self) -> Fact:
        return "a device selector fails with an error"

    def summary(self, context: BlockerContext) -> Phrase:
        failure = self._failure(context)
        owner = words.title(self.claim)
        if failure.rejected.is_of_class:
            owner = say("the DeviceClass {name}", name=self.class_name)
        if not failure.missing:
            text = "A selector of {owner} fails on a device of {node}, since a value is of another type."
            return say(text, owner=owner, node=context.node)
        hint = say(" (it has {near})", near=Code(failure.near)) if failure.near else ""
        text = "A selector of {owner} reads {name}, which a device of {node} does not have{hint}."
        return say(text, owner=owner, name=Code(failure.missing), node=context.node, hint=hint)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        failure = self._failure(context)
        yield say("The selector is {expression}.", expression=quote(failure.rejected.expression))
        if failure.missing and failure.names and not failure.near:
            yield say("That device has {names}.", names=listing(map(Code, failure.names), 12))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        failure = self._failure(context)
        if failure.near:
            change = say("{near} in place of {name}", near=Code(failure.near), name=Code(failure.missing))
        elif failure.missing:
            change = say("a selector that reads {name} only after testing it with has()", name=Code(failure.missing))
        elif failure.versions:
            change = say("a selector that compares {names} with a semver()", names=listing(map(Code, failure.versions)))
        else:
            change = say("a selector that compares each value with one of its own type, and ends in true or false")
        if failure.rejected.is_of_class:
            yield Proposal(say("give the DeviceClass {name} {change}", name=self.class_name, change=change), "platform")
        else:
            yield Proposal(words.rewrite(self.claim, change, context.pending))

    def _failure(self, context: BlockerContext) -> _Failure:
        resource_slice, device = self.devices(context.state, context.at, Selection.ERROR)[0]
        rejected = rejection(self.option.selectors, resource_slice.spec.driver, device)
        assert rejected is not None and isinstance(rejected.result, CelError)
        missing = rejected.result.missing_key
        names = [name.rpartition("/")[2] for name in (*device.attributes, *device.capacity)]
        others = {name.lower(): name for name in names if name != missing}
        near = [others[name] for name in get_close_matches(missing.lower(), others, n=1, cutoff=0.8)]
        named = [name for name, _ in named_values(rejected.expression, device) if name in device.attributes]
        versions = [name for name in named if device.attributes[name].version]
        return _Failure(rejected, missing, names=names, near=near[0] if near else None, versions=versions)


class AllUnalike(AllocationError):
    """`All` leaves no choice, so devices that break a constraint are an error."""

    def label(self) -> Fact:
        return say("its devices differ in {attribute}", attribute=self.attributes)

    def summary(self, context: BlockerContext) -> Phrase:
        text = "{asks}, all with the same {attribute}, and those of {node} are not alike in that."
        return say(text, asks=self.asks, attribute=self.attributes, node=context.node)

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        return attribute_values(self, context)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        change = say("a count in place of allocationMode All, or no matchAttribute for {name}", name=self.attributes)
        yield Proposal(words.rewrite(self.claim, change, context.pending))


class PoolIncomplete(AllocationError):
    def label(self) -> Fact:
        return "a pool of devices lacks some of its ResourceSlices"

    def summary(self, context: BlockerContext) -> Phrase:
        text = "{asks}, and that cannot be told on {node}: {driver} has published only a part of the pool {pool}."
        driver, pool = self._pool(context)
        return say(text, asks=self.asks, node=context.node, driver=Code(driver), pool=Code(pool))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        text = "if this lasts, find out why the driver {driver} does not publish the rest"
        yield Proposal(say(text, driver=Code(self._pool(context)[0])), "platform")

    def _pool(self, context: BlockerContext) -> tuple[str, str]:
        allocations = context.state.allocations
        pools = {resource_slice.pool for resource_slice in allocations.reach_of(context.at).slices}
        return min(pools & allocations.inventory.incomplete_pools)


class TooManyDevices(AllocationError):
    def label(self) -> Fact:
        return say("more than {most} devices in one claim", most=MOST_DEVICES)

    def summary(self, context: BlockerContext) -> Phrase:
        text = "{claim} would take more than {most} devices on {node}, which is the limit for one claim."
        return say(text, claim=capitalised(words.title(self.claim)), most=MOST_DEVICES, node=context.node)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(words.rewrite(self.claim, say("at most {most} devices", most=MOST_DEVICES), context.pending))

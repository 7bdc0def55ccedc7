"""A node must reach the devices that a pod's claims already have, and have devices for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.pods import Pod, refs
from bot.model.proposals import Proposal
from bot.model.text import Code, Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight
from bot.scheduling.devices.allocations import AllocatedClaim
from bot.scheduling.devices.allocator import AllocatorResult
from bot.scheduling.devices.claims import PodClaim, claims_devices, claims_of, resource_claims_of
from bot.scheduling.devices.demand import DeviceDemand
from bot.scheduling.filters.dynamic_resources import errors, shortages, unchecked
from bot.scheduling.filters.dynamic_resources.unmet import UnmetRequest
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import SchedulerState

_MOST_USERS = 256  # of one claim

_BLOCKERS: dict[AllocatorResult, type[UnmetRequest]] = {
    AllocatorResult.ABSENT: shortages.DevicesAbsent,
    AllocatorResult.MISMATCH: shortages.SelectorMismatch,
    AllocatorResult.TOO_FEW: shortages.TooFewDevices,
    AllocatorResult.TOO_FEW_FOR_ALL_REQUESTS: shortages.TooFewForAllRequests,
    AllocatorResult.UNALIKE: shortages.DevicesUnalike,
    AllocatorResult.TAKEN: shortages.DevicesTaken,
    AllocatorResult.SELECTOR_ERROR: errors.SelectorError,
    AllocatorResult.ALL_UNALIKE: errors.AllUnalike,
    AllocatorResult.POOL_INCOMPLETE: errors.PoolIncomplete,
    AllocatorResult.TOO_MANY: errors.TooManyDevices,
}


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    snapshot = state.snapshot
    yield from unchecked.of_unknown_classes(pod, state)
    if not claims_devices(pod, snapshot):
        return
    waiting = [claim for claim in resource_claims_of(pod, snapshot) if state.smaller_than(claim.source_name, 1)]
    for claim in claims_of(pod, snapshot):
        if allocated := state.allocations.claim(claim.key):
            yield from _check_allocated(claim, allocated, pod, state)
        else:
            waiting.append(claim)
    if not waiting:
        return
    yield from unchecked.of_claims(pod, waiting, state)
    if snapshot.knows(kinds.RESOURCE_SLICE):
        for nodes, claims in state.allocations.to_allocate(pod):
            yield from _check_unallocated(claims, nodes, state)


def _check_allocated(claim: PodClaim, allocated: AllocatedClaim, pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    if len(allocated.users) >= _MOST_USERS and pod not in allocated.users:
        yield ClaimFullyReserved(state.all_nodes, Cause.DEVICE_CLAIM, claim)
    elif out_of_reach := state.all_nodes & ~allocated.nodes(state):
        yield AllocatedElsewhere(out_of_reach, Cause.DEVICE_CLAIM, claim, allocated)


def _check_unallocated(
    claims: Sequence[PodClaim], among: NodeSet, state: SchedulerState
) -> Iterator[Blocker | Unchecked]:
    demand = DeviceDemand.of(claims, state.snapshot)
    prospects = state.allocations.prospects(demand)
    yield from unchecked.of_allocation(claims, demand, prospects)
    for outcome, nodes in prospects.nodes.items():
        if outcome.result in _BLOCKERS and nodes & among:
            yield _BLOCKERS[outcome.result](nodes & among, Cause.DEVICE_CLAIM, claims, demand, outcome.option)


@dataclass(eq=False)
class AllocatedElsewhere(Blocker):
    claim: PodClaim
    allocated: AllocatedClaim

    weight = Weight.OUT_OF_REACH
    unintended_node = True

    def label(self) -> Fact:
        return say("the ResourceClaim {name} is allocated on another node", name=Code(self.claim.name))

    def summary(self, context: BlockerContext) -> Phrase:
        name, nodes = Code(self.claim.name), self.allocated.nodes(context.state)
        if not nodes:
            return say("The ResourceClaim {name} has devices that no present node reaches.", name=name)
        text = "The ResourceClaim {name} already has devices on {names}, where the pod cannot go."
        return say(text, name=name, names=context.state.names(nodes))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        if others := [user for user in self.allocated.users if isinstance(user, Pod) and user is not context.pod]:
            yield say("It keeps them for as long as it is used by {pods}.", pods=refs(others))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        if all(user is context.pod for user in self.allocated.users):
            yield Proposal(say("wait: no other pod uses the claim, so the scheduler should allocate it afresh"))
        else:
            text = "give this pod a claim of its own, or wait for the pods that use {name} to end"
            yield Proposal(say(text, name=Code(self.claim.name)))


@dataclass(eq=False)
class ClaimFullyReserved(Blocker):
    claim: PodClaim

    weight = Weight.EVERY_NODE
    blocks_every_node = True

    def label(self) -> Fact:
        return say("the ResourceClaim {name} has {most} pods", name=Code(self.claim.name), most=_MOST_USERS)

    def summary(self, context: BlockerContext) -> Phrase:
        text = "The ResourceClaim {name} is reserved for {most} pods already, and no more can share one claim."
        return say(text, name=Code(self.claim.name), most=_MOST_USERS)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield Proposal(say("give some of the pods another ResourceClaim"))

"""DynamicResources, in part: the state of each device claim. Allocating devices is not modelled."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Actor
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight
from bot.scheduling.state import SchedulerState


class ClaimState(Enum):
    """The values finish a sentence about the claim."""

    NOT_IN_VIEW = "is not in view"
    MISSING = "does not exist"
    TERMINATING = "is being deleted"
    UNALLOCATED = "has no device allocated to it"
    ALLOCATED = "is allocated"
    ALLOCATED_ELSEWHERE = "is allocated on another node"


def check_claims(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    for name in _claim_names(pod):
        text = say("whether a device can be found for the claim {name}", name=Code(name))
        yield Unchecked(text, (Cause.DEVICE_CLAIM,))
        claim_state = _state_of(state.snapshot, pod.namespace, name)
        if claim_state in (ClaimState.MISSING, ClaimState.TERMINATING):
            yield ClaimUnusable(state.all_nodes, Cause.DEVICE_CLAIM, claim=name, claim_state=claim_state)


def check_allocations(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for name in _claim_names(pod):
        claim = state.snapshot.get(kinds.RESOURCE_CLAIM, name, pod.namespace)
        if claim is None or claim.status.allocation is None:
            continue
        if others := state.all_nodes & ~state.match_node_selector(claim.status.allocation.node_selector):
            yield AllocatedElsewhere(others, Cause.DEVICE_CLAIM, claim=name, claim_state=ClaimState.ALLOCATED_ELSEWHERE)


def describe(pod: Pod, snapshot: Snapshot) -> Iterator[Phrase]:
    for name in _claim_names(pod):
        claim_state = _state_of(snapshot, pod.namespace, name)
        yield say("The device claim {name} {state}.", name=Code(name), state=claim_state.value)


def _claim_names(pod: Pod) -> Iterator[str]:
    """A claim made from a template is named in the status, once it is made."""
    statuses = pod.status.resource_claim_statuses if pod.status else ()
    made = {status.name: status.resource_claim_name for status in statuses}
    for use in pod.spec.resource_claims:
        yield use.resource_claim_name or made.get(use.name) or use.name


def _state_of(snapshot: Snapshot, namespace: str, name: str) -> ClaimState:
    claim = snapshot.get(kinds.RESOURCE_CLAIM, name, namespace)
    if claim is None:
        return ClaimState.MISSING if snapshot.knows(kinds.RESOURCE_CLAIM) else ClaimState.NOT_IN_VIEW
    if claim.metadata.deletion_timestamp:
        return ClaimState.TERMINATING
    return ClaimState.ALLOCATED if claim.status.allocation else ClaimState.UNALLOCATED


@dataclass(eq=False)
class _DeviceClaimBlocker(Blocker):
    claim: str
    claim_state: ClaimState

    def label(self) -> Fact:
        return say("device claim {name} {state}", name=Code(self.claim), state=self.claim_state.value)

    def summary(self, context: BlockerContext) -> Phrase:
        return say("The {label}.", label=self.label())

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        words = "create the ResourceClaim {name} afresh, or the template that it comes from"
        yield say(words, name=Code(self.claim)), "team"


class ClaimUnusable(_DeviceClaimBlocker):
    weight = Weight.EVERY_NODE
    blocks_every_node = True


class AllocatedElsewhere(_DeviceClaimBlocker):
    weight = Weight.OUT_OF_REACH
    unintended_node = True

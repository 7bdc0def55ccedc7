"""DynamicResources, in part: the state of each device claim. Allocating devices is not modelled."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Actor
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight
from bot.scheduling.state import SchedulerState


def _claim_names(pod: Pod) -> Iterator[str]:
    """A claim made from a template is named in the status, once it is made."""
    made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses} if pod.status else {}
    for use in pod.spec.resource_claims:
        yield use.resource_claim_name or made.get(use.name) or use.name


def _state(snapshot: Snapshot, namespace: str, name: str) -> tuple[str, bool]:
    """A claim's state in words, and whether it stops the pod on every node."""
    claim = snapshot.get(kinds.RESOURCE_CLAIM, name, namespace)
    if claim is None:
        return ("does not exist", True) if snapshot.knows(kinds.RESOURCE_CLAIM) else ("is not in view", False)
    if claim.metadata.deletion_timestamp:
        return "is being deleted", True
    return "is allocated" if claim.status.allocation else "has no device allocated to it", False


def describe(pod: Pod, snapshot: Snapshot) -> Iterator[Phrase]:
    for name in _claim_names(pod):
        yield say("The device claim {name} {state}.", name=Code(name), state=_state(snapshot, pod.namespace, name)[0])


def check_claims(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    for name in _claim_names(pod):
        yield Unchecked(
            say("whether a device can be found for the claim {name}", name=Code(name)), (Cause.DEVICE_CLAIM,)
        )
        words, fatal = _state(state.snapshot, pod.namespace, name)
        if fatal:
            yield ClaimUnusable(state.all_nodes, Cause.DEVICE_CLAIM, name, words)


def check_reach(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for name in _claim_names(pod):
        claim = state.snapshot.get(kinds.RESOURCE_CLAIM, name, pod.namespace)
        if (
            claim
            and claim.status.allocation
            and (nodes := state.all_nodes & ~state.match_node_selector(claim.status.allocation.node_selector))
        ):
            yield AllocatedElsewhere(nodes, Cause.DEVICE_CLAIM, name, "is allocated on another node")


@dataclass(eq=False)
class _DeviceClaimBlocker(Blocker):
    claim: str
    state: str

    def label(self) -> Fact:
        return say("device claim {name} {state}", name=Code(self.claim), state=self.state)

    def summary(self, context: BlockerContext) -> Phrase:
        return say("The {label}.", label=self.label())

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        yield (
            say("create the ResourceClaim {name} afresh, or the template that it comes from", name=Code(self.claim)),
            "team",
        )


class ClaimUnusable(_DeviceClaimBlocker):
    weight = Weight.EVERY_NODE
    blocks_every_node = True


class AllocatedElsewhere(_DeviceClaimBlocker):
    weight = Weight.OUT_OF_REACH
    unintended_node = True

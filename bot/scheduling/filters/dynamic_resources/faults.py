"""What is wrong with a device claim itself, so that the scheduler tries no node."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.kinds import AnyKind
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.redaction import quote
from bot.model.slips import meant_by
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, capitalised, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight
from bot.scheduling.devices.claims import ClaimOrigin, PodClaim, claims_of
from bot.scheduling.filters.dynamic_resources import words
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState

_NOT_CREATED = "FailedResourceClaimCreation"


@dataclass(eq=False)
class ClaimFault(Blocker):
    """It needs no nodes to word itself, so it also serves where they are not in view."""

    claim: PodClaim

    weight = Weight.EVERY_NODE
    blocks_every_node = True

    def sentence(self, pending: PendingPods) -> Phrase:
        return say("{label}.", label=capitalised(self.label()))

    @abstractmethod
    def remedies(self, pending: PendingPods) -> Iterator[Proposal]: ...

    def summary(self, context: BlockerContext) -> Phrase:
        return self.sentence(context.pending)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        return self.remedies(context.pending)


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    if pod.spec.resource_claims:
        yield from faults(pod, state.snapshot, state.all_nodes)


def faults(pod: Pod, snapshot: Snapshot, nodes: NodeSet = 0) -> Iterator[ClaimFault]:
    for claim in claims_of(pod, snapshot):
        if fault := _fault(claim, pod, snapshot, nodes):
            yield fault


def _fault(claim: PodClaim, pod: Pod, snapshot: Snapshot, nodes: NodeSet) -> ClaimFault | None:
    cause = Cause.DEVICE_CLAIM
    if claim.stored and claim.stored.metadata.deletion_timestamp:
        return ClaimGone(nodes, cause, claim, state="is being deleted")
    if claim.stored and claim.stored.status.allocation:
        return None
    if snapshot.lacks(kinds.RESOURCE_CLAIM, claim.name, pod.namespace):
        return ClaimGone(nodes, cause, claim, state="does not exist")
    if not claim.name:
        refusal = _creation_error(claim, pod, snapshot)
        is_reported_missing = not claim.devices and f'"{claim.source_name}" not found' in refusal
        if is_reported_missing or snapshot.lacks(kinds.RESOURCE_CLAIM_TEMPLATE, claim.source_name, pod.namespace):
            return TemplateMissing(nodes, cause, claim)
        if refusal and "not found" not in refusal:
            return ClaimNotCreated(nodes, cause, claim, message=refusal)
    for wanted in claim.devices.alternatives if claim.devices else ():
        if snapshot.lacks(kinds.DEVICE_CLASS, wanted.device_class_name):
            return ClassMissing(nodes, cause, claim, class_name=wanted.device_class_name)
    return None


def _creation_error(claim: PodClaim, pod: Pod, snapshot: Snapshot) -> str:
    """The controller's message names the entry of `spec.resourceClaims`. A simulated pod has no UID, and no events."""
    entries = [use.name for use in pod.spec.resource_claims if use.resource_claim_template_name == claim.source_name]
    for event in snapshot.events_of_pod(pod) if pod.uid else ():
        if event.reason == _NOT_CREATED and any(f"Claim {entry}:" in event.message for entry in entries):
            return event.message
    return ""


def _near_name(name: str, kind: AnyKind, snapshot: Snapshot, namespace: str = "") -> str | None:
    return meant_by(name, (each.name for each in snapshot.list(kind, namespace)))


@dataclass(eq=False)
class ClaimGone(ClaimFault):
    state: str

    def label(self) -> Fact:
        return say("the ResourceClaim {name} {state}", name=Code(self.claim.name), state=self.state)

    def remedies(self, pending: PendingPods) -> Iterator[Proposal]:
        name, namespace = self.claim.name, pending.pod.namespace
        if self.claim.source is ClaimOrigin.TEMPLATE:
            yield Proposal(say("replace the pod, since a claim is made from {source} only once", source=self._source))
        elif self.claim.stored:
            yield Proposal(say("let the pods that still use {name} end, then create it again", name=Code(name)))
        else:
            if near := _near_name(name, kinds.RESOURCE_CLAIM, pending.snapshot, namespace):
                yield Proposal(say("set resourceClaimName to {near}, if that is what was meant", near=Code(near)))
            yield Proposal(
                say("create {source} in the namespace {namespace}", source=self._source, namespace=namespace)
            )

    @property
    def _source(self) -> Phrase:
        return words.title(self.claim)


class TemplateMissing(ClaimFault):
    def label(self) -> Fact:
        return say("{template} does not exist", template=words.title(self.claim))

    def sentence(self, pending: PendingPods) -> Phrase:
        return say("{label}, so the pod's device claim cannot be made.", label=capitalised(self.label()))

    def remedies(self, pending: PendingPods) -> Iterator[Proposal]:
        namespace = pending.pod.namespace
        if near := _near_name(self.claim.source_name, kinds.RESOURCE_CLAIM_TEMPLATE, pending.snapshot, namespace):
            yield Proposal(say("set resourceClaimTemplateName to {near}, if that is what was meant", near=Code(near)))
        template = words.title(self.claim)
        yield Proposal(say("create {template} in the namespace {namespace}", template=template, namespace=namespace))


@dataclass(eq=False)
class ClaimNotCreated(ClaimFault):
    message: str

    def label(self) -> Fact:
        return say("no claim could be made from {template}", template=words.title(self.claim))

    def sentence(self, pending: PendingPods) -> Phrase:
        return say("{label}: {message}", label=capitalised(self.label()), message=quote(self.message))

    def remedies(self, pending: PendingPods) -> Iterator[Proposal]:
        if "exceeded quota" in self.message:
            yield Proposal(say("raise that quota, or end a pod of this namespace that has a device claim"), "platform")
        else:
            yield Proposal(say("mend what that message names; the claim is then made by itself"))


@dataclass(eq=False)
class ClassMissing(ClaimFault):
    class_name: str

    def label(self) -> Fact:
        return say("the DeviceClass {name} does not exist", name=Code(self.class_name))

    def sentence(self, pending: PendingPods) -> Phrase:
        names = sorted(each.name for each in pending.snapshot.list(kinds.DEVICE_CLASS))
        near = _near_name(self.class_name, kinds.DEVICE_CLASS, pending.snapshot)
        return say(
            "{claim} asks for the DeviceClass {name}, which does not exist. The cluster has {classes}.",
            claim=capitalised(words.title(self.claim)),
            name=Code(self.class_name),
            classes=listing(map(Code, sorted(names, key=lambda name: name != near))) if names else "none",
        )

    def remedies(self, pending: PendingPods) -> Iterator[Proposal]:
        if near := _near_name(self.class_name, kinds.DEVICE_CLASS, pending.snapshot):
            yield Proposal(words.rewrite(self.claim, say("the class {near}", near=Code(near)), pending))
        yield Proposal(
            say("install the driver that brings the DeviceClass {name}", name=Code(self.class_name)), "platform"
        )

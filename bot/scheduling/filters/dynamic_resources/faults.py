"""What is wrong with a device claim itself, so that the scheduler tries no node."""

import re
import shlex
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.kinds import AnyKind
from bot.model.managers import manager_of
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.redaction import quote
from bot.model.slips import elsewhere, meant_object
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.text import Code, Fact, Phrase, capitalised, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Weight, edit
from bot.scheduling.devices.claims import ClaimOrigin, PodClaim, claims_of
from bot.scheduling.filters.dynamic_resources import words
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState

_NOT_CREATED = "FailedResourceClaimCreation"
_PLAIN_NAME = re.compile(r"[a-z0-9.-]+")  # sed reads nothing in it as a command


@dataclass(eq=False)
class ClaimFault(Blocker):
    """It needs no nodes to word itself, so it also serves where they are not in view."""

    claim: PodClaim

    weight = Weight.EVERY_NODE
    blocks_every_node = True
    may_be_slip = True

    def sentence(self, pending: PendingPods) -> Phrase:
        return say("{label}.", label=capitalised(self.label()))

    @abstractmethod
    def remedies(self, pending: PendingPods) -> Iterator[Proposal]: ...

    def summary(self, context: BlockerContext) -> Phrase:
        return self.sentence(context.pending)

    @property
    def _kind(self) -> AnyKind:
        """Of what the pod names."""
        return kinds.RESOURCE_CLAIM if self.claim.source is ClaimOrigin.CLAIM else kinds.RESOURCE_CLAIM_TEMPLATE

    def _meant(self, pending: PendingPods) -> str | None:
        name, snapshot, namespace = self.claim.source_name, pending.snapshot, pending.pod.namespace
        if snapshot.get(self._kind, name, namespace):
            return None
        return meant_object(name, self._kind, snapshot, namespace)

    def evidence(self, context: BlockerContext) -> tuple[Phrase, ...]:
        name, snapshot = self.claim.source_name, context.state.snapshot
        return elsewhere(name, self._kind, snapshot) if snapshot.lacks(self._kind, name, context.pod.namespace) else ()

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        if meant := self._meant(context.pending):
            yield _correct_name(self.claim, meant, context.pending)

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


def _correct_name(claim: PodClaim, near: str, pending: PendingPods) -> Proposal:
    pod, snapshot = pending.pod, pending.snapshot
    field = "resource_claim_name" if claim.source is ClaimOrigin.CLAIM else "resource_claim_template_name"

    def correct(spec: PodSpec) -> PodSpec:
        uses = spec.resource_claims
        corrected = [replace(use, **{field: near}) if getattr(use, field) == claim.source_name else use for use in uses]
        return replace(spec, resource_claims=tuple(corrected))

    step = edit(
        Idea.CORRECT, say("correct the name of the {kind} to {near}", kind=str(claim.source), near=Code(near)), correct
    )
    shared = snapshot.get(kinds.RESOURCE_CLAIM, near, pod.namespace) if claim.source is ClaimOrigin.CLAIM else None
    own = {each.name for each in pending.workload_pods}
    if shared and any(user.name not in own for user in shared.status.reserved_for):
        step = step.with_cost(say("Other pods use that claim, and these would share their devices."))
    return step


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
            if near := self._meant(pending):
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
        if near := self._meant(pending):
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
        near = meant_object(self.class_name, kinds.DEVICE_CLASS, pending.snapshot)
        return say(
            "{claim} asks for the DeviceClass {name}, which does not exist. The cluster has {classes}.",
            claim=capitalised(words.title(self.claim)),
            name=Code(self.class_name),
            classes=listing(map(Code, sorted(names, key=lambda name: name != near))) if names else "none",
        )

    def remedies(self, pending: PendingPods) -> Iterator[Proposal]:
        if near := meant_object(self.class_name, kinds.DEVICE_CLASS, pending.snapshot):
            text = words.rewrite(self.claim, say("the class {near}", near=Code(near)), pending)
            yield Proposal(text, costs=tuple(self._how_to_rewrite(near, pending)))
        yield Proposal(
            say("install the driver that brings the DeviceClass {name}", name=Code(self.class_name)), "platform"
        )

    def _how_to_rewrite(self, meant: str, pending: PendingPods) -> Iterator[Phrase]:
        """Its driver's settings are not read, so it cannot be written out. The field's path differs by API version."""
        kind, namespace = self._kind, pending.pod.namespace
        stored = pending.snapshot.get(kind, self.claim.source_name, namespace) if pending.exist else None
        if stored and not manager_of(stored) and _PLAIN_NAME.fullmatch(self.class_name + meant):
            read = kubectl(namespace, "get", f"{kind.resource}/{stored.name}", "-o", "json").argv
            correct = "sed", f's/"deviceClassName": "{self.class_name}"/"deviceClassName": "{meant}"/'
            line = " | ".join(map(shlex.join, (read, correct, ("kubectl", "replace", "--force", "-f", "-"))))
            yield say("To make it again: {line}", line=Code(line))

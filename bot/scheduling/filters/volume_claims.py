"""VolumeBinding's pre-filter: what is wrong with a pod's volume claims, whatever the node."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.events import Event, most_telling
from bot.model.pods import Pod
from bot.model.proposals import Actor, Proposal
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight
from bot.scheduling.state import SchedulerState

VOLUME_CAUSES = (Cause.PVC, Cause.VOLUME_ZONE, Cause.VOLUME_LIMIT)


@dataclass(frozen=True)
class Fault:
    claim: str
    summary: Phrase
    advice: Phrase
    actor: Actor = "team"
    evidence: tuple[Phrase, ...] = ()
    needs_quote: bool = False

    @property
    def proposal(self) -> Proposal:
        return Proposal(self.advice, self.actor, needs_quote=self.needs_quote)


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    if any(volume.is_inline_disk for volume in pod.spec.volumes):
        yield Unchecked(say("conflicts over disks that the pod mounts without a claim"), VOLUME_CAUSES)
    if pod.claim_names and not state.snapshot.knows(kinds.VOLUME_CLAIM):
        names = listing(map(Code, pod.claim_names))
        yield Unchecked(say("the claims {names}, which are not in view", names=names), VOLUME_CAUSES)
    for fault in faults(pod, state.snapshot):
        yield ClaimNotReady(state.all_nodes, Cause.PVC, fault)


def faults(pod: Pod, snapshot: Snapshot) -> Iterator[Fault]:
    if not snapshot.knows(kinds.VOLUME_CLAIM):
        return
    for name in pod.claim_names:
        claim = snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace)
        if claim is None:
            yield _missing(pod, name, snapshot)
        elif fault := fault_of(claim, snapshot):
            yield fault


def latest_event(claim: Claim, snapshot: Snapshot) -> Event | None:
    """The claim's newest event. A failure outranks the notices of each retry, which keep coming after it."""
    events = snapshot.events_of((kinds.VOLUME_CLAIM, claim.namespace, claim.name), claim.metadata.uid)
    if not events:
        return None
    newest = events[0]
    if newest.reason in ("ProvisioningSucceeded", "WaitForFirstConsumer", "WaitForPodScheduled"):
        return newest
    failures = [event for event in events if event.reason in ("ProvisioningFailed", "FailedBinding")]
    return most_telling(failures) if failures else newest


def as_evidence(event: Event | None) -> tuple[Phrase, ...]:
    if event is None:
        return ()
    return (say("The claim's last event: {message}", message=quote(event.message)),)


def absent(name: str) -> Fault:
    summary = say("The volume claim {name} does not exist.", name=Code(name))
    return Fault(name, summary, say("correct its name in the pod, or create the claim"))


def waiting_for(claim: Claim, provisioner: str, evidence: tuple[Phrase, ...]) -> Fault:
    words = "The claim {name} is waiting for {provisioner} to make its volume."
    summary = say(words, name=Code(claim.name), provisioner=Code(provisioner))
    advice = say("check that {provisioner} is installed and running", provisioner=Code(provisioner))
    return Fault(claim.name, summary, advice, actor="platform", evidence=evidence)


def _missing(pod: Pod, name: str, snapshot: Snapshot) -> Fault:
    if any(volume.ephemeral and name == f"{pod.name}-{volume.name}" for volume in pod.spec.volumes):
        summary = say("The claim {name}, for its ephemeral volume, has not been created.", name=Code(name))
        return Fault(name, summary, say("check the namespace's storage quota and the pod's events"))
    return absent(name)


def fault_of(claim: Claim, snapshot: Snapshot) -> Fault | None:
    name = Code(claim.name)
    if claim.metadata.deletion_timestamp:
        summary = say("The volume claim {name} is being deleted.", name=name)
        return Fault(claim.name, summary, say("let the deletion finish, then create the claim again"))
    lacks_volume = snapshot.lacks(kinds.VOLUME, claim.spec.volume_name)
    if lacks_volume and not claim.bound and claim.status.phase != "Lost":
        words = "The claim {name} names the volume {volume}, which does not exist."
        advice = say("create that volume, or recreate the claim with another")
        return Fault(claim.name, say(words, name=name, volume=Code(claim.spec.volume_name)), advice, actor="platform")
    if claim.status.phase == "Lost" or lacks_volume:
        words = "The claim {name} has lost its volume: {volume} is gone, or belongs to another claim."
        advice = say("restore the volume, or recreate the claim and accept the loss of its data")
        return Fault(claim.name, say(words, name=name, volume=Code(claim.spec.volume_name)), advice, actor="platform")
    if claim.bound:
        return None
    event = latest_event(claim, snapshot)
    return _class_fault(claim, event, snapshot) or _binding_fault(claim, event, snapshot)


def _class_fault(claim: Claim, event: Event | None, snapshot: Snapshot) -> Fault | None:
    """For an unbound claim whose StorageClass does not exist, or that has none."""
    name = Code(claim.name)
    classes = snapshot.list(kinds.STORAGE_CLASS)
    evidence: tuple[Phrase, ...] = ()
    if classes:
        names = listing((Code(storage_class.name) for storage_class in classes), 5)
        evidence = (say("The cluster has {classes}.", classes=names),)

    if claim.class_name and _class_is_missing(claim.class_name, event, snapshot):
        wanted = Code(claim.class_name)
        words = "The claim {name} asks for the StorageClass {wanted}, which does not exist."
        advice = say("recreate the claim with a class that exists, or create {wanted}", wanted=wanted)
        return Fault(claim.name, say(words, name=name, wanted=wanted), advice, evidence=evidence or as_evidence(event))

    needs_default = claim.class_name is None and not claim.spec.volume_name
    has_default = any(storage_class.is_default for storage_class in classes)
    is_known = snapshot.knows(kinds.STORAGE_CLASS) or (event is not None and "no storage class is set" in event.message)
    if needs_default and is_known and not has_default:
        summary = say("The claim {name} names no StorageClass, and the cluster has no default one.", name=name)
        advice = say("name a class in the claim, or have one marked as the default")
        if not classes:
            advice = say("install a provisioner with a default StorageClass, or create a PersistentVolume")
            return Fault(claim.name, summary, advice, actor="platform")
        return Fault(claim.name, summary, advice, evidence=evidence)
    return None


def _class_is_missing(name: str, event: Event | None, snapshot: Snapshot) -> bool:
    if snapshot.get(kinds.STORAGE_CLASS, name):
        return False
    if any(volume.spec.storage_class_name == name for volume in snapshot.list(kinds.VOLUME)):
        return False  # volumes that were made by hand need no such object
    if snapshot.knows(kinds.STORAGE_CLASS):
        return True
    return event is not None and f'"{name}" not found' in event.message


def _binding_fault(claim: Claim, event: Event | None, snapshot: Snapshot) -> Fault | None:
    """Why an unbound claim has no volume. None if it waits for this very pod to be placed."""
    name, evidence = Code(claim.name), as_evidence(event)
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
    if event and event.reason == "ProvisioningFailed" and (storage_class is None or storage_class.provisions):
        summary = say("The volume for the claim {name} could not be made.", name=name)
        advice = say("mend the provisioner's error")
        return Fault(claim.name, summary, advice, actor="platform", evidence=evidence, needs_quote=True)
    if not claim.spec.volume_name:
        if _may_wait_for_pod(claim, event, snapshot):
            return None
        if storage_class and storage_class.provisions:
            return waiting_for(claim, storage_class.driver, evidence)
    summary = say("The claim {name} is not bound: no volume matches it, and nothing will make one.", name=name)
    advice = say("create a matching PersistentVolume, or use a StorageClass that provisions")
    return Fault(claim.name, summary, advice, actor="platform", evidence=evidence)


def _may_wait_for_pod(claim: Claim, event: Event | None, snapshot: Snapshot) -> bool:
    if storage_class := snapshot.get(kinds.STORAGE_CLASS, claim.class_name):
        return storage_class.waits_for_pod
    if claim.class_name == "" or snapshot.knows(kinds.STORAGE_CLASS):
        return False
    return event is None or event.reason != "FailedBinding"  # its class is not in view, and nothing says otherwise


@dataclass(eq=False)
class ClaimNotReady(Blocker):
    fault: Fault

    weight = Weight.EVERY_NODE
    blocks_every_node = True

    def label(self) -> Fact:
        return say("claim {name} is not ready", name=Code(self.fault.claim))

    def summary(self, context: BlockerContext) -> Phrase:
        return self.fault.summary

    def evidence(self, context: BlockerContext) -> tuple[Phrase, ...]:
        return self.fault.evidence

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        yield self.fault.proposal

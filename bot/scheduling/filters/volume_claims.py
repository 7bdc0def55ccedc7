"""The checks on a pod's volume claims that rule out every node: VolumeBinding's pre-filter, and ReadWriteOncePod."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.events import Event
from bot.model.findings import Actor
from bot.model.pods import Pod, Shape, Tag
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Unchecked, Weight, move, refs
from bot.scheduling.changes import Trial
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import Placed, SchedulerState

VOLUME_CAUSES = (Cause.PVC, Cause.VOLUME_ZONE, Cause.VOLUME_LIMIT)


@dataclass(frozen=True)
class Fault:
    """What is wrong with a claim, whatever the node."""

    claim: str
    summary: Phrase
    advice: Phrase
    actor: Actor = "team"
    evidence: tuple[Phrase, ...] = ()


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    if any(volume.is_inline_disk for volume in pod.spec.volumes):
        yield Unchecked(say("conflicts over disks that the pod mounts without a claim"), VOLUME_CAUSES)
    if pod.claim_names and not state.snapshot.knows(kinds.VOLUME_CLAIM):
        yield Unchecked(
            say("the claims {names}, which are not in view", names=listing(map(Code, pod.claim_names))), VOLUME_CAUSES
        )
        return
    for fault in faults(pod, state.snapshot):
        yield BadClaim(state.all_nodes, Cause.PVC, fault)


def faults(pod: Pod, snapshot: Snapshot) -> Iterator[Fault]:
    for name in pod.claim_names if snapshot.knows(kinds.VOLUME_CLAIM) else ():
        claim = snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace)
        if fault := _missing(pod, name, snapshot) if claim is None else _fault(claim, snapshot):
            yield fault


def latest_event(claim: Claim, snapshot: Snapshot) -> Event | None:
    """The claim's newest event. A failure outranks the notices of each retry, which keep coming after it."""
    events = snapshot.events_of((kinds.VOLUME_CLAIM, claim.namespace, claim.name), claim.metadata.uid)
    if events and events[0].reason in ("ProvisioningSucceeded", "WaitForFirstConsumer", "WaitForPodScheduled"):
        return events[0]
    return next(
        (each for each in events if each.reason in ("ProvisioningFailed", "FailedBinding")),
        events[0] if events else None,
    )


def _missing(pod: Pod, name: str, snapshot: Snapshot) -> Fault:
    if any(volume.ephemeral and name == f"{pod.name}-{volume.name}" for volume in pod.spec.volumes):
        summary = say("The claim {name}, for its ephemeral volume, has not been created.", name=Code(name))
        return Fault(name, summary, say("check the namespace's storage quota and the pod's events"))
    others = [claim.name for claim in snapshot.list(kinds.VOLUME_CLAIM, pod.namespace)]
    near = tuple(
        say("The namespace has a claim named {near}.", near=Code(each))
        for each in get_close_matches(name, others[:200], 1, 0.8)
    )
    return absent(name, near)


def absent(name: str, evidence: tuple[Phrase, ...] = ()) -> Fault:
    summary = say("The volume claim {name} does not exist.", name=Code(name))
    return Fault(name, summary, say("create the claim, or correct its name in the pod"), evidence=evidence)


def _fault(claim: Claim, snapshot: Snapshot) -> Fault | None:
    name, volume = Code(claim.name), claim.spec.volume_name
    if claim.metadata.deletion_timestamp:
        return Fault(
            claim.name,
            say("The volume claim {name} is being deleted.", name=name),
            say("let the deletion finish, then create the claim again"),
        )
    if claim.status.phase == "Lost" or (
        volume and snapshot.knows(kinds.VOLUME) and not snapshot.get(kinds.VOLUME, volume)
    ):
        summary = say(
            "The claim {name} has lost its volume: {volume} is gone, or belongs to another claim.",
            name=name,
            volume=Code(volume),
        )
        return Fault(
            claim.name,
            summary,
            say("restore the volume, or recreate the claim and accept the loss of its data"),
            "platform",
        )
    return None if claim.bound else _unbound(claim, snapshot)


def _unbound(claim: Claim, snapshot: Snapshot) -> Fault | None:
    name, wanted, event = Code(claim.name), claim.class_name, latest_event(claim, snapshot)
    storage_class, known = snapshot.get(kinds.STORAGE_CLASS, wanted), snapshot.knows(kinds.STORAGE_CLASS)
    heard = (say("The claim's last event: {message}", message=quote(event.message)),) if event else ()
    classes = (
        (
            say(
                "The cluster has {classes}.",
                classes=listing((Code(each.name) for each in snapshot.list(kinds.STORAGE_CLASS)), 5),
            ),
        )
        if snapshot.list(kinds.STORAGE_CLASS)
        else ()
    )
    static = any(
        each.spec.storage_class_name == wanted for each in snapshot.list(kinds.VOLUME) if not storage_class
    )  # needs no class
    if wanted and not storage_class and not static and (known or (event and f'"{wanted}" not found' in event.message)):
        summary = say(
            "The claim {name} asks for the StorageClass {wanted}, which does not exist.", name=name, wanted=Code(wanted)
        )
        return Fault(
            claim.name,
            summary,
            say("recreate the claim with a class that exists, or create {wanted}", wanted=Code(wanted)),
            evidence=classes or heard,
        )
    if (
        wanted is None
        and not claim.spec.volume_name
        and known
        and not any(each.is_default for each in snapshot.list(kinds.STORAGE_CLASS))
    ):
        summary = say("The claim {name} names no StorageClass, and the cluster has no default one.", name=name)
        return Fault(
            claim.name, summary, say("name a class in the claim, or have one marked as the default"), evidence=classes
        )
    if event and event.reason == "ProvisioningFailed":
        summary = say("The volume for the claim {name} could not be made.", name=name)
        return Fault(claim.name, summary, say("mend the provisioner's error; it retries by itself"), "platform", heard)
    waits = (
        storage_class.waits_for_pod
        if storage_class
        else wanted != "" and not known and not (event and event.reason == "FailedBinding")
    )
    if waits and not claim.spec.volume_name:  # for this very pod, or perhaps so: no fault
        return None
    if storage_class and storage_class.provisions and not claim.spec.volume_name:
        return waiting_for(claim, storage_class.provisioner, heard)
    summary = say("The claim {name} is not bound: no volume matches it, and nothing will make one.", name=name)
    return Fault(
        claim.name,
        summary,
        say("create a matching PersistentVolume, or use a StorageClass that provisions"),
        "platform",
        heard,
    )


def waiting_for(claim: Claim, provisioner: str, evidence: tuple[Phrase, ...]) -> Fault:
    summary = say(
        "The claim {name} is waiting for {provisioner} to make its volume.",
        name=Code(claim.name),
        provisioner=Code(provisioner),
    )
    return Fault(
        claim.name,
        summary,
        say("check that {provisioner} is installed and running", provisioner=Code(provisioner)),
        "platform",
        evidence,
    )


@dataclass(eq=False)
class BadClaim(Blocker):
    fault: Fault

    weight = Weight.EVERY_NODE
    blocks_every_node = True

    def label(self) -> Fact:
        return say("claim {name} is not ready", name=Code(self.fault.claim))

    def summary(self, context: BlockerContext) -> Phrase:
        return self.fault.summary

    def evidence(self, context: BlockerContext) -> tuple[Phrase, ...]:
        return self.fault.evidence

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        yield self.fault.advice, self.fault.actor


def users_of(pod: Pod, state: SchedulerState, mode: str) -> Iterator[tuple[str, list[Placed]]]:
    """The pod's claims of this access mode that other pods hold, with those pods."""
    for name in pod.claim_names:
        claim = state.snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace)
        if claim and claim.spec.access_modes == (mode,):
            tag = ("claim", pod.namespace, name)

            def uses(shape: Shape, tag: Tag = tag) -> bool:
                return tag in shape.tags()

            if users := list(state.find([tag], uses)):
                yield name, users


def held_elsewhere(pod: Pod, state: SchedulerState) -> Iterator[Phrase]:
    """The scheduler does not look at this, so neither does the replay."""
    for name, users in users_of(pod, state, "ReadWriteOnce"):
        words = "The claim {name} is ReadWriteOnce and in use on {node}: on another node the pod could not mount it."
        yield say(words, name=Code(name), node=state.nodes[users[0][1]].name)


def check_sharing(pod: Pod, state: SchedulerState) -> Iterator[Blocker]:
    for name, users in users_of(pod, state, "ReadWriteOncePod"):
        yield ClaimInUse(state.all_nodes, Cause.PVC, name, [user for user, _ in users])


@dataclass(eq=False)
class ClaimInUse(Blocker):
    claim: str
    users: list[Pod]

    weight = Weight.EVERY_NODE
    blocks_every_node = True

    def label(self) -> Fact:
        return say("claim {name} is in use", name=Code(self.claim))

    def summary(self, context: BlockerContext) -> Phrase:
        return say(
            "The claim {name} allows one pod at a time (ReadWriteOncePod), and {users} has it.",
            name=Code(self.claim),
            users=refs(self.users),
        )

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        yield say("give each pod its own claim, or run one replica with the Recreate strategy"), "team"

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        return move(self.users, pending)

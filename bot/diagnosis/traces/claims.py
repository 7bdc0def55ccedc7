"""Why a volume claim has no volume."""

import re
from typing import NamedTuple

from bot.diagnosis.traces import drivers
from bot.diagnosis.traces.near_volumes import near_miss
from bot.diagnosis.traces.trace import Trace, of_platform, read_log
from bot.model import kinds
from bot.model.events import Event
from bot.model.meta import SELECTED_NODE
from bot.model.pods import Pod
from bot.model.proposals import Actor, Proposal, kubectl
from bot.model.storage import Claim, StorageClass
from bot.model.text import Amount, Code, Phrase, listing, say
from bot.scheduling.filters.volume_binding import nodes_provisioned_for, publishes_capacity
from bot.scheduling.filters.volume_claims import as_evidence, latest_event
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import SchedulerState


class _ProvisioningError(NamedTuple):
    pattern: str
    meaning: str
    advice: str
    actor: Actor = "team"


# The first that matches the provisioner's message decides.
_ERRORS = (
    _ProvisioningError(
        r"block ?(?:volume|mode|device)s? .*not support|not support .*block",
        "its class makes no raw block volumes",
        "recreate the claim with volumeMode Filesystem, or with another class",
    ),
    _ProvisioningError(
        r"access ?modes?|multi.?(?:node|writer)|volume capabilit.* not supported",
        "it asks for {modes}, which its class does not offer",
        "recreate the claim with ReadWriteOnce, or with a class for shared volumes",
    ),
    _ProvisioningError(
        r"selector is not supported", "a claim with a selector is never provisioned", "recreate the claim without it"
    ),
    _ProvisioningError(
        r"too small|(?:less|smaller) than (?:the )?minimum|minimum (?:size|capacity)",
        "it is smaller than its class allows",
        "recreate the claim with a larger size",
    ),
    _ProvisioningError(
        r"Unauthori[sz]ed|Access ?Denied|AuthorizationFailed|PermissionDenied|not authorized|credential|WebIdentityErr",
        "the storage refuses the driver's credentials",
        "give the driver's controller the rights that it lacks",
        "platform",
    ),
    _ProvisioningError(
        r"quota|LimitExceeded|ResourceExhausted|not enough|no space|insufficient",
        "the storage is out of room or quota",
        "add room or quota to the storage",
        "platform",
    ),
    _ProvisioningError(
        r"snapshot|data ?source",
        "the snapshot or claim that it is copied from cannot be used",
        "check that its dataSource exists and is ready to use",
    ),
    _ProvisioningError(
        r"accessibility requirements|topology",
        "the driver does not know where the node is",
        "check that the driver's node plugin runs on every node",
        "platform",
    ),
)


def unbound(claim: Claim, state: SchedulerState, among: NodeSet = 0) -> Trace | None:
    """`among` are the nodes that could otherwise run the pod, if that matters."""
    snapshot = state.snapshot
    if claim.bound or claim.metadata.deletion_timestamp or claim.status.phase == "Lost":
        return None
    if claim.spec.volume_name:
        return near_miss(claim, state)
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
    if snapshot.lacks(kinds.NODE, claim.metadata.annotations.selected_node):
        return _promised_to_gone_node(claim)
    if storage_class and storage_class.provisions:
        return _not_provisioned(claim, storage_class, state, among)
    if storage_class or snapshot.knows(kinds.STORAGE_CLASS):
        return near_miss(claim, state) or _without_class(claim, state)
    return near_miss(claim, state) if claim.class_name == "" else None


def _promised_to_gone_node(claim: Claim) -> Trace:
    words = "The volume of {name} was to be made for {node}, which has left the cluster."
    summary = say(words, name=Code(claim.name), node=claim.metadata.annotations.selected_node)
    command = kubectl(claim.namespace, "annotate", "pvc", claim.name, f"{SELECTED_NODE}-")
    text = say("remove the claim's selected-node annotation, so that another node is chosen")
    return Trace(summary, (Proposal(text, commands=(command,)),))


def _not_provisioned(claim: Claim, storage_class: StorageClass, state: SchedulerState, among: NodeSet) -> Trace | None:
    symptom = say("The volume for the claim {name} is not being made", name=Code(claim.name))
    event = latest_event(claim, state.snapshot)
    driver = storage_class.driver
    failure = event if event and event.reason == "ProvisioningFailed" else None
    trace = _known_error(claim, failure, driver) if failure else None
    trace = trace or drivers.provisioner(symptom, driver, state)
    if trace is None and failure:
        trace = _other_error(claim, driver, state)
    if trace is None and among and publishes_capacity(storage_class, state.snapshot):
        trace = _no_capacity(claim, storage_class, state, among)
    if trace is None and not among and (health := drivers.provisioner_health(driver, state.snapshot)):
        title = drivers.provisioner_title(driver)
        summary = say("The claim {name} is waiting for {title}, which is running.", name=Code(claim.name), title=title)
        trace = Trace(summary, (read_log(title, health),))
    return trace and trace._replace(evidence=(*as_evidence(event), *_hand_made(claim, state)))


def _hand_made(claim: Claim, state: SchedulerState) -> tuple[Phrase, ...]:
    """A volume that was made by hand for this claim shows that nothing was meant to be provisioned."""
    volume = state.free_volumes.nearest(claim)
    trace = near_miss(claim, state)
    return (trace.summary,) if trace and volume and len(volume.differences(claim)) == 1 else ()


def _could_not_be_made(claim: Claim) -> Phrase:
    return say("The volume for the claim {name} could not be made", name=Code(claim.name))


def _known_error(claim: Claim, event: Event, driver: str) -> Trace | None:
    failed = _could_not_be_made(claim)
    without_names = re.sub(r'StorageClass "[^"]*"', "", event.message)
    for error in _ERRORS:
        if re.search(error.pattern, without_names, re.I):
            meaning = say(error.meaning, modes=listing(claim.spec.access_modes))
            advice = Proposal(say(error.advice), error.actor, needs_quote=error.actor == "platform")
            if error.actor == "platform":
                headline = say("{meaning} ({driver})", meaning=meaning, driver=Code(driver))
                return of_platform(failed, headline, advice, subject=driver)
            return Trace(say("{failed}: {meaning}.", failed=failed, meaning=meaning), (advice,))
    return None


def _other_error(claim: Claim, driver: str, state: SchedulerState) -> Trace:
    advice = Proposal(say("mend the provisioner's error"), "platform", needs_quote=True)
    health = drivers.provisioner_health(driver, state.snapshot)
    more = (read_log(drivers.provisioner_title(driver), health),) if health else ()
    return Trace(say("{failed}.", failed=_could_not_be_made(claim)), (advice, *more))


def _no_capacity(claim: Claim, storage_class: StorageClass, state: SchedulerState, among: NodeSet) -> Trace | None:
    allowed = among & nodes_provisioned_for(storage_class, state)
    if not allowed or allowed & state.with_storage_for(storage_class.name, claim.size):
        return None
    largest = 0
    for room in state.snapshot.list(kinds.STORAGE_CAPACITY):
        is_of_class = room.storage_class_name == storage_class.name
        if is_of_class and room.node_topology and state.match_labels(room.node_topology.requirements) & allowed:
            largest = max(largest, room.largest_volume)
    summary = say(
        "The claim {name} asks for {size} of the class {kind}, and its driver reports {room} where the pod could run.",
        name=Code(claim.name),
        size=Amount("storage", claim.size),
        kind=Code(storage_class.name),
        room=say("at most {size} free", size=Amount("storage", largest)) if largest else "no free room",
    )
    add = Proposal(say("add room to that storage, or check what its driver reports in CSIStorageCapacity"), "platform")
    smaller = Proposal(say("recreate the claim with at most {size}", size=Amount("storage", largest)))
    return Trace(summary, (add, smaller) if largest else (add,))


def _without_class(claim: Claim, state: SchedulerState) -> Trace | None:
    classes = [each for each in state.snapshot.list(kinds.STORAGE_CLASS) if each.provisions]
    default = next((each for each in classes if each.is_default), None)
    name = Code(claim.name)
    if claim.class_name == "" and default:
        words = "The claim {name} has an empty storageClassName, which turns off provisioning and the default class."
        advice = Proposal(
            say("recreate the claim without that field, or with the class {kind}", kind=Code(default.name))
        )
        return Trace(say(words, name=name), (advice,))
    lacks_class = claim.class_name is None and not default
    if lacks_class and classes and all(drivers.is_absent(each.driver, state) for each in classes):
        words = "The claim {name} names no StorageClass, none is the default, and no node has the driver of {kinds}."
        summary = say(words, name=name, kinds=listing(Code(each.name) for each in classes))
        text = say("install {driver}, and mark its class as the default", driver=Code(classes[0].driver))
        return Trace(summary, (Proposal(text, "platform"),))
    return None


def of_placed_pod(pod: Pod, state: SchedulerState) -> Trace | None:
    """The scheduler places no pod whose claims are unbound, so this one was given its node by hand."""
    for claim in state.snapshot.claims_of(pod):
        storage_class = state.snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
        waits = storage_class is not None and storage_class.waits_for_pod and not claim.spec.volume_name
        if waits and not claim.metadata.annotations.selected_node:
            words = "The claim {name} gets a volume once the scheduler picks a node, and the pod's {field} bypasses it."
            selector = Code(f"kubernetes.io/hostname: {pod.node}")
            advice = Proposal(
                say("replace nodeName with the node selector {pair}, and recreate the pod", pair=selector)
            )
            return Trace(say(words, name=Code(claim.name), field=Code("nodeName")), (advice,))
        if trace := unbound(claim, state):
            return trace
    return None

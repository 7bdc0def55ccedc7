"""Why a volume claim has no volume."""

import re
from collections import Counter
from typing import NamedTuple

from bot.diagnosis.traces import drivers
from bot.diagnosis.traces.claim_edits import EditClaim, of_size, recreate
from bot.diagnosis.traces.near_volumes import near_miss
from bot.diagnosis.traces.trace import Trace, of_platform, read_log
from bot.model import kinds
from bot.model.events import Event
from bot.model.meta import SELECTED_NODE
from bot.model.pods import Pod
from bot.model.proposals import Actor, Command, JsonObject, Proposal, kubectl
from bot.model.slips import meant_by, meant_object
from bot.model.storage import Claim, Difference, StorageClass
from bot.model.text import Amount, Code, Fact, Phrase, listing, say
from bot.scheduling.filters.volume_binding import nodes_provisioned_for, publishes_capacity
from bot.scheduling.filters.volume_claims import as_evidence, fault_of, latest_event
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import SchedulerState
from bot.signals.provisioner import least_size

_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


class _ProvisioningError(NamedTuple):
    pattern: str
    meaning: str
    advice: str
    actor: Actor = "team"
    fields: JsonObject | None = None  # of a claim that would not meet it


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
        "recreate the claim with a class for shared volumes",
        fields={"accessModes": ["ReadWriteOnce"]},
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
        "it cannot be copied from {source}",
        "mend what the provisioner says of that source",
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
        return near_miss(claim, state) or _misspelt_volume(claim, state)
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
    if snapshot.lacks(kinds.NODE, claim.metadata.annotations.selected_node):
        return _promised_to_gone_node(claim)
    if storage_class and storage_class.provisions:
        return _meant_for_hand_made(claim, storage_class, state) or _not_provisioned(claim, storage_class, state, among)
    if storage_class:
        return near_miss(claim, state)
    if snapshot.knows(kinds.STORAGE_CLASS):
        return _without_class(claim, state)
    if claim.class_name == "":
        return near_miss(claim, state)
    event = latest_event(claim, snapshot)
    return _too_small(claim, event) if event and event.reason == "ProvisioningFailed" else None


def _misspelt_volume(claim: Claim, state: SchedulerState) -> Trace | None:
    snapshot, written = state.snapshot, claim.spec.volume_name
    volume = snapshot.get(kinds.VOLUME, meant_object(written, kinds.VOLUME, snapshot))
    fault = fault_of(claim, snapshot)
    if not fault or not volume or snapshot.get(kinds.VOLUME, written):
        return None
    if not set(volume.differences(claim)) <= {Difference.CLASS}:
        return None
    fields: JsonObject = {"volumeName": volume.name}
    if volume.differences(claim):
        fields["storageClassName"] = volume.spec.storage_class_name
    return Trace(fault.summary, (recreate(claim, fields), fault.proposal))


def _meant_for_hand_made(claim: Claim, storage_class: StorageClass, state: SchedulerState) -> Trace | None:
    """No provisioner is seen to serve the class, and a volume of that class nearly suits."""
    volume = state.free_volumes.nearest(claim)
    if volume is None or not set(volume.differences(claim)) <= {Difference.SIZE, Difference.ACCESS_MODES}:
        return None
    return near_miss(claim, state) if drivers.is_absent(storage_class.driver, state) else None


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
    trace = (_too_small(claim, failure) or _known_error(claim, failure, driver)) if failure else None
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


def _source_of(claim: Claim) -> Fact:
    if not claim.source:
        return "its source"
    return say(
        "the {kind} {name}", kind=claim.source.get("kind") or "source", name=Code(claim.source.get("name") or "")
    )


def _too_small(claim: Claim, event: Event) -> Trace | None:
    least = least_size(event.message, claim.size)
    if least is None:
        return None
    is_copy = claim.source and re.search(r"snapshot|(?<!re)source|clon|restor", event.message, re.I)
    summary = say(
        "{failed}: it asks for {size}, and {who} needs at least {least}.",
        failed=_could_not_be_made(claim),
        size=Amount("storage", claim.size),
        who=_source_of(claim) if is_copy else "its class",
        least=Amount("storage", least),
    )
    return Trace(summary, (recreate(claim, of_size(least)),), as_evidence(event))


def _known_error(claim: Claim, event: Event, driver: str) -> Trace | None:
    """A row stands for many messages, so the message is always shown beside it."""
    failed = _could_not_be_made(claim)
    without_names = re.sub(r'StorageClass "[^"]*"', "", event.message)
    for error in _ERRORS:
        if re.search(error.pattern, without_names, re.I):
            meaning = say(error.meaning, modes=listing(claim.spec.access_modes), source=_source_of(claim))
            advice = Proposal(say(error.advice), error.actor, needs_quote=True)
            if error.actor == "platform":
                headline = say("{meaning} ({driver})", meaning=meaning, driver=Code(driver))
                return of_platform(failed, headline, advice, subject=driver)
            edits = [recreate(claim, error.fields)._replace(needs_quote=True)] if error.fields else []
            return Trace(say("{failed}: {meaning}.", failed=failed, meaning=meaning), (*edits, advice))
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
    """For a claim that names no class, or one that does not exist."""
    snapshot, name = state.snapshot, Code(claim.name)
    names = {each.name for each in snapshot.list(kinds.STORAGE_CLASS)}
    names |= {volume.spec.storage_class_name for volume in snapshot.list(kinds.VOLUME)}  # these need no such object
    classes = [each for each in snapshot.list(kinds.STORAGE_CLASS) if each.provisions]
    has_default = any(each.is_default for each in snapshot.list(kinds.STORAGE_CLASS))
    fault, near = fault_of(claim, snapshot), near_miss(claim, state)
    if not fault or (claim.class_name and claim.class_name in names) or (claim.class_name is None and has_default):
        return near
    meant = meant_by(claim.class_name, names) if claim.class_name else None
    if near and not meant and not any(isinstance(change, EditClaim) for change in near.proposals[0].changes):
        return near
    usable = _usable_classes(claim, names, state)
    if (
        claim.class_name is None
        and classes
        and not usable
        and all(drivers.is_absent(each.driver, state) for each in classes)
    ):
        words = "The claim {name} names no StorageClass, none is the default, and no node has the driver of {kinds}."
        summary = say(words, name=name, kinds=listing(Code(each.name) for each in classes))
        text = say("install {driver}, and mark its class as the default", driver=Code(classes[0].driver))
        return near or Trace(summary, (Proposal(text, "platform"),))
    chosen = meant or next(iter(usable), None)
    if chosen is None or (near and not meant and chosen not in {each.name for each in classes}):
        return near

    summary, otherwise = fault.summary, fault.proposal
    edit = recreate(claim, {"storageClassName": chosen})
    if not meant and len(usable) > 1:
        edit = edit.with_cost(
            say("That class is a guess: {others} would do too.", others=listing(map(Code, usable[1:])))
        )
    if claim.class_name == "":
        words = "The claim {name} has an empty storageClassName, which turns off provisioning and the default class."
        summary = say(words, name=name)
    elif claim.class_name is None and snapshot.get(kinds.STORAGE_CLASS, chosen):
        otherwise = _as_default(chosen)
    elif not meant:
        edit = edit.with_cost(
            say("It may not be the kind of storage that {name} stood for.", name=Code(claim.class_name or ""))
        )
    return Trace(summary, (edit, otherwise), fault.evidence)


def _usable_classes(claim: Claim, names: set[str], state: SchedulerState) -> list[str]:
    """Those that would give it a volume: the default, then those that its namespace and the cluster use most."""
    bound = [other for other in state.snapshot.list(kinds.VOLUME_CLAIM) if other.bound]
    in_cluster = Counter(other.class_name for other in bound)
    in_namespace = Counter(other.class_name for other in bound if other.namespace == claim.namespace)
    sharing = {other.class_name for other in bound if other.is_for_sharing}  # most classes cannot
    ranks = {}
    for name in sorted(names - {claim.class_name or ""}):
        known = state.snapshot.get(kinds.STORAGE_CLASS, name)
        has_volume = bool(state.free_volumes.suiting(EditClaim({"storageClassName": name}).applied(claim)))
        provisions = known is not None and known.provisions and not drivers.is_absent(known.driver, state)
        if has_volume or (provisions and (not claim.is_for_sharing or name in sharing)):
            ranks[name] = bool(known and known.is_default), in_namespace[name], in_cluster[name], has_volume
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _as_default(name: str) -> Proposal:
    mark = Command(("kubectl", "annotate", "--overwrite", "storageclass", name, f"{_IS_DEFAULT}=true"))
    cost = say("Every claim in the cluster that names no class then gets that one.")
    return Proposal(
        say("mark {name} as the default class", name=Code(name)), "platform", costs=(cost,), commands=(mark,)
    )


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

"""How claims, requests and the values of devices are spoken of."""

from collections.abc import Iterator

from bot.model import kinds
from bot.model.devices import ALL, Attribute, DeviceCapacity, DeviceRequest
from bot.model.pods import Pod
from bot.model.quantity import MEMORY, parse, show
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Fact, Phrase, capitalised, joined, listing, say
from bot.scheduling.devices.claims import ClaimOrigin, PodClaim, claims_of
from bot.scheduling.pending_pods import PendingPods


def title(claim: PodClaim) -> Phrase:
    """It names what people wrote, and not the copy that was made for one pod."""
    if claim.source is ClaimOrigin.RESOURCE:
        return say("the request for {name}", name=Code(claim.source_name))
    return say("the {kind} {name}", kind=str(claim.source), name=Code(claim.source_name))


def devices(count: int | None, class_name: str) -> Phrase:
    amount: Fact = say("all of a node's devices") if count is None else Count(count, "device")
    return say("{amount} of the class {name}", amount=amount, name=Code(class_name))


def value(found: Attribute | DeviceCapacity) -> Fact:
    """A size is also given in the unit in which people would have asked for it."""
    if isinstance(found, Attribute):
        return Code(str(found.value).lower() if found.boolean is not None else str(found.value))
    written = str(found.value)
    rounded = show(MEMORY, parse(MEMORY, written))
    if written.endswith("i") and rounded != written:
        return say("{written} ({rounded})", written=Code(written), rounded=rounded)
    return Code(written)


def rewrite(claim: PodClaim, change: Phrase, pending: PendingPods) -> Phrase:
    """How to ask for something else. `change` finishes "create it again with ..."."""
    if claim.source is ClaimOrigin.RESOURCE or pending.from_manifest:
        return say("write {claim} with {change}", claim=title(claim), change=change)
    words = "delete {claim}, which cannot be edited, and create it again with {change}"
    if claim.source is ClaimOrigin.TEMPLATE and pending.pod.shape.owner:
        words += "; then delete the Pending pods, whose claims are copies of the old one"
    elif claim.source is ClaimOrigin.TEMPLATE:
        words += "; then do the same with the pod, whose claim is a copy of the old one"
    return say(words, claim=title(claim), change=change)


def describe_claims(pod: Pod, snapshot: Snapshot) -> Iterator[Phrase]:
    """What the pod's claims ask for, for an answer that could not replay them."""
    is_waiting = False
    for claim in claims_of(pod, snapshot):
        if claim.devices and claim.devices.requests and not (claim.stored and claim.stored.status.allocation):
            is_waiting = True
            wanted = listing(map(_wanted, claim.devices.requests))
            yield say("{claim} asks for {wanted}.", claim=capitalised(title(claim)), wanted=wanted)
    if is_waiting and snapshot.knows(kinds.DEVICE_CLASS) and not snapshot.knows(kinds.RESOURCE_SLICE):
        yield say("No ResourceSlice is in view: either no driver publishes any devices, or slices were not read.")


def _wanted(request: DeviceRequest) -> Fact:
    choices = []
    for alternative in request.alternatives.values():
        count = None if alternative.allocation_mode == ALL else alternative.count
        choices.append(devices(count, alternative.device_class_name))
    return joined(choices, " or else ")

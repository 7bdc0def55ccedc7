"""For a claim that no volume matches: the volume that nearly does, and how it differs."""

from bot.diagnosis.traces.claim_edits import of_size, recreate
from bot.diagnosis.traces.trace import Trace
from bot.model import kinds
from bot.model.proposals import Command, JsonObject, Proposal
from bot.model.selectors import show_selector
from bot.model.storage import Claim, Difference, PersistentVolume
from bot.model.text import Amount, Code, Fact, Phrase, Ref, listing, say
from bot.scheduling.state import SchedulerState

_MOST_DIFFERENCES = 2
_CLEAR_CLAIM_REF = '{"spec":{"claimRef":null}}'


def near_miss(claim: Claim, state: SchedulerState) -> Trace | None:
    """For a claim that names its volume, or for which nothing will make one."""
    named = state.snapshot.get(kinds.VOLUME, claim.spec.volume_name)
    volume = named or state.free_volumes.nearest(claim)
    differences = volume.differences(claim) if volume else []
    if volume is None or not differences or not (named or volume.names(claim) or _is_near(differences)):
        return None
    if named:
        words = "The claim {claim} names the volume {volume}, which {how}."
    else:
        words = "No volume matches the claim {claim}. The nearest, {volume}, {how}."
    how = listing((_describe(difference, volume, claim) for difference in differences), len(differences))
    summary = say(words, claim=Code(claim.name), volume=Code(volume.name), how=how)
    mends = [_mend(difference, volume, claim) for difference in differences]
    to_suit = _claim_to_suit(volume, claim, differences)
    if len(mends) == 1:
        return Trace(summary, (*to_suit, mends[0]))
    text = say("{steps}", steps=listing((mend.text for mend in mends), len(mends)))
    costs = tuple(cost for mend in mends for cost in mend.costs)
    return Trace(summary, (*to_suit, Proposal(text, "platform", costs=costs)))


def _claim_to_suit(volume: PersistentVolume, claim: Claim, differences: list[Difference]) -> list[Proposal]:
    fields: JsonObject = {}
    for difference in differences:
        match difference:
            case Difference.CLASS:
                fields["storageClassName"] = volume.spec.storage_class_name
            case Difference.SIZE:
                fields |= of_size(volume.size)
            case Difference.ACCESS_MODES:
                fields["accessModes"] = list(volume.spec.access_modes)
            case _:
                return []
    return [recreate(claim, fields)]


def _is_near(differences: list[Difference]) -> bool:
    """A volume that is of another class or another claim, and differs besides, was never meant for this one."""
    if Difference.CLASS in differences or Difference.RESERVED in differences:
        return len(differences) == 1
    return len(differences) <= _MOST_DIFFERENCES


def _name_or_none(name: str | None) -> Fact:
    return Code(name) if name else "none"


def _describe(difference: Difference, volume: PersistentVolume, claim: Claim) -> Phrase:
    has: Fact
    wanted: Fact
    match difference:
        case Difference.RESERVED:
            return _reservation(volume, claim)
        case Difference.LABELS:
            selector = claim.spec.selector.requirements if claim.spec.selector else ()
            return say("lacks the labels {labels}", labels=Code(show_selector(selector)))
        case Difference.SIZE:
            what, has, wanted = "size", Amount("storage", volume.size), Amount("storage", claim.size)
        case Difference.CLASS:
            what, has, wanted = "class", _name_or_none(volume.spec.storage_class_name), _name_or_none(claim.class_name)
        case Difference.ACCESS_MODES:
            what, has, wanted = "access mode", listing(volume.spec.access_modes), listing(claim.spec.access_modes)
        case Difference.VOLUME_MODE:
            what, has, wanted = "volumeMode", volume.spec.volume_mode, claim.spec.volume_mode
        case Difference.ATTRIBUTES_CLASS:
            what = "attributes class"
            has = _name_or_none(volume.spec.volume_attributes_class_name)
            wanted = _name_or_none(claim.spec.volume_attributes_class_name)
    return say("differs in its {what} ({has}, where the claim has {wanted})", what=what, has=has, wanted=wanted)


def _reservation(volume: PersistentVolume, claim: Claim) -> Phrase:
    reference = volume.spec.claim_ref
    assert reference is not None
    if volume.names(claim):
        return say("is Released, and still reserved for an earlier claim of that name")
    holder = Ref(kinds.VOLUME_CLAIM.name, reference.namespace, reference.name, is_aside=True)
    if volume.status.phase == "Released":
        return say("is Released, and still reserved for a deleted claim{holder}", holder=holder)
    return say("belongs to another claim{holder}", holder=holder)


def _mend(difference: Difference, volume: PersistentVolume, claim: Claim) -> Proposal:
    name = Code(volume.name)
    match difference:
        case Difference.RESERVED:
            return _release(volume, claim)
        case Difference.CLASS:
            return Proposal(say("provide a volume of the claim's class"), "platform")
        case Difference.SIZE:
            words = "correct the capacity of {name} if it is really larger, or else provide a volume of {size}"
            return Proposal(say(words, name=name, size=Amount("storage", claim.size)), "platform")
        case Difference.ACCESS_MODES:
            return Proposal(say("add the claim's mode to {name}, if the storage allows it", name=name), "platform")
        case Difference.VOLUME_MODE:
            return Proposal(
                say("provide a volume with {field}", field=Code(f"volumeMode: {claim.spec.volume_mode}")), "platform"
            )
        case Difference.ATTRIBUTES_CLASS:
            return Proposal(say("give the claim and {name} the same volumeAttributesClassName", name=name))
        case Difference.LABELS:
            return Proposal(say("label {name}, or recreate the claim without its selector", name=name))


def _release(volume: PersistentVolume, claim: Claim) -> Proposal:
    """Only the volume of the claim's own predecessor gets a command: another's would hand over its data."""
    name = Code(volume.name)
    if volume.names(claim):
        clear = Command(("kubectl", "patch", "pv", volume.name, "-p", _CLEAR_CLAIM_REF))
        cost = say("The pod then finds the earlier claim's data in it.")
        return Proposal(say("clear the claimRef of {name}", name=name), "platform", costs=(cost,), commands=(clear,))
    if volume.status.phase == "Released":
        text = say("create another volume, or empty {name} and clear its claimRef", name=name)
        return Proposal(text, "platform", costs=(say("It still holds the deleted claim's data."),))
    return Proposal(say("create another volume for this claim"), "platform")

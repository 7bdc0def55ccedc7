"""What the replay of a pod's device claims cannot judge."""

from collections.abc import Iterator, Sequence

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.kinds import AnyKind, Availability
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, say
from bot.scheduling.blocker import Unchecked
from bot.scheduling.devices import cel
from bot.scheduling.devices.allocations import Prospects
from bot.scheduling.devices.allocator import AllocatorResult
from bot.scheduling.devices.claims import ClaimOrigin, PodClaim
from bot.scheduling.devices.demand import DeviceDemand, unmodelled_field
from bot.scheduling.filters.dynamic_resources import words
from bot.scheduling.state import SchedulerState

_QUOTA_LINES = (".deviceclass.resource.k8s.io/devices", "count/resourceclaims.resource.k8s.io")


def of_claims(pod: Pod, claims: Sequence[PodClaim], state: SchedulerState) -> Iterator[Unchecked]:
    """For those that have yet to be allocated."""
    snapshot = state.snapshot
    for claim in claims:
        if why := _why_not_replayed(claim, snapshot):
            yield _devices_for(claim, why)
    if snapshot.knows(kinds.RESOURCE_SLICE) and not state.allocations.are_all_in_view:
        text = say("which devices are taken, since the ResourceClaims of some namespaces, or of all, are not in view")
        yield Unchecked(text, (Cause.DEVICE_CLAIM,))
    for quota in snapshot.list(kinds.RESOURCE_QUOTA, pod.namespace):
        if any(line.endswith(_QUOTA_LINES) for line in quota.spec.hard):
            yield Unchecked(say("what the quota {name} leaves for device claims", name=Code(quota.name)))


def of_allocation(claims: Sequence[PodClaim], demand: DeviceDemand, prospects: Prospects) -> Iterator[Unchecked]:
    for outcome in prospects.nodes:
        claim = claims[demand.options[outcome.option].claim]
        if outcome.result is AllocatorResult.SEARCH_TOO_LONG:
            yield _devices_for(claim, "there are too many ways to choose them")
        elif outcome.result is AllocatorResult.SELECTOR_UNKNOWN and cel.is_installed():
            yield _devices_for(claim, "a selector could not be evaluated")
        elif outcome.result is AllocatorResult.SELECTOR_UNKNOWN:
            yield _devices_for(claim, say("selectors need the extra {extra}", extra=Code("why-pending[devices]")))
    fallbacks = [demand.options[number] for options in demand.requests for number in options[1:]]
    if any(option.wanted is None for option in fallbacks):
        text = say("a fallback that asks for all devices, which the scheduler of 1.34 does not allocate as written")
        yield Unchecked(text, (Cause.DEVICE_CLAIM,))
    # These only ever rule devices out, so the scheduler knows better only where the replay finds some.
    is_met = any(outcome.result is AllocatorResult.ALLOCATED for outcome in prospects.nodes)
    for what in sorted(prospects.unmodelled):
        yield Unchecked(say(what), (Cause.DEVICE_CLAIM,) if is_met else ())


def of_unknown_classes(pod: Pod, state: SchedulerState) -> Iterator[Unchecked]:
    """An extended resource that no node advertises may be served by a class that could not be read."""
    snapshot = state.snapshot
    availability = snapshot.availability(kinds.DEVICE_CLASS)
    if availability.is_known:
        return
    has_devices = bool(snapshot.list(kinds.RESOURCE_SLICE)) or bool(snapshot.list(kinds.RESOURCE_CLAIM))
    if not has_devices and availability != Availability.FORBIDDEN:
        return
    for resource in pod.requests:
        if "/" in resource and state.smaller_than(resource, 1) == state.all_nodes:
            why = _not_in_view(kinds.DEVICE_CLASS, snapshot)
            text = say("whether a DeviceClass serves {resource}, since {why}", resource=Code(resource), why=why)
            yield Unchecked(text, (Cause.DEVICE_CLAIM,))


def _devices_for(claim: PodClaim, why: Fact) -> Unchecked:
    text = say("whether there are devices for {claim}, since {why}", claim=words.title(claim), why=why)
    return Unchecked(text, (Cause.DEVICE_CLAIM,))


def _why_not_replayed(claim: PodClaim, snapshot: Snapshot) -> Fact | None:
    """None also for a claim that is known to be at fault."""
    if claim.devices is None:
        kind = kinds.RESOURCE_CLAIM if claim.name else kinds.RESOURCE_CLAIM_TEMPLATE
        return None if snapshot.knows(kind) else _not_in_view(kind, snapshot)
    if not claim.devices.requests:
        return "it has no request that can be read"
    if field := unmodelled_field(claim.devices):
        return say("{field} is not replayed", field=Code(field))
    if not snapshot.knows(kinds.RESOURCE_SLICE):
        return _not_in_view(kinds.RESOURCE_SLICE, snapshot)
    if claim.source is not ClaimOrigin.RESOURCE and not snapshot.knows(kinds.DEVICE_CLASS):
        return _not_in_view(kinds.DEVICE_CLASS, snapshot)
    return None


def _not_in_view(kind: AnyKind, snapshot: Snapshot) -> Fact:
    if snapshot.availability(kind) == Availability.FORBIDDEN:
        return say("reading {resource} is forbidden", resource=kind.resource)
    return say("no {kind} is in view", kind=kind.name)

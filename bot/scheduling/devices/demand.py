"""The claims that have to be allocated for a pod, as one list of requests."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from bot.model import kinds
from bot.model.devices import ALL, EXACT_COUNT, ClaimedDevices, DeviceSelector
from bot.model.snapshot import Snapshot
from bot.scheduling.devices.claims import PodClaim
from bot.scheduling.devices.selectors import Selectors


class Option(NamedTuple):
    """One way to meet a request: its `exactly`, or one of its `firstAvailable`."""

    claim: int  # a position among the claims that the demand was made of
    class_name: str
    selectors: Selectors
    wanted: int | None  # how many devices; None asks for all that match


class Constraint(NamedTuple):
    """The devices of these options must all have the same value of an attribute."""

    attribute: str
    options: frozenset[int]


class DeviceDemand(Struct, frozen=True, cache_hash=True):
    """Equal for pods that ask for the same, whatever their claims are called. A number is a position in `options`."""

    options: tuple[Option, ...]
    requests: tuple[tuple[int, ...], ...]
    constraints: tuple[Constraint, ...] = ()

    @classmethod
    def of(cls, claims: Sequence[PodClaim], snapshot: Snapshot) -> "DeviceDemand":
        """Each claim must be one that `can_be_replayed`."""
        options: list[Option] = []
        requests = []
        constraints: list[Constraint] = []
        for position, claim in enumerate(claims):
            assert claim.devices is not None
            numbers: dict[str, int] = {}
            for request in claim.devices.requests:
                for name, wanted in request.alternatives.items():
                    device_class = snapshot.get(kinds.DEVICE_CLASS, wanted.device_class_name)
                    assert device_class is not None
                    selectors = Selectors(_expressions(device_class.spec.selectors), _expressions(wanted.selectors))
                    count = None if wanted.allocation_mode == ALL else wanted.count
                    numbers[name] = len(options)
                    options.append(Option(position, device_class.name, selectors, count))
                requests.append(tuple(numbers[name] for name in request.alternatives))
            constraints += _constraints(claim.devices, numbers)
        return cls(tuple(options), tuple(requests), tuple(constraints))


def can_be_replayed(claim: PodClaim, snapshot: Snapshot) -> bool:
    if claim.devices is None or not claim.devices.requests or unmodelled_field(claim.devices):
        return False
    return all(snapshot.get(kinds.DEVICE_CLASS, wanted.device_class_name) for wanted in claim.devices.alternatives)


def unmodelled_field(devices: ClaimedDevices) -> str | None:
    for wanted in devices.alternatives:
        if wanted.admin_access:
            return "adminAccess"
        if wanted.capacity:
            return "capacity"
        if wanted.allocation_mode not in (EXACT_COUNT, ALL) or wanted.count < 1:
            return "allocationMode"
    if not all(constraint.match_attribute for constraint in devices.constraints):
        return "distinctAttribute"
    return None


def _expressions(selectors: Iterable[DeviceSelector]) -> tuple[str, ...]:
    return tuple(selector.cel.expression for selector in selectors)


def _constraints(devices: ClaimedDevices, numbers: dict[str, int]) -> Iterable[Constraint]:
    """One that names a request holds for each of its subrequests."""
    for constraint in devices.constraints:
        covered = set()
        for name, number in numbers.items():
            request = name.partition("/")[0]
            if not constraint.requests or name in constraint.requests or request in constraint.requests:
                covered.add(number)
        yield Constraint(constraint.match_attribute, frozenset(covered))

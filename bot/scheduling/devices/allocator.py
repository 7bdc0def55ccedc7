"""Chooses devices on one node, in the scheduler's order and with its backtracking. Failing that, it says why not."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.devices import Attribute
from bot.scheduling.devices.demand import DeviceDemand
from bot.scheduling.devices.selectors import Selection

MOST_DEVICES = 32  # in one claim
_MOST_STEPS = 2_000


class SearchedDevice(NamedTuple):
    """All that the search can tell of a device, so that nodes which are alike are searched once."""

    is_free: bool
    is_shareable: bool
    verdicts: tuple[Selection, ...]  # for each option of the demand
    values: tuple[Attribute | None, ...]  # for each of its constraints


class Choice(NamedTuple):
    option: int
    device: int  # a position among the candidates


class AllocatorResult(Enum):
    ALLOCATED = auto()
    # The node is passed over. The later of these are nearer to being met.
    ABSENT = auto()
    MISMATCH = auto()
    TOO_FEW = auto()
    TOO_FEW_FOR_ALL_REQUESTS = auto()
    UNALIKE = auto()
    TAKEN = auto()
    # The scheduler meets an error, and gives up on the pod.
    SELECTOR_ERROR = auto()
    ALL_UNALIKE = auto()
    POOL_INCOMPLETE = auto()
    TOO_MANY = auto()
    # It cannot be told.
    SELECTOR_UNKNOWN = auto()
    SEARCH_TOO_LONG = auto()


class NodeOutcome(NamedTuple):
    result: AllocatorResult
    option: int = 0  # the one that it is about


class _Stop(Exception):
    def __init__(self, result: AllocatorResult, option: int) -> None:
        self.outcome = NodeOutcome(result, option)


Choices = tuple[Choice, ...]


@lru_cache(maxsize=2048)
def allocate(demand: DeviceDemand, devices: tuple[SearchedDevice, ...]) -> tuple[NodeOutcome, Choices]:
    for device in devices:
        if Selection.UNKNOWN in device.verdicts:
            return NodeOutcome(AllocatorResult.SELECTOR_UNKNOWN, device.verdicts.index(Selection.UNKNOWN)), ()
    try:
        _validate(demand, devices)
        choices = _Backtracking(demand, devices).meet()
    except _Stop as stop:
        return stop.outcome, ()
    if choices is None:
        return _why_not(demand, devices), ()
    return NodeOutcome(AllocatorResult.ALLOCATED), choices


def _having(verdict: Selection, option: int, devices: Sequence[SearchedDevice]) -> list[int]:
    return [position for position, device in enumerate(devices) if device.verdicts[option] is verdict]


def _validate(demand: DeviceDemand, devices: Sequence[SearchedDevice]) -> None:
    """Before it searches, the scheduler counts what each claim needs at least. For `All`, that reads every device."""
    least: Counter[int] = Counter()
    for options in demand.requests:
        counts = []
        for option in options:
            count = demand.options[option].wanted
            if count is None and _having(Selection.ERROR, option, devices):
                raise _Stop(AllocatorResult.SELECTOR_ERROR, option)
            counts.append(count or len(_having(Selection.PASSES, option, devices)))
        claim = demand.options[options[0]].claim
        least[claim] += min(counts)
        if least[claim] > MOST_DEVICES:
            raise _Stop(AllocatorResult.TOO_MANY, options[0])


class _Backtracking:
    """Each method takes the choices so far, and returns them completed, or None if they cannot be."""

    def __init__(self, demand: DeviceDemand, devices: Sequence[SearchedDevice]) -> None:
        self._demand = demand
        self._devices = devices
        self._steps = 0

    def meet(self, request: int = 0, choices: Choices = ()) -> Choices | None:
        if request == len(self._demand.requests):
            return choices
        for option in self._demand.requests[request]:
            count = self._demand.options[option].wanted
            if count is None:
                completed = self._take_all(request, option, choices)
            elif self._has_room_in_claim(option, count, choices):
                completed = self._take(request, option, choices, count=count, among=self._open_to(option, choices))
            else:
                completed = None
            if completed is not None:
                return completed
        return None

    def _take_all(self, request: int, option: int, choices: Choices) -> Choices | None:
        matching = _having(Selection.PASSES, option, self._devices)
        if not matching or not self._has_room_in_claim(option, len(matching), choices):
            return None
        for device in matching:
            if not self._is_free(device, choices):
                return None
            if not self._meets_constraints(option, device, choices):
                raise _Stop(AllocatorResult.ALL_UNALIKE, option)
            choices = (*choices, Choice(option, device))
        return self.meet(request + 1, choices)

    def _take(self, request: int, option: int, choices: Choices, *, count: int, among: list[int]) -> Choices | None:
        """It tries combinations, not orders; and of devices that are alike, only the first."""
        if count == 0:
            return self.meet(request + 1, choices)
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _Stop(AllocatorResult.SEARCH_TOO_LONG, option)
        if len(among) < count and all(self._devices[device].verdicts[option] is Selection.PASSES for device in among):
            return None
        tried = set()
        for position, device in enumerate(among):
            candidate = self._devices[device]
            if candidate.verdicts[option] is Selection.ERROR:
                raise _Stop(AllocatorResult.SELECTOR_ERROR, option)
            if candidate in tried or not self._meets_constraints(option, device, choices):
                continue
            tried.add(candidate)
            chosen = (*choices, Choice(option, device))
            if completed := self._take(request, option, chosen, count=count - 1, among=among[position + 1 :]):
                return completed
        return None

    def _open_to(self, option: int, choices: Choices) -> list[int]:
        """With those for which a selector fails with an error: that counts only if the search gets to them."""
        devices = _having(Selection.PASSES, option, self._devices) + _having(Selection.ERROR, option, self._devices)
        return [device for device in sorted(devices) if self._is_free(device, choices)]

    def _is_free(self, device: int, choices: Choices) -> bool:
        candidate = self._devices[device]
        return candidate.is_shareable or (candidate.is_free and all(choice.device != device for choice in choices))

    def _has_room_in_claim(self, option: int, count: int, choices: Choices) -> bool:
        options = self._demand.options
        in_claim = [choice for choice in choices if options[choice.option].claim == options[option].claim]
        return len(in_claim) + count <= MOST_DEVICES

    def _meets_constraints(self, option: int, device: int, choices: Choices) -> bool:
        for number, constraint in enumerate(self._demand.constraints):
            if option not in constraint.options:
                continue
            value = self._devices[device].values[number]
            earlier = next((choice.device for choice in choices if choice.option in constraint.options), device)
            if value is None or value != self._devices[earlier].values[number]:
                return False
        return True


def _why_not(demand: DeviceDemand, devices: Sequence[SearchedDevice]) -> NodeOutcome:
    """Asks what would have to be different: the devices themselves, who holds them, or the constraints."""
    for options in demand.requests:
        shortfalls = [_shortfall(demand, option, devices) for option in options]
        if all(shortfalls):
            return max(filter(None, shortfalls), key=lambda outcome: outcome.result.value)
    all_free = [device._replace(is_free=True) for device in devices]
    if _can_be_met(demand, all_free):
        return NodeOutcome(AllocatorResult.TAKEN, _most_contested(demand, devices))
    if demand.constraints and _can_be_met(replace(demand, constraints=()), all_free):
        alone = (each for each in demand.constraints if not _can_be_met(replace(demand, constraints=(each,)), all_free))
        return NodeOutcome(AllocatorResult.UNALIKE, min(next(alone, demand.constraints[0]).options, default=0))
    return NodeOutcome(AllocatorResult.TOO_FEW_FOR_ALL_REQUESTS)


def _shortfall(demand: DeviceDemand, option: int, devices: Sequence[SearchedDevice]) -> NodeOutcome | None:
    """Why the option could not be met even if it had the node's devices to itself."""
    matching = len(_having(Selection.PASSES, option, devices))
    if matching >= (demand.options[option].wanted or 1):
        return None
    if matching:
        return NodeOutcome(AllocatorResult.TOO_FEW, option)
    if _having(Selection.ERROR, option, devices) or _having(Selection.FAILS_SELECTOR, option, devices):
        return NodeOutcome(AllocatorResult.MISMATCH, option)
    return NodeOutcome(AllocatorResult.ABSENT, option)


def _can_be_met(demand: DeviceDemand, devices: Sequence[SearchedDevice]) -> bool:
    try:
        return _Backtracking(demand, devices).meet() is not None
    except _Stop:
        return False


def _most_contested(demand: DeviceDemand, devices: Sequence[SearchedDevice]) -> int:
    """An option for which some device is taken: of a request that cannot be met even by itself, if there is one."""
    contested = []
    for options in demand.requests:
        is_met_alone = _can_be_met(replace(demand, requests=(options,)), devices)
        for option in options:
            matching = [devices[device] for device in _having(Selection.PASSES, option, devices)]
            if not all(device.is_free for device in matching):
                contested.append((is_met_alone, _shortfall(demand, option, devices) is not None, option))
    return min(contested)[-1] if contested else 0

"""What selectors say of devices. Devices that differ only in what a selector does not read are evaluated once."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from bot.model.devices import Attribute, Device, DeviceCapacity, ResourceSlice
from bot.scheduling.devices import cel
from bot.scheduling.devices.cel import CelError

# A loop, a count or a computed key can read a name that the expression does not hold.
_READS_UNNAMED = re.compile(r"\b(?:size|exists\w*|all|map|filter)\s*\(|[+{\\]|[\w\])]\[\??\s*[^'\"\s?]")
_DOMAIN = re.compile(r"""\.(attributes|capacity)\s*\[\s*['"]([^'"]+)['"]\s*\]""")
_MOST_REMEMBERED = 100  # for each slice

Values = tuple[tuple[str, Attribute | DeviceCapacity], ...]


class Selection(Enum):
    PASSES = auto()
    OTHER_CLASS = auto()
    FAILS_SELECTOR = auto()
    ERROR = auto()
    UNKNOWN = auto()


class Selectors(NamedTuple):
    """CEL expressions, in the order in which they are evaluated."""

    of_class: tuple[str, ...]
    of_request: tuple[str, ...] = ()


class Rejection(NamedTuple):
    """The first selector that a device does not pass."""

    expression: str
    result: bool | CelError | None
    is_of_class: bool


_verdicts: WeakKeyDictionary[ResourceSlice, dict[Selectors, tuple[Selection, ...]]] = WeakKeyDictionary()


def verdicts(selectors: Selectors, resource_slice: ResourceSlice) -> tuple[Selection, ...]:
    """One for each device. Slices seldom change, so these outlast a Snapshot."""
    known = _verdicts.setdefault(resource_slice, {})
    found = known.get(selectors)
    if found is None:
        spec = resource_slice.spec
        found = tuple(_verdict(rejection(selectors, spec.driver, device)) for device in spec.devices)
        if len(known) >= _MOST_REMEMBERED:
            known.clear()
        known[selectors] = found
    return found


def rejection(selectors: Selectors, driver: str, device: Device) -> Rejection | None:
    for expression in (*selectors.of_class, *selectors.of_request):
        values = _all_values(device) if _reads_unnamed(expression) else named_values(expression, device)
        result = _evaluate(expression, driver, values, device.allow_multiple_allocations)
        if result is not True:
            return Rejection(expression, result, is_of_class=expression in selectors.of_class)
    return None


def named_values(expression: str, device: Device) -> Values:
    """The device's attributes and capacities that the expression names."""
    names = _names_in(expression, (*device.attributes, *device.capacity))
    attributes = [(name, device.attributes[name]) for name in names if name in device.attributes]
    return (*attributes, *[(name, device.capacity[name]) for name in names if name in device.capacity])


def _verdict(rejected: Rejection | None) -> Selection:
    if rejected is None:
        return Selection.PASSES
    if rejected.result is None:
        return Selection.UNKNOWN
    if isinstance(rejected.result, CelError):
        return Selection.ERROR
    return Selection.OTHER_CLASS if rejected.is_of_class else Selection.FAILS_SELECTOR


def _all_values(device: Device) -> Values:
    return *device.attributes.items(), *device.capacity.items()


@lru_cache(maxsize=512)
def _reads_unnamed(expression: str) -> bool:
    return _READS_UNNAMED.search(expression) is not None


@lru_cache(maxsize=2048)
def _names_in(expression: str, names: Iterable[str]) -> list[str]:
    words = set(re.findall(r"\w+", expression))
    return [name for name in dict.fromkeys(names) if name.rpartition("/")[2] in words]


@lru_cache(maxsize=4096)
def _evaluate(expression: str, driver: str, values: Values, is_shareable: bool) -> bool | CelError | None:
    device: dict[str, Any] = {"driver": driver, "allowMultipleAllocations": is_shareable}
    device |= _empty_domains(expression)
    mistyped = set()
    for qualified_name, value in values:
        domain, _, name = qualified_name.rpartition("/")
        part = "capacity" if isinstance(value, DeviceCapacity) else "attributes"
        in_domain = device[part].setdefault(domain or driver, {})
        if isinstance(value, DeviceCapacity):
            in_domain[name] = cel.quantity(value.value)
        elif value.value is None:
            return None
        elif value.version is None:
            in_domain[name] = value.value
        elif _is_equated_with_literal(name, expression):
            mistyped.add(name)  # an error in Kubernetes; leaving it out gives one at the same place
        else:
            in_domain[name] = cel.semver(value.version)

    result = cel.evaluate(expression, device)
    if isinstance(result, CelError) and "." in result.missing_key:  # a domain, which Kubernetes would have filled in
        return None
    return CelError() if isinstance(result, CelError) and result.missing_key in mistyped else result


def _empty_domains(expression: str) -> dict[str, dict[str, Any]]:
    """Kubernetes gives an empty map for a domain that a device lacks, though `in` does not find it."""
    parts: dict[str, dict[str, Any]] = {"attributes": {}, "capacity": {}}
    for part, domain in _DOMAIN.findall(expression):
        if not re.search(rf"""{re.escape(domain)}['"]\s+in\s+device\.{part}\b(?!\s*\[)""", expression):
            parts[part][domain] = {}
    return parts


def _is_equated_with_literal(name: str, expression: str) -> bool:
    """With `!=` there is no error: it is simply true."""
    return re.search(rf"""\b{re.escape(name)}(?:['"]\])?\s*==\s*['"\d]""", expression) is not None

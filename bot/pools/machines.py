"""What the name of a machine type tells of its size, and which sizes a pool's requirements leave Karpenter."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from bot.model.hardware import INSTANCE_TYPE
from bot.model.quantity import CPU, GI, MEMORY, MI
from bot.model.requirements import LabelValues, Requirements
from bot.pools.pool import MachineType

# Labels that hold a machine's size, and the unit in which they do.
SIZE_LABELS = {
    CPU: (re.compile(r".+/(instance|sku)-cpu"), 1000),
    MEMORY: (re.compile(r".+/(instance|sku)-memory"), MI),
}
GENERAL_PURPOSE = 4  # Gi for each CPU
_USUAL_CPUS = (2, 4, 8, 16, 32, 48, 64, 96, 128, 192)  # every cloud sells about these
_AWS_CPUS = {"nano": 2, "micro": 2, "small": 2, "medium": 1, "large": 2, "xlarge": 4}
_AWS_BURSTABLE_GI = {"nano": 0.5, "micro": 1, "small": 2, "medium": 4}  # each with 2 CPUs at most
# Gi for each CPU, by the start of a family's name: on AWS, on Azure and on Google Cloud.
_FAMILIES = {
    r"c($|[5-9](?!n))": 2,
    r"[mt]($|[3-9])": 4,
    r"r($|[4-9])": 8,
    r"F$|F\d+s_v2|D\d+[a-z]*l[a-z]*_v[5-9]": 2,
    r"D$|D\d+[a-z]*_v[3-9]": 4,
    r"E$|E\d+[a-z]*_v[3-9]": 8,
    r"\w+-standard": 4,
    r"\w+-highmem": 8,
}
_AWS_NAME = re.compile(r"(?P<family>[a-z][\w-]*)\.(?P<size>\w+)")
_OTHER_NAMES = (
    re.compile(r"Standard_(?P<family>[A-Z]+(?P<cpus>\d{1,3})[a-z]*(_\w+)?_v[3-9])"),
    re.compile(r"Standard_(?P<family>F(?P<cpus>\d{1,3})s_v2)"),
    re.compile(r"(?P<family>[a-z]\d\w?-(standard|highmem|highcpu))-(?P<cpus>\d{1,3})"),
)


class NamedSize(NamedTuple):
    cpus: int
    memory: int | None  # None for a family that is not known


def size_by_name(name: str) -> NamedSize | None:
    """`m6i.xlarge`, `Standard_D4s_v5` and `n2-standard-4` each have 4 CPUs and 16Gi."""
    if on_aws := _AWS_NAME.fullmatch(name):
        family, size = on_aws["family"], on_aws["size"]
        if family.startswith("t") and size in _AWS_BURSTABLE_GI:
            return NamedSize(2, int(_AWS_BURSTABLE_GI[size] * GI))
        cpus = _cpus_of_aws_size(size)
    elif other := next(filter(None, (pattern.fullmatch(name) for pattern in _OTHER_NAMES)), None):
        family, cpus = other["family"], int(other["cpus"])
    else:
        return None
    if not cpus:
        return None
    ratio = _gi_per_cpu(family)
    return NamedSize(cpus, cpus * ratio * GI if ratio else None)


def _cpus_of_aws_size(size: str) -> int | None:
    if multiple := re.fullmatch(r"(\d{1,3})xlarge", size):
        return 4 * int(multiple[1])
    return _AWS_CPUS.get(size)


def _gi_per_cpu(family: str) -> int | None:
    return next((ratio for pattern, ratio in _FAMILIES.items() if re.match(pattern, family)), None)


def estimated(name: str, cpus: int, memory: int, seen: Iterable[MachineType]) -> MachineType:
    """It keeps back what is usual for its size, or as much more or less as a type that has been seen does."""
    capacity = {CPU: cpus * 1000, MEMORY: memory}
    like = next((each for each in seen if each.capacity.keys() >= capacity.keys()), None)
    allocatable = {}
    for resource, amount in capacity.items():
        kept = _usually_kept_back(resource, amount)
        if like:
            kept_by_like = like.capacity[resource] - like.allocatable.get(resource, 0)
            kept *= max(0, kept_by_like) / _usually_kept_back(resource, like.capacity[resource])
        allocatable[resource] = amount - round(kept)
    return MachineType(name, capacity, allocatable, is_estimate=True)


def _usually_kept_back(resource: str, amount: int) -> float:
    """By the kubelet and the hypervisor."""
    return 65 + amount * 0.003 if resource == CPU else 600 * MI + amount * 0.075


def cpu_counts(requirements: Requirements) -> list[int] | None:
    """Those that the requirements name, by types or by sizes. None if they leave the choice open."""
    for key, values in requirements.items():
        counts: list[int | None] = []
        if key == INSTANCE_TYPE:
            counts = [size.cpus if (size := size_by_name(name)) else None for name in values.only or ()]
        elif key.endswith("/instance-size"):
            counts = [max(2, cpus) if (cpus := _cpus_of_aws_size(size)) else None for size in values.only or ()]
        if counts and all(counts):
            return sorted(set(filter(None, counts)))
    return None


def likely_machines(requirements: Requirements, seen: Collection[MachineType]) -> Iterator[MachineType]:
    """For a pool whose types are not all known: those of the usual sizes that its requirements allow."""
    stated = [values.only for _, values, _ in size_labels(requirements, CPU) if values.only]
    by_label = [int(value) for values in stated[:1] for value in values if value.isdecimal()]
    for cpus in cpu_counts(requirements) or by_label or _USUAL_CPUS:
        for ratio in _ratios(requirements):
            machine = estimated("", cpus, cpus * ratio * GI, seen)
            if all(_allows(requirements, resource, amount) for resource, amount in machine.capacity.items()):
                yield machine


def _ratios(requirements: Requirements) -> list[int]:
    ratios = set(_FAMILIES.values())
    for key, values in requirements.items():
        if key.endswith(("/instance-category", "/instance-family", "/sku-family")) and values.only:
            named = set(map(_gi_per_cpu, values.only))
            ratios = ratios if None in named else ratios & named
    return sorted(ratios)


def _allows(requirements: Requirements, resource: str, amount: int) -> bool:
    return all(values.has(str(amount // unit)) for _, values, unit in size_labels(requirements, resource))


def size_labels(requirements: Requirements, resource: str) -> Iterator[tuple[str, LabelValues, int]]:
    if resource in SIZE_LABELS:
        pattern, unit = SIZE_LABELS[resource]
        for key, values in requirements.items():
            if pattern.fullmatch(key):
                yield key, values, unit


def price(machine: MachineType) -> tuple[int, int]:
    """In no currency: a CPU costs about as much as 8Gi, and devices more than either."""
    devices = sum(amount for resource, amount in machine.capacity.items() if resource.endswith("/gpu"))
    return devices, machine.capacity.get(CPU, 0) * 8 * GI // 1000 + machine.capacity.get(MEMORY, 0)

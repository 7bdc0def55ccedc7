"""Kubernetes quantities as integers: CPU in millicores, everything else in bytes or units."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

Quantity = str | int | float  # hand-written YAML leaves numbers unquoted
Amounts = Mapping[str, int]

CPU, MEMORY, PODS, EPHEMERAL = "cpu", "memory", "pods", "ephemeral-storage"
MI, GI = 2**20, 2**30

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_GRAMMAR = re.compile(
    r"([+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40}))(?:([KMGTPE]i)|[eE]([+-]?\d{1,2})|([numkMGTPE]?))", re.A
)


@lru_cache(maxsize=8192)
def exact(text: Quantity) -> Fraction:
    match = _GRAMMAR.fullmatch(str(text).strip())
    if match is None:
        raise ValueError(f"{str(text)[:40]!r} is not a quantity, such as 500m or 2Gi")
    number, binary, exponent, decimal = match.groups()
    if binary:
        return Fraction(number) * int(_BINARY[binary])
    return Fraction(number) * Fraction(10) ** (int(exponent) if exponent else _DECIMAL[decimal])


@lru_cache(maxsize=8192)
def parse(resource: str, text: Quantity) -> int:
    """Rounded up, as the scheduler rounds."""
    return math.ceil(exact(text) * (1000 if resource == CPU else 1))


def parse_all(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: parse(resource, text) for resource, text in quantities.items()}


def in_bytes(resource: str) -> bool:
    return resource in (MEMORY, EPHEMERAL, "storage") or resource.startswith("hugepages-")


def resource_name(resource: str) -> str:
    return "CPU" if resource == CPU else resource


def spell(resource: str, amount: int) -> str:
    """The exact quantity, as one would write it in a manifest."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and in_bytes(resource):
        for suffix, size in reversed(_BINARY.items()):
            if amount % size == 0:
                return f"{amount // size}{suffix}"
    return str(amount)


def show(resource: str, amount: int) -> str:
    """A figure for reading. It rounds down, so that free room is never overstated."""
    if resource == CPU:
        if 0 < amount < 1000:
            return f"{amount}m"
        return _trimmed(amount, 1000, places=3 if amount < 100_000 else 1)
    if in_bytes(resource):
        for suffix, size in reversed(_BINARY.items()):
            if amount >= size:
                return _trimmed(amount, size, places=2 if amount < 10 * size else 1) + suffix
    return str(amount)


def _trimmed(amount: int, unit: int, places: int) -> str:
    whole, part = divmod(amount * 10**places // unit, 10**places)
    return f"{whole}.{part:0{places}}".rstrip("0").rstrip(".")


def in_base_units(resource: str, amount: int) -> float:
    """Cores, bytes or units: what JSON and CSV carry."""
    if resource != CPU:
        return amount
    return amount / 1000 if amount % 1000 else amount // 1000


def add_to(total: dict[str, int], more: Amounts, times: int = 1) -> None:
    for resource, amount in more.items():
        total[resource] = total.get(resource, 0) + amount * times


def raise_to(total: dict[str, int], other: Amounts) -> None:
    for resource, amount in other.items():
        total[resource] = max(total.get(resource, 0), amount)


def rounded_up(resource: str, amount: int) -> int:
    """To whole CPUs or Gi, as people set a limit."""
    unit = {CPU: 1000, MEMORY: GI}.get(resource, 1)
    return -(-amount // unit) * unit


def spell_all(amounts: Amounts) -> dict[str, Quantity]:
    return {resource: spell(resource, amount) for resource, amount in amounts.items()}

"""Reads a number of replicas, and requests, as people type them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from bot.model.errors import UsageError
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, MI, exact, in_bytes, parse, show
from bot.reports.what_if.resize import ANY_GPU

_LIKE_A_COUNT = re.compile(r"replicas=.*|[-+x×]?\d[\d.,]*[a-z×%]?", re.I | re.A)
_COUNT = re.compile(r"([-+]?)(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})", re.A)
_TIMES = re.compile(r"(\d{1,6}(?:\.\d{1,3})?)[x×]|[x×](\d{1,6}(?:\.\d{1,3})?)", re.I | re.A)
_FIGURE = re.compile(r"(\d{1,20}(?:\.\d{1,9})?|\.\d{1,9}) ?([A-Za-z]*)", re.A)
_BYTE_UNIT = re.compile(r"([kmgt])(?:i?b|i|igs?)?", re.I)
_EXTENDED = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+/[\w.-]{1,63}|hugepages-\d{1,4}[KMG]i", re.A)
_NAMES = {
    **dict.fromkeys(("memory", "mem", "ram"), MEMORY),
    **dict.fromkeys(("cpu", "cpus", "core", "cores", "vcpu", "vcpus"), CPU),
    **dict.fromkeys(("gpu", "gpus"), ANY_GPU),
    **dict.fromkeys((EPHEMERAL, "ephemeral"), EPHEMERAL),
}
_LONGEST_QUOTE = 100
_MOST_RESOURCES = 4  # each takes a search of its own
_LIKELY_MILLICORES = 100_000


@dataclass(frozen=True)
class AskedReplicas:
    """`20` is `AskedReplicas(plus=20)`, `+5` is `AskedReplicas(times=1, plus=5)`, and `2x` `AskedReplicas(times=2)`."""

    times: Fraction | int = 0
    plus: int = 0

    def given(self, now: int) -> int:
        return ceil(now * self.times) + self.plus


@dataclass(frozen=True)
class AskedSize:
    resource: str
    quantity: str = ""  # as Kubernetes writes it. Empty to ask only for the most that fits
    reading: str = ""  # a sentence, where what was typed might be taken otherwise


def is_like_count(word: str) -> bool:
    return bool(_LIKE_A_COUNT.fullmatch(word))


def parse_replicas(word: str) -> AskedReplicas:
    text = word.lower().removeprefix("replicas=")
    if count := _COUNT.fullmatch(text):
        return AskedReplicas(times=1 if count[1] else 0, plus=int(text.replace(",", "")))
    if times := _TIMES.fullmatch(text):
        return AskedReplicas(times=Fraction(times[1] or times[2]))
    raise UsageError(f"{word[:_LONGEST_QUOTE]} is not a number of replicas. Write one like 20, +5 or 2x.")


def is_like_size(word: str) -> bool:
    """Whether it could be no workload's name, or is unlikely to be."""
    return "=" in word or bool(_FIGURE.fullmatch(word) and _resource_by_unit(word))


def is_resource(word: str) -> bool:
    return word.lower() in _NAMES or bool(_EXTENDED.fullmatch(word) and ".apps/" not in word)


def parse_sizes(words: Sequence[str]) -> tuple[AskedSize, ...]:
    """Of `memory=12Gi`, `memory 12 GB`, `12Gi`, `cpu=2,gpu=1`, or just `memory`."""
    text = re.sub(r"\s*=\s*", "=", re.sub(r",(?!\d)", " ", " ".join(words)))
    pairs: list[list[str]] = []
    for word in text.split():
        name, has_value, value = word.partition("=")
        if has_value and not value:
            raise UsageError(f"{word[:_LONGEST_QUOTE]} needs a size, like memory=12Gi or cpu=2.")
        last_name, last_value = pairs[-1] if pairs else ("", "")
        is_unit = word.isalpha() and last_value[-1:].isdigit() and not (last_name and is_resource(word))
        if not is_unit and (has_value or is_resource(word)):
            pairs.append([name, value])
        elif is_unit or (last_name and not last_value):
            pairs[-1][1] += word
        else:
            pairs.append(["", word])
    sizes = [_size(name, value) for name, value in pairs]
    resources = [size.resource for size in sizes]
    if twice := next((resource for resource in resources if resources.count(resource) > 1), None):
        raise UsageError(f"{twice} is given twice. Ask about one size at a time.")
    if len(sizes) > _MOST_RESOURCES:
        raise UsageError(f"Ask about at most {_MOST_RESOURCES} resources at a time.")
    return tuple(sizes)


def _resource_by_unit(value: str) -> str | None:
    """A small m could be millicores or megabytes."""
    figure = _FIGURE.fullmatch(value)
    unit = figure[2] if figure else ""
    return MEMORY if unit != "m" and _BYTE_UNIT.fullmatch(unit) else _NAMES.get(unit.lower())


def _size(name: str, value: str) -> AskedSize:
    typed = (f"{name}={value}" if name else value)[:_LONGEST_QUOTE]
    resource = _resource(name) if name else _resource_by_unit(value)
    if resource is None:
        raise UsageError(f"Say which resource {typed} is of, like memory=12Gi or cpu=500m.")
    if not value:
        return AskedSize(resource)
    figure = _FIGURE.fullmatch(value)
    if figure is None:
        raise UsageError(f"{typed} is not a size. Write one like memory=12Gi, cpu=500m or gpu=1.")
    number, unit = figure.groups()
    if in_bytes(resource):
        return _in_bytes(resource, number, unit, typed=typed)
    if _NAMES.get(unit.lower()) == resource:
        unit = ""
    if resource == CPU:
        return _of_cpu(number, unit, typed=typed)
    if unit or not number.isdecimal():
        raise UsageError(f"{typed} is not a whole number, and a pod can ask only for whole devices.")
    return AskedSize(resource, str(int(number)))


def _resource(name: str) -> str:
    if name.lower().startswith("limit"):
        raise UsageError("Only requests decide what fits. Give one, like memory=12Gi: a lower limit rises with it.")
    name = name.removeprefix("requests.")
    if not is_resource(name):
        known = "memory, cpu, gpu, ephemeral-storage, or a full name such as nvidia.com/gpu"
        raise UsageError(f"{name[:_LONGEST_QUOTE] or '='} is not a resource. Use {known}.")
    return _NAMES.get(name.lower(), name)


def _of_cpu(number: str, unit: str, *, typed: str) -> AskedSize:
    if unit not in ("", "m"):
        raise UsageError(f"{typed} is not an amount of CPU. Write whole CPUs like cpu=2, or thousandths like cpu=500m.")
    if exact(number + unit) * 1000 < 1:
        raise UsageError(f"{typed} is less than 1m, the least CPU that a pod can ask for.")
    if not unit and parse(CPU, number) >= _LIKELY_MILLICORES:
        return AskedSize(CPU, number, f"{typed} is {number} whole CPUs. For thousandths, write {number}m.")
    return AskedSize(CPU, number + unit)


def _in_bytes(resource: str, number: str, unit: str, *, typed: str) -> AskedSize:
    """What Kubernetes would accept means what it does there. Any other unit is read as the larger, binary one."""
    if unit == "m":
        raise UsageError(f"To Kubernetes, {typed} is thousandths of a byte. Did you mean {number}Mi?")
    letter = _BYTE_UNIT.fullmatch(unit)
    if unit and letter is None:
        raise UsageError(f"{typed} has a unit that is not known. Write it like 512Mi or 12Gi.")
    quantity, reading = number + unit, ""
    if unit in ("k", "M", "G", "T"):
        binary = f"{number}{unit.upper()}i"
        amount = show(resource, parse(resource, quantity))
        reading = f"{quantity} was read as Kubernetes reads it: {amount}, a little less than {binary}."
    elif letter:
        quantity = f"{number}{letter[1].upper()}i"
        reading = "" if quantity == number + unit else f"{number}{unit} was read as {quantity}."
    if exact(quantity) < MI:
        meant = f" Did you mean {number}Gi or {number}Mi?" if exact(number) and not unit else ""
        raise UsageError(f"{typed} is only {parse(resource, quantity):,} bytes, which no container could use.{meant}")
    return AskedSize(resource, quantity, reading)

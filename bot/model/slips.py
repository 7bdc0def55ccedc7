"""The one test for whether a name is a slip for another. A fix that corrects a name must pass it."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import islice

from bot.model.kinds import AnyKind, Kind
from bot.model.snapshot import Snapshot, T
from bot.model.text import Phrase, Ref, listing, say

_MOST_COMPARED = 2000
_TOP_DOMAINS = {"com", "io", "org", "net"}  # the rest of a vendor's name is what people remember


def is_slip(written: str, meant: str) -> bool:
    """Case, separators and a letter or two in a word. But eu-1c, gpu-a100 and preprod are names of their own."""
    written_parts, meant_parts = _words(written), _words(meant)
    if "".join(written_parts) == "".join(meant_parts):
        return True
    return len(written_parts) == len(meant_parts) and all(map(_is_same_word, written_parts, meant_parts))


def is_own_name(written: str, near: str, workload: str) -> bool:
    """Whether the two differ by a word of the workload's name, as data-marta and data-maria do for the tenant marta."""
    own = set(_words(workload)).intersection(_words(written))
    return any(word not in near.lower() for word in own)


def _words(name: str) -> list[str]:
    return re.split(r"[-_./]", name.lower())


def _is_same_word(one: str, other: str) -> bool:
    if one == other or {one, other} <= _TOP_DOMAINS:
        return True
    if min(len(one), len(other)) < 3 or not (one + other).isalpha() or abs(len(one) - len(other)) > 1:
        return False
    if one[:-1] == other[:-1] or one.lstrip("x") == other.lstrip("x"):  # poola and poolb; large and xlarge
        return False
    return set(one) == set(other) or SequenceMatcher(a=one, b=other).ratio() >= 0.8


def meant_by(written: str, names: Iterable[str]) -> str | None:
    """The one of these names for which it is a slip. None if it could stand for several."""
    near = {name for name in islice(names, _MOST_COMPARED) if name != written and is_slip(written, name)}
    return near.pop() if len(near) == 1 else None


def meant_object(written: str, kind: AnyKind, snapshot: Snapshot, namespace: str = "") -> str | None:
    return meant_by(written, (each.name for each in snapshot.list(kind, namespace)))


def namesakes(name: str, kind: Kind[T], snapshot: Snapshot) -> list[T]:
    """For a name that one namespace lacks: what has it in the others."""
    return [each for each in snapshot.list(kind) if each.name == name]


def elsewhere(name: str, kind: AnyKind, snapshot: Snapshot) -> tuple[Phrase, ...]:
    """The same as evidence, which an audience sees only if it may see those namespaces."""
    found = [Ref(kind.name, each.namespace, name) for each in namesakes(name, kind, snapshot)]
    words = "There is {found}, but a {kind} serves only its own namespace."
    return (say(words, found=listing(found), kind=kind.name),) if found else ()

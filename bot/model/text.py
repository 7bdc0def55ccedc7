"""Sentences as templates with typed facts. Only views turn them into text, so only views escape and mask.

Incidents store these structs as JSON: a tag or field, once released, keeps its name and meaning.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Union

from msgspec import Struct

_OPENING_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Amount(Struct, frozen=True, omit_defaults=True, tag="amount"):
    """`5Gi`; with `named`, `5Gi of memory`."""

    resource: str
    value: int
    named: bool = False


class Ref(Struct, frozen=True, omit_defaults=True, tag="ref"):
    """A namespaced object, which an audience may not be allowed to see."""

    kind: str
    namespace: str
    name: str
    is_aside: bool = False  # it follows a word in brackets, and is simply left out for those who may not see it


class Code(Struct, frozen=True, omit_defaults=True, tag="code"):
    """Cluster or user text, shown literally."""

    text: str


class Count(Struct, frozen=True, omit_defaults=True, tag="count"):
    """`1 node is`, `3 nodes are`. Without `many`, the plural adds an s."""

    number: int
    one: str
    many: str = ""


class Span(Struct, frozen=True, omit_defaults=True, tag="span"):
    seconds: float


class Since(Struct, frozen=True, omit_defaults=True, tag="since"):
    """The time from a moment to whenever the sentence is shown."""

    moment: datetime


class At(Struct, frozen=True, omit_defaults=True, tag="at"):
    """A day and a time, which Slack shows in the reader's own zone. A whole minute is shown without seconds."""

    moment: datetime


class Mention(Struct, frozen=True, omit_defaults=True, tag="person"):
    """A Slack user, group or channel, by ID; or `here` or `channel`."""

    id: str


class Link(Struct, frozen=True, omit_defaults=True, tag="link"):
    url: str
    label: str


class Strong(Struct, frozen=True, omit_defaults=True, tag="strong"):
    fact: "Fact"


class Listing(Struct, frozen=True, omit_defaults=True, tag="listing"):
    """`a, b and 3 more`; with a separator, the items joined by it."""

    items: tuple["Fact", ...]
    more: int = 0
    separator: str = ""


class Phrase(Struct, frozen=True, omit_defaults=True, tag="phrase"):
    template: str  # always our own words: anything from outside is a fact
    facts: dict[str, "Fact"] = {}


Fact = Union[str, int, Amount, Ref, Code, Count, Span, Since, At, Mention, Link, Strong, Listing, Phrase]  # noqa: UP007


def say(template: str, /, **facts: Fact) -> Phrase:
    return Phrase(template, facts)


def listing(items: Iterable[Fact], most: int = 3, total: int | None = None) -> Listing:
    """The first few items and a count of the rest. With `total`, the rest are never drawn from `items`."""
    rest = iter(items)
    shown = tuple(islice(rest, most))
    return Listing(shown, sum(1 for _ in rest) if total is None else total - len(shown))


def without_repeats(phrases: Iterable[Phrase]) -> tuple[Phrase, ...]:
    """In order. Phrases hold dicts, so they cannot be put in a set."""
    distinct: list[Phrase] = []
    for phrase in phrases:
        if phrase not in distinct:
            distinct.append(phrase)
    return tuple(distinct)


def joined(items: Iterable[Fact | None], separator: str = " · ") -> Listing:
    return Listing(tuple(item for item in items if item is not None and item != ""), separator=separator)


def capitalised(fact: Fact) -> Fact:
    """Starts the fact with a capital, if its first word is our own. A name that comes first is left as it is."""
    if isinstance(fact, Listing) and fact.items:
        first, *rest = fact.items
        return Listing((capitalised(first), *rest), fact.more, fact.separator)
    if not isinstance(fact, Phrase) or not fact.template:
        return fact
    if opening := _OPENING_PLACEHOLDER.match(fact.template):
        return Phrase(fact.template, fact.facts | {opening[1]: capitalised(fact.facts[opening[1]])})
    return Phrase(fact.template[0].upper() + fact.template[1:], fact.facts)

"""Renders facts into runs of text. This is the one place that masks what an audience may not see."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import Formatter
from typing import Literal, NamedTuple

from bot.model.duration import show_duration
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, show
from bot.model.text import Amount, Code, Count, Fact, Link, Listing, Mention, Phrase, Ref, Since, Span, Strong, say
from bot.views.document import RenderContext

# Control characters, and those that reorder text or hide in it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Run(NamedTuple):
    text: str
    kind: Literal["trusted", "untrusted", "code", "person", "link"] = "trusted"
    strong: bool = False
    url: str = ""


def printable(text: str) -> str:
    """Terminal escapes and their kin are spelled out, so that they stay text."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _one_line(text: str) -> str:
    return printable(text.replace("\n", " ").replace("\t", " "))


@lru_cache(maxsize=1024)
def _pieces(template: str) -> list[tuple[str, str | None]]:
    return [(literal, name) for literal, name, _, _ in Formatter().parse(template)]


def runs(fact: Fact, context: RenderContext) -> Iterator[Run]:
    match fact:
        case str():
            yield Run(_one_line(fact), "untrusted")
        case Phrase():
            for literal, name in _pieces(fact.template):
                yield Run(literal)
                if name:
                    yield from runs(fact.facts[name], context)
        case int():
            yield Run(f"{fact:,}")
        case Code():
            yield Run(_one_line(fact.text), "code")
        case Amount():
            yield from runs(_amount(fact), context)
        case Ref() if context.audience.sees(fact.namespace):
            yield Run(_one_line(f"{fact.namespace}/{fact.name}" if fact.namespace else fact.name), "untrusted")
        case Ref():
            yield Run(f"{'a pod' if fact.kind == 'Pod' else 'an object'} in another namespace")
        case Count():
            yield Run(f"{fact.number:,} {fact.one if fact.number == 1 else fact.many or fact.one + 's'}")
        case Span():
            yield Run(show_duration(fact.seconds))
        case Since():
            yield Run(show_duration((context.now - fact.moment).total_seconds()))
        case Mention():
            yield Run(fact.id, "person")
        case Link():
            yield Run(fact.label, "link", url=fact.url)
        case Strong():
            yield from (run._replace(strong=True) for run in runs(fact.fact, context))
        case Listing():
            items = [*fact.items, *([say("{more} more", more=fact.more)] if fact.more else [])]
            for i, item in enumerate(items):
                if i:
                    yield Run(fact.separator or (" and " if i == len(items) - 1 else ", "))
                yield from runs(item, context)


def _amount(amount: Amount) -> Fact:
    figure = show(amount.resource, amount.value)
    if not amount.named:
        return figure
    if amount.resource == CPU:
        return f"{figure} of CPU" if figure.endswith("m") else f"{figure} CPU{'' if figure == '1' else 's'}"
    if amount.resource in (MEMORY, EPHEMERAL) or amount.resource.startswith("hugepages-"):
        return f"{figure} of {amount.resource.replace('ephemeral-', 'ephemeral ')}"
    return f"{figure} {amount.resource}"


def flat(found: Iterable[Run], quotes: str = "`") -> str:
    forms = {"code": quotes + "{0}" + quotes, "person": "@{0}", "link": "{0}: {1}"}
    return "".join(forms[run.kind].format(run.text, run.url) if run.kind in forms else run.text for run in found)


def plain(fact: Fact, context: RenderContext) -> str:
    return flat(runs(fact, context))


def capitalised(fact: Fact) -> Fact:
    """With our own first word in upper case. A name that comes first is left as it is."""
    if isinstance(fact, Listing) and fact.items:
        return Listing((capitalised(fact.items[0]), *fact.items[1:]), fact.more, fact.separator)
    if not isinstance(fact, Phrase) or not fact.template:
        return fact
    literal, name = _pieces(fact.template)[0]
    if not literal and name:
        return Phrase(fact.template, fact.facts | {name: capitalised(fact.facts[name])})
    return Phrase(fact.template[0].upper() + fact.template[1:], fact.facts)


def bullet(fact: Fact) -> Phrase:
    return say("• {fact}", fact=fact)

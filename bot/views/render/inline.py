"""Renders facts into runs of text. Only this masks what an audience may not see, and shortens names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC
from functools import lru_cache
from string import Formatter
from typing import Literal, NamedTuple, TypeVar

from bot.model.duration import show_duration
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, show
from bot.model.text import Amount, At, Code, Count, Fact, Link, Listing, Mention, Phrase, Ref, Since, Span, Strong, say
from bot.views.document import RenderContext
from bot.views.failures import not_shown

# Control characters, and those that reorder text or hide in it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NOUNS = {"Pod": "pod", "Workload": "workload"}  # for what is in a namespace that the audience may not see

_T = TypeVar("_T")


class Run(NamedTuple):
    """A stretch of text in one style. Trusted text is our own wording; untrusted text may have come from anyone."""

    text: str
    kind: Literal["trusted", "untrusted", "code", "mention", "link", "date"] = "trusted"
    strong: bool = False
    url: str = ""
    epoch: int = 0  # of a date


def runs(fact: Fact, context: RenderContext) -> list[Run]:
    try:
        return list(_runs(fact, context))
    except Exception:
        return list(_runs(not_shown("This line"), context))


def _runs(fact: Fact, context: RenderContext) -> Iterator[Run]:
    match fact:
        case str():
            yield _untrusted(context.short_names.get(fact, fact))
        case Phrase():
            yield from _phrase_runs(fact, context)
        case Listing():
            yield from _listing_runs(fact, context)
        case Strong():
            yield from _strong_runs(fact, context)
        case Code():
            yield Run(_one_line(fact.text), "code")
        case Ref():
            yield _reference_run(fact, context)
        case Mention():
            yield Run(fact.id, "mention")
        case Link():
            yield Run(fact.label, "link", url=fact.url)
        case int() | Amount() | Count() | Span() | Since() | At():
            yield _number_run(fact, context)


def _phrase_runs(phrase: Phrase, context: RenderContext) -> Iterator[Run]:
    for literal, placeholder in _parse_template(phrase.template):
        yield Run(literal)
        if placeholder:
            yield from _runs(phrase.facts[placeholder], context)


@lru_cache(maxsize=1024)
def _parse_template(template: str) -> list[tuple[str, str | None]]:
    """Each stretch of literal text, with the name of the placeholder that follows it."""
    return [(literal, placeholder) for literal, placeholder, _, _ in Formatter().parse(template)]


def _listing_runs(listing: Listing, context: RenderContext) -> Iterator[Run]:
    items = list(listing.items)
    for kind, noun in _NOUNS.items():
        unseen = [
            item for item in items if isinstance(item, Ref) and item.kind == kind and names_only_others(item, context)
        ]
        if len(unseen) > 1:
            items = [item for item in items if item not in unseen]
            items.append(say("{count} {whose}", count=Count(len(unseen), noun), whose=_whose(unseen, context)))
    if listing.more:
        items.append(say("{more} more", more=listing.more))
    for position, item in enumerate(items):
        if position > 0:
            yield Run(_separator(listing, before_last=position == len(items) - 1))
        yield from _runs(item, context)


def _whose(unseen: Iterable[Ref], context: RenderContext) -> str:
    is_any_beside = any(context.audience.sees(reference.namespace) for reference in unseen)
    return "of other teams" if is_any_beside else "in other namespaces"


def _is_seen(reference: Ref, context: RenderContext) -> bool:
    if reference.kind == "Workload":
        return context.audience.may_name_work(reference.namespace, reference.name)
    return context.audience.sees(reference.namespace)


def _separator(listing: Listing, *, before_last: bool) -> str:
    if listing.separator:
        return listing.separator
    return " and " if before_last else ", "


def _strong_runs(strong: Strong, context: RenderContext) -> Iterator[Run]:
    for run in _runs(strong.fact, context):
        yield run._replace(strong=True)


def _reference_run(reference: Ref, context: RenderContext) -> Run:
    if reference.is_aside:
        is_seen = _is_seen(reference, context)
        return _untrusted(f" ({reference.namespace}/{reference.name})" if is_seen else "")
    if not context.audience.sees(reference.namespace):
        what = f"a {_NOUNS[reference.kind]}" if reference.kind in _NOUNS else "an object"
        return Run(f"{what} in another namespace")
    if not _is_seen(reference, context):
        return Run("another team's workload")
    if reference.namespace:
        return _untrusted(f"{reference.namespace}/{reference.name}")
    return _untrusted(reference.name)


def _number_run(fact: int | Amount | Count | Span | Since | At, context: RenderContext) -> Run:
    match fact:
        case int():
            return Run(f"{fact:,}")
        case Amount():
            return _untrusted(_amount_text(fact))  # the name of a resource comes from the cluster
        case Count():
            return Run(_count_text(fact))
        case Span():
            return Run(show_duration(fact.seconds))
        case Since():
            return Run(show_duration((context.now - fact.moment).total_seconds()))
        case At():
            moment = f"{fact.moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
            return Run(f"{moment} UTC", "date", epoch=int(fact.moment.timestamp()))


def _count_text(count: Count) -> str:
    if count.number == 1:
        return f"1 {count.one}"
    plural = count.many or f"{count.one}s"
    return f"{count.number:,} {plural}"


def _amount_text(amount: Amount) -> str:
    resource = amount.resource
    figure = show(resource, amount.value)
    if not amount.named:
        return figure
    if resource == CPU:
        return _cpu_text(figure)
    if resource in (MEMORY, EPHEMERAL) or resource.startswith("hugepages-"):
        return f"{figure} of {resource.replace('ephemeral-', 'ephemeral ')}"
    return f"{figure} {resource}"


def _cpu_text(figure: str) -> str:
    if figure.endswith("m"):
        return f"{figure} of CPU"
    if figure == "1":
        return "1 CPU"
    return f"{figure} CPUs"


def _untrusted(text: str) -> Run:
    return Run(_one_line(text), "untrusted")


def _one_line(text: str) -> str:
    return printable(text.replace("\n", " ").replace("\t", " "))


def printable(text: str) -> str:
    """Spells out control characters, so that a terminal shows them instead of obeying them."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def without_markup(line: Iterable[Run], code_quote: str = "`") -> str:
    pieces = []
    for run in line:
        if run.kind == "code":
            pieces.append(f"{code_quote}{run.text}{code_quote}")
        elif run.kind == "mention":
            pieces.append(f"@{run.text}")
        elif run.kind == "link":
            pieces.append(f"{run.text}: {run.url}")
        else:
            pieces.append(run.text)
    return "".join(pieces)


def plain(fact: Fact, context: RenderContext) -> str:
    return without_markup(runs(fact, context))


def names_only_others(fact: Fact, context: RenderContext) -> bool:
    """Whether it names objects, and the audience may see none of them."""
    references = list(_references(fact))
    return bool(references) and not any(_is_seen(each, context) for each in references)


def _references(fact: Fact) -> Iterator[Ref]:
    match fact:
        case Ref() if not fact.is_aside:
            yield fact
        case Phrase():
            for inner in fact.facts.values():
                yield from _references(inner)
        case Listing():
            for inner in fact.items:
                yield from _references(inner)


def bullet(fact: Fact) -> Phrase:
    return say("• {fact}", fact=fact)


def first_lines(items: Sequence[_T], line_of: Callable[[_T], Fact], *, most: int, noun: str = "") -> list[Fact]:
    """A line for each of the first items, and then `and 3 more`; with a noun, `and 3 more pools`."""
    lines = [line_of(item) for item in items[:most]]
    if left_out := len(items) - len(lines):
        rest = Count(left_out, f"more {noun}") if noun else say("{count} more", count=left_out)
        lines.append(say("and {rest}", rest=rest))
    return lines

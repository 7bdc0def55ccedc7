"""Where alerts go and why, with a line for each channel. Namespaces that are treated alike are named together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.config.settings import Route
from bot.incidents.routing import Destination, RoutedWork
from bot.model.impact import Impact
from bot.model.text import Code, Fact, Strong, joined, listing, say
from bot.views.document import Context, Page, Part, RenderContext, headed, one_line, text
from bot.views.finding import name_of
from bot.views.messages.wording import channel_link, in_cluster
from bot.views.render.inline import bullet

_MOST_NAMES = 6
_MOST_IGNORED_ANNOTATIONS = 10
_WHEN = {Impact.DOWN: "when down", Impact.DEGRADED: "when degraded or down"}


class RoutedChannel(NamedTuple):
    channel: str
    is_default: bool
    has_digest: bool  # as far as this cluster has a say


def unknown(context: RenderContext) -> Page:
    words = "The namespaces{where} cannot be read, so their routes are not known. New alerts go to the default channel."
    return one_line(say(words, where=in_cluster(context)))


def no_such_namespace(name: str, context: RenderContext) -> Page:
    words = "No namespace{where} that can be seen from here is named {name}."
    return one_line(say(words, where=in_cluster(context), name=Code(name)))


def page(
    channels: Sequence[RoutedChannel], placements: Sequence[RoutedWork], context: RenderContext, *, has_digests: bool
) -> Page:
    """A placement without a channel is in one that the reader may not know of."""
    by_channel: dict[str, list[RoutedWork]] = {}
    for placement in placements:
        if not placement.is_ignored:
            by_channel.setdefault(placement.destination.channel, []).append(placement)
    lines: list[Fact] = []
    for channel in channels:
        if channel.channel in by_channel:
            lines += _channel_lines(channel, by_channel[channel.channel], context, has_digests=has_digests)
    if unused := [channel_link(channel.channel) for channel in channels if channel.channel not in by_channel]:
        lines.append(say("Nothing is routed to {channels} now.", channels=listing(unused, len(unused))))
    if elsewhere := by_channel.get(""):
        lines.append(say("To another channel, by their labels: {names}.", names=_names(elsewhere)))
    if ignored := [placement for placement in placements if placement.is_ignored and not placement.workload]:
        lines.append(say("Ignored, so never posted: {names}.", names=_names(ignored)))

    result = headed("Where alerts go", context)
    result.parts += [*_ignored_annotations(placements), text(*lines)]
    digests = (
        "Unless marked, a channel gets the daily digest. A team gets none on a quiet day."
        if has_digests
        else "The daily digest is off."
    )
    result.footer.append(Context(digests))
    return result


def _channel_lines(
    channel: RoutedChannel, placements: Sequence[RoutedWork], context: RenderContext, *, has_digests: bool
) -> list[Fact]:
    remarks: list[Fact | None] = ["default channel" if channel.is_default else None]
    if has_digests and not channel.has_digest:
        remarks.append("no digest, unless another cluster wants one" if context.is_one_of_many else "no digest")
    elif has_digests and any(placement.annotated.digest is False for placement in placements):
        remarks.append("keeps its digest for the namespaces that have not turned it off")
    name = joined((Strong(channel_link(channel.channel)), *remarks))
    groups = [_group_line(alike, context) for alike in _alike(placements)]
    if len(groups) > 1:
        return [name, *map(bullet, groups)]
    return [say("{name}: {what}", name=name, what=groups[0])]


def _alike(placements: Sequence[RoutedWork]) -> list[list[RoutedWork]]:
    groups: dict[object, list[RoutedWork]] = {}
    for placement in placements:
        own = placement.annotated
        source = "annotation" if own.channel else id(placement.route)
        key = placement.destination, source, _is_ping_annotated(placement), placement.workload is None
        groups.setdefault(key, []).append(placement)
    return list(groups.values())


def _group_line(alike: Sequence[RoutedWork], context: RenderContext) -> Fact:
    first = alike[0]
    pings = _pings(first.destination)
    if _is_ping_annotated(first):
        pings = say("{pings} (annotation)", pings=pings)
    return say("{names} ({why}) · {pings}", names=_names(alike), why=_why(first, context), pings=pings)


def _is_ping_annotated(placement: RoutedWork) -> bool:
    own = placement.annotated
    return (own.mention, own.mention_when, own.mention_in_outages) != (None, None, None)


def _why(placement: RoutedWork, context: RenderContext) -> Fact:
    """A route's own words may name other teams, so only the platform reads them."""
    if placement.annotated.channel:
        return "annotation"
    if placement.route is None:
        return "no route"
    if context.audience.namespaces is None:
        return say("route {terms}", terms=Code(terms_of(placement.route)))
    return "route, by labels" if placement.route.labels else "route"


def terms_of(route: Route) -> str:
    """What a route matches, as in `shop-* team=ml`."""
    terms = [",".join(route.namespaces), ",".join(map(str, route.labels))]
    return " ".join(filter(None, terms)) or f"for clusters {','.join(route.clusters)}"


def _pings(destination: Destination) -> Fact:
    if not destination.mention:
        return "pings nobody"
    when = _WHEN.get(destination.mention_when, "always")
    in_outages = ", in outages too" if destination.mention_in_outages else ""
    return say("pings {who} {when}", who=_quietly(destination.mention), when=when + in_outages)


def _quietly(mention: str) -> Fact:
    """An answer may be read by a whole channel, and a mention in it would ping."""
    return Code(f"@{mention}")


def _names(placements: Sequence[RoutedWork]) -> Fact:
    names = (name_of(each.workload) if each.workload else each.namespace for each in placements)
    return listing(names, _MOST_NAMES, total=len(placements))


def _ignored_annotations(placements: Sequence[RoutedWork]) -> Iterator[Part]:
    """They come first, so that a long answer does not lose them."""
    lines: list[Fact] = []
    for placement in placements:
        for name, why in () if placement.workload else placement.annotated.ignored:
            words = "⚠️ {namespace}: {name} is ignored: {why}"
            lines.append(say(words, namespace=placement.namespace, name=Code(name), why=Code(why)))
    if lines:
        yield text(*lines[:_MOST_IGNORED_ANNOTATIONS])
    if left_out := lines[_MOST_IGNORED_ANNOTATIONS:]:
        yield Context(say("{count} more are ignored. Ask about one namespace to see its own.", count=len(left_out)))

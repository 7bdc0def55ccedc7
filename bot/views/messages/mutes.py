"""Mutes, as listed and confirmed."""

from collections.abc import Sequence

from bot.incidents.mutes import Mute
from bot.model.audience import Audience
from bot.model.text import Code, Count, Fact, Mention, Span, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.views.document import Action, Button, Context, Page, Part, RenderContext, Section, text
from bot.views.finding import name_of
from bot.views.messages.wording import channel_link, in_cluster
from bot.views.render.inline import bullet

_MAX_MUTES = 20
_MAX_NAMES = 8


def listed(mutes: Sequence[Mute], context: RenderContext) -> Page:
    if not mutes:
        example = Code(f"{context.command} mute shop/checkout 2h")
        return Page("Nothing is muted", [text(say("Nothing is muted. To mute: {example}", example=example))])
    return Page(Count(len(mutes), "mute"), _list_parts("Muted", mutes, context))


def _list_parts(heading: str, mutes: Sequence[Mute], context: RenderContext) -> list[Part]:
    shown = mutes[:_MAX_MUTES]
    lines = [bullet(mute_line(mute, context)) for mute in shown if not mute.root_cause]
    parts: list[Part] = [text(joined((Strong(heading), context.cluster_label)), *lines)]
    for mute in shown:
        if mute.root_cause:  # it may have no name by which to end it
            parts.append(Section([bullet(mute_line(mute, context))], _unmute_button(mute, context)))
    left_out = len(mutes) - _MAX_MUTES
    if left_out > 0:
        parts.append(Context(say("{count} more not shown.", count=left_out)))
    return parts


def muted(mutes: Sequence[Mute], context: RenderContext) -> Page:
    """Confirms mutes that one command made, and which therefore end together."""
    first = mutes[0]
    words = "Muted {what}{cluster} for {time}"
    title = say(words, what=_scopes(mutes), cluster=in_cluster(context), time=_time_left(first, context))
    channels = dict.fromkeys(mute.channel for mute in mutes if mute.channel)
    where = say(", in {channels}", channels=listing(map(channel_link, channels))) if channels else ""
    line = say("{title}{where}. Whatever is still stuck then is reported as usual.", title=title, where=where)
    button = _unmute_button(first, context) if first.root_cause else None
    return Page(title, [Section([line, *_held_back(first, context)], button)])


def _held_back(mute: Mute, context: RenderContext) -> list[Fact]:
    """Whose alerts, where the mute's own words do not say."""
    if mute.root_cause:
        return ["That holds back every team's alerts for it, also about workloads that it hits later."]
    if mute.namespace:
        return []
    if not mute.channel:
        return [
            "That holds back every team's alerts, in their own channels too, and all root causes. "
            "For maintenance, the Mute button on a root cause's message holds back only what that hits."
        ]
    audience = context.audience
    whose = [*sorted(audience.namespaces or ()), *sorted(map(name_of, _guests(audience)))]
    names = listing(whose, _MAX_NAMES) if whose else "whatever is routed there"
    return [say("That holds back the alerts for {names}. Platform still hears of root causes.", names=names)]


def _guests(audience: Audience) -> list[Workload]:
    return [workload for workload in audience.workloads if not audience.sees(workload.namespace)]


def _unmute_button(mute: Mute, context: RenderContext) -> Button | None:
    return ("Unmute", Action.UNMUTE, str(mute.id)) if context.audience.namespaces is None else None


def unmuted(mutes: Sequence[Mute], remaining: Sequence[Mute], context: RenderContext) -> Page:
    if mutes:
        title = say("Unmuted {what}{cluster}.", what=_scopes(mutes), cluster=in_cluster(context))
    else:
        title = say("No mute{cluster} that can be ended from here matches that.", cluster=in_cluster(context))
    if not remaining:
        return Page(title, [text(title, say("Nothing is muted{cluster} now.", cluster=in_cluster(context)))])
    return Page(title, [text(title), *_list_parts("Still muted", remaining, context)])


def mute_line(mute: Mute, context: RenderContext) -> Fact:
    line = say("{what} for {time}, by {who}", what=_scope(mute), time=_time_left(mute, context), who=Mention(mute.by))
    if mute.channel and context.audience.namespaces is None:
        line = say("{line} in {channel}", line=line, channel=channel_link(mute.channel))
    if mute.reason and _may_see_reason(mute, context):
        return joined((line, Code(mute.reason)), ": ")
    return line


def _may_see_reason(mute: Mute, context: RenderContext) -> bool:
    """The platform's reason may be about anything that it muted, so it is told only to those who may see all that."""
    if mute.channel or context.audience.namespaces is None:
        return True
    return bool(mute.namespace) and context.audience.owns(mute.scope)


def _scopes(mutes: Sequence[Mute]) -> Fact:
    """Each once, though several channels have muted it."""
    if len(mutes) > 1 and all(mute.channel and not mute.namespace for mute in mutes):
        return say("all alerts of {count}", count=Count(len(mutes), "channel"))
    return listing({(mute.scope, mute.root_key): _scope(mute) for mute in mutes}.values())


def _scope(mute: Mute) -> Fact:
    if mute.root_cause:
        return say("a root cause ({headline})", headline=mute.root_cause.headline)
    if mute.kind:
        return name_of(mute.scope)
    if mute.namespace:
        return f"the namespace {mute.namespace}"
    if mute.channel:
        return "all of one channel's alerts"
    return "everything"


def _time_left(mute: Mute, context: RenderContext) -> Span:
    return Span((mute.until - context.now).total_seconds())

"""Mutes, as listed and confirmed."""

from collections.abc import Sequence

from bot.incidents.mutes import Mute
from bot.model.text import Code, Count, Fact, Mention, Span, Strong, joined, listing, say
from bot.views.document import Context, Page, RenderContext, text
from bot.views.finding import name_of
from bot.views.render.inline import bullet

_MOST = 20


def _what(mute: Mute) -> str:
    if mute.kind:
        return name_of(mute.scope)
    return (
        f"the namespace {mute.namespace}"
        if mute.namespace
        else "all of one channel's alerts"
        if mute.channel
        else "everything"
    )


def mute_line(mute: Mute, context: RenderContext) -> Fact:
    line = say(
        "{what} for {time}, by {who}",
        what=_what(mute),
        time=Span((mute.until - context.now).total_seconds()),
        who=Mention(mute.by),
    )
    # Why the platform muted everything may be about any team.
    private = context.audience.namespaces is not None and not (mute.channel or mute.namespace)
    return joined((line, Code(mute.reason) if mute.reason and not private else None), ": ")


def listed(mutes: Sequence[Mute], context: RenderContext) -> Page:
    if not mutes:
        return Page(
            "Nothing is muted",
            [
                text(
                    say(
                        "Nothing is muted. To mute: {example}", example=Code(f"{context.command} mute shop/checkout 2h")
                    )
                )
            ],
        )
    page = Page(
        Count(len(mutes), "mute"),
        [text(Strong("Muted"), *(bullet(mute_line(each, context)) for each in mutes[:_MOST]))],
    )
    if len(mutes) > _MOST:
        page.footer.append(Context(say("{count} more not shown.", count=len(mutes) - _MOST)))
    return page


def muted(mutes: Sequence[Mute], context: RenderContext) -> Page:
    title = say(
        "Muted {what} for {time}",
        what=listing(map(_what, mutes)),
        time=Span((mutes[0].until - context.now).total_seconds()),
    )
    here = ", in this channel" if mutes[0].channel and mutes[0].namespace else ""
    line = say("{title}{here}. Whatever is still stuck then is reported as usual.", title=title, here=here)
    return Page(title, [text(line)])


def unmuted(mutes: Sequence[Mute], remaining: Sequence[Mute], context: RenderContext) -> Page:
    title = (
        say("Unmuted {what}.", what=listing(map(_what, mutes)))
        if mutes
        else say("No mute that can be ended from here matches that.")
    )
    return Page(title, [text(title), *(listed(remaining, context).parts if remaining else ())])

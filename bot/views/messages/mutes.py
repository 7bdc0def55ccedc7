"""Mutes, as listed and confirmed."""

from collections.abc import Sequence

from bot.incidents.mutes import Mute
from bot.model.text import Code, Count, Fact, Person, Span, Strong, joined, listing, say
from bot.views.document import Note, Page, Reader, text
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


def mute_line(mute: Mute, reader: Reader) -> Fact:
    line = say(
        "{what} for {time}, by {who}",
        what=_what(mute),
        time=Span((mute.until - reader.now).total_seconds()),
        who=Person(mute.by),
    )
    # Why the platform muted everything may be about any team.
    private = reader.audience.namespaces is not None and not (mute.channel or mute.namespace)
    return joined((line, Code(mute.reason) if mute.reason and not private else None), ": ")


def listed(mutes: Sequence[Mute], reader: Reader) -> Page:
    if not mutes:
        return Page(
            "Nothing is muted",
            [
                text(
                    say("Nothing is muted. To mute: {example}", example=Code(f"{reader.command} mute shop/checkout 2h"))
                )
            ],
        )
    page = Page(
        Count(len(mutes), "mute"), [text(Strong("Muted"), *(bullet(mute_line(each, reader)) for each in mutes[:_MOST]))]
    )
    if len(mutes) > _MOST:
        page.footer.append(Note(say("{count} more not shown.", count=len(mutes) - _MOST)))
    return page


def muted(mutes: Sequence[Mute], reader: Reader) -> Page:
    title = say(
        "Muted {what} for {time}",
        what=listing(map(_what, mutes)),
        time=Span((mutes[0].until - reader.now).total_seconds()),
    )
    here = ", in this channel" if mutes[0].channel and mutes[0].namespace else ""
    line = say("{title}{here}. Whatever is still stuck then is reported as usual.", title=title, here=here)
    return Page(title, [text(line)])


def unmuted(mutes: Sequence[Mute], remaining: Sequence[Mute], reader: Reader) -> Page:
    title = (
        say("Unmuted {what}.", what=listing(map(_what, mutes)))
        if mutes
        else say("No mute that can be ended from here matches that.")
    )
    return Page(title, [text(title), *(listed(remaining, reader).parts if remaining else ())])

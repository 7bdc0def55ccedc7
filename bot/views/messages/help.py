"""Help, and the short answers that are not about the cluster."""

from collections.abc import Mapping

from bot.model.text import Code, Fact, Strong, say
from bot.views.document import Context, Page, RenderContext, text
from bot.views.messages.wording import channel_link
from bot.views.render.inline import bullet


def usage(commands: Mapping[str, tuple[str, str]], context: RenderContext) -> Page:
    """`commands` gives the synopsis and the meaning of each command, by its name."""
    lines = []
    for name, (synopsis, meaning) in commands.items():
        words = [context.command]
        if name != "explain":  # it is the default, so nobody needs to type it
            words.append(name)
        if synopsis:
            words.append(synopsis)
        lines.append(bullet(say("{form}: {meaning}", form=Code(" ".join(words)), meaning=meaning)))
    note = say(
        "A target is a namespace, a workload, a pod, {pair} or {typed}. For one that is named like a command, "
        "put {word} first.",
        pair=Code("shop/checkout"),
        typed=Code("deploy/checkout"),
        word=Code("explain"),
    )
    heading = Strong("Which pods are stuck Pending, why, and what will unstick them")
    return Page("How to ask", [text(heading, *lines), Context(note)])


def plain_answer(line: Fact) -> Page:
    return Page(line, [text(line)])


def ask_elsewhere(default_channel: str) -> Page:
    return plain_answer(
        say(
            "I do not answer in this channel. Ask in {channel}, or in the channel that gets your team's alerts.",
            channel=channel_link(default_channel),
        )
    )


def routes_unknown(default_channel: str) -> Page:
    return plain_answer(
        say(
            "The cluster's namespaces are not in view, so I cannot tell what this channel may see. "
            "Ask in {channel}, which gets all new alerts until they are.",
            channel=channel_link(default_channel),
        )
    )

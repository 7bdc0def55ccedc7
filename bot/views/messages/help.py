"""Help, and the short answers that are not about the cluster."""

from collections.abc import Mapping, Sequence

from bot.model.text import Code, Fact, Strong, joined, say
from bot.views.document import Context, Page, RenderContext, text
from bot.views.finding import cluster_option
from bot.views.messages.clusters import names
from bot.views.messages.wording import channel_link
from bot.views.render.inline import bullet


def usage(
    commands: Mapping[str, tuple[str, str]], examples: Sequence[str], clusters: Sequence[str], context: RenderContext
) -> Page:
    """`commands` gives the synopsis and the meaning of each command, by its name. `clusters` are the reader's."""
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
    in_words = (
        "Ask in ordinary words, by a mention, in a direct message or in an alert's thread. Or paste kubectl's output."
    )
    sentences = joined(map(Code, examples))
    page = Page("How to ask", [text(heading, in_words, sentences), text(Strong("Commands"), *lines), Context(note)])
    if len(clusters) > 1:
        hint = "Answers cover {names}. To ask about one, add {option} to any command."
        page.parts.append(Context(say(hint, names=names(clusters), option=Code(cluster_option(clusters[0])))))
    return page


def how_to_start(default_channel: str, *, knows_all_routes: bool) -> Fact:
    return say(
        "{why}, so I have nothing to show you yet. Join your team's alert channel (if it is private, invite me too). "
        "If it has none, ask in {channel} for a route to one.",
        why="You are in no channel that gets my alerts"
        if knows_all_routes
        else "A cluster is not in view, and the others send no alerts to a channel of yours",
        channel=channel_link(default_channel),
    )


def channels_unread(default_channel: str, error: str) -> Fact:
    return say(
        "I cannot read which channels you are in (Slack says {error}), so I cannot tell what you may see. "
        "Ask in {channel}, or in the channel that gets your team's alerts.",
        error=Code(error),
        channel=channel_link(default_channel),
    )


def membership_unread(error: str) -> Fact:
    return say(
        "I answer only members of the organisation that runs me, and cannot tell whether you are one: "
        "Slack says {error}.",
        error=Code(error),
    )


def routes_unknown(default_channel: str) -> Fact:
    return say(
        "A cluster's namespaces are not in view, so I cannot tell what may be shown here. "
        "Ask in {channel}, which gets all of its new alerts until they are.",
        channel=channel_link(default_channel),
    )


NOT_FOR_THIS_CHANNEL = "This channel gets none of my alerts, so I show nothing to everyone in it."
MAYBE_SHARED = (
    "People of another organisation may read this channel, so I show nothing to everyone in it. "
    "If none do, invite me here, so that I can tell."
)
ANSWERED_PRIVATELY = "I know of no route to this channel, so only the person who asked can see my answer."
FOR_MEMBERS_ONLY = "I answer only members of the organisation that runs me."
NO_DATABASE = "The database cannot be reached, so nothing was read or changed. Questions about the cluster still work."
NO_LONGER_THERE = "That is no longer there, or belongs to another channel."
TAKES_A_WHILE = "That takes a while to simulate. The answer will follow here."
TOO_BUSY = (
    "Too many simulations are waiting, so I have not run this one. Ask again in a minute. Other questions still work."
)
STOPPING = "I am shutting down, and cannot finish that simulation. Ask again in a minute."
BUG = "That ran into a bug in why-pending. Its log has the details."

"""The bot's notices about itself."""

from datetime import datetime

from bot.incidents.outbox import MessageSubject
from bot.model.text import Code, Mention, Since, Span, Strong, joined, say
from bot.views.document import Page, RenderContext, text
from bot.views.messages.wording import in_cluster, mention_if_any


def cluster_unreachable(since: datetime, mention: str, context: RenderContext) -> Page:
    """The notice that the cluster cannot be reached."""
    title = say("Cannot see the cluster{where}", where=in_cluster(context))
    heading = joined((say("⚠️ {title}", title=Strong(title)), mention_if_any(mention)))
    body = say(
        "It has been out of view for {time}. Until it is back, nothing new is reported and no alert is closed.",
        time=Since(since),
    )
    return Page(title, [text(heading, body)])


def cluster_reachable(start: datetime, end: datetime, context: RenderContext) -> Page:
    """The notice that the cluster can be reached again."""
    outage = Span((end - start).total_seconds())
    title = say("The cluster{where} is in view again, after {time}", where=in_cluster(context), time=outage)
    return Page(title, [text(title)])


def broken_channel(subject: MessageSubject, context: RenderContext) -> Page:
    channel = subject.channel if subject.channel.startswith("#") else Mention(subject.channel)
    title = say("Cannot post to {channel}", channel=channel)
    problem = say("⚠️ {title}: Slack says {error}.", title=Strong(title), error=Code(subject.error))
    remedy = say(
        "Invite the bot there, or correct the route. Its alerts wait; {command} shows them here.",
        command=Code(context.command),
    )
    return Page(title, [text(problem, remedy)])

"""The bot's notices about itself."""

from collections.abc import Sequence
from datetime import datetime

from bot.incidents.incident import Incident, Stage
from bot.incidents.outbox import MessageSubject
from bot.model.text import Code, Since, Span, Strong, joined, say
from bot.views.document import Context, Page, RenderContext, one_line, text
from bot.views.messages.alert_group import parts_by_cause
from bot.views.messages.wording import channel_link, in_cluster, mention_if_any, workload_names

_MAX_RESOLVED_NAMES = 10
_USUAL_REMEDY = "Invite the bot there, or correct the route."
_REMEDIES = {
    "is_archived": "Unarchive it, or correct the route.",
    "is_inactive": "Unarchive it, or correct the route.",
    "team_not_found": "Give the channel's ID in the route, in place of its name.",
}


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
    return one_line(title)


def broken_channel(subject: MessageSubject, untold: Sequence[Incident], context: RenderContext) -> Page:
    """`untold` are the incidents of which the channel is missing news."""
    title = say("Cannot post to {channel}", channel=channel_link(subject.channel))
    problem = say("⚠️ {title}: Slack says {error}.", title=Strong(title), error=Code(subject.error))
    remedy = say("{remedy} Its alerts wait until then.", remedy=_REMEDIES.get(subject.error, _USUAL_REMEDY))
    stuck = [incident for incident in untold if incident.stage != Stage.RESOLVED]
    resolved = [incident for incident in untold if incident.stage == Stage.RESOLVED]
    page = Page(title, [text(problem, remedy), *parts_by_cause(stuck, context)])
    if resolved:
        page.footer.append(
            Context(say("Since resolved: {names}.", names=workload_names(resolved, _MAX_RESOLVED_NAMES)))
        )
    return page


def channel_was_broken(subject: MessageSubject) -> Page:
    """The channel may have been mended, or its route corrected."""
    title = say("Could not post to {channel}", channel=channel_link(subject.channel))
    line = say("{title}: Slack said {error}. Nothing waits for it now.", title=title, error=Code(subject.error))
    return Page(title, [text(line)])

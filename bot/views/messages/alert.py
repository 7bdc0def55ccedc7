"""Alerts, their thread replies, and the bot's notices about itself."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from bot.incidents.incident import Facts, Incident, Stage, Transition
from bot.incidents.outbox import MessageSubject
from bot.model.text import Code, Count, Fact, Mention, Since, Span, Strong, joined, say
from bot.views.document import Action, Actions, Context, Page, Part, RenderContext, text
from bot.views.finding import ALERT, BRIEF, explanation_parts, name_of, replicas_line, titled
from bot.views.messages.wording import (
    MAX_SHARED_CAUSES,
    by_shared_cause,
    describe_outcome,
    in_cluster,
    mention_if_any,
    workload_names,
)
from bot.views.render.inline import bullet, capitalised

# What a thread reply says about each transition that gets one.
_NEWS = {
    Transition.NEW_CAUSE: "the cause has changed",
    Transition.NONE_READY: "no replica is ready any more",
    Transition.TENFOLD: "it has grown to {pods}",
    Transition.REOPENED: "stuck again",
    Transition.REMINDER: "still stuck, after {time}",
}


def alert(incident: Incident, mention: str, context: RenderContext) -> Page:
    if incident.stage == Stage.RESOLVED:
        return _resolved_alert(incident, context)
    return _open_alert(incident, mention, context)


def _resolved_alert(incident: Incident, context: RenderContext) -> Page:
    workload = incident.workload
    lasted = Span(incident.lasted(context.now))
    title = say("Resolved: {name}{where}, after {time}", name=name_of(workload), where=in_cluster(context), time=lasted)
    heading = say("✅ {resolved}: {name}", resolved=Strong("Resolved"), name=titled(workload))
    body = say("Stuck for {time}; {outcome}.", time=lasted, outcome=describe_outcome(incident))
    cause = say("It was: {summary}", summary=incident.facts.why.summary)
    return Page(title, [text(joined((heading, context.cluster_label)), body), Context(cause)])


def _open_alert(incident: Incident, mention: str, context: RenderContext) -> Page:
    workload = incident.workload
    facts = incident.facts
    title = say(
        "{name} is stuck{where}: {gist}", name=name_of(workload), where=in_cluster(context), gist=facts.cause.gist
    )
    waited = Since(incident.since)
    heading = [
        joined((titled(workload), context.cluster_label, mention_if_any(mention))),
        replicas_line(facts.replicas, waited),
    ]
    if facts.overdue:
        heading.append(say("⏳ The new node is overdue: the pods have waited {time}.", time=waited))

    page = Page(joined((title, mention_if_any(mention)), " "))
    page.parts += explanation_parts(
        facts.explanations[0], context, depth=ALERT, heading=heading, with_pod_count=len(facts.explanations) > 1
    )
    page.parts += _other_causes(facts)
    notes = _status_notes(incident, context)
    if notes:
        page.footer.append(Context(joined(notes)))
    page.footer.append(_buttons(incident))
    return page


def _other_causes(facts: Facts) -> Iterator[Part]:
    for explanation in facts.explanations[1:]:
        yield text(say("{pods}: {summary}", pods=Count(explanation.pods, "more pod"), summary=explanation.summary))
    unexplained = facts.replicas.stuck - sum(explanation.pods for explanation in facts.explanations)
    if unexplained:
        yield Context(say("{pods} stuck for other reasons.", pods=Count(unexplained, "more is", "more are")))


def _status_notes(incident: Incident, context: RenderContext) -> list[Fact]:
    notes: list[Fact] = []
    if incident.acknowledged_by:
        notes.append(say("Acknowledged by {who}", who=Mention(incident.acknowledged_by)))
    if incident.muted_until and incident.muted_until > context.now:
        remaining = incident.muted_until - context.now
        notes.append(say("Muted for another {time}", time=Span(remaining.total_seconds())))
    if incident.clear_since:
        notes.append("Nothing is stuck just now; waiting to see that it lasts")
    return notes


def _buttons(incident: Incident) -> Actions:
    buttons = [("Details", Action.DETAILS), ("Capacity", Action.CAPACITY)]
    if not incident.acknowledged_by:
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE))
    buttons += [("Mute 1 h", Action.MUTE_HOUR), ("Mute 1 day", Action.MUTE_DAY)]
    return Actions([(label, action, str(incident.id)) for label, action in buttons])


def reply(subject: MessageSubject, incidents: Sequence[Incident], context: RenderContext) -> Page:
    """News in the thread of an alert. In the thread of an alert group, it can be about several incidents."""
    transition = Transition(subject.change)
    news = say(
        _NEWS[transition],
        pods=Count(sum(incident.facts.replicas.stuck for incident in incidents), "stuck pod"),
        time=Since(min(incident.since for incident in incidents)),
    )
    mention = mention_if_any(subject.mention)
    title = joined((say("{names}: {news}", names=workload_names(incidents, most=3), news=news), mention), " ")

    if len(incidents) > 1:
        lines = []
        for cause in by_shared_cause(incidents, context)[:MAX_SHARED_CAUSES]:
            lines.append(bullet(say("{count}: {cause}", count=len(cause.incidents), cause=cause.description)))
        return Page(title, [text(title, *lines)])

    incident = incidents[0]
    name = Strong(name_of(incident.workload))
    heading = joined((name, capitalised(news), replicas_line(incident.facts.replicas), mention))
    explanation = incident.facts.explanations[0]
    if transition in (Transition.NEW_CAUSE, Transition.REOPENED):
        return Page(title, list(explanation_parts(explanation, context, depth=BRIEF, heading=[heading])))
    return Page(title, [text(heading, explanation.summary)])


def moved() -> Page:
    line = "This alert is now routed to another channel."
    return Page(line, [text(line)])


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

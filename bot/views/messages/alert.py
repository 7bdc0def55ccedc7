"""Alerts, their thread replies, and the bot's notices about itself."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from bot.incidents.incident import Incident, Outcome, Stage, Transition
from bot.incidents.outbox import MessageSubject
from bot.model.text import Code, Count, Fact, Mention, Since, Span, Strong, joined, listing, say
from bot.views.document import Action, Actions, Context, Page, Part, RenderContext, Section, text
from bot.views.finding import ALERT, GLANCE, explanation_parts, heading, name_of, replicas_line, titled
from bot.views.render.inline import bullet, capitalised, plain

_ENDINGS = {
    Outcome.STARTED: "its pods started",
    Outcome.REMOVED: "its pods were removed without running",
    Outcome.IGNORED: "it is now ignored, and may still be stuck",
}
MOST_GROUPS = 8


def ping(mention: str) -> Fact | None:
    return Mention(mention) if mention else None


def where(context: RenderContext) -> Fact:
    return say(" in {cluster}", cluster=context.cluster_label) if context.cluster_label else ""


def ending(incident: Incident) -> str:
    return _ENDINGS[incident.outcome or Outcome.REMOVED]


def alert(incident: Incident, mention: str, context: RenderContext) -> Page:
    workload, facts = incident.workload, incident.facts
    name, lead = name_of(workload), facts.explanations[0]
    if incident.stage == Stage.RESOLVED:
        lasted = Span(incident.lasted(context.now))
        top = joined((say("✅ {word}: {name}", word=Strong("Resolved"), name=titled(workload)), context.cluster_label))
        body = say("Stuck for {time}; {ending}.", time=lasted, ending=ending(incident))
        return Page(
            say("Resolved: {name}{where}, after {time}", name=name, where=where(context), time=lasted),
            [text(top, body), Context(say("It was: {why}", why=facts.why.summary))],
        )

    waited = Since(incident.since)
    above = heading(workload, facts.replicas, waited, context.cluster_label, ping(mention))
    title = say("{name} is stuck{where}: {gist}", name=name, where=where(context), gist=lead.cause.gist)
    page = Page(joined((title, ping(mention)), " "))
    if facts.overdue:
        above.append(say("⏳ The new node is overdue: the pods have waited {time}.", time=waited))
    page.parts += explanation_parts(lead, context, ALERT, above, count=len(facts.explanations) > 1)
    for other in facts.explanations[1:]:
        page.parts.append(text(say("{pods}: {why}", pods=Count(other.pods, "more pod"), why=other.summary)))
    if untold := facts.replicas.stuck - sum(each.pods for each in facts.explanations):
        page.parts.append(Context(say("{pods} stuck for other reasons.", pods=Count(untold, "more is", "more are"))))
    page.footer += _status(incident, context)
    buttons = [("Details", Action.DETAILS), ("Capacity", Action.CAPACITY)]
    if not incident.acknowledged_by:
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE))
    buttons += [("Mute 1 h", Action.MUTE_HOUR), ("Mute 1 day", Action.MUTE_DAY)]
    page.footer.append(Actions([(label, action, str(incident.id)) for label, action in buttons]))
    return page


def _status(incident: Incident, context: RenderContext) -> Iterator[Part]:
    muted = incident.muted_until
    notes = joined(
        (
            say("Acknowledged by {who}", who=Mention(incident.acknowledged_by)) if incident.acknowledged_by else None,
            say("Muted for another {time}", time=Span((muted - context.now).total_seconds()))
            if muted and muted > context.now
            else None,
            "Nothing is stuck just now; waiting to see that it lasts" if incident.clear_since else None,
        )
    )
    if notes.items:
        yield Context(notes)


def by_shared_cause(incidents: Sequence[Incident], context: RenderContext) -> list[tuple[Fact, list[Incident]]]:
    groups: dict[str, tuple[Fact, list[Incident]]] = {}
    for each in sorted(
        incidents, key=lambda each: (each.facts.replicas.ready / max(1, each.facts.replicas.desired), each.since)
    ):
        lead = each.facts.why if each.stage == Stage.RESOLVED else each.facts.explanations[0]
        why = lead.shared or lead.cause.gist
        groups.setdefault(plain(why, context), (why, []))[1].append(each)
    return sorted(groups.values(), key=lambda group: -len(group[1]))


def names(incidents: Sequence[Incident], most: int = 6) -> Fact:
    return listing((name_of(each.workload) for each in incidents), most)


def reply(subject: MessageSubject, incidents: Sequence[Incident], context: RenderContext) -> Page:
    first = incidents[0]
    replicas = first.facts.replicas
    news = {
        Transition.NEW_CAUSE: say("the cause has changed"),
        Transition.NONE_READY: say("no replica is ready any more"),
        Transition.TENFOLD: say(
            "it has grown to {pods}", pods=Count(sum(each.facts.replicas.stuck for each in incidents), "stuck pod")
        ),
        Transition.REOPENED: say("stuck again"),
        Transition.REMINDER: say("still stuck, after {time}", time=Since(min(each.since for each in incidents))),
    }[Transition(subject.change)]
    title = joined((say("{names}: {news}", names=names(incidents, 3), news=news), ping(subject.mention)), " ")
    if len(incidents) > 1:
        return Page(
            title,
            [
                text(
                    title,
                    *(
                        bullet(say("{count}: {why}", count=len(members), why=why))
                        for why, members in by_shared_cause(incidents, context)[:MOST_GROUPS]
                    ),
                )
            ],
        )
    top = joined(
        (Strong(name_of(first.workload)), capitalised(news), replicas_line(replicas, None), ping(subject.mention))
    )
    lead = first.facts.explanations[0]
    if subject.change in (Transition.NEW_CAUSE, Transition.REOPENED):
        return Page(title, list(explanation_parts(lead, context, GLANCE, [top])))
    return Page(title, [text(top, lead.summary)])


def moved() -> Page:
    line = "This alert is now routed to another channel."
    return Page(line, [text(line)])


def blind(since: datetime, mention: str, context: RenderContext) -> Page:
    title = say("Cannot see the cluster{where}", where=where(context))
    body = say(
        "It has been out of view for {time}. Until it is back, nothing new is reported and no alert is closed.",
        time=Since(since),
    )
    return Page(title, [text(joined((say("⚠️ {title}", title=Strong(title)), ping(mention))), body)])


def sight(start: datetime, end: datetime, context: RenderContext) -> Page:
    title = say(
        "The cluster{where} is in view again, after {time}",
        where=where(context),
        time=Span((end - start).total_seconds()),
    )
    return Page(title, [text(title)])


def broken_channel(subject: MessageSubject, context: RenderContext) -> Page:
    title = say(
        "Cannot post to {channel}",
        channel=subject.channel if subject.channel.startswith("#") else Mention(subject.channel),
    )
    lines: list[Fact] = [
        say("⚠️ {title}: Slack says {error}.", title=Strong(title), error=Code(subject.error)),
        say(
            "Invite the bot there, or correct the route. Its alerts wait; {command} shows them here.",
            command=Code(context.command),
        ),
    ]
    return Page(title, [Section(lines)])

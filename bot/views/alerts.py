"""Alerts, folded alerts, their thread replies, and the bot's notices about itself."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from bot.incidents.incident import Change, Incident, Outcome, Stage
from bot.incidents.outbox import Subject
from bot.model.wording import Code, Count, Fact, Person, Since, Span, Strong, joined, listing, say
from bot.views.diagnosis import ALERT, GLANCE, explanation_parts, heading, name_of, standing_line, titled
from bot.views.page import Action, Buttons, Note, Page, Part, Reader, Text, text
from bot.views.prose import bullet, capitalised, plain

_ENDINGS = {
    Outcome.STARTED: "its pods started",
    Outcome.REMOVED: "its pods were removed without running",
    Outcome.IGNORED: "it is now ignored, and may still be stuck",
}
_MOST_GROUPS, _MOST_NAMES = 8, 6


def _ping(mention: str) -> Fact | None:
    return Person(mention) if mention else None


def _where(reader: Reader) -> Fact:
    return say(" in {cluster}", cluster=reader.cluster_label) if reader.cluster_label else ""


def ending(incident: Incident) -> str:
    return _ENDINGS[incident.outcome or Outcome.REMOVED]


def alert(incident: Incident, mention: str, reader: Reader) -> Page:
    workload, facts = incident.workload, incident.facts
    name, lead = name_of(workload), facts.explanations[0]
    if incident.stage == Stage.RESOLVED:
        lasted = Span(incident.lasted(reader.now))
        top = joined((say("✅ {word}: {name}", word=Strong("Resolved"), name=titled(workload)), reader.cluster_label))
        body = say("Stuck for {time}; {ending}.", time=lasted, ending=ending(incident))
        return Page(
            say("Resolved: {name}{where}, after {time}", name=name, where=_where(reader), time=lasted),
            [text(top, body), Note(say("It was: {why}", why=lead.summary))],
        )

    waited = Since(incident.since)
    above = heading(workload, facts.standing, waited, reader.cluster_label, _ping(mention))
    title = say("{name} is stuck{where}: {gist}", name=name, where=_where(reader), gist=lead.cause.gist)
    page = Page(joined((title, _ping(mention)), " "))
    if lead.scaling_up:
        above.append(say("⏳ The new node is overdue: the pods have waited {time}.", time=waited))
    page.parts += explanation_parts(lead, reader, ALERT, above, count=len(facts.explanations) > 1)
    for other in facts.explanations[1:]:
        page.parts.append(text(say("{pods}: {why}", pods=Count(other.pods, "more pod"), why=other.summary)))
    page.footer += _status(incident, reader)
    buttons = [("Details", Action.DETAILS), ("Capacity", Action.CAPACITY)]
    if not incident.acknowledged_by:
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE))
    buttons += [("Mute 1 h", Action.MUTE_HOUR), ("Mute 1 day", Action.MUTE_DAY)]
    page.footer.append(Buttons([(label, action, str(incident.id)) for label, action in buttons]))
    return page


def _status(incident: Incident, reader: Reader) -> Iterator[Part]:
    muted = incident.muted_until
    notes = joined(
        (
            say("Acknowledged by {who}", who=Person(incident.acknowledged_by)) if incident.acknowledged_by else None,
            say("Muted for another {time}", time=Span((muted - reader.now).total_seconds()))
            if muted and muted > reader.now
            else None,
            "Nothing is stuck just now; waiting to see that it lasts" if incident.clear_since else None,
        )
    )
    if notes.items:
        yield Note(notes)


def _by_shared_cause(incidents: Sequence[Incident], reader: Reader) -> list[tuple[Fact, list[Incident]]]:
    groups: dict[str, tuple[Fact, list[Incident]]] = {}
    for each in sorted(
        incidents, key=lambda each: (each.facts.standing.ready / max(1, each.facts.standing.desired), each.since)
    ):
        lead = each.facts.explanations[0]
        why = lead.shared or lead.cause.gist
        groups.setdefault(plain(why, reader), (why, []))[1].append(each)
    return sorted(groups.values(), key=lambda group: -len(group[1]))


def _names(incidents: Sequence[Incident], most: int = _MOST_NAMES) -> Fact:
    return listing((name_of(each.workload) for each in incidents), most)


def fold(message_id: int, incidents: Sequence[Incident], mention: str, reader: Reader) -> Page:
    stuck = [each for each in incidents if each.stage != Stage.RESOLVED]
    over = [each for each in incidents if each.stage == Stage.RESOLVED]
    total = say("{count} workloads" if len(incidents) > 1 else "1 workload", count=str(len(incidents)))
    if not stuck:
        title = say("Resolved: {total}{where}", total=total, where=_where(reader))
        lines = (
            bullet(say("{why}: {names}", why=why, names=_names(members)))
            for why, members in _by_shared_cause(over, reader)[:_MOST_GROUPS]
        )
        return Page(title, [text(say("✅ {title}", title=Strong(title)), *lines)])
    groups = _by_shared_cause(stuck, reader)
    gist = (
        groups[0][0]
        if len(groups) == 1
        else say("{count} causes, most often {why}", count=len(groups), why=groups[0][0])
    )
    title = say("{total} stuck{where}: {gist}", total=total, where=_where(reader), gist=gist)
    pods = Count(sum(each.facts.standing.stuck for each in stuck), "pod")
    top = joined(
        (
            Strong(say("{count} stuck", count=Count(len(stuck), "workload is", "workloads are"))),
            pods,
            reader.cluster_label,
            _ping(mention),
        )
    )
    page = Page(joined((title, _ping(mention)), " "), [text(top)])
    for why, members in groups[:_MOST_GROUPS]:
        page.parts.append(
            text(Strong(say("{count}: {why}", count=Count(len(members), "workload"), why=why)), _names(members))
        )
    if rest := [each for _, members in groups[_MOST_GROUPS:] for each in members]:
        page.footer.append(Note(say("{count} with other causes: {names}.", count=len(rest), names=_names(rest, 3))))
    if over:
        page.footer.append(Note(say("No longer stuck: {names}.", names=_names(over, 3))))
    buttons = [("Details", Action.ASK_DETAILS, "explain"), ("Capacity", Action.ASK_CAPACITY, "capacity")]
    if all(each.acknowledged_by for each in stuck):
        page.footer.append(
            Note(
                say(
                    "Acknowledged by {who}",
                    who=listing(map(Person, dict.fromkeys(each.acknowledged_by for each in stuck))),
                )
            )
        )
    else:
        buttons.append(("Acknowledge", Action.ACKNOWLEDGE_ALL, str(message_id)))
    page.footer.append(Buttons(buttons))
    return page


def reply(subject: Subject, incidents: Sequence[Incident], reader: Reader) -> Page:
    first = incidents[0]
    standing = first.facts.standing
    news = {
        Change.NEW_CAUSE: say("the cause has changed"),
        Change.NONE_READY: say("no replica is ready any more"),
        Change.TENFOLD: say(
            "it has grown to {pods}", pods=Count(sum(each.facts.standing.stuck for each in incidents), "stuck pod")
        ),
        Change.REOPENED: say("stuck again"),
        Change.REMINDER: say("still stuck, after {time}", time=Since(min(each.since for each in incidents))),
    }[Change(subject.change)]
    title = joined((say("{names}: {news}", names=_names(incidents, 3), news=news), _ping(subject.mention)), " ")
    if len(incidents) > 1:
        return Page(
            title,
            [
                text(
                    title,
                    *(
                        bullet(say("{count}: {why}", count=len(members), why=why))
                        for why, members in _by_shared_cause(incidents, reader)[:_MOST_GROUPS]
                    ),
                )
            ],
        )
    top = joined(
        (Strong(name_of(first.workload)), capitalised(news), standing_line(standing, None), _ping(subject.mention))
    )
    lead = first.facts.explanations[0]
    if subject.change in (Change.NEW_CAUSE, Change.REOPENED):
        return Page(title, list(explanation_parts(lead, reader, GLANCE, [top])))
    return Page(title, [text(top, lead.summary)])


def moved() -> Page:
    line = "This alert is now routed to another channel."
    return Page(line, [text(line)])


def blind(since: datetime, mention: str, reader: Reader) -> Page:
    title = say("Cannot see the cluster{where}", where=_where(reader))
    body = say(
        "It has been out of view for {time}. Until it is back, nothing new is reported and no alert is closed.",
        time=Since(since),
    )
    return Page(title, [text(joined((say("⚠️ {title}", title=Strong(title)), _ping(mention))), body)])


def sight(start: datetime, end: datetime, reader: Reader) -> Page:
    title = say(
        "The cluster{where} is in view again, after {time}",
        where=_where(reader),
        time=Span((end - start).total_seconds()),
    )
    return Page(title, [text(title)])


def broken_channel(subject: Subject, reader: Reader) -> Page:
    title = say(
        "Cannot post to {channel}",
        channel=subject.channel if subject.channel.startswith("#") else Person(subject.channel),
    )
    lines: list[Fact] = [
        say("⚠️ {title}: Slack says {error}.", title=Strong(title), error=Code(subject.error)),
        say(
            "Invite the bot there, or correct the route. Its alerts wait; {command} shows them here.",
            command=Code(reader.command),
        ),
    ]
    return Page(title, [Text(lines)])

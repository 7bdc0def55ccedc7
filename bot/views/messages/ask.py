"""A request for help, as the platform reads it. A team has made it, or the bot has for a fix that is the platform's."""

from collections.abc import Sequence

from bot.incidents.incident import Incident, Stage
from bot.incidents.outbox import Message
from bot.model.text import Fact, Link, Mention, Strong, joined, listing, say
from bot.views import brief
from bot.views.document import Action, Actions, Button, Context, Page, Part, RenderContext, Status, one_line, text
from bot.views.finding import instructions
from bot.views.messages.alert_group import parts_by_cause
from bot.views.messages.wording import describe_outcome, hit_of, in_cluster, mention_if_any, workload_names, worst_first


def lead(message: Message, incidents: Sequence[Incident]) -> Incident:
    """The one that the message tells of first."""
    return worst_first(list(filter(message.concerns, incidents)) or incidents)[0]


def ask(
    message: Message, mention: str, incidents: Sequence[Incident], *, alert_url: str, context: RenderContext
) -> Page:
    who = Mention(message.subject.user) if message.subject.user else None
    link = Link(alert_url, "The team's alert") if alert_url else None
    stuck = worst_first(filter(message.concerns, incidents))
    if not stuck:
        return _over(incidents, who, link, context)

    ping = mention_if_any(mention)
    to_whom = joined((context.cluster_label, ping)).items
    names, where = workload_names(stuck, most=3), in_cluster(context)
    if who:
        title = say("{who} asks for help with {names}{where}", who=who, names=names, where=where)
    else:
        title = say("Platform's help is needed with {names}{where}", names=names, where=where)
    small_print: list[Fact | None] = [say("Asked by {who}", who=who) if who else None, link]
    buttons: list[Button] = [
        ("Details", Action.DETAILS, str(stuck[0].id)),
        ("Capacity", Action.CAPACITY, str(stuck[0].id)),
    ]
    if who and len(stuck) > 1:
        parts = [text(joined((Strong("A team needs help"), *to_whom))), *parts_by_cause(stuck, context)]
        buttons = [("Details", Action.ASK_DETAILS, f"explain {stuck[0].namespace}")]
    else:
        parts = _need_of_one(stuck[0], to_whom, context)
        if others := stuck[1:]:
            parts += [text("Help is also wanted for:"), *parts_by_cause(others, context)]
            buttons[0] = ("Details", Action.ASK_DETAILS, _explain_command(stuck))

    helpers = dict.fromkeys(incident.acknowledger(of_platform=True) for incident in stuck)
    if all(helpers):
        small_print.append(say("Acknowledged by {who}", who=listing(map(Mention, helpers))))
    else:
        buttons.insert(1, ("Acknowledge", Action.ACKNOWLEDGE_ALL, str(message.id)))
    return Page(joined((title, ping), " "), parts, [*_small_print(*small_print), Actions(buttons)])


def _explain_command(stuck: Sequence[Incident]) -> str:
    namespaces = {incident.namespace for incident in stuck}
    return f"explain {stuck[0].namespace}" if len(namespaces) == 1 else "explain"


def _small_print(*facts: Fact | None) -> list[Part]:
    return [Context(joined(facts))] if any(facts) else []


def _over(incidents: Sequence[Incident], who: Fact | None, link: Fact | None, context: RenderContext) -> Page:
    if held := [incident for incident in incidents if incident.stage == Stage.OPEN]:
        words = "Now stuck for another reason{where}, and told of elsewhere: {names}"
        return one_line(say(words, where=in_cluster(context), names=workload_names(held, most=3)))
    title = say("Resolved: {names}{where}", names=workload_names(incidents, most=3), where=in_cluster(context))
    outcome = describe_outcome(incidents[0]) if len(incidents) == 1 else "none is stuck any more"
    asked = say("{who} had asked for help", who=who) if who else "Platform's help was needed"
    line = say("{asked}; {outcome}.", asked=asked, outcome=outcome)
    return Page(title, [text(say("✅ {title}", title=Strong(title)), line), *_small_print(link)])


def _need_of_one(incident: Incident, to_whom: Sequence[Fact], context: RenderContext) -> list[Part]:
    """It gives the first fix that is the platform's to make, though the team's own may have come before it."""
    explanation = incident.facts.to_tell
    heading = joined((say("Help wanted for {status}", status=brief.status_line(hit_of(incident))), *to_whom))
    lines: list[Fact] = [heading, joined((explanation.change, explanation.summary), " ")]
    if incident.facts.root_cause:  # the message above it has the fix for all
        return [Status(incident.impact, lines)]
    for advice in explanation.advice:
        if advice.actor == "platform":
            return [Status(incident.impact, [*lines, *brief.fix_lines(advice)]), *instructions(advice, context)]
    if explanation.advice:
        lines.append(say("The team was told to {fix}.", fix=explanation.advice[0].text))
    return [Status(incident.impact, lines)]

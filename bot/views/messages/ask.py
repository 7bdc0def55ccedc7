"""A team's request for help, as the platform reads it."""

from collections.abc import Sequence

from bot.incidents.incident import Incident, Stage
from bot.incidents.outbox import MessageSubject
from bot.model.text import Fact, Link, Mention, Strong, joined, say
from bot.views import brief
from bot.views.document import Action, Actions, Context, Page, Part, RenderContext, Status, text
from bot.views.finding import instructions
from bot.views.messages.alert_group import parts_by_cause
from bot.views.messages.wording import describe_outcome, hit_of, in_cluster, mention_if_any, workload_names, worst_first


def ask(subject: MessageSubject, incidents: Sequence[Incident], alert_url: str, context: RenderContext) -> Page:
    who = Mention(subject.user)
    link = Link(alert_url, "The team's alert") if alert_url else None
    stuck = worst_first(incident for incident in incidents if incident.stage == Stage.OPEN)
    names = workload_names(stuck or incidents, most=3)
    if not stuck:
        title = say("Resolved: {names}{where}", names=names, where=in_cluster(context))
        outcome = describe_outcome(incidents[0]) if len(incidents) == 1 else "none is stuck any more"
        line = say("{who} had asked for help; {outcome}.", who=who, outcome=outcome)
        return Page(title, [text(say("✅ {title}", title=Strong(title)), line), Context(joined((link,)))])

    mention = mention_if_any(subject.mention)
    title = say("{who} asks for help with {names}{where}", who=who, names=names, where=in_cluster(context))
    small_print = joined((say("Asked by {who}", who=who), link))
    if len(stuck) == 1:
        parts = _need_of_one(stuck[0], joined((context.cluster_label, mention)).items, context)
        buttons = [("Details", Action.DETAILS, str(stuck[0].id)), ("Capacity", Action.CAPACITY, str(stuck[0].id))]
    else:
        heading = joined((Strong("A team needs help"), context.cluster_label, mention))
        parts = [text(heading), *parts_by_cause(stuck, context)]
        buttons = [("Details", Action.ASK_DETAILS, f"explain {stuck[0].namespace}")]
    return Page(joined((title, mention), " "), parts, [Context(small_print), Actions(buttons)])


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

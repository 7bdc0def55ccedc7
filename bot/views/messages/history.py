"""Past incidents, and the last diagnosis of a pod that is gone."""

from collections.abc import Sequence

from bot.incidents.incident import Incident
from bot.model.text import Count, Fact, Since, Span, Strong, joined, say
from bot.views.document import Context, Page, RenderContext, text
from bot.views.finding import ANSWER, explanation_parts, name_of, titled
from bot.views.messages.alert import ending
from bot.views.render.inline import bullet

_MOST = 12


def _when(incident: Incident, context: RenderContext) -> Fact:
    if incident.resolved_at is None:
        return say("stuck now, for {time}", time=Since(incident.since))
    return say(
        "{ago} ago, for {time}; {ending}",
        ago=Since(incident.since),
        time=Span(incident.lasted(context.now)),
        ending=ending(incident),
    )


def page(incidents: Sequence[Incident], context: RenderContext) -> Page:
    if not incidents:
        return Page("No incidents", [text("No incident is on record for that.")])
    title = say("{count} on record", count=Count(len(incidents), "incident"))
    lines = (
        joined((Strong(name_of(each.workload)), each.facts.why.cause.gist, _when(each, context)))
        for each in incidents[:_MOST]
    )
    result = Page(title, [text(joined((Strong(title), context.cluster_label)), *map(bullet, lines))])
    if len({each.workload for each in incidents}) == 1:
        result.parts.append(Context(say("Last diagnosis: {why}", why=incidents[0].facts.why.summary)))
    if len(incidents) > _MOST:
        result.footer.append(Context(say("Newest first; {count} older not shown.", count=len(incidents) - _MOST)))
    return result


def last_diagnosis(name: str, incident: Incident, context: RenderContext) -> Page:
    title = say("{name} is gone", name=name)
    heading = say(
        "{title}. This is the last diagnosis of {workload} ({when}).",
        title=Strong(title),
        workload=titled(incident.workload),
        when=_when(incident, context),
    )
    return Page(
        title,
        list(explanation_parts(incident.facts.why, context, ANSWER._replace(instructions=0), [heading])),
    )

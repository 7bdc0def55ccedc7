"""Past incidents, and the last diagnosis of a pod that is gone."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.incidents.incident import Incident
from bot.model.text import Count, Fact, Since, Span, Strong, joined, say
from bot.views.document import Context, Page, RenderContext, headed, text
from bot.views.finding import explanation_parts, name_of, titled
from bot.views.messages.wording import describe_outcome, in_cluster, past_cause
from bot.views.render.inline import bullet

MOST_SHOWN = 12


class PastIncidents(NamedTuple):
    newest: Sequence[Incident]
    total: int
    workloads: int  # how many they are of
    are_all: bool = True  # false if no more were read


def page(past: PastIncidents, context: RenderContext) -> Page:
    incidents = past.newest
    if not incidents:
        return Page("No incidents", [text("No incident is on record for that.")])
    words = "{count} on record" if past.are_all else "At least {count} on record"
    title = say(words, count=Count(past.total, "incident"))
    lines = [_incident_line(incident, context) for incident in incidents]
    result = headed(title, context, *lines)

    if past.workloads == 1:
        result.parts.append(Context(say("Last diagnosis: {summary}", summary=incidents[0].facts.why.summary)))
    left_out = past.total - len(incidents)
    if left_out > 0:
        result.footer.append(Context(say("Newest first; {count} older not shown.", count=left_out)))
    return result


def last_diagnosis(name: str, incident: Incident, context: RenderContext) -> Page:
    title = say("{name} is gone", name=name)
    heading = say(
        "{title}. This is the last diagnosis of {workload}{where} ({when}).",
        title=Strong(title),
        workload=titled(incident.workload),
        where=in_cluster(context),
        when=_when(incident, context),
    )
    # The commands were made for a cluster that has changed since.
    return Page(title, list(explanation_parts(incident.facts.why, context, with_instructions=0, heading=[heading])))


def _incident_line(incident: Incident, context: RenderContext) -> Fact:
    name = Strong(name_of(incident.workload))
    return bullet(joined((name, past_cause(incident.facts.why), _when(incident, context))))


def _when(incident: Incident, context: RenderContext) -> Fact:
    if incident.resolved_at is None:
        return say("stuck now, for {time}", time=Since(incident.since))
    return say(
        "{ago} ago, for {time}; {outcome}",
        ago=Since(incident.since),
        time=Span(incident.lasted(context.now)),
        outcome=describe_outcome(incident),
    )

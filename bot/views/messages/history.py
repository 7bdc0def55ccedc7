"""Past incidents, and the last diagnosis of a pod that is gone."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from bot.incidents.incident import Incident
from bot.model.text import At, Count, Fact, Span, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.views.document import Context, Page, RenderContext, Section, headed, text
from bot.views.finding import explanation_parts, name_of, thread_link, titled
from bot.views.messages.wording import describe_outcome, in_cluster, past_cause
from bot.views.render.inline import bullet

MOST_SHOWN = 12


class PastIncidents(NamedTuple):
    newest: Sequence[Incident]
    total: int
    seconds: Mapping[Workload, float]  # for which each was stuck within the period
    threads: Mapping[int, str]  # their addresses, by incident
    period: timedelta | None  # that was asked about
    recorded_for: timedelta  # nothing is known of the time before
    are_all: bool = True  # false if no more were read


def page(past: PastIncidents, context: RenderContext) -> Page:
    incidents = past.newest
    period = say(" in the last {time}", time=Span(past.period.total_seconds())) if past.period else None
    if incidents:
        words = "{count}{period}" if past.are_all else "At least {count}{period}"
        title = say(words, count=Count(past.total, "incident"), period=period or " on record")
        result = headed(title, context, _time_in_all(past))
        result.parts.append(Section([_incident_line(each, past.threads.get(each.id), context) for each in incidents]))
    else:
        words = "No incident{where} is on record for that{period}."
        result = Page("No incidents", [text(say(words, where=in_cluster(context), period=period or ""))])

    if len(past.seconds) == 1:
        result.parts.append(Context(say("Last diagnosis: {summary}", summary=incidents[0].facts.why.summary)))
    left_out = past.total - len(incidents)
    if left_out > 0:
        result.footer.append(Context(say("Newest first; {count} older not shown.", count=left_out)))
    if past.period and past.period > past.recorded_for:
        known = Span(past.recorded_for.total_seconds())
        result.footer.append(Context(say("My records go back only {time}.", time=known)))
    return result


def _time_in_all(past: PastIncidents) -> Fact:
    longest_first = sorted(past.seconds, key=lambda workload: past.seconds[workload], reverse=True)
    times = [say("{name} for {time}", name=name_of(each), time=Span(past.seconds[each])) for each in longest_first]
    words = "Stuck in all: {times}." if past.are_all else "Stuck in all, at least: {times}."
    return say(words, times=listing(times))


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


def _incident_line(incident: Incident, thread: str | None, context: RenderContext) -> Fact:
    name = Strong(name_of(incident.workload))
    return bullet(joined((name, past_cause(incident.facts.why), _when(incident, context), thread_link([thread]))))


def _when(incident: Incident, context: RenderContext) -> Fact:
    began, lasted = At(incident.since.replace(second=0, microsecond=0)), Span(incident.lasted(context.now))
    if incident.is_stuck:
        return say("{began}, stuck for {time} so far", began=began, time=lasted)
    return say("{began}, for {time}; {outcome}", began=began, time=lasted, outcome=describe_outcome(incident))

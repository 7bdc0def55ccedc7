"""The daily digest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.incidents.digest import DAY, PERIODS, Day
from bot.incidents.incident import Incident
from bot.incidents.mutes import Mute
from bot.model.text import Count, Fact, Since, Span, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.reports.headroom import Headroom
from bot.views.document import Chart, Context, Page, RenderContext, Section, text
from bot.views.finding import name_of
from bot.views.messages.mutes import mute_line
from bot.views.messages.wording import describe_outcome
from bot.views.render.inline import bullet
from bot.views.reports.disruptions import reasons_line
from bot.views.reports.headroom import headroom_section

_MAX_WORKLOAD_LINES = 8
_MAX_OTHER_WORKLOADS = 10  # named after those that get a line
_MAX_CAUSES = 5
_MAX_OFFENDERS = 5
_MAX_MUTES = 5
_MAX_CHART_SERIES = 4


class _WorkloadIncidents(NamedTuple):
    """One workload's incidents. They share a line, so that a workload that flaps crowds out no other."""

    label: str
    incidents: list[Incident]


def page(
    day: Day,
    room: Headroom | None,
    disruptions: Mapping[str, int],
    mutes: Sequence[Mute],
    zone: ZoneInfo,
    context: RenderContext,
) -> Page:
    local_end = day.end.astimezone(zone)
    name = say("Pending pods digest, {date}", date=f"{local_end:%a} {local_end.day} {local_end:%b}")
    totals = _totals(day)
    overview = say("{totals}. {comparison}", totals=totals, comparison=_comparison(day))
    result = Page(joined((name, context.cluster_label, totals)))
    result.parts.append(text(joined((Strong(name), context.cluster_label)), overview))

    if day.still_stuck:
        lines = _workload_lines(_by_workload(day.still_stuck, day), _still_stuck_line)
        result.parts.append(text(Strong("Still stuck"), *lines))
    if day.resolved:
        lines = _workload_lines(_by_workload(day.resolved, day), lambda workload: _resolved_line(workload, context))
        result.parts.append(text(Strong("Resolved"), *lines))
    if day.lost:
        result.parts.append(_time_lost_section(day))
    if day.offenders:
        result.parts.append(_offenders_section(day))
    if disruptions:
        line = say("{title} {reasons}", title=Strong("Disruptions:"), reasons=reasons_line(disruptions))
        result.parts.append(text(line))
    if mutes:
        result.parts.append(_mutes_section(mutes, context))
    if room:
        result.parts.append(headroom_section(room))
    if day.lost:
        result.parts.append(_chart(day, zone))
    result.footer += map(Context, _period_notes(day))
    return result


def _totals(day: Day) -> Fact:
    if not (day.still_stuck or day.new or day.resolved):
        return "Nothing was stuck"
    return say(
        "{stuck} still stuck, {new} new, {ended} ended",
        stuck=len(day.still_stuck),
        new=len(day.new),
        ended=len(day.resolved),
    )


def _comparison(day: Day) -> Fact:
    if not day.new_before and not day.lost_before:
        return "The day before, nothing was recorded."
    return say(
        "The day before: {new} new, and {then} of pod time lost, against {now} now.",
        new=day.new_before,
        then=Span(day.lost_before),
        now=Span(sum(day.lost.values())),
    )


def _by_workload(incidents: Sequence[Incident], day: Day) -> list[_WorkloadIncidents]:
    grouped: dict[Workload, list[Incident]] = {}
    for incident in incidents:
        grouped.setdefault(incident.workload, []).append(incident)

    new_incidents = set(day.new)
    workloads = []
    for workload, own_incidents in grouped.items():
        label = name_of(workload)
        if new_incidents.intersection(own_incidents):
            label += " (new)"
        workloads.append(_WorkloadIncidents(label, own_incidents))
    return workloads


def _workload_lines(
    workloads: Sequence[_WorkloadIncidents], describe: Callable[[_WorkloadIncidents], Fact]
) -> list[Fact]:
    lines = [describe(workload) for workload in workloads[:_MAX_WORKLOAD_LINES]]
    other_labels = [workload.label for workload in workloads[_MAX_WORKLOAD_LINES:]]
    if other_labels:
        lines.append(say("also {names}", names=listing(other_labels, _MAX_OTHER_WORKLOADS)))
    return [bullet(line) for line in lines]


def _still_stuck_line(workload: _WorkloadIncidents) -> Fact:
    incident = workload.incidents[0]
    return say(
        "{name}: {gist}; {pods} for {time}",
        name=workload.label,
        gist=incident.facts.cause.gist,
        pods=Count(incident.facts.replicas.stuck, "pod"),
        time=Since(incident.since),
    )


def _resolved_line(workload: _WorkloadIncidents, context: RenderContext) -> Fact:
    incidents = workload.incidents
    lasted = Span(sum(incident.lasted(context.now) for incident in incidents))
    if len(incidents) > 1:
        course = say("{count} times, {time} in all", count=len(incidents), time=lasted)
    else:
        course = say("after {time}, {outcome}", time=lasted, outcome=describe_outcome(incidents[0]))
    return say("{name}: {gist}; {course}", name=workload.label, gist=incidents[0].facts.why.cause.gist, course=course)


def _time_lost_section(day: Day) -> Section:
    lines = []
    for cause, seconds in list(day.lost.items())[:_MAX_CAUSES]:
        lines.append(bullet(say("{time}: {gist}", time=Span(seconds), gist=cause.gist)))
    return text(Strong("Time lost, summed over pods"), *lines)


def _offenders_section(day: Day) -> Section:
    names = [say("{name} ({count} times)", name=name_of(workload), count=count) for workload, count in day.offenders]
    title = Strong("Stuck again and again this week:")
    return text(say("{title} {names}", title=title, names=listing(names, _MAX_OFFENDERS)))


def _mutes_section(mutes: Sequence[Mute], context: RenderContext) -> Section:
    lines = [bullet(mute_line(mute, context)) for mute in mutes[:_MAX_MUTES]]
    left_out = len(mutes) - _MAX_MUTES
    if left_out > 0:
        lines.append(say("and {count} more", count=left_out))
    return text(Strong("Muted"), *lines)


def _period_notes(day: Day) -> Iterator[Fact]:
    if day.unseen:
        template = "The cluster was out of view for {time} of this period, and what stuck only then is missing."
        yield say(template, time=Span(day.unseen))
    length = day.end - day.start
    if length > 1.1 * DAY:  # the margin allows for the day on which the clocks go back
        yield say("This covers the {time} since the last digest.", time=Span(length.total_seconds()))


def _chart(day: Day, zone: ZoneInfo) -> Chart:
    length = day.end - day.start
    # Over more than a day, a time alone would not say which day is meant.
    label_format = "%H:%M" if length <= 1.05 * DAY else "%a %H:%M"
    labels = []
    for period in range(PERIODS):
        start = day.start + length / PERIODS * period
        labels.append(start.astimezone(zone).strftime(label_format))

    causes = list(day.lost)
    series = {str(cause): day.peaks[cause] for cause in causes[:_MAX_CHART_SERIES]}
    other_peaks = [day.peaks[cause] for cause in causes[_MAX_CHART_SERIES:]]
    if other_peaks:
        series["other"] = [sum(peaks_in_period) for peaks_in_period in zip(*other_peaks, strict=True)]
    return Chart("Stuck pods by cause", labels, series)

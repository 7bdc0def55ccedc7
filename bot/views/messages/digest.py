"""The daily digest: what is stuck now, the day's main event and what would prevent it, and then the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.incidents.digest import DAY, Day, DayEvent
from bot.incidents.mutes import Mute
from bot.model.impact import Impact
from bot.model.text import Count, Fact, Since, Span, Strong, joined, listing, say
from bot.reports.headroom import Headroom, PoolLoad
from bot.reports.what_if.weak_spots import WeakSpot
from bot.views import brief
from bot.views.document import Context, Page, Part, RenderContext, Section, Status, text
from bot.views.failures import contained
from bot.views.finding import name_of, thread_link
from bot.views.messages.clusters import MOST_SHOWN, ClusterPage, names, one_after_another, small_print
from bot.views.messages.digest_chart import chart
from bot.views.messages.mutes import mute_line
from bot.views.messages.prevention import prevention, weak_spot_line
from bot.views.messages.wording import describe_outcome, hit_of, past_root_cause, worst_first
from bot.views.render.inline import bullet, first_lines
from bot.views.reports.disruptions import reasons_line
from bot.views.reports.headroom import free_line, pool_loads_line

_MAX_EVENTS = 6  # of those that go on, and of those that are over
_MAX_NAMES = 5
_MAX_OTHER_WORKLOADS = 10  # named after the events that get a line
_MAX_CAUSES = 3
_MAX_MUTES = 5
_LONG_UNSEEN = 3600  # seconds


@dataclass(frozen=True)
class Surroundings:
    """What a digest shows besides incidents."""

    threads: Mapping[int, str]  # their addresses, by incident
    room: Headroom | None  # for a cluster without pools
    pool_loads: Sequence[PoolLoad]
    disruptions: Mapping[str, int]
    mutes: Sequence[Mute]
    warnings: Sequence[str] = ()  # that it is incomplete
    caveats: Sequence[Fact] = ()
    weak_spot: WeakSpot | None = None
    failures: Sequence[Part] = ()  # a line for each of these that could not be gathered


class ClusterDay(NamedTuple):
    day: Day
    around: Surroundings
    context: RenderContext

    @property
    def is_quiet(self) -> bool:
        day, around = self.day, self.around
        return not (self.has_news or day.unseen or around.mutes)

    @property
    def has_news(self) -> bool:
        """Whether something was stuck, or silence would wrongly say that nothing was."""
        day, around = self.day, self.around
        return bool(day.now or day.earlier or around.warnings or around.failures) or day.unseen >= _LONG_UNSEEN


def page(clusters: Sequence[ClusterDay], end: datetime, zone: ZoneInfo) -> Page:
    local_end = end.astimezone(zone)
    name = say("Pending pods digest, {date}", date=f"{local_end:%a} {local_end.day} {local_end:%b}")
    if not clusters:
        return Page(name, [text(Strong(name))])
    if len(clusters) > 1:
        return _page_of_several(name, clusters)
    [(day, around, context)] = clusters
    verdict = _verdict([day])
    result = _day_page(text(Strong(name), joined((context.cluster_label, verdict))), day, around, context)
    result.title = joined((name, context.cluster_label, verdict))
    with contained("The chart", result.parts):
        if bars := chart(day, zone):
            result.parts.append(bars)
    result.footer += map(Context, around.caveats)
    return result


def _page_of_several(name: Fact, clusters: Sequence[ClusterDay]) -> Page:
    """The clusters that have the worst problems come first, and those with nothing to tell share a line."""

    def trouble(cluster: ClusterDay) -> tuple[list[Impact], int]:
        impacts = [max(incident.impact for incident in event.incidents) for event in cluster.day.now]
        return sorted(impacts, reverse=True), len(cluster.day.earlier)

    eventful = sorted((cluster for cluster in clusters if not cluster.is_quiet), key=trouble, reverse=True)
    pages = []
    for day, around, context in eventful[:MOST_SHOWN]:
        heading = text(joined((Strong(context.cluster), _verdict([day]))))
        pages.append(ClusterPage(_day_page(heading, day, around, context), context))
    verdict = _verdict([cluster.day for cluster in clusters])
    where = listing(cluster.context.cluster for cluster in clusters)
    not_shown = [cluster.context.cluster for cluster in eventful[MOST_SHOWN:]]
    result = one_after_another(pages, joined((name, where, verdict)), not_shown=not_shown)
    result.parts.insert(0, text(Strong(name), joined((where, verdict))))
    quiet = [cluster.context.cluster for cluster in clusters if cluster.is_quiet]
    if quiet and eventful:
        result.footer.insert(0, text(say("Nothing was stuck in {names}.", names=names(quiet))))
    notes: list[tuple[Fact, RenderContext]] = []
    for cluster in clusters:
        if cluster.is_quiet and cluster.around.weak_spot:
            with contained("A weak spot", result.footer):
                notes.append((_to_prevent_more(cluster.around.weak_spot, cluster.context), cluster.context))
        notes += [(note, cluster.context) for note in cluster.around.caveats]
    result.footer += small_print(notes, labelled=True)
    return result


def _day_page(heading: Section, day: Day, around: Surroundings, context: RenderContext) -> Page:
    result = Page("", [heading, *map(Context, around.warnings)])
    parts = result.parts
    for event in day.now[:_MAX_EVENTS]:
        with contained(say("The trouble of {names}", names=_names([event], _MAX_NAMES)), parts):
            parts.append(_present_problem(event, around.threads))
    if left_out := day.now[_MAX_EVENTS:]:
        parts.append(text(say("Also stuck: {names}.", names=_names(left_out, _MAX_OTHER_WORKLOADS))))
    if main_event := day.main_event:
        with contained("The main event", parts):
            parts += _main_event_parts(main_event, around.threads, is_told=main_event in day.now[:_MAX_EVENTS])
    if earlier := [event for event in day.earlier if event is not main_event]:
        parts += _earlier_parts(earlier, around.threads)
    if around.weak_spot:
        with contained("A weak spot", parts):
            parts.append(text(_to_prevent_more(around.weak_spot, context)))
    if around.mutes:
        with contained("The mutes", parts):
            parts.append(_mutes_section(around.mutes, context))
    with contained("Some figures", parts):
        parts += _figures(day, around)
    parts += around.failures
    result.footer += map(Context, _period_notes(day))
    return result


def _verdict(days: Sequence[Day]) -> Fact:
    events = [event for day in days for event in day.now]
    if not events:
        return "Nothing is stuck now" if any(day.earlier for day in days) else "Nothing was stuck"
    problems = say("{count} now", count=Count(len(events), "problem"))
    for_platform = list(filter(_is_for_platform, events))
    if not for_platform:
        return problems
    return say("{problems}, {count} for platform", problems=problems, count=len(for_platform))


def _is_for_platform(event: DayEvent) -> bool:
    pressing = [incident.facts for incident in event.incidents if not incident.facts.can_wait]
    return any(event.root_cause or facts.is_for_platform_alone for facts in pressing)


def _thread(event: DayEvent, threads: Mapping[int, str]) -> Fact | None:
    return thread_link(threads.get(incident.id) for incident in event.incidents)


def _names(events: Sequence[DayEvent], most: int) -> Fact:
    workloads = [name_of(incident.workload) for event in events for incident in event.incidents]
    return listing(dict.fromkeys(workloads), most)


def _present_problem(event: DayEvent, threads: Mapping[int, str]) -> Status:
    incidents = worst_first(event.incidents)
    worst, thread = incidents[0], _thread(event, threads)
    whose = "for platform" if _is_for_platform(event) else None
    if event.root_cause:
        heading = joined((brief.root_cause_line(event.root_cause), whose, thread))
        return Status(worst.impact, [heading, *brief.hit_lines(map(hit_of, incidents), _MAX_NAMES)])
    facts = worst.facts
    has_changed = facts.state_since is not None and event.causes != [facts.to_tell.cause]
    words = "For {time}, and now: {gist}" if has_changed else "For {time}: {gist}"
    cause = say(words, time=Since(worst.since), gist=facts.to_tell.cause.gist)
    lines = [brief.status_line(hit_of(worst)), joined((cause, whose, thread))]
    if others := brief.other_causes(facts.replicas, facts.explanations):
        lines.append(others)
    return Status(worst.impact, lines)


def _event_line(event: DayEvent, threads: Mapping[int, str]) -> Fact:
    first = event.incidents[0]
    time = Span(event.seconds)
    if event.times > 1:
        course = say("{count} times, {time} in all", count=event.times, time=time)
    elif event.is_over:
        course = say("for {time}, until {outcome}", time=time, outcome=_common_outcome(event))
    else:
        course = say("for {time} so far", time=time)
    if event.root_cause:
        words = "{cause}, which held up {names} {course}"
        line = say(words, cause=past_root_cause(event.root_cause), names=_names([event], 3), course=course)
    else:
        gist = joined((cause.gist for cause in event.causes), "; ")
        line = say("{name} was stuck ({gist}) {course}", name=name_of(first.workload), gist=gist, course=course)
    return joined((line, _thread(event, threads)))


def _common_outcome(event: DayEvent) -> str:
    outcomes = {describe_outcome(incident) for incident in event.incidents}
    return outcomes.pop() if len(outcomes) == 1 else "each ended in its own way"


def _main_event_parts(event: DayEvent, threads: Mapping[int, str], *, is_told: bool) -> list[Part]:
    """One that has been told among the present problems is not told again."""
    lines: list[Fact] = []
    if not is_told:
        lines.append(say("{title} {event}", title=Strong("Main event:"), event=_event_line(event, threads)))
    if advice := prevention(event):
        of_whom = say(" for {names}", names=_names([event], 1)) if is_told else ""
        title = Strong(say("To prevent a repeat{of_whom}:", of_whom=of_whom))
        lines.append(say("{title} {advice}.", title=title, advice=advice))
    return [Section(lines)] if lines else []


def _to_prevent_more(spot: WeakSpot, context: RenderContext) -> Fact:
    return say("{title} {line}", title=Strong("To prevent more:"), line=weak_spot_line(spot, context))


def _earlier_parts(events: Sequence[DayEvent], threads: Mapping[int, str]) -> list[Part]:
    lines = []
    failures: list[Part] = []
    for event in events[:_MAX_EVENTS]:
        with contained(say("The trouble of {names}", names=_names([event], _MAX_NAMES)), failures):
            lines.append(_event_line(event, threads))
    if left_out := events[_MAX_EVENTS:]:
        lines.append(say("also {names}", names=_names(left_out, _MAX_OTHER_WORKLOADS)))
    return [text(Strong("Earlier"), *map(bullet, lines)), *failures]


def _mutes_section(mutes: Sequence[Mute], context: RenderContext) -> Section:
    lines = first_lines(mutes, lambda mute: bullet(mute_line(mute, context)), most=_MAX_MUTES)
    return text(Strong("Muted"), *lines)


def _figures(day: Day, around: Surroundings) -> Iterator[Part]:
    if day.still_stuck or day.new or day.resolved or day.new_before:
        yield from map(Context, _totals(day))
    if day.offenders:
        again = [say("{name} ({count} times)", name=name_of(each), count=count) for each, count in day.offenders]
        yield Context(say("Stuck again and again this week: {names}.", names=listing(again, _MAX_NAMES)))
    if around.disruptions:
        yield Context(say("Disruptions: {reasons}", reasons=reasons_line(around.disruptions)))
    if around.pool_loads:
        yield Context(pool_loads_line(around.pool_loads))
    elif around.room:
        yield Context(free_line(around.room))


def _totals(day: Day) -> list[Fact]:
    words = "Incidents: {stuck} still stuck, {new} new, {ended} ended."
    sentences: list[Fact] = [say(words, stuck=len(day.still_stuck), new=len(day.new), ended=len(day.resolved))]
    if day.lost:
        lost = [(cause.gist, seconds) for cause, seconds in day.lost.items()]
        rest = lost[_MAX_CAUSES:]
        if len(rest) > 1:
            lost[_MAX_CAUSES:] = [(f"{len(rest)} other causes", sum(seconds for _, seconds in rest))]
        causes = [say("{time} ({gist})", time=Span(seconds), gist=gist) for gist, seconds in lost]
        sentences.append(say("Pod time lost: {causes}.", causes=joined(causes, ", ")))
    if day.new_before or day.lost_before:
        words = "The day before: {new} new, and {time} lost."
        sentences.append(say(words, new=day.new_before, time=Span(day.lost_before)))
    return sentences


def _period_notes(day: Day) -> Iterator[Fact]:
    if day.unseen:
        template = "The cluster was out of view for {time} of this period, and what stuck only then is missing."
        yield say(template, time=Span(day.unseen))
    length = day.end - day.start
    if length > 1.1 * DAY:  # the margin allows for the day on which the clocks go back
        yield say("This covers the {time} since the last digest.", time=Span(length.total_seconds()))

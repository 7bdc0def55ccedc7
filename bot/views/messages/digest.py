"""The daily digest."""

from collections.abc import Iterator, Mapping, Sequence
from zoneinfo import ZoneInfo

from bot.incidents.digest import DAY, PERIODS, Day
from bot.incidents.incident import Incident
from bot.incidents.mutes import Mute
from bot.model.text import Count, Fact, Since, Span, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.reports.headroom import Headroom
from bot.views.document import Chart, Context, Page, Part, RenderContext, Section, text
from bot.views.finding import name_of
from bot.views.messages.alert import ending
from bot.views.messages.mutes import mute_line
from bot.views.render.inline import bullet
from bot.views.reports.capacity import headroom_lines
from bot.views.reports.disruptions import reasons_line

_MOST_LINES, _MOST_NAMES, _MOST_SERIES = 8, 10, 4


def page(
    day: Day,
    room: Headroom | None,
    disruptions: Mapping[str, int],
    mutes: Sequence[Mute],
    zone: ZoneInfo,
    context: RenderContext,
) -> Page:
    local = day.end.astimezone(zone)
    name = say("Pending pods digest, {date}", date=f"{local:%a} {local.day} {local:%b}")
    counts = say(
        "{stuck} still stuck, {new} new, {ended} ended",
        stuck=len(day.still_stuck),
        new=len(day.new),
        ended=len(day.resolved),
    )
    quiet = not (day.still_stuck or day.new or day.resolved)
    verdict: Fact = "Nothing was stuck" if quiet else counts
    result = Page(
        joined((name, context.cluster_label, verdict)),
        [
            text(
                joined((Strong(name), context.cluster_label)),
                say("{verdict}. {before}", verdict=verdict, before=_comparison(day)),
            )
        ],
    )
    result.parts += _incidents(day, context)
    if day.lost:
        lines = (
            bullet(say("{time}: {gist}", time=Span(seconds), gist=cause.gist))
            for cause, seconds in list(day.lost.items())[:5]
        )
        result.parts += [text(Strong("Time lost, summed over pods"), *lines)]
    if day.offenders:
        offenders = (
            say("{name} ({count} times)", name=name_of(workload), count=count) for workload, count in day.offenders
        )
        result.parts.append(
            text(say("{title} {names}", title=Strong("Stuck again and again this week:"), names=listing(offenders, 5)))
        )
    if disruptions:
        result.parts.append(
            text(say("{title} {reasons}", title=Strong("Disruptions:"), reasons=reasons_line(disruptions)))
        )
    if mutes:
        more = say("and {count} more", count=len(mutes) - 5) if len(mutes) > 5 else None
        result.parts.append(text(Strong("Muted"), *(bullet(mute_line(each, context)) for each in mutes[:5]), more))
    if room:
        result.parts.append(Section(list(headroom_lines(room))))
    if day.lost:
        result.parts.append(_chart(day, zone))
    if day.unseen:
        words = "The cluster was out of view for {time} of this period, and what stuck only then is missing."
        result.footer.append(Context(say(words, time=Span(day.unseen))))
    if day.end - day.start > 1.1 * DAY:
        result.footer.append(
            Context(
                say("This covers the {time} since the last digest.", time=Span((day.end - day.start).total_seconds()))
            )
        )
    return result


def _comparison(day: Day) -> Fact:
    if not day.new_before and not day.lost_before:
        return "The day before, nothing was recorded."
    return say(
        "The day before: {new} new, and {then} of pod time lost, against {now} now.",
        new=day.new_before,
        then=Span(day.lost_before),
        now=Span(sum(day.lost.values())),
    )


def _incidents(day: Day, context: RenderContext) -> Iterator[Part]:
    """A line for each workload, so that one that flaps crowds out no other."""
    new = set(day.new)

    def named(spells: list[Incident]) -> Fact:
        return name_of(spells[0].workload) + " (new)" * (not new.isdisjoint(spells))

    def still(spells: list[Incident]) -> Fact:
        facts = spells[0].facts
        return say(
            "{name}: {gist}; {pods} for {time}",
            name=named(spells),
            gist=facts.cause.gist,
            pods=Count(facts.replicas.stuck, "pod"),
            time=Since(spells[0].since),
        )

    def ended(spells: list[Incident]) -> Fact:
        return say(
            "{name}: {gist}; {count} times, {time} in all" if spells[1:] else "{name}: {gist}; after {time}, {ending}",
            name=named(spells),
            gist=spells[0].facts.why.cause.gist,
            count=len(spells),
            time=Span(sum(each.lasted(context.now) for each in spells)),
            ending=ending(spells[0]),
        )

    for title, incidents, line in (("Still stuck", day.still_stuck, still), ("Resolved", day.resolved, ended)):
        by_workload: dict[Workload, list[Incident]] = {}
        for each in incidents:
            by_workload.setdefault(each.workload, []).append(each)
        if groups := list(by_workload.values()):
            first, rest = groups[:_MOST_LINES], groups[_MOST_LINES:]
            also = bullet(say("also {names}", names=listing(map(named, rest), _MOST_NAMES))) if rest else None
            yield text(Strong(title), *map(bullet, map(line, first)), also)


def _chart(day: Day, zone: ZoneInfo) -> Chart:
    step = (day.end - day.start) / PERIODS
    pattern = "%H:%M" if day.end - day.start <= 1.05 * DAY else "%a %H:%M"
    labels = [(day.start + step * i).astimezone(zone).strftime(pattern) for i in range(PERIODS)]
    causes = list(day.lost)
    series = {str(cause): day.peaks[cause] for cause in causes[:_MOST_SERIES]}
    if rest := causes[_MOST_SERIES:]:
        series["other"] = list(map(sum, zip(*(day.peaks[cause] for cause in rest), strict=True)))
    return Chart("Stuck pods by cause", labels, series)

"""When a digest is due, and what it counts."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.incidents.incident import IncidentSummary, LoggedCount
from bot.model.causes import Cause
from bot.model.findings import RootCause, RootKind
from bot.model.impact import Impact
from bot.model.workloads import Workload

DAY = timedelta(days=1)
WEEK = timedelta(days=7)
HOUR = timedelta(hours=1)
BARS = 8  # of the chart; the labels of more would run into each other on a phone
REPEAT_OFFENCE = 3  # incidents of one workload in a week
_TELLING_SHARE = 0.1  # of an event's pod time, from which a further cause is named
# How much more a minute counts at each impact, in choosing the day's main event.
_WEIGHTS = {Impact.WAITING: 1, Impact.SERVING: 5, Impact.DEGRADED: 20, Impact.DOWN: 100}


def latest_due(now: datetime, at: time, zone: ZoneInfo) -> tuple[date, datetime]:
    """The last local date whose digest time has come, and that moment.

    A time that daylight saving skips comes an hour later; one that it repeats comes the first time.
    """
    day = now.astimezone(zone).date()
    while (moment := datetime.combine(day, at, zone).astimezone(UTC)) > now:
        day -= DAY
    return day, moment


class LostPool(Enum):
    """What time is booked to where the cause's own words would blame a selector that is as right as ever."""

    GIST = "a pool was lost"

    @property
    def gist(self) -> str:
        return self.value


class StuckInterval(NamedTuple):
    """A time in which the number of an incident's stuck pods, and their cause, stayed the same."""

    start: datetime
    end: datetime
    cause: Cause | LostPool
    pods: int


@dataclass(frozen=True, eq=False)
class DayEvent:
    """The incidents of one root cause, or else those that one workload had for one cause."""

    root_cause: RootCause | None
    incidents: list[IncidentSummary]  # the longest first
    causes: list[Cause | LostPool]  # the one that it is remembered by, and any that held pods beside or after it
    times: int  # incidents that overlap count as one
    seconds: float  # within the digest's period
    weight: float

    @property
    def is_over(self) -> bool:
        return self.incidents[0].resolved_at is not None


@dataclass(frozen=True)
class Day:
    """The figures of one digest. Its period is longer than a day if a digest was missed."""

    start: datetime
    end: datetime
    now: list[DayEvent]  # the worst first
    earlier: list[DayEvent]  # the weightiest first
    still_stuck: list[IncidentSummary]
    new: list[IncidentSummary]
    resolved: list[IncidentSummary]
    lost: dict[Cause | LostPool, float]  # pod-seconds, most first
    new_before: int  # in the period of the same length before this one
    lost_before: float
    offenders: list[tuple[Workload, int]]  # incidents in the last week
    bars: list[datetime]  # the whole hours at which the chart's bars begin
    peaks: dict[Cause | LostPool, list[int]]  # the most pods stuck at once, in each bar
    unseen: float  # seconds for which the cluster was unreachable

    @property
    def main_event(self) -> DayEvent | None:
        pressing = [each for each in (*self.now, *self.earlier) if not all(one.could_wait for one in each.incidents)]
        return max(pressing, key=lambda event: event.weight, default=None)


def review(
    incidents: Sequence[IncidentSummary],
    log: Sequence[LoggedCount],
    unreachable: Sequence[tuple[datetime, datetime]],
    *,
    start: datetime,
    end: datetime,
    zone: ZoneInfo,
) -> Day:
    """`incidents` must reach back a week before `end`, and twice the period. `log` is in order."""
    previous_start = start - (end - start)
    opened = [incident for incident in incidents if incident.opened_at <= end]
    still_stuck = [incident for incident in opened if not incident.resolved_at]
    resolved = [incident for incident in opened if incident.resolved_at and incident.resolved_at > start]

    by_incident = _stuck_intervals(log, end, of_lost_pools={each.id for each in opened if _lost_its_pool(each)})
    intervals = [interval for of_incident in by_incident.values() for interval in of_incident]
    lost = _time_lost(intervals, start, end)
    edges = _whole_hours(start, end, zone)
    peaks = {}
    for cause in lost:
        of_cause = [interval for interval in intervals if interval.cause == cause]
        peaks[cause] = _peaks(of_cause, edges)
    now = _events(still_stuck, by_incident, start=start, end=end)

    return Day(
        start=start,
        end=end,
        now=sorted(now, key=lambda event: max(incident.impact for incident in event.incidents), reverse=True),
        earlier=_events(resolved, by_incident, start=start, end=end),
        still_stuck=still_stuck,
        new=_opened_between(opened, start, end),
        resolved=resolved,
        lost=lost,
        new_before=len(_opened_between(opened, previous_start, start)),
        lost_before=sum(_time_lost(intervals, previous_start, start).values()),
        offenders=_offenders(_opened_between(opened, end - WEEK, end), in_period=still_stuck + resolved),
        bars=edges[:-1],
        peaks=peaks,
        unseen=sum(_overlap_seconds(outage, (start, end)) for outage in unreachable),
    )


def _events(
    incidents: Sequence[IncidentSummary],
    intervals: Mapping[int, list[StuckInterval]],
    *,
    start: datetime,
    end: datetime,
) -> list[DayEvent]:
    """The weightiest first."""
    grouped: dict[Hashable, list[IncidentSummary]] = {}
    for incident in sorted(incidents, key=lambda each: (each.clear_since or end) - each.since, reverse=True):
        grouped.setdefault(_event_key(incident), []).append(incident)
    events = [_event(together, intervals, start=start, end=end) for together in grouped.values()]
    return sorted(events, key=lambda event: event.weight, reverse=True)


def _event_key(incident: IncidentSummary) -> Hashable:
    """Equal for incidents of which the same can be said. While a pool's trouble lasts it is one, as its alert is."""
    root_cause = _root_cause(incident)
    if root_cause is None:
        return incident.workload, incident.facts.why.cause
    return (root_cause.key, root_cause.kind) if incident.resolved_at else root_cause.key


def _root_cause(incident: IncidentSummary) -> RootCause | None:
    return incident.facts.why.root_cause if incident.resolved_at else incident.facts.root_cause


def _event(
    incidents: list[IncidentSummary], intervals: Mapping[int, list[StuckInterval]], *, start: datetime, end: datetime
) -> DayEvent:
    periods = []
    weight = 0.0
    for incident in incidents:
        periods.append((incident.since, incident.clear_since or end))
        weight += _overlap_seconds(periods[-1], (start, end)) * _WEIGHTS[incident.facts.worst]
    lost = _time_lost([each for incident in incidents for each in intervals.get(incident.id, ())], start, end)
    telling = [cause for cause in lost if lost[cause] >= _TELLING_SHARE * sum(lost.values())]
    return DayEvent(
        _root_cause(incidents[0]),
        incidents,
        causes=list(dict.fromkeys([incidents[0].facts.why.cause, *telling])),
        times=len(_spells(periods)),
        seconds=seconds_stuck(periods, start, end),
        weight=weight,
    )


def seconds_stuck(periods: Iterable[tuple[datetime, datetime]], start: datetime, end: datetime) -> float:
    """Between `start` and `end`. Time in which several of the periods overlap counts once."""
    return sum(_overlap_seconds(spell, (start, end)) for spell in _spells(periods))


def _spells(periods: Iterable[tuple[datetime, datetime]]) -> list[tuple[datetime, datetime]]:
    spells: list[tuple[datetime, datetime]] = []
    for since, until in sorted(periods):
        if spells and since <= spells[-1][1]:
            spells[-1] = spells[-1][0], max(until, spells[-1][1])
        else:
            spells.append((since, until))
    return spells


def _whole_hours(start: datetime, end: datetime, zone: ZoneInfo) -> list[datetime]:
    """Evenly spaced, counting back from the first whole hour that is not before the end."""
    step = HOUR * max(1, round((end - start) / HOUR / BARS))
    last = end.astimezone(zone).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
    if last < end:
        last += HOUR
    bars = max(1, round((end - start) / step))
    return [last - step * back for back in range(bars, -1, -1)]


def _opened_between(incidents: Sequence[IncidentSummary], start: datetime, end: datetime) -> list[IncidentSummary]:
    return [incident for incident in incidents if start < incident.opened_at <= end]


def _offenders(
    last_week: Sequence[IncidentSummary], *, in_period: Sequence[IncidentSummary]
) -> list[tuple[Workload, int]]:
    """A workload that was not stuck in the digest's own period is left out, so that it is not named for a week."""
    stuck_in_period = {incident.workload for incident in in_period}
    counts = Counter(incident.workload for incident in last_week)
    offenders = []
    for workload, count in counts.most_common():
        if count >= REPEAT_OFFENCE and workload in stuck_in_period:
            offenders.append((workload, count))
    return offenders


def _overlap_seconds(one: tuple[datetime, datetime], other: tuple[datetime, datetime]) -> float:
    start = max(one[0], other[0])
    end = min(one[1], other[1])
    return max(0, (end - start).total_seconds())


def _lost_its_pool(incident: IncidentSummary) -> bool:
    root_causes = (incident.facts.why.root_cause, incident.facts.root_cause)
    return any(each is not None and each.kind == RootKind.POOL_LOST for each in root_causes)


def _stuck_intervals(
    log: Sequence[LoggedCount], end: datetime, *, of_lost_pools: set[int]
) -> dict[int, list[StuckInterval]]:
    """By incident. The entries of one moment, one for each cause, hold until the next moment, or else until `end`."""
    counts: dict[int, dict[datetime, dict[Cause, int]]] = {}
    for entry in log:
        by_cause = counts.setdefault(entry.incident_id, {}).setdefault(entry.at, {})
        if entry.cause in by_cause or not entry.pods:  # a newer count of the same moment
            by_cause.clear()
        by_cause[entry.cause] = entry.pods

    intervals: dict[int, list[StuckInterval]] = {}
    for incident_id, moments in sorted(counts.items()):
        for at, until in pairwise([*moments, end]):
            for cause, pods in moments[at].items():
                is_loss = cause == Cause.NODE_AFFINITY and incident_id in of_lost_pools
                if pods and at < until:
                    interval = StuckInterval(start=at, end=until, cause=LostPool.GIST if is_loss else cause, pods=pods)
                    intervals.setdefault(incident_id, []).append(interval)
    return intervals


def _time_lost(intervals: Sequence[StuckInterval], start: datetime, end: datetime) -> dict[Cause | LostPool, float]:
    """In pod-seconds, the costliest cause first."""
    lost: dict[Cause | LostPool, float] = {}
    for interval in intervals:
        seconds = _overlap_seconds((interval.start, interval.end), (start, end))
        if seconds:
            lost[interval.cause] = lost.get(interval.cause, 0) + seconds * interval.pods
    costliest_first = sorted(lost, key=lambda cause: lost[cause], reverse=True)
    return {cause: lost[cause] for cause in costliest_first}


def _peaks(intervals: Sequence[StuckInterval], edges: Sequence[datetime]) -> list[int]:
    """The most pods that were stuck at once, between each edge and the next."""
    changes = []
    for interval in intervals:
        changes.append((interval.start, interval.pods))
        changes.append((interval.end, -interval.pods))
    upcoming = deque(sorted(changes))

    peaks = []
    stuck_pods = 0
    for period_start, period_end in pairwise(edges):
        while upcoming and upcoming[0][0] <= period_start:
            _, difference = upcoming.popleft()
            stuck_pods += difference
        peak = stuck_pods
        while upcoming and upcoming[0][0] < period_end:
            _, difference = upcoming.popleft()
            stuck_pods += difference
            peak = max(peak, stuck_pods)
        peaks.append(peak)
    return peaks

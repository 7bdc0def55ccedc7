"""When a digest is due, and what it counts."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.incidents.incident import Incident, LogEntry
from bot.model.causes import Cause
from bot.model.workloads import Workload

DAY = timedelta(days=1)
WEEK = timedelta(days=7)
PERIODS = 12  # the bars of the chart
REPEAT_OFFENCE = 3  # incidents of one workload in a week


def latest_due(now: datetime, at: time, zone: ZoneInfo) -> tuple[date, datetime]:
    """The last local date whose digest time has come, and that moment.

    A time that daylight saving skips comes an hour later; one that it repeats comes the first time.
    """
    day = now.astimezone(zone).date()
    while (moment := datetime.combine(day, at, zone).astimezone(UTC)) > now:
        day -= DAY
    return day, moment


class StuckInterval(NamedTuple):
    """A time in which the number of an incident's stuck pods, and their cause, stayed the same."""

    start: datetime
    end: datetime
    cause: Cause
    pods: int


@dataclass(frozen=True)
class Day:
    """The figures of one digest. Its period is longer than a day if a digest was missed."""

    start: datetime
    end: datetime
    still_stuck: list[Incident]
    new: list[Incident]
    resolved: list[Incident]
    lost: dict[Cause, float]  # pod-seconds, most first
    new_before: int  # in the period of the same length before this one
    lost_before: float
    offenders: list[tuple[Workload, int]]  # incidents in the last week
    peaks: dict[Cause, list[int]]  # the most pods stuck at once, in each of PERIODS
    unseen: float  # seconds for which the cluster was unreachable


def review(
    incidents: Sequence[Incident],
    log: Sequence[LogEntry],
    unreachable: Sequence[tuple[datetime, datetime]],
    *,
    start: datetime,
    end: datetime,
) -> Day:
    """`incidents` must reach back a week before `end`, and twice the period. `log` is in order."""
    previous_start = start - (end - start)
    opened = [incident for incident in incidents if incident.opened_at and incident.opened_at <= end]
    still_stuck = [incident for incident in opened if not incident.resolved_at]
    resolved = [incident for incident in opened if incident.resolved_at and incident.resolved_at > start]

    intervals = _stuck_intervals(log, end)
    lost = _time_lost(intervals, start, end)
    peaks = {}
    for cause in lost:
        of_cause = [interval for interval in intervals if interval.cause == cause]
        peaks[cause] = _peaks(of_cause, start, end)

    return Day(
        start=start,
        end=end,
        still_stuck=sorted(still_stuck, key=lambda incident: incident.since),
        new=_opened_between(opened, start, end),
        resolved=sorted(resolved, key=lambda incident: incident.lasted(end), reverse=True),
        lost=lost,
        new_before=len(_opened_between(opened, previous_start, start)),
        lost_before=sum(_time_lost(intervals, previous_start, start).values()),
        offenders=_offenders(_opened_between(opened, end - WEEK, end), in_period=still_stuck + resolved),
        peaks=peaks,
        unseen=sum(_overlap_seconds(outage, (start, end)) for outage in unreachable),
    )


def _opened_between(incidents: Sequence[Incident], start: datetime, end: datetime) -> list[Incident]:
    return [incident for incident in incidents if incident.opened_at and start < incident.opened_at <= end]


def _offenders(last_week: Sequence[Incident], *, in_period: Sequence[Incident]) -> list[tuple[Workload, int]]:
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


def _stuck_intervals(log: Sequence[LogEntry], end: datetime) -> list[StuckInterval]:
    """An entry holds until the next entry of the same incident, and the last one holds until `end`."""
    by_incident: dict[int, list[LogEntry]] = {}
    for entry in log:
        by_incident.setdefault(entry.incident_id, []).append(entry)

    intervals = []
    for incident_id in sorted(by_incident):
        entries = by_incident[incident_id]
        ends = [entry.at for entry in entries[1:]] + [end]
        for entry, until in zip(entries, ends, strict=True):
            if entry.pods and entry.at < until:
                intervals.append(StuckInterval(start=entry.at, end=until, cause=entry.cause, pods=entry.pods))
    return intervals


def _time_lost(intervals: Sequence[StuckInterval], start: datetime, end: datetime) -> dict[Cause, float]:
    """In pod-seconds, the costliest cause first."""
    lost: dict[Cause, float] = {}
    for interval in intervals:
        seconds = _overlap_seconds((interval.start, interval.end), (start, end))
        if seconds:
            lost[interval.cause] = lost.get(interval.cause, 0) + seconds * interval.pods
    costliest_first = sorted(lost, key=lambda cause: lost[cause], reverse=True)
    return {cause: lost[cause] for cause in costliest_first}


def _peaks(intervals: Sequence[StuckInterval], start: datetime, end: datetime) -> list[int]:
    """The most pods that were stuck at once, in each of PERIODS equal parts of the time from `start` to `end`."""
    changes = []
    for interval in intervals:
        changes.append((interval.start, interval.pods))
        changes.append((interval.end, -interval.pods))
    upcoming = deque(sorted(changes))

    peaks = []
    stuck_pods = 0
    for period in range(PERIODS):
        period_start = start + (end - start) * period / PERIODS
        period_end = start + (end - start) * (period + 1) / PERIODS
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

"""When a digest is due, and what it counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.incidents.incident import Incident, LogEntry
from bot.model.causes import Cause
from bot.model.workloads import Workload

DAY, WEEK = timedelta(days=1), timedelta(days=7)
PERIODS = 12
REPEAT_OFFENCE = 3


def latest_due(now: datetime, at: time, zone: ZoneInfo) -> tuple[date, datetime]:
    """The last local date whose digest time has come, and that moment.

    A time that daylight saving skips comes an hour later; one that it repeats comes the first time.
    """
    day = now.astimezone(zone).date()
    while (moment := datetime.combine(day, at, zone).astimezone(UTC)) > now:
        day -= DAY
    return day, moment


class Stretch(NamedTuple):
    start: datetime
    end: datetime
    cause: Cause
    pods: int


@dataclass(frozen=True)
class Day:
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
    unseen: float  # seconds for which the cluster was out of view


def review(
    incidents: Sequence[Incident],
    log: Sequence[LogEntry],
    blind: Sequence[tuple[datetime, datetime]],
    start: datetime,
    end: datetime,
) -> Day:
    """`incidents` must reach back a week before `end`, and twice the period. `log` is in order."""
    earlier = start - (end - start)
    stretches = list(_stretches(log, end))
    opened = [(each.opened_at, each) for each in incidents if each.opened_at and each.opened_at <= end]
    week = Counter(each.workload for at, each in opened if at > end - WEEK)
    active = {each.workload for _, each in opened if not each.resolved_at or each.resolved_at > start}
    lost = _lost(stretches, start, end)
    return Day(
        start,
        end,
        still_stuck=sorted((each for _, each in opened if not each.resolved_at), key=lambda each: each.since),
        new=[each for at, each in opened if at > start],
        resolved=sorted(
            (each for _, each in opened if each.resolved_at and each.resolved_at > start),
            key=lambda each: -each.lasted(end),
        ),
        lost=dict(sorted(lost.items(), key=lambda pair: -pair[1])),
        new_before=sum(earlier < at <= start for at, _ in opened),
        lost_before=sum(_lost(stretches, earlier, start).values()),
        offenders=[
            (workload, count)
            for workload, count in week.most_common()
            if count >= REPEAT_OFFENCE and workload in active
        ],
        peaks={cause: _peaks([each for each in stretches if each.cause == cause], start, end) for cause in lost},
        unseen=sum(max(0, (min(until, end) - max(since, start)).total_seconds()) for since, until in blind),
    )


def _stretches(log: Sequence[LogEntry], end: datetime) -> Iterator[Stretch]:
    for _, group in groupby(sorted(log, key=lambda entry: entry.incident_id), key=lambda entry: entry.incident_id):
        entries = list(group)
        for entry, until in zip(entries, [*(each.at for each in entries[1:]), end], strict=True):
            if entry.pods and entry.at < until:
                yield Stretch(entry.at, until, entry.cause, entry.pods)


def _lost(stretches: list[Stretch], start: datetime, end: datetime) -> dict[Cause, float]:
    lost: dict[Cause, float] = {}
    for each in stretches:
        if (seconds := (min(each.end, end) - max(each.start, start)).total_seconds()) > 0:
            lost[each.cause] = lost.get(each.cause, 0) + seconds * each.pods
    return lost


def _peaks(stretches: list[Stretch], start: datetime, end: datetime) -> list[int]:
    steps = sorted(step for each in stretches for step in ((each.start, each.pods), (each.end, -each.pods)))
    peaks, level, taken = [], 0, 0
    for period in range(PERIODS):
        opens, closes = (start + (end - start) * edge / PERIODS for edge in (period, period + 1))
        while taken < len(steps) and steps[taken][0] <= opens:
            level, taken = level + steps[taken][1], taken + 1
        peak = level
        while taken < len(steps) and steps[taken][0] < closes:
            level, taken = level + steps[taken][1], taken + 1
            peak = max(peak, level)
        peaks.append(peak)
    return peaks

"""Sorts the work that queues hold back, and that has no pod yet, into workloads.

A running bot follows only the front of each line one by one. The rest of a line counts as one workload, so that ten
thousand runs of a sweep make neither ten thousand incidents nor a slow answer.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from heapq import nsmallest
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.diagnosis import Diagnosis
from bot.model.text import Count, say
from bot.model.workloads import Workload
from bot.queues.waiting import Held, Line, Queues, pod_count, waiting_since

FRONT_OF_LINE = 10
_REST_OF_LINE = "Queue"  # the kind of the workload that stands for it
_MOST_DIAGNOSED = 5  # of the Workloads of one workload, such as a CronJob's runs
_UNDATED = datetime.max.replace(tzinfo=UTC)


class QueuedWork(NamedTuple):
    workload: Workload
    held: Sequence[Held]

    @property
    def size(self) -> int:
        return sum(map(pod_count, self.held))

    @property
    def since(self) -> datetime | None:
        return min(filter(None, map(waiting_since, self.held)), default=None)


def find_queued(queues: Queues, *, front: int | None, also: str = "") -> Iterator[QueuedWork]:
    """Without `front`, every workload is listed by itself. So is one that is named `also`, wherever it stands."""
    by_workload: dict[Workload, list[Held]] = {}
    for line, in_line in queues.lines.items():
        listed = in_line
        if front is not None and len(in_line) > front + 1:
            listed = nsmallest(front, in_line, key=_age) + _named(also, in_line)
            is_listed = set(map(id, listed))
            by_workload[_rest_of(line)] = [held for held in in_line if id(held) not in is_listed]
        for held in {id(held): held for held in listed}.values():
            by_workload.setdefault(queues.workload_of(held), []).append(held)
    return (QueuedWork(workload, held) for workload, held in by_workload.items() if held)


def _age(held: Held) -> datetime:
    """By creation, so that one which is at the front stays there."""
    return held.metadata.creation_timestamp or _UNDATED


def _named(name: str, in_line: Sequence[Held]) -> list[Held]:
    """Its Workload, its PodGroup and a CronJob's Jobs all bear a workload's name within their own."""
    return [held for held in in_line if name in held.metadata.name] if name else []


def _rest_of(line: Line) -> Workload:
    return Workload(line.namespace, _REST_OF_LINE, "-".join(filter(None, (line.queue, line.state, "backlog"))))


def diagnose_queued(work: QueuedWork, queues: Queues) -> list[Diagnosis]:
    """The oldest are diagnosed, and the last of those speaks for the rest."""
    is_rest = work.workload.kind == _REST_OF_LINE
    oldest = nsmallest(1 if is_rest else _MOST_DIAGNOSED, work.held, key=_age)
    diagnoses = [Diagnosis(queues.diagnose(held), pods=(), size=pod_count(held)) for held in oldest]
    last = diagnoses[-1]
    finding = last.finding
    if is_rest:
        words = "{count} in this line. Of the oldest, {name}: {why}"
        count = Count(len(work.held), "more workload waits", "more workloads wait")
        summary = say(words, count=count, name=queues.workload_of(oldest[0]).name, why=finding.summary)
        finding = replace(finding, summary=summary)
    diagnoses[-1] = Diagnosis(finding, pods=(), size=last.size + work.size - sum(each.size for each in diagnoses))
    return diagnoses

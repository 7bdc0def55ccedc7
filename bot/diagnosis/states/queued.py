"""Sorts the work that queues hold back, and that has no pod yet, into workloads.

A running bot follows only the front of each line one by one. The rest of a line counts as one workload, so that ten
thousand runs of a sweep make neither ten thousand incidents nor a slow answer. Each team has lines of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.diagnosis import Diagnosis
from bot.model import kinds
from bot.model.kueue import KueueWorkload
from bot.model.meta import Meta
from bot.model.snapshot import Snapshot
from bot.model.text import Count, say
from bot.model.workloads import Workload
from bot.queues.waiting import Held, Line, Lines, Queues, pod_count, pod_metadata, waiting_since

FRONT_OF_LINE = 10
_REST_OF_LINE = "Queue"  # the kind of the workload that stands for it
_MOST_DIAGNOSED = 5  # of the Workloads of one workload, such as a CronJob's runs
_UNDATED = datetime.max.replace(tzinfo=UTC)


class QueuedWork(NamedTuple):
    workload: Workload
    held: Sequence[Held]  # the oldest first
    size: int
    since: datetime | None
    pod_metadata: Meta | None  # of the pods that it would have, where that is known

    @classmethod
    def of(cls, workload: Workload, held: Iterable[Held]) -> "QueuedWork":
        held = sorted(held, key=_age)
        since = min(filter(None, map(waiting_since, held)), default=None)
        return cls(workload, held, size=sum(map(pod_count, held)), since=since, pod_metadata=_pod_metadata(held))


def find_queued(queues: Queues, *, front: int | None, also: str = "") -> Iterable[QueuedWork]:
    """Without `front`, every workload is listed by itself. So is one that is named `also`, wherever it stands."""
    listed = queues.snapshot.derive((QueuedWork, front), queues.basis, lambda: _sorted_out(queues, front))
    named: dict[Workload, list[Held]] = {}
    for rest in (work for work in listed.values() if also and work.workload.kind == _REST_OF_LINE):
        # Its Workload, its PodGroup and a CronJob's Jobs all bear a workload's name within their own.
        for held in [held for held in rest.held if also in held.metadata.name]:
            if (workload := queues.workload_of(held)).name == also:
                named.setdefault(workload, list(listed[workload].held) if workload in listed else []).append(held)
    return (listed | {workload: QueuedWork.of(workload, held) for workload, held in named.items()}).values()


def _sorted_out(queues: Queues, front: int | None) -> dict[Workload, QueuedWork]:
    by_workload: dict[Workload, list[Held]] = {}
    for line, in_line in queues.lines().items():
        if front is not None and len(in_line) > front + 1:
            in_line.sort(key=_age)
            by_workload[_rest_of(line)] = in_line[front:]
            del in_line[front:]
        for held in in_line:
            by_workload.setdefault(queues.workload_of(held), []).append(held)
    return {workload: QueuedWork.of(workload, held) for workload, held in by_workload.items()}


def metadata_of_queued(snapshot: Snapshot) -> Sequence[tuple[Workload, Meta]]:
    """What the pods would have, for all that waits or holds quota, and for the rest of each line."""
    lines = Lines(snapshot)
    return snapshot.derive(metadata_of_queued, lines.basis, lambda: list(_with_metadata(lines)))


def _with_metadata(lines: Lines) -> Iterator[tuple[Workload, Meta]]:
    work: list[Held] = list(lines.snapshot.list(kinds.KUEUE_WORKLOAD))
    for line, in_line in lines.lines().items():
        if metadata := _pod_metadata(in_line):
            yield _rest_of(line), metadata
        work += [held for held in in_line if not isinstance(held, KueueWorkload)]
    for held in work:
        if metadata := pod_metadata(held):
            yield lines.workload_of(held), metadata


def _pod_metadata(held: Sequence[Held]) -> Meta | None:
    """The first one's, if that of each is known."""
    return pod_metadata(held[0]) if all(map(pod_metadata, held)) else None


def _age(held: Held) -> datetime:
    """By creation, so that one which is at the front stays there."""
    return held.metadata.creation_timestamp or _UNDATED


def _rest_of(line: Line) -> Workload:
    return Workload(
        line.namespace, _REST_OF_LINE, "-".join(filter(None, (line.queue, line.state, "backlog", line.team)))
    )


def diagnose_queued(work: QueuedWork, queues: Queues) -> list[Diagnosis]:
    """The oldest are diagnosed, and the last of those speaks for the rest."""
    is_rest = work.workload.kind == _REST_OF_LINE
    oldest = work.held[: 1 if is_rest else _MOST_DIAGNOSED]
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

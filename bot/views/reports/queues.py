"""Batch queues, as `capacity` shows them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, TypedDict

from bot.model.json_fields import means
from bot.model.quantity import in_base_units, show
from bot.model.text import Amount, Code, Fact, Strong, joined, say
from bot.reports.queues import QueueQuota, QueueRow
from bot.views.document import Divider, Part, RenderContext, Table, text
from bot.views.render.inline import first_lines
from bot.views.render.text_tables import bar, percent
from bot.views.reports.shared_data import (
    InBaseUnits,
)

_MOST_IN_CHAT = 8


def parts(rows: Sequence[QueueRow], context: RenderContext) -> Iterator[Part]:
    if not rows:
        return
    yield Divider()
    if context.in_chat:
        yield text(Strong("Queues"), *first_lines(rows, _chat_line, most=_MOST_IN_CHAT))
    else:
        header = ("QUEUE", "USED", "", "", "QUOTA", "WAITING")
        yield Table(header, [cells for row in rows for cells in _table_rows(row)], numeric=frozenset(range(1, 6)))


def _table_rows(row: QueueRow) -> Iterator[list[Fact]]:
    yield [row.name if row.is_open else f"{row.name} (admits nothing)", "", "", "", "", str(row.waiting)]
    for position, (flavor, resource, used, quota) in enumerate(row.quotas, 1):
        branch = "└─" if position == len(row.quotas) else "├─"
        name = f"{branch} {resource} in {flavor}" if flavor else f"{branch} {resource}"
        share = [percent(used, quota), bar(used / quota)] if quota else ["", ""]
        yield [name, show(resource, used), *share, "" if quota is None else show(resource, quota), ""]


def _share(quota: QueueQuota) -> float:
    if not quota.quota:  # it has no limit, or only borrows
        return 1 if quota.used and quota.quota == 0 else 0
    return quota.used / quota.quota


def _chat_line(row: QueueRow) -> Fact:
    """With the resource of which it uses the largest share."""
    fullest = max((quota for quota in row.quotas if quota.quota is not None), key=_share, default=None)
    use = None
    if fullest and fullest.quota is not None:
        use = say(
            "{used} of {quota}{flavor}",
            used=Amount(fullest.resource, fullest.used),
            quota=Amount(fullest.resource, fullest.quota, named=True),
            flavor=say(" in {name}", name=fullest.flavor) if fullest.flavor else "",
        )
    facts = (use, say("{count} waiting", count=row.waiting), None if row.is_open else "admits nothing")
    gauge = Code(bar(_share(fullest) if fullest else 0, width=4))
    return say("{gauge} {name}: {facts}", gauge=gauge, name=row.name, facts=joined(facts, ", "))


class QueueQuotaData(TypedDict):
    flavor: str | None
    resource: str
    used: InBaseUnits
    quota: Annotated[InBaseUnits | None, means("Null if there is no limit.")]


class QueueData(TypedDict):
    """A batch queue."""

    system: Annotated[str, means("`kueue` or `volcano`.")]
    name: str
    open: Annotated[bool, means("False if it admits nothing.")]
    waiting: Annotated[int, means("How many Workloads or PodGroups wait.")]
    resources: list[QueueQuotaData]


def data(rows: Sequence[QueueRow]) -> list[QueueData]:
    return [
        {
            "system": row.system,
            "name": row.name,
            "open": row.is_open,
            "waiting": row.waiting,
            "resources": list(map(_quota_data, row.quotas)),
        }
        for row in rows
    ]


def _quota_data(quota: QueueQuota) -> QueueQuotaData:
    return {
        "flavor": quota.flavor or None,
        "resource": quota.resource,
        "used": in_base_units(quota.resource, quota.used),
        "quota": None if quota.quota is None else in_base_units(quota.resource, quota.quota),
    }

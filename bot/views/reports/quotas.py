"""The answer to `quota`."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Annotated, TypedDict

from bot.model.audience import EVERYONE
from bot.model.json_fields import means
from bot.model.quantity import in_base_units, show
from bot.model.text import Amount, Code, Count, Fact, Strong, joined, say
from bot.reports.queues import QueueRow
from bot.reports.quotas import QuotaLineUse, QuotaRow
from bot.views.document import Context, Page, RenderContext, Table, headed, text
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import first_lines
from bot.views.render.text_tables import bar, percent
from bot.views.reports import queues as queues_view
from bot.views.reports.shared_data import (
    InBaseUnits,
    NameData,
    as_cells,
)

_MOST_IN_CHAT = 6
_LINES_OF_FEW, _LINES_OF_MANY, _FEW = 4, 2, 2  # in chat, each quota has more lines where there are few quotas


def page(rows: Sequence[QuotaRow] | None, queues: Sequence[QueueRow], namespace: str, context: RenderContext) -> Page:
    """`rows` is None where ResourceQuotas are not in view."""
    result = headed(_title(rows, namespace, context), context)
    if rows and context.in_chat:
        most = _LINES_OF_FEW if len(rows) <= _FEW else _LINES_OF_MANY
        for row in rows[:_MOST_IN_CHAT]:
            result.parts.append(text(_name(row), *first_lines(row.uses, _chat_line, most=most)))
        if rest := rows[_MOST_IN_CHAT:]:
            words = "And {count}, none fuller than these. For one namespace, ask {command}."
            command = Code(f"{context.command} quota NAMESPACE")
            result.parts.append(Context(say(words, count=Count(len(rest), "more quota"), command=command)))
    elif rows:
        header = ("QUOTA", "USED", "", "", "LIMIT", "LEFT")
        cells = [cells for row in rows for cells in _table_rows(row)]
        result.parts.append(Table(header, cells, numeric=frozenset(range(1, 6))))
    result.parts += queues_view.parts(queues, context)
    return result


def _title(rows: Sequence[QuotaRow] | None, namespace: str, context: RenderContext) -> Fact:
    where: Fact = "" if context.audience == EVERYONE else " in your namespaces"
    if namespace:
        where = say(" in {namespace}", namespace=namespace)
    if rows is None:
        return say("ResourceQuotas are not in view, so one may apply{where}", where=where)
    if not rows:
        return say("No ResourceQuota applies{where}", where=where)
    title = say("{quotas}{where}", quotas=Count(len(rows), "quota"), where=where)
    if full := [row for row in rows if row.share >= 1]:
        return say("{title}: {count} used up", title=title, count=Count(len(full), "is", "are"))
    if any(use.used is None for row in rows for use in row.uses):
        return title
    return say("{title}: at most {share}% used", title=title, share=ceil(round(rows[0].share * 100, 6)))


def _name(row: QuotaRow) -> Fact:
    scopes = say("(only {scopes})", scopes=joined(row.scopes, "; ")) if row.scopes else None
    return joined((Strong(f"{row.namespace}/{row.name}"), scopes), " ")


def _chat_line(use: QuotaLineUse) -> Fact:
    hard = Amount(use.resource, use.hard)
    if use.used is None or use.left is None:
        figures = say("{hard} allowed, use not counted yet", hard=hard)
    elif not use.hard and not use.used:
        figures = say("none allowed")
    else:
        left: Fact = Amount(use.resource, use.left) if use.left else "none"
        figures = say("{used} of {hard}, {left} left", used=Amount(use.resource, use.used), hard=hard, left=left)
    return say("{gauge} {line}: {figures}", gauge=Code(bar(use.share, width=4)), line=use.line, figures=figures)


def _table_rows(row: QuotaRow) -> Iterator[list[Fact]]:
    yield [_name(row), "", "", "", "", ""]
    for position, use in enumerate(row.uses, 1):
        branch = "└─" if position == len(row.uses) else "├─"
        used, left = ("?" if amount is None else show(use.resource, amount) for amount in (use.used, use.left))
        gauge = bar(use.share) if use.hard and use.used is not None else ""
        yield [f"{branch} {use.line}", used, percent(use.used, use.hard), gauge, show(use.resource, use.hard), left]


class QuotaLineData(TypedDict):
    resource: Annotated[str, means("As the quota names it, such as `requests.cpu`.")]
    used: Annotated[InBaseUnits | None, means("Null until the quota controller has counted it.")]
    hard: InBaseUnits
    left: InBaseUnits | None


class ResourceQuotaData(NameData):
    scopes: Annotated[list[str], means("It counts only such pods.")]
    resources: list[QuotaLineData]


class QuotasData(TypedDict):
    quotas: Annotated[list[ResourceQuotaData] | None, means("The fullest first. Null if they are not in view.")]
    queues: list[queues_view.QueueData]


def data(rows: Sequence[QuotaRow] | None, queues: Sequence[QueueRow]) -> QuotasData:
    quotas: list[ResourceQuotaData] = [
        {"namespace": row.namespace, "name": row.name, "scopes": row.scopes, "resources": list(map(_use, row.uses))}
        for row in rows or ()
    ]
    return {"quotas": None if rows is None else quotas, "queues": queues_view.data(queues)}


def _use(use: QuotaLineUse) -> QuotaLineData:
    return {
        "resource": use.line,
        "used": use.used and in_base_units(use.resource, use.used),
        "hard": in_base_units(use.resource, use.hard),
        "left": use.left and in_base_units(use.resource, use.left),
    }


def csv_table(rows: Sequence[QuotaRow] | None, queues: Sequence[QueueRow]) -> CsvTable:
    cells: list[list[Cell]] = []
    for row in rows or ():
        cells += [["ResourceQuota", row.namespace, row.name, *as_cells(_use(use))] for use in row.uses]
    for queue in queues:
        for flavor, resource, used, quota in queue.quotas:
            if quota is not None:
                use = QuotaLineUse(f"{resource} in {flavor}" if flavor else resource, resource, used, quota)
                cells.append([queue.system, None, queue.name, *as_cells(_use(use))])
    return CsvTable(("source", "namespace", "name", "resource", "used", "hard", "left"), cells)

"""The capacity report: a tree in the terminal, a summary in chat."""

from collections.abc import Iterator, Sequence
from typing import Any

from bot.model import kinds
from bot.model.quantity import CPU, MEMORY, Amounts, in_base_units, show
from bot.model.text import Amount, Code, Count, Fact, Strong, joined, listing, say
from bot.reports.capacity import CapacityReport, Figures, Row
from bot.reports.headroom import Headroom, Idle
from bot.views.document import Context, Divider, Page, Part, RenderContext, Section, Table, text
from bot.views.finding import name_of
from bot.views.render.csv import Cell, Sheet
from bot.views.render.inline import bullet
from bot.views.render.text_tables import bar, percent

_FIELDS = ("allocatable", "requested", "limits", "used", "free")
_MOST_IN_CHAT = 10


def page(report: CapacityReport, room: Headroom | None, idle: Sequence[Idle], context: RenderContext) -> Page:
    title = say("Capacity of {count}", count=Count(len(report.nodes), "node"))
    result = Page(title, [text(joined((Strong(title), context.cluster_label)))])
    result.parts += _summary(report) if context.in_chat else [_tree(report)]
    if room:
        result.parts += [Divider(), Section(list(headroom_lines(room)))]
    if idle:
        lines = (
            say(
                "{name}: reserves {held}, uses {used}",
                name=name_of(each.workload),
                held=Amount(each.resource, each.requested, True),
                used=Amount(each.resource, each.used),
            )
            for each in idle
        )
        result.parts.append(text(Strong("Reserve most and use least"), *map(bullet, lines)))
    options, snapshot = report.options, report.snapshot
    notes = {
        f"Requests and limits are those of {options.namespace} alone. Free counts every pod.": options.namespace,
        "Real use is not shown: metrics.k8s.io is absent or failing.": options.usage
        and not snapshot.knows(kinds.NODE_METRICS)
        and not snapshot.knows(kinds.POD_METRICS),
        "Pods are not in view, so requests and free room are not known.": not snapshot.knows(kinds.POD),
        "Add -u for real use, and for the workloads that reserve most and use least.": not options.usage,
    }
    result.footer += [Context(note) for note, applies in notes.items() if applies]
    return result


def _both(amounts: Amounts) -> Fact:
    return listing(Amount(name, amounts.get(name, 0), named=True) for name in (CPU, MEMORY))


def headroom_lines(room: Headroom) -> Iterator[Fact]:
    if not room.nodes:
        yield Strong("No node is open to an ordinary pod.")
        return
    yield say(
        "{title} {free}, on {count}.",
        title=Strong("Free for an ordinary pod:"),
        free=_both(room.free),
        count=Count(room.nodes, "node"),
    )
    if room.largest:
        best = {each.node: say("{free} (on {node})", free=_both(each.free), node=each.node) for each in room.largest}
        yield say("Largest pod that fits: {options}.", options=joined(best.values(), ", or "))
    if room.stranded.get(CPU) or room.stranded.get(MEMORY):
        yield say(
            "Stranded: {free}, on nodes too full for a typical pod ({typical}).",
            free=_both(room.stranded),
            typical=_both(room.typical),
        )


def _figure(resource: str, amount: int | None) -> str:
    return "" if amount is None else show(resource, amount)


def _tree(report: CapacityReport) -> Table:
    usage = report.options.usage

    def cells(name: str, resource: str, row: Row) -> list[Fact]:
        each = row.figures[resource]
        amounts = (each.requested, each.limits, *([each.used] * usage))
        pairs = [cell for amount in amounts for cell in (_figure(resource, amount), percent(amount, each.allocatable))]
        gauge = bar(each.requested / each.allocatable) if each.allocatable and each.requested is not None else ""
        return [
            name,
            *pairs[:2],
            gauge,
            *pairs[2:],
            _figure(resource, each.allocatable),
            _figure(resource, each.free),
            ", ".join(row.marks),
        ]

    def branches(rows: list[Row], resource: str, stem: str) -> Iterator[list[Fact]]:
        shown = _shown(report, rows, resource)
        for row in shown:
            last = row is shown[-1]
            yield cells(f"{stem}{'└─' if last else '├─'} {row.name}", resource, row)
            yield from branches(row.children, resource, stem + ("   " if last else "│  "))

    header = ["RESOURCE", "REQUESTED", "", "", "LIMITS", "", *(["USED", ""] * usage), "ALLOCATABLE", "FREE", ""]
    rows = [
        line
        for name in report.resources
        for line in (cells(name, name, report.total), *branches(report.tree, name, ""))
    ]
    return Table(header, rows, frozenset(range(1, len(header) - 1)))


def _shown(report: CapacityReport, rows: list[Row], resource: str) -> list[Row]:
    return [
        row for row in report.ordered(rows, resource) if report.options.show_zero or not row.figures[resource].empty
    ]


def _gauges(row: Row, resources: Sequence[str], total: Row) -> Iterator[Fact]:
    """A line for each resource, short enough for a phone."""
    for name in resources:
        each = row.figures[name]
        share = (each.requested or 0) / (each.allocatable or total.figures[name].allocatable or 1)
        yield say(
            "{bar} {name} {figures}",
            bar=Code(bar(share, 4)),
            name=name,
            figures=_in_words(name, each, limits=row is total),
        )


def _summary(report: CapacityReport) -> Iterator[Part]:
    total, resources = report.total, report.resources[:2]
    if not resources:
        return
    yield text(*_gauges(total, report.resources, total))
    yield Divider()
    rows, count = report.worst(_MOST_IN_CHAT)
    for row in rows:
        yield text(joined((Strong(row.name), *row.marks)), *_gauges(row, resources, total))
    order = ", fullest first" if report.options.sort == "name" else ""
    left = count - len(rows)
    rest = say(" {count} not shown.", count=Count(left, "more is", "more are")) if left > 0 else ""
    yield Context(say("Requested of allocatable{order}.{rest}", order=order, rest=rest))


def _in_words(resource: str, each: Figures, *, limits: bool = False) -> Fact:
    requested = _figure(resource, each.requested) or "?"
    parts = (
        requested if each.allocatable is None else f"{requested} of {show(resource, each.allocatable)}",
        None if each.free is None else f"{show(resource, each.free)} free",
        None if each.used is None else f"{show(resource, each.used)} used",
        f"limits {show(resource, each.limits)}" if limits and each.limits else None,
    )
    return joined(parts, ", ")


def _numbers(resource: str, figures: Figures) -> dict[str, float | None]:
    return {
        name: None if (amount := getattr(figures, name)) is None else in_base_units(resource, amount)
        for name in _FIELDS
    }


def _units(amounts: Amounts) -> dict[str, float]:
    return {name: in_base_units(name, amount) for name, amount in amounts.items()}


def _resources(row: Row) -> dict[str, Any]:
    return {name: _numbers(name, figures) for name, figures in row.figures.items()}


def data(report: CapacityReport, room: Headroom | None, idle: Sequence[Idle]) -> dict[str, Any]:
    def ordered(rows: list[Row]) -> list[Row]:
        return report.ordered(rows, report.resources[0]) if report.resources else rows

    def groups(rows: list[Row]) -> list[dict[str, Any]]:
        return [
            {"by": row.by, "name": row.name, "resources": _resources(row), "groups": groups(row.children)}
            for row in ordered(rows)
        ]

    return {
        "nodes": [
            {"name": row.name, "marks": row.marks, "resources": _resources(row)}
            for row in ordered(list(map(report.node_row, report.nodes)))
        ],
        "total": _resources(report.total),
        "groups": groups(report.tree) if report.options.group_by != ("node",) else [],
        "headroom": room
        and {
            "nodes": room.nodes,
            "free": _units(room.free),
            "largest_pod": [
                {"by": each.resource, "node": each.node, "free": _units(each.free)} for each in room.largest
            ],
            "typical_pod": _units(room.typical),
            "stranded": _units(room.stranded),
        },
        "idle": [
            {
                "namespace": each.workload.namespace,
                "workload": each.workload.label,
                "resource": each.resource,
                "requested": in_base_units(each.resource, each.requested),
                "used": in_base_units(each.resource, each.used),
            }
            for each in idle
        ],
    }


def sheet(report: CapacityReport) -> Sheet:
    """A row for each leaf of the tree, so that a column sums without counting anything twice."""

    def leaves(rows: list[Row], resource: str, path: list[Cell]) -> Iterator[list[Cell]]:
        for row in _shown(report, rows, resource):
            if len(path) + 1 < len(report.options.group_by):
                yield from leaves(row.children, resource, [*path, row.name])
            else:
                yield [
                    resource,
                    *path,
                    row.name,
                    *_numbers(resource, row.figures[resource]).values(),
                    " ".join(row.marks),
                ]

    return Sheet(
        ("resource", *report.options.group_by, *_FIELDS, "marks"),
        (row for name in report.resources for row in leaves(report.tree, name, [])),
    )

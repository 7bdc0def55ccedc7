"""The answer to `capacity`: a tree in the terminal, a summary in chat."""

from collections.abc import Iterator, Sequence
from typing import Annotated, TypedDict

from bot.model import kinds
from bot.model.json_fields import means
from bot.model.quantity import in_base_units, show
from bot.model.selectors import show_selector
from bot.model.text import Code, Count, Fact, Strong, joined, say
from bot.reports.capacity import CapacityReport, Figures, Row
from bot.reports.headroom import Headroom, Idle
from bot.views.document import Context, Divider, Page, Part, RenderContext, Table, text
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.text_tables import bar, percent
from bot.views.reports import devices, queues
from bot.views.reports.headroom import HeadroomData, IdleData, headroom_data, headroom_section, idle_data, idle_section
from bot.views.reports.pools import PoolData
from bot.views.reports.shared_data import (
    as_cells,
)

_FIELDS = ("allocatable", "requested", "limits", "used", "free")  # of FiguresData, in its order
_MAX_ROWS_IN_CHAT = 10
_MAX_RESOURCES_PER_ROW_IN_CHAT = 2


def page(
    report: CapacityReport,
    headroom: Headroom | None,
    idle_workloads: Sequence[Idle],
    context: RenderContext,
    *,
    pools: Sequence[Part],
) -> Page:
    title = say("Capacity of {count}", count=Count(len(report.nodes), "node"))
    selector = Code(show_selector(report.options.selector)) if report.options.selector else None
    result = Page(title, [text(joined((Strong(title), selector, context.cluster_label)))])
    room: list[Part] = [headroom_section(headroom)] if headroom else []
    claimed = [*devices.parts(report.devices, context), *queues.parts(report.queues, context)]
    if context.in_chat:  # a phone shows the start, and a terminal the end
        result.parts += [*room, *pools, *claimed, Divider(), *_chat_summary(report)]
    else:
        result.parts += [_tree_table(report)] if report.resources or not report.devices else []
        result.parts += [*claimed, *pools]
        result.parts += [Divider(), *room] if room else []
    if idle_workloads:
        result.parts.append(idle_section(idle_workloads))
    result.footer += map(Context, _notes(report))
    return result


def _notes(report: CapacityReport) -> Iterator[str]:
    options = report.options
    snapshot = report.snapshot
    if options.namespace:
        yield f"Requests and limits are those of {options.namespace} alone. Free counts every pod."
    if options.usage and not snapshot.has_metrics:
        yield "Real use is not shown: metrics.k8s.io is absent or failing."
    if not snapshot.knows(kinds.POD):
        yield "Pods are not in view, so requests and free room are not known."
    if not options.usage:
        yield "Add -u for real use, and for the workloads that reserve most and use least."


def _tree_table(report: CapacityReport) -> Table:
    header = ["RESOURCE", "REQUESTED", "", "", "LIMITS", ""]
    if report.options.usage:
        header += ["USED", ""]
    header += ["ALLOCATABLE", "FREE", ""]

    lines: list[list[Fact]] = []
    for resource in report.resources:
        lines.append([resource, *_table_cells(report, report.total, resource)])
        lines += _branches(report, report.tree, resource, indent="")
    return Table(header, lines, numeric=frozenset(range(1, len(header) - 1)))


def _branches(report: CapacityReport, rows: list[Row], resource: str, *, indent: str) -> Iterator[list[Fact]]:
    shown = report.shown(rows, resource)
    for row in shown:
        if row is shown[-1]:
            label = f"{indent}└─ {row.name}"
            child_indent = indent + "   "
        else:
            label = f"{indent}├─ {row.name}"
            child_indent = indent + "│  "
        yield [label, *_table_cells(report, row, resource)]
        yield from _branches(report, row.children, resource, indent=child_indent)


def _table_cells(report: CapacityReport, row: Row, resource: str) -> list[str]:
    figures = row.figures[resource]
    allocatable = figures.allocatable
    gauge = ""
    if allocatable and figures.requested is not None:
        gauge = bar(figures.requested / allocatable)

    cells = [_show_if_known(resource, figures.requested), percent(figures.requested, allocatable), gauge]
    cells += [_show_if_known(resource, figures.limits), percent(figures.limits, allocatable)]
    if report.options.usage:
        cells += [_show_if_known(resource, figures.used), percent(figures.used, allocatable)]
    cells += [_show_if_known(resource, allocatable), _show_if_known(resource, figures.free)]
    cells.append(", ".join(filter(None, [row.pool, *row.marks])))
    return cells


def _show_if_known(resource: str, amount: int | None) -> str:
    return "" if amount is None else show(resource, amount)


def _chat_summary(report: CapacityReport) -> Iterator[Part]:
    if not report.resources:
        return
    yield text(*_gauge_lines(report, report.total, report.resources))
    yield Divider()

    rows, row_count = report.worst(_MAX_ROWS_IN_CHAT)
    resources = report.resources[:_MAX_RESOURCES_PER_ROW_IN_CHAT]
    for row in rows:
        yield text(joined((Strong(row.name), row.pool, *row.marks)), *_gauge_lines(report, row, resources))

    if report.options.sort == "name":
        legend = [say("Requested of allocatable, fullest first.")]
    else:
        legend = [say("Requested of allocatable.")]
    left_out = row_count - len(rows)
    if left_out > 0:
        legend.append(say("{count} not shown.", count=Count(left_out, "more is", "more are")))
    yield Context(joined(legend, " "))


def _gauge_lines(report: CapacityReport, row: Row, resources: Sequence[str]) -> Iterator[Fact]:
    """A line for each resource, short enough for a phone."""
    for resource in resources:
        gauge = Code(bar(report.share_requested(row, resource), width=4))
        figures = _figures_in_words(resource, row.figures[resource], with_limits=row is report.total)
        yield say("{gauge} {resource} {figures}", gauge=gauge, resource=resource, figures=figures)


def _figures_in_words(resource: str, figures: Figures, *, with_limits: bool) -> Fact:
    requested = "?" if figures.requested is None else show(resource, figures.requested)
    if figures.allocatable is None:
        pieces = [requested]
    else:
        pieces = [f"{requested} of {show(resource, figures.allocatable)}"]
    if figures.free is not None:
        pieces.append(f"{show(resource, figures.free)} free")
    if figures.used is not None:
        pieces.append(f"{show(resource, figures.used)} used")
    if with_limits and figures.limits:
        pieces.append(f"limits {show(resource, figures.limits)}")
    return joined(pieces, ", ")


class FiguresData(TypedDict):
    """In cores, bytes or units. Null if not known, or if it has no meaning, as a namespace's `allocatable`."""

    allocatable: float | None
    requested: Annotated[float | None, means("As the scheduler counts it.")]
    limits: float | None
    used: Annotated[float | None, means("Real use, with --usage.")]
    free: Annotated[float | None, means("Allocatable less what all pods request, and never below 0.")]


class NodeCapacityData(TypedDict):
    name: str
    marks: Annotated[Sequence[str], means("Whether it is tainted, cordoned or not ready.")]
    resources: dict[str, FiguresData]


class GroupData(TypedDict):
    by: Annotated[str, means("What this level groups by.")]
    name: str
    resources: dict[str, FiguresData]
    groups: list["GroupData"]


class CapacityData(TypedDict):
    nodes: list[NodeCapacityData]
    total: Annotated[dict[str, FiguresData], means("By resource.")]
    groups: Annotated[list[GroupData], means("The tree of --group-by. Empty if that is only `node`.")]
    devices: Annotated[list[devices.DriverData], means("Devices of dynamic resource allocation, by driver.")]
    queues: list[queues.QueueData]
    headroom: Annotated[HeadroomData | None, means("Null if pods are not in view.")]
    idle: Annotated[list[IdleData], means("With --usage, the workloads that reserve most and use least.")]
    pools: list[PoolData]


def data(
    report: CapacityReport, headroom: Headroom | None, idle_workloads: Sequence[Idle], *, pools: list[PoolData]
) -> CapacityData:
    node_rows = [report.node_row(node) for node in report.nodes]
    nodes: list[NodeCapacityData] = []
    for row in _in_json_order(report, node_rows):
        nodes.append({"name": row.name, "marks": row.marks, "resources": _resources_data(row)})
    groups = []
    if report.options.group_by != ("node",):  # otherwise they would only repeat the nodes
        groups = _groups_data(report, report.tree)
    return {
        "nodes": nodes,
        "total": _resources_data(report.total),
        "groups": groups,
        "devices": devices.data(report.devices),
        "queues": queues.data(report.queues),
        "headroom": headroom_data(headroom) if headroom else None,
        "idle": [idle_data(idle) for idle in idle_workloads],
        "pools": pools,
    }


def _in_json_order(report: CapacityReport, rows: list[Row]) -> list[Row]:
    """A row in JSON holds every resource, so rows are sorted by the first."""
    if not report.resources:
        return rows
    return report.ordered(rows, report.resources[0])


def _groups_data(report: CapacityReport, rows: list[Row]) -> list[GroupData]:
    groups: list[GroupData] = []
    for row in _in_json_order(report, rows):
        children = _groups_data(report, row.children)
        groups.append({"by": row.by, "name": row.name, "resources": _resources_data(row), "groups": children})
    return groups


def _resources_data(row: Row) -> dict[str, FiguresData]:
    return {resource: _figures_data(resource, figures) for resource, figures in row.figures.items()}


def _figures_data(resource: str, figures: Figures) -> FiguresData:
    requested, limits, used, allocatable, free = (amount and in_base_units(resource, amount) for amount in figures)
    return {"allocatable": allocatable, "requested": requested, "limits": limits, "used": used, "free": free}


def csv_table(report: CapacityReport) -> CsvTable:
    """A row for each leaf of the tree, so that a column sums without counting anything twice."""
    lines: list[list[Cell]] = []
    for resource in report.resources:
        lines += _leaves(report, report.tree, resource, parents=[])
    return CsvTable(("resource", *report.options.group_by, *_FIELDS, "marks"), lines)


def _leaves(report: CapacityReport, rows: list[Row], resource: str, *, parents: list[str]) -> Iterator[list[Cell]]:
    for row in report.shown(rows, resource):
        path = [*parents, row.name]
        if len(path) < len(report.options.group_by):
            yield from _leaves(report, row.children, resource, parents=path)
        else:
            numbers = _figures_data(resource, row.figures[resource])
            yield [resource, *path, *as_cells(numbers), " ".join(row.marks)]

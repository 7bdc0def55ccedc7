"""The answer to `daemonsets`: where each DaemonSet lacks a healthy pod, or has one too many."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated, TypedDict

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.json_fields import means
from bot.model.text import Count, Fact, joined, listing, say
from bot.reports.daemonsets import Coverage, Gap, GapKind
from bot.views.document import Context, Divider, Page, RenderContext, Section, headed, text
from bot.views.finding import name_of, titled
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import bullet, plain
from bot.views.reports.shared_data import (
    NameData,
    Prose,
    as_cells,
)

_HEADINGS = {
    "pending": "Pending",
    "not-ready": "Running, but not ready",
    "keeps-failing": "Keeps failing",
    "failed": "Failed",
    "duplicate": "Duplicate",
    "node-gone": "On a node that is gone",
    "not-eligible": "On a node that is no longer eligible",
    "unknown": "In phase Unknown",
}
_MAX_DAEMON_SETS_IN_CHAT = 6
_MAX_GAPS_IN_CHAT = 3  # of each kind, for each DaemonSet
_MAX_NAMES_IN_CHAT = 8
_GAP_COLUMNS = ("problem", "node", "pod", "cause", "keeper", "detail")


def page(coverages: Sequence[Coverage], stuck_workloads: StuckWorkloads, context: RenderContext) -> Page:
    complete = [coverage for coverage in coverages if coverage.is_complete]
    incomplete = [coverage for coverage in coverages if not coverage.is_complete]
    title = say("{complete} of {count} fully ready", complete=len(complete), count=Count(len(coverages), "DaemonSet"))
    result = headed(title, context)

    shown = incomplete[:_MAX_DAEMON_SETS_IN_CHAT] if context.in_chat else incomplete
    for coverage in shown:
        result.parts += [Divider(), _coverage_section(coverage, stuck_workloads, context)]
    left_out = len(incomplete) - len(shown)
    if left_out:
        result.footer.append(Context(say("{count} gaps too.", count=Count(left_out, "more has", "more have"))))
    if complete:
        names = _list_names([name_of(coverage.workload) for coverage in complete], context)
        result.footer += [Divider(), Context(say("Fully ready: {names}.", names=names))]
    return result


def _list_names(names: Sequence[str], context: RenderContext) -> Fact:
    return listing(names, most=_MAX_NAMES_IN_CHAT if context.in_chat else len(names))


def _coverage_section(coverage: Coverage, stuck_workloads: StuckWorkloads, context: RenderContext) -> Section:
    readiness = say(
        "ready on {ready} of {count}", ready=coverage.ready, count=Count(coverage.eligible, "eligible node")
    )
    lines: list[Fact] = []
    for problem, gaps in groupby(coverage.gaps, key=lambda gap: gap.problem):
        if problem == "missing":
            lines.append(_missing_pods_line(list(gaps), context))
        else:
            lines += _gap_lines(list(gaps), stuck_workloads, context)
    return text(joined((titled(coverage.workload), readiness)), *map(bullet, lines))


def _missing_pods_line(gaps: Sequence[Gap], context: RenderContext) -> Fact:
    """A DaemonSet's pods are all missing for the same reason, so one line names all the nodes."""
    nodes = _list_names([gap.node for gap in gaps], context)
    return joined((say("No pod on {nodes}.", nodes=nodes), gaps[0].detail), " ")


def _gap_lines(gaps: Sequence[Gap], stuck_workloads: StuckWorkloads, context: RenderContext) -> Iterator[Fact]:
    """The gaps are all of one kind."""
    heading = _HEADINGS[gaps[0].problem]
    shown = gaps[:_MAX_GAPS_IN_CHAT] if context.in_chat else gaps
    for gap in shown:
        if gap.pod:
            line = say("{heading}: {pod} on {node}", heading=heading, pod=gap.pod.name, node=gap.node)
        else:
            line = say("{heading}: {node}", heading=heading, node=gap.node)
        yield joined((line, _detail(gap, stuck_workloads)), " – ")
    left_out = len(gaps) - len(shown)
    if left_out:
        yield say("{heading}: {count} more", heading=heading, count=left_out)


def _finding(gap: Gap, stuck_workloads: StuckWorkloads) -> Finding | None:
    """A Pending pod is diagnosed here rather than in the report, so that one that is not shown costs nothing."""
    if gap.problem != "pending" or gap.pod is None:
        return None
    return stuck_workloads.cause_of(gap.pod)


def _detail(gap: Gap, stuck_workloads: StuckWorkloads) -> Fact:
    finding = _finding(gap, stuck_workloads)
    return finding.summary if finding else gap.detail


class GapData(TypedDict):
    """Something that is wrong with a DaemonSet on one node."""

    problem: GapKind
    node: str
    pod: str | None
    cause: Annotated[Cause | None, means("Only for `pending`.")]
    keeper: Annotated[str | None, means("For `duplicate`, the pod to keep.")]
    detail: Prose


class CoverageData(NameData):
    kind: str
    eligible: Annotated[int, means("How many nodes should run a pod.")]
    ready: Annotated[int, means("How many of those run a ready one.")]
    problems: list[GapData]


class DaemonSetsData(TypedDict):
    daemonsets: list[CoverageData]


def data(coverages: Sequence[Coverage], stuck_workloads: StuckWorkloads, context: RenderContext) -> DaemonSetsData:
    return {"daemonsets": [_coverage_data(coverage, stuck_workloads, context) for coverage in coverages]}


def _coverage_data(coverage: Coverage, stuck_workloads: StuckWorkloads, context: RenderContext) -> CoverageData:
    return {
        "namespace": coverage.workload.namespace,
        "kind": coverage.workload.kind,
        "name": coverage.workload.name,
        "eligible": coverage.eligible,
        "ready": coverage.ready,
        "problems": [_gap_fields(gap, stuck_workloads, context) for gap in coverage.gaps],
    }


def csv_table(coverages: Sequence[Coverage], stuck_workloads: StuckWorkloads, context: RenderContext) -> CsvTable:
    """A row for each problem, and one for a DaemonSet that has none."""
    rows: list[list[Cell]] = []
    for coverage in coverages:
        daemon_set_cells: list[Cell] = [*coverage.workload, coverage.eligible, coverage.ready]
        for gap in coverage.gaps:
            rows.append(daemon_set_cells + as_cells(_gap_fields(gap, stuck_workloads, context)))
        if not coverage.gaps:
            rows.append(daemon_set_cells + [None for _ in _GAP_COLUMNS])
    return CsvTable(("namespace", "kind", "name", "eligible", "ready", *_GAP_COLUMNS), rows)


def _gap_fields(gap: Gap, stuck_workloads: StuckWorkloads, context: RenderContext) -> GapData:
    finding = _finding(gap, stuck_workloads)
    return {
        "problem": gap.problem,
        "node": gap.node,
        "pod": gap.pod.name if gap.pod else None,
        "cause": finding.cause if finding else None,
        "keeper": gap.keeper or None,
        "detail": plain(_detail(gap, stuck_workloads), context),
    }

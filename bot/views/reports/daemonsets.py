"""DaemonSet coverage."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.findings import Finding
from bot.model.text import Count, Fact, Strong, joined, listing, say
from bot.reports.daemonsets import Coverage, Gap
from bot.views.document import Context, Divider, Page, RenderContext, text
from bot.views.finding import name_of, titled
from bot.views.render.csv import Sheet
from bot.views.render.inline import bullet, plain

_HEADINGS = {
    "missing": "No pod",
    "pending": "Pending",
    "not-ready": "Running, but not ready",
    "keeps-failing": "Keeps failing",
    "failed": "Failed",
    "duplicate": "Duplicate",
    "node-gone": "On a node that is gone",
    "not-eligible": "On a node that is no longer eligible",
    "unknown": "In phase Unknown",
}
_MOST_SETS_IN_CHAT, _MOST_GAPS_IN_CHAT = 6, 3


def page(found: Sequence[Coverage], stuck_workloads: StuckWorkloads, context: RenderContext) -> Page:
    troubled = [each for each in found if each.gaps or each.ready < each.eligible]
    title = say(
        "{whole} of {count} fully ready", whole=len(found) - len(troubled), count=Count(len(found), "DaemonSet")
    )
    result = Page(title, [text(joined((Strong(title), context.cluster_label)))])
    shown = troubled[:_MOST_SETS_IN_CHAT] if context.in_chat else troubled
    for each in shown:
        heading = joined(
            (
                titled(each.workload),
                say("ready on {ready} of {count}", ready=each.ready, count=Count(each.eligible, "eligible node")),
            )
        )
        result.parts += [Divider(), text(heading, *map(bullet, _gap_lines(each, stuck_workloads, context)))]
    if len(shown) < len(troubled):
        result.footer.append(
            Context(say("{count} gaps too.", count=Count(len(troubled) - len(shown), "more has", "more have")))
        )
    if fine := [name_of(each.workload) for each in found if each not in troubled]:
        result.footer += [
            Divider(),
            Context(say("Fully ready: {names}.", names=listing(fine, 8 if context.in_chat else len(fine)))),
        ]
    return result


def _gap_lines(coverage: Coverage, stuck_workloads: StuckWorkloads, context: RenderContext) -> Iterator[Fact]:
    for trouble, group in groupby(coverage.gaps, key=lambda gap: gap.trouble):
        gaps = list(group)
        shown = gaps[:_MOST_GAPS_IN_CHAT] if context.in_chat else gaps
        if trouble == "missing":
            nodes = say(
                "No pod on {nodes}.", nodes=listing((gap.node for gap in gaps), 8 if context.in_chat else len(gaps))
            )
            yield joined((nodes, gaps[0].detail), " ")
            continue
        for gap in shown:
            where = say("{pod} on {node}", pod=gap.pod.name, node=gap.node) if gap.pod else gap.node
            yield joined(
                (say("{heading}: {where}", heading=_HEADINGS[trouble], where=where), _why(gap, stuck_workloads)), " – "
            )
        if len(shown) < len(gaps):
            yield say("{heading}: {count} more", heading=_HEADINGS[trouble], count=len(gaps) - len(shown))


def _finding(gap: Gap, stuck_workloads: StuckWorkloads) -> Finding | None:
    return stuck_workloads.diagnosis_of(gap.pod).finding if gap.trouble == "pending" and gap.pod else None


def _why(gap: Gap, stuck_workloads: StuckWorkloads) -> Fact:
    finding = _finding(gap, stuck_workloads)
    return finding.summary if finding else gap.detail


def _fields(gap: Gap, stuck_workloads: StuckWorkloads, context: RenderContext) -> dict[str, Any]:
    finding = _finding(gap, stuck_workloads)
    return {
        "problem": gap.trouble,
        "node": gap.node,
        "pod": gap.pod and gap.pod.name,
        "cause": finding and finding.cause,
        "keeper": gap.keeper or None,
        "detail": plain(_why(gap, stuck_workloads), context),
    }


def data(found: Sequence[Coverage], stuck_workloads: StuckWorkloads, context: RenderContext) -> dict[str, Any]:
    return {
        "daemonsets": [
            {
                **each.workload._asdict(),
                "eligible": each.eligible,
                "ready": each.ready,
                "problems": [_fields(gap, stuck_workloads, context) for gap in each.gaps],
            }
            for each in found
        ]
    }


def sheet(found: Sequence[Coverage], stuck_workloads: StuckWorkloads, context: RenderContext) -> Sheet:
    """A row for each problem, and one for a DaemonSet that has none."""
    rows: Iterator[list[Any]] = (
        [*each.workload, each.eligible, each.ready, *cells]
        for each in found
        for cells in [list(_fields(gap, stuck_workloads, context).values()) for gap in each.gaps] or [[None] * 6]
    )
    return Sheet(
        ("namespace", "kind", "name", "eligible", "ready", "problem", "node", "pod", "cause", "keeper", "detail"), rows
    )

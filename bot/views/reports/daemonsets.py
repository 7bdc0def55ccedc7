"""DaemonSet coverage."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from bot.diagnosis.stuck_workloads import Survey
from bot.model.findings import Finding
from bot.model.text import Count, Fact, Strong, joined, listing, say
from bot.reports.daemonsets import Coverage, Gap
from bot.views.document import Divider, Note, Page, Reader, text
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


def page(found: Sequence[Coverage], survey: Survey, reader: Reader) -> Page:
    troubled = [each for each in found if each.gaps or each.ready < each.eligible]
    title = say(
        "{whole} of {count} fully ready", whole=len(found) - len(troubled), count=Count(len(found), "DaemonSet")
    )
    result = Page(title, [text(joined((Strong(title), reader.cluster_label)))])
    shown = troubled[:_MOST_SETS_IN_CHAT] if reader.in_chat else troubled
    for each in shown:
        heading = joined(
            (
                titled(each.workload),
                say("ready on {ready} of {count}", ready=each.ready, count=Count(each.eligible, "eligible node")),
            )
        )
        result.parts += [Divider(), text(heading, *map(bullet, _gap_lines(each, survey, reader)))]
    if len(shown) < len(troubled):
        result.footer.append(
            Note(say("{count} gaps too.", count=Count(len(troubled) - len(shown), "more has", "more have")))
        )
    if fine := [name_of(each.workload) for each in found if each not in troubled]:
        result.footer += [
            Divider(),
            Note(say("Fully ready: {names}.", names=listing(fine, 8 if reader.in_chat else len(fine)))),
        ]
    return result


def _gap_lines(coverage: Coverage, survey: Survey, reader: Reader) -> Iterator[Fact]:
    for trouble, group in groupby(coverage.gaps, key=lambda gap: gap.trouble):
        gaps = list(group)
        shown = gaps[:_MOST_GAPS_IN_CHAT] if reader.in_chat else gaps
        if trouble == "missing":
            nodes = say(
                "No pod on {nodes}.", nodes=listing((gap.node for gap in gaps), 8 if reader.in_chat else len(gaps))
            )
            yield joined((nodes, gaps[0].detail), " ")
            continue
        for gap in shown:
            where = say("{pod} on {node}", pod=gap.pod.name, node=gap.node) if gap.pod else gap.node
            yield joined((say("{heading}: {where}", heading=_HEADINGS[trouble], where=where), _why(gap, survey)), " – ")
        if len(shown) < len(gaps):
            yield say("{heading}: {count} more", heading=_HEADINGS[trouble], count=len(gaps) - len(shown))


def _finding(gap: Gap, survey: Survey) -> Finding | None:
    return survey.diagnosis_of(gap.pod).finding if gap.trouble == "pending" and gap.pod else None


def _why(gap: Gap, survey: Survey) -> Fact:
    finding = _finding(gap, survey)
    return finding.summary if finding else gap.detail


def _fields(gap: Gap, survey: Survey, reader: Reader) -> dict[str, Any]:
    finding = _finding(gap, survey)
    return {
        "problem": gap.trouble,
        "node": gap.node,
        "pod": gap.pod and gap.pod.name,
        "cause": finding and finding.cause,
        "keeper": gap.keeper or None,
        "detail": plain(_why(gap, survey), reader),
    }


def data(found: Sequence[Coverage], survey: Survey, reader: Reader) -> dict[str, Any]:
    return {
        "daemonsets": [
            {
                **each.workload._asdict(),
                "eligible": each.eligible,
                "ready": each.ready,
                "problems": [_fields(gap, survey, reader) for gap in each.gaps],
            }
            for each in found
        ]
    }


def sheet(found: Sequence[Coverage], survey: Survey, reader: Reader) -> Sheet:
    """A row for each problem, and one for a DaemonSet that has none."""
    rows: Iterator[list[Any]] = (
        [*each.workload, each.eligible, each.ready, *cells]
        for each in found
        for cells in [list(_fields(gap, survey, reader).values()) for gap in each.gaps] or [[None] * 6]
    )
    return Sheet(
        ("namespace", "kind", "name", "eligible", "ready", "problem", "node", "pod", "cause", "keeper", "detail"), rows
    )

"""The answer to `fit`."""

from collections.abc import Iterator, Sequence
from typing import Any

from bot.model.text import Count, joined, say
from bot.reports.fit import Fit
from bot.views.document import Context, Divider, Page, Part, RenderContext, text
from bot.views.finding import explanation_parts, not_checked, runbook, titled
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports.finding_json import finding_data, with_changes


def page(fits: Sequence[Fit], autoscaled: bool, context: RenderContext) -> Page:
    result = Page("fit")
    for fit in fits:
        result.parts += _workload_parts(fit, context)
        result.parts.append(Divider())
    if autoscaled:
        growth = "This cluster seems to have an autoscaler, which may add more."
    else:
        growth = "An autoscaler, if there is one, may add more."
    caveat = say("Judged on today's nodes, and without what admission webhooks would add. {growth}", growth=growth)
    result.footer.append(Context(caveat))
    return result


def _workload_parts(fit: Fit, context: RenderContext) -> Iterator[Part]:
    verdict = say(
        "{outcome}: {placed} of {wanted} would schedule",
        outcome="would stick" if fit.finding else "fits",
        placed=fit.placed,
        wanted=Count(fit.wanted, "pod"),
    )
    heading = joined((titled(fit.workload), verdict))
    if fit.finding:
        explanation = fit.finding.explanation(fit.wanted - fit.placed)
        yield from explanation_parts(explanation, context, with_instructions=1, heading=[heading])
        if fit.finding.other_nodes:
            yield Context(fit.finding.other_nodes)
        if link := runbook(fit.finding.cause, fit.workload, context):
            yield Context(link)
    else:
        yield text(heading)
    for note in fit.notes:
        yield Context(note)
    if fit.unchecked:
        yield not_checked(fit.unchecked)


def data(fits: Sequence[Fit], autoscaled: bool, context: RenderContext) -> dict[str, Any]:
    return {"autoscaler_likely": autoscaled, "workloads": [_workload_data(fit, context) for fit in fits]}


def _workload_data(fit: Fit, context: RenderContext) -> dict[str, Any]:
    why = None
    if fit.finding:
        why = finding_data(fit.finding, context)
        if fit.pod:
            why = with_changes(why, fit.finding, fit.pod)
    return {
        "namespace": fit.workload.namespace,
        "workload": fit.workload.label,
        "fits": fit.finding is None,
        "replicas": fit.wanted,
        "placed": fit.placed,
        "notes": [plain(note, context) for note in fit.notes],
        "unchecked": [plain(phrase, context) for phrase in fit.unchecked],
        "why": why,
    }


def csv_table(fits: Sequence[Fit], context: RenderContext) -> CsvTable:
    rows = []
    for fit in fits:
        row: list[Cell] = [fit.workload.namespace, fit.workload.label, fit.wanted, fit.placed]
        if fit.finding:
            row += [fit.finding.cause, plain(fit.finding.summary, context)]
        else:
            row += [None, None]
        rows.append(row)
    return CsvTable(("namespace", "workload", "replicas", "placed", "cause", "summary"), rows)

"""The answer to `fit`, as JSON data and as CSV."""

from collections.abc import Sequence
from typing import Any

from bot.reports.fit.verdicts import AutoscalerMaximum, Fit, ManifestFit, PoolNodes, SharedFix, StalledUpdate
from bot.views.document import RenderContext
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports.finding_json import finding_data, with_changes


def data(manifest: ManifestFit, context: RenderContext) -> dict[str, Any]:
    return {
        "autoscaler_likely": manifest.may_autoscale,
        "workloads": [_workload_data(fit, context) for fit in manifest.workloads],
        "new_nodes": _nodes_data(manifest.new_nodes),
        "shared_fix": manifest.shared_fix and _shared_fix_data(manifest.shared_fix, context),
        "not_judged": [unjudged._asdict() for unjudged in manifest.not_judged],
    }


def _workload_data(fit: Fit, context: RenderContext) -> dict[str, Any]:
    why = None
    if fit.finding:
        why = finding_data(fit.finding, context)
        if fit.pod:
            why = with_changes(why, fit.finding, fit.pod)
    return {
        "namespace": fit.workload.namespace,
        "workload": fit.workload.label,
        "fits": None if fit.placed is None else fit.finding is None,
        "replicas": fit.wanted,
        "placed": fit.placed,
        "stall": fit.stall and _stall_data(fit.stall),
        "new_nodes": _nodes_data(fit.new_nodes),
        "more_replicas": fit.spare and {"count": fit.spare.replicas, "at_least": fit.spare.at_least},
        "hpa": fit.maximum and _maximum_data(fit.maximum),
        "warnings": [plain(warning, context) for warning in fit.warnings],
        "notes": [plain(note, context) for note in fit.notes],
        "unchecked": [plain(phrase, context) for phrase in fit.unchecked],
        "why": why,
    }


def _shared_fix_data(shared: SharedFix, context: RenderContext) -> dict[str, Any]:
    advice = shared.fix.advice
    return {
        "text": plain(advice.text, context),
        "commands": [list(command.argv) for command in advice.commands],
        "changes": [entry for change in shared.fix.changes for entry in change.as_json(None)],
        "serves": [{"namespace": each.namespace, "workload": each.label} for each in shared.serves],
    }


def _stall_data(stall: StalledUpdate) -> dict[str, Any]:
    return {"updated": stall.updated, "old": stall.old, "end_state_fits": stall.end_fits}


def _maximum_data(maximum: AutoscalerMaximum) -> dict[str, Any]:
    return {
        "name": maximum.name,
        "max_replicas": maximum.replicas,
        "placed": maximum.placed,
        "fits": maximum.fits,
        "new_nodes": _nodes_data(maximum.new_nodes),
    }


def _nodes_data(by_pool: Sequence[PoolNodes]) -> list[dict[str, Any]]:
    return [{"pool": each.pool, "count": each.nodes} for each in by_pool]


def csv_table(manifest: ManifestFit, context: RenderContext) -> CsvTable:
    rows = []
    for fit in manifest.workloads:
        row: list[Cell] = [fit.workload.namespace, fit.workload.label, fit.wanted, fit.placed]
        if fit.finding:
            row += [fit.finding.cause, plain(fit.finding.summary, context)]
        else:
            row += [None, None]
        rows.append(row)
    return CsvTable(("namespace", "workload", "replicas", "placed", "cause", "summary"), rows)

"""The answers to `what-if scale` and `what-if resize`, as JSON data and as CSV."""

from collections.abc import Sequence
from typing import Any

from bot.model.findings import Finding
from bot.model.quantity import in_base_units, parse
from bot.model.text import Fact
from bot.reports.what_if.prospect import Prospect
from bot.reports.what_if.resize import ResizeProspect
from bot.reports.what_if.scale import ScaleProspect
from bot.views.document import RenderContext
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports.finding_json import finding_data, with_changes
from bot.views.reports.prospects import resize_verdict, scale_verdict

_COLUMNS = ("namespace", "workload", "fits", "replicas", "placed", "cause", "summary")


def scale_data(scale: ScaleProspect, context: RenderContext) -> dict[str, Any]:
    return _data(scale.prospect, scale_verdict(scale), context) | {
        "replicas_now": scale.now,
        "most": {"replicas": scale.most, "at_least": scale.is_at_least and scale.most >= scale.prospect.replicas},
        "beyond": _finding_data(scale.beyond, context),
        "hpa": scale.owner_of_count and plain(scale.owner_of_count, context),
    }


def resize_data(resize: ResizeProspect, readings: Sequence[str], context: RenderContext) -> dict[str, Any]:
    data = _data(resize.prospect, resize_verdict(resize), context)
    return data | {
        "notes": [*readings, *data["notes"]],
        "container": resize.container,
        "requests": {resource: _asked(resize, resource) for resource in resize.asked},
        "most": {resource: amount and in_base_units(resource, amount) for resource, amount in resize.most},
        "beyond": _finding_data(resize.beyond, context),
    }


def _data(prospect: Prospect, verdict: Fact, context: RenderContext) -> dict[str, Any]:
    advice = prospect.change.advice if prospect.change else None
    return {
        "namespace": prospect.workload.namespace,
        "workload": prospect.workload.label,
        "fits": prospect.would_run,
        "summary": plain(verdict, context),
        "replicas": prospect.replicas,
        "placed": prospect.running,
        "why": _finding_data(prospect.obstacle, context),
        "warnings": [plain(doubt, context) for doubt in prospect.doubts],
        "new_nodes": [{"pool": each.pool, "count": each.nodes} for each in prospect.new_nodes],
        "preempted": [{"namespace": pod.namespace, "name": pod.name} for pod in prospect.preempted],
        "commands": [command.argv for command in advice.commands] if advice else [],
        "yaml": (advice.yaml or None) if advice else None,
        "notes": [plain(note, context) for note in (*(advice.costs if advice else ()), *prospect.notes)],
        "unchecked": [plain(phrase, context) for phrase in prospect.unchecked],
    }


def _finding_data(finding: Finding | None, context: RenderContext) -> dict[str, Any] | None:
    return with_changes(finding_data(finding, context), finding, None) if finding else None


def _asked(resize: ResizeProspect, resource: str) -> float | None:
    quantity = resize.asked.get(resource)
    return in_base_units(resource, parse(resource, quantity)) if quantity else None


def scale_table(scale: ScaleProspect, context: RenderContext) -> CsvTable:
    return CsvTable((*_COLUMNS, "most"), [[*_cells(scale.prospect, scale_verdict(scale), context), scale.most]])


def resize_table(resize: ResizeProspect, context: RenderContext) -> CsvTable:
    shared = _cells(resize.prospect, resize_verdict(resize), context)
    rows = [
        [*shared, resize.container, resource, _asked(resize, resource), amount and in_base_units(resource, amount)]
        for resource, amount in resize.most
    ]
    return CsvTable((*_COLUMNS, "container", "resource", "request", "most"), rows)


def _cells(prospect: Prospect, verdict: Fact, context: RenderContext) -> list[Cell]:
    workload = prospect.workload
    fits = None if prospect.would_run is None else str(prospect.would_run).lower()
    cause = prospect.obstacle.cause if prospect.obstacle else None
    return [
        workload.namespace,
        workload.label,
        fits,
        prospect.replicas,
        prospect.running,
        cause,
        plain(verdict, context),
    ]

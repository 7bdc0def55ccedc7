"""The answers to `what-if scale` and `what-if resize`, as JSON data and as CSV."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from bot.model.findings import Finding
from bot.model.json_fields import means
from bot.model.quantity import in_base_units, parse
from bot.model.text import Fact
from bot.reports.what_if.prospect import Prospect
from bot.reports.what_if.resize import ResizeProspect
from bot.reports.what_if.scale import ScaleProspect
from bot.views.document import RenderContext
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports.finding_json import FindingData, finding_data, with_changes
from bot.views.reports.prospects import resize_verdict, scale_verdict
from bot.views.reports.shared_data import (
    Argv,
    InBaseUnits,
    NameData,
    NewNodesData,
    Prose,
    UncheckedData,
    WorkloadData,
    new_nodes_data,
    pods_data,
    workload_data,
)

_COLUMNS = ("namespace", "workload", "fits", "replicas", "placed", "cause", "summary")


class ProspectData(WorkloadData):
    fits: Annotated[bool | None, means("Null for `Not sure`, whose reasons are in `warnings`.")]
    summary: Annotated[Prose, means("The first line of the answer, as prose.")]
    replicas: Annotated[int, means("Those that were asked about.")]
    placed: Annotated[int, means("Those that would run.")]
    why: Annotated[FindingData | None, means("What stops the rest.")]
    warnings: list[Prose]
    new_nodes: list[NewNodesData]
    preempted: Annotated[list[NameData], means("The pods that would be preempted.")]
    commands: Annotated[list[Argv], means("How to make the change.")]
    yaml: Annotated[str | None, means("What to change where a tool manages the workload.")]
    notes: list[Prose]
    unchecked: UncheckedData


class MostReplicasData(TypedDict):
    replicas: int
    at_least: Annotated[bool, means("Counting stopped there.")]


class ScaleData(ProspectData):
    replicas_now: int
    most: Annotated[MostReplicasData, means("The most that would run on today's nodes.")]
    beyond: Annotated[FindingData | None, means("What stops more than the most.")]
    hpa: Annotated[Prose | None, means("Null unless an autoscaler would put the count back.")]


class ResizeData(ProspectData):
    container: str
    requests: Annotated[dict[str, InBaseUnits | None], means("Those that were asked about, by resource.")]
    most: Annotated[
        dict[str, InBaseUnits | None],
        means("The most that fits on today's nodes, by resource. Null if no amount would do."),
    ]
    beyond: Annotated[FindingData | None, means("What stops more than the most.")]


def scale_data(scale: ScaleProspect, context: RenderContext) -> ScaleData:
    return {
        **_data(scale.prospect, scale_verdict(scale), context),
        "replicas_now": scale.now,
        "most": {"replicas": scale.most, "at_least": scale.is_at_least and scale.most >= scale.prospect.replicas},
        "beyond": _finding_data(scale.beyond, context),
        "hpa": plain(scale.owner_of_count, context) if scale.owner_of_count else None,
    }


def resize_data(resize: ResizeProspect, readings: Sequence[str], context: RenderContext) -> ResizeData:
    data = _data(resize.prospect, resize_verdict(resize), context)
    return {
        **data,
        "notes": [*readings, *data["notes"]],
        "container": resize.container,
        "requests": {resource: _asked(resize, resource) for resource in resize.asked},
        "most": {resource: amount and in_base_units(resource, amount) for resource, amount in resize.most},
        "beyond": _finding_data(resize.beyond, context),
    }


def _data(prospect: Prospect, verdict: Fact, context: RenderContext) -> ProspectData:
    advice = prospect.change.advice if prospect.change else None
    return {
        **workload_data(prospect.workload),
        "fits": prospect.would_run,
        "summary": plain(verdict, context),
        "replicas": prospect.replicas,
        "placed": prospect.running,
        "why": _finding_data(prospect.obstacle, context),
        "warnings": [plain(doubt, context) for doubt in prospect.doubts],
        "new_nodes": new_nodes_data(prospect.new_nodes),
        "preempted": pods_data(prospect.preempted),
        "commands": [command.argv for command in advice.commands] if advice else [],
        "yaml": (advice.yaml or None) if advice else None,
        "notes": [plain(note, context) for note in (*(advice.costs if advice else ()), *prospect.notes)],
        "unchecked": [plain(phrase, context) for phrase in prospect.unchecked],
    }


def _finding_data(finding: Finding | None, context: RenderContext) -> FindingData | None:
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

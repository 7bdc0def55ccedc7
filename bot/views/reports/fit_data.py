"""The answer to `fit`, as JSON data and as CSV."""

from typing import Annotated, TypedDict

from bot.model.json_fields import ChangeData, means
from bot.model.pod_makers import NotJudged
from bot.reports.fit.verdicts import AutoscalerMaximum, Fit, ManifestFit, SharedFix, StalledUpdate
from bot.views.document import RenderContext
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports.finding_json import FindingData, finding_data, with_changes
from bot.views.reports.shared_data import (
    Argv,
    NewNodesData,
    Prose,
    UncheckedData,
    WorkloadData,
    new_nodes_data,
    workload_data,
)


class StallData(TypedDict):
    """An update that would stall with old pods left."""

    updated: int
    old: int
    end_state_fits: Annotated[
        bool | None, means("All new pods would run if the old went first. Null if room was not judged.")
    ]


class SpareData(TypedDict):
    count: int
    at_least: Annotated[bool, means("Counting stopped there.")]


class HpaData(TypedDict):
    """The workload at the maximum of its HorizontalPodAutoscaler."""

    name: str
    max_replicas: int
    placed: int
    fits: Annotated[bool | None, means("Null if counting stopped first.")]
    new_nodes: Annotated[list[NewNodesData], means("Beyond those that the manifest takes.")]


class WorkloadFitData(WorkloadData):
    fits: Annotated[bool | None, means("Null if room was not judged.")]
    replicas: int
    placed: Annotated[int | None, means("Null if room was not judged.")]
    stall: StallData | None
    new_nodes: Annotated[list[NewNodesData], means("Those that its pods would use, perhaps beside others' pods.")]
    more_replicas: Annotated[SpareData | None, means("How many more would fit.")]
    hpa: HpaData | None
    warnings: Annotated[list[Prose], means("What may keep it from running even if it fits.")]
    notes: list[Prose]
    unchecked: UncheckedData
    why: Annotated[FindingData | None, means("Null unless it would stick.")]


class SharedFixData(TypedDict):
    """One fix for several workloads that would stick."""

    text: Prose
    commands: Annotated[list[Argv], means("To run in order.")]
    changes: list[ChangeData]
    serves: list[WorkloadData]


class NotJudgedData(TypedDict):
    """An object whose pods were not simulated."""

    api_version: str
    kind: str
    namespace: Annotated[str, means("Empty if it names none.")]
    name: str
    reason: Prose


class FitData(TypedDict):
    autoscaler_likely: Annotated[bool, means("The cluster shows signs of an autoscaler.")]
    workloads: list[WorkloadFitData]
    new_nodes: Annotated[list[NewNodesData], means("For the whole manifest.")]
    shared_fix: SharedFixData | None
    not_judged: list[NotJudgedData]


def data(manifest: ManifestFit, context: RenderContext) -> FitData:
    return {
        "autoscaler_likely": manifest.may_autoscale,
        "workloads": [_fit_data(fit, context) for fit in manifest.workloads],
        "new_nodes": new_nodes_data(manifest.new_nodes),
        "shared_fix": manifest.shared_fix and _shared_fix_data(manifest.shared_fix, context),
        "not_judged": [_not_judged_data(unjudged) for unjudged in manifest.not_judged],
    }


def _fit_data(fit: Fit, context: RenderContext) -> WorkloadFitData:
    why = None
    if fit.finding:
        why = finding_data(fit.finding, context)
        if fit.pod:
            why = with_changes(why, fit.finding, fit.pod)
    return {
        **workload_data(fit.workload),
        "fits": None if fit.placed is None else fit.finding is None,
        "replicas": fit.wanted,
        "placed": fit.placed,
        "stall": fit.stall and _stall_data(fit.stall),
        "new_nodes": new_nodes_data(fit.new_nodes),
        "more_replicas": {"count": fit.spare.replicas, "at_least": fit.spare.at_least} if fit.spare else None,
        "hpa": fit.maximum and _maximum_data(fit.maximum),
        "warnings": [plain(warning, context) for warning in fit.warnings],
        "notes": [plain(note, context) for note in fit.notes],
        "unchecked": [plain(phrase, context) for phrase in fit.unchecked],
        "why": why,
    }


def _shared_fix_data(shared: SharedFix, context: RenderContext) -> SharedFixData:
    advice = shared.fix.advice
    return {
        "text": plain(advice.text, context),
        "commands": [list(command.argv) for command in advice.commands],
        "changes": [entry for change in shared.fix.changes for entry in change.as_json(None)],
        "serves": [workload_data(each) for each in shared.serves],
    }


def _stall_data(stall: StalledUpdate) -> StallData:
    return {"updated": stall.updated, "old": stall.old, "end_state_fits": stall.end_fits}


def _maximum_data(maximum: AutoscalerMaximum) -> HpaData:
    return {
        "name": maximum.name,
        "max_replicas": maximum.replicas,
        "placed": maximum.placed,
        "fits": maximum.fits,
        "new_nodes": new_nodes_data(maximum.new_nodes),
    }


def _not_judged_data(unjudged: NotJudged) -> NotJudgedData:
    api_version, kind, namespace, name, reason = unjudged
    return {"api_version": api_version, "kind": kind, "namespace": namespace, "name": name, "reason": reason}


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

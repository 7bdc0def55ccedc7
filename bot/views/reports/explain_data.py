"""The answer to `explain` as JSON data and as CSV: a row for each pod."""

from collections.abc import Sequence
from typing import Any

from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.text import capitalised
from bot.views.document import RenderContext
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports.finding_json import finding_data, with_changes


def data(workloads: Sequence[StuckWorkload], context: RenderContext) -> dict[str, Any]:
    pods = []
    uncreated = []
    for stuck in workloads:
        workload_fields = {"namespace": stuck.workload.namespace, "workload": stuck.workload.label}
        for diagnosis in stuck.diagnoses:
            shared = finding_data(diagnosis.finding, context)
            if not diagnosis.pods:
                uncreated.append(
                    workload_fields | {"count": diagnosis.size} | with_changes(shared, diagnosis.finding, None)
                )
            for pod in diagnosis.pods:
                pod_fields = {"name": pod.name, "created": pod.created}
                pods.append(workload_fields | pod_fields | with_changes(shared, diagnosis.finding, pod))
    return {"pods": pods, "uncreated": uncreated}


def csv_table(workloads: Sequence[StuckWorkload], context: RenderContext) -> CsvTable:
    """A row for each stuck pod. Pods that were never created have no names, so they share a row."""
    rows: list[list[Cell]] = []
    for stuck in workloads:
        for diagnosis in stuck.diagnoses:
            cells = _diagnosis_cells(diagnosis, context)
            pod_names = [pod.name for pod in diagnosis.pods]
            for pod_name in pod_names or [""]:
                rows.append([stuck.workload.namespace, stuck.workload.label, pod_name, *cells])
    return CsvTable(("namespace", "workload", "pod", "cause", "summary", "fix", "verified"), rows)


def _diagnosis_cells(diagnosis: Diagnosis, context: RenderContext) -> list[Cell]:
    finding = diagnosis.finding
    summary = plain(finding.summary, context)
    if not finding.fixes:
        return [finding.cause, summary, "", False]
    best = finding.fixes[0].advice
    return [finding.cause, summary, plain(capitalised(best.text), context), best.verified]

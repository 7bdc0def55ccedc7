"""The answer to `explain` as JSON data and as CSV: a row for each pod."""

from collections.abc import Sequence
from datetime import datetime
from itertools import zip_longest
from typing import Annotated, TypedDict

from msgspec import Meta

from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.states.not_ready import NotReady
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.causes import Cause
from bot.model.impact import IMPACT_LABELS
from bot.model.json_fields import means
from bot.model.text import capitalised
from bot.views.document import RenderContext
from bot.views.finding import name_of
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports import not_ready
from bot.views.reports.finding_json import FindingData, finding_data, with_changes
from bot.views.reports.shared_data import WorkloadData, workload_data

_MOST_FOR_AGENTS = 10  # finding fixes is slow


class StuckPodData(WorkloadData, FindingData):
    name: str
    created: Annotated[datetime, Meta(tz=True)] | None


class UncreatedData(WorkloadData, FindingData):
    count: int


class ExplainData(TypedDict):
    pods: Annotated[list[StuckPodData], means("Each stuck pod.")]
    uncreated: Annotated[list[UncreatedData], means("Pods that are missing, and queued work that has no pods yet.")]
    not_ready: Annotated[list[not_ready.NotReadyData], means("Workloads whose pods run but are not ready.")]


def data(workloads: Sequence[StuckWorkload], short: Sequence[NotReady], context: RenderContext) -> ExplainData:
    pods: list[StuckPodData] = []
    uncreated: list[UncreatedData] = []
    for stuck in workloads:
        workload = workload_data(stuck.workload)
        for diagnosis in stuck.diagnoses:
            finding = diagnosis.finding
            shared = finding_data(finding, context)
            if not diagnosis.pods:
                uncreated.append({**workload, "count": diagnosis.size, **with_changes(shared, finding, None)})
            for pod in diagnosis.pods:
                pods.append(
                    {**workload, "name": pod.name, "created": pod.created, **with_changes(shared, finding, pod)}
                )
    return {"pods": pods, "uncreated": uncreated, "not_ready": not_ready.data(short, context)}


def by_cause(workloads: Sequence[StuckWorkload]) -> dict[Cause, list[StuckWorkload]]:
    found: dict[Cause, list[StuckWorkload]] = {}
    for stuck in workloads:
        found.setdefault(stuck.quick.lead.cause, []).append(stuck)
    return found


def by_workload(
    workloads: Sequence[StuckWorkload], short: Sequence[NotReady], context: RenderContext
) -> tuple[dict[str, object], int]:
    """The short form, for agents, and how many workloads have no row. The worst of each cause come first."""
    groups = by_cause(workloads)
    in_turn = [stuck for turn in zip_longest(*groups.values()) for stuck in turn if stuck]
    rows = []
    for stuck in in_turn[:_MOST_FOR_AGENTS]:
        counts = {
            "impact": IMPACT_LABELS[stuck.impact],
            "ready": stuck.replicas.ready,
            "wanted": stuck.replicas.desired,
        }
        for finding, _, size in stuck.distinct:
            rows.append({**workload_data(stuck.workload), **counts, "count": size, **finding_data(finding, context)})
    causes = {
        cause: {
            "workloads": len(alike),
            "pods": sum(stuck.replicas.stuck for stuck in alike),
            "such_as": name_of(alike[0].workload),
        }
        for cause, alike in groups.items()
    }
    data: dict[str, object] = {"by_cause": causes, "workloads": rows, "not_ready": not_ready.data(short, context)}
    return data, len(in_turn[_MOST_FOR_AGENTS:])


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

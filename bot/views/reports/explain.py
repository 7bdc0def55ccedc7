"""The answer to `explain` and `/why-pending`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bot.diagnosis.diagnose import Diagnosis
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.causes import Cause
from bot.model.findings import NodeVerdict
from bot.model.nodes import Node
from bot.model.quantity import CPU, MEMORY, PODS, show
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Fact, Since, Strong, joined, listing, say
from bot.views.document import Action, Actions, Context, Divider, Page, Part, RenderContext, Section, Table, text
from bot.views.finding import (
    ANSWER,
    BRIEF,
    EVERYTHING,
    Depth,
    explanation_parts,
    name_of,
    not_checked,
    replicas_line,
    target_of,
    titled,
)
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import bullet, capitalised, plain
from bot.views.reports.finding_json import finding_data, with_changes

# These limits apply only in chat. A terminal shows every workload in full, and every node.
_MAX_WORKLOADS_IN_FULL = 4
_MAX_WORKLOADS_IN_ONE_LINE = 7
_MAX_NODE_VERDICTS = 15


class _WorkloadLayout(NamedTuple):
    """How much to say about each workload."""

    depth: Depth
    max_diagnoses: int | None  # None shows them all
    max_nearest_nodes: int
    with_unchecked: bool
    with_details: bool


def page(
    workloads: Sequence[StuckWorkload], snapshot: Snapshot, context: RenderContext, *, details: bool = False
) -> Page:
    if len(workloads) == 1:
        return _page_for_one(workloads[0], snapshot, context, details=details)

    title = say(
        "{workloads} stuck ({pods})",
        workloads=Count(len(workloads), "workload is", "workloads are"),
        pods=Count(sum(stuck.replicas.stuck for stuck in workloads), "pod"),
    )
    result = Page(title, [text(joined((Strong(title), context.cluster_label)))])

    in_full = workloads[:_MAX_WORKLOADS_IN_FULL] if context.in_chat else workloads
    layout = _layout(context, details=details, short_of_space=context.in_chat)
    for stuck in in_full:
        result.parts.append(Divider())
        result.parts += _workload_parts(stuck, snapshot, context, layout=layout, cluster_label=None)

    rest = workloads[len(in_full) :]
    in_one_line = rest[:_MAX_WORKLOADS_IN_ONE_LINE]
    if in_one_line:
        result.parts += [Divider(), Section([_workload_line(stuck) for stuck in in_one_line])]
    left_out = rest[_MAX_WORKLOADS_IN_ONE_LINE:]
    if left_out:
        result.footer.append(_left_out_note(left_out, workloads, context))
    return result


def _page_for_one(stuck: StuckWorkload, snapshot: Snapshot, context: RenderContext, *, details: bool) -> Page:
    title = say("{name} is stuck", name=name_of(stuck.workload))
    layout = _layout(context, details=details, short_of_space=False)
    parts = _workload_parts(stuck, snapshot, context, layout=layout, cluster_label=context.cluster_label)
    return Page(title, list(parts))


def _layout(context: RenderContext, *, details: bool, short_of_space: bool) -> _WorkloadLayout:
    if short_of_space:
        layout = _WorkloadLayout(BRIEF, max_diagnoses=1, max_nearest_nodes=1, with_unchecked=False, with_details=False)
    else:
        layout = _WorkloadLayout(ANSWER, max_diagnoses=3, max_nearest_nodes=3, with_unchecked=True, with_details=False)
    if details:
        layout = layout._replace(depth=EVERYTHING, with_details=True)
    if details and not context.in_chat:
        layout = layout._replace(max_diagnoses=None)
    return layout


def _workload_line(stuck: StuckWorkload) -> Fact:
    line = say(
        "{name} ({pods}): {summary}",
        name=Strong(name_of(stuck.workload)),
        pods=Count(stuck.replicas.stuck, "pod"),
        summary=stuck.distinct[0].finding.summary,
    )
    return bullet(line)


def _left_out_note(
    left_out: Sequence[StuckWorkload], workloads: Sequence[StuckWorkload], context: RenderContext
) -> Context:
    example = left_out[0].workload
    namespaces = {stuck.workload.namespace for stuck in workloads}
    narrower_target = example.namespace if len(namespaces) > 1 else name_of(example)
    note = say(
        "{count} not shown: {names}. Ask about fewer: {command}",
        count=Count(len(left_out), "more workload"),
        names=listing((name_of(stuck.workload) for stuck in left_out), most=5),
        command=Code(f"{context.command} {narrower_target}"),
    )
    return Context(note)


def _workload_parts(
    stuck: StuckWorkload,
    snapshot: Snapshot,
    context: RenderContext,
    *,
    layout: _WorkloadLayout,
    cluster_label: str | None,
) -> Iterator[Part]:
    waited = Since(stuck.since) if stuck.since else None
    heading = [joined((titled(stuck.workload), cluster_label)), replicas_line(stuck.replicas, waited)]
    shown = stuck.distinct[: layout.max_diagnoses]
    for diagnosis in shown:
        finding = diagnosis.finding
        yield from explanation_parts(
            finding.explanation(diagnosis.size),
            context,
            depth=layout.depth,
            heading=heading,
            with_pod_count=len(stuck.distinct) > 1,
        )
        heading = []  # only the first diagnosis has it
        if layout.with_details:
            yield from _details(diagnosis, context)
        else:
            yield from _nearest_nodes(diagnosis, snapshot, context, max_nodes=layout.max_nearest_nodes)
        if finding.unchecked and layout.with_unchecked:
            yield not_checked(finding.unchecked)

    not_shown = stuck.distinct[len(shown) :]
    if not_shown:
        yield _other_causes_note(not_shown)
    if context.in_chat and not layout.with_details:
        yield Actions([("Details", Action.ASK_DETAILS, f"explain {target_of(stuck.workload)} --details")])


def _other_causes_note(diagnoses: Sequence[Diagnosis]) -> Context:
    pods = Count(sum(diagnosis.size for diagnosis in diagnoses), "more pod is", "more pods are")
    causes = dict.fromkeys(diagnosis.finding.cause.gist for diagnosis in diagnoses)
    return Context(say("{pods} stuck too: {causes}.", pods=pods, causes=listing(causes)))


def _nearest_nodes(diagnosis: Diagnosis, snapshot: Snapshot, context: RenderContext, *, max_nodes: int) -> list[Part]:
    """What is free on the nodes where the pod came nearest to fitting."""
    nodes = []
    for name in diagnosis.finding.nearest[:max_nodes]:
        node = snapshot.node(name)
        if node:
            nodes.append(node)
    if not nodes:
        return []

    resources = _resources_to_compare(diagnosis)
    if context.in_chat:  # a table would wrap on a phone
        return [_free_on_node(node, resources, snapshot) for node in nodes]

    requests = diagnosis.pods[0].requests
    rows = [["pod asks", *(show(resource, requests.get(resource, 0)) for resource in resources)]]
    for node in nodes:
        rows.append([node.name, *(_free_of_allocatable(node, resource, snapshot) for resource in resources)])
    return [Table(["free", *resources], rows, numeric=frozenset(range(1, len(resources) + 1)))]


def _resources_to_compare(diagnosis: Diagnosis) -> list[str]:
    """CPU and memory, and the pod's other requests if one of those is the cause."""
    cause = diagnosis.finding.cause
    resources = [CPU, MEMORY]
    if cause not in (Cause.EXTENDED_RESOURCE, Cause.EPHEMERAL_STORAGE, Cause.POD_LIMIT):
        return resources
    for resource in diagnosis.pods[0].requests:
        if resource == PODS and cause != Cause.POD_LIMIT:
            continue  # every pod takes one of these, so it is rarely news
        if resource not in resources:
            resources.append(resource)
    return resources


def _free_on_node(node: Node, resources: Sequence[str], snapshot: Snapshot) -> Context:
    figures = []
    for resource in resources:
        free = _free_of_allocatable(node, resource, snapshot)
        figures.append(say("{free} {resource}", free=free, resource=resource))
    return Context(say("Free on {name}: {figures}", name=node.name, figures=joined(figures, ", ")))


def _free_of_allocatable(node: Node, resource: str, snapshot: Snapshot) -> str:
    allocatable = node.allocatable.get(resource, 0)
    requested = snapshot.requested(node.name).get(resource, 0)
    free = max(0, allocatable - requested)
    return f"{show(resource, free)} of {show(resource, allocatable)}"


def _details(diagnosis: Diagnosis, context: RenderContext) -> Iterator[Part]:
    finding = diagnosis.finding
    verdicts = finding.groups[:_MAX_NODE_VERDICTS] if context.in_chat else finding.groups
    if verdicts:
        yield text(Strong("Every node, nearest first"), *map(_verdict_line, verdicts))
    nodes_left_out = sum(verdict.count for verdict in finding.groups[len(verdicts) :])
    if nodes_left_out:
        count = Count(nodes_left_out, "more node is", "more nodes are")
        yield Context(say("{count} further from fitting.", count=count))
    if finding.scheduler:
        yield Context(say("The scheduler's words: {message}", message=quote(finding.scheduler.message)))
    if diagnosis.pods:
        yield Context(say("Pods: {names}", names=listing((pod.name for pod in diagnosis.pods), most=5)))


def _verdict_line(verdict: NodeVerdict) -> Fact:
    outcome = joined(verdict.blockers, "; ") if verdict.blockers else "fits"
    return bullet(say("{names}: {outcome}", names=verdict.names, outcome=outcome))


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

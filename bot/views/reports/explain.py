"""The answer to `explain` and `/why-pending`."""

from collections.abc import Iterator, Sequence

from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.problems import Problem, by_root_cause
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.causes import Cause
from bot.model.findings import NodeVerdict
from bot.model.kinds import Availability
from bot.model.nodes import Node
from bot.model.quantity import CPU, MEMORY, PODS, show
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Fact, Since, Strong, joined, listing, say
from bot.views import brief
from bot.views.document import Context, Divider, Page, Part, RenderContext, Status, Table, headed, text
from bot.views.finding import (
    explanation_parts,
    name_of,
    not_checked,
    runbook,
    stuck_pods_line,
)
from bot.views.render.inline import bullet
from bot.views.reports import problem_list
from bot.views.reports.problem_list import OnRecord, StuckInCluster, as_hit, hits_of

# These limits apply to the default answer in a terminal.
MOST_PROBLEMS_WITH_FIX = 50
_MOST_NAMES = 100  # for each impact of a root cause

# These limits apply only in chat. With -d, a terminal shows every workload, and every node.
_MAX_WORKLOADS_IN_DETAIL = 4
_MAX_DIAGNOSES_IN_DETAIL = 3
_MAX_NODE_VERDICTS = 15


def page(workloads: Sequence[StuckWorkload], context: RenderContext, *, details: bool, on_record: OnRecord) -> Page:
    if len(workloads) == 1:
        [stuck] = workloads
        show_one = _detailed_parts if details else _brief_parts
        parts = show_one(stuck, context, on_record, cluster_label=context.cluster_label)
        state = "starting" if stuck.is_starting else "stuck"
        result = Page(say("{name} is {state}", name=name_of(stuck.workload), state=state), list(parts))
    elif details:
        result = _detailed_page(workloads, context, on_record)
    elif context.in_chat:
        result = problem_list.page([StuckInCluster(workloads, context, on_record)])
    else:
        result = _problems_in_terminal(workloads, context, on_record)
    if not details and not context.in_chat:
        result.footer += [Divider(), Context("Add -d for the evidence, every node, and the other fixes.")]
    return result


def _problems_in_terminal(workloads: Sequence[StuckWorkload], context: RenderContext, on_record: OnRecord) -> Page:
    problems, left_out = by_root_cause(workloads)
    title = problem_list.title_of(problems, workloads, left_out)
    result = headed(title, context)
    for position, problem in enumerate(problems):
        parts = _problem_parts(problem, context, on_record, with_fix=position < MOST_PROBLEMS_WITH_FIX)
        result.parts += [Divider(), *parts]
    if len(problems) > MOST_PROBLEMS_WITH_FIX:
        words = "Only the worst {most} problems have a fix here. For another's, name its workload: {command}"
        command = Code(f"why-pending explain {name_of(problems[-1].workloads[0].workload)}")
        result.footer += [Divider(), Context(say(words, most=MOST_PROBLEMS_WITH_FIX, command=command))]
    return result


def _problem_parts(problem: Problem, context: RenderContext, on_record: OnRecord, *, with_fix: bool) -> Iterator[Part]:
    root_cause = problem.for_platform(with_advice=with_fix) if len(problem.workloads) > 1 else None
    if root_cause is None:
        [stuck] = problem.workloads
        return _brief_parts(stuck if with_fix else stuck.quick, context, on_record, cluster_label=None)
    heading = brief.root_cause_line(root_cause)
    example = problem.workloads[0].quick.explanations[0]
    return brief.root_cause_parts(
        root_cause, hits_of(problem), context, heading=heading, most=_MOST_NAMES, example=example
    )


def _small_print(stuck: StuckWorkload, context: RenderContext, on_record: OnRecord) -> Fact:
    waited = Since(stuck.since) if stuck.since else None
    links = on_record.thread_of([stuck]), runbook(stuck.quick.lead.cause, stuck.workload, context)
    return joined((stuck.workload.plain_kind, stuck_pods_line(stuck.replicas, waited), *links))


def _brief_parts(
    stuck: StuckWorkload, context: RenderContext, on_record: OnRecord, *, cluster_label: str | None
) -> Iterator[Part]:
    lead, hit = stuck.distinct[0], as_hit(stuck)
    heading = joined((brief.status_line(hit), cluster_label))
    small_print = _small_print(stuck, context, on_record)
    note = on_record.note_for_team(stuck, context)
    yield from brief.brief_parts(
        hit, stuck.explanations, context, heading=heading, small_print=small_print, instead_of_fix=note
    )
    if lead.finding.uncertain:
        yield Context(lead.finding.evidence[0])
    if lead.finding.unchecked and stuck.workload_pods.snapshot.kinds_that_are(Availability.FORBIDDEN):
        yield not_checked(lead.finding.unchecked)
    if context.in_chat:
        yield from nearest_nodes(lead, stuck.workload_pods.snapshot, context, max_nodes=1)


def _detailed_page(workloads: Sequence[StuckWorkload], context: RenderContext, on_record: OnRecord) -> Page:
    title = problem_list.count_line(workloads)
    result = headed(title, context)
    shown = workloads[:_MAX_WORKLOADS_IN_DETAIL] if context.in_chat else workloads
    for stuck in shown:
        result.parts += [Divider(), *_detailed_parts(stuck, context, on_record, cluster_label=None)]
    if left_out := workloads[len(shown) :]:
        result.footer.append(problem_list.left_out_note(left_out, workloads, context))
    return result


def _detailed_parts(
    stuck: StuckWorkload, context: RenderContext, on_record: OnRecord, *, cluster_label: str | None
) -> Iterator[Part]:
    yield Status(stuck.impact, [joined((brief.status_line(as_hit(stuck)), cluster_label))])
    yield Context(_small_print(stuck, context, on_record))
    if note := on_record.note_for_team(stuck, context):
        yield text(say("{note} The fixes below are for this workload alone.", note=note))
    shown = stuck.distinct[:_MAX_DIAGNOSES_IN_DETAIL] if context.in_chat else stuck.distinct
    for diagnosis in shown:
        finding = diagnosis.finding
        yield from explanation_parts(
            finding.explanation(diagnosis.size),
            context,
            with_instructions=len(finding.fixes),
            with_pod_count=len(stuck.distinct) > 1,
        )
        yield from nearest_nodes(diagnosis, stuck.workload_pods.snapshot, context, max_nodes=3)
        yield from node_details(diagnosis, context)
        if finding.unchecked:
            yield not_checked(finding.unchecked)
    if not_shown := stuck.distinct[len(shown) :]:
        yield _other_causes_note(not_shown)


def _other_causes_note(diagnoses: Sequence[Diagnosis]) -> Context:
    pods = Count(sum(diagnosis.size for diagnosis in diagnoses), "more pod is", "more pods are")
    causes = dict.fromkeys(diagnosis.finding.cause.gist for diagnosis in diagnoses)
    return Context(say("{pods} stuck too: {causes}.", pods=pods, causes=listing(causes)))


def nearest_nodes(diagnosis: Diagnosis, snapshot: Snapshot, context: RenderContext, *, max_nodes: int) -> list[Part]:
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


def node_details(diagnosis: Diagnosis, context: RenderContext) -> Iterator[Part]:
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

"""The answer to `what-if`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, TypedDict

from bot.model.audience import EVERYONE, Audience
from bot.model.causes import Cause
from bot.model.controllers import Job
from bot.model.findings import Finding
from bot.model.impact import Impact
from bot.model.json_fields import means
from bot.model.pods import Pod
from bot.model.text import Code, Count, Fact, Listing, Phrase, Strong, capitalised, joined, listing, say
from bot.model.workloads import Workload
from bot.reports.what_if.blocking import DELETE_UNREACHABLE, BlockingBudget
from bot.reports.what_if.forecast import Forecast
from bot.reports.what_if.refusals import DrainFlag
from bot.reports.what_if.stranded import Stranded
from bot.views.brief import fix_lines
from bot.views.document import Context, Divider, Page, Part, RenderContext, Status, headed, text
from bot.views.finding import instructions, name_of, not_checked
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import bullet, names_only_others, plain
from bot.views.reports.finding_json import FixData, finding_data, with_changes
from bot.views.reports.shared_data import (
    NameData,
    Prose,
    UncheckedData,
    WorkloadData,
    pods_data,
    workload_data,
)

NOTHING_CHANGED = "This is a simulation: nothing was changed."
_MOST_IN_CHAT, _MOST_IN_TERMINAL = 6, 30  # of workloads, and of budgets
_MOST_NAMES = 10
_FOR_LACK_OF_ROOM = (Cause.CPU, Cause.MEMORY, Cause.EPHEMERAL_STORAGE, Cause.EXTENDED_RESOURCE, Cause.POD_LIMIT)
_LONGEST_TARGET = 100
_WHY_FLAG = {
    DrainFlag.IGNORE_DAEMON_SETS: "{flag}, which leaves {count} of DaemonSets in place",
    DrainFlag.DELETE_EMPTY_DIRS: "{flag}, which deletes the emptyDir data of {pods}",
    DrainFlag.FORCE: "{flag}, since no controller manages {pods}",
}


def page(forecast: Forecast, targets: Sequence[str], context: RenderContext) -> Page:
    most = most_explained(context)
    title = say("{question}: {verdict}", question=question(forecast, targets), verdict=_verdict(forecast, context))
    result = headed(title, context, pods_to_move(forecast, context))
    result.parts += _new_nodes(forecast, context)
    gap = [] if context.in_chat else [Divider()]
    if forecast.unreachable:
        result.parts += [*gap, unreachable_status(forecast.unreachable)]
    for budget in forecast.blocked_by[:most]:
        result.parts += [*gap, budget_status(budget)]
    if rest := forecast.blocked_by[most:]:
        names = listing((f"{budget.namespace}/{budget.name}" for budget in rest), _MOST_NAMES)
        result.parts.append(text(say("These budgets would block it too: {names}.", names=names)))
    result.parts += [*stuck_parts(forecast, context), *closing_parts(forecast, context)]
    result.footer += small_print(forecast, context)
    return result


def most_explained(context: RenderContext) -> int:
    return _MOST_IN_CHAT if context.in_chat else _MOST_IN_TERMINAL


def stuck_parts(forecast: Forecast, context: RenderContext) -> Iterator[Part]:
    most = most_explained(context)
    for stuck in forecast.stuck[:most]:
        if not context.in_chat:
            yield Divider()
        yield _stuck(stuck, context)
        if stuck.finding.fixes and not stuck.new_nodes:
            yield from instructions(stuck.finding.fixes[0].advice, context)
    if others := [stuck.workload for stuck in forecast.stuck[most:]]:
        yield text(say("These would stick too: {names}.", names=_workload_names(others)))


def closing_parts(forecast: Forecast, context: RenderContext) -> list[Part]:
    gap: list[Part] = [] if context.in_chat else [Divider()]
    lines = list(_side_effects(forecast))
    return [*gap, text(*lines), *gap] if lines else gap


def question(forecast: Forecast, targets: Sequence[str], most_named: int = 3) -> Fact:
    which: Fact = listing(forecast.nodes) if len(forecast.nodes) <= most_named else Count(len(forecast.nodes), "node")
    if any("=" in target for target in targets):
        which = say(
            "{which} ({targets})", which=which, targets=listing(Code(target[:_LONGEST_TARGET]) for target in targets)
        )
    return say(
        "If {nodes} {were} {what}",
        nodes=which,
        were="was" if len(forecast.nodes) == 1 else "were",
        what="drained" if forecast.is_drain else "lost",
    )


def _verdict(forecast: Forecast, context: RenderContext) -> Fact:
    waiting = [stuck for stuck in forecast.stuck if stuck.waits_for_autoscaler]
    clauses = []
    if forecast.unreachable:
        clauses.append(say("{count} would hang the drain", count=Count(len(forecast.unreachable), "unreachable node")))
    if forecast.blocked_by:
        clauses.append(say("{count} would block the drain", count=Count(len(forecast.blocked_by), "budget")))
    if count := len(forecast.stuck) - len(waiting):
        clauses.append(say("{count} would stick", count=Count(count, "workload")))
    if waiting:
        clauses.append(say("{count} would wait for an autoscaler", count=Count(len(waiting), "workload")))
    is_calm = not clauses
    if is_calm:
        what = "nothing" if context.audience == EVERYONE else "nothing of yours"
        blocks = " or block" if forecast.is_drain and forecast.knows_budgets else ""
        clauses.append(say("{what} would stick{blocks}", what=what, blocks=blocks))
    clauses += losses(forecast)
    if is_calm and clauses[1:]:
        return joined((clauses[0], listing(clauses[1:])), ", but ")
    return listing(clauses, len(clauses))


def losses(forecast: Forecast) -> Iterator[Phrase]:
    if forecast.lost:
        yield say("{count} would be lost", count=Count(len(forecast.lost), "pod"))
    if with_data := forecast.flags.get(DrainFlag.DELETE_EMPTY_DIRS):
        yield say("{count} would lose emptyDir data", count=Count(len(with_data), "pod"))


def pods_to_move(forecast: Forecast, context: RenderContext) -> Fact:
    whose = "" if context.audience == EVERYONE else " of yours"
    if forecast.moving:
        line = say("{pods}{whose} would have to go.", pods=Count(forecast.moving, "pod"), whose=whose)
    else:
        line = say("No pod{whose} runs there, daemon and static pods aside.", whose=whose)
    if forecast.is_drain and not forecast.knows_budgets and not forecast.blocked_by:
        return say("{line} Whether a disruption budget would block the drain is not known.", line=line)
    return line


def _new_nodes(forecast: Forecast, context: RenderContext) -> Iterator[Part]:
    if forecast.new_nodes is None:
        return
    advice = forecast.new_nodes.advice
    helped = [stuck.workload for stuck in forecast.stuck if stuck.new_nodes]
    remarks: list[Fact | None] = ["platform" if advice.actor == "platform" else "it does so by itself"]
    if len(helped) < len(forecast.stuck):
        remarks.append(say("for {names}", names=_workload_names(helped, most=3)))
    elif advice.complete:
        remarks.append("nothing would stick then")
    action = say("first {text}", text=advice.text) if advice.actor == "platform" else advice.text
    yield text(say("→ {action} ({remarks})", action=Strong(capitalised(action)), remarks=joined(remarks, "; ")))
    if advice.costs:
        yield Context(joined(advice.costs, " "), indented=True)
    yield from instructions(advice, context)


def unreachable_status(nodes: Sequence[str]) -> Status:
    heading = say("{names} cannot be reached, so evicted pods would stay Terminating", names=Strong(listing(nodes)))
    why = "kubectl waits for them to go, and so does a StatefulSet before it replaces one."
    return Status(Impact.DEGRADED, [heading, why, *fix_lines(DELETE_UNREACHABLE.advice)])


def budget_status(budget: BlockingBudget) -> Status:
    name = Strong(f"{budget.namespace}/{budget.name}")
    heading = say("{name} (PodDisruptionBudget) would hold {pods} for good", name=name, pods=_pod_names(budget.held, 2))
    return Status(Impact.DEGRADED, [heading, budget.summary, *fix_lines(budget.fix.advice)])


def _stuck(stuck: Stranded, context: RenderContext) -> Status:
    replicas, finding = stuck.replicas, stuck.finding
    outcome = "would wait for a new node" if stuck.waits_for_autoscaler else "would stick"
    if not replicas.pending:
        outcome = "would not be made"
    heading = say(
        "{name}: {pods} {outcome}, leaving {ready} of {desired} ready",
        name=Strong(name_of(stuck.workload)),
        pods=Count(stuck.count, "pod"),
        outcome=outcome,
        ready=replicas.ready,
        desired=replicas.desired,
    )
    why: list[Fact] = [summary_for(finding, context), *finding.evidence]
    if stuck.was_preempted:
        why.insert(0, "It would be preempted.")
    if replicas.pending and replicas.uncreated:
        why.append(say("{count} more would not even be made.", count=replicas.uncreated))
    lines: list[Fact] = [heading, joined(why, " ")]
    if finding.fixes and not stuck.new_nodes:
        lines += fix_lines(finding.fixes[0].advice)
    return Status(Impact.WAITING if stuck.waits_for_autoscaler else stuck.impact, lines)


def summary_for(finding: Finding, context: RenderContext) -> Fact:
    """A team is not told of any pod that stands in its way, since even a masked name shows that there is one."""
    names_pods = names_only_others(finding.summary, replace(context, audience=Audience(frozenset())))
    if names_pods and context.audience != EVERYONE:
        return say("No node would take it: {gist}.", gist=finding.cause.gist)
    return finding.summary


def _side_effects(forecast: Forecast) -> Iterator[Fact]:
    if forecast.lost:
        words = "{title} {pods}. No controller would make {them} again."
        them = "it" if len(forecast.lost) == 1 else "them"
        yield say(words, title=Strong("Lost:"), pods=_pod_names(forecast.lost, _MOST_NAMES), them=them)
        if any(pod.shape.owner_behavior is Job.behavior for pod in forecast.lost):
            yield say("A Job counts such a pod as failed, and gives up beyond its {field}.", field=Code("backoffLimit"))
    if forecast.flags:
        yield Strong("kubectl would refuse this drain without:")
    for flag, pods in forecast.flags.items():
        names = _pod_names(pods, _MOST_NAMES)
        yield bullet(say(_WHY_FLAG[flag], flag=Code(flag.value), count=Count(len(pods), "pod"), pods=names))
    if forecast.interrupted:
        title = Strong("Down until a new pod is ready:")
        yield say("{title} {names}.", title=title, names=_workload_names(forecast.interrupted))
    if forecast.preempted:
        title = Strong("Preempted, and placed again:")
        yield say("{title} {names}.", title=title, names=_workload_names(forecast.preempted))


def small_print(forecast: Forecast, context: RenderContext) -> Iterator[Context]:
    yield from map(Context, forecast.notes)
    if forecast.unchecked:
        yield not_checked(forecast.unchecked)
    sentences = [NOTHING_CHANGED]
    if any(stuck.finding.cause in _FOR_LACK_OF_ROOM for stuck in forecast.stuck[:_MOST_IN_CHAT]):
        sentences.append("Where pods compete for the last room, others than these may be left without.")
    if context.audience != EVERYONE:
        sentences.append("It shows only your own workloads.")
    yield Context(joined(sentences, " "))


def _workload_names(workloads: Sequence[Workload], most: int = _MOST_NAMES) -> Listing:
    return listing(map(name_of, workloads), most, total=len(workloads))


def _pod_names(pods: Sequence[Pod], most: int) -> Listing:
    return listing((f"{pod.namespace}/{pod.name}" for pod in pods), most, total=len(pods))


class StrandedData(WorkloadData):
    count: Annotated[int, means("The pods that would be Pending. If none would even be made, the missing ones.")]
    ready: Annotated[int, means("Its ready replicas afterwards.")]
    desired: int
    waits_for_autoscaler: Annotated[bool, means("It would run once an autoscaler had added nodes.")]
    cause: Cause
    summary: Prose


class WouldStickData(StrandedData):
    fixes: Annotated[list[FixData], means("Workloads that new nodes would help share one fix.")]


class BudgetData(NameData):
    """A PodDisruptionBudget that would block the drain."""

    summary: Prose


class FlagData(TypedDict):
    """A flag that `kubectl drain` wants, with the pods that need it."""

    flag: DrainFlag
    pods: list[NameData]


class OutageData(TypedDict):
    nodes: Annotated[Sequence[str], means("Those that the targets match.")]
    stuck: list[WouldStickData]
    unreachable: Annotated[Sequence[str], means("The nodes on which a drain would hang.")]
    lost: Annotated[list[NameData], means("The pods that no controller would make again.")]
    needs_flags: list[FlagData]
    notes: Annotated[list[Prose], means("What the answer takes for granted.")]
    unchecked: UncheckedData


class ForecastData(OutageData):
    blocked_by: list[BudgetData]


def data(forecast: Forecast, context: RenderContext) -> ForecastData:
    helped = next((stuck for stuck in forecast.stuck if stuck.new_nodes), None)
    new_nodes = _fixes_data(helped.finding, context) if helped else []  # thousands may share it
    return {
        "nodes": forecast.nodes,
        "stuck": [_stuck_data(stuck, new_nodes, context) for stuck in forecast.stuck],
        "blocked_by": [_budget_data(budget, context) for budget in forecast.blocked_by],
        "unreachable": forecast.unreachable,
        "lost": pods_data(forecast.lost),
        "needs_flags": [{"flag": flag, "pods": pods_data(pods)} for flag, pods in forecast.flags.items()],
        "notes": [plain(note, context) for note in forecast.notes],
        "unchecked": [plain(phrase, context) for phrase in forecast.unchecked],
    }


def _fixes_data(finding: Finding, context: RenderContext) -> list[FixData]:
    return with_changes(finding_data(finding, context), finding, None)["fixes"]


def _stuck_data(stuck: Stranded, new_nodes: list[FixData], context: RenderContext) -> WouldStickData:
    fixes = new_nodes if stuck.new_nodes else _fixes_data(stuck.finding, context)
    return {**stranded_data(stuck, context), "fixes": fixes}


def stranded_data(stuck: Stranded, context: RenderContext) -> StrandedData:
    finding = stuck.finding
    return {
        **workload_data(stuck.workload),
        "count": stuck.count,
        "ready": stuck.replicas.ready,
        "desired": stuck.replicas.desired,
        "waits_for_autoscaler": stuck.waits_for_autoscaler,
        "cause": finding.cause,
        "summary": plain(joined((finding.summary, *finding.evidence), " "), context),
    }


def _budget_data(budget: BlockingBudget, context: RenderContext) -> BudgetData:
    return {"namespace": budget.namespace, "name": budget.name, "summary": plain(budget.summary, context)}


def csv_table(forecast: Forecast, context: RenderContext) -> CsvTable:
    rows: list[list[Cell]] = []
    for stuck in forecast.stuck:
        workload, finding = stuck.workload, stuck.finding
        summary = plain(finding.summary, context)
        rows.append(["stuck", workload.namespace, workload.label, stuck.count, finding.cause, summary])
    for budget in forecast.blocked_by:
        name, summary = f"PodDisruptionBudget/{budget.name}", plain(budget.summary, context)
        rows.append(["blocked_by", budget.namespace, name, len(budget.held), None, summary])
    rows += [["unreachable", None, f"Node/{name}", None, None, None] for name in forecast.unreachable]
    rows += [["lost", pod.namespace, f"Pod/{pod.name}", 1, None, None] for pod in forecast.lost]
    for flag, pods in forecast.flags.items():
        rows += [["needs_flag", pod.namespace, f"Pod/{pod.name}", 1, None, flag.value] for pod in pods]
    return CsvTable(("outcome", "namespace", "name", "count", "cause", "summary"), rows)

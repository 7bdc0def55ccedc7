"""The answer to `what-if drain --one-by-one`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from bot.model.audience import EVERYONE
from bot.model.impact import Impact
from bot.model.json_fields import means
from bot.model.text import Code, Count, Fact, Strong, joined, listing, say
from bot.reports.what_if.one_by_one import DrainInTurn, DrainStop, WaitForNode
from bot.views.document import Context, Divider, Page, Part, RenderContext, Status, headed, text
from bot.views.finding import name_of
from bot.views.render.csv import Cell, CsvTable
from bot.views.render.inline import plain
from bot.views.reports import what_if

_MOST_NAMES = 10


def page(drain: DrainInTurn, targets: Sequence[str], context: RenderContext) -> Page:
    forecast, most = drain.forecast, what_if.most_explained(context)
    question = what_if.question(forecast, targets, most_named=1)
    title = say("{question} one by one: {verdict}", question=question, verdict=_verdict(drain, context))
    result = headed(title, context, what_if.pods_to_move(forecast, context), _what_is_fine(drain, context))
    gap = [] if context.in_chat else [Divider()]
    for stop in drain.stops[:most]:
        result.parts += [*gap, *_stop(stop, len(forecast.nodes), context)]
    if rest := drain.stops[most:]:
        names = listing(dict.fromkeys(stop.node for stop in rest), _MOST_NAMES)
        result.parts.append(
            text(say("It would stop {count}, at {names}.", count=Count(len(rest), "more time"), names=names))
        )
    result.parts += what_if.stuck_parts(forecast, context)
    for wait in drain.waits[:most]:
        result.parts += [*gap, _wait(wait, context)]
    if others := drain.waits[most:]:
        names = listing((name_of(wait.stranded.workload) for wait in others), _MOST_NAMES)
        result.parts.append(text(say("These would wait too: {names}.", names=names)))
    result.parts += what_if.closing_parts(forecast, context)
    result.footer.append(Context("Each node is taken to come back empty, with its labels and disks, before the next."))
    result.footer += what_if.small_print(forecast, context)
    return result


def _verdict(drain: DrainInTurn, context: RenderContext) -> Fact:
    forecast = drain.forecast
    down = [wait for wait in drain.waits if not wait.stranded.replicas.ready]
    clauses = []
    if forecast.stuck:
        clauses.append(say("{count} would stick", count=Count(len(forecast.stuck), "workload")))
    if down:
        clauses.append(say("{count} would be down while a node is away", count=Count(len(down), "workload")))
    if short := len(drain.waits) - len(down):
        clauses.append(say("{count} would be short of pods for a while", count=Count(short, "workload")))
    clauses += what_if.losses(forecast)
    if drain.stops:
        return listing([say("it would stop at {node}", node=drain.stops[0].node), *clauses], len(clauses) + 1)
    if not forecast.knows_budgets:
        opening = "it would finish unless a budget stops it"
    else:
        opening = "it would finish" if context.audience == EVERYONE else "nothing of yours would stop it"
    return joined((opening, listing(clauses, len(clauses)) if clauses else None), ", but ")


def _what_is_fine(drain: DrainInTurn, context: RenderContext) -> Fact | None:
    if not drain.calm or not drain.forecast.moving:
        return None
    whose = "" if context.audience == EVERYONE else " of yours"
    if len(drain.calm) == len(drain.forecast.nodes):
        return say("No pod{whose} would have to wait for a node.", whose=whose)
    return say("Nothing{whose} would be held or wait at {nodes}.", whose=whose, nodes=listing(drain.calm, 2))


def _stop(stop: DrainStop, nodes: int, context: RenderContext) -> Iterator[Part]:
    status = what_if.budget_status(stop.budget) if stop.budget else what_if.unreachable_status([stop.node])
    where = say("At {node}, node {turn} of {nodes}:", node=Strong(stop.node), turn=stop.turn, nodes=nodes)
    heading, why, *fix = status.lines
    causes = [what_if.summary_for(stranded.finding, context) for stranded in stop.waiting[:1]]
    yield Status(status.impact, [where, heading, joined((why, *causes), " "), *fix])
    if stop.waiting:
        command = Code(f"{context.command} what-if drain {stop.node}")
        yield Context(say("For the nodes to add, ask {command}.", command=command), indented=True)


def _wait(wait: WaitForNode, context: RenderContext) -> Status:
    stranded, replicas = wait.stranded, wait.stranded.replicas
    until: Fact = say("until {node} is back", node=wait.nodes[0])
    if stranded.waits_for_autoscaler:
        until = say("until an autoscaler adds a node, at {nodes}", nodes=listing(wait.nodes, 1))
    elif len(wait.nodes) > 1:
        until = say("until its node is back, at {nodes}", nodes=listing(wait.nodes, 1))
    words = "{name}: {pods} would wait {until}, leaving {ready} of {desired} ready"
    heading = say(
        words if replicas.ready else "{name} would be down {until}",
        name=Strong(name_of(stranded.workload)),
        pods=Count(stranded.count, "pod"),
        until=until,
        ready=replicas.ready,
        desired=replicas.desired,
    )
    impact = Impact.WAITING if replicas.ready else Impact.DOWN
    return Status(impact, [heading, what_if.summary_for(stranded.finding, context)])


class BudgetAtNodeData(what_if.BudgetData):
    node: Annotated[str, means("The first at which the budget would block the drain.")]


class WaitData(what_if.StrandedData):
    """A workload whose pods find no place while one of these nodes is away."""

    nodes: list[str]


class OneByOneData(what_if.OutageData):
    blocked_by: list[BudgetAtNodeData]
    stops_at: Annotated[str | None, means("The first node at which the drain would stop.")]
    waits: list[WaitData]
    calm: Annotated[Sequence[str], means("The nodes at which nothing would stop or wait.")]


def data(drain: DrainInTurn, context: RenderContext) -> OneByOneData:
    shared = what_if.data(drain.forecast, context)
    nodes = [stop.node for stop in drain.stops if stop.budget]
    return {
        **shared,
        "blocked_by": [{**budget, "node": node} for budget, node in zip(shared["blocked_by"], nodes, strict=True)],
        "stops_at": drain.stops[0].node if drain.stops else None,
        "waits": [{**what_if.stranded_data(wait.stranded, context), "nodes": wait.nodes} for wait in drain.waits],
        "calm": drain.calm,
    }


def csv_table(drain: DrainInTurn, context: RenderContext) -> CsvTable:
    shared = what_if.csv_table(drain.forecast, context)
    rows: list[list[Cell]] = [["stops_at", None, f"Node/{stop.node}", None, None, None] for stop in drain.stops[:1]]
    for _, stranded in drain.waits:
        workload, finding = stranded.workload, stranded.finding
        summary = plain(finding.summary, context)
        rows.append(["waits", workload.namespace, workload.label, stranded.count, finding.cause, summary])
    return CsvTable(shared.header, [*shared.rows, *rows])

"""Drains nodes in turn, as an upgrade does. Each comes back empty before the next is taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.spare_nodes import SpareNodes
from bot.fixes.trials import Pause
from bot.model.audience import Audience
from bot.model.pods import Pod
from bot.model.text import Phrase, say
from bot.model.workloads import Workload
from bot.reports.what_if import caveats
from bot.reports.what_if.blocking import BlockingBudget, blocking_budgets
from bot.reports.what_if.forecast import Forecast, worst_first
from bot.reports.what_if.refusals import flags_needed
from bot.reports.what_if.stranded import Stranded
from bot.simulation.evacuation import Evacuation, Moves, Outage
from bot.simulation.rivals import Rivals


class DrainStop(NamedTuple):
    node: str
    turn: int  # from 1
    budget: BlockingBudget | None  # None if the node cannot be reached
    waiting: Sequence[Stranded] = ()  # the replacements that the budget waits for


class WaitForNode(NamedTuple):
    """A workload whose pods find no place while a node is away."""

    nodes: list[str]
    stranded: Stranded  # at the node that leaves it fewest ready pods


@dataclass(frozen=True)
class DrainInTurn:
    forecast: Forecast  # its `stuck` are those that still would be in the end
    stops: Sequence[DrainStop]  # in order, each budget at the first node at which it would block
    waits: Sequence[WaitForNode]  # the worst first
    calm: Sequence[str]  # the nodes at which nothing would stop or wait


def drain_one_by_one(
    live: WorkloadPods, outage: Outage, order: Sequence[int], audience: Audience, *, pause: Pause
) -> DrainInTurn:
    """It goes on past a stop, with the pods that are held left where they are, so that one answer has all stops."""
    upgrade = _Upgrade(live, outage, audience, pause)
    for turn, at in enumerate(order, 1):
        upgrade.take(at, turn)
    return upgrade.conclude([live.index.nodes[at].name for at in order])


class _Upgrade:
    def __init__(self, live: WorkloadPods, outage: Outage, audience: Audience, pause: Pause) -> None:
        self._live = live
        self._outage = outage
        self._audience = audience
        self._evacuation = Evacuation(live.index, outage, live, pause=pause, in_turn=True)
        self._spare = SpareNodes(live.pools, outage) if live.pools.autoscaled else None
        self._rivals = Rivals(live.index).competing_for(outage.nodes, own=())
        self._stops: dict[tuple[str, str], DrainStop] = {}
        self._waits: dict[Workload, WaitForNode] = {}
        self._shown: dict[Workload, Moves] = {}
        self._calm: list[str] = []

    def take(self, at: int, turn: int) -> None:
        evacuation, node = self._evacuation, self._live.index.nodes[at]
        evacuation.begin_drain(at)
        drained = [moves for moves in evacuation.moves.values() if moves.to_evict]
        evacuation.run()
        shown = [moves for moves in evacuation.moves.values() if self._audience.owns(moves.workload)]
        self._shown |= {moves.workload: moves for moves in shown}
        affected = [moves for moves in shown if moves in drained or moves.was_preempted]
        stranded = self._stranded(affected, at)
        if self._spare and any(moves.waiting for moves in evacuation.moves.values()):
            for each in stranded.values():
                each.waits_for_autoscaler = True
            evacuation.run(self._spare.from_autoscalers)
            stranded |= self._stranded(affected, at)

        hangs = node.is_unreachable and any(moves in drained for moves in shown)
        if hangs:
            self._stops["", node.name] = DrainStop(node.name, turn, None)
        budgets = blocking_budgets(evacuation, lambda pod: self._audience.owns(self._live.workload_of(pod)))
        for budget in budgets:
            held = dict.fromkeys(map(self._live.workload_of, budget.held))
            waiting = [stranded.pop(workload) for workload in held if workload in stranded]
            self._stops.setdefault((budget.namespace, budget.name), DrainStop(node.name, turn, budget, waiting))
        for each in stranded.values():
            self._note_wait(each, node.name)
        if not (hangs or budgets or stranded):
            self._calm.append(node.name)
        evacuation.end_drain(at, self._rivals or ())

    def _stranded(self, among: Sequence[Moves], at: int) -> dict[Workload, Stranded]:
        waiting = [moves for moves in among if moves.waiting]
        if not waiting:
            return {}
        state, outage = self._evacuation.simulation.state.fork(), self._outage._replace(nodes=1 << at)
        return {moves.workload: Stranded(moves, state, outage, self._live) for moves in waiting}

    def _note_wait(self, stranded: Stranded, node: str) -> None:
        nodes, worst = self._waits.get(stranded.workload) or WaitForNode([], stranded)
        self._waits[stranded.workload] = WaitForNode([*nodes, node], min(worst, stranded, key=worst_first))

    def conclude(self, nodes: Sequence[str]) -> DrainInTurn:
        live, shown = self._live, list(self._shown.values())
        state = self._evacuation.simulation.state
        no_node_away = self._outage._replace(nodes=0)
        stuck = {moves.workload: Stranded(moves, state, no_node_away, live) for moves in shown if moves.waiting}
        waits = [wait for workload, wait in self._waits.items() if workload not in stuck]
        running = [moves for moves in shown if not (moves.waiting or moves.lost or moves.workload in self._waits)]
        stops = list(self._stops.values())
        forecast = Forecast(
            is_drain=True,
            nodes=nodes,
            moving=sum(moves.count for moves in shown),
            stuck=sorted(stuck.values(), key=worst_first),
            blocked_by=[stop.budget for stop in stops if stop.budget],
            unreachable=[stop.node for stop in stops if stop.budget is None],
            knows_budgets=caveats.knows_budgets(live.snapshot, self._audience),
            flags=flags_needed(self._own_pods(nodes)),
            lost=sorted((pod for moves in shown for pod in moves.lost), key=lambda pod: (pod.namespace, pod.name)),
            interrupted=sorted(
                moves.workload for moves in running if moves.was_down and moves.workload.behavior.serves
            ),
            preempted=sorted(moves.workload for moves in running if moves.was_preempted),
            notes=list(caveats.doubts(shown, live)),
            unchecked=[*caveats.unchecked(shown, self._evacuation, live, audience=self._audience), *self._unchecked()],
        )
        return DrainInTurn(forecast, stops, sorted(waits, key=lambda wait: worst_first(wait.stranded)), self._calm)

    def _own_pods(self, nodes: Sequence[str]) -> list[Pod]:
        pods = chain.from_iterable(self._live.snapshot.by_node.get(node, ()) for node in nodes)
        return [pod for pod in pods if self._audience.owns(self._live.workload_of(pod))]

    def _unchecked(self) -> list[Phrase]:
        if self._rivals is None:
            return [say("whether pods that are Pending already take the nodes that come back, since they are too many")]
        return []

"""Runs an evacuation in stages: as the cluster is, with what autoscalers would add, and with what people could."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.advice import in_words
from bot.fixes.spare_nodes import SpareNodes
from bot.fixes.trials import Pause, never_pause
from bot.model.audience import EVERYONE, Audience
from bot.model.findings import Fix
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.text import Phrase, say
from bot.model.workloads import Workload
from bot.pools.autoscalers import autoscalers_among
from bot.reports.what_if import caveats
from bot.reports.what_if.blocking import BlockingBudget, blocking_budgets
from bot.reports.what_if.refusals import DrainFlag, flags_needed
from bot.reports.what_if.stranded import Stranded
from bot.scheduling.node_sets import positions, union
from bot.simulation.evacuation import Evacuation, Moves, Outage

_MOST_RECHECKED = 3000  # pods that move
_MOST_RECHECKS = 4


@dataclass(frozen=True)
class Forecast:
    """Only of the workloads that may be shown, though all of them competed."""

    is_drain: bool
    nodes: Sequence[str]
    moving: int  # pods that have to go, daemon pods aside
    stuck: Sequence[Stranded]  # the worst first
    blocked_by: Sequence[BlockingBudget]
    unreachable: Sequence[str]  # nodes on which a drain would wait for pods that stay Terminating
    knows_budgets: bool
    flags: Mapping[DrainFlag, Sequence[Pod]]  # without which kubectl refuses the drain
    lost: Sequence[Pod]
    interrupted: Sequence[Workload]  # none of their pods would be ready for a while
    preempted: Sequence[Workload]  # they would make way, and find other nodes
    notes: Sequence[Phrase]
    unchecked: Sequence[Phrase]
    new_nodes: Fix | None = None

    @property
    def sticks_or_blocks(self) -> bool:
        return bool(self.stuck or self.blocked_by or self.unreachable)


def forecast(live: WorkloadPods, outage: Outage, audience: Audience, *, pause: Pause = never_pause) -> Forecast:
    return _Forecaster(live, outage, audience, pause=pause).forecast()


class _Forecaster:
    def __init__(self, live: WorkloadPods, outage: Outage, audience: Audience, *, pause: Pause) -> None:
        self._pause = pause
        self._live = live
        self._outage = outage
        self._audience = audience
        self._is_shown = audience.owns
        self._evacuation = Evacuation(live.index, outage, live, pause=pause)
        self._spare = SpareNodes(live.pools, outage)

    def forecast(self) -> Forecast:
        self._evacuation.run()
        stuck = self._stranded()
        if self._live.pools.autoscaled:
            down = {moves.workload for moves in self._evacuation.moves.values() if moves.waiting and not moves.ready}
            self._spare.supply.stopped_autoscalers = autoscalers_among(down, self._live.snapshot)
            for each in stuck.values():
                each.waits_for_autoscaler = True
            self._evacuation.run(self._spare.from_autoscalers)
            stuck |= self._stranded()
        result = self._as_it_stands(stuck)
        if not stuck:
            return result
        is_proven = self._find_nodes()
        helped = [each for each in result.stuck if self._is_helped(each.workload)]
        fix = self._as_fix(helped, is_proven=is_proven)
        for each in helped:
            each.new_nodes = fix
        return replace(result, new_nodes=fix)

    def _shown(self) -> list[Moves]:
        return [moves for moves in self._evacuation.moves.values() if self._is_shown(moves.workload)]

    def _stranded(self) -> dict[Workload, Stranded]:
        state = self._evacuation.simulation.state.fork()
        waiting = [moves for moves in self._shown() if moves.waiting]
        return {moves.workload: Stranded(moves, state, self._outage, self._live) for moves in waiting}

    def _as_it_stands(self, stuck: dict[Workload, Stranded]) -> Forecast:
        live, evacuation = self._live, self._evacuation
        shown = self._shown()
        running = [moves for moves in shown if moves.workload not in stuck and not moves.lost]
        serving = [moves for moves in running if moves.workload.behavior.serves]
        stopped = self._spare.supply.stopped_autoscalers if stuck else ()
        notes = [
            say("No new node would come from {autoscaler}, which would be down itself.", autoscaler=title)
            for title in stopped
        ]
        lost = [pod for moves in shown for pod in moves.lost]
        return Forecast(
            is_drain=self._outage.is_drain,
            nodes=[live.index.nodes[at].name for at in positions(self._outage.nodes)],
            moving=sum(moves.count for moves in shown),
            stuck=sorted(stuck.values(), key=worst_first),
            blocked_by=blocking_budgets(evacuation, lambda pod: self._is_shown(live.workload_of(pod))),
            unreachable=self._unreachable(shown),
            knows_budgets=caveats.knows_budgets(live.snapshot, self._audience),
            flags=self._flags(),
            lost=sorted(lost, key=lambda pod: (pod.namespace, pod.name)),
            interrupted=sorted(moves.workload for moves in serving if moves.was_down),
            preempted=sorted(moves.workload for moves in running if moves.was_preempted),
            notes=[*notes, *caveats.notes(shown, self._outage, live)],
            unchecked=caveats.unchecked(shown, evacuation, live, audience=self._audience),
        )

    def _flags(self) -> dict[DrainFlag, list[Pod]]:
        live = self._live
        if not self._outage.is_drain:
            return {}
        pods = (pod for at in positions(self._outage.nodes) for pod in live.index.pods_on(at))
        return flags_needed(pod for pod in pods if self._is_shown(live.workload_of(pod)))

    def _unreachable(self, shown: Sequence[Moves]) -> list[str]:
        index = self._live.index
        if not self._outage.is_drain:
            return []
        in_use = union(moves.nodes_before for moves in shown) & self._outage.nodes
        return [index.nodes[at].name for at in positions(in_use) if index.nodes[at].is_unreachable]

    def _find_nodes(self) -> bool:
        """Returns whether they were shown to be enough even when all are added first, as people do it."""
        spare = self._spare
        given = spare.count
        self._evacuation.run(spare.from_anyone)
        spare.take_stock(self._evacuation)
        if spare.count == given or sum(moves.count for moves in self._evacuation.moves.values()) > _MOST_RECHECKED:
            return False
        for _ in range(_MOST_RECHECKS):
            given = spare.count
            self._evacuation = Evacuation(self._live.index, self._outage, self._live, pause=self._pause)
            spare.add_first(self._evacuation)
            self._evacuation.run()
            self._evacuation.run(spare.from_anyone)
            spare.take_stock(self._evacuation)
            if spare.count == given:
                return True
        return False

    def _is_helped(self, workload: Workload) -> bool:
        moves = self._evacuation.moves.get(workload)  # none, if with more room nothing preempts it
        return moves is None or not moves.waiting

    def _as_fix(self, helped: Sequence[Stranded], *, is_proven: bool) -> Fix | None:
        """Without the pools that only hidden workloads need."""
        all_steps = list(self._spare.steps())
        if not helped or not all_steps:
            return None
        steps = [step for step, is_for in all_steps if any(map(self._is_shown, is_for))]
        steps = steps or [step for step, _ in all_steps]
        steps.sort(key=lambda step: step.idea == Idea.LET_GROW)
        shown = self._shown()
        is_in_doubt = any(map(caveats.is_in_doubt, shown))
        is_by_hand = all(step.idea == Idea.ADD_NODES and not step.doubt for step in steps)
        verified = is_proven and is_by_hand and not is_in_doubt and not self._spare.has_too_many_rivals
        fix = in_words(*steps)
        for cost in self._costs(steps, is_proven=is_proven):
            fix = fix.with_cost(cost)
        complete = verified and not any(moves.waiting or moves.to_evict for moves in shown)
        return structs.replace(fix, advice=structs.replace(fix.advice, verified=verified, complete=complete))

    def _costs(self, steps: Sequence[Proposal], *, is_proven: bool) -> Iterator[Phrase]:
        if not is_proven and any(step.idea == Idea.ADD_NODES for step in steps):
            yield say("Pods may land so that it takes more than that.")
        if self._spare.has_too_many_rivals and self._audience == EVERYONE:
            yield say("Pods that are Pending already could take the new room first.")
        elif self._spare.rivals_served and self._audience == EVERYONE:
            yield say("Some of that goes to pods that are Pending already.")
        if self._spare.is_within_drain:
            yield say("New nodes would match the selector too, so drain the old ones by name.")


def worst_first(stuck: Stranded) -> tuple[bool, float, Workload]:
    return stuck.waits_for_autoscaler, stuck.replicas.share_ready, stuck.workload

"""Tries ideas on a workload, safest first, until there are enough that work."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache, partial
from math import inf
from typing import NamedTuple

from bot.fixes.node_supply import Sources, anywhere
from bot.fixes.node_templates import NodeTemplates
from bot.fixes.order import MOST_FIXES
from bot.fixes.pod_template import DELETE_STUCK_POD
from bot.fixes.search import Plan, Search
from bot.fixes.strategy import strategy_steps
from bot.fixes.supply import Cordons, Supply, nodes_being_drained
from bot.fixes.trials import Trial, Trials
from bot.model.pods import Pod
from bot.model.text import say
from bot.scheduling.blocker import FixStep, Risk, refs

# In replays. Past the first, the search stops if it has a fix; past the second, it stops.
_ENOUGH_WORK, _MOST_WORK = 1_000, 30_000


class _Candidate(NamedTuple):
    risk: int  # what has to be supplied adds to it
    ideas: frozenset[str]
    run: Callable[[], Trial | None]


class Candidates:
    def __init__(self, trials: Trials, templates: NodeTemplates) -> None:
        self._trials = trials
        self._templates = templates
        self._candidates: list[_Candidate] = []

    def add_waiting(self) -> None:
        desired = self._trials.desired
        if desired.outdated or self._leaving(desired.existing):
            self._candidates.append(_Candidate(Risk.WAIT, frozenset({"wait"}), self._wait))

    def add_strategies(self) -> None:
        for step in strategy_steps(self._trials.desired):
            if self._trials.baseline.stalls:
                self._add(Plan((step,)), partial(self._only_if_it_finishes, Plan((step,))))

    def add_step(self, step: FixStep | None) -> None:
        if step:
            self._add(Plan((step,)), partial(self._supplied, Plan((step,))))

    def add_supplies(self, sources: Sources) -> None:
        """With the workload as it is."""
        if not self._trials.baseline.stalls:
            return
        ways = [(Risk.ADD_NODES, "add", Cordons.NONE)]
        pending = self._trials.pending
        if pending.index.cordoned:
            ways.append((Risk.UNCORDON, "uncordon", Cordons.IDLE))
        if nodes_being_drained(pending):
            ways.append((Risk.LAST_RESORT, "uncordon", Cordons.EVEN_DRAINS))
        for risk, idea, cordons in ways:
            supply = Supply(pending, self._templates, sources, cordons)
            self._candidates.append(_Candidate(risk, frozenset({idea}), partial(self._trials.run, Plan(), supply)))

    def add_plans(self, search: Search) -> None:
        for plan in search.plans():
            self._add(plan, partial(self._deepened, plan, search))

    def results(self, most_risk: float = inf) -> list[Trial]:
        """Of the plans that finish, those that say something new; of the rest, the one that gets furthest."""
        finishing: list[Trial] = []
        stalling: list[Trial] = []
        candidates, self._candidates = self._candidates, []  # they refer to this, and a cycle would keep the Snapshot
        for candidate in sorted(candidates, key=lambda candidate: candidate.risk):
            if candidate.risk > most_risk or self._has_enough(finishing, candidate):
                break
            if _repeats(candidate.ideas, candidate.risk, finishing):
                continue
            trial = candidate.run()
            if trial and trial.plan.steps:
                (stalling if trial.stalls else finishing).append(trial)
        if finishing:
            return _distinct(sorted(finishing, key=lambda trial: trial.risk))
        return _distinct(sorted(stalling, key=lambda trial: (bool(trial.stranded), -trial.running, trial.risk)))

    def _has_enough(self, finishing: list[Trial], next_candidate: _Candidate) -> bool:
        good = [trial for trial in finishing if not trial.is_last_resort]
        if self._trials.replays > (_ENOUGH_WORK if good else _MOST_WORK):
            return True
        if good and next_candidate.risk >= Risk.LAST_RESORT:
            return True
        return len(_distinct([trial for trial in finishing if trial.risk <= next_candidate.risk])) >= MOST_FIXES

    def _add(self, plan: Plan, run: Callable[[], Trial | None]) -> None:
        self._candidates.append(_Candidate(plan.risk, plan.ideas, run))

    def _supplied(self, plan: Plan) -> Trial:
        supply = Supply(self._trials.pending, self._templates, anywhere(self._templates.pools), Cordons.IDLE)
        return self._trials.run(plan, supply)

    def _only_if_it_finishes(self, plan: Plan) -> Trial | None:
        trial = self._trials.run(plan)
        return None if trial.stalls else trial

    def _deepened(self, plan: Plan, search: Search) -> Trial | None:
        """A cut that lets one pod in may be too little for all. Then the mildest that is enough takes its place."""
        if not search.is_minimal(plan):
            return None
        if not any(step.deeper for step in plan.steps):
            return self._supplied(plan)
        run = cache(self._trials.run)
        if not run(plan).stalls:
            return run(plan)
        deeper = None
        for position, step in enumerate(plan.steps):
            before, after = plan.steps[:position], plan.steps[position + 1 :]
            ladder = [Plan((*before, cut, *after)) for cut in (step.deeper() if step.deeper else ())]
            if ladder and not run(ladder[-1]).stalls:
                deeper = run(ladder[bisect_left(ladder, True, key=lambda rung: not run(rung).stalls)])
                break
        if deeper and not deeper.is_last_resort:
            return deeper
        supplied = self._supplied(plan)
        return deeper if deeper and supplied.stalls else supplied

    def _wait(self) -> Trial | None:
        """Where the simulation ends well with nothing changed."""
        baseline = self._trials.baseline
        if baseline.stalls or baseline.was_cut_short:
            return None
        leaving = self._leaving(baseline.deleted)
        doubt = None
        if baseline.deleted_by_hand:
            text = DELETE_STUCK_POD
        elif leaving:
            text = say("wait for {pods} to finish terminating", pods=refs(leaving))
            if any(pod.finalizers for pod in leaving):
                doubt = say("A finalizer may hold that up for good.")
        else:
            return None
        return self._trials.run(Plan((FixStep("wait", text, (), risk=Risk.WAIT, doubt=doubt),)))

    def _leaving(self, pods: Iterable[Pod]) -> list[Pod]:
        """On a node that is down, a pod never finishes terminating."""
        index = self._trials.pending.index
        return [pod for pod in pods if pod.deleted and not index.named(pod.node) & index.down]


def _repeats(ideas: frozenset[str], risk: int, safer: Iterable[Trial]) -> bool:
    return any(trial.plan.ideas <= ideas and trial.risk <= risk for trial in safer)


def _distinct(results: list[Trial]) -> list[Trial]:
    """Without those that hold all the ideas of an earlier one."""
    chosen: list[Trial] = []
    for trial in results:
        if not any(earlier.plan.ideas <= trial.plan.ideas for earlier in chosen):
            chosen.append(trial)
    return chosen

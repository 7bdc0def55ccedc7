"""Finds a stuck workload's fixes, and puts them in the order in which to try them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.fixes.advice import as_fix, with_changes
from bot.fixes.candidates import MOST_FIXES, Candidates
from bot.fixes.cron_jobs import stop_pile_up
from bot.fixes.new_nodes import NodeTemplates
from bot.fixes.priority import priority_step
from bot.fixes.rollback import ROLLBACK, missing_history, rollback_step
from bot.fixes.search import Search
from bot.fixes.trials import Trial, Trials
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding, Fix
from bot.model.text import Phrase, say
from bot.scheduling.blocker import Risk
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.simulation.cluster import Simulation
from bot.simulation.desired import DesiredWorkload
from bot.simulation.history import RolloutHistory
from bot.simulation.rivals import Rivals
from bot.simulation.running import MOST_SIMULATED, RunningWorkload


class _Tried(NamedTuple):
    results: list[Trial]
    running_now: int = 0
    unproven: tuple[Phrase, ...] = ()  # what keeps all of them from being proof
    untried: Phrase | None = None


class _Ranked(NamedTuple):
    rank: int
    fix: Fix
    ideas: frozenset[str] = frozenset()


_REMEDY, _REPAIR, _COMPROMISE, _UNPROVEN, _WORDS, _LAST_RESORT, _INCOMPLETE = range(7)


class FixFinder:
    """For one state of the cluster. Pods that one change would mend together are simulated once."""

    def __init__(self, state: SchedulerState, manifest: tuple[Simulation, DesiredWorkload] | None = None) -> None:
        """`manifest` is the cluster before a manifest's workload is applied, and that workload."""
        self._manifest = manifest
        self._history = RolloutHistory(state.snapshot)
        self._rivals = Rivals(state)
        self._templates = NodeTemplates(state)
        self._tried: dict[Hashable, _Tried] = {}

    def with_fixes(
        self,
        finding: Finding,
        pending: PendingPods,
        replay: Replay | None = None,
        *,
        can_verify: bool = True,
        needs_repair: bool = False,
    ) -> Finding:
        """The finding comes with advice in words, and leaves with simulated fixes among that.

        `replay` is for pods that found no node. Others could not be created, or cannot start.
        """
        key = pending.replicas[0], finding.cause
        if key not in self._tried:
            self._tried[key] = self._try(pending, finding.cause, replay)
        tried = self._tried[key]

        ranked = []
        for trial in tried.results:
            fix = as_fix(pending, trial, running_now=tried.running_now, is_proof=can_verify and not tried.unproven)
            if replay:
                fix = with_changes(fix, pending, trial, can_verify=can_verify)
            else:
                fix = replace(fix, changes=trial.plan.changes)
            if not trial.stalls or fix.advice.verified or (not can_verify and trial.running > tried.running_now):
                ranked.append(_Ranked(_rank(trial), fix, trial.plan.ideas))
        fixes = _in_order(ranked, finding.fixes, needs_repair=needs_repair)
        if pile_up := stop_pile_up(pending):
            fixes.insert(1, pile_up)
        unchecked = (*(tried.unproven if ranked else ()), *filter(None, [tried.untried]))
        return replace(finding, fixes=tuple(fixes[:MOST_FIXES]), unchecked=finding.unchecked + unchecked)

    def _try(self, pending: PendingPods, cause: Cause, replay: Replay | None) -> _Tried:
        if not pending.snapshot.knows(kinds.NODE):
            return _Tried([])
        if pending.controller and pending.controller.desired > MOST_SIMULATED and not self._manifest:
            return _Tried([], untried=say("fixes, since it wants more than {most} replicas", most=MOST_SIMULATED))
        running = RunningWorkload(pending, self._history)
        if self._manifest:
            trials = Trials(pending, *self._manifest)
        else:
            trials = Trials(pending, running.simulation(), running.desired, self._rivals)

        candidates = Candidates(trials, self._templates)
        candidates.add_strategies()
        if replay or cause == Cause.QUOTA:
            candidates.add_supplies()
        if replay:
            candidates.add_waiting()
            candidates.add_step(priority_step(pending))
            candidates.add_plans(Search(pending, replay))
        if self._manifest:
            return _Tried(candidates.results())
        candidates.add_step(rollback_step(pending, running, cause))
        return _Tried(
            candidates.results(),
            running_now=running.placed_now,
            unproven=tuple(running.unchecked()),
            untried=missing_history(pending, running),
        )


def _rank(trial: Trial) -> int:
    if trial.stalls:
        return _INCOMPLETE
    if trial.is_last_resort:
        return _LAST_RESORT
    gives_something_up = any(step.risk >= Risk.SMALL_CUT for step in trial.plan.steps)
    if gives_something_up:
        return _UNPROVEN if trial.doubts else _COMPROMISE
    return _COMPROMISE if trial.doubts else _REMEDY


def _in_order(tried: Sequence[_Ranked], words: Sequence[Fix], *, needs_repair: bool) -> list[Fix]:
    """Last resorts are shown only where nothing else finishes."""
    ranked = list(tried)
    if any(rank < _WORDS for rank, _, _ in ranked):
        ranked = [entry for entry in ranked if entry.rank < _WORDS]
    is_supplied = any(rank < _WORDS and not ideas.isdisjoint({"add", "quota"}) for rank, _, ideas in ranked)
    for fix in words:
        if needs_repair:
            ranked.append(_Ranked(_REPAIR, fix))
        elif not (is_supplied and fix.advice.actor == "platform"):  # else a fix says the same, with figures
            ranked.append(_Ranked(_WORDS, fix))
    ranked.sort(key=lambda entry: entry.rank)
    return [_with_way_to_keep(entry, ranked) if ROLLBACK in entry.ideas else entry.fix for entry in ranked]


def _with_way_to_keep(rollback: _Ranked, ranked: Sequence[_Ranked]) -> Fix:
    """Beside a rollback stands the best fix that leaves the new template's purpose alone."""
    for entry in ranked:
        if entry.rank < _LAST_RESORT and entry.ideas.isdisjoint({ROLLBACK, "lower"}):
            cost = say("To keep the change: {text}.", text=entry.fix.advice.text)
            return replace(rollback.fix, advice=rollback.fix.advice.with_cost(cost))
    return rollback.fix

"""Finds a stuck workload's fixes, and puts them in the order in which to try them."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from bot.fixes.advice import as_fix, with_changes
from bot.fixes.candidates import Candidates
from bot.fixes.cron_jobs import stop_pile_up
from bot.fixes.new_nodes import ADD
from bot.fixes.node_supply import Sources, anywhere
from bot.fixes.node_templates import NodeTemplates
from bot.fixes.order import shown
from bot.fixes.pools import GROW
from bot.fixes.priority import priority_step
from bot.fixes.rollback import missing_history, rollback_step
from bot.fixes.search import Search
from bot.fixes.trials import Pause, Trial, Trials, never_pause
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding, Fix, Rank
from bot.model.text import Phrase, say
from bot.pools.all_pools import Pools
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


class FixFinder:
    """For one state of the cluster. Pods that one change would mend together are simulated once.

    A quick one serves where only the cause is wanted. It tries just what would undo the team's own change, since that
    decides whose trouble it is. Its fixes are never shown.
    """

    def __init__(
        self,
        state: SchedulerState,
        pools: Pools,
        manifest: tuple[Simulation, DesiredWorkload] | None = None,
        *,
        history: RolloutHistory | None = None,
        pause: Pause = never_pause,
    ) -> None:
        """`manifest` is the cluster before a manifest's workload is applied, and that workload."""
        self.pools = pools
        self._manifest = manifest
        self._pause = pause
        self._history = history or RolloutHistory(state.snapshot)
        self._rivals = Rivals(state)
        self.templates = NodeTemplates(state, pools)
        self._tried: dict[Hashable, _Tried] = {}
        self.is_quick = False

    def quick(self) -> "FixFinder":
        other = copy(self)
        other._tried, other.is_quick = {}, True
        return other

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
        if self.is_quick and replay is None:
            return finding
        tried = self._try_once(pending, finding.cause, replay)

        ranked = []
        for trial in tried.results:
            fix = as_fix(pending, trial, running_now=tried.running_now, is_proof=can_verify and not tried.unproven)
            if replay:
                fix = with_changes(fix, pending, trial, can_verify=can_verify)
            else:
                fix = replace(fix, changes=trial.plan.changes)
            if not trial.stalls or fix.advice.verified or (not can_verify and trial.running > tried.running_now):
                ranked.append(replace(fix, rank=_rank(trial), ideas=trial.plan.ideas))
        fixes = _in_order(ranked, finding.fixes, needs_repair=needs_repair)
        if pile_up := stop_pile_up(pending):
            fixes.insert(1, pile_up)
        unchecked = (*(tried.unproven if ranked else ()), *filter(None, [tried.untried]))
        return replace(finding, fixes=shown(fixes), unchecked=finding.unchecked + unchecked)

    def trials(self, pending: PendingPods) -> Trials | None:
        """For sizing a fix. None if the workload is too large to simulate, or no fix will be shown."""
        return None if self.is_quick else self._trials(pending, RunningWorkload(pending, self._history))

    def _trials(self, pending: PendingPods, running: RunningWorkload) -> Trials | None:
        if self._manifest:
            return Trials(pending, *self._manifest)
        if pending.controller and pending.controller.desired > MOST_SIMULATED:
            return None
        return Trials(pending, running.simulation(), running.desired, self._rivals, pause=self._pause)

    def _try_once(self, pending: PendingPods, cause: Cause, replay: Replay | None) -> _Tried:
        own, of_alike = (pending.replicas[0], cause), (pending.likeness, cause)
        tried = self._tried.get(own) or self._tried.get(of_alike)
        if tried is None:
            tried = self._try(pending, cause, replay)
            names_pending_pods = any(trial.rivals or trial.deleted_by_hand for trial in tried.results)
            self._tried[own if pending.likeness is None or names_pending_pods else of_alike] = tried
        return tried

    def _try(self, pending: PendingPods, cause: Cause, replay: Replay | None) -> _Tried:
        if not pending.snapshot.knows(kinds.NODE):
            return _Tried([])
        running = RunningWorkload(pending, self._history)
        trials = self._trials(pending, running)
        if trials is None:
            return _Tried([], untried=say("fixes, since it wants more than {most} replicas", most=MOST_SIMULATED))

        candidates = Candidates(trials, self.templates)
        candidates.add_strategies()
        if replay and self.is_quick:
            candidates.add_waiting()
            candidates.add_plans(Search(pending, replay, only_slips=True))
            candidates.add_step(rollback_step(pending, running, cause))
            return _Tried(candidates.results(most_risk=Risk.ROLLBACK))
        if replay or cause == Cause.QUOTA:
            # An autoscaler that adds no node for a pod that exists has a reason, which is told of elsewhere.
            is_asked_already = replay is not None and not self._manifest
            candidates.add_supplies(Sources(like=self.pools.by_hand) if is_asked_already else anywhere(self.pools))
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


def _rank(trial: Trial) -> Rank:
    if trial.stalls:
        return Rank.INCOMPLETE
    if trial.is_last_resort:
        return Rank.LAST_RESORT
    gives_something_up = any(step.risk >= Risk.SMALL_CUT for step in trial.plan.steps)
    if gives_something_up:
        return Rank.UNPROVEN if trial.doubts else Rank.COMPROMISE
    counts_only_on_autoscaler = GROW in trial.plan.ideas and len(trial.doubts) == 1
    if trial.risk <= Risk.ROLLBACK and (counts_only_on_autoscaler or not trial.doubts):
        return Rank.UNDOES
    return Rank.COMPROMISE if trial.doubts else Rank.REMEDY


def _in_order(tried: Sequence[Fix], words: Sequence[Fix], *, needs_repair: bool) -> list[Fix]:
    """Last resorts are shown only where nothing else finishes."""
    finishing = [fix for fix in tried if fix.rank < Rank.WORDS]
    fixes = finishing or list(tried)
    is_supplied = any(not fix.ideas.isdisjoint({ADD, GROW, "quota"}) for fix in finishing)
    for fix in words:
        if needs_repair:
            fixes.append(replace(fix, rank=Rank.REPAIR, ideas=frozenset({"repair"})))
        elif not (is_supplied and fix.advice.actor == "platform"):  # else a fix says the same, with figures
            fixes.append(fix)
    fixes.sort(key=lambda fix: fix.rank)
    return fixes

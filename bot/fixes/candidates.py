"""Tries ideas on a workload, the least effort first, until there are enough that work."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from bot.fixes.drains import nodes_being_drained
from bot.fixes.node_supply import Sources, anywhere
from bot.fixes.node_templates import NodeTemplates
from bot.fixes.plan import Plan
from bot.fixes.pod_template import DELETE_STUCK_POD
from bot.fixes.policy import Permission, Policy
from bot.fixes.ranking import MOST_FIXES, UNDOING, Effort, FixOption, ranked
from bot.fixes.search import Search
from bot.fixes.strategy import strategy_steps
from bot.fixes.supply import Cordons, Supply
from bot.fixes.trials import Trial, Trials
from bot.model.pods import Pod, refs
from bot.model.proposals import Idea, Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import say
from bot.model.workloads import top_owner
from bot.scheduling.changes import PodGoes
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState

# In replays. Past the first, the search stops if it has a fix; past the second, it stops.
_ENOUGH_WORK, _MOST_WORK = 1_000, 30_000
_WORTH_WAITING = timedelta(minutes=10)


class _Candidate(NamedTuple):
    effort: Effort  # what has to be supplied adds to it
    ideas: frozenset[Idea]
    run: Callable[[], Trial | None]


class Candidates:
    def __init__(self, trials: Trials, templates: NodeTemplates, policy: Policy) -> None:
        self._trials = trials
        self._templates = templates
        self._policy = policy
        self._candidates: list[_Candidate] = []

    def add_waiting(self, *, for_others: bool) -> None:
        desired = self._trials.desired
        if desired.outdated or self._leaving(desired.existing):
            self._add_idea(Idea.WAIT, self._wait)
        if for_others:
            self._add_idea(Idea.WAIT, self._wait_for_others)

    def add_strategies(self) -> None:
        plans = [Plan((step,)) for step in strategy_steps(self._trials.desired)]
        if plans and self._trials.baseline.stalls:
            self._add(plans[0], partial(self._first_that_finishes, plans[:1]))
            if len(plans) > 1:
                self._add_idea(Idea.SERVE_FEWER, partial(self._first_that_finishes, plans[1:]), like=Idea.STRATEGY)

    def add_steps(self, steps: Iterable[Proposal]) -> None:
        for step in steps:
            self._add(Plan((step,)), partial(self._supplied, Plan((step,))))

    def add_supplies(self, sources: Sources) -> None:
        """With the workload as it is."""
        if not self._trials.baseline.stalls:
            return
        pending = self._trials.pending

        def run(cordons: Cordons) -> Trial:
            return self._trials.run(Plan(), Supply(pending, self._templates, sources, cordons))

        self._add_idea(Idea.ADD_NODES, partial(run, Cordons.NONE))
        if pending.index.cordoned:
            self._add_idea(Idea.UNCORDON, partial(run, Cordons.IDLE))
        if nodes_being_drained(pending):
            self._add_idea(Idea.UNCORDON, partial(run, Cordons.EVEN_DRAINS), is_last_resort=True)

    def add_plans(self, search: Search) -> None:
        for plan in search.plans():
            self._add(plan, partial(self._deepened, plan, search))

    def add_plans_after(self, first: Proposal, search: Search) -> None:
        """`search` is for the pod as the first step leaves it."""
        for plan in filter(search.is_minimal, search.plans()):
            whole = Plan((first, *plan.steps))
            self._add(whole, partial(self._supplied, whole))

    def results(self, *, only_to_undo: bool = False) -> list[FixOption]:
        """In no particular order. `only_to_undo` asks just whether anything would undo the team's own change."""
        options: list[FixOption] = []
        candidates, self._candidates = self._candidates, []  # they refer to this, and a cycle would keep the Snapshot
        for candidate in sorted(candidates, key=lambda candidate: candidate.effort):
            finishing = [option for option in options if not option.stalls]
            no_worse = [option for option in finishing if option.effort.is_at_most(candidate.effort)]
            if only_to_undo and (not candidate.effort.is_at_most(UNDOING) or any(each.undoes for each in finishing)):
                break
            if self._has_worked_enough(finishing, candidate) or len(ranked(no_worse)) >= MOST_FIXES:
                break
            if any(option.plan.ideas <= candidate.ideas for option in no_worse):
                continue
            trial = candidate.run()
            if trial and trial.plan.steps and (option := self._judged(trial)).ruling.permission is not Permission.NEVER:
                options.append(option)
        return options

    def proposed(self, step: Proposal) -> FixOption:
        """For an edit that a source has proposed by itself. One that lets a pool serve the pod needs no other node."""
        plan = Plan((step,))
        trial = self._trials.run(plan) if step.awaits_node else self._supplied(plan)
        if trial.stalls and step.awaits_node:
            trial = replace(trial, stalls=False, awaits_node=True)
        return self._judged(trial)

    def _judged(self, trial: Trial) -> FixOption:
        return FixOption(trial.plan, self._policy.judge(trial.plan, self._trials.pending, trial), trial)

    def _has_worked_enough(self, finishing: list[FixOption], next_candidate: _Candidate) -> bool:
        if any(option.is_remedy for option in finishing):
            return self._trials.replays > _ENOUGH_WORK or next_candidate.effort.is_last_resort
        return self._trials.replays > _MOST_WORK

    def _add(self, plan: Plan, run: Callable[[], Trial | None]) -> None:
        untried = FixOption(plan, self._policy.judge(plan, self._trials.pending))
        if untried.ruling.permission is not Permission.NEVER:
            self._candidates.append(_Candidate(untried.effort, plan.ideas, run))

    def _add_idea(
        self, idea: Idea, run: Callable[[], Trial | None], *, like: Idea | None = None, is_last_resort: bool = False
    ) -> None:
        """For what only a trial can turn into a plan. It is passed over once a plan with the idea `like` finishes."""
        self._candidates.append(_Candidate(Effort(is_last_resort, idea), frozenset({idea, like or idea}), run))

    def _supplied(self, plan: Plan) -> Trial:
        supply = Supply(self._trials.pending, self._templates, anywhere(self._templates.pools), Cordons.IDLE)
        return self._trials.run(plan, supply)

    def _first_that_finishes(self, plans: Iterable[Plan]) -> Trial | None:
        return next((trial for trial in map(self._trials.run, plans) if not trial.stalls), None)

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
        if deeper and self._judged(deeper).is_remedy:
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
        return self._trials.run(Plan((Proposal(text, idea=Idea.WAIT, doubt=doubt),)))

    def _wait_for_others(self) -> Trial | None:
        """For another workload's pods that are about to be gone, as when blue is deleted to make room for green."""
        pending, now = self._trials.pending, self._templates.pools.now
        leaving, later = pending.once("without leaving pods", partial(_without_leaving, pending.index, now))
        opened = Replay(pending.pod, later).fits if leaving else 0
        if not opened or not self._trials.baseline.stalls:
            return None
        own = set(self._trials.desired.existing)
        leaving = [pod for pod in leaving if pod not in own and pending.index.named(pod.node) & opened]
        if not leaving:
            return None
        text = say("wait for {pods} to finish terminating", pods=refs(leaving))
        trial = self._trials.run(Plan((Proposal(text, idea=Idea.WAIT, changes=tuple(map(PodGoes, leaving))),)))
        return None if trial.stalls else trial

    def _leaving(self, pods: Iterable[Pod]) -> list[Pod]:
        """On a node that is down, a pod never finishes terminating."""
        index = self._trials.pending.index
        return [pod for pod in pods if pod.deleted and not index.named(pod.node) & index.down]


def _without_leaving(state: SchedulerState, now: datetime) -> tuple[list[Pod], Overlay]:
    snapshot = state.snapshot
    leaving = [pod for pod in snapshot.leaving_pods(now) if _goes_soon_and_for_good(pod, snapshot, now)]
    return leaving, Overlay(state).without(leaving)


def _goes_soon_and_for_good(pod: Pod, snapshot: Snapshot, now: datetime) -> bool:
    """Not if its controller is waiting to put another in its place."""
    if pod.finalizers or pod.deleted is None or pod.deleted - now > _WORTH_WAITING:
        return False
    owner = pod.shape.owner
    controller = snapshot.controller(*top_owner(snapshot, pod.namespace, owner)) if owner else None
    if controller is None:
        return owner is None or pod.shape.owner_behavior.template_path != ()  # of an operator, nothing is known
    is_replaced_in_place = controller.behavior.keeps_pod_names or controller.behavior.one_pod_per_node
    return not is_replaced_in_place and controller.created >= controller.desired

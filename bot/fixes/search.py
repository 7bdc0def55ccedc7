"""Searches for fixes, and proves each by replaying the scheduler with the fix applied."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bot.fixes import patches
from bot.fixes.effects import Effects, effects_of
from bot.model.findings import Advice, Fix, FixChange
from bot.model.text import listing, say, without_repeats
from bot.scheduling.blocker import MOST_MOVES, FixStep, Risk
from bot.scheduling.changes import AddNodes, AnyChange, EditPod, EvictPod, PatchPod, Trial, Uncordon
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import NodesWithSameBlockers, Replay

MOST_FIXES = 3
# Bounds on the search. Past them, a fix would be too much to ask of anyone.
MOST_GROUPS, MOST_STEPS, MOST_REPLAYS = 8, 4, 120


@dataclass
class Plan:
    """Steps, and the pod and the cluster as they would be after them."""

    steps: tuple[FixStep, ...]
    result: Trial

    def then(self, step: FixStep) -> "Plan":
        return Plan((*self.steps, step), self.result.after(step.changes))

    @cached_property
    def changes(self) -> tuple[AnyChange, ...]:
        return tuple(change for step in self.steps for change in step.changes)

    @property
    def risk(self) -> int:
        return sum(step.risk for step in self.steps)

    @property
    def ideas(self) -> frozenset[str]:
        return frozenset(step.idea for step in self.steps)


def find_fixes(pending: PendingPods, replay: Replay, *, can_verify: bool) -> list[Fix]:
    """Safest first. One that only trades this trouble for another is worth telling only when there is nothing else."""
    harmless: list[Fix] = []
    harmful: list[Fix] = []
    for plan in Search(pending, replay).best():
        effects = effects_of(pending, plan.changes, plan.result)
        fix = _as_fix(pending, plan, effects, verified=can_verify)
        if effects.does_harm:
            harmful.append(fix)
        else:
            harmless.append(fix)
    return harmless or harmful


class Search:
    """For each of the nearest groups of nodes, takes its best node and lifts that node's blockers one by one."""

    def __init__(self, pending: PendingPods, replay: Replay) -> None:
        self._pending = pending
        self._replay = replay
        self._empty_plan = Plan((), Trial(pending.pod, Overlay(pending.index)))
        self._replays = 0

    def best(self) -> list[Plan]:
        """Safest first, and none that repeats the idea of a safer one."""
        chosen: list[Plan] = []
        for plan in sorted(self._plans(), key=lambda plan: plan.risk):
            repeats = any(safer.ideas <= plan.ideas for safer in chosen)
            if not repeats and self._is_minimal(plan):
                chosen.append(plan)
            if len(chosen) == MOST_FIXES:
                break
        return chosen

    def _plans(self) -> list[Plan]:
        index = self._pending.index
        nearest = self._replay.groups[0]
        plans: list[Plan] = []
        for group in self._replay.groups[:MOST_GROUPS]:
            if len(plans) >= MOST_FIXES and nearest.is_intended and not group.is_intended:
                break
            at = group.best(index)
            is_last_resort = any(blocker.reserves_control_plane for blocker in group.blockers)
            if is_last_resort and group is not nearest:
                continue
            plans += self._lift_blockers(self._empty_plan, self._replay, at)
            plans += self._add_node(group, at)
        return plans

    def _add_node(self, group: NodesWithSameBlockers, like: int) -> Iterator[Plan]:
        nodes = self._pending.index.nodes
        model = nodes[like]
        if self._pending.pod.tied_to_node or model.is_control_plane or model.spec.unschedulable:
            return
        if not any(blocker.new_node_helps for blocker in group.blockers):
            return
        step = FixStep(
            idea="add",
            text=say("add a node like {node}", node=model.name),
            changes=(AddNodes(model, like),),
            risk=Risk.ADD_NODE,
            actor="platform",
            cost=say("One more node to pay for."),
        )
        yield from self._complete(self._empty_plan.then(step), at=len(nodes))

    def _complete(self, plan: Plan, at: int) -> Iterator[Plan]:
        """The plan if it is enough, or else each way to go on from it."""
        self._replays += 1
        replay = Replay(plan.result.pod, plan.result.state)
        if replay.fits:
            yield plan
        else:
            yield from self._lift_blockers(plan, replay, at)

    def _lift_blockers(self, plan: Plan, replay: Replay, at: int) -> Iterator[Plan]:
        """Lift the node's worst blocker in each way that it offers, and go on from there."""
        blockers = replay.on(at)
        if not blockers or len(plan.steps) == MOST_STEPS or self._replays > MOST_REPLAYS:
            return
        worst = max(blockers, key=lambda blocker: blocker.weight)
        for step in worst.fix_steps(self._pending, plan.result, at):
            evictions = [change for change in plan.changes + step.changes if isinstance(change, EvictPod)]
            if len(evictions) <= MOST_MOVES:
                yield from self._complete(plan.then(step), at)

    def _is_minimal(self, plan: Plan) -> bool:
        """Whether every change is needed. A later step may have made an earlier one needless."""
        if len(plan.changes) == 1:
            return True
        for left_out in plan.changes:
            others = tuple(change for change in plan.changes if change is not left_out)
            trial = self._empty_plan.result.after(others)
            if Replay(trial.pod, trial.state).fits:
                return False
        return True


def _as_fix(pending: PendingPods, plan: Plan, effects: Effects, *, verified: bool) -> Fix:
    uncordons = [change for change in plan.changes if isinstance(change, Uncordon)]
    evictions = [change for change in plan.changes if isinstance(change, EvictPod)]
    step_costs = [step.cost for step in plan.steps if step.cost]
    needs_platform = any(step.actor == "platform" for step in plan.steps)
    advice = Advice(
        text=say("{steps}", steps=listing((step.text for step in plan.steps), MOST_STEPS)),
        actor="platform" if needs_platform else "team",
        verified=verified,
        room=effects.room,
        costs=without_repeats([*step_costs, *effects.costs]),
        commands=tuple(change.command for change in uncordons) + tuple(change.command for change in evictions),
    )
    changes: list[FixChange] = [change for change in plan.changes if not isinstance(change, EditPod)]
    before, after = pending.pod.spec, plan.result.pod.spec
    if after != before:
        changes.insert(0, PatchPod.between(before, after))
        advice = patches.with_pod_edit(advice, pending, after)
    return Fix(advice, tuple(changes))

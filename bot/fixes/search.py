"""Searches for fixes, and proves each by replaying the scheduler with the fix applied."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from bot.fixes import patches
from bot.model.findings import Advice, Command, Fix, FixChange, Room
from bot.model.pods import Pod
from bot.model.text import Phrase, listing, say
from bot.scheduling.blocker import MOST_MOVES, FixStep, Risk, Weight, refs
from bot.scheduling.changes import AddNodes, AnyChange, EditPod, EvictPod, PatchPod, Trial, Uncordon
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import NodesWithSameBlockers, Replay
from bot.simulation.placement import MOST_SIMULATED, independent, place
from bot.simulation.rollout import simulate_rollout

MOST_FIXES = 3
# Bounds on the search. Past them, a fix would be too much to ask of anyone.
MOST_GROUPS, MOST_STEPS, MOST_REPLAYS = 8, 4, 120


@dataclass
class Plan:
    steps: tuple[FixStep, ...]
    result: Trial

    @cached_property
    def changes(self) -> tuple[AnyChange, ...]:
        return tuple(change for step in self.steps for change in step.changes)

    @property
    def risk(self) -> int:
        return sum(step.risk for step in self.steps)

    @property
    def kinds(self) -> frozenset[str]:
        return frozenset(step.kind for step in self.steps)


class Search:
    def __init__(self, pending: PendingPods, replay: Replay) -> None:
        self._case, self._replay = pending, replay
        self._start = Trial(pending.pod, Overlay(pending.index))
        self._replays = 0

    def best(self) -> list[Plan]:
        """Safest first, and no two of the same idea."""
        chosen: list[Plan] = []
        for plan in sorted(self._plans(), key=lambda plan: plan.risk):
            if (
                len(chosen) < MOST_FIXES
                and not any(each.kinds <= plan.kinds for each in chosen)
                and self._is_minimal(plan)
            ):
                chosen.append(plan)
        return chosen

    def _plans(self) -> Iterator[Plan]:
        state, groups = self._case.index, self._replay.groups
        found = 0
        for group in groups[:MOST_GROUPS]:
            if group.weight >= Weight.NOT_MEANT > groups[0].weight and found >= MOST_FIXES:
                return
            at = group.best(state)
            if state.nodes[at].is_control_plane and not self._only_choice(group):
                continue
            for plan in (*self._extend(Plan((), self._start), self._replay, at), *self._with_new_node(group)):
                found += 1
                yield plan

    def _only_choice(self, group: NodesWithSameBlockers) -> bool:
        return group is self._replay.groups[0] or all(each.weight != Weight.CONTROL_PLANE for each in group.blockers)

    def _with_new_node(self, group: NodesWithSameBlockers) -> Iterator[Plan]:
        state = self._case.index
        at = group.best(state)
        node = state.nodes[at]
        lifted = (Weight.FULL, Weight.ATTACH_LIMIT, Weight.PORT, Weight.SPREAD, Weight.ANTI_AFFINITY)
        if (
            self._case.pod.tied_to_node
            or node.is_control_plane
            or node.spec.unschedulable
            or not any(each.weight in lifted for each in group.blockers)
        ):
            return
        step = FixStep(
            "add",
            say("add a node like {node}", node=node.name),
            (AddNodes(node, at),),
            Risk.ADD_NODE,
            "platform",
            say("One more node to pay for."),
        )
        plan = Plan((step,), self._start.after(step.changes))
        yield from self._continue(plan, len(state.nodes))

    def _continue(self, plan: Plan, at: int) -> Iterator[Plan]:
        self._replays += 1
        replay = Replay(plan.result.pod, plan.result.state)
        if replay.fits:
            yield plan
        else:
            yield from self._extend(plan, replay, at)

    def _extend(self, plan: Plan, replay: Replay, at: int) -> Iterator[Plan]:
        """Lift the node's worst blocker in each way that it offers, and go on from there."""
        blockers = replay.on(at)
        if not blockers or len(plan.steps) == MOST_STEPS or self._replays > MOST_REPLAYS:
            return
        for step in max(blockers, key=lambda blocker: blocker.weight).fix_steps(self._case, plan.result, at):
            moves = sum(isinstance(change, EvictPod) for change in (*plan.changes, *step.changes))
            if moves <= MOST_MOVES:
                yield from self._continue(Plan((*plan.steps, step), plan.result.after(step.changes)), at)

    def _is_minimal(self, plan: Plan) -> bool:
        changes = plan.changes
        for i in range(len(changes) if len(changes) > 1 else 0):
            trial = self._start.after(changes[:i] + changes[i + 1 :])
            if Replay(trial.pod, trial.state).fits:
                return False
        return True


def find_fixes(pending: PendingPods, replay: Replay, *, provable: bool) -> list[Fix]:
    found = [_fix(pending, plan, provable) for plan in Search(pending, replay).best()]
    # One that only trades this trouble for another is worth telling only when there is nothing else.
    return [fix for fix, harmless in found if harmless] or [fix for fix, _ in found]


def _fix(pending: PendingPods, plan: Plan, provable: bool) -> tuple[Fix, bool]:
    before, after = pending.pod.spec, plan.result.pod.spec
    changes: list[FixChange] = [each for each in plan.changes if not isinstance(each, EditPod)]
    costs = [step.cost for step in plan.steps if step.cost]
    commands = [each.command for each in plan.changes if isinstance(each, Uncordon)]
    moved = [each.pod for each in plan.changes if isinstance(each, EvictPod)]
    room, state = _room(pending, plan)
    harm = _harm_of_moving(moved, state)
    if moved:
        costs.append(
            harm or say("What is moved restarts. There is room for it elsewhere, though it may come back first.")
        )
        commands += [
            Command(("kubectl", "-n", pod.namespace, "delete", "pod", pod.name), pod.namespace) for pod in moved
        ]
    if not room.placed:
        harm = say("It could not start there while another node has its ReadWriteOnce claim.")
        costs.append(harm)
    elif (end := simulate_rollout(pending, plan.result, edited=after != before)) and (
        end.desired - end.placed > room.wanted - room.placed
    ):
        words = "In the end there would be room for only {placed} of its {desired} replicas."
        costs.append(say(words, placed=end.placed, desired=end.desired))
        harm = harm or (costs[-1] if end.placed < end.serving else None)
    advice = Advice(
        text=say("{steps}", steps=listing((step.text for step in plan.steps), MOST_STEPS)),
        actor="platform" if any(step.actor == "platform" for step in plan.steps) else "team",
        verified=provable,
        room=room,
        costs=tuple(cost for i, cost in enumerate(costs) if cost not in costs[:i]),
        commands=tuple(commands),
    )
    if after != before:
        changes.insert(0, PatchPod.between(before, after))
        advice = patches.with_pod_edit(advice, pending, after)
    return Fix(advice, tuple(changes)), harm is None


def _room(pending: PendingPods, plan: Plan) -> tuple[Room, Overlay]:
    """How many of the waiting replicas the plan places, and the cluster once they are placed."""
    edits = tuple(each for each in plan.changes if isinstance(each, EditPod))
    model, state, wanted = plan.result.pod, plan.result.state.fork(), len(pending.replicas)
    if independent(model):
        pods = [model] * wanted
    else:
        shapes = {pending.pod.shape: model.shape}
        waiting = sorted(pending.replicas, key=lambda pod: pod is not pending.pod)[:MOST_SIMULATED]
        for pod in waiting:
            if pod.shape not in shapes:
                shapes[pod.shape] = Trial(pod, state).after(edits).pod.shape
        pods = [replace(pod, shape=shapes[pod.shape]) for pod in waiting]
    placed = len(pods) - len(place(pods, state))
    return Room(placed, wanted, at_least=len(pods) < wanted and placed > 0 and placed == len(pods)), state


def _harm_of_moving(pods: list[Pod], state: Overlay) -> Phrase | None:
    if bare := [pod for pod in pods if pod.shape.owner is None]:
        return say("No controller would bring back {pods}.", pods=refs(bare))
    if homeless := [pod for pod in pods if place([pod], state)]:
        return say("There is no room elsewhere for {pods}, which would then be Pending instead.", pods=refs(homeless))
    return None

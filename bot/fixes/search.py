"""Searches for steps after which one pod has a node, or lacks only room that new nodes would give it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.scheduling.blocker import MOST_MOVES, BlockerContext, FixStep, Risk
from bot.scheduling.changes import Change, EvictPod, pod_after, state_after
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay

# Bounds on the search. Past them, a fix would be too much to ask of anyone.
MOST_GROUPS, MOST_STEPS, MOST_REPLAYS = 8, 4, 120


@dataclass(frozen=True, eq=False)
class Plan:
    steps: tuple[FixStep, ...] = ()

    def then(self, *steps: FixStep) -> "Plan":
        return Plan((*self.steps, *steps))

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(change for step in self.steps for change in step.changes)

    @property
    def risk(self) -> int:
        return sum(step.risk for step in self.steps)

    @property
    def ideas(self) -> frozenset[str]:
        return frozenset(step.idea for step in self.steps)


def replay_after(pending: PendingPods, changes: Sequence[Change]) -> Replay:
    return Replay(pod_after(pending.pod, changes), state_after(pending.index, changes))


class Search:
    """For each of the nearest groups of nodes, takes its best node and lifts that node's blockers one by one."""

    def __init__(self, pending: PendingPods, replay: Replay, *, only_slips: bool = False) -> None:
        self._only_slips = only_slips
        self._pending = pending
        self._replay = replay
        self._replays = 0

    def plans(self) -> list[Plan]:
        nearest = self._replay.groups[0]
        plans: list[Plan] = []
        for group in self._replay.groups[:MOST_GROUPS]:
            is_control_plane = any(blocker.reserves_control_plane for blocker in group.blockers)
            if self._only_slips and not any(blocker.may_be_slip for blocker in group.blockers):
                continue
            if group is nearest or not is_control_plane:
                plans += self._lift_blockers(Plan(), self._replay, group.best(self._replay.state))
        return plans

    def is_minimal(self, plan: Plan) -> bool:
        """Whether every change is needed. A later step may have made an earlier one needless."""
        if len(plan.changes) == 1:
            return True
        for left_out in plan.changes:
            if replay_after(self._pending, [change for change in plan.changes if change is not left_out]).fits:
                return False
        return True

    def _complete(self, plan: Plan, at: int) -> Iterator[Plan]:
        """The plan if it is enough, and each way to go on from it if it is not."""
        self._replays += 1
        replay = replay_after(self._pending, plan.changes)
        lacks_only_room = all(blocker.new_node_helps for blocker in replay.on(at))
        if replay.fits or (lacks_only_room and plan.ideas.isdisjoint({"move"})):
            yield plan
        if not replay.fits:
            yield from self._lift_blockers(plan, replay, at)

    def _lift_blockers(self, plan: Plan, replay: Replay, at: int) -> Iterator[Plan]:
        """Lift the node's worst blocker in each way that it offers, and go on from there."""
        blockers = replay.on(at)
        if not blockers or len(plan.steps) == MOST_STEPS or self._replays > MOST_REPLAYS:
            return
        worst = max(blockers, key=lambda blocker: blocker.weight)
        if self._only_slips and not (worst.may_be_slip or plan.steps):
            return
        context = BlockerContext(self._pending, replay.pod, replay.state, at=at, candidates=1 << at)
        for step in worst.fix_steps(context):
            evictions = [change for change in plan.changes + step.changes if isinstance(change, EvictPod)]
            if len(evictions) <= MOST_MOVES and (step.risk <= Risk.ROLLBACK or not self._only_slips):
                yield from self._complete(plan.then(step), at)

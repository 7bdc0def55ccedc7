"""Searches for steps after which one pod has a node, or lacks only room that new nodes would give it."""

from collections.abc import Iterator, Sequence

from bot.fixes.plan import Plan
from bot.fixes.policy import Permission, Policy
from bot.fixes.vertical_autoscalers import as_cap
from bot.model.proposals import Change, Idea
from bot.scheduling.blocker import Blocker, BlockerContext
from bot.scheduling.changes import pod_after, state_after
from bot.scheduling.filters import lost_labels
from bot.scheduling.filters.node_resources.fit import InsufficientResource
from bot.scheduling.filters.node_resources.requests import large_defaults
from bot.scheduling.moves import MOST_MOVES
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay

# Bounds on the search. Past them, a fix would be too much to ask of anyone.
MOST_GROUPS, MOST_STEPS, MOST_REPLAYS = 8, 4, 120


def replay_after(pending: PendingPods, changes: Sequence[Change]) -> Replay:
    return Replay(pod_after(pending.pod, changes), state_after(pending.index, changes))


class Search:
    """For each of the nearest groups of nodes, takes its best node and lifts that node's blockers one by one."""

    def __init__(self, pending: PendingPods, replay: Replay, policy: Policy, *, only_slips: bool = False) -> None:
        self._policy = policy
        self._only_slips = only_slips
        self._pending = pending
        self._replay = replay
        self._replays = 0

    def plans(self) -> list[Plan]:
        nearest = self._replay.groups[0]
        plans: list[Plan] = []
        if not self._only_slips:
            plans += self._on_own_nodes()
        for group in self._replay.groups[:MOST_GROUPS]:
            is_control_plane = any(blocker.reserves_control_plane for blocker in group.blockers)
            if self._only_slips and not any(map(self._may_be_slip, group.blockers)):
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

    def _on_own_nodes(self) -> Iterator[Plan]:
        """Where those have lost a label: put it back, or else follow them before any other node is chosen."""
        if lost := lost_labels.lost_labels(self._pending):
            if step := lost_labels.put_back(self._pending):
                yield from self._complete(Plan((step,)), lost[0].at)
            yield from self._lift_blockers(Plan(), self._replay, lost[0].at)

    def _may_be_slip(self, blocker: Blocker) -> bool:
        if isinstance(blocker, InsufficientResource):
            return bool(large_defaults(self._pending, blocker.resource))
        return blocker.may_be_slip

    def _complete(self, plan: Plan, at: int) -> Iterator[Plan]:
        """The plan if it is enough, and each way to go on from it if it is not."""
        self._replays += 1
        replay = replay_after(self._pending, plan.changes)
        lacks_only_room = all(blocker.new_node_helps for blocker in replay.on(at))
        if replay.fits or (lacks_only_room and not plan.moved):
            yield plan
        if not replay.fits:
            yield from self._lift_blockers(plan, replay, at)

    def _lift_blockers(self, plan: Plan, replay: Replay, at: int) -> Iterator[Plan]:
        """Lift the node's worst blocker in each way that it offers, and go on from there."""
        blockers = replay.on(at)
        if not blockers or len(plan.steps) == MOST_STEPS or self._replays > MOST_REPLAYS:
            return
        worst = max(blockers, key=lambda blocker: blocker.weight)
        if self._only_slips and not (self._may_be_slip(worst) or plan.steps):
            return
        context = BlockerContext(self._pending, replay.pod, replay.state, at=at, candidates=1 << at)
        for proposed in worst.fix_steps(context):
            step = as_cap(proposed, replay.pod.spec, self._pending)
            longer = plan.then(step)
            if len(longer.moved) > MOST_MOVES or (self._only_slips and step.idea > Idea.ROLL_BACK):
                continue
            if self._policy.judge(longer, self._pending).permission is not Permission.NEVER:
                yield from self._complete(longer, at)

"""NodeVolumeLimits: a CSI driver can attach only so many volumes to one node."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.text import Code, Count, Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, FixStep, Unchecked, Weight, movable, move
from bot.scheduling.changes import Trial
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState, csi_volumes, union, volume_handles


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    wanted: dict[str, set[str]] = {}
    for driver, handle in csi_volumes(state.snapshot, pod):
        wanted.setdefault(driver, set()).add(handle)
    if wanted and not state.snapshot.knows(kinds.CSI_NODE):
        yield Unchecked(
            say("volume attach limits, since CSINodes are not in view"),
            (Cause.VOLUME_LIMIT,),
            prevents_verification=False,
        )
    for driver, handles in wanted.items():
        full = union(
            1 << at
            for at, limit in state.attach_limits(driver).items()
            if _would_exceed(state.attached(at, driver), handles, limit)
        )
        if full:
            yield AttachLimitReached(full, Cause.VOLUME_LIMIT, driver)


def _would_exceed(attached: frozenset[str], handles: set[str], limit: int) -> bool:
    new = len(handles - attached)
    return new > 0 and len(attached) + new > limit


@dataclass(eq=False)
class AttachLimitReached(Blocker):
    driver: str

    weight = Weight.ATTACH_LIMIT
    new_node_helps = True

    def label(self) -> Fact:
        return "can attach no more volumes"

    def summary(self, context: BlockerContext) -> Phrase:
        state = context.state
        return say(
            "No node that it can use can attach its volumes: {node} has {used} of the {limit} that {driver} allows.",
            node=context.node,
            used=len(state.attached(context.at, self.driver)),
            limit=Count(state.attach_limits(self.driver)[context.at], "volume"),
            driver=Code(self.driver),
        )

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterator[FixStep]:
        users = [
            pod
            for pod in trial.state.pods_on(at)
            if movable(pod, pending) and volume_handles(pending.snapshot, [pod], self.driver)
        ]
        return move(users[:1], pending)

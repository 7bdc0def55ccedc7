"""NodeVolumeLimits: a CSI driver can attach only so many volumes to one node, and may insist on being there."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.text import Code, Count, Fact, Phrase, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight
from bot.scheduling.moves import move_cheapest
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import Placed, SchedulerState, csi_volumes, volume_handles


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
        if lacking := _without_required_driver(driver, state):
            yield DriverMissing(lacking, Cause.VOLUME_LIMIT, driver)
        full = state.near_attach_limit(driver, len(handles))
        for _, at in _other_users(pod, state):  # what is attached there already takes no more room
            new = handles - state.attached(at, driver)
            if not new or not state.lacks_attach_room(at, driver, len(new)):
                full &= ~(1 << at)
        if full:
            yield AttachLimitReached(full, Cause.VOLUME_LIMIT, driver)


def _without_required_driver(name: str, state: SchedulerState) -> NodeSet:
    driver = state.snapshot.get(kinds.CSI_DRIVER, name)
    if driver and driver.spec.prevent_pod_scheduling_if_missing and state.snapshot.knows(kinds.CSI_NODE):
        return state.all_nodes & ~state.with_driver(name)
    return 0


def _other_users(pod: Pod, state: SchedulerState) -> Iterator[Placed]:
    return state.find([("claim", pod.namespace, name) for name in pod.claim_names], lambda shape: True)


@dataclass(eq=False)
class DriverMissing(Blocker):
    driver: str

    weight = Weight.ATTACH_LIMIT
    needs_repair = True

    def label(self) -> Fact:
        return say("no driver {driver}", driver=Code(self.driver))

    def summary(self, context: BlockerContext) -> Phrase:
        words = "The driver of its volume, {driver}, is not registered where the pod could run: {names}."
        return say(words, driver=Code(self.driver), names=self.names(context))

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        words = "start the node plugin of {driver} on {names}"
        yield Proposal(say(words, driver=Code(self.driver), names=self.names(context)), "platform")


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
            used=state.attach_count(context.at, self.driver),
            limit=Count(state.attach_limit(context.at, self.driver) or 0, "volume"),
            driver=Code(self.driver),
        )

    def fix_steps(self, context: BlockerContext) -> Iterator[Proposal]:
        pending = context.pending
        users = [
            pod for pod in context.state.pods_on(context.at) if volume_handles(pending.snapshot, [pod], self.driver)
        ]
        return move_cheapest(users, lambda _: True, pending)

"""What a fix would do besides placing one pod: for the other replicas, and to the pods that it moves or replaces."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bot.model.findings import Room
from bot.model.pods import Pod
from bot.model.text import Phrase, say
from bot.scheduling.blocker import refs
from bot.scheduling.changes import AnyChange, EditPod, EvictPod, Trial
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.placement import MOST_SIMULATED, independent, place
from bot.simulation.rollout import simulate_rollout


@dataclass
class Effects:
    room: Room
    costs: list[Phrase] = field(default_factory=list)
    does_harm: bool = False  # it would leave something stuck that is not stuck now, or not start the pod at all

    def add_harm(self, harm: Phrase) -> None:
        self.costs.append(harm)
        self.does_harm = True


def effects_of(pending: PendingPods, changes: Sequence[AnyChange], result: Trial) -> Effects:
    """`result` is the pod and the cluster with these changes made."""
    state = result.state.fork()
    effects = Effects(_place_replicas(pending, changes, result.pod, state))
    evicted = [change.pod for change in changes if isinstance(change, EvictPod)]
    if evicted:
        _judge_evictions(effects, evicted, state)
    if effects.room.placed:
        _judge_rollout(effects, pending, result)
    else:
        effects.add_harm(say("It could not start there while another node has its ReadWriteOnce claim."))
    return effects


def _place_replicas(pending: PendingPods, changes: Sequence[AnyChange], edited: Pod, state: Overlay) -> Room:
    """Binds the waiting replicas in `state`, and counts those that find a node."""
    wanted = len(pending.replicas)
    if independent(edited):
        pods = [edited] * wanted
    else:
        pods = _edited_replicas(pending, changes, edited, state)
    unplaced = place(pods, state)
    stopped_counting = len(pods) < wanted and not unplaced
    return Room(len(pods) - len(unplaced), wanted, at_least=stopped_counting)


def _edited_replicas(pending: PendingPods, changes: Sequence[AnyChange], edited: Pod, state: Overlay) -> list[Pod]:
    """The first few waiting replicas, each with the fix's edits made to its own spec. The diagnosed pod comes first."""
    edits = tuple(change for change in changes if isinstance(change, EditPod))
    shapes = {pending.pod.shape: edited.shape}
    pods = []
    for pod in sorted(pending.replicas, key=lambda pod: pod is not pending.pod)[:MOST_SIMULATED]:
        if pod.shape not in shapes:
            shapes[pod.shape] = Trial(pod, state).after(edits).pod.shape
        pods.append(replace(pod, shape=shapes[pod.shape]))
    return pods


def _judge_evictions(effects: Effects, evicted: list[Pod], state: Overlay) -> None:
    bare = [pod for pod in evicted if pod.shape.owner is None]
    if bare:
        effects.add_harm(say("No controller would bring back {pods}.", pods=refs(bare)))
        return
    unplaced = []
    for pod in evicted:
        unplaced += place([pod], state)
    if unplaced:
        words = "There is no room elsewhere for {pods}, which would then be Pending instead."
        effects.add_harm(say(words, pods=refs(unplaced)))
    else:
        effects.costs.append(
            say("What is moved restarts. There is room for it elsewhere, though it may come back first.")
        )


def _judge_rollout(effects: Effects, pending: PendingPods, result: Trial) -> None:
    """An edit replaces the running pods too, and more of them may then stick than wait now."""
    end = simulate_rollout(pending, result, edited=result.pod.spec != pending.pod.spec)
    still_waiting = effects.room.wanted - effects.room.placed
    if end is None or end.desired - end.placed <= still_waiting:
        return
    words = "In the end there would be room for only {placed} of its {desired} replicas."
    cost = say(words, placed=end.placed, desired=end.desired)
    if end.placed < end.serving:
        effects.add_harm(cost)
    else:
        effects.costs.append(cost)

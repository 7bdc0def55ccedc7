"""The Pending pods of other workloads, which would take any room that a fix makes."""

from collections.abc import Collection, Hashable
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import POD_TEMPLATE_HASH
from bot.model.history import RolloutHistory
from bot.model.pods import Pod
from bot.model.workloads import top_owner
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.simulation.queue import likeness
from bot.simulation.replicas import with_placement

# Past these, every answer would cost as much as all the others together.
MOST_GROUPS, MOST_PODS = 20, 200


class Rivals:
    def __init__(self, state: SchedulerState) -> None:
        self._state = state
        self._history = RolloutHistory(state.snapshot)
        self._wanted: dict[Pod, NodeSet] = {}

    def competing_for(self, nodes: NodeSet, own: Collection[Pod]) -> list[Pod] | None:
        """Those that could use these nodes, or fresh ones like them. None if they are too many to simulate."""
        if not nodes:
            return []
        rivals: list[Pod] = []
        groups: set[Hashable] = set()
        for position, alike in enumerate(self._waiting):
            if not self._nodes_wanted(alike[0]) & nodes:
                continue
            if others := list(islice((pod for pod in alike if pod not in own), MOST_PODS + 1)):
                groups.update((position, pod.shape.owner or pod) for pod in others)
                rivals += others + self._still_to_come(others[0])
            if len(groups) > MOST_GROUPS or len(rivals) > MOST_PODS:
                return None
        return rivals

    @cached_property
    def _waiting(self) -> list[list[Pod]]:
        snapshot = self._state.snapshot
        basis = [snapshot.pending, *map(snapshot.objects.get, (kinds.VOLUME_CLAIM, kinds.VOLUME))]
        return snapshot.derive(Rivals, basis, self._sort_by_likeness)

    def _sort_by_likeness(self) -> list[list[Pod]]:
        snapshot = self._state.snapshot
        by_likeness: dict[Hashable, list[Pod]] = {}
        for pods in snapshot.pending.values():
            for pod in pods:
                if not (pod.node or pod.deleted or pod.nominated or pod.tied_to_node or pod.spec.scheduling_gates):
                    by_likeness.setdefault(likeness(pod, snapshot), []).append(pod)
        return list(by_likeness.values())

    def _nodes_wanted(self, pod: Pod) -> NodeSet:
        """Those that it could use if they were empty and in service. None, if it has a node to go to already."""
        if pod not in self._wanted:
            replay = Replay(pod, self._state)
            self._wanted[pod] = 0 if replay.fits else usable_nodes(replay)
        return self._wanted[pod]

    def _still_to_come(self, pod: Pod) -> list[Pod]:
        """The replicas that its controller makes only once this one runs: later ordinals, or the rest of a rollout."""
        snapshot = self._state.snapshot
        owner = snapshot.controller_of(pod.namespace, pod.shape.owner)
        if owner is None or pod.shape.owner is None:
            return []
        workload = top_owner(snapshot, pod.namespace, pod.shape.owner, pod.labels.get(POD_TEMPLATE_HASH, ""))
        controller = snapshot.controller(*workload)
        if controller is None or not controller.behavior.rolls_replicas or not owner.created:
            return []
        if self._history.is_outdated(workload, pod):
            return []
        shape = with_placement(pod.shape, replace(pod.spec, volumes=()))
        return [Pod(pod.name, shape) for _ in range(min(MOST_PODS, controller.desired - owner.created))]


def usable_nodes(replay: Replay) -> NodeSet:
    """Those that would take the pod if they were empty and in service. Failing any, also in its volume's zone."""
    lasting = [blocker for blocker in replay.blockers if not blocker.new_node_helps]
    if usable := replay.state.all_nodes & ~union(blocker.nodes for blocker in lasting):
        return usable
    return replay.state.all_nodes & ~union(blocker.nodes for blocker in lasting if blocker.cause != Cause.VOLUME_ZONE)

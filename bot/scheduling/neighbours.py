"""The pods that keep another off their node, or out of their zone."""

from typing import NamedTuple

from bot.model.pods import Pod
from bot.scheduling.census import EACH_NODE, Census, PodQuery
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import Placed, SchedulerState


class Neighbours(NamedTuple):
    running: Census
    nominated: list[Placed]
    nodes_closed: NodeSet

    @classmethod
    def of(cls, pod: Pod, state: SchedulerState, query: PodQuery, key: str) -> "Neighbours":
        """A running pod closes its whole domain. A nominated one counts only on its own node."""
        running = state.census(query, key, state.all_nodes)
        closed = running.occupied
        nominated = []
        for other, at in state.nominated_pods_ahead_of(pod):
            if query.matches(state.snapshot, other.shape):
                nominated.append((other, at))
                closed |= 1 << at if key == EACH_NODE else (1 << at) & state.having(key)
        return cls(running, nominated, closed)

    def pods(self) -> list[Placed]:
        return [*self.running.pods.items(), *self.nominated]

"""Which pods of one Snapshot make up which workload."""

from collections.abc import Collection, Hashable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from bot.fixes.finder import FixFinder
from bot.fixes.policy import Policy
from bot.fixes.trials import Pause, never_pause
from bot.model.history import RolloutHistory
from bot.model.impact import WAITING_AFTER
from bot.model.pods import Pod, Shape
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, workload_of
from bot.pools.all_pools import Pools
from bot.queues.waiting import Queues
from bot.scheduling.index import NodeIndex
from bot.scheduling.pending_pods import PendingPods


class WorkloadPods:
    def __init__(
        self,
        snapshot: Snapshot,
        now: datetime,
        group_labels: Sequence[str] = (),
        never_tolerate: Collection[str] = (),
        *,
        pause: Pause = never_pause,
        waiting_after: timedelta = WAITING_AFTER,
    ) -> None:
        self.snapshot = snapshot
        self.now = now
        self._group_labels = group_labels
        self.policy = Policy(never_tolerate)
        self.pause = pause
        self.waiting_after = waiting_after
        self._worked_out: dict[Hashable, Any] = {}
        self._by_shape: dict[Shape, Workload | None] = {}
        self._by_namespace: dict[str, dict[Workload, list[Shape]]] = {}

    def __del__(self) -> None:
        """What was worked out may refer back to this table, and such a cycle would keep the Snapshot alive."""
        self._worked_out.clear()

    @cached_property
    def index(self) -> NodeIndex:
        return NodeIndex(self.snapshot)

    @cached_property
    def pools(self) -> Pools:
        return Pools(self.index, self.now)

    @cached_property
    def queues(self) -> Queues:
        return Queues(self.pools)

    @cached_property
    def history(self) -> RolloutHistory:
        return RolloutHistory(self.snapshot)

    @cached_property
    def fix_finder(self) -> FixFinder:
        return FixFinder(self.index, self.pools, self.policy, pause=self.pause)

    @cached_property
    def quick_finder(self) -> FixFinder:
        return self.fix_finder.quick()

    @cached_property
    def unready(self) -> dict[Workload, list[Pod]]:
        """The pods that run and are not ready."""
        found: dict[Workload, list[Pod]] = {}
        for pods in self.snapshot.faulty.values():
            for pod in pods:
                if pod.is_unready:
                    found.setdefault(self.workload_of(pod), []).append(pod)
        return found

    def pending_pods(self, workload: Workload, pods: Sequence[Pod]) -> PendingPods:
        of_workload = self.pods_of(workload)
        return PendingPods(self.index, workload, pods, of_workload, worked_out=self._worked_out)

    def workload_of(self, pod: Pod) -> Workload:
        return self._of_shape(pod.shape) or Workload.of_bare_pod(pod.namespace, pod.name)

    def _of_shape(self, shape: Shape) -> Workload | None:
        if shape not in self._by_shape:
            self._by_shape[shape] = workload_of(self.snapshot, shape, self._group_labels)
        return self._by_shape[shape]

    def workloads_in(self, namespace: str) -> dict[Workload, list[Shape]]:
        """Those that have pods, without pods that stand alone."""
        if namespace not in self._by_namespace:
            shapes: dict[Workload, list[Shape]] = {}
            for shape in self.snapshot.shapes([("namespace", namespace)]):
                if workload := self._of_shape(shape):
                    shapes.setdefault(workload, []).append(shape)
            self._by_namespace[namespace] = shapes
        return self._by_namespace[namespace]

    def pods_of(self, workload: Workload) -> list[Pod]:
        if workload.is_bare_pod:
            pod = self.snapshot.pod(workload.namespace, workload.name)
            return [pod] if pod else []
        pods: list[Pod] = []
        for shape in self.workloads_in(workload.namespace).get(workload, ()):
            pods += self.snapshot.members[shape]
        return pods

    def readiness(self, workload: Workload) -> tuple[int, int]:
        """Ready and desired replicas: as the controller counts them, else from the pods."""
        controller = self.snapshot.controller(*workload)
        if controller and not controller.behavior.is_periodic and controller.desired:
            return controller.ready, controller.desired
        live = [pod for pod in self.pods_of(workload) if not pod.has_ended and not pod.deleted]
        ready = [pod for pod in live if pod.ready]
        return len(ready), len(live)

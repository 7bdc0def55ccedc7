"""Which pods of one Snapshot make up which workload."""

from collections.abc import Sequence
from functools import cached_property

from bot.model.pods import Pod, Shape
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, workload_of
from bot.scheduling.index import NodeIndex


class WorkloadPods:
    def __init__(self, snapshot: Snapshot, group_labels: Sequence[str] = ()) -> None:
        self.snapshot, self._group_labels = snapshot, group_labels
        self._workloads: dict[Shape, Workload | None] = {}
        self._families: dict[str, dict[Workload, list[Shape]]] = {}

    @cached_property
    def index(self) -> NodeIndex:
        return NodeIndex(self.snapshot)

    def workload_of(self, pod: Pod) -> Workload:
        return self._of_shape(pod.shape) or Workload(pod.namespace, "Pod", pod.name)

    def _of_shape(self, shape: Shape) -> Workload | None:
        if shape not in self._workloads:
            self._workloads[shape] = workload_of(self.snapshot, shape, self._group_labels)
        return self._workloads[shape]

    def workloads_in(self, namespace: str) -> dict[Workload, list[Shape]]:
        """Those that have pods, without pods that stand alone."""
        if namespace not in self._families:
            workload_pods: dict[Workload, list[Shape]] = {}
            for shape in self.snapshot.shapes([("namespace", namespace)]):
                if workload := self._of_shape(shape):
                    workload_pods.setdefault(workload, []).append(shape)
            self._families[namespace] = workload_pods
        return self._families[namespace]

    def pods_of(self, workload: Workload) -> list[Pod]:
        if workload.kind == "Pod":
            return list(filter(None, [self.snapshot.pod(workload.namespace, workload.name)]))
        return [
            pod
            for shape in self.workloads_in(workload.namespace).get(workload, ())
            for pod in self.snapshot.members[shape]
        ]

    def readiness(self, workload: Workload) -> tuple[int, int]:
        """Ready and desired replicas: as the controller counts them, else from the pods."""
        controller = self.snapshot.controller(workload.kind, workload.namespace, workload.name)
        if controller and controller.kind != "CronJob" and controller.desired:
            return controller.ready, controller.desired
        live = [pod for pod in self.pods_of(workload) if pod.phase not in ("Succeeded", "Failed") and not pod.deleted]
        return sum(pod.ready for pod in live), len(live)

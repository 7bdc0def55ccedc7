"""Everything that is stuck in one Snapshot, by workload. Listing is cheap; a workload is diagnosed when asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from bot.diagnosis.diagnose import Diagnosed, diagnose, with_doubts
from bot.diagnosis.index import Index
from bot.diagnosis.uncreated import Uncreated, find_uncreated
from bot.model.causes import MEANT_TO_WAIT
from bot.model.findings import Standing
from bot.model.pods import Pod, Shape
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, workload_of


@dataclass(eq=False)
class Stuck:
    survey: "Survey"
    workload: Workload
    pods: list[Pod] = field(default_factory=list)
    uncreated: list[Uncreated] = field(default_factory=list)

    @cached_property
    def since(self) -> datetime | None:
        times = [*(pod.created for pod in self.pods), *(each.since for each in self.uncreated)]
        return min(filter(None, times), default=None)

    @cached_property
    def standing(self) -> Standing:
        missing = sum(each.size for each in self.uncreated)
        ready, desired = self.survey.readiness(self.workload)
        return Standing(ready, desired or len(self.pods) + missing, len(self.pods), missing)

    @cached_property
    def diagnoses(self) -> list[Diagnosed]:
        """The finding that most pods share comes first, but any error before mere waiting."""
        survey, namespace = self.survey, self.workload.namespace
        found = diagnose(survey.index, self.workload, self.pods, survey.family(self.workload)) if self.pods else []
        found += [
            Diagnosed(with_doubts(each.finding, survey.snapshot, namespace), (), each.size) for each in self.uncreated
        ]
        return sorted(found, key=lambda each: (each.finding.cause in MEANT_TO_WAIT, -each.size, each.finding.cause))

    @cached_property
    def by_pod(self) -> dict[Pod, Diagnosed]:
        return {pod: each for each in self.diagnoses for pod in each.pods}

    def only(self, pod: Pod) -> "Stuck":
        """The same workload, with the diagnosis of just one of its pods."""
        narrowed = Stuck(self.survey, self.workload, [pod])
        narrowed.standing = self.standing
        narrowed.diagnoses = [Diagnosed(self.by_pod[pod].finding, [pod], 1)]
        return narrowed


class Survey:
    def __init__(self, snapshot: Snapshot, group_labels: Sequence[str] = ()) -> None:
        self.snapshot, self._group_labels = snapshot, group_labels
        self._workloads: dict[Shape, Workload | None] = {}
        self._families: dict[str, dict[Workload, list[Shape]]] = {}

    @cached_property
    def index(self) -> Index:
        return Index(self.snapshot)

    @cached_property
    def _stuck(self) -> dict[Workload, Stuck]:
        found: dict[Workload, Stuck] = {}

        def entry(workload: Workload) -> Stuck:
            return found.get(workload) or found.setdefault(workload, Stuck(self, workload))

        for pods in self.snapshot.pending.values():
            for pod in pods:
                if not pod.deleted:
                    entry(self.workload_of(pod)).pods.append(pod)
        for each in find_uncreated(self.snapshot):
            entry(each.workload).uncreated.append(each)
        for stuck in found.values():
            stuck.pods.sort(key=lambda pod: (pod.created is None, pod.created, pod.name))
        return found

    def stuck(self, now: datetime) -> list[Stuck]:
        """Worst first: by the share of replicas that are ready, then by age."""
        due = [each for each in self._stuck.values() if each.pods or (each.since or now) <= now]
        return sorted(
            due,
            key=lambda each: (each.standing.ready / max(1, each.standing.desired), each.since or now, each.workload),
        )

    @property
    def workloads(self) -> Collection[Workload]:
        return self._stuck.keys()

    def get(self, workload: Workload) -> Stuck | None:
        return self._stuck.get(workload)

    def diagnosis_of(self, pod: Pod) -> Diagnosed:
        """For any Pending pod, even one that is being deleted and so is not stuck."""
        stuck = self._stuck.get(self.workload_of(pod))
        if stuck and not pod.deleted:
            return stuck.by_pod[pod]
        return diagnose(self.index, self.workload_of(pod), [pod], ())[0]

    def workload_of(self, pod: Pod) -> Workload:
        return self._of_shape(pod.shape) or Workload(pod.namespace, "Pod", pod.name)

    def _of_shape(self, shape: Shape) -> Workload | None:
        if shape not in self._workloads:
            self._workloads[shape] = workload_of(self.snapshot, shape, self._group_labels)
        return self._workloads[shape]

    def workloads_in(self, namespace: str) -> dict[Workload, list[Shape]]:
        """Those that have pods, without pods that stand alone."""
        if namespace not in self._families:
            families: dict[Workload, list[Shape]] = {}
            for shape in self.snapshot.shapes([("namespace", namespace)]):
                if workload := self._of_shape(shape):
                    families.setdefault(workload, []).append(shape)
            self._families[namespace] = families
        return self._families[namespace]

    def family(self, workload: Workload) -> list[Pod]:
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
        live = [pod for pod in self.family(workload) if pod.phase not in ("Succeeded", "Failed") and not pod.deleted]
        return sum(pod.ready for pod in live), len(live)

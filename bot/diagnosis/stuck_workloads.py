"""Everything that is stuck in one Snapshot, by workload. Listing is cheap; a workload is diagnosed when asked."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.deduplicate import merged
from bot.diagnosis.diagnose import Diagnosed, diagnose, with_doubts
from bot.diagnosis.states.not_created import Uncreated, find_uncreated
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model.causes import MEANT_TO_WAIT, Cause
from bot.model.findings import ReplicaCounts
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload
from bot.scheduling.index import NodeIndex
from bot.scheduling.pending_pods import PendingPods


def _in_order(found: list[Diagnosed]) -> list[Diagnosed]:
    """The finding that most pods share comes first, but any error before mere waiting."""
    return sorted(found, key=lambda each: (each.finding.cause in MEANT_TO_WAIT, -each.size, each.finding.cause))


@dataclass(eq=False)
class StuckWorkload:
    workload_pods: WorkloadPods
    workload: Workload
    pods: list[Pod] = field(default_factory=list)
    uncreated: list[Uncreated] = field(default_factory=list)

    @cached_property
    def since(self) -> datetime | None:
        times = [*(pod.pending_since for pod in self.pods), *(each.since for each in self.uncreated)]
        return min(filter(None, times), default=None)

    @cached_property
    def replicas(self) -> ReplicaCounts:
        missing = sum(each.size for each in self.uncreated)
        ready, desired = self.workload_pods.readiness(self.workload)
        return ReplicaCounts(ready, desired or len(self.pods) + missing, len(self.pods), missing)

    @cached_property
    def diagnoses(self) -> list[Diagnosed]:
        workload_pods, namespace = self.workload_pods, self.workload.namespace
        family = workload_pods.pods_of(self.workload)
        found = diagnose(workload_pods.index, self.workload, self.pods, family) if self.pods else []
        for each in self.uncreated:
            finding = each.finding
            if finding.cause == Cause.QUOTA and (serving := [pod for pod in family if pod.holds_room]):
                changes = rollout_diff.refused(PendingPods(workload_pods.index, self.workload, serving))
                finding = replace(finding, evidence=(*changes, *finding.evidence))
            found.append(Diagnosed(with_doubts(finding, workload_pods.snapshot, namespace), (), each.size))
        return _in_order(found)

    @cached_property
    def distinct(self) -> list[Diagnosed]:
        """The diagnoses as people read them: no two alike."""
        return _in_order(merged(self.diagnoses))

    @cached_property
    def by_pod(self) -> dict[Pod, Diagnosed]:
        return {pod: each for each in self.diagnoses for pod in each.pods}

    def only(self, pod: Pod) -> "StuckWorkload":
        """The same workload, with the diagnosis of just one of its pods."""
        narrowed = StuckWorkload(self.workload_pods, self.workload, [pod])
        narrowed.replicas = self.replicas
        narrowed.diagnoses = [Diagnosed(self.by_pod[pod].finding, [pod], 1)]
        return narrowed


class StuckWorkloads:
    def __init__(self, snapshot: Snapshot, group_labels: Sequence[str] = ()) -> None:
        # Entries refer to the families, never back to the survey: a cycle would keep old Snapshots alive.
        self.snapshot, self.workload_pods = snapshot, WorkloadPods(snapshot, group_labels)

    @property
    def index(self) -> NodeIndex:
        return self.workload_pods.index

    @cached_property
    def _stuck(self) -> dict[Workload, StuckWorkload]:
        found: dict[Workload, StuckWorkload] = {}

        def entry(workload: Workload) -> StuckWorkload:
            return found.get(workload) or found.setdefault(workload, StuckWorkload(self.workload_pods, workload))

        for pods in self.snapshot.pending.values():
            for pod in pods:
                if not pod.deleted:
                    entry(self.workload_pods.workload_of(pod)).pods.append(pod)
        for each in find_uncreated(self.snapshot, lambda: self.index):
            entry(each.workload).uncreated.append(each)
        for stuck in found.values():
            stuck.pods.sort(key=lambda pod: (pod.created is None, pod.created, pod.name))
        return found

    def worst_first(self, now: datetime, wanted: Callable[[Workload], bool] = lambda _: True) -> list[StuckWorkload]:
        """Worst first: by the share of replicas that are ready, then by age."""
        due = [
            each for each in self._stuck.values() if wanted(each.workload) and (each.pods or (each.since or now) <= now)
        ]
        return sorted(
            due,
            key=lambda each: (each.replicas.ready / max(1, each.replicas.desired), each.since or now, each.workload),
        )

    @property
    def workloads(self) -> Collection[Workload]:
        return self._stuck.keys()

    def get(self, workload: Workload) -> StuckWorkload | None:
        return self._stuck.get(workload)

    def diagnosis_of(self, pod: Pod) -> Diagnosed:
        """For any Pending pod, even one that is being deleted and so is not stuck."""
        stuck = self._stuck.get(self.workload_pods.workload_of(pod))
        if stuck and not pod.deleted:
            return stuck.by_pod[pod]
        return diagnose(self.index, self.workload_pods.workload_of(pod), [pod], ())[0]

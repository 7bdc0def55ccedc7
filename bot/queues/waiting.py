"""Finds the work that a queue holds back before it has any pod."""

from collections.abc import Hashable, Iterator
from datetime import datetime
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from bot.model import kinds
from bot.model.controllers import CronJob, Job
from bot.model.findings import Finding
from bot.model.gangs import Gang, GangScheduler, PodGroup
from bot.model.kinds import Availability
from bot.model.kueue import ADMISSION_GATE, QUEUE_LABEL, KueueWorkload
from bot.model.kueue_links import kueue_workload_of, links_of
from bot.model.meta import Labels, Meta, Owner, is_built_in
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, top_owner
from bot.pools.all_pools import Pools
from bot.queues.kueue.diagnose import Kueue
from bot.queues.kueue.messages import standing_of
from bot.queues.volcano import Volcano

Held = KueueWorkload | PodGroup | Job


class Line(NamedTuple):
    """Work of one namespace that waits in one queue, and in the same way as far as a glance can tell."""

    namespace: str
    queue: str
    state: str = ""
    team: str = ""  # it tells apart work whose labels a route or an ignore selector tells apart


class Lines:
    """What waits in one Snapshot. It costs nothing where no queue is installed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def workload_of(self, held: Held) -> Workload:
        if isinstance(held, Job):
            return top_owner(self.snapshot, held.namespace, Owner(held.kind, held.name))
        owner = held.metadata.owner
        if owner is None:
            return Workload(held.namespace, kinds.KUEUE_WORKLOAD.name, held.name)
        return top_owner(self.snapshot, held.namespace, owner)

    @property
    def basis(self) -> list[object]:
        """All that `lines` and `workload_of` read of the Snapshot."""
        snapshot = self.snapshot
        read = (kinds.KUEUE_WORKLOAD, kinds.VOLCANO_POD_GROUP, kinds.JOB, kinds.NAMESPACE)
        return [*map(snapshot.objects.get, read), snapshot.pending, snapshot.availability(kinds.KUEUE_WORKLOAD)]

    def lines(self) -> dict[Line, list[Held]]:
        team_of = _Teams(self.snapshot).of
        lines: dict[tuple[str, str, str, str], list[Held]] = {}
        for workload in self._kueue_workloads():
            key = workload.namespace, workload.spec.queue_name, _state_at_a_glance(workload), team_of(workload)
            lines.setdefault(key, []).append(workload)
        for group in self._volcano_groups():
            lines.setdefault((group.namespace, group.spec.queue, "", ""), []).append(group)
        for job in self._jobs_without_workload():
            lines.setdefault((job.namespace, job.labels[QUEUE_LABEL], "unseen", team_of(job)), []).append(job)
        return {Line(*key): held for key, held in lines.items()}

    def _kueue_workloads(self) -> Iterator[KueueWorkload]:
        """One whose pods exist, behind Kueue's gate, is told of through them."""
        waiting = [workload for workload in self.snapshot.list(kinds.KUEUE_WORKLOAD) if workload.is_waiting]
        gated = set(self._with_gated_pods()) if waiting else set()
        for workload in waiting:
            owners = workload.metadata.owner_references
            if id(workload) not in gated and not (owners and owners[0].kind == "Pod"):
                yield workload

    def _with_gated_pods(self) -> Iterator[int]:
        for pods in self.snapshot.pending.values():
            for pod in pods:
                if any(gate.name == ADMISSION_GATE for gate in pod.shape.needs.spec.scheduling_gates):
                    yield id(kueue_workload_of(pod, self.snapshot))

    def _volcano_groups(self) -> Iterator[PodGroup]:
        """Kubernetes' own controllers make pods without waiting, and may leave a group behind."""
        for group in self.snapshot.list(kinds.VOLCANO_POD_GROUP):
            owner = group.metadata.owner
            if group.awaits_queue and owner and not is_built_in(owner.group):
                gang = Gang(GangScheduler.VOLCANO, group.namespace, group.name)
                if not any(pod.pending for pod in self.snapshot.members_of(gang)):
                    yield group

    def _jobs_without_workload(self) -> Iterator[Job]:
        """A suspended Job that names no queue was paused by a person. One that is part of another has no Workload."""
        snapshot = self.snapshot
        if snapshot.availability(kinds.KUEUE_WORKLOAD) == Availability.LOADING:
            return
        links = links_of(snapshot)
        for job in snapshot.list(kinds.JOB):
            meta = job.metadata
            if (
                not job.spec.suspend
                or QUEUE_LABEL not in meta.labels
                or links.owned_by(meta.namespace, "Job", meta.name)
            ):
                continue
            is_whole = meta.owner is None or meta.owner.kind == CronJob.behavior.kind
            if is_whole and not job.has_ended and not meta.deletion_timestamp:
                yield job


class Queues(Lines):
    """With why each waits, at one time."""

    def __init__(self, pools: Pools) -> None:
        super().__init__(pools.state.snapshot)
        self._pools = pools

    @cached_property
    def kueue(self) -> Kueue:
        return Kueue(self._pools)

    @cached_property
    def volcano(self) -> Volcano:
        return Volcano(self.snapshot)

    def diagnose(self, held: Held) -> Finding:
        if isinstance(held, KueueWorkload):
            return self.kueue.diagnose(held)
        if isinstance(held, PodGroup):
            return self.volcano.diagnose(held)
        return self.kueue.silence.without_workload(held)


class _Teams:
    """Labels that no setting reads, such as the number of a sweep's run, must not split a line."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._keys = {requirement.key for requirement in snapshot.team_requirements}
        self._known: dict[Hashable, str] = {}

    def of(self, held: Held) -> str:
        """A short code, which is empty for work that fares as it would without labels."""
        metadata = pod_metadata(held) or Meta()
        labels = {key: value for key, value in metadata.labels.items() if key in self._keys}
        is_ignored = metadata.annotations.opted_out
        if not labels and not is_ignored:
            return ""
        key = held.namespace, is_ignored, *labels.items()
        if key not in self._known:
            self._known[key] = self._code(held.namespace, labels, is_ignored=is_ignored)
        return self._known[key]

    def _code(self, namespace: str, labels: Labels, *, is_ignored: bool) -> str:
        of_namespace = self._snapshot.namespace_labels(namespace)
        differences = {"ignored"} if is_ignored else set()
        for requirement in self._snapshot.team_requirements:
            key = requirement.key
            if key in labels and requirement.accepts(labels[key]) != requirement.accepts(of_namespace.get(key)):
                differences.add(str(requirement))
        if not differences:
            return ""
        return blake2b("\n".join(sorted(differences)).encode(), digest_size=4).hexdigest()


def pod_metadata(held: Held) -> Meta | None:
    """That of the pods that it would have. A PodGroup does not tell."""
    if isinstance(held, KueueWorkload):
        return held.pod_metadata
    if isinstance(held, Job) and held.template:
        return held.template.metadata
    return None


def _state_at_a_glance(workload: KueueWorkload) -> str:
    if not workload.spec.active or not standing_of(workload).may_pass:
        return "blocked"
    if workload.status.admission:
        return "reserved"
    return "" if workload.since == workload.metadata.creation_timestamp else "evicted"


def waiting_since(held: Held) -> datetime | None:
    return held.since if isinstance(held, KueueWorkload) else held.metadata.creation_timestamp


def pod_count(held: Held) -> int:
    if isinstance(held, KueueWorkload):
        return max(1, held.pod_count)
    return max(1, held.minimum if isinstance(held, PodGroup) else held.spec.parallelism)

"""How Kueue's Workloads hang together with pods, owners and queues, in one Snapshot."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property

from bot.model import kinds
from bot.model.kueue import GROUP, POD_GROUP_LABEL, KueueWorkload, LocalQueue, ResourceFlavor
from bot.model.meta import Owner
from bot.model.pods import Pod
from bot.model.snapshot import Key, Snapshot

_UNDATED = datetime.max.replace(tzinfo=UTC)
# After any other eviction, a Workload keeps its old place in the line.
_GOES_TO_THE_BACK = ("PodsReadyTimeout", "AdmissionCheck")
_NO_FLAVOR = "couldn't assign flavors"


class KueueLinks:
    """Each index is built when it is first asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._workloads: Mapping[Key, KueueWorkload] = snapshot.objects.get(kinds.KUEUE_WORKLOAD, {})
        self._local_queues: Mapping[Key, LocalQueue] = snapshot.objects.get(kinds.LOCAL_QUEUE, {})
        self._places: dict[str, dict[Key, int]] = {}
        self._judged: dict[str, dict[Hashable, KueueWorkload]] = {}

    def owned_by(self, namespace: str, kind: str, name: str) -> KueueWorkload | None:
        return self._by_owner.get((namespace, kind, name))

    def with_uid(self, uid: str) -> KueueWorkload | None:
        return self._by_uid.get(uid)

    def line(self, cluster_queue: str) -> Sequence[KueueWorkload]:
        """Those that wait for its quota, by priority and then by age. Fair sharing may take them in another order."""
        return self._lines.get(cluster_queue, ())

    def place(self, workload: KueueWorkload, cluster_queue: str) -> int:
        """How many are ahead of it."""
        if cluster_queue not in self._places:
            line = self.line(cluster_queue)
            self._places[cluster_queue] = {(each.namespace, each.name): place for place, each in enumerate(line)}
        return self._places[cluster_queue].get((workload.namespace, workload.name), 0)

    def holders(self, cluster_queue: str) -> Sequence[KueueWorkload]:
        return self._holders.get(cluster_queue, ())

    def judged_like(self, workload: KueueWorkload, cluster_queue: str) -> KueueWorkload | None:
        """Once Kueue has refused one Workload, it sets aside those that are just like it, and writes nothing."""
        if cluster_queue not in self._judged:
            judged = (each for each in reversed(self.line(cluster_queue)) if each.message.startswith(_NO_FLAVOR))
            self._judged[cluster_queue] = {_likeness(each): each for each in judged}
        return self._judged[cluster_queue].get(_likeness(workload))

    @cached_property
    def last_written(self) -> datetime | None:
        """The last time at which Kueue is known to have been at work."""
        times = []
        for workload in self._workloads.values():
            times.append(workload.metadata.creation_timestamp)
            times += [each.last_transition_time for each in workload.status.conditions]
        return max(filter(None, times), default=None)

    @cached_property
    def _by_uid(self) -> dict[str, KueueWorkload]:
        return {workload.metadata.uid: workload for workload in self._workloads.values()}

    @cached_property
    def _by_owner(self) -> dict[tuple[str, str, str], KueueWorkload]:
        found: dict[tuple[str, str, str], KueueWorkload] = {}
        for (namespace, _), workload in self._workloads.items():
            for owner in workload.metadata.owner_references:
                key = namespace, owner.kind, owner.name
                if not workload.is_finished or key not in found:
                    found[key] = workload
        return found

    @cached_property
    def _lines(self) -> dict[str, list[KueueWorkload]]:
        lines: dict[str, list[KueueWorkload]] = {}
        for (namespace, _), workload in self._workloads.items():
            local = self._local_queues.get((namespace, workload.spec.queue_name))
            if local and local.spec.stop_policy == "None" and workload.is_in_line:
                lines.setdefault(local.spec.cluster_queue, []).append(workload)
        for line in lines.values():
            line.sort(key=_turn)
        return lines

    @cached_property
    def _holders(self) -> dict[str, list[KueueWorkload]]:
        holders: dict[str, list[KueueWorkload]] = {}
        for workload in self._workloads.values():
            if admission := workload.status.admission:
                holders.setdefault(admission.cluster_queue, []).append(workload)
        return holders


def _likeness(workload: KueueWorkload) -> Hashable:
    return tuple(pod_set.likeness for pod_set in workload.spec.pod_sets)


def _turn(workload: KueueWorkload) -> tuple[int, datetime, str]:
    joined = workload.metadata.creation_timestamp
    if workload.since != joined and (eviction := workload.eviction) and eviction.reason in _GOES_TO_THE_BACK:
        joined = workload.since
    return -workload.spec.priority, joined or _UNDATED, workload.metadata.name


def links_of(snapshot: Snapshot) -> KueueLinks:
    basis = [snapshot.objects.get(kind) for kind in (kinds.KUEUE_WORKLOAD, kinds.LOCAL_QUEUE)]
    return snapshot.derive(KueueLinks, basis, lambda: KueueLinks(snapshot))


def kueue_workload_of(pod: Pod, snapshot: Snapshot) -> KueueWorkload | None:
    if kinds.KUEUE_WORKLOAD not in snapshot.objects:
        return None
    annotations = pod.shape.annotations
    for name in (annotations.kueue_workload, annotations.kueue_group, pod.labels.get(POD_GROUP_LABEL)):
        if named := snapshot.get(kinds.KUEUE_WORKLOAD, name, pod.namespace):
            return named
    for owner in _pod_and_owners(pod, snapshot):
        if owned := links_of(snapshot).owned_by(pod.namespace, owner.kind, owner.name):
            return owned
    return None


def _pod_and_owners(pod: Pod, snapshot: Snapshot) -> Iterator[Owner]:
    yield Owner("Pod", pod.name)
    if pod.shape.owner:
        yield pod.shape.owner
    controller = snapshot.controller_of(pod.namespace, pod.shape.owner)
    if controller and controller.metadata.owner:  # as a JobSet owns Jobs
        yield controller.metadata.owner


def flavor_that_selects(key: str, pod: Pod, snapshot: Snapshot) -> ResourceFlavor | None:
    """On admission, Kueue copies a flavor's node labels into the pod's selector, and into its Job's template."""
    workload = kueue_workload_of(pod, snapshot)
    admission = workload.status.admission if workload else None
    for assignment in admission.pod_set_assignments if admission else ():
        for name in assignment.flavors.values():
            flavor = snapshot.get(kinds.RESOURCE_FLAVOR, name)
            if flavor and key in flavor.spec.node_labels:
                return flavor
    return None


def has_unseen_flavors(pod: Pod, snapshot: Snapshot) -> bool:
    """Whether Kueue manages the pod, and any part of its selector may be a flavor's."""
    is_managed = pod.shape.annotations.kueue_workload or any(key.startswith(f"{GROUP}/") for key in pod.labels)
    return bool(is_managed) and not (snapshot.knows(kinds.KUEUE_WORKLOAD) and snapshot.knows(kinds.RESOURCE_FLAVOR))

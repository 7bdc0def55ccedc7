"""The revisions of each workload in one Snapshot, and which of them its controller wants."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from bot.model import kinds
from bot.model.controllers import ReplicaSet, qualified_kind, revision_of
from bot.model.kinds import AnyKind
from bot.model.pods import Pod
from bot.model.revisions import ControllerRevision, Revision
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload

_KINDS = (kinds.REPLICA_SET, kinds.CONTROLLER_REVISION)
_ByOwner = dict[tuple[str, str, str], list[ReplicaSet | ControllerRevision]]


def revision_kind(workload: Workload) -> AnyKind:
    return kinds.REPLICA_SET if workload.behavior.uses_replica_sets else kinds.CONTROLLER_REVISION


def outdated_among(pods: Iterable[Pod], revision: str) -> frozenset[Pod]:
    """Those that are known to be of another revision."""
    return frozenset(pod for pod in pods if revision_of(pod.labels) not in ("", revision))


class RolloutHistory:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @cached_property
    def _by_owner(self) -> _ByOwner:
        basis = [self._snapshot.objects.get(kind) for kind in _KINDS]
        return self._snapshot.derive(RolloutHistory, basis, self._sort_by_owner)

    def _sort_by_owner(self) -> _ByOwner:
        found: _ByOwner = {}
        for kind in _KINDS:
            for item in self._snapshot.objects.get(kind, {}).values():
                if owner := item.metadata.owner:
                    found.setdefault((item.namespace, qualified_kind(owner), owner.name), []).append(item)
        return found

    def of(self, workload: Workload) -> list[Revision]:
        """Newest first."""
        revisions = []
        for item in self._by_owner.get(workload, ()):
            revisions.append(Revision.of_replica_set(item) if isinstance(item, ReplicaSet) else item.as_revision())
        return sorted(filter(None, revisions), key=lambda revision: revision.number, reverse=True)

    def wanted_hash(self, workload: Workload, pods: Sequence[Pod]) -> str:
        """That of the present template. Failing any record of it, that of the revision whose pods came last."""
        controller = self._snapshot.controller(*workload)
        if controller and controller.status.update_revision:
            return controller.status.update_revision
        if revisions := self.of(workload):
            return revisions[0].hash
        by_age = sorted(pods, key=lambda pod: (pod.created is None, pod.created, pod.pending))
        hashes = list(dict.fromkeys(revision_of(pod.labels) for pod in by_age))
        return hashes[-1] if hashes else ""

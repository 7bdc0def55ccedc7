"""The revisions of each workload in one Snapshot, the one that is wanted, and so which pods are outdated."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from bot.model import kinds
from bot.model.controllers import Controller, ReplicaSet, qualified_kind, revision_of
from bot.model.kinds import AnyKind
from bot.model.meta import Condition, condition
from bot.model.pods import Pod
from bot.model.revisions import ControllerRevision, Revision
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload

_KINDS = (kinds.REPLICA_SET, kinds.CONTROLLER_REVISION)
_NOT_IN_VIEW = "unseen"  # stands for the hash of a revision that is known only by its number, or was never made
_ByOwner = dict[tuple[str, str, str], list[ReplicaSet | ControllerRevision]]


def revision_kind(workload: Workload) -> AnyKind:
    return kinds.REPLICA_SET if workload.behavior.uses_replica_sets else kinds.CONTROLLER_REVISION


def refused_replica_set(controller: Controller) -> Condition | None:
    """What a Deployment says while it cannot make the ReplicaSet for its present template."""
    progress = condition(controller.status.conditions, "Progressing")
    return progress if progress and progress.reason == "ReplicaSetCreateError" else None


def outdated_among(pods: Iterable[Pod], revision: str) -> frozenset[Pod]:
    """Those that are known to be of another revision."""
    return frozenset(pod for pod in pods if revision_of(pod.labels) not in ("", revision))


def _as_revision(item: ReplicaSet | ControllerRevision) -> Revision | None:
    return Revision.of_replica_set(item) if isinstance(item, ReplicaSet) else item.as_revision()


class RolloutHistory:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._revisions: dict[Workload, list[Revision]] = {}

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
        if workload not in self._revisions:
            known = filter(None, map(_as_revision, self._by_owner.get(workload, ())))
            self._revisions[workload] = sorted(known, key=lambda revision: revision.number, reverse=True)
        return self._revisions[workload]

    def revision_of(self, workload: Workload, pod: Pod) -> Revision | None:
        """The one that made the pod."""
        return next((revision for revision in self.of(workload) if revision.hash == revision_of(pod.labels)), None)

    def wanted_hash(self, workload: Workload, pods: Sequence[Pod]) -> str:
        """That of the present template. Failing any record of it, that of the revision whose pods came last."""
        if recorded := self._recorded_hash(workload):
            return recorded
        by_age = sorted(pods, key=lambda pod: (pod.created is None, pod.created, pod.pending))
        hashes = list(dict.fromkeys(revision_of(pod.labels) for pod in by_age))
        return hashes[-1] if hashes else ""

    def is_outdated(self, workload: Workload, pod: Pod) -> bool:
        """Whether the workload's template is known to have changed since it made this pod."""
        if workload.behavior.is_periodic:  # it keeps no revisions, but each run has a copy of the template
            controller = self._snapshot.controller(*workload)
            run = self._snapshot.controller_of(pod.namespace, pod.shape.owner)
            if controller is None or controller.template is None or run is None or run.template is None:
                return False
            return run.template.spec != controller.template.spec
        recorded = self._recorded_hash(workload)
        return bool(recorded and outdated_among([pod], recorded))

    def _recorded_hash(self, workload: Workload) -> str:
        controller = self._snapshot.controller(*workload)
        if controller and controller.status.update_revision:
            return controller.status.update_revision
        if controller and refused_replica_set(controller):
            return _NOT_IN_VIEW
        revisions = self.of(workload)
        if not revisions:
            return ""
        number = controller.metadata.annotations.revision if controller else ""
        is_in_view = not number.isdecimal() or int(number) <= revisions[0].number
        return revisions[0].hash if is_in_view else _NOT_IN_VIEW

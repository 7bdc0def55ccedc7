"""What the cluster has now of a manifest's workload. An Argo Rollout is known only by its ReplicaSets."""

from bot.model import kinds
from bot.model.argo_rollouts import ArgoRollout
from bot.model.controllers import Controller, qualified_kind
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload


def installed_replicas(new: Controller, snapshot: Snapshot) -> int | None:
    """None if the cluster does not have the workload."""
    counts = [installed.desired for installed in _installed(new, snapshot)]
    if not counts:
        return None
    is_split = isinstance(new, ArgoRollout) and not new.routes_traffic  # its revisions share the replicas
    return sum(counts) if is_split else max(counts)


def looks_unchanged(new: Controller, snapshot: Snapshot) -> bool:
    """Whether applying it would leave the template as it is. False where either was read without a digest."""
    digests = [installed.digest for installed in _installed(new, snapshot)]
    if len(digests) != 1 or digests[0] is None or new.digest is None:
        return False
    return not digests[0].is_changed_by(new.digest)


def _installed(new: Controller, snapshot: Snapshot) -> list[Controller]:
    if live := snapshot.controller(*Workload.of_controller(new)):
        return [live]
    if not isinstance(new, ArgoRollout):
        return []
    replica_sets: list[Controller] = []
    for replica_set in snapshot.list(kinds.REPLICA_SET, new.namespace):
        owner = replica_set.metadata.owner
        if owner and replica_set.desired and (qualified_kind(owner), owner.name) == (new.kind, new.name):
            replica_sets.append(replica_set)
    return replica_sets

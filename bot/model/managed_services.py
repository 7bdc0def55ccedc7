"""Which cloud runs the control plane, as the nodes' labels show. Its settings cannot be read from the API."""

from bot.model.memo import once_per_snapshot
from bot.model.nodes import EKS_GROUP, FARGATE, GKE_POOL
from bot.model.snapshot import Snapshot

EKS, GKE = "EKS", "GKE"
_BY_LABEL = {EKS_GROUP: EKS, FARGATE.key: EKS, GKE_POOL: GKE}


@once_per_snapshot
def managed_service(snapshot: Snapshot) -> str:
    """Empty for any other cluster, and where no node tells."""
    for node in snapshot.nodes:
        for label, service in _BY_LABEL.items():
            if label in node.labels:
                return service
    return ""

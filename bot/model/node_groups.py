"""What the cluster autoscaler reports of its node groups, in its status ConfigMap."""

from datetime import datetime

from msgspec import Struct

from bot.model.meta import Object

STATUS_NAMESPACE, STATUS_NAME = "kube-system", "cluster-autoscaler-status"
# Reasons of the events on it.
FAILURES = ("FailedToScaleUpGroup", "ScaleUpFailed", "ScaleUpTimedOut")
ASKED = "ScaledUpGroup"
GAVE_UP = "DeleteUnregistered"  # on a machine that never registered. It names the machine, and not its group


class NodeGroup(Struct, frozen=True):
    id: str  # on GKE, a URL
    target: int  # the size that the cloud has been asked for
    max_size: int
    is_healthy: bool = True
    registered: int = 0
    unready: int = 0
    not_started: int = 0  # nodes that have registered lately, and are not ready yet
    long_unregistered: int = 0
    scale_up: str = ""  # InProgress, Unhealthy, Backoff or NoActivity
    scale_up_since: datetime | None = None
    error_code: str = ""  # why it is in back-off; the text format does not say
    error_message: str = ""

    @property
    def arriving(self) -> int:
        """Nodes that have been asked for, and are neither in service nor overdue."""
        return max(0, self.target - self.registered - self.long_unregistered) + self.not_started

    @property
    def short_id(self) -> str:
        return short_id(self.id)


def short_id(group_id: str) -> str:
    return group_id.rpartition("/")[2]


class NodeGroups(Object):
    """The ConfigMap, as it is kept."""

    updated: datetime | None = None
    is_cluster_healthy: bool = True
    groups: tuple[NodeGroup, ...] = ()

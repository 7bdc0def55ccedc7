"""How much a stuck workload hurts. It decides the order of a list, and whether anyone is pinged."""

from datetime import timedelta
from enum import IntEnum

from bot.model.causes import Cause
from bot.model.findings import ReplicaCounts
from bot.model.workloads import Workload

WAITING_AFTER = timedelta(hours=2)  # the default of the setting


class Impact(IntEnum):
    """The values are stored."""

    WAITING = 0  # in a queue, or work that can wait
    SERVING = 1  # a rollout has stalled, with as many replicas ready as are wanted
    DEGRADED = 2
    DOWN = 3


# In an alert's title, and as the label of a metric.
IMPACT_LABELS = {Impact.DOWN: "down", Impact.DEGRADED: "degraded", Impact.SERVING: "stalled", Impact.WAITING: "waiting"}


def impact_of(workload: Workload, replicas: ReplicaCounts, cause: Cause, *, can_wait: bool = False) -> Impact:
    if can_wait or cause == Cause.QUEUED or (cause.info.is_queue and not workload.behavior.serves):
        return Impact.WAITING
    if not replicas.ready:
        return Impact.DOWN
    return Impact.DEGRADED if replicas.ready < replicas.desired else Impact.SERVING

"""What `what-if scale` and `what-if resize` both conclude."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.model.findings import Finding, Fix
from bot.model.pods import Pod
from bot.model.text import Phrase
from bot.model.workloads import Workload
from bot.reports.fit.verdicts import PoolNodes


@dataclass(frozen=True)
class Prospect:
    """With no obstacle and no doubt, it is a yes."""

    workload: Workload
    replicas: int
    running: int  # of those, with the template that is asked about
    obstacle: Finding | None = None  # why the rest would not run
    old_pods_stay: Phrase | None = None  # why, where a rollout would stall only for their sake
    doubts: Sequence[Phrase] = ()  # there is room, and yet this may keep them from running
    new_nodes: Sequence[PoolNodes] = ()  # that an autoscaler would add for them
    preempted: Sequence[Pod] = ()
    stuck_now: bool = False
    change: Fix | None = None  # how to do it, unless there is an obstacle
    notes: Sequence[Phrase] = ()
    unchecked: Sequence[Phrase] = ()

    @property
    def would_run(self) -> bool | None:
        """None where that cannot be told."""
        if self.obstacle:
            return False
        return None if self.doubts else True

"""Pods that a workload wants and lacks, though no Pending pod shows it."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.findings import Finding
from bot.model.meta import Owner
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload, top_owner
from bot.signals.refusal import AdmissionError


class MissingPods(NamedTuple):
    workload: Workload
    size: int
    since: datetime | None  # None where the cluster does not tell, so that an alert's clock starts when it is seen
    finding: Finding
    refused: tuple[AdmissionError, Controller] | None = None  # the refusal, and who got it
    not_before: datetime | None = None  # until then it is a part of any rollout, and nothing is stuck
    pods: tuple[Pod, ...] = ()  # those that a node has refused, or is about to

    def is_due(self, now: datetime) -> bool:
        return self.not_before is None or self.not_before <= now


def short_controllers(snapshot: Snapshot) -> Iterator[Controller]:
    """Those with fewer pods ready than they want, or that have not been looked at. Few of a large cluster's are."""
    for controller in snapshot.controllers(kind for kind in kinds.CONTROLLERS if kind is not kinds.CRON_JOB):
        is_short = controller.ready < controller.desired or controller.is_behind
        if is_short and not controller.metadata.deletion_timestamp:
            yield controller


def workload_behind(controller: Controller, snapshot: Snapshot) -> Workload:
    return top_owner(snapshot, controller.namespace, Owner(controller.kind, controller.name))

"""Pods that a workload wants and lacks, though no Pending pod shows it."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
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
    for kind in kinds.CONTROLLERS:
        if kind is not kinds.CRON_JOB:
            among = partial(_short_among, snapshot.list(kind))
            yield from snapshot.derive((short_controllers, kind), [snapshot.objects.get(kind)], among)


def _short_among(controllers: Iterable[Controller]) -> list[Controller]:
    return [
        each
        for each in controllers
        if (each.ready < each.desired or each.is_behind) and not each.metadata.deletion_timestamp
    ]


def workload_behind(controller: Controller, snapshot: Snapshot) -> Workload:
    return top_owner(snapshot, controller.namespace, Owner(controller.kind, controller.name))

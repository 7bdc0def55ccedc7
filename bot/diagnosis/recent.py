"""Lets a command on a large cluster answer with the diagnosis of a moment ago.

There, some pod changes at every moment, and diagnosing afresh would make each answer wait for the indexes and for the
simulation of every fix. A diagnosis is lent only while the nodes, the pools and the workload's own objects are as they
were. What other pods have taken or freed since is not in it, so the answer tells its age.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.stuck_workloads import StuckWorkload, StuckWorkloads
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.workloads import Workload

HOLD = timedelta(minutes=1)
FEWEST_NODES = 500  # in all of the bot's clusters; with fewer, a fresh diagnosis is quick
_OF_CLUSTER = (kinds.NODE, kinds.STORAGE_CLASS, kinds.DEVICE_CLASS, kinds.RESOURCE_SLICE, *kinds.OF_AUTOSCALERS)


class _Kept(NamedTuple):
    diagnoses: list[Diagnosis]
    at: datetime
    basis: list[Any]


class RecentDiagnoses:
    def __init__(self, node_count: Callable[[], int]) -> None:
        self._node_count = node_count
        self._kept: dict[tuple[Workload, bool], _Kept] = {}  # with fixes, and without

    @property
    def lends(self) -> bool:
        return self._node_count() >= FEWEST_NODES

    def keep(self, stuck: StuckWorkload, diagnoses: list[Diagnosis]) -> None:
        """Not for work in a queue, whose place changes with every other's, and which needs no simulation."""
        is_in_queue = any(each.finding.cause in (Cause.QUEUED, Cause.QUEUE_BLOCKED) for each in diagnoses)
        if is_in_queue or not self.lends:
            return
        kept = self._kept[stuck.workload, False] = _Kept(diagnoses, stuck.workload_pods.now, _basis(stuck))
        if stuck.has_fixes:
            self._kept[stuck.workload, True] = kept

    def forget_old(self, now: datetime) -> None:
        for key, kept in list(self._kept.items()):
            if not _is_recent(kept, now):
                self._kept.pop(key, None)

    def find(self, stuck: StuckWorkload) -> _Kept | None:
        kept = self._kept.get((stuck.workload, stuck.has_fixes))
        if kept and _is_recent(kept, stuck.workload_pods.now) and kept.basis == _basis(stuck):
            return kept
        return None


class Borrower:
    """For one answer. Ask its `stuck_workloads`; `oldest` then tells when the oldest borrowed diagnosis was made."""

    def __init__(self, recent: RecentDiagnoses, current: StuckWorkloads) -> None:
        self.oldest: datetime | None = None
        self._recent = recent
        self._current = current

    @property
    def stuck_workloads(self) -> StuckWorkloads:
        if not self._recent.lends:
            return self._current
        return self._current.diagnosed_by(self._diagnose)

    def _diagnose(self, stuck: StuckWorkload) -> list[Diagnosis]:
        kept = self._recent.find(stuck)
        if kept is None:
            diagnoses = stuck.diagnose()
            self._recent.keep(stuck, diagnoses)
            return diagnoses
        if kept.at < stuck.workload_pods.now:
            self.oldest = min(kept.at, self.oldest or kept.at)
        return kept.diagnoses


def _is_recent(kept: _Kept, now: datetime) -> bool:
    return abs(now - kept.at) < HOLD  # the clock may have been set back


def _basis(stuck: StuckWorkload) -> list[Any]:
    """What has not changed is the very same object, so comparing these is quick."""
    snapshot, namespace = stuck.workload_pods.snapshot, stuck.workload.namespace
    basis: list[Any] = [snapshot.objects.get(kind) for kind in _OF_CLUSTER]
    basis += [snapshot.availabilities, snapshot.skipped, snapshot.controller(*stuck.workload), stuck.missing]
    basis += [stuck.queued, snapshot.past_use.peaks.get(stuck.workload)]
    basis += snapshot.list(kinds.RESOURCE_QUOTA, namespace)
    for pod in stuck.pods:
        basis += [pod, snapshot.claims_of(pod), {event.message for event in snapshot.events_of_pod(pod)}]
    return basis

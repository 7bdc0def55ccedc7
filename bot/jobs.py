"""The APScheduler jobs. Each calls one service. Every cluster has its own, so that a slow one delays no other."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from math import inf
from typing import TypeVar

from apscheduler.executors.pool import ThreadPoolExecutor as JobPool
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from bot.model.errors import StoreError
from bot.services.wiring import ClusterServices, Services
from bot.store.database import RENEW_EVERY, LeaseLost

log = logging.getLogger(__name__)

T = TypeVar("T")

HUNG_SECONDS = 300
_CHANNELS_AT_ONCE = 16
_REPEAT_LOG_SECONDS = 60
_CLOCK_CHECK_SECONDS = 1
_OLDEST_METRIC = timedelta(seconds=10)


@dataclass
class PeriodicJob:
    name: str
    owner: ClusterServices  # whose lease it needs, and in whose metrics it fails
    work: Callable[[], object]
    every: timedelta
    leader_only: bool = True
    progressed_at: Callable[[], float] = lambda: -inf  # for work that may rightly take long
    finished: float = field(default_factory=time.monotonic)

    @property
    def hung(self) -> bool:
        return time.monotonic() - max(self.finished, self.progressed_at()) > self.every.total_seconds() + HUNG_SECONDS


class _Every(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval would list each run that was missed: millions, if the clock jumps a month ahead."""

    def __init__(self, interval: timedelta) -> None:
        self._interval = interval

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self._interval


def _job_id(name: str, owner: ClusterServices) -> str:
    return f"{name} of {owner.cluster.name}" if owner.cluster.settings.clusters else name


class Jobs:
    def __init__(self, services: Services, tidy_memory: Callable[[], None]) -> None:
        self._services = services
        self._senders = ThreadPoolExecutor(_CHANNELS_AT_ONCE, "deliver")
        self._logged: dict[str, float] = {}
        self._ready: set[ClusterServices] = set()  # it leads them, and has a full view of them
        self._stopped = threading.Event()
        first = services.first
        self._jobs = [
            PeriodicJob("deliver", first, self._deliver, timedelta(seconds=0.5), leader_only=False),
            PeriodicJob("digest", first, services.digests.queue_if_due, timedelta(seconds=5)),
            PeriodicJob("channels", first, services.fleet.learn_channels, timedelta(seconds=30), leader_only=False),
            PeriodicJob("tidy", first, tidy_memory, timedelta(hours=1), leader_only=False),
        ]
        for each in services.clusters.values():
            scan_interval = each.cluster.settings.scan_interval
            self._jobs += [
                PeriodicJob("lease", each, partial(self._keep_lease, each), RENEW_EVERY, leader_only=False),
                PeriodicJob("scan", each, each.scanner.scan, scan_interval, progressed_at=each.scanner.progressed_at),
                PeriodicJob("metric", each, each.incident_metric.refresh, min(scan_interval, _OLDEST_METRIC)),
                PeriodicJob("disruptions", each, each.retention.save, timedelta(seconds=2)),
                PeriodicJob("prune", each, each.retention.prune, timedelta(hours=1)),
            ]
        defaults = {"coalesce": True, "max_instances": 1, "misfire_grace_time": None}  # late is better than skipped
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults=defaults, executors={"default": JobPool(len(self._jobs))}
        )

    def start(self) -> None:
        for job in self._jobs:
            self._scheduler.add_job(
                self._run,
                trigger=_Every(job.every),
                args=[job],
                id=_job_id(job.name, job.owner),
                next_run_time=datetime.now(UTC),
            )
        self._scheduler.start()
        threading.Thread(target=self._follow_clock, name="clock", daemon=True).start()

    def _follow_clock(self) -> None:
        """APScheduler sleeps until the wall clock's time of the next run, which is far off once that has gone back."""
        while not self._stopped.wait(_CLOCK_CHECK_SECONDS):
            with suppress(JobLookupError):  # it has just been shut down
                for scheduled in self._scheduler.get_jobs():
                    [job] = scheduled.args
                    if scheduled.next_run_time > datetime.now(UTC) + job.every:
                        scheduled.modify(next_run_time=datetime.now(UTC))

    def stop(self) -> None:
        """Lets deliveries that are under way record their receipts."""
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        self._stopped.set()
        self._senders.shutdown(cancel_futures=True)

    @property
    def failing(self) -> list[str]:
        if self._stopped.is_set():
            return []
        return [f"job {_job_id(job.name, job.owner)}" for job in self._jobs if job.hung or not self._scheduler.running]

    def _run(self, job: PeriodicJob) -> None:
        is_ours = job.owner.leads or not job.leader_only
        if is_ours and not self._stopped.is_set():
            self._guarded(job.name, job.owner, job.work)
        job.finished = time.monotonic()

    def _guarded(self, name: str, owner: ClusterServices, work: Callable[[], T]) -> T | None:
        """A failed run is counted and logged; the next run tries again."""
        details = {"job": name, "cluster": owner.cluster.name}
        try:
            return work()
        except LeaseLost:
            log.info("another replica has taken over", extra=details)
        except Exception as error:
            owner.metrics.job_failures.labels(name).inc()
            job_id = _job_id(name, owner)
            if time.monotonic() - self._logged.get(job_id, float("-inf")) > _REPEAT_LOG_SECONDS:
                self._logged[job_id] = time.monotonic()
                log.error(
                    "a job failed", extra=details | {"reason": str(error)}, exc_info=not isinstance(error, StoreError)
                )
        return None

    def _keep_lease(self, owner: ClusterServices) -> None:
        if not (owner.keep_lease() and owner.cluster.snapshot().loaded):
            self._ready.discard(owner)
        elif owner not in self._ready:  # a long interval should not delay a new leader's first scan
            self._ready.add(owner)
            log.info("leading: this replica scans and posts", extra={"cluster": owner.cluster.name})
            for name in ("scan", "prune"):
                self._scheduler.modify_job(_job_id(name, owner), next_run_time=datetime.now(UTC))

    def _deliver(self) -> None:
        def dispatch(owner: ClusterServices) -> int:
            def spawn(work: Callable[[], None]) -> None:
                self._senders.submit(self._guarded, "deliver", owner, work)

            return self._guarded("deliver", owner, lambda: owner.sender.dispatch(spawn)) or 0

        self._services.deliver(dispatch)

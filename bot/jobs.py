"""The APScheduler jobs. Each calls one service; all but the lease run only on the leader."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor as JobPool
from apscheduler.schedulers.background import BackgroundScheduler

from bot.model.errors import StoreError
from bot.services.wiring import ClusterServices
from bot.store.database import RENEW_EVERY, LeaseLost

log = logging.getLogger(__name__)

HUNG_SECONDS = 300
_CHANNELS_AT_ONCE = 16
_REPEAT_LOG_SECONDS = 60


@dataclass
class PeriodicJob:
    name: str
    work: Callable[[], object]
    every: timedelta
    leader_only: bool = True
    finished: float = field(default_factory=time.monotonic)

    @property
    def hung(self) -> bool:
        return time.monotonic() - self.finished > self.every.total_seconds() + HUNG_SECONDS


class Jobs:
    def __init__(self, services: ClusterServices, tidy_memory: Callable[[], None]) -> None:
        self._services = services
        self._senders = ThreadPoolExecutor(_CHANNELS_AT_ONCE, "deliver")
        self._logged: dict[str, float] = {}
        self._ready = False  # it leads, and has a full view of the cluster
        self._stopped = False
        self._jobs = [
            PeriodicJob("lease", self._keep_lease, RENEW_EVERY, leader_only=False),
            PeriodicJob("scan", services.scanner.scan, services.cluster.settings.scan_interval),
            PeriodicJob("deliver", self._deliver, timedelta(seconds=0.5)),
            PeriodicJob("digest", services.digests.queue_if_due, timedelta(seconds=5)),
            PeriodicJob("disruptions", services.retention.save, timedelta(seconds=2)),
            PeriodicJob("prune", services.retention.prune, timedelta(hours=1)),
            PeriodicJob("channels", services.learn_channels, timedelta(seconds=30), leader_only=False),
            PeriodicJob("tidy", tidy_memory, timedelta(hours=1), leader_only=False),
        ]
        defaults = {"coalesce": True, "max_instances": 1, "misfire_grace_time": None}  # late is better than skipped
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults=defaults, executors={"default": JobPool(len(self._jobs))}
        )

    def start(self) -> None:
        for job in self._jobs:
            self._scheduler.add_job(
                self._run,
                trigger="interval",
                args=[job],
                id=job.name,
                seconds=job.every.total_seconds(),
                next_run_time=datetime.now(UTC),
            )
        self._scheduler.start()

    def stop(self) -> None:
        """Lets deliveries that are under way record their receipts."""
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        self._stopped = True
        self._senders.shutdown(cancel_futures=True)

    @property
    def failing(self) -> list[str]:
        if self._stopped:
            return []
        return [f"job {job.name}" for job in self._jobs if job.hung or not self._scheduler.running]

    def _run(self, job: PeriodicJob) -> None:
        is_ours = self._services.leads or not job.leader_only
        if is_ours and not self._stopped:
            self._guarded(job.name, job.work)
        job.finished = time.monotonic()

    def _guarded(self, name: str, work: Callable[[], object]) -> None:
        """A failed run is counted and logged; the next run tries again."""
        try:
            work()
        except LeaseLost:
            log.info("another replica has taken over", extra={"job": name})
        except Exception as error:
            self._services.metrics.job_failures.labels(name).inc()
            if time.monotonic() - self._logged.get(name, float("-inf")) > _REPEAT_LOG_SECONDS:
                self._logged[name] = time.monotonic()
                log.error(
                    "a job failed",
                    extra={"job": name, "reason": str(error)},
                    exc_info=not isinstance(error, StoreError),
                )

    def _keep_lease(self) -> None:
        was_ready = self._ready
        self._ready = self._services.keep_lease() and self._services.cluster.snapshot().loaded
        if self._ready and not was_ready:  # a long interval should not delay a new leader's first scan
            log.info("leading: this replica scans and posts")
            for name in ("scan", "prune"):
                self._scheduler.modify_job(name, next_run_time=datetime.now(UTC))

    def _deliver(self) -> None:
        self._services.sender.dispatch(lambda work: self._senders.submit(self._guarded, "deliver", work))

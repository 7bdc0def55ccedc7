"""Keeps the Cache up to date. A Reflector lists one kind, watches it, and starts again from wherever that broke."""

import logging
import random
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from bot.cluster.api import FORBIDDEN, NOT_FOUND, WATCH_SECONDS, WatchEvent
from bot.cluster.cache import Cache, availability_after
from bot.cluster.connection import MOST_WAIT_SECONDS, Busy
from bot.model import kinds
from bot.model.errors import ClusterError
from bot.model.kinds import AnyKind, Availability

log = logging.getLogger(__name__)

# In seconds.
MOST_BACKOFF = 10
RECHECK_UNAVAILABLE = 600
DISCOVER_EVERY = 30
HUNG_AFTER = 300
PROBE_SECONDS = 1
_SETTLED_AFTER = 5

# An API server that has just restarted refuses everything until its RBAC cache fills.
REFUSALS_TO_BELIEVE = 8
_VERSION_TOO_OLD = 410
_VERSION_TOO_NEW = 504  # as after a restore from backup


class Reflector(threading.Thread):
    def __init__(
        self, cache: Cache, kind: AnyKind, namespace: str, stop: threading.Event, watch_seconds: int = WATCH_SECONDS
    ) -> None:
        super().__init__(name=f"watch {kind.plural} {namespace}".strip(), daemon=True)
        self._cache = cache
        self._kind = kind
        self._namespace = namespace
        self._stopping = stop
        self._watch_seconds = watch_seconds
        self._version = ""  # to watch from; empty when a list is needed
        self._last_version = ""  # that the cache has seen, which a new list must not fall behind
        self._last_heard: datetime | None = None
        self.error: ClusterError | None = None  # the last, until a watch has ended well
        self._failures = 0  # in a row
        self._refusals = 0  # of those failures, the latest that were a 403 or 404
        self._deadline = time.monotonic() + HUNG_AFTER
        self._availability = Availability.LOADING
        self._availability_since = time.monotonic()
        cache.mark(kind, namespace, Availability.LOADING)

    @property
    def withholds_trust(self) -> bool:
        """Whether an answer has to wait for it."""
        is_stale = self._availability == Availability.STALE and self._kind.essential
        return is_stale or (self._kind is kinds.POD and self._availability != Availability.CURRENT)

    @property
    def healthy(self) -> bool:
        """Alive, and not hung. One that is retrying an absent server is healthy."""
        return self.is_alive() and time.monotonic() < self._deadline

    def run(self) -> None:
        if self._kind is kinds.EVENT:
            self._wait_for_other_kinds()
        try:
            while not self._stopping.is_set():
                try:
                    self._list_and_watch()
                except ClusterError as error:
                    pause = self._record_failure(error)
                    self._extend_deadline(pause)
                    self._stopping.wait(pause)
        finally:  # a thread that dies must not leave its kind looking current
            if self._last_heard:
                self._mark(Availability.STALE)

    def _wait_for_other_kinds(self) -> None:
        """Events come last, when it is known which of them are about anything stuck."""
        while self._cache.awaited_kinds() - {self._kind} and not self._stopping.wait(0.05):
            self._extend_deadline()

    def _list_and_watch(self) -> None:
        if not self._version:
            self._version = self._cache.relist(
                self._kind, self._namespace, lambda _: self._extend_deadline(), not_older_than=self._last_version
            )
            self._record_success()
        # An open watch proves nothing: its first line may be an error. After a failure, a short one must end well.
        seconds = self._watch_seconds if self._availability == Availability.CURRENT else PROBE_SECONDS
        opened = time.monotonic()
        for event, version in self._cache.api.watch(self._kind, self._namespace, self._version, seconds):
            self._apply(event)
            self._version = version
            self._record_success()
            if self._stopping.is_set():
                return
        self._record_success()
        self.error = None
        self._failures = self._refusals = 0
        self._stopping.wait(max(0, opened + 1 - time.monotonic()))  # a server that ends watches at once

    def _apply(self, event: WatchEvent) -> None:
        if event.type == "BOOKMARK":
            return
        item = self._cache.decoder.one(self._kind, event.object)
        if item is None:
            return
        with self._cache.writing() as builder:
            if event.type == "DELETED":
                builder.delete(self._kind, item)
            else:
                builder.put(self._kind, item)
        self._cache.log_skipped([item])

    def _record_success(self) -> None:
        self._last_heard = datetime.now(UTC)
        self._last_version = self._version
        self._extend_deadline()
        self._mark(Availability.CURRENT)

    def _record_failure(self, error: ClusterError) -> float:
        """Returns the seconds to wait before the next try."""
        self.error = error
        is_current = self._availability == Availability.CURRENT
        if is_current and time.monotonic() - self._availability_since > _SETTLED_AFTER:  # a new failure, not the last
            self._failures = self._refusals = 0
        refused = error.status in (FORBIDDEN, NOT_FOUND)
        self._failures += 1
        self._refusals = self._refusals + 1 if refused else 0
        if self._failures == 1:
            level = logging.INFO if error.status in (NOT_FOUND, _VERSION_TOO_OLD) else logging.WARNING
            log.log(
                level, "cannot read %s", self._kind.plural, extra={"cluster": self._cache.name, "reason": str(error)}
            )
        if refused or error.status in (_VERSION_TOO_OLD, _VERSION_TOO_NEW):
            self._version = ""
        if error.status == _VERSION_TOO_NEW:
            self._last_version = ""

        if self._last_heard and (self._refusals < REFUSALS_TO_BELIEVE or self._kind is kinds.POD):
            self._mark(Availability.STALE)
        elif refused or self._is_not_worth_waiting_for():
            self._mark(availability_after(error))
        return self._pause_after(error)

    def _is_not_worth_waiting_for(self) -> bool:
        """A kind that only sharpens diagnoses, and keeps failing although pods can be read."""
        return self._failures > 2 and not self._kind.essential and self._cache.snapshot().knows(kinds.POD)

    def _pause_after(self, error: ClusterError) -> float:
        if error.status == _VERSION_TOO_OLD and self._failures == 1:
            return 0
        if isinstance(error, Busy):
            return min(error.retry_after, MOST_WAIT_SECONDS) + random.uniform(0.5, 1)
        doubling = 2.0 ** min(self._failures, 10)
        if self._refusals and self._kind is not kinds.POD:
            if self._availability == Availability.NOT_INSTALLED:
                return RECHECK_UNAVAILABLE
            if self._availability == Availability.FORBIDDEN:
                return min(RECHECK_UNAVAILABLE, doubling)
        return min(MOST_BACKOFF, doubling / 2) * random.uniform(0.5, 1)

    def _extend_deadline(self, pause: float = 0) -> None:
        self._deadline = time.monotonic() + pause + HUNG_AFTER

    def _mark(self, availability: Availability) -> None:
        if availability != self._availability:
            self._availability = availability
            self._availability_since = time.monotonic()
            self._cache.mark(self._kind, self._namespace, availability, self._last_heard)


class Reflectors:
    """All of a cluster's. An optional kind gets its own only once API discovery lists it, which may be much later."""

    def __init__(self, cache: Cache, stop: threading.Event) -> None:
        self._cache = cache
        self._stopping = stop
        self._started: list[Reflector] = []

    @property
    def failing(self) -> list[str]:
        return [reflector.name for reflector in self._started if not reflector.healthy]

    @property
    def error(self) -> ClusterError | None:
        """What keeps the Snapshot from being trusted, if an error does."""
        return next((each.error for each in self._started if each.error and each.withholds_trust), None)

    def start(self) -> None:
        self._start([kind for kind in kinds.WATCHED if not kind.optional])
        threading.Thread(target=self._discover, name="discovery", daemon=True).start()

    def _start(self, to_watch: Sequence[AnyKind]) -> None:
        # Every kind is marked as loading before any is read, or the first to finish would look like the whole.
        reflectors = [
            Reflector(self._cache, kind, namespace, self._stopping)
            for kind in to_watch
            for namespace in kind.scopes(self._cache.namespaces)
        ]
        for reflector in reflectors:
            reflector.start()
        self._started = [*self._started, *reflectors]

    def _discover(self) -> None:
        unwatched = [kind for kind in kinds.WATCHED if kind.optional]
        while unwatched and not self._stopping.is_set():
            try:
                installed = self._cache.discover(unwatched)
            except ClusterError:  # the server is away, which the reflector of pods reports
                self._stopping.wait(MOST_BACKOFF)
                continue
            self._start(installed)
            unwatched = [kind for kind in unwatched if kind not in installed]
            self._stopping.wait(DISCOVER_EVERY)

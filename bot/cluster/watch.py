"""Keeps one kind up to date in the Mirror: list, then watch, and again from wherever that broke."""

import logging
import random
import threading
import time
from datetime import UTC, datetime

from bot.cluster.api import WATCH_SECONDS
from bot.cluster.cache import Cache
from bot.model.errors import ClusterError
from bot.model.kinds import WATCHED, Kind, scopes
from bot.model.snapshot import ESSENTIAL, State

log = logging.getLogger(__name__)

MOST_BACKOFF, RECHECK_UNAVAILABLE = 10, 600
# An API server that has just restarted refuses everything until its RBAC cache fills.
REFUSALS_TO_BELIEVE = 8
HUNG_AFTER, PROBE_SECONDS = 300, 1


class Reflector(threading.Thread):
    def __init__(
        self, cache: Cache, kind: Kind, namespace: str, stop: threading.Event, watch_seconds: int = WATCH_SECONDS
    ) -> None:
        super().__init__(name=f"watch {kind.plural} {namespace}".strip(), daemon=True)
        self._cache, self._kind, self._namespace = cache, kind, namespace
        self._stopping, self._watch_seconds = stop, watch_seconds
        self._version = ""
        self._heard: datetime | None = None
        self._failures = self._refusals = 0
        self._due = time.monotonic() + HUNG_AFTER
        self._state, self._state_since = State.LOADING, time.monotonic()
        cache.mark(kind, namespace, State.LOADING)

    @property
    def healthy(self) -> bool:
        """Alive, and not hung. A feed that is retrying an absent server is healthy."""
        return self.is_alive() and time.monotonic() < self._due

    def run(self) -> None:
        # Events come last, when it is known which of them are about anything stuck.
        while self._kind.name == "Event" and self._cache.loading() - {"Event"} and not self._stopping.wait(0.05):
            self._beat()
        try:
            while not self._stopping.is_set():
                try:
                    self._follow()
                    pause = 0.0
                except ClusterError as error:
                    pause = self._failed(error)
                self._due = time.monotonic() + pause + HUNG_AFTER
                self._stopping.wait(pause)
        finally:  # a feed that dies must not leave its kind looking current
            self._mark(State.STALE if self._heard else self._state)

    def _follow(self) -> None:
        kind, cache = self._kind, self._cache
        if not self._version:
            self._version = cache.relist(kind, self._namespace, lambda _: self._beat())
            self._hear()
        # An open watch proves nothing: its first line may be an error. After a failure, a short one must end well.
        opened, seconds = time.monotonic(), self._watch_seconds if self._state == State.CURRENT else PROBE_SECONDS
        for event, version in cache.api.watch(kind, self._namespace, self._version, seconds):
            if event.type != "BOOKMARK" and (item := cache.decoder.one(kind.name, event.object)) is not None:
                with cache.writing() as builder:
                    (builder.delete if event.type == "DELETED" else builder.put)(kind.name, item)
                cache.report([item])
            self._version = version
            self._hear()
            if self._stopping.is_set():
                return
        self._hear()
        self._failures = self._refusals = 0
        self._stopping.wait(max(0, opened + 1 - time.monotonic()))  # a server that ends watches at once

    def _failed(self, error: ClusterError) -> float:
        """Record a failure, and return how long to wait."""
        if self._state == State.CURRENT and time.monotonic() - self._state_since > 5:  # a new trouble, not the last one
            self._failures = self._refusals = 0
        refused = error.status in (403, 404)
        self._failures, self._refusals = self._failures + 1, self._refusals + 1 if refused else 0
        if self._failures == 1:
            level = logging.INFO if error.status in (404, 410) else logging.WARNING
            log.log(level, "cannot read %s", self._kind.plural, extra={"reason": str(error)})
        # 410: our version is too old. 504: it is too new, after a restore from backup.
        if error.status in (410, 504) or refused:
            self._version = ""
        if self._heard and (self._refusals < REFUSALS_TO_BELIEVE or self._kind.name == "Pod"):
            self._mark(State.STALE)
        elif refused or (
            self._failures > 2 and self._kind.name not in ESSENTIAL and self._cache.snapshot().knows("Pod")
        ):
            self._mark(State.UNKNOWN)
        if error.status == 410 and self._failures == 1:
            return 0
        if self._state == State.UNKNOWN and refused and self._kind.name != "Pod":
            return (
                RECHECK_UNAVAILABLE if error.status == 404 else min(RECHECK_UNAVAILABLE, 2.0 ** min(self._failures, 10))
            )
        return min(MOST_BACKOFF, 2.0 ** min(self._failures - 1, 10)) * random.uniform(0.5, 1)

    def _beat(self) -> None:
        self._due = time.monotonic() + HUNG_AFTER

    def _hear(self) -> None:
        self._heard = datetime.now(UTC)
        self._beat()
        self._mark(State.CURRENT)

    def _mark(self, state: State) -> None:
        if state != self._state:
            self._state, self._state_since = state, time.monotonic()
            self._cache.mark(self._kind, self._namespace, state, self._heard)


def start_reflectors(cache: Cache, stop: threading.Event) -> list[Reflector]:
    reflectors = [
        Reflector(cache, kind, namespace, stop) for kind in WATCHED for namespace in scopes(kind, cache.namespaces)
    ]
    for reflector in reflectors:
        reflector.start()
    return reflectors

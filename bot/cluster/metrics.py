"""Metrics for a running bot: fetched when wanted, kept briefly, and never waited for long."""

import threading
import time
from collections.abc import Sequence

from bot.cluster.cache import Cache
from bot.model.snapshot import Snapshot

FRESH_SECONDS = 120
# Where there are no metrics, how long to wait before asking again: in passing, and when someone asks for them all.
RETRY_SECONDS, RETRY_ON_REQUEST_SECONDS = 300, 5


class MetricsCache:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._fetch: threading.Thread | None = None
        self._namespaces: frozenset[str] | None = frozenset()  # those whose pods are covered; None is all
        self._fetched_at = float("-inf")

    def want(self, namespaces: Sequence[str] | None, seconds: float) -> None:
        """See that metrics cover the nodes and these namespaces' pods, waiting at most this long."""
        snapshot = self._cache.snapshot()
        if not snapshot.trusted:
            return
        with self._lock:
            is_fetching = self._fetch is not None and self._fetch.is_alive()
            if not is_fetching and self._is_due(snapshot, namespaces):
                self._start_fetch(namespaces)
            fetch = self._fetch
        if fetch:
            fetch.join(seconds)

    @property
    def _age(self) -> float:
        return time.monotonic() - self._fetched_at

    def _is_due(self, snapshot: Snapshot, namespaces: Sequence[str] | None) -> bool:
        if not snapshot.has_metrics:
            return self._age > (RETRY_ON_REQUEST_SECONDS if namespaces is None else RETRY_SECONDS)
        if self._age > FRESH_SECONDS:
            return True
        if self._namespaces is None:
            return False
        return namespaces is None or not self._namespaces.issuperset(namespaces)

    def _start_fetch(self, namespaces: Sequence[str] | None) -> None:
        if namespaces is None:
            self._namespaces = None
        elif self._namespaces and self._age <= FRESH_SECONDS:
            self._namespaces = self._namespaces.union(namespaces)
        else:
            self._namespaces = frozenset(namespaces)
        self._fetched_at = time.monotonic()
        self._fetch = threading.Thread(
            target=self._cache.read_usage, args=(self._namespaces,), name="metrics", daemon=True
        )
        self._fetch.start()

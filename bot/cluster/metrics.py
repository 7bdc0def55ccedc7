"""Metrics for a running bot: fetched when wanted, kept briefly, and never waited for long."""

import threading
import time
from collections.abc import Sequence

from bot.cluster.cache import Cache

FRESH_SECONDS, ABSENT_SECONDS, LEAST_PAUSE_SECONDS = 120, 300, 5


class MetricsCache:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._fetch: threading.Thread | None = None
        self._held: frozenset[str] | None = frozenset()  # namespaces; None is all
        self._at = float("-inf")

    def want(self, namespaces: Sequence[str] | None, seconds: float) -> None:
        """See that metrics cover the nodes and these namespaces' pods, waiting at most this long."""
        snapshot = self._cache.snapshot()
        if not snapshot.trusted:
            return
        with self._lock:
            age = time.monotonic() - self._at
            if not snapshot.knows("NodeMetrics") and not snapshot.knows("PodMetrics"):
                due = age > (LEAST_PAUSE_SECONDS if namespaces is None else ABSENT_SECONDS)
            else:
                covered = self._held is None or (namespaces is not None and self._held.issuperset(namespaces))
                due = age > FRESH_SECONDS or not covered
            if due and not (self._fetch and self._fetch.is_alive()):
                kept = self._held if self._held and age <= FRESH_SECONDS else frozenset()
                self._held, self._at = None if namespaces is None else kept.union(namespaces), time.monotonic()
                self._fetch = threading.Thread(
                    target=self._cache.read_usage, args=(self._held,), name="metrics", daemon=True
                )
                self._fetch.start()
            fetch = self._fetch
        if fetch:
            fetch.join(seconds)

"""The present view of the cluster, shared by scans and commands so that nothing is diagnosed twice."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from bot.config import Settings
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.incidents.routing import Router
from bot.model.audience import Audience
from bot.model.snapshot import Snapshot
from bot.views.document import RenderContext


def wall_clock() -> datetime:
    return datetime.now(UTC)


class ClusterView(NamedTuple):
    stuck_workloads: StuckWorkloads
    router: Router

    @property
    def snapshot(self) -> Snapshot:
        return self.stuck_workloads.snapshot


@dataclass
class WatchedCluster:
    settings: Settings
    snapshot: Callable[[], Snapshot]
    clock: Callable[[], datetime] = wall_clock
    want_usage: Callable[[Sequence[str] | None, float], None] = lambda namespaces, seconds: None

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._last: ClusterView | None = None
        self.channel_ids: Mapping[str, str] = {}  # kept here, so that commands need no database
        self._answers = 0
        self._turn = threading.Condition()

    @contextmanager
    def answering(self) -> Iterator[None]:
        with self._turn:
            self._answers += 1
        try:
            yield
        finally:
            with self._turn:
                self._answers -= 1
                self._turn.notify_all()

    def give_way(self) -> float:
        """Threads share one interpreter, so a scan calls this between steps. Returns the seconds that it waited."""
        start = time.monotonic()
        with self._turn:
            self._turn.wait_for(lambda: not self._answers, 0.5)
        return time.monotonic() - start

    def current(self) -> ClusterView:
        with self._lock:
            snapshot = self.snapshot()
            if self._last is None or self._last.snapshot is not snapshot:
                stuck_workloads = StuckWorkloads(snapshot, self.settings.group_labels)
                self._last = ClusterView(stuck_workloads, Router(self.settings, snapshot, self.channel_ids))
            elif self._last.router.channel_ids != self.channel_ids:
                self._last = self._last._replace(router=Router(self.settings, snapshot, self.channel_ids))
            return self._last

    def context(self, audience: Audience) -> RenderContext:
        settings = self.settings
        return RenderContext(
            self.clock(), audience, settings.cluster_name, True, settings.slash_command, settings.runbooks
        )

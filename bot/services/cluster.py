"""The present view of one cluster, shared by scans and commands so that nothing is diagnosed twice."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from bot.config.settings import Settings
from bot.diagnosis.recent import HOLD, RecentDiagnoses
from bot.diagnosis.states.queued import FRONT_OF_LINE
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.incidents.routing import Router
from bot.model.audience import Audience
from bot.model.snapshot import Snapshot
from bot.pools.short_names import short_names
from bot.reports.past_use import PastUseWanted
from bot.services.turns import Turns
from bot.views.document import RenderContext

# It waits at most that many seconds, puts what it has in the next Snapshot, and returns a note on what is missing.
WantPastUse = Callable[[PastUseWanted, float], str]


def wall_clock() -> datetime:
    return datetime.now(UTC)


class ClusterView(NamedTuple):
    stuck_workloads: StuckWorkloads
    router: Router

    @property
    def snapshot(self) -> Snapshot:
        return self.stuck_workloads.snapshot

    def has_aged(self, now: datetime) -> bool:
        """Though nothing changes, a node that is on its way becomes overdue, and so does the scheduler's answer."""
        return abs(now - self.stuck_workloads.workload_pods.now) >= HOLD


@dataclass
class WatchedCluster:
    settings: Settings
    snapshot: Callable[[], Snapshot]
    want_usage: Callable[[Sequence[str] | None, float], None]
    want_past_use: WantPastUse | None
    clock: Callable[[], datetime]
    recent: RecentDiagnoses
    turns: Turns
    kubectl_context: str

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._last: ClusterView | None = None
        self.channel_ids: Mapping[str, str] = {}  # kept here, so that commands need no database

    @property
    def name(self) -> str:
        return self.settings.cluster_name

    @property
    def node_count(self) -> int:
        """As last seen, so that asking waits for nothing."""
        return len(self._last.snapshot.nodes) if self._last else 0

    def current(self) -> ClusterView:
        with self._lock:
            snapshot = self.snapshot()
            now, settings = self.clock(), self.settings
            if self._last is None or self._last.snapshot is not snapshot or self._last.has_aged(now):
                self.recent.forget_old(now)
                stuck_workloads = StuckWorkloads(
                    snapshot,
                    now,
                    settings.group_labels,
                    settings.never_tolerate,
                    front_of_line=FRONT_OF_LINE,
                    pause=self.turns.give_way,
                    waiting_after=settings.waiting_after,
                )
                self._last = ClusterView(stuck_workloads, Router(self.settings, snapshot, self.channel_ids))
            elif self._last.router.channel_ids != self.channel_ids:
                self._last = self._last._replace(router=Router(self.settings, snapshot, self.channel_ids))
            return self._last

    def context(self, audience: Audience) -> RenderContext:
        return RenderContext(
            now=self.clock(),
            audience=audience,
            cluster=self.name,
            is_one_of_many=len(self.settings.clusters) > 1,
            kubectl_context=self.kubectl_context,
            in_chat=True,
            command=self.settings.slash_command,
            runbooks=self.settings.runbooks,
            short_names=short_names(self._last.snapshot).of
            if self._last
            else {},  # as last seen, so it waits for nothing
        )

"""The bot's copy of the cluster. Feeds write to it in batches, one at a time; readers take a Snapshot."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from bot.cluster.api import Api
from bot.cluster.decode import Decoder
from bot.model.builder import Builder, Item, key_of
from bot.model.errors import ClusterError
from bot.model.events import Disruption
from bot.model.kinds import NODE_METRICS, POD_METRICS, Kind, scopes
from bot.model.snapshot import ESSENTIAL, Key, Skipped, Snapshot, State

log = logging.getLogger(__name__)
_MOST_METRICS_AT_ONCE = 10_000  # metrics-server does not page its lists
_WORST_FIRST = (State.LOADING, State.UNKNOWN, State.STALE, State.CURRENT)


class Cache:
    def __init__(self, api: Api, namespaces: tuple[str, ...] = (), *, endless: bool = False) -> None:
        self.api, self.namespaces, self.decoder = api, namespaces, Decoder()
        self._builder = Builder(namespaces, endless=endless)
        self._lock = threading.Lock()
        self._states: dict[str, dict[str, State]] = {}
        self._lost: dict[tuple[str, str], datetime] = {}

    def snapshot(self) -> Snapshot:
        with self._lock:
            return self._builder.publish()

    @contextmanager
    def writing(self) -> Iterator[Builder]:
        with self._lock:
            yield self._builder

    def remember(self, disruptions: Iterable[Disruption]) -> None:
        with self.writing() as builder:
            for each in disruptions:
                builder.remember(each)

    def forget_disruptions(self, before: datetime) -> None:
        with self.writing() as builder:
            builder.forget_disruptions(before)

    def relist(self, kind: Kind, namespace: str, on_page: Callable[[int], None] = lambda _: None) -> str:
        """Read a kind afresh, and return the version to watch from. Nothing is dropped until all is read."""
        seen: set[Key] = set()
        version = ""
        for page in self.api.pages(kind, namespace):
            items = [item for _, item in self.decoder.array(page.array, kind.name)]
            with self.writing() as builder:
                for item in items:
                    builder.put(kind.name, item)
                seen.update(key_of(item) for item in items if builder.holds(item))
            self.report(items)
            version = page.metadata.version
            on_page(len(items))
        with self.writing() as builder:
            builder.keep_only(kind.name, namespace, seen)
        return version

    @staticmethod
    def report(items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Skipped):
                log.warning(
                    "skipped a malformed object",
                    extra={"kind": item.kind, "object": "/".join(item[1:3]), "reason": item.reason},
                )

    def mark(self, kind: Kind, namespace: str, state: State, last_heard: datetime | None = None) -> None:
        """Record how one feed is doing. A kind is as good as its worst feed."""
        with self.writing() as builder:
            reflectors = self._states.setdefault(kind.name, {})
            reflectors[namespace] = state
            builder.set_state(kind.name, min(reflectors.values(), key=_WORST_FIRST.index))
            if state == State.STALE and kind.name in ESSENTIAL:
                self._lost.setdefault((kind.name, namespace), last_heard or datetime.now(UTC))
            else:
                self._lost.pop((kind.name, namespace), None)
            builder.set_stale_since(min(self._lost.values(), default=None))

    def loading(self) -> set[str]:
        with self._lock:
            return {kind for kind, reflectors in self._states.items() if State.LOADING in reflectors.values()}

    def read_usage(self, namespaces: Iterable[str] | None) -> None:
        """Fetch metrics for nodes, and for the pods of these namespaces (None: of all). They cannot be watched."""
        wanted = scopes(POD_METRICS, self.namespaces) if namespaces is None else tuple(namespaces)
        if wanted == ("",):
            pods = self.snapshot().pods
            if sum(map(len, pods.values())) > _MOST_METRICS_AT_ONCE:
                wanted = tuple(pods)
        for kind, places in ((NODE_METRICS, scopes(NODE_METRICS, self.namespaces)), (POD_METRICS, wanted)):
            try:
                for namespace in places:
                    self.relist(kind, namespace)
            except ClusterError as error:  # answers say that use is not known
                log.debug("no metrics", extra={"reason": str(error)})
                with self.writing() as builder:
                    for each in (kind.name, POD_METRICS.name):
                        builder.keep_only(each, "", set())
                        builder.set_state(each, State.UNKNOWN)
                return
            with self.writing() as builder:
                builder.set_state(kind.name, State.CURRENT if places else State.UNKNOWN)
                if kind is POD_METRICS and "" not in places:  # figures that were not refreshed would go stale
                    builder.keep_usage_of(set(places))

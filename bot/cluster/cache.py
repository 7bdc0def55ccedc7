"""The bot's copy of the cluster. Reflectors write to it in batches, one at a time; readers take a Snapshot."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from bot.cluster.api import FORBIDDEN, NOT_FOUND, Api
from bot.cluster.decode import Decoder
from bot.cluster.lister import Lister
from bot.model import kinds
from bot.model.builder import Builder, Item, key_of
from bot.model.errors import ClusterError
from bot.model.events import Disruption
from bot.model.gone_nodes import GoneNode
from bot.model.kinds import AnyKind, Availability
from bot.model.pods import PodSelection
from bot.model.selectors import Selector
from bot.model.snapshot import Key, Skipped, Snapshot

log = logging.getLogger(__name__)

_MOST_METRICS_AT_ONCE = 10_000  # metrics-server does not page its lists
_WORST_FIRST = (
    Availability.LOADING,
    Availability.FORBIDDEN,
    Availability.FAILING,
    Availability.OTHER_VERSION,
    Availability.NOT_INSTALLED,
    Availability.STALE,
    Availability.CURRENT,
)


def availability_after(error: ClusterError) -> Availability:
    by_status = {FORBIDDEN: Availability.FORBIDDEN, NOT_FOUND: Availability.NOT_INSTALLED}
    return by_status.get(error.status, Availability.FAILING)


class Cache:
    def __init__(
        self,
        api: Api,
        namespaces: tuple[str, ...] = (),
        *,
        endless: bool = False,
        name: str = "",
        team_requirements: Selector = (),
        decoder: Decoder | None = None,
        with_nodes: bool = False,
    ) -> None:
        """`with_nodes` reads nodes and the other cluster-wide kinds even when it is confined to some namespaces."""
        self._with_nodes = with_nodes
        self.name = name  # of the cluster, for logs
        self.api = api
        self.namespaces = namespaces
        self.decoder = decoder or Decoder()
        self._builder = Builder(
            namespaces, clock=partial(datetime.now, UTC) if endless else None, team_requirements=team_requirements
        )
        self._lock = threading.Lock()
        self._availabilities: dict[AnyKind, dict[str, Availability]] = {}  # by kind, then namespace
        self._stale_since: dict[tuple[AnyKind, str], datetime] = {}  # of essential kinds

    def snapshot(self) -> Snapshot:
        with self._lock:
            return self._builder.publish()

    @contextmanager
    def writing(self) -> Iterator[Builder]:
        with self._lock:
            yield self._builder

    def remember(self, disruptions: Iterable[Disruption], gone_nodes: Iterable[GoneNode]) -> None:
        with self.writing() as builder:
            for disruption in disruptions:
                builder.remember(disruption)
            for gone in gone_nodes:
                builder.remember_node(gone)

    def forget(self, before: datetime) -> None:
        with self.writing() as builder:
            builder.forget(before)

    def scopes(self, kind: AnyKind) -> tuple[str, ...]:
        scopes = kind.scopes(self.namespaces)
        return kind.scopes(()) if self._with_nodes and not scopes else scopes

    def discover(self, optional: Sequence[AnyKind]) -> list[AnyKind]:
        """Those of these kinds that are worth reading. The others are marked with why they are not."""
        not_served = self.api.not_served(optional)
        for kind, availability in not_served.items():
            for namespace in self.scopes(kind):
                self.mark(kind, namespace, availability)
        return [kind for kind in optional if kind not in not_served]

    def relist(
        self,
        kind: AnyKind,
        namespace: str,
        on_batch: Callable[[int], None] = lambda _: None,
        *,
        not_older_than: str = "",
    ) -> str:
        """Read a kind afresh, and return the version to watch from. Nothing is dropped until all is read."""
        lister = Lister(self.api, self.decoder, kind, namespace, not_older_than=not_older_than)
        seen = self._take_in(lister, on_batch)
        with self.writing() as builder:
            builder.keep_only(kind, namespace, seen)
        return lister.version

    def add_pods(self, selection: PodSelection, on_batch: Callable[[int], None]) -> None:
        lister = Lister(self.api, self.decoder, kinds.POD, selection.namespace, fields=selection.fields)
        self._take_in(lister, on_batch)

    def _take_in(self, lister: Lister, on_batch: Callable[[int], None]) -> set[Key]:
        seen: set[Key] = set()
        for items in lister.batches(on_restart=seen.clear):
            with self.writing() as builder:
                for item in items:
                    builder.put(lister.kind, item)
                seen.update(key_of(item) for item in items if builder.holds(item))
            self.log_skipped(items)
            on_batch(len(items))
        return seen

    def log_skipped(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Skipped):
                details = {"kind": item.kind, "object": f"{item.namespace}/{item.name}", "reason": item.reason}
                log.warning("skipped a malformed object", extra={"cluster": self.name, **details})

    def mark(
        self, kind: AnyKind, namespace: str, availability: Availability, last_heard: datetime | None = None
    ) -> None:
        """Record how the reading of a kind is going in one namespace. A kind is as good as its worst namespace."""
        with self.writing() as builder:
            by_namespace = self._availabilities.setdefault(kind, {})
            by_namespace[namespace] = availability
            builder.set_availability(kind, min(by_namespace.values(), key=_WORST_FIRST.index))
            if availability == Availability.STALE and kind.essential:
                self._stale_since.setdefault((kind, namespace), last_heard or datetime.now(UTC))
            else:
                self._stale_since.pop((kind, namespace), None)
            builder.set_stale_since(min(self._stale_since.values(), default=None))

    def awaited_kinds(self) -> set[AnyKind]:
        """Those that are still loading, and that readiness waits for."""
        with self._lock:
            return {
                kind
                for kind, by_namespace in self._availabilities.items()
                if not kind.optional and Availability.LOADING in by_namespace.values()
            }

    def read_usage(self, namespaces: Iterable[str] | None) -> None:
        """Fetch metrics for nodes, and for the pods of these namespaces (None: of all). They cannot be watched."""
        if not self._read_metrics(kinds.NODE_METRICS, kinds.NODE_METRICS.scopes(self.namespaces)):
            return
        scopes = self._scopes_of_pod_metrics(namespaces)
        if self._read_metrics(kinds.POD_METRICS, scopes) and "" not in scopes:
            with self.writing() as builder:  # figures that were not refreshed would go stale
                builder.keep_usage_of(set(scopes))

    def _scopes_of_pod_metrics(self, namespaces: Iterable[str] | None) -> tuple[str, ...]:
        if namespaces is not None:
            return tuple(namespaces)
        pods = self.snapshot().pods
        if not self.namespaces and sum(map(len, pods.values())) > _MOST_METRICS_AT_ONCE:
            return tuple(pods)
        return kinds.POD_METRICS.scopes(self.namespaces)

    def _read_metrics(self, kind: AnyKind, scopes: Sequence[str]) -> bool:
        """False if that failed. Pods' figures are then dropped too, and answers say that use is not known."""
        try:
            for namespace in scopes:
                self.relist(kind, namespace)
        except ClusterError as error:
            log.debug("no metrics", extra={"reason": str(error)})
            with self.writing() as builder:
                for lost in (kind, kinds.POD_METRICS):
                    builder.keep_only(lost, "", set())
                    builder.set_availability(lost, availability_after(error))
            return False
        with self.writing() as builder:
            builder.set_availability(kind, Availability.CURRENT if scopes else Availability.NOT_READ)
        return True

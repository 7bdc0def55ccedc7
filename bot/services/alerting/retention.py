"""Saves the disruptions and the departures of nodes that the watch has seen, and prunes old records."""

from collections.abc import Mapping

from bot.model.events import Disruption
from bot.model.gone_nodes import REMEMBERED_FOR, GoneNode
from bot.model.snapshot import Key
from bot.services.cluster import WatchedCluster
from bot.store.database import Database


class Retention:
    def __init__(self, cluster: WatchedCluster, database: Database) -> None:
        self._cluster = cluster
        self._database = database
        self._saved: Mapping[str, Mapping[Key, Disruption]] = {}
        self._saved_nodes: Mapping[str, GoneNode] = {}

    def save(self) -> None:
        """Both stay in memory for a day or more, so a database outage or a change of leader loses nothing."""
        self._save_disruptions()
        self._save_gone_nodes()

    def _save_gone_nodes(self) -> None:
        seen = self._cluster.snapshot().gone_nodes
        new = [gone for name, gone in seen.items() if self._saved_nodes.get(name) is not gone]
        if new:
            with self._database.leading() as records:
                records.save_gone_nodes(new)
        self._saved_nodes = seen

    def _save_disruptions(self) -> None:
        seen = self._cluster.snapshot().disruptions
        new = []
        for namespace, disruptions in seen.items():
            saved = self._saved.get(namespace, {})
            if disruptions is saved:  # Snapshots share what has not changed
                continue
            for key, disruption in disruptions.items():
                if saved.get(key) != disruption:
                    new.append(disruption)
        if new:
            with self._database.leading() as records:
                records.save_disruptions(new)
        self._saved = seen

    def prune(self) -> None:
        now = self._cluster.clock()
        if self._database.trusts_clock(now):
            with self._database.leading() as records:
                records.forget_gone_nodes(now - REMEMBERED_FOR)
                records.prune(now - self._cluster.settings.retention)

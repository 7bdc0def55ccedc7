"""Saves the disruptions that the watch has seen, and prunes old records."""

from collections.abc import Mapping

from bot.model.events import Disruption
from bot.model.snapshot import Key
from bot.services.cluster import WatchedCluster
from bot.store.database import Database


class Retention:
    def __init__(self, cluster: WatchedCluster, database: Database) -> None:
        self._cluster = cluster
        self._database = database
        self._saved: Mapping[str, Mapping[Key, Disruption]] = {}

    def save_disruptions(self) -> None:
        """They stay in memory for a day, so a database outage or a change of leader loses none."""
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
        with self._database.leading() as records:
            records.prune(self._cluster.clock() - self._cluster.settings.retention)

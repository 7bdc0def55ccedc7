"""The clusters that one bot watches. Without the setting `clusters`, there is just one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from bot.config.settings import Settings
from bot.diagnosis.recent import RecentDiagnoses
from bot.model.audience import Audience
from bot.model.snapshot import Snapshot
from bot.services.cluster import WantPastUse, WatchedCluster, wall_clock
from bot.services.turns import Turns
from bot.store.database import Database
from bot.store.engine import open_engine
from bot.views.document import RenderContext

UNLISTED_CLUSTERS = (
    "stored incidents belong to no listed cluster, so their alerts will not resolve and their buttons will not work; "
    "unless another bot watches it, list the cluster under the name that it had"
)


class ClusterFeed(NamedTuple):
    snapshot: Callable[[], Snapshot]
    want_usage: Callable[[Sequence[str] | None, float], None] = lambda namespaces, seconds: None
    want_past_use: WantPastUse | None = None  # without a Prometheus


class FleetMember(NamedTuple):
    """A cluster, and its records."""

    cluster: WatchedCluster
    database: Database


class Fleet:
    def __init__(
        self, settings: Settings, feeds: Mapping[str, ClusterFeed], clock: Callable[[], datetime] = wall_clock
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.turns = Turns()
        self.members: dict[str, FleetMember] = {}
        engine = open_engine(settings.database_url.get_secret_value())
        for entry in settings.cluster_entries:
            cluster = WatchedCluster(
                settings.for_cluster(entry),
                snapshot=feeds[entry.name].snapshot,
                want_usage=feeds[entry.name].want_usage,
                want_past_use=feeds[entry.name].want_past_use,
                clock=clock,
                recent=RecentDiagnoses(self._node_count),
                turns=self.turns,
                kubectl_context=entry.kubectl_context,
            )
            self.members[entry.name] = FleetMember(cluster, Database(engine, entry.name))
        # What is of no one cluster, such as the digest, is kept with this one's records. It need not be in view.
        self.first = self.members.get(settings.cluster_name) or next(iter(self.members.values()))

    @property
    def clusters(self) -> list[WatchedCluster]:
        return [member.cluster for member in self.members.values()]

    def _node_count(self) -> int:
        return sum(cluster.node_count for cluster in self.clusters)

    def context(self) -> RenderContext:
        """For what is said of no one cluster. It shows no name from any."""
        return replace(self.first.cluster.context(Audience(frozenset())), cluster="", kubectl_context="")

    def channels(self) -> list[str]:
        """Each channel that any cluster's alerts may go to, in one spelling."""
        by_id: dict[str, str] = {}
        for cluster in self.clusters:
            for channel in cluster.current().router.channels:
                by_id.setdefault(cluster.channel_ids.get(channel, channel), channel)
        return list(by_id.values())

    def digest_channels(self) -> list[str]:
        """A channel goes without a digest only if all of its namespaces, in every cluster, have turned that off."""
        routers = [cluster.current().router for cluster in self.clusters]
        wanted = []
        for channel in self.channels():
            wishes = {wish for router in routers for wish in router.digest_wishes(channel)}
            if wishes != {False}:
                wanted.append(channel)
        return wanted

    def learn_channels(self) -> None:
        """What one cluster's post has shown of a channel is true for all."""
        with self.first.database.reading() as records:
            channel_ids = records.channel_ids(*self.members)
        for cluster in self.clusters:
            cluster.channel_ids = channel_ids

    def close(self) -> None:
        self.first.database.close()


def unlisted_clusters(settings: Settings, database: Database) -> list[str]:
    """Those that have incidents on record. Without `clusters` they are other bots', which may share a database."""
    listed = {entry.name for entry in settings.clusters}
    return [name for name in database.clusters_with_incidents() if name not in listed] if listed else []

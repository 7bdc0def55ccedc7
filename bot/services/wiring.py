"""The services, put together. The running bot, the demo and the tests all drive this."""

from bot.chat import Chat
from bot.services.alerting.digest import Digests
from bot.services.alerting.retention import Retention
from bot.services.alerting.scan import Scanner
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.cluster import WatchedCluster
from bot.services.delivery.content import Composer
from bot.services.delivery.sender import Sender
from bot.services.interactions.commands import Interactions
from bot.services.metrics import Metrics
from bot.store.database import Database


class ClusterServices:
    def __init__(self, cluster: WatchedCluster, database: Database, chat: Chat) -> None:
        self.cluster = cluster
        self.database = database
        self.metrics = Metrics()
        self.scanner = Scanner(cluster, database, self.metrics)
        links = ThreadLinks(chat, cluster.settings.channel)
        self.digests = Digests(cluster, database, links)
        composer = Composer(cluster, database, digests=self.digests, links=links)
        self.sender = Sender(cluster, database, composer=composer, chat=chat, metrics=self.metrics)
        self.interactions = Interactions(cluster, database, digests=self.digests, links=links)
        self.retention = Retention(cluster, database)
        self.metrics.leader.set_function(lambda: self.leads)

    @property
    def leads(self) -> bool:
        return self.database.leads(self.cluster.clock())

    def keep_lease(self) -> bool:
        """Takes or renews the lease if it can, and returns whether this replica leads."""
        was_leader = self.leads
        is_leader = self.database.renew(self.cluster.clock(), reaches_cluster=self.cluster.snapshot().trusted)
        if not is_leader:
            self.metrics.stuck_pods.clear()  # a follower's last figures would only mislead
            self.metrics.outbox_depth.set(0)
            self.sender.results.flush()  # of what it posted while it still led
        elif not was_leader:
            self.learn_channels()
        return self.leads

    def learn_channels(self) -> None:
        with self.database.reading() as records:
            self.cluster.channel_ids = records.channel_ids()

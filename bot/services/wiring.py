"""The services, put together. The running bot, the demo and the tests all drive this."""

from collections.abc import Callable

from bot.chat import Chat, Directory
from bot.services.alerting.digest import Digests
from bot.services.alerting.retention import Retention
from bot.services.alerting.scan import Scanner
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.delivery.content import Composer
from bot.services.delivery.pacing import Pacing
from bot.services.delivery.sender import Sender
from bot.services.fleet import Fleet, FleetMember
from bot.services.incident_metric import IncidentMetric
from bot.services.interactions.commands import Interactions
from bot.services.metrics import ClusterMetrics, Metrics


class ClusterServices:
    """What is done for one cluster, under that cluster's own lease."""

    def __init__(self, member: FleetMember, fleet: Fleet, *, sender: Sender, metrics: ClusterMetrics) -> None:
        self.cluster, self.database = member
        self.metrics = metrics
        self.scanner = Scanner(self.cluster, self.database, metrics)
        self.sender = sender
        self.retention = Retention(self.cluster, self.database)
        self.incident_metric = IncidentMetric(self.cluster, self.database)
        self._fleet = fleet
        self._started = fleet.clock()
        metrics.registry.register(self.incident_metric)
        metrics.leader.set_function(lambda: self.leads)
        metrics.view_age.set_function(self._view_age)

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
            self._fleet.learn_channels()
            self.incident_metric.refresh()  # at once, since the last leader has stopped reporting it
        return self.leads

    def _view_age(self) -> float:
        snapshot = self.cluster.snapshot()
        if snapshot.trusted:
            return 0
        unreachable_since = snapshot.stale_since or self._started
        return abs(self.cluster.clock() - unreachable_since).total_seconds()


class Services:
    def __init__(self, fleet: Fleet, chat: Chat, directory: Directory) -> None:
        self.fleet = fleet
        self.metrics = Metrics(fleet.members, labelled=bool(fleet.settings.clusters))
        links = ThreadLinks(chat, fleet.settings.channel)
        self.digests = Digests(fleet, links)
        self.interactions = Interactions(fleet, directory, digests=self.digests, links=links)
        pacing = Pacing()
        self.clusters: dict[str, ClusterServices] = {}
        for name, member in fleet.members.items():
            metrics = self.metrics.of_cluster[name]
            composer = Composer(*member, digests=self.digests, links=links)
            sender = Sender(member, fleet, composer=composer, chat=chat, pacing=pacing, metrics=metrics)
            self.clusters[name] = ClusterServices(member, fleet, sender=sender, metrics=metrics)
        self.first = self.clusters[fleet.first.cluster.name]
        self._in_turn = list(self.clusters.values())

    def deliver(self, dispatch: Callable[[ClusterServices], int] = lambda each: each.sender.dispatch()) -> int:
        """Returns how many deliveries were started. A cluster that sent goes last, so that its storm starves none."""
        started = 0
        for services in list(self._in_turn):
            if services.leads and (count := dispatch(services)):
                started += count
                self._in_turn.remove(services)
                self._in_turn.append(services)
        return started

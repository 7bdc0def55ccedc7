"""The open incidents of one cluster as a metric, for a pager. A job reads the database, so that a scrape never does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bot.incidents.incident import Facts, Incident, Stage, Transition
from bot.incidents.mutes import Mute
from bot.incidents.notification import decide_notification
from bot.model.impact import IMPACT_LABELS
from bot.model.proposals import Actor
from bot.services.cluster import WatchedCluster
from bot.store.database import Database

MOST_SERIES = 500


class _IncidentLabels(NamedTuple):
    namespace: str
    workload: str
    cause: str
    impact: str
    actor: Actor


class _OpenIncidents(NamedTuple):
    lease_epoch: int  # under which they were read
    worst_first: list[_IncidentLabels]
    left_out: Counter[str]  # by impact


class IncidentMetric(Collector):
    """Only the holder of the lease reports it. While the database is away, that replica repeats what it last read."""

    def __init__(self, cluster: WatchedCluster, database: Database) -> None:
        self._cluster = cluster
        self._database = database
        self._last: _OpenIncidents | None = None

    def refresh(self) -> None:
        epoch = self._database.epoch
        if epoch is None:
            return
        with self._database.reading() as records:
            incidents = [incident for incident in records.incidents.active() if incident.stage == Stage.OPEN]
            mutes = records.mutes(self._cluster.clock())
        for mute in mutes:
            if mute.channel:
                mute.channel = self._cluster.current().router.spelling(mute.channel)

        # Among equals the oldest stay, since a series that made way for a newer one would look resolved.
        incidents.sort(key=lambda incident: (-incident.impact, incident.id))
        series = list(dict.fromkeys(_labels(incident) for incident in incidents if not _is_muted(incident, mutes)))
        left_out = Counter(labels.impact for labels in series[MOST_SERIES:])
        self._last = _OpenIncidents(epoch, series[:MOST_SERIES], left_out)

    def collect(self) -> Iterator[Metric]:
        last = self._last
        if last is None or last.lease_epoch != self._database.epoch:
            return
        meaning = "1 for each open incident that is not muted; the leader reports them."
        incidents = GaugeMetricFamily("why_pending_incident", meaning, labels=_IncidentLabels._fields)
        for labels in last.worst_first:
            incidents.add_metric(labels, 1)
        yield incidents

        meaning = f"Open incidents beyond the worst {MOST_SERIES}, which have no series of their own."
        left_out = GaugeMetricFamily("why_pending_incidents_left_out", meaning, labels=["impact"])
        for impact in IMPACT_LABELS.values():
            left_out.add_metric([impact], last.left_out[impact])
        yield left_out


def _is_muted(incident: Incident, mutes: Sequence[Mute]) -> bool:
    """Whether news of it would be kept from those who can act."""
    notification = decide_notification(incident, [Transition.RECOUNTED], mutes)
    if incident.is_stuck and incident.facts.root_cause:
        return not notification.tell_platform
    return notification.muted_until is not None


def _labels(incident: Incident) -> _IncidentLabels:
    return _IncidentLabels(
        namespace=incident.namespace,
        workload=incident.workload.label,
        cause=incident.facts.to_tell.cause.value,
        impact=IMPACT_LABELS[incident.impact],
        actor=_actor(incident.facts),
    )


def _actor(facts: Facts) -> Actor:
    if facts.root_cause:
        return "platform"
    advice = facts.to_tell.advice
    return advice[0].actor if advice and not facts.follows_change else "team"

"""One scan: moves every incident on, and queues what must be said, in one transaction."""

import logging
import weakref
from collections import Counter
from datetime import datetime, timedelta

from bot.commands.questions import with_unplaced_pods
from bot.diagnosis.diagnose import Diagnosis
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.incidents.incident import Incident, LogEntry, Stage, Transition
from bot.incidents.lifecycle import Observation, advance, begin
from bot.incidents.observation import aftermath, growth, observe
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.snapshot import Snapshot
from bot.model.text import say
from bot.model.workloads import Workload
from bot.services.alerting.notify import Notifier
from bot.services.cluster import ClusterView, WatchedCluster
from bot.services.metrics import Metrics
from bot.store.database import Database
from bot.store.records import Records

BLIND_AFTER = timedelta(minutes=5)
_LONGEST_REST = timedelta(minutes=1)  # reminders and ages move even when the cluster does not
_USAGE_SECONDS = 10
_GIVE_WAY_SECONDS = 20.0  # in all, so that a stream of commands cannot hold alerts back


class Scanner:
    def __init__(self, cluster: WatchedCluster, database: Database, metrics: Metrics) -> None:
        self._cluster, self._database, self._metrics, self._settings = cluster, database, metrics, cluster.settings
        self._started = cluster.clock()
        self._seen: object = None
        self._rest_until = self._started

    def scan(self) -> None:
        with self._metrics.scan_seconds.time():
            if namespaces := with_unplaced_pods(self._cluster.snapshot()):
                self._cluster.want_usage(namespaces, _USAGE_SECONDS)
            view, now = self._cluster.current(), self._cluster.clock()
            if not view.snapshot.trusted:
                self._seen = None
                self._report_blindness(view.snapshot, now)
                return
            with self._database.reading() as records:
                seen = (
                    weakref.ref(view.snapshot),
                    self._database.epoch,
                    [(mute.id, mute.until) for mute in records.mutes(now)],
                )
            if seen != self._seen or now >= self._rest_until:
                settled = self._scan(view, now)
                self._seen, self._rest_until = seen, now + _LONGEST_REST * settled

    def _scan(self, view: ClusterView, now: datetime) -> bool:
        """Returns whether no clock is about to run out."""
        stuck = view.stuck_workloads.worst_first(now)
        patience = _GIVE_WAY_SECONDS
        for each in stuck:
            patience -= self._cluster.give_way() if patience > 0 else 0
            self._diagnose(each)
        observations = {
            each.workload: observe(each, view.router, now) for each in stuck if not view.router.ignores(each)
        }
        self._count(view, observations)
        ignored = {each.workload for each in stuck} - observations.keys()
        with self._database.leading() as records:
            self._report_sight(records, now)
            incidents = {each.workload: each for each in records.incidents.active()}
            new = [begin(workload, seen) for workload, seen in observations.items() if workload not in incidents]
            records.add(*new)
            notifier = Notifier(records, view, self._settings, now)
            for incident in (*incidents.values(), *new):
                seen, known = observations.get(incident.workload), incident.facts.uids
                after = aftermath(
                    incident,
                    seen,
                    view.stuck_workloads,
                    ignored=incident.workload in ignored,
                    resumed=self._seen is None,
                )
                changes = advance(incident, seen, after, self._settings, now)
                if Transition.FORGOTTEN in changes:
                    records.remove(incident)
                elif incident.stage != Stage.WATCHING:
                    present = view.stuck_workloads.get(incident.workload)
                    if present and (Transition.OPENED in changes or incident.facts.uids != known):
                        records.incidents.report_pods(incident, present.pods)
                    if present and Transition.OPENED in changes:
                        _log_opening(records, incident, present, now)
                    else:
                        record_changes(records, incident, changes, now)
                    notifier.note(incident, changes)
            notifier.finish(first_scan=not records.state.scanned)
            records.state.scanned = True
        waiting = len(stuck) < len(view.stuck_workloads.workloads)
        return not waiting and all(
            each.stage == Stage.OPEN and not each.clear_since for each in (*incidents.values(), *new)
        )

    def _diagnose(self, stuck: StuckWorkload) -> None:
        """A bug in one diagnosis must not silence every alert."""
        try:
            _ = stuck.distinct
        except Exception:
            logging.getLogger(__name__).exception("a diagnosis failed", extra={"workload": "/".join(stuck.workload)})
            self._metrics.job_failures.labels("diagnose").inc()
            finding = Finding(Cause.UNKNOWN, say("The cause could not be worked out, through a bug in why-pending."))
            stuck.diagnoses = [Diagnosis(finding, stuck.pods, stuck.replicas.stuck)]

    def _count(self, view: ClusterView, observations: dict[Workload, Observation]) -> None:
        counts: Counter[Cause] = Counter()
        for stuck in filter(None, map(view.stuck_workloads.get, observations)):
            for each in stuck.diagnoses:
                counts[each.finding.cause] += each.size
        for cause in Cause:
            self._metrics.stuck_pods.labels(cause).set(counts[cause])

    def _report_blindness(self, snapshot: Snapshot, now: datetime) -> None:
        since = snapshot.stale_since or self._started
        if now - since >= BLIND_AFTER:
            with self._database.leading() as records:
                if records.state.blind_since is None:
                    records.state.blind_since = since
                    records.outbox.enqueue(
                        Message(
                            f"blind:{since.isoformat()}",
                            MessageKind.BLIND,
                            self._settings.channel,
                            now,
                            MessageSubject(self._settings.mention, start=since),
                        )
                    )

    def _report_sight(self, records: Records, now: datetime) -> None:
        if since := records.state.blind_since:
            records.state.blind_since = None
            records.outbox.enqueue(
                Message(
                    f"sight:{since.isoformat()}",
                    MessageKind.SIGHT,
                    self._settings.channel,
                    now,
                    MessageSubject(start=since, end=now),
                )
            )


def _log_opening(records: Records, incident: Incident, stuck: StuckWorkload, now: datetime) -> None:
    """Time is lost from when each pod stuck, not from when anyone was told."""
    records.add(
        *(
            LogEntry(
                incident.id, min(at, now), Transition.RECOUNTED if i else Transition.OPENED, incident.facts.cause, pods
            )
            for i, (at, pods) in enumerate(growth(incident, stuck))
        )
    )


def record_changes(records: Records, incident: Incident, changes: list[Transition], now: datetime) -> None:
    pods = 0 if incident.clear_since else incident.facts.replicas.stuck
    for change in changes:
        if change != Transition.REFRESHED:
            records.add(LogEntry(incident.id, now, change, incident.facts.cause, pods))

"""One scan: moves every incident on, and queues what must be said, in one transaction."""

import logging
import weakref
from collections import Counter
from datetime import datetime, timedelta

from bot.commands.questions import with_unplaced_pods
from bot.diagnosis.diagnose import Diagnosed
from bot.diagnosis.stuck_workloads import Stuck
from bot.incidents.incident import Change, Incident, LogEntry, Stage
from bot.incidents.lifecycle import Sighting, advance, begin
from bot.incidents.observation import aftermath, growth, sighting
from bot.incidents.outbox import Kind, Message, Subject
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.snapshot import Snapshot
from bot.model.text import say
from bot.model.workloads import Workload
from bot.services.alerting.notify import Announcer
from bot.services.cluster import Lookout, Sight
from bot.services.metrics import Metrics
from bot.store.database import Database
from bot.store.records import Records

BLIND_AFTER = timedelta(minutes=5)
_LONGEST_REST = timedelta(minutes=1)  # reminders and ages move even when the cluster does not
_USAGE_SECONDS = 10
_GIVE_WAY_SECONDS = 20.0  # in all, so that a stream of commands cannot hold alerts back


class Scanner:
    def __init__(self, lookout: Lookout, database: Database, metrics: Metrics) -> None:
        self._lookout, self._database, self._metrics, self._settings = lookout, database, metrics, lookout.settings
        self._started = lookout.clock()
        self._seen: object = None
        self._rest_until = self._started

    def scan(self) -> None:
        with self._metrics.scan_seconds.time():
            if namespaces := with_unplaced_pods(self._lookout.snapshot()):
                self._lookout.want_usage(namespaces, _USAGE_SECONDS)
            sight, now = self._lookout.look(), self._lookout.clock()
            if not sight.snapshot.trusted:
                self._seen = None
                self._report_blindness(sight.snapshot, now)
                return
            with self._database.reading() as records:
                seen = (
                    weakref.ref(sight.snapshot),
                    self._database.epoch,
                    [(mute.id, mute.until) for mute in records.mutes(now)],
                )
            if seen != self._seen or now >= self._rest_until:
                settled = self._scan(sight, now)
                self._seen, self._rest_until = seen, now + _LONGEST_REST * settled

    def _scan(self, sight: Sight, now: datetime) -> bool:
        """Returns whether no clock is about to run out."""
        stuck = sight.survey.stuck(now)
        patience = _GIVE_WAY_SECONDS
        for each in stuck:
            patience -= self._lookout.give_way() if patience > 0 else 0
            self._diagnose(each)
        sightings = {
            each.workload: sighting(each, sight.router, now) for each in stuck if not sight.router.ignores(each)
        }
        self._count(sight, sightings)
        ignored = {each.workload for each in stuck} - sightings.keys()
        with self._database.leading() as records:
            self._report_sight(records, now)
            incidents = {each.workload: each for each in records.incidents.active()}
            new = [begin(workload, seen) for workload, seen in sightings.items() if workload not in incidents]
            records.add(*new)
            announcer = Announcer(records, sight, self._settings, now)
            for incident in (*incidents.values(), *new):
                seen, known = sightings.get(incident.workload), incident.facts.uids
                after = aftermath(
                    incident, seen, sight.survey, ignored=incident.workload in ignored, resumed=self._seen is None
                )
                changes = advance(incident, seen, after, self._settings, now)
                if Change.FORGOTTEN in changes:
                    records.remove(incident)
                elif incident.stage != Stage.WATCHING:
                    present = sight.survey.get(incident.workload)
                    if present and (Change.OPENED in changes or incident.facts.uids != known):
                        records.incidents.report_pods(incident, present.pods)
                    if present and Change.OPENED in changes:
                        _log_opening(records, incident, present, now)
                    else:
                        log(records, incident, changes, now)
                    announcer.note(incident, changes)
            announcer.finish(first_scan=not records.state.scanned)
            records.state.scanned = True
        waiting = len(stuck) < len(sight.survey.workloads)
        return not waiting and all(
            each.stage == Stage.OPEN and not each.clear_since for each in (*incidents.values(), *new)
        )

    def _diagnose(self, stuck: Stuck) -> None:
        """A bug in one diagnosis must not silence every alert."""
        try:
            _ = stuck.distinct
        except Exception:
            logging.getLogger(__name__).exception("a diagnosis failed", extra={"workload": "/".join(stuck.workload)})
            self._metrics.job_failures.labels("diagnose").inc()
            finding = Finding(Cause.UNKNOWN, say("The cause could not be worked out, through a bug in why-pending."))
            stuck.diagnoses = [Diagnosed(finding, stuck.pods, stuck.standing.stuck)]

    def _count(self, sight: Sight, sightings: dict[Workload, Sighting]) -> None:
        counts: Counter[Cause] = Counter()
        for stuck in filter(None, map(sight.survey.get, sightings)):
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
                            Kind.BLIND,
                            self._settings.channel,
                            now,
                            Subject(self._settings.mention, start=since),
                        )
                    )

    def _report_sight(self, records: Records, now: datetime) -> None:
        if since := records.state.blind_since:
            records.state.blind_since = None
            records.outbox.enqueue(
                Message(
                    f"sight:{since.isoformat()}", Kind.SIGHT, self._settings.channel, now, Subject(start=since, end=now)
                )
            )


def _log_opening(records: Records, incident: Incident, stuck: Stuck, now: datetime) -> None:
    """Time is lost from when each pod stuck, not from when anyone was told."""
    records.add(
        *(
            LogEntry(incident.id, min(at, now), Change.RECOUNTED if i else Change.OPENED, incident.facts.cause, pods)
            for i, (at, pods) in enumerate(growth(incident, stuck))
        )
    )


def log(records: Records, incident: Incident, changes: list[Change], now: datetime) -> None:
    pods = 0 if incident.clear_since else incident.facts.standing.stuck
    for change in changes:
        if change != Change.REFRESHED:
            records.add(LogEntry(incident.id, now, change, incident.facts.cause, pods))

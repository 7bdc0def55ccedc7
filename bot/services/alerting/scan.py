"""One scan: moves the incidents on, and queues what must be said, in one transaction for each of its rounds."""

import logging
import time
import weakref
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.diagnosis.states.not_created import namespaces_to_size
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.incidents.causes_so_far import time_in_state
from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.lifecycle import Observation, advance, begin
from bot.incidents.observation import aftermath, observe, observe_since_starting, with_earlier_fixes
from bot.model.causes import Cause
from bot.model.errors import StoreError
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload
from bot.reports.past_use import for_stuck
from bot.services.alerting.agenda import Agenda
from bot.services.alerting.incident_log import record_changes, record_opening
from bot.services.alerting.notify import Notifier
from bot.services.alerting.qualified_kinds import qualify_stored_kinds
from bot.services.alerting.reachability import REPORT_UNREACHABLE_AFTER, report_reachable, report_unreachable
from bot.services.cluster import ClusterView, WatchedCluster
from bot.services.metrics import ClusterMetrics
from bot.store.database import Database
from bot.store.engine import translated
from bot.store.records import Records

log = logging.getLogger(__name__)

_LONGEST_REST = timedelta(minutes=1)  # reminders and ages move even when the cluster does not
_USAGE_SECONDS = 10
_PEAKS_SECONDS = 2


class _ScanInputs(NamedTuple):
    """All that a scan depends on but the time. While these stay the same, a scan may be skipped."""

    snapshot: weakref.ref[Snapshot]  # weak, so that an old Snapshot can be freed
    lease_epoch: int | None
    mutes: list[tuple[int, datetime]]


class _Round(NamedTuple):
    """What one round of a scan found in the cluster, before it opens its transaction."""

    view: ClusterView
    now: datetime
    observations: Mapping[Workload, Observation]
    watched: Set[Workload]  # all that is stuck and not ignored; what has no observation waits for a later round
    ignored: Set[Workload]
    resumed: bool  # nothing was watching just before: the bot has started, or the cluster was unreachable


class Scanner:
    def __init__(self, cluster: WatchedCluster, database: Database, metrics: ClusterMetrics) -> None:
        self._cluster = cluster
        self._database = database
        self._metrics = metrics
        self._settings = cluster.settings
        self._started = cluster.clock()
        self._last_inputs: _ScanInputs | None = None
        self._resting_since: datetime | None = None
        self._agenda = Agenda()
        self._stepped_at = time.monotonic()

    def progressed_at(self) -> float:
        """By the monotonic clock. A scan that makes progress is not hung, however long it takes."""
        return self._stepped_at

    def scan(self) -> None:
        with self._metrics.scan_seconds.time():
            while self._run_round():
                pass

    def _run_round(self) -> bool:
        """Returns whether another should follow at once."""
        if namespaces := namespaces_to_size(self._cluster.snapshot()):
            self._cluster.want_usage(namespaces, _USAGE_SECONDS)
        self._want_peaks()
        view = self._cluster.current()
        now = self._cluster.clock()
        if not view.snapshot.trusted:
            self._last_inputs, self._agenda = None, Agenda()
            self._report_if_long_unreachable(view.snapshot, now)
            return False
        inputs = self._inputs(view.snapshot, now)
        if inputs == self._last_inputs and self._resting_since and abs(now - self._resting_since) < _LONGEST_REST:
            return False

        self._resting_since = None
        try:
            with self._cluster.turns.scanning():
                found = self._observe(view, now)
            may_rest = self._record(found)
        except Exception:  # nothing of the round was written, so the worst must come first again
            self._agenda = Agenda()
            raise
        self._last_inputs = inputs
        has_backlog = self._agenda.has_backlog(now)
        if may_rest and not has_backlog:
            self._resting_since = now
        return has_backlog

    def _want_peaks(self) -> None:
        want = self._cluster.want_past_use
        if want and self._cluster.snapshot().trusted:
            stuck = self._cluster.current().stuck_workloads
            want(for_stuck(stuck.worst_first(self._cluster.clock()), stuck.workload_pods), _PEAKS_SECONDS)

    def _report_if_long_unreachable(self, snapshot: Snapshot, now: datetime) -> None:
        since = snapshot.stale_since or self._started
        if abs(now - since) >= REPORT_UNREACHABLE_AFTER:
            with self._database.leading() as records:
                report_unreachable(records, self._settings, since=since, now=now)

    def _inputs(self, snapshot: Snapshot, now: datetime) -> _ScanInputs:
        with self._database.reading() as records:
            mutes = [(mute.id, mute.until) for mute in records.mutes(now)]
        return _ScanInputs(weakref.ref(snapshot), self._database.epoch, mutes)

    def _step(self) -> None:
        self._stepped_at = time.monotonic()
        self._cluster.turns.give_way()

    @contextmanager
    def _by_itself(self, workload: Workload) -> Iterator[None]:
        """A bug that one workload meets must not silence every alert."""
        try:
            with translated():
                yield
        except StoreError:
            raise
        except Exception:
            log.exception(
                "a scan left out a workload", extra={"cluster": self._cluster.name, "workload": "/".join(workload)}
            )
            self._metrics.job_failures.labels("diagnose").inc()

    def _observe(self, view: ClusterView, now: datetime) -> _Round:
        """Also sets the metric of stuck pods, which leaves out what is ignored."""
        router = view.router
        stuck_now = view.stuck_workloads.worst_first(now)
        ignored = {stuck.workload for stuck in stuck_now if router.ignores(stuck)}
        watched = [stuck for stuck in stuck_now if stuck.workload not in ignored]

        def due_at(stuck: StuckWorkload) -> datetime:
            return min(stuck.since or now, now) + router.destination(stuck).stuck_after

        resumed = not self._agenda.has_caught_up
        diagnosed = self._agenda.next_round(watched, now, due_at=due_at, on_step=self._step)
        observations = {}
        for workload, (stuck, root_cause, is_kept) in diagnosed.items():
            self._step()
            with self._by_itself(workload):
                observations[workload] = observe(stuck, root_cause, router, now)
                if is_kept:
                    self._cluster.recent.keep(stuck, stuck.diagnoses)
            if stuck.met_bug:
                self._metrics.job_failures.labels("diagnose").inc()
        pods_by_cause = self._agenda.pods_by_cause
        for cause in Cause:
            self._metrics.stuck_pods.labels(cause).set(pods_by_cause[cause])
        watched_workloads = {stuck.workload for stuck in watched}
        return _Round(view, now, observations, watched=watched_workloads, ignored=ignored, resumed=resumed)

    def _record(self, found: _Round) -> bool:
        """Returns whether the scanner may rest, which it may not while an alert could open or resolve at any moment."""
        stuck_workloads = found.view.stuck_workloads
        with self._database.leading() as records:
            report_reachable(records, self._settings, found.now)
            if self._last_inputs is None:
                qualify_stored_kinds(records, stuck_workloads, found.now)
            incidents = _incidents_to_move_on(records, found)
            notifier = Notifier(records, found.view, self._settings, incidents, now=found.now)
            for incident in incidents:
                self._stepped_at = time.monotonic()
                with self._by_itself(incident.workload):
                    changes = self._advance(records, incident, found)
                    if incident.stage != Stage.WATCHING:
                        notifier.note(incident, changes)
            notifier.finish(first_scan=not records.state.scanned)
            records.state.scanned = records.state.scanned or self._agenda.has_caught_up
            showing_fix = notifier.showing_own_fix()
            self._database.outlast(records, self._cluster.clock())

        for incident in incidents:
            if seen := found.observations.get(incident.workload):
                shows_fix = incident in showing_fix if incident.announced else None
                due_at = incident.clock + seen.stuck_after
                self._agenda.note_incident(incident.workload, due_at=due_at, shows_fix=shows_fix)
        # Of those that are neither diagnosed nor ignored, some are stuck only once a grace period ends.
        has_covered_all = len(found.observations) + len(found.ignored) == len(stuck_workloads.workloads)
        return has_covered_all and all(_has_settled(incident, found) for incident in incidents)

    def _advance(self, records: Records, incident: Incident, found: _Round) -> list[Transition]:
        """Moves one incident on, and records what changed."""
        stuck_workloads, workload = found.view.stuck_workloads, incident.workload
        seen = found.observations.get(workload)
        if seen:
            seen = with_earlier_fixes(seen, incident.facts)
        elif workload not in found.ignored:
            seen = observe_since_starting(incident, stuck_workloads, found.view.router, found.now)
        uids_before = incident.facts.uids
        after = aftermath(incident, seen, stuck_workloads, ignored=workload in found.ignored, resumed=found.resumed)
        changes = advance(incident, seen, after, settings=self._settings, now=found.now)
        if Transition.FORGOTTEN in changes:
            records.remove(incident)
        if incident.stage == Stage.WATCHING:
            return changes

        stuck = stuck_workloads.get(workload)
        if stuck and Transition.OPENED in changes:
            records.incidents.report_pods(incident, stuck.pods)
            record_opening(records, incident, stuck, now=found.now)
            return changes
        if stuck and incident.facts.uids != uids_before:
            records.incidents.report_pods(incident, stuck.pods)
        record_changes(records, incident, changes, now=found.now)
        return changes


def _has_settled(incident: Incident, found: _Round) -> bool:
    """Not while a new trouble has yet to last long enough to be news."""
    seen = found.observations.get(incident.workload)
    return incident.is_stuck and seen is not None and time_in_state(incident, found.now) >= seen.stuck_after


def _incidents_to_move_on(records: Records, found: _Round) -> list[Incident]:
    """Those of this round's workloads, new ones too, and those of workloads that are no longer stuck."""
    active = records.incidents.active_ids()
    in_round = [active[each] for each in active if each in found.observations or each not in found.watched]
    new = [begin(workload, seen) for workload, seen in found.observations.items() if workload not in active]
    records.add(*new)
    return [*records.incidents.with_ids(in_round), *new]

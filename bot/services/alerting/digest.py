"""Queues one digest for each local date and channel, and gathers what a digest shows."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from bot.incidents.digest import DAY, WEEK, Day, latest_due, review
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model import kinds
from bot.model.audience import Audience
from bot.reports import disruptions
from bot.reports.headroom import headroom, pool_loads
from bot.reports.node_columns import NodeColumns
from bot.services.alerting.mutes import visible_mutes
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.cluster import WatchedCluster
from bot.store.database import Database
from bot.store.incidents import Outline
from bot.store.records import Records
from bot.views.document import Context, Page, RenderContext
from bot.views.finding import caveats
from bot.views.messages import digest as digest_view

_WAIT_FOR_VIEW = timedelta(minutes=5)
_ROUTES_UNKNOWN = (
    "⚠️ The cluster's namespaces are not in view, so new alerts go to the default channel, "
    "and a team's digest has only what was routed to it before."
)


class Digests:
    def __init__(self, cluster: WatchedCluster, database: Database, links: ThreadLinks) -> None:
        self._links = links
        self._cluster = cluster
        self._database = database
        self._settings = cluster.settings
        self._started = cluster.clock()
        self._handled_date: date | None = None  # spares the database until the next date is due

    def queue_if_due(self) -> None:
        """Asked often, rather than fired once, so that neither a restart nor a change of leader can miss one."""
        if self._settings.digest_at is None:
            return
        now = self._cluster.clock()
        day, due_at = latest_due(now, self._settings.digest_at, self._settings.timezone)
        if day == self._handled_date:
            return
        view = self._cluster.current()
        if not view.snapshot.loaded and now - self._started < _WAIT_FOR_VIEW:
            return
        with self._database.leading() as records:
            state = records.state
            is_queued = state.digest_date is not None and day <= state.digest_date
            if not is_queued and due_at > state.created_at:  # none is sent for the time before the first start
                _enqueue(records, view.router.channels, day=day, now=now)
        self._handled_date = day

    def page(self, channel: str, start: datetime, end: datetime, context: RenderContext) -> Page:
        audience = context.audience
        snapshot = self._cluster.snapshot()
        with self._database.reading() as records:
            day = _review(records, channel, audience, start=start, end=end, zone=self._settings.timezone)
            outlines = [Outline(each.id, each.workload, each.facts.found_root_cause) for each in day.still_stuck]
            threads = self._links.by_incident(records, channel, outlines, active_since=start)
            recorded = records.disruptions(start)
            mutes = visible_mutes(records.mutes(context.now), channel, audience)
        disrupted = disruptions.by_reason(disruptions.disruptions(snapshot, "", audience, start, recorded))
        room = None
        loads = []
        if snapshot.knows(kinds.NODE) and snapshot.knows(kinds.POD):
            loads = pool_loads(snapshot)
            if not loads:
                room = headroom(snapshot, NodeColumns(snapshot, snapshot.nodes))
        around = digest_view.Surroundings(threads, room, pool_loads=loads, disruptions=disrupted, mutes=mutes)
        page = digest_view.page(day, around, self._settings.timezone, context)
        if not self._cluster.current().router.knows_routes:
            page.parts.insert(1, Context(_ROUTES_UNKNOWN))
        page.footer += caveats(snapshot, context)
        return page


def _enqueue(records: Records, channels: Sequence[str], *, day: date, now: datetime) -> None:
    """A digest covers the time since the last that its channel got, up to a week."""
    for channel in channels:
        start = records.state.digested_until or now - DAY
        for missed in records.outbox.undelivered_in(channel):
            if missed.kind == MessageKind.DIGEST and not missed.ts:
                start = min(start, missed.subject.start or start)
                missed.give_up()
        subject = MessageSubject(start=max(start, now - WEEK), end=now)
        digest = Message(
            key=f"digest:{day}:{channel}", kind=MessageKind.DIGEST, channel=channel, created_at=now, subject=subject
        )
        records.outbox.enqueue(digest)
    records.state.digest_date = day
    records.state.digested_until = now


def _review(
    records: Records, channel: str, audience: Audience, *, start: datetime, end: datetime, zone: ZoneInfo
) -> Day:
    """Counts only the incidents that the channel may see."""
    previous_start = start - (end - start)
    incidents = []
    for incident in records.incidents.open_since(min(end - WEEK, previous_start)):
        if audience.owns(incident.workload) or incident.channel == channel:
            incidents.append(incident)
    incident_ids = {incident.id for incident in incidents}
    log = [entry for entry in records.incidents.log_since(previous_start) if entry.incident_id in incident_ids]
    return review(incidents, log, _unreachable_periods(records, start, end), start=start, end=end, zone=zone)


def _unreachable_periods(records: Records, start: datetime, end: datetime) -> list[tuple[datetime, datetime]]:
    """Each message that said that the cluster was reachable again is the record of one such period."""
    periods = []
    for message in records.outbox.made_since(MessageKind.CLUSTER_REACHABLE, start):
        if message.subject.start and message.subject.end:
            periods.append((message.subject.start, message.subject.end))
    if records.state.unreachable_since:
        periods.append((records.state.unreachable_since, end))
    return periods

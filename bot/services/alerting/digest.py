"""Queues one digest for each local date and channel, for all clusters together, and gathers what a digest shows."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from bot.incidents.digest import DAY, WEEK, Day, latest_due, review
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model import kinds
from bot.model.audience import EVERYONE, Audience
from bot.model.text import say
from bot.reports import disruptions
from bot.reports.headroom import PoolLoad, headroom, pool_loads
from bot.reports.node_columns import NodeColumns
from bot.reports.pools import pools_in_use
from bot.reports.what_if.weak_spots import WeakSpot, weak_spot
from bot.services.alerting.mutes import visible_mutes
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.cluster import ClusterView, WatchedCluster
from bot.services.fleet import Fleet
from bot.services.requester import Requester
from bot.store.incidents import Outline
from bot.store.records import Records
from bot.store.tables import ClusterState
from bot.views.document import Page, Part, RenderContext
from bot.views.failures import contained
from bot.views.finding import caveats
from bot.views.messages import digest as digest_view
from bot.views.messages.digest import ClusterDay
from bot.views.messages.wording import in_cluster

_WAIT_FOR_VIEW = timedelta(minutes=5)
_WAIT_FOR_OTHER_VIEWS = timedelta(seconds=30)  # time enough to load, but not to wait for a cluster that is away
_WEAK_SPOT_HOLDS = timedelta(minutes=10)
_NOT_IN_VIEW = "⚠️ The cluster is not in view, so this has only what is on record from before."
_ROUTES_UNKNOWN = (
    "⚠️ The cluster's namespaces are not in view, so new alerts go to the default channel, "
    "and a team's digest has only what was routed to it before."
)


class Digests:
    def __init__(self, fleet: Fleet, links: ThreadLinks) -> None:
        self._links = links
        self._fleet = fleet
        self._settings = fleet.settings
        self._started = fleet.clock()
        self._handled_date: date | None = None  # spares the database until the next date is due
        self._weak_spots: dict[tuple[str, Audience], tuple[datetime, WeakSpot | None]] = {}

    def queue_if_due(self) -> None:
        """Asked often, rather than fired once, so that neither a restart nor a change of leader can miss one."""
        if self._settings.digest_at is None:
            return
        now = self._fleet.clock()
        day, due_at = latest_due(now, self._settings.digest_at, self._settings.timezone)
        if day == self._handled_date or self._waits_for_view(now):
            return
        channels = self._fleet.digest_channels()
        with self._fleet.first.database.leading() as records:
            states = records.states_of(self._fleet.members)  # another cluster may have come first until today
            is_queued = any(_has_digested(state, day, due_at) for state in states)
            if not is_queued and due_at > min(state.created_at for state in states):  # none for before the first start
                since = max(filter(None, (state.digested_until for state in states)), default=now - DAY)
                _enqueue(records, channels, day=day, since=since, now=now)
        self._handled_date = day

    def _waits_for_view(self, now: datetime) -> bool:
        loaded = [cluster.snapshot().loaded for cluster in self._fleet.clusters]
        patience = _WAIT_FOR_OTHER_VIEWS if any(loaded) else _WAIT_FOR_VIEW
        return not all(loaded) and abs(now - self._started) < patience

    def daily_page(self, message: Message) -> tuple[Page, RenderContext] | None:
        """It covers each cluster that has a route to the channel. None for a team that has no news.

        The default channel gets one every day, so that somebody would miss the bot.
        """
        readers = []
        failures: list[Part] = []
        for cluster in self._fleet.clusters:
            with contained("A cluster", failures):  # its name may be none of this channel's business
                router = cluster.current().router
                channel = router.spelling(message.channel)
                if audience := router.audience(channel):
                    channels = {} if audience == EVERYONE else {channel: audience}
                    readers.append(Requester("", channels, cluster.context(audience)))
        now = self._fleet.clock()
        end = message.subject.end or now
        days = self._days(readers, failures, start=message.subject.start or now, end=end)
        is_default = any(reader.is_platform for reader in readers)
        if is_default or failures or any(day.has_news for day in days):
            return self._page(days, failures, end)
        return None

    def page(self, readers: Sequence[Requester], start: datetime, end: datetime) -> tuple[Page, RenderContext]:
        """There is a reader for each cluster that it covers."""
        failures: list[Part] = []
        return self._page(self._days(readers, failures, start=start, end=end), failures, end)

    def _page(self, days: Sequence[ClusterDay], failures: list[Part], end: datetime) -> tuple[Page, RenderContext]:
        page = digest_view.page(days, end, self._settings.timezone)
        page.footer += failures
        return page, days[0].context if len(days) == 1 else self._fleet.context()

    def _days(
        self, readers: Sequence[Requester], failures: list[Part], *, start: datetime, end: datetime
    ) -> list[ClusterDay]:
        days = []
        for reader in readers:
            with contained(say("What was stuck{where}", where=in_cluster(reader.context)), failures):
                days.append(self._day(reader, start, end))
        return days

    def _day(self, reader: Requester, start: datetime, end: datetime) -> ClusterDay:
        context = reader.context
        cluster, database = self._fleet.members[context.cluster]
        view = cluster.current()
        snapshot = view.snapshot
        with database.reading() as records:
            day = _review(records, reader, start=start, end=end, zone=self._settings.timezone)
            outlines = [Outline(each.id, each.workload, each.facts.root_cause) for each in day.still_stuck]
            threads = self._links.by_incident(records, reader.channels, outlines, active_since=start)
            recorded = records.disruptions(start)
            mutes = visible_mutes(records, reader)
        failures: list[Part] = []
        disrupted: Mapping[str, int] = {}
        with contained("The disruptions", failures):
            disrupted = disruptions.by_reason(disruptions.disruptions(snapshot, "", context.audience, start, recorded))
        room = None
        loads: list[PoolLoad] = []
        if snapshot.knows(kinds.NODE) and snapshot.knows(kinds.POD):
            with contained("The headroom", failures):
                if of_all := pool_loads(snapshot):
                    used = pools_in_use(view.stuck_workloads, context.audience)
                    loads = [load for load in of_all if used is None or load.pool in used.names]
                else:
                    room = headroom(snapshot, NodeColumns(snapshot, snapshot.nodes))
        spot = None
        if snapshot.loaded:
            with contained("A weak spot", failures):
                spot = self._weak_spot(cluster, view, context)
        around = digest_view.Surroundings(
            threads,
            room,
            pool_loads=loads,
            disruptions=disrupted,
            mutes=mutes,
            warnings=_warnings(view),
            caveats=caveats(snapshot, context),
            weak_spot=spot,
            failures=failures,
        )
        return ClusterDay(day, around, context)

    def _weak_spot(self, cluster: WatchedCluster, view: ClusterView, context: RenderContext) -> WeakSpot | None:
        """Where answers may borrow a diagnosis because the cluster is large, this is kept for a while too."""
        key = cluster.name, context.audience
        kept = {key: each for key, each in self._weak_spots.items() if abs(context.now - each[0]) < _WEAK_SPOT_HOLDS}
        if key not in kept or not cluster.recent.lends:
            kept[key] = context.now, weak_spot(view.stuck_workloads.workload_pods, context.audience)
        self._weak_spots = kept
        return kept[key][1]


def _has_digested(state: ClusterState, day: date, due_at: datetime) -> bool:
    if state.digest_date:
        return day <= state.digest_date
    return state.digested_until is not None and due_at <= state.digested_until  # as after the clock has gone back


def _warnings(view: ClusterView) -> list[str]:
    if not view.snapshot.loaded:
        return [_NOT_IN_VIEW]
    return [] if view.router.knows_routes else [_ROUTES_UNKNOWN]


def _enqueue(records: Records, channels: Sequence[str], *, day: date, since: datetime, now: datetime) -> None:
    """A digest covers the time since the last that its channel got, up to a week."""
    for channel in channels:
        start = since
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


def _review(records: Records, reader: Requester, *, start: datetime, end: datetime, zone: ZoneInfo) -> Day:
    """Counts only the incidents that the reader may see."""
    previous_start = start - (end - start)
    incidents = []
    for incident in records.incidents.open_since(min(end - WEEK, previous_start)):
        if reader.context.audience.owns(incident.workload) or incident.channel in reader.channels:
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

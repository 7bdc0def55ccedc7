"""Queues one digest for each local date and channel, and gathers what a digest shows."""

from datetime import date, datetime, timedelta

from bot.incidents.digest import DAY, WEEK, latest_due, review
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model import kinds
from bot.reports import disruptions
from bot.reports.headroom import headroom
from bot.services.alerting.mutes import visible
from bot.services.cluster import WatchedCluster
from bot.store.database import Database
from bot.views.document import Page, RenderContext
from bot.views.finding import caveats
from bot.views.messages import digest as view

_WAIT_FOR_VIEW = timedelta(minutes=5)


class Digests:
    def __init__(self, cluster: WatchedCluster, database: Database) -> None:
        self._cluster, self._database, self._settings = cluster, database, cluster.settings
        self._started = cluster.clock()
        self._settled: date | None = None

    def queue_if_due(self) -> None:
        """Asked often, rather than fired once, so that neither a restart nor a change of leader can miss one."""
        settings, now = self._settings, self._cluster.clock()
        if settings.digest_at is None:
            return
        day, moment = latest_due(now, settings.digest_at, settings.timezone)
        if day == self._settled:
            return
        view = self._cluster.current()
        if not view.snapshot.loaded and now - self._started < _WAIT_FOR_VIEW:
            return
        with self._database.leading() as records:
            state = records.state
            if moment > state.created_at and (state.digest_date is None or day > state.digest_date):
                subject = MessageSubject(start=max(state.digested_until or now - DAY, now - WEEK), end=now)
                for channel in view.router.channels:
                    records.outbox.enqueue(
                        Message(f"digest:{day}:{channel}", MessageKind.DIGEST, channel, now, subject)
                    )
                state.digest_date, state.digested_until = day, now
        self._settled = day

    def page(self, channel: str, start: datetime, end: datetime, context: RenderContext) -> Page:
        audience, snapshot = context.audience, self._cluster.snapshot()
        reach = min(end - WEEK, start - (end - start))
        with self._database.reading() as records:
            incidents = [
                each
                for each in records.incidents.open_since(reach)
                if audience.owns(each.workload) or each.channel == channel
            ]
            log = records.incidents.log_since(start - (end - start))
            recorded, mutes = records.disruptions(start), records.mutes(context.now)
            regained = (each.subject for each in records.outbox.made_since(MessageKind.SIGHT, start))
            blind = [(each.start, each.end) for each in regained if each.start and each.end]
            blind += [(since, end)] if (since := records.state.blind_since) else []
        ours = {each.id for each in incidents}
        day = review(incidents[::-1], [entry for entry in log if entry.incident_id in ours], blind, start, end)
        disrupted = disruptions.by_reason(disruptions.disruptions(snapshot, "", audience, start, recorded))
        room = headroom(snapshot, snapshot.nodes) if snapshot.knows(kinds.NODE) and snapshot.knows(kinds.POD) else None
        page = view.page(day, room, disrupted, visible(mutes, channel, audience), self._settings.timezone, context)
        page.footer += caveats(snapshot, context)
        return page

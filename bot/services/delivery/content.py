"""Makes the page for an outbox row, from the present state of its subject."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.audience import Audience
from bot.model.findings import RootCause
from bot.services.alerting.digest import Digests
from bot.services.alerting.thread_links import ThreadLinks
from bot.services.cluster import WatchedCluster
from bot.services.delivery import broken_channels
from bot.store.database import Database
from bot.store.outbox import Outbox
from bot.views.document import Page, Part, RenderContext
from bot.views.failures import contained
from bot.views.messages import alert, alert_group, ask, notices

_MOST_RESOLVED_READ = 20
_GROWING = (MessageKind.ALERT_GROUP, MessageKind.ASK)
_EVER = datetime.fromtimestamp(0, UTC)


class Composer:
    def __init__(self, cluster: WatchedCluster, database: Database, *, digests: Digests, links: ThreadLinks) -> None:
        self._links = links
        self._cluster = cluster
        self._database = database
        self._digests = digests

    def compose(self, message: Message) -> tuple[Page, RenderContext] | None:
        """None if there is no longer anything to say."""
        if message.kind == MessageKind.DIGEST:
            return self._digests.daily_page(message)
        with self._database.reading() as records:
            incidents = _to_show(records.outbox, message)
        subject = message.subject
        if message.delivered and not message.ts:  # it is being posted afresh, which should not ping again
            subject = replace(subject, mention="")
        failures: list[Part] = []
        with contained("The rest of this message", failures):
            context = self._context(message.channel, incidents)
            page = self._page(message, subject, incidents, context)
            return (page, context) if page else None

        context = self._cluster.context(Audience(frozenset()))
        if not incidents:
            return Page("A notice could not be shown", failures), context
        own = [incident for incident in incidents if message.concerns(incident)]
        page = alert.names_only(own or incidents, subject.mention, context)
        page.footer += failures
        return page, context

    def _context(self, channel: str, incidents: Sequence[Incident]) -> RenderContext:
        """A channel may always see what was routed to it, even once the namespace is gone."""
        audience = self._cluster.current().router.audience(channel) or Audience(frozenset())
        namespaces = [incident.namespace for incident in incidents]
        return self._cluster.context(audience.including(*namespaces))

    def _page(
        self, message: Message, subject: MessageSubject, incidents: Sequence[Incident], context: RenderContext
    ) -> Page | None:
        start = subject.start or context.now
        end = subject.end or context.now
        match message.kind:
            case MessageKind.ALERT | MessageKind.ALERT_GROUP:
                return self._alert_page(message, incidents, self._addressee(message, subject, incidents), context)
            case MessageKind.ASK if incidents:
                url = self._link_to_alert(ask.lead(message, incidents))
                return ask.ask(message, subject.mention, incidents, alert_url=url, context=context)
            case MessageKind.REPLY:
                return _reply_page(subject, incidents, context)
            case MessageKind.CLUSTER_UNREACHABLE:
                return notices.cluster_unreachable(start, subject.mention, context)
            case MessageKind.CLUSTER_REACHABLE:
                return notices.cluster_reachable(start, end, context)
            case MessageKind.BROKEN_CHANNEL:
                return self._broken_channel_page(message, context)
        return None

    def _alert_page(
        self, message: Message, incidents: Sequence[Incident], to: alert.Addressee, context: RenderContext
    ) -> Page | None:
        if not incidents:  # they have all been routed elsewhere
            return alert.moved() if message.ts else None
        if message.kind == MessageKind.ALERT:
            return alert.alert(incidents[0], to, context)
        with self._database.reading() as records:
            size = max(len(incidents), records.outbox.subject_count(message))
        return alert_group.alert_group(message, incidents, to, context, size=size)

    def _broken_channel_page(self, notice: Message, context: RenderContext) -> Page | None:
        with self._database.reading() as records:
            untold = broken_channels.untold(records.outbox, notice.subject.channel)
        if untold is not None:
            return notices.broken_channel(notice.subject, untold, context)
        return notices.channel_was_broken(notice.subject) if notice.ts else None

    def _addressee(self, message: Message, subject: MessageSubject, incidents: Sequence[Incident]) -> alert.Addressee:
        default_channel = self._cluster.settings.channel
        is_team = self._cluster.current().router.spelling(message.channel) != default_channel
        platform_knows = False
        if is_team and len(incidents) == 1 and incidents[0].facts.root_cause:
            platform_knows = bool(self._threads(incidents[0], default_channel))
        return alert.Addressee(
            subject.mention,
            is_team=is_team,
            platform_knows=platform_knows,
            root_cause_muted_until=self._muted_until(message.root_cause) if message.root_cause else None,
        )

    def _muted_until(self, root_cause: RootCause) -> datetime | None:
        with self._database.reading() as records:
            mutes = records.mutes(self._cluster.clock())
        return max((mute.until for mute in mutes if mute.root_key == root_cause.key), default=None)

    def _link_to_alert(self, incident: Incident) -> str:
        threads = self._threads(incident, incident.channel)
        return self._links.to(threads[-1]) if threads else ""

    def _threads(self, incident: Incident, channel: str) -> list[Message]:
        with self._database.reading() as records:
            return [thread for thread in records.outbox.threads_of(incident) if thread.channel == channel]


def _to_show(outbox: Outbox, message: Message) -> list[Incident]:
    """While a group goes on, it names only a few of those that are over, and counts the rest."""
    active = list(outbox.active_subjects(message)) if message.kind in _GROWING else []
    if not any(map(message.concerns, active)):
        return outbox.subjects(message)
    latest = {incident.workload: incident for incident in active}
    for incident in outbox.resolved_subjects(message, since=_EVER, most=_MOST_RESOLVED_READ):
        latest.setdefault(incident.workload, incident)
    return list(latest.values())


def _reply_page(subject: MessageSubject, incidents: Sequence[Incident], context: RenderContext) -> Page | None:
    """News that has gone stale while it waited, as in an outage of Slack, is not told."""
    current = [incident for incident in incidents if incident.stage == Stage.OPEN]
    if subject.change == Transition.REMINDER:
        of_platform = subject.root_cause is not None
        current = [incident for incident in current if not incident.acknowledger(of_platform=of_platform)]
    if not current:
        return None
    return alert.reply(subject, current, context)

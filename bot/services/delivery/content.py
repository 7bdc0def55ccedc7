"""Makes the page for an outbox row, from the present state of its subject."""

from msgspec.structs import replace

from bot.incidents.incident import Stage, Transition
from bot.incidents.outbox import Message, MessageKind
from bot.model.audience import Audience
from bot.services.alerting.digest import Digests
from bot.services.cluster import WatchedCluster
from bot.store.database import Database
from bot.views.document import Page, RenderContext
from bot.views.messages import alert, alert_group


class Composer:
    def __init__(self, cluster: WatchedCluster, database: Database, digests: Digests) -> None:
        self._cluster, self._database, self._digests = cluster, database, digests

    def compose(self, message: Message) -> tuple[Page, RenderContext] | None:
        """None if there is no longer anything to say."""
        with self._database.reading() as records:
            incidents = records.outbox.subjects(message)
        # A channel may always see what was routed to it, even once the namespace is gone.
        audience = self._cluster.current().router.audience(message.channel) or Audience(frozenset())
        context = self._cluster.context(audience.including(*(each.namespace for each in incidents)))
        subject, start, end = message.subject, message.subject.start or context.now, message.subject.end or context.now
        if message.kind == MessageKind.REPLY:  # news that an outage of Slack has outlived is not told
            incidents = [
                each
                for each in incidents
                if each.stage == Stage.OPEN and not (subject.change == Transition.REMINDER and each.acknowledged_by)
            ]
        if message.delivered and not message.ts:  # posted afresh, which should not ping again
            subject = replace(subject, mention="")
        match message.kind:
            case MessageKind.ALERT if incidents:
                return alert.alert(incidents[0], subject.mention, context), context
            case MessageKind.FOLD if incidents:
                return alert_group.fold(message, incidents, subject.mention, context), context
            case MessageKind.ALERT | MessageKind.FOLD if message.ts:
                return alert.moved(), context
            case MessageKind.REPLY if incidents:
                return alert.reply(subject, incidents, context), context
            case MessageKind.DIGEST:
                return self._digests.page(message.channel, start, end, context), context
            case MessageKind.BLIND:
                return alert.blind(start, subject.mention, context), context
            case MessageKind.SIGHT:
                return alert.sight(start, end, context), context
            case MessageKind.BROKEN_CHANNEL:
                return alert.broken_channel(subject, context), context
        return None

"""Makes the page for an outbox row, from the present state of its subject."""

from msgspec.structs import replace

from bot.incidents.incident import Change, Stage
from bot.incidents.outbox import Kind, Message
from bot.model.audience import Audience
from bot.services.alerting.digest import Digests
from bot.services.cluster import Lookout
from bot.store.database import Database
from bot.views.document import Page, Reader
from bot.views.messages import alert as alerts
from bot.views.messages import alert_group as folds


class Composer:
    def __init__(self, lookout: Lookout, database: Database, digests: Digests) -> None:
        self._lookout, self._database, self._digests = lookout, database, digests

    def compose(self, message: Message) -> tuple[Page, Reader] | None:
        """None if there is no longer anything to say."""
        with self._database.reading() as records:
            incidents = records.outbox.subjects(message)
        # A channel may always see what was routed to it, even once the namespace is gone.
        audience = self._lookout.look().router.audience(message.channel) or Audience(frozenset())
        reader = self._lookout.reader(audience.including(*(each.namespace for each in incidents)))
        subject, start, end = message.subject, message.subject.start or reader.now, message.subject.end or reader.now
        if message.kind == Kind.REPLY:  # news that an outage of Slack has outlived is not told
            incidents = [
                each
                for each in incidents
                if each.stage == Stage.OPEN and not (subject.change == Change.REMINDER and each.acknowledged_by)
            ]
        if message.delivered and not message.ts:  # posted afresh, which should not ping again
            subject = replace(subject, mention="")
        match message.kind:
            case Kind.ALERT if incidents:
                return alerts.alert(incidents[0], subject.mention, reader), reader
            case Kind.FOLD if incidents:
                return folds.fold(message, incidents, subject.mention, reader), reader
            case Kind.ALERT | Kind.FOLD if message.ts:
                return alerts.moved(), reader
            case Kind.REPLY if incidents:
                return alerts.reply(subject, incidents, reader), reader
            case Kind.DIGEST:
                return self._digests.page(message.channel, start, end, reader), reader
            case Kind.BLIND:
                return alerts.blind(start, subject.mention, reader), reader
            case Kind.SIGHT:
                return alerts.sight(start, end, reader), reader
            case Kind.BROKEN_CHANNEL:
                return alerts.broken_channel(subject, reader), reader
        return None

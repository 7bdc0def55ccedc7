"""Queues news in the thread of an alert or of an alert group."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from uuid import uuid4

from bot.config.settings import Settings
from bot.incidents.incident import Incident, Transition
from bot.incidents.notification import may_ping, reply_to_reuse
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.services.alerting.pings import Pings
from bot.store.outbox import Outbox


class Replies:
    def __init__(self, outbox: Outbox, pings: Pings, settings: Settings, now: datetime) -> None:
        self._outbox = outbox
        self._pings = pings
        self._settings = settings
        self._now = now

    def add(
        self, thread: Message, incidents: Sequence[Incident], change: Transition, *, only_with_ping: bool = False
    ) -> None:
        replies = self._outbox.replies_to(thread)
        impact = max(incident.impact for incident in incidents)
        is_due = partial(may_ping, thread=thread, change=change, impact=impact, replies=replies, now=self._now)
        mention = " ".join(self._pings.take(thread.channel, incidents, is_due))
        if only_with_ping and not mention:
            return
        subject = MessageSubject(mention, change=change, root_cause=thread.subject.root_cause, impact=impact)
        earlier = reply_to_reuse(thread, subject, replies, remind_every=self._settings.remind_every, now=self._now)
        if earlier:
            self._outbox.link(earlier, incidents)
            earlier.revise(urgent=False)
            return
        reply = Message(
            key=f"reply:{uuid4().hex}",
            kind=MessageKind.REPLY,
            channel=thread.channel,
            created_at=self._now,
            subject=subject,
            parent_id=thread.id,
        )
        self._outbox.enqueue(reply, about=incidents)

"""Tells the platform of teams' workloads whose first fix is the platform's, as if each team had asked for help.

A namespace's workloads share one message. Past a few messages in an hour, further namespaces join the last.
"""

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from msgspec.structs import replace

from bot.config.settings import Settings
from bot.incidents.incident import Incident, Transition
from bot.incidents.lifecycle import REPEAT_PING
from bot.incidents.notification import last_ping, owed_ping
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.services.alerting.pings import Pings
from bot.services.alerting.replies import Replies
from bot.store.outbox import Outbox

_MOST_IN_AN_HOUR = 3


class Handover:
    """Serves one scan. A fix may be found long after its alert was posted, so every scan offers its incidents again."""

    def __init__(self, outbox: Outbox, pings: Pings, settings: Settings, now: datetime) -> None:
        self._outbox = outbox
        self._pings = pings
        self._replies = Replies(outbox, pings, settings, now)
        self._channel = settings.channel
        self._reopen_since = now - settings.reopen_within
        self._now = now
        self._incidents: list[Incident] = []

    def add(self, incident: Incident) -> None:
        self._incidents.append(incident)

    def enqueue(self) -> None:
        if not self._incidents:
            return
        messages = [ask for ask in self._outbox.asks_active_since(self._reopen_since) if not ask.subject.user]
        by_namespace: dict[str, list[Incident]] = {}
        for incident in sorted(self._incidents, key=lambda each: each.impact, reverse=True):
            if not incident.told.platform_was_asked:
                by_namespace.setdefault(incident.namespace, []).append(incident)
        for namespace, new in by_namespace.items():
            if message := self._message_for(namespace, messages):
                self._join(message, new)
            else:
                messages.append(self._post(new))
            self._note_told(new)
        for message in messages:
            self._catch_up(message)

    def _message_for(self, namespace: str, messages: Sequence[Message]) -> Message | None:
        for message in reversed(messages):
            if self._outbox.tells_of_namespace(message, namespace, self._reopen_since):
                return message
        recent = [message for message in messages if self._now - message.created_at < REPEAT_PING]
        return recent[-1] if len(recent) >= _MOST_IN_AN_HOUR else None

    def _post(self, incidents: Sequence[Incident]) -> Message:
        message = Message(
            key=f"{MessageKind.ASK}:{uuid4().hex}",
            kind=MessageKind.ASK,
            channel=self._channel,
            created_at=self._now,
            subject=self._pings.added_to(MessageSubject(), self._channel, incidents),
        )
        self._outbox.enqueue(message, about=incidents)
        return message

    def _join(self, message: Message, incidents: Sequence[Incident]) -> None:
        self._outbox.link(message, incidents)
        message.revise(urgent=True)
        if message.is_unsent:
            message.subject = self._pings.added_to(message.subject, self._channel, self._outbox.subjects(message))
        else:
            self._replies.add(message, incidents, Transition.JOINED, only_with_ping=True)

    def _note_told(self, incidents: Sequence[Incident]) -> None:
        for incident in incidents:
            incident.told = replace(incident.told, handed_over=True)
            for thread in self._outbox.threads_of(incident):
                thread.revise(urgent=True)

    def _catch_up(self, message: Message) -> None:
        """With a ping for what has got worse, or for what joined while the hourly limit held one back."""
        unlisted = set(self._outbox.unlisted(message, self._incidents))
        loud = [each for each in self._incidents if each not in unlisted and self._pings.wanted(self._channel, each)]
        if not loud:
            return
        thread = [message, *self._outbox.replies_to(message)]
        is_worse = max(incident.impact for incident in loud) > message.subject.impact
        if (is_worse or last_ping(thread)) and (news := owed_ping(loud, thread)):  # else another cluster's has pinged
            self._replies.add(message, loud, news, only_with_ping=True)

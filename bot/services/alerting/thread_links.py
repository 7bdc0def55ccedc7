"""Where each incident's thread is, for messages that link to it."""

from datetime import datetime

from bot.chat import Chat, Receipt
from bot.incidents.outbox import Message
from bot.store.records import Records


class ThreadLinks:
    def __init__(self, chat: Chat, default_channel: str) -> None:
        self._chat = chat
        self._default_channel = default_channel

    def to(self, message: Message) -> str:
        return self._chat.link(Receipt(message.channel_id, message.ts)) if message.ts else ""

    def by_incident(self, records: Records, channel: str, *, active_since: datetime) -> dict[int, str]:
        """For a reader in this channel, or in the default one if it is empty. A team gets no link out of its own."""
        channel = channel or self._default_channel
        own = {}
        others = {}
        for post in records.outbox.posts(active_since):
            link = self._chat.link(Receipt(post.channel_id, post.ts))
            if post.channel == channel:
                own[post.incident_id] = link
            elif channel == self._default_channel:
                others[post.incident_id] = link
        return others | own

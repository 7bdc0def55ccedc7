"""Where each incident's thread is, for messages that link to it."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache

from bot.chat import Chat, Receipt
from bot.incidents.outbox import Message
from bot.store.incidents import Outline
from bot.store.records import Records


class ThreadLinks:
    def __init__(self, chat: Chat, default_channel: str) -> None:
        self._chat = chat
        self._default_channel = default_channel

    def to(self, message: Message) -> str:
        return self._chat.link(Receipt(message.channel_id, message.ts)) if message.ts else ""

    def by_incident(
        self,
        records: Records,
        channels: Collection[str],
        outlines: Sequence[Outline],
        *,
        active_since: datetime,
        only: Sequence[int] | None = None,
        own_only: bool = False,
    ) -> dict[int, str]:
        """For a reader in these channels, or in the default one if there are none. No link leads a team elsewhere.

        The default channel is led to a team's thread where it has none of its own, except with `own_only`.
        """
        channels = channels or [self._default_channel]
        root_keys = {each.id: each.root_cause.key if each.root_cause else "" for each in outlines}
        link_to = cache(lambda channel_id, ts: self._chat.link(Receipt(channel_id, ts)))  # a group is one for many
        own = {}
        others = {}
        for post in records.outbox.posts(active_since, only):
            root_cause = post.subject.root_cause
            if root_cause and root_keys.get(post.incident_id, root_cause.key) != root_cause.key:
                continue  # it is still stuck, but no longer for that
            link = link_to(post.channel_id, post.ts)
            if post.channel in channels:
                own[post.incident_id] = link
            elif self._default_channel in channels and not own_only:
                others[post.incident_id] = link
        return others | own

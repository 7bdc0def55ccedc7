"""Slack's rate limits. It counts them for the app, so every cluster's messages share them."""

import threading
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.incidents.outbox import Message

POST_PAUSE = timedelta(seconds=1)  # Slack allows one post a second to a channel
EDIT_PAUSE = timedelta(seconds=1.2)  # and fifty edits a minute in all


class _Lull(NamedTuple):
    since: datetime
    length: timedelta

    def holds(self, now: datetime) -> bool:
        """Not once the clock has jumped, either way."""
        return abs(now - self.since) < self.length


class Pacing:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy: set[str] = set()
        self._of_posts: dict[str, _Lull] = {}  # by channel
        self._of_edits: _Lull | None = None

    def busy_channels(self) -> set[str]:
        with self._lock:
            return set(self._busy)

    def allows(self, message: Message, now: datetime) -> bool:
        pause = self._of_edits if message.ts else self._of_posts.get(message.channel)
        return pause is None or not pause.holds(now)

    def begin(self, message: Message, now: datetime) -> None:
        with self._lock:
            self._busy.add(message.channel)
        if message.ts:
            self.pause_edits(now, EDIT_PAUSE)

    def end(self, channel: str) -> None:
        with self._lock:
            self._busy.discard(channel)

    def posted(self, channel: str, now: datetime) -> None:
        self._of_posts[channel] = _Lull(now, POST_PAUSE)

    def pause_edits(self, now: datetime, length: timedelta) -> None:
        with self._lock:
            if self._of_edits is None or not self._of_edits.holds(now + length):
                self._of_edits = _Lull(now, length)

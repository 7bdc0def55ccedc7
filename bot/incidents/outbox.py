"""What a message should say, never how: delivery renders the present state of its subject."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import uuid4

from msgspec import Struct

FOLD_ABOVE, FOLD_WINDOW = 8, timedelta(minutes=1)


class MessageKind(StrEnum):
    ALERT = "alert"
    FOLD = "fold"  # many incidents in one message
    REPLY = "reply"
    DIGEST = "digest"
    BLIND = "blind"
    SIGHT = "sight"
    BROKEN_CHANNEL = "broken-channel"
    RETRACTION = "retraction"  # a doubled post, to be deleted


class MessageSubject(Struct, frozen=True, omit_defaults=True):
    """Each kind uses what it needs. Stored as JSON, so a field keeps its name."""

    mention: str = ""
    change: str = ""
    start: datetime | None = None
    end: datetime | None = None
    channel: str = ""
    error: str = ""


def new_marker() -> str:
    return uuid4().hex


@dataclass(eq=False)
class Message:
    key: str
    kind: MessageKind
    channel: str
    created_at: datetime
    subject: MessageSubject = field(default_factory=MessageSubject)
    parent_id: int | None = None
    wanted: int = 1
    urgent: int = 1  # the last revision that should not wait out the pause between edits
    delivered: int = 0
    marker: str = field(default_factory=new_marker)  # travels with the post, so that it can be found again
    channel_id: str = ""
    ts: str = ""
    attempted_at: datetime | None = None  # set while a post may have landed without our knowing
    delivered_at: datetime | None = None
    not_before: datetime | None = None
    failures: int = 0
    joined_at: datetime | None = None  # when a fold last took in an incident
    id: int = field(init=False)

    def revise(self, *, urgent: bool) -> None:
        self.wanted += 1
        if urgent:
            self.urgent = self.wanted

    def forget_post(self) -> None:
        """The post is gone, or can no longer be edited: the next delivery makes a new one."""
        self.ts, self.marker, self.attempted_at = "", new_marker(), None
        self.revise(urgent=True)

    def is_due(self, now: datetime, edit_pause: timedelta) -> bool:
        if self.not_before and now < self.not_before:
            return False
        if not self.ts or self.delivered_at is None:
            return True
        brief = min(edit_pause, timedelta(seconds=5)) if self.kind == MessageKind.FOLD else timedelta()
        return now - self.delivered_at >= (brief if self.urgent > self.delivered else edit_pause)


def should_fold(new: int, within_window: int, *, first_scan: bool) -> bool:
    return within_window > FOLD_ABOVE or (first_scan and new > 1)

"""What a message should say, never how: delivery renders the present state of its subject."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import uuid4

from msgspec import Struct

from bot.incidents.incident import Incident, Stage
from bot.model.findings import RootCause
from bot.model.impact import Impact

_URGENT_GROUP_EDIT_PAUSE = timedelta(seconds=5)  # a group may have urgent news at every scan


class MessageKind(StrEnum):
    ALERT = "alert"
    ALERT_GROUP = "alert-group"  # many incidents in one message
    REPLY = "reply"
    ASK = "ask"  # a team asks the platform for help, or the bot does for it
    DIGEST = "digest"
    CLUSTER_UNREACHABLE = "cluster-unreachable"
    CLUSTER_REACHABLE = "cluster-reachable"
    BROKEN_CHANNEL = "broken-channel"
    RETRACTION = "retraction"  # a doubled post, to be deleted


class MessageSubject(Struct, frozen=True, omit_defaults=True):
    """Each kind uses what it needs. Stored as JSON."""

    mention: str = ""  # several are separated by spaces
    change: str = ""
    start: datetime | None = None
    end: datetime | None = None
    channel: str = ""
    error: str = ""
    root_cause: RootCause | None = None  # of the message that tells the platform, and of its replies
    user: str = ""
    impact: Impact = Impact.DOWN  # the worst of what it told of, when it pinged
    outside_thread: bool = False  # its parent's thread is locked, so it is posted in the channel

    @property
    def mentions(self) -> list[str]:
        return self.mention.split()


def new_marker() -> str:
    return uuid4().hex


@dataclass(eq=False)
class Message:
    """One Slack message. Each change raises `wanted`, and it is up to date when `delivered` has caught up."""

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
    joined_at: datetime | None = None  # when an alert group last took in an incident
    id: int = field(init=False)

    @property
    def root_cause(self) -> RootCause | None:
        return self.subject.root_cause

    def concerns(self, incident: Incident) -> bool:
        """Whether an incident that it has told of is still its business."""
        if incident.stage == Stage.RESOLVED:
            return False
        if self.kind == MessageKind.ASK:  # the bot's own request holds only while its reason does
            return bool(self.subject.user) or incident.facts.is_for_platform_alone
        if self.kind == MessageKind.ALERT_GROUP and self.root_cause:
            return incident.facts.root_key == self.root_cause.key
        if incident.channel == self.channel:
            return True
        # Another channel's workload is listed only for what the platform must mend.
        return self.kind == MessageKind.ALERT_GROUP and incident.facts.to_tell.root_cause is not None

    @property
    def is_unsent(self) -> bool:
        """Whether it has surely never been posted."""
        return not self.delivered and not self.ts and self.attempted_at is None

    @property
    def is_delivered(self) -> bool:
        return self.delivered >= self.wanted

    @property
    def has_urgent_news(self) -> bool:
        return self.urgent > self.delivered

    def give_up(self) -> None:
        """Nothing more is sent until the message is revised again."""
        self.delivered = self.wanted

    def revise(self, *, urgent: bool) -> None:
        self.wanted += 1
        if urgent:
            self.urgent = self.wanted

    def forget_post(self) -> None:
        """The post is gone, or can no longer be edited: the next delivery makes a new one."""
        self.ts = ""
        self.marker = new_marker()
        self.attempted_at = None
        self.revise(urgent=True)

    def is_due(self, now: datetime, edit_pause: timedelta) -> bool:
        if self.not_before and now < self.not_before:
            return False
        if not self.ts or self.delivered_at is None:
            return True
        return now - self.delivered_at >= self._pause_before_edit(edit_pause)

    def _pause_before_edit(self, usual: timedelta) -> timedelta:
        if not self.has_urgent_news:
            return usual
        if self.kind == MessageKind.ALERT_GROUP:
            return min(usual, _URGENT_GROUP_EDIT_PAUSE)
        return timedelta()

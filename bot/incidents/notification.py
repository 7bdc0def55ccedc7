"""Decides what Slack should hear of one incident after one scan. `services.alerting.notify` writes the result."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from bot.incidents.incident import Incident, Transition
from bot.incidents.lifecycle import REPEAT_PING
from bot.incidents.mutes import Mute
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.impact import Impact

MOST_SEPARATE_ALERTS = 8
GROUPING_WINDOW = timedelta(minutes=1)

_REPLIES_GRAVEST_FIRST = (
    Transition.LEFT_TO_TEAM,
    Transition.NONE_READY,
    Transition.WORSENED,
    Transition.TENFOLD,
    Transition.NEW_CAUSE,
    Transition.REMINDER,
)
_URGENT = (*_REPLIES_GRAVEST_FIRST[:-1], Transition.ROOT_CAUSE_FOUND, Transition.RESOLVED)
_REPLIES_WITHOUT_PING = (Transition.NEW_CAUSE, Transition.REMINDER)
_GROUP_REPLY_PAUSE = timedelta(minutes=10)


class MessageEdit(Enum):
    NONE = auto()
    ROUTINE = auto()  # it waits out the pause between edits
    URGENT = auto()


@dataclass(frozen=True)
class Notification:
    """What to do about one incident. The defaults do nothing."""

    muted_until: datetime | None = None
    edit: MessageEdit = MessageEdit.NONE  # of every message that tells of the incident
    reply: Transition | None = None  # the news to post in the threads of those messages
    announce: bool = False  # its own channel has yet to hear of it
    tell_platform: bool = False  # the message about its root cause must list it
    list_quietly: bool = False  # its root cause is muted: a message that is out lists it, and that is all
    hand_over: bool = False  # the platform must hear of it, though it has no root cause


def decide_notification(incident: Incident, changes: Collection[Transition], mutes: Sequence[Mute]) -> Notification:
    """`mutes` are all that are in force. The incident's `muted_until` is still that of the scan before."""
    covering = [mute for mute in mutes if mute.covers(incident)]
    muted_until = max((mute.until for mute in covering), default=None)
    edit = _edit(changes, mute_changed=muted_until != incident.muted_until)

    reply = None
    if incident.announced and not covering:
        reply = _gravest_news(changes)

    # A team's mute does not keep a root cause from those who can mend it.
    muted_by_platform = any(not mute.channel for mute in covering)
    announce = incident.is_stuck and not incident.announced and not covering  # a mute only puts this off until it ends
    has_news = announce or edit != MessageEdit.NONE
    is_platform_s = incident.is_stuck and incident.facts.root_cause is not None
    return Notification(
        muted_until=muted_until,
        edit=edit,
        reply=reply,
        announce=announce,
        tell_platform=is_platform_s and has_news and not muted_by_platform,
        list_quietly=is_platform_s and has_news and _is_only_root_cause_muted(covering),
        hand_over=incident.is_stuck and incident.facts.is_for_platform_alone and not covering,
    )


def _is_only_root_cause_muted(covering: Sequence[Mute]) -> bool:
    of_platform = [mute for mute in covering if not mute.channel]
    return bool(of_platform) and all(mute.root_cause for mute in of_platform)


def _edit(changes: Collection[Transition], *, mute_changed: bool) -> MessageEdit:
    if mute_changed or any(change in _URGENT for change in changes):
        return MessageEdit.URGENT
    if changes:
        return MessageEdit.ROUTINE
    return MessageEdit.NONE


def _gravest_news(changes: Collection[Transition]) -> Transition | None:
    for change in _REPLIES_GRAVEST_FIRST:
        if change in changes:
            return change
    return None


def last_ping(messages: Iterable[Message]) -> datetime | None:
    return max((message.created_at for message in messages if message.subject.mention), default=None)


def may_ping(
    mention: str, thread: Message, change: Transition, *, impact: Impact, replies: Sequence[Message], now: datetime
) -> bool:
    """Whether this news is worth a ping, to someone who wants one at this impact."""
    if change in _REPLIES_WITHOUT_PING:
        return False
    if thread.root_cause or change in (Transition.JOINED, Transition.LEFT_TO_TEAM):  # one trouble, one ping
        earlier = [thread, *replies]
    elif change == Transition.REOPENED:  # unless the workload is flapping
        earlier = [reply for reply in replies if reply.subject.change == change]
    else:
        return True
    recent = [each for each in earlier if mention in each.subject.mentions and now - each.created_at < REPEAT_PING]
    return all(impact > each.subject.impact for each in recent)


def owed_ping(held: Sequence[Incident], messages: Sequence[Message]) -> Transition | None:
    """What the platform has not been pinged for. `messages` are the one about a root cause, and its replies."""
    pings = [message for message in messages if message.subject.mention]
    if not pings or max(incident.impact for incident in held) > max(ping.subject.impact for ping in pings):
        return Transition.WORSENED
    for incident in held:
        if not incident.told.platform_acknowledged_by and is_since_last_ping(incident, messages):
            return Transition.JOINED
    return None


def is_since_last_ping(incident: Incident, messages: Sequence[Message]) -> bool:
    """Whether its trouble began after that. One that was merely told of later is part of the same event."""
    pinged_at = last_ping(messages)
    return pinged_at is not None and incident.since > pinged_at


def is_platform_reminder_due(
    held: Sequence[Incident], messages: Sequence[Message], every: timedelta | None, now: datetime
) -> bool:
    """It has a clock of its own, since a team's acknowledgement or mute is not the platform's."""
    if not every or all(incident.told.platform_acknowledged_by for incident in held):
        return False
    thread, *replies = messages
    news = [reply.created_at for reply in replies if reply.subject.change in (Transition.REMINDER, Transition.REOPENED)]
    return now - max([thread.created_at, *news]) >= every


def reply_to_reuse(
    thread: Message,
    subject: MessageSubject,
    replies: Sequence[Message],
    *,
    remind_every: timedelta | None,
    now: datetime,
) -> Message | None:
    """An earlier reply that can take the news. An alert group gets one that is kept up to date, as its message is."""
    earlier = [each for each in replies if each.kind == MessageKind.REPLY and each.subject.change == subject.change]
    if not earlier or not set(subject.mentions) <= set(earlier[-1].subject.mentions):  # an edit pings nobody
        return None
    last = earlier[-1]
    is_recent = now - last.created_at < _group_reply_pause(Transition(subject.change), remind_every)
    return last if last.is_unsent or (thread.kind == MessageKind.ALERT_GROUP and is_recent) else None


def _group_reply_pause(change: Transition, remind_every: timedelta | None) -> timedelta:
    if change == Transition.REMINDER and remind_every:
        return remind_every * 0.9  # a little short, so that the next round of reminders gets a reply of its own
    return _GROUP_REPLY_PAUSE


def should_group(*, new: int, within_window: int, first_scan: bool) -> bool:
    """Whether a channel's new incidents go into one alert group. A first scan finds all that was stuck before it."""
    if first_scan and new > 1:
        return True
    return within_window > MOST_SEPARATE_ALERTS

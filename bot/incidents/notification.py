"""Decides what Slack should hear of one incident after one scan. `services.alerting.notify` writes the result."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.lifecycle import REPEAT_PING
from bot.incidents.mutes import Mute
from bot.incidents.outbox import Message, MessageKind

MOST_SEPARATE_ALERTS = 8
GROUPING_WINDOW = timedelta(minutes=1)

_URGENT = (Transition.RESOLVED, Transition.NEW_CAUSE, Transition.NONE_READY, Transition.TENFOLD)
_REPLIES_GRAVEST_FIRST = (Transition.NONE_READY, Transition.TENFOLD, Transition.NEW_CAUSE, Transition.REMINDER)
_REPLIES_THAT_PING = (Transition.NONE_READY, Transition.TENFOLD, Transition.REOPENED)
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
    tell_platform: bool = False  # failed nodes hold up a team's workload, which the default channel must hear
    reopen_for_platform: bool = False  # nodes have failed again, and the default channel may think that it is over


def decide_notification(
    incident: Incident, changes: Collection[Transition], mutes: Sequence[Mute], *, default_channel: str
) -> Notification:
    """`mutes` are all that are in force. The incident's `muted_until` is still that of the scan before."""
    covering = [mute for mute in mutes if mute.covers(incident.workload, incident.channel)]
    muted_until = max((mute.until for mute in covering), default=None)
    edit = _edit(changes, mute_changed=muted_until != incident.muted_until)

    reply = None
    if incident.announced and not covering:
        reply = _gravest_news(changes)

    # A team's mute does not keep failed nodes from those who can mend them.
    muted_by_platform = any(not mute.channel for mute in covering)
    is_stuck = incident.stage == Stage.OPEN and incident.clear_since is None
    is_team_outage = is_stuck and incident.facts.is_outage and incident.channel != default_channel
    return Notification(
        muted_until=muted_until,
        edit=edit,
        reply=reply,
        announce=is_stuck and not incident.announced and not covering,  # a mute only puts this off until it ends
        tell_platform=is_team_outage and edit != MessageEdit.NONE and not muted_by_platform,
        reopen_for_platform=Transition.NODES_FAILED in changes and not muted_by_platform,
    )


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


class ReplyAction(Enum):
    JOIN_UNSENT = auto()  # the last such reply has yet to go out, and will then show the present state
    EDIT_LAST = auto()  # an alert group gets one reply that is kept up to date, just as it got one message
    POST = auto()
    POST_AND_PING = auto()


def decide_reply(
    thread: Message, change: Transition, earlier: Sequence[Message], *, remind_every: timedelta | None, now: datetime
) -> ReplyAction:
    """`earlier` holds the thread's replies about the same transition, oldest first."""
    if earlier:
        last = earlier[-1]
        if not last.delivered and not last.attempted_at:
            return ReplyAction.JOIN_UNSENT
        if thread.kind == MessageKind.ALERT_GROUP and now - last.created_at < _group_reply_pause(change, remind_every):
            return ReplyAction.EDIT_LAST
    if change not in _REPLIES_THAT_PING:
        return ReplyAction.POST
    pinged_lately = any(reply.subject.mention and now - reply.created_at < REPEAT_PING for reply in earlier)
    if change == Transition.REOPENED and pinged_lately:  # the workload is flapping
        return ReplyAction.POST
    return ReplyAction.POST_AND_PING


def _group_reply_pause(change: Transition, remind_every: timedelta | None) -> timedelta:
    if change == Transition.REMINDER and remind_every:
        return remind_every * 0.9  # a little short, so that the next round of reminders gets a reply of its own
    return _GROUP_REPLY_PAUSE


def should_group(*, new: int, within_window: int, first_scan: bool) -> bool:
    """Whether a channel's new incidents go into one alert group. A first scan finds all that was stuck before it."""
    if first_scan and new > 1:
        return True
    return within_window > MOST_SEPARATE_ALERTS

from datetime import timedelta

import pytest

from bot.incidents.incident import Facts, Incident, Stage, Transition
from bot.incidents.mutes import Mute
from bot.incidents.notification import (
    MessageEdit,
    Notification,
    ReplyAction,
    decide_notification,
    decide_reply,
    should_group,
)
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.causes import Cause
from bot.model.findings import Explanation, ReplicaCounts
from bot.model.text import say
from tests.support.objects import T0

LATER = T0 + timedelta(hours=1)
TOO_LARGE = Explanation(Cause.CPU, say("too large"), pods=1)
NODES_DOWN = Explanation(Cause.NODE_NOT_READY, say("down"), pods=1, shared=say("2 nodes are not ready"))
ROUTINE = MessageEdit.ROUTINE
URGENT = MessageEdit.URGENT


def incident(why=TOO_LARGE, **fields):
    """Unless told otherwise it is open, and its team has been told."""
    fields = {"stage": Stage.OPEN, "channel": "#team", "announced": True} | fields
    facts = Facts(ReplicaCounts(ready=0, desired=1, pending=1), (why,))
    return Incident("shop", "Deployment", "web", facts=facts, since=T0, clock=T0, **fields)


def mute(channel="#team", namespace="shop", until=LATER):
    return Mute(namespace, kind="", name="", channel=channel, until=until, by="U1")


NOTIFICATIONS = {
    "nothing has changed": (incident(), [], [], Notification()),
    "it has just opened": (
        incident(announced=False),
        [Transition.OPENED],
        [],
        Notification(edit=ROUTINE, announce=True),
    ),
    "a new count is only an edit": (incident(), [Transition.RECOUNTED], [], Notification(edit=ROUTINE)),
    "the end is an urgent edit": (incident(stage=Stage.RESOLVED), [Transition.RESOLVED], [], Notification(edit=URGENT)),
    "a reminder is not urgent": (
        incident(),
        [Transition.REMINDER],
        [],
        Notification(edit=ROUTINE, reply=Transition.REMINDER),
    ),
    "only the gravest news gets a reply": (
        incident(),
        [Transition.NEW_CAUSE, Transition.NONE_READY, Transition.TENFOLD],
        [],
        Notification(edit=URGENT, reply=Transition.NONE_READY),
    ),
    "the first message needs no reply": (
        incident(announced=False),
        [Transition.TENFOLD],
        [],
        Notification(edit=URGENT, announce=True),
    ),
    "what has cleared is not announced": (incident(announced=False, clear_since=T0), [], [], Notification()),
    "what has resolved is not announced": (incident(announced=False, stage=Stage.RESOLVED), [], [], Notification()),
    "a new mute is shown at once": (incident(), [], [mute()], Notification(muted_until=LATER, edit=URGENT)),
    "the longest mute counts": (
        incident(muted_until=LATER),
        [],
        [mute(until=T0), mute()],
        Notification(muted_until=LATER),
    ),
    "the mutes of others do not count": (incident(), [], [mute("#other"), mute(namespace="ops")], Notification()),
    "a mute stops replies": (
        incident(muted_until=LATER),
        [Transition.TENFOLD],
        [mute()],
        Notification(muted_until=LATER, edit=URGENT),
    ),
    "a mute holds the alert back": (
        incident(announced=False, muted_until=LATER),
        [],
        [mute()],
        Notification(muted_until=LATER),
    ),
    "the end of a mute lets the alert out": (
        incident(announced=False, muted_until=T0),
        [],
        [],
        Notification(edit=URGENT, announce=True),
    ),
    "the platform hears of failed nodes": (
        incident(NODES_DOWN),
        [Transition.NODES_FAILED],
        [],
        Notification(edit=ROUTINE, tell_platform=True, reopen_for_platform=True),
    ),
    "an unchanged outage is not told again": (incident(NODES_DOWN), [], [], Notification()),
    "the platform's own incident is announced only once": (
        incident(NODES_DOWN, channel="#platform", announced=False),
        [Transition.OPENED],
        [],
        Notification(edit=ROUTINE, announce=True),
    ),
    "a team's mute does not hide failed nodes": (
        incident(NODES_DOWN, muted_until=LATER),
        [Transition.NODES_FAILED],
        [mute()],
        Notification(muted_until=LATER, edit=ROUTINE, tell_platform=True, reopen_for_platform=True),
    ),
    "the platform's mute does": (
        incident(NODES_DOWN, muted_until=LATER),
        [Transition.NODES_FAILED],
        [mute(channel="")],
        Notification(muted_until=LATER, edit=ROUTINE),
    ),
}


@pytest.mark.parametrize(("subject", "changes", "mutes", "expected"), NOTIFICATIONS.values(), ids=NOTIFICATIONS)
def test_what_is_said_of_an_incident(subject, changes, mutes, expected):
    assert decide_notification(subject, changes, mutes, default_channel="#platform") == expected


ALERT = Message("alert", MessageKind.ALERT, "#team", T0)
GROUP = Message("group", MessageKind.ALERT_GROUP, "#team", T0)


def reply(minutes_ago, delivered=1, **fields):
    created_at = T0 - timedelta(minutes=minutes_ago)
    subject = MessageSubject(mention="STEAM")
    return Message("reply", MessageKind.REPLY, "#team", created_at, subject, delivered=delivered, **fields)


REPLIES = {
    "growth pings": (ALERT, Transition.TENFOLD, [], ReplyAction.POST_AND_PING),
    "a new cause does not": (ALERT, Transition.NEW_CAUSE, [], ReplyAction.POST),
    "an unsent reply takes the news": (ALERT, Transition.TENFOLD, [reply(30, delivered=0)], ReplyAction.JOIN_UNSENT),
    "one that may have landed does not": (
        ALERT,
        Transition.TENFOLD,
        [reply(1, delivered=0, attempted_at=T0)],
        ReplyAction.POST_AND_PING,
    ),
    "a group's recent reply is edited": (GROUP, Transition.TENFOLD, [reply(9)], ReplyAction.EDIT_LAST),
    "a group's older reply is not": (GROUP, Transition.TENFOLD, [reply(10)], ReplyAction.POST_AND_PING),
    "a group has one reminder a round": (GROUP, Transition.REMINDER, [reply(50)], ReplyAction.EDIT_LAST),
    "a round may come a little early": (GROUP, Transition.REMINDER, [reply(55)], ReplyAction.POST),
    "flapping does not ping": (ALERT, Transition.REOPENED, [reply(59)], ReplyAction.POST),
    "after an hour it pings again": (ALERT, Transition.REOPENED, [reply(60)], ReplyAction.POST_AND_PING),
}


@pytest.mark.parametrize(("thread", "change", "earlier", "expected"), REPLIES.values(), ids=REPLIES)
def test_how_news_is_told_in_a_thread(thread, change, earlier, expected):
    assert decide_reply(thread, change, earlier, remind_every=timedelta(hours=1), now=T0) == expected


@pytest.mark.parametrize(
    ("new", "within_window", "first_scan", "expected"),
    [(8, 8, False, False), (1, 9, False, True), (1, 1, True, False), (2, 2, True, True)],
)
def test_when_alerts_are_grouped(new, within_window, first_scan, expected):
    assert should_group(new=new, within_window=within_window, first_scan=first_scan) == expected

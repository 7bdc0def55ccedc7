from datetime import timedelta

import pytest

from bot.incidents.incident import Facts, Incident, Stage, Transition
from bot.incidents.mutes import Mute
from bot.incidents.notification import (
    MessageEdit,
    Notification,
    decide_notification,
    may_ping,
    reply_to_reuse,
    should_group,
)
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.causes import Cause
from bot.model.findings import Explanation, ReplicaCounts, RootCause, RootKind
from bot.model.impact import Impact
from bot.model.text import say
from tests.support.objects import T0

LATER = T0 + timedelta(hours=1)
TOO_LARGE = Explanation(Cause.CPU, say("too large"), pods=1)
OUTAGE = RootCause(RootKind.NODES_NOT_READY, say("2 nodes are not ready"))
NODES_DOWN = Explanation(Cause.NODE_NOT_READY, say("down"), pods=1, root_cause=OUTAGE)
ROUTINE = MessageEdit.ROUTINE
URGENT = MessageEdit.URGENT


def incident(why=TOO_LARGE, **fields):
    """Unless told otherwise it is open, and its team has been told."""
    fields = {"stage": Stage.OPEN, "channel": "#team", "announced": True} | fields
    facts = Facts(ReplicaCounts(ready=0, desired=1, pending=1), (why,), root_cause=why.root_cause)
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
        [Transition.ROOT_CAUSE_FOUND],
        [],
        Notification(edit=URGENT, tell_platform=True),
    ),
    "an unchanged outage is not told again": (incident(NODES_DOWN), [], [], Notification()),
    "a new incident under a root cause is told to both": (
        incident(NODES_DOWN, announced=False),
        [Transition.OPENED],
        [],
        Notification(edit=ROUTINE, announce=True, tell_platform=True),
    ),
    "a team's mute does not hide failed nodes": (
        incident(NODES_DOWN, muted_until=LATER),
        [Transition.ROOT_CAUSE_FOUND],
        [mute()],
        Notification(muted_until=LATER, edit=URGENT, tell_platform=True),
    ),
    "the platform's mute does": (
        incident(NODES_DOWN, muted_until=LATER),
        [Transition.ROOT_CAUSE_FOUND],
        [mute(channel="")],
        Notification(muted_until=LATER, edit=URGENT),
    ),
}


@pytest.mark.parametrize(("subject", "changes", "mutes", "expected"), NOTIFICATIONS.values(), ids=NOTIFICATIONS)
def test_what_is_said_of_an_incident(subject, changes, mutes, expected):
    assert decide_notification(subject, changes, mutes) == expected


ALERT = Message("alert", MessageKind.ALERT, "#team", T0)
GROUP = Message("group", MessageKind.ALERT_GROUP, "#team", T0)


DRAIN = MessageSubject(mention="STEAM", root_cause=RootCause(RootKind.DRAIN, say("a node is being drained")))


def ago(minutes):
    return T0 - timedelta(minutes=minutes)


def about_drain(minutes_ago):
    return Message("drain", MessageKind.ALERT_GROUP, "#platform", ago(minutes_ago), DRAIN)


def reply(change, minutes_ago, mention="STEAM", kind=MessageKind.REPLY, delivered=1, **fields):
    subject = MessageSubject(mention=mention, change=change)
    return Message("reply", kind, "#team", ago(minutes_ago), subject, delivered=delivered, **fields)


TENFOLD, REMINDER, REOPENED = Transition.TENFOLD, Transition.REMINDER, Transition.REOPENED
PINGS = {
    "growth pings": (ALERT, TENFOLD, [reply(TENFOLD, 1)], True),
    "a new cause does not": (ALERT, Transition.NEW_CAUSE, [], False),
    "nor does a reminder": (ALERT, REMINDER, [], False),
    "flapping does not ping": (ALERT, REOPENED, [reply(REOPENED, 59)], False),
    "after an hour it pings again": (ALERT, REOPENED, [reply(REOPENED, 60)], True),
    "another team has not had that ping": (ALERT, REOPENED, [reply(REOPENED, 59, mention="SOTHER")], True),
    "a root cause has one ping an hour": (about_drain(59), TENFOLD, [], False),
    "which a reply may have had": (about_drain(90), Transition.JOINED, [reply(TENFOLD, 30)], False),
    "and then the next": (about_drain(60), Transition.JOINED, [reply(TENFOLD, 30, mention="")], True),
}


@pytest.mark.parametrize(("thread", "change", "earlier", "expected"), PINGS.values(), ids=PINGS)
def test_which_news_may_ping(thread, change, earlier, expected):
    assert may_ping("STEAM", thread, change, impact=Impact.DOWN, replies=earlier, now=T0) == expected


REUSE = {
    "an alert's news gets a reply of its own": (ALERT, reply(TENFOLD, 1), False),
    "an unsent reply takes the news": (ALERT, reply(TENFOLD, 30, delivered=0), True),
    "one that may have landed does not": (ALERT, reply(TENFOLD, 1, delivered=0, attempted_at=T0), False),
    "a group's recent reply is edited": (GROUP, reply(TENFOLD, 9), True),
    "unless that would lose a ping": (GROUP, reply(TENFOLD, 9, mention=""), False),
    "a group's older reply is not": (GROUP, reply(TENFOLD, 10), False),
    "a group has one reminder a round": (GROUP, reply(REMINDER, 50), True),
    "a round may come a little early": (GROUP, reply(REMINDER, 55), False),
}


@pytest.mark.parametrize(("thread", "earlier", "expected"), REUSE.values(), ids=REUSE)
def test_when_news_joins_an_earlier_reply(thread, earlier, expected):
    subject = MessageSubject(mention="STEAM", change=earlier.subject.change)
    reused = reply_to_reuse(thread, subject, [earlier], remind_every=timedelta(hours=1), now=T0)
    assert (reused is earlier) == expected


@pytest.mark.parametrize(
    ("new", "within_window", "first_scan", "expected"),
    [(8, 8, False, False), (1, 9, False, True), (1, 1, True, False), (2, 2, True, True)],
)
def test_when_alerts_are_grouped(new, within_window, first_scan, expected):
    assert should_group(new=new, within_window=within_window, first_scan=first_scan) == expected

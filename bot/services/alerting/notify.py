"""Carries out what `incidents.notification` decides, by writing to the outbox: edits, replies and new alerts."""

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from bot.config import Settings
from bot.incidents.incident import Incident, Transition
from bot.incidents.notification import MessageEdit, Notification, ReplyAction, decide_notification, decide_reply
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.services.alerting.new_alerts import NewAlerts
from bot.services.cluster import ClusterView
from bot.store.records import Records


class Notifier:
    """Serves one scan: call `note` for each incident, and then `finish`."""

    def __init__(self, records: Records, view: ClusterView, settings: Settings, now: datetime) -> None:
        self._records = records
        self._outbox = records.outbox
        self._view = view
        self._settings = settings
        self._now = now
        self._new_alerts = NewAlerts(records, view, now)
        self._mutes = records.mutes(now)
        for mute in self._mutes:
            if mute.channel:
                mute.channel = view.router.spelling(mute.channel)

    def note(self, incident: Incident, changes: Sequence[Transition]) -> None:
        self._follow_route(incident)
        if changes and incident.announced and not self._outbox.threads_of(incident):
            incident.announced = False  # a later release told of it in a kind of message that this one cannot edit
        notification = decide_notification(incident, changes, self._mutes, default_channel=self._settings.channel)
        incident.muted_until = notification.muted_until
        if notification.edit != MessageEdit.NONE:
            self._update_threads(incident, notification)
        if notification.tell_platform:
            self._new_alerts.add_for_platform(incident)
        if notification.announce:
            self._announce(incident)

    def finish(self, *, first_scan: bool) -> None:
        self._new_alerts.enqueue(first_scan=first_scan)

    def _follow_route(self, incident: Incident) -> None:
        stuck = self._view.stuck_workloads.get(incident.workload)
        if stuck is None:
            return
        channel = self._view.router.destination(stuck).channel
        if channel != incident.channel and incident.announced:
            self._leave_channel(incident, channel)
        incident.channel = channel

    def _leave_channel(self, incident: Incident, new_channel: str) -> None:
        """When a route changes, the old channel's message drops the incident, and the new channel is told afresh."""
        threads = self._threads_in(incident.channel, incident)
        if new_channel == self._view.router.spelling(incident.channel):  # the same channel, by its name or its ID
            for thread in threads:
                thread.channel = new_channel
            return
        for thread in threads:
            self._outbox.unlink(thread, incident)
            thread.revise(urgent=True)
        incident.announced = False

    def _threads_in(self, channel: str, incident: Incident) -> list[Message]:
        return [thread for thread in self._outbox.threads_of(incident) if thread.channel == channel]

    def _update_threads(self, incident: Incident, notification: Notification) -> None:
        for thread in self._outbox.threads_of(incident):
            thread.revise(urgent=notification.edit == MessageEdit.URGENT)
            if notification.reply and incident.concerns(thread.channel):
                self._reply(thread, incident, notification.reply)
            if notification.reopen_for_platform and thread.channel != incident.channel:
                self._reply(thread, incident, Transition.REOPENED)

    def _announce(self, incident: Incident) -> None:
        """A workload that is stuck again soon after it resolved takes over its old message."""
        incident.announced = True
        incident.reminded_at = self._now
        previous = self._records.incidents.last_resolved(
            incident.workload, since=incident.since - self._settings.reopen_within
        )
        old_threads = self._threads_in(incident.channel, previous) if previous else []
        if not old_threads:
            self._new_alerts.add(incident)
        for thread in old_threads:
            self._outbox.link(thread, [incident])
            thread.revise(urgent=True)
            self._reply(thread, incident, Transition.REOPENED)

    def _reply(self, thread: Message, incident: Incident, change: Transition) -> None:
        earlier = [reply for reply in self._outbox.replies_to(thread) if reply.subject.change == change]
        match decide_reply(thread, change, earlier, remind_every=self._settings.remind_every, now=self._now):
            case ReplyAction.JOIN_UNSENT:
                self._outbox.link(earlier[-1], [incident])
            case ReplyAction.EDIT_LAST:
                self._outbox.link(earlier[-1], [incident])
                earlier[-1].revise(urgent=False)
            case ReplyAction.POST:
                self._enqueue_reply(thread, incident, MessageSubject(change=change))
            case ReplyAction.POST_AND_PING:
                mention = self._view.mention(thread.channel, incident)
                self._enqueue_reply(thread, incident, MessageSubject(mention=mention, change=change))

    def _enqueue_reply(self, thread: Message, incident: Incident, subject: MessageSubject) -> None:
        reply = Message(
            key=f"reply:{uuid4().hex}",
            kind=MessageKind.REPLY,
            channel=thread.channel,
            created_at=self._now,
            subject=subject,
            parent_id=thread.id,
        )
        self._outbox.enqueue(reply, about=[incident])

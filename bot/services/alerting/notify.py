"""Carries out what `incidents.notification` decides, by writing to the outbox: edits, replies and new alerts."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from bot.config.settings import Settings
from bot.incidents.causes_so_far import time_in_state
from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.notification import MessageEdit, Notification, decide_notification
from bot.incidents.outbox import Message, MessageKind
from bot.model.impact import Impact
from bot.services.alerting.handover import Handover
from bot.services.alerting.new_alerts import NewAlerts
from bot.services.alerting.pings import Pings
from bot.services.alerting.replies import Replies
from bot.services.cluster import ClusterView
from bot.store.records import Records


class Notifier:
    """Serves one scan: make it before any incident moves on, call `note` for each, and then `finish`."""

    def __init__(
        self, records: Records, view: ClusterView, settings: Settings, incidents: Sequence[Incident], *, now: datetime
    ) -> None:
        self._incidents = incidents
        self._records = records
        self._outbox = records.outbox
        self._view = view
        self._settings = settings
        self._now = now
        self._pings = Pings(records.outbox, view, settings, now)
        self._new_alerts = NewAlerts(records, self._pings, settings, now)
        self._replies = Replies(records.outbox, self._pings, settings, now)
        self._handover = Handover(records.outbox, self._pings, settings, now)
        self._threads = records.outbox.threads_of_each(incidents)
        self._mutes = records.mutes(now)
        for mute in self._mutes:
            if mute.channel:
                mute.channel = view.router.spelling(mute.channel)

    def note(self, incident: Incident, changes: Sequence[Transition]) -> None:
        self._follow_route(incident)
        if changes and incident.announced and self._is_untold(incident):
            incident.announced = False
        notification = decide_notification(incident, changes, self._mutes)
        incident.muted_until = notification.muted_until
        if notification.edit != MessageEdit.NONE:
            self._update_messages(incident, notification)
        if notification.tell_platform:
            self._new_alerts.add_for_platform(incident, is_new_root_cause=Transition.ROOT_CAUSE_FOUND in changes)
        if notification.list_quietly:
            self._new_alerts.list_quietly(incident)
        if notification.announce:
            self._announce(incident)
        if notification.hand_over and self._is_worth_handing_over(incident):
            self._handover.add(incident)

    def _is_worth_handing_over(self, incident: Incident) -> bool:
        """Not what the default channel has its own alert for, nor a state that the pods may be passing through."""
        if incident.channel == self._view.router.default_channel or incident.impact == Impact.WAITING:
            return False
        return incident.facts.state_since is None or time_in_state(incident, self._now) >= self._settings.stuck_after

    def finish(self, *, first_scan: bool) -> None:
        self._new_alerts.enqueue(first_scan=first_scan)
        self._handover.enqueue()

    def showing_own_fix(self) -> set[Incident]:
        """Once it has finished: the incidents that have an alert to themselves, with a place for their own fix."""
        threads = self._outbox.threads_of_each(self._incidents)
        showing = set()
        for incident in self._incidents:
            for thread in threads.get(incident.id, ()):
                is_team = thread.channel != self._view.router.default_channel
                if thread.kind == MessageKind.ALERT and not (is_team and incident.facts.waits_for_platform):
                    showing.add(incident)
        return showing

    def _follow_route(self, incident: Incident) -> None:
        stuck = self._view.stuck_workloads.get(incident.workload)
        if stuck is None:
            return
        channel = self._view.router.channel_for(stuck, so_far=incident.channel)
        if channel != incident.channel and incident.announced:
            self._leave_channel(incident, channel)
        incident.channel = channel

    def _leave_channel(self, incident: Incident, new_channel: str) -> None:
        """When a route changes, the old channel's message drops the incident, and the new channel is told afresh."""
        if new_channel == self._view.router.spelling(incident.channel):  # the same channel, by its name or its ID
            for thread in self._threads_in(incident.channel, incident):
                thread.channel = new_channel
            return
        for thread in _own(self._threads_in(incident.channel, incident), incident.channel):
            self._outbox.unlink(thread, incident)
            self._threads[incident.id].remove(thread)
            thread.revise(urgent=True)
        incident.announced = False

    def _threads_in(self, channel: str, incident: Incident) -> list[Message]:
        return [thread for thread in self._threads.get(incident.id, ()) if thread.channel == channel]

    def _is_untold(self, incident: Incident) -> bool:
        """Whether no message in its channel is about it any more, as when its root cause is over."""
        if incident.stage != Stage.OPEN:
            return False
        return not any(thread.concerns(incident) for thread in self._threads_in(incident.channel, incident))

    def _update_messages(self, incident: Incident, notification: Notification) -> None:
        is_urgent = notification.edit == MessageEdit.URGENT
        for thread in self._threads.get(incident.id, ()):
            thread.revise(urgent=is_urgent)
            has_own_reminders = notification.reply == Transition.REMINDER and thread.root_cause is not None
            if notification.reply and thread.concerns(incident) and not has_own_reminders:
                self._replies.add(thread, [incident], notification.reply)
        if incident.told.platform_was_asked:
            for ask in self._outbox.asks_about(incident):
                ask.revise(urgent=is_urgent)

    def _announce(self, incident: Incident) -> None:
        """A workload that is stuck again soon after it resolved takes over its old message."""
        incident.announced = True
        incident.reminded_at = self._now
        quiet_at = None if incident.facts.root_cause else incident.impact
        incident.told = replace(incident.told, quietly=not self._pings.is_loud(incident), quiet_at=quiet_at)
        if incident.facts.root_cause and incident.channel == self._view.router.default_channel:
            return  # the message about the root cause is its alert

        previous = self._records.incidents.last_resolved(
            incident.workload, since=incident.since - self._settings.reopen_within
        )
        old_threads = _own(self._outbox.threads_of(previous), incident.channel) if previous else []
        if not old_threads:
            self._new_alerts.add(incident)
        for thread in old_threads:
            self._outbox.link(thread, [incident])
            thread.revise(urgent=True)
            self._replies.add(thread, [incident], Transition.REOPENED)


def _own(threads: Sequence[Message], channel: str) -> list[Message]:
    """Those in the channel, without the groups that list the incident only for its root cause."""
    in_channel = [thread for thread in threads if thread.channel == channel]
    return [thread for thread in in_channel if thread.kind == MessageKind.ALERT or not thread.subject.root_cause]

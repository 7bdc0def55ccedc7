"""Gives each incident of one scan its place in a message: an alert of its own, or an alert group.

Incidents share a message when they have one root cause, or when a channel gets too many at once. Either way they join
a message that is open, if there is one, and its thread gets a ping if they deserve one that it has not had.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain
from uuid import uuid4

from msgspec.structs import replace

from bot.config.settings import Settings
from bot.incidents.incident import Incident, Transition
from bot.incidents.notification import (
    GROUPING_WINDOW,
    is_platform_reminder_due,
    is_since_last_ping,
    owed_ping,
    should_group,
)
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.findings import RootCause
from bot.services.alerting.pings import Pings
from bot.services.alerting.replies import Replies
from bot.store.records import Records


class NewAlerts:
    """Collects incidents until the end of the scan, because what else is stuck decides whether they are grouped."""

    def __init__(self, records: Records, pings: Pings, settings: Settings, now: datetime) -> None:
        self._records = records
        self._outbox = records.outbox
        self._pings = pings
        self._now = now
        self._replies = Replies(records.outbox, pings, settings, now)
        self._remind_every = settings.remind_every
        self._reopen_since = now - settings.reopen_within
        self._default_channel = settings.channel
        self._by_channel: dict[str, list[Incident]] = {}
        self._by_root_cause: dict[str, list[Incident]] = {}
        self._newly_held: set[Incident] = set()
        self._muted: dict[str, list[Incident]] = {}  # by root cause

    def add(self, incident: Incident) -> None:
        self._by_channel.setdefault(incident.channel, []).append(incident)

    def add_for_platform(self, incident: Incident, *, is_new_root_cause: bool) -> None:
        """The message about the incident's root cause may list it already."""
        self._by_root_cause.setdefault(incident.facts.root_key, []).append(incident)
        if is_new_root_cause:
            self._newly_held.add(incident)

    def list_quietly(self, incident: Incident) -> None:
        """So that the message about a muted root cause is not called resolved while that still holds something up."""
        self._muted.setdefault(incident.facts.root_key, []).append(incident)

    def enqueue(self, *, first_scan: bool) -> None:
        for incidents in self._muted.values():
            self._list_quietly(incidents)
        for incidents in self._by_root_cause.values():
            self._tell_platform(incidents)
        for channel, incidents in self._by_channel.items():
            self._tell_channel(channel, incidents, first_scan=first_scan)

    def _list_quietly(self, incidents: Sequence[Incident]) -> None:
        root_cause = incidents[0].facts.root_cause
        assert root_cause is not None
        message = self._open_message(root_cause)
        if message and self._outbox.unlisted(message, incidents):
            message.kind = MessageKind.ALERT_GROUP
            message.revise(urgent=False)
            self._outbox.link(message, incidents)

    def _tell_platform(self, incidents: Sequence[Incident]) -> None:
        root_cause = incidents[0].facts.root_cause
        assert root_cause is not None
        message = self._message_about(root_cause, incidents)
        if message is None:
            is_alone = len(incidents) == 1 and incidents[0].channel == self._default_channel
            kind = MessageKind.ALERT if is_alone else MessageKind.ALERT_GROUP
            self._post(kind, self._default_channel, incidents, root_cause)
            return

        unlisted = set(self._outbox.unlisted(message, incidents))
        not_staying = unlisted | self._newly_held.intersection(incidents)
        arriving = [incident for incident in incidents if incident in not_staying]
        listed = self._outbox.active_subjects(message)
        any_stays = any(each not in not_staying and each.facts.root_key == root_cause.key for each in listed)
        was_over = not any_stays and message.root_cause is not None and message.root_cause.key == root_cause.key
        if unlisted:
            message.kind = MessageKind.ALERT_GROUP
        message.subject = replace(message.subject, root_cause=root_cause)

        if arriving:
            self._join(message, arriving, Transition.REOPENED if was_over else Transition.JOINED)
        self._catch_up(message, incidents)

    def _catch_up(self, message: Message, incidents: Sequence[Incident]) -> None:
        """A ping that the hourly limit held back is only put off."""
        thread = [message, *self._outbox.replies_to(message)]
        loud = [incident for incident in incidents if self._pings.wanted(message.channel, incident)]
        if loud and (news := owed_ping(loud, thread)):
            self._replies.add(message, loud, news, only_with_ping=True)
        if is_platform_reminder_due(incidents, thread, self._remind_every, self._now):
            held = [incident for incident in self._outbox.active_subjects(message) if message.concerns(incident)]
            self._replies.add(message, held, Transition.REMINDER)

    def _message_about(self, root_cause: RootCause, incidents: Sequence[Incident]) -> Message | None:
        """The one that tells of this root cause, or lately did. Failing that, one that is about nothing else now."""
        if open_message := self._open_message(root_cause):
            return open_message
        for incident in incidents:
            for message in self._outbox.threads_of(incident):
                if message.channel == self._default_channel and self._is_superseded(message):
                    return message
        return None

    def _open_message(self, root_cause: RootCause) -> Message | None:
        for message in reversed(self._platform_threads):
            if message.root_cause and message.root_cause.key == root_cause.key and self._is_open(message, root_cause):
                return message
        return None

    @cached_property
    def _platform_threads(self) -> Sequence[Message]:
        return self._outbox.threads_in(self._default_channel, self._reopen_since)

    def _is_open(self, message: Message, root_cause: RootCause) -> bool:
        if any(each.facts.root_key == root_cause.key for each in self._outbox.active_subjects(message)):
            return True
        resolved = self._outbox.resolved_subjects(message, since=self._reopen_since)
        return any(each.facts.root_key == root_cause.key for each in resolved)

    def _is_superseded(self, message: Message) -> bool:
        """A workload's own alert is, and so is the message about a drain once all that it held up has lost its pool."""
        if message.kind == MessageKind.ALERT:
            return True
        if message.subject.root_cause is None:
            return False
        return not any(message.concerns(incident) for incident in self._outbox.active_subjects(message))

    def _tell_channel(self, channel: str, new: list[Incident], *, first_scan: bool) -> None:
        """A team's own trouble must not be buried among what only the platform can mend."""
        if own := [incident for incident in new if not _is_platform_s(incident)]:
            self._announce(channel, own, first_scan=first_scan)
        if held := self._without_further_runs(channel, list(filter(_is_platform_s, new))):
            self._announce(channel, held, first_scan=first_scan)

    def _without_further_runs(self, channel: str, held: list[Incident]) -> list[Incident]:
        """Jobs keep coming for as long as a pool stays full. They join the group that tells of it, if there is one."""
        runs = [incident for incident in held if not incident.workload.behavior.serves]
        joined: set[Incident] = set()
        for group in reversed(self._outbox.threads_in(channel, self._reopen_since)) if runs else ():
            if group.kind != MessageKind.ALERT_GROUP:
                continue
            root_key = self._root_key_of(group)
            if joining := [each for each in runs if each.facts.root_key == root_key and each not in joined]:
                self._join(group, joining, Transition.JOINED)
                joined.update(joining)
        return [incident for incident in held if incident not in joined]

    def _root_key_of(self, message: Message) -> str:
        """Of a message in a team's channel, by one of its incidents."""
        resolved = self._outbox.resolved_subjects(message, since=self._reopen_since, most=1)
        incident = next(chain(self._outbox.active_subjects(message, most=1), resolved), None)
        return incident.facts.root_key if incident else ""

    def _announce(self, channel: str, new: list[Incident], *, first_scan: bool) -> None:
        """They are all the team's own, or all the platform's, and are counted and grouped only with their like."""
        is_platform_s = _is_platform_s(new[0])

        def alike(messages: Sequence[Message]) -> list[Message]:
            of_channel = [message for message in messages if message.root_cause is None]
            return [message for message in of_channel if bool(self._root_key_of(message)) == is_platform_s]

        # Alerts that an outage of Slack has held up would all arrive at once, and so they count as new.
        unsent_alerts = alike(self._outbox.unsent(channel, MessageKind.ALERT))
        unsent_groups = alike(self._outbox.unsent(channel, MessageKind.ALERT_GROUP))
        held_up: list[Incident] = []
        for alert in unsent_alerts:
            held_up += self._outbox.subjects(alert)
        recent = self._records.incidents.announced_since(channel, self._now - GROUPING_WINDOW)
        recent = [incident for incident in recent if _is_platform_s(incident) == is_platform_s]
        too_many = should_group(new=len(new), within_window=len({*new, *held_up, *recent}), first_scan=first_scan)

        if not too_many and not unsent_groups:
            for incident in new:
                self._post(MessageKind.ALERT, channel, [incident])
            return
        for alert in unsent_alerts:
            self._records.remove(alert)
        recent_groups = alike(self._outbox.groups_joined_since(channel, self._now - GROUPING_WINDOW))
        if open_groups := [*recent_groups, *unsent_groups]:
            self._join(open_groups[-1], held_up + new, Transition.JOINED)
        else:
            self._post(MessageKind.ALERT_GROUP, channel, held_up + new)

    def _post(
        self, kind: MessageKind, channel: str, incidents: Sequence[Incident], root_cause: RootCause | None = None
    ) -> None:
        message = Message(
            key=f"{kind}:{uuid4().hex}",
            kind=kind,
            channel=channel,
            created_at=self._now,
            subject=self._pings.added_to(MessageSubject(root_cause=root_cause), channel, incidents),
            joined_at=self._now,
        )
        self._outbox.enqueue(message, about=incidents)

    def _join(self, message: Message, incidents: Sequence[Incident], news: Transition) -> None:
        message.joined_at = self._now
        message.revise(urgent=True)
        self._outbox.link(message, incidents)
        if not message.is_unsent:
            thread = [message, *self._outbox.replies_to(message)]
            is_new = message.root_cause and any(is_since_last_ping(incident, thread) for incident in incidents)
            is_told_by_edit = news == Transition.JOINED and not is_new
            self._replies.add(message, incidents, news, only_with_ping=is_told_by_edit)
        else:
            message.subject = self._pings.added_to(message.subject, message.channel, self._outbox.subjects(message))


def _is_platform_s(incident: Incident) -> bool:
    return incident.facts.root_cause is not None

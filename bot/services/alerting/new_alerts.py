"""Queues the first message about each incident of one scan: an alert of its own, or a place in an alert group."""

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from bot.incidents.incident import Incident, Stage, Transition
from bot.incidents.lifecycle import REPEAT_PING
from bot.incidents.notification import GROUPING_WINDOW, should_group
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.services.cluster import ClusterView
from bot.store.records import Records


class NewAlerts:
    """Collects incidents until the end of the scan, because their number decides whether they are grouped."""

    def __init__(self, records: Records, view: ClusterView, now: datetime) -> None:
        self._records = records
        self._outbox = records.outbox
        self._view = view
        self._now = now
        self._default_channel = view.router.default_channel
        self._by_channel: dict[str, list[Incident]] = {}
        self._for_platform: list[Incident] = []

    def add(self, incident: Incident) -> None:
        self._by_channel.setdefault(incident.channel, []).append(incident)

    def add_for_platform(self, incident: Incident) -> None:
        """For a team's incident that failed nodes have caused. The default channel hears of it only once."""
        self._for_platform.append(incident)

    def enqueue(self, *, first_scan: bool) -> None:
        self._tell_platform()
        for channel, incidents in self._by_channel.items():
            self._tell_channel(channel, incidents, first_scan=first_scan)

    def _tell_platform(self) -> None:
        """An outage gets one message, though its workloads become stuck one after another."""
        untold = [incident for incident in self._for_platform if not self._platform_knows(incident)]
        if not untold:
            return
        group = self._message_about_outage(MessageKind.ALERT_GROUP)
        if group:
            group.revise(urgent=True)
            self._outbox.link(group, untold)
        else:
            own_incidents = self._by_channel.pop(self._default_channel, [])
            self._add_to_group(self._default_channel, own_incidents + untold)

    def _platform_knows(self, incident: Incident) -> bool:
        return any(thread.channel == self._default_channel for thread in self._outbox.threads_of(incident))

    def _tell_channel(self, channel: str, new: list[Incident], *, first_scan: bool) -> None:
        # Alerts that an outage of Slack has held up would all arrive at once, and so they count as new.
        unsent_alerts = self._outbox.unsent(channel, MessageKind.ALERT)
        held_up: list[Incident] = []
        for alert in unsent_alerts:
            held_up += self._outbox.subjects(alert)
        recent = self._records.incidents.announced_since(channel, self._now - GROUPING_WINDOW)
        too_many = should_group(new=len(new), within_window=len({*new, *held_up, *recent}), first_scan=first_scan)

        if too_many or self._outbox.unsent(channel, MessageKind.ALERT_GROUP):
            for alert in unsent_alerts:
                self._records.remove(alert)
            self._add_to_group(channel, held_up + new)
        else:
            for incident in new:
                self._enqueue_alert(channel, incident)

    def _enqueue_alert(self, channel: str, incident: Incident) -> None:
        alert = Message(
            key=f"alert:{uuid4().hex}",
            kind=MessageKind.ALERT,
            channel=channel,
            created_at=self._now,
            subject=self._subject(channel, [incident]),
        )
        self._outbox.enqueue(alert, about=[incident])

    def _add_to_group(self, channel: str, incidents: Sequence[Incident]) -> None:
        subject = self._subject(channel, incidents)
        group = self._group_to_join(channel, needs_ping=bool(subject.mention))
        if group:
            group.revise(urgent=True)
        else:
            group = Message(
                key=f"{MessageKind.ALERT_GROUP}:{uuid4().hex}",
                kind=MessageKind.ALERT_GROUP,
                channel=channel,
                created_at=self._now,
                subject=subject,
            )
            self._outbox.enqueue(group)
        group.joined_at = self._now
        self._outbox.link(group, incidents)

    def _group_to_join(self, channel: str, *, needs_ping: bool) -> Message | None:
        """An edit pings nobody, so a group without a mention cannot take in an incident that needs one."""
        recent = self._outbox.groups_joined_since(channel, self._now - GROUPING_WINDOW)
        unsent = self._outbox.unsent(channel, MessageKind.ALERT_GROUP)
        for group in reversed([*recent, *unsent]):
            if group.subject.mention or not needs_ping:
                return group
        return None

    def _subject(self, channel: str, incidents: Sequence[Incident]) -> MessageSubject:
        """The default channel is pinged only once for an outage."""
        has_outage = any(incident.facts.is_outage for incident in incidents)
        if channel != self._default_channel or not has_outage:
            return MessageSubject(mention=self._first_mention(channel, incidents))
        if self._message_about_outage(MessageKind.ALERT_GROUP) or self._message_about_outage(MessageKind.ALERT):
            incidents = [incident for incident in incidents if not incident.facts.is_outage]
        return MessageSubject(mention=self._first_mention(channel, incidents), change=Transition.NODES_FAILED)

    def _first_mention(self, channel: str, incidents: Sequence[Incident]) -> str:
        for incident in incidents:
            if mention := self._view.mention(channel, incident):
                return mention
        return ""

    def _message_about_outage(self, kind: MessageKind) -> Message | None:
        """A message of the last hour that has told the default channel of nodes that are still down."""
        for message in self._outbox.made_since(kind, self._now - REPEAT_PING):
            if message.subject.change != Transition.NODES_FAILED:
                continue
            for incident in self._outbox.subjects(message):
                if incident.stage == Stage.OPEN and incident.facts.is_outage:
                    return message
        return None

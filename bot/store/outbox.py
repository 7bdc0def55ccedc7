"""Queries on the outbox, and on which incidents each message is about."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, delete, func, insert, select

from bot.incidents.incident import Facts, Incident
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.workloads import Workload
from bot.store.rows import MOST_LISTED, Rows, in_batches
from bot.store.tables import incidents, outbox, outbox_incidents

_IS_THREAD = outbox.c.kind.in_([MessageKind.ALERT, MessageKind.ALERT_GROUP])


class Post(NamedTuple):
    incident_id: int
    channel: str
    channel_id: str
    ts: str
    subject: MessageSubject


class SentPing(NamedTuple):
    """A message that pings, with one open incident that it is about."""

    cluster: str
    workload: Workload
    facts: Facts
    ts: str
    subject: MessageSubject


def _tells_of(incident: Incident) -> ColumnElement[bool]:
    return outbox.c.id.in_(select(outbox_incidents.c.message_id).where(outbox_incidents.c.incident_id == incident.id))


def _is_active_since(start: datetime) -> ColumnElement[bool]:
    return incidents.c.resolved_at.is_(None) | (incidents.c.resolved_at >= start)


class Outbox(Rows):
    def _oldest_first(self, *conditions: ColumnElement[bool]) -> Sequence[Message]:
        return self.session.scalars(select(Message).where(self.ours(outbox), *conditions).order_by(outbox.c.id)).all()

    def get(self, identifier: int | None) -> Message | None:
        if identifier is None:
            return None
        return self.session.scalar(select(Message).where(self.ours(outbox), outbox.c.id == identifier))

    def enqueue(self, message: Message, about: Iterable[Incident] = ()) -> None:
        """A message whose key is there already is not added again."""
        if self.by_key(message.key) is None:
            self.add(message)
            self.link(message, about)

    def link(self, message: Message, about: Iterable[Incident]) -> None:
        unlisted = self.unlisted(message, list(about))
        if rows := [{"message_id": message.id, "incident_id": each.id, "cluster": self.cluster} for each in unlisted]:
            self.session.execute(insert(outbox_incidents), rows)

    def unlisted(self, message: Message, among: Sequence[Incident]) -> list[Incident]:
        """Those that the message does not tell of."""
        links = outbox_incidents.c
        listed: set[int] = set()
        for batch in in_batches([incident.id for incident in among]):
            query = select(links.incident_id).where(links.message_id == message.id, links.incident_id.in_(batch))
            listed.update(self.session.scalars(query))
        return [incident for incident in among if incident.id not in listed]

    def unlink(self, thread: Message, incident: Incident) -> None:
        """Takes the incident out of the message and out of its replies."""
        within = select(outbox.c.id).where((outbox.c.id == thread.id) | (outbox.c.parent_id == thread.id))
        self.session.execute(
            delete(outbox_incidents).where(
                outbox_incidents.c.incident_id == incident.id, outbox_incidents.c.message_id.in_(within)
            )
        )

    def undelivered(self) -> Sequence[Message]:
        return self._oldest_first(outbox.c.wanted > outbox.c.delivered)

    def undelivered_in(self, channel: str) -> Sequence[Message]:
        return self._oldest_first(outbox.c.wanted > outbox.c.delivered, outbox.c.channel == channel)

    def unsent(self, channel: str, kind: MessageKind) -> Sequence[Message]:
        """The messages that have surely never been posted."""
        never_posted = (outbox.c.delivered == 0, outbox.c.ts == "", outbox.c.attempted_at.is_(None))
        return self._oldest_first(outbox.c.channel == channel, outbox.c.kind == kind, *never_posted)

    def threads_of(self, incident: Incident) -> Sequence[Message]:
        """The alerts and alert groups that tell of an incident."""
        return self._oldest_first(_IS_THREAD, _tells_of(incident))

    def threads_of_each(self, among: Sequence[Incident]) -> dict[int, list[Message]]:
        """`threads_of` for many incidents at once, by their IDs."""
        links = outbox_incidents.c
        told_of: dict[int, list[int]] = {}  # by the message's ID
        for batch in in_batches([incident.id for incident in among]):
            query = select(links.message_id, links.incident_id).where(links.incident_id.in_(batch))
            for message_id, incident_id in self.session.execute(query).all():
                told_of.setdefault(message_id, []).append(incident_id)
        threads: dict[int, list[Message]] = {}
        for batch in in_batches(sorted(told_of)):
            for thread in self._oldest_first(_IS_THREAD, outbox.c.id.in_(batch)):
                for incident_id in told_of[thread.id]:
                    threads.setdefault(incident_id, []).append(thread)
        return threads

    def threads_in(self, channel: str, active_since: datetime) -> Sequence[Message]:
        """The alerts and alert groups that tell of an incident that was open at any time from then on."""
        return self._oldest_first(_IS_THREAD, outbox.c.channel == channel, self._tells_of_active(active_since))

    def asks_active_since(self, start: datetime) -> Sequence[Message]:
        return self._oldest_first(outbox.c.kind == MessageKind.ASK, self._tells_of_active(start))

    def tells_of_namespace(self, message: Message, namespace: str, active_since: datetime) -> bool:
        in_namespace = self._tells_of_active(active_since, incidents.c.namespace == namespace)
        return bool(self._oldest_first(outbox.c.id == message.id, in_namespace))

    def _tells_of_active(self, since: datetime, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        linked = select(outbox_incidents.c.message_id).join(incidents)
        return outbox.c.id.in_(linked.where(self.ours(incidents), _is_active_since(since), *conditions))

    def posts(self, active_since: datetime, only: Sequence[int] | None = None) -> Sequence[Post]:
        """Oldest first, a row for each incident of each alert or alert group that has been posted.

        With `only`, the rows of other incidents than these may be left out.
        """
        is_active = _is_active_since(active_since)
        query = (
            select(incidents.c.id, outbox.c.channel, outbox.c.channel_id, outbox.c.ts, outbox.c.subject)
            .select_from(outbox_incidents.join(incidents).join(outbox))
            .where(self.ours(incidents), is_active, _IS_THREAD, outbox.c.ts != "")
        )
        if only is not None and len(only) <= MOST_LISTED:
            query = query.where(incidents.c.id.in_(only))
        return [Post(*row) for row in self.session.execute(query.order_by(outbox.c.id)).all()]

    def pings_in(self, channel: str, clusters: Sequence[str], since: datetime) -> list[SentPing]:
        """Of any of these clusters, since people read them all in one channel."""
        recent = outbox.c.cluster.in_(clusters), outbox.c.channel == channel, outbox.c.created_at > since
        pinging = {row.id: row for row in self.session.execute(select(outbox).where(*recent)) if row.subject.mention}
        columns, links = incidents.c, outbox_incidents.c
        query = select(links.message_id, columns.facts, columns.namespace, columns.kind, columns.name)
        query = query.select_from(outbox_incidents.join(incidents)).where(columns.resolved_at.is_(None))
        found = []
        for batch in in_batches(list(pinging)):
            for message_id, facts, *workload in self.session.execute(query.where(links.message_id.in_(batch))).all():
                message = pinging[message_id]
                found.append(SentPing(message.cluster, Workload(*workload), facts, message.ts, message.subject))
        return found

    def posted_as(self, channel_id: str, ts: str) -> Message | None:
        found = self._oldest_first(outbox.c.channel_id == channel_id, outbox.c.ts == ts)
        return found[0] if found else None

    def asks_about(self, incident: Incident) -> Sequence[Message]:
        return self._oldest_first(outbox.c.kind == MessageKind.ASK, _tells_of(incident))

    def replies_to(self, parent: Message) -> Sequence[Message]:
        return self._oldest_first(outbox.c.parent_id == parent.id)

    def groups_joined_since(self, channel: str, since: datetime) -> Sequence[Message]:
        return self._oldest_first(
            outbox.c.channel == channel, outbox.c.kind == MessageKind.ALERT_GROUP, outbox.c.joined_at > since
        )

    def made_since(self, kind: MessageKind, since: datetime) -> Sequence[Message]:
        return self._oldest_first(outbox.c.kind == kind, outbox.c.created_at > since)

    def by_key(self, key: str) -> Message | None:
        return self.session.scalar(select(Message).where(self.ours(outbox), outbox.c.key == key))

    def subjects(self, message: Message) -> list[Incident]:
        """The latest incident of each workload, since one that sticks again takes over the old one's message."""
        query = (
            select(Incident)
            .join(outbox_incidents)
            .where(outbox_incidents.c.message_id == message.id)
            .order_by(incidents.c.id)
        )
        latest = {incident.workload: incident for incident in self.session.scalars(query)}
        return list(latest.values())

    # The message about a pool that stays full may have told of any number of Jobs. These read few of them.

    def active_subjects(self, message: Message, *, most: int | None = None) -> Iterator[Incident]:
        """They are loaded as they are needed, the oldest first."""
        query = self._subject_ids(message, incidents.c.resolved_at.is_(None))
        return self._load(query.order_by(incidents.c.id).limit(most))

    def resolved_subjects(self, message: Message, *, since: datetime, most: int | None = None) -> Iterator[Incident]:
        """Likewise, the last to resolve first."""
        query = self._subject_ids(message, incidents.c.resolved_at >= since)
        return self._load(query.order_by(incidents.c.resolved_at.desc(), incidents.c.id).limit(most))

    def subject_count(self, message: Message) -> int:
        """Of the workloads that it has told of."""
        workloads = select(incidents.c.namespace, incidents.c.kind, incidents.c.name).join(outbox_incidents)
        workloads = workloads.where(outbox_incidents.c.message_id == message.id).distinct()
        return self.session.scalar(select(func.count()).select_from(workloads.subquery())) or 0

    def _subject_ids(self, message: Message, condition: ColumnElement[bool]) -> Select[int]:
        links = outbox_incidents.c
        is_linked = select(links.incident_id).where(links.message_id == message.id, links.incident_id == incidents.c.id)
        return select(incidents.c.id).where(self.ours(incidents), condition, is_linked.exists())

    def _load(self, identifiers: Select[int]) -> Iterator[Incident]:
        for batch in in_batches(self.session.scalars(identifiers).all()):
            query = select(Incident).where(incidents.c.id.in_(batch))
            by_id = {incident.id: incident for incident in self.session.scalars(query)}
            yield from (by_id[identifier] for identifier in batch if identifier in by_id)

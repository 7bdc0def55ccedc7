"""Queries on the outbox, and on which incidents each message is about."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, delete, insert, select

from bot.incidents.incident import Incident
from bot.incidents.outbox import Message, MessageKind
from bot.store.rows import Rows
from bot.store.tables import incidents, outbox, outbox_incidents

_c, _link = outbox.c, outbox_incidents.c


class Outbox(Rows):
    def _oldest_first(self, *conditions: ColumnElement[bool]) -> Sequence[Message]:
        return self.session.scalars(select(Message).where(self.ours(outbox), *conditions).order_by(_c.id)).all()

    def get(self, identifier: int | None) -> Message | None:
        return next(iter(self._oldest_first(_c.id == identifier)), None) if identifier else None

    def enqueue(self, message: Message, about: Iterable[Incident] = ()) -> Message:
        """A message whose key is there already is not added again."""
        existing = self._oldest_first(_c.key == message.key)
        if not existing:
            self.add(message)
            self.link(message, about)
        return existing[0] if existing else message

    def link(self, message: Message, about: Iterable[Incident]) -> None:
        known = set(self.session.scalars(select(_link.incident_id).where(_link.message_id == message.id)))
        if rows := [
            {"message_id": message.id, "incident_id": each.id, "cluster": self.cluster}
            for each in about
            if each.id not in known
        ]:
            self.session.execute(insert(outbox_incidents), rows)

    def unlink(self, thread: Message, incident: Incident) -> None:
        """From the message and its replies."""
        within = select(_c.id).where((_c.id == thread.id) | (_c.parent_id == thread.id))
        self.session.execute(
            delete(outbox_incidents).where(_link.incident_id == incident.id, _link.message_id.in_(within))
        )

    def undelivered(self) -> Sequence[Message]:
        return self._oldest_first(_c.wanted > _c.delivered)

    def unsent(self, channel: str, kind: MessageKind) -> Sequence[Message]:
        """Those that have surely never been posted."""
        never = (_c.delivered == 0, _c.ts == "", _c.attempted_at.is_(None))
        return self._oldest_first(_c.channel == channel, _c.kind == kind, *never)

    def threads_of(self, incident: Incident) -> Sequence[Message]:
        """The alerts and folds that tell of an incident."""
        return self._oldest_first(
            _c.parent_id.is_(None), _c.id.in_(select(_link.message_id).where(_link.incident_id == incident.id))
        )

    def replies_to(self, parent: Message) -> Sequence[Message]:
        return self._oldest_first(_c.parent_id == parent.id)

    def folds_since(self, channel: str, since: datetime) -> Sequence[Message]:
        return self._oldest_first(_c.channel == channel, _c.kind == MessageKind.FOLD, _c.joined_at > since)

    def made_since(self, kind: MessageKind, since: datetime) -> Sequence[Message]:
        return self._oldest_first(_c.kind == kind, _c.created_at > since)

    def subjects(self, message: Message) -> list[Incident]:
        """The latest incident of each workload, since one that sticks again takes over the old one's message."""
        query = select(Incident).join(outbox_incidents).where(_link.message_id == message.id).order_by(incidents.c.id)
        return list({each.workload: each for each in self.session.scalars(query)}.values())

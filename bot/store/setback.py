"""Redates what was written while the clock was ahead, once it has gone back.

Every pause and reminder counts from a time on record, so one that lay a month ahead would silence the bot for a month.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Table, delete, func, or_, select, update

from bot.incidents.outbox import MessageKind
from bot.store import tables
from bot.store.records import Records
from bot.store.types import Moment

_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_LAST_DAY = timedelta(days=1)
_END_OF_MUTE = "muted_until"  # it lies ahead by right, and each scan copies it from the mute
_LONGEST_SCAN = timedelta(minutes=5)


class Setback(NamedTuple):
    at: datetime  # by the clock as it is now
    by: timedelta

    def redate(self, records: Records) -> None:
        """Of what is closed, only the last day is redated: if it is now that the clock is wrong, the rest was right."""
        self._redate_open(records, after=self.at)
        last_day = self.at + max(timedelta(), self.by - _LAST_DAY)
        for table in (tables.incidents, tables.incident_log, tables.disruptions, tables.gone_nodes):
            self._redate_rows(records, table, after=last_day)
        if self.by > _LAST_DAY:  # a mute does not record when it was made, so only its end can show that
            for mute in records.mutes(last_day):
                mute.until -= self.by

    def redate_late_writes(self, records: Records, now: datetime) -> None:
        """A scan or a delivery that was under way still writes the time at which it began."""
        if abs(now - self.at) < min(_LONGEST_SCAN, self.by / 4):
            self._redate_open(records, after=self.at + self.by / 2)

    def _redate_open(self, records: Records, *, after: datetime) -> None:
        records.session.flush()
        _forget_digests(records, after=after)
        self._redate_rows(records, tables.clusters, after=after)
        self._redate_rows(records, tables.outbox, after=after)
        self._redate_rows(records, tables.incidents, tables.incidents.c.resolved_at.is_(None), after=after)
        records.session.expire_all()

    def _redate_rows(self, records: Records, table: Table, *only: ColumnElement[bool], after: datetime) -> None:
        moments = [column for column in table.c if isinstance(column.type, Moment) and column.key != _END_OF_MUTE]
        query = select(table).where(records.ours(table), or_(*(column > after for column in moments)), *only)
        for row in records.session.execute(query).all():
            values = dict(zip(table.c.keys(), row, strict=True))
            key = [column == values[column.key] for column in table.primary_key]
            times = [values[column.key] for column in moments if values[column.key]]
            earliest = max((time for time in times if time <= self.at), default=_LONG_AGO)
            records.session.execute(update(table).where(*key).values(self._changes(values, earliest)))

    def _changes(self, values: Mapping[str, Any], earliest: datetime) -> dict[str, Any]:
        """No time moves before `earliest`, so that a row's times stay in their order."""
        changes: dict[str, Any] = {}
        for name, value in values.items():
            if isinstance(value, datetime) and value > self.at and name != _END_OF_MUTE:
                changes[name] = max(earliest, min(value - self.by, self.at))
            elif isinstance(value, Struct) and (inner := self._changes(structs.asdict(value), earliest)):
                changes[name] = structs.replace(value, **inner)
        return changes


def _forget_digests(records: Records, *, after: datetime) -> None:
    """Their dates are yet to come, and the next digest goes on from the last true one."""
    outbox, state = tables.outbox, records.state
    is_digest = records.ours(outbox) & (outbox.c.kind == MessageKind.DIGEST)
    if state.digested_until and state.digested_until > after:
        records.session.execute(delete(outbox).where(is_digest, outbox.c.created_at > after))
        state.digested_until = records.session.scalar(select(func.max(outbox.c.created_at)).where(is_digest))
        state.digest_date = None
        records.session.flush()

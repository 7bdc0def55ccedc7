"""Transactions, and the lease that lets one process at a time scan and post."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import Engine, insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from bot.model.errors import ExpectedError, StoreError
from bot.store.engine import migrate, pending_migrations, translated
from bot.store.records import Records
from bot.store.setback import Setback
from bot.store.tables import ClusterState, incidents, seen_events

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=15)
RENEW_EVERY = timedelta(seconds=3)
_FORGET_REPLICA_AFTER = 4 * LEASE
_OUT_OF_REACH_AFTER = 4 * LEASE
_LONGEST_LEASE = 2 * LEASE  # one that ends later than this was written by a clock that was ahead
_LEAP = timedelta(days=1)  # of the clock, which is then in doubt for as long


class LeaseLost(ExpectedError):
    """Another process leads now. Nothing of the transaction was written."""


class Database:
    """One cluster's part of the database, with that cluster's lease. Those of one process share an engine."""

    def __init__(self, engine: Engine, cluster: str) -> None:
        self.engine = engine
        self.cluster = cluster
        self._writer = self.engine.execution_options(writes=True)
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{uuid4().hex[:8]}"
        self.epoch: int | None = None  # of the lease that we hold, or last believed that we held
        self._until: datetime | None = None
        self._opened = False
        self._renewed_at: datetime | None = None
        self._failing_since: datetime | None = None
        self._lease_seen: tuple[datetime, datetime] | None = None  # its end, and since when it has been that
        self._setback: Setback | None = None
        self._leapt_at: datetime | None = None

    def open(self, now: datetime) -> None:
        migrate(self.engine)
        with translated(), Session(self._writer) as session:
            if session.get(ClusterState, self.cluster) is None:
                session.add(ClusterState(self.cluster, now))
                try:
                    session.commit()
                except IntegrityError:  # another replica was first
                    session.rollback()
        self._opened = True

    def is_current(self) -> bool:
        """Whether the schema is this release's. Asking changes nothing."""
        with translated(), self.engine.connect() as connection:
            return not pending_migrations(connection)

    def close(self) -> None:
        self.engine.dispose()

    def _session(self, engine: Engine) -> Session:
        if not self._opened:  # its schema may be that of another release
            raise StoreError("the database has not been opened yet")
        return Session(engine, expire_on_commit=False)

    @contextmanager
    def reading(self) -> Iterator[Records]:
        with translated(), self._session(self.engine) as session:
            yield Records(session, self.cluster)

    @contextmanager
    def writing(self) -> Iterator[Records]:
        """Writers of one cluster take turns, by a lock on its row. Keep them short: no diagnosis, and no Slack."""
        with translated(), self._session(self._writer) as session, session.begin():
            held = session.get(ClusterState, self.cluster, with_for_update=True)
            yield Records(session, self.cluster, held)

    @contextmanager
    def leading(self) -> Iterator[Records]:
        """Like `writing`, for what only the holder of the lease may write."""
        with self.writing() as records:
            if records.state.holder != self._holder or records.state.epoch != self.epoch:
                raise LeaseLost("another process holds the lease")
            yield records

    def outlast(self, records: Records, now: datetime) -> None:
        """For the end of a long `leading` transaction, during which the lease could not be renewed."""
        if records.state.lease_until and records.state.lease_until < now + LEASE - 2 * RENEW_EVERY:
            records.state.lease_until = now + LEASE

    def leads(self, now: datetime) -> bool:
        """After the clock has jumped, either way, not until the lease is renewed."""
        return self._until is not None and timedelta() < self._until - now <= _LONGEST_LEASE

    def trusts_clock(self, now: datetime) -> bool:
        """Whether to forget what is old by it. A clock that has just leapt may well come back."""
        if self._renewed_at is None or abs(now - self._renewed_at) >= _LEAP:
            return False
        return self._leapt_at is None or abs(now - self._leapt_at) >= _LEAP

    def in_reach(self, now: datetime) -> bool:
        """As the lease's renewals show, so that asking costs nothing and never waits."""
        if not self._opened:
            return False
        return self._failing_since is None or abs(now - self._failing_since) < _OUT_OF_REACH_AFTER

    def is_prompt(self, now: datetime) -> bool:
        """Whether the last renewal went well and was not long ago, so that a query is unlikely to hang."""
        return self._failing_since is None and self._renewed_at is not None and abs(now - self._renewed_at) < LEASE

    def renew(self, now: datetime, *, reaches_cluster: bool) -> bool:
        """Takes or extends the lease. A replica that cannot reach the cluster yields to one that can."""
        try:
            if not self._opened:  # it was away at the start
                self.open(now)
            self._claim(now, reaches_cluster=reaches_cluster)
        except StoreError:
            if self._failing_since is None:
                self._failing_since = now
            raise
        self._failing_since = None
        self._renewed_at = now
        return self.leads(now)

    def _claim(self, now: datetime, *, reaches_cluster: bool) -> None:
        with self.writing() as records:
            state = records.state
            records.replicas.remove_silent(now, _FORGET_REPLICA_AFTER)
            records.replicas.check_in(self._holder, now, reaches_cluster=reaches_cluster)
            last_known = self._renewed_at or state.lease_until
            if last_known and abs(now - last_known) >= _LEAP:
                self._leapt_at = now
            if not reaches_cluster and records.replicas.any_reaches_cluster(since=now - 2 * RENEW_EVERY):
                self._give_up_lease(state)
            elif state.holder != self._holder and self._is_free(state, now):
                state.holder = self._holder
                state.epoch += 1
            if state.holder == self._holder:
                self._redate_if_set_back(records, now)
                state.lease_until = now + LEASE

        # This comes after the commit, because a lease that was not stored is not held.
        if state.holder == self._holder:
            self.epoch = state.epoch
            self._until = state.lease_until
        else:
            self._forget_lease()

    def _is_free(self, state: ClusterState, now: datetime) -> bool:
        """However far ahead a lease ends, it has run out once nobody has renewed it for its length."""
        if not state.holder or state.lease_until is None or state.lease_until <= now:
            return True
        if self._lease_seen is None or self._lease_seen[0] != state.lease_until:
            self._lease_seen = state.lease_until, now
        return state.lease_until - now > _LONGEST_LEASE and abs(now - self._lease_seen[1]) >= LEASE

    def _redate_if_set_back(self, records: Records, now: datetime) -> None:
        """The lease shows the last time that any leader's clock read."""
        until = records.state.lease_until
        if until and until - now > _LONGEST_LEASE:
            self._setback = Setback(at=now, by=until - LEASE - now)
            seconds = round(self._setback.by.total_seconds())
            log.warning("the clock has gone back", extra={"cluster": self.cluster, "seconds": seconds})
            self._setback.redate(records)
        elif self._setback:
            self._setback.redate_late_writes(records, now)

    def release(self) -> None:
        self._forget_lease()
        with self.writing() as records:
            records.replicas.check_out(self._holder)
            self._give_up_lease(records.state)

    def _give_up_lease(self, state: ClusterState) -> None:
        if state.holder == self._holder:
            state.holder = ""
            state.lease_until = self._renewed_at  # it has run out, and still shows what the clock read

    def _forget_lease(self) -> None:
        self.epoch = None
        self._until = None

    def take_event(self, event_id: str, now: datetime) -> bool:
        """True for the first replica that asks, and only once. The key decides, so it waits for no scan's lock."""
        with translated(), self._session(self._writer) as session:
            try:
                session.execute(insert(seen_events).values(cluster=self.cluster, event_id=event_id, at=now))
                session.commit()
            except IntegrityError:
                return False
        return True

    def clusters_with_incidents(self) -> list[str]:
        """In the whole database. Every schema has this column, so it need not have been opened."""
        with translated(), self.engine.connect() as connection:
            if not self.engine.dialect.has_table(connection, incidents.name):
                return []
            return sorted(connection.scalars(select(incidents.c.cluster).distinct()))

    def replica_count(self) -> int:
        """With those that died in the last minute, whose connections Slack may still be counting."""
        with self.reading() as records:
            return records.replicas.count()

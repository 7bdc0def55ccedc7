"""Transactions, and the lease that lets one process at a time scan and post."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import Engine, delete, func, insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from bot.model.errors import Problem, StoreError
from bot.store.engine import migrate, open_engine, pending_migrations, translated
from bot.store.records import Records
from bot.store.tables import ClusterState, replicas

LEASE, RENEW_EVERY = timedelta(seconds=15), timedelta(seconds=3)


class LeaseLost(Problem):
    """Another process leads now. Nothing of the transaction was written."""


class Database:
    def __init__(self, url: str, cluster: str) -> None:
        self.engine, self.cluster = open_engine(url), cluster
        self._writer = self.engine.execution_options(writes=True)
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{uuid4().hex[:8]}"
        self.epoch: int | None = None  # of the lease that we hold, or last believed that we held
        self._until: datetime | None = None
        self._opened = False
        self._failing_since: datetime | None = None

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
        """Changes nothing."""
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
        with self.writing() as records:
            if (records.state.holder, records.state.epoch) != (self._holder, self.epoch):
                raise LeaseLost("another process holds the lease")
            yield records

    def leads(self, now: datetime) -> bool:
        return self._until is not None and now < self._until

    def in_reach(self, now: datetime) -> bool:
        """As the lease's renewals show, so that asking costs nothing and never waits."""
        return self._opened and now - (self._failing_since or now) < 4 * LEASE

    def renew(self, now: datetime, *, sighted: bool) -> bool:
        """Take the lease if it is free, or extend it. One that cannot see the cluster yields to one that can."""
        try:
            if not self._opened:  # it was away at the start
                self.open(now)
            self._claim(now, sighted)
        except StoreError:
            self._failing_since = self._failing_since or now
            raise
        self._failing_since = None
        return self.leads(now)

    def _claim(self, now: datetime, sighted: bool) -> None:
        with self.writing() as records:
            state, ours = records.state, replicas.c.cluster == self.cluster
            records.session.execute(
                delete(replicas).where(
                    ours, (replicas.c.holder == self._holder) | (replicas.c.seen_at < now - 4 * LEASE)
                )
            )
            records.session.execute(
                insert(replicas).values(cluster=self.cluster, holder=self._holder, seen_at=now, sighted=sighted)
            )
            better = select(func.count()).where(ours, replicas.c.sighted, replicas.c.seen_at > now - 2 * RENEW_EVERY)
            if not sighted and records.session.scalar(better):
                if state.holder == self._holder:
                    state.holder, state.lease_until = "", None
            elif state.holder != self._holder and (state.lease_until is None or state.lease_until <= now):
                state.holder, state.epoch = self._holder, state.epoch + 1
            if state.holder == self._holder:
                state.lease_until = now + LEASE
        self.epoch, self._until = (state.epoch, state.lease_until) if state.holder == self._holder else (None, None)

    def release(self) -> None:
        self.epoch = self._until = None
        with self.writing() as records:
            records.session.execute(
                delete(replicas).where(replicas.c.cluster == self.cluster, replicas.c.holder == self._holder)
            )
            if records.state.holder == self._holder:
                records.state.holder, records.state.lease_until = "", None

    def replica_count(self) -> int:
        """With those that died in the last minute, whose connections Slack may still be counting."""
        with self.reading() as records:
            return records.session.scalar(select(func.count()).where(replicas.c.cluster == self.cluster)) or 0

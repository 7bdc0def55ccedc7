"""Queries on the bot's own processes, each of which checks in whenever it asks for the lease."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select

from bot.store.rows import Rows
from bot.store.tables import replicas


class BotReplicas(Rows):
    def check_in(self, holder: str, now: datetime, *, reaches_cluster: bool) -> None:
        self.put(replicas, {"holder": holder}, seen_at=now, reaches_cluster=reaches_cluster)

    def check_out(self, holder: str) -> None:
        self.delete_where(replicas, replicas.c.holder == holder)

    def remove_silent(self, now: datetime, within: timedelta) -> None:
        """Also those that were last seen by a clock that was ahead."""
        is_recent = replicas.c.seen_at.between(now - within, now + within)
        self.delete_where(replicas, ~is_recent)

    def any_reaches_cluster(self, *, since: datetime) -> bool:
        return self.count(replicas.c.reaches_cluster, replicas.c.seen_at > since) > 0

    def count(self, *conditions: ColumnElement[bool]) -> int:
        return self.session.execute(select(func.count()).where(self.ours(replicas), *conditions)).scalar_one()

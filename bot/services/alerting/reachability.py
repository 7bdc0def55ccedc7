"""Tells the default channel when the cluster has been unreachable for a while, and when it is reachable again."""

from datetime import datetime, timedelta

from bot.config.settings import Settings
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.store.records import Records

REPORT_UNREACHABLE_AFTER = timedelta(minutes=5)


def report_unreachable(records: Records, settings: Settings, *, since: datetime, now: datetime) -> None:
    if records.state.unreachable_since is not None:
        return
    records.state.unreachable_since = since
    message = Message(
        key=f"{MessageKind.CLUSTER_UNREACHABLE}:{since.isoformat()}",
        kind=MessageKind.CLUSTER_UNREACHABLE,
        channel=settings.channel,
        created_at=now,
        subject=MessageSubject(mention=settings.mention, start=since),
    )
    records.outbox.enqueue(message)


def report_reachable(records: Records, settings: Settings, now: datetime) -> None:
    """Says nothing unless the cluster was reported as unreachable."""
    since = records.state.unreachable_since
    if since is None:
        return
    records.state.unreachable_since = None
    message = Message(
        key=f"{MessageKind.CLUSTER_REACHABLE}:{since.isoformat()}",
        kind=MessageKind.CLUSTER_REACHABLE,
        channel=settings.channel,
        created_at=now,
        subject=MessageSubject(start=since, end=now),
    )
    records.outbox.enqueue(message)

"""Tells the default channel what another channel is missing, in one message a day that is kept up to date."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.incidents.incident import Incident
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.store.outbox import Outbox


def report(outbox: Outbox, failed: Message, error: str, *, default_channel: str, now: datetime) -> None:
    key = f"broken:{failed.channel}:{now.date()}"
    if notice := outbox.by_key(key):
        notice.subject = replace(notice.subject, error=error)
        notice.revise(urgent=failed.failures == 1)  # at a later failure, it has been told of already
        return
    subject = MessageSubject(channel=failed.channel, error=error)
    outbox.enqueue(Message(key, MessageKind.BROKEN_CHANNEL, channel=default_channel, created_at=now, subject=subject))


def no_longer_waits(outbox: Outbox, message: Message) -> None:
    """A message that had failed is now delivered or given up, so the notices that told of it are out of date."""
    for notice in outbox.made_since(MessageKind.BROKEN_CHANNEL, message.created_at - timedelta(days=1)):
        if notice.subject.channel == message.channel:
            notice.revise(urgent=False)


def untold(outbox: Outbox, channel: str) -> list[Incident] | None:
    """The incidents of which the channel is missing news. None once nothing that failed there waits any more."""
    waiting = outbox.undelivered_in(channel)
    if not any(message.failures for message in waiting):
        return None
    incidents = {}
    for message in waiting:
        for incident in outbox.subjects(message):
            incidents[incident.workload] = incident
    return list(incidents.values())

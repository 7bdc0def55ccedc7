"""A team asks the platform for help with its stuck workloads."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto

from msgspec.structs import replace

from bot.config.settings import Settings
from bot.incidents.incident import Incident, Stage
from bot.incidents.lifecycle import REPEAT_PING
from bot.incidents.notification import last_ping
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.store.records import Records


class AskResult(Enum):
    SENT = auto()
    SENT_BEFORE = auto()
    OVER = auto()


def ask_platform(
    records: Records, incident_ids: Sequence[int], settings: Settings, *, user: str, now: datetime
) -> AskResult:
    """Each incident is asked about once, whoever presses the button and however often."""
    found = [records.incidents.get(identifier) for identifier in incident_ids]
    still_open = [incident for incident in found if incident and incident.stage == Stage.OPEN]
    unasked = [incident for incident in still_open if not incident.told.asked_by]
    if not unasked:
        return AskResult.SENT_BEFORE if still_open else AskResult.OVER

    parent = _platform_s_thread(records, unasked, settings.channel)
    mention = settings.mention
    if parent:  # forty teams may ask about one lost pool
        replies = records.outbox.replies_to(parent)
        pinged_at = last_ping([parent, *replies])
        if pinged_at and now - pinged_at < REPEAT_PING:
            mention = ""
    ask = Message(
        key=f"{MessageKind.ASK}:{unasked[0].id}",
        kind=MessageKind.ASK,
        channel=settings.channel,
        created_at=now,
        subject=MessageSubject(mention=mention, user=user),
        parent_id=parent.id if parent else None,
    )
    records.outbox.enqueue(ask, about=unasked)
    for incident in unasked:
        incident.told = replace(incident.told, asked_by=user)
        for thread in records.outbox.threads_of(incident):
            thread.revise(urgent=True)
    return AskResult.SENT


def _platform_s_thread(records: Records, incidents: Sequence[Incident], default_channel: str) -> Message | None:
    """The message in which the platform has heard of all of these already."""
    for thread in reversed(records.outbox.threads_of(incidents[0])):
        is_about_all = all(incident.facts.root_cause and thread.concerns(incident) for incident in incidents)
        if thread.channel == default_channel and is_about_all:
            return thread
    for ask in reversed(records.outbox.asks_about(incidents[0])):
        is_about_all = all(map(ask.concerns, incidents)) and not records.outbox.unlisted(ask, incidents)
        if not ask.subject.user and is_about_all:
            return ask
    return None

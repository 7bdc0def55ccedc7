"""Appends to the log of each incident, from which the digest works out the time that was lost."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.incidents.incident import Incident, LogEntry, Transition
from bot.incidents.observation import growth
from bot.store.records import Records


def record_opening(records: Records, incident: Incident, stuck: StuckWorkload, now: datetime) -> None:
    """The entries are dated back, because time is lost from when each pod stuck, not from when anyone was told."""
    entries = []
    change = Transition.OPENED
    for at, pods in growth(incident, stuck):
        entries += _entries(incident, change, at=min(at, now), pods=pods)
        change = Transition.RECOUNTED
    records.add(*entries)


def record_changes(records: Records, incident: Incident, changes: Sequence[Transition], now: datetime) -> None:
    pods = 0 if incident.clear_since else incident.facts.replicas.stuck
    for change in changes:
        if change != Transition.REFRESHED:
            records.add(*_entries(incident, change, at=now, pods=pods))


def _entries(incident: Incident, change: Transition, *, at: datetime, pods: int) -> list[LogEntry]:
    """One for each cause. Pods that are only on their way to running count under the main one."""
    facts = incident.facts
    main_cause = facts.to_tell.cause
    by_cause = Counter({main_cause: pods})
    for other in facts.explanations[1:]:
        share = min(other.pods, by_cause[main_cause] - 1)
        if share > 0 and not other.is_passing:
            by_cause[main_cause] -= share
            by_cause[other.cause] += share
    return [LogEntry(incident.id, at=at, change=change, cause=cause, pods=count) for cause, count in by_cause.items()]

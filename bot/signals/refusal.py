"""What a controller was told when the API server refused to create its pod."""

from datetime import datetime
from typing import NamedTuple

from bot.model.controllers import Controller
from bot.model.kinds import AnyKind
from bot.model.meta import condition
from bot.model.snapshot import Snapshot

FAILED_CREATE = "FailedCreate"


class FailedCreate(NamedTuple):
    message: str
    since: datetime | None


def in_condition(controller: Controller) -> FailedCreate | None:
    """Only ReplicaSets have this condition, which their Deployments copy."""
    failure = condition(controller.status.conditions, "ReplicaFailure")
    if failure and failure.status == "True" and failure.reason == FAILED_CREATE:
        return FailedCreate(failure.message, failure.last_transition_time)
    return None


def in_events(kind: AnyKind, controller: Controller, snapshot: Snapshot) -> FailedCreate | None:
    """None if a pod has been created since the last refusal."""
    events = snapshot.events_of((kind, controller.namespace, controller.name), controller.metadata.uid)
    failed = next((event for event in events if event.reason == FAILED_CREATE), None)
    if failed is None or failed.last != events[0].last:
        return None
    # The same event is counted up for hours, so the refusals in a row began no sooner than the last other event.
    other_times = [event.last for event in events if event is not failed]
    return FailedCreate(failed.message, max([failed.first, *other_times]))

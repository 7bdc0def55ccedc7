"""What the cluster autoscaler or Karpenter last said about a pod, in its events."""

from collections.abc import Sequence
from datetime import datetime

from bot.model.events import Event
from bot.model.findings import AutoscalerState, AutoscalerStatus
from bot.model.redaction import redact
from bot.model.snapshot import Snapshot

_STATE_BY_REASON: dict[str, AutoscalerState] = {
    "TriggeredScaleUp": "scaling-up",
    "Nominated": "scaling-up",
    "NotTriggerScaleUp": "cannot-help",
    "NoCompatibleInstanceTypes": "cannot-help",
    "FailedScaleUp": "failed",
    "ScaleUpFailed": "failed",
    "ScaleUpTimedOut": "failed",
    "FailedToScaleUpGroup": "failed",
}


def autoscaler_status(events: Sequence[Event], snapshot: Snapshot) -> AutoscalerStatus | None:
    """From the newest event, except that a group in back-off only echoes the failure that put it there."""
    reports = [(state, event) for event in events if (state := state_reported(event, snapshot))]
    if not reports:
        return None
    state, event = reports[0]
    if "backoff" in event.message:
        failures = [report for report in reports if report[0] == "failed"]
        if failures:
            state, event = failures[0]
    return AutoscalerStatus(state, redact(event.message))


def scale_up_requested_at(events: Sequence[Event], snapshot: Snapshot) -> datetime:
    """For a pod whose status is `scaling-up`. Karpenter repeats its event, so its first time counts."""
    return next(event.first for event in events if state_reported(event, snapshot))


def state_reported(event: Event, snapshot: Snapshot) -> AutoscalerState | None:
    """None for an event that is not an autoscaler's, or that says nothing about a new node."""
    if event.reason == "FailedScheduling":  # Karpenter uses the scheduler's reason
        is_karpenter = "karpenter" in event.source or event.message.startswith("Failed to schedule pod,")
        return "cannot-help" if is_karpenter else None
    if event.reason == "Nominated" and _names_node_in_service(event, snapshot):
        return None
    return _STATE_BY_REASON.get(event.reason)


def _names_node_in_service(event: Event, snapshot: Snapshot) -> bool:
    node = snapshot.node(event.message.rpartition("node/")[2].strip())
    return node is not None and node.ready and not any(taint.is_transient for taint in node.spec.taints)

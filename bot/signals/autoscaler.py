"""What the cluster autoscaler or Karpenter has said about a pod, in its events."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from bot.model.events import Event
from bot.model.findings import AutoscalerState, AutoscalerStatus
from bot.model.node_groups import short_id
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
_CLAIM_OR_GROUP = re.compile(r"nodeclaim/([\w.-]+)|\{(\S+) \d+->\d+")


class ScaleUp(NamedTuple):
    """A node that was asked for, for this pod."""

    name: str  # of the NodeClaim or the node group; empty if the event does not say
    by_karpenter: bool
    first: datetime
    last: datetime


class AutoscalerEvents:
    """For one pod."""

    def __init__(self, events: Sequence[Event], snapshot: Snapshot) -> None:
        self._reports = [(state, event) for event in events if (state := state_reported(event, snapshot))]

    @property
    def status(self) -> AutoscalerStatus | None:
        """From the newest event, except that a group in back-off only echoes the failure that put it there."""
        if not self._reports:
            return None
        state, event = self._reports[0]
        if "backoff" in event.message:
            failures = [report for report in self._reports if report[0] == "failed"]
            if failures:
                state, event = failures[0]
        return AutoscalerStatus(state, redact(event.message))

    @property
    def scale_ups(self) -> list[ScaleUp]:
        """Newest first."""
        scale_ups = []
        for state, event in self._reports:
            if state == "scaling-up":
                names = [claim or short_id(group) for claim, group in _CLAIM_OR_GROUP.findall(event.message)]
                by_karpenter = event.reason == "Nominated"
                scale_ups += [ScaleUp(name, by_karpenter, event.first, event.last) for name in names or [""]]
        return scale_ups

    @property
    def last_refused_by_karpenter(self) -> datetime | None:
        times = (event.last for state, event in self._reports if state == "cannot-help" and _is_karpenters(event))
        return next(times, None)

    def refusal(self, *, by_karpenter: bool) -> Event | None:
        """Where that autoscaler's last word is that it will add no node."""
        for state, event in self._reports:
            if _is_karpenters(event) == by_karpenter and state != "failed":
                return event if state == "cannot-help" else None
        return None


def says_too_small(message: str) -> bool:
    """Of Karpenter's. "No type which … had enough resources, had a required offering" says that large ones exist."""
    return bool(re.search(r"enough resources(?!, had a required offering)|had the required resources", message))


def _is_karpenters(event: Event) -> bool:
    return event.reason in ("Nominated", "FailedScheduling", "NoCompatibleInstanceTypes")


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

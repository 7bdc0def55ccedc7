"""What the scheduler and the autoscalers last said about a pod that has no node."""

from datetime import datetime
from typing import NamedTuple

from bot.model.causes import Cause
from bot.model.events import Event
from bot.model.findings import Autoscaler, AutoscalerState, SchedulerMessage
from bot.model.pods import Pod
from bot.model.redaction import quote, redact
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase, say
from bot.signals.scheduler_message import Reason, counts_of, parse_message

_STATES: dict[str, AutoscalerState] = {
    "TriggeredScaleUp": "scaling-up",
    "Nominated": "scaling-up",
    "NotTriggerScaleUp": "cannot-help",
    "NoCompatibleInstanceTypes": "cannot-help",
    "FailedScaleUp": "failed",
    "ScaleUpFailed": "failed",
    "ScaleUpTimedOut": "failed",
    "FailedToScaleUpGroup": "failed",
}


class SchedulingStatus(NamedTuple):
    """Equal for pods that were told the same, so that they are diagnosed once."""

    reason: str = ""
    message: str = ""
    autoscaler_state: AutoscalerState | None = None
    autoscaler_message: str = ""

    @property
    def spoke(self) -> bool:
        return bool(self.reason or self.message)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        if not self.spoke:
            return ()
        reasons = parse_message(self.message)
        implied = {"SchedulerError": Cause.SCHEDULER_ERROR, "SchedulingGated": Cause.GATED}.get(self.reason)
        return tuple(
            each._replace(cause=implied) if implied and each.cause == Cause.UNKNOWN else each for each in reasons
        )

    @property
    def said(self) -> SchedulerMessage | None:
        return SchedulerMessage(redact(self.message), counts_of(self.reasons)) if self.message else None

    @property
    def autoscaler(self) -> Autoscaler | None:
        return Autoscaler(self.autoscaler_state, redact(self.autoscaler_message)) if self.autoscaler_state else None

    def autoscaler_news(self) -> Phrase | None:
        if self.autoscaler_state is None:
            return None
        news = {
            "scaling-up": "The autoscaler says: {message}",
            "cannot-help": "The autoscaler will not add a node for it: {message}",
            "failed": "The autoscaler tried to add a node, and failed: {message}",
        }
        return say(news[self.autoscaler_state], message=quote(self.autoscaler_message))


def scheduling_status(pod: Pod, snapshot: Snapshot) -> SchedulingStatus:
    """The PodScheduled condition comes first: an event is cut at 1,024 characters, and may be older."""
    events = snapshot.events_of_pod(pod)
    scaler = _autoscaler_news(events, snapshot)
    condition = pod.condition("PodScheduled")
    refused = condition if condition and condition.status == "False" else None
    if refused and refused.message:
        return SchedulingStatus(refused.reason, refused.message, *scaler)
    event = next(
        (
            each
            for each in events
            if each.reason in ("FailedScheduling", "Unschedulable") and not _autoscaler_state(each, snapshot)
        ),
        None,
    )
    return SchedulingStatus(
        refused.reason or "Unschedulable" if refused else "", event.message if event else "", *scaler
    )


def _autoscaler_news(events: list[Event], snapshot: Snapshot) -> tuple[AutoscalerState | None, str]:
    """The newest, except that a group in backoff only echoes the failure that put it there."""
    news = [(state, each.message) for each in events if (state := _autoscaler_state(each, snapshot))]
    if news and "backoff" in news[0][1]:
        return next((each for each in news if each[0] == "failed"), news[0])
    return news[0] if news else (None, "")


def asked_at(pod: Pod, snapshot: Snapshot) -> datetime:
    """For a pod that is heard to be scaling up. Karpenter repeats its event, so its first time counts."""
    return next(each.first for each in snapshot.events_of_pod(pod) if _autoscaler_state(each, snapshot))


def _autoscaler_state(event: Event, snapshot: Snapshot) -> AutoscalerState | None:
    if event.reason == "FailedScheduling" and (
        "karpenter" in event.source or event.message.startswith("Failed to schedule pod,")
    ):
        return "cannot-help"
    if event.reason == "Nominated":  # Karpenter names nodes that are long in service too
        node = snapshot.node(event.message.rpartition("node/")[2].strip())
        if node and node.ready and not any(taint.is_transient for taint in node.spec.taints):
            return None
    return _STATES.get(event.reason)

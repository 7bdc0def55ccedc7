"""What the scheduler last said about a pod that has no node."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.model.causes import Cause
from bot.model.events import Event
from bot.model.findings import AutoscalerStatus, SchedulerMessage
from bot.model.pods import Pod
from bot.model.redaction import redact
from bot.model.snapshot import Snapshot
from bot.signals.autoscaler import AutoscalerEvents, state_reported
from bot.signals.scheduler_message import Reason, counts_of, parse_message

# What the condition's own reason tells, where the wording of its message is not known.
_IMPLIED_CAUSES = {"SchedulerError": Cause.SCHEDULER_ERROR, "SchedulingGated": Cause.GATED}


class SchedulingStatus(NamedTuple):
    """Equal for pods that were told the same, so that they are diagnosed once."""

    condition_reason: str = ""
    message: str = ""
    autoscaler: AutoscalerStatus | None = None

    @property
    def was_rejected(self) -> bool:
        return bool(self.condition_reason or self.message)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        if not self.was_rejected:
            return ()
        implied = _IMPLIED_CAUSES.get(self.condition_reason, Cause.UNKNOWN)
        return tuple(
            reason._replace(cause=implied) if reason.cause == Cause.UNKNOWN else reason
            for reason in parse_message(self.message)
        )

    @property
    def scheduler_message(self) -> SchedulerMessage | None:
        if not self.message:
            return None
        return SchedulerMessage(redact(self.message), counts_of(self.reasons))


def scheduling_status(pod: Pod, snapshot: Snapshot) -> SchedulingStatus:
    """The PodScheduled condition comes first: an event is cut at 1,024 characters, and may be older."""
    events = snapshot.events_of_pod(pod)
    condition = pod.condition("PodScheduled")
    if condition is None or condition.status != "False":
        reason, message = "", _last_message(events, snapshot)
    elif condition.message:
        reason, message = condition.reason, condition.message
    else:
        reason, message = condition.reason or "Unschedulable", _last_message(events, snapshot)
    return SchedulingStatus(reason, message, AutoscalerEvents(events, snapshot).status)


def _last_message(events: Sequence[Event], snapshot: Snapshot) -> str:
    for event in events:
        if event.reason in ("FailedScheduling", "Unschedulable") and not state_reported(event, snapshot):
            return event.message
    return ""

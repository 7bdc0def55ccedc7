"""Events, from either API, and the disruptions that pods and events report."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from bot.model.kinds import AnyKind
from bot.model.meta import Owner

InvolvedObject = tuple[AnyKind, str, str]  # kind, namespace, name

PROBE_FAILED = "Unhealthy"
IN_CONDITION = "InCondition"  # the reason of what was no event, and so holds however old it is
_VOLUME = re.compile(r'for volume "([^"]+)"')
_THROTTLED_FROM = 20  # events about one object
_SHORTEST_SILENCE, _SLOWEST_RETRY = timedelta(seconds=90), timedelta(minutes=10)
_STILL_REPEATING = timedelta(minutes=30)  # a client sends a pod's repeated events only every five minutes, in all
# An autoscaler's events, of which the earlier ones show that it has tried before, or tell of another group.
_ONE_FOR_EACH_ATTEMPT = frozenset(
    {
        "Nominated",
        "TriggeredScaleUp",
        "InsufficientCapacityError",
        "FailedToScaleUpGroup",
        "ScaleUpFailed",
        "ScaleUpTimedOut",
    }
)

# A time-out, or a retry that meets the attempt before it, says only that something else went wrong.
_VAGUE = re.compile(
    r"timed out waiting for the condition$|context deadline exceeded$|context canceled$|is reserved for|"
    r"operation with the given .* already exists"
)


class Event(Struct, frozen=True, gc=False):
    name: str
    involved: InvolvedObject
    uid: str  # of the involved object
    reason: str
    message: str
    source: str
    warning: bool
    first: datetime
    last: datetime
    related: tuple[str, str] | None = None  # namespace and name
    container: str = ""  # of the pod that it is about
    count: int = 0  # zero where that is not known

    @property
    def slot(self) -> tuple[str, str, str]:
        """A newer event replaces an older one in its slot. The kubelet's `Failed` stands for several things."""
        if self.reason in _ONE_FOR_EACH_ATTEMPT:
            return self.reason, self.source, self.message
        if self.reason == "Failed":
            return self.reason, self.source, self.message[:10]
        if self.reason == PROBE_FAILED:
            return self.reason, self.container, self.message[:4]
        if self.reason == "FailedMount" and not self.is_vague:
            return self.reason, self.source, self.volume
        if "tasks in gang" in self.message:  # Volcano repeats this under the same reason as a queue's refusal
            return self.reason, self.source, "gang"
        return self.reason, self.source, "vague" if self.is_vague else ""

    @property
    def volume(self) -> str:
        named = _VOLUME.search(self.message)
        return named[1] if named else ""

    @property
    def is_vague(self) -> bool:
        return self.warning and _VAGUE.search(self.message) is not None


def has_stopped(event: Event, of_subject: Sequence[Event], now: datetime) -> bool:
    """Whether a failure that is retried, each time after twice the pause, would have been reported again by now."""
    silence = now - event.last
    if not event.count or sum(each.count for each in of_subject) >= _THROTTLED_FROM:
        return silence > _STILL_REPEATING
    if event.count == 1:
        return silence > _SLOWEST_RETRY
    return silence > min(max(_SHORTEST_SILENCE, 3 * (event.last - event.first)), _STILL_REPEATING)


def most_telling(newest_first: Sequence[Event]) -> Event:
    """The newest that is not vague, unless it stopped long before the others did."""
    newest = newest_first[0]
    for event in newest_first:
        if not event.is_vague and newest.last - event.last <= _STILL_REPEATING:
            return event
    return newest


PREEMPTED, EVICTED = "PreemptionByScheduler", "EvictionByEvictionAPI"
_VERBS = {
    PREEMPTED: "preempted by the scheduler",
    "DeletionByTaintManager": "removed because of a node taint",
    "DeletionByDeviceTaintManager": "removed because of a device taint",
    EVICTED: "evicted, as in a node drain",
    "DeletionByPodGC": "collected after its node was gone",
    "TerminationByKubelet": "evicted by its node's kubelet",
}


def describe_disruption(reason: str) -> str:
    return _VERBS.get(reason, reason)


class Disruption(Struct, frozen=True, gc=False):
    """A pod that was made to leave. It outlives the pod."""

    namespace: str
    name: str
    uid: str
    reason: str
    at: datetime
    node: str = ""
    owner: Owner | None = None
    preemptor: tuple[str, str] | None = None  # namespace and name
    labels: Mapping[str, str] | None = None  # the pod's, which may route it; None if only an event told of it

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.uid


def preemption(event: Event) -> Disruption:
    """Old releases name the preemptor in the event's text; new ones only as its related object."""
    _, namespace, name = event.involved
    preemptor = event.related
    if preemptor is None and (by := re.search(r" by ([\w-]+)/([\w.-]+)", event.message)):
        preemptor = by[1], by[2]
    on_node = re.search(r" on node ([\w.-]+)", event.message)
    node = on_node[1] if on_node else ""
    return Disruption(namespace, name, event.uid, reason=PREEMPTED, at=event.last, node=node, preemptor=preemptor)

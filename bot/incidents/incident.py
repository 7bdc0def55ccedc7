"""One period in which one workload is stuck. The store maps these classes to its tables."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import msgspec
from msgspec import Struct

from bot.model.causes import Cause
from bot.model.findings import Explanation, ReplicaCounts
from bot.model.workloads import Workload


class Stage(StrEnum):
    WATCHING = "watching"  # stuck, but not yet for long enough to tell anyone
    OPEN = "open"
    RESOLVED = "resolved"


class Outcome(StrEnum):
    STARTED = "started"
    REMOVED = "removed"
    IGNORED = "ignored"


class Transition(StrEnum):
    OPENED = "opened"
    RECOUNTED = "recounted"
    REFRESHED = "refreshed"  # only the wording or the age moved
    NEW_CAUSE = "new-cause"
    NODES_FAILED = "nodes-failed"
    NONE_READY = "none-ready"
    TENFOLD = "tenfold"
    REMINDER = "reminder"
    CLEARED = "cleared"  # nothing is stuck, but it is too soon to say resolved
    RESOLVED = "resolved"
    REOPENED = "reopened"
    ACKNOWLEDGED = "acknowledged"
    FORGOTTEN = "forgotten"  # it ended before anyone was told


class Facts(Struct, frozen=True, omit_defaults=True):
    """What was last seen. Stored as JSON, so a field keeps its name and a new one needs a default."""

    replicas: ReplicaCounts = msgspec.field(name="standing")
    explanations: tuple[Explanation, ...]
    uids: tuple[str, ...] = ()  # of the oldest and newest stuck pods
    earlier: Explanation | None = None  # the last graver trouble, while the pods merely wait or start
    queued_until: datetime | None = None  # when a gate or a queue was last seen to hold the pods
    overdue: bool = False  # a scale-up has had its time

    @property
    def cause(self) -> Cause:
        return self.explanations[0].cause

    @property
    def why(self) -> Explanation:
        """What the incident is remembered for. Most end with pods that are starting, which explains nothing."""
        return self.earlier or self.explanations[0]

    @property
    def is_outage(self) -> bool:
        return self.cause == Cause.NODE_NOT_READY and self.explanations[0].shared is not None


class Told(Struct, frozen=True, omit_defaults=True):
    """What people know already, so that it is not said twice. Stored as JSON."""

    causes: tuple[Cause, ...] = ()
    pods: int = 0
    serving: bool = False  # some replica was ready
    none_ready_at: datetime | None = None


@dataclass(eq=False)
class Incident:
    namespace: str
    kind: str
    name: str
    facts: Facts
    since: datetime
    clock: datetime  # since when something has been stuck with no pod starting
    stage: Stage = Stage.WATCHING
    channel: str = ""
    announced: bool = False
    told: Told = field(default_factory=Told)
    excused_at: datetime | None = None  # when it last had a good reason to wait
    opened_at: datetime | None = None
    clear_since: datetime | None = None
    resolved_at: datetime | None = None
    outcome: Outcome | None = None
    refreshed_at: datetime | None = None
    reminded_at: datetime | None = None
    muted_until: datetime | None = None
    acknowledged_by: str = ""
    id: int = field(init=False)

    @property
    def workload(self) -> Workload:
        return Workload(self.namespace, self.kind, self.name)

    def concerns(self, channel: str) -> bool:
        """Another channel than its own hears of it only for as long as failed nodes are the cause."""
        if self.stage == Stage.RESOLVED:
            return False
        return channel == self.channel or self.facts.is_outage

    def lasted(self, now: datetime) -> float:
        end = self.clear_since or now
        return (end - self.since).total_seconds()


@dataclass(eq=False)
class LogEntry:
    """From `at` until the incident's next entry, this many pods were stuck for this cause."""

    incident_id: int
    at: datetime
    change: Transition
    cause: Cause
    pods: int

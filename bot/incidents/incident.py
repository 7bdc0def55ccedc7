"""One period in which one workload is stuck. The store maps these classes to its tables."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from bot.model.causes import Cause
from bot.model.findings import Explanation, ReplicaCounts, RootCause
from bot.model.impact import Impact, impact_of
from bot.model.workloads import Workload

# A migration cannot ask the cluster which root cause lies behind an open incident, so it leaves that to the next scan.
NEXT_FOUND = "*"


class Stage(StrEnum):
    WATCHING = "watching"  # stuck, but not yet for long enough to tell anyone
    OPEN = "open"
    RESOLVED = "resolved"


class Outcome(StrEnum):
    STARTED = "started"
    REMOVED = "removed"
    IGNORED = "ignored"


class Ending(StrEnum):
    """What was done, where the cluster shows it."""

    ROLLED_BACK = "rolled-back"
    TEMPLATE_CHANGED = "template-changed"
    NODES_ADDED = "nodes-added"
    SCALED_DOWN = "scaled-down"
    DELETED = "deleted"


class Transition(StrEnum):
    OPENED = "opened"
    RECOUNTED = "recounted"
    REFRESHED = "refreshed"  # only the wording or the age moved
    NEW_CAUSE = "new-cause"
    ROOT_CAUSE_FOUND = "root-cause-found"
    LEFT_TO_TEAM = "left-to-team"  # the root cause is over, and it is still stuck
    JOINED = "joined"  # a message that was out already has taken it in
    WORSENED = "worsened"  # it was told without a ping, and now deserves one
    NONE_READY = "none-ready"
    TENFOLD = "tenfold"
    REMINDER = "reminder"
    CLEARED = "cleared"  # nothing is stuck, but it is too soon to say resolved
    RESOLVED = "resolved"
    REOPENED = "reopened"
    ACKNOWLEDGED = "acknowledged"
    FORGOTTEN = "forgotten"  # it ended before anyone was told


class Facts(Struct, frozen=True, omit_defaults=True):
    """What was last seen. Stored as JSON."""

    replicas: ReplicaCounts
    explanations: tuple[Explanation, ...]
    uids: tuple[str, ...] = ()  # of the oldest and newest stuck pods
    earlier: Explanation | None = None  # the trouble that held it longest, if that is not the present one
    queued_until: datetime | None = None  # when a gate or a queue was last seen to hold the pods
    overdue: bool = False  # a scale-up has had its time
    root_cause: RootCause | None = None  # it outlasts the states that the pods pass through as it is mended
    team_keeps: str = ""  # the key of a root cause that has been told without a message of its own, or NEXT_FOUND
    state_since: datetime | None = None  # when the present trouble followed another
    held: dict[str, float] = {}  # the seconds for which each earlier trouble held it
    worst: Impact = Impact.WAITING  # since it opened
    revision: str = ""  # the hash of the template that sticks
    most_desired: int = 0  # by its controller, where that is in view
    ending: Ending | None = None
    can_wait: bool = False  # a scratch pod, or a Job behind running Jobs
    pressing_since: datetime | None = None  # when it ceased to be that, while that may yet prove a gap between Jobs
    needs_platform: bool = False  # its first fix is the platform's to make
    follows_change: bool = False  # a change was seen to come before it, which the cluster may since have forgotten

    @property
    def cause(self) -> Cause:
        return self.explanations[0].cause

    @property
    def why(self) -> Explanation:
        """What the incident is remembered for."""
        return self.earlier or self.explanations[0]

    @property
    def is_being_mended(self) -> bool:
        return self.earlier is not None and self.explanations[0].is_passing

    @property
    def to_tell(self) -> Explanation:
        """The present trouble. That pods are starting explains nothing, so the last answer stands until they have."""
        return self.why if self.is_being_mended else self.explanations[0]

    @property
    def waits_for_platform(self) -> bool:
        return self.root_cause is not None and self.to_tell.root_cause is not None

    @property
    def is_for_platform_alone(self) -> bool:
        """Whether the platform must act for this one workload. A root cause has its own message."""
        has_root_cause = self.root_cause is not None or self.to_tell.root_cause is not None
        return self.needs_platform and not self.follows_change and not has_root_cause

    def impact_on(self, workload: Workload) -> Impact:
        return impact_of(workload, self.replicas, self.cause, can_wait=self.can_wait)

    @property
    def root_key(self) -> str:
        return self.root_cause.key if self.root_cause else ""


class Told(Struct, frozen=True, omit_defaults=True):
    """What people know already, so that it is not said twice. Stored as JSON."""

    causes: tuple[Cause, ...] = ()
    pods: int = 0
    serving: bool = False  # some replica was ready
    none_ready_at: datetime | None = None
    quietly: bool = False  # its own channel was told without a ping
    quiet_at: Impact | None = None  # the impact then, unless a root cause was why. Only a worse one is news
    asked_by: str = ""  # who asked the platform for help
    handed_over: bool = False  # the bot did, since the fix is the platform's
    platform_acknowledged_by: str = ""  # of its root cause, or of the request for help

    @property
    def platform_was_asked(self) -> bool:
        return self.handed_over or bool(self.asked_by)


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

    @property
    def impact(self) -> Impact:
        return self.facts.impact_on(self.workload)

    @property
    def is_stuck(self) -> bool:
        return self.stage == Stage.OPEN and self.clear_since is None

    def calls_for_ping(self, threshold: Impact) -> bool:
        return self.impact >= threshold and not self.facts.can_wait

    def acknowledger(self, *, of_platform: bool) -> str:
        return self.told.platform_acknowledged_by if of_platform else self.acknowledged_by

    def lasted(self, now: datetime) -> float:
        end = self.clear_since or now
        return (end - self.since).total_seconds()


class IncidentSummary(Struct, frozen=True):
    """An incident that was opened, to be read only. A digest reads thousands, and a mapped class is slow for that."""

    id: int
    workload: Workload
    channel: str
    facts: Facts
    impact: Impact
    since: datetime
    opened_at: datetime
    clear_since: datetime | None
    resolved_at: datetime | None
    outcome: Outcome | None

    @property
    def could_wait(self) -> bool:
        """All along."""
        return self.facts.can_wait and self.facts.worst == Impact.WAITING


@dataclass(eq=False)
class LogEntry:
    """From `at` until the incident's next later entry, this many pods were stuck for this cause."""

    incident_id: int
    at: datetime
    change: Transition
    cause: Cause
    pods: int


class LoggedCount(NamedTuple):
    """A `LogEntry`, to be read only."""

    incident_id: int
    at: datetime
    cause: Cause
    pods: int

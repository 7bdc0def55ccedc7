"""What a diagnosis concludes. An Explanation and all in it is stored as JSON, so its fields keep their names."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bot.model.advice import Advice
from bot.model.causes import Cause
from bot.model.proposals import Actor, Change, Command, Idea, Proposal, kubectl
from bot.model.text import Amount, Fact, Listing, Phrase

AutoscalerState = Literal["scaling-up", "cannot-help", "failed", "idle"]

# An answer leads with what changed, and picks that sentence out of the evidence by its template.
ROLLOUT_CHANGE = "This rollout {changes}."
OTHER_CHANGE = "{change}."


class RootKind(StrEnum):
    POOL_LOST = "pool-lost"
    POOL_FULL = "pool-full"
    POOL_AT_LIMIT = "pool-at-limit"
    POOL_FAILING = "pool-failing"
    NODES_NOT_READY = "nodes-not-ready"
    NODE_PRESSURE = "node-pressure"
    DRAIN = "drain"
    COMPONENT = "component"
    QUEUE = "queue"

    @property
    def is_of_pool(self) -> bool:
        return self.startswith("pool-")


class RootCause(Struct, frozen=True, omit_defaults=True):
    """Something that only the platform can mend, and that may hold up many workloads.

    For example:

        RootCause(RootKind.POOL_AT_LIMIT, say("the NodePool builds is at its limit"), subject="builds")
    """

    kind: RootKind
    headline: Phrase  # a clause that any team may read
    subject: str = ""  # the pool or the component
    at: datetime | None = None  # when it happened, if it is an event and not a state
    detail: Phrase | None = None  # a sentence that holds for all of the workloads
    # These are for all the workloads together, so only a `Problem` fills them in, and only the platform reads them.
    need: tuple[Amount, ...] = ()
    advice: Advice | None = None

    @property
    def key(self) -> str:
        """Equal for all that it holds up. A pool's troubles share one, since each so often leads to the next."""
        return f"pool:{self.subject}" if self.kind.is_of_pool else f"{self.kind}:{self.subject}"


class Fix(Struct, frozen=True):
    """What became of one or more proposals."""

    advice: Advice
    changes: tuple[Change, ...] = ()
    ideas: frozenset[Idea] = frozenset()
    is_tried: bool = False
    undoes: bool = False  # the team can end the trouble by taking back something of its own

    def with_cost(self, cost: Phrase) -> "Fix":
        return replace(self, advice=self.advice.with_cost(cost))


class SchedulerMessage(Struct, frozen=True):
    """The scheduler's last word."""

    message: str
    counts: dict[Cause, int]


class Tally(Struct, frozen=True):
    """The replay's verdict, counted as the scheduler counts."""

    nodes: int
    fits: int
    counts: dict[Cause, int]


class PoolReason(StrEnum):
    """What one pool does for one pod."""

    LAUNCHING = "launching"
    LIMIT = "limit"
    NO_CAPACITY = "no-capacity"
    NOT_JOINING = "not-joining"
    NOT_READY = "not-ready"
    TOO_LARGE = "too-large"
    INCOMPATIBLE = "incompatible"
    IDLE = "idle"

    @property
    def is_meant_for_pod(self) -> bool:
        return self not in (PoolReason.TOO_LARGE, PoolReason.INCOMPATIBLE)

    @property
    def state(self) -> AutoscalerState:
        if self in (PoolReason.NO_CAPACITY, PoolReason.NOT_JOINING):
            return "failed"
        if self == PoolReason.LAUNCHING:
            return "scaling-up"
        return "idle" if self == PoolReason.IDLE else "cannot-help"


class PoolStatus(Struct, frozen=True):
    name: str
    reason: PoolReason


class AutoscalerStatus(Struct, frozen=True):
    state: AutoscalerState
    message: str  # its last event on the pod, if there is one
    pools: tuple[PoolStatus, ...] = ()


class NodeVerdict(Struct, frozen=True):
    """Nodes with the same blockers; with none, the pod fits them."""

    names: Listing
    count: int
    blockers: tuple[Fact, ...]


class ContainerLog(NamedTuple):
    namespace: str
    pod: str
    container: str
    is_previous: bool = False  # that of the run before the present one

    @property
    def command(self) -> Command:
        previous = ["--previous"] if self.is_previous else []
        return kubectl(self.namespace, "logs", self.pod, "-c", self.container, *previous)


def _change_in(evidence: tuple[Phrase, ...]) -> Phrase | None:
    return next((phrase for phrase in evidence if phrase.template in (ROLLOUT_CHANGE, OTHER_CHANGE)), None)


class Finding(Struct, frozen=True):
    """Why some pods are stuck, and what to do about it."""

    cause: Cause
    summary: Phrase
    evidence: tuple[Phrase, ...] = ()
    proposals: tuple[Proposal, ...] = ()
    open_to_trials: bool = False  # the way out may be a change that a simulation finds, such as a node or a rollback
    fixes: tuple[Fix, ...] = ()  # only `bot.fixes` fills these in
    others: tuple[Cause, ...] = ()
    unchecked: tuple[Phrase, ...] = ()
    uncertain: bool = False
    scheduler: SchedulerMessage | None = None
    replay: Tally | None = None
    autoscaler: AutoscalerStatus | None = None
    scaling_since: datetime | None = None  # when an autoscaler asked for the node that is on its way
    groups: tuple[NodeVerdict, ...] = ()
    nearest: tuple[str, ...] = ()  # the nodes whose capacity matters
    other_nodes: Phrase | None = None  # `groups` in one sentence
    root_cause: RootCause | None = None
    awaits_scheduler: bool = False  # the pod is new, it fits, and the scheduler has yet to get to it
    is_on_time: bool | None = None  # where the clock, and not the cause alone, tells whether it is right to wait
    log: ContainerLog | None = None  # of the container that fails

    @property
    def is_expected_wait(self) -> bool:
        return self.cause.info.is_expected_wait if self.is_on_time is None else self.is_on_time

    @property
    def change(self) -> Phrase | None:
        return _change_in(self.evidence)

    @property
    def causes(self) -> list[Cause]:
        return list(dict.fromkeys((self.cause, *self.others)))

    @property
    def actor(self) -> Actor:
        """Who has to act first."""
        return self.fixes[0].advice.actor if self.fixes else "team"

    def proposing(self, *more: Proposal) -> "Finding":
        return replace(self, proposals=self.proposals + more)

    def with_evidence(self, *more: Phrase) -> "Finding":
        return replace(self, evidence=self.evidence + more)

    def with_evidence_first(self, *more: Phrase) -> "Finding":
        return replace(self, evidence=more + self.evidence)

    def unproven(self) -> "Finding":
        """With the same fixes, and no promise about any."""
        fixes = []
        for fix in self.fixes:
            advice = replace(fix.advice, verified=False, replicas_running=0, complete=False)
            fixes.append(replace(fix, advice=advice))
        return replace(self, fixes=tuple(fixes))

    def in_doubt(self, why: Phrase) -> "Finding":
        return replace(self.with_evidence_first(why), uncertain=True)

    def explanation(self, pods: int) -> "Explanation":
        return Explanation(
            cause=self.cause,
            summary=self.summary,
            pods=pods,
            evidence=self.evidence,
            advice=tuple(fix.advice for fix in self.fixes),
            root_cause=self.root_cause,
            awaits_scheduler=self.awaits_scheduler,
            scaling_since=self.scaling_since,
            uncertain=self.uncertain,
            is_on_time=self.is_on_time,
        )


class Explanation(Struct, frozen=True, omit_defaults=True):
    """The part of a Finding that an alert shows and an incident remembers."""

    cause: Cause
    summary: Phrase
    pods: int
    evidence: tuple[Phrase, ...] = ()
    advice: tuple[Advice, ...] = ()
    scaling_since: datetime | None = None
    uncertain: bool = False
    root_cause: RootCause | None = None
    awaits_scheduler: bool = False
    awaits_fixes: bool = False  # none has been sought
    is_on_time: bool | None = None

    def without_fixes(self) -> "Explanation":
        return replace(self, advice=(), awaits_fixes=True)

    @property
    def is_passing(self) -> bool:
        """Whether this is a state that pods go through on their way to running."""
        if self.cause in (Cause.STARTING, Cause.NOT_READY):
            return self.is_expected_wait
        if self.awaits_scheduler or self.cause == Cause.PREEMPTING:
            return True
        return self.scaling_since is not None and self.root_cause is None

    @property
    def is_expected_wait(self) -> bool:
        return self.cause.info.is_expected_wait if self.is_on_time is None else self.is_on_time

    @property
    def change(self) -> Phrase | None:
        return _change_in(self.evidence)


class ReplicaCounts(Struct, frozen=True, omit_defaults=True):
    """How a stuck workload is doing."""

    ready: int
    desired: int
    pending: int
    uncreated: int = 0

    @property
    def stuck(self) -> int:
        return self.pending + self.uncreated

    @property
    def share_ready(self) -> float:
        return self.ready / max(1, self.desired)

"""What an explainer is, and what it may add to a finding."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, NamedTuple

from bot.fixes.finder import FixFinder
from bot.model.causes import Cause
from bot.model.findings import AutoscalerStatus, Finding, RootCause
from bot.model.kinds import AnyKind, Availability
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase, listing, say
from bot.queues.waiting import Queues
from bot.scheduling.blocker import Unchecked
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.scheduler import SchedulingStatus


class UnscheduledPods(NamedTuple):
    """What an explainer is asked about."""

    pending: PendingPods
    status: SchedulingStatus
    replay: Replay | None  # None where nodes are not in view
    finder: FixFinder
    queues: Queues


@dataclass(frozen=True)
class Contribution:
    headline: Finding | None = None  # the cause, if it is this and not what the filters find
    before_filters: bool = False  # the scheduler has not tried the nodes yet, so the answer adds how that would go
    lead: Phrase | None = None  # a sentence that goes before the summary, whatever the cause
    is_whole_summary: bool = False  # the lead says enough, and the cause's own summary becomes evidence
    has_no_like_node: bool = False  # and no node of today is meant for the pod, so what is said of them would mislead
    evidence: tuple[Phrase, ...] = ()  # it goes before that of the cause
    afterwords: tuple[Phrase, ...] = ()  # evidence that goes after it
    proposals: tuple[Proposal, ...] = ()  # they are ranked together with those of the cause
    root_cause: RootCause | None = None
    unchecked: tuple[Unchecked, ...] = ()  # what the replay cannot judge; it may keep fixes from being verified
    rules_out: tuple[Cause, ...] = ()  # it has judged these itself, so the scheduler's word on them does not lead
    autoscaler: AutoscalerStatus | None = None
    scaling_since: datetime | None = None  # a node has been on its way since then, so an alert waits longer


class Explainer(ABC):
    """Explains a pod that has no node by something that is not a node filter.

    For example:

        class Paused(Explainer):
            def key(self, pod, snapshot):
                return pod.labels.get("paused")

            def explain(self, unscheduled):
                if "paused" not in unscheduled.pending.pod.labels:
                    return None
                return Contribution(Finding(Cause.GATED, say("The pod is paused.")), before_filters=True)
    """

    needs: ClassVar[tuple[AnyKind, ...]] = ()  # it is asked only while these are in view
    subject: ClassVar[str] = ""  # what goes unchecked when one of them is forbidden

    def key(self, pod: Pod, snapshot: Snapshot) -> Hashable:
        """Whatever `explain` reads of the pod besides its spec and its status.

        Pods that the filters cannot tell apart are diagnosed once, unless their keys differ.
        """
        return None

    def concerns(self, pod: Pod) -> bool:
        """Whether it is worth saying that this could not be checked."""
        return True

    @abstractmethod
    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        """None if it has nothing to say."""

    def contribute(self, unscheduled: UnscheduledPods) -> Contribution | None:
        """`explain`, if what it needs is in view. Of the kinds that are not, only a forbidden one is mentioned."""
        snapshot = unscheduled.pending.snapshot
        unknown = [kind for kind in self.needs if not snapshot.knows(kind)]
        if not unknown:
            return self.explain(unscheduled)
        forbidden = [kind.resource for kind in unknown if snapshot.availability(kind) == Availability.FORBIDDEN]
        if not forbidden or not self.concerns(unscheduled.pending.pod):
            return None
        text = say("{subject}, since reading {kinds} is forbidden", subject=self.subject, kinds=listing(forbidden))
        return Contribution(unchecked=(Unchecked(text, prevents_verification=False),))

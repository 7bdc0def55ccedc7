"""Whether some number of a workload's replicas would run, and how many would at most."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from bot.fixes.advice import in_words
from bot.fixes.finder import without_trials
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding, Fix
from bot.model.horizontal_autoscalers import autoscaler_of
from bot.model.proposals import Proposal, kubectl
from bot.model.text import Code, Count, Phrase, say
from bot.reports.what_if.prospect import Prospect
from bot.reports.what_if.rehearsal import Rehearsal, RehearsalEnd
from bot.simulation.claims import claims_waiting_for_free_volumes, claims_without_volumes
from bot.simulation.desired import DesiredWorkload
from bot.simulation.replicas import replicas_of

_LEAST_COUNTED = 1_000  # replicas beyond those that are asked about


@dataclass(frozen=True)
class ScaleProspect:
    # Of the count that was asked about, or else of the most that would run, if that is more than now.
    prospect: Prospect
    is_asked: bool  # whether a count was
    now: int
    most: int  # on today's nodes
    is_at_least: bool  # counting stopped there, or at the prospect's count if that is more
    beyond: Finding | None  # what stops one more. It has fixes only if no count was asked about
    owner_of_count: Phrase | None  # a sentence, if an autoscaler would put the count back
    is_rolling: bool


def scale_prospect(rehearsal: Rehearsal, replicas: int | None) -> ScaleProspect:
    return _Scaling(rehearsal, replicas).conclude()


class _Scaling:
    def __init__(self, rehearsal: Rehearsal, replicas: int | None) -> None:
        self._rehearsal = rehearsal
        self._asked = replicas
        self._now = rehearsal.controller.desired
        self._top = max(self._now, replicas or 0) + _LEAST_COUNTED

    def conclude(self) -> ScaleProspect:
        rehearsal = self._rehearsal
        most = self._most(may_grow=False)
        count = self._asked
        if count is None:
            count = self._most(may_grow=True) if rehearsal.live.pools.autoscaled else most
            count = max(count, self._now, 1)  # or it would pass over those that are stuck now
        prospect = self._prospect(count)
        if not (prospect.obstacle or prospect.new_nodes or prospect.preempted):
            most = max(most, count)  # with more replicas, a rollout may take larger steps
        highest = max(most, count)
        is_at_least = (most if self._asked is not None else highest) == self._top
        beyond = None
        if not prospect.obstacle and not is_at_least and (self._asked is None or self._now <= count <= most):
            beyond = self._what_stops(highest + 1)
        return ScaleProspect(
            prospect,
            is_asked=self._asked is not None,
            now=self._now,
            most=most,
            is_at_least=is_at_least,
            beyond=beyond,
            owner_of_count=self._owner_of_count,
            is_rolling=bool(rehearsal.desired.outdated),
        )

    def _scaled(self, count: int) -> DesiredWorkload:
        rehearsal = self._rehearsal
        pods = replicas_of(rehearsal.controller, rehearsal.pending.pod.shape, count)
        return replace(rehearsal.desired, pods=pods, controller=rehearsal.with_spec(replicas=count))

    def _most(self, *, may_grow: bool) -> int:
        def run(count: int) -> RehearsalEnd:
            return self._rehearsal.simulate(self._scaled(count), may_grow=may_grow)

        top = self._top if self._bound is None else self._bound
        probe = run(top)
        if probe.finishes:
            return top
        if not self._rehearsal.desired.outdated and run(probe.running).finishes:
            return probe.running
        # A rollout's steps depend on the count, and a StatefulSet's pods each on a disk of their own.
        return bisect_left(range(1, top), True, key=lambda count: not run(count).finishes)

    @cached_property
    def _bound(self) -> int | None:
        """The most that could start whatever the room, if there is such a limit."""
        return self._started if self._rehearsal.cannot_start else self._most_with_volumes

    @cached_property
    def _started(self) -> int:
        desired = self._rehearsal.desired
        return len([pod for pod in desired.existing if pod.ready and not pod.deleted and pod not in desired.outdated])

    @cached_property
    def _most_with_volumes(self) -> int | None:
        """The simulation would give two claims the same volume, of those that are made by hand."""
        index, taken = self._rehearsal.live.index, set[str]()
        desired = self._scaled(self._top)
        for position, pod in enumerate(desired.pods):
            for claim in claims_without_volumes(replace(desired, pods=[pod]), index.snapshot):
                free = next((each for each in index.free_volumes.suiting(claim) if each.name not in taken), None)
                if free is None:
                    return position if index.snapshot.knows(kinds.VOLUME) else None
                taken.add(free.name)
        return None

    def _prospect(self, count: int) -> Prospect:
        rehearsal = self._rehearsal
        possible = count if self._bound is None else min(count, self._bound)
        is_bounded = possible < count
        attempt = rehearsal.attempt(self._scaled(possible))
        preempting = rehearsal.by_preempting(attempt)
        reached = preempting or attempt
        prospect = Prospect(
            rehearsal.workload,
            count,
            running=reached.running,
            new_nodes=reached.new_nodes,
            preempted=reached.preempted,
            stuck_now=rehearsal.stuck is not None,
            notes=list(rehearsal.notes()),
            unchecked=[*rehearsal.unchecked(reached), *self._unchecked()],
        )
        if rehearsal.cannot_start and is_bounded:
            return replace(prospect, running=self._started, obstacle=self._beyond_bound(count), new_nodes=())
        if reached.stall:
            return replace(prospect, obstacle=self._obstacle(attempt, with_fixes=True))
        if is_bounded:
            return replace(prospect, obstacle=self._beyond_bound(count))
        doubts = [*rehearsal.doubts(reached), *self._doubts(reached)] if count else []
        return replace(prospect, doubts=doubts, change=None if doubts else self._change(count))

    def _obstacle(self, attempt: RehearsalEnd, *, with_fixes: bool) -> Finding:
        """Behind a rollout that is stuck already, the way out is what `explain` gives, such as a rollback."""
        stuck = self._rehearsal.stuck
        if stuck and attempt.controller.old:
            return stuck.lead if with_fixes else stuck.quick.lead
        return self._rehearsal.why(attempt, with_fixes=with_fixes)

    def _what_stops(self, count: int) -> Finding | None:
        if self._bound is not None and count > self._bound:
            return self._beyond_bound(count)
        is_wanted = self._asked is None
        desired = self._scaled(min(count, self._top))
        attempt = self._rehearsal.attempt(desired) if is_wanted else self._rehearsal.simulate(desired)
        return self._obstacle(attempt, with_fixes=is_wanted) if attempt.stall else None

    def _beyond_bound(self, count: int) -> Finding:
        rehearsal = self._rehearsal
        if rehearsal.cannot_start:
            return rehearsal.why_none_starts()
        lacking = Count(count - (self._bound or 0), "more replica")
        summary = say("No free PersistentVolume is left for its claims, and their storage class makes none.")
        add = Proposal(say("add PersistentVolumes for {replicas}", replicas=lacking), "platform")
        return without_trials(Finding(Cause.PVC, summary, proposals=(add,)), rehearsal.live.policy)

    def _doubts(self, finished: RehearsalEnd) -> Iterator[Phrase]:
        rehearsal, desired = self._rehearsal, finished.controller.desired
        if claims_waiting_for_free_volumes(desired, rehearsal.live.snapshot) > 1:
            yield say("Enough volumes are free, but whether the node of each has room is not simulated.")
        if len(desired.pods) > self._now:
            for what in rehearsal.running.unchecked():
                yield say("The simulation leaves out {what}.", what=what)

    def _change(self, count: int) -> Fix | None:
        workload = self._rehearsal.workload
        if self._asked is None or count == self._now or self._owner_of_count:
            return None
        command = kubectl(workload.namespace, "scale", target(workload), f"--replicas={count}")
        step = Proposal(say("scale it to {count}", count=count), commands=(command,), target=self._rehearsal.controller)
        retention = self._rehearsal.controller.spec.persistent_volume_claim_retention_policy
        if count < self._now and retention and retention.when_scaled == "Delete":
            step = step.with_cost(say("That deletes the claims of the pods that go, and their data."))
        return in_words(step)

    @cached_property
    def _owner_of_count(self) -> Phrase | None:
        """The bot reads no HorizontalPodAutoscaler, but it has their events."""
        controller, snapshot = self._rehearsal.controller, self._rehearsal.live.snapshot
        if autoscaler := autoscaler_of(controller, snapshot):
            words = (
                "The HorizontalPodAutoscaler {name} owns the count and keeps it between {least} and {most}, "
                "so change those: it would undo {scale}."
            )
            least, most = autoscaler.spec.min_replicas, autoscaler.spec.max_replicas
            return say(words, name=Code(autoscaler.name), least=least, most=most or least, scale=Code("kubectl scale"))
        if snapshot.knows(kinds.HORIZONTAL_AUTOSCALER):
            return None
        for name in (controller.name, f"{controller.name}-hpa", f"keda-hpa-{controller.name}"):
            if snapshot.events_of((kinds.HORIZONTAL_AUTOSCALER, controller.namespace, name)):
                words = "The HorizontalPodAutoscaler {name} seems to own the count, so change its bounds instead."
                return say(words, name=Code(name))
        return None

    def _unchecked(self) -> Iterator[Phrase]:
        if not self._owner_of_count and not self._rehearsal.live.snapshot.knows(kinds.HORIZONTAL_AUTOSCALER):
            yield say("whether a HorizontalPodAutoscaler owns the count")

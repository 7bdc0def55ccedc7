"""Undoes as little of a stuck rollout as will do: nothing if it is mended already, else a field, else all of it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bot.fixes import patches, template_diff
from bot.fixes.differences import Bearing, ChangedField, differences
from bot.fixes.failures import Failures
from bot.fixes.pod_template import DELETE_STUCK_POD
from bot.fixes.put_back import PutBacks, as_change
from bot.fixes.rollback import behind_partition, doubt_about_sources, rollback_step
from bot.fixes.served import earlier_revisions
from bot.model.causes import Cause
from bot.model.controllers import Controller, revision_of
from bot.model.history import revision_kind
from bot.model.pods import refs
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.revisions import Revision
from bot.model.strategies import ON_DELETE
from bot.model.text import Fact, Phrase, Since, joined, listing, say
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.desired import DesiredWorkload
from bot.simulation.refusals import is_refused
from bot.simulation.rivals import usable_nodes
from bot.simulation.running import RunningWorkload

_ABOUT_STARTING = (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG, Cause.VOLUME_MOUNT, Cause.STARTING, Cause.NODE_REFUSED)
_ABOUT_ADMISSION = (Cause.QUOTA, Cause.ADMISSION)
_MOST_TARGETS = 3


def undo_steps(pending: PendingPods, running: RunningWorkload, cause: Cause) -> Iterator[Proposal]:
    """Best first. None unless the rollout changed something that bears on the cause: else the next would stick too."""
    controller, revisions = pending.controller, running.revisions
    if controller is None or len(revisions) < 2 or revisions[0].hash != running.wanted_hash:
        return
    if not running.desired.pods:
        return
    undo = _Undo(pending, running, cause, controller)
    if undo.is_about_old_pods:
        if undo.is_mended():
            yield undo.let_it_finish()
            return
        if not undo.keeps_failure():
            return
    for step in undo.steps():
        if controller.spec.paused:  # the commands begin with that
            step = step._replace(text=say("resume the rollout and {text}", text=step.text))
        yield step


def missing_history(pending: PendingPods, running: RunningWorkload) -> Phrase | None:
    """For a rollout that can be seen in the pods, but whose earlier template cannot."""
    workload = pending.workload
    if not workload.behavior.rolls_replicas or not running.desired.outdated:
        return None
    kind = revision_kind(workload)
    if pending.snapshot.knows(kind):
        return None
    return say("a rollback, since {kind}s are not in view", kind=kind.name)


class _RollbackTarget(NamedTuple):
    revision: Revision
    has_served: bool
    ready: int  # pods
    workload: DesiredWorkload  # once it is rolled back
    fields: list[ChangedField]
    changes: list[Fact]  # those since that bear on the cause


class _Undo:
    def __init__(self, pending: PendingPods, running: RunningWorkload, cause: Cause, controller: Controller) -> None:
        self._pending = pending
        self._running = running
        self._cause = cause
        self._controller = controller
        self._present = running.revisions[0]
        self._failures = Failures(pending)

    @property
    def is_about_old_pods(self) -> bool:
        """Whether the pods that cannot start are all of earlier revisions."""
        revisions = {revision_of(pod.labels) for pod in self._pending.pods}
        return self._cause in _ABOUT_STARTING and revisions.isdisjoint({"", self._present.hash})

    def is_mended(self) -> bool:
        """Whether the present revision gets further than they do, or is rid of what fails in them."""
        desired, failures = self._running.desired, self._failures
        current = [pod for pod in desired.existing if pod not in desired.outdated]
        if self._pending.pod in behind_partition(desired) or any(map(failures.blames_template, current)):
            return False
        has_started = any(pod.has_run for pod in current)
        return has_started or (failures.blames_template(self._pending.pod) and not self.keeps_failure())

    def keeps_failure(self) -> bool:
        return self._failures.of_present_template is not None

    def let_it_finish(self) -> Proposal:
        workload, number = self._pending.workload, str(self._present.number)
        words = "The stuck pods are of an earlier revision, and revision {number} is not seen to fail as they do."
        step = Proposal(DELETE_STUCK_POD, idea=Idea.WAIT, notes=(say(words, number=number),))
        if self._controller.spec.paused:
            resume = kubectl(workload.namespace, "rollout", "resume", patches.target(workload))
            return step._replace(text=say("resume the rollout of revision {number}", number=number), commands=(resume,))
        if workload.behavior.replaces_pending_pods and self._controller.strategy.type != ON_DELETE:
            return step._replace(text=say("let the rollout of revision {number} finish", number=number))
        return step

    def steps(self) -> Iterator[Proposal]:
        """Values come from the latest target that has a node: an older one is only for a rollback to fall back on."""
        has_values = False
        for target in islice(self._targets(), _MOST_TARGETS):
            suspects = self._suspects(target.fields)
            if not has_values:
                put_backs = PutBacks(self._pending, self._running, self._failures, target.revision, target.fields)
                may_do = put_backs.is_admitted if self._cause in _ABOUT_ADMISSION else put_backs.finds_node
                yield from put_backs.steps(suspects, may_do=may_do, ready=target.ready)
                has_values = bool(target.ready) or put_backs.finds_node(suspects)
            if target.ready >= len(target.workload.pods) or not self._is_broken(target):
                yield self._rollback(target, suspects)

    def _targets(self) -> Iterator[_RollbackTarget]:
        """They end at one that served and could still, or since which nothing has changed that matters."""
        for revision, has_served, ready in earlier_revisions(self._controller, self._running):
            earlier = self._running.rolled_back(revision)
            if not earlier.pods:
                continue
            fields = differences(revision.spec, self._present.spec)
            changes = self._changes(revision, earlier, fields)
            target = _RollbackTarget(revision, has_served, ready, earlier, fields, changes)
            if changes:
                yield target
            if has_served and not ready and (not changes or self._could_run(target)):
                return

    def _rollback(self, target: _RollbackTarget, suspects: list[ChangedField]) -> Proposal:
        revision, fields = target.revision, target.fields
        named = [*suspects, *(field for field in fields if field.bearing == Bearing.IMAGE)]
        if self._cause in (Cause.CONTAINER_CONFIG, Cause.VOLUME_MOUNT):
            named += [field for field in fields if field.bearing == Bearing.CONFIG]
        step = rollback_step(self._controller, revision, target.workload, named=named or fields)
        if len(fields) > 1:  # else the headline says it all
            step = step._replace(costs=(_taken_back(fields), *step.costs))
        if target.ready < len(target.workload.pods):
            doubt = doubt_about_sources(revision.spec, self._present.spec, self._pending, is_running=bool(target.ready))
            step = step._replace(doubt=step.doubt or doubt)
        if self._cause == Cause.ADMISSION and not self._is_refused:
            step = step._replace(doubt=say("If the rule is newer than that revision, it may refuse its pods too."))
        return step._replace(notes=(self._undone(target), *self._left_alone(target.workload)))

    @cached_property
    def _is_refused(self) -> bool:
        """Whether the simulation refuses the present template too, for more than want of quota."""
        return is_refused(self._running.desired.pods[0].shape, self._pending.snapshot)

    def _suspects(self, fields: Sequence[ChangedField]) -> list[ChangedField]:
        """The fields that may keep a pod from being made or placed. What keeps one from starting is seen to fail."""
        if self._cause in _ABOUT_STARTING:
            return []
        if self._cause in _ABOUT_ADMISSION and self._is_refused:
            # To drop a class or an account that the release brought would run its new code without it.
            may_go_back = [field for field in fields if field.old or field.bearing == Bearing.SIZE]
            return [field for field in may_go_back if field.patch and not field.bearing.is_about_starting]
        if self._cause == Cause.ADMISSION:  # nothing shows which field it minds
            return []
        bearings = [Bearing.SIZE] if self._cause == Cause.QUOTA else [Bearing.SIZE, Bearing.NODES, Bearing.PLACEMENT]
        suspects = []
        for field in fields:
            if field.patch is None or not (field.bearing in bearings or "priorityClassName" in field.patch):
                continue
            # A daemon has pods only where its rules allow, and their affinity is the pin to a node.
            is_about_nodes = field.bearing == Bearing.NODES or "affinity" in field.patch
            if not (is_about_nodes and self._pending.workload.behavior.one_pod_per_node):
                suspects.append(field)
        return suspects

    def _changes(self, revision: Revision, earlier: DesiredWorkload, fields: Sequence[ChangedField]) -> list[Fact]:
        old_pod, new_pod = earlier.pods[0], self._running.desired.pods[0]
        if self._cause in _ABOUT_STARTING:
            return template_diff.harder_to_start(revision.spec, self._present.spec, self._cause)
        if self._cause in _ABOUT_ADMISSION and is_refused(old_pod.shape, self._pending.snapshot):
            return []
        if self._cause == Cause.ADMISSION or (self._cause == Cause.QUOTA and self._is_refused):
            return [say("brought {changes}", changes=listing(map(as_change, fields)))] if fields else ["came last"]
        if all(field.bearing.is_about_starting for field in fields):  # their pods differ only by admission
            return []
        if self._cause == Cause.QUOTA:
            return template_diff.harder_to_admit(old_pod, new_pod)
        return template_diff.harder_to_place(old_pod, new_pod)

    def _is_broken(self, target: _RollbackTarget) -> bool:
        """Against a revision that served, another's crash says little: they may differ in what is not read."""
        for failure in self._failures.all_in(target.revision.spec):
            is_its_own = failure.revision == target.revision.hash and not target.ready
            if failure.is_missing or is_its_own or not target.has_served:
                return True
        return False

    def _could_run(self, target: _RollbackTarget) -> bool:
        if self._is_broken(target):
            return False
        pending, pod = self._pending, target.workload.pods[0]
        return pending.snapshot.has_autoscaled_pools or bool(usable_nodes(Replay(pod, pending.index)))

    def _undone(self, target: _RollbackTarget) -> Phrase:
        since = [revision for revision in self._running.revisions if revision.number > target.revision.number]
        numbers = listing(str(revision.number) for revision in reversed(since))
        made = self._present.created
        # A revision that is rolled out again keeps the time at which it was first made.
        is_dated = len(since) == 1 and made and target.revision.created and made >= target.revision.created
        when = say("{time} ago", time=Since(made)) if made and is_dated else None
        words = (
            "That undoes {which} {numbers}, which {changes}, and any change to what is not read, "
            "such as environment values.{unproven}"
        )
        return say(
            words,
            which="revision" if len(since) == 1 else "revisions",
            numbers=numbers,
            changes=joined((when, listing(target.changes, 4)), " "),
            unproven="" if target.has_served else " No pod is left to show that the earlier revision ran.",
        )

    def _left_alone(self, earlier: DesiredWorkload) -> Iterator[Phrase]:
        outdated = earlier.outdated if earlier.strategy.type == ON_DELETE else behind_partition(earlier)
        staying = [pod for pod in earlier.existing if pod in outdated and not pod.pending]
        if staying:
            yield say("Its update strategy leaves {pods} unchanged.", pods=refs(staying))


def _taken_back(fields: Sequence[ChangedField]) -> Phrase:
    removals_last = sorted(fields, key=lambda field: field.new is None)
    return say("It takes back {changes}.", changes=listing(map(as_change, removals_last), len(fields)))

"""Going back to the revision that last ran, for a rollout that has not finished."""

from dataclasses import dataclass, replace

from bot.fixes import template_diff
from bot.fixes.order import ROLLBACK
from bot.model.causes import Cause
from bot.model.controllers import Controller, revision_of
from bot.model.findings import Command, kubectl
from bot.model.history import revision_kind
from bot.model.managers import ARGO_CD, HELM, ManagedBy, manager_of
from bot.model.meta import condition
from bot.model.revisions import Revision
from bot.model.text import Code, Fact, Phrase, Since, joined, listing, say
from bot.scheduling.blocker import FixStep, Risk
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.desired import DesiredWorkload, WorkloadChange
from bot.simulation.running import RunningWorkload

_ABOUT_STARTING = (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG, Cause.VOLUME_MOUNT, Cause.STARTING)


@dataclass(frozen=True, eq=False)
class RollBack(WorkloadChange):
    earlier: DesiredWorkload

    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload:
        return replace(self.earlier, strategy=desired.strategy)


def rollback_step(pending: PendingPods, running: RunningWorkload, cause: Cause) -> FixStep | None:
    """None unless the rollout changed something that bears on the cause: else the next would only stick again."""
    controller, revisions = pending.controller, running.revisions
    if controller is None or len(revisions) < 2 or revisions[0].hash != running.wanted_hash:
        return None
    newest = revisions[0]
    target = _last_that_ran(controller, revisions[1:], running.desired)
    if target is None:
        return None
    earlier = running.rolled_back(target)
    if not earlier.pods or not running.desired.pods:
        return None
    changes = _changes(cause, (target, earlier), (newest, running.desired))
    if not changes:
        return None
    words = "That undoes revision {number}, which {changes}."
    what_and_when = joined((_age(newest, "{time} ago"), listing(changes, 4)), " ")
    undone = say(words, number=str(newest.number), changes=what_and_when)
    revision = joined((str(target.number), _age(target, "made {time} ago")), ", ")
    text = say("roll back to revision {revision}", revision=revision)
    step = FixStep(ROLLBACK, text, (RollBack(earlier),), risk=Risk.ROLLBACK, note=undone)
    if manager := manager_of(controller):
        way_back, commands = _way_back(manager, controller)
        return step._replace(cost=way_back, commands=commands, is_manual=True)
    name = f"{controller.kind.lower()}/{controller.name}"
    undo = kubectl(controller.namespace, "rollout", "undo", name, f"--to-revision={target.number}")
    return step._replace(commands=(undo,))


def missing_history(pending: PendingPods, running: RunningWorkload) -> Phrase | None:
    """For a rollout that can be seen in the pods, but whose earlier template cannot."""
    workload = pending.workload
    if not workload.behavior.rolls_replicas or not running.desired.outdated:
        return None
    kind = revision_kind(workload)
    if pending.snapshot.knows(kind):
        return None
    return say("a rollback, since {kind}s are not in view", kind=kind.name)


def _last_that_ran(controller: Controller, earlier: list[Revision], desired: DesiredWorkload) -> Revision | None:
    ran = {revision_of(pod.labels) for pod in desired.outdated if pod.ready}
    if controller.status.current_revision != controller.status.update_revision:
        ran.add(controller.status.current_revision)
    for revision in earlier:
        if revision.hash in ran:
            return revision
    progress = condition(controller.status.conditions, "Progressing")
    is_unfinished = progress is not None and progress.reason != "NewReplicaSetAvailable"
    has_run = any(pod.ready for pod in desired.existing)
    return earlier[0] if is_unfinished and not has_run else None  # its strategy has stopped all the old pods


def _changes(cause: Cause, old: tuple[Revision, DesiredWorkload], new: tuple[Revision, DesiredWorkload]) -> list[Fact]:
    (old_revision, old_workload), (new_revision, new_workload) = old, new
    old_pod, new_pod = old_workload.pods[0], new_workload.pods[0]
    if cause in _ABOUT_STARTING:
        sources = template_diff.new_config_sources(old_revision, new_revision)
        if cause == Cause.VOLUME_MOUNT:
            return list(sources)
        return [*template_diff.changed_images(old_revision.template.spec, new_revision.template.spec), *sources]
    if cause == Cause.QUOTA:
        return [*template_diff.raised_requests(old_pod, new_pod), *template_diff.raised_limits(old_pod, new_pod)]
    return template_diff.harder_to_place(old_pod, new_pod)


def _age(revision: Revision, words: str) -> Phrase | None:
    return say(words, time=Since(revision.created)) if revision.created else None


def _way_back(manager: ManagedBy, controller: Controller) -> tuple[Phrase, tuple[Command, ...]]:
    """`kubectl rollout undo` would be undone, or leave the tool with a wrong idea of what runs."""
    if manager.tool == HELM and manager.name:
        namespace = controller.metadata.annotations.helm_release_namespace or controller.namespace
        words = "It belongs to {release}, all of which goes back one step; {history} shows whether that is far enough."
        command = Command(("helm", "-n", namespace, "rollback", manager.name), namespace)
        return say(words, release=manager.title, history=Code("helm history")), (command,)
    if manager.tool == ARGO_CD:
        words = "It belongs to {application}: revert the commit, or turn auto-sync off and roll back there."
        return say(words, application=manager.title), ()
    return say("It belongs to {manager}, so revert the change there.", manager=manager.title), ()

"""What the targets of `wait` stand for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.commands.answer import need
from bot.commands.targets import Target, is_kind, only_one, resolve, workloads_in
from bot.diagnosis.can_wait import is_scratch
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.audience import EVERYONE
from bot.model.errors import UsageError
from bot.model.kinds import Availability
from bot.model.strategies import ON_DELETE
from bot.model.workloads import POD_GROUP, Workload
from bot.reports.wait.status import NotAwaited
from bot.views.finding import name_of

# In a namespace, work that is meant to end counts only if it is so new that it may belong to this deploy.
_RECENT = timedelta(minutes=10)


def parse_targets(words: Sequence[str], namespace: str) -> list[Target]:
    """As with kubectl, `deploy web api` is `deploy/web deploy/api`."""
    if len(words) > 1 and "/" not in "".join(words) and is_kind(words[0].lower()):
        words = [f"{words[0]}/{name}" for name in words[1:]]
    targets = [Target(word, namespace) for word in words or [""]]
    if any(not target.name and (words or not namespace) for target in targets):
        raise UsageError("Say what to wait for: workloads, like shop/web shop/api, or a namespace.")
    return targets


def likely_namespaces(targets: Sequence[Target], home: str) -> tuple[str, ...]:
    """Where to look first. `home` is the kubeconfig's namespace."""
    likely = [target.likely_namespace or home for target in targets]
    if any(target.is_bare for target in targets):
        likely.append(home)
    return tuple(dict.fromkeys(likely))


@dataclass(frozen=True)
class WaitTargets:
    named: tuple[Workload, ...]
    namespaces: tuple[str, ...]
    began: datetime

    @classmethod
    def of(cls, targets: Sequence[Target], home: str, stuck_workloads: StuckWorkloads) -> "WaitTargets":
        """A namespace with nothing to wait for is a mistake, and must not pass as a whole one."""
        named, namespaces, now = [], [], stuck_workloads.workload_pods.now
        for target in targets:
            namespace = target.as_namespace
            if target.namespace and len(target.parts) == 1 and _matches(target, stuck_workloads):
                namespace = None
            if namespace and any(_members(namespace, stuck_workloads, since=now - _RECENT)):
                namespaces.append(namespace)
            else:
                named.append(_one(target, home, stuck_workloads))
        return cls(tuple(named), tuple(namespaces), now)

    def subjects(self, stuck_workloads: StuckWorkloads) -> list[Workload]:
        """Those of a namespace come and go."""
        subjects = list(self.named)
        for namespace in self.namespaces:
            subjects += sorted(_members(namespace, stuck_workloads, since=self.began - _RECENT))
        for kind in kinds.CONTROLLERS:  # pods alone would not show an update that has yet to make one
            if any(subject.kind == kind.name for subject in subjects):
                need(stuck_workloads.snapshot, kind)
        if not subjects:
            raise UsageError(f"Nothing is left to wait for in {' or '.join(self.namespaces)}.")
        return list(dict.fromkeys(subjects))

    def gaps(self, stuck_workloads: StuckWorkloads) -> NotAwaited:
        """What a whole namespace may still hide."""
        subjects, now = set(self.subjects(stuck_workloads)), stuck_workloads.workload_pods.now
        stuck = stuck_workloads.worst_first(
            now, lambda each: each.namespace in self.namespaces and each not in subjects
        )
        forbidden = stuck_workloads.snapshot.kinds_that_are(Availability.FORBIDDEN) if self.namespaces else ()
        unseen = [kind.plural for kind in kinds.CONTROLLERS if kind in forbidden and kind is not kinds.CRON_JOB]
        return NotAwaited([each.workload for each in stuck], unseen)


def _members(namespace: str, stuck_workloads: StuckWorkloads, *, since: datetime) -> Iterator[Workload]:
    all_pods = stuck_workloads.workload_pods
    pods = all_pods.snapshot.pods.get(namespace, {}).values()
    for workload in {*workloads_in(stuck_workloads, {namespace}), *map(all_pods.workload_of, pods)}:
        controller = all_pods.snapshot.controller(*workload)
        if workload.namespace != namespace or workload.behavior.is_periodic or workload.kind == POD_GROUP:
            continue
        if controller:
            made = [controller.metadata.creation_timestamp, *(each.created for each in all_pods.history.of(workload))]
            is_leaving = bool(controller.metadata.deletion_timestamp)
        else:
            own = all_pods.pods_of(workload)
            made, is_leaving = [pod.created for pod in own], bool(own) and all(pod.deleted for pod in own)
        is_new = not made or any(time and time >= since for time in made)
        # An update that has long waited for somebody to delete its pods must not fail every later deploy.
        is_left_to_people = (
            controller and controller.strategy.type == ON_DELETE and controller.updated < controller.created
        )
        is_awaited = is_new or (workload.runs_until_stopped and not is_left_to_people)
        if is_awaited and not is_leaving and not is_scratch(workload, all_pods):
            yield workload


def _matches(target: Target, stuck_workloads: StuckWorkloads) -> set[Workload]:
    snapshot = stuck_workloads.snapshot
    candidates = {Workload.of_controller(each) for each in snapshot.controllers() if each.name == target.name}
    if not any(target.names(*each) for each in candidates):
        candidates.update(workloads_in(stuck_workloads, snapshot.namespace_names))
    if not any(target.names(*each) for each in candidates):
        candidates.update(Workload.of_bare_pod(name, target.name) for name in snapshot.pods)
        candidates = {each for each in candidates if snapshot.pod(each.namespace, each.name)}
    return {each for each in candidates if target.names(*each)}


def _one(target: Target, home: str, stuck_workloads: StuckWorkloads) -> Workload:
    found = _matches(target, stuck_workloads)
    found = {each for each in found if each.namespace == home} or found
    if not found:
        named = resolve(target, stuck_workloads, EVERYONE)  # it names the near misses
        raise UsageError(f"The namespace {named.namespace} has no workload to wait for.")
    workload = only_one(found, target)
    if workload.behavior.is_periodic:
        raise UsageError(f"{name_of(workload)} is a CronJob, which has no rollout. Name one of its Jobs.")
    return workload

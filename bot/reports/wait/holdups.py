"""What keeps each rollout from being whole, and whether that will pass by itself."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from bot.diagnosis.states.not_ready import diagnose_not_ready
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.advice import in_words
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.causes import Cause, PodState
from bot.model.controllers import Job
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.proposals import Command, Idea, Proposal, describe_pod, kubectl
from bot.model.redaction import quote
from bot.model.strategies import ON_DELETE
from bot.model.text import Phrase, say
from bot.reports.wait.progress import Progress
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay

# No other pod mends these by starting or by leaving.
_STAND_ALONE = (Cause.IMAGE_PULL, Cause.ADMISSION, Cause.NODE_REFUSED, Cause.NO_CONTROLLER, Cause.QUEUE_BLOCKED)
# A healthy rollout meets these: a disk is made or moved, a node is new, a program starts before its database.
_OFTEN_PASS = (Cause.PVC, Cause.VOLUME_MOUNT, Cause.SANDBOX, Cause.DEVICE_CLAIM, Cause.NODE_NOT_READY, Cause.NOT_READY)


class Prognosis(Enum):
    ON_ITS_WAY = auto()
    AFTER_OTHERS = auto()  # it may pass once other pods, which are on their way, have started or left
    MAY_PASS = auto()
    STUCK = auto()
    FAILED = auto()  # for good

    @property
    def is_trouble(self) -> bool:
        return self not in (Prognosis.ON_ITS_WAY, Prognosis.AFTER_OTHERS)


class Holdup(NamedTuple):
    finding: Finding
    pods: Sequence[Pod]
    prognosis: Prognosis
    is_in_explain: bool = False  # `explain` calls the workload stuck for it

    @property
    def is_on_its_way(self) -> bool:
        return self.prognosis == Prognosis.ON_ITS_WAY


class Holdups:
    """Rollouts are judged together, since one often waits for the room, the quota or the service of another."""

    def __init__(self, unfinished: Sequence[Progress], stuck_workloads: StuckWorkloads) -> None:
        self._unfinished = unfinished
        self._stuck_workloads = stuck_workloads
        self._all_pods = stuck_workloads.workload_pods
        self._found = {progress.subject: list(self._find(progress)) for progress in unfinished}

    def of(self, progress: Progress) -> list[Holdup]:
        """The worst first."""
        holdups = []
        for holdup in self._found[progress.subject]:
            if self._may_pass_after_others(holdup, progress):
                holdup = holdup._replace(prognosis=Prognosis.AFTER_OTHERS)
            holdups.append(holdup)
        return sorted(holdups, key=lambda holdup: holdup.prognosis.value, reverse=True)

    def _find(self, progress: Progress) -> Iterator[Holdup]:
        stuck = self._stuck_workloads.get(progress.workload)
        if halt := _halt(progress, self._all_pods, is_queued=bool(stuck and stuck.queued)):
            yield halt
            return
        own = set(progress.pods)
        for finding, pods, _ in stuck.quick.diagnoses if stuck else ():
            if not pods or own.intersection(pods):
                yield Holdup(finding, pods, self._prognosis(finding, pods), is_in_explain=True)
        unready = [pod for pod in progress.pods if pod.is_unready]
        current = [pod for pod in unready if not self._is_old(pod, progress)]
        pods = current or unready
        if pods and (short := diagnose_not_ready(progress.workload, pods, self._all_pods)):
            yield Holdup(short.finding, pods, self._prognosis(short.finding, pods))

    def _prognosis(self, finding: Finding, pods: Sequence[Pod]) -> Prognosis:
        awaits_node = any(Idea.AWAIT_NODE in fix.ideas for fix in finding.fixes)
        if finding.is_expected_wait or finding.explanation(len(pods)).is_passing or awaits_node:
            return Prognosis.ON_ITS_WAY
        if finding.cause == Cause.NOT_READY and all(map(_is_within_startup_probe, pods)):
            return Prognosis.ON_ITS_WAY
        if finding.cause == Cause.PVC and pods and self._are_volumes_being_made(pods[0]):
            return Prognosis.ON_ITS_WAY
        # Without nodes and pools in view, only its event would tell of an autoscaler, and that can take a minute.
        may_get_node = finding.cause.info.state == PodState.UNSCHEDULABLE and not self._sees_nodes
        is_registry_s = finding.cause == Cause.IMAGE_PULL and finding.actor == "platform"  # it is busy, or away
        awaits_retry = finding.cause == Cause.QUOTA and any(Idea.WAIT in fix.ideas for fix in finding.fixes)
        if finding.cause in _OFTEN_PASS or finding.log or may_get_node or is_registry_s or awaits_retry:
            return Prognosis.MAY_PASS
        return Prognosis.STUCK

    def _are_volumes_being_made(self, pod: Pod) -> bool:
        snapshot = self._all_pods.snapshot
        claims = snapshot.claims_of(pod)
        unbound = [claim for claim in claims if not claim.bound]
        for claim in unbound:
            events = snapshot.events_of((kinds.VOLUME_CLAIM, claim.namespace, claim.name), claim.metadata.uid)
            reasons = {event.reason for event in events}
            if "Provisioning" not in reasons or "ProvisioningFailed" in reasons:
                return False
        return bool(unbound) and len(claims) == len(pod.claim_names)

    def _may_pass_after_others(self, holdup: Holdup, progress: Progress) -> bool:
        cause, pods = holdup.finding.cause, holdup.pods
        if holdup.prognosis not in (Prognosis.MAY_PASS, Prognosis.STUCK):
            return False
        if pods and self._is_anything_moving and all(self._is_old(pod, progress) for pod in pods):
            return True  # they are about to be replaced
        if pods and holdup.finding.replay and cause != Cause.POD_AFFINITY:
            return not holdup.finding.replay.fits and bool(Replay(pods[0], self._once_others_have_left).fits)
        holds_quota_or_room = cause == Cause.QUOTA or cause.info.state == PodState.UNSCHEDULABLE
        if holds_quota_or_room and any(pod.namespace == progress.subject.namespace for pod in self._terminating):
            return True
        return self._is_anything_moving and cause not in _STAND_ALONE

    @cached_property
    def _is_anything_moving(self) -> bool:
        for progress in self._unfinished:
            holdups = self._found[progress.subject]
            coming = [each for each in holdups if each.is_on_its_way]
            if any(not each.finding.cause.info.is_queue for each in coming):
                return True
            in_trouble = {pod for each in holdups for pod in each.pods}
            if any(_is_moving(pod, progress, self._all_pods.now) for pod in progress.pods if pod not in in_trouble):
                return True
        return False

    @cached_property
    def _once_others_have_left(self) -> Overlay:
        leaving = dict.fromkeys(self._terminating)
        for progress in self._unfinished if self._is_anything_moving else ():
            ends = isinstance(progress.controller, Job)
            holders = (pod for pod in progress.pods if pod.holds_room)
            leaving |= dict.fromkeys(pod for pod in holders if ends or self._is_old(pod, progress))
        return Overlay(self._all_pods.index).without(leaving)

    @cached_property
    def _terminating(self) -> Sequence[Pod]:
        return self._all_pods.snapshot.leaving_pods(self._all_pods.now)

    @property
    def _sees_nodes(self) -> bool:
        return self._all_pods.snapshot.knows(kinds.NODE)

    def _is_old(self, pod: Pod, progress: Progress) -> bool:
        return self._all_pods.history.is_outdated(progress.workload, pod)


def _is_moving(pod: Pod, progress: Progress, now: datetime) -> bool:
    """It is leaving, warming up, doing a Job's work, or sitting out its `minReadySeconds`."""
    if pod.has_ended:
        return False
    if pod.deleted:
        return pod.deleted > now
    controller = progress.controller
    if isinstance(controller, Job) or pod.is_unready:
        return True
    return (
        controller is not None and bool(controller.spec.min_ready_seconds) and controller.ready > controller.available
    )


def _is_within_startup_probe(pod: Pod) -> bool:
    """Its team has said how long it may take, and the kubelet restarts it after that."""
    unready = pod.status.containers if pod.status else ()
    starting = [each for each in unready if each.started is False and each.state and each.state.running]
    return bool(starting) and len(starting) == len(unready) and not pod.restarts


def _halt(progress: Progress, all_pods: WorkloadPods, *, is_queued: bool) -> Holdup | None:
    """What stops a rollout although no pod is stuck."""
    subject, controller = progress.subject, progress.controller
    if progress.is_gone:
        return _halted(Prognosis.STUCK, say("It has been deleted."))
    if controller is None:
        failed = [pod for pod in progress.pods if pod.phase == "Failed"]
        if not subject.is_bare_pod or not failed:
            return None
        return _halted(Prognosis.FAILED, say("The pod has failed."), say("read why"), describe_pod(failed[0]))
    if isinstance(controller, Job):
        return _halt_of_job(controller, progress, is_queued=is_queued)
    if controller.spec.paused and (progress.counts.old or not controller.created):
        resume = kubectl(subject.namespace, "rollout", "resume", target(subject))
        return _halted(Prognosis.STUCK, say("Its rollout is paused."), say("resume it"), resume)
    is_at_rest = (
        all(pod.ready and not pod.deleted for pod in progress.pods) and len(progress.pods) >= controller.desired
    )
    old = sorted(pod.name for pod in progress.pods if all_pods.history.is_outdated(subject, pod))
    if controller.strategy.type == ON_DELETE and is_at_rest and old:
        summary = say("With the strategy OnDelete, a pod takes the new template only when it is deleted.")
        step = say("delete its old pods one at a time, in the order that the application needs")
        return _halted(Prognosis.STUCK, summary, step, kubectl(subject.namespace, "delete", "pod", old[-1]))
    return None


def _halt_of_job(job: Job, progress: Progress, *, is_queued: bool) -> Holdup | None:
    for each in job.status.conditions:
        if each.type in ("Failed", "FailureTarget") and each.status == "True":
            summary = say("The Job has failed: {message}", message=quote(each.message or each.reason))
            ran = [pod for pod in progress.pods if pod.phase == "Failed" and pod.created]
            if not ran:
                describe = kubectl(job.namespace, "describe", target(progress.subject))
                return _halted(Prognosis.FAILED, summary, say("read its events"), describe)
            last = max(ran, key=lambda pod: (pod.created, pod.name))
            logs = kubectl(job.namespace, "logs", last.name, "--all-containers")
            return _halted(Prognosis.FAILED, summary, say("read the log of its last pod"), logs)
    if job.spec.suspend and not is_queued:
        resume = kubectl(job.namespace, "patch", target(progress.subject), "-p", '{"spec":{"suspend":false}}')
        step = say("resume it, unless a queue or an operator is to do that")
        return _halted(Prognosis.STUCK, say("The Job is suspended."), step, resume)
    return None


def _halted(prognosis: Prognosis, summary: Phrase, step: Phrase | None = None, *commands: Command) -> Holdup:
    fixes = (in_words(Proposal(step, commands=commands)),) if step else ()
    return Holdup(Finding(Cause.UNKNOWN, summary, fixes=fixes, is_on_time=False), (), prognosis)

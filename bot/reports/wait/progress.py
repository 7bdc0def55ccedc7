"""How far one workload is from being whole."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model.controllers import Controller, ExtendedDaemonSet, Job
from bot.model.meta import Owner, condition
from bot.model.pods import Pod
from bot.model.workloads import Workload, top_owner


class PodCounts(NamedTuple):
    wanted: int = 0
    ready: int = 0  # of the updated ones; for a Job, those that have succeeded
    updated: int | None = None  # None for what has no revisions
    old: int = 0


class Progress(NamedTuple):
    subject: Workload  # what is waited for, which may be one pod, or one run of a CronJob
    workload: Workload  # the one that it is a part of
    controller: Controller | None  # None where only the pods tell
    pods: Sequence[Pod]
    counts: PodCounts
    is_whole: bool

    @property
    def is_gone(self) -> bool:
        return self.controller is None and not self.pods and not self.counts.wanted


def progress_of(subject: Workload, stuck_workloads: StuckWorkloads) -> Progress:
    all_pods = stuck_workloads.workload_pods
    workload, pods = _workload_and_pods(subject, all_pods)
    controller = all_pods.snapshot.controller(*subject)
    if isinstance(controller, ExtendedDaemonSet):  # its status has other fields
        controller = None
    if isinstance(controller, Job):
        counts, is_whole = _of_job(controller)
    elif controller:
        serving_old = [
            pod for pod in pods if pod.ready and not pod.deleted and all_pods.history.is_outdated(workload, pod)
        ]
        counts, is_whole = _of_rollout(controller, len(serving_old))
    elif subject.behavior.is_patchable or subject.behavior.has_parent:  # it was deleted, and its pods will follow
        return Progress(subject, workload, None, (), PodCounts(), is_whole=False)
    else:
        stuck = stuck_workloads.get(subject)
        counts, is_whole = _of_pods(workload, pods, stuck.replicas.uncreated if stuck else 0, all_pods)
    return Progress(subject, workload, controller, pods, counts, is_whole)


def _workload_and_pods(subject: Workload, all_pods: WorkloadPods) -> tuple[Workload, list[Pod]]:
    if subject.is_bare_pod:
        pod = all_pods.snapshot.pod(subject.namespace, subject.name)
        return (all_pods.workload_of(pod), [pod]) if pod else (subject, [])
    if not subject.behavior.has_parent:
        return subject, all_pods.pods_of(subject)
    # Its pods' labels may group them under another name, as those of an Airflow DAG do.
    in_namespace = all_pods.snapshot.pods.get(subject.namespace, {}).values()
    pods = [pod for pod in in_namespace if _is_made_by(pod, subject)]
    if pods:
        return all_pods.workload_of(pods[0]), pods
    return top_owner(all_pods.snapshot, subject.namespace, Owner(subject.kind, subject.name)), []


def _is_made_by(pod: Pod, maker: Workload) -> bool:
    owner = pod.shape.owner
    return owner is not None and (owner.kind, owner.name) == (maker.kind, maker.name)


def _of_job(job: Job) -> tuple[PodCounts, bool]:
    complete = condition(job.status.conditions, "Complete")
    counts = PodCounts(wanted=job.spec.completions or job.spec.parallelism, ready=job.status.succeeded)
    return counts, complete is not None and complete.status == "True"


def _of_rollout(controller: Controller, serving_old: int) -> tuple[PodCounts, bool]:
    """As `kubectl rollout status` judges it. Old pods that a partition keeps are meant to stay."""
    wanted, updated = controller.desired, controller.updated
    is_up = not controller.is_behind and controller.available >= wanted and controller.created <= wanted
    if not controller.behavior.rolls_replicas:
        return PodCounts(wanted, controller.available), is_up
    ready = min(updated, max(0, controller.available - serving_old))
    counts = PodCounts(wanted, ready, updated, old=controller.created - updated)
    return counts, is_up and updated >= wanted - controller.strategy.partition


def _of_pods(workload: Workload, pods: Sequence[Pod], missing: int, all_pods: WorkloadPods) -> tuple[PodCounts, bool]:
    """A pod that is terminating counts as wanted, since an operator makes its replacement only once it has gone."""
    live = [pod for pod in pods if not pod.has_ended]
    if not live and not missing:
        succeeded = [pod for pod in pods if pod.phase == "Succeeded" and not pod.deleted]
        return PodCounts(len(pods), len(succeeded)), bool(pods) and len(succeeded) == len(pods)
    ready = [pod for pod in live if pod.ready and not pod.deleted]
    old = [] if len(pods) == 1 else [pod for pod in live if all_pods.history.is_outdated(workload, pod)]
    counts = PodCounts(wanted=len(live) + missing, ready=len(ready), old=len(old))
    return counts, counts.ready == counts.wanted and not old

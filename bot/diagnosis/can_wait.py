"""Work for which nobody should be woken: a pod that someone made by hand to look around, or a Job that is in line."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.states.missing_pods import MissingPods
from bot.diagnosis.states.stand_ins import stand_ins
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model import kinds
from bot.model.controllers import Job
from bot.model.findings import RootKind
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.signals.refusal import RefusalReason
from bot.simulation.quota import QuotaUsage

_OF_APPLICATIONS = ("app", "helm.sh/", "argocd.")  # how their labels begin
_DEBUGGER = re.compile(r"debugger(-[a-z0-9]{5})?")  # as `kubectl debug` names its container


def is_scratch(workload: Workload, all_pods: WorkloadPods) -> bool:
    """By the marks that `kubectl run` and `kubectl debug` leave. That a pod has no owner says nothing."""
    pod = all_pods.snapshot.pod(workload.namespace, workload.name) if workload.is_bare_pod else None
    if pod is None:
        return False
    containers = [container.name for container in pod.spec.containers]
    is_an_application = "run" not in pod.labels and any(key.startswith(_OF_APPLICATIONS) for key in pod.labels)
    if pod.name in containers and not is_an_application:  # `--labels` takes the place of the label `run`
        return True
    is_labelled = pod.labels.get("app.kubernetes.io/managed-by") == "kubectl-debug"
    return is_labelled or any(map(_DEBUGGER.fullmatch, containers))


def waits_behind_jobs(
    workload: Workload,
    diagnoses: Sequence[Diagnosis],
    missing: MissingPods | None,
    all_pods: WorkloadPods,
    *,
    since: datetime | None,
) -> bool:
    """Whether it is a Job that lacks only the room or quota that running Jobs hold, and is not overdue."""
    if since is None or all_pods.now - since >= all_pods.waiting_after or _may_need_all_at_once(workload, all_pods):
        return False
    for diagnosis in diagnoses:
        if diagnosis.pods and not _gets_room(workload, diagnosis, all_pods):
            return False
    if missing:
        return _gets_quota(missing, all_pods)
    return all(diagnosis.pods for diagnosis in diagnoses)


def _may_need_all_at_once(workload: Workload, all_pods: WorkloadPods) -> bool:
    """The pods that it runs may be waiting for the others, as those of a distributed training do."""
    job = all_pods.snapshot.controller(*workload)
    return isinstance(job, Job) and job.ready > 0 and job.spec.completions == job.spec.parallelism


def _gets_room(workload: Workload, diagnosis: Diagnosis, all_pods: WorkloadPods) -> bool:
    finding, pod = diagnosis.finding, diagnosis.pods[0]
    if pod.shape.owner_behavior is not Job.behavior or finding.replay is None or finding.replay.fits:
        return False
    if finding.root_cause and finding.root_cause.kind not in (RootKind.POOL_FULL, RootKind.POOL_AT_LIMIT):
        return False
    pending = all_pods.pending_pods(workload, [pod])
    later = pending.once("without Jobs", lambda: Overlay(all_pods.index).without(_running_jobs(all_pods.snapshot)))
    return pending.once(("fits without Jobs", pod.namespace, pod.shape.needs), lambda: bool(Replay(pod, later).fits))


def _gets_quota(missing: MissingPods, all_pods: WorkloadPods) -> bool:
    if missing.refused is None:
        return False
    (error, maker), snapshot, namespace = missing.refused, all_pods.snapshot, missing.workload.namespace
    if not isinstance(maker, Job) or error.reason != RefusalReason.QUOTA_EXCEEDED:
        return False
    pending = stand_ins(missing.workload, 1, all_pods)
    if pending is None or snapshot.get(kinds.RESOURCE_QUOTA, error.quota, namespace) is None:
        return False

    def without_jobs() -> QuotaUsage | None:
        usage = QuotaUsage(snapshot)
        holders = list(_running_jobs(snapshot, namespace))
        for pod in holders:
            usage.remove(pod)
        return usage if holders else None

    later = pending.once(("quota without Jobs", namespace), without_jobs)
    return later is not None and later.refusal(pending.pod) is None


def _running_jobs(snapshot: Snapshot, namespace: str = "") -> Iterator[Pod]:
    """The pods of those in one namespace, or in all."""
    for shape in snapshot.shapes([("namespace", namespace)]) if namespace else snapshot.members:
        if shape.owner_behavior is Job.behavior:
            yield from (pod for pod in snapshot.members[shape] if pod.phase == "Running")

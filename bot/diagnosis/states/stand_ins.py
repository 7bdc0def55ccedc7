"""For pods that could not be created, the workload's template stands in, so that fixes can be simulated."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.workload_pods import WorkloadPods
from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.kinds import AnyKind
from bot.model.meta import Meta, Object, Owner
from bot.model.pods import Pod
from bot.model.policies import Overhead, PriorityClass, RuntimeClass
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.workloads import Workload
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.signals.refusal import AdmissionError, RefusalReason
from bot.simulation.pod_security import ENFORCE
from bot.simulation.refusals import DEFAULT_ACCOUNT, names_in
from bot.simulation.replicas import shape_of
from bot.simulation.running import MOST_SIMULATED


def stand_ins(
    workload: Workload, size: int, all_pods: WorkloadPods, error: AdmissionError | None = None
) -> PendingPods | None:
    """`error` is the refusal, which may tell of a rule that is not in view. None if the template is not."""
    controller = all_pods.snapshot.controller(*workload)
    if controller is None or controller.template is None:
        return None
    snapshot = _as_told(error, controller, all_pods.snapshot) if error else all_pods.snapshot
    live = [pod for pod in all_pods.pods_of(workload) if not pod.has_ended]
    revision = all_pods.history.wanted_hash(workload, live)
    shape = shape_of(workload, controller.template, revision, snapshot, like=live)
    if workload.behavior.rolls_replicas:
        pods = [Pod(workload.name, shape)]
    else:
        shapes = [(replace(shape, owner=owner), count) for owner, count in _short_jobs(controller, snapshot)]
        pods = [
            Pod(workload.name, its)
            for its, count in shapes or [(shape, size)]
            for _ in range(min(count, MOST_SIMULATED))
        ]
    pending = all_pods.pending_pods(workload, pods)
    if snapshot is not all_pods.snapshot:
        pending.index = Overlay(pending.index, snapshot)
    return pending


def _short_jobs(controller: Controller, snapshot: Snapshot) -> Sequence[tuple[Owner, int]]:
    """A Job itself, or a CronJob's runs, the oldest first. Each with the number of pods that it lacks."""
    jobs = [controller] if controller.kind == kinds.JOB.name else []
    if controller.behavior.is_periodic:
        for job in snapshot.list(kinds.JOB, controller.namespace):
            if snapshot.controller_of(job.namespace, job.metadata.owner) is controller:
                jobs.append(job)
    short = sorted((job for job in jobs if job.created < job.desired), key=lambda job: job.name)
    return [(Owner(job.kind, job.name, True, "batch/v1"), job.desired - job.created) for job in short]


def _as_told(error: AdmissionError, controller: Controller, snapshot: Snapshot) -> Snapshot:
    """With what the refusal shows, where the cluster does not: its default Pod Security level, or what is missing."""
    assert controller.template is not None
    namespace = controller.namespace
    if error.reason == RefusalReason.POD_SECURITY and error.name:
        labels = snapshot.namespace_labels(namespace)
        if ENFORCE in labels:
            return snapshot
        level, _, version = error.name.partition(":")
        known = snapshot.get(kinds.NAMESPACE, namespace) or Object(Meta(namespace))
        meta = replace(known.metadata, labels={**labels, ENFORCE: level, f"{ENFORCE}-version": version})
        return snapshot.with_objects(kinds.NAMESPACE, [Object(meta)])
    kind = kind_of_missing(error)
    if kind is None or snapshot.knows(kind) or error.name == DEFAULT_ACCOUNT:
        return snapshot
    specs = [PodSpec(service_account_name=DEFAULT_ACCOUNT)]
    specs += [shape.needs.spec for shape in snapshot.shapes([("namespace", namespace)])]
    in_use = [_named_by(spec, kind, namespace) for spec in specs if names_in(spec)[kind] not in ("", error.name)]
    return snapshot.with_objects(kind, in_use)


def kind_of_missing(error: AdmissionError) -> AnyKind | None:
    if error.reason == RefusalReason.NO_SERVICE_ACCOUNT:
        return kinds.SERVICE_ACCOUNT
    if error.reason == RefusalReason.NO_CLASS:
        return kinds.PRIORITY_CLASS if kinds.PRIORITY_CLASS.name in error.message else kinds.RUNTIME_CLASS
    return None


def _named_by(spec: PodSpec, kind: AnyKind, namespace: str) -> Object:
    """The object, as far as a pod that names it shows it."""
    name = names_in(spec)[kind]
    if kind is kinds.PRIORITY_CLASS:
        return PriorityClass(Meta(name), spec.priority, preemption_policy=spec.preemption_policy)
    if kind is kinds.RUNTIME_CLASS:
        return RuntimeClass(Meta(name), Overhead(spec.overhead))
    return Object(Meta(name, namespace))

"""Finds workloads whose controller has not acted, or has made too few pods and gives no reason."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from bot.components.health import healthiest
from bot.components.programs import named
from bot.diagnosis.states.missing_pods import MissingPods, workload_behind
from bot.diagnosis.traces.trace import Trace, of_component, of_platform, read_log
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import Controller, ExtendedDaemonSet, Job
from bot.model.findings import Finding
from bot.model.memo import once_per_snapshot
from bot.model.proposals import Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Phrase, Since, say
from bot.model.workloads import Workload

_MANAGER = "kube-controller-manager"
_BUILT_IN = ("", "kubernetes.io/job-controller")
_USUAL_LAG = timedelta(minutes=1)  # of a controller that is busy, or has just been elected


def not_acted_on(short: Sequence[Controller], all_pods: WorkloadPods) -> Iterator[MissingPods]:
    """A change has no time, so only that of a new object is known."""
    snapshot = all_pods.snapshot
    for controller in short:
        wants_pods = controller.behavior.one_pod_per_node or controller.desired >= max(1, controller.created)
        if not controller.is_behind or not wants_pods or not _is_up_to_manager(controller):
            continue
        workload = workload_behind(controller, snapshot)
        made = controller.metadata.creation_timestamp if controller.is_untouched else None
        if made and _has_made_something(controller, workload, all_pods):  # so its status is merely not in the dump
            continue
        last_act = _last_act(snapshot, controller.kind)
        finding = _diagnose(controller, made, last_act, snapshot).as_finding(Cause.NO_CONTROLLER)
        start = made or last_act
        size = max(1, controller.desired - controller.created)
        yield MissingPods(workload, size, made, finding, not_before=start + _USUAL_LAG if start else None)


def _is_up_to_manager(controller: Controller) -> bool:
    return controller.spec.managed_by in _BUILT_IN and not isinstance(controller, ExtendedDaemonSet)


def _has_made_something(controller: Controller, workload: Workload, all_pods: WorkloadPods) -> bool:
    made = controller.metadata.creation_timestamp
    if controller.behavior.uses_replica_sets:
        times = [revision.created for revision in all_pods.history.of(workload)]
    else:
        owners = ((pod.shape.owner, pod.created) for pod in all_pods.pods_of(workload))
        times = [created for owner, created in owners if owner and owner.name == controller.name]
    return any(time and made and time >= made for time in times)


@once_per_snapshot
def _last_act(snapshot: Snapshot, kind_name: str) -> datetime | None:
    """When the controller of this kind was last seen to do anything."""
    kind = next(kind for kind in kinds.CONTROLLERS if kind.name == kind_name)
    times = [each.metadata.creation_timestamp for each in snapshot.list(kind) if not each.is_behind]
    for involved, events in snapshot.events.items():
        if involved[0] is kind:
            times += [event.last for event in events.values()]
    return max(filter(None, times), default=None)


def _diagnose(controller: Controller, made: datetime | None, last_act: datetime | None, snapshot: Snapshot) -> Trace:
    symptom = _symptom(controller, made)
    health = healthiest(named(snapshot, _MANAGER))
    if health and (trace := of_component(symptom, _MANAGER, health, subject=_MANAGER)):
        return trace
    step = Proposal(
        say("check {name}; where a cloud runs it, look at the cluster's health there", name=_MANAGER), "platform"
    )
    step = read_log(_MANAGER, health) if health else step
    if made and last_act and last_act > made + _USUAL_LAG:
        words = "{symptom}, though {name} has acted on other {kind}s since."
        return Trace(say(words, symptom=symptom, name=_MANAGER, kind=controller.kind), (step,))
    return of_platform(symptom, say("{name} is not acting on workloads", name=_MANAGER), step, subject=_MANAGER)


def _symptom(controller: Controller, made: datetime | None) -> Phrase:
    if made is None:
        return say("Its {kind} was changed, and nothing has followed", kind=controller.kind)
    wanted = "pods" if controller.behavior.one_pod_per_node else Count(controller.desired, "pod")
    return say("It wants {pods}, and nothing has made any for {time}", pods=wanted, time=Since(made))


def unexplained(short: Sequence[Controller], all_pods: WorkloadPods) -> Iterator[MissingPods]:
    """Every pod that it has is ready, so it waits for none of them."""
    snapshot = all_pods.snapshot
    for controller in short:
        if not _is_idle(controller) or not snapshot.knows(kinds.POD):
            continue
        workload = workload_behind(controller, snapshot)
        made = all_pods.pods_of(workload)
        pods = [pod for pod in made if not pod.has_ended]
        own = [pod for pod in pods if pod.shape.owner and pod.shape.owner.name == controller.name]
        if len(own) >= controller.desired or any(pod.deleted or not pod.ready for pod in pods):
            continue
        times = [controller.metadata.creation_timestamp, *(pod.created for pod in made)]
        latest = max(filter(None, times), default=None)
        words = "Its {kind} has made {made} of {wanted}, and nothing in view says why."
        summary = say(words, kind=controller.kind, made=controller.created, wanted=Count(controller.desired, "pod"))
        describe = kubectl(controller.namespace, "describe", target(Workload.of_controller(controller)))
        step = Proposal(say("read the events of the {kind}", kind=controller.kind), commands=(describe,))
        finding = Finding(Cause.UNKNOWN, summary, proposals=(step,))
        not_before = latest + 2 * _USUAL_LAG if latest else None
        yield MissingPods(workload, controller.desired - controller.created, None, finding, not_before=not_before)


def _is_idle(controller: Controller) -> bool:
    """Not a Job that backs off after a failure, nor a StatefulSet that lets each pod be ready for a while first."""
    status = controller.status
    if controller.behavior.uses_replica_sets or not _is_up_to_manager(controller) or controller.is_behind:
        return False
    is_seen = status.observed_generation > 0
    if isinstance(controller, Job):
        is_seen = status.start_time is not None and not status.failed
    pauses = controller.behavior.keeps_pod_names and controller.spec.min_ready_seconds
    return is_seen and not pauses and controller.ready == controller.created < controller.desired

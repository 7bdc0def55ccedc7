"""Finds the pods that the API server refuses to create, by a quota or by admission."""

from collections.abc import Iterator
from datetime import timedelta

from bot.diagnosis.states.missing_pods import MissingPods, workload_behind
from bot.diagnosis.states.refused import diagnose_refusal
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.events import IN_CONDITION, Event
from bot.model.history import refused_replica_set
from bot.model.kinds import AnyKind
from bot.model.meta import Owner
from bot.model.quantity import exact
from bot.model.snapshot import Snapshot
from bot.model.text import say
from bot.model.workloads import Workload, top_owner
from bot.signals import refusal

_LONGEST_RETRY = timedelta(minutes=20)  # a controller's queue waits 1,000 seconds at most


def namespaces_with_refusals(snapshot: Snapshot) -> set[str]:
    return {missing.workload.namespace for missing in refused(snapshot)}


def namespaces_to_size(snapshot: Snapshot) -> list[str]:
    """Those in which a fix may change a request or a limit, so that their pods' real use matters."""
    return sorted(namespaces_with_refusals(snapshot).union(snapshot.namespaces_with_unscheduled_pods()))


def refused(snapshot: Snapshot) -> Iterator[MissingPods]:
    for kind in kinds.CONTROLLERS:
        for controller in _with_reports(kind, snapshot):
            if failure := _failed_create(controller, snapshot):
                workload = workload_behind(controller, snapshot)
                size = max(1, controller.desired - controller.created)
                error = refusal.admission_error(failure.message)
                yield MissingPods(workload, size, failure.since, diagnose_refusal(error), refused=(error, controller))


def _with_reports(kind: AnyKind, snapshot: Snapshot) -> list[Controller]:
    """Those that have a condition or an event, which few of a large cluster's do."""
    with_events = {(namespace, name) for its_kind, namespace, name in snapshot.events if its_kind is kind}
    controllers = snapshot.objects.get(kind, {})
    return [each for key, each in controllers.items() if each.status.conditions or key in with_events]


def _failed_create(controller: Controller, snapshot: Snapshot) -> refusal.FailedCreate | None:
    if controller.metadata.deletion_timestamp:
        return None
    if no_replica_set := refused_replica_set(controller):
        return refusal.FailedCreate(no_replica_set.message, no_replica_set.last_transition_time)
    if controller.behavior.uses_replica_sets:  # it repeats its ReplicaSet's failure; its counts show no refused surge
        return None if snapshot.knows(kinds.REPLICA_SET) else refusal.in_condition(controller)
    if controller.created >= controller.desired:
        return None
    return refusal.in_condition(controller) or refusal.in_events(controller, snapshot)


def refused_by_events_alone(snapshot: Snapshot) -> Iterator[MissingPods]:
    """Where a kind of controller is not in view, its last event is all that there is to go by."""
    unseen_kinds = [kind for kind in kinds.CONTROLLERS if not snapshot.knows(kind)]
    unseen = [involved for involved in snapshot.events if involved[0] in unseen_kinds]
    for kind, namespace, name in sorted(unseen, key=lambda involved: (involved[0].name, *involved[1:])):
        last = next(iter(refusal.about_creating(snapshot.events_of((kind, namespace, name)))), None)
        workload = top_owner(snapshot, namespace, Owner(kind.name, name))
        if last and last.reason == refusal.FAILED_CREATE and snapshot.controller(*workload) is None:
            words = "{kind}s are not in view, so how many pods are missing, if any still are, is not known."
            finding = diagnose_refusal(refusal.admission_error(last.message)).in_doubt(say(words, kind=kind.name))
            yield MissingPods(workload, 1, last.first, finding)


def refused_to_other_owners(all_pods: WorkloadPods) -> Iterator[MissingPods]:
    """A custom resource is not read, but its operator reports a refusal in an event, or in a dump's condition."""
    snapshot = all_pods.snapshot
    for involved in sorted(
        (each for each in snapshot.events if each[0] is kinds.OTHER_OWNER), key=lambda each: each[1:]
    ):
        kind, _, name = involved[2].partition("/")
        workload, last = Workload(involved[1], kind, name), snapshot.events_of(involved)[0]
        error = refusal.admission_error(last.message)
        is_current = last.reason == IN_CONDITION or all_pods.now - last.last <= _LONGEST_RETRY
        if is_current and not _is_overcome(workload, last, error, snapshot) and not _is_echo(workload, last, snapshot):
            words = "{kind}s are not in view, so how many pods are missing is not known."
            finding = diagnose_refusal(error).in_doubt(say(words, kind=workload.plain_kind))
            yield MissingPods(workload, 1, last.first, finding)


def _is_overcome(workload: Workload, event: Event, error: refusal.AdmissionError, snapshot: Snapshot) -> bool:
    """The pod exists, or its owner has made one since, or the quota has room for it now."""
    has_made_pod = refusal.has_made_pod_since(event, workload.name, snapshot)
    return has_made_pod or has_room_now(error, workload.namespace, snapshot)


def has_room_now(error: refusal.AdmissionError, namespace: str, snapshot: Snapshot) -> bool:
    """Whether the quota that refused a pod would admit it now."""
    quota = snapshot.get(kinds.RESOURCE_QUOTA, error.quota, namespace)
    if quota is None or not error.exceeded:
        return False
    hard, used = quota.spec.hard, quota.status.used
    try:
        return all(exact(used[line.name]) + exact(line.asked) <= exact(hard[line.name]) for line in error.exceeded)
    except (KeyError, ValueError):
        return False


def _is_echo(workload: Workload, event: Event, snapshot: Snapshot) -> bool:
    """An operator repeats what its Deployment or Job was told. That one is in view, and speaks for itself."""
    maker = refusal.refused_pod(event.message).rpartition("-")[0]
    return any(snapshot.controller(workload.namespace, kind.name, maker) for kind in kinds.CONTROLLERS)

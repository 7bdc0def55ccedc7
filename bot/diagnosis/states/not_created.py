"""Finds pods that do not exist yet: refused by quota or admission, or held up by a predecessor that will not go."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from bot.diagnosis.states.refused import diagnose_refusal
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import Controller, StatefulSet
from bot.model.findings import Finding
from bot.model.history import refused_replica_set
from bot.model.kinds import AnyKind
from bot.model.meta import Owner
from bot.model.pods import Pod, ref
from bot.model.proposals import Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Code, listing, say
from bot.model.workloads import Workload, top_owner
from bot.scheduling.filters.taint_toleration import failed_nodes
from bot.scheduling.index import NodeIndex
from bot.signals import refusal

_MOST_ORDINALS = 10_000


class MissingPods(NamedTuple):
    workload: Workload
    size: int
    since: datetime | None  # may lie ahead, while a terminating pod is within its grace period
    finding: Finding
    refused: tuple[refusal.AdmissionError, Controller] | None = None  # the refusal, and who got it


def find_missing_pods(snapshot: Snapshot, index: Callable[[], NodeIndex]) -> Iterator[MissingPods]:
    """At most one entry for a workload. The index is built only if needed, since most scans find nothing."""
    found: set[Workload] = set()
    for missing in chain(_refused(snapshot), _behind_terminating(snapshot, index), _refused_by_events_alone(snapshot)):
        if missing.workload not in found:
            found.add(missing.workload)
            yield missing


def namespaces_with_refusals(snapshot: Snapshot) -> set[str]:
    return {missing.workload.namespace for missing in _refused(snapshot)}


def namespaces_to_size(snapshot: Snapshot) -> list[str]:
    """Those in which a fix may change a request or a limit, so that their pods' real use matters."""
    return sorted(namespaces_with_refusals(snapshot).union(snapshot.namespaces_with_unscheduled_pods()))


def _refused(snapshot: Snapshot) -> Iterator[MissingPods]:
    for kind in kinds.CONTROLLERS:
        for controller in _with_reports(kind, snapshot):
            if failure := _failed_create(kind, controller, snapshot):
                workload = top_owner(snapshot, controller.namespace, Owner(controller.kind, controller.name))
                size = max(1, controller.desired - controller.created)
                error = refusal.admission_error(failure.message)
                yield MissingPods(workload, size, failure.since, diagnose_refusal(error), refused=(error, controller))


def _with_reports(kind: AnyKind, snapshot: Snapshot) -> list[Controller]:
    """Those that have a condition or an event, which few of a large cluster's do."""
    with_events = {(namespace, name) for its_kind, namespace, name in snapshot.events if its_kind is kind}
    controllers = snapshot.objects.get(kind, {})
    return [each for key, each in controllers.items() if each.status.conditions or key in with_events]


def _failed_create(kind: AnyKind, controller: Controller, snapshot: Snapshot) -> refusal.FailedCreate | None:
    if controller.metadata.deletion_timestamp:
        return None
    if no_replica_set := refused_replica_set(controller):
        return refusal.FailedCreate(no_replica_set.message, no_replica_set.last_transition_time)
    if controller.behavior.uses_replica_sets:  # it repeats its ReplicaSet's failure; its counts show no refused surge
        return None if snapshot.knows(kinds.REPLICA_SET) else refusal.in_condition(controller)
    if controller.created >= controller.desired:
        return None
    return refusal.in_condition(controller) or refusal.in_events(kind, controller, snapshot)


def _refused_by_events_alone(snapshot: Snapshot) -> Iterator[MissingPods]:
    """Where a kind of controller is not in view, its last event is all that there is to go by."""
    unseen_kinds = [kind for kind in kinds.CONTROLLERS if not snapshot.knows(kind)]
    unseen = [involved for involved in snapshot.events if involved[0] in unseen_kinds]
    for kind, namespace, name in sorted(unseen, key=lambda involved: (involved[0].name, *involved[1:])):
        last = snapshot.events_of((kind, namespace, name))[0]
        workload = top_owner(snapshot, namespace, Owner(kind.name, name))
        if last.reason == refusal.FAILED_CREATE and snapshot.controller(*workload) is None:
            words = "{kind}s are not in view, so how many pods are missing, if any still are, is not known."
            finding = diagnose_refusal(refusal.admission_error(last.message)).in_doubt(say(words, kind=kind.name))
            yield MissingPods(workload, 1, last.first, finding)


def _behind_terminating(snapshot: Snapshot, index: Callable[[], NodeIndex]) -> Iterator[MissingPods]:
    """A StatefulSet cannot make a pod while the last of that name is there."""
    for stateful_set in short_stateful_sets(snapshot):
        terminating = _terminating_pods(stateful_set, snapshot)
        if terminating:
            oldest = min(terminating, key=lambda pod: pod.deleted or 0)
            finding = _diagnose_terminating(oldest, index())
            yield MissingPods(Workload.of_controller(stateful_set), len(terminating), oldest.deleted, finding)


def short_stateful_sets(snapshot: Snapshot) -> Iterator[StatefulSet]:
    for stateful_set in snapshot.list(kinds.STATEFUL_SET):
        if stateful_set.ready < stateful_set.desired and not stateful_set.metadata.deletion_timestamp:
            yield stateful_set


def _terminating_pods(stateful_set: StatefulSet, snapshot: Snapshot) -> list[Pod]:
    terminating = []
    for name in stateful_set.pod_names(min(stateful_set.desired, _MOST_ORDINALS)):
        pod = snapshot.pod(stateful_set.namespace, name)
        if pod and pod.deleted:
            terminating.append(pod)
    return terminating


def _diagnose_terminating(pod: Pod, index: NodeIndex) -> Finding:
    node = index.snapshot.node(pod.node)
    waits = say("The next pod waits on {pod}, which is stuck Terminating", pod=ref(pod))
    if node and node.down:
        repair = Proposal(say("repair {node}, or delete it if it is gone for good", node=pod.node), "platform")
        force = Proposal(
            say("force the pod's deletion"),
            costs=(say("Only if the node is surely off: two copies could corrupt its data."),),
            commands=(kubectl(pod.namespace, "delete", "pod", pod.name, "--force"),),
        )
        summary = say("{waits} on {node}, a node that is not ready.", waits=waits, node=pod.node)
        root_cause = failed_nodes(index, pod.node)
        return Finding(Cause.NODE_NOT_READY, summary, proposals=(repair, force), root_cause=root_cause)
    if pod.finalizers:
        names = listing(map(Code, pod.finalizers))
        summary = say("{waits}, held by the finalizer {names}.", waits=waits, names=names)
        advice = say("repair the controller that should remove {names}", names=names)
    else:
        summary = say("{waits} on {node}.", waits=waits, node=pod.node)
        advice = say("check the kubelet on {node}", node=pod.node)
    return Finding(Cause.TERMINATING, summary, proposals=(Proposal(advice, "platform"),))

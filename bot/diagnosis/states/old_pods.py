"""Finds replicas that are missing because an old pod holds their place: it is terminating, or its node is dead."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.diagnosis.states.missing_pods import MissingPods, workload_behind
from bot.diagnosis.traces import nodes
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import Controller, ReplicaSet
from bot.model.findings import Finding
from bot.model.nodes import Node
from bot.model.pods import Pod, ref, refs
from bot.model.proposals import Proposal, kubectl
from bot.model.taints import NOT_READY, UNREACHABLE, Taint
from bot.model.text import Code, Since, listing, say
from bot.model.workloads import Workload
from bot.scheduling.filters.taint_toleration import failed_nodes
from bot.scheduling.prices import has_controller

_SLACK = timedelta(minutes=1)


def behind_terminating(short: Sequence[Controller], all_pods: WorkloadPods) -> Iterator[MissingPods]:
    """Within its grace period that is a part of any rollout, unless the pod is left from a deleted namesake."""
    for controller in short:
        if controller.namespace not in all_pods.snapshot.terminating or not _may_wait_for_old_pods(controller):
            continue
        workload = workload_behind(controller, all_pods.snapshot)
        terminating = _holding_places(controller, workload, all_pods)
        if not terminating:
            continue
        oldest = min(terminating, key=lambda pod: pod.deleted or 0)
        assert oldest.deleted
        size, made = len(terminating), controller.metadata.creation_timestamp
        is_older = made is not None and oldest.created is not None and oldest.created < made
        if oldest.deleted <= all_pods.now:
            yield MissingPods(workload, size, oldest.deleted, _stuck_terminating(oldest, all_pods))
        elif controller.behavior.keeps_pod_names and is_older and not controller.created:
            yield MissingPods(workload, size, made, _within_grace(oldest))
        else:
            yield MissingPods(workload, size, oldest.deleted, _within_grace(oldest), not_before=oldest.deleted)


def _may_wait_for_old_pods(controller: Controller) -> bool:
    """A StatefulSet needs the name, a DaemonSet the node, and others may be told to wait, as by Recreate."""
    behavior = controller.behavior
    is_replaced_at_once = isinstance(controller, ReplicaSet) or controller.created >= controller.desired
    return behavior.keeps_pod_names or behavior.one_pod_per_node or not is_replaced_at_once


def _holding_places(controller: Controller, workload: Workload, all_pods: WorkloadPods) -> list[Pod]:
    behavior = controller.behavior
    pods = [pod for pod in all_pods.pods_of(workload) if not pod.has_ended or behavior.keeps_pod_names]
    terminating, live = [pod for pod in pods if pod.deleted], [pod for pod in pods if not pod.deleted]
    if behavior.keeps_pod_names:
        wanted = range(controller.first_ordinal, controller.first_ordinal + controller.desired)
        ordinals = ((pod, pod.name.rpartition("-")[2]) for pod in terminating)
        return [pod for pod, ordinal in ordinals if ordinal.isdecimal() and int(ordinal) in wanted]
    if behavior.one_pod_per_node:
        served = {pod.node for pod in live}
        here = ((pod, all_pods.snapshot.node(pod.node)) for pod in terminating if pod.node not in served)
        return [pod for pod, node in here if node and not node.down]
    return terminating[: max(0, controller.desired - len(live))]


def _within_grace(pod: Pod) -> Finding:
    summary = say("The next pod waits for {pod}, which is stopping and is within its grace period.", pod=ref(pod))
    watch = kubectl(pod.namespace, "get", "pod", pod.name, "--watch")
    wait = Proposal(say("wait; it is killed when that period ends"), commands=(watch,))
    return Finding(Cause.TERMINATING, summary, proposals=(wait,), is_on_time=True)


def _stuck_terminating(pod: Pod, all_pods: WorkloadPods) -> Finding:
    node = all_pods.snapshot.node(pod.node)
    waits = say("The next pod waits on {pod}, which is stuck Terminating", pod=ref(pod))
    if node and node.down:
        repair = Proposal(say("repair {node}, or delete it if it is gone for good", node=pod.node), "platform")
        force = Proposal(
            say("force the pod's deletion"),
            costs=(say("Only if the node is surely off: two copies could corrupt its data."),),
            commands=(kubectl(pod.namespace, "delete", "pod", pod.name, "--force"),),
        )
        summary = say("{waits} on {node}, a node that is not ready.", waits=waits, node=pod.node)
        root_cause = failed_nodes(all_pods.index, pod.node)
        return Finding(Cause.NODE_NOT_READY, summary, proposals=(repair, force), root_cause=root_cause)
    if pod.finalizers:
        names = listing(map(Code, pod.finalizers))
        summary = say("{waits}, held by the finalizer {names}.", waits=waits, names=names)
        advice = say("repair the controller that should remove {names}", names=names)
    elif all_pods.snapshot.lacks(kinds.NODE, pod.node):
        summary = say("{waits} on {node}, which has left the cluster.", waits=waits, node=pod.node)
        advice = say("wait a minute for kube-controller-manager to remove that pod; if it does not, check it")
    else:
        summary = say("{waits} on {node}.", waits=waits, node=pod.node)
        advice = say("check the kubelet on {node}", node=pod.node)
    return Finding(Cause.TERMINATING, summary, proposals=(Proposal(advice, "platform"),))


def on_dead_nodes(all_pods: WorkloadPods) -> Iterator[MissingPods]:
    """Until such a pod is evicted, its controller counts it, and makes no other."""
    snapshot = all_pods.snapshot
    lost: dict[Workload, list[tuple[Pod, Node]]] = {}
    for node in (node for node in snapshot.nodes if node.down):
        for pod in snapshot.by_node.get(node.name, ()):
            if pod.is_unready and has_controller(pod.shape) and not pod.tied_to_node:
                lost.setdefault(all_pods.workload_of(pod), []).append((pod, node))
    for workload, pods_and_nodes in lost.items():
        pod, node = min(pods_and_nodes, key=lambda each: each[0].name)
        ready = pod.condition("Ready")
        since = ready.last_transition_time if ready else None
        finding = _lost([each for each, its in pods_and_nodes if its is node], node, since, all_pods)
        yield MissingPods(workload, len(pods_and_nodes), since, finding)


def _lost(pods: Sequence[Pod], node: Node, since: datetime | None, all_pods: WorkloadPods) -> Finding:
    pod = pods[0]
    verb = "is" if len(pods) == 1 else "are"
    symptom = say("{pods} {verb} on {node}, which is not ready", pods=refs(pods), verb=verb, node=node.name)
    tolerated = _tolerated_for(pod)
    is_on_time = False
    if pod.shape.owner_behavior.keeps_pod_names:
        outlook = say("No other is made until that node is back, or is deleted.")
    elif tolerated is None:
        outlook = say("It tolerates that for ever, so no other is made.")
    elif since and all_pods.now - since > tolerated + _SLACK:
        outlook = say("After {time} it has still not been evicted, so no other is made.", time=Since(since))
    else:
        outlook, is_on_time = say("Another is made once it is evicted, within minutes."), True
    finding = Finding(
        Cause.NODE_NOT_READY,
        say("{symptom}. {outlook}", symptom=symptom, outlook=outlook),
        evidence=tuple(nodes.own_words(node)),
        proposals=(nodes.repair(node, node.name),),
        root_cause=failed_nodes(all_pods.index, node.name),
    )
    if pod.shape.owner_behavior.serves and not pod.shape.owner_behavior.keeps_pod_names:
        delete = kubectl(pod.namespace, "delete", "pod", *sorted(each.name for each in pods), "--wait=false")
        finding = finding.proposing(Proposal(say("delete the pod, so that another is made now"), commands=(delete,)))
    return replace(finding, is_on_time=is_on_time)


def _tolerated_for(pod: Pod) -> timedelta | None:
    """None for ever."""
    taints = [Taint(key, effect="NoExecute") for key in (UNREACHABLE, NOT_READY)]
    seconds = [each.toleration_seconds for each in pod.spec.tolerations if any(map(each.tolerates, taints))]
    if seconds and all(each is None for each in seconds):
        return None
    return timedelta(seconds=min(max(filter(None, seconds), default=0), timedelta.max.days))

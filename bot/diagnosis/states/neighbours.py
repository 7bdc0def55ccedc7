"""Tells whose fault it is by where else pods stop at the same stage: on one node, at one registry, or everywhere."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.states import slow_start, stages
from bot.diagnosis.states.startup_errors import known_error
from bot.diagnosis.traces.images import registry_of
from bot.diagnosis.traces.startup import ABOUT_NETWORK
from bot.model.causes import Cause
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.pods import Pod
from bot.model.proposals import Command, Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Phrase, say
from bot.model.workloads import Workload, workload_of
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.prices import comes_back
from bot.signals.kubelet import StartupFailure, startup_failure
from bot.signals.progress import HeldBy, hold_of
from bot.simulation.starting import is_about

# A node that hangs is silent about some pods, and times out on others.
_SETTING_UP = (Cause.SANDBOX, Cause.STARTING, Cause.UNKNOWN)
_SAME_ROLLOUT = timedelta(seconds=5)  # between the pods that are made together
_MAY_PASS = timedelta(minutes=2)  # a new node often fails its first tries
_FEWEST_WORKLOADS = 2
_FEWEST_NODES_FOR_ALL = 3
_MOST_DELETED = 20


class _Stopped(NamedTuple):
    pod: Pod
    workload: Workload
    stage: Cause
    image: str
    since: datetime


class _Group:
    """Pods that have stopped at one stage."""

    def __init__(self) -> None:
        self.stops: list[_Stopped] = []

    @cached_property
    def workloads(self) -> int:
        """Those that share an image may share a fault of it, and so count as one."""
        count = len({stop.workload for stop in self.stops})
        if self.stops[0].stage in (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG):
            return min(count, len({stop.image for stop in self.stops}))
        return count

    @cached_property
    def nodes(self) -> int:
        return len({stop.pod.node for stop in self.stops})

    @cached_property
    def latest(self) -> datetime:
        return max(stop.since for stop in self.stops)


class _Stops:
    """Every pod that has stopped where its node or the platform may be at fault."""

    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self.by_pod: dict[Pod, _Stopped] = {}
        self._groups: dict[tuple[Cause, str], _Group] = defaultdict(_Group)
        placed = (pod for pods in snapshot.pending.values() for pod in pods if pod.node and not pod.deleted)
        for stop in filter(None, (_stopped(pod, snapshot, now) for pod in placed)):
            self.by_pod[stop.pod] = stop
            for place in {"", stop.pod.node, registry_of(stop.image)}:
                self._groups[stop.stage, place].stops.append(stop)

    def like(self, stop: _Stopped, place: str = "") -> _Group:
        """At a node or a registry, or else anywhere."""
        return self._groups[stop.stage, place]

    @cached_property
    def _newest_starts(self) -> dict[str, datetime]:
        """By node, and by registry: when the newest pod that has run was made. The host's network proves too little."""
        newest: dict[str, datetime] = {}
        for shape, pods in self._snapshot.members.items():
            if shape.needs.spec.host_network:
                continue
            registries = {registry_of(container.image) for container in shape.needs.spec.containers}
            for node, created in ((pod.node, pod.created) for pod in pods if pod.has_run and pod.created):
                for place in (node, *registries):
                    newest[place] = max(created, newest.get(place, created))
        return newest

    @cached_property
    def _last_to_start(self) -> list[str]:
        nodes = self._newest_starts.keys() & self._snapshot.by_node.keys()
        return nlargest(2, nodes, key=self._newest_starts.__getitem__)

    def has_started_since(self, place: str, since: datetime) -> bool:
        return self._newest_starts.get(place, since) > since

    def others_start_pods(self, node: str, since: datetime) -> bool:
        return any(self.has_started_since(each, since - _SAME_ROLLOUT) for each in self._last_to_start if each != node)


def _stopped(pod: Pod, snapshot: Snapshot, now: datetime) -> _Stopped | None:
    failure = startup_failure(pod, snapshot, now)
    found = known_error(failure.cause, failure.reported)
    if failure.cause == Cause.NODE_NOT_READY or not stages.may_be_platform_s(pod, failure, snapshot):
        return None
    if found and (found[0].actor == "team" or found[0].root_cause):
        return None
    if failure.cause == Cause.STARTING:
        hold = hold_of(pod, snapshot)
        if hold.by not in (HeldBy.NODE, HeldBy.PULL) or not slow_start.is_overdue(hold, snapshot, now):
            return None
    workload = workload_of(snapshot, pod.shape) or Workload.of_bare_pod(pod.namespace, pod.name)
    stage = Cause.SANDBOX if failure.cause in _SETTING_UP else failure.cause
    image = next((each.image for each in pod.spec.all_containers if is_about(failure, each)), "")
    scheduled = pod.condition("PodScheduled")
    since = max(filter(None, (pod.pending_since, scheduled.last_transition_time if scheduled else None)), default=now)
    return _Stopped(pod, workload, stage, image, since) if now - since >= _MAY_PASS else None


def beside_neighbours(finding: Finding, pending: PendingPods, failure: StartupFailure, now: datetime) -> Finding:
    """The finding, as the platform's if the neighbours show that. The step for a known message stays first."""
    if (
        finding.root_cause
        or finding.is_expected_wait
        or not stages.may_be_platform_s(pending.pod, failure, pending.snapshot)
    ):
        return finding
    stops = pending.once("stops", lambda: _Stops(pending.snapshot, now))
    stop = stops.by_pod.get(pending.pod)
    found = stop and (_of_registry(stop, stops) or _of_node(stop, stops, pending, failure))
    if not found:
        return finding
    root_cause, sentence, step = found
    of_platform = tuple(each for each in finding.proposals if each.actor == "platform")
    knows_better = known_error(failure.cause, failure.reported) or (
        not step.commands and any(each.commands for each in of_platform)
    )
    proposals = (*of_platform, step) if knows_better else (step, *of_platform)
    summary = say("{summary} {neighbours}", summary=finding.summary, neighbours=sentence)
    return replace(finding, summary=summary, proposals=proposals, root_cause=root_cause)


def crashing_on_one_node(finding: Finding, pending: PendingPods, failure: StartupFailure) -> Finding:
    """A crash is the node's if the same pods run on other nodes, and another workload's container ends alike there."""
    pod, snapshot = pending.pod, pending.snapshot
    twins = (each for each in pending.workload_pods if each.shape.needs is pod.shape.needs and each.ready)
    if any(each.node != pod.node for each in pending.pods) or all(twin.node == pod.node for twin in twins):
        return finding
    summary = say(
        "{summary} It is on {node}, and its replicas on other nodes run.", summary=finding.summary, node=pod.node
    )
    own, ending = set(pending.workload_pods), (failure.container, failure.exit_code)
    beside = (
        startup_failure(each, snapshot) for each in snapshot.by_node[pod.node] if each.pending and each not in own
    )
    if (
        failure.is_out_of_memory
        or not comes_back(pod, snapshot)
        or all((each.container, each.exit_code) != ending for each in beside)
    ):
        return replace(finding, summary=summary)
    headline = say("a container fails in several workloads on {node}, and not on other nodes", node=pod.node)
    delete = kubectl(pod.namespace, "delete", "pod", *(each.name for each in pending.pods[:_MOST_DELETED]))
    text = say("delete the stuck pods; if the next fail on {node} too, cordon it and check its daemons", node=pod.node)
    step = Proposal(text, "platform", commands=(delete,))
    root_cause = RootCause(RootKind.COMPONENT, headline, subject=pod.node)
    return replace(finding, summary=summary, proposals=(step, *finding.proposals), root_cause=root_cause)


def _of_registry(stop: _Stopped, stops: _Stops) -> tuple[RootCause, Phrase, Proposal] | None:
    registry = registry_of(stop.image)
    alike = stops.like(stop, registry)
    if stop.stage != Cause.IMAGE_PULL or not stop.image or alike.workloads < _FEWEST_WORKLOADS or alike.nodes < 2:
        return None
    if stops.has_started_since(registry, alike.latest):
        return None
    name = Code(registry)
    root_cause = RootCause(RootKind.COMPONENT, say("images cannot be pulled from {name}", name=name), subject=registry)
    step = Proposal(say("check {name}, and the nodes' way to it", name=name), "platform", needs_quote=True)
    return root_cause, say("Other workloads cannot pull from there either."), step


def _of_node(
    stop: _Stopped, stops: _Stops, pending: PendingPods, failure: StartupFailure
) -> tuple[RootCause, Phrase, Proposal] | None:
    node, snapshot = stop.pod.node, pending.snapshot
    here, anywhere = stops.like(stop, node), stops.like(stop)
    is_storage_s = stop.stage == Cause.VOLUME_MOUNT and anywhere.nodes > 1  # pods without volumes prove nothing of it
    if is_storage_s or stops.has_started_since(node, here.latest):
        return None
    is_shared = here.workloads >= _FEWEST_WORKLOADS
    suspects = say("its kubelet and {runtime}", runtime=stages.runtime_of(node, snapshot))
    if ABOUT_NETWORK.search(failure.reported):
        suspects = say("its network plugin")
    others_do = stops.others_start_pods(node, min(each.since for each in here.stops))
    if others_do and (is_shared or _starts_elsewhere(stop, pending)):
        headline = say("pods do not start on {node}, while other nodes start them", node=node)
        words = (
            "{count} stop there, while other nodes start pods." if is_shared else "Its replicas start on other nodes."
        )
        text = say("cordon {node} and move the stuck pods; then look at {suspects}", node=node, suspects=suspects)
        step = Proposal(text, "platform", commands=_evacuation(here.stops, snapshot), needs_quote=True)
        return RootCause(RootKind.COMPONENT, headline, node), say(words, count=Count(here.workloads, "workload")), step
    if stop.stage != Cause.SANDBOX:  # with nothing to show that a node could start them, each may have its own fault
        return None
    text = say("on {node}, look at {suspects}", suspects=suspects, node=node)
    step, sentence = Proposal(text, "platform", needs_quote=True), say("Other workloads do not start either.")
    if anywhere.nodes >= _FEWEST_NODES_FOR_ALL and anywhere.workloads >= _FEWEST_WORKLOADS:
        step = step._replace(text=say("on any of those nodes, look at {suspects}", suspects=suspects))
        return RootCause(RootKind.COMPONENT, say("the nodes do not start pods"), subject="kubelets"), sentence, step
    headline = say("pods do not start on {node}", node=node)
    return (RootCause(RootKind.COMPONENT, headline, subject=node), sentence, step) if is_shared else None


def _starts_elsewhere(stop: _Stopped, pending: PendingPods) -> bool:
    """Pods with the same spec, made since, run on other nodes, and none has stopped there. A claim is a pod's own."""
    if stop.pod.spec.volumes or any(pod.node != stop.pod.node for pod in pending.pods):
        return False
    twins = (pod for pod in pending.workload_pods if pod.shape.needs is stop.pod.shape.needs and pod.has_run)
    return any(pod.node != stop.pod.node and pod.created and pod.created > stop.since - _SAME_ROLLOUT for pod in twins)


def _evacuation(here: Sequence[_Stopped], snapshot: Snapshot) -> tuple[Command, ...]:
    """One command serves all where every pod that is Pending there has stopped, and would be made again."""
    node = here[0].pod.node
    cordon = Command(("kubectl", "cordon", node))
    waiting = [pod for pod in snapshot.by_node.get(node, ()) if pod.pending and not pod.deleted]
    if len(waiting) == len(here) and all(comes_back(pod, snapshot) for pod in waiting):
        selector = f"spec.nodeName={node},status.phase=Pending"
        return cordon, Command(("kubectl", "delete", "pod", "-A", "--field-selector", selector, "--wait=false"))
    names: dict[str, list[str]] = {}
    for pod in [stop.pod for stop in here if comes_back(stop.pod, snapshot)][:_MOST_DELETED]:
        names.setdefault(pod.namespace, []).append(pod.name)
    return cordon, *(kubectl(namespace, "delete", "pod", *own, "--wait=false") for namespace, own in names.items())

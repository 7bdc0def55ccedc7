"""For each DaemonSet: the nodes that lack a healthy pod, and the pods that should not be there. It only reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from msgspec.structs import replace

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.controllers import Controller, qualified_kind
from bot.model.events import Disruption
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.taints import ANY_NO_SCHEDULE
from bot.model.text import Code, Count, Fact, say
from bot.model.workloads import Workload
from bot.scheduling.filters.node_affinity import pinned_to
from bot.scheduling.node_sets import positions
from bot.simulation.daemon_pods import daemon_nodes

GapKind = Literal[
    "missing", "pending", "not-ready", "keeps-failing", "failed", "duplicate", "node-gone", "not-eligible", "unknown"
]
_GAP_ORDER = get_args(GapKind)


@dataclass(frozen=True)
class Gap:
    """Something that is wrong with a DaemonSet on one node."""

    problem: GapKind
    node: str
    pod: Pod | None = None
    detail: Fact = ""
    keeper: str = ""  # for a duplicate, the pod that the controller will keep


@dataclass(frozen=True)
class Coverage:
    workload: Workload
    eligible: int  # nodes that should run a pod
    ready: int  # those of them that run a ready one
    gaps: list[Gap]

    @property
    def is_complete(self) -> bool:
        return not self.gaps and self.ready >= self.eligible

    @property
    def stuck(self) -> bool:
        return any(gap.problem in ("missing", "pending") for gap in self.gaps)


def coverage(stuck_workloads: StuckWorkloads, namespace: str, audience: Audience) -> list[Coverage]:
    coverages = []
    for controller in stuck_workloads.snapshot.controllers(kinds.DAEMON_SETS):
        if namespace and controller.namespace != namespace:
            continue
        if controller.template and audience.owns(Workload.of_controller(controller)):
            coverages.append(_coverage_of(stuck_workloads, controller, controller.template.spec))
    return sorted(coverages, key=_least_covered_first)


def _least_covered_first(daemon_set: Coverage) -> tuple[int, int, Workload]:
    uncovered_nodes = daemon_set.eligible - daemon_set.ready
    return -uncovered_nodes, -len(daemon_set.gaps), daemon_set.workload


def _coverage_of(stuck_workloads: StuckWorkloads, controller: Controller, spec: PodSpec) -> Coverage:
    index = stuck_workloads.index
    workload = Workload.of_controller(controller)
    eligible = {index.nodes[position].name for position in positions(daemon_nodes(spec, index))}
    # A NoSchedule taint keeps new pods off, but lets one that is already there stay.
    nodes_to_stay_on = daemon_nodes(replace(spec, tolerations=(*spec.tolerations, ANY_NO_SCHEDULE)), index)

    pods_by_node: dict[str, list[Pod]] = {}
    ready_nodes = set()
    for pod in stuck_workloads.workload_pods.pods_of(workload):
        if pod.deleted:
            continue
        node = _node_of(pod)
        pods_by_node.setdefault(node, []).append(pod)
        if pod.ready:
            ready_nodes.add(node)

    why_missing = _why_pods_are_missing(stuck_workloads, workload)
    gaps = [Gap("missing", node, detail=why_missing) for node in sorted(eligible - pods_by_node.keys())]
    for node, pods in sorted(pods_by_node.items()):
        may_stay = bool(index.named(node) & nodes_to_stay_on)
        gaps += _gaps_on_node(stuck_workloads, node, pods, may_stay=may_stay)
    gaps += _repeated_failures(stuck_workloads.snapshot, controller, gaps)
    gaps.sort(key=lambda gap: _GAP_ORDER.index(gap.problem))
    return Coverage(workload, eligible=len(eligible), ready=len(eligible & ready_nodes), gaps=gaps)


def _node_of(pod: Pod) -> str:
    if pod.node:
        return pod.node
    # An unscheduled daemon pod names its node only in its affinity.
    pinned_nodes = pinned_to(pod.spec)
    return min(pinned_nodes) if pinned_nodes else ""


def _why_pods_are_missing(stuck_workloads: StuckWorkloads, workload: Workload) -> Fact:
    stuck = stuck_workloads.get(workload)
    if stuck and stuck.missing:
        return stuck.missing.finding.summary
    return ""


def _gaps_on_node(stuck_workloads: StuckWorkloads, node: str, pods: list[Pod], *, may_stay: bool) -> Iterator[Gap]:
    keeper = None
    for pod in sorted(pods, key=_keeper_first):
        if pod.phase == "Unknown":
            yield Gap("unknown", node, pod)
        elif stuck_workloads.snapshot.node(node) is None:
            yield Gap("node-gone", node, pod)
        elif pod.phase == "Failed":
            yield Gap("failed", node, pod, detail=_failure_reason(pod))
        elif not may_stay:
            yield Gap("not-eligible", node, pod)
        elif keeper:
            yield Gap("duplicate", node, pod, detail=say("the keeper is {name}", name=keeper.name), keeper=keeper.name)
        else:
            keeper = pod
            if pod.pending:
                yield Gap("pending", node, pod)
            elif not pod.ready:
                yield Gap("not-ready", node, pod, detail=_why_not_ready(stuck_workloads, node))


def _keeper_first(pod: Pod) -> tuple[bool, bool, datetime | None, str]:
    """Of several pods for one node, the controller keeps the oldest that is scheduled."""
    return not pod.node, pod.created is None, pod.created, pod.name


def _failure_reason(pod: Pod) -> Fact:
    if pod.status and pod.status.reason:
        return Code(pod.status.reason)
    return ""


def _why_not_ready(stuck_workloads: StuckWorkloads, node: str) -> str:
    index = stuck_workloads.index
    if index.down & index.named(node):
        return "the node is not ready"
    return "see its log and its probes"


def _repeated_failures(snapshot: Snapshot, controller: Controller, gaps: list[Gap]) -> list[Gap]:
    """The controller soon deletes a failed pod, so pods that the kubelet was seen to evict count too."""
    failed_pods: dict[str, set[str]] = {}  # by node
    for gap in gaps:
        if gap.problem == "failed" and gap.pod:
            failed_pods.setdefault(gap.node, set()).add(gap.pod.name)
    for disruption in snapshot.disruptions.get(controller.namespace, {}).values():
        if disruption.reason == "TerminationByKubelet" and _was_owned_by(disruption, controller):
            failed_pods.setdefault(disruption.node, set()).add(disruption.name)

    repeated = []
    for node, pod_names in sorted(failed_pods.items()):
        if len(pod_names) > 1:
            repeated.append(Gap("keeps-failing", node, detail=Count(len(pod_names), "failed pod")))
    return repeated


def _was_owned_by(disruption: Disruption, controller: Controller) -> bool:
    owner = disruption.owner
    if owner is None:
        return False
    return qualified_kind(owner) == controller.kind and owner.name == controller.name

"""For each DaemonSet: the nodes that lack a healthy pod, and the pods that should not be there. It only reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec.structs import replace

from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.audience import Audience
from bot.model.controllers import Controller, qualified_kind
from bot.model.pods import Pod
from bot.model.spec import PodSpec
from bot.model.taints import ANY_NO_SCHEDULE
from bot.model.text import Code, Count, Fact, say
from bot.model.workloads import Workload
from bot.scheduling.filters.node_affinity import pinned_to
from bot.scheduling.state import positions
from bot.simulation.daemon_pods import daemon_nodes

GapKind = Literal[
    "missing", "pending", "not-ready", "keeps-failing", "failed", "duplicate", "node-gone", "not-eligible", "unknown"
]
_ORDER = get_args(GapKind)


@dataclass(frozen=True)
class Gap:
    trouble: GapKind
    node: str
    pod: Pod | None = None
    detail: Fact = ""
    keeper: str = ""


@dataclass(frozen=True)
class Coverage:
    workload: Workload
    eligible: int
    ready: int
    gaps: list[Gap]

    @property
    def stuck(self) -> bool:
        return any(gap.trouble in ("missing", "pending") for gap in self.gaps)


def coverage(stuck_workloads: StuckWorkloads, namespace: str, audience: Audience) -> list[Coverage]:
    """The least covered first."""
    found = [
        _coverage(stuck_workloads, each, each.template.spec)
        for each in stuck_workloads.snapshot.controllers(kinds.DAEMON_SETS)
        if each.template and namespace in ("", each.namespace) and audience.owns(Workload.of_controller(each))
    ]
    return sorted(found, key=lambda each: (each.ready - each.eligible, -len(each.gaps), each.workload))


def node_of(pod: Pod) -> str:
    """An unscheduled daemon pod names its node only in its affinity."""
    return pod.node or min(pinned_to(pod.spec) or [""])


def _coverage(stuck_workloads: StuckWorkloads, controller: Controller, spec: PodSpec) -> Coverage:
    view, workload = stuck_workloads.index, Workload.of_controller(controller)
    eligible = {view.nodes[at].name for at in positions(daemon_nodes(spec, view))}
    # A NoSchedule taint keeps new pods off, but lets one that is already there stay.
    may_stay = daemon_nodes(replace(spec, tolerations=(*spec.tolerations, ANY_NO_SCHEDULE)), view)
    by_node: dict[str, list[Pod]] = {}
    for pod in stuck_workloads.workload_pods.pods_of(workload):
        if not pod.deleted:
            by_node.setdefault(node_of(pod), []).append(pod)
    stuck = stuck_workloads.get(workload)
    refusal: Fact = stuck.missing.finding.summary if stuck and stuck.missing else ""
    gaps = [Gap("missing", name, detail=refusal) for name in sorted(eligible - by_node.keys())]
    for name, pods in sorted(by_node.items()):
        gaps += _on_node(stuck_workloads, name, pods, bool(view.named(name) & may_stay))
    gaps += _repeated_failures(stuck_workloads, controller, gaps)
    ready = sum(any(pod.ready for pod in by_node.get(name, ())) for name in eligible)
    return Coverage(workload, len(eligible), ready, sorted(gaps, key=lambda gap: _ORDER.index(gap.trouble)))


def _on_node(stuck_workloads: StuckWorkloads, node: str, pods: list[Pod], may_stay: bool) -> Iterator[Gap]:
    keeper = None
    for pod in sorted(pods, key=lambda pod: (not pod.node, pod.created is None, pod.created, pod.name)):
        if pod.phase == "Unknown":
            yield Gap("unknown", node, pod)
        elif stuck_workloads.snapshot.node(node) is None:
            yield Gap("node-gone", node, pod)
        elif pod.phase == "Failed":
            yield Gap("failed", node, pod, Code(pod.status.reason) if pod.status and pod.status.reason else "")
        elif not may_stay:
            yield Gap("not-eligible", node, pod)
        elif keeper:
            yield Gap("duplicate", node, pod, say("the keeper is {name}", name=keeper.name), keeper.name)
        else:
            keeper = pod
            if pod.pending:
                yield Gap("pending", node, pod)
            elif not pod.ready:
                down = stuck_workloads.index.down & stuck_workloads.index.named(node)
                yield Gap("not-ready", node, pod, "the node is not ready" if down else "see its log and its probes")


def _repeated_failures(stuck_workloads: StuckWorkloads, controller: Controller, gaps: list[Gap]) -> list[Gap]:
    """The controller soon deletes a failed pod, so pods that the kubelet was seen to evict count too."""
    failed: dict[str, set[str]] = {}
    for gap in gaps:
        if gap.trouble == "failed" and gap.pod:
            failed.setdefault(gap.node, set()).add(gap.pod.name)
    for each in stuck_workloads.snapshot.disruptions.get(controller.namespace, {}).values():
        if (
            each.reason == "TerminationByKubelet"
            and each.owner
            and (qualified_kind(each.owner), each.owner.name) == (controller.kind, controller.name)
        ):
            failed.setdefault(each.node, set()).add(each.name)
    return [
        Gap("keeps-failing", node, detail=Count(len(names), "failed pod"))
        for node, names in sorted(failed.items())
        if len(names) > 1
    ]

"""Would these workloads schedule now? Each is placed in turn, so later ones see the room that earlier ones take."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor

from msgspec.structs import replace

from bot.diagnosis.admission import Ledger, refusals
from bot.diagnosis.case import Case
from bot.diagnosis.diagnose import with_doubts
from bot.diagnosis.hearsay import Hearsay
from bot.diagnosis.index import Index
from bot.diagnosis.manifests import Wanted
from bot.diagnosis.overlay import Overlay
from bot.diagnosis.placement import place
from bot.diagnosis.replay import Replay
from bot.diagnosis.survey import Survey
from bot.diagnosis.uncreated import diagnose_refusal
from bot.diagnosis.unplaced import diagnose_unplaced
from bot.model.builder import Builder
from bot.model.controllers import Strategy
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.wording import Count, Phrase, say
from bot.model.workloads import Workload

_AUTOSCALER_LABELS = (
    "karpenter.sh/",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
)


@dataclass(frozen=True)
class Fit:
    workload: Workload
    wanted: int
    placed: int
    finding: Finding | None = None  # why the rest would stick
    pod: Pod | None = None  # the first that would
    notes: tuple[Phrase, ...] = ()
    unchecked: tuple[Phrase, ...] = ()


def may_autoscale(snapshot: Snapshot) -> bool:
    """Whether the cluster shows signs of an autoscaler, or of node pools that usually have one."""
    in_pools = any(key.startswith(_AUTOSCALER_LABELS) for node in snapshot.nodes for key in node.labels)
    return in_pools or any(
        shape.owner and any(word in shape.owner.name for word in ("cluster-autoscaler", "karpenter"))
        for shape in snapshot.members
    )


def fit_all(builder: Builder, wanted: list[Wanted]) -> list[Fit]:
    """Leaves the builder holding the cluster as it would then be."""
    ledger = Ledger(builder.publish())
    return [_fit(builder, ledger, each) for each in wanted]


def _fit(builder: Builder, ledger: Ledger, wanted: Wanted) -> Fit:
    workload, pods = wanted.workload, wanted.pods
    before = Survey(builder.publish())
    if not pods:
        return Fit(workload, 0, 0)
    old = (
        [pod for pod in before.family(workload) if pod.phase not in ("Succeeded", "Failed")]
        if workload.kind != "CronJob"
        else []
    )
    notes = [say("It replaces {count} that it has now.", count=Count(len(old), "pod"))] if old else []
    notes += _blind_spots(before.snapshot, pods[0])
    unchecked = tuple(each.text for each in Replay(pods[0], before.index).unchecked)

    def result(placed: int, finding: Finding | None, pod: Pod | None) -> Fit:
        finding = finding and with_doubts(finding, before.snapshot, workload.namespace)
        return Fit(workload, len(pods), placed, finding, pod, tuple(notes), unchecked)

    if refusal := next(refusals(pods[0].shape.needs, workload.namespace, before.snapshot), None):
        return result(0, diagnose_refusal(refusal), pods[0])
    if sum(pod.ready for pod in old) >= len(pods) and _needs_spare_room(wanted):
        refusal = ledger.refusal(pods[0])
        if refusal or not Replay(pods[0], before.index).fits:
            notes.append(
                say("Its strategy stops no old pod until a new one is ready, so the first must fit beside them all.")
            )
            return result(
                0, diagnose_refusal(refusal) if refusal else _why(before.index, wanted, pods[:1], old), pods[0]
            )

    for pod in old:
        builder.delete("Pod", pod)
        ledger.charge(pod, -1)
    admitted = 0
    while admitted < len(pods) and not (refusal := ledger.refusal(pods[admitted])):
        ledger.charge(pods[admitted])
        admitted += 1
    view = Overlay(Index(builder.publish()))
    left = place(pods[:admitted], view)
    for pod, at in view.arrivals():
        builder.put("Pod", replace(pod, node=view.nodes[at].name, phase="Running"))
    if left or pods[0].spec.scheduling_gates:
        left = left or pods
        return result(max(0, admitted - len(left)), _why(Index(builder.publish()), wanted, left, old), left[0])
    return result(admitted, diagnose_refusal(refusal), pods[admitted]) if refusal else result(admitted, None, None)


def _why(index: Index, wanted: Wanted, left: list[Pod], old: list[Pod]) -> Finding:
    heard = Hearsay("Unschedulable")  # so that the replay decides, whichever scheduler the pod names
    return diagnose_unplaced(Case(index, wanted.workload, left, old, unapplied=True), heard)


def _needs_spare_room(wanted: Wanted) -> bool:
    if wanted.workload.kind != "Deployment" or wanted.controller is None:
        return False
    strategy = wanted.controller.spec.strategy or Strategy()

    def count(value: int | str) -> float:
        text = str(value)
        digits = int(text.rstrip("%")) if text.rstrip("%").isdecimal() else 0
        return digits * len(wanted.pods) / 100 if text.endswith("%") else digits

    rolling = strategy.rolling_update
    return (
        strategy.type == "RollingUpdate"
        and floor(count(rolling.max_unavailable)) == 0
        and ceil(count(rolling.max_surge)) > 0
    )


def _blind_spots(snapshot: Snapshot, pod: Pod) -> Iterator[Phrase]:
    if pod.spec.priority > 0:
        yield say("With its priority it may preempt other pods, which is not counted here.")
    if pod.spec.runtime_class_name and not snapshot.knows("RuntimeClass"):
        yield say("RuntimeClasses are not in view, so its overhead is not counted.")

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
from bot.diagnosis.rules.claims import held_elsewhere
from bot.diagnosis.sizing import unit_slips
from bot.diagnosis.survey import Survey
from bot.diagnosis.uncreated import diagnose_refusal
from bot.diagnosis.unplaced import diagnose_unplaced
from bot.model.builder import Builder
from bot.model.causes import Cause
from bot.model.controllers import Controller, Strategy
from bot.model.findings import Advice, Finding, Fix
from bot.model.pods import Needs, Pod
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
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


def fit_all(builder: Builder, wanted: list[Wanted], new_claims: list[Claim]) -> list[Fit]:
    """Hooks first; then whatever gives up its room; last, pods that must run beside others."""
    ledger = Ledger(builder.publish(), new_claims)
    in_order = sorted(
        wanted,
        key=lambda each: (not each.runs_before, bool(each.pods), any(pod.spec.attracted for pod in each.pods[:1])),
    )
    return [_fit(builder, ledger, each) for each in in_order]


def _fit(builder: Builder, ledger: Ledger, wanted: Wanted) -> Fit:
    workload, pods = wanted.workload, wanted.pods
    before = Survey(builder.publish())
    snapshot = before.snapshot
    old = [
        pod
        for pod in before.families.family(workload)
        if pod.phase not in ("Succeeded", "Failed") and workload.kind != "CronJob"
    ]
    notes = [say("It replaces {count} that it has now.", count=Count(len(old), "pod"))] if old else []
    notes += [note for pod in pods[:1] for note in (*_blind_spots(snapshot, pod), *unit_slips(pod.spec))]
    unchecked = tuple(each.text for pod in pods[:1] for each in Replay(pod, before.index).unchecked)

    def result(placed: int, finding: Finding | None = None, pod: Pod | None = None) -> Fit:
        finding = finding and with_doubts(finding, snapshot, workload.namespace)
        return Fit(workload, len(pods), placed, finding, pod, tuple(notes), unchecked)

    if pods and (refusal := next(refusals(pods[0].shape.needs, workload.namespace, snapshot), None)):
        return result(0, diagnose_refusal(refusal), pods[0])
    if pods and sum(pod.ready for pod in old) >= len(pods) and _needs_spare_room(wanted):
        refusal = ledger.refusal(pods[0])
        if refusal or place(pods[:1], Overlay(before.index)):
            notes.append(
                say("Its strategy stops no old pod until a new one is ready, so the first must fit beside them all.")
            )
            if not _looks_unchanged(wanted, snapshot):
                return result(
                    0, diagnose_refusal(refusal) if refusal else _why(before.index, wanted, pods[:1], old), pods[0]
                )
            notes.append(
                say(
                    "That one would not. Its images and needs are unchanged, "
                    "but any other change would start a rollout that sticks."
                )
            )

    for pod in old:
        builder.delete("Pod", pod)
        ledger.charge(pod, -1)
    admitted, refusal = 0, None
    while admitted < len(pods) and not (refusal := ledger.refusal(pods[admitted])):
        ledger.charge(pods[admitted])
        admitted += 1
    view = Overlay(Index(builder.publish()))
    left = pods if pods and pods[0].spec.scheduling_gates else place(pods[:admitted], view)
    running = [replace(pod, node=view.nodes[at].name, phase="Running") for pod, at in view.arrivals()]
    for pod in running:
        builder.put("Pod", pod)
    if left:
        fit = result(len(running), _why(Index(builder.publish()), wanted, left, old), left[0])
    else:
        fit = result(admitted, diagnose_refusal(refusal), pods[admitted]) if refusal else result(admitted)
    for pod in running if wanted.runs_before else ():
        builder.delete("Pod", pod)
        ledger.charge(pod, -1)
    return fit


def _why(index: Index, wanted: Wanted, left: list[Pod], old: list[Pod]) -> Finding:
    if Replay(left[0], index).fits and (held := next(held_elsewhere(left[0], index), None)):
        return Finding(
            Cause.VOLUME_MOUNT,
            held,
            fixes=(Fix(Advice(say("give each pod its own claim, or use one that is ReadWriteMany"))),),
        )
    heard = Hearsay("Unschedulable")  # so that the replay decides, whichever scheduler the pod names
    return diagnose_unplaced(Case(index, wanted.workload, left, old, unapplied=True), heard)


def _looks_unchanged(wanted: Wanted, snapshot: Snapshot) -> bool:
    """As far as can be told: environment and arguments are never read."""

    def outline(controller: Controller | None) -> object:
        if controller is None or controller.template is None:
            return None
        spec = controller.template.spec
        needs = Needs.of(spec)
        return (
            [each.image for each in spec.containers + spec.init_containers],
            needs.requests,
            needs.limits,
            spec.node_selector,
            spec.affinity,
            spec.tolerations,
        )

    workload = wanted.workload
    return outline(snapshot.controller(workload.kind, workload.namespace, workload.name)) == outline(wanted.controller)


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

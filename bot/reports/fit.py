"""Would these workloads schedule now? Each is placed in turn, so later ones see the room that earlier ones take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.diagnose import with_doubts
from bot.diagnosis.states.refused import diagnose_refusal
from bot.diagnosis.states.unscheduled import diagnose_unscheduled, unchecked_for
from bot.diagnosis.workload_pods import WorkloadPods
from bot.model import kinds
from bot.model.builder import Builder
from bot.model.causes import Cause
from bot.model.findings import Finding, advise
from bot.model.nodes import POOL_LABELS
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
from bot.model.text import Count, Phrase, listing, say
from bot.model.workloads import Workload
from bot.scheduling.filters.node_resources.requests import millibyte_typos
from bot.scheduling.filters.volume_restrictions import held_elsewhere
from bot.scheduling.index import NodeIndex
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.scheduler import SchedulingStatus
from bot.simulation.admission import refusals
from bot.simulation.manifests import DesiredWorkload
from bot.simulation.placement import place
from bot.simulation.quota import QuotaUsage
from bot.simulation.rollout import kept_while_rolling, scale_down_order

_REJECTED = SchedulingStatus("Unschedulable")  # so that the replay decides, whichever scheduler a pod names
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")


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
    for node in snapshot.nodes:
        if any(key in POOL_LABELS or key.startswith("karpenter.sh/") for key in node.labels):
            return True
    owners = {shape.owner.name for shape in snapshot.members if shape.owner}
    return any(autoscaler in owner for owner in owners for autoscaler in _AUTOSCALERS)


def fit_all(builder: Builder, workloads: list[DesiredWorkload], new_claims: list[Claim]) -> list[Fit]:
    cluster = _SimulatedCluster(builder, QuotaUsage(builder.publish(), new_claims))
    return [_fit(cluster, desired) for desired in sorted(workloads, key=_turn)]


def _turn(desired: DesiredWorkload) -> tuple[bool, ...]:
    """Hooks first; then whatever gives up its room; then pods that must run beside others; last, CronJobs."""
    takes_room = bool(desired.pods)
    needs_others = takes_room and bool(desired.pods[0].spec.required_affinity)
    return not desired.runs_before, desired.is_periodic, takes_room, needs_others


class _Created(NamedTuple):
    running: list[Pod]
    pending: list[Pod]
    refusal: str | None  # of the first pod that was not created


@dataclass
class _SimulatedCluster:
    """The cluster and its quotas, as the manifest's pods come and go."""

    builder: Builder
    quota_usage: QuotaUsage

    def index(self) -> NodeIndex:
        return NodeIndex(self.builder.publish())

    def create(self, pods: Sequence[Pod]) -> _Created:
        admitted: list[Pod] = []
        refusal = None
        for pod in pods:
            refusal = self.quota_usage.refusal(pod)
            if refusal:
                break
            self.quota_usage.add(pod)
            admitted.append(pod)
        if admitted and admitted[0].spec.scheduling_gates:
            return _Created([], admitted, refusal)

        state = Overlay(self.index())
        pending = place(admitted, state, evenly=True)
        running = [replace(pod, node=state.nodes[at].name, phase="Running") for pod, at in state.bound_pods()]
        for pod in running:
            self.builder.put(kinds.POD, pod)
        return _Created(running, pending, refusal)

    def delete(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self.builder.delete(kinds.POD, pod)
            self.quota_usage.remove(pod)

    def restore(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self.builder.put(kinds.POD, pod)
            self.quota_usage.add(pod)


@dataclass
class _Applied:
    """How creating some of a workload's pods went."""

    placed: int
    created: list[Pod] = field(default_factory=list)  # those that now count against quota
    finding: Finding | None = None
    pod: Pod | None = None


def _fit(cluster: _SimulatedCluster, desired: DesiredWorkload) -> Fit:
    before = WorkloadPods(cluster.builder.publish())
    snapshot = before.snapshot
    existing = [] if desired.is_periodic else [pod for pod in before.pods_of(desired.workload) if not pod.has_ended]
    old = scale_down_order([pod for pod in existing if not pod.deleted])
    cluster.delete([pod for pod in existing if pod.deleted])

    notes = []
    if desired.looks_unchanged(snapshot):
        attempt, note = _apply_unchanged(cluster, desired, old)
    else:
        if old:
            notes.append(say("It replaces {count} that it has now.", count=Count(len(old), "pod")))
        attempt, note = _apply_changed(cluster, desired, old)
    if desired.pods:
        notes += _caveats(snapshot, desired.pods[0])
    if note:
        notes.append(note)
    if desired.runs_before or desired.is_periodic:  # a hook ends, and CronJobs seldom all run at once
        cluster.delete(attempt.created)

    finding = attempt.finding
    if finding:
        finding = with_doubts(finding, snapshot, desired.workload.namespace)
    return Fit(
        desired.workload,
        wanted=len(desired.pods),
        placed=attempt.placed,
        finding=finding,
        pod=attempt.pod,
        notes=tuple(notes),
        unchecked=tuple(_unchecked(before.index, desired)),
    )


def _apply_changed(
    cluster: _SimulatedCluster, desired: DesiredWorkload, old: list[Pod]
) -> tuple[_Applied, Phrase | None]:
    if stalled := _first_step_of_rollout(cluster, desired, old):
        return stalled, say("Its strategy keeps old pods until a new one is ready, so the first must fit beside them.")
    cluster.delete(old)
    return _attempt(cluster, desired, desired.pods, old), None


def _apply_unchanged(
    cluster: _SimulatedCluster, desired: DesiredWorkload, old: list[Pod]
) -> tuple[_Applied, Phrase | None]:
    """No rollout starts, so the pods that run stay. Whether one would stick is only a note."""
    rollout_would_stick = _first_step_of_rollout(cluster, desired, old) is not None
    cluster.delete(old)
    attempt = _attempt(cluster, desired, desired.pods, old)
    placed_already = [pod for pod in old if pod.holds_room]
    if attempt.finding and len(placed_already) >= len(desired.pods):
        cluster.delete(attempt.created)
        cluster.restore(old)
        attempt = _Applied(placed=len(desired.pods))
        rollout_would_stick = True
    if rollout_would_stick and not attempt.finding:
        return attempt, say(
            "Its images and needs are unchanged, but any other change would start a rollout that sticks."
        )
    return attempt, None


def _first_step_of_rollout(cluster: _SimulatedCluster, desired: DesiredWorkload, old: list[Pod]) -> _Applied | None:
    """Why a rolling update's first new pod would stick, if it would. The cluster is left as it was."""
    kept = kept_while_rolling(desired.controller, len(desired.pods)) if desired.controller else 0
    if not old or not kept:
        return None
    stopped, staying = old[:-kept], old[-kept:]
    cluster.delete(stopped)
    model = staying[-1]
    scaled_up = cluster.create([Pod(f"{model.name}-{number}", model.shape) for number in range(kept - len(old))])
    attempt = _attempt(cluster, desired, desired.pods[:1], staying + scaled_up.running)
    cluster.delete(attempt.created + scaled_up.running + scaled_up.pending)
    cluster.restore(stopped)
    return attempt if attempt.finding else None


def _attempt(cluster: _SimulatedCluster, desired: DesiredWorkload, pods: list[Pod], old: list[Pod]) -> _Applied:
    """Creates the pods, and diagnoses the first that would not run."""
    if not pods:
        return _Applied(placed=0)
    first = pods[0]
    if refusal := next(refusals(first.shape.needs, first.namespace, cluster.builder.publish()), None):
        return _Applied(placed=0, finding=diagnose_refusal(refusal), pod=first)
    running, pending, refusal = cluster.create(pods)
    attempt = _Applied(len(running), running + pending)
    if pending:
        attempt.pod = pending[0]
        attempt.finding = _diagnose(PendingPods(cluster.index(), desired.workload, pending, old, from_manifest=True))
    elif refusal:
        attempt.pod = pods[len(running)]
        attempt.finding = diagnose_refusal(refusal)
    return attempt


def _diagnose(pending: PendingPods) -> Finding:
    held = next(held_elsewhere(pending.pod, pending.index), None)
    if held and Replay(pending.pod, pending.index).fits:
        own_claims = advise(say("give each pod its own claim, or use one that is ReadWriteMany"))
        return Finding(Cause.VOLUME_MOUNT, held, fixes=(own_claims,))
    return diagnose_unscheduled(pending, _REJECTED)


def _caveats(snapshot: Snapshot, pod: Pod) -> Iterator[Phrase]:
    if pod.spec.priority > 0:
        yield say("With its priority it may preempt other pods, which is not counted here.")
    if pod.spec.runtime_class_name and not snapshot.knows(kinds.RUNTIME_CLASS):
        yield say("RuntimeClasses are not in view, so its overhead is not counted.")
    yield from millibyte_typos(pod.spec)


def _unchecked(index: NodeIndex, desired: DesiredWorkload) -> Iterator[Phrase]:
    if desired.pods:
        yield from unchecked_for(PendingPods(index, desired.workload, desired.pods, from_manifest=True), _REJECTED)
    unseen = [f"{kind.name}s" for kind in (kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE) if not index.snapshot.knows(kind)]
    if unseen:
        yield say("{kinds}, since none is in view", kinds=listing(unseen))

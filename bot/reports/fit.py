"""Would these workloads schedule now? Each is placed in turn, so later ones see the room that earlier ones take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from bot.diagnosis.diagnose import with_doubts
from bot.diagnosis.states.refused import diagnose_refusal
from bot.diagnosis.states.unscheduled import diagnose_unscheduled, unchecked_for
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model import kinds
from bot.model.builder import Builder
from bot.model.causes import Cause
from bot.model.findings import Advice, Finding, Fix
from bot.model.nodes import POOL_LABELS
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim
from bot.model.text import Count, Phrase, listing, say
from bot.model.workloads import Workload
from bot.scheduling.filters.node_resources.requests import millibyte_typos
from bot.scheduling.filters.volume_claims import held_elsewhere
from bot.scheduling.index import NodeIndex
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.scheduler import SchedulingStatus
from bot.simulation.admission import QuotaUsage, refusals
from bot.simulation.manifests import DesiredWorkload
from bot.simulation.placement import place
from bot.simulation.updating import kept_while_rolling, looks_unchanged, scale_down_order

_REJECTED = SchedulingStatus("Unschedulable")  # so that the replay decides, whichever scheduler a pod names
_POLICIES = (kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE)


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
    in_pools = any(key in node.labels for node in snapshot.nodes for key in POOL_LABELS)
    return in_pools or any(
        shape.owner and any(word in shape.owner.name for word in ("cluster-autoscaler", "karpenter"))
        for shape in snapshot.members
    )


def fit_all(builder: Builder, wanted: list[DesiredWorkload], new_claims: list[Claim]) -> list[Fit]:
    """Hooks first; then whatever gives up its room; then pods that must run beside others; last, CronJobs."""

    def turn(each: DesiredWorkload) -> tuple[bool, ...]:
        return (
            not each.runs_before,
            each.is_periodic,
            bool(each.pods),
            any(pod.spec.required_affinity for pod in each.pods[:1]),
        )

    cluster = _Rehearsal(builder, QuotaUsage(builder.publish(), new_claims))
    return [_fit(cluster, each) for each in sorted(wanted, key=turn)]


@dataclass
class _Rehearsal:
    """The cluster and its quotas, as the manifest's pods come and go."""

    builder: Builder
    quota_usage: QuotaUsage

    def index(self) -> NodeIndex:
        return NodeIndex(self.builder.publish())

    def start(self, pods: Sequence[Pod]) -> tuple[list[Pod], list[Pod], str | None]:
        """Those that would run, those that would be Pending, and the refusal of any that are left."""
        admitted, refusal = 0, None
        while admitted < len(pods) and not (refusal := self.quota_usage.refusal(pods[admitted])):
            self.quota_usage.charge(pods[admitted])
            admitted += 1
        state = Overlay(self.index())
        gated = pods and pods[0].spec.scheduling_gates
        left = list(pods[:admitted]) if gated else place(pods[:admitted], state, evenly=True)
        running = [replace(pod, node=state.nodes[at].name, phase="Running") for pod, at in state.arrivals()]
        for pod in running:
            self.builder.put(kinds.POD, pod)
        return running, left, refusal

    def stop(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self.builder.delete(kinds.POD, pod)
            self.quota_usage.charge(pod, -1)

    def restore(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self.builder.put(kinds.POD, pod)
            self.quota_usage.charge(pod)


@dataclass
class _Outcome:
    placed: int
    made: list[Pod]  # those that now count against quota
    finding: Finding | None = None
    pod: Pod | None = None


def _fit(cluster: _Rehearsal, wanted: DesiredWorkload) -> Fit:
    workload, pods = wanted.workload, wanted.pods
    before = StuckWorkloads(cluster.builder.publish())
    snapshot = before.snapshot
    family = [] if wanted.is_periodic else before.workload_pods.pods_of(workload)
    live = [pod for pod in family if pod.phase not in ("Succeeded", "Failed")]
    old = scale_down_order([pod for pod in live if not pod.deleted])
    cluster.stop([pod for pod in live if pod.deleted])
    unchanged = looks_unchanged(wanted, snapshot)
    notes = [say("It replaces {count} that it has now.", count=Count(len(old), "pod"))] if old and not unchanged else []
    notes += [note for pod in pods[:1] for note in (*_blind_spots(snapshot, pod), *millibyte_typos(pod.spec))]
    unchecked = unchecked_for(PendingPods(before.index, workload, pods, from_manifest=True), _REJECTED) if pods else []
    if unseen := [f"{kind.name}s" for kind in _POLICIES if not snapshot.knows(kind)]:
        unchecked.append(say("{kinds}, since none is in view", kinds=listing(unseen)))

    blocked = _first_of_rollout(cluster, wanted, old)
    if blocked and not unchanged:
        notes.append(say("Its strategy keeps old pods until a new one is ready, so the first must fit beside them."))
        outcome = blocked
    else:
        cluster.stop(old)
        outcome = _attempt(cluster, wanted, pods, old)
        if unchanged and outcome.finding and sum(pod.holds_room for pod in old) >= len(pods):  # they stay as they are
            cluster.stop(outcome.made)
            cluster.restore(old)
            blocked, outcome = outcome, _Outcome(len(pods), [])
        if blocked and not outcome.finding:
            notes.append(
                say("Its images and needs are unchanged, but any other change would start a rollout that sticks.")
            )
    if wanted.runs_before or wanted.is_periodic:  # CronJobs seldom all run at once
        cluster.stop(outcome.made)
    finding = outcome.finding and with_doubts(outcome.finding, snapshot, workload.namespace)
    return Fit(workload, len(pods), outcome.placed, finding, outcome.pod, tuple(notes), tuple(unchecked))


def _attempt(cluster: _Rehearsal, wanted: DesiredWorkload, pods: list[Pod], old: list[Pod]) -> _Outcome:
    refusal = next(refusals(pods[0].shape.needs, pods[0].namespace, cluster.builder.publish()), None) if pods else None
    running, left, refusal = ([], [], refusal) if refusal else cluster.start(pods)
    outcome = _Outcome(len(running), running + left)
    if left:
        outcome.finding, outcome.pod = _why(cluster.index(), wanted, left, old), left[0]
    elif refusal:
        outcome.finding, outcome.pod = diagnose_refusal(refusal), pods[len(running)]
    return outcome


def _first_of_rollout(cluster: _Rehearsal, wanted: DesiredWorkload, old: list[Pod]) -> _Outcome | None:
    """Why a rolling update's first new pod would stick, if it would. The cluster is left as it was."""
    kept = kept_while_rolling(wanted)
    if not old or not kept:
        return None
    gone, model = old[:-kept], old[-1]
    cluster.stop(gone)
    more = [Pod(f"{model.name}-{i}", model.shape) for i in range(kept - len(old))]
    running, left, _ = cluster.start(more)
    outcome = _attempt(cluster, wanted, wanted.pods[:1], old[-kept:] + running)
    cluster.stop(outcome.made + running + left)
    cluster.restore(gone)
    return outcome if outcome.finding else None


def _why(index: NodeIndex, wanted: DesiredWorkload, left: list[Pod], old: list[Pod]) -> Finding:
    if Replay(left[0], index).fits and (held := next(held_elsewhere(left[0], index), None)):
        return Finding(
            Cause.VOLUME_MOUNT,
            held,
            fixes=(Fix(Advice(say("give each pod its own claim, or use one that is ReadWriteMany"))),),
        )
    return diagnose_unscheduled(PendingPods(index, wanted.workload, left, old, from_manifest=True), _REJECTED)


def _blind_spots(snapshot: Snapshot, pod: Pod) -> Iterator[Phrase]:
    if pod.spec.priority > 0:
        yield say("With its priority it may preempt other pods, which is not counted here.")
    if pod.spec.runtime_class_name and not snapshot.knows(kinds.RUNTIME_CLASS):
        yield say("RuntimeClasses are not in view, so its overhead is not counted.")

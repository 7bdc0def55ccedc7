"""Would these workloads schedule now? Each is placed in turn, so later ones see the room that earlier ones take."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from bot.diagnosis.diagnose import with_doubts
from bot.diagnosis.states.refused import diagnose_refusal
from bot.diagnosis.states.unscheduled import diagnose_unscheduled, unchecked_for
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import FixFinder
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import revision_of
from bot.model.findings import Finding, advise
from bot.model.nodes import POOL_LABELS
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Phrase, listing, say
from bot.model.workloads import Workload
from bot.scheduling.blocker import refs
from bot.scheduling.filters.node_resources.requests import millibyte_typos
from bot.scheduling.filters.volume_restrictions import held_elsewhere
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.signals.scheduler import SchedulingStatus
from bot.simulation.cluster import Simulation
from bot.simulation.desired import DesiredWorkload
from bot.simulation.history import RolloutHistory
from bot.simulation.manifests import AppliedManifest, ManifestWorkload, looks_unchanged
from bot.simulation.quota import QuotaUsage
from bot.simulation.rollout import RolloutResult, Stalls, simulate_rollout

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
    if snapshot.has_autoscaled_pools:
        return True
    for node in snapshot.nodes:
        if any(key in POOL_LABELS or key.startswith("karpenter.sh/") for key in node.labels):
            return True
    owners = {shape.owner.name for shape in snapshot.members if shape.owner}
    return any(autoscaler in owner for owner in owners for autoscaler in _AUTOSCALERS)


def fit_all(manifest: AppliedManifest, now: datetime, never_tolerate: Collection[str] = ()) -> list[Fit]:
    installation = _Installation(manifest, now, never_tolerate)
    return [installation.fit(workload) for workload in sorted(manifest.workloads, key=_turn)]


def _turn(workload: ManifestWorkload) -> tuple[bool, ...]:
    """Hooks first; then whatever gives up its room; then pods that must run beside others; last, CronJobs."""
    pods = workload.desired.pods
    needs_others = bool(pods and pods[0].spec.required_affinity)
    return not workload.runs_before, workload.desired.workload.behavior.is_periodic, bool(pods), needs_others


class _Installation:
    """The cluster as a manifest's workloads are applied to it, one after another."""

    def __init__(self, manifest: AppliedManifest, now: datetime, never_tolerate: Collection[str]) -> None:
        self._snapshot = manifest.snapshot
        self._never_tolerate = never_tolerate
        self._live = WorkloadPods(manifest.snapshot, now)
        self._history = RolloutHistory(manifest.snapshot)
        quota = QuotaUsage(manifest.snapshot, manifest.new_claims)
        self._cluster = Simulation(Overlay(self._live.index), quota, preempts=False)
        self._applied: dict[Workload, list[Pod]] = {}  # a manifest may name a workload twice

    def fit(self, workload: ManifestWorkload) -> Fit:
        before = self._cluster
        desired, notes = self._against_cluster(workload.desired)
        result = simulate_rollout(before.fork(), desired)
        controller = result.controller
        if not workload.runs_before and not desired.workload.behavior.is_periodic:
            self._cluster = controller.simulation  # a hook ends, and CronJobs seldom all run at once
            self._applied[desired.workload] = [*controller.old, *controller.current]
        if desired.pods:
            notes += _caveats(self._snapshot, desired.pods[0])
        notes += _notes_on_rollout(result, before)

        unchecked = tuple(_unchecked(before.state, desired, self._live.fix_finder))
        fit = Fit(desired.workload, len(desired.pods), controller.running, notes=tuple(notes), unchecked=unchecked)
        if not isinstance(result, Stalls):
            return fit
        finding = with_doubts(self._diagnose(result, before), self._snapshot, desired.workload.namespace)
        return replace(fit, finding=finding, pod=result.pod)

    def _against_cluster(self, new: DesiredWorkload) -> tuple[DesiredWorkload, list[Phrase]]:
        """With the pods that the workload has now."""
        workload = new.workload
        if workload.behavior.is_periodic:
            return new, []
        existing = self._applied.get(workload)
        if existing is None:
            existing = [pod for pod in self._live.pods_of(workload) if not pod.has_ended]
            if looks_unchanged(new, self._snapshot):
                wanted = self._history.wanted_hash(workload, existing)
                outdated = frozenset(pod for pod in existing if revision_of(pod.labels) not in ("", wanted))
                return replace(new, existing=existing, outdated=outdated), []
        staying = [pod for pod in existing if not pod.deleted]
        notes = [say("It replaces {count} that it has now.", count=Count(len(staying), "pod"))] if staying else []
        return replace(new, existing=existing, outdated=frozenset(existing)), notes

    def _diagnose(self, stall: Stalls, before: Simulation) -> Finding:
        if stall.refusal:
            return diagnose_refusal(stall.refusal)
        controller = stall.controller
        state = controller.simulation.state
        held = next(held_elsewhere(stall.pod, state), None)
        if held and Replay(stall.pod, state).fits:
            own_claims = advise(say("give each pod its own claim, or use one that is ReadWriteMany"))
            return Finding(Cause.VOLUME_MOUNT, held, fixes=(own_claims,))
        stuck = list(controller.unready) or [stall.pod]
        pending = PendingPods(
            state,
            controller.desired.workload,
            stuck,
            workload_pods=controller.desired.existing,
            stuck=stuck,
            from_manifest=True,
            never_tolerate=self._never_tolerate,
        )
        finder = FixFinder(state, self._live.pools, (before, controller.desired))
        return diagnose_unscheduled(pending, _REJECTED, finder)


def _notes_on_rollout(result: RolloutResult, before: Simulation) -> Iterator[Phrase]:
    controller = result.controller
    desired = controller.desired
    if controller.deleted_by_hand:
        words = "It will not replace {pods} by itself: delete what is Pending once this is applied."
        yield say(words, pods=refs(controller.deleted_by_hand))
    if isinstance(result, Stalls):
        if controller.old:
            words = "Its rollout would stall there, with {old} left."
            yield say(words, old=Count(len(controller.old), "old pod"))
    elif desired.existing and not desired.outdated:
        restart = replace(desired, outdated=frozenset(desired.existing))
        if isinstance(simulate_rollout(before.fork(), restart), Stalls):
            yield say("Its images and needs are unchanged, but any other change would start a rollout that sticks.")


def _caveats(snapshot: Snapshot, pod: Pod) -> Iterator[Phrase]:
    if pod.spec.priority > 0:
        yield say("With its priority it may preempt other pods, which is not counted here.")
    if pod.spec.runtime_class_name and not snapshot.knows(kinds.RUNTIME_CLASS):
        yield say("RuntimeClasses are not in view, so its overhead is not counted.")
    yield from millibyte_typos(pod.spec)


def _unchecked(index: SchedulerState, desired: DesiredWorkload, finder: FixFinder) -> Iterator[Phrase]:
    if desired.pods:
        pending = PendingPods(index, desired.workload, desired.pods, from_manifest=True)
        yield from unchecked_for(pending, _REJECTED, finder)
    unseen = [f"{kind.name}s" for kind in (kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE) if not index.snapshot.knows(kind)]
    if unseen:
        yield say("{kinds}, since none is in view", kinds=listing(unseen))

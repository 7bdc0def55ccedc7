"""Applies a manifest's workloads to a simulation of the cluster, and gives each its verdict."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from bot.components.health import scheduler_trouble
from bot.diagnosis.states.refused import diagnose_refusal, the_refusal
from bot.diagnosis.states.would_not_start import will_not_start
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import without_trials
from bot.fixes.policy import Policy
from bot.model import kinds
from bot.model.argo_rollouts import ArgoRollout
from bot.model.controllers import ARGO_TEMPLATE_HASH, Deployment
from bot.model.findings import Finding
from bot.model.history import outdated_among
from bot.model.pods import Pod, refs
from bot.model.quantity import CPU, MEMORY
from bot.model.strategies import ON_DELETE, Strategy
from bot.model.text import Code, Count, Phrase, joined, listing, say
from bot.model.workloads import Workload
from bot.reports.fit.admitted import not_asked, server_s_notes
from bot.reports.fit.caveats import caveats, not_checked_for, quota_warnings
from bot.reports.fit.in_view import can_judge_room, withheld, without_room
from bot.reports.fit.scale_up import SimulatedAutoscalers, may_autoscale, new_nodes
from bot.reports.fit.shared_fix import shared_fix
from bot.reports.fit.spare_room import SpareRoom
from bot.reports.fit.stalls import diagnose_stall, held_by_dead_nodes, stalled_update
from bot.reports.fit.stuck_now import unseen_trouble
from bot.reports.fit.verdicts import Fit, ManifestFit, PoolNodes, SharedFix
from bot.scheduling.node_sets import union
from bot.scheduling.overlay import Overlay
from bot.simulation.cluster import Simulation
from bot.simulation.controllers import SimulatedController
from bot.simulation.desired import DesiredWorkload
from bot.simulation.installed import looks_unchanged
from bot.simulation.manifests import AppliedManifest, ManifestWorkload, Turn
from bot.simulation.quota import QuotaUsage
from bot.simulation.rivals import Rivals
from bot.simulation.rollout import Completes, Stalls, simulate_together
from bot.simulation.starting import Lacks

_CROWDED = say("Applied by itself it would fit, but not together with the rest of the manifest.")
_TIGHT = say("Room is tight: it would stick if the manifest's pods happened to be placed in another order.")
_TOO_MANY_RIVALS = say("whether other Pending pods take the room that it frees, since they are too many")


def fit_all(
    manifest: AppliedManifest, now: datetime, *, allow_scale_up: bool = False, never_tolerate: Collection[str] = ()
) -> ManifestFit:
    installation = _Installation(manifest, now, allow_scale_up=allow_scale_up, never_tolerate=never_tolerate)
    start = installation.cluster.fork()
    fits: list[Fit] = []
    for batch, stays in _batches(manifest.workloads):
        fits += installation.apply(batch, installation.cluster if stays else installation.cluster.fork())
    judges_room = can_judge_room(manifest.before)
    answers = [(each.desired.workload, each.answer) for each in manifest.workloads if each.answer]
    return ManifestFit(
        fits if judges_room else [without_room(fit, manifest.before, may_grow=allow_scale_up) for fit in fits],
        not_judged=manifest.not_judged,
        may_autoscale=may_autoscale(manifest.snapshot),
        allows_scale_up=allow_scale_up,
        scheduler_trouble=scheduler_trouble(manifest.before),
        new_nodes=list(installation.most_new_nodes.values()) if judges_room else [],
        shared_fix=installation.shared_fix(manifest.workloads, fits, start) if judges_room else None,
        sees_nodes=manifest.before.knows(kinds.NODE),
        unread_rules=withheld(manifest.before, kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE) if fits else (),
        is_dry_run=bool(answers),
        unanswered=[(workload, answer.why_unknown) for workload, answer in answers if answer.why_unknown],
    )


def _batches(workloads: Sequence[ManifestWorkload]) -> Iterator[tuple[list[ManifestWorkload], bool]]:
    """Those that are applied at the same time, in order, and whether their pods stay."""
    for turn in Turn:
        in_turn = [workload for workload in workloads if workload.turn is turn]
        if turn is Turn.TOGETHER:
            yield in_turn, True
        else:
            yield from (([workload], False) for workload in in_turn)


class _Installation:
    def __init__(
        self, manifest: AppliedManifest, now: datetime, *, allow_scale_up: bool, never_tolerate: Collection[str]
    ) -> None:
        self._snapshot = manifest.snapshot
        self._policy = Policy(never_tolerate)
        self._live = WorkloadPods(manifest.snapshot, now)
        self._as_it_is = StuckWorkloads(manifest.before, now)
        self._lacks = Lacks(manifest.before)
        self._rivals = Rivals(self._live.index)
        self._autoscalers = SimulatedAutoscalers(self._live.pools) if allow_scale_up else None
        self._spare_room = SpareRoom(manifest.workloads, self._autoscalers)
        quota = QuotaUsage(manifest.snapshot, manifest.new_claims)
        self.cluster = Simulation(Overlay(self._live.index), quota, is_cautious=True)
        self.most_new_nodes: dict[str, PoolNodes] = {}  # at any one time, by pool

    def apply(self, workloads: Sequence[ManifestWorkload], simulation: Simulation) -> Iterator[Fit]:
        updates = [self._against_cluster(workload.desired) for workload in workloads]
        start = simulation.fork()
        rivals = self._rivals_of(updates)
        results = self._together(simulation, updates, rivals)
        for added in new_nodes(self._autoscalers, simulation.state, simulation.state.added_nodes):
            earlier = self.most_new_nodes.get(added.pool, added)
            self.most_new_nodes[added.pool] = max(earlier, added, key=lambda each: each.nodes)

        rivalry = self._rivalry(start, results, rivals)
        for workload, result in zip(workloads, results, strict=True):
            fit = self._verdict(workload, result)
            if note := rivalry.get(fit.workload):
                fit = replace(fit, notes=(note, *fit.notes))
            if rivals is None and result.controller.deleted:
                fit = replace(fit, unchecked=(*fit.unchecked, _TOO_MANY_RIVALS))
            yield fit

    def shared_fix(
        self, workloads: Sequence[ManifestWorkload], fits: Sequence[Fit], start: Simulation
    ) -> SharedFix | None:
        cannot_start = {each.desired.workload for each in workloads if self._lacking(each)}  # whatever room there is
        stuck = {fit.workload: fit.pod for fit in fits if fit.finding and fit.pod and fit.workload not in cannot_start}
        if len(stuck) < 2:
            return None
        batches = []
        for batch, stays in _batches(workloads):
            batches.append(([self._against_cluster(workload.desired) for workload in batch], stays))
        return shared_fix(stuck, batches, start, live=self._live, policy=self._policy)

    def _together(
        self, simulation: Simulation, updates: Sequence[DesiredWorkload], rivals: Sequence[Pod] | None
    ) -> list[Completes | Stalls]:
        simulation.add_rivals(rivals or ())
        make_room = self._autoscalers.make_room_for_any if self._autoscalers else None
        return simulate_together(simulation, updates, make_room=make_room)

    def _rivalry(
        self, start: Simulation, results: Sequence[Completes | Stalls], rivals: Sequence[Pod] | None
    ) -> dict[Workload, Phrase]:
        """A note for each workload whose fate the others decide. Which of them gets to the room first is a race."""
        if len(results) < 2 or not can_judge_room(self._snapshot):
            return {}
        updates = [result.controller.desired for result in results]
        stalled = [result.controller.desired for result in results if isinstance(result, Stalls)]
        if not stalled:
            worst_order = self._together(start.fork(), sorted(updates, key=_pod_size), rivals)
            return {each.controller.desired.workload: _TIGHT for each in worst_order if isinstance(each, Stalls)}
        alone = [self._together(start.fork(), [update], rivals)[0] for update in stalled]
        return {each.controller.desired.workload: _CROWDED for each in alone if isinstance(each, Completes)}

    def _against_cluster(self, new: DesiredWorkload) -> DesiredWorkload:
        """With the pods that the workload has now."""
        if new.workload.behavior.is_periodic:
            return new
        existing = [pod for pod in self._pods_now(new) if not pod.has_ended]
        outdated = frozenset(existing)
        if new.controller and looks_unchanged(new.controller, self._snapshot):
            outdated = outdated_among(existing, self._live.history.wanted_hash(new.workload, existing))
        return replace(new, existing=existing, outdated=outdated)

    def _pods_now(self, new: DesiredWorkload) -> list[Pod]:
        """Where ReplicaSets are not in view, their names make a Rollout's pods look like a Deployment's."""
        pods = self._live.pods_of(new.workload)
        if pods or not isinstance(new.controller, ArgoRollout):
            return pods
        namesake = new.workload._replace(kind=Deployment.behavior.kind)
        return [pod for pod in self._live.pods_of(namesake) if ARGO_TEMPLATE_HASH in pod.labels]

    def _rivals_of(self, updates: Sequence[DesiredWorkload]) -> list[Pod] | None:
        """Pods that are Pending already get the first try at the room that an old pod leaves."""
        own = {pod for update in updates for pod in update.existing}
        nodes = union(self._live.index.named(pod.node) for pod in own)
        return self._rivals.competing_for(nodes, own)

    def _verdict(self, workload: ManifestWorkload, result: Completes | Stalls) -> Fit:
        controller = result.controller
        desired, state = controller.desired, controller.simulation.state
        if held := held_by_dead_nodes(desired, state):
            updated = [pod for pod in desired.existing if pod.node and pod not in desired.outdated]
            return Fit(desired.workload, len(desired.pods), len(updated), finding=held, pod=desired.pods[0])
        added = new_nodes(self._autoscalers, state, map(state.where, controller.current))
        fit = Fit(
            desired.workload,
            wanted=len(desired.pods),
            placed=controller.running,
            new_nodes=added,
            notes=(*self._notes(result), *server_s_notes(workload), *caveats(desired, self._snapshot)),
            unchecked=(*not_asked(workload), *_unknown_nodes(added), *not_checked_for(desired, self._live)),
        )
        lacks = self._lacking(workload)
        refusal = workload.answer.refusal if workload.answer else None
        if isinstance(result, Stalls):
            finding = diagnose_stall(result, self._live.pools, self._autoscalers, self._policy)
            if refusal and result.refusal is not refusal:
                finding = finding.with_evidence(*the_refusal(refusal))
            notes = (*(each.summary for each in lacks), *fit.notes)
            return replace(fit, finding=finding, pod=result.pod, stall=stalled_update(result), notes=notes)
        kept = [pod for pod in desired.existing if pod in controller.current and not pod.pending]
        if lacks and len(kept) < fit.wanted:
            return Fit(desired.workload, fit.wanted, len(kept), finding=lacks[0], pod=desired.pods[0])
        unjudged = quota_warnings(desired, self._snapshot) if self._snapshot.only_namespaces else ()
        if warnings := (*(each.summary for each in lacks), *unjudged, *self._warnings(workload, controller)):
            return replace(fit, warnings=warnings)
        spare_room = self._spare_room
        return replace(
            fit, spare=spare_room.replicas(workload, controller), maximum=spare_room.maximum(workload, controller)
        )

    def _lacking(self, workload: ManifestWorkload) -> list[Finding]:
        """At most one: why a new pod would not start on any node."""
        pods = workload.desired.pods
        lacks = list(self._lacks.of(pods[0].spec, workload.sources, pods[0].namespace)) if pods else []
        return [without_trials(will_not_start(lacks), self._policy)] if lacks else []

    def _notes(self, result: Completes | Stalls) -> Iterator[Phrase]:
        controller = result.controller
        desired = controller.desired
        if placeholders := _preempted_for(controller):
            words = "It counts on preempting {count} of negative priority, taken to be placeholders: {pods}."
            yield say(words, count=Count(len(placeholders), "pod"), pods=refs(placeholders))
        if controller.deleted_by_hand:
            words = "It will not replace {pods} by itself: delete what is Pending once this is applied."
            yield say(words, pods=refs(controller.deleted_by_hand))
        if controller.refusing_quota and isinstance(result, Completes):
            words = (
                "The quota {name} refuses a new pod until an old one has gone, and Kubernetes may then pause for many "
                "minutes before it tries again. Room for one more pod, or maxSurge 0, makes that less likely."
            )
            yield say(words, name=Code(controller.refusing_quota))
        if isinstance(result, Stalls):
            if controller.deleted and controller.simulation.rivals_placed:
                words = "Room that old pods leave goes first to what is Pending already: {pods}."
                yield say(words, pods=refs(controller.simulation.rivals_placed))
        elif kept := _kept_pods(controller):
            rule = ON_DELETE if desired.strategy.type == ON_DELETE else f"partition: {desired.strategy.partition}"
            words = "With {rule}, it leaves {pods} on the old template."
            yield say(words, rule=Code(rule), pods=Count(len(kept), "pod"))
        elif replaced := [pod for pod in desired.outdated if not pod.deleted]:
            yield say("It replaces {count} that it has now.", count=Count(len(replaced), "pod"))
        elif desired.existing and not desired.outdated and self._next_rollout_sticks(controller, desired.strategy):
            yield say("Its template is unchanged, but any change of it would start a rollout that sticks.")

    def _warnings(self, workload: ManifestWorkload, finished: SimulatedController) -> Iterator[Phrase]:
        if trouble := unseen_trouble(finished.desired.workload, self._as_it_is):
            yield trouble
        if workload.answer and (refusal := workload.answer.refusal):  # no failure, so that a cure can be deployed
            words = "It makes no new pod now, but one would be refused. {why}"
            yield say(words, why=joined((diagnose_refusal(refusal).summary, *the_refusal(refusal)), " "))
        if workload.made_too_late:  # no failure, since whether this hook runs depends on the release
            words = "If this hook runs, it waits for good for {names}, which the manifest makes only afterwards."
            yield say(words, names=listing(map(Code, workload.made_too_late)))
        if _kept_pods(finished) and self._next_rollout_sticks(finished, Strategy()):
            yield say("It would stick once all its pods were replaced.")

    def _next_rollout_sticks(self, finished: SimulatedController, strategy: Strategy) -> bool:
        pods = finished.current
        restart = replace(finished.desired, existing=list(pods), outdated=frozenset(pods), strategy=strategy)
        [result] = self._together(finished.simulation.fork(), [restart], rivals=())
        return isinstance(result, Stalls)


def _kept_pods(finished: SimulatedController) -> list[Pod]:
    """Outdated ones that the controller does not replace by itself."""
    return [pod for pod in finished.desired.outdated if pod in finished.current]


def _preempted_for(controller: SimulatedController) -> list[Pod]:
    """Those that were preempted on the nodes of its new pods."""
    simulation = controller.simulation
    if not simulation.preempted:
        return []
    state, made = simulation.state, controller.current.keys() - controller.desired.existing
    nodes = set(map(state.where, made))
    return [pod for pod in simulation.preempted if state.base.where(pod) in nodes]


def _pod_size(desired: DesiredWorkload) -> tuple[int, int]:
    """Small pods that come first are spread over the nodes, and may leave none with room for a large one."""
    requests = desired.pods[0].requests if desired.pods else {}
    return requests.get(CPU, 0), requests.get(MEMORY, 0)


def _unknown_nodes(added: Sequence[PoolNodes]) -> Iterator[Phrase]:
    for pool in added:
        if not pool.is_described:
            yield say("the size and taints of a node of {pool}, which only the cloud knows", pool=pool.title)

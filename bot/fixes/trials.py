"""Tries a plan on the whole workload, and keeps what came of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from bot.fixes.failures import Failures
from bot.fixes.plan import Plan
from bot.fixes.put_back import PutBack
from bot.fixes.rollback import RollBack
from bot.fixes.supply import Supply
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.pods import Pod, refs
from bot.model.strategies import ROLLING_UPDATE
from bot.model.text import Phrase, say
from bot.scheduling.changes import EditTemplate, PodGoes, pod_after, spec_after
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.attachments import held_volumes
from bot.signals.kubelet import startup_failure
from bot.simulation.admission import with_container_defaults
from bot.simulation.cluster import Simulation
from bot.simulation.desired import DesiredWorkload, WorkloadChange
from bot.simulation.limit_ranges import LimitRanges
from bot.simulation.objects import PutObject
from bot.simulation.queue import competes_only_for_room
from bot.simulation.rivals import Rivals, usable_nodes
from bot.simulation.rollout import Completes, NotSimulated, RolloutResult, SimulationLimits, Stalls, simulate_rollout

LIMITS = SimulationLimits(replays=12_000, added_nodes=1_000)
_MOST_RECHECKS = 3


@dataclass(frozen=True)
class Trial:
    plan: Plan  # with what had to be supplied
    stalls: bool
    was_cut_short: bool
    gave_up: bool  # on the rest of the rollout, or on others that want the same room
    doubts: tuple[Phrase, ...]
    desired: int
    running: int  # replicas that are as they should be, in the end
    serves_fewer: bool  # in the end, than are ready now
    is_refused: bool  # it stalls because a pod cannot be created
    deleted: tuple[Pod, ...]  # the workload's pods that held room, in the order in which they went
    deleted_by_hand: tuple[Pod, ...]
    preempted: tuple[Pod, ...]
    stranded: tuple[Pod, ...]  # others' pods that made way, and found no other node
    rivals: tuple[Pod, ...]  # others' Pending pods that were placed too
    stops_pods: bool = False  # the plan makes ready pods go before others have taken their place
    awaits_node: bool = False  # it stalled, but only for want of a node that a pool would add


Pause = Callable[[], None]  # called before each trial, so that the caller's thread can give way to another


def never_pause() -> None:
    pass


class Trials:
    """Every trial starts from a fork of `start`."""

    def __init__(
        self,
        pending: PendingPods,
        start: Simulation,
        desired: DesiredWorkload,
        rivals: Rivals | None = None,
        *,
        sharing_quota: Sequence[DesiredWorkload] | None = (),
        pause: Pause = never_pause,
    ) -> None:
        """`sharing_quota` are the other workloads that wait for quota, or None if they cannot be simulated."""
        self._sharing_quota = sharing_quota
        self.pending = pending
        self.desired = desired
        self._start = start
        self._rivals = rivals
        self._pause = pause
        self.replays = 0

    @cached_property
    def baseline(self) -> Trial:
        """With nothing changed."""
        return self._simulate(Plan(), None)

    def run(self, plan: Plan, supply: Supply | None = None) -> Trial:
        """People add all the nodes at once, not as they are needed, so a plan that was supplied is run again so."""
        supplied = plan
        for _ in range(1 + _MOST_RECHECKS):
            self._pause()
            given = supply.given if supply else 0
            trial = self._simulate(supplied, supply)
            if supply is None or supply.given == given:
                return trial
            supplied = plan.then(*supply.steps(at_least=trial.was_cut_short))
            trial = self._with_plan(trial, supplied)
            if trial.stalls or trial.was_cut_short or self._order_is_immaterial(trial):
                return trial
        return replace(trial, doubts=(*trial.doubts, say("Pods may land so that it takes more than that.")))

    def _order_is_immaterial(self, trial: Trial) -> bool:
        """Where all pods are alike and need only room, each takes one place of those there are, wherever it lands."""
        pods = self.desired.pods
        if trial.rivals or trial.preempted or trial.plan.moved or self._sharing_quota:
            return False
        return competes_only_for_room(pods[0]) and all(pod.shape.needs is pods[0].shape.needs for pod in pods)

    def _simulate(self, plan: Plan, supply: Supply | None) -> Trial:
        desired = self.desired
        for change in plan.changes:
            if isinstance(change, WorkloadChange):
                desired = change.edit_workload(desired)
        kept = [pod for pod in desired.existing if pod not in desired.outdated]
        if any(isinstance(change, EditTemplate) for change in plan.changes):
            desired = desired.edited(lambda spec: spec_after(spec, plan.changes))

        simulation = self._start.fork()
        rivals = self._rivals_for(plan, desired, may_grow=supply is not None)
        simulation.add_rivals(rivals or ())
        simulation.apply(*plan.changes)
        sharing_quota = self._sharing_quota or ()
        if any(isinstance(change, PutObject) and change.kind is kinds.LIMIT_RANGE for change in plan.changes):
            ranges = LimitRanges(simulation.state.snapshot, desired.workload.namespace)
            with_defaults = partial(with_container_defaults, ranges=ranges)
            desired = desired.admitted(with_defaults)
            sharing_quota = [other.admitted(with_defaults) for other in sharing_quota]
        result = simulate_rollout(
            simulation,
            desired,
            make_room=supply.make_room if supply else None,
            limits=LIMITS,
            sharing_quota=sharing_quota,
        )
        self.replays += simulation.replays

        doubts = list(simulation.doubts.values())
        if not any(step.mends_start for step in plan.steps):
            doubts += self._unhealthy(plan, kept, is_rolling=bool(desired.outdated))
        unseen = []
        if rivals is None and simulation.has_made_room:
            unseen.append(say("Too many other Pending pods to simulate could take the room first."))
        needs_quota = plan.edits_workload or self.desired.outdated or not self.pending.is_unscheduled
        if self._sharing_quota is None and needs_quota:
            unseen.append(say("Other workloads that could not be simulated wait for quota too, and may take it first."))
        trial = trial_of(result, doubts + unseen)
        stops_pods = bool(trial.preempted or plan.moved) or self._stops_own_pods(plan, desired, trial)
        return self._with_plan(replace(trial, gave_up=trial.gave_up or bool(unseen), stops_pods=stops_pods), plan)

    def _stops_own_pods(self, plan: Plan, desired: DesiredWorkload, trial: Trial) -> bool:
        """A Deployment that keeps its strategy stops no more than it has, if it is rolling already or only surges."""
        if not plan.edits_workload or not any(pod.ready and not pod.deleted for pod in trial.deleted):
            return False
        strategy = desired.strategy
        if strategy != self.desired.strategy or strategy.type != ROLLING_UPDATE:
            return True
        if not desired.workload.behavior.uses_replica_sets:
            return True
        return not self.desired.outdated and strategy.deployment_limits(len(desired.pods)).max_unavailable > 0

    def _with_plan(self, trial: Trial, plan: Plan) -> Trial:
        doubts = [step.doubt for step in plan.steps if step.doubt and step.doubt not in trial.doubts]
        return replace(trial, plan=plan, doubts=(*trial.doubts, *doubts))

    def _rivals_for(self, plan: Plan, desired: DesiredWorkload, *, may_grow: bool) -> list[Pod] | None:
        if self._rivals is None or not desired.pods:
            return []
        state = self.pending.index
        nodes: NodeSet = self.pending.nodes_in_use if desired.outdated else 0
        nodes |= union(state.named(pod.node) for pod in plan.moved)
        nodes |= union(state.named(change.pod.node) for change in plan.changes if isinstance(change, PodGoes))
        if may_grow:
            nodes |= usable_nodes(Replay(pod_after(self.pending.pod, plan.changes), state))
        return self._rivals.competing_for(nodes, own=self._own_pods)

    @cached_property
    def _own_pods(self) -> frozenset[Pod]:
        return frozenset(self.desired.existing)

    def _unhealthy(self, plan: Plan, kept: list[Pod], *, is_rolling: bool) -> Iterator[Phrase]:
        """The simulation takes a placed pod to start. Where pods of the same template do not, that is no proof."""
        placed = [pod for pod in kept if pod.node and not pod.ready and not pod.deleted]
        failing = [pod for pod in placed if pod.pending and self._cannot_start(pod)]
        # These are offered only where they leave nothing in the template that is seen to fail.
        is_undo = any(isinstance(change, PutBack | RollBack) for change in plan.changes)
        if any(isinstance(change, PutBack) for change in plan.changes):
            failing = [pod for pod in failing if not self._failures.blames_template(pod)]
        if failing:
            yield say("That does not mend what keeps {pods} from starting.", pods=refs(failing))
        elif not is_undo and (failure := self._failures.of_present_template):
            yield say("The template would still have {what}.", what=failure.words)
        unready = [pod for pod in placed if not pod.pending]
        if unready and is_rolling and self.desired.workload.behavior.rolls_replicas:
            yield say("A rollout waits for pods to be ready, and that has not happened to {pods}.", pods=refs(unready))

    @cached_property
    def _failures(self) -> Failures:
        return Failures(self.pending)

    def _cannot_start(self, pod: Pod) -> bool:
        failure = startup_failure(pod, self.pending.snapshot)
        if failure.cause == Cause.VOLUME_MOUNT:  # the simulation knows which pod has a volume, and nothing else of it
            held = held_volumes(pod, self.pending.snapshot, failure.reason, failure.message)
            return not any(each.holder for each in held)
        return failure.cause not in (Cause.NODE_NOT_READY, Cause.STARTING) or failure.crashes


def trial_of(result: RolloutResult, doubts: list[Phrase]) -> Trial:
    controller = result.controller
    simulation = controller.simulation
    if isinstance(result, NotSimulated):
        doubts = [result.reason, *doubts]
    old_placed = [pod for pod in controller.old if simulation.state.where(pod) is not None]
    ready = [pod for pod in controller.desired.existing if pod.ready and not pod.deleted]
    return Trial(
        plan=Plan(),
        stalls=isinstance(result, Stalls),
        was_cut_short=not isinstance(result, Completes | Stalls),
        gave_up=isinstance(result, NotSimulated),
        doubts=tuple(doubts),
        desired=len(controller.desired.pods),
        running=controller.running,
        serves_fewer=controller.running + len(old_placed) < min(len(ready), len(controller.desired.pods)),
        is_refused=isinstance(result, Stalls) and result.refusal is not None,
        deleted=tuple(pod for pod in controller.deleted if pod.node),
        deleted_by_hand=tuple(controller.deleted_by_hand),
        preempted=tuple(simulation.preempted),
        stranded=tuple(simulation.displaced),
        rivals=tuple(simulation.rivals_placed),
    )

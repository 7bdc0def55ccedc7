"""Tries a running workload with other replicas or requests. It is `fit`'s simulation, with no manifest to apply."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from bot.components.health import scheduler_trouble
from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.states.stand_ins import stand_ins
from bot.diagnosis.states.would_not_start import will_not_start
from bot.diagnosis.stuck_workloads import StuckWorkload, StuckWorkloads
from bot.fixes.failures import Failures
from bot.fixes.finder import without_trials
from bot.fixes.trials import Pause
from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.errors import UsageError
from bot.model.findings import Finding
from bot.model.kueue import QUEUE_LABEL
from bot.model.pods import Pod
from bot.model.text import Phrase, say
from bot.model.workloads import Workload
from bot.reports.fit.caveats import not_checked_for
from bot.reports.fit.in_view import sees_all_pods
from bot.reports.fit.scale_up import MOST_NEW_NODES, SimulatedAutoscalers, new_nodes
from bot.reports.fit.stalls import diagnose_stall
from bot.reports.fit.verdicts import PoolNodes
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PodOrigin
from bot.simulation.claims import claims_made_for, with_claims
from bot.simulation.cluster import Simulation
from bot.simulation.controllers import SimulatedController
from bot.simulation.desired import DesiredWorkload
from bot.simulation.evacuation import MOST_PREEMPTIONS
from bot.simulation.injections import injected_note
from bot.simulation.quota import QuotaUsage
from bot.simulation.rivals import Rivals
from bot.simulation.rollout import Stalls, simulate_together
from bot.simulation.running import RunningWorkload
from bot.simulation.starting import Lacks

MOST_REHEARSED = 5_000  # replicas. An answer takes a dozen simulations or more


class RehearsalEnd(NamedTuple):
    """How one simulation ended."""

    controller: SimulatedController
    stall: Stalls | None
    autoscalers: SimulatedAutoscalers | None  # if they took part

    @property
    def finishes(self) -> bool:
        return self.stall is None

    @property
    def running(self) -> int:
        return self.controller.running

    @property
    def preempted(self) -> list[Pod]:
        """Without placeholders, which are there for that."""
        return [pod for pod in self.controller.simulation.preempted if pod.spec.priority >= 0]

    @property
    def new_nodes(self) -> list[PoolNodes]:
        state = self.controller.simulation.state
        return new_nodes(self.autoscalers, state, state.added_nodes)


class Rehearsal:
    """For a Deployment, StatefulSet or DaemonSet that is in view. For example:

    rehearsal = Rehearsal(stuck_workloads, workload, pause)
    attempt = rehearsal.attempt(rehearsal.running.with_template(larger))
    why_not = attempt.stall and rehearsal.why(attempt)
    """

    def __init__(self, cluster: StuckWorkloads, workload: Workload, pause: Pause) -> None:
        self._cluster = cluster
        self._pause = pause
        self.workload = workload
        self.live = cluster.workload_pods
        pending = stand_ins(workload, 1, self.live)
        if pending is None or pending.controller is None:
            raise UsageError(f"{workload.label} is known only by its pods. To try another size, it must be in view.")
        if pending.controller.desired > MOST_REHEARSED:
            raise UsageError(f"{workload.label} has over {MOST_REHEARSED:,} replicas, which is too many to simulate.")
        self.pending = pending  # its pod is one that the template would make now
        self.controller: Controller = pending.controller
        self.running = RunningWorkload(pending)
        self.desired = self.running.desired

    def simulate(self, desired: DesiredWorkload, *, may_grow: bool = False, may_preempt: bool = False) -> RehearsalEnd:
        """On the nodes that there are, and with no pod but a placeholder making way, unless told otherwise."""
        self._pause()
        index = self.live.index
        snapshot, new_claims = with_claims(index, claims_made_for(desired))
        if desired.controller and desired.controller is not self.controller:  # so that fixes start from the change
            kind = kinds.find(self.controller.kind)
            assert kind is not None
            snapshot = snapshot.with_objects(kind, [desired.controller])
        simulation = Simulation(Overlay(index, snapshot), QuotaUsage(snapshot, new_claims), is_cautious=not may_preempt)
        simulation.add_rivals(self._rivals or ())
        autoscalers = SimulatedAutoscalers(self.live.pools) if may_grow else None
        make_room = autoscalers.make_room_for_any if autoscalers else None
        [result] = simulate_together(simulation, [desired], make_room=make_room)
        return RehearsalEnd(result.controller, result if isinstance(result, Stalls) else None, autoscalers)

    def attempt(self, desired: DesiredWorkload) -> RehearsalEnd:
        """With the nodes that autoscalers would add."""
        attempt = self.simulate(desired, may_grow=bool(self.live.pools.autoscaled))
        if attempt.stall and len(attempt.controller.simulation.state.added_nodes) >= MOST_NEW_NODES:
            raise UsageError(
                f"That takes over {MOST_NEW_NODES:,} new nodes, which is where the simulation stops. "
                f"By then, {attempt.running:,} of {len(desired.pods):,} replicas had a node."
            )
        return attempt

    def by_preempting(self, stalled: RehearsalEnd) -> RehearsalEnd | None:
        """Where its priority would get it further, at others' cost."""
        desired = stalled.controller.desired
        if not stalled.stall or not self._may_preempt(stalled.stall.pod) or self._is_too_much_to_preempt(stalled):
            return None
        attempt = self.simulate(desired, may_grow=stalled.autoscalers is not None, may_preempt=True)
        return attempt if attempt.preempted and attempt.running > stalled.running else None

    def why(self, attempt: RehearsalEnd, *, with_fixes: bool = True) -> Finding:
        assert attempt.stall is not None
        self._pause()
        return diagnose_stall(
            attempt.stall,
            self.live.pools,
            attempt.autoscalers,
            self.live.policy,
            origin=PodOrigin.REPLACEMENT,
            with_fixes=with_fixes,
            pause=self._pause,
        )

    @cached_property
    def stuck(self) -> StuckWorkload | None:
        """If it is stuck now, and not merely starting or waiting for a node that is on its way."""
        stuck = self._cluster.get(self.workload)
        return stuck if stuck and stuck.is_stuck and self._troubles(stuck) else None

    @cached_property
    def cannot_start(self) -> Finding | None:
        """Why a new pod would not start on any node."""
        revisions = [each for each in self.running.revisions if each.hash == self.running.wanted_hash]
        sources = revisions[0].spec.sources if revisions else ()
        lacks = list(Lacks(self.live.snapshot).of(self.pending.pod.spec, sources, self.workload.namespace))
        return without_trials(will_not_start(lacks), self.live.policy) if lacks else None

    def why_none_starts(self) -> Finding:
        """Where its own pods show it, the way out is what `explain` gives, such as a rollback."""
        assert self.cannot_start is not None
        if self.stuck and self.stuck.quick.lead.cause == self.cannot_start.cause:
            return structs.replace(self.stuck.lead, summary=self.cannot_start.summary)
        return self.cannot_start

    def doubts(self, finished: RehearsalEnd) -> Iterator[Phrase]:
        """Why pods that all get a node in the simulation may still not run. They make a yes a maybe."""
        if self.cannot_start:
            yield self.cannot_start.summary
        elif trouble := self._unseen_trouble(finished):
            yield say("It is stuck now, for a reason that this may not mend. {why}", why=trouble.summary)
        elif failing := self._failing():
            yield say("Its pods are failing now. {why}", why=failing.summary)
        elif failure := Failures(self.pending).of_present_template:
            yield say("Its template has {what}.", what=failure.words)
        if not finished.controller.current.keys() - self.desired.existing:  # it needs no new pod
            return
        own = {*self.pending.pod.claim_names, *(["devices"] if self.pending.pod.spec.resource_claims else ())}
        yield from (doubt for subject, doubt in finished.controller.simulation.doubts.items() if subject in own)
        if trouble_of_scheduler := scheduler_trouble(self.live.snapshot):
            yield trouble_of_scheduler
        if QUEUE_LABEL in self.controller.labels or QUEUE_LABEL in self.pending.pod.labels:
            yield say("Kueue has to admit each new pod, and its quota is not simulated.")
        if not sees_all_pods(self.live.snapshot):
            yield say("Pods that are out of view may hold the room.")

    def notes(self) -> Iterator[Phrase]:
        assert self.controller.template is not None
        yield from injected_note(self.pending.pod.spec, self.controller.template.spec)

    def unchecked(self, attempt: RehearsalEnd) -> Iterator[Phrase]:
        yield from not_checked_for(attempt.controller.desired, self.live)
        if self._rivals is None and attempt.controller.deleted:
            yield say("whether other Pending pods take the room that it frees, since they are too many")
        if attempt.stall and self._may_preempt(attempt.stall.pod) and self._is_too_much_to_preempt(attempt):
            yield say("preemption, since more than {count} pods would try it", count=MOST_PREEMPTIONS)
        if attempt.stall:
            for title, reason in self.live.pools.unread.items():
                yield say("whether {autoscaler} would add nodes, since {why}", autoscaler=title, why=reason)

    def with_spec(self, **fields: object) -> Controller:
        return structs.replace(self.controller, spec=structs.replace(self.controller.spec, **fields))

    @cached_property
    def _rivals(self) -> list[Pod] | None:
        """Pods that are Pending already get the first try at the room that an old pod leaves."""
        return Rivals(self.live.index).competing_for(self.pending.nodes_in_use, own=set(self.desired.existing))

    def _may_preempt(self, pod: Pod) -> bool:
        return pod.spec.priority > self.live.index.lowest_priority and pod.spec.preemption_policy != "Never"

    def _is_too_much_to_preempt(self, stalled: RehearsalEnd) -> bool:
        return len(stalled.controller.desired.pods) - stalled.running > MOST_PREEMPTIONS

    def _troubles(self, stuck: StuckWorkload) -> Sequence[Diagnosis]:
        return [each for each in stuck.quick.diagnoses if not each.finding.explanation(each.size).is_passing]

    def _unseen_trouble(self, finished: RehearsalEnd) -> Finding | None:
        """If the simulation shows a trouble of the workload as it is, then its pass for the change shows the cure."""
        if self.stuck is None:
            return None
        as_it_is = self.simulate(self.desired, may_grow=bool(finished.new_nodes))
        for finding, pods, _ in self._troubles(self.stuck):
            if pods:
                is_shown = not as_it_is.finishes and not any(pod.node or pod.spec.scheduling_gates for pod in pods)
            else:
                is_shown = as_it_is.controller.refused is not None
            if not is_shown:
                return finding
        return None

    def _failing(self) -> Finding | None:
        short = self._cluster.not_ready(lambda each: each == self.workload)
        return next((each.finding for each in short if not each.finding.is_expected_wait), None)

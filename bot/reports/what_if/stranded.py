"""A workload whose replacement pods would not run, and why."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from bot.diagnosis.states.refused import diagnose_refusal, with_own_reading
from bot.diagnosis.states.replayed import Nearest, nearest_to_fitting
from bot.diagnosis.states.stand_ins import stand_ins
from bot.diagnosis.states.unscheduled import REJECTED, explain_unscheduled
from bot.diagnosis.states.would_not_start import will_not_start
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import without_trials
from bot.fixes.pools import mend_trouble
from bot.model.causes import Cause
from bot.model.findings import Finding, Fix, ReplicaCounts
from bot.model.impact import Impact
from bot.model.proposals import Idea, Proposal
from bot.model.text import say
from bot.pools.outlook import Outlook
from bot.scheduling.blocker import Blocker, BlockerContext
from bot.scheduling.filters.node_affinity import REMOVE_NODE_NAME, NodeNamePin
from bot.scheduling.filters.volume_restrictions import diagnose_held_claim
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.pending_pods import PendingPods, PodOrigin
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.signals.refusal import AdmissionError, RefusalReason
from bot.simulation.evacuation import Moves, Outage
from bot.simulation.injections import injected_note


class Stranded:
    """It is explained only when asked, since a large loss strands more workloads than anyone reads about."""

    def __init__(self, moves: Moves, state: SchedulerState, outage: Outage, live: WorkloadPods) -> None:
        pending = [pod for pod in moves.waiting if pod in moves.created]
        _, desired = live.readiness(moves.workload)
        uncreated = len(moves.waiting) - len(pending)
        self.workload = moves.workload
        self.replicas = ReplicaCounts(ready=moves.ready, desired=desired, pending=len(pending), uncreated=uncreated)
        self.pod = pending[0] if pending else next(iter(moves.waiting))  # the first that would not run
        self.was_preempted = moves.was_preempted
        self.waits_for_autoscaler = False
        self.new_nodes: Fix | None = None  # if they would let it run
        self._nodes_before = moves.nodes_before
        self._refusal = None if pending else moves.refusal
        self._lacks = moves.lacks
        self._waits_for = None if pending else moves.unready_before(self.pod)
        self._state = state
        self._outage = outage
        self._live = live

    @property
    def count(self) -> int:
        """The pods that would be Pending; or if none would even be made, those that would be missing."""
        return self.replicas.pending or self.replicas.uncreated

    @property
    def impact(self) -> Impact:
        return Impact.DEGRADED if self.replicas.ready else Impact.DOWN

    @cached_property
    def finding(self) -> Finding:
        if self._refusal and self._refusal.reason != RefusalReason.QUOTA_EXCEEDED:
            return self._refused(self._refusal)
        finding = self._explain()
        return (
            replace(finding, fixes=(self.new_nodes,)) if self.new_nodes else without_trials(finding, self._live.policy)
        )

    def _refused(self, error: AdmissionError) -> Finding:
        """Its fixes are tried on the cluster as it is, since they are to be made beforehand."""
        finding = diagnose_refusal(error)
        pending = stand_ins(self.workload, self.count, self._live)
        if pending is None:
            return without_trials(finding, self._live.policy)
        finding = with_own_reading(finding, error, pending, pending.controller)
        return self._live.fix_finder.with_fixes(finding, pending, can_verify=False)

    def _explain(self) -> Finding:
        if self._lacks:
            return will_not_start(self._lacks)
        if self._refusal:
            return diagnose_refusal(self._refusal)
        if self._waits_for:
            earlier = self._waits_for.name
            summary = say("Its pods start in order, so none is made while {pod} is not ready.", pod=earlier)
            return Finding(Cause.STARTING, summary, proposals=(Proposal(say("first get {pod} ready", pod=earlier)),))
        pending = PendingPods(
            self._state,
            self.workload,
            [self.pod],
            origin=PodOrigin.REPLACEMENT,
            leaving=self._outage.nodes,
            kept_for_others=self._other_pools(),
        )
        finding, replay, _ = explain_unscheduled(pending, REJECTED, self._live.quick_finder, self._live.queues)
        assert replay is not None
        if replay.fits and (held := diagnose_held_claim(self.pod, self._state)):
            return held
        # Its evidence tells of pods where they would be by then, and not where anybody could look them up.
        finding = replace(finding, evidence=(), other_nodes=None, scheduler=None, root_cause=None)
        if finding.cause == Cause.NO_NODES:
            spare = Proposal(say("keep some nodes in another zone or pool"), "platform")
            finding = replace(finding, summary=say("No other node is left for it."), proposals=(spare,))
        elif finding.open_to_trials and not any(proposal.idea == Idea.REPAIR for proposal in finding.proposals):
            finding = self._in_advance(finding, nearest_to_fitting(pending, replay))
        if (written := pending.written) and finding.cause in (Cause.CPU, Cause.MEMORY):
            for note in injected_note(self.pod.spec, written):
                finding = replace(finding, summary=say("{why} {note}", why=finding.summary, note=note))
        return self._with_pool_trouble(finding, replay)

    def _in_advance(self, finding: Finding, nearest: Nearest) -> Finding:
        """Nothing is wrong with the pod today, so neither another pool's taint nor its own selector is the news."""
        group, blocker, context = nearest
        is_drain = self._outage.is_drain
        if (blocker.unintended_node and is_drain) or (blocker.cause == Cause.TAINT and not group.is_intended):
            words = "Only the {which} nodes suit it. The nearest other is {node} ({why})."
            summary = say(words, which="drained" if is_drain else "lost", node=context.node, why=blocker.label())
            finding = replace(finding, summary=summary)
        return replace(finding, proposals=tuple(_precautions(blocker, context, is_drain=is_drain)))

    def _other_pools(self) -> NodeSet:
        """Those behind a taint that none of the workload's own nodes had."""
        taints = self._live.index.taints.items()
        return union(nodes for taint, nodes in taints if not taint.is_transient and not nodes & self._nodes_before)

    def _with_pool_trouble(self, finding: Finding, replay: Replay) -> Finding:
        if not self._live.pools.autoscaled or self.waits_for_autoscaler:
            return finding
        lead = Outlook(replay, self._live.pools, self._nodes_before).lead
        if lead.trouble is None:
            return finding
        return finding.with_evidence(say("No node would come: {why}.", why=lead.why)).proposing(*mend_trouble(lead))


def _precautions(blocker: Blocker, context: BlockerContext, *, is_drain: bool) -> Iterator[Proposal]:
    """For a pod that no new node would help."""
    if blocker.cause == Cause.VOLUME_ZONE and is_drain:
        yield Proposal(say("plan for it to wait until its node is uncordoned, since the volume cannot move"))
    elif blocker.cause == Cause.VOLUME_ZONE:
        yield Proposal(say("keep a replica or a backup of its data elsewhere, since the volume cannot move"))
    elif isinstance(context.pod.spec.node_affinity, NodeNamePin):
        yield Proposal(REMOVE_NODE_NAME)
    elif blocker.cause == Cause.NODE_AFFINITY:
        yield Proposal(say("widen its node selector or affinity, so that other nodes can take it too"))
    elif blocker.cause in (Cause.POD_AFFINITY, Cause.POD_ANTI_AFFINITY, Cause.TOPOLOGY_SPREAD):
        for step in blocker.fix_steps(context):
            if step.idea in (Idea.HONOR_TAINTS, Idea.RELAX):
                yield step._replace(changes=(), idea=Idea.OTHER)
    elif blocker.blocks_every_node:
        yield from blocker.advice(context)
    else:
        yield Proposal(say("keep nodes that suit it in another zone or pool"), "platform")

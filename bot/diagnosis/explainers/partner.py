"""The workload that a pod must run beside, where that is scaled to zero or stuck itself."""

from dataclasses import dataclass, replace

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.fixes.finder import FixFinder
from bot.fixes.patches import target
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import Controller
from bot.model.findings import Finding, Fix
from bot.model.horizontal_autoscalers import autoscaler_of
from bot.model.managers import manager_of
from bot.model.meta import Object
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Phrase, Ref, say
from bot.model.workloads import Workload, workload_of
from bot.scheduling.changes import AddNodes, ClusterChange, PatchPod, Relabel, Uncordon, with_spec
from bot.scheduling.filters.inter_pod_affinity import AffinityUnmet
from bot.scheduling.node_sets import union
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.scheduling.state import Placed
from bot.simulation.cluster import Simulation
from bot.simulation.desired import DesiredWorkload, WorkloadChange
from bot.simulation.replicas import replicas_of, shape_of
from bot.simulation.rollout import Completes, simulate_rollout
from bot.simulation.running import MOST_SIMULATED, RunningWorkload


@dataclass(frozen=True)
class StartPartner(WorkloadChange, ClusterChange):
    """Another workload's controller makes these pods, and they are placed before the stuck ones are tried again."""

    placed: tuple[Placed, ...]

    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload:
        return desired

    def edit_cluster(self, state: Overlay) -> None:
        for pod, at in self.placed:
            state.bind(pod, at)


class Partner(Explainer):
    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pending, replay = unscheduled.pending, unscheduled.replay
        if replay is None:
            return None
        unmet = next((blocker for blocker in replay.blockers if isinstance(blocker, AffinityUnmet)), None)
        partners = unmet.absent_partners(pending) if unmet else []
        if not partners:
            return None
        partner = max(partners, key=lambda each: each.desired)  # of blue and green, the one that is meant to run
        name = Ref("Workload", partner.namespace, partner.name)
        if partner.desired:
            evidence, step = say("{name} makes such pods, and is stuck too.", name=name), _mend(partner, unscheduled)
        else:
            evidence, step = (
                say("{name} makes such pods, and is scaled to zero.", name=name),
                _scale(partner, replay, pending),
            )
        if pending.controller and pending.controller.spec.paused:  # a tried change would resume its rollout
            step = step._replace(changes=tuple(each for each in step.changes if not isinstance(each, StartPartner)))
        return Contribution(evidence=(evidence,), proposals=(step,))


def _scale(partner: Controller, replay: Replay, pending: PendingPods) -> Proposal:
    snapshot, workload = pending.snapshot, Workload.of_controller(partner)
    count, source, manager = _last_size(partner, snapshot)
    name = Ref("Workload", partner.namespace, partner.name)
    step = Proposal(
        say("scale {name} up to {count}", name=name, count=Count(count, "replica")),
        idea=Idea.START_PARTNER,
        costs=(say("Ask first why it was stopped. {source}", source=source),),
        commands=(kubectl(partner.namespace, "scale", target(workload), f"--replicas={count}"),),
        target=manager,
    )
    assert partner.template is not None
    pods = replicas_of(partner, shape_of(workload, partner.template, "", snapshot), count)
    desired = DesiredWorkload(workload, pods, controller=partner)
    return _tried(step, desired, RunningWorkload(pending).simulation(desired), replay)


def _last_size(partner: Controller, snapshot: Snapshot) -> tuple[int, Phrase, Object]:
    """Nothing records it, but an autoscaler or claims may show it. With the object whose manager would undo it."""
    if autoscaler := autoscaler_of(partner, snapshot):
        count = min(max(1, autoscaler.spec.min_replicas), MOST_SIMULATED)
        return count, say("That is its autoscaler's minimum."), autoscaler if manager_of(autoscaler) else partner
    count = 0
    for template in partner.spec.volume_claim_templates[:1]:
        prefix = f"{template.metadata.name}-{partner.name}"
        while snapshot.get(kinds.VOLUME_CLAIM, f"{prefix}-{partner.first_ordinal + count}", partner.namespace):
            count += 1
    if count:
        return count, say("It has claims for that many."), partner
    return 1, say("Nothing shows how many it had, so that is a guess."), partner


def _mend(partner: Controller, unscheduled: UnscheduledPods) -> Proposal:
    """The partner's own first fix. That of another namespace's workload is not this answer's to show."""
    pending, finder = unscheduled.pending, unscheduled.finder
    workload, name = Workload.of_controller(partner), Ref("Workload", partner.namespace, partner.name)
    in_words = Proposal(say("get {name} running first", name=name), idea=Idea.REPAIR)
    if finder.is_quick or partner.namespace != pending.pod.namespace or unscheduled.replay is None:
        return in_words
    snapshot = pending.snapshot
    shapes = [
        each for each in snapshot.shapes([("namespace", partner.namespace)]) if workload_of(snapshot, each) == workload
    ]
    pods = [pod for shape in shapes for pod in snapshot.members[shape] if not pod.has_ended]
    stuck = [pod for pod in pods if not pod.node and not pod.deleted]
    if not stuck:
        return in_words
    theirs = PendingPods(pending.index, workload, stuck, workload_pods=pods, stuck=stuck)
    fix = pending.once((Partner, workload), lambda: _first_fix(theirs, finder))
    if fix is None:
        return in_words
    of_nodes = tuple(change for change in fix.changes if isinstance(change, AddNodes | Relabel | Uncordon))
    step = Proposal(
        say("get {name} running first, and for it, {text}", name=name, text=fix.advice.text),
        fix.advice.actor,
        Idea.START_PARTNER,
        changes=of_nodes,
        costs=fix.advice.costs,
        commands=fix.advice.commands,
    )
    running = RunningWorkload(theirs)
    desired, simulation = running.desired, running.simulation()
    for patch in (change for change in fix.changes if isinstance(change, PatchPod)):
        desired = replace(desired, pods=[with_spec(pod, patch.after) for pod in desired.pods], outdated=frozenset(pods))
    simulation.apply(*of_nodes)
    return _tried(step, desired, simulation, unscheduled.replay)


def _first_fix(theirs: PendingPods, finder: FixFinder) -> Fix | None:
    """None unless it is complete. Where nodes may come by themselves, only the partner's own answer can weigh that."""
    replay = Replay(theirs.pod, theirs.index)
    if replay.fits or not replay.groups or replay.unchecked or theirs.pod.spec.has_other_scheduler:
        return None
    finding = Finding(replay.groups[0].headline(theirs.index).cause, say("It fits on no node."), open_to_trials=True)
    fixes = FixFinder(theirs.index, finder.pools, finder.policy).with_fixes(finding, theirs, replay).fixes
    if not fixes or not fixes[0].advice.complete or (finder.pools.autoscaled and not fixes[0].undoes):
        return None
    return fixes[0]


def _tried(step: Proposal, desired: DesiredWorkload, simulation: Simulation, waiting: Replay) -> Proposal:
    """The scheduler places the partner with no thought for the pods that wait for it."""
    may_land = Replay(desired.pods[0], simulation.state).fits
    result = simulate_rollout(simulation, desired)
    places = {pod: simulation.state.where(pod) for pod in result.controller.current}
    if not isinstance(result, Completes) or simulation.preempted:
        return step._replace(doubt=say("As things stand, not all of its pods would find a place."))
    placed = tuple((Pod(pod.name, pod.shape), at) for pod, at in places.items() if at is not None)
    step = step._replace(changes=(*step.changes, StartPartner(placed)))
    lasting = [each for each in waiting.blockers if each.cause != Cause.POD_AFFINITY and not each.new_node_helps]
    if may_land & union(blocker.nodes for blocker in lasting):
        return step._replace(doubt=say("It may land on a node that the stuck pods cannot use."))
    return step

"""Why a manifest's workload would stick, where its update would stall, and what would let it through."""

from collections.abc import Iterable
from dataclasses import replace

from msgspec import structs

from bot.diagnosis.diagnose import with_doubts
from bot.diagnosis.states.refused import diagnose_refusal, with_own_reading
from bot.diagnosis.states.unscheduled import REJECTED, diagnose_unscheduled
from bot.fixes.advice import in_words
from bot.fixes.finder import FixFinder
from bot.fixes.for_pool import proposals_for_pool
from bot.fixes.policy import Policy
from bot.fixes.trials import Pause, never_pause
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import refs
from bot.model.proposals import Proposal
from bot.model.strategies import ON_DELETE, RECREATE
from bot.model.text import listing, say
from bot.pools.all_pools import Pools
from bot.reports.fit.scale_up import SimulatedAutoscalers
from bot.reports.fit.verdicts import StalledUpdate
from bot.scheduling.filters.volume_restrictions import diagnose_held_claim
from bot.scheduling.pending_pods import PendingPods, PodOrigin
from bot.scheduling.replay import Replay
from bot.scheduling.state import SchedulerState
from bot.signals.refusal import RefusalReason
from bot.simulation.desired import DesiredWorkload
from bot.simulation.rollout import Completes, Stalls, simulate_rollout


def stalled_update(stall: Stalls) -> StalledUpdate | None:
    """None if no old pod is left, so that it is no matter of how they are replaced."""
    controller = stall.controller
    if not controller.old:
        return None
    without_old_pods = controller.undone()
    for pod in controller.desired.outdated:
        without_old_pods.delete(pod)
    desired = controller.desired
    kept = [pod for pod in desired.existing if pod not in desired.outdated]
    end = simulate_rollout(without_old_pods, replace(desired, existing=kept, outdated=()))
    return StalledUpdate(controller.running, len(controller.old), controller.rule, end_fits=isinstance(end, Completes))


def held_by_dead_nodes(desired: DesiredWorkload, state: SchedulerState) -> Finding | None:
    """No kubelet confirms that such a pod has stopped, and these controllers make no new one until it has."""
    behavior, strategy = desired.workload.behavior, desired.strategy
    makes_new_pods = behavior.rolls_replicas and desired.outdated and len(desired.pods) > strategy.partition
    is_one_by_one = behavior.keeps_pod_names and strategy.type != ON_DELETE
    if not makes_new_pods or not (is_one_by_one or strategy.type == RECREATE):
        return None
    held = [pod for pod in desired.existing if (node := state.snapshot.node(pod.node)) and node.is_unreachable]
    if not held:
        return None
    nodes = listing(sorted({pod.node for pod in held}))
    words = "Its update would wait for {pods}, which cannot be stopped while {nodes} cannot be reached."
    fix = Proposal(say("bring {nodes} back, or delete the Node once the machine is off", nodes=nodes), "platform")
    return Finding(Cause.NODE_NOT_READY, say(words, pods=refs(held), nodes=nodes), fixes=(in_words(fix),))


def diagnose_stall(
    stall: Stalls,
    pools: Pools,
    autoscalers: SimulatedAutoscalers | None,
    policy: Policy,
    *,
    origin: PodOrigin = PodOrigin.MANIFEST,
    with_fixes: bool = True,
    pause: Pause = never_pause,
) -> Finding:
    """`origin` decides whether its fixes edit a manifest or the cluster."""
    controller = stall.controller
    state, desired = controller.simulation.state, controller.desired
    stuck = list(controller.unready)
    pending = PendingPods(
        state,
        desired.workload,
        stuck or [stall.pod],
        workload_pods=desired.existing,
        stuck=() if stall.refusal else stuck or [stall.pod],
        origin=origin,
        before_dry_run=desired.written,
    )
    start = controller.undone(), desired
    if autoscalers and state.added_nodes:  # only a real node can be the model for more
        finder = FixFinder(pools.state, autoscalers.pools_in(state), policy, start, pause=pause)
    else:
        finder = FixFinder(state, pools, policy, start, pause=pause)
    if not with_fixes:
        finder = finder.quick()

    no_growth = autoscalers.why_no_node(stall) if autoscalers else None
    if no_growth is None or no_growth.why is None:
        finding = _finding(stall, pending, finder)
    else:
        of_pool = proposals_for_pool(no_growth.outlook, pending, finder) if no_growth.outlook else ()
        finding = _finding(stall, pending, finder, of_pool)
        lead = say("No further node can be counted on: {why}.", why=no_growth.why)
        finding = structs.replace(finding, summary=lead).with_evidence_first(finding.summary)
    return with_doubts(finding, state.snapshot, desired.workload.namespace)


def _finding(stall: Stalls, pending: PendingPods, finder: FixFinder, of_pool: Iterable[Proposal] = ()) -> Finding:
    if stall.refusal:
        finding = with_own_reading(
            diagnose_refusal(stall.refusal), stall.refusal, pending, stall.controller.desired.controller
        )
        is_exceeded = stall.refusal.reason == RefusalReason.QUOTA_EXCEEDED and not stall.controller.desired.refusal
        return finder.with_fixes(structs.replace(finding, open_to_trials=is_exceeded), pending)
    held = diagnose_held_claim(stall.pod, pending.index)
    if held and Replay(stall.pod, pending.index).fits:
        return finder.with_fixes(structs.replace(held, open_to_trials=True), pending)
    return diagnose_unscheduled(pending, REJECTED, finder, also=of_pool)

"""The nodes and quota that let all of a manifest's workloads run. Each one's own fix is sized for that one alone."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial

from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.advice import in_words
from bot.fixes.node_supply import anywhere
from bot.fixes.node_templates import NodeTemplates
from bot.fixes.plan import Plan
from bot.fixes.policy import Policy
from bot.fixes.supply import Cordons, Supply
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.workloads import Workload
from bot.reports.fit.scale_up import MOST_NEW_NODES
from bot.reports.fit.stalls import held_by_dead_nodes
from bot.reports.fit.verdicts import SharedFix
from bot.scheduling.pending_pods import PendingPods, PodOrigin
from bot.simulation.cluster import Simulation
from bot.simulation.desired import DesiredWorkload
from bot.simulation.rivals import Rivals
from bot.simulation.rollout import Stalls, simulate_together

_MOST_RECHECKS = 4  # pods land otherwise when all nodes are there from the start

Batch = Sequence[DesiredWorkload]  # workloads that are applied at the same time


def shared_fix(
    stuck: Mapping[Workload, Pod],
    batches: Sequence[tuple[Batch, bool]],
    start: Simulation,
    *,
    live: WorkloadPods,
    policy: Policy,
) -> SharedFix | None:
    """Each batch comes with whether its pods stay. None unless it serves several workloads, when it is done first."""
    own = {pod for batch, _ in batches for desired in batch for pod in desired.existing}
    rivals = Rivals(live.index).competing_for(live.index.all_nodes, own)
    if rivals is None:
        return None
    workload, pod = next(iter(stuck.items()))
    pending = PendingPods(live.index, workload, [pod], workload_pods=list(own), origin=PodOrigin.MANIFEST)
    supply = Supply(pending, NodeTemplates(live.index, live.pools), anywhere(live.pools), Cordons.NONE)

    steps: list[Proposal] = []
    for order in (list(_one_by_one(batches, stuck)), *[batches] * _MOST_RECHECKS):
        given = supply.given
        simulation = start.fork()
        simulation.add_rivals(rivals)
        simulation.apply(*Plan(tuple(steps)).changes)
        left = _still_stuck(simulation, order, partial(_make_room, supply))
        if supply.given == given and order is batches:
            served = [each for each in stuck if each not in left]
            is_of_use = steps and len(served) > 1 and left <= stuck.keys()
            return SharedFix(in_words(*steps), served) if is_of_use else None
        steps = list(supply.steps())
        if not all(policy.allows(step, pending) for step in steps):
            return None
    return None


def _one_by_one(batches: Sequence[tuple[Batch, bool]], stuck: Container[Workload]) -> Iterator[tuple[Batch, bool]]:
    """For a first count, since every workload that waits would otherwise try again after each new node."""
    for batch, stays in batches:
        yield [desired for desired in batch if desired.workload not in stuck], stays
        yield from (([desired], stays) for desired in batch if desired.workload in stuck)


def _make_room(supply: Supply, stalls: Sequence[Stalls]) -> bool:
    return supply.given < MOST_NEW_NODES and any(map(supply.make_room, stalls))


def _still_stuck(
    simulation: Simulation, batches: Sequence[tuple[Batch, bool]], make_room: Callable[[Sequence[Stalls]], bool]
) -> set[Workload]:
    stuck = set()
    for batch, stays in batches:
        for result in simulate_together(simulation, batch, make_room=make_room):
            desired = result.controller.desired
            if isinstance(result, Stalls) or held_by_dead_nodes(desired, simulation.state):
                stuck.add(desired.workload)
            for pod in () if stays else result.controller.current:
                simulation.delete(pod)
    return stuck

"""Chooses the fix for a pod that an autoscaler gives no node, and sizes it for the whole workload."""

import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from bot.fixes.advice import as_fix, with_changes
from bot.fixes.finder import FixFinder
from bot.fixes.new_nodes import capacity_of
from bot.fixes.node_supply import Sources
from bot.fixes.pools import as_pool_fix, mend_trouble, open_pool, pod_edit, raise_limits
from bot.fixes.search import Plan
from bot.fixes.supply import Cordons, Supply
from bot.model.findings import Advice, Fix, Rank
from bot.pools.outlook import Outlook
from bot.pools.verdict import Verdict
from bot.scheduling.blocker import FixStep, Risk
from bot.scheduling.changes import AddNodes
from bot.scheduling.filters.node_resources.lower import correct_unit
from bot.scheduling.pending_pods import PendingPods

# A cut that lets a new node hold the pod is milder than one into today's free room, and so takes its place.
_RANK_OF_EDIT: dict[int, Rank] = {Risk.CORRECTION: Rank.UNDOES, Risk.SMALL_CUT: Rank.CHANGES_POOL}


def fixes_for_pool(outlook: Outlook, pending: PendingPods, finder: FixFinder) -> Iterator[Fix]:
    verdict = outlook.lead
    if verdict.limits and (step := raise_limits(verdict.pool, _growth(verdict, pending, finder))):
        yield as_pool_fix(step, Rank.MENDS_POOL if verdict.is_sure or verdict.pool.unmatched_nodes else Rank.UNPROVEN)
        return
    step = pod_edit(verdict, pending, outlook.demands)
    if step is None or step.risk == Risk.SMALL_CUT:  # any other edit mends a slip, and the pool is as it should be
        yield from open_pool(verdict) if verdict.conflicts else mend_trouble(verdict)
    if step:
        yield _as_edit(step, pending, finder)


def unit_corrections(pending: PendingPods, finder: FixFinder) -> Iterator[Fix]:
    """A pool's rules may allow 50Ti of memory, though no cloud sells such a machine."""
    for resource in pending.pod.requests:
        if step := correct_unit(pending, pending.pod.spec, resource):
            yield _as_edit(step, pending, finder)


def _growth(verdict: Verdict, pending: PendingPods, finder: FixFinder) -> dict[str, int]:
    """What the whole workload would add to a pool: in nodes like its present ones, or else in one for each pod."""
    pool = verdict.pool
    if pool.nodes and (trials := finder.trials(pending)):
        trial = trials.run(Plan(), Supply(pending, finder.templates, Sources(like=pool.nodes), Cordons.NONE))
        growth = capacity_of(change for change in trial.plan.changes if isinstance(change, AddNodes))
        if not trial.stalls and all(growth.get(limit.resource, 0) > limit.left for limit in verdict.limits):
            return growth
    growth = {}
    for limit in pool.limits:
        growth[limit.resource] = verdict.sizes.likely_capacity(limit.resource) * len(pending.replicas)
        if limit in verdict.limits and growth[limit.resource] <= limit.left:  # the cloud has no machine so small
            growth[limit.resource] = max(1, limit.left) * 2
    return growth


def _as_edit(step: FixStep, pending: PendingPods, finder: FixFinder) -> Fix:
    """The simulation has no node to put the pod on, but it does tell which commands the edit takes."""
    rank = _RANK_OF_EDIT.get(step.risk, Rank.UNPROVEN)
    trials = finder.trials(pending)
    if trials is None:
        return Fix(Advice(step.text), rank=rank)
    trial = dataclasses.replace(trials.run(Plan((step,))), stalls=False)
    fix = with_changes(as_fix(pending, trial, running_now=0, is_proof=False), pending, trial, can_verify=False)
    return replace(fix, advice=replace(fix.advice, room=None), rank=rank, ideas=frozenset({step.idea}))

"""Proposals for a pod that an autoscaler gives no node, sized for the whole workload."""

from collections.abc import Iterator

from bot.fixes.finder import FixFinder
from bot.fixes.new_nodes import capacity_of
from bot.fixes.node_supply import Sources
from bot.fixes.plan import Plan
from bot.fixes.pools import RULES_ALLOW, mend_trouble, open_pool, pod_edit, raise_limits
from bot.fixes.supply import Cordons, Supply
from bot.model.proposals import Idea, Proposal
from bot.model.text import say
from bot.pools.outlook import Outlook
from bot.pools.verdict import Verdict
from bot.scheduling.changes import AddNodes
from bot.scheduling.pending_pods import PendingPods

MAY_NOT_SUIT = say("That pool's nodes may not suit the pod.")


def proposals_for_pool(outlook: Outlook, pending: PendingPods, finder: FixFinder) -> Iterator[Proposal]:
    verdict = outlook.lead
    if verdict.limits and (step := raise_limits(verdict.pool, _growth(verdict, pending, finder))):
        is_sure = verdict.is_sure or verdict.pool.unmatched_nodes
        yield step._replace(notes=(RULES_ALLOW,), doubt=None if is_sure else MAY_NOT_SUIT)
        return
    step = pod_edit(verdict, pending, outlook.demands)
    if step:
        yield step._replace(awaits_node=True)
    # A pod that selects a pool and lacks its toleration is at fault, unless it may not have that.
    if step and step.idea == Idea.TOLERATE and finder.policy.allows(step, pending):
        return
    yield from open_pool(verdict) if verdict.conflicts else mend_trouble(verdict)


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

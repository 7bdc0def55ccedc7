"""Proposals for a pod that an autoscaler gives no node, sized for the whole workload."""

from collections.abc import Iterator

from bot.fixes.finder import FixFinder
from bot.fixes.new_nodes import capacity_of
from bot.fixes.node_supply import Sources
from bot.fixes.plan import Plan
from bot.fixes.pools import RULES_ALLOW, mend_trouble, open_pool, pod_edit, raise_limits
from bot.fixes.supply import Cordons, Supply
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import Amounts, add_to
from bot.model.text import Amount, Count, say
from bot.pools.outlook import Outlook
from bot.pools.pool import NODES, Trouble
from bot.pools.verdict import Verdict, arriving_for
from bot.scheduling.changes import AddNodes
from bot.scheduling.pending_pods import PendingPods

MAY_NOT_SUIT = say("That pool's nodes may not suit the pod.")


def proposals_for_pool(outlook: Outlook, pending: PendingPods, finder: FixFinder) -> Iterator[Proposal]:
    verdict = outlook.lead
    if verdict.limits and (step := raise_limits(verdict.pool, _growth(verdict, pending, finder))):
        is_sure = verdict.is_sure or verdict.pool.unmatched_nodes
        yield step._replace(notes=(RULES_ALLOW,), doubt=None if is_sure else MAY_NOT_SUIT)
        return
    if verdict.trouble and verdict.trouble.limited:
        yield _raise_unseen_limit(verdict.trouble, _growth(verdict, pending, finder))
        return
    step = pod_edit(verdict, pending, outlook.demands)
    if step:
        yield step._replace(awaits_node=True)
    # A pod that selects a pool and lacks its toleration is at fault, unless it may not have that.
    if step and step.idea == Idea.TOLERATE and finder.policy.allows(step, pending):
        return
    yield from open_pool(verdict) if verdict.conflicts else mend_trouble(verdict, pending.pods)


def _raise_unseen_limit(trouble: Trouble, growth: Amounts) -> Proposal:
    text = trouble.advice
    if more := growth.get(trouble.limited):
        amount = Count(more, "node") if trouble.limited == NODES else Amount(trouble.limited, more, named=True)
        text = say("{advice} by at least {amount}", advice=text, amount=amount)
    return Proposal(text, "platform", Idea.MEND_POOL)


def _growth(verdict: Verdict, pending: PendingPods, finder: FixFinder) -> dict[str, int]:
    """What the whole workload would add to a pool: in nodes like its present ones, or else in one for each pod."""
    pool = verdict.pool
    arriving = arriving_for(pending.replicas, pool, pending.snapshot)
    if pool.nodes and (trials := finder.trials(pending)):
        trial = trials.run(Plan(), Supply(pending, finder.templates, Sources(like=pool.nodes), Cordons.NONE))
        growth = capacity_of(change for change in trial.plan.changes if isinstance(change, AddNodes))
        add_to(growth, arriving, -1)
        if not trial.stalls and all(growth.get(limit.resource, 0) > limit.left for limit in verdict.limits):
            return growth
    growth = {}
    for limit in pool.limits:
        each = verdict.sizes.likely_capacity(limit.resource)
        growth[limit.resource] = max(each, each * len(pending.replicas) - arriving.get(limit.resource, 0))
        if limit in verdict.limits and growth[limit.resource] <= limit.left:  # the cloud has no machine so small
            growth[limit.resource] = max(1, limit.left) * 2
    return growth

"""Whether a pod that fits no node is held up by something that only the platform can mend.

Blockers and explainers name the root causes that they know. This adds those that show only in the whole finding, and
gives back to the team what its own change caused.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from bot.fixes import template_diff
from bot.fixes.finder import FixFinder
from bot.model.causes import Cause
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.meta import condition
from bot.model.nodes import ALL_POOL_LABELS, ZONE
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import CPU, MEMORY
from bot.model.text import Count, Since, capitalised, say
from bot.pools.all_pools import Pools
from bot.pools.losses import ONE_LOSS, Loss
from bot.scheduling.filters.node_resources.lower import correct_unit
from bot.scheduling.filters.volume_restrictions import nodes_holding_claims
from bot.scheduling.node_sets import union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay

_LACK_OF_ROOM = (
    Cause.CPU,
    Cause.MEMORY,
    Cause.EPHEMERAL_STORAGE,
    Cause.EXTENDED_RESOURCE,
    Cause.POD_LIMIT,
    Cause.VOLUME_LIMIT,
)
_OF_AUTOSCALER = (Idea.AWAIT_NODE, Idea.REPAIR_POOL, Idea.MEND_POOL, Idea.RAISE_LIMIT)
_STILL_MISSED = timedelta(days=1)  # after that, a new pod that selects the pool is its team's mistake


def traced(finding: Finding, pending: PendingPods, replay: Replay, finder: FixFinder, loss: Loss | None) -> Finding:
    """It reads no fix, so it gives the same root cause with a quick finder."""
    if loss:
        return _after_loss(finding, loss, finder.pools)
    root_cause = finding.root_cause or _full_pool(finding, pending, replay, finder) or _empty_pool(finding, pending)
    finding = replace(finding, root_cause=root_cause)
    asks_for_more = pending.old_pods and template_diff.harder_to_place(pending.old_pods[-1], pending.pod)
    return as_team_s_own(finding) if asks_for_more else finding


def as_team_s_own(finding: Finding) -> Finding:
    """For a workload that asks for more than before, and so meets a pool's limit sooner."""
    meets_limit = finding.root_cause and finding.root_cause.kind in (RootKind.POOL_FULL, RootKind.POOL_AT_LIMIT)
    return replace(finding, root_cause=None) if meets_limit else finding


def unit_slips(pending: PendingPods) -> list[Proposal]:
    """These are the team's to mend, even where a pool's rules allow 50Ti, or the pod would then wait for a node."""
    steps = (correct_unit(pending, pending.pod.spec, resource) for resource in (CPU, MEMORY))
    return [step._replace(awaits_node=True) for step in steps if step]


def loss_behind(finding: Finding, pending: PendingPods, pools: Pools) -> Loss | None:
    """The latest loss of nodes that would have taken the pod."""
    pod = pending.pod
    has_other_root = finding.root_cause is not None and not finding.root_cause.kind.is_of_pool
    if has_other_root or not pending.exist or pod.tied_to_node or not pending.index.nodes:
        return None
    for loss in pools.losses:
        made_after = pod.created - loss.at if pod.created else timedelta()
        if pools.autoscaled_named(loss.pool) or finding.scaling_since:  # an autoscaler removes nodes all day long
            is_news = not loss.left and made_after <= ONE_LOSS
        elif not loss.left and finding.cause not in _LACK_OF_ROOM:  # it can run nowhere else
            is_news = made_after <= _STILL_MISSED
        else:
            is_news = made_after <= ONE_LOSS
        if is_news and _would_have_fitted(finding, pending, loss):
            return loss
    return None


def _would_have_fitted(finding: Finding, pending: PendingPods, loss: Loss) -> bool:
    """The pods that it has to be beside are not on the empty nodes, which says nothing unless they are the cause."""
    blockers = Replay(pending.pod, loss.as_cluster).blockers
    if finding.cause != Cause.POD_AFFINITY:
        blockers = [blocker for blocker in blockers if blocker.cause != Cause.POD_AFFINITY]
    return bool(loss.as_cluster.all_nodes & ~union(blocker.nodes for blocker in blockers))


def _after_loss(finding: Finding, loss: Loss, pools: Pools) -> Finding:
    lost = say("{headline} {time} ago.", headline=capitalised(loss.headline), time=Since(loss.at))
    is_autoscaled = pools.autoscaled_named(loss.pool) is not None
    of_pool = finding.root_cause
    if finding.scaling_since or (is_autoscaled and of_pool is None):  # a node is on its way, or soon will be
        return finding.with_evidence_first(lost)

    detail = of_pool.detail if of_pool and is_autoscaled else None
    root_cause = RootCause(RootKind.POOL_LOST, loss.headline, subject=loss.pool, at=loss.at, detail=detail)
    finding = replace(finding, root_cause=root_cause)
    if finding.cause == Cause.NODE_AFFINITY and not is_autoscaled:  # its selector is as right as it ever was
        summary = say("{lost} The pod can run on no other.", lost=lost)
        return replace(finding.with_evidence_first(finding.summary), summary=summary, nearest=())
    return replace(finding, summary=say("{lost} {why}", lost=lost, why=finding.summary))


def bring_back(finding: Finding, loss: Loss | None, pools: Pools) -> Iterator[Proposal]:
    if loss and not finding.scaling_since and pools.autoscaled_named(loss.pool) is None:
        words = "bring back the {nodes} of the pool {pool}" if loss.pool else "bring back the {nodes}"
        nodes = "lost node" if loss.count == 1 else Count(loss.count, "node")
        yield Proposal(say(words, nodes=nodes, pool=loss.pool), "platform", Idea.BRING_BACK)


def _full_pool(finding: Finding, pending: PendingPods, replay: Replay, finder: FixFinder) -> RootCause | None:
    """Where nothing is wrong with the pod, and one more node, of those that people add by hand, would take it."""
    pod, cause = pending.pod, finding.cause
    if cause not in (*_LACK_OF_ROOM, Cause.VOLUME_ZONE) or all(blocker.cause != cause for blocker in replay.blockers):
        return None
    is_up_to_autoscaler = any(each.idea in _OF_AUTOSCALER and not each.doubt for each in finding.proposals)
    if is_up_to_autoscaler or pod.tied_to_node or any(nodes_holding_claims(pod, pending.index)):
        return None
    choose = partial(finder.templates.choose, replay, finder.pools.by_hand, in_use=pending.nodes_in_use)
    chosen = pending.once_for_alike("new node", choose)
    if chosen is None or chosen.puts_disk_on_spot:
        return None
    template = chosen.template
    pool = template.model.pool
    owner = say("the pool {name}", name=pool.name) if pool else say("the cluster")
    subject = pool.name if pool else ""
    zone = template.zone or template.model.labels.get(ZONE)
    if cause == Cause.VOLUME_ZONE and zone:
        return RootCause(RootKind.POOL_LOST, say("{owner} has no node in {zone}", owner=owner, zone=zone), subject)
    return RootCause(RootKind.POOL_FULL, say("{owner} needs more nodes", owner=owner), subject)


def _empty_pool(finding: Finding, pending: PendingPods) -> RootCause | None:
    """For nodes that went while nothing watched: a rollout that has finished shows that its selector once matched."""
    controller = pending.controller
    progress = condition(controller.status.conditions, "Progressing") if controller else None
    if progress is None or progress.reason != "NewReplicaSetAvailable":
        return None
    if finding.cause != Cause.NODE_AFFINITY or finding.autoscaler:
        return None
    for key, name in pending.pod.spec.node_selector.items():
        if key in ALL_POOL_LABELS and name not in pending.index.domains(key):
            return RootCause(RootKind.POOL_LOST, say("the pool {name} has no node", name=name), subject=name)
    return None

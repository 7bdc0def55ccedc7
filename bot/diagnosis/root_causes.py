"""Whether a pod that fits no node is held up by something that only the platform can mend.

Blockers and explainers name the root causes that they know. This adds those that show only in the whole finding, and
gives back to the team what its own change caused.
"""

from msgspec.structs import replace

from bot.fixes.new_nodes import ADD
from bot.fixes.order import merged
from bot.model.causes import Cause, PodState
from bot.model.findings import ROLLOUT_CHANGE, Advice, Finding, Fix, Rank, RootCause, RootKind
from bot.model.meta import condition
from bot.model.nodes import ALL_POOL_LABELS
from bot.model.text import Count, Since, capitalised, say
from bot.pools.all_pools import Pools
from bot.pools.losses import ONE_LOSS, Loss
from bot.scheduling.changes import AddNodes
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
# A pod that asks for more than before meets these sooner.
_LIMITS = (RootKind.POOL_FULL, RootKind.POOL_AT_LIMIT)


def traced(finding: Finding, pending: PendingPods, pools: Pools) -> Finding:
    if pending.from_manifest or finding.cause.info.state != PodState.UNSCHEDULABLE:
        return finding
    if finding.fixes and finding.fixes[0].rank == Rank.UNDOES:
        return replace(finding, root_cause=None)
    if loss := _loss_behind(finding, pending, pools):
        return _after_loss(finding, loss, pools)

    root_cause = finding.root_cause or _full_pool(finding) or _empty_pool(finding, pending)
    is_rollout_s_doing = any(phrase.template == ROLLOUT_CHANGE for phrase in finding.evidence)
    if root_cause and root_cause.kind in _LIMITS and is_rollout_s_doing:
        root_cause = None
    return replace(finding, root_cause=root_cause)


def _loss_behind(finding: Finding, pending: PendingPods, pools: Pools) -> Loss | None:
    """The latest loss of nodes that would have taken the pod."""
    pod = pending.pod
    has_other_root = finding.root_cause is not None and not finding.root_cause.kind.is_of_pool
    if has_other_root or pod.tied_to_node or not pending.index.nodes:
        return None
    for loss in pools.losses:
        was_long_before = pod.created is not None and pod.created - loss.at > ONE_LOSS
        if pools.autoscaled_named(loss.pool) or finding.scaling_since:  # an autoscaler removes nodes all day long
            is_news = not loss.left and not was_long_before
        else:
            is_news = not loss.left or not was_long_before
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
    if not is_autoscaled:
        finding = replace(finding, fixes=merged([_bring_back(loss)], finding.fixes))
    if finding.cause == Cause.NODE_AFFINITY and not is_autoscaled:  # its selector is as right as it ever was
        summary = say("{lost} The pod can run on no other.", lost=lost)
        return replace(finding.with_evidence_first(finding.summary), summary=summary, nearest=())
    return replace(finding, summary=say("{lost} {why}", lost=lost, why=finding.summary))


def _bring_back(loss: Loss) -> Fix:
    words = "bring back the {nodes} of the pool {pool}" if loss.pool else "bring back the {nodes}"
    nodes = "lost node" if loss.count == 1 else Count(loss.count, "node")
    return Fix(Advice(say(words, nodes=nodes, pool=loss.pool), "platform"), rank=Rank.REPAIR)


def _full_pool(finding: Finding) -> RootCause | None:
    """Where nothing is wrong with the pod, and more nodes are the first thing to try."""
    if finding.cause not in _LACK_OF_ROOM or not finding.fixes or ADD not in finding.fixes[0].ideas:
        return None
    for change in finding.fixes[0].changes:
        if isinstance(change, AddNodes) and (pool := change.template.model.pool):
            headline = say("the pool {name} needs more nodes", name=pool.name)
            return RootCause(RootKind.POOL_FULL, headline, subject=pool.name)
    return RootCause(RootKind.POOL_FULL, say("the cluster needs more nodes"))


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

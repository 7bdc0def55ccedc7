"""Whether a node is on its way, and if not, why. From the pools where they are in view; else from the pod's events."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.fixes.for_pool import MAY_NOT_SUIT, proposals_for_pool
from bot.model.findings import AutoscalerStatus, PoolReason, PoolStatus, RootCause, RootKind
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Phrase, Since, say
from bot.pools.autoscalers import CLUSTER_AUTOSCALER, KARPENTER
from bot.pools.outlook import Outlook
from bot.pools.pool import JOINS_WITHIN, NODES
from bot.pools.verdict import Verdict, arriving_for
from bot.scheduling.blocker import Unchecked
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.signals.autoscaler import AutoscalerEvents

_MOST_OTHER_POOLS = 2
_EVIDENCE = {
    "scaling-up": "The autoscaler says: {message}",
    "cannot-help": "The autoscaler will not add a node for it: {message}",
    "failed": "The autoscaler tried to add a node, and failed: {message}",
}
_HEADLINES = {
    PoolReason.LIMIT: "{pool} is at its limit",
    PoolReason.NO_CAPACITY: "the cloud gives {pool} no node",
    PoolReason.NOT_JOINING: "the new nodes of {pool} do not come into service",
    PoolReason.NOT_READY: "{pool} is not ready",
    PoolReason.IDLE: "{pool} does not grow",
}
_NO_NODE_COMES = RootCause(RootKind.COMPONENT, say("the autoscaler fails to add nodes"), subject="autoscaler")


class NewNode(Explainer):
    def key(self, pod: Pod, snapshot: Snapshot) -> Hashable:
        return pod.shape.annotations.scale_up_delay

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pending, replay, pools = unscheduled.pending, unscheduled.replay, unscheduled.finder.pools
        if replay is None or not _wants_new_node(unscheduled):
            return _from_events(unscheduled)
        unchecked = []
        for title, why in pools.unread.items():
            text = say("whether {autoscaler} can add a node, since {why}", autoscaler=title, why=why)
            unchecked.append(Unchecked(text, prevents_verification=False))

        contribution = None
        if pools.autoscaled and _needs_devices(replay):
            text = say("whether an autoscaler would add a node with its devices, since pools do not list theirs")
            unchecked.append(Unchecked(text, prevents_verification=False))
        elif pools.autoscaled and pending.exist:
            outlook = Outlook(replay, pools, pending.nodes_in_use)
            if _is_whole_picture(outlook, unscheduled):
                contribution = _from_pools(outlook, unscheduled)
        contribution = contribution or _from_events(unscheduled) or Contribution()
        return replace(contribution, unchecked=tuple(unchecked))


def _wants_new_node(unscheduled: UnscheduledPods) -> bool:
    """Autoscalers pass over any other pod, and no node would help one whose claim is missing."""
    pod, replay = unscheduled.pending.pod, unscheduled.replay
    if replay is None or replay.fits or pod.tied_to_node or pod.nominated or pod.spec.scheduling_gates:
        return False
    if pod.spec.has_other_scheduler and not unscheduled.status.was_rejected:
        return False
    return not any(blocker.blocks_every_node for blocker in replay.blockers)


def _needs_devices(replay: Replay) -> bool:
    """A node that advertises an extended resource needs no claim for it, and its pool says that it would."""
    pod, state = replay.pod, replay.state
    is_served = any(state.served_by_devices(resource) == state.all_nodes != 0 for resource in pod.requests)
    return is_served or bool(pod.spec.resource_claims)


def _is_whole_picture(outlook: Outlook, unscheduled: UnscheduledPods) -> bool:
    """Not if a pool, or a claim, that is out of view could change the answer."""
    if outlook.awaits_unknown_pool:
        return False
    unread, lead = unscheduled.finder.pools.unread, outlook.lead
    if (KARPENTER if lead.pool.node_pool else CLUSTER_AUTOSCALER) in unread:
        return lead.reason in (PoolReason.LAUNCHING, PoolReason.NOT_READY)
    return True


def _from_pools(outlook: Outlook, unscheduled: UnscheduledPods) -> Contribution:
    lead, said = outlook.lead, unscheduled.status.autoscaler
    pools = tuple(PoolStatus(verdict.pool.id, verdict.reason) for verdict in outlook.verdicts)
    status = AutoscalerStatus(lead.reason.state, said.message if said else "", pools)
    if outlook.demands.rule_out_new_nodes:  # what holds it to its node is the whole story
        unsuited = tuple(PoolStatus(pool.name, PoolReason.INCOMPATIBLE) for pool in pools)
        return Contribution(autoscaler=AutoscalerStatus("cannot-help", status.message, unsuited))

    if _has_fixed_nodes(unscheduled) and outlook.are_all_kept_for_others:
        return Contribution(autoscaler=status)

    is_its_pool = lead.reason.is_meant_for_pod and lead.is_sure
    contribution = Contribution(
        evidence=(*lead.evidence, *_other_pools(outlook)),
        is_whole_summary=is_its_pool or (not lead.reason.is_meant_for_pod and not _has_fixed_nodes(unscheduled)),
        has_no_like_node=is_its_pool and not lead.pool.nodes and not lead.pool.unmatched_nodes,
        autoscaler=status,
    )
    if lead.launch:
        since = outlook.first_attempt(lead.launch.since)
        words = "A node is on its way, {time} so far: {why}." if lead.is_sure else "A node may be on its way: {why}."
        summary = say(words, time=Since(since), why=lead.why)
        return replace(contribution, lead=summary, proposals=(_wait("wait for the new node"),), scaling_since=since)
    if lead.reason == PoolReason.IDLE and not lead.trouble:
        return _when_idle(contribution, outlook, unscheduled)

    return replace(
        contribution,
        lead=_no_node_comes(lead, unscheduled.pending),
        proposals=tuple(proposals_for_pool(outlook, unscheduled.pending, unscheduled.finder)),
        root_cause=_root_cause(lead),
    )


def _no_node_comes(lead: Verdict, pending: PendingPods) -> Phrase:
    if lead.reason.is_meant_for_pod and not lead.is_sure:
        words = "No node is coming. Only the cloud knows whether a node of {name} would suit the pod, and {why}."
        return say(words, why=lead.why, name=lead.pool.name)
    if lead.reason == PoolReason.LIMIT and (
        arriving := arriving_for(pending.replicas, lead.pool, pending.snapshot).get(NODES)
    ):
        on_their_way = Count(arriving, "node is on its way", "nodes are on their way")
        return say("{arriving}, and no more will come: {why}.", arriving=on_their_way, why=lead.why)
    return say("No node is coming: {why}.", why=lead.why)


def _root_cause(verdict: Verdict) -> RootCause | None:
    """None where it is the pod that does not suit the pool, or may not."""
    pool, trouble = verdict.pool, verdict.trouble
    if verdict.reason not in _HEADLINES or not verdict.is_sure or (trouble and trouble.actor == "team"):
        return None
    if trouble and pool.autoscaler and trouble == pool.autoscaler.fault:
        return RootCause(RootKind.COMPONENT, trouble.what, subject=pool.autoscaler.title)
    return RootCause(
        RootKind.POOL_AT_LIMIT if verdict.reason == PoolReason.LIMIT else RootKind.POOL_FAILING,
        say(_HEADLINES[verdict.reason], pool=pool.title),
        subject=pool.name,
        detail=say("No node is coming: {why}.", why=trouble.what) if trouble else None,
    )


def _has_fixed_nodes(unscheduled: UnscheduledPods) -> bool:
    """Whether the pod is meant for nodes that no autoscaler adds, so that what is wrong with those is the news."""
    if unscheduled.replay is None or not unscheduled.replay.groups:
        return False
    nearest = unscheduled.replay.groups[0]
    return nearest.is_intended and not nearest.nodes & ~unscheduled.finder.pools.by_hand


def _when_idle(contribution: Contribution, outlook: Outlook, unscheduled: UnscheduledPods) -> Contribution:
    """This is what is left when nothing else holds, so it claims little."""
    lead, autoscaler = outlook.lead, outlook.lead.pool.autoscaler
    assert autoscaler is not None
    if outlook.is_fresh:
        summary = say("No node has been asked for yet, but {why}.", why=lead.why)
        return replace(contribution, lead=summary, proposals=(_wait("wait a minute for the autoscaler"),))

    summary = say("No node is coming, though {why}, and it may grow.", why=lead.why)
    advice = Proposal(
        say("read the log of {autoscaler} for why it adds none", autoscaler=autoscaler.title),
        "platform",
        Idea.MEND_POOL,
        commands=(autoscaler.logs,) if autoscaler.logs else (),
        doubt=None if lead.is_sure else MAY_NOT_SUIT,
    )
    said = unscheduled.status.autoscaler
    quoted = (say("The autoscaler last said: {message}", message=quote(said.message)),) if said else ()
    evidence = contribution.evidence + quoted
    return replace(contribution, lead=summary, evidence=evidence, proposals=(advice,), root_cause=_root_cause(lead))


def _other_pools(outlook: Outlook) -> Iterator[Phrase]:
    """Those that the pod could have used too. Nobody wonders about the rest."""
    if outlook.lead.launch:
        return
    others: list[Verdict] = []
    for verdict in outlook.others:
        is_candidate = verdict.reason != PoolReason.INCOMPATIBLE and verdict.is_sure
        if is_candidate and all(verdict.why != earlier.why for earlier in (outlook.lead, *others)):
            others.append(verdict)
    for verdict in others[:_MOST_OTHER_POOLS]:
        is_unexplained = verdict.reason == PoolReason.IDLE and not verdict.trouble
        yield say("Also, {why}, yet it adds no node." if is_unexplained else "Also, {why}.", why=verdict.why)


def _wait(words: str) -> Proposal:
    return Proposal(say(words), idea=Idea.AWAIT_NODE)


def _from_events(unscheduled: UnscheduledPods) -> Contribution | None:
    said, snapshot = unscheduled.status.autoscaler, unscheduled.pending.snapshot
    if said is None:
        return None
    contribution = Contribution(evidence=(say(_EVIDENCE[said.state], message=quote(said.message)),), autoscaler=said)
    if said.state == "failed":
        return replace(contribution, root_cause=_NO_NODE_COMES)
    if said.state != "scaling-up":
        return contribution
    scale_ups = AutoscalerEvents(snapshot.events_of_pod(unscheduled.pending.pod), snapshot).scale_ups
    since = min(scale_up.first for scale_up in scale_ups)
    if unscheduled.finder.pools.now - since < JOINS_WITHIN:
        words, fix = "The autoscaler asked for a node for it {time} ago.", _wait("wait for the new node")
    else:
        words = "The autoscaler first asked for a node for it {time} ago, and none has come."
        fix = Proposal(say("find out why the new node has not joined"), "platform", Idea.MEND_POOL)
        contribution = replace(contribution, root_cause=_NO_NODE_COMES)
    return replace(contribution, lead=say(words, time=Since(since)), proposals=(fix,), scaling_since=since)

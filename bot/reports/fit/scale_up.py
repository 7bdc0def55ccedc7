"""Plays the autoscalers for `fit`: whether the cluster grows, by how many nodes, and why by no more."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.fixes.node_supply import NodeSupply, Sources, may_use_new_node
from bot.model.findings import PoolReason
from bot.model.nodes import POOL_LABELS
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase, say
from bot.model.workloads import Workload
from bot.pools.all_pools import Pools
from bot.pools.conflicts import Demands
from bot.pools.outlook import Outlook
from bot.reports.fit.verdicts import PoolNodes
from bot.scheduling.changes import AddNodes
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.overlay import Overlay
from bot.scheduling.replay import Replay
from bot.simulation.rollout import Stalls

MOST_NEW_NODES = 1_000
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")


class NoGrowth(NamedTuple):
    """Why no pool would add a node."""

    why: Phrase | None = None  # a clause. None where no node would help
    outlook: Outlook | None = None  # where a pool's rules, limits or health are the reason


class SimulatedAutoscalers:
    def __init__(self, pools: Pools) -> None:
        self.supply = NodeSupply(pools, templates=None)
        self._pools = pools
        self._passed_over: set[Pod] = set()
        self._nodes_in_use: dict[Workload, NodeSet] = {}

    def make_room_for_any(self, stalls: Sequence[Stalls]) -> bool:
        """Pods that no pool would serve before are asked about again only once no other can be helped."""
        return any(map(self.make_room, sorted(stalls, key=lambda stall: stall.pod in self._passed_over)))

    def make_room(self, stall: Stalls) -> bool:
        if addition := self._next_node(stall):
            stall.controller.simulation.apply(addition)
        else:
            self._passed_over.add(stall.pod)
        return addition is not None

    def pools_in(self, state: Overlay) -> Pools:
        """With the added nodes counted against their limits, and with any recent failure taken to hold.

        A node that is on its way was asked for by other pods, and counts against the limit already.
        """
        pools = []
        for pool in self._pools.autoscaled:
            troubles = filter(None, (pool.trouble, *pool.failures, *(launch.trouble for launch in pool.launches)))
            grown = self.supply.grown(pool, state)
            pools.append(replace(grown, trouble=next(troubles, None), launches=(), arriving={}))
        return self._pools.forecast(pools, state)

    def why_no_node(self, stall: Stalls) -> NoGrowth:
        pod, state = stall.pod, stall.controller.simulation.state
        if stall.refusal or not may_use_new_node(pod, state) or self._next_node(stall):
            return NoGrowth()
        if len(state.added_nodes) >= MOST_NEW_NODES:
            return NoGrowth(say("the simulation stops at {most} new nodes", most=MOST_NEW_NODES))
        replay = Replay(pod, state)
        is_up_to_pod = any(blocker.blocks_every_node for blocker in replay.blockers)
        if replay.fits or is_up_to_pod or Demands(replay).rule_out_new_nodes:
            return NoGrowth()
        if not self._pools.autoscaled:
            return NoGrowth(next(iter(self._pools.unread.values()), say("no autoscaler's pool is in view")))
        if pod.spec.resource_claims:
            return NoGrowth(say("pools do not list the devices of their nodes"))

        outlook = Outlook(replay, self.pools_in(state), self._in_use(stall))
        lead = outlook.lead
        # A pool that may suit the pod says more than one that does not.
        for verdict in [lead] if lead.reason.is_meant_for_pod else outlook.verdicts:
            if verdict.reason == PoolReason.IDLE and not verdict.trouble:
                return NoGrowth(self.supply.refusals[verdict.pool.id])
        return NoGrowth(lead.why, outlook)

    def _next_node(self, stall: Stalls) -> AddNodes | None:
        pod, state = stall.pod, stall.controller.simulation.state
        if stall.refusal or not may_use_new_node(pod, state) or len(state.added_nodes) >= MOST_NEW_NODES:
            return None
        waiting = list(stall.controller.simulation.pending)
        node = self.supply.next_node(pod, state, Sources(autoscalers=True), in_use=self._in_use(stall), waiting=waiting)
        return AddNodes(node.template) if node else None

    def _in_use(self, stall: Stalls) -> NodeSet:
        desired = stall.controller.desired
        if desired.workload not in self._nodes_in_use:
            self._nodes_in_use[desired.workload] = union(self._pools.state.named(pod.node) for pod in desired.existing)
        return self._nodes_in_use[desired.workload]


def may_autoscale(snapshot: Snapshot) -> bool:
    """Whether the cluster shows signs of an autoscaler, or of node pools that usually have one."""
    if snapshot.has_autoscaled_pools:
        return True
    for node in snapshot.nodes:
        if any(key in POOL_LABELS or key.startswith("karpenter.sh/") for key in node.labels):
            return True
    owners = {shape.owner.name for shape in snapshot.members if shape.owner}
    return any(autoscaler in owner for owner in owners for autoscaler in _AUTOSCALERS)


def new_nodes(autoscalers: SimulatedAutoscalers | None, state: Overlay, among: Iterable[int | None]) -> list[PoolNodes]:
    """Those of these nodes that were added, by pool."""
    if autoscalers is None:
        return []
    by_pool = []
    for addition in autoscalers.supply.additions(state, sorted(state.added_nodes.keys() & set(among))):
        pool = addition.autoscaled
        assert pool is not None
        like, where = addition.words()
        by_pool.append(PoolNodes(pool.id, pool.title, addition.total, pool.is_described, like=like, where=where))
    return by_pool

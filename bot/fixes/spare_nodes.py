"""Gives an evacuation a new node whenever a pod finds none. The sum is what to add first, or what would be added."""

from collections.abc import Hashable, Iterator

from bot.fixes.new_nodes import Addition
from bot.fixes.node_supply import NodeSupply, Sources, anywhere, may_use_new_node
from bot.fixes.node_templates import NodeTemplates, matches_any
from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.workloads import Workload
from bot.pools.all_pools import Pools
from bot.scheduling.changes import AddNodes
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.replay import Replay
from bot.simulation.cluster import Simulation
from bot.simulation.evacuation import Evacuation, Moves, Outage
from bot.simulation.rivals import Rivals

_MOST_NODES = 5000


class SpareNodes:
    def __init__(self, pools: Pools, outage: Outage) -> None:
        self.supply = NodeSupply(pools, NodeTemplates(pools.state, pools), outage)
        self._pools = pools
        self._outage = outage
        self._beyond_help: set[tuple[str, str]] = set()  # pods that no new node would take, wherever others go
        self._rivals = Rivals(pools.state)
        self._rivals_left: dict[NodeSet, list[Pod]] = {}  # in this evacuation, by the pool's nodes
        self._additions: list[Addition] = []
        self._served: dict[Hashable, set[Workload]] = {}  # by pool
        self.count = 0
        self.rivals_served: set[Pod] = set()
        self.has_too_many_rivals = False

    def from_autoscalers(self, pod: Pod, moves: Moves, simulation: Simulation) -> bool:
        return self._add(pod, moves, simulation, Sources(autoscalers=True))

    def from_anyone(self, pod: Pod, moves: Moves, simulation: Simulation) -> bool:
        """With limits that people raise, and with nodes that they add."""
        if (pod.namespace, pod.name) in self._beyond_help:
            return False
        has_added = self._add(pod, moves, simulation, anywhere(self._pools))
        if not has_added and pod.claim_names and _is_cut_off_from_volume(Replay(pod, simulation.state)):
            self._beyond_help.add((pod.namespace, pod.name))
        return has_added

    def take_stock(self, evacuation: Evacuation) -> None:
        """Of one that has run."""
        self._additions = self.supply.additions(evacuation.simulation.state, rivals=self.rivals_served)
        for addition in self._additions:
            served = (moves.workload for moves in evacuation.moves.values() if moves.nodes_after & addition.added)
            self._served.setdefault(addition.autoscaled or addition.peers, set()).update(served)

    def add_first(self, evacuation: Evacuation) -> None:
        """All that has been found so far, to an evacuation that has yet to run."""
        self._rivals_left.clear()
        for addition in self._additions:
            for change in addition.changes:
                self._apply(change, addition.peers, evacuation.simulation)

    def steps(self) -> Iterator[tuple[Proposal, set[Workload]]]:
        """Each with the workloads that it is for."""
        for addition in self._additions:
            step = addition.step(self._pools.state, at_least=self.has_too_many_rivals)
            yield step, self._served[addition.autoscaled or addition.peers]

    @property
    def is_within_drain(self) -> bool:
        """Whether a node that people add would match the selector of the drain."""
        by_hand = [addition for addition in self._additions if not addition.autoscaled]
        return any(matches_any(template, self._outage.selectors) for each in by_hand for template in each.counts)

    def _add(self, pod: Pod, moves: Moves, simulation: Simulation, sources: Sources) -> bool:
        if self.count >= _MOST_NODES or not may_use_new_node(pod, simulation.state):
            return False
        node = self.supply.next_node(pod, simulation.state, sources, in_use=moves.nodes_before)
        if node:
            self.count += 1
            self._apply(AddNodes(node.template), node.peers, simulation)
        return node is not None

    def _apply(self, change: AddNodes, peers: NodeSet, simulation: Simulation) -> None:
        """Pods that are Pending already get to a new node first."""
        simulation.apply(change)
        rivals = self._rivals_left[peers] if peers in self._rivals_left else self._rivals.competing_for(peers, own=())
        self.has_too_many_rivals |= rivals is None
        waiting = [pod for pod in rivals or () if simulation.state.where(pod) is None]
        left = self._rivals_left[peers] = [pod for pod in waiting if not simulation.place(pod, may_preempt=False)]
        self.rivals_served |= set(waiting) - set(left)
        simulation.doubts.clear()  # they are about other workloads


def _is_cut_off_from_volume(replay: Replay) -> bool:
    """No node reaches its volume. So no pod is in its way there, though it may wait for one that it must run beside."""
    out_of_reach = union(blocker.nodes for blocker in replay.blockers if blocker.cause == Cause.VOLUME_ZONE)
    return out_of_reach == replay.state.all_nodes and not replay.pod.spec.required_affinity

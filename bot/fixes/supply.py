"""Gives a stalled rollout what it lacks, one piece at a time: quota, a cordoned node, or a new one.

Nothing is given before it is needed, so the sum is the least that does.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

import msgspec

from bot.fixes.drains import nodes_being_drained
from bot.fixes.node_supply import NodeSupply, Sources, may_use_new_node
from bot.fixes.node_templates import NodeTemplates
from bot.model.proposals import Command, Idea, Proposal, kubectl
from bot.model.quantity import MEMORY
from bot.model.text import Code, listing, say
from bot.scheduling.changes import AddNodes, Uncordon
from bot.scheduling.filters.node_unschedulable import Cordoned
from bot.scheduling.node_sets import union
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.cluster import Simulation
from bot.simulation.quota import SetQuota
from bot.simulation.rollout import Stalls

_KEPT_AS_HISTORY = ("count/replicasets.apps", "count/jobs.batch")
_HISTORY = say("That count allows for as many old ones as its history limit keeps, so that it does not stick again.")


class Cordons(Enum):
    """Which cordons may be lifted."""

    NONE = auto()
    IDLE = auto()
    EVEN_DRAINS = auto()


class Supply:
    def __init__(self, pending: PendingPods, templates: NodeTemplates, sources: Sources, cordons: Cordons) -> None:
        self._pending = pending
        self._nodes = NodeSupply(templates.pools, templates, stuck=pending.stuck)
        self._sources = sources
        self._draining = nodes_being_drained(pending)
        self._may_uncordon = 0 if cordons is Cordons.NONE else pending.index.cordoned & ~pending.index.down
        if cordons is Cordons.IDLE:
            self._may_uncordon &= ~self._draining
        self._limits: dict[tuple[str, str], SetQuota] = {}
        self._uncordons: list[Uncordon] = []
        self._grown: Simulation | None = None  # the last that was given a node
        self.given = 0

    def make_room(self, stall: Stalls) -> bool:
        simulation, pod = stall.controller.simulation, stall.pod
        if stall.refusal:
            helped = self._raise_quota(simulation, list(simulation.quota.raises_for(pod)))
        elif not may_use_new_node(pod, simulation.state):
            helped = False
        else:
            helped = self._uncordon(stall) or self._add_node(stall)
        if helped:
            self.given += 1
        return helped

    def steps(self, *, at_least: bool = False) -> Iterator[Proposal]:
        for change in self._limits.values():
            yield _quota_step(change)
        if self._uncordons:
            yield _uncordon_step(self._uncordons)
        if self._grown is None:
            return
        for addition in self._nodes.additions(self._grown.state, rivals=self._grown.rivals_placed):
            step = addition.step(self._pending.index, at_least=at_least)
            if self._uncordons and not addition.autoscaled:  # it takes fewer nodes, so it is another and milder idea
                step = step._replace(idea=Idea.ADD_THE_REST)
            yield step

    def _raise_quota(self, simulation: Simulation, raises: Sequence[SetQuota]) -> bool:
        for change in raises:
            key = change.quota.namespace, change.quota.name
            earlier = self._limits[key].limits if key in self._limits else {}
            self._limits[key] = SetQuota(change.quota, {**earlier, **change.limits})
        simulation.apply(*raises)
        return bool(raises)

    def _uncordon(self, stall: Stalls) -> bool:
        simulation = stall.controller.simulation
        state = simulation.state
        nodes = self._may_uncordon & state.cordoned
        if not nodes:
            return False
        blockers = Replay(stall.pod, state).blockers
        nodes &= union(blocker.nodes for blocker in blockers if isinstance(blocker, Cordoned))
        nodes &= ~union(blocker.nodes for blocker in blockers if not isinstance(blocker, Cordoned))
        if not nodes:
            return False
        at = state.roomiest(MEMORY, nodes & ~self._draining or nodes)
        self._uncordons.append(Uncordon(state.nodes[at], at))
        simulation.apply(self._uncordons[-1])
        return True

    def _add_node(self, stall: Stalls) -> bool:
        simulation = stall.controller.simulation
        node = self._nodes.next_node(stall.pod, simulation.state, self._sources, in_use=self._pending.nodes_in_use)
        if node:
            simulation.apply(AddNodes(node.template))
            self._grown = simulation
        return node is not None


def _uncordon_step(uncordons: Sequence[Uncordon]) -> Proposal:
    names = sorted(uncordon.node.name for uncordon in uncordons)
    return Proposal(
        say("uncordon {nodes}", nodes=listing(names)),
        "platform",
        Idea.UNCORDON,
        changes=tuple(uncordons),
        costs=(say("Ask first: someone cordoned {nodes} for a reason.", nodes="it" if len(names) == 1 else "them"),),
        commands=(Command(("kubectl", "uncordon", *names)),),
    )


def _quota_step(change: SetQuota) -> Proposal:
    quota, limits = change.quota, change.limits
    figures = [say("{limit} {line}", limit=limit, line=Code(line)) for line, limit in limits.items()]
    patch = msgspec.json.encode({"spec": {"hard": limits}}).decode()
    return Proposal(
        say("raise the quota {name} to {figures}", name=Code(quota.name), figures=listing(figures, len(figures))),
        "platform",
        Idea.RAISE_QUOTA,
        changes=(change,),
        costs=(_HISTORY,) if not limits.keys().isdisjoint(_KEPT_AS_HISTORY) else (),
        commands=(kubectl(quota.namespace, "patch", f"resourcequota/{quota.name}", "-p", patch),),
        target=quota,
    )

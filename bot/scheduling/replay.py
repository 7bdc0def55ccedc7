"""Runs every rule on every node, keeps every blocker, and ranks the nodes by how near they are to fitting."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from bot.model.causes import Cause
from bot.model.findings import Tally
from bot.model.pods import Pod
from bot.model.quantity import MEMORY
from bot.model.text import Code, say
from bot.scheduling.blocker import Blocker, Unchecked, Weight
from bot.scheduling.filters import FILTERS
from bot.scheduling.state import NodeSet, SchedulerState, first, union


@dataclass(frozen=True)
class NodesWithSameBlockers:
    """Nodes that have just the same blockers."""

    nodes: NodeSet
    blockers: tuple[Blocker, ...]
    weight: int

    def best(self, state: SchedulerState) -> int:
        among = self.nodes
        for blocker in self.blockers:
            among = blocker.nearest(state, among)
        return state.roomiest(MEMORY, among) if among & (among - 1) else first(among)

    def headline(self, state: SchedulerState) -> Blocker:
        at = self.best(state)
        return max(self.blockers, key=lambda blocker: (blocker.weight, blocker.severity(state, at)))


class Replay:
    def __init__(self, pod: Pod, state: SchedulerState) -> None:
        self.state = state
        self.by_filter: list[list[Blocker]] = []
        self.unchecked: list[Unchecked] = []
        for rule in FILTERS:
            found = []
            for each in rule(pod, state):
                if isinstance(each, Unchecked):
                    self.unchecked.append(each)
                else:
                    found.append(each)
            if found:
                self.by_filter.append(found)
        if pod.spec.has_other_scheduler:
            self.unchecked.append(
                Unchecked(say("the rules of the scheduler {name}", name=Code(pod.spec.scheduler_name)), (Cause.GANG,))
            )
        if pod.spec.workload_ref or pod.spec.scheduling_group:
            self.unchecked.append(Unchecked(say("whether the rest of its gang fits"), (Cause.GANG,)))
        self.blockers = [blocker for found in self.by_filter for blocker in found]
        self.fits = state.all_nodes & ~union(blocker.nodes for blocker in self.blockers)

    @property
    def provable(self) -> bool:
        return not any(each.bars_proof for each in self.unchecked)

    def on(self, at: int) -> list[Blocker]:
        return [blocker for blocker in self.blockers if blocker.nodes >> at & 1]

    def tally(self) -> Tally:
        """Each node counts for its first failing rule only, as in the scheduler's message."""
        counts: Counter[Cause] = Counter()
        left = self.state.all_nodes
        for found in self.by_filter:
            reached = left
            for blocker in found:
                counts[blocker.cause] += (
                    blocker.nodes & (reached if blocker.counts_beside_others else left)
                ).bit_count()
                left &= ~blocker.nodes
        return Tally(len(self.state.nodes), self.fits.bit_count(), dict(+counts))

    @cached_property
    def groups(self) -> list[NodesWithSameBlockers]:
        """Nearest to fitting first; among equals, the larger group."""
        parts: list[tuple[NodeSet, tuple[Blocker, ...]]] = [(self.state.all_nodes, ())]
        for blocker in self.blockers:
            halves = (
                ((nodes & blocker.nodes, (*found, blocker)), (nodes & ~blocker.nodes, found)) for nodes, found in parts
            )
            parts = [half for pair in halves for half in pair if half[0]]
        rule_of = {blocker: i for i, found in enumerate(self.by_filter) for blocker in found}
        groups = [NodesWithSameBlockers(nodes, found, _distance(found, rule_of)) for nodes, found in parts if nodes]
        return sorted(groups, key=lambda group: (group.weight, -group.nodes.bit_count(), first(group.nodes)))

    def pool(self, group: NodesWithSameBlockers, blocker: Blocker) -> NodeSet:
        """The nodes that are as good as this group but for the blocker's rule."""
        own = next(found for found in self.by_filter if blocker in found)
        others = (
            each
            for each in self.blockers
            if each not in group.blockers
            and (each not in own or not each.counts_beside_others or each.weight >= Weight.NOT_MEANT)
        )
        return self.state.all_nodes & ~union(each.nodes for each in others)


def _distance(blockers: tuple[Blocker, ...], rule_of: dict[Blocker, int]) -> int:
    """A rule counts once, at its worst: a full node usually lacks CPU and memory both, and is no further for that."""
    worst: dict[int, int] = {}
    for blocker in blockers:
        worst[rule_of[blocker]] = max(worst.get(rule_of[blocker], 0), blocker.weight)
    return sum(worst.values()) + len(blockers) - len(worst)

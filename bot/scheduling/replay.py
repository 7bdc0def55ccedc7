"""Runs every filter on every node, keeps every blocker, and ranks the nodes by how near they are to fitting."""

from collections import Counter
from copy import copy
from dataclasses import dataclass
from functools import cached_property

from bot.model.causes import Cause
from bot.model.findings import Tally
from bot.model.pods import Pod
from bot.model.quantity import MEMORY
from bot.scheduling.blocker import Aborted, Blocker, Unchecked, Weight
from bot.scheduling.filters import FILTERS
from bot.scheduling.node_sets import NodeSet, first, union
from bot.scheduling.state import SchedulerState


@dataclass(frozen=True)
class NodesWithSameBlockers:
    nodes: NodeSet
    blockers: tuple[Blocker, ...]
    weight: int
    is_other_pool: bool = False

    @property
    def is_intended(self) -> bool:
        """Whether the pod was meant for these nodes, and some change to them or to it could let it in."""
        if self.is_other_pool:
            return False
        return not any(blocker.unintended_node or blocker.blocks_every_node for blocker in self.blockers)

    def best(self, state: SchedulerState) -> int:
        """The position of the node that is nearest to fitting."""
        among = self.nodes
        for blocker in self.blockers:
            among = blocker.nearest(state, among)
        if among.bit_count() == 1:
            return first(among)
        return state.roomiest(MEMORY, among)

    def headline(self, state: SchedulerState) -> Blocker:
        at = self.best(state)
        return max(self.blockers, key=lambda blocker: (blocker.weight, blocker.severity(state, at)))


class Replay:
    """For example, `Replay(pod, NodeIndex(snapshot)).fits` is the set of nodes that would take the pod now."""

    def __init__(self, pod: Pod, state: SchedulerState, other_pools: NodeSet = 0, *, leaving: NodeSet = 0) -> None:
        """`other_pools` are nodes that the pod was never meant for, though no blocker says so. They rank last.

        Those that it is `leaving` are not ranked at all, since nobody asks why it is not there.
        """
        self._ranked = state.all_nodes & ~leaving
        self.pod = pod
        self.state = state
        self._other_pools = other_pools
        self.blockers: list[Blocker] = []
        self.unchecked: list[Unchecked] = []
        self._by_filter: list[list[Blocker]] = []  # for the filters that found any, in the scheduler's order
        for check in FILTERS:
            blockers: list[Blocker] = []
            for result in check(pod, state):
                if isinstance(result, Unchecked):
                    self.unchecked.append(result)
                elif result.aborts_scheduling:
                    blockers.append(self._as_met(result, [*self.blockers, *blockers]))
                else:
                    blockers.append(result)
            if blockers:
                self._by_filter.append(blockers)
                self.blockers += blockers
        self.fits = state.all_nodes & ~union(blocker.nodes for blocker in self.blockers)

    def for_pod(self, pod: Pod) -> "Replay":
        """The same verdict, for a pod that the filters cannot tell from this one's."""
        if pod is self.pod:
            return self
        other = copy(self)
        other.pod = pod
        return other

    def _as_met(self, error: Blocker, earlier: list[Blocker]) -> Blocker:
        """The scheduler meets an error only on a node that nothing has ruled out before."""
        reached = error.nodes & ~union(blocker.nodes for blocker in earlier)
        return Aborted(self.state.all_nodes, error.cause, error, first(reached)) if reached else error

    def on(self, at: int) -> list[Blocker]:
        return [blocker for blocker in self.blockers if blocker.nodes >> at & 1]

    def tally(self) -> Tally:
        """Each node counts for its first failing filter only, as in the scheduler's message."""
        counts: Counter[Cause] = Counter()
        uncounted = self.state.all_nodes
        for blockers in self._by_filter:
            reached_filter = uncounted
            for blocker in blockers:
                among = reached_filter if blocker.counts_beside_others else uncounted
                counts[blocker.cause] += (blocker.nodes & among).bit_count()
                uncounted &= ~blocker.nodes
        nonzero = {cause: count for cause, count in counts.items() if count}
        return Tally(len(self.state.nodes), self.fits.bit_count(), nonzero)

    @cached_property
    def groups(self) -> list[NodesWithSameBlockers]:
        """Nearest to fitting first; among equals, the larger group."""
        groups = []
        for nodes, blockers in self._split():
            weight = self._weigh(blockers)
            if own := nodes & ~self._other_pools:
                groups.append(NodesWithSameBlockers(own, blockers, weight))
            if others := nodes & self._other_pools:
                groups.append(NodesWithSameBlockers(others, blockers, weight + Weight.OTHER_POOL, is_other_pool=True))
        return sorted(groups, key=lambda group: (group.weight, -group.nodes.bit_count(), first(group.nodes)))

    def _split(self) -> list[tuple[NodeSet, tuple[Blocker, ...]]]:
        """Each blocker splits every set of nodes in two: those that it blocks, and the rest."""
        parts: list[tuple[NodeSet, tuple[Blocker, ...]]] = [(self._ranked, ())] if self._ranked else []
        for blocker in self.blockers:
            halves = []
            for nodes, blockers in parts:
                if blocked := nodes & blocker.nodes:
                    halves.append((blocked, (*blockers, blocker)))
                if rest := nodes & ~blocker.nodes:
                    halves.append((rest, blockers))
            parts = halves
        return parts

    def _weigh(self, blockers: tuple[Blocker, ...]) -> int:
        """A filter counts once, at its worst: a full node usually lacks both CPU and memory, and is no worse for it.

        Its other blockers only break ties.
        """
        total = 0
        for of_filter in self._by_filter:
            weights = [blocker.weight for blocker in blockers if blocker in of_filter]
            if weights:
                total += max(weights) + len(weights) - 1
        return total

    def candidates(self, group: NodesWithSameBlockers, blocker: Blocker) -> NodeSet:
        """The nodes that are as good as this group but for the blocker's filter."""
        of_filter = next(blockers for blockers in self._by_filter if blocker in blockers)
        nodes = self._ranked
        for other in self.blockers:
            # A node that is short of another resource, or of this one in another way, is part of the same story.
            is_like_shortage = other in of_filter and other.counts_beside_others and not other.unintended_node
            if other not in group.blockers and not is_like_shortage:
                nodes &= ~other.nodes
        return nodes

"""A set of nodes is an integer with one bit for each position in a SchedulerState's `nodes`.

A filter thus judges thousands of nodes in a few operations, and no question costs nodes × pods.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from itertools import accumulate
from operator import or_

NodeSet = int


def positions(nodes: NodeSet) -> Iterator[int]:
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


def first(nodes: NodeSet) -> int:
    return (nodes & -nodes).bit_length() - 1


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


class SortedAmounts:
    """Nodes in order of some amount, so that "all nodes with less than x" is one look-up."""

    def __init__(self, amounts: list[int]) -> None:
        self.amounts = amounts
        self._totals: dict[NodeSet, int] = {}

    @cached_property
    def _order(self) -> list[int]:
        """Among equals, the first by name comes last, and so is the top."""
        return sorted(range(len(self.amounts) - 1, -1, -1), key=self.amounts.__getitem__)

    @cached_property
    def _below(self) -> list[NodeSet]:
        """For each count from zero up, that many nodes from the bottom."""
        return list(accumulate((1 << at for at in self._order), or_, initial=0))

    def below(self, amount: int) -> NodeSet:
        return self._below[bisect_left(self._order, amount, key=self.amounts.__getitem__)]

    def top(self, among: NodeSet) -> int:
        """The position of the node with the most, which is the last that the nodes from the bottom need to take in."""
        needed = bisect_left(self._below, True, key=lambda below: below & among == among)
        return self._order[needed - 1]

    def total(self, among: NodeSet) -> int:
        if among not in self._totals:
            self._totals[among] = sum(max(0, self.amounts[at]) for at in positions(among))
        return self._totals[among]

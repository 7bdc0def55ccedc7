"""Nodes' figures as a list for each resource, because a mapping for each of 5,000 nodes is much slower."""

from collections.abc import Iterable, Sequence
from operator import sub

from bot.model.nodes import Node
from bot.model.pods import Totals
from bot.model.quantity import Amounts
from bot.model.snapshot import Snapshot

_NO_PODS = Totals()


class NodeColumns:
    """A node is known by its position in `nodes`, which is also its position in each list."""

    def __init__(self, snapshot: Snapshot, nodes: Iterable[Node]) -> None:
        self.nodes = list(nodes)
        totals = [snapshot.totals.get(node.metadata.name, _NO_PODS) for node in self.nodes]
        self._sources: dict[str, Sequence[Amounts]] = {
            "allocatable": [node.allocatable for node in self.nodes],
            "requested": [each.requests for each in totals],
            "limits": [each.limits for each in totals],
        }
        self._columns: dict[tuple[str, str], list[int]] = {}

    @property
    def resources(self) -> list[str]:
        """In the order in which the nodes list them."""
        spellings = dict.fromkeys(map(tuple, self._sources["allocatable"]))
        return list(dict.fromkeys(resource for spelling in spellings for resource in spelling))

    def allocatable(self, resource: str) -> list[int]:
        return self._column("allocatable", resource)

    def requested(self, resource: str) -> list[int]:
        return self._column("requested", resource)

    def limits(self, resource: str) -> list[int]:
        return self._column("limits", resource)

    def free(self, resource: str) -> list[int]:
        """An overcommitted node has nothing free, and takes nothing away from the others."""
        if ("free", resource) not in self._columns:
            left = map(sub, self.allocatable(resource), self.requested(resource))
            self._columns["free", resource] = [amount if amount > 0 else 0 for amount in left]
        return self._columns["free", resource]

    def _column(self, figure: str, resource: str) -> list[int]:
        if (figure, resource) not in self._columns:
            self._columns[figure, resource] = [amounts.get(resource, 0) for amounts in self._sources[figure]]
        return self._columns[figure, resource]

"""Pools that have lately lost nodes, and have not got them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from bot.model import kinds
from bot.model.nodes import Node
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Phrase, say
from bot.scheduling.index import NodeIndex

ONE_LOSS = timedelta(hours=1)  # nodes that go within this time of the last one count as lost with it
_SAME_BATCH = timedelta(minutes=2)


@dataclass(frozen=True, eq=False)
class Loss:
    pool: str  # empty for nodes that had no pool label
    nodes: Sequence[Node]  # as they were
    count: int  # less those that have joined since
    left: int
    at: datetime
    snapshot: Snapshot

    @property
    def headline(self) -> Phrase:
        owner = say("the pool {name}" if self.pool else "the cluster", name=self.pool)
        if not self.pool:
            return say("{owner} lost {nodes}", owner=owner, nodes=Count(self.count, "node"))
        if self.left:
            words = "{owner} lost {count} of its {total} nodes"
        else:
            words = "{owner} lost its only node" if self.count == 1 else "{owner} lost all {count} nodes"
        return say(words, owner=owner, count=self.count, total=self.count + self.left)

    @cached_property
    def as_cluster(self) -> NodeIndex:
        """Just the lost nodes, with no pod on them."""
        objects = {**self.snapshot.objects, kinds.NODE: {("", node.name): node for node in self.nodes}}
        empty = replace(self.snapshot, objects=objects, by_node={}, totals={}, tagged={}, pending={}, derived={})
        return NodeIndex(empty)


def find_losses(snapshot: Snapshot) -> list[Loss]:
    """The latest first."""
    if not snapshot.gone_nodes or not snapshot.knows(kinds.NODE):
        return []
    return sorted(_losses(snapshot), key=lambda loss: loss.at, reverse=True)


def _losses(snapshot: Snapshot) -> Iterator[Loss]:
    departures: dict[str, list[tuple[datetime, Node]]] = {}
    for gone in snapshot.gone_nodes.values():
        node = gone.as_node()
        departures.setdefault(node.pool_name, []).append((gone.at, node))
    present: dict[str, list[Node]] = {}
    for node in snapshot.nodes:
        present.setdefault(node.pool_name, []).append(node)

    for pool, went in departures.items():
        last = max(at for at, _ in went)
        together = [(at, node) for at, node in went if last - at <= ONE_LOSS]
        first = min(at for at, _ in together)
        nodes = [node for _, node in together if snapshot.node(node.name) is None]
        came_back = {node.name for _, node in together}
        left = present.get(pool, [])
        # An upgrade adds each new node before it removes the old one.
        births = [node.metadata.creation_timestamp for _, node in together]
        youngest = max((birth + _SAME_BATCH for birth in births if birth), default=first)
        since = min(first, max(first - ONE_LOSS, youngest))
        joined = [node for node in left if node.name not in came_back and _joined_after(node, since)]
        if len(nodes) > len(joined):
            yield Loss(pool, nodes, count=len(nodes) - len(joined), left=len(left), at=last, snapshot=snapshot)


def _joined_after(node: Node, moment: datetime) -> bool:
    created = node.metadata.creation_timestamp
    return created is not None and created > moment

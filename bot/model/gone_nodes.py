"""Nodes that have left the cluster. The API server keeps no trace of them, so the bot does, for a week."""

from datetime import datetime, timedelta

from msgspec import Struct

from bot.model.meta import Labels, Meta
from bot.model.nodes import Node, NodeSpec, NodeStatus
from bot.model.quantity import Quantity
from bot.model.taints import Taint

REMEMBERED_FOR = timedelta(days=7)


class GoneNode(Struct, frozen=True, omit_defaults=True):
    """What decided which pods it could take. Stored as JSON."""

    name: str
    at: datetime
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    allocatable: dict[str, Quantity] = {}
    created: datetime | None = None

    @classmethod
    def of(cls, node: Node, at: datetime) -> "GoneNode":
        """Without what its last minutes did to it."""
        taints = tuple(taint for taint in node.spec.taints if not taint.is_transient)
        allocatable = node.status.allocatable or node.status.capacity
        return cls(
            node.name,
            at,
            labels=node.labels,
            taints=taints,
            allocatable=allocatable,
            created=node.metadata.creation_timestamp,
        )

    def as_node(self) -> Node:
        return Node(
            Meta(self.name, labels=self.labels, creation_timestamp=self.created),
            spec=NodeSpec(taints=self.taints),
            status=NodeStatus(allocatable=self.allocatable),
        )

"""What a fresh node would be like."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from bot.model.meta import Condition
from bot.model.nodes import HOSTNAME, ZONE, Node, NodeSpec, NodeStatus
from bot.model.pods import Pod

_STATE_TAINTS = "node.kubernetes.io/"  # those that mirror a cordon, pressure or an outage
_READY = (Condition("Ready", "True"),)


@dataclass(frozen=True, eq=False)
class NodeTemplate:
    model: Node
    at: int  # the model's position
    daemon_pods: tuple[Pod, ...]
    zone: str = ""  # if it is not the model's
    put_back: Mapping[str, str] = field(default_factory=dict)  # labels that the same fix gives the model

    @property
    def changed_labels(self) -> Mapping[str, str]:
        """Storage drivers, and older releases, repeat the zone under keys of their own."""
        old_zone = self.model.labels.get(ZONE)
        if not self.zone:
            return self.put_back
        repeated = {key: self.zone for key, value in self.model.labels.items() if value == old_zone}
        return {**self.put_back, **repeated, ZONE: self.zone}

    def node(self, name: str) -> Node:
        model = self.model
        # Local storage drivers label a node with its own name, under keys of their own.
        own_names = (model.name, model.labels.get(HOSTNAME))
        renamed = {key: name for key, value in model.labels.items() if value in own_names}
        labels = {**model.labels, **renamed, HOSTNAME: name, **self.changed_labels}
        taints = tuple(taint for taint in model.spec.taints if not taint.key.startswith(_STATE_TAINTS))
        status = NodeStatus(model.status.capacity, model.status.allocatable, _READY)
        return Node(replace(model.metadata, name=name, labels=labels), NodeSpec(taints=taints), status)

"""Nodes, and what metrics-server reports of them."""

from msgspec import field

from bot.model.meta import Condition, Object, Record, condition
from bot.model.quantity import Quantity, add_to, parse_all
from bot.model.taints import CONTROL_PLANE, Taint

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_ROLE = "node-role.kubernetes.io/"


class NodeSpec(Record):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeInfo(Record):
    architecture: str = ""
    operating_system: str = ""
    os_image: str = ""
    kernel_version: str = ""
    kubelet_version: str = ""
    container_runtime_version: str = ""


class Address(Record):
    type: str = ""
    address: str = ""


class NodeStatus(Record):
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[Address, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class Node(Object):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)
    capacity: dict[str, int] = {}
    allocatable: dict[str, int] = {}

    def __post_init__(self) -> None:
        self.capacity = parse_all(self.status.capacity)
        self.allocatable = parse_all(self.status.allocatable or self.status.capacity)

    @property
    def ready(self) -> bool:
        found = condition(self.status.conditions, "Ready")
        return found is not None and found.status == "True"

    @property
    def down(self) -> bool:
        """Known to be not ready, which is more than not being known to be ready."""
        found = condition(self.status.conditions, "Ready")
        return found is not None and found.status != "True"

    @property
    def pressures(self) -> list[str]:
        return [
            each.type
            for each in self.status.conditions
            if each.status == "True" and (each.type.endswith("Pressure") or each.type == "NetworkUnavailable")
        ]

    @property
    def roles(self) -> list[str]:
        named = {key.removeprefix(_ROLE) for key in self.labels if key.startswith(_ROLE)}
        return sorted((named | {self.labels.get("kubernetes.io/role", "")}) - {""})

    @property
    def is_control_plane(self) -> bool:
        return any(_ROLE + role in CONTROL_PLANE for role in self.roles) or any(
            each.key in CONTROL_PLANE for each in self.spec.taints
        )

    @property
    def marks(self) -> list[str]:
        """Why an ordinary pod cannot use this node; empty if it can."""
        states = {
            "not ready": self.down,
            "cordoned": self.spec.unschedulable,
            "tainted": any(each.repels and each.cause in ("taint", "node-pressure") for each in self.spec.taints),
        }
        marks = [mark for mark, holds in states.items() if holds]
        return marks or ["tainted"] * any(each.repels for each in self.spec.taints)


class ContainerUsage(Record):
    name: str = ""
    usage: dict[str, Quantity] = {}


class Metrics(Object):
    """NodeMetrics, which has `usage`, or PodMetrics, which has `containers`."""

    usage: dict[str, Quantity] = {}
    containers: tuple[ContainerUsage, ...] = ()
    used: dict[str, int] = {}

    def __post_init__(self) -> None:
        self.used = parse_all(self.usage)
        for container in self.containers:
            add_to(self.used, parse_all(container.usage))
        self.metadata.labels = {}  # a copy of the pod's

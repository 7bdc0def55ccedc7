"""Nodes, and what metrics-server reports of them."""

from msgspec import field

from bot.model.causes import Cause
from bot.model.meta import Condition, Object, Record, condition
from bot.model.quantity import Quantity, parse_all
from bot.model.taints import CONTROL_PLANE, Taint

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
# The labels by which autoscalers and managed clusters name a node's pool.
POOL_LABELS = (
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
)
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


class NodeAddress(Record):
    type: str = ""
    address: str = ""


class NodeStatus(Record):
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class Node(Object):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)
    # The rest is worked out once, since reports read it for every node.
    capacity: dict[str, int] = {}
    allocatable: dict[str, int] = {}
    ready: bool = False
    down: bool = False  # known to be not ready, which is more than not being known to be ready
    pressures: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    is_control_plane: bool = False
    marks: tuple[str, ...] = ()  # why an ordinary pod cannot use it

    def __post_init__(self) -> None:
        status, taints = self.status, self.spec.taints
        self.capacity, self.allocatable = parse_all(status.capacity), parse_all(status.allocatable or status.capacity)
        readiness = condition(status.conditions, "Ready")
        self.ready = readiness is not None and readiness.status == "True"
        self.down = readiness is not None and not self.ready
        raised = (each.type for each in status.conditions if each.status == "True")
        self.pressures = tuple(name for name in raised if name.endswith("Pressure") or name == "NetworkUnavailable")
        named = {key.removeprefix(_ROLE) for key in self.labels if key.startswith(_ROLE)}
        self.roles = tuple(sorted((named | {self.labels.get("kubernetes.io/role", "")}) - {""}))
        keys = {_ROLE + role for role in self.roles} | {each.key for each in taints}
        self.is_control_plane = not keys.isdisjoint(CONTROL_PLANE)
        # The taints that only mirror a state which is marked already earn no mark of their own.
        mirrored = {Cause.NODE_NOT_READY: self.down, Cause.CORDONED: self.spec.unschedulable}
        tainted = any(each.repels and not mirrored.get(each.cause) for each in taints)
        states = {"not ready": self.down, "cordoned": self.spec.unschedulable, "tainted": tainted}
        self.marks = tuple(mark for mark, holds in states.items() if holds)

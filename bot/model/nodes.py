"""Nodes, and the labels that every cluster gives them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import field

from bot.model.causes import Cause
from bot.model.hardware import INSTANCE_TYPE, hardware_class
from bot.model.meta import Condition, Object, Record, condition
from bot.model.quantity import Quantity, parse_all
from bot.model.taints import CONTROL_PLANE, Taint

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
OS = "kubernetes.io/os"
OS_LABELS = (OS, "beta.kubernetes.io/os")
ARCHITECTURE_LABELS = ("kubernetes.io/arch", "beta.kubernetes.io/arch")
# The labels by which autoscalers and managed clusters name a node's pool.
NODE_POOL = "karpenter.sh/nodepool"
EKS_GROUP = "eks.amazonaws.com/nodegroup"
GKE_POOL = "cloud.google.com/gke-nodepool"
AKS_POOL = "kubernetes.azure.com/agentpool"
POOL_LABELS = (
    NODE_POOL,
    "karpenter.sh/provisioner-name",
    EKS_GROUP,
    GKE_POOL,
    AKS_POOL,
    "doks.digitalocean.com/node-pool",
)
# With those by which people name a pool that they run themselves.
ALL_POOL_LABELS = (
    *POOL_LABELS,
    "alpha.eksctl.io/nodegroup-name",
    "kops.k8s.io/instancegroup",
    "pool",
    "nodepool",
    "node-pool",
    "nodegroup",
    "node-group",
)
_SPOT_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "node.kubernetes.io/lifecycle": "spot",
}
_ROLE = "node-role.kubernetes.io/"
# Labels that newer nodes no longer have, and the ones that took their place.
RETIRED_LABELS = {
    f"{_ROLE}master": f"{_ROLE}control-plane",
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/arch": ARCHITECTURE_LABELS[0],
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}


class Serverless(NamedTuple):
    """A kind of node that is no machine of the cluster's own. It runs no daemons, and nobody can add one."""

    key: str
    value: str
    title: str
    is_for_one_pod: bool = False


FARGATE = Serverless("eks.amazonaws.com/compute-type", "fargate", "Fargate", is_for_one_pod=True)
SERVERLESS = (FARGATE, Serverless("type", "virtual-kubelet", "virtual"))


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


class AttachedVolume(Record):
    name: str = ""  # kubernetes.io/csi/DRIVER^HANDLE


class NodeStatus(Record):
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)
    volumes_attached: tuple[AttachedVolume, ...] = ()


class PoolLabel(NamedTuple):
    key: str
    name: str


class Machine(NamedTuple):
    """As the inventory of nodes lists it."""

    hardware: str = ""
    architecture: str = ""


_shared_machine = lru_cache(maxsize=256)(Machine)


@lru_cache(maxsize=256)
def _shared_amounts(quantities: tuple[tuple[str, Quantity], ...]) -> dict[str, int]:
    """Thousands of nodes come in a few sizes."""
    return parse_all(dict(quantities))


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
    pool: PoolLabel | None = None
    machine: Machine = Machine()

    def __post_init__(self) -> None:
        self.capacity = _shared_amounts(tuple(self.status.capacity.items()))
        self.allocatable = _shared_amounts(tuple((self.status.allocatable or self.status.capacity).items()))
        readiness = condition(self.status.conditions, "Ready")
        self.ready = readiness is not None and readiness.status == "True"
        self.down = readiness is not None and not self.ready
        self.pressures = tuple(self._pressures())
        self.roles = self._roles()
        role_keys = [_ROLE + role for role in self.roles] + [taint.key for taint in self.spec.taints]
        self.is_control_plane = any(key in CONTROL_PLANE for key in role_keys)
        self.marks = tuple(self._marks())
        self.pool = self._pool()
        self.machine = self._machine()

    def _machine(self) -> Machine:
        info = self.status.node_info
        architecture = info.architecture or self.architecture or "unknown"
        hardware = hardware_class(self.labels, kernel=info.kernel_version, operating_system=info.os_image)
        return _shared_machine(hardware or architecture, architecture)

    def _pool(self) -> PoolLabel | None:
        for key in ALL_POOL_LABELS:
            if name := self.labels.get(key):
                return PoolLabel(key, name)
        return None

    @property
    def pool_name(self) -> str:
        return self.pool.name if self.pool else ""

    @property
    def serverless(self) -> Serverless | None:
        return next((kind for kind in SERVERLESS if self.labels.get(kind.key) == kind.value), None)

    @property
    def operating_system(self) -> str:
        return self.labels.get(OS) or self.status.node_info.operating_system

    @property
    def architecture(self) -> str:
        return self.labels.get(ARCHITECTURE_LABELS[0]) or self.status.node_info.architecture

    @property
    def is_unreachable(self) -> bool:
        """Its kubelet has gone silent, so a pod that is deleted there stays Terminating."""
        readiness = condition(self.status.conditions, "Ready")
        return readiness is not None and readiness.status == "Unknown"

    def is_older_than(self, minor: int) -> bool:
        """Whether its kubelet is known to be of a release before 1.`minor`."""
        version = re.match(r"v?1\.(\d{1,4})\b", self.status.node_info.kubelet_version)
        return version is not None and int(version[1]) < minor

    @property
    def is_spot(self) -> bool:
        """Whether the cloud may take it back at any time."""
        if any(self.labels.get(key) == value for key, value in _SPOT_LABELS.items()):
            return True
        return any("spot" in (taint.key, taint.value) for taint in self.spec.taints)

    def _pressures(self) -> Iterator[str]:
        for reported in self.status.conditions:
            is_pressure = reported.type.endswith("Pressure") or reported.type == "NetworkUnavailable"
            if is_pressure and reported.status == "True":
                yield reported.type

    def _roles(self) -> tuple[str, ...]:
        roles = {key.removeprefix(_ROLE) for key in self.labels if key.startswith(_ROLE)}
        roles.add(self.labels.get("kubernetes.io/role", ""))
        roles.discard("")
        return tuple(sorted(roles))

    def _marks(self) -> Iterator[str]:
        """A taint that only mirrors a state which is marked already earns no mark of its own."""
        mirrored = []
        if self.down:
            mirrored.append(Cause.NODE_NOT_READY)
            yield "not ready"
        if self.spec.unschedulable:
            mirrored.append(Cause.CORDONED)
            yield "cordoned"
        if any(taint.repels and taint.cause not in mirrored for taint in self.spec.taints):
            yield "tainted"

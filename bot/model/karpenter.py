"""Karpenter's objects. These read v1 and v1beta1 alike, and the node classes of AWS, Azure and EKS Auto Mode."""

from msgspec import field

from bot.model.hardware import INSTANCE_TYPE
from bot.model.meta import Condition, Meta, Object, Record, condition
from bot.model.nodes import NODE_POOL
from bot.model.quantity import Quantity, parse, parse_all
from bot.model.selectors import Requirement
from bot.model.taints import Taint


class NodeClassRef(Record):
    name: str = ""
    kind: str = ""


class Requests(Record):
    requests: dict[str, Quantity] = {}


class PoolRequirement(Requirement, frozen=True, rename="camel"):
    min_values: int = 0


class NodeClaimSpec(Record):
    requirements: tuple[PoolRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    node_class_ref: NodeClassRef = field(default_factory=NodeClassRef)
    resources: Requests = field(default_factory=Requests)


class NodeClaimTemplate(Record):
    metadata: Meta = field(default_factory=Meta)
    spec: NodeClaimSpec = field(default_factory=NodeClaimSpec)


class NodePoolSpec(Record):
    template: NodeClaimTemplate = field(default_factory=NodeClaimTemplate)
    limits: dict[str, Quantity] = {}
    weight: int = 0
    replicas: int | None = None  # a static pool keeps this many nodes, whatever is Pending


class NodePoolStatus(Record):
    resources: dict[str, Quantity] = {}  # the capacity of its nodes and of its launched claims
    conditions: tuple[Condition, ...] = ()  # none in v1beta1


class NodePool(Object):
    spec: NodePoolSpec = field(default_factory=NodePoolSpec)
    status: NodePoolStatus = field(default_factory=NodePoolStatus)

    def __post_init__(self) -> None:
        parse_all(self.spec.limits)  # a figure that is no quantity makes it malformed
        parse_all(self.status.resources)


class NodeClaimStatus(Record):
    node_name: str = ""
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()


class NodeClaim(Object):
    spec: NodeClaimSpec = field(default_factory=NodeClaimSpec)
    status: NodeClaimStatus = field(default_factory=NodeClaimStatus)
    is_initialized: bool = False

    def __post_init__(self) -> None:
        """There is a claim for each node. Once that is in service the Node tells all, so little is kept."""
        for quantities in (self.spec.resources.requests, self.status.capacity, self.status.allocatable):
            parse_all(quantities)
        self.is_initialized = self.has("Initialized")
        if self.is_initialized:
            self.metadata = Meta(name=self.name, labels={NODE_POOL: self.pool_name})
            self.spec, self.status = _NO_SPEC, _NO_STATUS

    @property
    def pool_name(self) -> str:
        return self.labels.get(NODE_POOL, "")

    @property
    def instance_type(self) -> str:
        return self.labels.get(INSTANCE_TYPE, "")

    def has(self, stage: str) -> bool:
        reported = condition(self.status.conditions, stage)
        return reported is not None and reported.status == "True"


_NO_SPEC, _NO_STATUS = NodeClaimSpec(), NodeClaimStatus()


def pool_of_claim(claim_name: str) -> str:
    """For a claim that is gone. Its name is its pool's, and a random suffix."""
    return claim_name.rpartition("-")[0]


class Ebs(Record):
    volume_size: Quantity = 0


class BlockDevice(Record):
    ebs: Ebs = field(default_factory=Ebs)
    root_volume: bool = False

    @property
    def size(self) -> int:
        return parse("storage", self.ebs.volume_size)


class NodeClassSpec(Record):
    """It must never name `userData`, which may hold secrets."""

    block_device_mappings: tuple[BlockDevice, ...] = ()
    instance_store_policy: str = ""
    os_disk_size_gb: int = field(default=0, name="osDiskSizeGB")

    def __post_init__(self) -> None:
        for device in self.block_device_mappings:
            parse("storage", device.ebs.volume_size)


class Subnet(Record):
    zone: str = ""


class NodeClassStatus(Record):
    subnets: tuple[Subnet, ...] = ()
    conditions: tuple[Condition, ...] = ()


class NodeClass(Object):
    spec: NodeClassSpec = field(default_factory=NodeClassSpec)
    status: NodeClassStatus = field(default_factory=NodeClassStatus)

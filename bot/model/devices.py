"""Dynamic resource allocation: the devices that drivers publish, their classes, and the claims on them.

v1beta2 is laid out as v1 is. What v1beta1 keeps elsewhere is moved to its v1 place on decoding.
"""

from msgspec import Struct, field
from msgspec.structs import replace

from bot.model.meta import Object, Record
from bot.model.quantity import Quantity, exact
from bot.model.selectors import NodeSelector
from bot.model.spec import Present

EXACT_COUNT, ALL = "ExactCount", "All"

PoolId = tuple[str, str]  # the driver, and the pool's name
DeviceId = tuple[PoolId, str]


class _Value(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """A record that can be a key."""


class Attribute(_Value, frozen=True):
    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None

    @property
    def value(self) -> int | bool | str | None:
        """None for a type that is not read, such as a list."""
        for value in (self.string, self.version, self.integer, self.boolean):
            if value is not None:
                return value
        return None


class DeviceCapacity(_Value, frozen=True):
    value: Quantity

    def __post_init__(self) -> None:
        exact(self.value)  # a bad quantity fails here, not in a selector


class Device(Record):
    name: str = ""
    attributes: dict[str, Attribute] = {}  # a name without a domain is in the driver's
    capacity: dict[str, DeviceCapacity] = {}
    taints: tuple[Present, ...] = ()
    consumes_counters: tuple[Present, ...] = ()
    binding_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool = False
    basic: "Device | None" = None  # v1beta1 has all but the name in here


class DevicePool(Record):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Record):
    driver: str = ""
    pool: DevicePool = field(default_factory=DevicePool)
    node_name: str = ""
    node_selector: NodeSelector | None = None  # with neither this nor a name, any node reaches the devices
    per_device_node_selection: bool = False
    devices: tuple[Device, ...] = ()

    def __post_init__(self) -> None:
        self.devices = tuple(map(_as_v1, self.devices))


def _as_v1(device: Device) -> Device:
    return replace(device.basic, name=device.name) if device.basic else device


class ResourceSlice(Object, eq=False, gc=True, weakref=True):
    """It is compared by identity, so that what a selector says of it can be remembered for as long as it lives."""

    spec: SliceSpec = field(default_factory=SliceSpec)

    @property
    def pool(self) -> PoolId:
        return self.spec.driver, self.spec.pool.name

    def attribute(self, device: Device, qualified_name: str) -> Attribute | None:
        domain, _, name = qualified_name.partition("/")
        if qualified_name not in device.attributes and domain == self.spec.driver:
            return device.attributes.get(name)
        return device.attributes.get(qualified_name)


class Cel(_Value, frozen=True):
    expression: str = ""


class DeviceSelector(_Value, frozen=True):
    cel: Cel = Cel()


class DeviceClassSpec(Record):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object):
    spec: DeviceClassSpec = field(default_factory=DeviceClassSpec)


class CapacityRequirements(_Value, frozen=True):
    """It matters only by being there."""


class DeviceRequest(_Value, frozen=True):
    """A request, or one of its subrequests. v1beta1 has the fields of `exactly` in the request itself."""

    name: str = ""
    exactly: "DeviceRequest | None" = None
    first_available: "tuple[DeviceRequest, ...]" = ()
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = EXACT_COUNT
    count: int = 1
    admin_access: bool = False
    capacity: CapacityRequirements | None = None

    @property
    def alternatives(self) -> "dict[str, DeviceRequest]":
        """In the order in which they are tried, by the name that a constraint would use."""
        if self.first_available:
            return {f"{self.name}/{subrequest.name}": subrequest for subrequest in self.first_available}
        return {self.name: self.exactly or self}


class DeviceConstraint(_Value, frozen=True):
    requests: tuple[str, ...] = ()  # none stands for all
    match_attribute: str = ""


class ClaimedDevices(_Value, frozen=True):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()

    @property
    def alternatives(self) -> list[DeviceRequest]:
        return [alternative for request in self.requests for alternative in request.alternatives.values()]


class ResourceClaimSpec(Record):
    devices: ClaimedDevices = ClaimedDevices()


class AllocatedDevice(_Value, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False  # such a claim watches the device, and leaves it free


class AllocatedDevices(Record):
    results: tuple[AllocatedDevice, ...] = ()


class AllocationResult(Record):
    devices: AllocatedDevices = field(default_factory=AllocatedDevices)
    node_selector: NodeSelector | None = None

    @property
    def taken(self) -> tuple[DeviceId, ...]:
        results = [result for result in self.devices.results if not result.admin_access]
        return tuple(((result.driver, result.pool), result.device) for result in results)


class Consumer(_Value, frozen=True):
    resource: str = ""
    name: str = ""


class ResourceClaimStatus(Record):
    allocation: AllocationResult | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(Object):
    spec: ResourceClaimSpec = field(default_factory=ResourceClaimSpec)
    status: ResourceClaimStatus = field(default_factory=ResourceClaimStatus)


class ResourceClaimTemplateSpec(Record):
    spec: ResourceClaimSpec = field(default_factory=ResourceClaimSpec)


class ResourceClaimTemplate(Object):
    spec: ResourceClaimTemplateSpec = field(default_factory=ResourceClaimTemplateSpec)

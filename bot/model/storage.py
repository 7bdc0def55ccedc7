"""Volume claims, volumes, storage classes, attach limits and device claims."""

from collections.abc import Iterable

import msgspec
from msgspec import field

from bot.model.meta import Object, Record
from bot.model.quantity import Quantity, parse, parse_all
from bot.model.selectors import NodeSelector, Selector, selects
from bot.model.spec import ClaimSpec


class Phase(Record):
    phase: str = ""


class Claim(Object):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: Phase = field(default_factory=Phase)

    def __post_init__(self) -> None:
        parse_all(self.spec.resources.requests)  # a bad quantity fails here, not in a rule

    @property
    def bound(self) -> bool:
        return bool(
            self.spec.volume_name and (self.metadata.annotations.bind_completed or self.status.phase == "Bound")
        )

    @property
    def class_name(self) -> str | None:
        legacy = self.metadata.annotations.storage_class
        return self.spec.storage_class_name if legacy is None else legacy

    @property
    def size(self) -> int:
        return parse("storage", self.spec.resources.requests.get("storage", 0))


class Reference(Record):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeAffinity(Record):
    required: NodeSelector | None = None


class CsiSource(Record):
    driver: str = ""
    volume_handle: str = ""


class PersistentVolumeSpec(Record):
    capacity: dict[str, Quantity] = {}
    access_modes: tuple[str, ...] = ()
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    claim_ref: Reference | None = None
    node_affinity: VolumeAffinity | None = None
    csi: CsiSource | None = None


class PersistentVolume(Object):
    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)
    status: Phase = field(default_factory=Phase)

    def __post_init__(self) -> None:
        parse_all(self.spec.capacity)

    @property
    def size(self) -> int:
        return parse("storage", self.spec.capacity.get("storage", 0))

    @property
    def affinity(self) -> NodeSelector | None:
        return self.spec.node_affinity.required if self.spec.node_affinity else None

    def suits(self, claim: Claim) -> bool:
        """Whether the volume controller could bind it to this claim."""
        spec = self.spec
        if self.size < claim.size or spec.volume_mode != claim.spec.volume_mode or self.metadata.deletion_timestamp:
            return False
        if reserved_for := spec.claim_ref:
            is_named = reserved_for.namespace == claim.namespace and reserved_for.name == claim.name
            return is_named and reserved_for.uid in ("", claim.metadata.uid)
        if claim.spec.selector and not selects(claim.spec.selector.requirements, self.labels):
            return False
        return (
            self.status.phase in ("Available", "")
            and spec.storage_class_name == (claim.class_name or "")
            and set(claim.spec.access_modes) <= set(spec.access_modes)
        )


class TopologyTerm(Record):
    match_label_expressions: Selector = ()


class StorageClass(Object):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def waits_for_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")

    @property
    def is_default(self) -> bool:
        return self.metadata.annotations.default_class == "true"


class AttachLimit(Record):
    count: int | None = None


class CsiDriver(Record):
    name: str = ""
    allocatable: AttachLimit | None = None


class CsiNodeSpec(Record):
    drivers: tuple[CsiDriver, ...] = ()


class CsiNode(Object):
    spec: CsiNodeSpec = field(default_factory=CsiNodeSpec)

    def attach_limit(self, driver_name: str) -> int | None:
        for driver in self.spec.drivers:
            if driver.name == driver_name and driver.allocatable:
                return driver.allocatable.count
        return None


class Allocation(Record):
    node_selector: NodeSelector | None = None


class DeviceClaimStatus(Record):
    allocation: Allocation | None = None


class DeviceClaim(Object):
    status: DeviceClaimStatus = field(default_factory=DeviceClaimStatus)


class FreeVolumes:
    """Finds the volumes that a claim could be bound to, without looking at every volume for every claim."""

    def __init__(self, volumes: Iterable[PersistentVolume]) -> None:
        self._unreserved: list[PersistentVolume] = []
        self._reserved: dict[tuple[str, str], list[PersistentVolume]] = {}
        self._by_request: dict[bytes, list[PersistentVolume]] = {}
        for volume in volumes:
            if claim := volume.spec.claim_ref:
                self._reserved.setdefault((claim.namespace, claim.name), []).append(volume)
            else:
                self._unreserved.append(volume)

    def suiting(self, claim: Claim) -> list[PersistentVolume]:
        """Smallest first."""
        request = msgspec.msgpack.encode((claim.spec, claim.class_name))
        if request not in self._by_request:
            self._by_request[request] = [volume for volume in self._unreserved if volume.suits(claim)]
        reserved = [volume for volume in self._reserved.get((claim.namespace, claim.name), ()) if volume.suits(claim)]
        return sorted(self._by_request[request] + reserved, key=lambda volume: volume.size)

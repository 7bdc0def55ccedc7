"""Volume claims, volumes and storage classes."""

from collections.abc import Iterable
from enum import Enum, auto

import msgspec
from msgspec import field

from bot.model import csi
from bot.model.meta import Meta, Object, Record
from bot.model.quantity import Quantity, parse, parse_all
from bot.model.selectors import NodeSelector, Selector, selects
from bot.model.spec import ClaimSpec, Present

_SHARED_MODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})


class Phase(Record):
    phase: str = ""


class SpecWithSource(ClaimSpec):
    """A claim that was made again without its source would be empty."""

    data_source: dict[str, str | None] | None = None
    data_source_ref: dict[str, str | None] | None = None


class Claim(Object):
    spec: SpecWithSource = field(default_factory=SpecWithSource)
    status: Phase = field(default_factory=Phase)

    @classmethod
    def of(cls, metadata: Meta, spec: ClaimSpec) -> "Claim":
        return cls(metadata, SpecWithSource(**msgspec.structs.asdict(spec)))

    def __post_init__(self) -> None:
        parse_all(self.spec.resources.requests)  # a bad quantity fails here, not in a rule

    @property
    def bound(self) -> bool:
        return bool(
            self.spec.volume_name and (self.metadata.annotations.bind_completed or self.status.phase == "Bound")
        )

    @property
    def is_for_sharing(self) -> bool:
        return not _SHARED_MODES.isdisjoint(self.spec.access_modes)

    @property
    def source(self) -> dict[str, str | None] | None:
        """The snapshot or claim that it is to be a copy of."""
        return self.spec.data_source_ref or self.spec.data_source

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
    field_path: str = ""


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
    volume_attributes_class_name: str = ""
    csi: CsiSource | None = None
    aws_elastic_block_store: Present | None = None
    gce_persistent_disk: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    vsphere_volume: Present | None = None
    nfs: Present | None = None
    host_path: Present | None = None


class Difference(Enum):
    """What keeps a volume from being bound to a claim."""

    RESERVED = auto()  # for another claim, or for an earlier one of the same name
    CLASS = auto()
    SIZE = auto()
    ACCESS_MODES = auto()
    VOLUME_MODE = auto()
    ATTRIBUTES_CLASS = auto()
    LABELS = auto()


class PersistentVolume(Object):
    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)
    status: Phase = field(default_factory=Phase)

    def __post_init__(self) -> None:
        parse_all(self.spec.capacity)

    @property
    def size(self) -> int:
        return parse("storage", self.spec.capacity.get("storage", 0))

    @property
    def is_for_sharing(self) -> bool:
        return not _SHARED_MODES.isdisjoint(self.spec.access_modes)

    @property
    def affinity(self) -> NodeSelector | None:
        return self.spec.node_affinity.required if self.spec.node_affinity else None

    @property
    def migration(self) -> csi.Migration | None:
        spec = self.spec
        sources = (
            (spec.aws_elastic_block_store, csi.AWS_EBS),
            (spec.gce_persistent_disk, csi.GCE_PD),
            (spec.azure_disk, csi.AZURE_DISK),
            (spec.cinder, csi.CINDER),
            (spec.vsphere_volume, csi.VSPHERE),
        )
        return next((migration for source, migration in sources if source), None)

    @property
    def source(self) -> CsiSource | None:
        """A migrated volume's own name stands in for its handle."""
        if self.spec.csi is None and (migration := self.migration):
            return CsiSource(migration.driver, self.name)
        return self.spec.csi

    def names(self, claim: Claim) -> bool:
        """Whether it is reserved for a claim of this name, which may have been an earlier one."""
        reference = self.spec.claim_ref
        return reference is not None and (reference.namespace, reference.name) == (claim.namespace, claim.name)

    def suits(self, claim: Claim) -> bool:
        """Whether the volume controller could bind it to this claim."""
        is_usable = self.status.phase in ("Available", "") or self.spec.claim_ref is not None
        return is_usable and not self.metadata.deletion_timestamp and not self.differences(claim)

    def differences(self, claim: Claim) -> list[Difference]:
        spec, wanted = self.spec, claim.spec
        is_its_own = spec.claim_ref is not None and self.names(claim) and spec.claim_ref.uid in ("", claim.metadata.uid)
        differs = {
            Difference.SIZE: self.size < claim.size,
            Difference.VOLUME_MODE: spec.volume_mode != wanted.volume_mode,
            Difference.ATTRIBUTES_CLASS: spec.volume_attributes_class_name != wanted.volume_attributes_class_name,
        }
        if not is_its_own:
            differs[Difference.RESERVED] = spec.claim_ref is not None
            differs[Difference.CLASS] = spec.storage_class_name != (claim.class_name or "")
            differs[Difference.ACCESS_MODES] = not set(wanted.access_modes) <= set(spec.access_modes)
            if wanted.selector and not wanted.volume_name:
                differs[Difference.LABELS] = not selects(wanted.selector.requirements, self.labels)
        return [difference for difference in Difference if differs.get(difference)]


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
    def driver(self) -> str:
        """What does the provisioner's work today."""
        return csi.DRIVER_OF_PLUGIN.get(self.provisioner, self.provisioner)

    @property
    def is_default(self) -> bool:
        return self.metadata.annotations.default_class == "true"


class FreeVolumes:
    """Finds the volumes that a claim could be bound to, without looking at every volume for every claim."""

    def __init__(self, volumes: Iterable[PersistentVolume]) -> None:
        self._unreserved: list[PersistentVolume] = []
        self._reserved: dict[tuple[str, str], list[PersistentVolume]] = {}
        self._released: list[PersistentVolume] = []
        self._by_request: dict[bytes, list[PersistentVolume]] = {}
        self._nearest: dict[bytes, PersistentVolume | None] = {}
        for volume in volumes:
            if claim := volume.spec.claim_ref:
                self._reserved.setdefault((claim.namespace, claim.name), []).append(volume)
            else:
                self._unreserved.append(volume)
            if volume.status.phase == "Released":
                self._released.append(volume)

    def suiting(self, claim: Claim) -> list[PersistentVolume]:
        """Smallest first."""
        request = _request(claim)
        if request not in self._by_request:
            self._by_request[request] = [volume for volume in self._unreserved if volume.suits(claim)]
        reserved = [volume for volume in self._reserved.get((claim.namespace, claim.name), ()) if volume.suits(claim)]
        return sorted(self._by_request[request] + reserved, key=lambda volume: volume.size)

    def nearest(self, claim: Claim) -> PersistentVolume | None:
        """The one that names the claim, or else the unused one that differs least from what it asks for."""
        if naming := self._reserved.get((claim.namespace, claim.name)):
            return min(naming, key=lambda volume: len(volume.differences(claim)))
        request = _request(claim)
        if request not in self._nearest:
            unused = [volume for volume in self._unreserved + self._released if not volume.metadata.deletion_timestamp]
            self._nearest[request] = min(unused, key=lambda volume: _distance(volume, claim), default=None)
        return self._nearest[request]


def _request(claim: Claim) -> bytes:
    return msgspec.msgpack.encode((claim.spec, claim.class_name))


def _distance(volume: PersistentVolume, claim: Claim) -> tuple[int, bool, int]:
    differences = volume.differences(claim)
    return len(differences), Difference.CLASS in differences, abs(volume.size - claim.size)

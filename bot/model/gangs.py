"""Pods that start together or not at all. Three API groups have a PodGroup for that, and Volcano has queues too."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import field

from bot.model.kueue import POD_GROUP_LABEL
from bot.model.meta import Annotations, Labels, Object, Record
from bot.model.quantity import Quantity, parse_all
from bot.model.spec import PodSpec, Present

_COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"


class GangScheduler(StrEnum):
    """The values are API groups."""

    VOLCANO = "scheduling.volcano.sh"
    COSCHEDULING = "scheduling.x-k8s.io"
    KUBERNETES = "scheduling.k8s.io"
    KUEUE = "kueue.x-k8s.io"  # it has no PodGroup: each member states how many there are


class Gang(NamedTuple):
    scheduler: GangScheduler
    namespace: str
    name: str

    @property
    def is_for_one_pod(self) -> bool:
        """Volcano makes up such a group for a pod that names none."""
        return self.name.startswith("podgroup-")


def gang_of(namespace: str, labels: Labels, annotations: Annotations, spec: PodSpec) -> Gang | None:
    """The default scheduler reads no annotation, so Volcano's counts only for a pod that names another."""
    if annotations.volcano_group and spec.has_other_scheduler:
        return Gang(GangScheduler.VOLCANO, namespace, annotations.volcano_group)
    if name := labels.get(_COSCHEDULING_LABEL):
        return Gang(GangScheduler.COSCHEDULING, namespace, name)
    if spec.scheduling_group and spec.scheduling_group.pod_group_name:
        return Gang(GangScheduler.KUBERNETES, namespace, spec.scheduling_group.pod_group_name)
    if name := annotations.kueue_group or labels.get(POD_GROUP_LABEL):
        return Gang(GangScheduler.KUEUE, namespace, name)
    return None


class _GangPolicy(Record):
    min_count: int = 0


class _SchedulingPolicy(Record):
    gang: _GangPolicy | None = None


class PodGroupSpec(Record):
    """One struct serves all three."""

    min_member: int = 0
    scheduling_policy: _SchedulingPolicy | None = None  # Kubernetes' own
    min_resources: dict[str, Quantity] = {}
    queue: str = "default"  # Volcano's


class PodGroupStatus(Record):
    phase: str = ""
    conditions: tuple[Present, ...] = ()  # they outlast their cause, and show only that a scheduler has been here


class PodGroup(Object):
    spec: PodGroupSpec = field(default_factory=PodGroupSpec)
    status: PodGroupStatus = field(default_factory=PodGroupStatus)

    def __post_init__(self) -> None:
        parse_all(self.spec.min_resources)

    @property
    def minimum(self) -> int:
        policy = self.spec.scheduling_policy
        return policy.gang.min_count if policy and policy.gang else self.spec.min_member

    @property
    def minimum_field(self) -> str:
        return "minCount" if self.spec.scheduling_policy else "minMember"

    @property
    def resources(self) -> dict[str, int]:
        """Without the same figures in a ResourceQuota's spelling, which Volcano also writes."""
        amounts = parse_all(self.spec.min_resources)
        return {name: amounts[name] for name in amounts if not name.startswith(("count/", "requests.", "limits."))}

    @property
    def awaits_queue(self) -> bool:
        """For Volcano's: whether it has yet to be let into its queue."""
        return self.status.phase in ("", "Pending") and not self.metadata.deletion_timestamp


class VolcanoQueueSpec(Record):
    capability: dict[str, Quantity] = {}
    parent: str = ""


class VolcanoQueueStatus(Record):
    state: str = ""
    allocated: dict[str, Quantity] = {}


class VolcanoQueue(Object):
    spec: VolcanoQueueSpec = field(default_factory=VolcanoQueueSpec)
    status: VolcanoQueueStatus = field(default_factory=VolcanoQueueStatus)

    def __post_init__(self) -> None:
        parse_all(self.spec.capability)
        parse_all(self.status.allocated)

    @property
    def capability(self) -> dict[str, int]:
        """To Volcano, no CPU or memory means no limit."""
        amounts = parse_all(self.spec.capability)
        return {name: amount for name, amount in amounts.items() if amount or name not in ("cpu", "memory")}

    @property
    def allocated(self) -> dict[str, int]:
        return parse_all(self.status.allocated)

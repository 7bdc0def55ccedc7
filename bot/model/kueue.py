"""Kueue's objects, in v1beta1 and v1beta2. Its Workload is a KueueWorkload here, since ours is another thing."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from functools import lru_cache
from sys import intern

import msgspec
from msgspec import Struct, field

from bot.model.meta import (
    NO_ANNOTATIONS,
    Annotations,
    Condition,
    Labels,
    Meta,
    Object,
    Record,
    Time,
    believable,
    bounded,
    condition,
)
from bot.model.quantity import Quantity, parse_all
from bot.model.requests import pod_limits, pod_requests
from bot.model.selectors import LabelSelector
from bot.model.spec import PodSpec, Present, Template
from bot.model.taints import Taint, Toleration
from bot.model.templates import unpack

GROUP = "kueue.x-k8s.io"
ADMISSION_GATE = f"{GROUP}/admission"
QUEUE_LABEL = f"{GROUP}/queue-name"
POD_GROUP_LABEL = f"{GROUP}/pod-group-name"
PRIORITY_LABEL = f"{GROUP}/priority-class"
_KEPT_CONDITIONS = ("QuotaReserved", "Admitted", "Evicted")


@lru_cache(maxsize=1024)
def _shared(packed: bytes) -> bytes:
    """The runs of a sweep differ only in what is never decoded."""
    return packed


@lru_cache(maxsize=1024)
def _shared_metadata(labels: tuple[tuple[str, str], ...], ignore: bool) -> Meta:
    """Just what decides who is told of the pods."""
    return Meta(labels={intern(key): intern(value) for key, value in labels}, annotations=Annotations(ignore=ignore))


@lru_cache(maxsize=1024)
def _placement(packed: bytes) -> bytes:
    spec = unpack(packed).spec
    return msgspec.msgpack.encode((pod_requests(spec), spec.node_selector, spec.node_affinity, spec.tolerations))


def _pod_metadata(pod_sets: Sequence["PodSet"]) -> Meta | None:
    """Of all its pods together, since often only the workers bear a team's label. The first set's values count."""
    if not pod_sets:
        return None
    labels: Labels = {}
    for pod_set in reversed(pod_sets):
        labels |= pod_set.metadata.labels
    is_ignored = all(pod_set.metadata.annotations.opted_out for pod_set in pod_sets)
    return _shared_metadata(tuple(labels.items()), is_ignored)


class TopologyRequest(Struct, frozen=True, rename="camel", gc=False):
    """Each level is the key of a node label."""

    required: str = ""
    preferred: str = ""
    unconstrained: bool | None = None
    slice_level: str = field(default="", name="podSetSliceRequiredTopology")
    slice_size: int = field(default=0, name="podSetSliceSize")

    @property
    def levels(self) -> list[str]:
        return [level for level in (self.required, self.preferred, self.slice_level) if level]

    @property
    def is_made(self) -> bool:
        """Kueue gives every pod set this field, if only to note its index label."""
        return bool(self.levels or self.unconstrained)


_NO_TOPOLOGY = TopologyRequest()


class PodSet(Record):
    name: str = "main"
    count: int = 1
    min_count: int | None = None  # with this, Kueue may admit fewer
    topology_request: TopologyRequest = _NO_TOPOLOGY
    template: Template | None = None
    packed_template: bytes = b""
    metadata: Meta = field(default_factory=Meta)  # of its template

    def __post_init__(self) -> None:
        template = self.template or Template()
        spec, meta = template.spec, template.metadata
        self.metadata = _shared_metadata(tuple(meta.labels.items()), meta.annotations.opted_out)
        pod_requests(spec)  # a bad quantity fails here
        pod_limits(spec)
        self.name = intern(self.name)
        self.packed_template = _shared(msgspec.msgpack.encode(Template(spec=spec)))
        self.template = None
        if not self.topology_request.is_made:
            self.topology_request = _NO_TOPOLOGY

    @property
    def spec(self) -> PodSpec:
        return unpack(self.packed_template).spec

    @property
    def fewest(self) -> int:
        """The fewest pods with which it may start."""
        return self.count if self.min_count is None else min(self.count, self.min_count)

    @property
    def likeness(self) -> Hashable:
        """What decides whether it fits."""
        return self.count, self.min_count, self.topology_request, _placement(self.packed_template)


class WorkloadSpec(Record):
    queue_name: str = ""
    active: bool = True
    priority: int = 0
    pod_sets: tuple[PodSet, ...] = ()


class Assignment(Record):
    """What one pod set has been given."""

    flavors: dict[str, str] = {}  # by resource
    resource_usage: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        parse_all(self.resource_usage)


class Admission(Record):
    cluster_queue: str = ""
    pod_set_assignments: tuple[Assignment, ...] = ()


class CheckState(Record):
    name: str = ""
    state: str = ""
    message: str = ""
    last_transition_time: Time | None = None

    def __post_init__(self) -> None:
        self.last_transition_time = believable(self.last_transition_time)

    @property
    def has_spoken(self) -> bool:
        """Kueue itself writes a message when it resets a check."""
        return bool(self.message) and not self.message.startswith("Reset to Pending")


class RequeueState(Record):
    requeue_at: Time | None = None

    def __post_init__(self) -> None:
        self.requeue_at = bounded(self.requeue_at)


class PodSetRequest(Record):
    """For all of a pod set's pods, as Kueue counts it."""

    name: str = "main"
    resources: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        parse_all(self.resources)
        self.resources = {intern(name): intern(str(amount)) for name, amount in self.resources.items()}


class WorkloadStatus(Record):
    conditions: tuple[Condition, ...] = ()
    admission: Admission | None = None
    admission_checks: tuple[CheckState, ...] = ()
    requeue_state: RequeueState | None = None
    resource_requests: tuple[PodSetRequest, ...] = ()


class KueueWorkload(Object):
    spec: WorkloadSpec = field(default_factory=WorkloadSpec)
    status: WorkloadStatus = field(default_factory=WorkloadStatus)
    # The rest is worked out once, since every answer reads it for all that wait.
    is_finished: bool = False
    is_waiting: bool = False
    pod_count: int = 0
    pod_metadata: Meta | None = None
    since: datetime | None = None  # when it joined the queue, or was last put back in it
    reason: str = ""  # why Kueue has reserved no quota for it
    message: str = ""
    awaits_pods: bool = False  # Kueue evicts it unless all its pods get ready in time

    def __post_init__(self) -> None:
        meta, spec, status = self.metadata, self.spec, self.status
        self.is_finished = self.has("Finished") or meta.deletion_timestamp is not None
        reserved = condition(status.conditions, "QuotaReserved")
        if reserved and reserved.status == "False":
            self.reason, self.message = intern(reserved.reason), intern(reserved.message)
        is_running = spec.active and self.has("Admitted")
        self.is_waiting = not (self.is_finished or is_running or self.reason == "OnHold")
        self.awaits_pods = condition(status.conditions, "PodsReady") is not None and not self.has("PodsReady")
        self.pod_count = sum(pod_set.count for pod_set in spec.pod_sets)
        eviction = self.eviction
        self.since = (eviction.last_transition_time if eviction else None) or meta.creation_timestamp
        meta.labels, meta.annotations, meta.finalizers = {}, NO_ANNOTATIONS, ()
        meta.namespace, spec.queue_name = intern(meta.namespace), intern(spec.queue_name)
        if self.is_finished:  # these stay for as long as their Jobs do
            self.spec, self.status = WorkloadSpec(), WorkloadStatus()
            return
        self.pod_metadata = _pod_metadata(spec.pod_sets)
        status.conditions = tuple(each for each in status.conditions if each.type in _KEPT_CONDITIONS)
        for each in status.conditions:
            each.type, each.reason, each.message = intern(each.type), intern(each.reason), intern(each.message)

    def has(self, name: str) -> bool:
        found = condition(self.status.conditions, name)
        return found is not None and found.status == "True"

    @property
    def eviction(self) -> Condition | None:
        return condition(self.status.conditions, "Evicted") if self.has("Evicted") else None

    @property
    def admitted_at(self) -> datetime | None:
        admitted = condition(self.status.conditions, "Admitted")
        return admitted.last_transition_time if admitted and admitted.status == "True" else None

    @property
    def has_timed_out(self) -> bool:
        """Whether it was last evicted because its pods did not all get ready."""
        eviction = self.eviction
        return eviction is not None and eviction.reason.endswith(("PodsReadyTimeout", "RequeuingLimitExceeded"))

    @property
    def is_in_line(self) -> bool:
        """Whether it competes for quota."""
        return self.is_waiting and self.spec.active and self.status.admission is None


class _Conditions(Record):
    conditions: tuple[Condition, ...] = ()

    @property
    def why_inactive(self) -> str | None:
        active = condition(self.conditions, "Active")
        return active.message if active and active.status == "False" else None


class LocalQueueSpec(Record):
    cluster_queue: str = ""
    stop_policy: str = "None"


class LocalQueue(Object):
    spec: LocalQueueSpec = field(default_factory=LocalQueueSpec)


class ResourceQuota(Record):
    name: str = ""
    nominal_quota: Quantity = 0
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None

    def __post_init__(self) -> None:
        for amount in (self.nominal_quota, self.borrowing_limit, self.lending_limit):
            parse_all({self.name: amount or 0})


class FlavorQuotas(Record):
    name: str = ""
    resources: tuple[ResourceQuota, ...] = ()


class ResourceGroup(Record):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class PreemptionPolicies(Record):
    reclaim_within_cohort: str = "Never"
    within_cluster_queue: str = "Never"


class _ChecksStrategy(Record):
    admission_checks: tuple[Present, ...] = ()


class _WithResourceGroups(Record):
    resource_groups: tuple[ResourceGroup, ...] = ()

    def quota(self, flavor: str, resource: str) -> ResourceQuota | None:
        for group in self.resource_groups:
            for quotas in group.flavors:
                if quotas.name == flavor and resource in group.covered_resources:
                    return next((each for each in quotas.resources if each.name == resource), None)
        return None


class ClusterQueueSpec(_WithResourceGroups):
    cohort: str = ""  # v1beta1
    cohort_name: str = ""
    namespace_selector: LabelSelector | None = None  # without one it admits nobody
    queueing_strategy: str = "BestEffortFIFO"
    stop_policy: str = "None"
    preemption: PreemptionPolicies = field(default_factory=PreemptionPolicies)
    admission_checks: tuple[str, ...] = ()  # v1beta1
    admission_checks_strategy: _ChecksStrategy = field(default_factory=_ChecksStrategy)


class _ResourceUsage(Record):
    name: str = ""
    total: Quantity = 0

    def __post_init__(self) -> None:
        parse_all({self.name: self.total})


class _FlavorUsage(Record):
    name: str = ""
    resources: tuple[_ResourceUsage, ...] = ()


class ClusterQueueStatus(_Conditions):
    flavors_reservation: tuple[_FlavorUsage, ...] = ()
    pending_workloads: int = 0


class ClusterQueue(Object):
    spec: ClusterQueueSpec = field(default_factory=ClusterQueueSpec)
    status: ClusterQueueStatus = field(default_factory=ClusterQueueStatus)

    @property
    def parent(self) -> str:
        return self.spec.cohort_name or self.spec.cohort

    @property
    def is_strict(self) -> bool:
        return self.spec.queueing_strategy == "StrictFIFO"

    @property
    def has_checks(self) -> bool:
        """A check may bring nodes, or send the work to another cluster."""
        return bool(self.spec.admission_checks or self.spec.admission_checks_strategy.admission_checks)

    @property
    def flavor_names(self) -> list[str]:
        return [flavor.name for group in self.spec.resource_groups for flavor in group.flavors]

    def reserved(self, flavor: str) -> dict[str, int]:
        for usage in self.status.flavors_reservation:
            if usage.name == flavor:
                return parse_all({each.name: each.total for each in usage.resources})
        return {}


class CohortSpec(_WithResourceGroups):
    parent_name: str = ""
    parent: str = ""  # v1alpha1


class Cohort(Object):
    spec: CohortSpec = field(default_factory=CohortSpec)

    @property
    def parent(self) -> str:
        return self.spec.parent_name or self.spec.parent


class FlavorSpec(Record):
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology_name: str = ""  # with one, Kueue admits only what it can place on the flavor's nodes


class ResourceFlavor(Object):
    spec: FlavorSpec = field(default_factory=FlavorSpec)


class _CheckSpec(Record):
    controller_name: str = ""


class AdmissionCheck(Object):
    spec: _CheckSpec = field(default_factory=_CheckSpec)
    status: _Conditions = field(default_factory=_Conditions)


class WorkloadPriorityClass(Object):
    """It matters only by its name."""

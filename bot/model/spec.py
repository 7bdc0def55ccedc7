"""The parts of a pod's spec and status that bear on whether it starts. Field paths mirror the API's."""

from datetime import datetime
from typing import Any

from msgspec import field
from msgspec.structs import replace

from bot.model.meta import Condition, Labels, Meta, Record, Time, believable
from bot.model.quantity import Quantity, parse
from bot.model.security import NO_SECURITY_CONTEXT, SecurityContext
from bot.model.selectors import LabelSelector, NodeSelector, NodeTerm, equalities, selects
from bot.model.taints import Toleration

REQUIRED, PREFERRED = (
    "requiredDuringSchedulingIgnoredDuringExecution",
    "preferredDuringSchedulingIgnoredDuringExecution",
)
# GKE sets this name on pods. It is kube-scheduler with the same filters, and other scores.
GKE_PROFILE = "gke.io/optimize-utilization-scheduler"


class Resources(Record):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class Port(Record):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class Container(Record):
    name: str = ""
    image: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    security_context: SecurityContext = NO_SECURITY_CONTEXT

    @property
    def is_sidecar(self) -> bool:
        """For an init container: whether it keeps running beside the others."""
        return self.restart_policy == "Always"

    def request(self, resource: str) -> int:
        return parse(resource, self.resources.requests.get(resource, 0))


class PodTerm(Record):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PodAffinity(Record):
    required: tuple[PodTerm, ...] = field(default=(), name=REQUIRED)
    preferred: tuple[dict[str, Any], ...] = field(default=(), name=PREFERRED)


class NodeAffinity(Record):
    required: NodeSelector | None = field(default=None, name=REQUIRED)


class Affinity(Record):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Spread(Record):
    max_skew: int
    topology_key: str
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    min_domains: int | None = None
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class ClaimSpec(Record):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    resources: Resources = field(default_factory=Resources)
    selector: LabelSelector | None = None


class ClaimTemplate(Record):
    metadata: Meta = field(default_factory=Meta)
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class ClaimSource(Record):
    claim_name: str = ""


class EphemeralSource(Record):
    volume_claim_template: ClaimTemplate = field(default_factory=ClaimTemplate)


class Present(Record):
    """A field that matters only by being there."""


class EmptyDir(Record):
    medium: str = ""


class InlineDriver(Record):
    driver: str = ""


class Volume(Record):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    aws_elastic_block_store: Present | None = None
    gce_persistent_disk: Present | None = None
    azure_disk: Present | None = None
    iscsi: Present | None = None
    rbd: Present | None = None
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    nfs: Present | None = None
    azure_file: Present | None = None
    cephfs: Present | None = None
    fc: Present | None = None
    flex_volume: Present | None = None
    git_repo: Present | None = None
    csi: InlineDriver | None = None

    @property
    def is_restricted(self) -> bool:
        """Whether it is of a type that the Pod Security level restricted forbids."""
        shares = self.nfs or self.azure_file or self.cephfs
        return self.is_inline_disk or bool(self.host_path or shares or self.fc or self.flex_volume or self.git_repo)

    @property
    def bears_on_placing(self) -> bool:
        return bool(self.persistent_volume_claim or self.ephemeral or self.is_inline_disk)

    @property
    def is_on_node_s_disk(self) -> bool:
        return self.host_path is not None or (self.empty_dir is not None and not self.empty_dir.medium)

    @property
    def is_inline_disk(self) -> bool:
        return bool(
            self.aws_elastic_block_store or self.gce_persistent_disk or self.azure_disk or self.iscsi or self.rbd
        )


class Named(Record):
    name: str = ""


class DeviceClaimUse(Record):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class SchedulingGroup(Record):
    pod_group_name: str = ""


class PodSpec(Record):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: dict[str, Quantity] = {}
    node_name: str = ""
    node_selector: Labels = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    volumes: tuple[Volume, ...] = ()
    set_aside: tuple[Volume, ...] = ()  # no field of the API; see `with_placing_volumes`
    resource_claims: tuple[DeviceClaimUse, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    scheduler_name: str = "default-scheduler"
    priority: int = 0
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    runtime_class_name: str = ""
    service_account_name: str = ""
    security_context: SecurityContext = NO_SECURITY_CONTEXT
    host_network: bool = False
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    host_users: bool = True
    os: Named | None = None
    active_deadline_seconds: int | None = None
    workload_ref: Present | None = None
    scheduling_group: SchedulingGroup | None = None

    @property
    def node_affinity(self) -> NodeSelector | None:
        return self.affinity.node_affinity.required if self.affinity and self.affinity.node_affinity else None

    @property
    def node_terms(self) -> tuple[NodeTerm, ...]:
        """Those of its required node affinity."""
        return self.node_affinity.node_selector_terms if self.node_affinity else ()

    def selects_node(self, labels: Labels) -> bool:
        """By its node selector and its required affinity, but not by a node's name."""
        by_affinity = not self.node_terms or any(selects(term.match_expressions, labels) for term in self.node_terms)
        return by_affinity and selects(equalities(self.node_selector), labels)

    @property
    def required_affinity(self) -> tuple[PodTerm, ...]:
        return self.affinity.pod_affinity.required if self.affinity and self.affinity.pod_affinity else ()

    @property
    def required_anti_affinity(self) -> tuple[PodTerm, ...]:
        return self.affinity.pod_anti_affinity.required if self.affinity and self.affinity.pod_anti_affinity else ()

    @property
    def required_spread(self) -> list[Spread]:
        return [rule for rule in self.topology_spread_constraints if rule.when_unsatisfiable == "DoNotSchedule"]

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return self.containers + self.init_containers

    def container(self, name: str) -> Container | None:
        return next((container for container in self.all_containers if container.name == name), None)

    @property
    def long_running(self) -> tuple[Container, ...]:
        return self.containers + tuple(container for container in self.init_containers if container.is_sidecar)

    @property
    def placing_volumes(self) -> tuple[Volume, ...]:
        """Those that can bear on where the pod runs, unlike tokens, Secrets and ConfigMaps."""
        return tuple([volume for volume in self.volumes if volume.bears_on_placing])

    @property
    def other_volumes(self) -> tuple[Volume, ...]:
        """Those of the rest that matter to Pod Security, a drain or a failed mount, such as a hostPath."""
        others = [volume for volume in self.volumes if not volume.bears_on_placing]
        return self.set_aside + tuple(
            [volume for volume in others if volume.empty_dir or volume.csi or volume.is_restricted]
        )

    def with_placing_volumes(self) -> "PodSpec":
        """As a pod's spec is kept, so that the scheduler's rules can pass over one without `volumes`."""
        return replace(self, volumes=self.placing_volumes, set_aside=self.other_volumes)

    def pod_level_request(self, resource: str) -> int:
        return parse(resource, self.resources.requests.get(resource, 0)) if self.resources else 0

    @property
    def has_other_scheduler(self) -> bool:
        return self.scheduler_name not in ("", "default-scheduler", GKE_PROFILE)


class Template(Record):
    metadata: Meta = field(default_factory=Meta)
    spec: PodSpec = field(default_factory=PodSpec)


class StateDetail(Record):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    # Every container has these and few are read, so odd times are left out only then, by `began` and `ended`.
    started_at: Time | None = None
    finished_at: Time | None = None

    @property
    def never_ran(self) -> bool:
        return self.reason in ("StartError", "ContainerCannotRun")

    @property
    def began(self) -> datetime | None:
        return believable(self.started_at)

    @property
    def ended(self) -> datetime | None:
        return believable(self.finished_at)


class ContainerState(Record):
    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Record):
    name: str = ""
    state: ContainerState | None = None
    last_state: ContainerState | None = None
    restart_count: int = 0
    ready: bool = False
    started: bool | None = None  # it has passed its startup probe
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] | None = None

    @property
    def has_restarted(self) -> bool:
        return bool(self.restart_count or (self.last_state and self.last_state.terminated))


class PodStatus(Record):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[DeviceClaimUse, ...] = ()
    nominated_node_name: str = ""
    resize: str = ""
    resources: Resources | None = None  # of the pod as a whole
    allocated_resources: dict[str, Quantity] | None = None

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        """In the order in which they start."""
        return self.init_container_statuses + self.container_statuses


class PendingStatus(PodStatus):
    """With the parts of a spec that matter only until its pod starts. See `mentions.py` for the first two."""

    mentions: dict[str, frozenset[int]] = {}  # by container
    awaited: dict[str, tuple[str, ...]] = {}  # by init container
    hooked: tuple[str, ...] = ()  # the containers that have a postStart hook
    pull_secrets: tuple[str, ...] = ()

"""The objects that make pods, and how each kind behaves.

Other modules never test a controller's kind by name. They ask its `ControllerBehavior`, which is known from an owner
reference alone, or the `Controller` itself, where that is in view.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from msgspec import field

from bot.model.meta import Condition, Object, Owner, Record, group_of, is_built_in
from bot.model.requests import pod_limits, pod_requests
from bot.model.spec import ClaimTemplate, Template
from bot.model.strategies import Strategy
from bot.model.template_digests import TemplateDigest
from bot.model.templates import ConfigSource, TemplateWithSources, pack, unpack

POD_TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
ARGO_TEMPLATE_HASH = "rollouts-pod-template-hash"


@dataclass(frozen=True)
class ControllerBehavior:
    """What one kind of owner does with its pods. The defaults are for an owner that we know nothing about."""

    kind: str
    group: str = ""

    # Where it stands among owners.
    is_workload: bool = False  # people think of it as one thing, whatever owns it and however its pods are labelled
    has_parent: bool = False  # usually made by another controller, which is then the workload
    is_one_revision: bool = False  # its parent makes another for each new template
    uses_replica_sets: bool = False

    # What its pods are like.
    serves: bool = False  # they are meant to stay ready, not to end
    is_periodic: bool = False  # they are made on a schedule
    one_pod_per_node: bool = False
    keeps_pod_names: bool = False  # a replacement has the name and the claims of the pod before it

    # How it is changed.
    template_path: tuple[str, ...] = ()  # to its pod template; empty where that is not known
    is_patchable: bool = False  # `kubectl patch` of its template takes effect
    must_be_recreated: bool = False  # its pods' spec cannot be edited
    replaces_pending_pods: bool = True  # when its template changes
    rolls_replicas: bool = False  # a new template replaces its running pods, a few at a time


class Ordinals(Record):
    start: int = 0


class ClaimRetention(Record):
    when_scaled: str = "Retain"


class JobTemplate(Record):
    spec: "ControllerSpec"


class ExitCodes(Record):
    operator: str = "In"
    values: tuple[int, ...] = ()

    @property
    def match_a_stopped_pod(self) -> bool:
        """One that ends on SIGTERM or SIGKILL."""
        return any((code in self.values) == (self.operator == "In") for code in (143, 137))


class FailureRule(Record):
    action: str = ""
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: tuple[Condition, ...] = ()


class PodFailurePolicy(Record):
    rules: tuple[FailureRule, ...] = ()


class ControllerSpec(Record):
    """One struct serves every kind, since they differ in a few fields only."""

    replicas: int | None = None  # a manifest leaves it to an autoscaler
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    paused: bool = False
    managed_by: str = ""
    min_ready_seconds: int = 0
    revision_history_limit: int = 10
    successful_jobs_history_limit: int = 3
    failed_jobs_history_limit: int = 1
    concurrency_policy: str = "Allow"
    pod_management_policy: str = "OrderedReady"
    template: Template | None = None
    job_template: JobTemplate | None = None
    strategy: Strategy | None = None
    update_strategy: Strategy | None = None
    ordinals: Ordinals | None = None
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    persistent_volume_claim_retention_policy: ClaimRetention | None = None
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    pod_failure_policy: PodFailurePolicy | None = None


class ControllerStatus(Record):
    observed_generation: int = 0
    start_time: Any = None  # it matters only by being there
    replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    updated_replicas: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    number_ready: int = 0
    number_available: int = 0
    updated_number_scheduled: int = 0
    active: int | list[Record] = 0  # a CronJob lists its Jobs here
    succeeded: int = 0
    failed: int = 0
    ready: int = 0
    current_revision: str = ""
    update_revision: str = ""
    conditions: tuple[Condition, ...] = ()


_NO_STATUS = ControllerStatus()


class Rescale(NamedTuple):
    """A change in the number of replicas that a workload wants."""

    before: int
    at: datetime


class Controller(Object):
    """Counts its pods as replicas. The kinds that count otherwise say so below."""

    behavior: ClassVar[ControllerBehavior]

    spec: ControllerSpec = field(default_factory=ControllerSpec)
    status: ControllerStatus = field(default_factory=ControllerStatus)
    # Of its template. These are no fields of the API, and only `fit` fills them in; see `cluster/written.py`.
    digest: TemplateDigest | None = None
    sources: tuple[ConfigSource, ...] = ()
    rescale: Rescale | None = None  # the last that a running bot has seen

    def __post_init__(self) -> None:
        if self.template:  # a bad quantity fails here, not in a filter
            pod_requests(self.template.spec)
            pod_limits(self.template.spec)

    @property
    def kind(self) -> str:
        return self.behavior.kind

    @property
    def template(self) -> Template | None:
        return self.spec.template

    @property
    def desired(self) -> int:
        """How many pods it wants at this moment."""
        return 1 if self.spec.replicas is None else self.spec.replicas

    @property
    def created(self) -> int:
        return self.status.replicas

    @property
    def ready(self) -> int:
        return self.status.ready_replicas

    @property
    def available(self) -> int:
        """Those that have been ready for `minReadySeconds`."""
        return self.status.available_replicas

    @property
    def updated(self) -> int:
        """Those of its present template."""
        return self.status.updated_replicas

    @property
    def is_untouched(self) -> bool:
        """Whether the API server has stored it, and no controller has written any status."""
        return self.metadata.generation > 0 and self.status == _NO_STATUS

    @property
    def is_behind(self) -> bool:
        """Whether its controller has yet to see its present spec."""
        return self.is_untouched or 0 < self.status.observed_generation < self.metadata.generation

    def note_rescale(self, earlier: "Controller", clock: Callable[[], datetime]) -> None:
        if self.behavior.is_workload and earlier.metadata.uid == self.metadata.uid:
            is_rescaled = earlier.spec.replicas != self.spec.replicas
            self.rescale = Rescale(earlier.desired, clock()) if is_rescaled else earlier.rescale

    @property
    def leaves_replicas_unset(self) -> bool:
        """Whether applying this as a manifest would keep the count that the cluster has."""
        return self.spec.replicas is None

    @property
    def first_ordinal(self) -> int:
        return self.spec.ordinals.start if self.spec.ordinals else 0

    def pod_names(self, count: int) -> Iterator[str]:
        """The names of its first pods. They are made up, unless it keeps its pods' names."""
        for ordinal in range(self.first_ordinal, self.first_ordinal + count):
            yield f"{self.name}-{ordinal}"

    @property
    def strategy(self) -> Strategy:
        return self.spec.strategy or self.spec.update_strategy or Strategy()


class Deployment(Controller):
    behavior = ControllerBehavior(
        "Deployment",
        "apps",
        is_workload=True,
        uses_replica_sets=True,
        serves=True,
        template_path=("spec", "template"),
        is_patchable=True,
        rolls_replicas=True,
    )


class _ReplicaSetSpec(ControllerSpec):
    template: TemplateWithSources | None = None  # type: ignore[assignment]


class ReplicaSet(Controller):
    behavior = ControllerBehavior(
        "ReplicaSet", "apps", has_parent=True, is_one_revision=True, serves=True, template_path=("spec", "template")
    )

    spec: _ReplicaSetSpec = field(default_factory=_ReplicaSetSpec)
    packed_template: bytes = b""

    def __post_init__(self) -> None:
        if self.spec.template:
            self.packed_template = pack(self.spec.template)
            self.spec.template = None
        if self.metadata.owner and self.spec.replicas == 0:  # old ReplicaSets outnumber live ones ten to one
            self.metadata.labels = {}

    @property
    def template(self) -> Template | None:
        return unpack(self.packed_template) if self.packed_template else None


class StatefulSet(Controller):
    behavior = ControllerBehavior(
        "StatefulSet",
        "apps",
        is_workload=True,
        serves=True,
        keeps_pod_names=True,
        template_path=("spec", "template"),
        is_patchable=True,
        replaces_pending_pods=False,
        rolls_replicas=True,
    )

    def partition_for(self, pod_name: str) -> int | None:
        """The partition at which a rolling update would reach this pod. None if it does already.

        A partition counts from the first pod, whatever that pod's ordinal is.
        """
        ordinal = pod_name.rpartition("-")[2]
        if not ordinal.isdecimal():
            return None
        position = int(ordinal) - self.first_ordinal
        return position if 0 <= position < self.strategy.partition else None


class DaemonSet(Controller):
    behavior = ControllerBehavior(
        "DaemonSet",
        "apps",
        is_workload=True,
        serves=True,
        one_pod_per_node=True,
        template_path=("spec", "template"),
        is_patchable=True,
        rolls_replicas=True,
    )

    @property
    def desired(self) -> int:
        return self.status.desired_number_scheduled

    @property
    def created(self) -> int:
        return self.status.current_number_scheduled

    @property
    def ready(self) -> int:
        return self.status.number_ready

    @property
    def available(self) -> int:
        return self.status.number_available

    @property
    def updated(self) -> int:
        return self.status.updated_number_scheduled


class ExtendedDaemonSet(DaemonSet):
    behavior = ControllerBehavior("ExtendedDaemonSet", "datadoghq.com", is_workload=True, one_pod_per_node=True)


class Job(Controller):
    behavior = ControllerBehavior(
        "Job", "batch", has_parent=True, template_path=("spec", "template"), must_be_recreated=True
    )

    @property
    def job_spec(self) -> ControllerSpec:
        return self.spec

    @property
    def template(self) -> Template | None:
        return self.job_spec.template

    @property
    def desired(self) -> int:
        job, succeeded = self.job_spec, self.status.succeeded
        if self.spec.suspend or self.has_ended:
            return 0
        if job.completions is None:  # a work queue, which starts no more pods once one has succeeded
            return 0 if succeeded else job.parallelism
        return min(job.parallelism, job.completions - succeeded)

    @property
    def has_ended(self) -> bool:
        endings = ("Complete", "Failed", "FailureTarget")
        return any(condition.type in endings and condition.status == "True" for condition in self.status.conditions)

    @property
    def created(self) -> int:
        return self.status.active if isinstance(self.status.active, int) else 0

    @property
    def ready(self) -> int:
        return self.status.ready

    @property
    def leaves_replicas_unset(self) -> bool:
        return False


class CronJob(Job):
    """Its counts are those of one run."""

    behavior = ControllerBehavior(
        "CronJob",
        "batch",
        is_workload=True,
        is_periodic=True,
        template_path=("spec", "jobTemplate", "spec", "template"),
        is_patchable=True,
        replaces_pending_pods=False,
    )

    @property
    def job_spec(self) -> ControllerSpec:
        return self.spec.job_template.spec if self.spec.job_template else self.spec


# Owners whose objects are never read from a cluster.
ARGO_ROLLOUT = ControllerBehavior(
    "Rollout", "argoproj.io", is_workload=True, uses_replica_sets=True, serves=True, template_path=("spec", "template")
)
EXTENDED_DAEMON_SET_REPLICA_SET = ControllerBehavior(
    "ExtendedDaemonSetReplicaSet", "datadoghq.com", has_parent=True, one_pod_per_node=True
)
KUBELET = ControllerBehavior("Node", one_pod_per_node=True)  # a static pod is owned by its node
BARE_POD = ControllerBehavior("Pod", must_be_recreated=True)

_KNOWN_OWNERS = {
    behavior.kind: behavior
    for behavior in (
        Deployment.behavior,
        ReplicaSet.behavior,
        StatefulSet.behavior,
        DaemonSet.behavior,
        ExtendedDaemonSet.behavior,
        Job.behavior,
        CronJob.behavior,
        ARGO_ROLLOUT,
        EXTENDED_DAEMON_SET_REPLICA_SET,
        KUBELET,
        BARE_POD,
    )
}


def qualified_kind(owner: Owner) -> str:
    """The owner's kind, with its API group if it only shares its name with a kind that we know.

    So OpenKruise's StatefulSet is `StatefulSet.apps.kruise.io`. Incidents and mutes are stored by this name, which is
    why every other kind keeps its plain one.
    """
    return _qualified(owner.kind, owner.api_version)


@lru_cache(maxsize=256)
def _qualified(kind: str, api_version: str) -> str:
    known, group = _KNOWN_OWNERS.get(kind), group_of(api_version)
    if known is None or group == known.group or is_built_in(group):
        return kind
    return f"{kind}.{group}"


@lru_cache(maxsize=256)
def behavior_of(kind: str) -> ControllerBehavior:
    """For a kind as `qualified_kind` names it."""
    name, _, group = kind.partition(".")
    known = _KNOWN_OWNERS.get(name)
    if known is None:
        return ControllerBehavior(kind)
    if not group:
        return known
    # A namesake makes the same sort of pods. Nothing is known of its fields, or of what editing it does.
    return replace(
        ControllerBehavior(kind, group),
        is_workload=known.is_workload,
        serves=known.serves,
        one_pod_per_node=known.one_pod_per_node,
        keeps_pod_names=known.keeps_pod_names,
    )


def revision_of(pod_labels: Mapping[str, str]) -> str:
    """The hash of the template that a pod was made from. Empty if its controller records none."""
    for key in (POD_TEMPLATE_HASH, REVISION_HASH, ARGO_TEMPLATE_HASH):
        if revision := pod_labels.get(key):
            return revision
    return ""


def with_revision(pod_labels: Mapping[str, str], behavior: ControllerBehavior, revision: str) -> dict[str, str]:
    """The labels of a pod of another revision."""
    if behavior is ARGO_ROLLOUT:
        return {**pod_labels, ARGO_TEMPLATE_HASH: revision}
    if not behavior.rolls_replicas:
        return dict(pod_labels)
    return {**pod_labels, POD_TEMPLATE_HASH if behavior.uses_replica_sets else REVISION_HASH: revision}

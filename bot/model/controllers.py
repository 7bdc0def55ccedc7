"""The objects that make pods. One struct serves all their kinds, since they differ in a few counters only."""

from msgspec import field

from bot.model.meta import Condition, Object, Record
from bot.model.requests import pod_limits, pod_requests
from bot.model.spec import ClaimTemplate, Container, PodSpec, Template

DAEMON_KINDS = ("DaemonSet", "ExtendedDaemonSet")
CONTROLLER_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob", *DAEMON_KINDS)


class RollingUpdate(Record):
    max_surge: int | str = "25%"
    max_unavailable: int | str = "25%"
    partition: int = 0


class Strategy(Record):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = field(default_factory=RollingUpdate)


class JobTemplate(Record):
    spec: "ControllerSpec"


class ControllerSpec(Record):
    replicas: int | None = None  # a manifest leaves it to an autoscaler
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    template: Template | None = None
    job_template: JobTemplate | None = None
    strategy: Strategy | None = None
    update_strategy: Strategy | None = None
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()


class ControllerStatus(Record):
    replicas: int = 0
    ready_replicas: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    number_ready: int = 0
    active: int | list[Record] = 0  # a CronJob lists its Jobs here
    succeeded: int = 0
    ready: int = 0
    update_revision: str = ""
    conditions: tuple[Condition, ...] = ()


class Controller(Object):
    kind: str = ""
    spec: ControllerSpec = field(default_factory=ControllerSpec)
    status: ControllerStatus = field(default_factory=ControllerStatus)

    def __post_init__(self) -> None:
        if self.metadata.owner_references and self.spec.replicas == 0:
            self.spec.template, self.metadata.labels = None, {}  # old ReplicaSets outnumber live ones ten to one
        elif (owner := self.metadata.owner) and owner.kind == "Deployment" and self.template:
            # Its Deployment has the template. Here only the names matter, which tell what a webhook has added.
            written = self.template.spec
            self.template.spec = PodSpec(
                tuple(Container(each.name) for each in written.containers + written.init_containers)
            )
        if self.template:  # a bad quantity fails here, not in a rule
            pod_requests(self.template.spec)
            pod_limits(self.template.spec)

    @property
    def pod_source(self) -> ControllerSpec:
        return self.spec.job_template.spec if self.spec.job_template else self.spec

    @property
    def template(self) -> Template | None:
        return self.pod_source.template

    @property
    def desired(self) -> int:
        """How many pods it wants at this moment."""
        if self.kind in DAEMON_KINDS:
            return self.status.desired_number_scheduled
        if self.kind not in ("Job", "CronJob"):
            return 1 if self.spec.replicas is None else self.spec.replicas
        ended = any(
            each.status == "True" and each.type in ("Complete", "Failed", "FailureTarget")
            for each in self.status.conditions
        )
        job = self.pod_source
        if ended or self.spec.suspend or (job.completions is None and self.status.succeeded):
            return 0
        return (
            job.parallelism
            if job.completions is None
            else min(job.parallelism, job.completions - self.status.succeeded)
        )

    @property
    def created(self) -> int:
        active = self.status.active if isinstance(self.status.active, int) else 0
        return self.status.replicas or self.status.current_number_scheduled or active

    @property
    def ready(self) -> int:
        return self.status.ready_replicas or self.status.number_ready or self.status.ready

    @property
    def managed_by(self) -> str:
        """The tool that would undo a change made with kubectl, if any."""
        if self.metadata.annotations.argo_cd or "argocd.argoproj.io/instance" in self.labels:
            return "Argo CD"
        if any(".toolkit.fluxcd.io/" in key for key in self.labels):
            return "Flux"
        if self.labels.get("app.kubernetes.io/managed-by") == "Helm":
            return "Helm"
        owner = self.metadata.owner
        return f"{owner.kind} {owner.name}" if owner else ""

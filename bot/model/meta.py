"""What all API objects share. Structs name only the fields that we use; the decoder skips the rest unread."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Struct, field

# A struct that has such a field passes it through `believable` or `bounded` as it is decoded.
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Labels = dict[str, str]

# On a namespace, these add to the node selector of each of its pods. The second is OpenShift's.
NAMESPACE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
PROJECT_SELECTOR = "openshift.io/node-selector"
SCALE_UP_DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
SELECTED_NODE = "volume.kubernetes.io/selected-node"

_FIRST_YEAR, _LAST_YEAR = 1971, 2199


def believable(moment: datetime | None) -> datetime | None:
    """None for a time such as the year 1, which is Go's way to say never, and with which no sum can be done."""
    return moment if moment and _FIRST_YEAR <= moment.year <= _LAST_YEAR else None


def bounded(deadline: datetime | None) -> datetime | None:
    """For a time that means something merely by being set. An odd one is still long past, or far off."""
    if deadline is None or believable(deadline):
        return deadline
    return datetime(_FIRST_YEAR if deadline.year < _FIRST_YEAR else _LAST_YEAR, 1, 1, tzinfo=UTC)


class Record(Struct, rename="camel", omit_defaults=True, gc=False):
    """A slice of an API object. Records are never changed once they are in a Snapshot."""


class Annotations(Struct, frozen=True, omit_defaults=True, gc=False):
    """The only annotations that are ever decoded, so that no others can leak."""

    channel: str = field(default="", name="why-pending/channel")
    mention: str = field(default="", name="why-pending/mention")
    mention_when: str = field(default="", name="why-pending/mention-when")
    mention_in_outages: str | bool = field(default="", name="why-pending/mention-in-outages")
    # These two as a route spells them, which is how people copy them.
    mention_when_as_in_route: str = field(default="", name="why-pending/mention_when")
    mention_in_outages_as_in_route: str | bool = field(default="", name="why-pending/mention_in_outages")
    digest: str | bool = field(default="", name="why-pending/digest")
    ignore: str | bool = field(default="", name="why-pending/ignore")
    limit_ranger: str = field(default="", name="kubernetes.io/limit-ranger")
    mirror: str = field(default="", name="kubernetes.io/config.mirror")
    selected_node: str = field(default="", name=SELECTED_NODE)
    bind_completed: str = field(default="", name="pv.kubernetes.io/bind-completed")
    storage_class: str | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")
    default_class: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    migrated_plugins: str = field(default="", name="storage.alpha.kubernetes.io/migrated-plugins")
    node_selector: str = field(default="", name=NAMESPACE_SELECTOR)
    project_node_selector: str = field(default="", name=PROJECT_SELECTOR)
    argo_cd: str = field(default="", name="argocd.argoproj.io/tracking-id")
    argo_cd_hook: str = field(default="", name="argocd.argoproj.io/hook")
    revision: str = field(default="", name="deployment.kubernetes.io/revision")
    volcano_group: str = field(default="", name="scheduling.k8s.io/group-name")
    kueue_workload: str = field(default="", name="kueue.x-k8s.io/workload")
    kueue_group: str = field(default="", name="kueue.x-k8s.io/pod-group-name")
    kueue_group_size: str = field(default="", name="kueue.x-k8s.io/pod-group-total-count")
    safe_to_evict: str | bool = field(default="", name="cluster-autoscaler.kubernetes.io/safe-to-evict")
    scale_up_delay: str = field(default="", name=SCALE_UP_DELAY)
    do_not_disrupt: str | bool = field(default="", name="karpenter.sh/do-not-disrupt")
    vpa_updates: str = field(default="", name="vpaUpdates")
    istio_inject: str | bool = field(default="", name="sidecar.istio.io/inject")
    linkerd_inject: str = field(default="", name="linkerd.io/inject")
    helm_hook: str = field(default="", name="helm.sh/hook")
    helm_release: str = field(default="", name="meta.helm.sh/release-name")
    helm_release_namespace: str = field(default="", name="meta.helm.sh/release-namespace")

    @property
    def opted_out(self) -> bool:
        return str(self.ignore).lower() == "true"

    def was_defaulted(self, container: str, resource: str, side: str = "request") -> bool:
        """The note reads `LimitRanger plugin set: cpu, memory request for container app; cpu limit for ...`."""
        for part in self.limit_ranger.removeprefix("LimitRanger plugin set: ").split("; "):
            resources, _, target = part.partition(f" {side} for ")
            if resource in resources.split(", ") and target.split()[-1:] == [container]:
                return True
        return False

    @property
    def forbids_eviction(self) -> bool:
        return str(self.safe_to_evict).lower() == "false" or str(self.do_not_disrupt).lower() == "true"


NO_ANNOTATIONS = Annotations()


def group_of(api_version: str) -> str:
    """`apps` for `apps/v1`, and empty for `v1`."""
    return api_version.rpartition("/")[0]


def is_built_in(group: str) -> bool:
    """Whether no custom resource can be of this API group: theirs must hold a dot."""
    return "." not in group


class Owner(Struct, frozen=True, rename="camel", gc=False):
    """An owner reference. Custom resources reuse names such as Job, so its kind means little without its group."""

    kind: str
    name: str
    controller: bool = False
    api_version: str = ""

    @property
    def group(self) -> str:
        return group_of(self.api_version)


class Meta(Record):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    generate_name: str = ""
    labels: Labels = {}
    annotations: Annotations = NO_ANNOTATIONS
    owner_references: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    generation: int = 0
    resource_version: str | int = ""  # orders a dump's objects, and is otherwise cleared: a new one is no change

    def __post_init__(self) -> None:
        self.creation_timestamp = believable(self.creation_timestamp)
        if self.deletion_timestamp:
            self.deletion_timestamp = bounded(self.deletion_timestamp)

    @property
    def version(self) -> int:
        """Zero where it is not known."""
        text = str(self.resource_version)
        return int(text) if text.isdecimal() and len(text) < 20 else 0

    @property
    def owner(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return self.owner_references[0] if self.owner_references else None


class Condition(Record):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    last_heartbeat_time: Time | None = None  # dates a dump, and is then cleared: a heartbeat is no change

    def __post_init__(self) -> None:
        self.last_transition_time = believable(self.last_transition_time)
        if self.last_heartbeat_time:
            self.last_heartbeat_time = believable(self.last_heartbeat_time)


def condition(conditions: tuple[Condition, ...], name: str) -> Condition | None:
    for reported in conditions:
        if reported.type == name:
            return reported
    return None


class Object(Record):
    """A top-level object."""

    metadata: Meta

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def labels(self) -> Labels:
        return self.metadata.labels

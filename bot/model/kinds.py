"""Every kind of object that is read. The chart's RBAC rules are tested against this table."""

from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from bot.model import (
    budgets,
    controllers,
    csi,
    devices,
    gangs,
    karpenter,
    kueue,
    metrics,
    node_groups,
    nodes,
    policies,
    revisions,
    storage,
    vertical_autoscalers,
)
from bot.model.controllers import Controller
from bot.model.gangs import GangScheduler
from bot.model.meta import Object, is_built_in

T_co = TypeVar("T_co", bound=Object, covariant=True)
T = TypeVar("T", bound=Object)
C = TypeVar("C", bound=Controller)


class Availability(StrEnum):
    """How much is known of a kind. One that could not be read is unknown, which is not the same as empty."""

    CURRENT = "current"
    STALE = "stale"  # it was read, but its watch has broken
    LOADING = "loading"
    NOT_INSTALLED = "not installed"  # the cluster has no such kind, so there is nothing to tell anyone
    OTHER_VERSION = "other version"  # it is installed, but in no API version that can be read
    FORBIDDEN = "forbidden"
    FAILING = "failing"  # the API server answers with errors
    NOT_IN_DUMP = "not in the dump"
    NOT_READ = "not read"  # nobody asked, as for nodes when only some namespaces are watched

    @property
    def is_known(self) -> bool:
        return self in (Availability.CURRENT, Availability.STALE)


@dataclass(frozen=True, eq=False)
class Kind(Generic[T_co]):
    """A resource of the API, and the struct that it is decoded into.

    For example, `snapshot.get(kinds.STORAGE_CLASS, "fast")` is a `StorageClass` or None.
    """

    group: str
    name: str
    plural: str
    struct: type[T_co]
    namespaced: bool = False
    versions: tuple[str, ...] = ("v1",)  # tried in turn
    essential: bool = False  # an old view of it could invent or end an incident; the others only sharpen a diagnosis
    optional: bool = False  # read only where API discovery lists it, and never waited for
    keep_events: Container[str] = ()  # the reasons of the events about it that can explain something
    only: tuple[str, str] | None = None  # the namespace and name of the one object that is read
    tells_of_nodes: bool = False  # so it is not read when confined to some namespaces, since nodes are not

    def __repr__(self) -> str:
        return self.resource

    @property
    def resource(self) -> str:
        """As kubectl and RBAC write it: `pods`, `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def is_custom(self) -> bool:
        return not is_built_in(self.group) and not self.group.endswith(".k8s.io")

    def path(self, version: str, namespace: str = "") -> str:
        root = f"/apis/{self.group}/{version}" if self.group else f"/api/{version}"
        return f"{root}/namespaces/{namespace}/{self.plural}" if namespace else f"{root}/{self.plural}"

    def scopes(self, namespaces: tuple[str, ...]) -> tuple[str, ...]:
        """Where to read it: cluster-wide (an empty name) or, when confined to some namespaces, in each of them."""
        if not namespaces:
            return (self.only[0] if self.only else "",)
        return namespaces if self.namespaced and not self.tells_of_nodes else ()


AnyKind = Kind[Any]


class _AllButNoise:
    """An event whose reason is not known may still be the explanation."""

    _NOISE = frozenset({"Killing", "Scheduled", "Created", "DNSConfigForming", "FailedPreStopHook"})

    def __contains__(self, reason: object) -> bool:
        return reason not in self._NOISE


_OF_CONTROLLERS = ("FailedCreate", "SuccessfulCreate", "ScalingReplicaSet", "FailedDaemonPod", "RecreatingFailedPod")


def _controller(struct: type[C], plural: str, version: str = "v1", *, optional: bool = False) -> Kind[C]:
    return Kind(
        struct.behavior.group,
        struct.behavior.kind,
        plural,
        struct,
        namespaced=True,
        versions=(version,),
        essential=not optional,
        optional=optional,
        keep_events=_OF_CONTROLLERS,
    )


def _node_class(group: str, name: str, versions: tuple[str, ...]) -> Kind[karpenter.NodeClass]:
    return Kind(group, name, f"{name.lower()}es", karpenter.NodeClass, versions=versions, optional=True)


def _of_devices(struct: type[T], plural: str, *, namespaced: bool = False) -> Kind[T]:
    versions = ("v1", "v1beta2", "v1beta1")
    return Kind("resource.k8s.io", struct.__name__, plural, struct, namespaced, versions, optional=True)


def _of_kueue(name: str, struct: type[T], *, namespaced: bool = False, older: tuple[str, ...] = ()) -> Kind[T]:
    plural = f"{name.lower()}es" if name.endswith("s") else f"{name.lower()}s"
    return Kind(kueue.GROUP, name, plural, struct, namespaced, ("v1beta2", "v1beta1", *older), optional=True)


def _pod_group(scheduler: GangScheduler, *versions: str, keep_events: tuple[str, ...] = ()) -> Kind[gangs.PodGroup]:
    return Kind(
        scheduler.value, "PodGroup", "podgroups", gangs.PodGroup, True, versions, optional=True, keep_events=keep_events
    )


# Pods and events have decoders of their own, and their own places in a Snapshot.
POD = Kind("", "Pod", "pods", Object, namespaced=True, essential=True, keep_events=_AllButNoise())
EVENT = Kind("", "Event", "events", Object, namespaced=True, essential=True)

NODE = Kind("", "Node", "nodes", nodes.Node, essential=True, keep_events=("NodeNotSchedulable",))
NAMESPACE = Kind("", "Namespace", "namespaces", Object)

DEPLOYMENT = _controller(controllers.Deployment, "deployments")
REPLICA_SET = _controller(controllers.ReplicaSet, "replicasets")
STATEFUL_SET = _controller(controllers.StatefulSet, "statefulsets")
DAEMON_SET = _controller(controllers.DaemonSet, "daemonsets")
JOB = _controller(controllers.Job, "jobs")
CRON_JOB = _controller(controllers.CronJob, "cronjobs")
EXTENDED_DAEMON_SET = _controller(controllers.ExtendedDaemonSet, "extendeddaemonsets", "v1alpha1", optional=True)
CONTROLLER_REVISION = Kind(
    "apps", "ControllerRevision", "controllerrevisions", revisions.ControllerRevision, namespaced=True
)

VOLUME_CLAIM = Kind(
    "", "PersistentVolumeClaim", "persistentvolumeclaims", storage.Claim, namespaced=True, keep_events=_AllButNoise()
)
VOLUME = Kind("", "PersistentVolume", "persistentvolumes", storage.PersistentVolume)
STORAGE_CLASS = Kind("storage.k8s.io", "StorageClass", "storageclasses", storage.StorageClass)
CSI_NODE = Kind("storage.k8s.io", "CSINode", "csinodes", csi.CsiNode)
CSI_DRIVER = Kind("storage.k8s.io", "CSIDriver", "csidrivers", csi.CsiDriver)
VOLUME_ATTACHMENT = Kind("storage.k8s.io", "VolumeAttachment", "volumeattachments", csi.VolumeAttachment)
STORAGE_CAPACITY = Kind(
    "storage.k8s.io",
    "CSIStorageCapacity",
    "csistoragecapacities",
    csi.StorageCapacity,
    namespaced=True,
    versions=("v1", "v1beta1"),
    tells_of_nodes=True,
)

RESOURCE_SLICE = _of_devices(devices.ResourceSlice, "resourceslices")
DEVICE_CLASS = _of_devices(devices.DeviceClass, "deviceclasses")
RESOURCE_CLAIM = _of_devices(devices.ResourceClaim, "resourceclaims", namespaced=True)
RESOURCE_CLAIM_TEMPLATE = _of_devices(devices.ResourceClaimTemplate, "resourceclaimtemplates", namespaced=True)
OF_DEVICES: tuple[AnyKind, ...] = (RESOURCE_SLICE, DEVICE_CLASS, RESOURCE_CLAIM, RESOURCE_CLAIM_TEMPLATE)

LIMIT_RANGE = Kind("", "LimitRange", "limitranges", policies.LimitRange, namespaced=True)
RESOURCE_QUOTA = Kind("", "ResourceQuota", "resourcequotas", policies.Quota, namespaced=True)
DISRUPTION_BUDGET = Kind(
    "policy", "PodDisruptionBudget", "poddisruptionbudgets", budgets.DisruptionBudget, namespaced=True
)
PRIORITY_CLASS = Kind("scheduling.k8s.io", "PriorityClass", "priorityclasses", policies.PriorityClass)
RUNTIME_CLASS = Kind("node.k8s.io", "RuntimeClass", "runtimeclasses", policies.RuntimeClass)
SERVICE_ACCOUNT = Kind("", "ServiceAccount", "serviceaccounts", Object, namespaced=True)
VERTICAL_AUTOSCALER = Kind(
    "autoscaling.k8s.io",
    "VerticalPodAutoscaler",
    "verticalpodautoscalers",
    vertical_autoscalers.VerticalAutoscaler,
    namespaced=True,
    optional=True,
)
# Only a terminal asks for these, with its user's rights.
CONFIG_MAP_NAMES = Kind("", "ConfigMap", "configmaps", policies.ConfigMapNames)
HORIZONTAL_AUTOSCALER = Kind(
    "autoscaling",
    "HorizontalPodAutoscaler",
    "horizontalpodautoscalers",
    policies.HorizontalAutoscaler,
    namespaced=True,
    keep_events=("SuccessfulRescale",),
)
# Never read. What any other kind reports of a pod that it could not create is filed here, by the name `Kind/name`.
OTHER_OWNER = Kind("", "Owner", "owners", Object, namespaced=True, optional=True)

_KARPENTER_VERSIONS = ("v1", "v1beta1")
NODE_POOL = Kind(
    "karpenter.sh",
    "NodePool",
    "nodepools",
    karpenter.NodePool,
    versions=_KARPENTER_VERSIONS,
    optional=True,
    keep_events=("NoCompatibleInstanceTypes",),
)
NODE_CLAIM = Kind(
    "karpenter.sh",
    "NodeClaim",
    "nodeclaims",
    karpenter.NodeClaim,
    versions=_KARPENTER_VERSIONS,
    optional=True,
    keep_events=("InsufficientCapacityError",),
)
EC2_NODE_CLASS = _node_class("karpenter.k8s.aws", "EC2NodeClass", _KARPENTER_VERSIONS)
AKS_NODE_CLASS = _node_class("karpenter.azure.com", "AKSNodeClass", ("v1", "v1beta1", "v1alpha2"))
AUTO_MODE_NODE_CLASS = _node_class("eks.amazonaws.com", "NodeClass", ("v1",))
NODE_CLASSES = (EC2_NODE_CLASS, AKS_NODE_CLASS, AUTO_MODE_NODE_CLASS)
NODE_GROUPS = Kind(
    "",
    "ConfigMap",
    "configmaps",
    node_groups.NodeGroups,
    namespaced=True,
    optional=True,
    keep_events=(*node_groups.FAILURES, node_groups.ASKED, node_groups.GAVE_UP, "MaxNodesTotalReached"),
    only=(node_groups.STATUS_NAMESPACE, node_groups.STATUS_NAME),
    tells_of_nodes=True,
)
OF_AUTOSCALERS: tuple[AnyKind, ...] = (NODE_POOL, NODE_CLAIM, *NODE_CLASSES, NODE_GROUPS)

KUEUE_WORKLOAD = _of_kueue("Workload", kueue.KueueWorkload, namespaced=True)
LOCAL_QUEUE = _of_kueue("LocalQueue", kueue.LocalQueue, namespaced=True)
CLUSTER_QUEUE = _of_kueue("ClusterQueue", kueue.ClusterQueue)
RESOURCE_FLAVOR = _of_kueue("ResourceFlavor", kueue.ResourceFlavor)
COHORT = _of_kueue("Cohort", kueue.Cohort, older=("v1alpha1",))
ADMISSION_CHECK = _of_kueue("AdmissionCheck", kueue.AdmissionCheck)
WORKLOAD_PRIORITY_CLASS = _of_kueue("WorkloadPriorityClass", kueue.WorkloadPriorityClass)
VOLCANO_QUEUE = Kind(
    GangScheduler.VOLCANO.value, "Queue", "queues", gangs.VolcanoQueue, versions=("v1beta1",), optional=True
)
VOLCANO_POD_GROUP = _pod_group(GangScheduler.VOLCANO, "v1beta1", keep_events=("Unschedulable",))
POD_GROUPS = {
    GangScheduler.VOLCANO: VOLCANO_POD_GROUP,
    GangScheduler.COSCHEDULING: _pod_group(GangScheduler.COSCHEDULING, "v1alpha1"),
    GangScheduler.KUBERNETES: _pod_group(GangScheduler.KUBERNETES, "v1", "v1beta1", "v1alpha3", "v1alpha2"),
}
OF_QUEUES: tuple[AnyKind, ...] = (
    KUEUE_WORKLOAD,
    LOCAL_QUEUE,
    CLUSTER_QUEUE,
    RESOURCE_FLAVOR,
    COHORT,
    ADMISSION_CHECK,
    WORKLOAD_PRIORITY_CLASS,
    VOLCANO_QUEUE,
    *POD_GROUPS.values(),
)

_METRICS_VERSIONS = ("v1beta1", "v1")
NODE_METRICS = Kind("metrics.k8s.io", "NodeMetrics", "nodes", metrics.NodeMetrics, versions=_METRICS_VERSIONS)
POD_METRICS = Kind(
    "metrics.k8s.io", "PodMetrics", "pods", metrics.PodMetrics, namespaced=True, versions=_METRICS_VERSIONS
)

DAEMON_SETS: tuple[Kind[Controller], ...] = (DAEMON_SET, EXTENDED_DAEMON_SET)
CONTROLLERS: tuple[Kind[Controller], ...] = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, JOB, CRON_JOB, *DAEMON_SETS)
WATCHED: tuple[AnyKind, ...] = (
    POD,
    NODE,
    EVENT,
    NAMESPACE,
    VOLUME_CLAIM,
    VOLUME,
    LIMIT_RANGE,
    RESOURCE_QUOTA,
    SERVICE_ACCOUNT,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    VERTICAL_AUTOSCALER,
    DISRUPTION_BUDGET,
    *CONTROLLERS,
    CONTROLLER_REVISION,
    STORAGE_CLASS,
    CSI_NODE,
    CSI_DRIVER,
    VOLUME_ATTACHMENT,
    STORAGE_CAPACITY,
    *OF_DEVICES,
    *OF_AUTOSCALERS,
    *OF_QUEUES,
)
ALL: tuple[AnyKind, ...] = (*WATCHED, HORIZONTAL_AUTOSCALER, NODE_METRICS, POD_METRICS)

_BY_GROUP_AND_NAME = {(kind.group, kind.name): kind for kind in ALL} | {("events.k8s.io", "Event"): EVENT}
_BY_NAME = {kind.name: kind for kind in reversed(ALL)}  # of several, the first


def find(name: str, group: str = "") -> AnyKind | None:
    """None for a kind that is not read, such as a custom resource that only shares a name with one that is.

    Without a group, as in a trimmed dump, the name alone decides.
    """
    if is_built_in(group):
        return _BY_NAME.get(name)
    return _BY_GROUP_AND_NAME.get((group, name))

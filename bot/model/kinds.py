"""Every kind that is read, and where. The chart's RBAC rules are tested against this table."""

from typing import NamedTuple

from bot.model.controllers import Controller
from bot.model.meta import Object
from bot.model.metrics import NodeMetrics, PodMetrics
from bot.model.nodes import Node
from bot.model.policies import HorizontalAutoscaler, LimitRange, PriorityClass, Quota, RuntimeClass
from bot.model.storage import Claim, CsiNode, DeviceClaim, PersistentVolume, StorageClass


class Kind(NamedTuple):
    name: str
    group: str
    plural: str
    namespaced: bool
    struct: type[Object] = Object  # pods and events have decoders of their own
    versions: tuple[str, ...] = ("v1",)  # tried in turn

    def path(self, version: str, namespace: str = "") -> str:
        root = f"/apis/{self.group}/{version}" if self.group else f"/api/{version}"
        return f"{root}/namespaces/{namespace}/{self.plural}" if namespace else f"{root}/{self.plural}"


WATCHED = (
    Kind("Pod", "", "pods", True),
    Kind("Node", "", "nodes", False, Node),
    Kind("Event", "", "events", True),
    Kind("Namespace", "", "namespaces", False),
    Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", True, Claim),
    Kind("PersistentVolume", "", "persistentvolumes", False, PersistentVolume),
    Kind("LimitRange", "", "limitranges", True, LimitRange),
    Kind("ResourceQuota", "", "resourcequotas", True, Quota),
    Kind("Deployment", "apps", "deployments", True, Controller),
    Kind("ReplicaSet", "apps", "replicasets", True, Controller),
    Kind("StatefulSet", "apps", "statefulsets", True, Controller),
    Kind("DaemonSet", "apps", "daemonsets", True, Controller),
    Kind("Job", "batch", "jobs", True, Controller),
    Kind("CronJob", "batch", "cronjobs", True, Controller),
    Kind("StorageClass", "storage.k8s.io", "storageclasses", False, StorageClass),
    Kind("CSINode", "storage.k8s.io", "csinodes", False, CsiNode),
    Kind("ResourceClaim", "resource.k8s.io", "resourceclaims", True, DeviceClaim, ("v1", "v1beta2", "v1beta1")),
    Kind("ExtendedDaemonSet", "datadoghq.com", "extendeddaemonsets", True, Controller, ("v1alpha1",)),
)
# Admission has already applied these to a pod that exists; only `fit` needs them.
FOR_MANIFESTS = (
    Kind("PriorityClass", "scheduling.k8s.io", "priorityclasses", False, PriorityClass),
    Kind("RuntimeClass", "node.k8s.io", "runtimeclasses", False, RuntimeClass),
)
_ONLY_IN_MANIFESTS = Kind(
    "HorizontalPodAutoscaler", "autoscaling", "horizontalpodautoscalers", True, HorizontalAutoscaler
)
NODE_METRICS = Kind("NodeMetrics", "metrics.k8s.io", "nodes", False, NodeMetrics, ("v1beta1", "v1"))
POD_METRICS = Kind("PodMetrics", "metrics.k8s.io", "pods", True, PodMetrics, ("v1beta1", "v1"))

KINDS = {kind.name: kind for kind in (*WATCHED, *FOR_MANIFESTS, _ONLY_IN_MANIFESTS, NODE_METRICS, POD_METRICS)}


def scopes(kind: Kind, namespaces: tuple[str, ...]) -> tuple[str, ...]:
    """Where to read a kind: cluster-wide (an empty name), or, when confined, in each namespace."""
    if not namespaces:
        return ("",)
    return namespaces if kind.namespaced else ()

"""The cause codes. They are public: JSON, metrics, settings and the database all carry them."""

from enum import StrEnum


class Cause(StrEnum):
    CPU = "cpu"
    MEMORY = "memory"
    EPHEMERAL_STORAGE = "ephemeral-storage"
    EXTENDED_RESOURCE = "extended-resource"
    POD_LIMIT = "pod-limit"
    TAINT = "taint"
    NODE_NOT_READY = "node-not-ready"
    NODE_PRESSURE = "node-pressure"
    CORDONED = "cordoned"
    NO_NODES = "no-nodes"
    NODE_AFFINITY = "node-affinity"
    POD_AFFINITY = "pod-affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity"
    TOPOLOGY_SPREAD = "topology-spread"
    HOST_PORT = "host-port"
    PVC = "pvc"
    VOLUME_ZONE = "volume-zone"
    VOLUME_LIMIT = "volume-limit"
    DEVICE_CLAIM = "device-claim"
    GATED = "gated"
    GANG = "gang"
    NO_SCHEDULER = "no-scheduler"
    PREEMPTING = "preempting"
    SCHEDULER_ERROR = "scheduler-error"
    IMAGE_PULL = "image-pull"
    CONTAINER_CONFIG = "container-config"
    VOLUME_MOUNT = "volume-mount"
    SANDBOX = "sandbox"
    STARTING = "starting"
    QUOTA = "quota"
    ADMISSION = "admission"
    TERMINATING = "terminating"
    UNKNOWN = "unknown"

    @property
    def gist(self) -> str:
        """A few words that stand for the cause where there is no room, or no evidence, for more."""
        return _GISTS[self]


MEANT_TO_WAIT = frozenset({Cause.GATED, Cause.GANG, Cause.STARTING})

_GISTS = {
    Cause.CPU: "not enough CPU",
    Cause.MEMORY: "not enough memory",
    Cause.EPHEMERAL_STORAGE: "not enough local disk",
    Cause.EXTENDED_RESOURCE: "not enough GPUs or other devices",
    Cause.POD_LIMIT: "nodes are at their pod limit",
    Cause.TAINT: "nodes are reserved by a taint",
    Cause.NODE_NOT_READY: "nodes are not ready",
    Cause.NODE_PRESSURE: "nodes are under pressure",
    Cause.CORDONED: "nodes are cordoned",
    Cause.NO_NODES: "the cluster has no nodes",
    Cause.NODE_AFFINITY: "nodes do not match the selector",
    Cause.POD_AFFINITY: "must run beside other pods",
    Cause.POD_ANTI_AFFINITY: "must keep away from other pods",
    Cause.TOPOLOGY_SPREAD: "must spread evenly",
    Cause.HOST_PORT: "a host port is taken",
    Cause.PVC: "a volume claim is not ready",
    Cause.VOLUME_ZONE: "the volume is out of reach",
    Cause.VOLUME_LIMIT: "nodes can attach no more volumes",
    Cause.DEVICE_CLAIM: "a device claim is not met",
    Cause.GATED: "held by a scheduling gate",
    Cause.GANG: "waiting for its group or queue",
    Cause.NO_SCHEDULER: "its scheduler has not answered",
    Cause.PREEMPTING: "waiting for preempted pods to leave",
    Cause.SCHEDULER_ERROR: "the scheduler hit an error",
    Cause.IMAGE_PULL: "the image cannot be pulled",
    Cause.CONTAINER_CONFIG: "a container cannot start",
    Cause.VOLUME_MOUNT: "a volume cannot be mounted",
    Cause.SANDBOX: "the pod's network or sandbox failed",
    Cause.STARTING: "still starting",
    Cause.QUOTA: "over a resource quota",
    Cause.ADMISSION: "refused by the API server",
    Cause.TERMINATING: "waiting for an old pod to go",
    Cause.UNKNOWN: "cause not known",
}

_BY_RESOURCE = {
    "cpu": Cause.CPU,
    "memory": Cause.MEMORY,
    "ephemeral-storage": Cause.EPHEMERAL_STORAGE,
    "pods": Cause.POD_LIMIT,
}


def cause_of_resource(resource: str) -> Cause:
    return _BY_RESOURCE.get(resource, Cause.EXTENDED_RESOURCE)

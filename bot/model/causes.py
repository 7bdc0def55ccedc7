"""The causes, a row each. Their codes are public: JSON, metrics, settings and the database all carry them.

`python -m tools.doc_tables` writes the tables of docs/causes.md from these rows.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum


class PodState(Enum):
    """How far a stuck pod has got. The values are headings in the manual."""

    NOT_CREATED = "The pod does not exist"
    WAITING = "The pod is waiting"
    UNSCHEDULABLE = "No node will take the pod"
    NOT_STARTED = "The pod has a node"
    RUNNING = "The pod runs"
    ANY = "In any state"


@dataclass(frozen=True)
class CauseInfo:
    code: str
    state: PodState
    gist: str  # a few words that stand for the cause where there is no room, or no evidence, for more
    meaning: str
    usual_fixes: str = "Mend what the message names"  # said of an unschedulable pod where nodes are not in view
    check_reason: str = "unknown"  # what `check` prints for a pod that has no node
    is_expected_wait: bool = False  # nothing is wrong yet, so an alert waits longer
    is_queue: bool = False  # the pod waits for its turn, before any node is asked for
    only_scheduler_knows: bool = False  # no filter replays it, so the scheduler's message is believed over the replay


class Cause(StrEnum):
    """A member is its code as a string, and has its row as `info`."""

    info: CauseInfo

    def __new__(cls, info: CauseInfo) -> "Cause":
        member = str.__new__(cls, info.code)
        member._value_ = info.code
        member.info = info
        return member

    CPU = CauseInfo(
        "cpu",
        PodState.UNSCHEDULABLE,
        gist="not enough CPU",
        meaning="The CPU request is larger than any node, or no node has that much left",
        usual_fixes="Correct a unit, change the strategy, roll back, add nodes",
        check_reason="cpu",
    )
    MEMORY = CauseInfo(
        "memory",
        PodState.UNSCHEDULABLE,
        gist="not enough memory",
        meaning="The memory request is larger than any node, or no node has that much left",
        usual_fixes="Correct a unit, change the strategy, roll back, add nodes",
        check_reason="memory",
    )
    EPHEMERAL_STORAGE = CauseInfo(
        "ephemeral-storage",
        PodState.UNSCHEDULABLE,
        gist="not enough local disk",
        meaning="The request for local disk is larger than any node, or no node has that much left",
        usual_fixes="Roll back, add nodes, lower the request",
    )
    EXTENDED_RESOURCE = CauseInfo(
        "extended-resource",
        PodState.UNSCHEDULABLE,
        gist="not enough GPUs or other devices",
        meaning="GPUs, huge pages and the like are taken or absent",
        usual_fixes="Add nodes, move the holder, repair the device plugin",
    )
    POD_LIMIT = CauseInfo(
        "pod-limit",
        PodState.UNSCHEDULABLE,
        gist="nodes are at their pod limit",
        meaning="Nodes hold as many pods as they may",
        usual_fixes="Add a node",
    )
    TAINT = CauseInfo(
        "taint",
        PodState.UNSCHEDULABLE,
        gist="nodes are reserved by a taint",
        meaning="The nodes that could run it have a taint that it does not tolerate",
        usual_fixes="Tolerate that one taint",
        check_reason="taint",
    )
    NODE_NOT_READY = CauseInfo(
        "node-not-ready",
        PodState.UNSCHEDULABLE,
        gist="nodes are not ready",
        meaning="The nodes that could run it are down, or it is on one that is",
        usual_fixes="Repair or replace the nodes",
        check_reason="taint",
    )
    NODE_PRESSURE = CauseInfo(
        "node-pressure",
        PodState.UNSCHEDULABLE,
        gist="nodes are under pressure",
        meaning="The nodes that could run it are low on memory, disk or process IDs",
        usual_fixes="Free some on those nodes",
        check_reason="taint",
    )
    CORDONED = CauseInfo(
        "cordoned",
        PodState.UNSCHEDULABLE,
        gist="nodes are cordoned",
        meaning="The nodes that could run it are closed to new pods",
        usual_fixes="Uncordon as many as it takes",
    )
    NO_NODES = CauseInfo(
        "no-nodes",
        PodState.UNSCHEDULABLE,
        gist="the cluster has no nodes",
        meaning="The cluster has no nodes",
        usual_fixes="Add a node",
    )
    NODE_AFFINITY = CauseInfo(
        "node-affinity",
        PodState.UNSCHEDULABLE,
        gist="nodes do not match the selector",
        meaning="No node has the labels asked for",
        usual_fixes="Correct or widen the selector",
        check_reason="affinity",
    )
    POD_AFFINITY = CauseInfo(
        "pod-affinity",
        PodState.UNSCHEDULABLE,
        gist="must run beside other pods",
        meaning="The pod that it must be near is absent",
        usual_fixes="Start that, or make the rule a preference",
        check_reason="affinity",
    )
    POD_ANTI_AFFINITY = CauseInfo(
        "pod-anti-affinity",
        PodState.UNSCHEDULABLE,
        gist="must keep away from other pods",
        meaning="Its own anti-affinity rule, or another pod's, keeps it off every node",
        usual_fixes="Change the strategy, add nodes, make the rule a preference",
        check_reason="affinity",
    )
    TOPOLOGY_SPREAD = CauseInfo(
        "topology-spread",
        PodState.UNSCHEDULABLE,
        gist="must spread evenly",
        meaning="It would make the spread too uneven, or nodes lack the label to spread by",
        usual_fixes="Add nodes in the zone that is short, use `ScheduleAnyway`",
    )
    HOST_PORT = CauseInfo(
        "host-port",
        PodState.UNSCHEDULABLE,
        gist="a host port is taken",
        meaning="Its host port is taken on every node that it could use",
        usual_fixes="Change the strategy, add nodes, use a Service",
    )
    PVC = CauseInfo(
        "pvc",
        PodState.UNSCHEDULABLE,
        gist="a volume claim is not ready",
        meaning="A claim is missing, unbound, lost, in use or being deleted",
        usual_fixes="Create it, correct its class, mend the provisioner",
        check_reason="pvc",
    )
    VOLUME_ZONE = CauseInfo(
        "volume-zone",
        PodState.UNSCHEDULABLE,
        gist="the volume is out of reach",
        meaning="No usable node reaches its volume, or its volumes share no zone",
        usual_fixes="Add a node there, restore elsewhere",
        check_reason="pvc",
    )
    VOLUME_LIMIT = CauseInfo(
        "volume-limit",
        PodState.UNSCHEDULABLE,
        gist="nodes can attach no more volumes",
        meaning="Nodes can attach no more, or lack a driver that must be there",
        usual_fixes="Add a node",
        check_reason="pvc",
    )
    DEVICE_CLAIM = CauseInfo(
        "device-claim",
        PodState.UNSCHEDULABLE,
        gist="a device claim is not met",
        meaning="A claim, its template or its class is missing, or its devices are absent, taken or unsuitable",
        usual_fixes="Correct the claim, add nodes, move the holder, repair the driver",
    )
    GATED = CauseInfo(
        "gated",
        PodState.WAITING,
        gist="held by a scheduling gate",
        meaning="A scheduling gate holds it",
        is_expected_wait=True,
        is_queue=True,
    )
    QUEUED = CauseInfo(
        "queued",
        PodState.WAITING,
        gist="waiting its turn in a queue",
        meaning="It is in a working [queue](queues.md), and will start when its turn comes",
        is_expected_wait=True,
        is_queue=True,
    )
    QUEUE_BLOCKED = CauseInfo(
        "queue-blocked",
        PodState.WAITING,
        gist="its queue will never admit it",
        meaning="Its queue is missing or stopped, can never give what it asks for, or is blocked by its head",
    )
    GANG = CauseInfo(
        "gang",
        PodState.WAITING,
        gist="waiting for its group or queue",
        meaning="Its group is missing, lacks members, or does not fit as a whole",
        is_expected_wait=True,
        is_queue=True,
        only_scheduler_knows=True,
    )
    NO_SCHEDULER = CauseInfo(
        "no-scheduler",
        PodState.WAITING,
        gist="its scheduler has not answered",
        meaning="Its scheduler is crashing, or it names one that has not answered",
    )
    PREEMPTING = CauseInfo(
        "preempting",
        PodState.WAITING,
        gist="waiting for preempted pods to leave",
        meaning="Preempted pods are leaving its node",
    )
    SCHEDULER_ERROR = CauseInfo(
        "scheduler-error",
        PodState.WAITING,
        gist="the scheduler hit an error",
        meaning="The scheduler failed",
    )
    IMAGE_PULL = CauseInfo(
        "image-pull",
        PodState.NOT_STARTED,
        gist="the image cannot be pulled",
        meaning="The image is not found, or the registry refuses, limits or cannot be reached",
    )
    CONTAINER_CONFIG = CauseInfo(
        "container-config",
        PodState.NOT_STARTED,
        gist="a container cannot start",
        meaning="A Secret, ConfigMap or key is missing, or an init container keeps failing",
    )
    VOLUME_MOUNT = CauseInfo(
        "volume-mount",
        PodState.NOT_STARTED,
        gist="a volume cannot be mounted",
        meaning="A volume cannot be attached or mounted",
    )
    SANDBOX = CauseInfo(
        "sandbox",
        PodState.NOT_STARTED,
        gist="the pod's network or sandbox failed",
        meaning="The node has no address for the pod, or its network plugin is not ready",
    )
    STARTING = CauseInfo(
        "starting",
        PodState.NOT_STARTED,
        gist="still starting",
        meaning="It is held by a pull, an init container, a sidecar or a hook, or its node says nothing",
        is_expected_wait=True,
    )
    NODE_REFUSED = CauseInfo(
        "node-refused",
        PodState.NOT_STARTED,
        gist="the node refuses its pods",
        meaning="The kubelet fails each pod as it comes, as for a sysctl that it does not allow",
    )
    NO_CONTROLLER = CauseInfo(
        "no-controller",
        PodState.NOT_CREATED,
        gist="its controller has not acted",
        meaning="The controller has not acted on the workload",
    )
    QUOTA = CauseInfo(
        "quota",
        PodState.NOT_CREATED,
        gist="over a resource quota",
        meaning="A ResourceQuota has no room, or demands requests",
    )
    ADMISSION = CauseInfo(
        "admission",
        PodState.NOT_CREATED,
        gist="refused by the API server",
        meaning="A webhook, policy, LimitRange or validation refuses it",
    )
    TERMINATING = CauseInfo(
        "terminating",
        PodState.NOT_CREATED,
        gist="waiting for an old pod to go",
        meaning="An old pod is still terminating, and its controller makes no other until it has gone",
    )
    NOT_READY = CauseInfo(
        "not-ready",
        PodState.RUNNING,
        gist="its pods run but are not ready",
        meaning="It crashes, or fails a probe. This opens no alert, but one that is open stays so",
    )
    UNKNOWN = CauseInfo(
        "unknown",
        PodState.ANY,
        gist="cause not known",
        meaning="Anything else. The answer quotes the cluster's own words",
    )

    @property
    def gist(self) -> str:
        return self.info.gist


_BY_RESOURCE = {
    "cpu": Cause.CPU,
    "memory": Cause.MEMORY,
    "ephemeral-storage": Cause.EPHEMERAL_STORAGE,
    "pods": Cause.POD_LIMIT,
}


def cause_of_resource(resource: str) -> Cause:
    return _BY_RESOURCE.get(resource, Cause.EXTENDED_RESOURCE)

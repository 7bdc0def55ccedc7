"""Taints, tolerations, and what the well-known taints mean."""

from collections.abc import Iterable

from msgspec import Struct

from bot.model.causes import Cause
from bot.model.selectors import compares

CORDON = "node.kubernetes.io/unschedulable"
NOT_READY, UNREACHABLE = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"
CONTROL_PLANE = (
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/etcd",
)
_SYSTEM_POOLS = ("CriticalAddonsOnly", "node-role.kubernetes.io/infra", "components.gke.io/gke-managed-components")
_DOWN = (
    NOT_READY,
    UNREACHABLE,
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
)
_TRANSIENT_KEYS = (
    "node.cloudprovider.kubernetes.io/", "clusterautoscaler", "cluster-autoscaler", "karpenter.sh/disrupt",
    "not-ready", "notready", "startup", "uninitialized", "unregistered", "termination", "readiness.k8s.io/",
    "unschedulable", "unreachable", "reboot", "drain", "node.cluster.x-k8s.io/",
)  # fmt: skip


class Taint(Struct, frozen=True, omit_defaults=True, gc=False):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    @property
    def repels(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    @property
    def cause(self) -> Cause:
        if self.key in _DOWN:
            return Cause.NODE_NOT_READY
        if self.key.startswith("node.kubernetes.io/") and self.key.endswith("-pressure"):
            return Cause.NODE_PRESSURE
        return Cause.CORDONED if self.key == CORDON else Cause.TAINT

    @property
    def is_transient(self) -> bool:
        """Set by a controller while a node starts, ails or leaves. Nobody should be told to tolerate it."""
        marked = self.value in ("unschedulable", "disrupting")  # as EKS and Karpenter mark a node before a drain
        return marked or self.cause != Cause.TAINT or any(part in self.key.lower() for part in _TRANSIENT_KEYS)

    @property
    def is_for_system_pods(self) -> bool:
        return self.key in CONTROL_PLANE or self.key in _SYSTEM_POOLS

    def __str__(self) -> str:
        return f"{self.key}{'=' + self.value if self.value else ''}:{self.effect}"


class Toleration(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    @classmethod
    def of(cls, taint: Taint) -> "Toleration":
        """For that taint and no other."""
        return cls(taint.key, "Equal" if taint.value else "Exists", value=taint.value, effect=taint.effect)

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return compares(taint.value, self.operator, self.value)
        return self.operator == "Exists" or self.value == taint.value


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)


# What admission adds to every pod that does not speak of these taints itself.
DEFAULT_TOLERATIONS = tuple(Toleration(key, "Exists", "", "NoExecute", 300) for key in (NOT_READY, UNREACHABLE))
ANY_NO_SCHEDULE = Toleration("", "Exists", "", "NoSchedule")

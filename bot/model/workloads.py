"""The workload that a pod belongs to: the unit that people own, and that alerts are about."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.model.meta import Owner
from bot.model.pods import Shape
from bot.model.snapshot import Snapshot

# Labels that tie one-off pods to the thing that makes them, most lasting first.
GROUP_LABELS = (
    "dag_id",
    "workflows.argoproj.io/cron-workflow",
    "workflows.argoproj.io/workflow-template",
    "workflows.argoproj.io/workflow",
    "sparkoperator.k8s.io/scheduled-app-name",
    "sparkoperator.k8s.io/app-name",
    "spark-app-name",
    "spark-app-selector",
    "tekton.dev/pipeline",
    "tekton.dev/task",
    "actions.github.com/scale-set-name",
    "runner-deployment-name",
    "project.runner.gitlab.com/name",
    "jenkins/label",
)
_HASH = re.compile(r"-([4-9bcdf]{8,10})\Z")  # decimal digits, as Kubernetes spells them in a pod-template-hash
LASTING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ExtendedDaemonSet", "CronJob", "Rollout")


class Workload(NamedTuple):
    namespace: str
    kind: str
    name: str

    @property
    def label(self) -> str:
        return f"{self.kind}/{self.name}"


def top_owner(snapshot: Snapshot, namespace: str, owner: Owner, template_hash: str = "") -> Workload:
    """Follow a ReplicaSet or Job to what made it; by its name, if the object itself is not in view."""
    kind, name = owner.kind, owner.name
    if kind in ("ReplicaSet", "Job"):
        if controller := snapshot.controller(kind, namespace, name):
            if parent := controller.metadata.owner:
                kind, name = parent.kind, parent.name
        elif kind == "ReplicaSet":
            suffix = template_hash or (found[1] if (found := _HASH.search(name)) else "")
            if suffix and name.endswith(f"-{suffix}"):
                kind, name = "Deployment", name.removesuffix(f"-{suffix}")
        elif kind == "Job" and (scheduled := re.fullmatch(r"(.+)-[2-4]\d{7}", name)):  # minutes since 1970
            kind, name = "CronJob", scheduled[1]
    elif kind == "ExtendedDaemonSetReplicaSet":
        kind, name = "ExtendedDaemonSet", name.rpartition("-")[0] or name
    return Workload(namespace, kind, name)


def workload_of(snapshot: Snapshot, shape: Shape, group_labels: Sequence[str] = ()) -> Workload | None:
    """None for a pod that stands alone, and so is its own workload."""
    owned = None
    if shape.owner and shape.owner.kind != "Node":
        owned = top_owner(snapshot, shape.namespace, shape.owner, shape.labels.get("pod-template-hash", ""))
        if owned.kind in LASTING_KINDS:
            return owned
    for key in (*group_labels, *GROUP_LABELS):
        if value := shape.labels.get(key):
            return Workload(shape.namespace, "Pods", value)
    if owned is None and shape.generate_name:
        return Workload(shape.namespace, "Pods", shape.generate_name.rstrip("-."))
    return owned

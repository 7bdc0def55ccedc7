"""The workload that a pod belongs to: the unit that people own, and that alerts are about."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.model.controllers import (
    BARE_POD,
    EXTENDED_DAEMON_SET_REPLICA_SET,
    KUBELET,
    POD_TEMPLATE_HASH,
    Controller,
    ControllerBehavior,
    CronJob,
    Deployment,
    ExtendedDaemonSet,
    Job,
    ReplicaSet,
    behavior_of,
    qualified_kind,
)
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
_SCHEDULED_JOB = re.compile(r"(.+)-[2-4]\d{7}")  # a CronJob names each run for its time, in minutes since 1970
_CUSTOM_SERVERS = ("LeaderWorkerSet", "RayCluster", "RayService", "Rollout")
POD_GROUP = "Pods"  # the kind of a workload of one-off pods that belong together


class Workload(NamedTuple):
    namespace: str
    kind: str  # as `qualified_kind` names it
    name: str

    @classmethod
    def of_controller(cls, controller: Controller) -> "Workload":
        return cls(controller.namespace, controller.kind, controller.name)

    @classmethod
    def of_bare_pod(cls, namespace: str, name: str) -> "Workload":
        return cls(namespace, BARE_POD.kind, name)

    @property
    def behavior(self) -> ControllerBehavior:
        return behavior_of(self.kind)

    @property
    def is_bare_pod(self) -> bool:
        return self.kind == BARE_POD.kind

    @property
    def runs_until_stopped(self) -> bool:
        return self.behavior.serves or self.plain_kind in _CUSTOM_SERVERS

    @property
    def plain_kind(self) -> str:
        """Without an API group, as people say it."""
        return self.kind.partition(".")[0]

    @property
    def label(self) -> str:
        return f"{self.plain_kind}/{self.name}"


def top_owner(snapshot: Snapshot, namespace: str, owner: Owner, template_hash: str = "") -> Workload:
    """Follow a ReplicaSet or Job to what made it; by its name, if the object itself is not in view."""
    direct = Workload(namespace, qualified_kind(owner), owner.name)
    if not direct.behavior.has_parent:
        return direct
    controller = snapshot.controller(*direct)
    if controller is None:
        return _parent_by_name(direct, template_hash) or direct
    parent = controller.metadata.owner
    return Workload(namespace, qualified_kind(parent), parent.name) if parent else direct


def _parent_by_name(child: Workload, template_hash: str) -> Workload | None:
    """Each controller names what it makes after itself, with a suffix of its own form."""
    namespace, _, name = child
    if child.behavior is ReplicaSet.behavior:
        if not template_hash and (found := _HASH.search(name)):
            template_hash = found[1]
        if template_hash and name.endswith(f"-{template_hash}"):
            return Workload(namespace, Deployment.behavior.kind, name.removesuffix(f"-{template_hash}"))
    elif child.behavior is Job.behavior:
        if found := _SCHEDULED_JOB.fullmatch(name):
            return Workload(namespace, CronJob.behavior.kind, found[1])
    elif child.behavior is EXTENDED_DAEMON_SET_REPLICA_SET:
        return Workload(namespace, ExtendedDaemonSet.behavior.kind, name.rpartition("-")[0] or name)
    return None


def workload_of(snapshot: Snapshot, shape: Shape, group_labels: Sequence[str] = ()) -> Workload | None:
    """None for a pod that stands alone, and so is its own workload."""
    owner = None
    if shape.owner and shape.owner_behavior is not KUBELET:
        owner = top_owner(snapshot, shape.namespace, shape.owner, shape.labels.get(POD_TEMPLATE_HASH, ""))
        if owner.behavior.is_workload:
            return owner
    for key in (*group_labels, *GROUP_LABELS):
        if value := shape.labels.get(key):
            return Workload(shape.namespace, POD_GROUP, value)
    if owner is None and shape.generate_name:
        return Workload(shape.namespace, POD_GROUP, shape.generate_name.rstrip("-."))
    if owner is None and (gang := shape.gang) and not gang.is_for_one_pod:
        return Workload(shape.namespace, POD_GROUP, gang.name)
    return owner

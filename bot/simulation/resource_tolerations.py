"""ExtendedResourceToleration: a pod that asks for a device tolerates the taint that is named after it.

The plugin is off by default, and the API server does not say whether it runs. The cluster's pods show that.
"""

from msgspec.structs import replace

from bot.model.controllers import revision_of
from bot.model.managed_services import EKS, GKE, managed_service
from bot.model.memo import once_per_snapshot
from bot.model.pods import Shape
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.taints import Taint, Toleration, tolerated


def with_resource_tolerations(spec: PodSpec, snapshot: Snapshot) -> PodSpec:
    lacking = tuple(each for each in _tolerations_for(spec) if each not in spec.tolerations)
    if not lacking or not _plugin_runs(snapshot):
        return spec
    return replace(spec, tolerations=spec.tolerations + lacking)


def _tolerations_for(spec: PodSpec) -> list[Toleration]:
    named: set[str] = set()
    for container in spec.all_containers:
        named.update(container.resources.requests, container.resources.limits)
    extended = [resource for resource in named if "/" in resource and "kubernetes.io/" not in resource]
    return [Toleration.of(Taint(resource)) for resource in sorted(extended)]


@once_per_snapshot
def _plugin_runs(snapshot: Snapshot) -> bool:
    """One pod without its toleration shows that it does not. Where no pod tells, it is known of EKS and GKE."""
    was_seen = False
    for shape in snapshot.members:
        spec = shape.needs.spec
        expected = _tolerations_for(spec)
        if not all(tolerated(Taint(each.key), spec.tolerations) for each in expected):
            return False
        if expected and not was_seen:
            was_seen = _was_given_one(shape, snapshot)
    return was_seen or managed_service(snapshot) in (EKS, GKE)


def _was_given_one(shape: Shape, snapshot: Snapshot) -> bool:
    """Whether the pod has a toleration for a resource of its template that the template does not have."""
    owner = snapshot.controller_of(shape.namespace, shape.owner)
    if owner is None or owner.template is None:
        return False
    if owner.behavior.rolls_replicas and revision_of(shape.labels) != owner.status.update_revision:
        return False
    written = owner.template.spec
    added = [each for each in shape.needs.spec.tolerations if each not in written.tolerations]
    return any(each in added for each in _tolerations_for(written))

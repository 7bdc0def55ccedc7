"""The pods that a controller makes from a template."""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.model.controllers import Controller, with_revision
from bot.model.meta import Owner
from bot.model.pods import Needs, Pod, Shape
from bot.model.snapshot import Snapshot
from bot.model.spec import ClaimSource, PodSpec, Template, Volume
from bot.model.taints import ANY_NO_SCHEDULE
from bot.model.workloads import Workload
from bot.scheduling.filters.node_affinity import NodeNamePin
from bot.simulation.admission import admit
from bot.simulation.daemon_pods import pinned, with_daemon_tolerations
from bot.simulation.injections import with_injections


def shape_of(
    workload: Workload, template: Template, revision: str, snapshot: Snapshot, *, like: Iterable[Pod] = ()
) -> Shape:
    """As admission would store it. `like` are live pods of the workload, which show what webhooks do."""
    spec = with_node_name(with_injections(template, like, workload, snapshot), template.spec.node_name)
    if workload.behavior.one_pod_per_node:
        spec = with_daemon_tolerations(spec)
    spec, annotations = admit(spec, workload.namespace, snapshot)
    return Shape(
        workload.namespace,
        with_revision(template.metadata.labels, workload.behavior, revision),
        Needs.of(spec.with_placing_volumes()),
        owner=Owner(workload.kind, workload.name, controller=True),
        annotations=annotations,
    )


def with_node_name(spec: PodSpec, node: str) -> PodSpec:
    """`nodeName` bypasses the scheduler, and the kubelet does not mind a NoSchedule taint."""
    if not node:
        return spec
    return pinned(replace(spec, tolerations=(*spec.tolerations, ANY_NO_SCHEDULE)), node, NodeNamePin)


def replicas_of(controller: Controller, shape: Shape, count: int) -> list[Pod]:
    return [Pod(name, _with_own_claims(shape, controller, name)) for name in controller.pod_names(count)]


def daemon_pods_of(workload: Workload, shape: Shape, nodes: Iterable[str]) -> list[Pod]:
    spec = shape.needs.spec
    return [Pod(f"{workload.name}-{node}", with_placement(shape, pinned(spec, node))) for node in nodes]


def with_placement(shape: Shape, spec: PodSpec) -> Shape:
    """For a spec that differs only in its volumes or affinity, so that its figures still hold."""
    return replace(shape, needs=replace(shape.needs, spec=spec))


def _with_own_claims(shape: Shape, controller: Controller, pod_name: str) -> Shape:
    """A StatefulSet gives each pod a claim for each of its volumeClaimTemplates."""
    names = [template.metadata.name for template in controller.spec.volume_claim_templates]
    if not names:
        return shape
    spec = shape.needs.spec
    volumes = [volume for volume in spec.volumes if volume.name not in names]
    volumes += [Volume(name, ClaimSource(f"{name}-{pod_name}")) for name in names]
    return with_placement(shape, replace(spec, volumes=tuple(volumes)))

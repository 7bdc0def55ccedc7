"""Turns the objects of a manifest into the pods and claims that applying it would bring about."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from bot.model import kinds
from bot.model.builder import Builder, Item
from bot.model.controllers import POD_TEMPLATE_HASH, Controller, ControllerStatus, qualified_kind
from bot.model.errors import InputError
from bot.model.kinds import AnyKind, Availability
from bot.model.meta import Annotations, Meta, Object, Owner
from bot.model.pods import Needs, Pod, Shape
from bot.model.policies import Quota
from bot.model.selectors import NAME_FIELD, NodeSelector, NodeTerm, Requirement
from bot.model.snapshot import Skipped, Snapshot
from bot.model.spec import Affinity, ClaimSource, NodeAffinity, PodSpec, Template, Volume
from bot.model.storage import Claim, PersistentVolume, Phase
from bot.model.taints import ANY_NO_SCHEDULE
from bot.model.workloads import Workload
from bot.scheduling.index import NodeIndex
from bot.scheduling.state import positions
from bot.simulation.admission import admit
from bot.simulation.daemon_pods import daemon_nodes, with_daemon_tolerations

MOST_REPLICAS = 150_000  # the most pods that a cluster supports
# Hooks for tests, failures and deletion are rendered too, but an install runs none of them.
_HOOKS_OF_AN_INSTALL = re.compile(r"install|upgrade|sync(?!fail)")


@dataclass
class DesiredWorkload:
    workload: Workload
    pods: list[Pod]
    controller: Controller | None = None
    hook: str = ""  # Helm's or Argo CD's, such as pre-install or presync

    @property
    def runs_before(self) -> bool:
        """Whether it has ended by the time that the rest is applied."""
        return "pre" in self.hook

    @property
    def is_periodic(self) -> bool:
        return self.workload.behavior.is_periodic

    def looks_unchanged(self, snapshot: Snapshot) -> bool:
        """Whether the cluster has this template already, as far as can be told: environment values are never read."""
        live = snapshot.controller(*self.workload)
        if live is None or live.template is None or self.controller is None or self.controller.template is None:
            return False
        return _outline(live.template) == _outline(self.controller.template)


def _outline(template: Template) -> object:
    """A template, without what the API server spells otherwise than a manifest may."""
    spec = template.spec
    needs = Needs.of(spec)
    images = [container.image for container in spec.all_containers]
    rest = replace(spec, containers=(), init_containers=(), resources=None, volumes=spec.placing_volumes)
    return template.metadata.labels, images, needs.requests, needs.limits, needs.host_ports, rest


def apply_manifest(
    builder: Builder, items: Iterable[tuple[AnyKind, Item]]
) -> tuple[list[DesiredWorkload], list[Claim]]:
    """Add the manifest's supporting objects to the cluster, and return the pods and the new claims that it asks for."""
    before = builder.publish()
    pod_makers: list[Controller | Pod] = []
    claims: list[Claim] = []
    for kind, item in items:
        if isinstance(item, Skipped):
            raise InputError(f"{item.kind} {item.name} in the manifest is not valid: {item.reason}")
        if isinstance(item, Controller | Pod):
            pod_makers.append(item)
        elif isinstance(item, Claim):
            claims.append(item)
        elif isinstance(item, Quota):  # what is used of it stays used
            live = before.get(kinds.RESOURCE_QUOTA, item.name, item.namespace)
            builder.put(kind, replace(item, status=live.status) if live else item)
        elif isinstance(item, Object):
            builder.put(kind, item)

    index = NodeIndex(builder.publish())
    workloads = [_desired_workload(maker, index) for maker in pod_makers if _is_installed(maker)]
    for desired in workloads:
        claims += _claims_from_templates(desired)
    return workloads, _add_claims(builder, claims, workloads)


def _hook(maker: Controller | Pod) -> str:
    annotations: Annotations = maker.shape.annotations if isinstance(maker, Pod) else maker.metadata.annotations
    return annotations.argo_cd_hook.lower() or annotations.helm_hook


def _is_installed(maker: Controller | Pod) -> bool:
    hook = _hook(maker)
    return not hook or bool(_HOOKS_OF_AN_INSTALL.search(hook))


def _desired_workload(maker: Controller | Pod, index: NodeIndex) -> DesiredWorkload:
    if isinstance(maker, Controller):
        return DesiredWorkload(Workload.of_controller(maker), _pods_of(maker, index), maker, hook=_hook(maker))
    spec, annotations = admit(_with_node_name(maker.spec, maker.node), maker.namespace, index.snapshot)
    pod = Pod(maker.name, Shape(maker.namespace, maker.labels, Needs.of(spec), annotations=annotations))
    return DesiredWorkload(Workload.of_bare_pod(maker.namespace, maker.name), [pod], hook=_hook(maker))


def _pods_of(controller: Controller, index: NodeIndex) -> list[Pod]:
    template = controller.template
    count = _replica_count(controller, index.snapshot)
    if template is None or not template.spec.containers or count > MOST_REPLICAS:
        label = Workload.of_controller(controller).label
        raise InputError(f"{label} in the manifest has no containers, or more than {MOST_REPLICAS:,} replicas")
    shape = _shape_of(controller, template, index.snapshot)
    if not controller.behavior.one_pod_per_node:
        return [Pod(name, _with_own_claims(shape, controller, name)) for name in controller.pod_names(count)]
    pods = []
    for at in positions(daemon_nodes(template.spec, index)):
        node = index.nodes[at].name
        pods.append(Pod(f"{controller.name}-{node}", replace(shape, needs=Needs.of(_pinned(shape.needs.spec, node)))))
    return pods


def _replica_count(controller: Controller, snapshot: Snapshot) -> int:
    workload = Workload.of_controller(controller)
    live = snapshot.controller(*workload)
    if live and controller.leaves_replicas_unset:
        count = live.desired
    else:
        count = replace(controller, status=ControllerStatus()).desired  # a manifest may have been dumped with one
    if count == 0:  # a HorizontalPodAutoscaler leaves that alone
        return 0
    for autoscaler in snapshot.list(kinds.HORIZONTAL_AUTOSCALER, controller.namespace):
        target = autoscaler.spec.scale_target_ref
        if target.name == workload.name and qualified_kind(target) == workload.kind:
            count = max(count, autoscaler.spec.min_replicas)
    return count


def _shape_of(controller: Controller, template: Template, snapshot: Snapshot) -> Shape:
    spec = _with_node_name(template.spec, template.spec.node_name)
    if controller.behavior.one_pod_per_node:
        spec = with_daemon_tolerations(spec)
    spec, annotations = admit(spec, controller.namespace, snapshot)
    labels = template.metadata.labels
    if controller.behavior.uses_replica_sets:
        labels = labels | {POD_TEMPLATE_HASH: "new"}
    return Shape(
        controller.namespace,
        labels,
        Needs.of(replace(spec, volumes=spec.placing_volumes)),
        owner=Owner(controller.kind, controller.name, controller=True),
        annotations=annotations,
    )


def _with_node_name(spec: PodSpec, node: str) -> PodSpec:
    """`nodeName` bypasses the scheduler, and the kubelet does not mind a NoSchedule taint."""
    if not node:
        return spec
    return _pinned(replace(spec, tolerations=(*spec.tolerations, ANY_NO_SCHEDULE)), node)


def _pinned(spec: PodSpec, node: str) -> PodSpec:
    term = NodeTerm(match_fields=(Requirement(NAME_FIELD, "In", (node,)),))
    affinity = replace(spec.affinity or Affinity(), node_affinity=NodeAffinity(NodeSelector((term,))))
    return replace(spec, node_name="", affinity=affinity)


def _with_own_claims(shape: Shape, controller: Controller, pod_name: str) -> Shape:
    """A StatefulSet gives each pod a claim for each of its volumeClaimTemplates."""
    names = [template.metadata.name for template in controller.spec.volume_claim_templates]
    if not names:
        return shape
    spec = shape.needs.spec
    volumes = [volume for volume in spec.volumes if volume.name not in names]
    volumes += [Volume(name, ClaimSource(f"{name}-{pod_name}")) for name in names]
    return replace(shape, needs=replace(shape.needs, spec=replace(spec, volumes=tuple(volumes))))


def _claims_from_templates(desired: DesiredWorkload) -> Iterator[Claim]:
    templates = desired.controller.spec.volume_claim_templates if desired.controller else ()
    for pod in desired.pods:
        for volume in pod.spec.volumes:
            if volume.ephemeral:
                meta = Meta(f"{pod.name}-{volume.name}", pod.namespace)
                yield Claim(meta, volume.ephemeral.volume_claim_template.spec)
        for template in templates:
            yield Claim(Meta(f"{template.metadata.name}-{pod.name}", pod.namespace), template.spec)


def _add_claims(builder: Builder, claims: list[Claim], workloads: list[DesiredWorkload]) -> list[Claim]:
    """Adds those that the cluster lacks, and returns them."""
    snapshot = builder.publish()
    new = [claim for claim in claims if snapshot.get(kinds.VOLUME_CLAIM, claim.name, claim.namespace) is None]
    taken: set[str] = set()
    for claim in new:
        _add_claim(builder, snapshot, claim, taken)

    mounted: set[str] = set()
    for desired in workloads:
        for pod in desired.pods:
            mounted.update(pod.claim_names)
    if claims and mounted <= {claim.name for claim in claims}:  # all that matter are known, even if no others are
        builder.set_availability(kinds.VOLUME_CLAIM, Availability.CURRENT)
    return new


def _add_claim(builder: Builder, snapshot: Snapshot, claim: Claim, taken: set[str]) -> None:
    """As it will stand once the volume controller has seen it. `taken` holds the volumes of earlier claims."""
    class_name = claim.class_name
    if class_name is None:
        class_name = _default_class(snapshot)
    claim = replace(claim, spec=replace(claim.spec, storage_class_name=class_name))
    storage_class = snapshot.get(kinds.STORAGE_CLASS, class_name)
    if volume := _volume_bound_at_once(claim, snapshot, taken):
        taken.add(volume.name)
        claim = replace(claim, spec=replace(claim.spec, volume_name=volume.name), status=Phase("Bound"))
    elif storage_class:  # where its volume will be made is not known, so judge it as one that waits for the pod
        builder.put(kinds.STORAGE_CLASS, replace(storage_class, volume_binding_mode="WaitForFirstConsumer"))
    builder.put(kinds.VOLUME_CLAIM, claim)


def _default_class(snapshot: Snapshot) -> str | None:
    for storage_class in snapshot.list(kinds.STORAGE_CLASS):
        if storage_class.is_default:
            return storage_class.name
    return None


def _volume_bound_at_once(claim: Claim, snapshot: Snapshot, taken: set[str]) -> PersistentVolume | None:
    if claim.spec.volume_name:
        return snapshot.get(kinds.VOLUME, claim.spec.volume_name)
    storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.spec.storage_class_name)
    if storage_class and storage_class.waits_for_pod:
        return None
    free = [volume for volume in snapshot.list(kinds.VOLUME) if volume.name not in taken and volume.suits(claim)]
    return min(free, key=lambda volume: volume.size, default=None)

"""Turns the objects of a manifest into the pods and claims that applying it would bring about."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from dataclasses import replace as replace_field

from msgspec.structs import replace

from bot.model import kinds
from bot.model.builder import Builder, Item
from bot.model.controllers import POD_TEMPLATE_HASH, Controller, ControllerStatus, qualified_kind
from bot.model.errors import InputError
from bot.model.kinds import AnyKind, Availability
from bot.model.meta import Labels, Meta, Object, Owner
from bot.model.pods import Needs, Pod, Shape
from bot.model.policies import Quota
from bot.model.selectors import NodeSelector, NodeTerm, Requirement
from bot.model.snapshot import Skipped, Snapshot
from bot.model.spec import Affinity, ClaimSource, ClaimSpec, NodeAffinity, PodSpec, Volume
from bot.model.storage import Claim, Phase
from bot.model.taints import ANY_NO_SCHEDULE
from bot.model.workloads import Workload
from bot.scheduling.filters.node_affinity import matching_nodes
from bot.scheduling.filters.taint_toleration import untolerated
from bot.scheduling.filters.volume_binding import suits
from bot.scheduling.index import NodeIndex
from bot.scheduling.state import NodeSet, SchedulerState, positions, union
from bot.simulation.admission import admit, as_daemon

MOST_REPLICAS = 150_000  # the most pods that a cluster supports


@dataclass
class DesiredWorkload:
    workload: Workload
    pods: list[Pod]
    controller: Controller | None = None
    runs_before: bool = False  # a hook, which has ended by the time that the rest is applied

    @property
    def is_periodic(self) -> bool:
        return self.workload.behavior.is_periodic


def daemon_nodes(spec: PodSpec, state: SchedulerState) -> NodeSet:
    """The nodes on which the DaemonSet controller wants a pod of this template."""
    pod = Pod("", Shape("", {}, Needs.of(as_daemon(spec))))
    nodes = matching_nodes(spec, state) & ~union(untolerated(pod, state).values())
    return nodes & state.named(spec.node_name) if spec.node_name else nodes


def apply_manifest(
    builder: Builder, items: Iterable[tuple[AnyKind, Item]]
) -> tuple[list[DesiredWorkload], list[Claim]]:
    """Add the manifest's supporting objects to the cluster, and return the pods and the new claims that it asks for."""
    before, makers, claims = builder.publish(), [], []
    for kind, item in items:
        if isinstance(item, Skipped):
            raise InputError(f"{item.kind} {item.name} in the manifest is not valid: {item.reason}")
        if isinstance(item, Controller | Pod):
            makers.append(item)
        elif isinstance(item, Claim):
            claims.append(item)
        elif isinstance(item, Object):
            if isinstance(item, Quota):
                item.status = next(
                    (
                        each.status
                        for each in before.list(kinds.RESOURCE_QUOTA, item.namespace)
                        if each.name == item.name
                    ),
                    item.status,
                )
            builder.put(kind, item)
    snapshot = builder.publish()
    index = NodeIndex(snapshot)
    wanted = [
        replace_field(_wanted(each, index), runs_before="pre" in _hook(each)) for each in makers if _is_installed(each)
    ]
    claims += [claim for each in wanted for claim in _templated_claims(each)]
    new = [claim for claim in claims if snapshot.get(kinds.VOLUME_CLAIM, claim.name, claim.namespace) is None]
    taken: set[str] = set()
    for claim in new:
        _add_claim(builder, snapshot, claim, taken)
    listed = {claim.name for claim in claims}
    if claims and all(name in listed for each in wanted for pod in each.pods for name in pod.claim_names):
        builder.set_availability(kinds.VOLUME_CLAIM, Availability.CURRENT)
    return wanted, new


def _hook(maker: Controller | Pod) -> str:
    annotations = maker.shape.annotations if isinstance(maker, Pod) else maker.metadata.annotations
    return annotations.argo_cd_hook.lower() or annotations.helm_hook


def _is_installed(maker: Controller | Pod) -> bool:
    """Hooks for tests, failures and deletion are rendered too, but an install runs none of them."""
    hook = _hook(maker)
    return not hook or bool(re.search(r"install|upgrade|sync(?!fail)", hook))


def _add_claim(builder: Builder, snapshot: Snapshot, claim: Claim, taken: set[str]) -> None:
    """As it will stand once the volume controller has seen it."""
    name = claim.class_name
    if name is None:
        name = next((each.name for each in snapshot.list(kinds.STORAGE_CLASS) if each.is_default), None)
    claim = replace(claim, spec=replace(claim.spec, storage_class_name=name))
    storage_class = snapshot.get(kinds.STORAGE_CLASS, name)
    volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
    if not claim.spec.volume_name and not (storage_class and storage_class.waits_for_pod):
        free = (each for each in snapshot.list(kinds.VOLUME) if each.name not in taken and suits(each, claim))
        volume = min(free, key=lambda each: each.size, default=None)
    if volume:
        taken.add(volume.name)
        claim = replace(claim, spec=replace(claim.spec, volume_name=volume.name), status=Phase("Bound"))
    elif storage_class:  # where its volume will be made is not known, so judge it as one that waits for the pod
        builder.put(kinds.STORAGE_CLASS, replace(storage_class, volume_binding_mode="WaitForFirstConsumer"))
    builder.put(kinds.VOLUME_CLAIM, claim)


def _wanted(maker: Controller | Pod, index: NodeIndex) -> DesiredWorkload:
    snapshot = index.snapshot
    if isinstance(maker, Pod):
        spec, notes = admit(_assigned(maker.spec, maker.node) if maker.node else maker.spec, maker.namespace, snapshot)
        pod = Pod(maker.name, Shape(maker.namespace, maker.labels, Needs.of(spec), annotations=notes))
        return DesiredWorkload(Workload.of_bare_pod(maker.namespace, maker.name), [pod])
    workload, template = Workload.of_controller(maker), maker.template
    live = snapshot.controller(*workload)
    scaled = live and maker.leaves_replicas_unset
    count = live.desired if live and scaled else replace(maker, status=ControllerStatus()).desired
    for scaler in snapshot.list(kinds.HORIZONTAL_AUTOSCALER):
        target = scaler.spec.scale_target_ref
        if count and workload == (scaler.namespace, qualified_kind(target), target.name):  # it leaves one at zero alone
            count = max(count, scaler.spec.min_replicas)
    if template is None or not template.spec.containers or count > MOST_REPLICAS:
        raise InputError(f"{workload.label} in the manifest has no containers, or more than {MOST_REPLICAS:,} replicas")
    written = _assigned(template.spec, template.spec.node_name) if template.spec.node_name else template.spec
    spec, notes = admit(as_daemon(written) if maker.behavior.one_pod_per_node else written, maker.namespace, snapshot)
    spec = replace(spec, volumes=spec.placing_volumes)
    labels: Labels = template.metadata.labels | ({POD_TEMPLATE_HASH: "new"} if maker.behavior.uses_replica_sets else {})
    shape = Shape(maker.namespace, labels, Needs.of(spec), Owner(maker.kind, maker.name, True), annotations=notes)
    if maker.behavior.one_pod_per_node:
        names = [index.nodes[at].name for at in positions(daemon_nodes(template.spec, index))]
        pods = [Pod(f"{maker.name}-{name}", replace(shape, needs=Needs.of(_pinned(spec, name)))) for name in names]
    else:
        pods = [Pod(name, _with_own_claims(shape, maker, name)) for name in maker.pod_names(count)]
    return DesiredWorkload(workload, pods, maker)


def _assigned(spec: PodSpec, node: str) -> PodSpec:
    """`nodeName` bypasses the scheduler, and the kubelet does not mind a NoSchedule taint."""
    return _pinned(replace(spec, tolerations=(*spec.tolerations, ANY_NO_SCHEDULE)), node)


def _pinned(spec: PodSpec, node: str) -> PodSpec:
    pin = NodeAffinity(NodeSelector((NodeTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),)))
    return replace(spec, node_name="", affinity=replace(spec.affinity or Affinity(), node_affinity=pin))


def _with_own_claims(shape: Shape, maker: Controller, pod: str) -> Shape:
    names = [each.metadata.name for each in maker.spec.volume_claim_templates]
    if not names:
        return shape
    spec = shape.needs.spec
    volumes = (
        *(each for each in spec.volumes if each.name not in names),
        *(Volume(name, ClaimSource(f"{name}-{pod}")) for name in names),
    )
    return replace(shape, needs=replace(shape.needs, spec=replace(spec, volumes=volumes)))


def _templated_claims(wanted: DesiredWorkload) -> Iterator[Claim]:
    for pod in wanted.pods:
        specs: dict[str, ClaimSpec] = {
            f"{pod.name}-{each.name}": each.ephemeral.volume_claim_template.spec
            for each in pod.spec.volumes
            if each.ephemeral
        }
        if wanted.controller:
            specs |= {
                f"{each.metadata.name}-{pod.name}": each.spec for each in wanted.controller.spec.volume_claim_templates
            }
        yield from (Claim(Meta(name, pod.namespace), spec) for name, spec in specs.items())

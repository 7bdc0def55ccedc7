"""Turns the objects of a manifest into the pods and claims that applying it would bring about."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.builder import Builder, Item
from bot.model.controllers import Controller, ControllerStatus, qualified_kind
from bot.model.devices import ResourceClaim
from bot.model.errors import InputError
from bot.model.kinds import AnyKind, Availability
from bot.model.meta import Annotations, Object
from bot.model.pods import Needs, Pod, Shape
from bot.model.policies import Quota
from bot.model.snapshot import Skipped, Snapshot
from bot.model.spec import Template
from bot.model.storage import Claim
from bot.model.workloads import Workload
from bot.scheduling.index import NodeIndex
from bot.scheduling.node_sets import positions
from bot.simulation.admission import admit
from bot.simulation.claims import claims_made_for, with_claims
from bot.simulation.daemon_pods import daemon_nodes
from bot.simulation.desired import DesiredWorkload
from bot.simulation.replicas import daemon_pods_of, replicas_of, shape_of, with_node_name

MOST_REPLICAS = 150_000  # the most pods that a cluster supports
# Hooks for tests, failures and deletion are rendered too, but an install runs none of them.
_HOOKS_OF_AN_INSTALL = re.compile(r"install|upgrade|sync(?!fail)")


class ManifestWorkload(NamedTuple):
    desired: DesiredWorkload  # with no existing pods
    hook: str = ""  # Helm's or Argo CD's, such as pre-install or presync

    @property
    def runs_before(self) -> bool:
        """Whether it has ended by the time that the rest is applied."""
        return "pre" in self.hook


class AppliedManifest(NamedTuple):
    snapshot: Snapshot  # with the manifest's claims, quotas and classes, but not its pods
    workloads: list[ManifestWorkload]
    new_claims: list[Claim]


def looks_unchanged(desired: DesiredWorkload, snapshot: Snapshot) -> bool:
    """Whether the cluster has this template already, as far as can be told: environment values are never read."""
    live, new = snapshot.controller(*desired.workload), desired.controller
    if live is None or live.template is None or new is None or new.template is None:
        return False
    return _outline(live.template) == _outline(new.template)


def _outline(template: Template) -> object:
    """A template, without what the API server spells otherwise than a manifest may."""
    spec = template.spec
    needs = Needs.of(spec)
    images = [container.image for container in spec.all_containers]
    rest = replace(spec, containers=(), init_containers=(), resources=None, volumes=spec.placing_volumes)
    return template.metadata.labels, images, needs.requests, needs.limits, needs.host_ports, rest


def apply_manifest(builder: Builder, items: Iterable[tuple[AnyKind, Item]]) -> AppliedManifest:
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
        elif isinstance(item, ResourceClaim):  # one that exists cannot be edited, and keeps its devices
            builder.put(kind, before.get(kinds.RESOURCE_CLAIM, item.name, item.namespace) or item)
        elif isinstance(item, Object):
            builder.put(kind, item)

    index = NodeIndex(builder.publish())
    workloads = [
        ManifestWorkload(_desired_workload(maker, index), _hook(maker)) for maker in pod_makers if _is_installed(maker)
    ]
    for workload in workloads:
        claims += claims_made_for(workload.desired)
    snapshot, new_claims = with_claims(index, claims)
    if claims and _mounted(workloads) <= {claim.name for claim in claims}:  # all that matter are known
        availabilities = {**snapshot.availabilities, kinds.VOLUME_CLAIM: Availability.CURRENT}
        snapshot = dataclasses.replace(snapshot, availabilities=availabilities)
    return AppliedManifest(snapshot, workloads, new_claims)


def _mounted(workloads: Sequence[ManifestWorkload]) -> set[str]:
    names: set[str] = set()
    for workload in workloads:
        for pod in workload.desired.pods:
            names.update(pod.claim_names)
    return names


def _hook(maker: Controller | Pod) -> str:
    annotations: Annotations = maker.shape.annotations if isinstance(maker, Pod) else maker.metadata.annotations
    return annotations.argo_cd_hook.lower() or annotations.helm_hook


def _is_installed(maker: Controller | Pod) -> bool:
    hook = _hook(maker)
    return not hook or bool(_HOOKS_OF_AN_INSTALL.search(hook))


def _desired_workload(maker: Controller | Pod, index: NodeIndex) -> DesiredWorkload:
    if isinstance(maker, Controller):
        pods = _pods_of(maker, index)
        return DesiredWorkload(Workload.of_controller(maker), pods, controller=maker, strategy=maker.strategy)
    spec, annotations = admit(with_node_name(maker.spec, maker.node), maker.namespace, index.snapshot)
    pod = Pod(maker.name, Shape(maker.namespace, maker.labels, Needs.of(spec), annotations=annotations))
    return DesiredWorkload(Workload.of_bare_pod(maker.namespace, maker.name), [pod])


def _pods_of(controller: Controller, index: NodeIndex) -> list[Pod]:
    workload, template = Workload.of_controller(controller), controller.template
    count = _replica_count(controller, index.snapshot)
    if template is None or not template.spec.containers or count > MOST_REPLICAS:
        raise InputError(f"{workload.label} in the manifest has no containers, or more than {MOST_REPLICAS:,} replicas")
    shape = shape_of(workload, template, "new", index.snapshot)
    if not controller.behavior.one_pod_per_node:
        return replicas_of(controller, shape, count)
    nodes = positions(daemon_nodes(template.spec, index))
    return daemon_pods_of(workload, shape, (index.nodes[at].name for at in nodes))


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

"""What webhooks and policies did to a workload's live pod. They are not read, and are taken to do it again."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from msgspec.structs import asdict, replace

from bot.model import kinds
from bot.model.controllers import revision_of
from bot.model.history import RolloutHistory
from bot.model.meta import Meta
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY, Quantity
from bot.model.security import SecurityContext
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec, Resources, Template
from bot.model.taints import Toleration
from bot.model.text import Code, Phrase, listing, say
from bot.model.workloads import Workload
from bot.scheduling.changes import with_spec
from bot.simulation.admission import admit
from bot.simulation.daemon_pods import with_daemon_tolerations
from bot.simulation.desired import without_merged_label_keys

_UNSET = PodSpec()
_SET_WHOLE = ("affinity", "topology_spread_constraints", "scheduler_name", "runtime_class_name", "priority_class_name")


def with_injections(template: Template, pods: Iterable[Pod], workload: Workload, snapshot: Snapshot) -> PodSpec:
    """A template's spec, with all that the newest of the workload's pods has beyond the template that made it."""
    spec = template.spec
    pod = max(pods, key=lambda pod: (pod.created is not None, pod.created), default=None)
    owner = snapshot.controller_of(pod.namespace, pod.shape.owner) if pod else None
    if pod is None or owner is None or owner.template is None:
        return spec
    written: PodSpec | None = owner.template.spec
    if owner.behavior.rolls_replicas and revision_of(pod.labels) != owner.status.update_revision:
        revisions = RolloutHistory(snapshot).of(workload)
        written = next((each.template.spec for each in revisions if each.hash == revision_of(pod.labels)), None)
    if meshes := meshes_turned_off(template.metadata, pod, snapshot):
        pod = with_spec(pod, _without(meshes, pod.spec))
    if written is None:  # the pod's own template may be gone, so that only a container is surely no part of it
        return _LivePod(pod, owner.template.spec, snapshot).with_its_containers(spec)
    return _LivePod(pod, written, snapshot).applied_to(spec)


def meshes_turned_off(template: Meta, pod: Pod, snapshot: Snapshot) -> tuple[str, ...]:
    """By the template or, where that says nothing, by its namespace. Each names its containers after itself."""
    namespace = snapshot.get(kinds.NAMESPACE, pod.namespace)
    switches = (_mesh_switches(namespace.metadata) if namespace else {}) | _mesh_switches(template)
    return tuple(mesh for mesh, value in switches.items() if value in ("false", "disabled"))


def _mesh_switches(meta: Meta) -> dict[str, str]:
    labels, annotations = meta.labels, meta.annotations
    istio = labels.get("sidecar.istio.io/inject") or labels.get("istio-injection") or annotations.istio_inject
    switches = {"istio": str(istio).lower(), "linkerd": annotations.linkerd_inject}
    return {mesh: value for mesh, value in switches.items() if value}


def _without(meshes: tuple[str, ...], spec: PodSpec) -> PodSpec:
    containers = tuple(container for container in spec.containers if not container.name.startswith(meshes))
    init_containers = tuple(container for container in spec.init_containers if not container.name.startswith(meshes))
    return replace(spec, containers=containers, init_containers=init_containers)


def injected_note(spec: PodSpec, written: PodSpec) -> Iterator[Phrase]:
    own = {container.name for container in written.all_containers}
    if injected := [Code(container.name) for container in spec.all_containers if container.name not in own]:
        yield say("That counts {names}, which a webhook has added to its present pods.", names=listing(injected))


class _LivePod:
    def __init__(self, pod: Pod, written: PodSpec, snapshot: Snapshot) -> None:
        self._pod = pod
        self._written = written
        self._snapshot = snapshot
        self._own = {container.name: container for container in written.all_containers}
        self._actual = {container.name: container for container in pod.spec.all_containers}

    @cached_property
    def _expected(self) -> PodSpec:
        """The pod, if only the API server itself had touched it."""
        spec = with_daemon_tolerations(self._written) if self._pod.tied_to_node else self._written
        return admit(spec, self._pod.namespace, self._snapshot)[0]

    def with_its_containers(self, spec: PodSpec) -> PodSpec:
        known = self._own.keys() | {container.name for container in spec.all_containers}
        actual = self._pod.spec
        return self._with_figures_of_classes(
            replace(
                spec,
                containers=spec.containers + tuple(each for each in actual.containers if each.name not in known),
                init_containers=spec.init_containers
                + tuple(each for each in actual.init_containers if each.name not in known),
            )
        )

    def applied_to(self, spec: PodSpec) -> PodSpec:
        actual = self._pod.spec
        selector = {
            key: value for key, value in actual.node_selector.items() if key not in self._expected.node_selector
        }
        volumes = {volume.name for volume in spec.volumes + self._written.volumes}
        spec = replace(
            spec,
            containers=tuple(map(self._container, spec.containers)),
            init_containers=tuple(map(self._container, spec.init_containers)),
            node_selector=selector | spec.node_selector,
            security_context=_merged(spec.security_context, self._written.security_context, actual.security_context),
            set_aside=tuple(volume for volume in actual.set_aside if volume.name not in volumes),
            **self._set_whole(spec),
        )
        spec = self.with_its_containers(spec)
        return replace(spec, tolerations=spec.tolerations + self._tolerations(spec))

    def _with_figures_of_classes(self, spec: PodSpec) -> PodSpec:
        """For where the classes themselves are not in view."""
        actual = self._pod.spec
        if spec.priority_class_name == actual.priority_class_name:
            spec = replace(spec, priority=actual.priority, preemption_policy=actual.preemption_policy)
        return replace(spec, overhead=actual.overhead) if spec.runtime_class_name == actual.runtime_class_name else spec

    def _set_whole(self, spec: PodSpec) -> dict[str, Any]:
        actual = without_merged_label_keys(self._pod.spec)
        fields = [field for field in _SET_WHOLE if _is_unset(spec, field) and _is_unset(self._expected, field)]
        if self._pod.tied_to_node:  # its affinity is the pin to its node
            actual = replace(actual, affinity=None)
        if self._snapshot.lacks(kinds.PRIORITY_CLASS, actual.priority_class_name):  # it was the default once
            actual = replace(actual, priority_class_name="")
        return {field: getattr(actual, field) for field in fields}

    def _tolerations(self, spec: PodSpec) -> tuple[Toleration, ...]:
        """One that is named after a resource comes only with a request for that resource."""
        not_requested = set(self._pod.requests)
        for container in spec.all_containers:
            not_requested -= container.resources.requests.keys() | container.resources.limits.keys()
        known = self._expected.tolerations + spec.tolerations
        return tuple(each for each in self._pod.spec.tolerations if each not in known and each.key not in not_requested)

    def _container(self, container: Container) -> Container:
        """A policy that gave the first container a security setting will give it to a new one too."""
        is_known = container.name in self._own
        like = container.name if is_known else next(iter(self._own), "")
        if like not in self._actual:
            return container
        written, actual = self._own[like], self._actual[like]
        context = _merged(container.security_context, written.security_context, actual.security_context)
        resources = self._resources(container.resources, written.resources, actual) if is_known else container.resources
        return replace(container, resources=resources, security_context=context)

    def _resources(self, stated: Resources, written: Resources, actual: Container) -> Resources:
        """A stated figure that differs in the pod was resized in place, and comes back as it is stated."""
        requests = self._added(actual, "request", beyond=written.requests | written.limits | stated.limits)
        limits = self._added(actual, "limit", beyond=written.limits)
        resources = Resources(requests | stated.requests, limits | stated.limits)
        if self._pod.shape.annotations.vpa_updates:  # whose webhook overrules the template each time
            for figures, set_by_it in (
                (resources.requests, actual.resources.requests),
                (resources.limits, actual.resources.limits),
            ):
                figures |= {resource: set_by_it[resource] for resource in (CPU, MEMORY) if resource in set_by_it}
        return resources

    def _added(self, actual: Container, side: str, *, beyond: dict[str, Quantity]) -> dict[str, Quantity]:
        """Without the defaults of LimitRanges that are in view, since those may have changed."""
        figures = actual.resources.limits if side == "limit" else actual.resources.requests
        added = {resource: figure for resource, figure in figures.items() if resource not in beyond}
        if not self._snapshot.knows(kinds.LIMIT_RANGE):
            return added
        was_defaulted = self._pod.shape.annotations.was_defaulted
        return {
            resource: figure for resource, figure in added.items() if not was_defaulted(actual.name, resource, side)
        }


def _is_unset(spec: PodSpec, field: str) -> bool:
    return getattr(spec, field) in (getattr(_UNSET, field), "")


def _merged(stated: SecurityContext, written: SecurityContext, actual: SecurityContext) -> SecurityContext:
    """Whatever is stated as it was written then ends up as it did then."""
    if written == actual:
        return stated
    same = {
        field: value for field, value in asdict(actual).items() if getattr(stated, field) == getattr(written, field)
    }
    return replace(stated, **same)

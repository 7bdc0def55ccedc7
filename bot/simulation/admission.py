"""What the API server adds to a pod on its way in: defaults, and what its namespace and its classes give it."""

from msgspec.structs import replace

from bot.model import kinds
from bot.model.meta import Annotations, Labels
from bot.model.policies import SYSTEM_PRIORITIES
from bot.model.requests import pod_requests
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec, Resources
from bot.model.taints import DEFAULT_TOLERATIONS, Taint, tolerated
from bot.simulation.limit_ranges import LimitRanges
from bot.simulation.resource_tolerations import with_resource_tolerations


def admit(spec: PodSpec, namespace: str, snapshot: Snapshot) -> tuple[PodSpec, Annotations]:
    """The spec as it would be stored, and LimitRanger's note of what it set."""
    admitted = with_container_defaults(spec, LimitRanges(snapshot, namespace))
    admitted = replace(admitted, node_selector=namespace_selector(namespace, snapshot) | spec.node_selector)
    note = _limit_ranger_note(spec, admitted)
    admitted = _with_default_tolerations(admitted)
    admitted = with_resource_tolerations(admitted, snapshot)
    admitted = _with_pod_level_requests(admitted)
    admitted = _with_runtime_class(admitted, snapshot)
    admitted = _with_priority(admitted, snapshot)
    return admitted, Annotations(limit_ranger=note)


def with_container_defaults(spec: PodSpec, ranges: LimitRanges) -> PodSpec:
    return replace(
        spec,
        containers=tuple(_with_defaults(container, spec, ranges) for container in spec.containers),
        init_containers=tuple(_with_defaults(container, spec, ranges) for container in spec.init_containers),
    )


def namespace_selector(name: str, snapshot: Snapshot) -> Labels:
    """What the namespace adds to each node selector. It is taken that the plugin which does so is turned on."""
    namespace = snapshot.get(kinds.NAMESPACE, name)
    if namespace is None:
        return {}
    annotations = namespace.metadata.annotations
    pairs = (
        pair.partition("=") for pair in f"{annotations.node_selector},{annotations.project_node_selector}".split(",")
    )
    return {key.strip(): value.strip() for key, is_pair, value in pairs if is_pair}


def _with_defaults(container: Container, spec: PodSpec, ranges: LimitRanges) -> Container:
    ports = container.ports
    if spec.host_network:
        ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
    return replace(container, resources=ranges.with_defaults(container.resources), ports=ports)


def _limit_ranger_note(written: PodSpec, admitted: PodSpec) -> str:
    notes = []
    for before, after in zip(written.all_containers, admitted.all_containers, strict=True):
        stated = before.resources.requests.keys() | before.resources.limits.keys()
        if defaulted := sorted(after.resources.requests.keys() - stated):
            notes.append(f"{', '.join(defaulted)} request for container {before.name}")
        if defaulted := sorted(after.resources.limits.keys() - before.resources.limits.keys()):
            notes.append(f"{', '.join(defaulted)} limit for container {before.name}")
    return "; ".join(notes)


def _with_default_tolerations(spec: PodSpec) -> PodSpec:
    tolerations = spec.tolerations
    for default in DEFAULT_TOLERATIONS:
        if not tolerated(Taint(default.key, effect=default.effect), spec.tolerations):
            tolerations += (default,)
    return replace(spec, tolerations=tolerations)


def _with_pod_level_requests(spec: PodSpec) -> PodSpec:
    """A pod-level limit stands in for a request that nothing else gives."""
    if spec.resources is None:
        return spec
    of_containers = pod_requests(replace(spec, resources=None))
    implied = {resource: limit for resource, limit in spec.resources.limits.items() if resource not in of_containers}
    return replace(spec, resources=Resources(implied | spec.resources.requests, spec.resources.limits))


def _with_runtime_class(spec: PodSpec, snapshot: Snapshot) -> PodSpec:
    runtime = snapshot.get(kinds.RUNTIME_CLASS, spec.runtime_class_name)
    if runtime is None:
        return spec
    return replace(
        spec,
        overhead=runtime.overhead.pod_fixed,
        node_selector=runtime.scheduling.node_selector | spec.node_selector,
        tolerations=spec.tolerations + runtime.scheduling.tolerations,
    )


def _with_priority(spec: PodSpec, snapshot: Snapshot) -> PodSpec:
    for priority_class in snapshot.list(kinds.PRIORITY_CLASS):
        applies_by_default = priority_class.global_default and not spec.priority_class_name
        if priority_class.name == spec.priority_class_name or applies_by_default:
            return replace(
                spec,
                priority=priority_class.value,
                priority_class_name=priority_class.name,
                preemption_policy=priority_class.preemption_policy,
            )
    return replace(spec, priority=SYSTEM_PRIORITIES.get(spec.priority_class_name, spec.priority))

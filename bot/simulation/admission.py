"""What the API server does to a pod on its way in: defaults, classes and LimitRanges."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from bot.model import kinds
from bot.model.meta import Annotations
from bot.model.pods import Needs
from bot.model.policies import SYSTEM_PRIORITIES, Limit
from bot.model.quantity import Quantity, exact, spell_all
from bot.model.requests import pod_requests
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec, Resources
from bot.model.taints import DEFAULT_TOLERATIONS, Taint, tolerated
from bot.signals.refusal import AdmissionError, RefusalReason


def admit(spec: PodSpec, namespace: str, snapshot: Snapshot) -> tuple[PodSpec, Annotations]:
    """The spec as it would be stored, and LimitRanger's note of what it set."""
    rules = _limit_rules(snapshot, namespace, "Container")
    admitted = replace(
        spec,
        containers=tuple(_with_defaults(container, spec, rules) for container in spec.containers),
        init_containers=tuple(_with_defaults(container, spec, rules) for container in spec.init_containers),
    )
    note = _limit_ranger_note(spec, admitted)
    admitted = _with_default_tolerations(admitted)
    admitted = _with_pod_level_requests(admitted)
    admitted = _with_runtime_class(admitted, snapshot)
    admitted = _with_priority(admitted, snapshot)
    return admitted, Annotations(limit_ranger=note)


def _limit_rules(snapshot: Snapshot, namespace: str, limit_type: str) -> list[Limit]:
    rules = []
    for limit_range in snapshot.list(kinds.LIMIT_RANGE, namespace):
        rules += [rule for rule in limit_range.spec.limits if rule.type == limit_type]
    return rules


def _with_defaults(container: Container, spec: PodSpec, rules: list[Limit]) -> Container:
    """In each union, what stands further right wins."""
    limits = container.resources.limits
    requests = limits | container.resources.requests  # a limit stands in for a request
    for rule in rules:
        limits = rule.max | rule.default | limits
        requests = rule.min | rule.max | rule.default | rule.default_request | requests
    ports = container.ports
    if spec.host_network:
        ports = tuple(replace(port, host_port=port.host_port or port.container_port) for port in ports)
    return replace(container, resources=Resources(requests, limits), ports=ports)


def _limit_ranger_note(written: PodSpec, admitted: PodSpec) -> str:
    notes = []
    for before, after in zip(written.all_containers, admitted.all_containers, strict=True):
        stated = before.resources.requests.keys() | before.resources.limits.keys()
        if defaulted := sorted(after.resources.requests.keys() - stated):
            notes.append(f"{', '.join(defaulted)} request for container {before.name}")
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
        node_selector=spec.node_selector | runtime.scheduling.node_selector,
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


def refusal_of(needs: Needs, namespace: str, snapshot: Snapshot) -> AdmissionError | None:
    """Why such a pod would be refused, quota aside."""
    problems = {
        RefusalReason.NO_CLASS: _missing_classes(needs.spec, snapshot),
        RefusalReason.INVALID: _requests_above_limits(needs.spec),
        RefusalReason.LIMIT_RANGE: _outside_limit_ranges(needs, namespace, snapshot),
    }
    for reason, messages in problems.items():
        if message := next(messages, None):
            return AdmissionError(reason, message)
    return None


def _requests_above_limits(spec: PodSpec) -> Iterator[str]:
    for container in spec.all_containers:
        requests = container.resources.requests
        for resource, limit in container.resources.limits.items():
            if exact(requests.get(resource, 0)) > exact(limit):
                yield f"the {resource} request of {container.name}, {requests[resource]}, is above its limit of {limit}"


def _outside_limit_ranges(needs: Needs, namespace: str, snapshot: Snapshot) -> Iterator[str]:
    for rule in _limit_rules(snapshot, namespace, "Container"):
        for container in needs.spec.all_containers:
            yield from _breaches(rule, container.resources.requests, container.resources.limits)
    for rule in _limit_rules(snapshot, namespace, "Pod"):
        yield from _breaches(rule, spell_all(needs.requests), spell_all(needs.limits))


def _missing_classes(spec: PodSpec, snapshot: Snapshot) -> Iterator[str]:
    priority, runtime = spec.priority_class_name, spec.runtime_class_name
    if priority not in SYSTEM_PRIORITIES and snapshot.lacks(kinds.PRIORITY_CLASS, priority):
        yield f"no PriorityClass with name {priority} was found"
    if snapshot.lacks(kinds.RUNTIME_CLASS, runtime):
        yield f'RuntimeClass "{runtime}" not found'


def _breaches(rule: Limit, requests: Mapping[str, Quantity], limits: Mapping[str, Quantity]) -> Iterator[str]:
    for name, least in rule.min.items():
        if exact(requests.get(name, 0)) < exact(least):
            yield f"minimum {name} usage per {rule.type} is {least}, but request is {requests.get(name, 'not set')}"
    for name, most in rule.max.items():
        if name not in limits or exact(limits[name]) > exact(most):
            yield f"maximum {name} usage per {rule.type} is {most}, but limit is {limits.get(name, 'not set')}"
    for name, ratio in rule.max_limit_request_ratio.items():
        if name not in limits or exact(limits[name]) > exact(ratio) * exact(requests.get(name, 0)):
            yield f"{name} max limit to request ratio per {rule.type} is {ratio}, which the pod exceeds"

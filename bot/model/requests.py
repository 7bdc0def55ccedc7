"""What a pod counts for against a node's allocatable. Diagnosis, capacity and quota all use this arithmetic."""

from collections.abc import Callable

from bot.model.quantity import CPU, MEMORY, PODS, Amounts, add_to, parse_all, raise_to
from bot.model.spec import Container, ContainerStatus, PodSpec, PodStatus


def pod_requests(spec: PodSpec, status: PodStatus | None = None) -> dict[str, int]:
    """With a status, a pod that is being resized counts for the most that it holds or wants."""
    reported = {}
    if status:
        reported = {
            container.name: container for container in status.container_statuses + status.init_container_statuses
        }
    infeasible = status is not None and resize_is_infeasible(status)

    def held(container: Container) -> Amounts:
        wanted = parse_all(container.resources.requests)
        actual = reported.get(container.name)
        if actual is None or actual.resources is None or container not in spec.long_running:
            return wanted
        return _while_resizing(wanted, actual, infeasible=infeasible)

    total = _peak(spec, held)
    if spec.resources:
        wanted = _pod_level(parse_all(spec.resources.requests))
        most = _while_resizing(wanted, status, infeasible=infeasible) if status and status.resources else wanted
        total |= {resource: most.get(resource, 0) for resource in wanted}
    add_to(total, parse_all(spec.overhead))
    return {resource: amount for resource, amount in total.items() if amount > 0} | {PODS: 1}


def _while_resizing(wanted: Amounts, actual: ContainerStatus | PodStatus, *, infeasible: bool) -> Amounts:
    most = {} if infeasible else dict(wanted)
    raise_to(most, parse_all(actual.resources.requests if actual.resources else {}))
    raise_to(most, parse_all(actual.allocated_resources or {}))
    return most


def pod_limits(spec: PodSpec) -> dict[str, int]:
    total = _peak(spec, lambda container: parse_all(container.resources.limits))
    if spec.resources:
        total |= _pod_level(parse_all(spec.resources.limits))
    # Overhead raises a limit, but does not make one where there is none.
    add_to(total, {resource: amount for resource, amount in parse_all(spec.overhead).items() if total.get(resource)})
    return total


def resize_is_infeasible(status: PodStatus) -> bool:
    return status.resize == "Infeasible" or any(condition.reason == "Infeasible" for condition in status.conditions)


def _peak(spec: PodSpec, amounts_of: Callable[[Container], Amounts]) -> dict[str, int]:
    """The larger of the steady state and each init step, which runs beside the sidecars started before it."""
    running: dict[str, int] = {}
    peak: dict[str, int] = {}
    for container in spec.init_containers:
        step = running if container.is_sidecar else dict(running)
        add_to(step, amounts_of(container))
        raise_to(peak, step)
    for container in spec.containers:
        add_to(running, amounts_of(container))
    raise_to(peak, running)
    return peak


def _pod_level(amounts: Amounts) -> dict[str, int]:
    return {name: amount for name, amount in amounts.items() if name in (CPU, MEMORY) or name.startswith("hugepages-")}

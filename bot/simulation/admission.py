"""What the API server does to a pod on its way in: defaults, classes, LimitRanges and quota."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from bot.model import kinds
from bot.model.meta import Annotations
from bot.model.pods import Needs, Pod
from bot.model.policies import Limit, Quota, Scope
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, Quantity, exact, parse, spell
from bot.model.requests import pod_requests
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec, Resources
from bot.model.storage import Claim
from bot.model.taints import DEFAULT_TOLERATIONS, Taint, Toleration, tolerated

_DAEMON_TOLERATIONS = (
    *(Toleration(f"node.kubernetes.io/{name}", "Exists", "", "NoExecute") for name in ("not-ready", "unreachable")),
    *(
        Toleration(f"node.kubernetes.io/{name}", "Exists", "", "NoSchedule")
        for name in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def as_daemon(spec: PodSpec) -> PodSpec:
    """With the tolerations that the DaemonSet controller adds."""
    network = (Toleration("node.kubernetes.io/network-unavailable", "Exists", "", "NoSchedule"),) * spec.host_network
    return replace(spec, tolerations=(*spec.tolerations, *_DAEMON_TOLERATIONS, *network))


def _limits(snapshot: Snapshot, namespace: str, kind: str) -> list[Limit]:
    return [
        limit
        for each in snapshot.list(kinds.LIMIT_RANGE, namespace)
        for limit in each.spec.limits
        if limit.type == kind
    ]


def admit(spec: PodSpec, namespace: str, snapshot: Snapshot) -> tuple[PodSpec, Annotations]:
    """The spec as it would be stored, and LimitRanger's note of what it set."""
    notes = []

    def defaulted(container: Container) -> Container:
        limits = dict(container.resources.limits)
        requests = own = limits | container.resources.requests
        for rule in _limits(snapshot, namespace, "Container"):
            limits = rule.max | rule.default | limits
            requests = rule.min | rule.max | rule.default | rule.default_request | requests
        if given := sorted(requests.keys() - own.keys()):
            notes.append(f"{', '.join(given)} request for container {container.name}")
        ports = tuple(
            replace(port, host_port=port.host_port or port.container_port) if spec.host_network else port
            for port in container.ports
        )
        return replace(container, resources=Resources(requests, limits), ports=ports)

    extra = tuple(
        each for each in DEFAULT_TOLERATIONS if not tolerated(Taint(each.key, "", each.effect), spec.tolerations)
    )
    spec = replace(
        spec,
        containers=tuple(map(defaulted, spec.containers)),
        init_containers=tuple(map(defaulted, spec.init_containers)),
        tolerations=spec.tolerations + extra,
    )
    if spec.resources:  # a pod-level limit stands in for a request that nothing else gives
        asked = pod_requests(replace(spec, resources=None))
        implied = {name: text for name, text in spec.resources.limits.items() if name not in asked}
        spec = replace(spec, resources=Resources(implied | spec.resources.requests, spec.resources.limits))
    if runtime := snapshot.get(kinds.RUNTIME_CLASS, spec.runtime_class_name):
        rules = runtime.scheduling
        spec = replace(
            spec,
            overhead=runtime.overhead.pod_fixed,
            node_selector=spec.node_selector | rules.node_selector,
            tolerations=spec.tolerations + rules.tolerations,
        )
    for each in snapshot.list(kinds.PRIORITY_CLASS):
        if each.name == spec.priority_class_name or (each.global_default and not spec.priority_class_name):
            spec = replace(spec, priority=each.value, priority_class_name=each.name)
    return spec, Annotations(limit_ranger="; ".join(notes))


def refusals(needs: Needs, namespace: str, snapshot: Snapshot) -> Iterator[str]:
    """Why such a pod would be refused, in the API server's manner, so that one reader words both."""
    spec = needs.spec
    priorities = {each.name for each in snapshot.list(kinds.PRIORITY_CLASS)} | {"", *_SYSTEM_PRIORITIES}
    if snapshot.knows(kinds.PRIORITY_CLASS) and spec.priority_class_name not in priorities:
        yield f"no PriorityClass with name {spec.priority_class_name} was found"
    if (
        snapshot.knows(kinds.RUNTIME_CLASS)
        and spec.runtime_class_name
        and not snapshot.get(kinds.RUNTIME_CLASS, spec.runtime_class_name)
    ):
        yield f'RuntimeClass "{spec.runtime_class_name}" not found'
    for container in spec.all_containers:
        own = container.resources
        for name, limit in own.limits.items():
            if exact(own.requests.get(name, 0)) > exact(limit):
                yield (
                    f"container {container.name} is invalid: its {name} request of {own.requests[name]} is above "
                    f"its limit of {limit}"
                )
        for rule in _limits(snapshot, namespace, "Container"):
            yield from _outside(rule, own.requests, own.limits)
    for rule in _limits(snapshot, namespace, "Pod"):
        yield from _outside(
            rule,
            *({name: spell(name, amount) for name, amount in each.items()} for each in (needs.requests, needs.limits)),
        )


def _outside(rule: Limit, requests: Mapping[str, Quantity], limits: Mapping[str, Quantity]) -> Iterator[str]:
    for name, least in rule.min.items():
        if exact(requests.get(name, 0)) < exact(least):
            yield f"minimum {name} usage per {rule.type} is {least}, but request is {requests.get(name, 'not set')}"
    for name, most in rule.max.items():
        if name not in limits or exact(limits[name]) > exact(most):
            yield f"maximum {name} usage per {rule.type} is {most}, but limit is {limits.get(name, 'not set')}"
    for name, ratio in rule.max_limit_request_ratio.items():
        if name not in limits or exact(limits[name]) > exact(ratio) * exact(requests.get(name, 0)):
            yield f"{name} max limit to request ratio per {rule.type} is {ratio}, which the pod exceeds"


class QuotaUsage:
    """Quota use, as pods come and go."""

    def __init__(self, snapshot: Snapshot, new_claims: Iterable[Claim]) -> None:
        self._snapshot = snapshot
        self._uncharged = {(claim.namespace, claim.name): claim for claim in new_claims}
        self._more: dict[tuple[str, str, str], int] = {}

    def _charges(self, pod: Pod) -> Iterator[tuple[Quota, str, str, int]]:
        """Each quota line that counts the pod: the quota, the line, its resource, and the amount."""
        needs = pod.shape.needs
        claims = list(filter(None, (self._uncharged.get((pod.namespace, name)) for name in pod.claim_names)))
        for quota in self._snapshot.list(kinds.RESOURCE_QUOTA, pod.namespace):
            for line in quota.spec.hard if _in_scope(quota, pod.spec) else ():
                side, _, resource = line.partition(".")
                if line in ("pods", "count/pods"):
                    yield quota, line, "pods", 1
                elif line.endswith(("requests.storage", "persistentvolumeclaims")):
                    of_class, found, _ = line.partition(".storageclass.storage.k8s.io/")
                    sizes = [each.size for each in claims if not found or each.class_name == of_class]
                    yield (
                        (quota, line, "storage", sum(sizes))
                        if line.endswith("storage")
                        else (quota, line, "claims", len(sizes))
                    )
                elif side in ("requests", "limits"):
                    yield (
                        quota,
                        line,
                        resource,
                        (needs.requests if side == "requests" else needs.limits).get(resource, 0),
                    )
                elif line in (CPU, MEMORY, EPHEMERAL) or line.startswith("hugepages-"):
                    yield quota, line, line, needs.requests.get(line, 0)

    def refusal(self, pod: Pod) -> str | None:
        spec = pod.spec
        for quota, line, resource, amount in self._charges(pod):
            side = "limits" if line.startswith("limits.") else "requests"
            if (
                resource in (CPU, MEMORY)
                and not spec.resources
                and any(resource not in getattr(each.resources, side) for each in spec.all_containers)
            ):
                return f"failed quota: {quota.name}: must specify {line}"
            used = parse(resource, quota.status.used.get(line, 0)) + self._more.get(
                (quota.namespace, quota.name, line), 0
            )
            if amount and used + amount > parse(resource, quota.spec.hard[line]):
                figures = (
                    f"requested: {line}={spell(resource, amount)}, used: {line}={spell(resource, max(0, used))}, "
                    f"limited: {line}={quota.spec.hard[line]}"
                )
                return f"exceeded quota: {quota.name}, {figures}"
        return None

    def charge(self, pod: Pod, times: int = 1) -> None:
        for quota, line, _, amount in self._charges(pod):
            key = quota.namespace, quota.name, line
            self._more[key] = self._more.get(key, 0) + amount * times
        for name in pod.claim_names:  # a claim is charged once, and outlives its pod
            self._uncharged.pop((pod.namespace, name), None)


def _in_scope(quota: Quota, spec: PodSpec) -> bool:
    stated = [each.resources for each in spec.all_containers] + [spec.resources or Resources()]
    best_effort = not any(name in (CPU, MEMORY) for each in stated for name in each.requests | each.limits)
    holds = {
        "BestEffort": best_effort,
        "NotBestEffort": not best_effort,
        "Terminating": spec.active_deadline_seconds is not None,
        "NotTerminating": spec.active_deadline_seconds is None,
        "CrossNamespacePodAffinity": any(
            term.namespaces or term.namespace_selector for term in spec.required_affinity + spec.required_anti_affinity
        ),
    }
    return all(
        scope.accepts(spec.priority_class_name or None)
        if scope.scope_name == "PriorityClass"
        else holds.get(scope.scope_name, False)
        for scope in (*map(Scope, quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
    )

"""ResourceQuotas, as pods come and go."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.controllers import POD_TEMPLATE_HASH
from bot.model.json_fields import ChangeData, PatchOperation
from bot.model.kinds import AnyKind
from bot.model.pods import Pod
from bot.model.policies import Quota, QuotaStatus, Scope
from bot.model.proposals import Change
from bot.model.quantity import CPU, EPHEMERAL, MEMORY, parse, spell
from bot.model.snapshot import Snapshot
from bot.model.spec import Affinity, PodAffinity, PodSpec
from bot.model.storage import Claim
from bot.model.workloads import top_owner
from bot.signals.refusal import AdmissionError, QuotaLine, RefusalReason

_COUNT, _OBJECTS = "count/", "objects"
_LineKey = tuple[str, str, str]  # a quota's namespace and name, and one of its lines


@dataclass(frozen=True, eq=False)
class SetQuota(Change):
    quota: Quota
    limits: Mapping[str, str]  # by line

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        operations: list[PatchOperation] = [
            {"op": "replace", "path": f"/spec/hard/{line.replace('/', '~1')}", "value": limit}
            for line, limit in self.limits.items()
        ]
        kind, namespace, name = kinds.RESOURCE_QUOTA.name, self.quota.namespace, self.quota.name
        return [{"action": "patch", "kind": kind, "namespace": namespace, "name": name, "patch": operations}]


class _Charge(NamedTuple):
    """What one pod counts for against one line of a quota, such as `requests.cpu`."""

    quota: Quota
    line: str
    resource: str
    amount: int

    @property
    def key(self) -> _LineKey:
        return self.quota.namespace, self.quota.name, self.line


class _Made(NamedTuple):
    """An object other than a pod, with the line of a quota that counts it."""

    namespace: str
    line: str
    name: str


class QuotaUsage:
    def __init__(self, snapshot: Snapshot, new_claims: Iterable[Claim] = ()) -> None:
        self._snapshot = snapshot
        self._quotas: dict[str, Iterable[Quota]] = {}  # by namespace; forks share it
        self._uncharged_claims = {(claim.namespace, claim.name): claim for claim in new_claims}
        self._made: frozenset[_Made] = frozenset()
        self._added: Counter[_LineKey] = Counter()  # on top of what each quota's status says is used
        self._limits: dict[_LineKey, str] = {}  # those that were changed

    def fork(self, new_claims: Iterable[Claim] = ()) -> "QuotaUsage":
        other = copy(self)
        other._uncharged_claims = self._uncharged_claims | {
            (claim.namespace, claim.name): claim for claim in new_claims
        }
        other._added = self._added.copy()
        other._limits = dict(self._limits)
        return other

    def apply(self, change: SetQuota) -> None:
        for line, limit in change.limits.items():
            self._limits[change.quota.namespace, change.quota.name, line] = limit

    def was_raised(self, name: str = "") -> bool:
        """Of the quota of this name, or of any."""
        return any(name in ("", raised) for _, raised, _ in self._limits)

    def refusal(self, pod: Pod) -> AdmissionError | None:
        if demands := list(self.demands(pod.spec, pod.namespace)):
            name = demands[0][0]
            lines = tuple(line for quota, line in demands if quota == name)
            lacking = dict.fromkeys(container for line in lines for container in _not_stating(pod.spec, line))
            return AdmissionError(
                RefusalReason.QUOTA_NEEDS_FIELDS, quota=name, unstated=lines, containers=tuple(lacking)
            )
        exceeded = list(filter(self._exceeds, self._charges(pod)))
        if not exceeded:
            return None
        quota = exceeded[0].quota
        figures = tuple(self._line(charge) for charge in exceeded if charge.quota is quota)
        return AdmissionError(RefusalReason.QUOTA_EXCEEDED, quota=quota.name, exceeded=figures)

    def demands(self, spec: PodSpec, namespace: str) -> Iterator[tuple[str, str]]:
        """The quotas, with their lines, that want a figure which the pod does not state."""
        for quota in self._quotas_for(spec, namespace):
            yield from ((quota.name, line) for line in quota.spec.hard if _not_stating(spec, line))

    def new_claims_of(self, pod: Pod) -> list[Claim]:
        keys = [(pod.namespace, name) for name in pod.claim_names]
        return [self._uncharged_claims[key] for key in keys if key in self._uncharged_claims]

    def raises_for(self, pod: Pod) -> Iterator[SetQuota]:
        """The least limits at which the pod would be admitted. A count leaves room for the next time too."""
        for charge in filter(self._exceeds, self._charges(pod)):
            amount = self._yet_to_come(pod) if charge.resource == _OBJECTS else charge.amount
            yield SetQuota(charge.quota, {charge.line: spell(charge.resource, self._used(charge) + amount)})

    def _yet_to_come(self, pod: Pod) -> int:
        """A Deployment keeps its old ReplicaSets beside the present and the next, and a CronJob its last Jobs."""
        assert pod.shape.owner is not None
        snapshot = self._snapshot
        controller = snapshot.controller(*top_owner(snapshot, pod.namespace, pod.shape.owner))
        if controller is None:
            return 1
        spec = controller.spec
        kind: AnyKind
        kind, most = kinds.REPLICA_SET, spec.revision_history_limit + 2
        if controller.behavior.is_periodic:
            kind, most = kinds.JOB, spec.successful_jobs_history_limit + spec.failed_jobs_history_limit + 1
        owners = [
            snapshot.controller_of(pod.namespace, each.metadata.owner) for each in snapshot.list(kind, pod.namespace)
        ]
        return max(1, most - len([owner for owner in owners if owner is controller]))

    def add(self, pod: Pod) -> None:
        self._count(pod, 1)

    def remove(self, pod: Pod) -> None:
        self._count(pod, -1)

    def _used(self, charge: _Charge) -> int:
        return max(0, parse(charge.resource, charge.quota.status.used.get(charge.line, 0)) + self._added[charge.key])

    def _limit(self, charge: _Charge) -> str:
        return self._limits.get(charge.key) or str(charge.quota.spec.hard[charge.line])

    def _exceeds(self, charge: _Charge) -> bool:
        return charge.amount > 0 and self._used(charge) + charge.amount > parse(charge.resource, self._limit(charge))

    def _line(self, charge: _Charge) -> QuotaLine:
        asked, used = spell(charge.resource, charge.amount), spell(charge.resource, self._used(charge))
        return QuotaLine(charge.line, asked=asked, used=used, limit=self._limit(charge))

    def _count(self, pod: Pod, sign: int) -> None:
        for charge in list(self._charges(pod)):
            self._added[charge.key] += sign * charge.amount
            if charge.resource == _OBJECTS:
                self._made |= {made for made in self._to_be_made(pod) if made.line == charge.line}
        for name in pod.claim_names:  # a claim is charged once, and outlives its pod
            self._uncharged_claims.pop((pod.namespace, name), None)

    def _quotas_for(self, spec: PodSpec, namespace: str) -> list[Quota]:
        if namespace not in self._quotas:
            self._quotas[namespace] = self._snapshot.list(kinds.RESOURCE_QUOTA, namespace)
        return [quota for quota in self._quotas[namespace] if _is_in_scope(quota, spec)]

    def _charges(self, pod: Pod) -> Iterator[_Charge]:
        for quota in self._quotas_for(pod.spec, pod.namespace):
            claims = self.new_claims_of(pod)
            for line in quota.spec.hard:
                if counted := _counted_for(line, pod, claims):
                    yield _Charge(quota, line, *counted)
                elif line.startswith(_COUNT) and any(made.line == line for made in self._to_be_made(pod)):
                    yield _Charge(quota, line, _OBJECTS, 1)

    def _to_be_made(self, pod: Pod) -> list[_Made]:
        """The controllers that have to be made before this pod can be. Each is charged with its first pod."""
        owner, namespace, snapshot = pod.shape.owner, pod.namespace, self._snapshot
        if owner is None or pod.uid:
            return []
        revision = pod.labels.get(POD_TEMPLATE_HASH, "")
        workload = top_owner(snapshot, namespace, owner)
        wanted = {(kind, workload.name) for kind in kinds.CONTROLLERS if kind.name == workload.kind}
        if workload.behavior.uses_replica_sets and revision:
            wanted.add((kinds.REPLICA_SET, f"{workload.name}-{revision}"))
        if pod.shape.owner_behavior.is_periodic:
            wanted.add((kinds.JOB, f"{workload.name}-next"))
        made = [
            _Made(namespace, _COUNT + kind.resource, name)
            for kind, name in wanted
            if snapshot.lacks(kind, name, namespace)
        ]
        return [each for each in made if each not in self._made]


def as_applied(quota: Quota, snapshot: Snapshot) -> Quota:
    """A manifest's quota with what is used of it: as the cluster says, or for a new line, as it will count."""
    live = snapshot.get(kinds.RESOURCE_QUOTA, quota.name, quota.namespace)
    used = dict(live.status.used) if live else {}
    pods = snapshot.pods.get(quota.namespace, {}).values()
    counted_pods = [pod for pod in pods if not pod.has_ended and _is_in_scope(quota, pod.spec)]
    claims = list(snapshot.list(kinds.VOLUME_CLAIM, quota.namespace))
    for line in quota.spec.hard.keys() - used.keys():
        charges = [_counted_for_claims(line, claims), *(_counted_for(line, pod, []) for pod in counted_pods)]
        if counted := list(filter(None, charges)):
            used[line] = spell(counted[0][0], sum(amount for _, amount in counted))
    for kind in kinds.CONTROLLERS:
        if (line := _COUNT + kind.resource) in quota.spec.hard:
            used.setdefault(line, len(snapshot.list(kind, quota.namespace)))
    return replace(quota, status=QuotaStatus(used))


def _counted_for_claims(line: str, claims: list[Claim]) -> tuple[str, int] | None:
    if not line.endswith(("requests.storage", "persistentvolumeclaims")):
        return None
    class_name, is_for_one_class, _ = line.partition(".storageclass.storage.k8s.io/")
    if is_for_one_class:
        claims = [claim for claim in claims if claim.class_name == class_name]
    if line.endswith("storage"):
        return "storage", sum(claim.size for claim in claims)
    return "claims", len(claims)


def _counted_for(line: str, pod: Pod, claims: list[Claim]) -> tuple[str, int] | None:
    """The resource that a quota's line counts, and how much of it the pod and its new claims take."""
    if line in ("pods", "count/pods"):
        return "pods", 1
    if of_claims := _counted_for_claims(line, claims):
        return of_claims
    side, _, resource = line.partition(".")
    if side == "requests":
        return resource, pod.requests.get(resource, 0)
    if side == "limits" and resource in (CPU, MEMORY, EPHEMERAL):  # a line on any other limit counts nothing
        return resource, pod.shape.needs.limits.get(resource, 0)
    if line in (CPU, MEMORY, EPHEMERAL) or line.startswith("hugepages-"):
        return line, pod.requests.get(line, 0)
    return None


def _not_stating(spec: PodSpec, line: str) -> list[str]:
    """A quota on CPU or memory admits only pods that state it for every container, or for the pod as a whole."""
    side, _, resource = line.rpartition(".")
    if resource not in (CPU, MEMORY) or side not in ("", "requests", "limits") or spec.resources:
        return []
    if side == "limits":
        return [container.name for container in spec.all_containers if resource not in container.resources.limits]
    return [container.name for container in spec.all_containers if resource not in container.resources.requests]


def _is_in_scope(quota: Quota, spec: PodSpec) -> bool:
    scopes = [*map(Scope, quota.spec.scopes), *quota.spec.scope_selector.match_expressions]
    return all(_matches(scope, spec) for scope in scopes)


def _matches(scope: Scope, spec: PodSpec) -> bool:
    match scope.scope_name:
        case "PriorityClass":
            return scope.accepts(spec.priority_class_name or None)
        case "BestEffort":
            return _is_best_effort(spec)
        case "NotBestEffort":
            return not _is_best_effort(spec)
        case "Terminating":
            return spec.active_deadline_seconds is not None
        case "NotTerminating":
            return spec.active_deadline_seconds is None
        case "CrossNamespacePodAffinity":
            affinity = spec.affinity or Affinity()
            return _crosses_namespaces(affinity.pod_affinity) or _crosses_namespaces(affinity.pod_anti_affinity)
    return False


def _crosses_namespaces(rules: PodAffinity | None) -> bool:
    """A preference counts too, and so does an empty selector, which selects every namespace."""
    if rules is None:
        return False
    for preference in rules.preferred:
        term = preference.get("podAffinityTerm")
        if isinstance(term, dict) and (term.get("namespaces") or term.get("namespaceSelector") is not None):
            return True
    return any(term.namespaces or term.namespace_selector is not None for term in rules.required)


def _is_best_effort(spec: PodSpec) -> bool:
    stated = [container.resources for container in spec.all_containers]
    if spec.resources:
        stated.append(spec.resources)
    return all({CPU, MEMORY}.isdisjoint(resources.requests | resources.limits) for resources in stated)

"""A namespace's LimitRanges: the defaults that they give, and the bounds that they hold pods and claims to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.policies import LimitRange
from bot.model.quantity import Quantity, exact, spell_all
from bot.model.requests import pod_limits, pod_requests
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec, Resources
from bot.model.storage import Claim

CONTAINER, POD, CLAIM = "Container", "Pod", "PersistentVolumeClaim"
BoundField = Literal["min", "max", "maxLimitRequestRatio"]


class LimitDefault(NamedTuple):
    figure: Quantity
    limit_range: str


class Overstep(NamedTuple):
    """A bound, and the figures that are outside it."""

    limit_range: LimitRange
    position: int  # of the rule in it
    field: BoundField
    resource: str
    name: str  # of the container or the claim; empty for the pod as a whole
    request: Quantity | None
    limit: Quantity | None

    @property
    def type(self) -> str:
        return self.limit_range.spec.limits[self.position].type

    @property
    def bound(self) -> Quantity:
        return _bounds(self.limit_range, self.position)[self.field][self.resource]


class LimitRanges:
    def __init__(self, snapshot: Snapshot, namespace: str) -> None:
        basis = [snapshot.objects.get(kinds.LIMIT_RANGE)]
        self._all = snapshot.derive(LimitRanges, basis, lambda: _by_namespace(snapshot)).get(namespace, ())
        self.default_requests: dict[str, LimitDefault] = {}
        self.default_limits: dict[str, LimitDefault] = {}
        for limit_range in reversed(self._all):  # so that the first wins; the API server may take any
            for rule in limit_range.spec.limits:
                if rule.type == CONTAINER:  # in each union, what stands further right wins
                    limits = rule.max | rule.default
                    self.default_limits |= _as_defaults(limits, limit_range)
                    self.default_requests |= _as_defaults(rule.min | limits | rule.default_request, limit_range)

    def with_defaults(self, stated: Resources) -> Resources:
        """Where only a limit is stated, that is the request too."""
        requests = {resource: default.figure for resource, default in self.default_requests.items()}
        limits = {resource: default.figure for resource, default in self.default_limits.items()}
        return Resources(requests | stated.limits | stated.requests, limits | stated.limits)

    def overstepped_by_pod(self, spec: PodSpec) -> Iterator[Overstep]:
        if not self._all:
            return
        for container in spec.all_containers:
            yield from self._oversteps(CONTAINER, container.name, container.resources)
        bare = replace(spec, overhead={})
        yield from self._oversteps(POD, "", Resources(spell_all(pod_requests(bare)), spell_all(pod_limits(bare))))

    def overstepped_by_claim(self, claim: Claim) -> Iterator[Overstep]:
        requests = claim.spec.resources.requests
        return self._oversteps(CLAIM, claim.name, Resources(requests, requests))

    def _oversteps(self, rule_type: str, name: str, figures: Resources) -> Iterator[Overstep]:
        for limit_range in self._all:
            for position, rule in enumerate(limit_range.spec.limits):
                if rule.type != rule_type:
                    continue
                for field, bounds in _bounds(limit_range, position).items():
                    for resource, bound in bounds.items():
                        request, limit = figures.requests.get(resource), figures.limits.get(resource)
                        if not _is_within(field, bound, request, limit):
                            yield Overstep(limit_range, position, field, resource, name, request, limit)


def _by_namespace(snapshot: Snapshot) -> Mapping[str, Sequence[LimitRange]]:
    found: dict[str, list[LimitRange]] = {}
    for limit_range in snapshot.list(kinds.LIMIT_RANGE):
        found.setdefault(limit_range.namespace, []).append(limit_range)
    return found


def _as_defaults(figures: Mapping[str, Quantity], limit_range: LimitRange) -> dict[str, LimitDefault]:
    return {resource: LimitDefault(figure, limit_range.name) for resource, figure in figures.items()}


def _bounds(limit_range: LimitRange, position: int) -> dict[BoundField, dict[str, Quantity]]:
    rule = limit_range.spec.limits[position]
    return {"min": rule.min, "max": rule.max, "maxLimitRequestRatio": rule.max_limit_request_ratio}


def _is_within(field: BoundField, bound: Quantity, request: Quantity | None, limit: Quantity | None) -> bool:
    stated = [exact(figure) for figure in (request, limit) if figure is not None]
    if field == "min":
        return request is not None and min(stated) >= exact(bound)
    if field == "max":
        return limit is not None and max(stated) <= exact(bound)
    return 0 < exact(limit or 0) <= exact(bound) * exact(request or 0)

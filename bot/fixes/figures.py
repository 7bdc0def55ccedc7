"""Requests and limits that admission would accept, as near as may be to those that a pod has."""

from collections.abc import Iterator, Mapping
from math import ceil, floor
from typing import NamedTuple

from bot.model.proposals import JsonObject
from bot.model.quantity import CPU, MEMORY, MI, exact, in_bytes, parse, spell
from bot.model.spec import Container, PodSpec, Resources
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.limit_ranges import POD, LimitRanges, Overstep
from bot.simulation.quota import QuotaUsage
from bot.simulation.refusals import requests_above_limits

GUESSES = {CPU: 100, MEMORY: 256 * MI}
_LEAST = {CPU: 10, MEMORY: 32 * MI}
_ABOVE_USE = 1.25


class NewFigures(NamedTuple):
    """For one resource of one container."""

    container: str
    resource: str
    request: int
    limit: int | None
    is_guess: bool = False

    def as_patch(self, stated: Resources, admitted: Resources) -> JsonObject:
        """Only what has to be written. Where only a limit is, that becomes the request too."""
        resource, patch = self.resource, {}
        if self.limit is not None and self.limit != _amount(admitted.limits, resource):
            patch["limits"] = {resource: spell(resource, self.limit)}
        follows_limit = resource not in stated.requests and (patch or resource in stated.limits)
        if self.request != (self.limit if follows_limit else _amount(admitted.requests, resource)):
            patch["requests"] = {resource: spell(resource, self.request)}
        return patch


def new_figures(admitted: PodSpec, written: PodSpec, pending: PendingPods) -> Iterator[NewFigures]:
    """Each mends one thing, and may bring another about."""
    containers = {container.name: container for container in admitted.all_containers}
    stated = {container.name: container.resources for container in written.all_containers}
    for name, resource, request, _ in requests_above_limits(admitted):
        yield NewFigures(name, resource, parse(resource, request), parse(resource, request))
    for overstep in LimitRanges(pending.snapshot, pending.pod.namespace).overstepped_by_pod(admitted):
        resource = overstep.resource
        if overstep.type != POD:
            has_own_limit = overstep.name in stated and resource in stated[overstep.name].limits
            yield _within(overstep, containers[overstep.name], pending, keeps_limit=has_own_limit)
        elif shrunk := _defaults_shrunk(overstep, admitted, stated, pending):
            yield shrunk
        elif written.containers:
            own = [containers[container.name] for container in written.containers]
            largest = max(own, key=lambda each: _amount(each.resources.requests | each.resources.limits, resource) or 0)
            yield _within(overstep, largest, pending, keeps_limit=True)
    yield from unstated_figures(admitted, pending)


def unstated_figures(admitted: PodSpec, pending: PendingPods) -> Iterator[NewFigures]:
    """For each container that lacks a figure which a quota wants."""
    for _, line in QuotaUsage(pending.snapshot).demands(admitted, pending.pod.namespace):
        side, _, resource = line.rpartition(".")
        for container in admitted.all_containers:
            if resource not in (container.resources.limits if side == "limits" else container.resources.requests):
                yield _sized(container, resource, pending, needs_limit=side == "limits")


def _amount(figures: JsonObject, resource: str) -> int | None:
    return parse(resource, figures[resource]) if resource in figures else None


def _rounded(resource: str, amount: float, *, up: bool) -> int:
    step = MI if in_bytes(resource) else 1
    return (ceil if up else floor)(amount / step) * step


def _sized(container: Container, resource: str, pending: PendingPods, *, needs_limit: bool) -> NewFigures:
    """For a container that lacks a figure: from its request, else from what it is seen to use, else a guess."""
    used = _rounded(resource, pending.observed_use(container.name, resource) * _ABOVE_USE, up=True)
    known = container.request(resource) or used
    request = known or GUESSES.get(resource, 1)
    limit = max(request, used) if needs_limit else _amount(container.resources.limits, resource)
    return NewFigures(container.name, resource, request, limit, is_guess=not known)


def _defaults_shrunk(
    overstep: Overstep, admitted: PodSpec, stated: Mapping[str, Resources], pending: PendingPods
) -> NewFigures | None:
    """Under a pod's maximum, limits that nobody chose give way first. They share what the others leave."""
    resource = overstep.resource
    limits = {each.name: _amount(each.resources.limits, resource) or 0 for each in admitted.long_running}
    defaulted = [name for name in limits if limits[name] and name in stated and resource not in stated[name].limits]
    if overstep.field != "max" or not defaulted:
        return None
    chosen = sum(limit for name, limit in limits.items() if name not in defaulted)
    asked = {name: _amount(stated[name].requests, resource) or 0 for name in defaulted}
    needed = {
        name: max(asked[name], pending.observed_use(name, resource), _LEAST.get(resource, 1)) for name in defaulted
    }
    spare = parse(resource, overstep.bound) - chosen - sum(needed.values())
    if spare < 0:
        return None
    for name in sorted(defaulted, key=needed.__getitem__):
        limit = max(needed[name], _rounded(resource, needed[name] + spare / len(defaulted), up=False))
        if limit < limits[name]:
            request = next(each.request(resource) for each in admitted.long_running if each.name == name)
            return NewFigures(name, resource, min(request, limit), limit)
    return None


def _within(overstep: Overstep, container: Container, pending: PendingPods, *, keeps_limit: bool) -> NewFigures:
    """For a bound on the whole pod, this container makes up the difference."""
    resource = overstep.resource
    request, limit = container.request(resource), _amount(container.resources.limits, resource)
    others_request = parse(resource, overstep.request or 0) - request
    others_limit = parse(resource, overstep.limit or 0) - (limit or 0)
    if overstep.field == "min":
        least = parse(resource, overstep.bound)
        request = max(request, least - others_request)
        if limit is not None or overstep.limit is not None:
            limit = max(limit or 0, request, least - others_limit)
    elif overstep.field == "max" and overstep.limit is not None:
        most = parse(resource, overstep.bound)
        request = min(request, most - others_request)
        if limit is not None:
            limit = min(limit, most - others_limit)
            request = min(request, limit)
    elif not overstep.limit or not request:
        return _sized(container, resource, pending, needs_limit=limit is None)
    elif keeps_limit:  # a higher request costs room, but a lower limit may kill
        least_request = float((others_limit + (limit or 0)) / exact(overstep.bound))
        request = _rounded(resource, least_request - others_request, up=True)
        limit = limit and max(limit, request)
    else:
        limit = max(request, _rounded(resource, float(request * exact(overstep.bound)), up=False))
    return NewFigures(container.name, resource, request, limit)

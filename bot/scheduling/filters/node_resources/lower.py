"""Lower requests that would fit: which containers to cut, to what figure, and how low is too low."""

from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause, cause_of_resource
from bot.model.quantity import CPU, GI, MEMORY, MI, exact, in_bytes, parse, spell
from bot.model.requests import pod_requests
from bot.model.spec import Container, PodSpec, Resources
from bot.model.text import Amount, Code, Fact, Phrase, joined, listing, say
from bot.scheduling.blocker import FixStep, Risk, edit
from bot.scheduling.changes import Trial
from bot.scheduling.filters.node_resources.requests import defaulting_range, unit_typos
from bot.scheduling.pending_pods import PendingPods

Cuts = dict[str, int]  # new requests, by container
WHOLE_POD = ""  # stands for pod-level resources among container names
DEEPEST_CUT = 10  # a tenth of the request is no longer the same program
_LEAST_REQUEST = {CPU: 10, MEMORY: 16 * MI}


def lower_request(pending: PendingPods, trial: Trial, at: int, *, resource: str, room: int) -> Iterator[FixStep]:
    """At most one step, which brings the pod's request within the room on this node."""
    spec, asked = trial.pod.spec, trial.pod.requests[resource]
    meant = unit_typos(pending, spec, resource)
    if meant and _are_allowed(meant, pending, spec, resource):
        cost = say("Right only if that was a slip.")
        yield _step(pending, spec, resource, cuts=meant, risk=Risk.CORRECTION, cost=cost)
        return

    node_is_too_small = trial.state.smaller_than(resource, asked) >> at & 1
    for target in _targets(pending, resource, asked=asked, room=room):
        if target * DEEPEST_CUT < asked and not node_is_too_small:
            continue
        if cuts := _cuts(pending, spec, resource, target):
            if resource == MEMORY:
                cost = say("If it uses more than that, it is among the first to be evicted.")
            else:
                cost = say("It gets less than it asked for; check that it can run on that.")
            risk = Risk.SMALL_CUT if target * 2 >= asked else Risk.DEEP_CUT
            yield _step(pending, spec, resource, cuts=cuts, risk=risk, cost=cost)
            return


def _targets(pending: PendingPods, resource: str, *, asked: int, room: int) -> list[int]:
    """Figures to try. Where several replicas wait, a somewhat lower one that places two on a node is better advice."""
    waiting, half = len(pending.replicas), room // 2
    if waiting < 2 or half * 2 < asked:
        return [room]
    index = pending.index
    nodes_with_room = index.all_nodes & ~index.short_of(resource, _round_down(resource, room))
    return [room] if nodes_with_room.bit_count() >= waiting else [half, room]


def _round_down(resource: str, amount: int) -> int:
    """To a figure that a person would write."""
    return amount - amount % _rounding_step(resource, amount)


def _rounding_step(resource: str, amount: int) -> int:
    if resource.startswith("hugepages-"):
        return parse(MEMORY, resource.removeprefix("hugepages-"))
    if in_bytes(resource):
        for least, step in ((10 * GI, GI), (2 * GI, 256 * MI), (256 * MI, 32 * MI)):
            if amount >= least:
                return step
        return MI
    if resource == CPU:
        return 100 if amount >= 1000 else 10
    return 1


def _are_allowed(cuts: Cuts, pending: PendingPods, spec: PodSpec, resource: str) -> bool:
    for name, amount in cuts.items():
        containers = [container for container in spec.all_containers if name in (container.name, WHOLE_POD)]
        if amount < _least_allowed(containers, pending, resource):
            return False
    return True


def _least_allowed(containers: list[Container], pending: PendingPods, resource: str) -> int:
    """No less than they are seen to use, and than the namespace's LimitRanges allow."""
    observed = sum(pending.observed_use(container.name, resource) for container in containers)
    limit = sum(parse(resource, container.resources.limits.get(resource, 0)) for container in containers)
    least = max(_LEAST_REQUEST.get(resource, 1), observed)
    for limit_range in pending.snapshot.list(kinds.LIMIT_RANGE, pending.pod.namespace):
        for rule in limit_range.spec.limits:
            if rule.type not in ("Container", "Pod"):
                continue
            least = max(least, parse(resource, rule.min.get(resource, 0)))
            if ratio := exact(rule.max_limit_request_ratio.get(resource, 0)):
                least = max(least, ceil(limit / ratio))
    return least


def _cuts(pending: PendingPods, spec: PodSpec, resource: str, room: int) -> Cuts:
    """New requests that bring the pod within the room. Empty if there are none worth giving."""
    room -= parse(resource, spec.overhead.get(resource, 0))
    cuts: Cuts = {}
    if spec.pod_level_request(resource):
        room = _round_down(resource, room)
        cuts[WHOLE_POD] = room
    cuts |= _cut_long_running(pending, spec, resource, room)

    # An init container runs beside the sidecars that were started before it.
    for_sidecars = 0
    for container in spec.init_containers:
        if container.is_sidecar:
            for_sidecars += cuts.get(container.name, container.request(resource))
        elif container.request(resource) > room - for_sidecars and not pending.is_injected(container):
            cuts[container.name] = _round_down(resource, room - for_sidecars)

    if not _are_allowed(cuts, pending, spec, resource):
        return {}
    containers_only = replace(_resized(spec, resource, cuts), resources=None, overhead={})
    return cuts if pod_requests(containers_only).get(resource, 0) <= room else {}


def _cut_long_running(pending: PendingPods, spec: PodSpec, resource: str, room: int) -> Cuts:
    """From the largest container alone if it can well spare the excess, else from all in proportion."""
    excess = sum(container.request(resource) for container in spec.long_running) - room
    requests = {
        container.name: container.request(resource)
        for container in spec.long_running
        if container.request(resource) and not pending.is_injected(container)
    }
    if excess <= 0 or not requests:
        return {}
    largest = max(requests, key=requests.__getitem__)
    if requests[largest] >= 1.25 * excess:
        requests = {largest: requests[largest]}
    before = sum(requests.values())
    return {name: _round_down(resource, request * (before - excess) // before) for name, request in requests.items()}


def _resized(spec: PodSpec, resource: str, cuts: Cuts, *, with_equal_limits: bool = False) -> PodSpec:
    """`with_equal_limits` also changes a limit that was written like its request, as when both have the same typo."""
    limit_must_equal_request = cause_of_resource(resource) == Cause.EXTENDED_RESOURCE

    def resize(old: Resources, name: str) -> Resources:
        if name not in cuts:
            return old
        new = {resource: spell(resource, cuts[name])}
        limit = old.limits.get(resource)
        is_equal = limit == old.requests.get(resource)
        if limit is not None and (limit_must_equal_request or (with_equal_limits and is_equal)):
            return Resources(old.requests | new, old.limits | new)
        return Resources(old.requests | new, old.limits)

    def resize_all(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(
            replace(container, resources=resize(container.resources, container.name)) for container in containers
        )

    return replace(
        spec,
        containers=resize_all(spec.containers),
        init_containers=resize_all(spec.init_containers),
        resources=resize(spec.resources, WHOLE_POD) if spec.resources else None,
    )


def _step(pending: PendingPods, spec: PodSpec, resource: str, *, cuts: Cuts, risk: Risk, cost: Phrase) -> FixStep:
    containers = {container.name: container for container in spec.all_containers}
    figures: list[Fact] = []
    source = None
    for name, amount in cuts.items():
        figure = Amount(resource, amount, named=not figures)
        if len(containers) == 1 and len(cuts) == 1:
            figures.append(figure)
        else:
            figures.append(say("{figure} for {whom}", figure=figure, whom=Code(name) if name else "the pod"))
        if source is None and name in containers:
            source = defaulting_range(pending, containers[name], resource)
    where = say("(in the container, or as the default in {source})", source=source) if source else None
    text = say("request {figures}", figures=joined((listing(figures, len(figures)), where), " "))

    def change(current: PodSpec) -> PodSpec:
        return _resized(current, resource, cuts, with_equal_limits=risk == Risk.CORRECTION)

    return edit("lower", text, change, risk=risk, cost=cost)

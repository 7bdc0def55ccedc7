"""Lower requests that would fit: which containers to cut, to what figure, and how low is too low."""

from bisect import bisect_right
from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause, cause_of_resource
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import CPU, EPHEMERAL, GI, MEMORY, MI, exact, in_bytes, parse, spell
from bot.model.requests import pod_requests
from bot.model.spec import Container, PodSpec, Resources
from bot.model.text import Amount, Code, Fact, Phrase, joined, listing, say
from bot.scheduling.blocker import BlockerContext, edit
from bot.scheduling.changes import spec_after
from bot.scheduling.filters.node_resources import peaks
from bot.scheduling.filters.node_resources.peaks import WHOLE_POD, Cuts
from bot.scheduling.filters.node_resources.requests import defaulting_range, large_defaults, unit_typos
from bot.scheduling.pending_pods import PendingPods

DEEPEST_CUT = 10  # a tenth of the request is no longer the same program, unless its peak shows that it is
_RUNGS = 8
_LEAST_REQUEST = {CPU: 10, MEMORY: 16 * MI}
_LEAST_FOR_HELPER = {CPU: 50, MEMORY: 64 * MI}


def lower_request(context: BlockerContext, resource: str, room: int) -> Iterator[Proposal]:
    """At most one step, which brings the pod's request within the room on this node."""
    pending, spec, asked = context.pending, context.pod.spec, context.pod.requests[resource]
    if correction := correct_unit(pending, spec, resource):
        yield correction
        return

    if steps := _size_helpers(pending, spec, resource, room):
        yield steps[0]._replace(deeper=lambda: steps[1:])
        return

    if resource == EPHEMERAL and resource not in context.state.resources:
        text = say("drop its request and limit for ephemeral storage, which these nodes do not account for")
        yield edit(Idea.CUT, text, _without_disk, say("Nothing then limits its use of disk."))
        return

    node_is_too_small = context.state.smaller_than(resource, asked) >> context.at & 1
    least = min(room, asked // DEEPEST_CUT) if node_is_too_small else asked // DEEPEST_CUT

    def is_not_too_deep(step: Proposal) -> bool:
        after = spec_after(spec, step.changes)
        is_enough = pod_requests(after).get(resource, 0) >= least
        return is_enough or peaks.justifies(pending, spec, resource, cuts_between(spec, after, resource))

    def deeper() -> list[Proposal]:
        targets = _lower_targets(resource, asked=asked, room=room)
        steps = (cut_to(pending, context.pod, resource, target) for target in targets)
        return [step for step in steps if step and is_not_too_deep(step)]

    may_fit = room >= least or (room > 0 and bool(pending.peaks))
    step = cut_to(pending, context.pod, resource, room) if may_fit else None
    if step and (room >= least or is_not_too_deep(step)):
        yield step._replace(deeper=deeper)


def _size_helpers(pending: PendingPods, spec: PodSpec, resource: str, room: int) -> list[Proposal]:
    """For containers whose figure nobody chose: what the program asks for, or as much as fits, and then each half."""
    names = large_defaults(pending, resource)
    requests = {each.name: each.request(resource) for each in spec.all_containers if each.name in names}
    if not requests:
        return []

    def cuts_at(most: int) -> Cuts:
        return {name: most for name, request in requests.items() if request > most}

    def pod_request(most: int) -> int:
        return pod_requests(_resized(spec, resource, cuts_at(most))).get(resource, 0)

    steps: list[Proposal] = []
    fitting = bisect_right(range(max(requests.values())), room, key=pod_request) - 1
    of_program = max((each.request(resource) for each in spec.containers if each.name not in names), default=0)
    needed = [_least_allowed([each], pending, resource) for each in spec.all_containers if each.name in names]
    most = min(fitting, max(of_program, _LEAST_FOR_HELPER[resource], ceil(max(needed) * peaks.MARGIN)))
    while most >= _LEAST_FOR_HELPER[resource] and len(steps) < _RUNGS:
        cuts = cuts_at(round_down(resource, most))
        if not _are_allowed(cuts, pending, spec, resource):
            break
        cost = say("The figure is a guess. The container names none, and so got the LimitRange's default.")
        steps.append(_step(pending, spec, resource, cuts=cuts, idea=Idea.CORRECT, cost=cost, is_default=True))
        most //= 2
    return steps


def _without_disk(spec: PodSpec) -> PodSpec:
    def without(container: Container) -> Container:
        requests, limits = dict(container.resources.requests), dict(container.resources.limits)
        requests.pop(EPHEMERAL, None)
        limits.pop(EPHEMERAL, None)
        return replace(container, resources=Resources(requests, limits))

    containers, init_containers = tuple(map(without, spec.containers)), tuple(map(without, spec.init_containers))
    return replace(spec, containers=containers, init_containers=init_containers)


def _lower_targets(resource: str, *, asked: int, room: int) -> list[int]:
    """For where all replicas need room: those that put several on a node, small steps between, and just half."""
    targets = {asked // 2}
    for number in range(1, _RUNGS):
        targets.add(round_down(resource, room // (number + 1)))
        targets.add(round_down(resource, int(room * 0.9**number)))
    return sorted((target for target in targets if 0 < target < round_down(resource, room)), reverse=True)


def correct_unit(pending: PendingPods, spec: PodSpec, resource: str) -> Proposal | None:
    meant = unit_typos(pending, spec, resource)
    if not meant or not _are_allowed(meant, pending, spec, resource):
        return None
    return _step(pending, spec, resource, cuts=meant, idea=Idea.CORRECT, cost=say("Right only if that was a slip."))


def cut_to(pending: PendingPods, pod: Pod, resource: str, target: int) -> Proposal | None:
    spec = pod.spec
    cuts = _cuts(pending, spec, resource, target)
    if not cuts:
        return None
    cost: Phrase | None
    if peaks.justifies(pending, spec, resource, cuts) or cause_of_resource(resource) == Cause.EXTENDED_RESOURCE:
        cost = None
    elif resource == MEMORY:
        cost = say("If it uses more than that, it is among the first to be evicted.")
    else:
        cost = say("It gets less than it asked for; check that it can run on that.")
    return _step(pending, spec, resource, cuts=cuts, idea=Idea.CUT, cost=cost)


def cuts_between(before: PodSpec, after: PodSpec, resource: str) -> Cuts:
    """The requests that are lower afterwards."""
    earlier = {container.name: container.request(resource) for container in before.all_containers}
    earlier[WHOLE_POD] = before.pod_level_request(resource)
    later = {container.name: container.request(resource) for container in after.all_containers}
    later[WHOLE_POD] = after.pod_level_request(resource)
    return {name: amount for name, amount in later.items() if amount < earlier.get(name, 0)}


def round_down(resource: str, amount: int) -> int:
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
        room = round_down(resource, room)
        cuts[WHOLE_POD] = room
    cuts |= _cut_long_running(pending, spec, resource, room)

    # An init container runs beside the sidecars that were started before it.
    for_sidecars = 0
    for container in spec.init_containers:
        if container.is_sidecar:
            for_sidecars += cuts.get(container.name, container.request(resource))
        elif container.request(resource) > room - for_sidecars and not pending.is_injected(container):
            cuts[container.name] = round_down(resource, room - for_sidecars)

    if not _are_allowed(cuts, pending, spec, resource):
        return {}
    containers_only = replace(_resized(spec, resource, cuts), resources=None, overhead={})
    return cuts if pod_requests(containers_only).get(resource, 0) <= room else {}


def _cut_long_running(pending: PendingPods, spec: PodSpec, resource: str, room: int) -> Cuts:
    """From the largest container alone if it can well spare the excess, else from all in proportion.

    Where that would take one below its use, each gives in proportion to what it leaves unused.
    """
    excess = sum(container.request(resource) for container in spec.long_running) - room
    requests = {
        container.name: container.request(resource)
        for container in spec.long_running
        if container.request(resource) and _can_be_cut(pending, container, resource)
    }
    if excess <= 0 or not requests:
        return {}
    cuts = _cut_by_size(requests, resource, excess)
    used = {name: pending.observed_use(name, resource) for name in requests}
    if all(amount >= used[name] for name, amount in cuts.items()):
        return cuts
    unused = {name: request - used[name] for name, request in requests.items() if request > used[name] * peaks.MARGIN}
    in_all = sum(unused.values())
    if in_all < excess:
        return cuts  # which are then refused
    return {name: round_down(resource, requests[name] - ceil(excess * part / in_all)) for name, part in unused.items()}


def _can_be_cut(pending: PendingPods, container: Container, resource: str) -> bool:
    """One fix edits either the autoscaler or the template."""
    autoscaled = [each for each in pending.pod.spec.containers if pending.is_autoscaled(each.name, resource)]
    if autoscaled:
        return any(each.name == container.name for each in autoscaled)
    return not pending.is_injected(container)


def _cut_by_size(requests: dict[str, int], resource: str, excess: int) -> Cuts:
    largest = max(requests, key=requests.__getitem__)
    if requests[largest] >= 1.25 * excess:
        requests = {largest: requests[largest]}
    before = sum(requests.values())
    return {name: round_down(resource, request * (before - excess) // before) for name, request in requests.items()}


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


def _step(
    pending: PendingPods,
    spec: PodSpec,
    resource: str,
    *,
    cuts: Cuts,
    idea: Idea,
    cost: Phrase | None,
    is_default: bool = False,
) -> Proposal:
    containers = {container.name: container for container in spec.all_containers}
    figures: list[Fact] = []
    source = None
    for name, amount in cuts.items():
        figure = Amount(resource, amount, named=not figures)
        if len(containers) == 1 and len(cuts) == 1:
            figures.append(figure)
        else:
            figures.append(say("{figure} for {whom}", figure=figure, whom=Code(name) if name else "the pod"))
        if source is None and name in containers and not is_default:
            source = defaulting_range(pending, containers[name], resource)
    where = say("(in the container, or as the default in {source})", source=source) if source else None
    text = say("request {figures}", figures=joined((listing(figures, len(figures)), where), " "))

    def change(current: PodSpec) -> PodSpec:
        return _resized(current, resource, cuts, with_equal_limits=idea == Idea.CORRECT and not is_default)

    if peak := peaks.quote(pending, spec, resource, cuts):
        cost = say("{peak} {cost}", peak=peak, cost=cost) if cost else peak
    return edit(idea, text, change, *filter(None, [cost]))

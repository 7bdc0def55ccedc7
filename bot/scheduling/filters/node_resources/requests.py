"""Where a pod's request comes from, and how it could be lowered."""

from collections.abc import Iterator
from heapq import nlargest
from math import ceil

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause, cause_of_resource
from bot.model.policies import LimitRange
from bot.model.quantity import CPU, GI, MEMORY, MI, PODS, exact, in_bytes, parse, spell
from bot.model.requests import pod_requests
from bot.model.spec import Container, PodSpec, Resources
from bot.model.text import Amount, Code, Fact, Phrase, joined, listing, say
from bot.scheduling.blocker import FixStep, Risk, edit
from bot.scheduling.changes import Trial
from bot.scheduling.pending_pods import PendingPods

WHOLE_POD = ""  # stands for pod-level resources among container names
DEEPEST_CUT = 10  # a tenth of the request is no longer the same program


def asked_by(container: Container, resource: str) -> int:
    return parse(resource, container.resources.requests.get(resource, 0))


def _pod_level(spec: PodSpec, resource: str) -> int:
    return parse(resource, spec.resources.requests.get(resource, 0)) if spec.resources else 0


def defaulting_range(pending: PendingPods, container: Container, resource: str) -> Fact | None:
    """The LimitRange that set this request, if admission recorded that one did."""
    for part in pending.pod.shape.annotations.limit_ranger.removeprefix("LimitRanger plugin set: ").split("; "):
        names, _, target = part.partition(" request for ")
        if resource in names.split(", ") and target.split()[-1:] == [container.name]:
            ranges = [
                each
                for each in pending.snapshot.list(kinds.LIMIT_RANGE, pending.pod.namespace)
                if _defaults(each, resource)
            ]
            return say("the LimitRange {name}", name=Code(ranges[0].name)) if ranges else "the namespace's LimitRange"
    return None


def _defaults(limit_range: LimitRange, resource: str) -> bool:
    return any(resource in limit.default_request | limit.default for limit in limit_range.spec.limits)


def millibyte_typos(spec: PodSpec) -> Iterator[Phrase]:
    """A memory figure in thousandths of a byte. The scheduler accepts it; the container runtime does not."""
    for container in spec.all_containers:
        for text in dict.fromkeys(
            each.get(MEMORY, 0) for each in (container.resources.requests, container.resources.limits)
        ):
            if str(text).endswith("m") and exact(text) < 1000:
                yield say(
                    "In {name}, {slip} is a fraction of a byte; {meant} was probably meant.",
                    name=Code(container.name),
                    slip=Code(f"memory: {text}"),
                    meant=Code(f"{str(text)[:-1]}Mi"),
                )


def _unit_typo(pending: PendingPods, container: Container, resource: str) -> int | None:
    """What was probably meant, if the figure is a thousand times that and far beyond every node."""
    asked, state = asked_by(container, resource), pending.index
    # A figure like a machine's size may be meant for a pool that is scaled to zero; 250 or 500 CPUs hardly is.
    beyond = 2 if resource == CPU and asked % 50_000 == 0 else 8
    if state.smaller_than(resource, asked // beyond) != state.all_nodes:
        return None
    if resource == CPU and asked >= 100_000 and asked % 1000 == 0:
        return asked // 1000
    if resource == MEMORY and asked >= 256 * GI and asked % GI == 0:
        return asked // 1024
    return None


def unit_typos(pending: PendingPods, spec: PodSpec, resource: str) -> dict[str, int]:
    return {each.name: meant for each in spec.all_containers if (meant := _unit_typo(pending, each, resource))}


def origins(pending: PendingPods, resource: str) -> Iterator[Phrase]:
    spec = pending.pod.spec
    if resource == PODS:
        return
    overhead = parse(resource, spec.overhead.get(resource, 0))
    total, running = pending.pod.requests[resource], [each for each in spec.long_running if asked_by(each, resource)]
    steady = sum(asked_by(each, resource) for each in running)
    if _pod_level(spec, resource):
        yield say("The request is set for the pod as a whole, in {field}.", field=Code("spec.resources"))
    elif total - overhead > steady:
        step = max(
            (each for each in spec.init_containers if not each.is_sidecar), key=lambda each: asked_by(each, resource)
        )
        yield say(
            "The init container {name} sets the request, at {amount}; once running, the pod needs only {steady}.",
            name=Code(step.name),
            amount=Amount(resource, asked_by(step, resource)),
            steady=Amount(resource, steady),
        )
    elif len(running) > 1:
        parts = (
            say("{amount} for {name}", amount=Amount(resource, asked_by(each, resource)), name=_title(pending, each))
            for each in nlargest(len(running), running, key=lambda each: asked_by(each, resource))
        )
        yield say("The {total} is {parts}.", total=Amount(resource, steady), parts=listing(parts, 4))
    if overhead:
        yield say("Its runtime class adds {amount} of overhead.", amount=Amount(resource, overhead))
    for container in spec.all_containers:
        if meant := _unit_typo(pending, container, resource):
            written = Code(f"{resource}: {spell(resource, asked_by(container, resource))}")
            yield say(
                "{written} looks like a slip of the unit: {meant} was probably meant.",
                written=written,
                meant=Code(spell(resource, meant)),
            )
        if source := defaulting_range(pending, container, resource):
            yield say(
                "{name} asks for none itself: {source} gave it {amount}.",
                name=Code(container.name),
                source=source,
                amount=Amount(resource, asked_by(container, resource), named=True),
            )


def _title(pending: PendingPods, container: Container) -> Fact:
    name = Code(container.name)
    if pending.is_injected(container):
        return say("the injected sidecar {name}", name=name)
    return say("the sidecar {name}", name=name) if container.is_sidecar else name


def lower(pending: PendingPods, trial: Trial, at: int, resource: str, room: int) -> Iterator[FixStep]:
    spec, asked = trial.pod.spec, trial.pod.requests[resource]
    meant = unit_typos(pending, spec, resource)
    if meant and all(amount >= _floor(pending, spec, name, resource) for name, amount in meant.items()):
        yield _remedy(pending, spec, resource, meant, Risk.CORRECTION, say("Right only if that was a slip."))
        return
    never_fits = trial.state.smaller_than(resource, asked) >> at & 1
    # Where several replicas wait, a somewhat lower figure that places more of them is the better advice.
    for share in range(min(len(pending.replicas), 2), 0, -1):
        target = room // share
        if share > 1 and (target * 2 < asked or _enough_nodes(pending, resource, room)):
            continue
        if (target * DEEPEST_CUT >= asked or never_fits) and (cuts := _cuts(pending, spec, resource, target)):
            cost = "It gets less than it asked for; check that it can run on that."
            if resource == MEMORY:
                cost = "If it uses more than that, it is among the first to be evicted."
            yield _remedy(
                pending, spec, resource, cuts, Risk.SMALL_CUT if target * 2 >= asked else Risk.DEEP_CUT, Phrase(cost)
            )
            return


def _enough_nodes(pending: PendingPods, resource: str, room: int) -> bool:
    roomy = pending.index.all_nodes & ~pending.index.short_of(resource, _rounded(resource, room))
    return roomy.bit_count() >= len(pending.replicas)


def _rounded(resource: str, amount: int) -> int:
    """Down to a figure that a person would write."""
    if resource.startswith("hugepages-"):
        step = parse(MEMORY, resource.removeprefix("hugepages-"))
    elif in_bytes(resource):
        step = GI if amount >= 10 * GI else 256 * MI if amount >= 2 * GI else 32 * MI if amount >= 256 * MI else MI
    else:
        step = (100 if amount >= 1000 else 10) if resource == CPU else 1
    return amount - amount % step


def _floor(pending: PendingPods, spec: PodSpec, name: str, resource: str) -> int:
    """The least that may be suggested: what it is seen to use, and what the namespace's LimitRanges allow."""
    containers = [each for each in spec.all_containers if name in (each.name, WHOLE_POD)]
    floor = max(
        10 if resource == CPU else 16 * MI if resource == MEMORY else 1,
        sum(pending.observed_use(each.name, resource) for each in containers),
    )
    limit = sum(parse(resource, each.resources.limits.get(resource, 0)) for each in containers)
    for rule in (
        rule
        for each in pending.snapshot.list(kinds.LIMIT_RANGE, pending.pod.namespace)
        for rule in each.spec.limits
        if rule.type in ("Container", "Pod")
    ):
        floor = max(floor, parse(resource, rule.min.get(resource, 0)))
        if ratio := exact(rule.max_limit_request_ratio.get(resource, 0)):
            floor = max(floor, ceil(limit / ratio))
    return floor


def _cuts(pending: PendingPods, spec: PodSpec, resource: str, room: int) -> dict[str, int]:
    """New requests, by container, that bring the pod within the room. Empty if there are none worth giving."""
    room -= parse(resource, spec.overhead.get(resource, 0))
    cuts: dict[str, int] = {}
    if _pod_level(spec, resource):
        room = cuts[WHOLE_POD] = _rounded(resource, room)
    own = [each for each in spec.long_running if asked_by(each, resource) and not pending.is_injected(each)]
    excess = sum(asked_by(each, resource) for each in spec.long_running) - room
    if excess > 0 and own:
        largest = max(own, key=lambda each: asked_by(each, resource))
        own = [largest] if asked_by(largest, resource) >= 1.25 * excess else own
        before = sum(asked_by(each, resource) for each in own)
        cuts |= {each.name: _rounded(resource, asked_by(each, resource) * (before - excess) // before) for each in own}
    beside = 0
    for container in spec.init_containers:
        if container.is_sidecar:
            beside += cuts.get(container.name, asked_by(container, resource))
        elif asked_by(container, resource) > room - beside and not pending.is_injected(container):
            cuts[container.name] = _rounded(resource, room - beside)
    if any(amount < _floor(pending, spec, name, resource) for name, amount in cuts.items()):
        return {}
    containers_only = replace(_resized(spec, resource, cuts), resources=None, overhead={})
    return cuts if pod_requests(containers_only).get(resource, 0) <= room else {}


def _resized(spec: PodSpec, resource: str, cuts: dict[str, int], *, with_limits: bool = False) -> PodSpec:
    # A device's or huge page's limit must equal its request.
    exact_limit = cause_of_resource(resource) == Cause.EXTENDED_RESOURCE

    def resources(old: Resources, name: str) -> Resources:
        if name not in cuts:
            return old
        new = {resource: spell(resource, cuts[name])}
        follows = resource in old.limits and (
            exact_limit or (with_limits and old.limits[resource] == old.requests[resource])
        )
        return Resources(old.requests | new, old.limits | new if follows else old.limits)

    return replace(
        spec,
        containers=tuple(replace(each, resources=resources(each.resources, each.name)) for each in spec.containers),
        init_containers=tuple(
            replace(each, resources=resources(each.resources, each.name)) for each in spec.init_containers
        ),
        resources=spec.resources and resources(spec.resources, WHOLE_POD),
    )


def _remedy(
    pending: PendingPods, spec: PodSpec, resource: str, cuts: dict[str, int], risk: int, cost: Phrase
) -> FixStep:
    containers = {each.name: each for each in spec.all_containers}
    parts: list[Fact] = []
    for name, amount in cuts.items():
        figure = Amount(resource, amount, named=not parts)
        whom: Fact = "the pod" if name == WHOLE_POD else Code(name)
        parts.append(
            figure if len(containers) == 1 and len(cuts) == 1 else say("{figure} for {whom}", figure=figure, whom=whom)
        )
    sources = [defaulting_range(pending, containers[name], resource) for name in cuts if name in containers]
    source = next(
        (say("(in the container, or as the default in {source})", source=each) for each in sources if each), None
    )
    text = say("request {figures}", figures=joined((listing(parts, len(parts)), source), " "))
    return edit(
        "lower", text, lambda each: _resized(each, resource, cuts, with_limits=risk == Risk.CORRECTION), risk, cost
    )

"""Where a pod's request comes from, and whether its unit looks mistyped."""

from collections.abc import Iterator

from bot.model import kinds
from bot.model.quantity import CPU, GI, MEMORY, PODS, Quantity, exact, parse, spell
from bot.model.spec import Container, PodSpec
from bot.model.text import Amount, Code, Fact, Phrase, listing, say
from bot.scheduling.pending_pods import PendingPods

_MILLICORES = 1000
_LARGE_DEFAULT = 10  # a tenth of a node


def origins(pending: PendingPods, resource: str) -> Iterator[Phrase]:
    """Whatever makes the request other than one container's own, plainly written figure."""
    if resource == PODS:
        return
    spec = pending.pod.spec
    overhead = parse(resource, spec.overhead.get(resource, 0))
    if spec.pod_level_request(resource):
        yield say("The request is set for the pod as a whole, in {field}.", field=Code("spec.resources"))
    else:
        yield from _shares(pending, resource, pending.pod.requests[resource] - overhead)
    if overhead:
        yield say("Its runtime class adds {amount} of overhead.", amount=Amount(resource, overhead))

    for container in spec.all_containers:
        request = container.request(resource)
        if meant := _unit_typo(pending, container, resource):
            yield say(
                "{written} looks like a slip of the unit: {meant} was probably meant.",
                written=Code(f"{resource}: {spell(resource, request)}"),
                meant=Code(spell(resource, meant)),
            )
        if pending.is_autoscaled(container.name, resource):
            words = "A VerticalPodAutoscaler sets the request of {name}, whatever the template says."
            yield say(words, name=Code(container.name))
            continue
        if _limit_became_request(pending, container, resource):
            yield say("{name} sets only a limit, which Kubernetes takes as its request too.", name=Code(container.name))
        if source := defaulting_range(pending, container, resource):
            words = "{name} asks for none itself: {source} gave it {amount}."
            yield say(words, name=Code(container.name), source=source, amount=Amount(resource, request, named=True))


def _limit_became_request(pending: PendingPods, container: Container, resource: str) -> bool:
    if resource not in (CPU, MEMORY) or pending.written is None:
        return False
    for written in pending.written.all_containers:
        if written.name == container.name:
            return resource in written.resources.limits and resource not in written.resources.requests
    return False


def _shares(pending: PendingPods, resource: str, total: int) -> Iterator[Phrase]:
    """Which containers make up the total, unless it is just one."""
    spec = pending.pod.spec

    def request(container: Container) -> int:
        return container.request(resource)

    running = [container for container in spec.long_running if request(container)]
    once_running = sum(map(request, running))
    if total > once_running:
        largest_step = max((container for container in spec.init_containers if not container.is_sidecar), key=request)
        yield say(
            "The init container {name} sets the request, at {amount}; once running, the pod needs {steady}.",
            name=Code(largest_step.name),
            amount=Amount(resource, request(largest_step)),
            steady=say("only {amount}", amount=Amount(resource, once_running)) if once_running else "none",
        )
    elif len(running) > 1:
        parts = [
            say("{amount} for {name}", amount=Amount(resource, request(container)), name=_title(pending, container))
            for container in sorted(running, key=request, reverse=True)
        ]
        yield say("The {total} is {parts}.", total=Amount(resource, once_running), parts=listing(parts, 4))


def _title(pending: PendingPods, container: Container) -> Fact:
    name = Code(container.name)
    if pending.is_injected(container):
        return say("the injected sidecar {name}", name=name)
    if container.is_sidecar:
        return say("the sidecar {name}", name=name)
    return name


def defaulting_range(pending: PendingPods, container: Container, resource: str) -> Fact | None:
    """The LimitRange that set this request, if admission recorded that one did."""
    if not pending.pod.shape.annotations.was_defaulted(container.name, resource):
        return None
    for limit_range in pending.snapshot.list(kinds.LIMIT_RANGE, pending.pod.namespace):
        if any(resource in limit.default_request or resource in limit.default for limit in limit_range.spec.limits):
            return say("the LimitRange {name}", name=Code(limit_range.name))
    return "the namespace's LimitRange"


def large_defaults(pending: PendingPods, resource: str) -> list[str]:
    """The helpers that ask for nothing, and that a LimitRange gave a good part of a node.

    The first container is taken for the program itself, unless another asks for half as much in its own words.
    """
    spec, note = pending.pod.spec, pending.pod.shape.annotations
    if not note or resource not in (CPU, MEMORY):
        return []
    defaulted = [container for container in spec.all_containers if note.was_defaulted(container.name, resource)]
    stated = max((each.request(resource) for each in spec.containers if each not in defaulted), default=0)
    helpers = []
    for container in defaulted:
        request = container.request(resource)
        is_program = container is spec.containers[0] and stated * 2 < request
        is_large = pending.index.smaller_than(resource, request * _LARGE_DEFAULT + 1)
        is_ours = not pending.is_injected(container) and not pending.is_autoscaled(container.name, resource)
        if is_large and is_ours and not is_program:
            helpers.append(container.name)
    return helpers


def unit_typos(pending: PendingPods, spec: PodSpec, resource: str) -> dict[str, int]:
    """By container, what was probably meant."""
    meant = {container.name: _unit_typo(pending, container, resource) for container in spec.all_containers}
    return {name: amount for name, amount in meant.items() if amount}


def _unit_typo(pending: PendingPods, container: Container, resource: str) -> int | None:
    """What was probably meant, if the figure is a thousand times that and far beyond every node."""
    asked = container.request(resource)
    if pending.is_autoscaled(container.name, resource):
        return None
    if resource == CPU and asked >= 100 * _MILLICORES and asked % _MILLICORES == 0:
        meant = asked // 1000
    elif resource == MEMORY and asked >= 256 * GI and asked % GI == 0:
        meant = asked // 1024
    else:
        return None
    # A figure like a machine's size may be meant for a pool that is scaled to zero; 250 or 500 CPUs hardly is.
    is_round = resource == CPU and asked % (50 * _MILLICORES) == 0
    times_largest_node = 2 if is_round else 8
    index = pending.index
    return meant if index.smaller_than(resource, asked // times_largest_node) == index.all_nodes else None


def millibyte_typos(spec: PodSpec) -> Iterator[Phrase]:
    """A memory figure in thousandths of a byte. The scheduler accepts it; the container runtime does not."""
    for container in spec.all_containers:
        resources = container.resources
        for figure in dict.fromkeys((resources.requests.get(MEMORY, 0), resources.limits.get(MEMORY, 0))):
            if meant := meant_for_millibytes(figure):
                yield say(
                    "In {name}, {slip} is a fraction of a byte; {meant} was probably meant.",
                    name=Code(container.name),
                    slip=Code(f"memory: {figure}"),
                    meant=Code(meant),
                )


def meant_for_millibytes(figure: Quantity) -> str | None:
    if str(figure).endswith("m") and exact(figure) < 1000:
        return f"{str(figure).removesuffix('m')}Mi"
    return None

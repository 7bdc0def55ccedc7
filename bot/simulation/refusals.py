"""Why the API server would refuse a pod, quota aside. A kind that is not in view refuses nothing."""

from collections.abc import Iterable, Iterator

from bot.model import kinds
from bot.model.kinds import AnyKind
from bot.model.pods import Shape
from bot.model.policies import SYSTEM_PRIORITIES
from bot.model.quantity import Quantity, exact, resource_name
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.storage import Claim
from bot.model.text import Code, Fact, Phrase, joined, listing, say
from bot.signals.refusal import AdmissionError, RefusalReason
from bot.simulation.admission import namespace_selector
from bot.simulation.limit_ranges import CLAIM, POD, LimitRanges, Overstep
from bot.simulation.pod_security import SecurityLevel, Violation, violations
from bot.simulation.quota import QuotaUsage

DEFAULT_ACCOUNT = "default"


def refusals_of(shape: Shape, snapshot: Snapshot, new_claims: Iterable[Claim] = ()) -> Iterator[AdmissionError]:
    """All of them, though the API server tells only the first."""
    spec, namespace = shape.needs.spec, shape.namespace
    for kind, name in missing_objects(spec, namespace, snapshot):
        reason = RefusalReason.NO_SERVICE_ACCOUNT if kind is kinds.SERVICE_ACCOUNT else RefusalReason.NO_CLASS
        why = say("their {kind} {name} does not exist", kind=kind.name, name=Code(name))
        yield AdmissionError(reason, why=why, name=name)
    for key, value, source in selector_conflicts(spec, namespace, snapshot):
        pairs = Code(f"{key}={spec.node_selector[key]}"), Code(f"{key}={value}")
        why = say("they select {own}, and {source} insists on {other}", own=pairs[0], source=source, other=pairs[1])
        yield AdmissionError(RefusalReason.NODE_SELECTOR, why=why)
    if found := violations(spec, level := SecurityLevel.of(snapshot.namespace_labels(namespace))):
        yield AdmissionError(RefusalReason.POD_SECURITY, why=_below_level(found, level))

    ranges = LimitRanges(snapshot, namespace)
    figures = _FigureWords(shape, ranges)
    for name, resource, request, limit in requests_above_limits(spec):
        asked, allowed = figures.of(name, resource, "request", request), figures.of(name, resource, "limit", limit)
        why = say("{name} has a {asked}, which is above its {allowed}", name=Code(name), asked=asked, allowed=allowed)
        yield AdmissionError(RefusalReason.INVALID, why=why)
    oversteps = list(ranges.overstepped_by_pod(spec))
    for claim in new_claims:
        oversteps += ranges.overstepped_by_claim(claim)
    for overstep in oversteps:
        yield AdmissionError(RefusalReason.LIMIT_RANGE, why=figures.outside(overstep))


def is_refused(shape: Shape, snapshot: Snapshot) -> bool:
    """However much room its quotas have."""
    return any(refusals_of(shape, snapshot)) or any(QuotaUsage(snapshot).demands(shape.needs.spec, shape.namespace))


def names_in(spec: PodSpec) -> dict[AnyKind, str]:
    return {
        kinds.SERVICE_ACCOUNT: spec.service_account_name,
        kinds.PRIORITY_CLASS: spec.priority_class_name,
        kinds.RUNTIME_CLASS: spec.runtime_class_name,
    }


def missing_objects(spec: PodSpec, namespace: str, snapshot: Snapshot) -> Iterator[tuple[AnyKind, str]]:
    """Every namespace has a default account. Where that is not in view, neither are its others."""
    knows_accounts = snapshot.get(kinds.SERVICE_ACCOUNT, DEFAULT_ACCOUNT, namespace) is not None
    for kind, name in names_in(spec).items():
        is_given = not knows_accounts if kind is kinds.SERVICE_ACCOUNT else name in SYSTEM_PRIORITIES
        if not is_given and snapshot.lacks(kind, name, namespace if kind.namespaced else ""):
            yield kind, name


def selector_conflicts(spec: PodSpec, namespace: str, snapshot: Snapshot) -> Iterator[tuple[str, str, Fact]]:
    """Each label that the pod selects otherwise than it has to, the value that it has to have, and who says so."""
    sources: list[tuple[dict[str, str], Fact]] = [(namespace_selector(namespace, snapshot), "their namespace")]
    if runtime := snapshot.get(kinds.RUNTIME_CLASS, spec.runtime_class_name):
        sources.append((runtime.scheduling.node_selector, say("the RuntimeClass {name}", name=Code(runtime.name))))
    for selector, source in sources:
        for key, value in selector.items():
            if spec.node_selector.get(key, value) != value:
                yield key, value, source


def requests_above_limits(spec: PodSpec) -> Iterator[tuple[str, str, Quantity, Quantity]]:
    """The container, the resource, its request and its limit."""
    for container in spec.all_containers:
        requests = container.resources.requests
        for resource, limit in container.resources.limits.items():
            if exact(requests.get(resource, 0)) > exact(limit):
                yield container.name, resource, requests[resource], limit


def _below_level(found: list[Violation], level: SecurityLevel) -> Phrase:
    settings: dict[tuple[str, bool], list[Fact]] = {}
    for violation in found:
        settings.setdefault((violation.container, violation.is_lacking), []).append(violation.words)
    clauses = [
        say(
            "{who} {verb} {settings}",
            who=Code(container) if container else "the pod",
            verb="lacks" if is_lacking else "has",
            settings=listing(its, 4),
        )
        for (container, is_lacking), its in settings.items()
    ]
    words = "the namespace's Pod Security level is {level}, and {clauses}"
    return say(words, level=level.name, clauses=joined(clauses[:4], "; "))


class _FigureWords:
    """Words for requests and limits. A default is called one, since it is nowhere in the manifest."""

    def __init__(self, shape: Shape, ranges: LimitRanges) -> None:
        self._annotations = shape.annotations
        self._containers = [container.name for container in shape.needs.spec.long_running]
        self._ranges = ranges

    def of(self, container: str, resource: str, side: str, figure: Quantity | None) -> Phrase:
        words = say("{resource} {side} of {figure}", resource=resource_name(resource), side=side, figure=str(figure))
        defaults = self._ranges.default_limits if side == "limit" else self._ranges.default_requests
        names = [container] if container else self._containers
        defaulted = [name for name in names if self._annotations.was_defaulted(name, resource, side)]
        if resource not in defaults or not defaulted:
            return words
        figure, source = defaults[resource]
        if container:
            return say("{words} (a default from the LimitRange {name})", words=words, name=Code(source))
        whose = listing(map(Code, defaulted))
        return say("{words} (with a default of {figure} for {whose})", words=words, figure=str(figure), whose=whose)

    def outside(self, overstep: Overstep) -> Phrase:
        name, resource = overstep.name, overstep.resource
        sides = {"min": ["request"], "max": ["limit"], "maxLimitRequestRatio": ["request", "limit"]}[overstep.field]
        if overstep.type == CLAIM or (overstep.field == "max" and exact(overstep.request or 0) > exact(overstep.bound)):
            sides = ["request"]
        has = []
        for side in sides:
            figure = overstep.limit if side == "limit" else overstep.request
            if figure is None:
                has.append(say("no {resource} {side}", resource=resource_name(resource), side=side))
            else:
                has.append(say("a {figure}", figure=self.of(name, resource, side, figure)))
        rules = {
            "min": "wants at least {bound}",
            "max": "allows at most {bound}",
            "maxLimitRequestRatio": "wants a limit of at most {bound} times the request",
        }
        who = {POD: say("the pod as a whole"), CLAIM: say("each new claim, such as {name},", name=Code(name))}
        return say(
            "{who} has {figures}, and the LimitRange {range} {rule}",
            who=who.get(overstep.type, Code(name)),
            figures=listing(has),
            range=Code(overstep.limit_range.name),
            rule=say(rules[overstep.field], bound=str(overstep.bound)),
        )

"""Changes to a namespace's own rules, for a pod that can meet them only by giving something up, or not at all."""

from collections.abc import Iterable, Iterator
from math import ceil

import msgspec
from msgspec.structs import replace

from bot.model import kinds
from bot.model.meta import Meta, Object
from bot.model.policies import LimitRange
from bot.model.proposals import Command, Idea, Proposal, kubectl
from bot.model.quantity import Quantity, exact
from bot.model.spec import PodSpec
from bot.model.storage import Claim
from bot.model.text import Code, listing, say
from bot.scheduling.changes import as_data
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.limit_ranges import LimitRanges, Overstep
from bot.simulation.objects import PutObject
from bot.simulation.pod_security import BASELINE, ENFORCE, PRIVILEGED, SecurityLevel, violations


def looser_rules(pending: PendingPods, new_claims: Iterable[Claim]) -> Iterator[Proposal]:
    ranges = LimitRanges(pending.snapshot, pending.pod.namespace)
    oversteps = list(ranges.overstepped_by_pod(pending.pod.spec))
    for claim in new_claims:
        oversteps += ranges.overstepped_by_claim(claim)
    if step := _wider_bounds(oversteps):
        yield step
    yield from _lower_level(pending.pod.spec, pending)


def _wider_bounds(oversteps: list[Overstep]) -> Proposal | None:
    """Of the first LimitRange that is overstepped. None if a figure is missing, which no wider bound would excuse."""
    if not oversteps:
        return None
    limit_range = oversteps[0].limit_range
    data, words, operations = as_data(limit_range), {}, {}
    for overstep in oversteps:
        if overstep.limit_range is not limit_range:
            continue
        if not overstep.request or not overstep.limit:
            return None
        bounds = data["spec"]["limits"][overstep.position][overstep.field]
        resource, needed = overstep.resource, _bound_for(overstep.field, overstep.request, overstep.limit)
        bounds[resource] = figure = (min if overstep.field == "min" else max)(needed, str(bounds[resource]), key=exact)
        path = f"/spec/limits/{overstep.position}/{overstep.field}/{resource.replace('/', '~1')}"
        operations[path] = {"op": "replace", "path": path, "value": figure}
        words[path] = say("{field} to {figure}", field=Code(f"{overstep.field}.{resource}"), figure=figure)
    patch = msgspec.json.encode(list(operations.values())).decode()
    return Proposal(
        say("in the LimitRange {name}, set {bounds}", name=Code(limit_range.name), bounds=listing(words.values())),
        "platform",
        Idea.LOOSEN,
        changes=(PutObject(kinds.LIMIT_RANGE, msgspec.convert(data, LimitRange)),),
        costs=(say("That holds for the whole namespace."),),
        commands=(
            kubectl(limit_range.namespace, "patch", f"limitrange/{limit_range.name}", "--type=json", "-p", patch),
        ),
        target=limit_range,
    )


def _bound_for(field: str, request: Quantity, limit: Quantity) -> str:
    if field == "maxLimitRequestRatio":
        return str(ceil(exact(limit) / exact(request)))
    return str((min if field == "min" else max)(request, limit, key=exact))


def _lower_level(admitted: PodSpec, pending: PendingPods) -> Iterator[Proposal]:
    name = pending.pod.namespace
    labels = pending.snapshot.namespace_labels(name)
    level = SecurityLevel.of(labels)
    found = violations(admitted, level)
    if not found:
        return
    costs = [say("Every pod in the namespace may then do the same.")]
    unpatched = [violation.words for violation in found if violation.patch is None]
    serving = {pod.shape.needs for pod in pending.workload_pods if pod.ready}
    if unpatched and any(each.patch is None for needs in serving for each in violations(needs.spec, level)):
        # It works with them, so it needs them.
        costs.append(say("Or move it to a namespace that is kept for such pods."))
    elif unpatched:
        words = "do without {settings}, or move it to a namespace that is kept for such pods"
        yield Proposal(say(words, settings=listing(unpatched)))
    lower = PRIVILEGED if violations(admitted, level._replace(name=BASELINE)) else BASELINE
    namespace = pending.snapshot.get(kinds.NAMESPACE, name) or Object(Meta(name))
    relabelled = replace(namespace, metadata=replace(namespace.metadata, labels={**labels, ENFORCE: lower}))
    yield Proposal(
        say("lower the namespace's Pod Security level to {level}", level=lower),
        "platform",
        Idea.LOOSEN,
        changes=(PutObject(kinds.NAMESPACE, relabelled),),
        costs=tuple(costs),
        commands=(Command(("kubectl", "label", "namespace", name, f"{ENFORCE}={lower}", "--overwrite"), name),),
        target=namespace,
    )

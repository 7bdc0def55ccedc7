"""A request that a VerticalPodAutoscaler sets is cut there. Its webhook would overrule an edit of the template."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from msgspec import structs

from bot.model.pods import Needs, Pod
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import CPU, MEMORY
from bot.model.spec import PodSpec, Resources
from bot.model.text import Amount, Code, listing, say
from bot.scheduling.changes import spec_after
from bot.scheduling.filters.node_resources.lower import cuts_between
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.desired import DesiredWorkload, WorkloadChange

_NOW = datetime.min.replace(tzinfo=UTC)  # to a simulation, it matters only that a pod has been deleted


@dataclass(frozen=True)
class CapAutoscaler(WorkloadChange):
    """Nothing rolls out: the stuck pods are deleted, and each pod that is made from now on is smaller."""

    edit: Callable[[PodSpec], PodSpec]

    def edit_pod(self, spec: PodSpec) -> PodSpec:
        return self.edit(spec)

    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload:
        shapes = {pod.shape for pod in desired.pods}
        smaller = {shape: structs.replace(shape, needs=Needs.of(self.edit(shape.needs.spec))) for shape in shapes}
        existing = [pod if pod.node else structs.replace(pod, deleted=_NOW) for pod in desired.existing]
        return replace(desired, pods=[Pod(pod.name, smaller[pod.shape]) for pod in desired.pods], existing=existing)


def caps_between(before: PodSpec, after: PodSpec, pending: PendingPods) -> dict[tuple[str, str], int]:
    """By container and resource, the lower requests that only the autoscaler can give."""
    caps = {}
    for resource in (CPU, MEMORY):
        for name, amount in cuts_between(before, after, resource).items():
            if pending.is_autoscaled(name, resource):
                caps[name, resource] = amount
    return caps


def without_caps(edited: PodSpec, pending: PendingPods) -> PodSpec:
    """What is left of an edit for the template."""
    spec = pending.pod.spec
    if pending.vertical_autoscaler is None:
        return edited
    caps, containers = caps_between(spec, edited, pending), []
    for before, after in zip(spec.containers, edited.containers, strict=True):
        as_it_was = {resource: before.resources.requests[resource] for name, resource in caps if name == before.name}
        resources = Resources(after.resources.requests | as_it_was, after.resources.limits)
        containers.append(structs.replace(after, resources=resources))
    return structs.replace(edited, containers=tuple(containers))


def as_cap(step: Proposal, spec: PodSpec, pending: PendingPods) -> Proposal:
    """The step as it is, unless it cuts such requests and no others."""
    autoscaler, after = pending.vertical_autoscaler, spec_after(spec, step.changes)
    caps = caps_between(spec, after, pending) if autoscaler else {}
    if autoscaler is None or not caps or len(caps) < len(cuts_between(spec, after, next(iter(caps))[1])):
        return step
    figures = [
        say("{amount} for {name}", amount=Amount(resource, amount, named=True), name=Code(name))
        for (name, resource), amount in caps.items()
    ]
    words = "cap the VerticalPodAutoscaler {name} at {figures}, and delete the stuck pods"
    cost = say("Limits that it scales fall in step, and it may restart pods that are larger.")
    deeper = step.deeper
    return step._replace(
        text=say(words, name=Code(autoscaler.name), figures=listing(figures, len(figures))),
        idea=Idea.CAP,
        changes=(CapAutoscaler(partial(spec_after, changes=step.changes)),),
        costs=(*step.costs, cost),
        deeper=deeper and (lambda: [as_cap(each, spec, pending) for each in deeper()]),
    )

"""The pod that a controller makes when one of its pods has gone."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.model.controllers import Controller, Job, StatefulSet
from bot.model.history import RolloutHistory
from bot.model.pods import Needs, Pod, Shape
from bot.model.spec import Container, PodSpec, Resources
from bot.model.storage import Claim
from bot.model.workloads import Workload
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.prices import has_controller, job_ends
from bot.scheduling.state import SchedulerState
from bot.simulation.claims import claims_made_for
from bot.simulation.desired import DesiredWorkload
from bot.simulation.replicas import with_node_name
from bot.simulation.running import RunningWorkload


class Replacements:
    """For pods that all have to go. A pod shows what webhooks add, and its template overrules it in the rest."""

    def __init__(self, index: SchedulerState, leaving: Sequence[Pod]) -> None:
        self._index = index
        self._snapshot = index.snapshot
        self._leaving = leaving
        self._leaving_by_owner = Counter((pod.shape.namespace, pod.shape.owner) for pod in leaving)
        self._shapes: dict[Shape, Shape | None] = {}

    def of(self, pod: Pod) -> Pod | None:
        """None if nothing brings it back. It is ready if it would become so, which a crashing pod's would not."""
        if pod.shape not in self._shapes:
            self._shapes[pod.shape] = self._shape_after(pod)
        shape = self._shapes[pod.shape]
        if shape is None:
            return None
        name = f"{pod.name}-next" if pod.has_own_claims else pod.name  # so that it gets new ones
        return Pod(name, shape, phase="Running", ready=pod.ready or self._is_on_failed_node(pod))

    def new_claims(self) -> Iterator[Claim]:
        for pod in self._leaving:
            if pod.has_own_claims and (replacement := self.of(pod)):
                yield from claims_made_for(
                    DesiredWorkload(Workload.of_bare_pod(pod.namespace, pod.name), [replacement])
                )

    def _is_on_failed_node(self, pod: Pod) -> bool:
        return bool(self._index.named(pod.node) & self._index.down)

    def _shape_after(self, pod: Pod) -> Shape | None:
        shape = pod.shape
        if not has_controller(shape):
            return None
        owner = self._snapshot.controller_of(shape.namespace, shape.owner)
        if owner is None or (template := owner.template) is None:
            return shape
        if isinstance(owner, Job) and job_ends(owner, self._leaving_by_owner[shape.namespace, shape.owner] or 1):
            return None
        is_updated = isinstance(owner, StatefulSet) and owner.partition_for(pod.name) is None
        if RolloutHistory(self._snapshot).is_outdated(Workload.of_controller(owner), pod):
            return self._from_newer_template(pod, owner) if is_updated else shape
        spec = with_node_name(pod.spec, template.spec.node_name)
        if not shape.annotations.vpa_updates:  # whose webhook would set the same requests again
            spec = _with_requests_of(template.spec, spec)
        return shape if spec is pod.spec else replace(shape, needs=Needs.of(spec))

    def _from_newer_template(self, pod: Pod, owner: Controller) -> Shape:
        assert owner.template is not None
        pending = PendingPods(self._index, Workload.of_controller(owner), [pod])
        running = RunningWorkload(pending)
        newer = running.shape_from(owner.template, owner.status.update_revision)
        spec = replace(newer.needs.spec, volumes=pod.spec.volumes)
        if spec.priority_class_name == pod.spec.priority_class_name:  # PriorityClasses may not be in view
            spec = replace(spec, priority=pod.spec.priority, preemption_policy=pod.spec.preemption_policy)
        return replace(pod.shape, labels=pod.labels | newer.labels, needs=Needs.of(spec))


def _with_requests_of(written: PodSpec, actual: PodSpec) -> PodSpec:
    """A pod that was resized in place comes back at the size that its template states."""
    stated = {container.name: container for container in written.containers}
    containers = tuple(_as_stated(container, stated.get(container.name)) for container in actual.containers)
    return actual if containers == actual.containers else replace(actual, containers=containers)


def _as_stated(container: Container, stated: Container | None) -> Container:
    if stated is None or all(stated.request(name) == container.request(name) for name in stated.resources.requests):
        return container
    now, then = container.resources, stated.resources
    return replace(container, resources=Resources(now.requests | then.requests, now.limits | then.limits))

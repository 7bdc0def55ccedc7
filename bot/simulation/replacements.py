"""The pod that a controller makes when one of its pods has gone."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.model import kinds
from bot.model.controllers import Job, ReplicaSet, StatefulSet, revision_of
from bot.model.history import RolloutHistory
from bot.model.meta import Meta
from bot.model.pods import Pod, Shape
from bot.model.spec import PodSpec
from bot.model.storage import Claim
from bot.model.templates import ConfigSource, unpack_with_sources
from bot.model.workloads import Workload
from bot.scheduling.prices import has_controller, job_ends
from bot.scheduling.state import SchedulerState
from bot.simulation.admission import namespace_selector
from bot.simulation.claims import claims_made_for
from bot.simulation.desired import DesiredWorkload
from bot.simulation.injections import meshes_turned_off
from bot.simulation.limit_ranges import LimitRanges
from bot.simulation.replicas import shape_of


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
        workload = Workload.of_controller(owner)
        revision = revision_of(pod.labels)
        if isinstance(owner, StatefulSet) and RolloutHistory(self._snapshot).is_outdated(workload, pod):
            if owner.partition_for(pod.name) is not None:
                return shape
            revision = owner.status.update_revision
        elif self._comes_back_as_it_is(pod, template.spec):
            return shape
        made = shape_of(workload, template, revision, self._snapshot, like=[pod])
        needs = replace(made.needs, spec=replace(made.needs.spec, volumes=pod.spec.volumes))
        labels = pod.labels if revision == revision_of(pod.labels) else pod.labels | made.labels
        return replace(
            shape,
            labels=labels,
            needs=needs,
            annotations=replace(shape.annotations, limit_ranger=made.annotations.limit_ranger),
        )

    def _comes_back_as_it_is(self, pod: Pod, written: PodSpec) -> bool:
        """A short cut for most pods: they were not resized, and have nothing from a rule that may have changed."""
        spec, snapshot = pod.spec, self._snapshot
        if written.node_name or spec.runtime_class_name or pod.shape.annotations.limit_ranger:
            return False
        if LimitRanges(snapshot, pod.namespace).default_requests or namespace_selector(pod.namespace, snapshot):
            return False
        priority_class = snapshot.get(kinds.PRIORITY_CLASS, spec.priority_class_name)
        if spec.priority_class_name != written.priority_class_name or (
            priority_class and priority_class.value != spec.priority
        ):
            return False
        if len(spec.all_containers) > len(written.all_containers) and meshes_turned_off(Meta(), pod, snapshot):
            return False
        actual = {container.name: container.resources for container in spec.containers}
        return all(container.resources == actual.get(container.name) for container in written.containers)

    def sources_of(self, pod: Pod) -> list[ConfigSource]:
        """The Secrets and ConfigMaps that a replacement needs, where its template is kept with them."""
        owner = self._snapshot.controller_of(pod.namespace, pod.shape.owner)
        if isinstance(owner, ReplicaSet):
            return unpack_with_sources(owner.packed_template).sources if owner.packed_template else []
        revisions = RolloutHistory(self._snapshot).of(Workload.of_controller(owner)) if owner else []
        return next((each.spec.sources for each in revisions if each.hash == revision_of(pod.labels)), [])

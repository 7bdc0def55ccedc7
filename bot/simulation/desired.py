"""What a controller wants, and what it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from msgspec import structs

from bot.model.controllers import Controller, with_revision
from bot.model.pods import Needs, Pod, Shape
from bot.model.proposals import Change
from bot.model.spec import PodAffinity, PodSpec, PodTerm, Spread
from bot.model.strategies import Strategy
from bot.model.workloads import Workload
from bot.signals.refusal import AdmissionError

Rule = TypeVar("Rule", PodTerm, Spread)
EDITED = "edited"  # stands for the hash of a template that does not exist yet


@dataclass(frozen=True)
class DesiredWorkload:
    workload: Workload
    pods: Sequence[Pod]  # every replica, as the controller would make it now
    existing: Sequence[Pod] = ()
    outdated: Collection[Pod] = ()  # those of the existing pods that were made from another template
    controller: Controller | None = None
    strategy: Strategy = field(default_factory=Strategy)
    # Only a dry run gives these: the template's spec, if the pods are the API server's own, or else its refusal.
    written: PodSpec | None = None
    refusal: AdmissionError | None = None

    def edited(self, edit: Callable[[PodSpec], PodSpec]) -> "DesiredWorkload":
        """The same workload once its template has been changed, which outdates every pod."""
        models = self.pods
        if self.workload.behavior.is_periodic:  # one new run takes the place of all that wait
            models = [pod for pod in models if pod.shape.owner == models[0].shape.owner]
        pods = self._reshaped(models, lambda spec: without_merged_label_keys(edit(spec)), is_new_revision=True)
        return replace(self, pods=pods, outdated=frozenset(self.existing))

    def admitted(self, edit: Callable[[PodSpec], PodSpec]) -> "DesiredWorkload":
        """The same workload once admission edits its new pods, which outdates none."""
        return replace(self, pods=self._reshaped(self.pods, edit, is_new_revision=False))

    def _reshaped(self, pods: Sequence[Pod], edit: Callable[[PodSpec], PodSpec], *, is_new_revision: bool) -> list[Pod]:
        needs: dict[Needs, Needs] = {}
        shapes: dict[Shape, Shape] = {}
        for pod in pods:
            old = pod.shape
            if old.needs not in needs:
                needs[old.needs] = Needs.of(edit(pod.spec))
            if old not in shapes:
                labels = with_revision(old.labels, self.workload.behavior, EDITED) if is_new_revision else old.labels
                shapes[old] = structs.replace(old, needs=needs[old.needs], labels=labels)
        return [Pod(pod.name, shapes[pod.shape]) for pod in pods]


class WorkloadChange(Change, ABC):
    """A change to what the controller wants, other than an edit of its template."""

    @abstractmethod
    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload: ...


def without_merged_label_keys(spec: PodSpec) -> PodSpec:
    """The API server merges matchLabelKeys into a pod's selectors, which ties them to that pod's revision."""
    if spec.topology_spread_constraints:
        spec = structs.replace(spec, topology_spread_constraints=_unmerged(spec.topology_spread_constraints))
    if spec.affinity is None:
        return spec
    attracted, repelled = map(_unmerged_affinity, (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity))
    return structs.replace(
        spec, affinity=structs.replace(spec.affinity, pod_affinity=attracted, pod_anti_affinity=repelled)
    )


def _unmerged_affinity(affinity: PodAffinity | None) -> PodAffinity | None:
    return affinity and structs.replace(affinity, required=_unmerged(affinity.required))


def _unmerged(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    unmerged = []
    for rule in rules:
        keys = rule.match_label_keys + (rule.mismatch_label_keys if isinstance(rule, PodTerm) else ())
        selector = rule.label_selector
        if selector and keys:
            written = tuple(requirement for requirement in selector.match_expressions if requirement.key not in keys)
            selector = structs.replace(selector, match_expressions=written)
        unmerged.append(structs.replace(rule, label_selector=selector))
    return tuple(unmerged)

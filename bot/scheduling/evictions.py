"""The eviction API and the disruption controller: which pods may be evicted now, and as a drain goes on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.model import kinds
from bot.model.budgets import DisruptionBudget
from bot.model.controllers import Controller, Job
from bot.model.memo import once_per_snapshot
from bot.model.pods import Pod, Shape, anchors
from bot.model.selectors import selects
from bot.model.snapshot import Snapshot


@dataclass(eq=False)
class BudgetUsage:
    budget: DisruptionBudget
    pods: Sequence[Pod]
    expected: int  # zero where the controller cannot tell, and so allows no eviction
    desired: int | None
    healthy: int

    @property
    def disruptions_allowed(self) -> int:
        return max(0, self.healthy - self.desired) if self.expected and self.desired is not None else 0

    def allows(self, pod: Pod) -> bool:
        if not pod.ready and self.budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow":
            return True
        if not self.expected or self.desired is None:
            return False
        if not pod.ready and self.healthy >= self.desired > 0:
            return True
        return self.healthy > self.desired


class Evictions:
    def __init__(self, snapshot: Snapshot) -> None:
        self._by_shape = _by_shape(snapshot, snapshot.list(kinds.DISRUPTION_BUDGET))

    def refusing(self, pod: Pod) -> Sequence[BudgetUsage]:
        """The budgets that keep a pod from being evicted now. Two of them always do, whatever they allow."""
        budgets = self._by_shape.get(pod.shape, ())
        if not budgets or pod.pending or pod.deleted:
            return ()
        return budgets if len(budgets) > 1 or not budgets[0].allows(pod) else ()

    def cover(self, shape: Shape, *, like: Shape) -> None:
        """For a replacement, which falls under the budgets of the pod before it."""
        if like in self._by_shape:
            self._by_shape[shape] = self._by_shape[like]

    def count_healthy(self, shape: Shape, change: int) -> None:
        for usage in self._by_shape.get(shape, ()):
            usage.healthy += change


def past_budget(pods: Iterable[Pod], snapshot: Snapshot) -> dict[Pod, BudgetUsage]:
    """Those of these pods that a budget would not allow to go, if they all went at once and in this order."""
    taken: Counter[BudgetUsage] = Counter()
    past = {}
    for pod in pods:
        for usage in budgets_of(pod, snapshot):
            taken[usage] += 1
            if taken[usage] > usage.disruptions_allowed:
                past[pod] = usage
    return past


def budgets_of(pod: Pod, snapshot: Snapshot) -> Sequence[BudgetUsage]:
    if not snapshot.objects.get(kinds.DISRUPTION_BUDGET):
        return ()
    return _in_namespace(snapshot, pod.namespace).get(pod.shape, ())


@once_per_snapshot
def _in_namespace(snapshot: Snapshot, namespace: str) -> dict[Shape, list[BudgetUsage]]:
    return _by_shape(snapshot, snapshot.list(kinds.DISRUPTION_BUDGET, namespace))


def _by_shape(snapshot: Snapshot, budgets: Iterable[DisruptionBudget]) -> dict[Shape, list[BudgetUsage]]:
    by_shape: dict[Shape, list[BudgetUsage]] = {}
    for budget in budgets:
        shapes = _selected_by(snapshot, budget)
        usage = _usage(snapshot, budget, shapes)
        for shape in shapes:
            by_shape.setdefault(shape, []).append(usage)
    return by_shape


def _selected_by(snapshot: Snapshot, budget: DisruptionBudget) -> list[Shape]:
    if budget.spec.selector is None:
        return []
    selector, namespace = budget.spec.selector.requirements, budget.namespace
    by_label = [("label", key, value) for key, value in anchors(selector)]
    shapes = snapshot.shapes(by_label or [("namespace", namespace)])
    return [shape for shape in shapes if shape.namespace == namespace and selects(selector, shape.labels)]


def _usage(snapshot: Snapshot, budget: DisruptionBudget, shapes: Sequence[Shape]) -> BudgetUsage:
    pods = [pod for shape in shapes for pod in snapshot.members[shape]]
    expected = _expected(snapshot, budget, shapes) if budget.needs_scale else len(pods)
    healthy = [pod for pod in pods if pod.ready and not pod.deleted]
    return BudgetUsage(budget, pods, expected, desired=budget.desired_healthy(expected), healthy=len(healthy))


def _expected(snapshot: Snapshot, budget: DisruptionBudget, shapes: Sequence[Shape]) -> int:
    """The replicas that the pods' controllers want. Jobs and DaemonSets have no such figure."""
    owned = [shape for shape in shapes if shape.owner]
    has_no_scale = any(each.owner_behavior is Job.behavior or each.owner_behavior.one_pod_per_node for each in owned)
    if has_no_scale or budget.has_failed_to_sync:
        return 0
    controllers = [_scaled_controller(snapshot, shape) for shape in owned]
    if all(controllers):
        return sum({(each.kind, each.name): each.desired for each in controllers if each}.values())
    live = [pod for shape in owned for pod in snapshot.members[shape] if not (pod.has_ended or pod.deleted)]
    return budget.status.expected_pods or len(live)


def _scaled_controller(snapshot: Snapshot, shape: Shape) -> Controller | None:
    owner = snapshot.controller_of(shape.namespace, shape.owner)
    if owner is None:
        return None
    return snapshot.controller_of(shape.namespace, owner.metadata.owner) or owner

"""Who an answer is for, and so what it may name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from bot.model.workloads import Workload


@dataclass(frozen=True)
class Audience:
    namespaces: frozenset[str] | None = None  # None sees everything
    workloads: frozenset[Workload] = frozenset()  # its own, in namespaces that are not
    # Whether a pod with this namespace and these labels would be its own. It is for pods that are gone.
    owns_labels: Callable[[str, Mapping[str, str]], bool] = field(default=lambda *_: False, compare=False)
    shared: frozenset[str] = frozenset()  # those of its namespaces that it sees only for its workloads in them

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or not namespace or namespace in self.namespaces

    def owns(self, workload: Workload) -> bool:
        return self.sees(workload.namespace) or workload in self.workloads

    def may_name_work(self, namespace: str, name: str) -> bool:
        """For work that is no part of a diagnosis, such as what holds a queue's quota. A neighbour's is not named."""
        if namespace in self.shared:
            return (namespace, name) in self._workload_names
        return self.sees(namespace)

    @cached_property
    def _workload_names(self) -> set[tuple[str, str]]:
        return {(workload.namespace, workload.name) for workload in self.workloads}

    def including(self, *namespaces: str) -> "Audience":
        """For the diagnosis of a workload, which has to name things beside it."""
        if self.namespaces is None:
            return self
        added = frozenset(namespaces) - self.namespaces
        return replace(self, namespaces=self.namespaces | added, shared=self.shared | added)

    def joined(self, other: "Audience") -> "Audience":
        if self.namespaces is None or other.namespaces is None:
            return EVERYONE
        return Audience(
            self.namespaces | other.namespaces,
            self.workloads | other.workloads,
            lambda namespace, labels: self.owns_labels(namespace, labels) or other.owns_labels(namespace, labels),
        )

    @property
    def reach(self) -> "Audience":
        """With every namespace in which it owns anything."""
        return self.including(*(workload.namespace for workload in self.workloads))


EVERYONE = Audience()

"""Who an answer is for, and so what it may name."""

from dataclasses import dataclass

from bot.model.workloads import Workload


@dataclass(frozen=True)
class Audience:
    namespaces: frozenset[str] | None = None  # None sees everything
    workloads: frozenset[Workload] = frozenset()  # its own, in namespaces that are not

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or not namespace or namespace in self.namespaces

    def owns(self, workload: Workload) -> bool:
        return self.sees(workload.namespace) or workload in self.workloads

    def including(self, *namespaces: str) -> "Audience":
        """For the diagnosis of a workload, which has to name things beside it."""
        return self if self.namespaces is None else Audience(self.namespaces.union(namespaces), self.workloads)

    def joined(self, other: "Audience") -> "Audience":
        if self.namespaces is None or other.namespaces is None:
            return EVERYONE
        return Audience(self.namespaces | other.namespaces, self.workloads | other.workloads)

    @property
    def reach(self) -> "Audience":
        """With every namespace in which it owns anything."""
        return self.including(*(workload.namespace for workload in self.workloads))


EVERYONE = Audience()

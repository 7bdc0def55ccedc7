"""Who an answer is for, and so which namespaces it may name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Audience:
    namespaces: frozenset[str] | None = None  # None sees everything

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or not namespace or namespace in self.namespaces

    def including(self, *namespaces: str) -> "Audience":
        return self if self.namespaces is None else Audience(self.namespaces.union(namespaces))


EVERYONE = Audience()

"""A two-level mapping that can be published cheaply: only the groups that changed are ever copied."""

from collections.abc import Mapping
from typing import Generic, TypeVar

G = TypeVar("G")
K = TypeVar("K")
V = TypeVar("V")


class CopyOnWriteGroups(Generic[G, K, V]):
    def __init__(self) -> None:
        self.live: dict[G, dict[K, V]] = {}
        self.changed: set[G] = set()
        self._published: dict[G, dict[K, V]] = {}

    def get(self, group: G, key: K) -> V | None:
        members = self.live.get(group)
        return members.get(key) if members else None

    def put(self, group: G, key: K, value: V) -> None:
        self._own(group)[key] = value

    def drop(self, group: G, key: K) -> None:
        if key in self.live.get(group, ()):
            members = self._own(group)
            del members[key]
            if not members:
                self.drop_group(group)

    def drop_group(self, group: G) -> None:
        if self.live.pop(group, None) is None:
            return
        if group in self._published:
            self.changed.add(group)
        else:  # it came and went unseen
            self.changed.discard(group)

    def publish(self) -> Mapping[G, Mapping[K, V]]:
        if self.changed:
            self._published = dict(self.live)
            self.changed = set()
        return self._published

    def _own(self, group: G) -> dict[K, V]:
        members = self.live.get(group)
        if members is None or group not in self.changed:
            members = self.live[group] = dict(members or ())
            self.changed.add(group)
        return members

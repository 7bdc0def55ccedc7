"""Pods that wait for a node, kept so that those which would fare alike are not all tried."""

from collections.abc import Callable, Hashable, Iterator

import msgspec

from bot.model import kinds
from bot.model.controllers import revision_of
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot


class SchedulingQueue:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._alike: dict[Hashable, dict[Pod, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._alike)

    def __iter__(self) -> Iterator[Pod]:
        for pods in self._alike.values():
            yield from pods

    def add(self, pod: Pod) -> None:
        self._alike.setdefault(likeness(pod, self._snapshot), {})[pod] = None

    def discard(self, pod: Pod) -> None:
        key = likeness(pod, self._snapshot)
        if key in self._alike:
            self._alike[key].pop(pod, None)
            if not self._alike[key]:
                del self._alike[key]

    def take_placed(self, place: Callable[[Pod], bool]) -> list[Pod]:
        """One pass. Once a pod finds no node, those like it are passed over."""
        placed: list[Pod] = []
        for key, pods in list(self._alike.items()):
            before = len(placed)
            for pod in pods:
                if not place(pod):
                    break
                placed.append(pod)
            for pod in placed[before:]:
                del pods[pod]
            if not pods:
                del self._alike[key]
        return placed


def likeness(pod: Pod, snapshot: Snapshot) -> Hashable:
    """Equal for pods that differ only in their ordinal, and in claims whose volumes are in the same place."""
    if not pod.spec.volumes or not pod.shape.owner_behavior.keeps_pod_names:
        return pod.shape.needs, pod.namespace if pod.spec.resource_claims else ""
    places: list[Hashable] = []
    for claim in snapshot.claims_of(pod):
        volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
        if volume:
            places.append(msgspec.msgpack.encode((volume.affinity, volume.labels)))
        else:
            places.append(claim.metadata.annotations.selected_node)
    return pod.namespace, pod.shape.owner, revision_of(pod.labels), tuple(pod.requests.items()), *places


def competes_only_for_room(pod: Pod) -> bool:
    """Whether the place of one such pod matters to the next only by the room that it takes."""
    spec = pod.spec
    has_rules = spec.required_affinity or spec.required_anti_affinity or spec.required_spread
    return not (has_rules or spec.volumes or spec.resource_claims or pod.shape.needs.host_ports)

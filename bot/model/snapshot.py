"""The cluster at one moment. A Snapshot never changes, so a question can read it without a lock."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from bot.model.controllers import CONTROLLER_KINDS, Controller
from bot.model.events import Disruption, Event, InvolvedObject
from bot.model.meta import Object
from bot.model.metrics import NodeMetrics, Use
from bot.model.nodes import Node
from bot.model.pods import Pod, Shape, Tag, Totals
from bot.model.policies import LimitRange, PriorityClass, Quota, RuntimeClass
from bot.model.quantity import CPU, MEMORY, Amounts
from bot.model.storage import Claim, CsiNode, DeviceClaim, PersistentVolume, StorageClass

Key = tuple[str, str]  # namespace (empty for cluster-wide kinds) and name


class State(StrEnum):
    """How much is known of a kind. Unknown (absent from a dump, or forbidden) is not empty."""

    LOADING = "loading"
    CURRENT = "current"
    STALE = "stale"
    UNKNOWN = "unknown"


class Skipped(NamedTuple):
    """An object that could not be read."""

    kind: str
    namespace: str
    name: str
    reason: str


# An old view of these could invent or end an incident. The others only sharpen a diagnosis.
ESSENTIAL = ("Pod", "Node", "Event", *(kind for kind in CONTROLLER_KINDS if kind != "ExtendedDaemonSet"))


@dataclass(frozen=True, eq=False)
class Snapshot:
    objects: Mapping[str, Mapping[Key, Any]]
    pods: Mapping[str, Mapping[str, Pod]]  # by namespace, then name
    pending: Mapping[str, Collection[Pod]]  # by namespace
    by_node: Mapping[str, Collection[Pod]]  # only pods that hold room
    totals: Mapping[str, Totals]  # by node
    members: Mapping[Shape, Collection[Pod]]
    tagged: Mapping[Tag, Collection[Shape]]
    events: Mapping[InvolvedObject, Mapping[Any, Event]]
    disruptions: Mapping[str, Mapping[Key, Disruption]]  # by namespace
    uses: Mapping[str, Mapping[str, tuple[Use, ...]]]  # by namespace, then pod
    started: Collection[str]  # UIDs of pods lately seen to leave Pending by running
    skipped: tuple[Skipped, ...]
    states: Mapping[str, State]
    stale_since: datetime | None
    only_namespaces: tuple[str, ...]  # empty when the whole cluster is in view
    lone_namespace: str  # the only one with pods, in a dump that may therefore be of just that one

    def knows(self, kind: str) -> bool:
        return self.states.get(kind) in (State.CURRENT, State.STALE)

    @property
    def loaded(self) -> bool:
        return self.knows("Pod") and State.LOADING not in self.states.values()

    @property
    def trusted(self) -> bool:
        """Whether an absence in this view can be believed."""
        return self.loaded and all(self.states.get(kind) != State.STALE for kind in ESSENTIAL)

    def _of(self, kind: str) -> Mapping[Key, Any]:
        return self.objects.get(kind, {})

    def _get(self, kind: str, name: str, namespace: str = "") -> Any:
        return self._of(kind).get((namespace, name))

    @property
    def nodes(self) -> Collection[Node]:
        return self._of("Node").values()

    @property
    def volumes(self) -> Collection[PersistentVolume]:
        return self._of("PersistentVolume").values()

    @property
    def storage_classes(self) -> Collection[StorageClass]:
        return self._of("StorageClass").values()

    @property
    def priority_classes(self) -> Collection[PriorityClass]:
        return self._of("PriorityClass").values()

    @property
    def csi_nodes(self) -> Collection[CsiNode]:
        return self._of("CSINode").values()

    @property
    def namespace_names(self) -> set[str]:
        return {name for _, name in self._of("Namespace")} | self.pods.keys() | set(self.only_namespaces)

    def node(self, name: str) -> Node | None:
        found: Node | None = self._get("Node", name)
        return found

    def requested(self, node: str) -> Amounts:
        return self.totals[node].requests if node in self.totals else {}

    def namespace(self, name: str) -> Object | None:
        found: Object | None = self._get("Namespace", name)
        return found

    def claim(self, namespace: str, name: str) -> Claim | None:
        found: Claim | None = self._get("PersistentVolumeClaim", name, namespace)
        return found

    def volume(self, name: str) -> PersistentVolume | None:
        found: PersistentVolume | None = self._get("PersistentVolume", name)
        return found

    def storage_class(self, name: str | None) -> StorageClass | None:
        found: StorageClass | None = self._get("StorageClass", name or "")
        return found

    def device_claim(self, namespace: str, name: str) -> DeviceClaim | None:
        found: DeviceClaim | None = self._get("ResourceClaim", name, namespace)
        return found

    def runtime_class(self, name: str) -> RuntimeClass | None:
        found: RuntimeClass | None = self._get("RuntimeClass", name)
        return found

    def controller(self, kind: str, namespace: str, name: str) -> Controller | None:
        return self._get(kind, name, namespace) if kind in CONTROLLER_KINDS else None

    def controllers(self, *kinds: str) -> Iterator[Controller]:
        for kind in kinds:
            yield from self._of(kind).values()

    def limit_ranges(self, namespace: str) -> list[LimitRange]:
        return [each for key, each in self._of("LimitRange").items() if key[0] == namespace]

    def quotas(self, namespace: str) -> list[Quota]:
        return [each for key, each in self._of("ResourceQuota").items() if key[0] == namespace]

    def node_metrics(self, name: str) -> NodeMetrics | None:
        found: NodeMetrics | None = self._get("NodeMetrics", name)
        return found

    def uses_of(self, pod: Pod) -> tuple[Use, ...]:
        return self.uses.get(pod.namespace, {}).get(pod.name, ())

    def used_by(self, pod: Pod) -> Amounts:
        """Empty where metrics do not say."""
        uses = self.uses_of(pod)
        return {CPU: sum(each.cpu for each in uses), MEMORY: sum(each.memory for each in uses)} if uses else {}

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        found = self.namespace(name)
        return {"kubernetes.io/metadata.name": name, **(found.labels if found else {})}

    def all_pods(self) -> Iterator[Pod]:
        for named in self.pods.values():
            yield from named.values()

    def pod(self, namespace: str, name: str) -> Pod | None:
        return self.pods.get(namespace, {}).get(name)

    def shapes(self, tags: Iterable[Tag]) -> Iterable[Shape]:
        return dict.fromkeys(shape for tag in tags for shape in self.tagged.get(tag, ()))

    def events_of(self, subject: InvolvedObject, uid: str) -> list[Event]:
        """Newest first, without those of an earlier object of the same name."""
        found = self.events.get(subject)
        if not found:
            return []
        own = (event for event in found.values() if not uid or event.uid in ("", uid))
        return sorted(own, key=lambda event: event.last, reverse=True)

    def events_of_pod(self, pod: Pod) -> list[Event]:
        return self.events_of(("Pod", pod.namespace, pod.name), pod.uid)

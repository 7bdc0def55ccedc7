"""The cluster at one moment. A Snapshot never changes, so a question can read it without a lock."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from operator import is_
from typing import Any, NamedTuple, TypeVar

from bot.model import kinds
from bot.model.controllers import Controller, qualified_kind
from bot.model.events import Disruption, Event, InvolvedObject
from bot.model.gangs import Gang
from bot.model.gaps import Gaps
from bot.model.gone_nodes import GoneNode
from bot.model.kinds import AnyKind, Availability, Kind
from bot.model.meta import Object, Owner
from bot.model.metrics import ContainerUsage
from bot.model.nodes import Node
from bot.model.past_use import PastUse
from bot.model.pods import Pod, PodSelection, Shape, Tag, Totals
from bot.model.quantity import CPU, MEMORY, Amounts
from bot.model.selectors import Selector
from bot.model.storage import Claim

T = TypeVar("T", bound=Object)
R = TypeVar("R")
Key = tuple[str, str]  # namespace (empty for cluster-wide kinds) and name

NAMESPACE_NAME = "kubernetes.io/metadata.name"  # a label that every namespace has
_CONTROLLERS_BY_NAME = {kind.name: kind for kind in kinds.CONTROLLERS}


class Skipped(NamedTuple):
    """An object that could not be read."""

    kind: str
    namespace: str
    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Snapshot:
    objects: Mapping[AnyKind, Mapping[Key, Any]]
    pods: Mapping[str, Mapping[str, Pod]]  # by namespace, then name
    pending: Mapping[str, Collection[Pod]]  # by namespace
    faulty: Mapping[str, Collection[Pod]]  # by namespace: those that run and are not ready, or that a kubelet refused
    terminating: Mapping[str, Collection[Pod]]  # by namespace
    by_node: Mapping[str, Collection[Pod]]  # only pods that hold room
    totals: Mapping[str, Totals]  # by node
    members: Mapping[Shape, Collection[Pod]]
    tagged: Mapping[Tag, Collection[Shape]]
    events: Mapping[InvolvedObject, Mapping[Any, Event]]
    disruptions: Mapping[str, Mapping[Key, Disruption]]  # by namespace
    gone_nodes: Mapping[str, GoneNode]  # by name; only a running bot has seen any go
    pod_usage: Mapping[str, Mapping[str, tuple[ContainerUsage, ...]]]  # by namespace, then pod
    past_use: PastUse
    started: Collection[str]  # UIDs of pods lately seen to leave Pending by running
    skipped: tuple[Skipped, ...]
    availabilities: Mapping[AnyKind, Availability]
    stale_since: datetime | None
    only_namespaces: tuple[str, ...]  # empty when the whole cluster is in view
    team_requirements: Selector  # all that routes and ignore selectors ask of labels
    lone_namespace: str  # the only one with pods, in a dump that may therefore be of just that one
    gaps: Gaps  # of a dump
    derived: dict[Hashable, tuple[Sequence[object], Any]]  # shared by the Snapshots of one cluster; see `derive`

    def derive(self, name: Hashable, basis: Sequence[object], work_out: Callable[[], R]) -> R:
        """A result that later Snapshots reuse for as long as `basis`, parts of this one, are the very same objects.

        It must hold no Snapshot, which could then never be freed.
        """
        earlier = self.derived.get(name)
        if earlier is None or not all(map(is_, earlier[0], basis)):
            earlier = self.derived[name] = basis, work_out()
        result: R = earlier[1]
        return result

    def without(self, placed: Collection[Pod]) -> "Snapshot":
        """As the scheduler would see it once these pods have left their nodes."""
        gone = set(placed)
        by_node, totals, members = dict(self.by_node), dict(self.totals), dict(self.members)
        for node in {pod.node for pod in gone}:
            by_node[node] = [pod for pod in by_node[node] if pod not in gone]
            totals[node] = Totals.of(by_node[node])
        for shape in {pod.shape for pod in gone}:
            members[shape] = [pod for pod in members[shape] if pod not in gone]
        terminating = {name: [pod for pod in pods if pod not in gone] for name, pods in self.terminating.items()}
        return replace(
            self, by_node=by_node, totals=totals, members=members, terminating=terminating, derived=dict(self.derived)
        )

    def with_objects(self, kind: Kind[T], items: Iterable[T]) -> "Snapshot":
        """With these added, or in place of their namesakes. The kind then counts as known."""
        added = {(item.namespace, item.name): item for item in items}
        return replace(
            self,
            objects={**self.objects, kind: {**self.objects.get(kind, {}), **added}},
            availabilities={**self.availabilities, kind: Availability.CURRENT},
            derived=dict(self.derived),
        )

    def availability(self, kind: AnyKind) -> Availability:
        return self.availabilities.get(kind, Availability.NOT_READ)

    def knows(self, kind: AnyKind) -> bool:
        """Whether the objects of a kind are in view, so that one that is not there does not exist."""
        return self.availability(kind).is_known

    def kinds_that_are(self, availability: Availability) -> Sequence[AnyKind]:
        return [kind for kind, its in self.availabilities.items() if its == availability]

    @property
    def loaded(self) -> bool:
        return self.knows(kinds.POD) and all(kind.optional for kind in self.kinds_that_are(Availability.LOADING))

    @property
    def trusted(self) -> bool:
        """Whether an absence in this view can be believed."""
        return self.loaded and not any(kind.essential for kind in self.kinds_that_are(Availability.STALE))

    @property
    def may_lack_namespaces(self) -> bool:
        return bool(self.only_namespaces or self.lone_namespace) or self.gaps.only_namespaces is not None

    @property
    def has_metrics(self) -> bool:
        return self.knows(kinds.NODE_METRICS) or self.knows(kinds.POD_METRICS)

    @property
    def has_autoscaled_pools(self) -> bool:
        return bool(self.list(kinds.NODE_POOL) or self.list(kinds.NODE_GROUPS))

    def get(self, kind: Kind[T], name: str | None, namespace: str = "") -> T | None:
        objects: Mapping[Key, T] = self.objects.get(kind, {})
        return objects.get((namespace, name)) if name else None

    def lacks(self, kind: AnyKind, name: str, namespace: str = "") -> bool:
        """Whether a reference to this object surely leads nowhere. False for an empty name, and an unknown kind."""
        return bool(name) and self.knows(kind) and self.get(kind, name, namespace) is None

    def list(self, kind: Kind[T], namespace: str | None = None) -> Collection[T]:
        objects: Mapping[Key, T] = self.objects.get(kind, {})
        if namespace is None:
            return objects.values()
        return [item for (its_namespace, _), item in objects.items() if its_namespace == namespace]

    @property
    def nodes(self) -> Collection[Node]:
        return self.list(kinds.NODE)

    def node(self, name: str) -> Node | None:
        return self.get(kinds.NODE, name)

    def requested(self, node: str) -> Amounts:
        return self.totals[node].requests if node in self.totals else {}

    @property
    def namespace_names(self) -> set[str]:
        listed = {name for _, name in self.objects.get(kinds.NAMESPACE, ())}
        return listed.union(self.pods, self.only_namespaces)

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        namespace = self.get(kinds.NAMESPACE, name)
        return {NAMESPACE_NAME: name, **(namespace.labels if namespace else {})}

    def controller(self, namespace: str, kind: str, name: str) -> Controller | None:
        """The arguments are those of a Workload."""
        known = _CONTROLLERS_BY_NAME.get(kind)
        return self.get(known, name, namespace) if known else None

    def controller_of(self, namespace: str, owner: Owner | None) -> Controller | None:
        return self.controller(namespace, qualified_kind(owner), owner.name) if owner else None

    def controllers(self, of_kinds: Iterable[Kind[Controller]] = kinds.CONTROLLERS) -> Iterator[Controller]:
        for kind in of_kinds:
            yield from self.list(kind)

    def pod(self, namespace: str, name: str) -> Pod | None:
        return self.pods.get(namespace, {}).get(name)

    def namespaces_with_unscheduled_pods(self) -> Sequence[str]:
        return [namespace for namespace, pods in self.pending.items() if any(not pod.node for pod in pods)]

    def terminating_pods(self) -> Iterator[Pod]:
        for pods in self.terminating.values():
            yield from pods

    def leaving_pods(self, now: datetime) -> Sequence[Pod]:
        """Those within their grace period, which are sure to free their room. On a dead node none ever does."""
        in_time = (pod for pod in self.terminating_pods() if pod.holds_room and pod.deleted and pod.deleted > now)
        return [pod for pod in in_time if not ((node := self.node(pod.node)) and node.down)]

    def claims_of(self, pod: Pod) -> Sequence[Claim]:
        """Those of its volume claims that are in view."""
        claims = (self.get(kinds.VOLUME_CLAIM, name, pod.namespace) for name in pod.claim_names)
        return [claim for claim in claims if claim]

    def shapes(self, tags: Iterable[Tag]) -> Iterable[Shape]:
        return dict.fromkeys(shape for tag in tags for shape in self.tagged.get(tag, ()))

    def members_of(self, gang: Gang) -> Sequence[Pod]:
        """Without those that are being deleted."""
        return [pod for shape in self.shapes([("gang", gang)]) for pod in self.members[shape] if not pod.deleted]

    def is_read_by_anti_affinity(self, label_key: str) -> bool:
        """Whether any pod's required anti-affinity selects by this label."""
        return ("avoids by key", label_key) in self.tagged

    def container_usage(self, pod: Pod) -> tuple[ContainerUsage, ...]:
        return self.pod_usage.get(pod.namespace, {}).get(pod.name, ())

    def used_by(self, pod: Pod) -> Amounts:
        """Empty where metrics do not say."""
        containers = self.container_usage(pod)
        if not containers:
            return {}
        return {CPU: sum(usage.cpu for usage in containers), MEMORY: sum(usage.memory for usage in containers)}

    def events_of(self, involved: InvolvedObject, uid: str = "") -> Sequence[Event]:
        """Newest first, without those of an earlier object of the same name."""
        events = self.events.get(involved)
        if not events:
            return ()
        own = (event for event in events.values() if not uid or event.uid in ("", uid))
        return sorted(own, key=lambda event: event.last, reverse=True)

    def events_of_controller(self, controller: Controller) -> Sequence[Event]:
        involved = _CONTROLLERS_BY_NAME[controller.kind], controller.namespace, controller.name
        return self.events_of(involved, controller.metadata.uid)

    def events_of_pod(self, pod: Pod) -> Sequence[Event]:
        return self.events_of((kinds.POD, pod.namespace, pod.name), pod.uid)


# Given the cluster as far as it has been read, and by which selections, it names the pods that are still needed.
PodsWanted = Callable[[Snapshot, Set[PodSelection]], Set[PodSelection]]

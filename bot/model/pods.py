"""Pods, kept small: replicas share one Shape, and shapes with the same spec share one Needs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter

from msgspec import Struct

from bot.model.controllers import BARE_POD, ControllerBehavior, behavior_of, qualified_kind
from bot.model.gangs import Gang, gang_of
from bot.model.mentions import checksum
from bot.model.meta import NO_ANNOTATIONS, Annotations, Condition, Labels, Owner, condition
from bot.model.quantity import Amounts, add_to
from bot.model.requests import pod_limits, pod_requests
from bot.model.selectors import Requirement, Selector
from bot.model.spec import PendingStatus, PodSpec, PodStatus, PodTerm, Port, Spread
from bot.model.text import Listing, Ref, listing

Tag = tuple[Hashable, ...]  # a key under which a Snapshot files shapes
_NOTHING_KEPT = PendingStatus()


class Needs(Struct, eq=False, weakref=True):
    """A spec, with the figures that follow from it."""

    spec: PodSpec
    requests: Amounts
    limits: Amounts
    host_ports: tuple[Port, ...]

    @classmethod
    def of(cls, spec: PodSpec, status: PodStatus | None = None) -> "Needs":
        host_ports: list[Port] = []
        for container in spec.long_running:
            host_ports += [port for port in container.ports if port.host_port > 0]
        return cls(spec, pod_requests(spec, status), pod_limits(spec), tuple(host_ports))


class Shape(Struct, eq=False, weakref=True):
    """All that replicas have in common."""

    namespace: str
    labels: Labels
    needs: Needs
    owner: Owner | None = None
    generate_name: str = ""
    annotations: Annotations = NO_ANNOTATIONS

    @property
    def owner_behavior(self) -> ControllerBehavior:
        return behavior_of(qualified_kind(self.owner)) if self.owner else BARE_POD

    @property
    def gang(self) -> Gang | None:
        return gang_of(self.namespace, self.labels, self.annotations, self.needs.spec)

    def anti_affinity_terms(self) -> list["ResolvedTerm"]:
        return [ResolvedTerm.of(term, self) for term in self.needs.spec.required_anti_affinity]

    def tags(self) -> Iterator[Tag]:
        """Where this shape is filed, so that no filter has to look at every pod."""
        yield ("namespace", self.namespace)
        for key, value in self.labels.items():
            yield ("label", key, value)
        if gang := self.gang:
            yield ("gang", gang)
        for port in self.needs.host_ports:
            yield ("port", port.host_port)
        for volume in self.needs.spec.volumes:
            if volume.persistent_volume_claim:
                yield ("claim", self.namespace, volume.persistent_volume_claim.claim_name)
        for term in self.anti_affinity_terms():
            yield ("carries", term)
            selector = term.selector or ()
            labels = anchors(selector)
            for key, value in labels:
                yield ("avoids", key, value)
            if not labels:
                yield ("avoids",)
            for requirement in selector:
                yield ("avoids by key", requirement.key)


class ResolvedTerm(Struct, frozen=True, gc=False, cache_hash=True):
    """An affinity term or a spread rule, with what it leaves to the pod that carries it filled in."""

    key: str
    selector: Selector | None  # None selects no pod
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    @classmethod
    def of(cls, term: PodTerm, carrier: Shape) -> "ResolvedTerm":
        selector = selector_of(term, carrier.labels)
        if term.namespace_selector:
            return cls(term.topology_key, selector, term.namespaces, term.namespace_selector.requirements)
        return cls(term.topology_key, selector, term.namespaces or (carrier.namespace,))


def selector_of(rule: PodTerm | Spread, labels: Mapping[str, str]) -> Selector | None:
    """A rule's selector with its matchLabelKeys merged in. None selects nothing.

    Some releases store the merged form already; merging twice changes nothing.
    """
    if rule.label_selector is None:
        return None
    merged = [Requirement(key, "In", (labels[key],)) for key in rule.match_label_keys if key in labels]
    if isinstance(rule, PodTerm):
        merged += [Requirement(key, "NotIn", (labels[key],)) for key in rule.mismatch_label_keys if key in labels]
    return tuple(dict.fromkeys((*rule.label_selector.requirements, *merged)))


def anchors(selector: Selector) -> list[tuple[str, str]]:
    """Labels of which every selected pod has one; empty if the selector names none."""
    for requirement in selector:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in dict.fromkeys(requirement.values)]
    return []


class Pod(Struct, eq=False, gc=False):
    name: str
    shape: Shape
    uid: str = ""
    node: str = ""
    phase: str = "Pending"
    ready: bool = False
    created: datetime | None = None
    deleted: datetime | None = None  # the end of its grace period, which may lie ahead
    finalizers: tuple[str, ...] = ()
    status: PodStatus | None = None  # kept only where something is wrong
    init_seconds: int = 0  # how long its init containers ran, once they have ended
    version: int = 0  # known only in a dump

    @property
    def namespace(self) -> str:
        return self.shape.namespace

    @property
    def labels(self) -> Labels:
        return self.shape.labels

    @property
    def spec(self) -> PodSpec:
        return self.shape.needs.spec

    @property
    def requests(self) -> Amounts:
        return self.shape.needs.requests

    @property
    def pending(self) -> bool:
        return self.phase == "Pending"

    @property
    def pending_since(self) -> datetime | None:
        """A pod that has run is Pending again while its init containers rerun, as after its node reboots."""
        statuses = self.status.container_statuses if self.status else ()
        if not statuses or not any(container.has_restarted for container in statuses):
            return self.created
        ready = self.condition("Ready")
        if ready and ready.last_transition_time:
            return ready.last_transition_time
        return self.created

    @property
    def has_run(self) -> bool:
        return self.phase in ("Running", "Succeeded")

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_unready(self) -> bool:
        """It runs and is meant to go on, but does not serve."""
        return self.phase in ("Running", "Unknown") and not self.ready and not self.deleted

    @property
    def restarts(self) -> int:
        """Of the containers whose status is kept."""
        return sum(container.restart_count for container in self.status.containers) if self.status else 0

    @property
    def was_refused(self) -> bool:
        """By its node's kubelet, which then fails the pod without beginning to start it."""
        if self.phase != "Failed" or self.status is None or not self.status.reason:
            return False
        has_begun = self.condition("Initialized") or self.status.reason in ("DeadlineExceeded", "Evicted")
        return self.status.message.startswith("Pod was rejected") or not has_begun

    @property
    def holds_room(self) -> bool:
        """A terminating pod still does; a finished one does not."""
        return bool(self.node) and not self.has_ended

    @property
    def nominated(self) -> str:
        return self.status.nominated_node_name if self.status and not self.node else ""

    @property
    def tied_to_node(self) -> bool:
        """Daemon pods and static pods: every node has its own, and they cannot move."""
        return self.shape.owner_behavior.one_pod_per_node

    @property
    def claim_names(self) -> list[str]:
        names = []
        for volume in self.spec.volumes:
            if volume.persistent_volume_claim:
                names.append(volume.persistent_volume_claim.claim_name)
            elif volume.ephemeral:
                names.append(f"{self.name}-{volume.name}")
        return names

    @property
    def has_own_claims(self) -> bool:
        """They are made for it, and named after it."""
        return any(volume.ephemeral for volume in self.spec.volumes)

    @property
    def while_pending(self) -> PendingStatus:
        """What is kept of its spec only while it is Pending."""
        return self.status if isinstance(self.status, PendingStatus) else _NOTHING_KEPT

    def mentions(self, name: str, container: str) -> bool:
        """Whether the container's command or arguments hold this name."""
        return checksum(name) in self.while_pending.mentions.get(container, ())

    def condition(self, name: str) -> Condition | None:
        return condition(self.status.conditions, name) if self.status else None


class PodSelection(Struct, frozen=True):
    """Pods as the API server can select them: by namespace, and by a field selector. With neither, all."""

    namespace: str = ""
    fields: str = ""


EVERY_POD = PodSelection()


class Totals(Struct, frozen=True, gc=False):
    requests: Amounts = {}
    limits: Amounts = {}

    @classmethod
    def of(cls, pods: Iterable[Pod]) -> "Totals":
        requests: dict[str, int] = {}
        limits: dict[str, int] = {}
        for needs, count in Counter(map(attrgetter("shape.needs"), pods)).items():
            add_to(requests, needs.requests, count)
            add_to(limits, needs.limits, count)
        return cls(requests, limits)


def ref(pod: Pod) -> Ref:
    return Ref("Pod", pod.namespace, pod.name)


def refs(pods: Iterable[Pod]) -> Listing:
    return listing(map(ref, pods))

"""Collects objects, from a dump or from watches, and publishes them as Snapshots. Not thread-safe."""

import math
from collections.abc import Callable, Container, Hashable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from msgspec.structs import astuple, replace

from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.copy_on_write import CopyOnWriteGroups
from bot.model.events import PREEMPTED, Disruption, Event, InvolvedObject, preemption
from bot.model.gaps import Gaps
from bot.model.gone_nodes import REMEMBERED_FOR, GoneNode
from bot.model.kinds import AnyKind, Availability
from bot.model.meta import Object
from bot.model.metrics import ContainerUsage, PodMetrics
from bot.model.nodes import Node
from bot.model.past_use import PastUse
from bot.model.pods import Pod, Shape, Tag, Totals
from bot.model.selectors import Selector
from bot.model.snapshot import Key, Skipped, Snapshot

Item = Pod | Event | Object | Skipped

# Bounds that keep memory flat however long a watch runs, and whatever floods it.
MOST_EVENT_SUBJECTS, MOST_EVENTS_PER_SUBJECT = 4_000, 12
MOST_STARTED, MOST_DISRUPTIONS_PER_NAMESPACE = 20_000, 2_000
MOST_GONE_NODES = 1_000


def key_of(item: Item) -> Key:
    return (item.involved[1], item.name) if isinstance(item, Event) else (item.namespace, item.name)


def _has_telling_events(pod: Pod) -> bool:
    return pod.pending or pod.is_unready or pod.was_refused


class Builder:
    def __init__(
        self,
        only_namespaces: tuple[str, ...] = (),
        *,
        clock: Callable[[], datetime] | None = None,
        team_requirements: Selector = (),
    ) -> None:
        """With a clock it follows a cluster without end, and notes when nodes go.

        It then sheds events whose subject it does not hold, so those should be listed last.
        """
        self._clock = clock
        self._gone_nodes: dict[str, GoneNode] = {}
        self._only_namespaces = only_namespaces
        self._team_requirements = team_requirements
        self._lone_namespace = ""
        self._gaps = Gaps()
        self._objects: CopyOnWriteGroups[AnyKind, Key, Object] = CopyOnWriteGroups()
        self._pods: CopyOnWriteGroups[str, str, Pod] = CopyOnWriteGroups()
        self._pending: CopyOnWriteGroups[str, Pod, None] = CopyOnWriteGroups()
        self._faulty: CopyOnWriteGroups[str, Pod, None] = CopyOnWriteGroups()
        self._terminating: CopyOnWriteGroups[str, Pod, None] = CopyOnWriteGroups()
        self._by_node: CopyOnWriteGroups[str, Pod, None] = CopyOnWriteGroups()
        self._members: CopyOnWriteGroups[Shape, Pod, None] = CopyOnWriteGroups()
        self._tagged: CopyOnWriteGroups[Tag, Shape, None] = CopyOnWriteGroups()
        self._events: CopyOnWriteGroups[InvolvedObject, tuple[str, ...], Event] = CopyOnWriteGroups()
        self._disruptions: CopyOnWriteGroups[str, Key, Disruption] = CopyOnWriteGroups()
        self._pod_usage: CopyOnWriteGroups[str, str, tuple[ContainerUsage, ...]] = CopyOnWriteGroups()
        self._past_use = PastUse()
        self._totals_by_node: dict[str, Totals] = {}
        self._to_total: set[str] = set()  # nodes; most changes of a pod leave its node's totals as they were
        self._shed_at = MOST_EVENT_SUBJECTS if clock else math.inf
        self._started: dict[str, None] = {}
        self._skipped: dict[InvolvedObject, Skipped] = {}
        self._availabilities: dict[AnyKind, Availability] = {}
        self._stale_since: datetime | None = None
        self._derived: dict[Hashable, Any] = {}
        self._snapshot: Snapshot | None = None

    def put(self, kind: AnyKind, item: Item) -> None:
        """Add or replace an object. One that equals the last leaves the published Snapshot standing."""
        if isinstance(item, Skipped):  # its last readable form, if any, stays
            key = (kind, *key_of(item))
            if self._skipped.get(key) != item:
                self._skipped[key] = item
                self._snapshot = None
            return
        if self._skipped and (key := (kind, *key_of(item))) in self._skipped:
            del self._skipped[key]
            self._snapshot = None
        if isinstance(item, Pod):
            self._put_pod(item)
        elif isinstance(item, Event):
            self._put_event(item)
        elif isinstance(item, PodMetrics):
            pod = self._pods.get(item.namespace, item.name)  # whose name is in memory already
            self._pod_usage.put(item.namespace, pod.name if pod else item.name, item.uses)
            self._snapshot = None
        else:
            self._put_object(kind, item)

    def has_newer(self, kind: AnyKind, item: Item) -> bool:
        """Whether a later state of this object is held: by their resource versions, or else by when they were made."""
        if isinstance(item, Pod) and (pod := self._pods.get(item.namespace, item.name)):
            versions, made = (pod.version, item.version), (pod.created, item.created)
        elif isinstance(item, Object) and (held := self._objects.get(kind, key_of(item))):
            versions = held.metadata.version, item.metadata.version
            made = held.metadata.creation_timestamp, item.metadata.creation_timestamp
        else:
            return False
        if all(versions):
            return versions[0] > versions[1]
        return made[0] is not None and made[1] is not None and made[0] > made[1]

    def delete(self, kind: AnyKind, item: Item) -> None:
        if isinstance(item, Event):
            self._drop_event(item)
            return
        if isinstance(item, Pod):  # its last state may be the only one that shows how it ended
            self._put_pod(item)
        self._drop(kind, key_of(item))

    def holds(self, item: Item) -> bool:
        """False for an event that was not worth keeping, as most are not."""
        return not isinstance(item, Event) or self._events.get(item.involved, item.slot) == item

    def keep_only(self, kind: AnyKind, namespace: str, keys: set[Key]) -> None:
        """End a complete listing of a kind (in one namespace, or all): whatever it lacked is gone."""
        if kind is kinds.EVENT:
            events = [event for slots in self._events.live.values() for event in slots.values()]
            for event in events:
                if namespace in ("", event.involved[1]) and key_of(event) not in keys:
                    self._drop_event(event)
        for key in [key for key in self._keys(kind, namespace) if key not in keys]:
            self._drop(kind, key)

    def keep_usage_of(self, namespaces: Container[str]) -> None:
        for namespace in [name for name in self._pod_usage.live if name not in namespaces]:
            self._pod_usage.drop_group(namespace)
            self._snapshot = None

    def set_past_use(self, past_use: PastUse) -> None:
        if self._past_use != past_use:
            self._past_use = past_use
            self._snapshot = None

    def set_availability(self, kind: AnyKind, availability: Availability) -> None:
        if self._availabilities.get(kind) != availability:
            self._availabilities[kind] = availability
            self._snapshot = None

    def note_lone_namespace(self) -> None:
        """A real cluster has pods in kube-system too, so a dump with just one namespace's was likely made with -n."""
        namespaces = list(self._pods.live)
        is_lone = len(namespaces) == 1 and kinds.NODE in self._objects.live
        self._lone_namespace = namespaces[0] if is_lone else ""
        self._snapshot = None

    def set_gaps(self, gaps: Gaps) -> None:
        self._gaps = gaps
        self._snapshot = None

    def set_stale_since(self, moment: datetime | None) -> None:
        if self._stale_since != moment:
            self._stale_since = moment
            self._snapshot = None

    def remember(self, new: Disruption) -> None:
        """Record a disruption. The pod and its event each tell a part, in either order."""
        old = self._disruptions.get(new.namespace, new.key)
        if old:
            new = replace(
                old,
                node=old.node or new.node,
                owner=old.owner or new.owner,
                preemptor=old.preemptor or new.preemptor,
                labels=new.labels if old.labels is None else old.labels,
            )
        if new != old:
            self._disruptions.put(new.namespace, new.key, new)
            known = self._disruptions.live[new.namespace]
            if len(known) > MOST_DISRUPTIONS_PER_NAMESPACE:
                self._disruptions.drop(new.namespace, next(iter(known)))
            self._snapshot = None

    def remember_node(self, gone: GoneNode) -> None:
        self._gone_nodes = {name: other for name, other in self._gone_nodes.items() if name != gone.name}
        self._gone_nodes[gone.name] = gone
        if len(self._gone_nodes) > MOST_GONE_NODES:
            del self._gone_nodes[next(iter(self._gone_nodes))]
        self._snapshot = None

    def forget(self, before: datetime) -> None:
        """Drops the disruptions from before then, and the nodes that had long been gone by then."""
        kept = {name: gone for name, gone in self._gone_nodes.items() if gone.at >= before - REMEMBERED_FOR}
        if len(kept) < len(self._gone_nodes):
            self._gone_nodes = kept
            self._snapshot = None
        disruptions = [disruption for known in self._disruptions.live.values() for disruption in known.values()]
        for disruption in disruptions:
            if disruption.at < before:
                self._disruptions.drop(disruption.namespace, disruption.key)
                self._snapshot = None

    def publish(self) -> Snapshot:
        if self._snapshot is None:
            self._snapshot = Snapshot(
                totals=self._totals(),
                objects=self._objects.publish(),
                pods=self._pods.publish(),
                pending=self._pending.publish(),
                faulty=self._faulty.publish(),
                terminating=self._terminating.publish(),
                by_node=self._by_node.publish(),
                members=self._members.publish(),
                tagged=self._tagged.publish(),
                events=self._events.publish(),
                disruptions=self._disruptions.publish(),
                gone_nodes=self._gone_nodes,
                pod_usage=self._pod_usage.publish(),
                past_use=self._past_use,
                started=self._started.copy(),
                skipped=tuple(self._skipped.values()),
                availabilities=dict(self._availabilities),
                stale_since=self._stale_since,
                only_namespaces=self._only_namespaces,
                team_requirements=self._team_requirements,
                lone_namespace=self._lone_namespace,
                gaps=self._gaps,
                derived=self._derived,
            )
        return self._snapshot

    def _totals(self) -> dict[str, Totals]:
        if self._availabilities.get(kinds.POD) == Availability.LOADING:
            return {}  # else every probe of readiness would add up half-read nodes again
        self._totals_by_node = dict(self._totals_by_node)
        for node in self._to_total:
            self._totals_by_node.pop(node, None)
            if pods := self._by_node.live.get(node):
                self._totals_by_node[node] = Totals.of(pods)
        self._to_total.clear()
        return self._totals_by_node

    def _keys(self, kind: AnyKind, namespace: str) -> Iterator[Key]:
        """Of the objects of a kind that are held, malformed ones included, in one namespace or in all."""
        skipped = [key_of(item) for (its_kind, _, _), item in self._skipped.items() if its_kind is kind]
        for key in (*skipped, *self._objects.live.get(kind, ())):
            if namespace in ("", key[0]):
                yield key
        if kind not in (kinds.POD, kinds.POD_METRICS):
            return
        by_namespace = self._pods.live if kind is kinds.POD else self._pod_usage.live
        for its_namespace, names in by_namespace.items():
            if namespace in ("", its_namespace):
                yield from ((its_namespace, name) for name in names)

    def _drop(self, kind: AnyKind, key: Key) -> None:
        self._skipped.pop((kind, *key), None)
        if self._clock and isinstance(node := self._objects.get(kind, key), Node):
            self.remember_node(GoneNode.of(node, self._clock()))
        self._objects.drop(kind, key)
        pod = self._pods.get(*key) if kind is kinds.POD else None
        if not (pod and pod.was_refused):  # its controller deletes it at once, and its event is then all that tells
            self._events.drop_group((kind, *key))
        if kind in (kinds.POD, kinds.POD_METRICS):
            self._pod_usage.drop(*key)
        if pod:
            self._pods.drop(*key)
            self._unindex(pod)
            self._to_total.add(pod.node)
        self._snapshot = None

    def _put_object(self, kind: AnyKind, item: Object) -> None:
        old = self._objects.get(kind, key_of(item))
        if self._clock and isinstance(item, Controller) and isinstance(old, Controller):
            item.note_rescale(old, self._clock)
        if old != item:
            self._objects.put(kind, key_of(item), item)
            self._snapshot = None

    def _put_pod(self, pod: Pod) -> None:
        shape = pod.shape
        old = self._pods.get(shape.namespace, pod.name)
        if old is not None:
            if astuple(old) == astuple(pod):
                return
            self._unindex(old)
            self._note_progress(old, pod)
        self._note_totals_changed(old, pod)
        self._pods.put(shape.namespace, pod.name, pod)
        if shape not in self._members.live:
            for tag in shape.tags():
                self._tagged.put(tag, shape, None)
        self._members.put(shape, pod, None)
        if pod.holds_room:
            self._by_node.put(pod.node, pod, None)
        if pod.status is not None:
            self._note_disruption(pod)
        if pod.deleted:
            self._terminating.put(shape.namespace, pod, None)
        if pod.pending:
            self._pending.put(shape.namespace, pod, None)
        elif pod.is_unready or pod.was_refused:
            self._faulty.put(shape.namespace, pod, None)
        self._snapshot = None

    def _note_totals_changed(self, old: Pod | None, pod: Pod) -> None:
        if old is None:
            self._to_total.add(pod.node)
        elif (old.node, old.holds_room, old.shape.needs) != (pod.node, pod.holds_room, pod.shape.needs):
            self._to_total |= {old.node, pod.node}

    def _unindex(self, pod: Pod) -> None:
        self._pending.drop(pod.namespace, pod)
        self._faulty.drop(pod.namespace, pod)
        self._terminating.drop(pod.namespace, pod)
        self._by_node.drop(pod.node, pod)
        self._members.drop(pod.shape, pod)
        if pod.shape not in self._members.live:
            for tag in pod.shape.tags():
                self._tagged.drop(tag, pod.shape)

    def _note_progress(self, old: Pod, pod: Pod) -> None:
        has_started = old.pending and pod.has_run
        if has_started or (_has_telling_events(old) and not _has_telling_events(pod)):
            self._events.drop_group((kinds.POD, pod.namespace, pod.name))
        if has_started:
            self._started[pod.uid] = None
            if len(self._started) > MOST_STARTED:
                self._started = dict.fromkeys(islice(self._started, MOST_STARTED // 4, None))

    def _note_disruption(self, pod: Pod) -> None:
        mark = pod.condition("DisruptionTarget")
        if mark and mark.status == "True" and (at := mark.last_transition_time or pod.created):
            reason = PREEMPTED if mark.reason == "PreemptionByKubeScheduler" else mark.reason
            disruption = Disruption(
                namespace=pod.namespace,
                name=pod.name,
                uid=pod.uid,
                reason=reason,
                at=at,
                node=pod.node,
                owner=pod.shape.owner,
                labels=pod.shape.labels,
            )
            self.remember(disruption)

    def _put_event(self, event: Event) -> None:
        kind, namespace, name = event.involved
        if kind is kinds.POD:
            if event.reason == "Preempted":
                self.remember(preemption(event))
                return
            pod = self._pods.get(namespace, name)
            is_telling = pod is None or pod.pending or (event.warning and _has_telling_events(pod))
            if pod and not is_telling and event.uid in ("", pod.uid):
                return
        slot = event.slot
        old = self._events.get(event.involved, slot)
        if old and (old == event or old.last > event.last):
            return
        self._events.put(event.involved, slot, event)
        slots = self._events.live[event.involved]
        if len(slots) > MOST_EVENTS_PER_SUBJECT:
            self._events.drop(event.involved, min(slots, key=lambda slot: slots[slot].last))
        if len(self._events.live) > self._shed_at:
            self._shed_events()
        self._snapshot = None

    def _drop_event(self, event: Event) -> None:
        slot = event.slot
        old = self._events.get(event.involved, slot)
        if old and old.name == event.name:
            self._events.drop(event.involved, slot)
            self._snapshot = None

    def _has(self, involved: InvolvedObject) -> bool:
        kind, namespace, name = involved
        if kind.optional:  # it may still be loading
            return True
        if kind is not kinds.POD:
            return self._objects.get(kind, (namespace, name)) is not None
        pod = self._pods.get(namespace, name)
        return pod is not None and (pod.pending or pod.is_unready)

    def _shed_events(self) -> None:
        """Drop the events of objects that are gone or ready. Those of a stuck object are never shed."""
        for involved in [involved for involved in self._events.live if not self._has(involved)]:
            self._events.drop_group(involved)
        self._shed_at = len(self._events.live) + MOST_EVENT_SUBJECTS

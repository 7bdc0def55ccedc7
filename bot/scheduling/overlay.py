"""The cluster as it would be after some changes: a layer over another SchedulerState, which it never alters."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from bot.model.csi import VolumeAttachment
from bot.model.nodes import NodeSpec
from bot.model.pods import Pod, ResolvedTerm, Shape, Tag
from bot.model.snapshot import Snapshot
from bot.model.storage import FreeVolumes
from bot.model.taints import CORDON, Taint
from bot.scheduling.census import Census, PodQuery
from bot.scheduling.devices.allocations import Allocations
from bot.scheduling.node_sets import NodeSet, SlicedAmounts, SortedAmounts, positions, union
from bot.scheduling.node_template import NodeTemplate
from bot.scheduling.state import Placed, SchedulerState, volume_handles

# Up to this many changes, it is quicker to judge each changed node again than to index all nodes anew.
_FEW_CHANGES = 2000
_FEW_UNREAD = 8
_FEW_CORRECTIONS = 100  # to a census of the base; with more, it is quicker to count afresh
_CHEAPER_THAN_COUNTING = 4  # reading a line of the log is so many times cheaper than counting a pod
_CHEAPER_THAN_SLICING = 10  # and than putting a node into SlicedAmounts

_T = TypeVar("_T")


class _NodeChange(NamedTuple):
    """A line of the log: a pod that came to a node or left it, or with no pod, a node that was added."""

    at: int
    pod: Pod | None = None
    came: bool = True


class Overlay(SchedulerState):
    """Every answer is remembered with the length of the log at that time, and catches up when it is next asked for.

    Whatever is shared with the base or with forks is replaced, never changed in place.
    """

    def __init__(self, base: SchedulerState, snapshot: Snapshot | None = None) -> None:
        """`snapshot` stands in for the base's. It may have more claims, but the same pods and nodes."""
        self.base = base
        self.snapshot = snapshot or base.snapshot
        self.nodes = base.nodes
        self.all_nodes = base.all_nodes
        self.cordoned = base.cordoned
        self.down = base.down
        self.control_plane = base.control_plane
        self.taints = base.taints
        self.nominated_pods = base.nominated_pods
        self.added_nodes: dict[int, NodeTemplate] = {}  # by position
        self.removed_nodes: NodeSet = 0
        self._added_like: Mapping[NodeTemplate, NodeSet] = {}
        self._log: list[_NodeChange] = []
        self._changed: NodeSet = 0
        self._bound: dict[Pod, int] = {}
        self._bound_on: dict[int, tuple[Pod, ...]] = {}
        self._removed: dict[Pod, None] = {}  # of the base's pods
        self._free: dict[int, Mapping[str, int]] = {}  # by position, of the resources that have changed there
        self._domains: dict[str, Mapping[str, NodeSet]] = {}
        self._having: dict[str, NodeSet] = {}
        self._relabelled: frozenset[str] = frozenset()  # keys of which the base's answers no longer hold
        self._node_sets: dict[Hashable, tuple[NodeSet, int]] = {}
        self._censuses: dict[tuple[PodQuery, str], tuple[Census, int]] = {}
        self._lines_to_read = 0  # so far, for `short_of`. Each new amount takes the whole log, until room is sliced
        self._sliced_room: dict[str, tuple[SlicedAmounts, int]] = {}
        self._sorted_room: dict[str, tuple[SortedAmounts, int]] = {}
        self._scores: dict[int, int] = {}  # of the nodes that changed
        self._by_score: list[NodeSet] = []
        self._scored_to = 0
        self._allocations: Allocations | None = None
        self._allocated_to = 0
        # These only grow, and forks share them. A pod that another fork bound is not in `_bound`, so it is passed over.
        self._ever_bound: dict[Shape, dict[Pod, None]] = {}
        self._tagged: dict[Tag, list[Shape]] = {}
        self._terms: dict[Tag, dict[ResolvedTerm, None]] = {}

    def fork(self) -> "Overlay":
        other = copy(self)
        other.added_nodes = dict(self.added_nodes)
        other._log = list(self._log)
        other._bound = dict(self._bound)
        other._bound_on = dict(self._bound_on)
        other._removed = dict(self._removed)
        other._free = dict(self._free)
        other._node_sets = dict(self._node_sets)
        other._domains = dict(self._domains)
        other._having = dict(self._having)
        other._censuses = {key: (census.copy(), read) for key, (census, read) in self._censuses.items()}
        other._lines_to_read = 0
        other._sliced_room = {}
        other._sorted_room = dict(self._sorted_room)
        other._scores = dict(self._scores)
        other._by_score = list(self._by_score)
        other._allocations = self._allocations and self._allocations.fork(other)
        return other

    def where(self, pod: Pod) -> int | None:
        if pod in self._bound:
            return self._bound[pod]
        if pod in self._removed:
            return None
        at = self.base.where(pod)
        return None if at is None or self.removed_nodes >> at & 1 else at

    def bind(self, pod: Pod, at: int) -> None:
        self._drop_nomination(pod)
        self._bound[pod] = at
        self._bound_on[at] = (*self._bound_on.get(at, ()), pod)
        self._file(pod)
        self._record(_NodeChange(at, pod))

    def remove(self, pod: Pod) -> None:
        self._drop_nomination(pod)
        at = self.where(pod)
        if at is None:
            return
        if pod in self._bound:
            del self._bound[pod]
            self._bound_on[at] = tuple(other for other in self._bound_on[at] if other is not pod)
        else:
            self._removed[pod] = None
        self._record(_NodeChange(at, pod, came=False))

    def without(self, pods: Iterable[Pod]) -> "Overlay":
        other = self.fork()
        for pod in pods:
            other.remove(pod)
        return other

    def uncordon(self, at: int) -> None:
        node = self.nodes[at]
        spec = NodeSpec(taints=tuple(taint for taint in node.spec.taints if taint.key != CORDON))
        self.nodes = [*self.nodes[:at], replace(node, spec=spec), *self.nodes[at + 1 :]]
        self.cordoned &= ~(1 << at)
        taints = dict(self.taints)
        for taint in taints:
            if taint.key == CORDON:
                taints[taint] &= ~(1 << at)
        self.taints = taints

    def relabel(self, values: Mapping[tuple[int, str], str]) -> None:
        """By a node's position and a key."""
        nodes = list(self.nodes)
        for (at, key), value in values.items():
            metadata = replace(nodes[at].metadata, labels=nodes[at].labels | {key: value})
            nodes[at] = replace(nodes[at], metadata=metadata)
        self.nodes = nodes
        self._relabelled |= {key for _, key in values}
        self._censuses = {}
        for key in self._relabelled:
            self._domains[key] = self._with_nodes({}, key, positions(self.all_nodes))
            self._having[key] = union(self._domains[key].values())

    def cordon(self, nodes: NodeSet) -> None:
        self.cordoned |= nodes
        self.taints = {**self.taints, Taint(CORDON): self.taints.get(Taint(CORDON), 0) | nodes}

    def remove_nodes(self, nodes: NodeSet) -> None:
        """Their pods go with them. Each keeps its position, so that a new node can still be modelled on it.

        It must come before any other change, and before anything is asked of this state.
        """
        assert not self._log
        self.removed_nodes |= nodes
        self.all_nodes &= ~nodes
        self.cordoned &= ~nodes
        self.down &= ~nodes
        self.control_plane &= ~nodes
        self.taints = self._without_removed(self.taints)
        self.nominated_pods = [(pod, at) for pod, at in self.nominated_pods if not nodes >> at & 1]

    def _without_removed(self, node_sets: Mapping[_T, NodeSet]) -> dict[_T, NodeSet]:
        kept = ~self.removed_nodes
        return {key: left for key, nodes in node_sets.items() if (left := nodes & kept)}

    def add_nodes(self, template: NodeTemplate, count: int) -> NodeSet:
        """Each has a name of its own, and the daemon pods that it would be given. They take the next positions."""
        new = range(len(self.nodes), len(self.nodes) + count)
        added = union(1 << at for at in new)
        self.nodes = [*self.nodes, *(template.node(f"new node {at}") for at in new)]
        self.all_nodes |= added
        self._added_like = {**self._added_like, template: self._added_like.get(template, 0) | added}
        taints = dict(self.taints)
        for taint in self.nodes[-1].spec.taints:
            if taint.repels:
                taints[taint] = taints.get(taint, 0) | added
        self.taints = taints
        self._domains = {key: self._with_nodes(domains, key, new) for key, domains in self._domains.items()}
        self._having = {key: nodes | self._labelled(key, new) for key, nodes in self._having.items()}
        for at in new:
            self.added_nodes[at] = template
            self._record(_NodeChange(at))
            for pod in template.daemon_pods:
                self.bind(Pod(pod.name, pod.shape), at)
        return added

    def _with_nodes(self, domains: Mapping[str, NodeSet], key: str, added: Iterable[int]) -> dict[str, NodeSet]:
        grown = dict(domains)
        for at in added:
            if (value := self.nodes[at].labels.get(key)) is not None:
                grown[value] = grown.get(value, 0) | 1 << at
        return grown

    def _labelled(self, key: str, added: Iterable[int]) -> NodeSet:
        return union(1 << at for at in added if key in self.nodes[at].labels)

    def _drop_nomination(self, pod: Pod) -> None:
        if pod.nominated:
            self.nominated_pods = [(other, at) for other, at in self.nominated_pods if other is not pod]

    def _file(self, pod: Pod) -> None:
        shape = pod.shape
        if shape not in self._ever_bound:
            self._ever_bound[shape] = {}
            terms = dict.fromkeys(shape.anti_affinity_terms())
            for tag in shape.tags():
                self._tagged.setdefault(tag, []).append(shape)
                if tag[0] == "avoids":
                    self._terms.setdefault(tag, {}).update(terms)
        self._ever_bound[shape][pod] = None

    def _record(self, entry: _NodeChange) -> None:
        self._log.append(entry)
        self._changed |= 1 << entry.at
        if entry.pod:
            free = dict(self._free.get(entry.at, {}))
            for resource, amount in entry.pod.requests.items():
                before = free[resource] if resource in free else self.free(entry.at, resource)
                free[resource] = before - amount if entry.came else before + amount
            self._free[entry.at] = free

    def _nodes_where(self, key: Hashable, in_base: Callable[[], NodeSet], holds: Callable[[int], bool]) -> NodeSet:
        """As in the base, but with each node that has changed judged again."""
        nodes, read = self._node_sets.get(key) or (in_base() & self.all_nodes, 0)
        if read and read == len(self._log):
            return nodes
        for at in {entry.at for entry in self._log[read:]}:
            if holds(at):
                nodes |= 1 << at
            else:
                nodes &= ~(1 << at)
        self._node_sets[key] = nodes, len(self._log)
        return nodes

    @cached_property
    def lowest_priority(self) -> int:
        return self.base.lowest_priority

    @cached_property
    def free_volumes(self) -> FreeVolumes:
        return self.base.free_volumes

    @property
    def allocations(self) -> Allocations:
        if self._allocations is None:
            self._allocations = self.base.allocations.fork(self)
            for at in positions(self.removed_nodes):
                for gone in self.base.pods_on(at):
                    self._allocations.release(gone)
        for at, pod, came in self._log[self._allocated_to :]:
            if pod is None:
                self._allocations.add_node(at, like=self.added_nodes[at].at)
            elif came:
                self._allocations.reserve(pod, at)
            else:
                self._allocations.release(pod)
        self._allocated_to = len(self._log)
        return self._allocations

    def position(self, name: str) -> int | None:
        at = self.base.position(name)
        return None if at is None or self.removed_nodes >> at & 1 else at

    def domains(self, key: str) -> Mapping[str, NodeSet]:
        if not self.added_nodes and not self.removed_nodes and key not in self._relabelled:
            return self.base.domains(key)
        if key not in self._domains:
            domains = self._without_removed(self.base.domains(key)) if self.removed_nodes else self.base.domains(key)
            self._domains[key] = self._with_nodes(domains, key, self.added_nodes)
        return self._domains[key]

    def having(self, key: str) -> NodeSet:
        if key not in self._having:
            self._having[key] = self.base.having(key) & self.all_nodes | self._labelled(key, self.added_nodes)
        return self._having[key]

    def free(self, at: int, resource: str) -> int:
        changed = self._free.get(at)
        if changed and resource in changed:
            return changed[resource]
        if at in self.added_nodes:
            return self.nodes[at].allocatable.get(resource, 0)
        return self.base.free(at, resource)

    def short_of(self, resource: str, amount: int) -> NodeSet:
        key = "short", resource, amount
        _, read = self._node_sets.get(key, (0, 0))
        unread = len(self._log) - read
        if amount and unread > _FEW_UNREAD:
            self._lines_to_read += unread
            if self._lines_to_read > _CHEAPER_THAN_SLICING * len(self.nodes):
                self._node_sets[key] = self._sliced(resource).below(amount), len(self._log)
        in_base = partial(self.base.short_of, resource, amount)
        return self._nodes_where(key, in_base, lambda at: self.free(at, resource) < amount)

    def _sliced(self, resource: str) -> SlicedAmounts:
        if resource in self._sliced_room:
            room, read = self._sliced_room[resource]
            changed: Iterable[int] = {entry.at for entry in self._log[read:]}
        else:
            room, changed = SlicedAmounts(), positions(self.all_nodes)
        for at in changed:
            room.set(at, self.free(at, resource))
        self._sliced_room[resource] = room, len(self._log)
        return room

    def smaller_than(self, resource: str, amount: int) -> NodeSet:
        nodes = self.base.smaller_than(resource, amount) & self.all_nodes
        for template, added in self._added_like.items():
            if template.model.allocatable.get(resource, 0) < amount:
                nodes |= added
        return nodes

    def sizes(self, resource: str) -> SortedAmounts:
        if not self.added_nodes:
            return self.base.sizes(resource)
        return SortedAmounts([node.allocatable.get(resource, 0) for node in self.nodes])

    def free_room(self, resource: str) -> SortedAmounts:
        room, read = self._sorted_room.get(resource, (None, 0))
        if room is None or read < len(self._log):
            room = SortedAmounts([self.free(at, resource) for at in range(len(self.nodes))])
            self._sorted_room[resource] = room, len(self._log)
        return room

    def roomiest(self, resource: str, among: NodeSet) -> int:
        if len(self._log) > _FEW_CHANGES:
            return self.free_room(resource).top(among)
        candidates = list(positions(among & self._changed))
        if unchanged := among & ~self._changed:
            candidates.append(self.base.roomiest(resource, unchanged))
        return max(sorted(candidates), key=lambda at: self.free(at, resource))

    def by_score(self) -> Sequence[NodeSet]:
        self._by_score = self._by_score or list(self.base.by_score())
        for at in {entry.at for entry in self._log[self._scored_to :]}:
            if at in self._scores:
                self._by_score[self._scores[at]] ^= 1 << at
            elif at not in self.added_nodes:
                self._by_score[self.base.score(at)] ^= 1 << at
            self._scores[at] = self.score(at)
            self._by_score[self._scores[at]] |= 1 << at
        self._scored_to = len(self._log)
        return self._by_score

    def pods_on(self, at: int) -> Iterable[Pod]:
        bound = self._bound_on.get(at, ())
        if at in self.added_nodes:
            return bound
        if self.removed_nodes >> at & 1:
            return ()
        return [*(pod for pod in self.base.pods_on(at) if pod not in self._removed), *bound]

    def find(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        for pod, at in self.base.find(tags, wanted):
            if pod not in self._removed and not self.removed_nodes >> at & 1:
                yield pod, at
        yield from self._find_bound(tags, wanted)

    def _find_bound(self, tags: Sequence[Tag], wanted: Callable[[Shape], bool]) -> Iterator[Placed]:
        shapes = dict.fromkeys(shape for tag in tags for shape in self._tagged.get(tag, ()))
        for shape in filter(wanted, shapes):
            for pod in self._ever_bound[shape]:
                if pod in self._bound:
                    yield pod, self._bound[pod]

    def census(self, query: PodQuery, key: str, among: NodeSet) -> Census:
        has_same_domains = not self.removed_nodes and key not in self._relabelled
        if not self._log and has_same_domains:
            return self.base.census(query, key, among)
        census, read = self._censuses.get((query, key), (None, 0))
        is_like_base = has_same_domains and len(self._removed) + len(self.added_nodes) <= _FEW_CORRECTIONS
        if census is None and is_like_base:
            census = self._first_census(query, key, among)
        elif census is None or len(self._log) - read > _CHEAPER_THAN_COUNTING * (len(census.pods) + 1):
            census = self.count(query, key, among)
        else:
            self._catch_up(census, query, self._log[read:])
        if census.among != among:
            census.count_among(self, among)
        self._censuses[query, key] = census, len(self._log)
        return census

    def _first_census(self, query: PodQuery, key: str, among: NodeSet) -> Census:
        census = self.base.census(query, key, among & self.base.all_nodes).copy()
        for at in self.added_nodes:
            census.note_new_node(self, at)
        for pod in self._removed:
            census.remove(self, pod)
        for pod, at in self._find_bound(query.tags(self.snapshot), partial(query.matches, self.snapshot)):
            census.add(self, pod, at)
        return census

    def _catch_up(self, census: Census, query: PodQuery, entries: Sequence[_NodeChange]) -> None:
        for at, pod, came in entries:
            if pod is None:
                census.note_new_node(self, at)
            elif not came:
                census.remove(self, pod)
            elif query.matches(self.snapshot, pod.shape):
                census.add(self, pod, at)

    def anti_affinity_terms(self, tag: Tag) -> Iterable[ResolvedTerm]:
        if tag not in self._terms:
            return self.base.anti_affinity_terms(tag)
        return dict.fromkeys(self.base.anti_affinity_terms(tag)) | self._terms[tag]

    def attach_limit(self, at: int, driver: str) -> int | None:
        return self.base.attach_limit(self.added_nodes[at].at if at in self.added_nodes else at, driver)

    def with_driver(self, name: str) -> NodeSet:
        nodes = self.base.with_driver(name)
        return nodes | union(added for template, added in self._added_like.items() if nodes >> template.at & 1)

    def with_storage_for(self, storage_class: str, size: int) -> NodeSet:
        """A new node is taken to bring room of its own."""
        return self.base.with_storage_for(storage_class, size) | (self.all_nodes & ~self.base.all_nodes)

    def leftover_attachments(self, at: int, driver: str) -> Mapping[str, VolumeAttachment]:
        return {} if at in self.added_nodes else self.base.leftover_attachments(at, driver)

    def near_attach_limit(self, driver: str, more: int) -> NodeSet:
        in_base = partial(self.base.near_attach_limit, driver, more)
        return self._nodes_where(("attach", driver, more), in_base, lambda at: self.lacks_attach_room(at, driver, more))

    def attached(self, at: int, driver: str) -> frozenset[str]:
        if self._changed >> at & 1:
            return volume_handles(self.snapshot, self.pods_on(at), driver)
        return self.base.attached(at, driver)

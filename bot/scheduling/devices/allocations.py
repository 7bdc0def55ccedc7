"""Who holds which device, and so where a demand can be met. A simulation changes this as pods come and go."""

from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple
from weakref import proxy

from bot.model import kinds
from bot.model.devices import Consumer, Device, DeviceId, PoolId, ResourceClaim, ResourceSlice
from bot.model.pods import Pod
from bot.model.selectors import NodeSelector
from bot.model.snapshot import Snapshot
from bot.model.text import Ref
from bot.scheduling.devices.allocator import AllocatorResult, NodeOutcome, SearchedDevice, allocate
from bot.scheduling.devices.claims import PodClaim, claims_devices, claims_of, resource_claims_of
from bot.scheduling.devices.demand import DeviceDemand, can_be_replayed
from bot.scheduling.devices.inventory import DeviceNodes, Inventory, Reach
from bot.scheduling.devices.selectors import Selection, verdicts
from bot.scheduling.node_sets import NodeSet, first, union

Published = tuple[ResourceSlice, Device]


class AllocatedClaim(NamedTuple):
    devices: tuple[DeviceId, ...]
    users: tuple[Pod | Consumer, ...]  # a Consumer is not a pod in view, so it never leaves
    node_selectors: tuple[NodeSelector | None, ...] = ()
    at: int | None = None  # the node to which a simulation has tied it
    stored_as: Ref | None = None

    def nodes(self, state: DeviceNodes) -> NodeSet:
        """Those on which its pods can run."""
        nodes = state.all_nodes if self.at is None else 1 << self.at
        for selector in self.node_selectors:
            nodes &= state.match_node_selector(selector)
        return nodes


class Prospects(NamedTuple):
    """How a demand fares on every node."""

    nodes: Mapping[NodeOutcome, NodeSet]
    unmodelled: frozenset[str]  # in words, what could change that


class _NodeAllocation(NamedTuple):
    outcome: NodeOutcome
    chosen: Sequence[tuple[int, Published]] = ()  # each device, after the option that it meets
    unmodelled: frozenset[str] = frozenset()


class Allocations:
    """For example, `state.allocations.prospects(demand).nodes` says where a demand is met, and why not elsewhere.

    A fork keeps only what has changed since the Snapshot, and judges again only the nodes that this touches.
    """

    def __init__(self, state: DeviceNodes) -> None:
        # The state owns this, and a cycle would keep old Snapshots alive.
        self._state: DeviceNodes = proxy(state)
        self._origin: Allocations | None = None  # of a fork
        self.inventory = Inventory(state)
        # What has been given up is None.
        self._claims: ChainMap[Hashable, AllocatedClaim | None] = ChainMap()
        self._holders: ChainMap[PoolId, Mapping[str, Hashable]] = ChainMap()  # the claim's key, by device
        self._claims_used: ChainMap[Pod, tuple[Hashable, ...]] = ChainMap()
        self._new_nodes: dict[int, Reach] = {}
        self._touched: list[NodeSet] = []
        self._prospects: dict[DeviceDemand, tuple[Prospects, int]] = {}  # with how much of `_touched` each has seen
        for claim in state.snapshot.list(kinds.RESOURCE_CLAIM):
            if allocated := _as_allocated(claim, state.snapshot):
                self._record((claim.namespace, claim.name), allocated)
        self._touched.clear()
        # Forks share what is recorded so far, and copy only these new layers.
        self._claims, self._holders = self._claims.new_child(), self._holders.new_child()
        self._claims_used = self._claims_used.new_child()

    def fork(self, state: DeviceNodes) -> "Allocations":
        other = copy(self)
        other._state = proxy(state)
        other._origin = self._origin or self
        other._claims, other._holders = self._claims.copy(), self._holders.copy()
        other._claims_used = self._claims_used.copy()
        other._new_nodes = dict(self._new_nodes)
        other._touched = list(self._touched)
        other._prospects = dict(self._prospects)
        return other

    @property
    def are_all_in_view(self) -> bool:
        """If not, a device that looks free may be taken."""
        return (self._origin or self)._sees_every_claim

    @cached_property
    def _sees_every_claim(self) -> bool:
        return sees_every_claim(self._state.snapshot)

    def claim(self, key: Hashable) -> AllocatedClaim | None:
        return self._claims.get(key)

    def holder(self, resource_slice: ResourceSlice, device: Device) -> AllocatedClaim | None:
        key = self._holders.get(resource_slice.pool, {}).get(device.name)
        return None if key is None else self._claims[key]

    def reach_of(self, at: int) -> Reach:
        return self._new_nodes.get(at) or self.inventory.reach_of(at)

    def to_allocate(self, pod: Pod) -> list[tuple[NodeSet, list[PodClaim]]]:
        """The pod's unallocated claims, as far as they can be replayed. They differ by what a node advertises."""
        state, snapshot = self._state, self._state.snapshot
        claims = [claim for claim in claims_of(pod, snapshot) if can_be_replayed(claim, snapshot)]
        parts = [(state.all_nodes, [claim for claim in claims if self.claim(claim.key) is None])]
        for claim in resource_claims_of(pod, snapshot):
            unadvertised = state.smaller_than(claim.source_name, 1)
            halves = []
            for nodes, so_far in parts:
                if served := nodes & unadvertised:
                    halves.append((served, [*so_far, claim]))
                if rest := nodes & ~unadvertised:
                    halves.append((rest, so_far))
            parts = halves
        return [(nodes, its_claims) for nodes, its_claims in parts if its_claims]

    def prospects(self, demand: DeviceDemand) -> Prospects:
        if demand in self._prospects:
            prospects, read = self._prospects[demand]
        elif self._origin is None:
            prospects, read = self._judged(demand, self._state.all_nodes, Prospects({}, frozenset())), 0
        else:
            prospects, read = self._origin.prospects(demand), 0
        if touched := union(self._touched[read:]):
            prospects = self._judged(demand, touched, prospects)
        self._prospects[demand] = prospects, len(self._touched)
        return prospects

    def outcome_on(self, at: int, demand: DeviceDemand) -> NodeOutcome:
        return self._attempt(demand, self.reach_of(at).slices).outcome

    def add_node(self, at: int, like: int) -> None:
        self._new_nodes[at] = self.inventory.reach_of_new_node(at, self.reach_of(like), self._state)
        self._touched.append(1 << at)

    def reserve(self, pod: Pod, at: int) -> None:
        """For a pod that has been given this node."""
        snapshot = self._state.snapshot
        if not claims_devices(pod, snapshot):
            return
        for claim in claims_of(pod, snapshot):
            allocated = self.claim(claim.key)
            if allocated and pod not in allocated.users:
                self._claims[claim.key] = allocated._replace(users=(*allocated.users, pod))
                self._note_use(pod, claim.key)
        for nodes, claims in self.to_allocate(pod):
            if nodes >> at & 1:
                self._allocate(claims, pod, at)

    def release(self, pod: Pod) -> None:
        """A claim gives up its devices once its last pod has gone."""
        for key in self._claims_used.get(pod, ()):
            allocated = self._claims[key]
            if allocated is None:
                continue
            users = tuple(user for user in allocated.users if user is not pod)
            self._claims[key] = allocated._replace(users=users) if users else None
            if not users:
                self._set_holder(allocated, None)

    def _allocate(self, claims: Sequence[PodClaim], pod: Pod, at: int) -> None:
        demand = DeviceDemand.of(claims, self._state.snapshot)
        chosen = self._attempt(demand, self.reach_of(at).slices).chosen
        for position, claim in enumerate(claims if chosen else ()):
            own = [published for option, published in chosen if demand.options[option].claim == position]
            allocated = AllocatedClaim(
                devices=tuple((resource_slice.pool, device.name) for resource_slice, device in own),
                users=(pod,),
                node_selectors=tuple(resource_slice.spec.node_selector for resource_slice, _ in own),
                at=at if any(resource_slice.spec.node_name for resource_slice, _ in own) else None,
            )
            self._record(claim.key, allocated)

    def _record(self, key: Hashable, allocated: AllocatedClaim) -> None:
        self._claims[key] = allocated
        self._set_holder(allocated, key)
        for user in allocated.users:
            if isinstance(user, Pod):
                self._note_use(user, key)

    def _note_use(self, pod: Pod, key: Hashable) -> None:
        self._claims_used[pod] = (*self._claims_used.get(pod, ()), key)

    def _set_holder(self, allocated: AllocatedClaim, key: Hashable | None) -> None:
        for pool, device in allocated.devices:
            self._holders[pool] = {**self._holders.get(pool, {}), device: key}
            self._touched.append(self.inventory.nodes_of_pool.get(pool, 0))
        if allocated.at is not None:
            self._touched.append(1 << allocated.at)
        if self._new_nodes and any(self.inventory.is_networked(pool) for pool, _ in allocated.devices):
            self._touched.append(union(reach.nodes for reach in self._new_nodes.values()))

    def _judged(self, demand: DeviceDemand, nodes: NodeSet, before: Prospects) -> Prospects:
        """As before, but with these nodes judged afresh."""
        by_outcome = {outcome: judged & ~nodes for outcome, judged in before.nodes.items()}
        unmodelled = before.unmodelled
        while nodes:
            reach = self.reach_of(first(nodes))
            attempt = self._attempt(demand, reach.slices)
            by_outcome[attempt.outcome] = by_outcome.get(attempt.outcome, 0) | reach.nodes & nodes
            unmodelled |= attempt.unmodelled
            nodes &= ~reach.nodes
        return Prospects({outcome: judged for outcome, judged in by_outcome.items() if judged}, unmodelled)

    def _attempt(self, demand: DeviceDemand, slices: Sequence[ResourceSlice]) -> _NodeAllocation:
        incomplete = self.inventory.incomplete_pools
        if incomplete and any(resource_slice.pool in incomplete for resource_slice in slices):
            for number, option in enumerate(demand.options):
                if option.wanted is None:
                    return _NodeAllocation(NodeOutcome(AllocatorResult.POOL_INCOMPLETE, number))
        published: list[Published] = []
        candidates = []
        unmodelled: set[str] = set()
        for resource_slice in slices:
            for device, candidate in self._candidates(demand, resource_slice):
                published.append((resource_slice, device))
                candidates.append(candidate)
                if Selection.PASSES in candidate.verdicts:
                    unmodelled.update(self._unmodelled(resource_slice, device))
        outcome, choices = allocate(demand, tuple(candidates))
        if choices and any(candidate.is_free and Selection.ERROR in candidate.verdicts for candidate in candidates):
            unmodelled.add("whether the scheduler gets to a device on which a selector fails with an error")
        return _NodeAllocation(
            outcome, [(option, published[device]) for option, device in choices], frozenset(unmodelled)
        )

    def _unmodelled(self, resource_slice: ResourceSlice, device: Device) -> Iterator[str]:
        if device.taints:
            yield "the taints of devices"
        if device.consumes_counters:
            yield "the counters that partitions of one device share"
        if device.allow_multiple_allocations:
            yield "how much is left of devices that several claims share"
        if device.binding_conditions:
            yield "the binding conditions of devices"
        if resource_slice.spec.per_device_node_selection:
            yield "which nodes reach the devices that select their own"
        if resource_slice.pool in self.inventory.incomplete_pools:
            yield "whether the scheduler uses a pool of devices that lacks some of its ResourceSlices"

    def _candidates(
        self, demand: DeviceDemand, resource_slice: ResourceSlice
    ) -> Iterator[tuple[Device, SearchedDevice]]:
        """Without the devices that are of no class that the demand names."""
        holders = self._holders.get(resource_slice.pool, {})
        by_option = [verdicts(option.selectors, resource_slice) for option in demand.options]
        unwanted = (Selection.OTHER_CLASS,) * len(by_option)
        for device, its_verdicts in zip(resource_slice.spec.devices, zip(*by_option, strict=True), strict=True):
            if its_verdicts != unwanted:
                values = tuple([resource_slice.attribute(device, each.attribute) for each in demand.constraints])
                is_free = holders.get(device.name) is None
                yield device, SearchedDevice(is_free, device.allow_multiple_allocations, its_verdicts, values)


def sees_every_claim(snapshot: Snapshot) -> bool:
    """Not with rights in some namespaces only, nor where a dump has running pods without their claims."""
    if not snapshot.knows(kinds.RESOURCE_CLAIM) or snapshot.only_namespaces:
        return False
    if snapshot.gaps.only_namespaces is not None:
        return False
    if any(skipped.kind == kinds.RESOURCE_CLAIM.name for skipped in snapshot.skipped):
        return False
    with_claims = {claim.namespace for claim in snapshot.list(kinds.RESOURCE_CLAIM)}
    for shape, pods in snapshot.members.items():
        lacks_claims = shape.needs.spec.resource_claims and shape.namespace not in with_claims
        if lacks_claims and any(pod.holds_room for pod in pods):
            return False
    return True


def _as_allocated(claim: ResourceClaim, snapshot: Snapshot) -> AllocatedClaim | None:
    allocation = claim.status.allocation
    if allocation is None:
        return None
    users: list[Pod | Consumer] = []
    for consumer in claim.status.reserved_for:
        pod = snapshot.pod(claim.namespace, consumer.name) if consumer.resource == kinds.POD.plural else None
        users.append(pod or consumer)
    stored_as = Ref(kinds.RESOURCE_CLAIM.name, claim.namespace, claim.name)
    return AllocatedClaim(allocation.taken, tuple(users), (allocation.node_selector,), stored_as=stored_as)

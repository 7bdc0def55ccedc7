"""VolumeBinding: a node must reach each bound volume, and be able to get a volume for each unbound claim."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.nodes import HOSTNAME, RETIRED_LABELS, ZONE
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.selectors import NodeSelector, NodeTerm, Selector, show_selector
from bot.model.snapshot import Snapshot
from bot.model.storage import Claim, PersistentVolume, StorageClass
from bot.model.text import Amount, Code, Fact, Phrase, joined, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight
from bot.scheduling.filters import volume_zone
from bot.scheduling.filters.volume_claims import VOLUME_CAUSES
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.state import SchedulerState


class VolumeLocation(NamedTuple):
    nodes: NodeSet  # those that reach it
    description: Fact
    is_local: bool  # it is on a node that it names


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    if pod.spec.volumes:
        claims = state.snapshot.claims_of(pod)
        yield from _check_bound([claim for claim in claims if claim.bound], state)
        yield from _check_unbound([claim for claim in claims if not claim.spec.volume_name], state)


def _check_bound(claims: Sequence[Claim], state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    locations: dict[str, VolumeLocation] = {}
    for claim in claims:
        if volume := state.snapshot.get(kinds.VOLUME, claim.spec.volume_name):
            nodes = _match_affinity(volume, state) & volume_zone.nodes_in_zone(volume, state)
            locations[claim.name] = _location_of(volume, nodes)
        elif not state.snapshot.knows(kinds.VOLUME):
            text = say("where the volume of {name} is, since volumes are not in view", name=Code(claim.name))
            yield Unchecked(text, VOLUME_CAUSES)
    for name, location in locations.items():
        if out_of_reach := state.all_nodes & ~location.nodes:
            yield VolumeNodeAffinityConflict(out_of_reach, Cause.VOLUME_ZONE, claim=name, locations=locations)


def _match_affinity(volume: PersistentVolume, state: SchedulerState) -> NodeSet:
    nodes = state.match_node_selector(volume.affinity, fields=False)  # the binder sees a node's labels only
    migration = volume.migration
    if migration is None or not migration.zone_key or volume.affinity is None:
        return nodes
    terms = [NodeTerm(_in_driver_s_keys(term, migration.zone_key)) for term in location_terms(volume)]
    translated = state.match_node_selector(NodeSelector(tuple(terms)))
    if not state.snapshot.knows(kinds.CSI_NODE):
        return nodes | translated
    migrated = state.with_driver(migration.plugin)
    return (nodes & ~migrated) | (translated & migrated)


def _in_driver_s_keys(term: Selector, zone_key: str) -> Selector:
    translated = []
    for requirement in term:
        key = RETIRED_LABELS.get(requirement.key, requirement.key)
        translated.append(replace(requirement, key=zone_key if key == ZONE else key))
    return tuple(translated)


def _location_of(volume: PersistentVolume, nodes: NodeSet) -> VolumeLocation:
    terms = location_terms(volume)
    match terms:
        case [[only]] if only.operator == "In" and only.key == HOSTNAME:
            return VolumeLocation(nodes, say("on the node {names}", names=listing(only.values)), is_local=True)
        case [[only]] if only.operator == "In" and only.key.endswith("zone"):
            return VolumeLocation(nodes, say("in zone {names}", names=listing(only.values)), is_local=False)
    return VolumeLocation(nodes, say("on nodes with {terms}", terms=alternatives(terms)), is_local=False)


def zones_of_volumes(pod: Pod, snapshot: Snapshot) -> Iterator[str]:
    for claim in snapshot.claims_of(pod):
        volume = snapshot.get(kinds.VOLUME, claim.spec.volume_name)
        for term in location_terms(volume) if volume else ():
            for requirement in term:
                if requirement.operator == "In" and requirement.key.endswith("zone"):
                    yield from requirement.values


def location_terms(volume: PersistentVolume) -> list[Selector]:
    if volume.affinity and volume.affinity.node_selector_terms:
        return [term.match_expressions for term in volume.affinity.node_selector_terms]
    return [volume_zone.requirements_of(volume)]


def alternatives(selectors: Iterable[Selector]) -> Fact:
    return joined((Code(show_selector(selector)) for selector in selectors), " or ")


def _check_unbound(claims: Sequence[Claim], state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    """Only claims that wait for the pod are judged here. Any other that is unbound has failed the pre-filter."""
    snapshot = state.snapshot
    taken: dict[str, NodeSet] = {}  # by free volume: the nodes on which an earlier claim would have it
    for claim in sorted(claims, key=lambda claim: claim.size):
        name = Code(claim.name)
        storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
        if claim.class_name != "" and not storage_class and not snapshot.knows(kinds.STORAGE_CLASS):
            text = say("the unbound claim {name}, since StorageClasses are not in view", name=name)
            yield Unchecked(text, VOLUME_CAUSES)
        if not storage_class or not storage_class.waits_for_pod:
            continue
        if storage_class.provisions and not publishes_capacity(storage_class, snapshot):
            text = say("whether the storage has room for {name}", name=name)
            yield Unchecked(text, (Cause.PVC,), prevents_verification=False)
        elif not storage_class.provisions and not snapshot.knows(kinds.VOLUME):
            yield Unchecked(say("free volumes for {name}, since volumes are not in view", name=name), VOLUME_CAUSES)
            continue
        if unserved := state.all_nodes & ~_nodes_served(claim, storage_class, state, taken):
            yield NoVolume(unserved, Cause.PVC, claim=claim, storage_class=storage_class)


def publishes_capacity(storage_class: StorageClass, snapshot: Snapshot) -> bool:
    driver = snapshot.get(kinds.CSI_DRIVER, storage_class.provisioner)
    return driver is not None and driver.spec.storage_capacity and snapshot.knows(kinds.STORAGE_CAPACITY)


def _nodes_served(
    claim: Claim, storage_class: StorageClass, state: SchedulerState, taken: dict[str, NodeSet]
) -> NodeSet:
    """Each node takes the smallest free volume that it reaches; failing that, the class must be able to make one."""
    served = nodes_provisioned_for(storage_class, state)
    if claim.size and publishes_capacity(storage_class, state.snapshot):
        served &= state.with_storage_for(storage_class.name, claim.size)
    if selected := claim.metadata.annotations.selected_node:
        return served & state.named(selected)
    with_free_volume = 0
    for volume in state.free_volumes.suiting(claim):
        takers = _match_affinity(volume, state) & ~taken.get(volume.name, 0) & ~with_free_volume
        taken[volume.name] = taken.get(volume.name, 0) | takers
        with_free_volume |= takers
    return served | with_free_volume


def nodes_provisioned_for(storage_class: StorageClass, state: SchedulerState) -> NodeSet:
    if not storage_class.provisions:
        return 0
    if not storage_class.allowed_topologies:
        return state.all_nodes
    nodes = 0
    for term in storage_class.allowed_topologies:
        if term.match_label_expressions:  # an empty term matches no node
            nodes |= state.match_labels(term.match_label_expressions)
    return nodes


@dataclass(eq=False)
class VolumeNodeAffinityConflict(Blocker):
    claim: str
    locations: dict[str, VolumeLocation]  # of all the pod's volumes, by claim

    weight = Weight.OUT_OF_REACH
    unintended_node = True

    @property
    def _location(self) -> VolumeLocation:
        return self.locations[self.claim]

    def _volumes_are_apart(self, state: SchedulerState) -> bool:
        """Whether each volume can be reached, but from no one node."""
        reach_all = state.all_nodes
        for location in self.locations.values():
            reach_all &= location.nodes
        return not reach_all and all(location.nodes for location in self.locations.values())

    def label(self) -> Fact:
        return say("cannot reach {name}, which is {place}", name=Code(self.claim), place=self._location.description)

    def summary(self, context: BlockerContext) -> Phrase:
        if self._volumes_are_apart(context.state):
            places = [
                say("{name} is {place}", name=Code(name), place=location.description)
                for name, location in self.locations.items()
            ]
            words = "The pod's volumes share no zone or node, so no node can mount them all: {places}."
            return say(words, places=listing(places, 4))
        name = Code(self.claim)
        nodes, place, is_local = self._location
        if not nodes:
            clause = "which is gone" if is_local else "where the cluster has no node"
            return say("The volume of {name} is {place}, {clause}.", name=name, place=place, clause=clause)
        pool = context.state.nodes[context.at].pool
        if pool and not nodes & context.state.pool_of(context.at):
            words = "The volume of {name} is {place}, where the pool {pool} has no node."
            return say(words, name=name, place=place, pool=pool.name)
        words = "The volume of {name} is {place}, and the pod's other needs rule out the nodes there ({names})."
        return say(words, name=name, place=place, names=context.state.names(nodes))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        if zones := context.state.domains(ZONE):
            yield say("The cluster has nodes in {zones}.", zones=listing(sorted(zones), 6))

    def severity(self, state: SchedulerState, at: int) -> float:
        return 0 if self._location.nodes else 1  # a volume that no node reaches explains most

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        if not self._volumes_are_apart(context.state):
            words = "bring up a node that reaches the volume, which is {place}"
            yield Proposal(say(words, place=self._location.description), "platform")
        yield Proposal(say("restore {name} from a snapshot, in a place where the pod can run", name=Code(self.claim)))


@dataclass(eq=False)
class NoVolume(Blocker):
    claim: Claim
    storage_class: StorageClass

    weight = Weight.OUT_OF_REACH
    unintended_node = True

    def label(self) -> Fact:
        return say("no volume for {name}", name=Code(self.claim.name))

    def summary(self, context: BlockerContext) -> Phrase:
        name, class_name = Code(self.claim.name), Code(self.storage_class.name)
        if selected := self.claim.metadata.annotations.selected_node:
            words = "The volume of {name} is being made for {node}, where the pod can no longer go."
            return say(words, name=name, node=selected)
        if self.storage_class.provisions:
            places = alternatives(term.match_label_expressions for term in self.storage_class.allowed_topologies)
            words = "The class {kind} makes volumes only at {places}, where no node can run the pod."
            return say(words, kind=class_name, places=places)
        words = "No node that it can use has a free {kind} volume of {size} for the claim {name}."
        return say(words, kind=class_name, size=Amount("storage", self.claim.size), name=name)

    def advice(self, context: BlockerContext) -> Iterator[Proposal]:
        class_name = Code(self.storage_class.name)
        if self.claim.metadata.annotations.selected_node:
            yield Proposal(say("recreate the claim {name}, which holds no data yet", name=Code(self.claim.name)))
        elif self.storage_class.provisions:
            yield Proposal(
                say("add a node where {kind} makes volumes, or use another class", kind=class_name), "platform"
            )
        else:
            yield Proposal(
                say("create a PersistentVolume of the class {kind} on a node with room", kind=class_name), "platform"
            )

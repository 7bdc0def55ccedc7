"""VolumeBinding and VolumeZone: a node must reach each bound volume, and be able to get each unbound one."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Actor
from bot.model.nodes import HOSTNAME, ZONE
from bot.model.pods import Pod
from bot.model.selectors import Requirement, selects, show_selector
from bot.model.storage import Claim, PersistentVolume, StorageClass
from bot.model.text import Amount, Code, Fact, Phrase, joined, listing, say
from bot.scheduling.blocker import Blocker, BlockerContext, Unchecked, Weight
from bot.scheduling.filters.volume_claims import VOLUME_CAUSES
from bot.scheduling.state import NodeSet, SchedulerState, union

_REGION, _BETA = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/"
_ZONE_LABELS = {
    ZONE: ZONE,
    _REGION: _REGION,
    f"{_BETA}zone": ZONE,
    f"{_BETA}region": _REGION,
}  # each with its successor


def check(pod: Pod, state: SchedulerState) -> Iterator[Blocker | Unchecked]:
    snapshot = state.snapshot
    claims = [claim for name in pod.claim_names if (claim := snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace))]
    bound: dict[str, Reach] = {}
    for claim in claims:
        if claim.bound and (volume := snapshot.get(kinds.VOLUME, claim.spec.volume_name)):
            bound[claim.name] = Reach(_reach(volume, state), _place(volume))
        elif claim.bound and not snapshot.knows(kinds.VOLUME):
            yield Unchecked(
                say("where the volume of {name} is, since volumes are not in view", name=Code(claim.name)),
                VOLUME_CAUSES,
            )
    for name, reach in bound.items():
        if nodes := state.all_nodes & ~reach.nodes:
            yield VolumeNodeAffinityConflict(nodes, Cause.VOLUME_ZONE, name, bound)
    taken: dict[str, NodeSet] = {}
    for claim in sorted((each for each in claims if not each.spec.volume_name), key=lambda each: each.size):
        storage_class = snapshot.get(kinds.STORAGE_CLASS, claim.class_name)
        if storage_class and storage_class.waits_for_pod:
            yield from _late_binding(claim, storage_class, state, taken)
        elif claim.class_name != "" and not snapshot.knows(kinds.STORAGE_CLASS):
            yield Unchecked(
                say("the unbound claim {name}, since StorageClasses are not in view", name=Code(claim.name)),
                VOLUME_CAUSES,
            )


@dataclass(frozen=True)
class Reach:
    nodes: NodeSet
    place: Fact


def _reach(volume: PersistentVolume, state: SchedulerState) -> NodeSet:
    nodes = state.match_node_selector(volume.affinity, fields=False)  # the binder sees a node's labels only
    for key, successor in _ZONE_LABELS.items():
        if key in volume.labels:
            values = tuple(volume.labels[key].split("__"))
            in_zone = state.match_requirement(Requirement(key, "In", values)) | state.match_requirement(
                Requirement(successor, "In", values)
            ) & ~state.having(key)
            nodes &= in_zone | ~union(map(state.having, _ZONE_LABELS))  # a node with no zone at all passes
    return nodes


def _place(volume: PersistentVolume) -> Fact:
    terms = [term.match_expressions for term in volume.affinity.node_selector_terms] if volume.affinity else []
    terms = terms or [
        tuple(
            Requirement(key, "In", tuple(volume.labels[key].split("__")))
            for key in _ZONE_LABELS
            if key in volume.labels
        )
    ]
    if len(terms) == 1 and len(terms[0]) == 1 and (only := terms[0][0]).operator == "In":
        if only.key == HOSTNAME:
            return say("on the node {names}", names=listing(only.values))
        if only.key.endswith("zone"):
            return say("in zone {names}", names=listing(only.values))
    return say("on nodes with {terms}", terms=joined((Code(show_selector(term)) for term in terms), " or "))


def _late_binding(
    claim: Claim, storage_class: StorageClass, state: SchedulerState, taken: dict[str, NodeSet]
) -> Iterator[Blocker | Unchecked]:
    """Each node takes the smallest free volume that it reaches; failing that, the class must be able to make one."""
    served = 0
    chosen = claim.metadata.annotations.selected_node
    if not chosen:
        for volume in sorted(
            (each for each in state.snapshot.list(kinds.VOLUME) if suits(each, claim)), key=lambda each: each.size
        ):
            newly = state.match_node_selector(volume.affinity, fields=False) & ~taken.get(volume.name, 0) & ~served
            taken[volume.name] = taken.get(volume.name, 0) | newly
            served |= newly
    if storage_class.provisions:
        allowed = union(
            state.match_labels(term.match_label_expressions)
            for term in storage_class.allowed_topologies
            if term.match_label_expressions
        )
        served |= allowed if storage_class.allowed_topologies else state.all_nodes
        yield Unchecked(
            say("whether the storage has room for {name}", name=Code(claim.name)),
            (Cause.PVC,),
            prevents_verification=False,
        )
    elif not state.snapshot.knows(kinds.VOLUME):
        yield Unchecked(
            say("free volumes for {name}, since volumes are not in view", name=Code(claim.name)), VOLUME_CAUSES
        )
        return
    if chosen:
        served &= state.named(chosen)
    if nodes := state.all_nodes & ~served:
        yield NoVolume(nodes, Cause.PVC, claim, storage_class)


def suits(volume: PersistentVolume, claim: Claim) -> bool:
    spec, holder = volume.spec, volume.spec.claim_ref
    if volume.size < claim.size or spec.volume_mode != claim.spec.volume_mode or volume.metadata.deletion_timestamp:
        return False
    if holder:
        return (holder.namespace, holder.name) == (claim.namespace, claim.name) and holder.uid in (
            "",
            claim.metadata.uid,
        )
    return (
        volume.status.phase in ("Available", "")
        and spec.storage_class_name == (claim.class_name or "")
        and set(claim.spec.access_modes) <= set(spec.access_modes)
        and (claim.spec.selector is None or selects(claim.spec.selector.requirements, volume.labels))
    )


@dataclass(eq=False)
class VolumeNodeAffinityConflict(Blocker):
    claim: str
    volumes: dict[str, Reach]  # all of the pod's, by claim

    weight = Weight.OUT_OF_REACH
    unintended_node = True

    def label(self) -> Fact:
        return say("cannot reach {name}, which is {place}", name=Code(self.claim), place=self.volumes[self.claim].place)

    def _apart(self, state: SchedulerState) -> bool:
        common = state.all_nodes
        for reach in self.volumes.values():
            common &= reach.nodes
        return not common and all(reach.nodes for reach in self.volumes.values())

    def summary(self, context: BlockerContext) -> Phrase:
        state, own = context.state, self.volumes[self.claim]
        if self._apart(state):
            places = (
                say("{name} is {place}", name=Code(name), place=reach.place) for name, reach in self.volumes.items()
            )
            return say(
                "The pod's volumes share no zone or node, so no node can mount them all: {places}.",
                places=listing(places, 4),
            )
        if not own.nodes:
            return say(
                "The volume of {name} is {place}, where the cluster has no node.",
                name=Code(self.claim),
                place=own.place,
            )
        return say(
            "The volume of {name} is {place}, and the pod's other needs rule out the nodes there ({names}).",
            name=Code(self.claim),
            place=own.place,
            names=state.names(own.nodes),
        )

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        if zones := context.state.domains(ZONE):
            yield say("The cluster has nodes in {zones}.", zones=listing(sorted(zones), 6))

    def severity(self, state: SchedulerState, at: int) -> float:
        return not self.volumes[self.claim].nodes

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        if not self._apart(context.state):
            yield (
                say("bring up a node that reaches the volume, which is {place}", place=self.volumes[self.claim].place),
                "platform",
            )
        yield say("restore {name} from a snapshot, in a place where the pod can run", name=Code(self.claim)), "team"


@dataclass(eq=False)
class NoVolume(Blocker):
    claim: Claim
    storage_class: StorageClass

    weight = Weight.OUT_OF_REACH
    unintended_node = True

    def label(self) -> Fact:
        return say("no volume for {name}", name=Code(self.claim.name))

    def summary(self, context: BlockerContext) -> Phrase:
        name, kind = Code(self.claim.name), Code(self.storage_class.name)
        if chosen := self.claim.metadata.annotations.selected_node:
            return say(
                "The volume of {name} is being made for {node}, where the pod can no longer go.", name=name, node=chosen
            )
        if self.storage_class.provisions:
            places = joined(
                (Code(show_selector(term.match_label_expressions)) for term in self.storage_class.allowed_topologies),
                " or ",
            )
            return say(
                "The class {kind} makes volumes only at {places}, where no node can run the pod.",
                kind=kind,
                places=places,
            )
        return say(
            "No node that it can use has a free {kind} volume of {size} for the claim {name}.",
            kind=kind,
            size=Amount("storage", self.claim.size),
            name=name,
        )

    def advice(self, context: BlockerContext) -> Iterator[tuple[Phrase, Actor]]:
        if self.claim.metadata.annotations.selected_node:
            yield say("recreate the claim {name}, which holds no data yet", name=Code(self.claim.name)), "team"
        elif self.storage_class.provisions:
            yield (
                say("add a node where {kind} makes volumes, or use another class", kind=Code(self.storage_class.name)),
                "platform",
            )
        else:
            yield (
                say(
                    "create a PersistentVolume of the class {kind} on a node with room",
                    kind=Code(self.storage_class.name),
                ),
                "platform",
            )

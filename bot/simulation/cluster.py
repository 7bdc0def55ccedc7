"""A cluster in which pods are created, placed and deleted. The real one is never touched."""

from collections.abc import Hashable, Iterable, Sequence

from bot.model import kinds
from bot.model.pods import Pod, Shape
from bot.model.proposals import Change
from bot.model.text import Code, Phrase, say
from bot.scheduling.blocker import Unchecked
from bot.scheduling.changes import ClusterChange, EvictPod, PodGoes
from bot.scheduling.devices.claims import claims_devices
from bot.scheduling.filters.node_resources.fit import room_for
from bot.scheduling.filters.volume_restrictions import is_attached, nodes_holding_claims
from bot.scheduling.node_sets import NodeSet, first, positions
from bot.scheduling.overlay import Overlay
from bot.scheduling.prices import comes_back
from bot.scheduling.replay import Replay
from bot.signals.refusal import AdmissionError
from bot.simulation.preemption import preempt, preempt_placeholders
from bot.simulation.queue import SchedulingQueue
from bot.simulation.quota import QuotaUsage, SetQuota
from bot.simulation.refusals import refusals_of

_SAME_DEVICES = say("That counts on each new node's driver to publish the same devices.")


class Simulation:
    """It plays the API server's admission and the scheduler. For example:

    simulation = Simulation(Overlay(index), QuotaUsage(index.snapshot))
    simulation.apply(AddNodes(template, 2))
    simulation.create(pod)
    started = simulation.schedule()
    """

    def __init__(self, state: Overlay, quota: QuotaUsage, *, is_cautious: bool = False) -> None:
        """A cautious one preempts only placeholders, and never counts on a pod to land by chance beside its disk."""
        self.state = state
        self.quota = quota
        self._is_cautious = is_cautious
        self.pending = SchedulingQueue(state.snapshot)
        self.displaced = SchedulingQueue(state.snapshot)  # what replaces other workloads' pods that had to go
        self._rivals = SchedulingQueue(state.snapshot)
        self._created: set[Pod] = set()
        self._unmounted: dict[Pod, None] = {}  # placed, while another node has one of their volumes
        self._opened: set[int] = set()  # nodes that gained room since the last pass
        self._just_chosen: dict[Hashable, NodeSet] = {}  # by the pods' owner
        self._next_replica: tuple[Shape, NodeSet] | None = None  # nodes that would surely take another like the last
        self._failed: set[Shape] = set()  # they have found no node since the cluster last changed

        self.events = 0  # rises whenever anything happens
        self.replays = 0
        self.preemptions_tried = 0
        self.unchecked: Sequence[Unchecked] = ()  # for the last pod that was tried
        self.has_made_room = False
        self.preempted: list[Pod] = []
        self.rivals_placed: list[Pod] = []
        self.doubts: dict[str, Phrase] = {}  # by subject

    def fork(self) -> "Simulation":
        """With the same placed pods and quota usage, and with no pod waiting."""
        return Simulation(self.state.fork(), self.quota.fork(), is_cautious=self._is_cautious)

    def apply(self, *changes: Change) -> None:
        nodes_before, cordoned_before = len(self.state.nodes), self.state.cordoned
        for change in changes:
            if isinstance(change, SetQuota):
                self.quota.apply(change)
            elif isinstance(change, EvictPod | PodGoes):
                self._displace(change.pod)
            elif isinstance(change, ClusterChange):
                change.edit_cluster(self.state)
            self._note_change()
        self._opened.update(range(nodes_before, len(self.state.nodes)))
        self._opened.update(positions(cordoned_before & ~self.state.cordoned))

    def add_rivals(self, pods: Iterable[Pod]) -> None:
        """Other workloads' Pending pods. They are given the first try at any room that appears."""
        for pod in pods:
            self._rivals.add(pod)

    def adopt(self, pod: Pod) -> bool:
        """Follow a pod that exists already. Returns whether it has started, or can."""
        if self.state.where(pod) is None:
            self.pending.add(pod)
            return False
        if pod.node and pod.pending and self._waits_for_volume(pod):
            self._unmounted[pod] = None
            return False
        return True

    def refusal(self, pod: Pod) -> AdmissionError | None:
        """Why no pod like this would be admitted, whatever room its quotas have."""
        snapshot = self.state.snapshot
        new = {claim.name for claim in self.quota.new_claims_of(pod)}
        claims = [claim for claim in snapshot.claims_of(pod) if claim.name in new]  # as a fix may have made them
        return next(refusals_of(pod.shape, snapshot, claims), None)

    def create(self, pod: Pod) -> AdmissionError | None:
        if refusal := self.quota.refusal(pod):
            return refusal
        self.quota.add(pod)
        self._created.add(pod)
        self.pending.add(pod)
        self.events += 1
        return None

    def delete(self, pod: Pod) -> None:
        self.quota.remove(pod)
        self.pending.discard(pod)
        self._unmounted.pop(pod, None)
        self.unbind(pod)

    def schedule(self) -> list[Pod]:
        """One pass over all that waits. Returns those of the created and adopted pods that start."""
        self.has_made_room |= bool(self._opened)
        self.rivals_placed += self._rivals.take_placed(self._place_rival)
        self._opened.clear()
        started = self.pending.take_placed(self._place)
        self.displaced.take_placed(self._place)
        for pod in [pod for pod in self._unmounted if not self._waits_for_volume(pod)]:
            del self._unmounted[pod]
            started.append(pod)
            self.events += 1
        return started

    def _note_change(self) -> None:
        self._failed.clear()
        self._next_replica = None
        self.events += 1

    def unbind(self, pod: Pod) -> None:
        if (at := self.state.where(pod)) is not None:
            self._opened.add(at)
        self.state.remove(pod)
        self._note_change()

    def _displace(self, pod: Pod) -> None:
        self.unbind(pod)
        if comes_back(pod, self.state.snapshot) and not pod.deleted:
            self.displaced.add(Pod(pod.name, pod.shape))

    def _waits_for_volume(self, pod: Pod) -> bool:
        return any(at != self.state.where(pod) for _, at in nodes_holding_claims(pod, self.state))

    def _place_rival(self, pod: Pod) -> bool:
        """It found no node before, so it is worth a replay only once some node has gained the room for it."""
        for at in self._opened:
            room = room_for(pod, self.state, at)
            if all(room[resource] >= amount for resource, amount in pod.requests.items()):
                return self._place(pod)
        return False

    def _place(self, pod: Pod) -> bool:
        return self.place(pod, may_preempt=pod in self._created)

    def place(self, pod: Pod, *, may_preempt: bool) -> bool:
        """The scheduler's turn for one pod. Returns whether it got a node.

        Where nodes are not in view every pod is taken to get one, so that a rollout goes on to meet its quota.
        """
        if pod.spec.scheduling_gates or pod.shape in self._failed:
            return False
        if not self.state.snapshot.knows(kinds.NODE):
            self.events += 1
            return True
        self.replays += 1
        fits = self._nodes_for(pod, may_preempt=may_preempt)
        if not fits:
            self._failed.add(pod.shape)
            return False
        at = self._choose(pod, fits)
        self.state.bind(pod, at)
        if at in self.state.added_nodes and claims_devices(pod, self.state.snapshot):
            self.doubts["devices"] = _SAME_DEVICES
        self._note_change()
        if still_fits := self._after_binding(pod, at, fits):
            self._next_replica = pod.shape, still_fits
        return True

    def _nodes_for(self, pod: Pod, *, may_preempt: bool) -> NodeSet:
        if self._next_replica and self._next_replica[0] is pod.shape:
            return self._next_replica[1]
        replay = Replay(pod, self.state)
        self.unchecked = replay.unchecked
        if replay.fits:
            return self._beside_its_volumes(pod, replay.fits)
        if not may_preempt or pod.spec.priority <= self.state.lowest_priority:
            return 0
        self.preemptions_tried += 1
        victims = preempt_placeholders(replay) if self._is_cautious else preempt(replay)
        if victims is None:
            return 0
        self.preempted += victims.pods
        for victim in victims.pods:
            if self._is_cautious:  # a placeholder is meant to be left Pending
                self.unbind(victim)
            else:
                self._displace(victim)
        return 1 << victims.at

    def _after_binding(self, pod: Pod, at: int, fits: NodeSet) -> NodeSet:
        """Those of the nodes that fitted a pod which surely fit its next replica, so that this needs no replay."""
        spec, state = pod.spec, self.state
        if spec.volumes or spec.resource_claims or spec.required_affinity or spec.required_spread:
            return 0
        for term in spec.required_anti_affinity:
            if state.domain_of(at, term.topology_key) != 1 << at:
                return 0
        others = fits ^ 1 << at
        if spec.required_anti_affinity or pod.shape.needs.host_ports or state.nominated_pods:
            return others
        for resource, amount in pod.requests.items():
            if state.free(at, resource) < amount:
                return others
        return fits

    def _beside_its_volumes(self, pod: Pod, fits: NodeSet) -> NodeSet:
        """The scheduler would put it on any of these nodes, but it starts only on the one that has its volume."""
        if not pod.spec.volumes:
            return fits
        snapshot = self.state.snapshot
        for name, at in nodes_holding_claims(pod, self.state):
            claim = snapshot.get(kinds.VOLUME_CLAIM, name, pod.namespace)
            if fits >> at & 1 and fits != 1 << at and claim and is_attached(claim, snapshot):
                if self._is_cautious:
                    return 0
                words = "A new pod starts only if it lands on {node}, which has the ReadWriteOnce claim {name}."
                self.doubts[name] = say(words, node=self.state.nodes[at].name, name=Code(name))
            fits &= 1 << at
        return fits

    def _choose(self, pod: Pod, fits: NodeSet) -> int:
        """As the scheduler's default scores do: replicas are spread out, and the emptiest node comes first."""
        owner = pod.namespace, pod.shape.owner
        just_chosen = self._just_chosen.get(owner, 0)
        if fresh := fits ^ (fits & just_chosen):
            fits = fresh
        else:
            just_chosen = 0
        if fits.bit_count() > 1:
            fits = next(filter(None, map(fits.__and__, reversed(self.state.by_score()))))
        at = first(fits)
        self._just_chosen[owner] = just_chosen | 1 << at
        return at

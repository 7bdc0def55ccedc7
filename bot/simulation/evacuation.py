"""Takes the pods off some nodes, at once or as a drain does, and lets their controllers and the scheduler respond."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from bot.model import kinds
from bot.model.controllers import StatefulSet
from bot.model.pods import Pod, Shape
from bot.model.quantity import CPU, MEMORY
from bot.model.selectors import Selector
from bot.model.text import Phrase
from bot.model.workloads import Workload
from bot.scheduling.changes import ClusterChange, Uncordon
from bot.scheduling.evictions import Evictions
from bot.scheduling.node_sets import NodeSet, positions
from bot.scheduling.overlay import Overlay
from bot.scheduling.state import SchedulerState
from bot.signals.refusal import AdmissionError
from bot.simulation.claims import with_claims
from bot.simulation.cluster import Simulation
from bot.simulation.queue import competes_only_for_room
from bot.simulation.quota import QuotaUsage
from bot.simulation.replacements import Replacements
from bot.simulation.starting import Lack, Lacks

MOST_PREEMPTIONS = 500  # each looks at every pod of many nodes


class Outage(NamedTuple):
    nodes: NodeSet
    is_drain: bool = False
    selectors: Sequence[Selector] = ()  # by which they were chosen, and which a new node could match too


class Workloads(Protocol):
    def workload_of(self, pod: Pod) -> Workload: ...

    def pods_of(self, workload: Workload) -> list[Pod]: ...


@dataclass(eq=False)
class Moves:
    """What becomes of one workload."""

    workload: Workload
    ready: int
    is_ordered: bool  # a StatefulSet that makes a pod only once all before it are ready
    unready: dict[int, Pod]  # by ordinal, if it is ordered
    nodes_before: NodeSet = 0  # from which its pods have to go
    nodes_after: NodeSet = 0  # to which they went
    count: int = 0  # of the pods that have to go
    to_evict: list[Pod] = field(default_factory=list)
    waiting: dict[Pod, Pod] = field(default_factory=dict)  # replacements that have no node, with the pod before each
    created: set[Pod] = field(default_factory=set)
    lost: list[Pod] = field(default_factory=list)
    was_down: bool = False
    was_preempted: bool = False
    refusal: AdmissionError | None = None
    lacks: Sequence[Lack] = ()  # what keeps a replacement from starting on any node
    unchecked: list[Phrase] = field(default_factory=list)
    doubts: dict[str, Phrase] = field(default_factory=dict)

    def unready_before(self, pod: Pod) -> Pod | None:
        first = min(self.unready, default=None)
        return self.unready[first] if first is not None and first < _ordinal(pod) else None


MakeRoom = Callable[[Pod, Moves, Simulation], bool]  # it returns whether it added a node


@dataclass(frozen=True)
class _Cordon(ClusterChange):
    at: int

    def edit_cluster(self, state: Overlay) -> None:
        state.cordon(1 << self.at)


class Evacuation:
    """For example:

    evacuation = Evacuation(index, Outage(index.named("w-1")), workloads)
    evacuation.run()
    stuck = [moves.workload for moves in evacuation.moves.values() if moves.waiting]
    """

    def __init__(
        self,
        index: SchedulerState,
        outage: Outage,
        workloads: Workloads,
        *,
        pause: Callable[[], None] = lambda: None,
        in_turn: bool = False,
    ) -> None:
        """`pause` is called between its steps, so that it can give way to other work.

        `in_turn` leaves the nodes of a drain alone, until each is given to `begin_drain`.
        """
        self._pause = pause
        self._workloads = workloads
        self._index = index
        leaving = {pod: at for at in positions(outage.nodes) for pod in index.pods_on(at) if _has_to_move(pod)}
        self._replacements = Replacements(index, list(leaving))
        snapshot, _ = with_claims(index, self._replacements.new_claims())
        state = Overlay(index, snapshot)
        if not outage.is_drain:
            state.remove_nodes(outage.nodes)
        elif not in_turn:
            state.cordon(outage.nodes)
        self.simulation = Simulation(state, QuotaUsage(snapshot))
        self.evictions = Evictions(snapshot) if outage.is_drain else None
        self._with_quota = {quota.namespace for quota in snapshot.list(kinds.RESOURCE_QUOTA)}
        self._lacks = Lacks(snapshot)
        self._make_room: MakeRoom | None = None
        self._preempted: list[Moves] = []
        self._has_left: set[Pod] = set()
        self._originals: dict[Pod, Pod] = {}  # of the replacements that have a node

        self.moves: dict[Workload, Moves] = {}
        self._settled: dict[Workload, Moves] = {}  # of earlier turns
        if not in_turn:
            for pod, at in leaving.items():
                self._mark_for_eviction(pod, at)

    def begin_drain(self, at: int) -> None:
        """Of one node. `moves` then holds only the workloads that have a pod there, or one that still waits."""
        self._settled |= self.moves
        self.moves = {workload: moves for workload, moves in self.moves.items() if moves.waiting}
        self.simulation.apply(_Cordon(at))
        for pod in filter(_has_to_move, self.simulation.state.pods_on(at)):
            self._mark_for_eviction(pod, at)

    def end_drain(self, at: int, rivals: Iterable[Pod]) -> None:
        """The node comes back, and the pods that are Pending already get to it first. What was held stays on it."""
        simulation = self.simulation
        for moves in self.moves.values():
            moves.to_evict = []
        simulation.apply(Uncordon(simulation.state.nodes[at], at))
        for pod in rivals:
            if simulation.state.where(pod) is None and pod not in self._has_left:
                simulation.place(pod, may_preempt=False)
        simulation.doubts.clear()  # they are about other workloads
        self.run()

    def _mark_for_eviction(self, pod: Pod, at: int) -> None:
        moves = self._moves_of(pod)
        moves.to_evict.append(pod)
        moves.nodes_before |= 1 << at
        if pod not in self._originals:
            moves.count += 1

    def run(self, make_room: MakeRoom | None = None) -> None:
        """Until nothing more happens. It can be run again with a way to make room, and goes on from there."""
        self._make_room = make_room
        self._evict(self.moves.values())
        waiting = [moves for moves in self.moves.values() if moves.waiting]
        while self._settle(waiting):  # no room comes free, but a pod that has rules may have waited for another
            waiting = [moves for moves in self.moves.values() if not all(map(competes_only_for_room, moves.waiting))]

    def _settle(self, waiting: list[Moves]) -> bool:
        """Pods that start let their budgets allow more evictions. Returns whether any started."""
        any_started = False
        while waiting:
            waiting.sort(key=_hardest_first if self._make_room else _hardest_last)
            started = [moves for moves in waiting if self._start_waiting(moves)]
            any_started |= bool(started)
            evicted = self._evict(started) or self._evict(self.moves.values())
            waiting = [moves for moves in dict.fromkeys((*evicted, *self._preempted)) if moves.waiting]
            self._preempted.clear()
        return any_started

    def _moves_of(self, pod: Pod) -> Moves:
        workload = self._workloads.workload_of(self._originals.get(pod, pod))
        if workload in self._settled:
            self.moves[workload] = self._settled[workload]
        elif workload not in self.moves:
            self._pause()
            pods = self._workloads.pods_of(workload)
            ready = len([each for each in pods if each.ready and not each.deleted])
            controller = self._index.snapshot.controller(*workload)
            is_ordered = isinstance(controller, StatefulSet) and controller.spec.pod_management_policy != "Parallel"
            unready = {_ordinal(each): each for each in pods if not each.ready} if is_ordered else {}
            self.moves[workload] = Moves(workload, ready, is_ordered=is_ordered, unready=unready)
        return self.moves[workload]

    def _evict(self, among: Iterable[Moves]) -> list[Moves]:
        """As many pods as their budgets allow. Returns the workloads that lost any."""
        evicted = []
        for moves in among:
            held = []
            for pod in moves.to_evict:
                if self.evictions and self.evictions.refusing(pod):
                    held.append(pod)
                else:
                    self._leave(pod, moves)
            if len(held) < len(moves.to_evict):
                evicted.append(moves)
                moves.to_evict = held
        return evicted

    def _leave(self, pod: Pod, moves: Moves) -> None:
        self._pause()
        if self.evictions:  # otherwise it has gone with its node, or been preempted
            self.simulation.unbind(pod)
        if pod.namespace in self._with_quota:
            self.simulation.quota.remove(pod)
        if pod.ready and not pod.deleted:
            self._count_ready(pod.shape, moves, -1)
            moves.was_down |= not moves.ready
        self._has_left.add(pod)
        replacement = pod if pod in self._originals else self._replacements.of(pod)  # the next would be just like it
        if replacement is None:
            moves.lost.append(pod)
            return
        moves.created.discard(replacement)
        moves.waiting[replacement] = self._originals.get(pod, pod)
        if moves.is_ordered:
            moves.unready[_ordinal(pod)] = replacement

    def _count_ready(self, shape: Shape, moves: Moves, change: int) -> None:
        moves.ready += change
        if self.evictions:
            self.evictions.count_healthy(shape, change)

    def _start_waiting(self, moves: Moves) -> bool:
        """Returns whether any pod started."""
        before = len(moves.waiting)
        failed: set[Shape] = set()
        for pod in sorted(moves.waiting, key=_ordinal) if moves.is_ordered else list(moves.waiting):
            if moves.unready_before(pod) or not self._create(pod, moves):
                break
            if moves.lacks or pod.shape in failed or not self._place(pod, moves):
                failed.add(pod.shape)
                continue
            predecessor = self._originals[pod] = moves.waiting.pop(pod)
            if self.evictions:
                self.evictions.cover(pod.shape, like=predecessor.shape)
            if pod.ready:
                self._count_ready(predecessor.shape, moves, 1)
                if moves.is_ordered:
                    del moves.unready[_ordinal(pod)]
        return len(moves.waiting) < before

    def _create(self, pod: Pod, moves: Moves) -> bool:
        if pod in moves.created:
            return True
        is_first = not moves.created  # what holds for it holds for the rest, but for the room in a quota
        moves.refusal = self.simulation.refusal(pod) if is_first else None
        if pod.namespace in self._with_quota and not moves.refusal:
            moves.refusal = self.simulation.quota.refusal(pod)
        if moves.refusal:
            return False
        if pod.namespace in self._with_quota:
            self.simulation.quota.add(pod)
        if is_first and self._lacks.may_know_of(pod.namespace):
            moves.lacks = list(self._lacks.of(pod.spec, self._replacements.sources_of(pod), pod.namespace))
        moves.created.add(pod)
        return True

    def _place(self, pod: Pod, moves: Moves) -> bool:
        self._pause()
        simulation = self.simulation
        while not simulation.place(pod, may_preempt=simulation.preemptions_tried < MOST_PREEMPTIONS):
            if self._make_room is None or not self._make_room(pod, moves, simulation):
                return False
        at = simulation.state.where(pod)
        assert at is not None
        moves.nodes_after |= 1 << at
        if simulation.unchecked and not moves.unchecked:
            moves.unchecked = [item.text for item in simulation.unchecked if item.prevents_verification]
        moves.doubts |= simulation.doubts
        simulation.doubts.clear()
        while simulation.preempted:
            self._note_preempted(simulation.preempted.pop())
        return True

    def _note_preempted(self, victim: Pod) -> None:
        if not _has_to_move(victim):
            return
        moves = self._moves_of(victim)
        moves.was_preempted = True
        if victim in moves.to_evict:
            moves.to_evict.remove(victim)
        moves.nodes_before |= self._index.named(victim.node)
        self._leave(victim, moves)
        self._preempted.append(moves)


def _has_to_move(pod: Pod) -> bool:
    """A terminating pod has its successor already, unless that needs its name."""
    behavior = pod.shape.owner_behavior
    return not behavior.one_pod_per_node and (not pod.deleted or behavior.keeps_pod_names)


def _ordinal(pod: Pod) -> int:
    numbers = [part for part in pod.name.split("-") if part.isdecimal()]
    return int(numbers[-1]) if numbers else 0


def _hardest_last(moves: Moves) -> tuple[int, ...]:
    """By priority, as the scheduler's queue is. Beyond that the order is chance, and here it goes against us."""
    pod = next(iter(moves.waiting))
    return -pod.spec.priority, *_difficulty(pod)


def _hardest_first(moves: Moves) -> tuple[int, ...]:
    """So that the nodes which are added for some pods take others too."""
    pod = next(iter(moves.waiting))
    return -pod.spec.priority, *(-figure for figure in _difficulty(pod))


def _difficulty(pod: Pod) -> tuple[bool, bool, int, int]:
    spec = pod.spec
    selects_nodes = bool(spec.node_selector or spec.node_affinity)
    return bool(spec.volumes), selects_nodes, pod.requests.get(MEMORY, 0), pod.requests.get(CPU, 0)

"""How many pods of a pod set a flavor's nodes hold: now, and once all that can end has left them.

It counts as Kueue does for a topology: by labels, taints and requests, and in one domain of the level that is required.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.kueue import GROUP, PodSet, ResourceFlavor, TopologyRequest
from bot.model.nodes import HOSTNAME
from bot.model.pods import Pod, Totals
from bot.model.quantity import EPHEMERAL, Amounts
from bot.model.requests import pod_requests
from bot.model.selectors import equalities
from bot.model.spec import PodSpec
from bot.model.taints import Taint, tolerated
from bot.model.text import Ref
from bot.model.workloads import workload_of
from bot.scheduling.filters.node_affinity import matching_nodes
from bot.scheduling.node_sets import NodeSet, positions, union
from bot.scheduling.state import SchedulerState
from bot.simulation.admission import admit

_RoomOn = Callable[[int, str], int]  # of a resource, on the node at a position


class Obstacle(Enum):
    OUT_OF_SERVICE = auto()
    TAINT = auto()
    SELECTOR = auto()
    LEVEL = auto()  # nodes lack the label of a level
    PODS = auto()  # other work is on the nodes
    TOO_FEW_NODES = auto()


class Stayers(Enum):
    """Which pods are taken to be on the nodes for good."""

    DAEMONS = auto()
    UNMANAGED_SERVERS = auto()  # too, but none that Kueue might preempt
    SERVERS = auto()


class RoomQuestion(NamedTuple):
    flavor: ResourceFlavor
    pod_set: PodSet
    namespace: str
    wanted: int
    topology: TopologyRequest
    stayers: Stayers


class NoRoom(NamedTuple):
    """A flavor's nodes hold fewer pods than are wanted."""

    question: RoomQuestion
    requests: Amounts  # of one pod
    fit: int
    obstacle: Obstacle  # the one without which the most would fit
    fit_without: int
    nodes: NodeSet  # on which the obstacle is. Failing one, those of the domain that holds the most
    per_node: int = 0  # on the largest of those, if it were empty
    largest: int = 0  # its position
    taints: tuple[Taint, ...] = ()
    pods: tuple[Pod, ...] = ()
    occupants: tuple[Ref, ...] = ()  # their workloads


class FlavorNodes:
    def __init__(self, state: SchedulerState) -> None:
        self.state = state
        self._answers: dict[Hashable, NoRoom | None] = {}

    def of(self, flavor: ResourceFlavor) -> NodeSet:
        return self.state.match_labels(equalities(flavor.spec.node_labels))

    def has_any(self, flavor: ResourceFlavor, resources: Iterable[str]) -> bool:
        """Whether some node has some of each. If not, such nodes may be made only once there are pods for them."""
        return bool(self.of(flavor) & ~union(self.state.smaller_than(resource, 1) for resource in resources))

    def now(self, question: RoomQuestion) -> NoRoom | None:
        return self._once(question, in_the_end=False)

    def in_the_end(self, question: RoomQuestion) -> NoRoom | None:
        return self._once(question, in_the_end=True)

    def _once(self, question: RoomQuestion, *, in_the_end: bool) -> NoRoom | None:
        flavor, pod_set, *rest = question
        key = flavor.name, pod_set.packed_template, *rest, in_the_end
        if key not in self._answers:
            self._answers[key] = _Counting(question, self.of(flavor), self.state, in_the_end=in_the_end).lack()
        return self._answers[key]


class _Counting:
    def __init__(self, question: RoomQuestion, nodes: NodeSet, state: SchedulerState, *, in_the_end: bool) -> None:
        self._question = question
        self._nodes = nodes
        self._state = state
        self._in_the_end = in_the_end
        flavor, spec = question.flavor.spec, question.pod_set.spec
        self._topology = question.topology
        admitted, _ = admit(spec, question.namespace, state.snapshot)
        self._requests = {name: amount for name, amount in pod_requests(admitted).items() if _is_counted(name, state)}
        # For a topology, Kueue goes by the template, and knows nothing of tolerations that admission would add.
        self._spec = spec if flavor.topology_name else admitted
        self._spec = replace(self._spec, tolerations=self._spec.tolerations + flavor.tolerations)
        self._daemons: dict[int, Amounts] = {}
        self._staying: dict[int, Amounts] = {}

    def lack(self) -> NoRoom | None:
        state, question = self._state, self._question
        taints = {taint: nodes & self._nodes for taint, nodes in self._untolerated(self._spec)}
        closed = {
            Obstacle.OUT_OF_SERVICE: state.cordoned | state.down | self._tainted(taints, transient=True),
            Obstacle.TAINT: self._tainted(taints, transient=False),
            Obstacle.SELECTOR: ~matching_nodes(self._spec, state),
            Obstacle.LEVEL: union(~state.having(level) for level in self._topology.levels),
        }
        usable = self._nodes & ~union(closed.values())
        fit, domain = self._most(usable, self._left)
        if fit >= question.wanted:
            return None

        best = NoRoom(question, self._requests, fit, Obstacle.TOO_FEW_NODES, fit, domain or usable or self._nodes)
        for obstacle, nodes in closed.items() if self._in_the_end else ():
            opened = self._nodes & ~union(others for key, others in closed.items() if key is not obstacle)
            more, domain = self._most(opened, self._left)
            if min(more, question.wanted) > best.fit_without:
                best = best._replace(obstacle=obstacle, fit_without=min(more, question.wanted), nodes=domain & nodes)
        more, domain = self._most(usable, self._size)
        if min(more, question.wanted) > best.fit_without:
            pods = [pod for at in positions(domain) for pod in self._taking_room(at)]
            best = best._replace(obstacle=Obstacle.PODS, fit_without=more, nodes=domain, pods=tuple(pods))
            best = best._replace(occupants=tuple(dict.fromkeys(map(self._ref_to_work, pods))))
        lasting = (taint for taint, nodes in taints.items() if nodes & best.nodes and not taint.is_transient)
        sizes = {at: self._fit(at, self._size) for at in positions(best.nodes)}
        largest = max(sizes, key=sizes.__getitem__, default=0)
        return best._replace(per_node=sizes.get(largest, 0), largest=largest, taints=tuple(lasting))

    def _untolerated(self, spec: PodSpec) -> Iterator[tuple[Taint, NodeSet]]:
        """Without a topology, the API server may yet add a toleration for a resource that the pod asks for."""
        for taint, nodes in self._state.taints.items():
            may_be_added = taint.key in self._requests and not self._question.flavor.spec.topology_name
            if not tolerated(taint, spec.tolerations) and not may_be_added:
                yield taint, nodes

    def _tainted(self, taints: dict[Taint, NodeSet], *, transient: bool) -> NodeSet:
        return union(nodes for taint, nodes in taints.items() if taint.is_transient == transient)

    def _most(self, nodes: NodeSet, room: _RoomOn) -> tuple[int, NodeSet]:
        """In the first domain that holds enough, or else in the one that holds the most. With its nodes."""
        topology = self._topology
        domains = self._state.domains(topology.required).values() if topology.required else [nodes]
        if topology.required and not nodes & self._state.having(topology.required):
            domains = [nodes]
        most = 0, 0
        for domain in domains:
            count = self._count(nodes & domain, room)
            if nodes & domain and (count > most[0] or not most[1]):
                most = count, nodes & domain
            if count >= self._question.wanted:
                break
        return most

    def _count(self, nodes: NodeSet, room: _RoomOn) -> int:
        """Only whole slices count, each in one domain of its own level."""
        level, size = self._topology.slice_level or HOSTNAME, max(1, self._topology.slice_size)
        left_over: Counter[str] = Counter()
        count = 0
        for at in positions(nodes):
            domain = self._state.nodes[at].labels.get(level, "")
            slices, left_over[domain] = divmod(left_over[domain] + self._fit(at, room), size)
            count += slices * size
            if count >= self._question.wanted:
                break
        return count

    def _fit(self, at: int, room: _RoomOn) -> int:
        return max(0, min(room(at, resource) // amount for resource, amount in self._requests.items()))

    def _size(self, at: int, resource: str) -> int:
        """With only its daemons."""
        if at not in self._daemons:
            self._daemons[at] = Totals.of(pod for pod in self._state.pods_on(at) if pod.tied_to_node).requests
        return self._state.nodes[at].allocatable.get(resource, 0) - self._daemons[at].get(resource, 0)

    def _left(self, at: int, resource: str) -> int:
        if not self._in_the_end:
            return self._state.free(at, resource)
        if at not in self._staying:
            self._staying[at] = Totals.of(self._in_the_way(at)).requests
        return self._state.nodes[at].allocatable.get(resource, 0) - self._staying[at].get(resource, 0)

    def _taking_room(self, at: int) -> list[Pod]:
        """Those that have some of what the node is short of, the largest first."""
        fit = self._fit(at, self._left)
        if fit == self._fit(at, self._size):
            return []
        short = next(name for name, asked in self._requests.items() if self._left(at, name) < asked * (fit + 1))
        pods = [pod for pod in self._in_the_way(at) if pod.requests.get(short) and not pod.tied_to_node]
        return sorted(pods, key=lambda pod: pod.requests[short], reverse=True)

    def _ref_to_work(self, pod: Pod) -> Ref:
        return Ref("Workload", pod.namespace, (workload_of(self._state.snapshot, pod.shape) or pod).name)

    def _in_the_way(self, at: int) -> Iterator[Pod]:
        return (pod for pod in self._state.pods_on(at) if not self._in_the_end or self._stays(pod))

    def _stays(self, pod: Pod) -> bool:
        if pod.tied_to_node:
            return True
        stayers = self._question.stayers
        may_be_preempted = stayers is Stayers.UNMANAGED_SERVERS and f"{GROUP}/managed" in pod.labels
        if stayers is Stayers.DAEMONS or may_be_preempted or pod.deleted:
            return False
        work = workload_of(self._state.snapshot, pod.shape)
        return work is not None and work.runs_until_stopped


def _is_counted(resource: str, state: SchedulerState) -> bool:
    """Not if a claim serves it, or if it is disk and no node tells its own."""
    return not state.served_by_devices(resource) and (resource != EPHEMERAL or resource in state.resources)

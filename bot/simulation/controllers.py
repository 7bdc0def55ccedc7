"""What each kind of controller does in one sync: which pods it creates, and which it deletes."""

from abc import ABC, abstractmethod
from bisect import insort
from collections import Counter, deque
from heapq import heappop, heappush

from bot.model.argo_rollouts import ArgoRollout
from bot.model.pods import Pod
from bot.model.strategies import ON_DELETE, ROLLING_UPDATE
from bot.model.text import Phrase, say
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.replay import Replay
from bot.signals.refusal import AdmissionError
from bot.simulation.cluster import Simulation
from bot.simulation.daemon_pods import node_of_daemon_pod
from bot.simulation.desired import DesiredWorkload


class SimulatedController(ABC):
    """A pod is taken to be ready as soon as it is placed, and to be gone as soon as it is deleted."""

    def __init__(self, simulation: Simulation, desired: DesiredWorkload) -> None:
        self.simulation = simulation
        self.desired = desired
        self.current: dict[Pod, None] = {}
        self.old: dict[Pod, None] = {}
        self.unready: dict[Pod, None] = {}  # of the current pods
        self.deleted: list[Pod] = []  # of those that held room
        self.deleted_by_hand: list[Pod] = []  # stuck pods that the controller would never replace
        self.refused: tuple[Pod, AdmissionError] | None = None
        self.refusing_quota = ""  # the last that refused a pod, if only for a while
        self._invalid = desired.refusal or (simulation.refusal(desired.pods[-1]) if desired.pods else None)
        for pod in desired.existing:
            self._adopt(pod)

    @abstractmethod
    def sync(self) -> None: ...

    @property
    def running(self) -> int:
        """How many replicas are as they should be."""
        return len(self.current) - len(self.unready)

    @property
    def is_done(self) -> bool:
        return not self.old and not self.unready and len(self.current) >= len(self.desired.pods)

    @property
    def rule(self) -> Phrase | None:
        """A sentence on why it keeps its old pods while a new one waits."""
        return None

    def note_started(self, pod: Pod) -> None:
        self.unready.pop(pod, None)

    def undone(self) -> Simulation:
        """A fork in which its pods are where they were at the start, and all others' pods are where they are now."""
        simulation = self.simulation.fork()
        state = simulation.state
        for pod in self.old | self.current:
            simulation.delete(pod)
        for pod in self.desired.existing:
            simulation.quota.add(pod)
            if (at := state.base.where(pod)) is not None:
                state.bind(pod, at)
        return simulation

    def _is_left_alone(self, pod: Pod) -> bool:
        """Whether the controller keeps this pod though it is outdated."""
        return False

    def _adopt(self, pod: Pod) -> None:
        state = self.simulation.state
        at = state.where(pod)
        if pod.deleted or (at is not None and state.down >> at & 1):
            self.delete(pod)
            return
        has_started = self.simulation.adopt(pod)
        if pod in self.desired.outdated and not self._is_left_alone(pod):
            self.old[pod] = None
            return
        self.current[pod] = None
        if not has_started:
            self.unready[pod] = None

    def create(self, model: Pod) -> Pod | None:
        pod = Pod(model.name, model.shape, phase="Running", ready=True)
        if refusal := self._invalid or self.simulation.create(pod):
            self.refused, self.refusing_quota = (pod, refusal), refusal.quota
            return None
        self.current[pod] = self.unready[pod] = None
        return pod

    def create_up_to(self, count: int) -> None:
        while len(self.current) < count and self.create(self.desired.pods[len(self.current)]):
            pass

    def delete(self, pod: Pod) -> None:
        if self.simulation.state.where(pod) is not None:
            self.deleted.append(pod)
        self.simulation.delete(pod)
        for pods in (self.current, self.old, self.unready):
            pods.pop(pod, None)

    def _scale_down(self) -> None:
        excess = len(self.current) - len(self.desired.pods)
        if excess > 0:
            for pod in sorted(self.current, key=lambda pod: pod not in self.unready)[:excess]:
                self.delete(pod)

    def _delete_stuck_pods_by_hand(self) -> None:
        self.deleted_by_hand = [pod for pod in self.old if pod.pending]
        for pod in self.deleted_by_hand:
            self.delete(pod)


class AllAtOnce(SimulatedController):
    """The Recreate strategy, a Job or pod that is made again, and any workload whose template stays as it is."""

    def sync(self) -> None:
        for pod in list(self.old):
            self.delete(pod)
        self._scale_down()
        self.create_up_to(len(self.desired.pods))


class RollingDeployment(SimulatedController):
    def __init__(self, simulation: Simulation, desired: DesiredWorkload) -> None:
        super().__init__(simulation, desired)
        self._scale_down()
        self._scale_up_old_pods()
        state = simulation.state
        self._limits = desired.strategy.deployment_limits(len(desired.pods))
        self._old_unready = [pod for pod in self.old if not pod.ready]
        self._old_unready.sort(key=lambda pod: bool(pod.node), reverse=True)  # taken from the end
        self._old_on: dict[int, list[Pod]] = {}
        for pod in self.old:
            if pod.ready and (at := state.where(pod)) is not None:
                self._old_on.setdefault(at, []).append(pod)
        self._replicas_on = Counter(map(state.where, self.old | self.current))
        self._helpful: NodeSet = 0
        self._ranked: list[tuple[int, int, int]] = []  # a heap, filled when the first ready pod has to go

    @property
    def rule(self) -> Phrase:
        return self._limits.rule

    def sync(self) -> None:
        self._roll_towards(new=len(self.desired.pods), old=0)

    def _roll_towards(self, *, new: int, old: int) -> None:
        replicas = len(self.desired.pods)
        self.create_up_to(min(new, replicas + self._limits.max_surge - len(self.old)))
        least_available = replicas - self._limits.max_unavailable
        for _ in range(len(self.old) + self.running - max(0, least_available)):
            if len(self.old) > old:
                self.delete(self._next_to_go())

    def note_started(self, pod: Pod) -> None:
        super().note_started(pod)
        at = self.simulation.state.where(pod)
        self._replicas_on[at] += 1
        if self._ranked and at in self._old_on:
            self._rank(at)

    def _scale_up_old_pods(self) -> None:
        """A Deployment whose count and template change together scales its old ReplicaSet first."""
        if self.current or not self.old:
            return
        model = next(reversed(self.old))
        for _ in range(len(self.desired.pods) - len(self.old)):
            pod = Pod(model.name, model.shape)
            if self.simulation.create(pod) is None:
                self.old[pod] = None

    def _rank_all(self) -> None:
        if self.desired.pods:
            later = self.simulation.state.without(pods[-1] for pods in self._old_on.values() if pods)
            self._helpful = Replay(self.desired.pods[0], later).fits
        for at in self._old_on:
            self._rank(at)

    def _rank(self, at: int) -> None:
        heappush(self._ranked, (-self._replicas_on[at], self._helpful >> at & 1, at))

    def _next_to_go(self) -> Pod:
        """In the ReplicaSet controller's order: unplaced, unready, and then from the node that has most replicas.

        It breaks ties by age, loosely. Here they go against us: to a node where the deletion makes no room.
        """
        if self._old_unready:
            return self._old_unready.pop()
        if not self._ranked:
            self._rank_all()
        while self._ranked:
            rank, _, at = heappop(self._ranked)
            if -rank == self._replicas_on[at] and self._old_on[at]:
                self._replicas_on[at] -= 1
                self._rank(at)
                return self._old_on[at].pop()
        return next(iter(self.old))


class SteppedRollout(RollingDeployment):
    """An Argo Rollout. A step that lowers the weight again is passed over."""

    def __init__(self, simulation: Simulation, desired: DesiredWorkload, rollout: ArgoRollout) -> None:
        super().__init__(simulation, desired)
        self._steps = deque(rollout.steps(len(desired.pods)))
        self._routes_traffic = rollout.routes_traffic

    @property
    def rule(self) -> Phrase:
        return self._steps[0].rule

    def sync(self) -> None:
        while len(self._steps) > 1 and self.running >= self._steps[0].new and len(self.old) <= self._steps[0].old:
            self._steps.popleft()
        step = self._steps[0]
        if not self._routes_traffic:
            self._roll_towards(new=step.new, old=step.old)
            return
        self.create_up_to(step.new)
        while self.running >= step.new and len(self.old) > step.old:
            self.delete(self._next_to_go())


class OrderedStatefulSet(SimulatedController):
    """It updates maxUnavailable pods at a time, from the last. Unless it is Parallel, only while all are ready."""

    def __init__(self, simulation: Simulation, desired: DesiredWorkload) -> None:
        self._ordinals = {pod.name: ordinal for ordinal, pod in enumerate(desired.pods)}
        super().__init__(simulation, desired)
        for pod in [*self.current, *self.old]:
            if pod.name not in self._ordinals:
                self.delete(pod)
        self._delete_stuck_pods_by_hand()
        present = {pod.name for pod in self.current | self.old}
        self._missing = [ordinal for name, ordinal in self._ordinals.items() if name not in present]
        self._to_update = sorted(self.old, key=lambda pod: self._ordinals[pod.name])
        controller = desired.controller
        self._is_parallel = controller is None or controller.spec.pod_management_policy == "Parallel"
        self._at_once = desired.strategy.stateful_set_limits(len(desired.pods)).max_unavailable

    @property
    def rule(self) -> Phrase:
        if self._at_once > 1:
            words = "It replaces {count} pods at a time (maxUnavailable), and goes on only as those get ready."
            return say(words, count=self._at_once)
        return say("It replaces one pod at a time, and goes on only once that one is ready.")

    def _is_left_alone(self, pod: Pod) -> bool:
        strategy = self.desired.strategy
        if self._ordinals.get(pod.name, 0) < strategy.partition:
            return True
        return strategy.type == ON_DELETE and not pod.pending

    def sync(self) -> None:
        for _ in range(min(len(self._to_update), self._may_stop())):
            pod = self._to_update.pop()
            self.delete(pod)
            insort(self._missing, self._ordinals[pod.name])
        while self._missing and self._may_create(self._missing[0]):
            if not self.create(self.desired.pods[self._missing[0]]):
                return
            del self._missing[0]

    def _may_stop(self) -> int:
        unavailable = len(self._missing) + len(self.unready)
        if unavailable and not self._is_parallel:
            return 0
        return self._at_once - unavailable

    def _may_create(self, ordinal: int) -> bool:
        return self._is_parallel or all(self._ordinals[pod.name] > ordinal for pod in self.unready)


class RollingDaemonSet(SimulatedController):
    def __init__(self, simulation: Simulation, desired: DesiredWorkload) -> None:
        super().__init__(simulation, desired)
        self._limits = desired.strategy.daemon_set_limits(len(desired.pods))
        self._missing = {node_of_daemon_pod(pod): pod for pod in desired.pods}
        for pod in list(self.current):
            if not self._missing.pop(node_of_daemon_pod(pod), None):
                self.delete(pod)
        if desired.strategy.type == ON_DELETE:
            self._delete_stuck_pods_by_hand()
        self._old_on: dict[str, Pod] = {}
        unready_on = set(map(node_of_daemon_pod, self.unready))
        for pod in list(self.old):
            node = node_of_daemon_pod(pod)
            has_surged = node in unready_on and self._limits.max_surge > 0
            if pod.ready and (node in self._missing or has_surged):
                self._old_on[node] = pod
            else:
                self.delete(pod)
        self._waiting = {node: self._missing.pop(node) for node in self._old_on if node in self._missing}

    @property
    def rule(self) -> Phrase:
        return self._limits.rule

    def _is_left_alone(self, pod: Pod) -> bool:
        return self.desired.strategy.type == ON_DELETE and not pod.pending

    def sync(self) -> None:
        surge, unavailable = self._limits
        while self._waiting and len(self.unready) + len(self._missing) < (surge or unavailable):
            node, model = self._waiting.popitem()
            self._missing[node] = model
            if not surge:
                self.delete(self._old_on.pop(node))
        for node, model in list(self._missing.items()):
            if not self.create(model):
                return
            del self._missing[node]

    def note_started(self, pod: Pod) -> None:
        super().note_started(pod)
        if old := self._old_on.pop(node_of_daemon_pod(pod), None):
            self.delete(old)


def controller_for(simulation: Simulation, desired: DesiredWorkload) -> SimulatedController:
    behavior = desired.workload.behavior
    if isinstance(desired.controller, ArgoRollout) and desired.outdated:
        return SteppedRollout(simulation, desired, desired.controller)
    if behavior.rolls_replicas and behavior.keeps_pod_names:
        return OrderedStatefulSet(simulation, desired)
    if behavior.rolls_replicas and behavior.one_pod_per_node:
        return RollingDaemonSet(simulation, desired)
    if behavior.rolls_replicas and desired.outdated and desired.strategy.type == ROLLING_UPDATE:
        return RollingDeployment(simulation, desired)
    return AllAtOnce(simulation, desired)

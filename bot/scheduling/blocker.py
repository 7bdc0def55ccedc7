"""What a rule reports: one reason, and the nodes for which it holds. A blocker words and remedies itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, NamedTuple

from bot.model.causes import Cause
from bot.model.findings import Actor
from bot.model.pods import Pod
from bot.model.spec import PodSpec
from bot.model.text import Count, Fact, Listing, Phrase, Ref, listing, say
from bot.scheduling.changes import AnyChange, EditPod, EvictPod, Trial
from bot.scheduling.index import NodeIndex
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import NodeSet, SchedulerState

MOST_MOVES = 3


class Weight(IntEnum):
    """How far a blocker puts a node from fitting. The node with the least sum gives the headline.

    A node that would serve but for an outage is nearest. A full node is nearer than one that the pod's own
    placement rules exclude, since those rules are working as meant. From NOT_MEANT on come nodes that the pod
    was never meant for.
    """

    SIDE_EFFECT = 1  # of being down
    DOWN = 10
    PRESSURE = 11
    CORDON = 12
    FULL = 20
    ATTACH_LIMIT = 22
    PORT = 24
    SPREAD = 25
    ANTI_AFFINITY = 26
    AFFINITY = 28
    TAINT = 30
    TOO_SMALL = 35
    NOT_MEANT = 1000
    CONTROL_PLANE = 1050
    NO_DEVICE = 1100
    OUT_OF_REACH = 1200
    NOT_SELECTED = 1300
    NOT_PINNED = 100_000
    WHOLE_POD = 1_000_000  # no node would do, so this is the cause whatever else is wrong


class Risk(IntEnum):
    """How much can go wrong if a remedy is followed blindly. Safest first."""

    CORRECTION = 1
    SMALL_CUT = 10
    SELECTOR = 15
    UNCORDON = 20
    TOLERATE = 25
    RELAX = 30
    ADD_NODE = 40
    DEEP_CUT = 45
    OTHER_POOL = 50
    MOVE = 200


class FixStep(NamedTuple):
    kind: str  # two fixes made of the same kinds are one idea, and only the better is shown
    text: Phrase
    changes: tuple[AnyChange, ...]
    risk: int
    actor: Actor = "team"
    cost: Phrase | None = None


def edit(
    kind: str, text: Phrase, change: Callable[[PodSpec], PodSpec], risk: int, cost: Phrase | None = None
) -> FixStep:
    return FixStep(kind, text, (EditPod(change),), risk, "team", cost)


class BlockerContext(NamedTuple):
    """Where a blocker is being explained."""

    pending: PendingPods
    at: int  # the node nearest to fitting
    pool: NodeSet  # the nodes that no other rule excludes; failing any, those like the nearest

    @property
    def state(self) -> NodeIndex:
        return self.pending.index

    @property
    def node(self) -> str:
        return self.state.nodes[self.at].name


@dataclass(eq=False)
class Blocker(ABC):
    nodes: NodeSet
    cause: Cause
    weight: int

    # The scheduler stops at a node's first reason, except that it reports every resource shortage.
    counts_beside_others: ClassVar[bool] = False

    @abstractmethod
    def label(self) -> Fact:
        """A few words, for a row of nodes."""

    @abstractmethod
    def summary(self, context: BlockerContext) -> Phrase:
        """One plain sentence, for when this is the headline."""

    def evidence(self, context: BlockerContext) -> Iterable[Phrase]:
        return ()

    def shared(self, context: BlockerContext) -> Phrase | None:
        """The reason in words that fit any workload that it blocks, if it lies with the nodes."""
        return None

    def advice(self, context: BlockerContext) -> Iterable[tuple[Phrase, Actor]]:
        """What to do, where that is nothing that a replay can try."""
        return ()

    def fix_steps(self, pending: PendingPods, trial: Trial, at: int) -> Iterable[FixStep]:
        """Ways to lift this blocker from one node."""
        return ()

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        """Those of these nodes on which this blocker is slightest."""
        return among

    def severity(self, state: SchedulerState, at: int) -> float:
        """Breaks a tie between blockers of the same distance."""
        return 0


class Unchecked(NamedTuple):
    """Something the pod depends on that the replay cannot judge."""

    text: Phrase
    causes: tuple[Cause, ...] = ()  # on these, the scheduler's message knows better
    bars_proof: bool = True


Filter = Callable[[Pod, SchedulerState], Iterable[Blocker | Unchecked]]


def ref(pod: Pod) -> Ref:
    return Ref("Pod", pod.namespace, pod.name)


def refs(pods: Iterable[Pod], most: int = 3) -> Listing:
    return listing(map(ref, pods), most)


def nodes_that(nodes: NodeSet, one: str = "", many: str = "") -> Count:
    """`1 node is`, `3 nodes are`."""
    return Count(nodes.bit_count(), f"node {one}".strip(), f"nodes {many}".strip())


def movable(pod: Pod, pending: PendingPods) -> bool:
    """Moving a sibling only passes the wait to it, and a pod of higher priority would come straight back."""
    sibling = (
        pod.namespace == pending.pod.namespace
        and pod.shape.owner is not None
        and pod.shape.owner == pending.pod.shape.owner
    )
    sibling = sibling and pod not in pending.old_pods
    return (
        bool(pod.node)
        and not pending.from_manifest
        and not (pod.tied_to_node or pod.deleted or sibling or pod.spec.priority > pending.pod.spec.priority)
    )


def move(pods: Sequence[Pod], pending: PendingPods) -> Iterator[FixStep]:
    if 0 < len(pods) <= MOST_MOVES and all(movable(pod, pending) for pod in pods):
        text = say("move {pods} off {nodes}", pods=refs(pods), nodes=listing(dict.fromkeys(pod.node for pod in pods)))
        actor: Actor = "team" if all(pod.namespace == pending.pod.namespace for pod in pods) else "platform"
        yield FixStep("move", text, tuple(map(EvictPod, pods)), Risk.MOVE + len(pods), actor)

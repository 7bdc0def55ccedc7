"""What a filter reports: one reason, and the nodes for which it holds. A blocker explains itself, and offers fixes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, NamedTuple

from bot.model.causes import Cause
from bot.model.findings import RootCause
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.selectors import Requirement
from bot.model.spec import PodSpec
from bot.model.text import Count, Fact, Listing, Phrase, say
from bot.scheduling.changes import EditTemplate
from bot.scheduling.node_sets import NodeSet
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.state import SchedulerState


class Weight(IntEnum):
    """How far a blocker puts a node from fitting. The node with the least sum gives the headline.

    Weights decide the ranking and nothing else: what follows from a blocker is stated by its traits.

    A node that would serve but for an outage is nearest. A full node is nearer than one that the pod's own
    placement rules exclude, since those rules are working as meant. A node whose devices could never meet a claim is
    further than one that is both full and closed. Nodes that the pod was never meant for weigh more than all of those
    together.
    """

    DEVICES_NOT_ADVERTISED = 1
    NOT_READY = 10
    PRESSURE = 11
    CORDON = 12
    FULL = 20
    ATTACH_LIMIT = 22
    PORT = 24
    SPREAD = 25
    ANTI_AFFINITY = 26
    AFFINITY = 28
    TAINT = 30
    NO_TOPOLOGY_KEY = 30
    TOO_SMALL = 35
    DEVICES_UNALIKE = 200
    DEVICES_CONTESTED = 250
    TOO_FEW_DEVICES = 300
    CONTROL_PLANE = 1050
    OTHER_DEVICE = 1090
    NO_DEVICE = 1100
    OUT_OF_REACH = 1200
    NOT_SELECTED = 1300
    OTHER_POOL = 2000
    NOT_PINNED = 100_000
    EVERY_NODE = 1_000_000


class BlockerContext(NamedTuple):
    """Where a blocker is being explained or lifted. The pod and the state are those on which the replay ran."""

    pending: PendingPods
    pod: Pod
    state: SchedulerState
    at: int  # the position of the node nearest to fitting
    candidates: NodeSet  # the nodes that no other filter excludes; failing any, those like the nearest

    @property
    def node(self) -> str:
        return self.state.nodes[self.at].name


@dataclass(eq=False)
class Blocker(ABC):
    """One reason why the pod cannot go on some nodes.

    A subclass sets its weight and whichever traits hold, and words itself. For example:

        class PortTaken(Blocker):
            weight = Weight.PORT
            new_node_helps = True  # the port is free on an empty node
    """

    nodes: NodeSet
    cause: Cause

    weight: ClassVar[Weight]

    blocks_every_node: ClassVar[bool] = False  # it lies with the pod, so it is the cause whatever else is wrong
    unintended_node: ClassVar[bool] = False  # the pod was never meant for these nodes
    goes_without_saying: ClassVar[bool] = False  # nobody wonders why the pod is not on these nodes
    reserves_control_plane: ClassVar[bool] = False  # fixes look here only if no other node is nearer
    new_node_helps: ClassVar[bool] = False  # an empty node like these would not have it
    is_node_condition: ClassVar[bool] = False  # it ends when the node is back in service
    empties_node: ClassVar[bool] = False  # the node's pods are leaving it
    needs_repair: ClassVar[bool] = False  # the node is broken, so repairing it comes before any other fix
    may_be_slip: ClassVar[bool] = False  # a fix may correct the pod's rule, and give nothing up
    aborts_scheduling: ClassVar[bool] = False  # an error: if one of its nodes gets this far, no node is chosen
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

    def root_cause(self, context: BlockerContext) -> RootCause | None:
        """For a reason that lies with the state of the nodes, whichever pod meets it."""
        return None

    def advice(self, context: BlockerContext) -> Iterable[Proposal]:
        """What to do, where that is nothing that a replay can try."""
        return ()

    def fix_steps(self, context: BlockerContext) -> Iterable[Proposal]:
        """Ways to lift this blocker from the context's node."""
        return ()

    def needed_of_new_node(self, state: SchedulerState) -> Requirement | None:
        """For a rule about other pods: where a new node would have to be, so that it did not block that too."""
        return None

    def outside_blocked_domains(self, state: SchedulerState, key: str) -> Requirement:
        blocked = [value for value, nodes in state.domains(key).items() if not nodes & ~self.nodes]
        return Requirement(key, "NotIn", tuple(blocked))

    def nearest(self, state: SchedulerState, among: NodeSet) -> NodeSet:
        """Those of these nodes on which this blocker is slightest."""
        return among

    def names(self, context: BlockerContext) -> Listing:
        """Of the nodes that it blocks and that could otherwise run the pod."""
        return context.state.names(self.nodes & context.candidates)

    def count(self, context: BlockerContext) -> Count:
        """Of the same nodes, as the start of a sentence."""
        return nodes_that(self.nodes & context.candidates, "that could run it is", "that could run it are")

    def severity(self, state: SchedulerState, at: int) -> float:
        """Breaks a tie between blockers of the same weight."""
        return 0


@dataclass(eq=False)
class Aborted(Blocker):
    """An error that the scheduler met on one node, and that keeps the pod off all of them."""

    error: Blocker
    at: int  # where it was met

    weight = Weight.EVERY_NODE
    blocks_every_node = True

    def label(self) -> Fact:
        return say("{error}, which stops the pod everywhere", error=self.error.label())

    def summary(self, context: BlockerContext) -> Phrase:
        return self.error.summary(context._replace(at=self.at))

    def evidence(self, context: BlockerContext) -> Iterator[Phrase]:
        yield from self.error.evidence(context._replace(at=self.at))
        yield say("The scheduler gives up at that error, whatever other nodes have.")

    def advice(self, context: BlockerContext) -> Iterable[Proposal]:
        return self.error.advice(context._replace(at=self.at))


class Unchecked(NamedTuple):
    """Something the pod depends on that the replay cannot judge."""

    text: Phrase
    causes: tuple[Cause, ...] = ()  # on these, the scheduler's message knows better
    prevents_verification: bool = True


Filter = Callable[[Pod, SchedulerState], Iterable[Blocker | Unchecked]]


def nodes_that(nodes: NodeSet, one: str = "", many: str = "") -> Count:
    """`1 node is`, `3 nodes are`."""
    return Count(nodes.bit_count(), f"node {one}".strip(), f"nodes {many}".strip())


def edit(idea: Idea, text: Phrase, change: Callable[[PodSpec], PodSpec], *costs: Phrase) -> Proposal:
    """A proposal to change the pod's spec."""
    return Proposal(text, idea=idea, changes=(EditTemplate(change),), costs=costs)

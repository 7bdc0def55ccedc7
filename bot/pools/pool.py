"""A pool of nodes: what its next node could be, how far it may grow, and whether it is well."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import IntEnum
from typing import NamedTuple

from bot.model.findings import PoolReason
from bot.model.karpenter import NodePool
from bot.model.nodes import ZONE
from bot.model.proposals import Actor, Command
from bot.model.quantity import Amounts
from bot.model.requirements import ABSENT, ANYTHING, LabelValues, Requirements
from bot.model.taints import Taint
from bot.model.text import Phrase, say
from bot.scheduling.node_sets import NodeSet

NODES = "nodes"  # a limit counts these as it counts any resource
# Most nodes join in one to three minutes, and both autoscalers give up on one after fifteen.
JOINS_WITHIN = timedelta(minutes=12)


class Trouble(NamedTuple):
    """Why a pool gives no node."""

    reason: PoolReason
    what: Phrase  # it can follow "No node is coming:"
    advice: Phrase
    evidence: tuple[Phrase, ...] = ()
    commands: tuple[Command, ...] = ()
    at: datetime | None = None  # when it last happened, if it is a failure and not a state
    claims: frozenset[str] = frozenset()  # those that it befell, where that is known
    is_stock_out: bool = False
    limited: str = ""  # the resource, if it is a limit whose figure is not in view
    pod_annotation: str = ""  # the key of one that asks for it
    actor: Actor = "platform"


class Autoscaler(NamedTuple):
    title: str  # as it stands in the middle of a sentence
    fault: Trouble | None = None  # it is not running, so nothing else that it has reported holds
    logs: Command | None = None
    lowest_priority: int | None = None  # it adds no node for a pod below this


class PoolLimit(NamedTuple):
    resource: str
    used: int
    most: int

    @property
    def left(self) -> int:
        return self.most - self.used

    @property
    def room(self) -> int:
        """A pool that is over its limit has none."""
        return max(0, self.left)


class Ceiling(NamedTuple):
    """The most that any new node would have of one resource, and what sets that."""

    amount: int
    set_by: Phrase  # it can follow "since"
    advice: Phrase
    is_allocatable: bool = True  # false where a node has somewhat less, since the kubelet keeps some back


class MachineType(NamedTuple):
    name: str
    capacity: Amounts
    allocatable: Amounts
    is_estimate: bool = False  # no node of it has been seen


class LaunchStage(IntEnum):
    REQUESTED = 0
    LAUNCHED = 1  # the cloud has given a machine
    REGISTERED = 2  # it is a Node, but not in service yet


@dataclass(frozen=True)
class Launch:
    """A node that has been asked for, and is not in service yet."""

    name: str  # as the autoscaler's events on a pod call it
    since: datetime | None  # a node group that grows from zero may not tell
    stage: LaunchStage
    trouble: Trouble | None = None  # it has failed, or is overdue
    labels: Requirements = field(default_factory=dict)  # those that are settled, beyond the pool's
    room: Amounts | None = None  # None if it is like any of the pool's


def _no_label(_key: str) -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Pool:
    """For example, a NodePool that allows two zones has `requirements[ZONE].only == {"a", "b"}`."""

    id: str  # as the autoscaler calls it
    name: str  # as people do
    nodes: NodeSet
    noun: str = "pool"
    autoscaler: Autoscaler | None = None  # None if nodes are added by hand
    node_pool: NodePool | None = None  # the object that people edit, where the cluster holds it
    is_fixed_by_vendor: bool = False  # it cannot be edited, only copied

    requirements: Requirements = field(default_factory=dict)
    may_have_label: Callable[[str], bool] = _no_label  # for a key that the requirements do not name
    aliases: Mapping[str, str] = field(default_factory=dict)  # label keys that it takes for others
    taints: tuple[Taint, ...] = ()
    min_values: Mapping[str, int] = field(default_factory=dict)  # the choice that a pod must leave it, by label key
    is_described: bool = True  # false for a node group with no known node: only the cloud knows its labels and size
    unmatched_nodes: int = 0  # it reports these, but nothing tells which they are
    node_class: Phrase | None = None  # its title
    subnet_zones: frozenset[str] | None = None

    machine_types: Mapping[str, MachineType] = field(default_factory=dict)  # all that have been seen, by name
    disk: Ceiling | None = None
    limits: tuple[PoolLimit, ...] = ()
    is_forecast: bool = False  # its limits count nodes that only a simulation has added

    trouble: Trouble | None = None  # it holds now
    failures: tuple[Trouble, ...] = ()  # of launches that are over, newest first
    launches: tuple[Launch, ...] = ()
    arriving: Amounts = field(default_factory=dict)  # what its nodes that are on their way count for against its limits
    last_joined: datetime | None = None  # when the newest node that is in service came

    @property
    def title(self) -> Phrase:
        return pool_title(self.noun, self.name)

    @property
    def is_static(self) -> bool:
        return self.node_pool is not None and self.node_pool.spec.replicas is not None

    @property
    def is_well(self) -> bool:
        """Whether it can be expected to grow, as far as its limits let it."""
        has_failed = self.failures or any(launch.trouble for launch in self.launches)
        return not (self.trouble or has_failed or (self.autoscaler and self.autoscaler.fault))

    def allows_zone(self, zone: str) -> bool:
        return self.values_of(ZONE).has(zone) and (self.subnet_zones is None or zone in self.subnet_zones)

    def values_of(self, key: str) -> LabelValues:
        """What a new node could have for a label."""
        if key in self.requirements:
            return self.requirements[key]
        return ANYTHING if self.may_have_label(key) else ABSENT


def pool_title(noun: str, name: str) -> Phrase:
    return say("the {noun} {name}", noun=noun, name=name)

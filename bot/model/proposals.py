"""What any part of a diagnosis may suggest. `bot.fixes` judges it, tries it, ranks it and writes it out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from bot.model.json_fields import ChangeData
from bot.model.meta import Object
from bot.model.pods import Pod
from bot.model.spec import PodSpec
from bot.model.taints import Taint
from bot.model.text import Phrase

Actor = Literal["team", "platform"]
JsonObject = dict[str, Any]


class Command(Struct, frozen=True, omit_defaults=True):
    argv: tuple[str, ...]
    namespace: str = ""  # an audience that may not see it is not shown the command


def kubectl(namespace: str, *arguments: str) -> Command:
    return Command(("kubectl", "-n", namespace, *arguments), namespace)


def describe_pod(pod: Pod) -> Command:
    return kubectl(pod.namespace, "describe", "pod", pod.name)


class Idea(IntEnum):
    """What a proposal does, in the order in which fixes that are otherwise as good are shown."""

    AWAIT_NODE = auto()
    WAIT = auto()  # wait for pods to go, or delete a stuck pod whose template has been mended
    LET_GROW = auto()  # let an autoscaler add nodes
    CORRECT = auto()  # correct a slip: a unit, a misspelt label, a partner's namespace, a helper's default
    COMPLY = auto()  # give the pod what admission asks for, or create what it names
    STRATEGY = auto()  # let old pods go first, where they hold the room, the port, the disk or the quota
    HONOR_TAINTS = auto()  # have a spread leave out the nodes that a taint keeps the pod off
    SCALE_BACK = auto()  # scale back, after a jump to more than ten times the replicas
    PUT_BACK = auto()  # put back the one field that is at fault
    ROLL_BACK = auto()
    RELABEL = auto()  # put back a label that the workload's own nodes have lost
    START_PARTNER = auto()  # start the workload that the pod must run beside
    CAP = auto()  # cap the VerticalPodAutoscaler that set the request
    REPAIR_POOL = auto()  # repair an autoscaler's pool whose nodes are not ready, or do not join
    MEND_POOL = auto()  # mend whatever else keeps the pod's pool from growing
    RAISE_LIMIT = auto()  # raise that pool's limit
    UNCORDON = auto()
    ADD_THE_REST = auto()  # uncordon nodes, and add those that are still needed
    RAISE_QUOTA = auto()  # raise a quota, to what all that wait for it need and no further
    ADD_NODES = auto()  # add nodes, by pool, zone and number: the fewest that do
    BRING_BACK = auto()  # bring back nodes that were lost
    REPAIR = auto()  # repair what is broken, such as a node or a driver
    MOVE = auto()  # move harmless pods out of the way
    PRIORITY = auto()  # give a daemon priority, where what it preempts is harmless
    OPEN_POOL = auto()  # change a pool, or add one, so that it suits the pod
    CUT = auto()  # cut a request
    SERVE_FEWER = auto()  # let several old pods go first
    TOLERATE = auto()
    FEWER_DOMAINS = auto()  # lower a spread's `minDomains` to the domains that there are
    RELAX = auto()  # make a spread or a pod affinity a preference
    OTHER_POOL = auto()  # send the pod to nodes other than its own
    LOOSEN = auto()  # widen a LimitRange or, as a last resort, lower a Pod Security level
    INTERRUPT = auto()  # move or preempt pods that are not harmless
    GIVE_BACK = auto()  # give room back: undo a smaller jump in replicas, or what let another pod preempt it
    STOP_PILE_UP = auto()  # of a CronJob's runs. It goes with any other fix, so it is shown second
    OTHER = auto()  # general advice, which nothing can try

    @property
    def is_undo(self) -> bool:
        return self in (Idea.SCALE_BACK, Idea.PUT_BACK, Idea.ROLL_BACK)

    @property
    def adds_nodes(self) -> bool:
        return self in (Idea.LET_GROW, Idea.RAISE_LIMIT, Idea.ADD_THE_REST, Idea.ADD_NODES)


class Change:
    """What a proposal would do, in a form that can be judged and tried. A subclass overrides what it affects."""

    def edit_pod(self, spec: PodSpec) -> PodSpec:
        return spec

    def as_json(self, pod: Pod | None) -> list[ChangeData]:
        """There is no pod where none could be created."""
        return []


@dataclass(frozen=True)
class OtherTolerates(Change):
    """A toleration in something other than the stuck pods' template, such as a queue's flavor."""

    taint: Taint
    is_node_agent: bool = False  # it has to run before a node is ready, since it is what makes it so


class Proposal(NamedTuple):
    """One thing to do. With no changes it is only words, which nothing can try. For example:

    Proposal(say("repair {node}", node=name), "platform", Idea.REPAIR)
    Proposal(say("tolerate {taint}", taint=taint), idea=Idea.TOLERATE, changes=(EditTemplate(add_toleration),))
    """

    text: Phrase
    actor: Actor = "team"
    idea: Idea = Idea.OTHER
    changes: tuple[Change, ...] = ()
    costs: tuple[Phrase, ...] = ()  # what to know before doing it
    notes: tuple[Phrase, ...] = ()  # what only the details need to say
    commands: tuple[Command, ...] = ()  # besides those that edit the workload, which follow from the changes
    target: Object | None = None  # what the commands edit; they are left out where a tool would undo them
    is_manual: bool = False  # it takes more than running the commands
    needs_quote: bool = False  # it makes sense only beside the cluster's own message
    doubt: Phrase | None = None  # why it may not work, whatever a simulation says
    awaits_node: bool = False  # the pod may then need a node that no simulation can add, so a stall says nothing
    mends_start: bool = False  # it removes what keeps the pods that have a node from starting
    deeper: "Callable[[], Sequence[Proposal]] | None" = None  # more of the same, mildest first, if this is too little

    def with_cost(self, cost: Phrase) -> "Proposal":
        return self._replace(costs=(*self.costs, cost))

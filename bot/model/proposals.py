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
    WAIT = auto()
    LET_GROW = auto()
    CORRECT = auto()
    COMPLY = auto()
    STRATEGY = auto()
    HONOR_TAINTS = auto()
    SCALE_BACK = auto()
    PUT_BACK = auto()
    ROLL_BACK = auto()
    RELABEL = auto()
    START_PARTNER = auto()
    CAP = auto()
    REPAIR_POOL = auto()
    MEND_POOL = auto()
    RAISE_LIMIT = auto()
    UNCORDON = auto()
    ADD_THE_REST = auto()
    RAISE_QUOTA = auto()
    ADD_NODES = auto()
    BRING_BACK = auto()
    REPAIR = auto()
    MOVE = auto()
    PRIORITY = auto()
    OPEN_POOL = auto()
    CUT = auto()
    SERVE_FEWER = auto()
    TOLERATE = auto()
    FEWER_DOMAINS = auto()
    RELAX = auto()
    OTHER_POOL = auto()
    LOOSEN = auto()
    INTERRUPT = auto()
    GIVE_BACK = auto()
    STOP_PILE_UP = auto()
    OTHER = auto()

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

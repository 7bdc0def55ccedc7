"""A fix as people read it. Only `bot.fixes` writes one. It is stored as JSON, so its fields keep their names."""

from msgspec import Struct
from msgspec.structs import replace

from bot.model.proposals import Actor, Command
from bot.model.text import Phrase

WAY_TO_KEEP = "To keep the change: {text}."  # an alert picks this note out by its template


class Room(Struct, frozen=True, omit_defaults=True):
    """How many of the stuck replicas a fix would place."""

    placed: int
    wanted: int
    at_least: bool = False  # counting stopped early


class Advice(Struct, frozen=True, omit_defaults=True):
    """A fix, as people read it."""

    text: Phrase
    actor: Actor = "team"
    verified: bool = False
    room: Room | None = None
    costs: tuple[Phrase, ...] = ()  # what to know before doing it
    notes: tuple[Phrase, ...] = ()  # what only the details need to say
    commands: tuple[Command, ...] = ()
    where: Phrase | None = None  # introduces `yaml`; without it, `yaml` is what a command reads with `-f -`
    yaml: str = ""
    replicas_running: int = 0  # all of the workload's, if the simulation ends with them placed and nothing in doubt
    complete: bool = False  # and the nodes and commands are all that it takes
    needs_quote: bool = False  # it makes sense only beside the cluster's own message

    def with_cost(self, cost: Phrase) -> "Advice":
        return replace(self, costs=(*self.costs, cost))

    @property
    def way_to_keep(self) -> Phrase | None:
        return next((note for note in self.notes if note.template == WAY_TO_KEEP), None)

"""Proposals that are carried out together, as one fix."""

from dataclasses import dataclass

from bot.model.pods import Pod
from bot.model.proposals import Actor, Change, Idea, Proposal
from bot.model.text import Phrase, listing, say, without_repeats
from bot.scheduling.changes import EditTemplate, EvictPod
from bot.simulation.claims import MakeClaims
from bot.simulation.desired import WorkloadChange
from bot.simulation.objects import PutObject


@dataclass(frozen=True, eq=False)
class Plan:
    steps: tuple[Proposal, ...] = ()

    def then(self, *steps: Proposal) -> "Plan":
        return Plan((*self.steps, *steps))

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(change for step in self.steps for change in step.changes)

    @property
    def ideas(self) -> frozenset[Idea]:
        return frozenset(step.idea for step in self.steps)

    @property
    def text(self) -> Phrase:
        if len(self.steps) == 1:
            return self.steps[0].text
        return say("{steps}", steps=listing((step.text for step in self.steps), len(self.steps)))

    @property
    def actor(self) -> Actor:
        return "platform" if any(step.actor == "platform" for step in self.steps) else "team"

    def as_one(self) -> Proposal:
        """For steps that were sized elsewhere, and are not tried again."""
        costs = without_repeats(cost for step in self.steps for cost in step.costs)
        commands = dict.fromkeys(command for step in self.steps for command in step.commands)
        return self.steps[0]._replace(
            text=self.text, actor=self.actor, changes=(), costs=costs, commands=tuple(commands)
        )

    @property
    def edits_workload(self) -> bool:
        """Its own object, or its claims."""
        return self.edits_controller or any(isinstance(change, MakeClaims) for change in self.changes)

    @property
    def edits_controller(self) -> bool:
        return any(isinstance(change, EditTemplate | WorkloadChange) for change in self.changes)

    @property
    def yaml(self) -> str:
        """What its commands read."""
        return "".join(change.yaml for change in self.changes if isinstance(change, MakeClaims | PutObject))

    @property
    def moved(self) -> list[Pod]:
        return [change.pod for change in self.changes if isinstance(change, EvictPod)]

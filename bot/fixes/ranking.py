"""The one order of fixes, and which of them are worth showing beside the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bot.fixes.plan import Plan
from bot.fixes.policy import Permission, Ruling
from bot.fixes.trials import Trial
from bot.model.proposals import Idea

MOST_FIXES = 3
# A source that offers one of these has looked at the pool, and so knows more than general advice does.
_OF_POOLS = frozenset({Idea.REPAIR_POOL, Idea.MEND_POOL, Idea.RAISE_LIMIT, Idea.OPEN_POOL})
_MERE_WORDS = (Idea.REPAIR, Idea.GIVE_BACK, Idea.STOP_PILE_UP, Idea.OTHER)


class Effort(NamedTuple):
    """What a plan asks of people. It is known before a trial, so it also gives the order of the trials."""

    is_last_resort: bool
    place: Idea
    size: tuple[int, ...] = ()

    def is_at_most(self, other: "Effort") -> bool:
        """Whatever their sizes."""
        return (self.is_last_resort, self.place) <= (other.is_last_resort, other.place)


UNDOING = Effort(is_last_resort=False, place=Idea.ROLL_BACK)


@dataclass(frozen=True, eq=False)
class FixOption:
    """A plan that has been judged, and tried if it can be."""

    plan: Plan
    ruling: Ruling
    trial: Trial | None = None

    @cached_property
    def effort(self) -> Effort:
        ideas = [step.idea for step in self.plan.steps]
        place = max(*ideas, Idea.INTERRUPT) if self.ruling.interrupts else max(ideas)
        size = len(ideas), sum(ideas), len(self.plan.changes) if self.plan.moved else 0
        return Effort(self.ruling.permission is not Permission.ALLOWED, place, size)

    @property
    def stalls(self) -> bool:
        return self.trial is not None and self.trial.stalls

    @property
    def is_in_doubt(self) -> bool:
        if self.trial and not self.trial.awaits_node:
            return bool(self.trial.doubts)
        return self.effort.place >= Idea.STOP_PILE_UP or any(step.doubt for step in self.plan.steps)

    @property
    def is_remedy(self) -> bool:
        """Whether it should get the workload running, at a price that is worth paying."""
        return not self.stalls and not self.effort.is_last_resort and self.effort.place not in _MERE_WORDS

    @property
    def undoes(self) -> bool:
        is_up_to_team = self.effort.is_at_most(UNDOING) and self.effort.place != Idea.AWAIT_NODE
        return is_up_to_team and not self.stalls and not self.is_in_doubt


def _rank(option: FixOption) -> tuple[object, ...]:
    """By how far it gets, then by the policy's word, by whether it is in doubt, by its idea, and by its size."""
    shortfall = option.trial.desired - option.trial.running if option.trial and option.stalls else 0
    _, place, size = option.effort
    return option.stalls, shortfall, option.ruling.permission, option.is_in_doubt, place, size


def ranked(options: Iterable[FixOption]) -> list[FixOption]:
    allowed = sorted((option for option in options if option.ruling.permission is not Permission.NEVER), key=_rank)
    kept: list[FixOption] = []
    for option in allowed:
        is_repeat = any(_repeats(option, better) for better in kept)
        if not is_repeat and not any(_makes_needless(other, option) for other in allowed if other is not option):
            kept.append(option)
    kept[1:] = sorted(kept[1:], key=lambda option: option.effort.place != Idea.STOP_PILE_UP)  # it goes with any other
    return kept


def _repeats(option: FixOption, better: FixOption) -> bool:
    """Untried proposals that share an idea still say different things."""
    return bool(option.trial or better.trial) and better.plan.ideas <= option.plan.ideas


def _makes_needless(other: FixOption, option: FixOption) -> bool:
    ideas, place = other.plan.ideas, option.effort.place
    if option.stalls and other.trial and not other.stalls:
        return True
    if not other.is_remedy:
        return False
    if option.stalls or option.effort.is_last_resort:
        return True
    if Idea.AWAIT_NODE in ideas:  # nothing is worth giving up
        return place > Idea.REPAIR or option.is_in_doubt
    if option.trial is None and place in _OF_POOLS:  # after a slip, the pool is as it should be
        return Idea.CORRECT in ideas
    if place != Idea.OTHER:
        return place == Idea.REPAIR and Idea.REPAIR_POOL in ideas
    if other.trial is None or other.trial.awaits_node:
        return other.effort.place in (*_OF_POOLS, Idea.BRING_BACK) or any(step.awaits_node for step in other.plan.steps)
    supplies = any(idea.adds_nodes or idea == Idea.RAISE_QUOTA for idea in ideas)
    return supplies and option.plan.actor == "platform"  # it says the same, with figures

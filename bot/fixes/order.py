"""Which fixes are shown, where they come from more than one source."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.model.findings import WAY_TO_KEEP, Fix, Rank
from bot.model.text import say

MOST_FIXES = 3
ROLLBACK, PUT_BACK = "rollback", "put back"


def shown(fixes: Sequence[Fix]) -> tuple[Fix, ...]:
    """The first few of these."""
    return tuple(_with_way_to_keep(fix, fixes) if ROLLBACK in fix.ideas else fix for fix in fixes[:MOST_FIXES])


def _with_way_to_keep(rollback: Fix, fixes: Sequence[Fix]) -> Fix:
    """Beside a rollback stands the best fix that leaves the new template's purpose alone."""
    notes = [note for note in rollback.advice.notes if note.template != WAY_TO_KEEP]
    for fix in fixes:
        if fix.rank < Rank.LAST_RESORT and fix.ideas.isdisjoint({ROLLBACK, PUT_BACK, "lower"}):
            text = say("{text} ({actor})", text=fix.advice.text, actor=fix.advice.actor)
            notes.append(say(WAY_TO_KEEP, text=text))
            break
    return replace(rollback, advice=replace(rollback.advice, notes=tuple(notes)))


def merged(of_explainer: Sequence[Fix], of_cause: Sequence[Fix]) -> tuple[Fix, ...]:
    """Where the explainer knows a way, mere words and last resorts go. While a node is coming, so do compromises."""
    if not of_explainer:
        return tuple(of_cause)
    best = min(fix.rank for fix in of_explainer)
    if best < Rank.WORDS:
        worst_kept = Rank.REPAIR if best == Rank.ON_ITS_WAY else Rank.UNPROVEN
        of_cause = [fix for fix in of_cause if fix.rank <= worst_kept]
    kept = [fix for fix in of_cause if not any(_repeats(fix, other) for other in of_explainer if other.rank < fix.rank)]
    kept += [fix for fix in of_explainer if not any(_repeats(fix, other) for other in kept)]
    return shown(sorted(kept, key=lambda fix: fix.rank))


def _repeats(fix: Fix, other: Fix) -> bool:
    return not fix.ideas.isdisjoint(other.ideas)

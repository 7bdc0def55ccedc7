"""For pods that do not exist yet, and would get a node only to wait there for an image, a Secret or a ConfigMap."""

from collections.abc import Sequence

from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.proposals import Idea, Proposal
from bot.model.text import Code, Phrase, joined, listing, say
from bot.simulation.starting import Lack

_MOST_NAMED = 4


def will_not_start(lacks: Sequence[Lack]) -> Finding:
    needs = [say("{what}, which {how_known}", what=lack.what, how_known=lack.how_known) for lack in lacks]
    summary = say("New pods would not start: they need {needs}.", needs=joined(needs[:_MOST_NAMED], "; and "))
    mend = Proposal(say("{steps}", steps=listing(map(_what_to_do, lacks), _MOST_NAMED)), idea=Idea.CORRECT)
    return Finding(lacks[0].cause, summary, proposals=(mend,))


def _what_to_do(lack: Lack) -> Phrase:
    if lack.meant:
        return say("in place of {what}, name {meant}", what=lack.what, meant=Code(lack.meant))
    if lack.cause == Cause.IMAGE_PULL:
        return say("push {what} first, or correct its name", what=lack.what)
    return say("create {what} in its namespace first, or correct the name", what=lack.what)

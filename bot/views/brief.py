"""A problem in five seconds: how bad it is, why, the one thing to do, and who does it. All else is in the details."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bot.model.advice import Advice
from bot.model.findings import Explanation, ReplicaCounts, RootCause
from bot.model.impact import Impact
from bot.model.text import Code, Count, Fact, Phrase, Since, Strong, capitalised, joined, listing, say
from bot.model.workloads import Workload
from bot.views.document import Context, Part, RenderContext, Status, text
from bot.views.finding import instructions, name_of, pods_placed
from bot.views.render.inline import runs

MOST_CHARACTERS = 350  # besides the command
_SHORTEST_QUOTE, _LONGEST_WORD = 80, 30
_MARK_LENGTH = 2  # the coloured circle, and a space
_IMPACT_LABELS = {
    Impact.DOWN: "Down",
    Impact.DEGRADED: "Degraded",
    Impact.SERVING: "Stalled, still serving",
    Impact.WAITING: "Waiting",
}


class Hit(NamedTuple):
    """A stuck workload, and how it is doing."""

    workload: Workload
    replicas: ReplicaCounts
    impact: Impact
    is_starting: bool = False  # its pods have nodes, and are not overdue


def impact_words(hit: Hit) -> Fact:
    ready, desired = hit.replicas.ready, hit.replicas.desired
    if hit.is_starting:
        return say("starting, {ready} of {desired} ready", ready=ready, desired=desired)
    if hit.impact == Impact.WAITING:
        return "waiting"
    if not hit.workload.behavior.serves:
        if desired == 1 and not ready:
            return "not running"
        return say("{ready} of {desired} running", ready=ready, desired=max(desired, ready + hit.replicas.stuck))
    if hit.impact == Impact.SERVING:
        serving = say("all {ready} still serving", ready=ready) if ready > 1 else "still serving"
        return say("rollout stalled, {serving}", serving=serving)
    words = "down, {ready} of {desired} ready" if hit.impact == Impact.DOWN else "{ready} of {desired} ready"
    return say(words, ready=ready, desired=desired)


def status_line(hit: Hit) -> Fact:
    return say("{name}: {impact}", name=Strong(name_of(hit.workload)), impact=impact_words(hit))


def brief_parts(
    hit: Hit,
    explanations: Sequence[Explanation],
    context: RenderContext,
    *,
    heading: Fact,
    small_print: Fact,
    instead_of_fix: Fact | None = None,
) -> Iterator[Part]:
    """What changed, the cause, the first fix and its costs are always told. The rest, while there is room."""
    lead = explanations[0]
    advice = lead.advice[0] if lead.advice and instead_of_fix is None else None
    to_do = fix_lines(advice) if advice else []
    if instead_of_fix:
        to_do = [say("→ {line}", line=instead_of_fix)]
    cause = joined((lead.change, lead.summary), " ")
    space = _Space(context, [heading, small_print, cause, *to_do])

    quote = _cluster_s_words(lead, space) if instead_of_fix is None else None
    others = space.take(other_causes(hit.replicas, explanations))
    yield Status(hit.impact, [line for line in (heading, cause, quote, others, *to_do) if line])
    if advice:
        yield from instructions(advice, context)
        if way_to_keep := space.take(advice.way_to_keep):
            yield text(way_to_keep)
    yield Context(small_print)


def fix_lines(advice: Advice) -> list[Fact]:
    remarks: list[Fact | None] = [advice.actor]
    if advice.room and not advice.replicas_running:
        if advice.room.placed < advice.room.wanted and not advice.costs:
            remarks.append(pods_placed(advice.room))
        if not advice.verified:
            remarks.append("not verified")
    line = say("→ {action} ({remarks})", action=Strong(capitalised(advice.text)), remarks=joined(remarks, "; "))
    return [line, joined(advice.costs, " ")] if advice.costs else [line]


def _gist(explanation: Explanation) -> str:
    return (
        "a node is on its way" if explanation.scaling_since and not explanation.root_cause else explanation.cause.gist
    )


def other_causes(replicas: ReplicaCounts, explanations: Sequence[Explanation]) -> Fact | None:
    count = replicas.stuck - explanations[0].pods
    if count <= 0 or len(explanations) == 1:
        return None
    causes = dict.fromkeys(map(_gist, explanations[1:]))
    return say("{pods}: {causes}.", pods=Count(count, "more pod"), causes=joined(causes, "; "))


class _Space:
    """The characters that are left."""

    def __init__(self, context: RenderContext, taken: Iterable[Fact]) -> None:
        self._context = context
        self.left = MOST_CHARACTERS - _MARK_LENGTH - sum(self._length(fact) for fact in taken)

    def _length(self, fact: Fact) -> int:
        return sum(len(run.text) for run in runs(fact, self._context)) + 1

    def take(self, fact: Fact | None) -> Fact | None:
        if fact is None or self._length(fact) > self.left:
            return None
        self.left -= self._length(fact)
        return fact


def _cluster_s_words(explanation: Explanation, space: _Space) -> Fact | None:
    """Where we have no better words for the cause. Errors put the root last, so a long one loses its start."""
    if explanation.advice and not explanation.advice[0].needs_quote:
        return None
    if explanation.is_expected_wait:
        return None
    for phrase in explanation.evidence:
        message = phrase.facts.get("message")
        if isinstance(message, Code):
            most = max(space.left - 2, _SHORTEST_QUOTE)
            space.left -= min(most, len(message.text)) + 1
            if len(message.text) <= most:
                return message
            is_scheduler_s = "nodes are available" in message.text  # which ends on preemption
            return Code(f"{message.text[:most]}…" if is_scheduler_s else f"…{_from_a_word(message.text[-most:])}")
    return None


def _from_a_word(end: str) -> str:
    start = end.find(" ", 0, _LONGEST_WORD)
    return end[start:] if start >= 0 else end


def root_cause_line(root_cause: RootCause) -> Fact:
    headline = Strong(capitalised(root_cause.headline))
    return say("{headline} {time} ago", headline=headline, time=Since(root_cause.at)) if root_cause.at else headline


def hit_lines(hits: Iterable[Hit], most: int) -> list[Fact]:
    """`Down: etl/ingest 0/5 and shop/thumbs 0/4.`, and so on for each impact, the worst first."""
    by_impact: dict[Impact, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: hit.impact, reverse=True):
        by_impact.setdefault(hit.impact, []).append(hit)
    lines: list[Fact] = []
    for impact, alike in by_impact.items():
        names = listing(map(_name_and_share, alike), most, total=len(alike))
        lines.append(say("{label}: {names}.", label=_IMPACT_LABELS[impact], names=names))
    return lines


def _name_and_share(hit: Hit) -> Phrase:
    return say(
        "{name} {ready}/{desired}", name=name_of(hit.workload), ready=hit.replicas.ready, desired=hit.replicas.desired
    )


def root_cause_parts(
    root_cause: RootCause,
    hits: Sequence[Hit],
    context: RenderContext,
    *,
    heading: Fact,
    most: int,
    example: Explanation | None = None,
) -> Iterator[Part]:
    """For those who can mend it. The cluster's own words are those of the `example`, where the fix needs them."""
    need = say("The waiting pods need {amounts}.", amounts=listing(root_cause.need)) if root_cause.need else None
    lines = [heading, *hit_lines(hits, most)]
    if need or root_cause.detail:
        lines.append(joined((need, root_cause.detail), " "))
    advice = root_cause.advice
    if example and advice and advice.needs_quote and (quote := _cluster_s_words(example, _Space(context, lines))):
        lines.append(quote)
    yield Status(max(hit.impact for hit in hits), [*lines, *(fix_lines(advice) if advice else ())])
    if advice:
        yield from instructions(advice, context)

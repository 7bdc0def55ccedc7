"""The pieces of a diagnosis that answers, alerts and `fit` all show."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.model.findings import Advice, Explanation, ReplicaCounts, Room
from bot.model.kinds import Availability
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Fact, Link, Ref, Since, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.views.document import Context, Part, Preformatted, RenderContext, text
from bot.views.render.inline import bullet, capitalised


def name_of(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.name}"


def target_of(workload: Workload) -> str:
    """What to type to ask about just this workload."""
    return f"{workload.namespace}/{workload.kind.lower()}/{workload.name}"


def titled(workload: Workload) -> Fact:
    return say("{name} ({kind})", name=Strong(name_of(workload)), kind=workload.plain_kind)


def replicas_line(replicas: ReplicaCounts, waited: Fact | None) -> Fact:
    counts = (
        say("{ready} of {desired} ready", ready=replicas.ready, desired=replicas.desired)
        if replicas.desired > 1 or replicas.ready
        else None,
        (say("{count} Pending", count=replicas.pending) if replicas.desired > 1 or replicas.ready else "Pending")
        if replicas.pending
        else None,
        say("{count} not created", count=replicas.uncreated) if replicas.uncreated else None,
    )
    return joined((joined(counts, ", "), waited and say("for {time}", time=waited)), " ")


class Depth(NamedTuple):
    """How much of an explanation to show."""

    evidence: int
    fixes: int
    instructions: int  # how many of the fixes come with their command or YAML


GLANCE, ALERT, ANSWER, EVERYTHING = Depth(1, 1, 0), Depth(2, 3, 1), Depth(99, 3, 1), Depth(99, 3, 3)


def heading(workload: Workload, replicas: ReplicaCounts, waited: Fact | None, *more: Fact | None) -> list[Fact]:
    return [joined((titled(workload), *more)), replicas_line(replicas, waited)]


def explanation_parts(
    why: Explanation, context: RenderContext, depth: Depth, above: Sequence[Fact] = (), *, count: bool = False
) -> Iterator[Part]:
    summary: Fact = Strong(why.summary)
    if count:
        summary = say("{pods}: {summary}", pods=Count(why.pods, "pod"), summary=summary)
    yield text(*above, summary, *map(bullet, why.evidence[: depth.evidence]))
    for i, advice in enumerate(why.advice[: depth.fixes]):
        yield from _advice(advice, context, instructions=i < depth.instructions)
    if url := context.runbooks.get(why.cause):
        yield Context(Link(url, f"Runbook for {why.cause}"))


def _advice(advice: Advice, context: RenderContext, *, instructions: bool) -> Iterator[Part]:
    words = say("Would schedule: {text}", text=advice.text) if advice.verified else capitalised(advice.text)
    unproven = "not verified" if advice.room and not advice.verified else None
    yield text(
        say("→ {words} ({terms})", words=words, terms=joined((_room(advice.room), unproven, advice.actor), "; "))
    )
    if advice.costs:
        yield Context(joined(advice.costs, " "), indented=True)
    if not instructions:
        return
    if advice.where:
        yield Context(advice.where, indented=True)
        yield Preformatted(advice.yaml)
    if commands := [shlex.join(each.argv) for each in advice.commands if context.audience.sees(each.namespace)]:
        yield Preformatted("\n".join(commands))


def _room(room: Room | None) -> Fact | None:
    if room is None or room.wanted == 1:
        return None
    if room.placed == room.wanted:
        return say("all {count} pods", count=room.wanted) if room.wanted > 2 else "both pods"
    return say(
        "{floor}{placed} of {wanted} pods",
        floor="at least " if room.at_least else "",
        placed=room.placed,
        wanted=room.wanted,
    )


def caveats(snapshot: Snapshot, context: RenderContext) -> list[Part]:
    """What the reader should know about the view behind any answer."""
    notes: list[Fact] = []
    if snapshot.stale_since:
        notes.append(
            say(
                "The cluster cannot be reached. This is what was last known, {age} ago.",
                age=Since(snapshot.stale_since),
            )
        )
    elif stale := [kind.name for kind in snapshot.kinds_that_are(Availability.STALE)]:
        notes.append(say("What is known of {kinds} may be out of date.", kinds=listing(stale)))
    if snapshot.only_namespaces:
        notes.append(
            say(
                "Nodes, volumes and other namespaces are not in view, so causes come from the cluster's messages, "
                "and no fix is verified."
            )
        )
    if snapshot.lone_namespace:
        words = "All pods here are in {name}. If the dump left out other namespaces, nodes are fuller than they look."
        notes.append(say(words, name=snapshot.lone_namespace))
    if skipped := [each for each in snapshot.skipped if context.audience.sees(each.namespace)]:
        names = (
            say(
                "{kind} {name} ({why})",
                kind=each.kind,
                name=Ref(each.kind, each.namespace, each.name),
                why=Code(each.reason[:150]),
            )
            for each in skipped
        )
        notes.append(say("Malformed, and skipped: {names}.", names=listing(names)))
    return [Context(each) for each in notes]

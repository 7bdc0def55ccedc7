"""The pieces of a diagnosis that answers, alerts and `fit` all show."""

import shlex
from collections.abc import Iterator, Sequence

from bot.model.findings import Advice, Explanation, Room, Standing
from bot.model.snapshot import Snapshot, State
from bot.model.wording import Code, Count, Fact, Link, Ref, Since, Strong, joined, listing, say
from bot.model.workloads import Workload
from bot.views.page import Note, Part, Reader, Text, Verbatim, text
from bot.views.prose import bullet, capitalised


def name_of(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.name}"


def target_of(workload: Workload) -> str:
    """What to type to ask about just this workload."""
    return f"{workload.namespace}/{workload.kind.lower()}/{workload.name}"


def titled(workload: Workload) -> Fact:
    return say("{name} ({kind})", name=Strong(name_of(workload)), kind=workload.kind)


def standing_line(standing: Standing, waited: Fact | None) -> Fact:
    counts = (
        say("{ready} of {desired} ready", ready=standing.ready, desired=standing.desired)
        if standing.desired > 1 or standing.ready
        else None,
        (say("{count} Pending", count=standing.pending) if standing.desired > 1 or standing.ready else "Pending")
        if standing.pending
        else None,
        say("{count} not created", count=standing.uncreated) if standing.uncreated else None,
    )
    return joined((joined(counts, ", "), waited and say("for {time}", time=waited)), " ")


def explanation_parts(
    why: Explanation, reader: Reader, *, heading: Sequence[Fact] = (), count: bool = False, most: int = 99, how: int = 3
) -> Iterator[Part]:
    """`most` bounds the evidence, and `how` the fixes that come with a command. With none, costs are left out too."""
    summary: Fact = Strong(why.summary)
    if count:
        summary = say("{pods}: {summary}", pods=Count(why.pods, "pod"), summary=summary)
    yield text(*heading, summary, *map(bullet, why.evidence[:most]))
    for i, advice in enumerate(why.advice):
        yield from advice_parts(advice, reader, with_cost=how > 0, in_full=i < how)
    if url := reader.runbooks.get(why.cause):
        yield Note(Link(url, f"Runbook for {why.cause}"))


def advice_parts(advice: Advice, reader: Reader, *, with_cost: bool, in_full: bool) -> Iterator[Part]:
    words = say("Would schedule: {text}", text=advice.text) if advice.verified else capitalised(advice.text)
    unproven = "not verified" if advice.room and not advice.verified else None
    terms = joined((_room(advice.room), unproven, advice.actor), "; ")
    costs = advice.costs if with_cost else ()
    yield Text([joined((say("→ {words} ({terms}).", words=words, terms=terms), *costs), " ")])
    if not in_full:
        return
    if advice.where:
        yield Note(advice.where)
        yield Verbatim(advice.yaml)
    if commands := [shlex.join(each.argv) for each in advice.commands if reader.audience.sees(each.namespace)]:
        yield Verbatim("\n".join(commands))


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


def caveats(snapshot: Snapshot, reader: Reader) -> list[Part]:
    """What the reader should know about the view behind any answer."""
    notes: list[Fact] = []
    if snapshot.stale_since:
        notes.append(
            say(
                "The cluster cannot be reached. This is what was last known, {age} ago.",
                age=Since(snapshot.stale_since),
            )
        )
    elif stale := [kind for kind, state in snapshot.states.items() if state == State.STALE]:
        notes.append(say("What is known of {kinds} may be out of date.", kinds=listing(stale)))
    if snapshot.only_namespaces:
        notes.append(
            say(
                "Nodes, volumes and other namespaces are not in view, so causes come from the cluster's messages, "
                "and no fix is verified."
            )
        )
    if skipped := [each for each in snapshot.skipped if reader.audience.sees(each.namespace)]:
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
    return [Note(each) for each in notes]

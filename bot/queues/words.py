"""What the findings about both kinds of queue have in common."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import Any

import msgspec

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.kinds import AnyKind
from bot.model.kueue import KueueWorkload
from bot.model.meta import Object
from bot.model.proposals import Actor, Command, Proposal
from bot.model.text import Amount, Listing, Phrase, Ref, capitalised, listing, say

_MOST_HOLDERS = 3


def ref_to_work(item: Object) -> Ref:
    """A Kueue Workload or a PodGroup, by the name of the Job or the like that people know."""
    owner = item.metadata.owner
    is_one_thing = owner is not None and (owner.controller or owner.kind != "Pod")
    return Ref("Workload", item.namespace, owner.name if owner and is_one_thing else item.name)


def largest_holders(resource: str, held: Iterable[tuple[Ref, int]], not_running: Container[Ref] = ()) -> Listing | None:
    """The pods of one workload count together."""
    totals: Counter[Ref] = Counter()
    for holder, amount in held:
        totals[holder] += amount
    shares = []
    for who, amount in (+totals).most_common(_MOST_HOLDERS):
        words = "{who} ({amount}, and is itself Pending)" if who in not_running else "{who} ({amount})"
        shares.append(say(words, who=who, amount=Amount(resource, amount)))
    return listing(shares, total=len(+totals)) if shares else None


def one_and_then(first: Proposal, second: Proposal) -> Proposal:
    """For two things of which neither is enough."""
    in_order = (say("Run the command only once the rest is done."),) if second.commands and not first.commands else ()
    return first._replace(
        text=say("{first}, and {second}", first=first.text, second=second.text),
        actor="platform" if "platform" in (first.actor, second.actor) else "team",
        costs=first.costs + second.costs + in_order,
        commands=first.commands + second.commands,
        target=first.target or second.target,
    )


def held_by(holders: Listing | None) -> Phrase | str:
    """To follow a sentence on how much is free."""
    return say(" The rest is held by {holders}.", holders=holders) if holders else ""


def queued(summary: Phrase, *proposals: Proposal, evidence: Iterable[Phrase] = ()) -> Finding:
    return Finding(Cause.QUEUED, summary, tuple(evidence), proposals)


def blocked(summary: Phrase, *proposals: Proposal, evidence: Iterable[Phrase] = ()) -> Finding:
    return Finding(Cause.QUEUE_BLOCKED, summary, tuple(evidence), proposals)


def whole_queue_blocked(name: str, headline: Phrase, *proposals: Proposal) -> Finding:
    """For a fault that holds up all that is in a queue, whoever's it is."""
    summary = say("{headline}.", headline=capitalised(headline))
    root_cause = RootCause(RootKind.QUEUE, headline, subject=name)
    return Finding(Cause.QUEUE_BLOCKED, summary, proposals=proposals, root_cause=root_cause)


def on_object(verb: str, kind: AnyKind, item: Object, *arguments: str) -> Command:
    where = ("-n", item.namespace) if item.namespace else ()
    return Command(("kubectl", *where, verb, f"{kind.resource}/{item.name}", *arguments), item.namespace)


def take_out(workload: KueueWorkload, actor: Actor, cost: Phrase) -> Proposal:
    text = say("take {work} out of the queue", work=ref_to_work(workload))
    return by_patch(text, actor, kinds.KUEUE_WORKLOAD, workload, {"active": False}).with_cost(cost)


def by_patch(text: Phrase, actor: Actor, kind: AnyKind, item: Object, spec: Mapping[str, Any]) -> Proposal:
    """With the command that sets these fields of its spec. A Workload's owner does not write its spec."""
    patch = msgspec.json.encode({"spec": spec}).decode()
    command = on_object("patch", kind, item, "--type=merge", "-p", patch)
    return Proposal(text, actor, commands=(command,), target=None if kind is kinds.KUEUE_WORKLOAD else item)

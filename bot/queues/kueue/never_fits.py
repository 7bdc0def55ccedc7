"""Words a Workload that its ClusterQueue could not admit, or its flavor's nodes not hold, even if they were empty."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from bot.model import kinds
from bot.model.controllers import Job, qualified_kind
from bot.model.findings import Finding
from bot.model.kueue import GROUP, ClusterQueue, KueueWorkload, PodSet
from bot.model.proposals import Proposal, kubectl
from bot.model.selectors import Requirement
from bot.model.slips import meant_by
from bot.model.snapshot import Snapshot
from bot.model.taints import Taint
from bot.model.text import Amount, Code, Count, Fact, Listing, Phrase, joined, listing, say
from bot.queues.kueue import held, no_room
from bot.queues.kueue.flavors import (
    FlavorMismatch,
    NeverFits,
    Shortage,
    Shortfalls,
    Supplies,
    TopologyMismatch,
    Uncovered,
    Unsuited,
)
from bot.queues.kueue.more_quota import with_quota
from bot.queues.kueue.own_pods import by_own_old_pods
from bot.queues.words import blocked


class _Wording(NamedTuple):
    fault: str
    advice: str


_TOPOLOGY_WORDS = {
    TopologyMismatch.NONE_OFFERED: _Wording(
        "it asks for a topology, and {flavor} has none", "submit it again without its topology annotation"
    ),
    TopologyMismatch.NOT_ASKED: _Wording(
        "{flavor} takes only work that asks for a topology",
        "submit it again with the annotation {any_topology} on its pods",
    ),
    TopologyMismatch.NO_SUCH_LEVEL: _Wording(
        "it asks for {levels}, which is no level of the topology of {flavor}",
        "submit it again, asking for one of the levels of the Topology {topology}",
    ),
}


def finding(verdict: NeverFits, workload: KueueWorkload, queue: ClusterQueue, supplies: Supplies) -> Finding:
    match verdict:
        case Uncovered():
            return _uncovered(verdict, workload, queue, supplies.snapshot)
        case Unsuited():
            return _unsuited(verdict, queue)
    short = verdict.nearest
    if not short.too_large and (stalled := by_own_old_pods(short, workload, queue, supplies)):
        return stalled
    if short.too_large or not short.quota:
        return _too_large(short, workload, queue, supplies)
    return held.for_good(short, workload, queue, supplies)


def in_short(verdict: NeverFits) -> Phrase:
    """For those who wait behind it, and may be of another team."""
    if isinstance(verdict, Uncovered):
        return say("asks for {resource}, for which the queue has no quota", resource=Code(verdict.resource))
    if isinstance(verdict, Unsuited):
        return say("suits none of the queue's flavors")
    if too_large := verdict.nearest.too_large:
        return say("asks for {asked}, where the queue can give {most} at most", **_figures(too_large))
    if not verdict.nearest.quota:
        return say("needs {room}, which there will never be", room=no_room.needs(verdict.nearest.room[0]))
    return say("waits for quota that is held by work which will not end")


def _figures(shortages: Sequence[Shortage]) -> dict[str, Listing]:
    return {
        "asked": listing(Amount(each.resource, each.asked, named=True) for each in shortages),
        "most": listing(Amount(each.resource, each.room.most) for each in shortages),
    }


def _uncovered(verdict: Uncovered, workload: KueueWorkload, queue: ClusterQueue, snapshot: Snapshot) -> Finding:
    resource, name = Code(verdict.resource), Code(queue.name)
    cover = Proposal(say("give {queue} a quota for {resource}", queue=name, resource=resource), "platform")
    if limit_range := _limit_range_that_adds(verdict, workload.namespace, snapshot):
        words = (
            "The LimitRange {source} adds a request for {resource}, and the ClusterQueue {queue} has no quota for it."
        )
        exclude = say("or list it under {field} in Kueue's configuration", field=Code("excludeResourcePrefixes"))
        summary = say(words, source=Code(limit_range), resource=resource, queue=name)
        return blocked(summary, Proposal(say("{cover}, {exclude}", cover=cover.text, exclude=exclude), "platform"))
    summary = say(
        "It asks for {resource}, and the ClusterQueue {queue} has no quota for it.", resource=resource, queue=name
    )
    covered = [each for group in queue.spec.resource_groups for each in group.covered_resources]
    evidence = [say("The queue covers {resources}.", resources=listing(map(Code, covered), 6))] if covered else []
    if near := meant_by(verdict.resource, covered):
        ask = Proposal(say("ask for {near}, if that is what was meant", near=Code(near)))
        return blocked(summary, ask, cover, evidence=evidence)
    return blocked(
        summary, Proposal(say("submit it to a queue that has some, or drop that request")), cover, evidence=evidence
    )


def _limit_range_that_adds(verdict: Uncovered, namespace: str, snapshot: Snapshot) -> str | None:
    for container in verdict.pod_set.spec.all_containers:
        if verdict.resource in container.resources.requests | container.resources.limits:
            return None
    for limit_range in snapshot.list(kinds.LIMIT_RANGE, namespace):
        for rule in limit_range.spec.limits:
            if rule.type == "Container" and verdict.resource in rule.default | rule.default_request:
                return limit_range.name
    return None


def _unsuited(verdict: Unsuited, queue: ClusterQueue) -> Finding:
    mismatches = sorted(verdict.mismatches, key=lambda mismatch: isinstance(mismatch.why, Taint))
    reasons = listing((_mismatch_words(mismatch, verdict.pod_set) for mismatch in mismatches), 2)
    summary = say("No flavor of the ClusterQueue {queue} suits it: {reasons}.", queue=Code(queue.name), reasons=reasons)
    advice = [each for mismatch in mismatches[:2] for each in _ways_to_suit(mismatch)]
    return blocked(summary, *advice, Proposal(say("submit it to a queue that has a flavor for it")))


def _mismatch_words(mismatch: FlavorMismatch, pod_set: PodSet) -> Phrase:
    flavor, why = mismatch
    if isinstance(why, TopologyMismatch):
        levels = listing(map(Code, pod_set.topology_request.levels))
        return say(_TOPOLOGY_WORDS[why].fault, flavor=Code(flavor.name), levels=levels)
    if isinstance(why, Taint):
        words = "{flavor} has the taint {taint}, which it does not tolerate"
        return say(words, flavor=Code(flavor.name), taint=Code(str(why)))
    has = Code(f"{why.key}={flavor.spec.node_labels[why.key]}")
    return say("{flavor} has {has}, and it asks for {asks}", flavor=Code(flavor.name), has=has, asks=Code(str(why)))


def _ways_to_suit(mismatch: FlavorMismatch) -> Iterator[Proposal]:
    flavor, why = mismatch
    name = Code(flavor.name)
    if isinstance(why, TopologyMismatch):
        any_topology = Code(f'{GROUP}/podset-unconstrained-topology: "true"')
        topology = Code(flavor.spec.topology_name)
        yield Proposal(say(_TOPOLOGY_WORDS[why].advice, topology=topology, any_topology=any_topology))
        return
    if isinstance(why, Requirement):
        pair = Code(f"{why.key}={flavor.spec.node_labels[why.key]}")
        cost = say("It then runs on the nodes of {flavor}.", flavor=name)
        yield Proposal(say("submit it again, selecting {pair}, or to another queue", pair=pair), costs=(cost,))
        return
    in_pod = no_room.tolerate(why)
    yield in_pod
    text = say("add that toleration to the ResourceFlavor {flavor}", flavor=name)
    yield Proposal(text, "platform", changes=in_pod.changes)


def _too_large(short: Shortfalls, workload: KueueWorkload, queue: ClusterQueue, supplies: Supplies) -> Finding:
    """For its quota, for the nodes, or for both."""
    state = supplies.nodes.state
    sentences = [no_room.summary(lack, state) for lack in short.room[:1]]
    ways = [way for lack in short.room[:1] for way in no_room.ways_to_room(lack, supplies.nodes)]
    evidence = [no_room.summary(lack, state) for lack in short.room[1:]]
    if short.too_large:
        sentences.insert(0, _over_quota(short.too_large, workload, queue))
        evidence.append(say("That is in {flavor}, the flavor that comes nearest.", flavor=Code(short.quota[0].flavor)))
    ways = with_quota(ways, short.quota, queue)
    if fewer := _fewer_pods(short, workload, supplies.snapshot):
        ways.insert(len(ways) if short.room else 0, fewer)
    return blocked(say("{sentences}", sentences=joined(sentences, " ")), *ways, evidence=evidence)


def _over_quota(shortages: Sequence[Shortage], workload: KueueWorkload, queue: ClusterQueue) -> Phrase:
    pods: Fact = say(" for its {pods}", pods=Count(workload.pod_count, "pod")) if workload.pod_count > 1 else ""
    return say(
        "It asks for {asked}{pods} at once, and the ClusterQueue {queue} can never give more than {most}{how}.",
        pods=pods,
        queue=Code(queue.name),
        how=", even by borrowing" if any(each.room.most > each.room.nominal for each in shortages) else "",
        **_figures(shortages),
    )


def _fewer_pods(short: Shortfalls, workload: KueueWorkload, snapshot: Snapshot) -> Proposal | None:
    if len(workload.spec.pod_sets) != 1 or workload.spec.pod_sets[0].min_count is not None:
        return None
    by_quota = [workload.pod_count * each.room.free // each.asked for each in short.quota]
    fit = min([*by_quota, *(lack.fit for lack in short.room)])
    if not fit:
        return None
    cost = say("Only if its pods need not all run at once.")
    owner = workload.metadata.owner
    job = snapshot.controller_of(workload.namespace, owner)
    if owner is None or qualified_kind(owner) != Job.behavior.kind:
        return Proposal(say("submit it again with at most {pods}", pods=Count(fit, "pod")), costs=(cost,))
    patch = msgspec.json.encode({"spec": {"parallelism": fit}}).decode()
    command = kubectl(workload.namespace, "patch", f"job/{owner.name}", "-p", patch)
    return Proposal(say("lower its parallelism to {count}", count=fit), costs=(cost,), commands=(command,), target=job)

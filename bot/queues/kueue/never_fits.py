"""Words a Workload that its ClusterQueue could not admit even if it were empty."""

from collections.abc import Iterator

import msgspec

from bot.model import kinds
from bot.model.controllers import Job, qualified_kind
from bot.model.findings import Finding
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.proposals import OtherTolerates, Proposal, kubectl
from bot.model.quantity import spell
from bot.model.selectors import Requirement
from bot.model.slips import meant_by
from bot.model.snapshot import Snapshot
from bot.model.taints import Taint
from bot.model.text import Amount, Code, Count, Fact, Phrase, listing, say
from bot.queues.kueue.flavors import FlavorMismatch, Shortage, TooLarge, Uncovered, Unsuited
from bot.queues.words import blocked, on_object

NeverFits = Uncovered | Unsuited | TooLarge


def finding(verdict: NeverFits, workload: KueueWorkload, queue: ClusterQueue, snapshot: Snapshot) -> Finding:
    match verdict:
        case Uncovered():
            return _uncovered(verdict, workload, queue, snapshot)
        case Unsuited():
            return _unsuited(verdict, queue)
        case TooLarge():
            return _too_large(verdict.shortage, workload, queue, snapshot)


def in_short(verdict: NeverFits) -> Phrase:
    """For those who wait behind it, and may be of another team."""
    if isinstance(verdict, TooLarge):
        _, resource, asked, room = verdict.shortage
        words = "asks for {asked}, where the queue can give {most} at most"
        return say(words, asked=Amount(resource, asked, named=True), most=Amount(resource, room.most))
    if isinstance(verdict, Uncovered):
        return say("asks for {resource}, for which the queue has no quota", resource=Code(verdict.resource))
    return say("suits none of the queue's flavors")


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
    reasons = listing(map(_mismatch_words, mismatches), 2)
    summary = say("No flavor of the ClusterQueue {queue} suits it: {reasons}.", queue=Code(queue.name), reasons=reasons)
    advice = [each for mismatch in mismatches[:2] for each in _ways_to_suit(mismatch)]
    return blocked(summary, *advice, Proposal(say("submit it to a queue that has a flavor for it")))


def _mismatch_words(mismatch: FlavorMismatch) -> Phrase:
    flavor, why = mismatch
    if isinstance(why, Taint):
        words = "{flavor} has the taint {taint}, which it does not tolerate"
        return say(words, flavor=Code(flavor.name), taint=Code(str(why)))
    has = Code(f"{why.key}={flavor.spec.node_labels[why.key]}")
    return say("{flavor} has {has}, and it asks for {asks}", flavor=Code(flavor.name), has=has, asks=Code(str(why)))


def _ways_to_suit(mismatch: FlavorMismatch) -> Iterator[Proposal]:
    flavor, why = mismatch
    name = Code(flavor.name)
    if isinstance(why, Requirement):
        pair = Code(f"{why.key}={flavor.spec.node_labels[why.key]}")
        cost = say("It then runs on the nodes of {flavor}.", flavor=name)
        yield Proposal(say("submit it again, selecting {pair}, or to another queue", pair=pair), costs=(cost,))
        return
    cost = say("The taint is there to keep out work that is not fit for those nodes.")
    changes = (OtherTolerates(why),)
    yield Proposal(
        say("submit it again with a toleration for {key}", key=Code(why.key)), changes=changes, costs=(cost,)
    )
    yield Proposal(say("add that toleration to the ResourceFlavor {flavor}", flavor=name), "platform", changes=changes)


def _too_large(shortage: Shortage, workload: KueueWorkload, queue: ClusterQueue, snapshot: Snapshot) -> Finding:
    flavor, resource, asked, room = shortage
    pods: Fact = say(" for its {pods}", pods=Count(workload.pod_count, "pod")) if workload.pod_count > 1 else ""
    summary = say(
        "It asks for {asked}{pods} at once, and the ClusterQueue {queue} can never give more than {most}{how}.",
        asked=Amount(resource, asked, named=True),
        pods=pods,
        queue=Code(queue.name),
        most=Amount(resource, room.most),
        how=", even by borrowing" if room.most > room.nominal else "",
    )
    evidence = [say("That is in {flavor}, the flavor that comes nearest.", flavor=Code(flavor))]
    advice = [_fewer_pods(shortage, workload, snapshot), _raise_quota(shortage, queue)]
    return blocked(summary, *filter(None, advice), evidence=evidence)


def _fewer_pods(shortage: Shortage, workload: KueueWorkload, snapshot: Snapshot) -> Proposal | None:
    if len(workload.spec.pod_sets) != 1 or workload.spec.pod_sets[0].min_count is not None:
        return None
    fit = workload.pod_count * shortage.room.most // shortage.asked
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


def _raise_quota(shortage: Shortage, queue: ClusterQueue) -> Proposal:
    flavor, resource, asked, room = shortage
    wanted = room.nominal + asked - room.most
    words = "raise the queue's {resource} in {flavor} to {wanted}"
    text = say(words, resource=Code(resource), flavor=Code(flavor), wanted=spell(resource, wanted))
    cost = say("Quota adds no nodes: they must be there, or come.")
    for group_at, group in enumerate(queue.spec.resource_groups):
        for flavor_at, quotas in enumerate(group.flavors):
            for at, quota in enumerate(quotas.resources):
                if (quotas.name, quota.name) == (flavor, resource):
                    path = f"/spec/resourceGroups/{group_at}/flavors/{flavor_at}/resources/{at}/nominalQuota"
                    patch = msgspec.json.encode([{"op": "replace", "path": path, "value": spell(resource, wanted)}])
                    command = on_object("patch", kinds.CLUSTER_QUEUE, queue, "--type=json", "-p", patch.decode())
                    return Proposal(text, "platform", costs=(cost,), commands=(command,), target=queue)
    return Proposal(text, "platform", costs=(cost,))

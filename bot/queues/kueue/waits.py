"""Words a Workload whose turn will come: what it waits for, who holds that, and where it stands."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from bot.model import kinds
from bot.model.findings import Finding
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.kueue_links import links_of
from bot.model.meta import Object
from bot.model.proposals import Proposal
from bot.model.quantity import parse
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Amount, Code, Fact, Listing, Phrase, Since, Span, listing, say
from bot.queues.kueue import messages
from bot.queues.kueue.flavors import MustWait, Shortage
from bot.queues.kueue.quota import Quotas
from bot.queues.words import blocked, by_patch, held_by, largest_holders, on_object, queued, ref_to_work

WAIT = Proposal(say("wait: it starts by itself when its turn comes"))


def for_checks(workload: KueueWorkload, snapshot: Snapshot) -> Finding:
    """It has its quota."""
    open_checks = [check for check in workload.status.admission_checks if check.state != "Ready"]
    if not open_checks:
        return queued(say("It has its quota, and Kueue is about to admit it."), WAIT)
    said = [
        say("{name}: {message}", name=Code(each.name), message=quote(each.message))
        for each in open_checks
        if each.message
    ]
    for check in open_checks:
        name, known = Code(check.name), snapshot.get(kinds.ADMISSION_CHECK, check.name)
        mend = Proposal(say("mend the admission check {name}", name=name), "platform")
        if check.state == "Rejected":
            summary = say("The admission check {name} has rejected it: {why}.", name=name, why=quote(check.message))
            return blocked(summary, Proposal(say("mend that, and then submit it again"), "platform"))
        if known and (why := known.status.why_inactive) is not None:
            summary = say(
                "It waits for the admission check {name}, which is not active: {why}.", name=name, why=quote(why)
            )
            return blocked(summary, mend)
        if snapshot.lacks(kinds.ADMISSION_CHECK, check.name):
            return blocked(say("It waits for the admission check {name}, which does not exist.", name=name), mend)
    names = listing(Code(check.name) for check in open_checks)
    summary = say("It has its quota, and waits for the admission check {names}.", names=names)
    look = on_object("describe", kinds.KUEUE_WORKLOAD, workload)
    return queued(
        summary, Proposal(say("wait; if it takes long, see what the check says"), commands=(look,)), evidence=said
    )


def backing_off(workload: KueueWorkload, now: datetime) -> Finding | None:
    again = workload.status.requeue_state.requeue_at if workload.status.requeue_state else None
    if again is None or again <= now:
        return None
    wait = Span((again - now).total_seconds())
    eviction = workload.eviction
    if eviction and eviction.reason == "PodsReadyTimeout":
        words = "Kueue evicted it because its pods did not all get ready in time, and queues it again in {wait}."
        return queued(say(words, wait=wait), Proposal(say("ask again once it has pods, to see what holds them up")))
    return queued(say("Kueue evicted it, and queues it again in {wait}.", wait=wait), WAIT)


def behind_head(head: KueueWorkload, queue: ClusterQueue, needs: Shortage | None, snapshot: Snapshot) -> Finding:
    words = "The ClusterQueue {queue} admits strictly in order (StrictFIFO), and {head} is at its head{why}."
    why: Fact = ""
    evidence = []
    if needs:
        asked = Amount(needs.resource, needs.asked, named=True)
        why = say(", waiting for {asked} of {flavor}", asked=asked, flavor=Code(needs.flavor))
        if holders := _holders([queue], needs, snapshot):
            evidence.append(say("That is held by {holders}.", holders=holders))
    summary = say(words, queue=Code(queue.name), head=ref_to_work(head), why=why)
    return queued(summary, WAIT, let_others_pass(queue), evidence=evidence)


def let_others_pass(queue: ClusterQueue) -> Proposal:
    text = say("let later work pass, with {strategy}", strategy=Code("BestEffortFIFO"))
    advice = by_patch(text, "platform", kinds.CLUSTER_QUEUE, queue, {"queueingStrategy": "BestEffortFIFO"})
    return advice.with_cost(say("Large work may then be passed again and again."))


def for_quota(verdict: MustWait, queue: ClusterQueue, quotas: Quotas, snapshot: Snapshot) -> Finding:
    shortage, *others = verdict.shortages
    flavor, resource, asked, room = shortage
    own = _holders([queue], shortage, snapshot)
    is_lent = room.used + asked <= room.nominal
    borrowers = [other for other in quotas.fellows(queue) if _borrows(other, shortage, quotas)]
    of_cohort = _holders(borrowers if is_lent else quotas.fellows(queue), shortage, snapshot)

    waits = say(
        "It waits in the ClusterQueue {queue} for {asked} of {flavor}",
        queue=Code(queue.name),
        asked=Amount(resource, asked, named=True),
        flavor=Code(flavor),
    )
    evidence = [_other_flavor(other) for other in others[:2]]
    if is_lent:
        holders = say(", for {holders}", holders=of_cohort) if of_cohort else ""
        summary = say(
            "{waits}. The queue has that much, but its cohort has borrowed it{holders}.", waits=waits, holders=holders
        )
        return queued(summary, WAIT, *_reclaim(queue), evidence=[*_no_reclaim(queue), *evidence])

    summary = say(
        "{waits}, where {free} of {most} is free.{held}",
        waits=waits,
        free=Amount(resource, room.free),
        most=Amount(resource, room.most),
        held=held_by(own or of_cohort),
    )
    if own and of_cohort:
        evidence.insert(0, say("In the rest of its cohort, it is held by {holders}.", holders=of_cohort))
    evidence.append(say("More nodes would not help, since they add no quota."))
    return queued(summary, WAIT, evidence=evidence)


def _borrows(queue: ClusterQueue, shortage: Shortage, quotas: Quotas) -> bool:
    room = quotas.room(queue, shortage.flavor, shortage.resource)
    return room.used > room.nominal


def _no_reclaim(queue: ClusterQueue) -> Iterator[Phrase]:
    if queue.spec.preemption.reclaim_within_cohort == "Never":
        yield say(
            "With {policy}, lent quota comes back only when that work ends.", policy=Code("reclaimWithinCohort: Never")
        )


def _reclaim(queue: ClusterQueue) -> Iterator[Proposal]:
    if queue.spec.preemption.reclaim_within_cohort == "Never":
        text = say("let the queue take its quota back, with {policy}", policy=Code("reclaimWithinCohort: Any"))
        advice = by_patch(text, "platform", kinds.CLUSTER_QUEUE, queue, {"preemption": {"reclaimWithinCohort": "Any"}})
        yield advice.with_cost(say("Kueue then preempts the work that has borrowed it."))


def _other_flavor(shortage: Shortage) -> Phrase:
    free = Amount(shortage.resource, shortage.room.free, named=True)
    return say("The flavor {flavor} could serve too, and has {free} free.", flavor=Code(shortage.flavor), free=free)


def _holders(queues: Iterable[ClusterQueue], shortage: Shortage, snapshot: Snapshot) -> Listing | None:
    held: list[tuple[Object, int]] = []
    for queue in queues:
        held += [(holder, _held(holder, shortage)) for holder in links_of(snapshot).holders(queue.name)]
    return largest_holders(shortage.resource, held)


def _held(holder: KueueWorkload, shortage: Shortage) -> int:
    total = 0
    for assignment in holder.status.admission.pod_set_assignments if holder.status.admission else ():
        if assignment.flavors.get(shortage.resource) == shortage.flavor:
            total += parse(shortage.resource, assignment.resource_usage.get(shortage.resource, 0))
    return total


def place_in_line(workload: KueueWorkload, queue: ClusterQueue, snapshot: Snapshot) -> Phrase | None:
    """None where other teams' Workloads may not be in view."""
    links = links_of(snapshot)
    waiting, ahead = len(links.line(queue.name)), links.place(workload, queue.name)
    if snapshot.only_namespaces or waiting < queue.status.pending_workloads // 2:
        return None
    if not ahead:
        return say("It is first in line.")
    return say("It is about number {place} of {waiting} in line.", place=ahead + 1, waiting=waiting)


def last_eviction(workload: KueueWorkload, snapshot: Snapshot) -> Phrase | None:
    eviction = workload.eviction
    if eviction is None or not workload.spec.active:
        return None
    when = say(" {time} ago", time=Since(workload.since)) if workload.since else ""
    if eviction.reason != "Preempted":
        return say("Kueue evicted it{when}: {why}.", when=when, why=quote(eviction.message or eviction.reason))
    preemptor = links_of(snapshot).with_uid(messages.preemptor_uid(eviction.message))
    purpose = say(" for {other}", other=ref_to_work(preemptor)) if preemptor else ""
    return say("Kueue preempted it{when}{purpose}.", when=when, purpose=purpose)

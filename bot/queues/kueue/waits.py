"""Words a Workload whose turn will come: what it waits for, who holds that, and where it stands."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from bot.model import kinds
from bot.model.findings import Finding
from bot.model.kueue import GROUP, ClusterQueue, KueueWorkload
from bot.model.kueue_links import links_of
from bot.model.proposals import Proposal
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Amount, Code, Count, Fact, Listing, Phrase, Since, Span, listing, say
from bot.queues.kueue import messages, no_room
from bot.queues.kueue.flavors import MustWait, Shortage, Shortfalls, Supplies
from bot.queues.kueue.quota import Quotas
from bot.queues.kueue.room import NoRoom
from bot.queues.words import blocked, by_patch, held_by, on_object, queued, ref_to_work, take_out

_CHECK_ANSWERS_WITHIN = timedelta(minutes=30)
WAIT = Proposal(say("wait: it starts by itself when its turn comes"))


def for_checks(workload: KueueWorkload, snapshot: Snapshot, now: datetime) -> Finding:
    """It has its quota."""
    open_checks = [check for check in workload.status.admission_checks if check.state != "Ready"]
    if not open_checks:
        return queued(say("It has its quota, and Kueue is about to admit it."), WAIT)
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
        controller, since = known.spec.controller_name if known else "", check.last_transition_time or workload.since
        is_another_program = controller and not controller.startswith(f"{GROUP}/")  # Kueue's own may be silent
        if is_another_program and not check.has_spoken and since and now - since > _CHECK_ANSWERS_WITHIN:
            words = "It has its quota, and waits for the admission check {name}, which has said nothing for {time}."
            look_after = Proposal(say("see that the check's controller, {it}, runs", it=Code(controller)), "platform")
            return blocked(say(words, name=name, time=Since(since)), look_after)
    first, *others = open_checks
    says: Fact = say(", which says: {message}", message=quote(first.message)) if first.message else "."
    summary = say("It has its quota, and waits for the admission check {name}{says}", name=Code(first.name), says=says)
    evidence = [say("It waits for {name} too.", name=Code(each.name)) for each in others]
    look = on_object("describe", kinds.KUEUE_WORKLOAD, workload)
    wait = Proposal(say("wait; if it takes long, see what the check says"), commands=(look,))
    return queued(summary, wait, evidence=evidence)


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


def behind_head(head: KueueWorkload, queue: ClusterQueue, needs: Shortfalls | None, supplies: Supplies) -> Finding:
    words = "The ClusterQueue {queue} admits strictly in order (StrictFIFO), and {head} is at its head{why}."
    why: Fact = say(", waiting for {what}", what=_wanted(needs.quota, needs.room)) if needs else ""
    holders = _holders([queue], needs.quota[0], supplies) if needs and needs.quota else None
    evidence = [say("That is held by {holders}.", holders=holders)] if holders else []
    summary = say(words, queue=Code(queue.name), head=ref_to_work(head), why=why)
    return queued(summary, WAIT, let_others_pass(queue), evidence=evidence)


def let_others_pass(queue: ClusterQueue) -> Proposal:
    text = say("let later work pass, with {strategy}", strategy=Code("BestEffortFIFO"))
    advice = by_patch(text, "platform", kinds.CLUSTER_QUEUE, queue, {"queueingStrategy": "BestEffortFIFO"})
    return advice.with_cost(say("Large work may then be passed again and again."))


def waits_for(quota: Sequence[Shortage], queue: ClusterQueue, room: Sequence[NoRoom] = ()) -> Phrase:
    return say("It waits in the ClusterQueue {queue} for {what}", queue=Code(queue.name), what=_wanted(quota, room))


def _wanted(quota: Sequence[Shortage], room: Sequence[NoRoom]) -> Phrase:
    """Room is spoken of only once there is quota."""
    if not quota:
        return no_room.needs(room[0])
    by_flavor = []
    for flavor in dict.fromkeys(shortage.flavor for shortage in quota):
        asked = listing(Amount(each.resource, each.asked, named=True) for each in quota if each.flavor == flavor)
        by_flavor.append(say("{asked} of {flavor}", asked=asked, flavor=Code(flavor)))
    return say("{each}", each=listing(by_flavor))


def for_its_turn(verdict: MustWait, queue: ClusterQueue, supplies: Supplies) -> Finding:
    nearest, *others = verdict.choices
    finding = _for_quota(nearest.quota, queue, supplies) if nearest.quota else _for_room(nearest.room, queue, supplies)
    named = {shortage.flavor for shortage in nearest.quota}
    by_flavor = {other.quota[0].flavor: other.quota[0] for other in reversed(others) if other.quota}
    shortages = [shortage for flavor, shortage in reversed(by_flavor.items()) if flavor not in named]
    return finding.with_evidence(*map(_other_flavor, shortages[:2]))


def _for_room(room: Sequence[NoRoom], queue: ClusterQueue, supplies: Supplies) -> Finding:
    lack = room[0]
    summary = say(
        "{waits}, where {fit} now.{held}",
        waits=waits_for((), queue, room),
        fit=Count(lack.fit, "fits", "fit") if lack.fit else "none fits",
        held=say(" It is taken by {others}.", others=listing(lack.occupants)) if lack.pods else "",
    )
    return queued(summary, WAIT)


def _for_quota(short: Sequence[Shortage], queue: ClusterQueue, supplies: Supplies) -> Finding:
    worst, quotas = short[0], supplies.quotas
    waits = waits_for(short, queue)
    if all(each.room.used + each.asked <= each.room.nominal for each in short):
        lent_to = _holders(borrowers(queue, worst, quotas), worst, supplies)
        for_whom = say(", for {holders}", holders=lent_to) if lent_to else ""
        summary = say(
            "{waits}. The queue has that much, but its cohort has borrowed it{holders}.", waits=waits, holders=for_whom
        )
        return queued(summary, WAIT, *reclaim(queue), evidence=_no_reclaim(queue))

    may_borrow = worst.room.most > worst.room.nominal
    holders = _holders([queue, *quotas.fellows(queue)] if may_borrow else [queue], worst, supplies)
    free = [
        say("{free} of {most}", free=Amount(each.resource, each.room.free), most=Amount(each.resource, each.room.most))
        for each in short
    ]
    summary = say("{waits}, where {free} is free.{held}", waits=waits, free=listing(free), held=held_by(holders))
    return queued(summary, WAIT, evidence=[say("More nodes would not help, since they add no quota.")])


def borrowers(queue: ClusterQueue, shortage: Shortage, quotas: Quotas) -> list[ClusterQueue]:
    rooms = ((other, quotas.room(other, shortage.flavor, shortage.resource)) for other in quotas.fellows(queue))
    return [other for other, room in rooms if room.used > room.nominal]


def _no_reclaim(queue: ClusterQueue) -> Iterator[Phrase]:
    if queue.spec.preemption.reclaim_within_cohort == "Never":
        yield say(
            "With {policy}, lent quota comes back only when that work ends.", policy=Code("reclaimWithinCohort: Never")
        )


def reclaim(queue: ClusterQueue) -> Iterator[Proposal]:
    if queue.spec.preemption.reclaim_within_cohort != "Any":
        text = say("let the queue take its quota back, with {policy}", policy=Code("reclaimWithinCohort: Any"))
        advice = by_patch(text, "platform", kinds.CLUSTER_QUEUE, queue, {"preemption": {"reclaimWithinCohort": "Any"}})
        yield advice.with_cost(say("Kueue then preempts the work that has borrowed it."))


def _other_flavor(shortage: Shortage) -> Phrase:
    free = Amount(shortage.resource, shortage.room.free, named=True)
    return say("The flavor {flavor} could serve too, and has {free} free.", flavor=Code(shortage.flavor), free=free)


def _holders(queues: Sequence[ClusterQueue], shortage: Shortage, supplies: Supplies) -> Listing | None:
    return supplies.holders.listed(queues, shortage.flavor, shortage.resource)


def for_others_pods(workload: KueueWorkload, supplies: Supplies) -> Finding:
    """Where Kueue admits nothing, in any queue, while admitted work has pods that are not ready."""
    everyone = supplies.holders.of(supplies.snapshot.list(kinds.CLUSTER_QUEUE))
    unready = [holder for holder in everyone if holder.admitted.awaits_pods or holder.held_up]
    stuck = next((holder for holder in unready if holder.is_stuck and not holder.fails_to_leave), None)
    waits = say("It waits in the queue {queue}", queue=Code(workload.spec.queue_name))
    if stuck:
        words = "{waits} until the pods of all admitted work are ready, and {holder} is stuck Pending."
        out = take_out(
            stuck.admitted, "platform", say("Else Kueue evicts it only when its time is up. Tell its owner.")
        )
        return blocked(say(words, waits=waits, holder=stuck.ref), out)
    whose: Fact = listing(holder.ref for holder in unready) if unready else "all work that is admitted"
    return queued(say("{waits}, until the pods of {whose} are ready.", waits=waits, whose=whose), WAIT)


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

"""Follows a Workload that is not admitted through Kueue's steps, and stops at the first that holds it."""

from msgspec.structs import replace

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.kueue_links import links_of
from bot.model.proposals import Command, Proposal
from bot.model.redaction import quote
from bot.model.text import Code, listing, say
from bot.pools.all_pools import Pools
from bot.queues.kueue import faults, messages, never_fits, waits
from bot.queues.kueue.flavors import Assigner, FlavorVerdict, NeverEnough, NeverFits, Supplies
from bot.queues.kueue.holders import work_of
from bot.queues.kueue.messages import Standing, standing_of
from bot.queues.kueue.silence import Silence
from bot.queues.words import blocked, on_object, queued, ref_to_work, take_out, whole_queue_blocked

_QUEUE_KINDS = (kinds.LOCAL_QUEUE, kinds.CLUSTER_QUEUE, kinds.RESOURCE_FLAVOR)
_ONLY_KUEUE_KNOWS = (Standing.INVALID, Standing.UNKNOWN)


class Kueue:
    """For one Snapshot, at one time."""

    def __init__(self, pools: Pools) -> None:
        self._snapshot = pools.state.snapshot
        self._now = pools.now
        self._supplies = Supplies(pools)
        self.silence = Silence(self._snapshot, self._now)

    def diagnose(self, workload: KueueWorkload) -> Finding:
        finding = self._first_hold(workload)
        if finding.cause == Cause.QUEUED:
            symptom = say("Nothing is admitted from the queue {queue}", queue=Code(workload.spec.queue_name))
            finding = self.silence.outage(symptom) or finding
        if eviction := waits.last_eviction(workload, self._snapshot):
            finding = finding.with_evidence_first(eviction)
        # A message about preemption holds the path of another team's queue, and its UIDs have been looked up.
        if workload.message and workload.spec.active and not messages.preemptor_uid(workload.message):
            finding = finding.with_evidence(say("Kueue says: {message}", message=quote(workload.message)))
        return finding

    def _first_hold(self, workload: KueueWorkload) -> Finding:
        snapshot = self._snapshot
        local = snapshot.get(kinds.LOCAL_QUEUE, workload.spec.queue_name, workload.namespace)
        queue = snapshot.get(kinds.CLUSTER_QUEUE, local.spec.cluster_queue) if local else None
        if not workload.spec.active:
            return faults.deactivated(workload, self._lasting_hold(workload, queue) if queue else None)
        if workload.status.admission:
            return waits.for_checks(workload, snapshot, self._now)
        if local is None and snapshot.knows(kinds.LOCAL_QUEUE):
            return faults.no_local_queue(workload, snapshot)
        if local and (finding := faults.of_local_queue(local, snapshot)):
            return finding
        if queue is None:
            return waits.backing_off(workload, self._now) or self._by_its_word(workload, workload)
        fault = faults.of_cluster_queue(queue, snapshot) or faults.namespace_refused(
            workload.namespace, queue, snapshot
        )
        return fault or self._in_queue(workload, queue)

    def _lasting_hold(self, workload: KueueWorkload, queue: ClusterQueue) -> Finding | None:
        verdict = self._verdict(workload, queue)
        return never_fits.finding(verdict, workload, queue, self._supplies) if isinstance(verdict, NeverFits) else None

    def _in_queue(self, workload: KueueWorkload, queue: ClusterQueue) -> Finding:
        verdict, judged = self._verdict(workload, queue), self._judged(workload, queue)
        standing = standing_of(judged)
        if isinstance(verdict, NeverFits):
            return never_fits.finding(verdict, workload, queue, self._supplies)
        is_unchecked = verdict is None or not self._snapshot.knows(kinds.RESOURCE_FLAVOR)
        if standing is Standing.INVALID and (finding := faults.outside_limits(workload, self._snapshot)):
            return finding
        if standing in _ONLY_KUEUE_KNOWS or (standing is Standing.REFUSED and is_unchecked):
            return self._by_its_word(workload, judged)
        if finding := waits.backing_off(workload, self._now):
            return finding

        head = self._head_of(queue)
        if queue.is_strict and head and head is not workload:
            finding = self._behind(head, queue)
        elif verdict and not messages.is_preempting(judged):
            finding = waits.for_its_turn(verdict, queue, self._supplies)
        else:
            return self._by_its_word(workload, judged, queue)
        place = waits.place_in_line(workload, queue, self._snapshot)
        if place and finding.cause == Cause.QUEUED:
            return replace(finding, summary=say("{why} {place}", why=finding.summary, place=place))
        return finding

    def _judged(self, workload: KueueWorkload, queue: ClusterQueue) -> KueueWorkload:
        """The Workload whose message speaks for this one."""
        if standing_of(workload) is not Standing.UNJUDGED:
            return workload
        return links_of(self._snapshot).judged_like(workload, queue.name) or workload

    def _verdict(self, workload: KueueWorkload, queue: ClusterQueue) -> FlavorVerdict:
        verdict = Assigner(workload, queue, self._supplies, self._judged(workload, queue)).verdict()
        if not isinstance(verdict, NeverEnough) or not messages.is_preempting(workload):
            return verdict
        holders = self._supplies.holders.of([queue, *self._supplies.quotas.fellows(queue)])
        return verdict if any(holder.fails_to_leave for holder in holders) else None  # Kueue has found whom to preempt

    def _head_of(self, queue: ClusterQueue) -> KueueWorkload | None:
        """Kueue sets aside those that are backing off, and those of a namespace that the queue refuses."""
        for workload in links_of(self._snapshot).line(queue.name):
            is_refused = faults.namespace_refused(workload.namespace, queue, self._snapshot)
            if not is_refused and not waits.backing_off(workload, self._now):
                return workload
        return None

    def _behind(self, head: KueueWorkload, queue: ClusterQueue) -> Finding:
        verdict = self._verdict(head, queue)
        if isinstance(verdict, NeverFits):
            why = never_fits.in_short(verdict)
        elif standing_of(head) in _ONLY_KUEUE_KNOWS:
            why = say("is one that Kueue refuses")
        else:
            return waits.behind_head(head, queue, verdict.choices[0] if verdict else None, self._supplies)
        words = "the ClusterQueue {queue} admits strictly in order (StrictFIFO), and {head}, at its head, {why}"
        headline = say(words, queue=Code(queue.name), head=ref_to_work(head), why=why)
        out = take_out(head, "platform", say("It cannot start as things are. Tell its owner."))
        comes_back = work_of(head, self._snapshot).runs_until_stopped  # its controller would queue another
        return whole_queue_blocked(queue.name, headline, *([] if comes_back else [out]), waits.let_others_pass(queue))

    def _by_its_word(
        self, workload: KueueWorkload, judged: KueueWorkload, queue: ClusterQueue | None = None
    ) -> Finding:
        """Where the objects are not in view, or show nothing against it."""
        unseen = [kind.plural for kind in _QUEUE_KINDS if not self._snapshot.knows(kind)]
        unchecked = (say("its queue, since {kinds} are not in view", kinds=listing(unseen)),) if unseen else ()
        name = Code(workload.spec.queue_name)
        if standing_of(judged) is not Standing.UNJUDGED:
            finding = self._as_judged(judged, name, queue)
        else:
            symptom = say("Kueue has not yet looked at it in the queue {queue}", queue=name)
            silent = self.silence.unexplained(symptom, None if unseen else workload.since, workload.name)
            finding = self.silence.outage(symptom) or silent
        if judged is not workload:
            words = "Kueue has set it aside, since it is just like {other}, of which it says: {message}"
            finding = finding.with_evidence(say(words, other=ref_to_work(judged), message=quote(judged.message)))
        return replace(finding, unchecked=unchecked)

    def _as_judged(self, judged: KueueWorkload, name: Code, queue: ClusterQueue | None) -> Finding:
        standing = standing_of(judged)
        look = on_object("describe", kinds.KUEUE_WORKLOAD, judged)
        wait = Proposal(say("wait; if it takes long, read its Workload"), commands=(look,))
        mend = Proposal(say("mend what Kueue names"), commands=(look,), needs_quote=True)
        if messages.awaits_others_pods(judged):
            return waits.for_others_pods(judged, self._supplies)
        if standing is Standing.PASSES:
            why = ", while Kueue preempts other work for it" if messages.is_preempting(judged) else " for its turn"
            return queued(say("It waits in the queue {queue}{why}.", queue=name, why=why), wait)
        if standing is Standing.NO_ROOM:
            return self._for_topology(name, queue, wait, look)
        if standing is Standing.UNKNOWN:
            words = "Kueue has not admitted it from the queue {queue}, and nothing shows that it will: {message}"
            finding = blocked(say(words, queue=name, message=quote(judged.message)), mend)
            return finding.in_doubt(say("That is not a message that why-pending knows."))
        return blocked(say("Kueue will not admit it from the queue {queue} as things are.", queue=name), mend)

    def _for_topology(self, name: Code, queue: ClusterQueue | None, wait: Proposal, look: Command) -> Finding:
        """Kueue finds no room, where a count of the nodes finds some or cannot be made."""
        symptom = say("Kueue finds no room for it in the topology of the queue {queue}", queue=name)
        holders = self._supplies.holders.of([queue, *self._supplies.quotas.fellows(queue)]) if queue else []
        if ending := [holder.ref for holder in holders if holder.will_end]:
            summary = say("{symptom}, beside {others}.", symptom=symptom, others=listing(dict.fromkeys(ending)))
            return queued(summary, wait).in_doubt(say("Whether there is room once that has ended is not known."))
        summary = say("{symptom}, and no work is seen that would leave some.", symptom=symptom)
        compare = Proposal(say("compare its pods with the flavor's nodes"), commands=(look,), needs_quote=True)
        return replace(blocked(summary, compare), uncertain=True)

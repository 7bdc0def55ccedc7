"""Follows a Workload that is not admitted through Kueue's steps, and stops at the first that holds it."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.components.health import healthiest
from bot.components.programs import named
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.controllers import Job
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.kinds import Availability
from bot.model.kueue import QUEUE_LABEL, ClusterQueue, KueueWorkload
from bot.model.kueue_links import links_of
from bot.model.proposals import Proposal, kubectl
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, listing, say
from bot.queues.kueue import faults, messages, never_fits, waits
from bot.queues.kueue.flavors import Assigner, FlavorVerdict, MustWait
from bot.queues.kueue.quota import Quotas
from bot.queues.words import blocked, on_object, queued, ref_to_work, whole_queue_blocked

_ANSWERS_WITHIN = timedelta(minutes=2)
_PROGRAM = "kueue(-controller-manager)?"
_QUEUE_KINDS = (kinds.LOCAL_QUEUE, kinds.CLUSTER_QUEUE, kinds.RESOURCE_FLAVOR)


class Kueue:
    """For one Snapshot, at one time."""

    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self._now = snapshot.stale_since or now
        self._quotas = Quotas(snapshot)

    def diagnose(self, workload: KueueWorkload) -> Finding:
        finding = self._first_hold(workload)
        if eviction := waits.last_eviction(workload, self._snapshot):
            finding = finding.with_evidence_first(eviction)
        # A message about preemption holds the path of another team's queue, and its UIDs have been looked up.
        if workload.message and workload.spec.active and not messages.preemptor_uid(workload.message):
            finding = finding.with_evidence(say("Kueue says: {message}", message=quote(workload.message)))
        return finding

    def _first_hold(self, workload: KueueWorkload) -> Finding:
        snapshot = self._snapshot
        if finding := faults.deactivated(workload):
            return finding
        if workload.status.admission:
            return waits.for_checks(workload, snapshot)
        local = snapshot.get(kinds.LOCAL_QUEUE, workload.spec.queue_name, workload.namespace)
        if local is None and snapshot.knows(kinds.LOCAL_QUEUE):
            return faults.no_local_queue(workload, snapshot)
        if local and (finding := faults.of_local_queue(local, snapshot)):
            return finding
        queue = snapshot.get(kinds.CLUSTER_QUEUE, local.spec.cluster_queue) if local else None
        if queue is None:
            return waits.backing_off(workload, self._now) or self._by_its_word(workload)
        fault = faults.of_cluster_queue(queue, snapshot) or faults.namespace_refused(
            workload.namespace, queue, snapshot
        )
        return fault or self._in_queue(workload, queue)

    def _in_queue(self, workload: KueueWorkload, queue: ClusterQueue) -> Finding:
        snapshot = self._snapshot
        verdict = self._verdict(workload, queue)
        if isinstance(verdict, never_fits.NeverFits):
            return never_fits.finding(verdict, workload, queue, snapshot)
        if messages.says_never(workload.message) and (verdict is None or not snapshot.knows(kinds.RESOURCE_FLAVOR)):
            return self._by_its_word(workload)
        if finding := waits.backing_off(workload, self._now):
            return finding

        head = self._head_of(queue)
        if queue.is_strict and head and head is not workload:
            finding = self._behind(head, queue)
        elif verdict:
            finding = waits.for_quota(verdict, queue, self._quotas, snapshot)
        else:
            return self._by_its_word(workload)
        place = waits.place_in_line(workload, queue, snapshot)
        if place and finding.cause == Cause.QUEUED:
            return replace(finding, summary=say("{why} {place}", why=finding.summary, place=place))
        return finding

    def _verdict(self, workload: KueueWorkload, queue: ClusterQueue) -> FlavorVerdict:
        return Assigner(workload, queue, self._quotas, self._snapshot).verdict()

    def _head_of(self, queue: ClusterQueue) -> KueueWorkload | None:
        """Kueue sets aside those that are backing off, and those of a namespace that the queue refuses."""
        for workload in links_of(self._snapshot).line(queue.name):
            is_refused = faults.namespace_refused(workload.namespace, queue, self._snapshot)
            if not is_refused and not waits.backing_off(workload, self._now):
                return workload
        return None

    def _behind(self, head: KueueWorkload, queue: ClusterQueue) -> Finding:
        verdict = self._verdict(head, queue)
        if not isinstance(verdict, never_fits.NeverFits):
            needs = verdict.shortages[0] if isinstance(verdict, MustWait) else None
            return waits.behind_head(head, queue, needs, self._snapshot)
        words = "the ClusterQueue {queue} admits strictly in order (StrictFIFO), and {head}, at its head, {why}"
        headline = say(words, queue=Code(queue.name), head=ref_to_work(head), why=never_fits.in_short(verdict))
        take_out = Proposal(
            say("take {head} out of the queue", head=ref_to_work(head)),
            "platform",
            costs=(say("It could never have started. Tell its owner."),),
            commands=(
                on_object("patch", kinds.KUEUE_WORKLOAD, head, "--type=merge", "-p", '{"spec":{"active":false}}'),
            ),
        )
        return whole_queue_blocked(queue.name, headline, take_out, waits.let_others_pass(queue))

    def _by_its_word(self, workload: KueueWorkload) -> Finding:
        """Where the objects are not in view, or show nothing against it."""
        unseen = [kind.plural for kind in _QUEUE_KINDS if not self._snapshot.knows(kind)]
        unchecked = (say("its queue, since {kinds} are not in view", kinds=listing(unseen)),) if unseen else ()
        look = on_object("describe", kinds.KUEUE_WORKLOAD, workload)
        queue = Code(workload.spec.queue_name)
        if messages.says_never(workload.message):
            summary = say("Kueue will not admit it from the queue {queue} as things are.", queue=queue)
            finding = blocked(summary, Proposal(say("mend what Kueue names"), commands=(look,), needs_quote=True))
        elif workload.message:
            summary = say("It waits in the queue {queue}{why}.", queue=queue, why=_gist(workload.message))
            finding = queued(summary, Proposal(say("wait; if it takes long, read its Workload"), commands=(look,)))
        else:
            summary = say("Kueue has not yet looked at it in the queue {queue}", queue=queue)
            finding = self._if_silent(summary, workload.since, is_owed=not unseen)
        return replace(finding, unchecked=unchecked)

    def without_workload(self, job: Job) -> Finding:
        """For a suspended Job that names a queue."""
        snapshot, queue = self._snapshot, Code(job.labels[QUEUE_LABEL])
        symptom = say("It is suspended until Kueue admits it from the queue {queue}", queue=queue)
        if snapshot.availability(kinds.KUEUE_WORKLOAD) == Availability.NOT_INSTALLED:
            summary = say("{symptom}, but this cluster has no Kueue.", symptom=symptom)
            return blocked(summary, Proposal(say("submit it to a cluster that has, or install Kueue"), "platform"))
        if not snapshot.knows(kinds.KUEUE_WORKLOAD):
            look = kubectl(job.namespace, "get", kinds.KUEUE_WORKLOAD.resource, "-o", "wide")
            finding = queued(say("{symptom}.", symptom=symptom), Proposal(say("read its Workload"), commands=(look,)))
            return finding.in_doubt(
                say("Kueue's Workloads are not in view, so whether its turn will come is not known.")
            )
        symptom = say("{symptom}, but Kueue has made no Workload for it", symptom=symptom)
        return self._if_silent(symptom, job.metadata.creation_timestamp, is_owed=True)

    def _if_silent(self, symptom: Phrase, since: datetime | None, *, is_owed: bool) -> Finding:
        """`is_owed` says that nothing is known to stand before it."""
        health = healthiest(named(self._snapshot, _PROGRAM))
        if health and health.fault and health.remedy:
            headline = say("Kueue{which} {fault}", which=health.aside, fault=health.fault)
            advice = health.remedy._replace(text=say("mend Kueue: {advice}", advice=health.remedy.text))
            finding = blocked(say("{symptom}: {headline}.", symptom=symptom, headline=headline), advice)
            return replace(finding, root_cause=RootCause(RootKind.COMPONENT, headline, subject="kueue"))
        summary = say("{symptom}.", symptom=symptom)
        if not is_owed or since is None or self._now - since < _ANSWERS_WITHIN:
            return queued(summary, waits.WAIT)
        text = say("check that Kueue runs and manages this namespace, and read its log")
        return blocked(summary, Proposal(text, "platform", commands=(health.logs,) if health else ()))


def _gist(message: str) -> Phrase | str:
    if "PodsReady condition" in message:
        return say(", until the pods of all work that is admitted are ready")
    if "Pending the preemption" in message:
        return say(", while Kueue preempts other work for it")
    if "topology" in message:
        return say(", until there is room for all its pods on the nodes of one topology domain")
    return say(" for quota that is in use") if "insufficient unused quota" in message else ""

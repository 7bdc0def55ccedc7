"""Words work of which Kueue has said nothing. A healthy Kueue is often silent, so an outage needs evidence."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.components.health import Health, healthiest
from bot.components.programs import named
from bot.model import kinds
from bot.model.controllers import Job
from bot.model.findings import Finding, RootCause, RootKind
from bot.model.kinds import AnyKind, Availability
from bot.model.kueue import PRIORITY_LABEL, QUEUE_LABEL
from bot.model.kueue_links import links_of
from bot.model.meta import Labels
from bot.model.pods import Pod
from bot.model.policies import SYSTEM_PRIORITIES
from bot.model.proposals import Command, Proposal, kubectl
from bot.model.slips import meant_object
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, Since, listing, say
from bot.queues.kueue.faults import relabel
from bot.queues.words import blocked, queued

_ANSWERS_WITHIN = timedelta(minutes=2)
_TAKES_IN_TURN = timedelta(seconds=30)  # what it has done later than this shows that it has passed something over
_PROGRAM = "kueue(-controller-manager)?"


class Silence:
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self._now = now
        self._health: Health | None = healthiest(named(snapshot, _PROGRAM))

    def outage(self, symptom: Phrase) -> Finding | None:
        """If Kueue's own pods show one."""
        health = self._health
        if not (health and health.fault and health.remedy):
            return None
        headline = say("Kueue{which} {fault}", which=health.aside, fault=health.fault)
        advice = health.remedy._replace(text=say("mend Kueue: {advice}", advice=health.remedy.text))
        finding = blocked(say("{symptom}: {headline}.", symptom=symptom, headline=headline), advice)
        return replace(finding, root_cause=RootCause(RootKind.COMPONENT, headline, subject="kueue"))

    def unexplained(self, symptom: Phrase, since: datetime | None, name: str) -> Finding:
        """For work that nothing is known to stand before."""
        summary = say("{symptom}.", symptom=symptom)
        if since is None or self._now - since < _ANSWERS_WITHIN:
            return queued(summary, Proposal(say("ask again in a minute, by when Kueue should have")))
        logs = (self._health.logs,) if self._health else ()
        if not (alive := self._at_work_after(since)):
            text = say("check that Kueue runs and manages this namespace, and read its log")
            return blocked(summary, Proposal(text, "platform", commands=logs))
        text = say("look for {name} in Kueue's log, and check that Kueue manages this namespace", name=name)
        evidence = [say("Kueue is at work: it dealt with another Workload {time} ago.", time=Since(alive))]
        return blocked(summary, Proposal(text, "platform", commands=logs), evidence=evidence)

    def _at_work_after(self, since: datetime | None) -> datetime | None:
        last = links_of(self._snapshot).last_written
        return last if last and since and last - since > _TAKES_IN_TURN else None

    def without_workload(self, work: Job | Pod) -> Finding:
        """For a suspended Job, or a gated pod, that names a queue."""
        snapshot, queue = self._snapshot, Code(work.labels[QUEUE_LABEL])
        symptom = say("It is held back until Kueue admits it from the queue {queue}", queue=queue)
        if snapshot.availability(kinds.KUEUE_WORKLOAD) == Availability.NOT_INSTALLED:
            summary = say("{symptom}, but this cluster has no Kueue.", symptom=symptom)
            return blocked(summary, Proposal(say("submit it to a cluster that has, or install Kueue"), "platform"))
        since = work.metadata.creation_timestamp if isinstance(work, Job) else work.created
        no_workload = say("{symptom}, but Kueue has made no Workload for it", symptom=symptom)
        if finding := self._no_such_class(work):
            return finding
        if not snapshot.knows(kinds.KUEUE_WORKLOAD):
            none_seen = say("{symptom}, and no Workload is in view", symptom=symptom)
            if snapshot.knows(kinds.LOCAL_QUEUE) and (finding := self._class_in_doubt(none_seen, work.labels, since)):
                return finding  # a dump of Kueue's kinds may lack Workloads because there is none
            look = kubectl(work.namespace, "get", kinds.KUEUE_WORKLOAD.resource, "-o", "wide")
            finding = queued(say("{symptom}.", symptom=symptom), Proposal(say("read its Workload"), commands=(look,)))
            doubt = say("Kueue's Workloads are not in view, so whether its turn will come is not known.")
            return finding.in_doubt(doubt)
        finding = self.outage(no_workload) or self._class_in_doubt(no_workload, work.labels, since)
        return finding or self.unexplained(no_workload, since, work.name)

    def _no_such_class(self, work: Job | Pod) -> Finding | None:
        kind, name = _priority_class_of(work)
        if not name or name in SYSTEM_PRIORITIES or not self._snapshot.lacks(kind, name):
            return None
        words = "It names the {kind} {name}, which does not exist. So Kueue makes no Workload for it, and is silent."
        summary = say(words, kind=kind.name, name=Code(name))
        create = Proposal(say("create the {kind} {name}", kind=kind.name, name=Code(name)), "platform")
        if meant := meant_object(name, kind, self._snapshot):
            return blocked(summary, _change_class(work, kind, meant, self._snapshot), create)
        existing = listing(Code(each.name) for each in self._snapshot.list(kind))
        choose = say("name one that exists: {existing}", existing=existing)
        return blocked(summary, *([Proposal(choose)] if existing.items else []), create)

    def _class_in_doubt(self, symptom: Phrase, labels: Labels, since: datetime | None) -> Finding | None:
        kind, name = kinds.WORKLOAD_PRIORITY_CLASS, labels.get(PRIORITY_LABEL)
        if not name or self._snapshot.knows(kind):
            return None
        words = "{symptom}. Kueue makes none if the {kind} that the label {label} names, here {name}, does not exist."
        summary = say(words, symptom=symptom, kind=kind.name, label=Code(PRIORITY_LABEL), name=Code(name))
        look = Command(("kubectl", "get", kind.resource))
        check = Proposal(say("check that {name} exists, and else correct the label", name=Code(name)), commands=(look,))
        is_overdue = self._at_work_after(since) or (since and self._now - since >= _ANSWERS_WITHIN)
        finding = blocked(summary, check) if is_overdue else queued(summary, check)
        return finding.in_doubt(say("Those classes are not in view, so that is likely but not known."))


def _priority_class_of(work: Job | Pod) -> tuple[AnyKind, str]:
    """Kueue's own class comes first."""
    if name := work.labels.get(PRIORITY_LABEL):
        return kinds.WORKLOAD_PRIORITY_CLASS, name
    template = work.template if isinstance(work, Job) else None
    return kinds.PRIORITY_CLASS, template.spec.priority_class_name if template else ""


def _change_class(work: Job | Pod, kind: AnyKind, name: str, snapshot: Snapshot) -> Proposal:
    if kind is kinds.PRIORITY_CLASS:
        return Proposal(say("submit it again with {field}", field=Code(f"priorityClassName: {name}")))
    return relabel(work.namespace, work.name if isinstance(work, Job) else "", PRIORITY_LABEL, name, snapshot)

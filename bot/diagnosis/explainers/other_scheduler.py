"""A pod may name a scheduler other than the default one, whose rules are not known, and which may not be running."""

from collections.abc import Hashable

from msgspec.structs import replace

from bot.components import known
from bot.components.health import health_of
from bot.diagnosis.explainers.explainer import Contribution, Explainer, UnscheduledPods
from bot.diagnosis.traces.trace import Trace, of_component, read_log
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.gangs import Gang, GangScheduler
from bot.model.kinds import Availability
from bot.model.managed_services import GKE, managed_service
from bot.model.memo import once_per_snapshot
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.slips import is_slip, meant_by
from bot.model.snapshot import Snapshot
from bot.model.spec import GKE_PROFILE
from bot.model.text import Code, say
from bot.scheduling.blocker import Unchecked
from bot.scheduling.changes import PatchTemplate

_DEFAULT = "default-scheduler"


class OtherScheduler(Explainer):
    def key(self, pod: Pod, snapshot: Snapshot) -> Hashable:
        return pod.spec.scheduler_name != _DEFAULT and _was_looked_at(pod)

    def explain(self, unscheduled: UnscheduledPods) -> Contribution | None:
        pod = unscheduled.pending.pod
        if not pod.spec.has_other_scheduler and not _lacks_its_profile(pod, unscheduled.pending.snapshot):
            return None
        name = Code(pod.spec.scheduler_name)
        unchecked = (Unchecked(say("the rules of the scheduler {name}", name=name)),)
        if unscheduled.status.was_rejected or _was_looked_at(pod):
            return Contribution(unchecked=unchecked)
        finding = _trace(pod.spec.scheduler_name, unscheduled.pending.snapshot).as_finding(Cause.NO_SCHEDULER)
        if finding.root_cause is None and pod.shape.gang and pod.shape.gang.scheduler == GangScheduler.VOLCANO:
            finding = _passed_over_by_volcano(pod.shape.gang, unscheduled, otherwise=finding)
        return Contribution(finding, before_filters=True, unchecked=unchecked)


def _lacks_its_profile(pod: Pod, snapshot: Snapshot) -> bool:
    """A manifest that was copied from GKE may name its profile where nothing answers to that."""
    if pod.spec.scheduler_name != GKE_PROFILE or _was_looked_at(pod):
        return False
    return managed_service(snapshot) != GKE and GKE_PROFILE not in _schedulers_at_work(snapshot)


def _passed_over_by_volcano(gang: Gang, unscheduled: UnscheduledPods, *, otherwise: Finding) -> Finding:
    """A working Volcano says nothing to a pod until its PodGroup has been let into a queue."""
    snapshot = unscheduled.pending.snapshot
    group = snapshot.get(kinds.VOLCANO_POD_GROUP, gang.name, gang.namespace)
    if group and group.awaits_queue and group.status.conditions:
        return unscheduled.queues.volcano.diagnose(group)
    if group or snapshot.availability(kinds.VOLCANO_POD_GROUP) == Availability.NOT_INSTALLED:
        return otherwise
    summary = say("Volcano has not looked at the pod: its PodGroup or queue holds it back, or Volcano is not running.")
    look = kubectl(gang.namespace, "describe", f"{kinds.VOLCANO_POD_GROUP.resource}/{gang.name}")
    fixes = (Proposal(say("read its PodGroup"), commands=(look,)), *otherwise.proposals)
    return Finding(otherwise.cause, summary, proposals=fixes).in_doubt(say("Volcano's PodGroups are not in view."))


def _trace(name: str, snapshot: Snapshot) -> Trace:
    title = say("the scheduler {name}", name=Code(name))
    if name in ("default", "kube-scheduler", "scheduler") or is_slip(name, _DEFAULT):
        summary = say(
            "The pod asks for {title}, but the usual one is called {usual}.", title=title, usual=Code(_DEFAULT)
        )
        return Trace(summary, (_correct_to(_DEFAULT),))
    program = known.scheduler(snapshot, name)
    at_work = _schedulers_at_work(snapshot) if program is None else set()
    if name not in at_work and (meant := meant_by(name, at_work)):
        summary = say(
            "The pod asks for {title}, but other pods were placed by {meant}.", title=title, meant=Code(meant)
        )
        return Trace(summary, (_correct_to(meant),))
    if program is None:
        summary = say("The pod asks for {title}, which has not looked at it: it is probably not running.", title=title)
        text = say("install or repair {name}, or remove {field}", name=Code(name), field=Code("schedulerName"))
        return Trace(summary, (Proposal(text, "platform"),))
    health = health_of(program)
    if trace := of_component("Nothing has looked at the pod", title, health, subject=name):
        return trace
    summary = say(
        "The pod asks for {title}{which}, which runs but has not looked at it.", title=title, which=health.aside
    )
    return Trace(summary, (read_log(title, health),))


@once_per_snapshot
def _schedulers_at_work(snapshot: Snapshot) -> set[str]:
    members = snapshot.members.items()
    return {shape.needs.spec.scheduler_name for shape, pods in members if any(pod.node for pod in pods)}


def _correct_to(name: str) -> Proposal:
    text = say("set {field}", field=Code(f"schedulerName: {name}"))
    change = PatchTemplate(lambda spec: replace(spec, scheduler_name=name), {"schedulerName": name})
    return Proposal(text, idea=Idea.CORRECT, changes=(change,))


def _was_looked_at(pod: Pod) -> bool:
    return pod.condition("PodScheduled") is not None or bool(pod.nominated)

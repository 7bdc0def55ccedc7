"""Words the trouble of a pod that has a node and still cannot start."""

from collections.abc import Hashable
from datetime import datetime, timedelta

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.states import containers, slow_start, stages
from bot.diagnosis.states.neighbours import beside_neighbours, crashing_on_one_node
from bot.diagnosis.states.startup_errors import ATTACHED_ELSEWHERE, known_error
from bot.diagnosis.traces import nodes, volumes
from bot.diagnosis.traces.siblings import awaited_by
from bot.diagnosis.traces.startup import trace_startup
from bot.diagnosis.traces.trace import Trace
from bot.fixes.finder import FixFinder
from bot.fixes.patches import target
from bot.fixes.pod_template import how_to_replace_pod
from bot.model.causes import Cause
from bot.model.findings import OTHER_CHANGE, Finding
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal, kubectl
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.spec import Container
from bot.model.text import Code, Fact, Phrase, joined, say
from bot.scheduling.filters.taint_toleration import failed_nodes
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure
from bot.signals.progress import HeldBy, hold_of

_SET_BY_TEMPLATE = (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG, Cause.VOLUME_MOUNT)
_FAILED_ON_NODE = {
    Cause.VOLUME_MOUNT: "A volume cannot be mounted on {node}",
    Cause.SANDBOX: "The pod's sandbox cannot be set up on {node}",
    Cause.DEVICE_CLAIM: "Its devices cannot be prepared on {node}",
    Cause.UNKNOWN: "{node} has not started the pod, for a reason that this tool does not know",
}


def likeness_on_node(
    pod: Pod, failure: StartupFailure, snapshot: Snapshot, now: datetime, usual: timedelta
) -> Hashable:
    """What sets the pod apart from others with the same failure. `usual` is what their init containers take."""
    if failure.cause == Cause.STARTING:
        hold = hold_of(pod, snapshot)
        return pod.node, hold.by, hold.container, slow_start.is_overdue(hold, snapshot, now, usual)
    return "" if failure.cause in (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG) else pod.node


def diagnose_not_started(pending: PendingPods, failure: StartupFailure, finder: FixFinder) -> Finding:
    if failure.cause == Cause.NODE_NOT_READY:
        return finder.with_fixes(_on_failed_node(pending), pending)
    if failure.cause == Cause.STARTING:
        hold = hold_of(pending.pod, pending.snapshot)
        finding = slow_start.diagnose_slow_start(pending, hold, finder.pools.now)
        finding = beside_neighbours(finding, pending, failure, finder.pools.now)
        container = "" if hold.by == HeldBy.PULL else hold.container
        changes = list(rollout_diff.of_not_started(pending, failure.cause, container)) if container else []
        may_lie_with_rollout = bool(container) and not finding.is_on_time and (bool(changes) or pending.is_outdated)
    else:
        finding = _failing(pending, failure, finder.pools.now)
        may_lie_with_rollout = finding.open_to_trials and failure.cause in _SET_BY_TEMPLATE
        container = failure.container
        changes = list(rollout_diff.of_not_started(pending, failure.cause, container)) if may_lie_with_rollout else []

    is_team_s = not finding.proposals or finding.proposals[0].actor == "team"
    may_be_undone = may_lie_with_rollout and is_team_s and pending.workload.behavior.rolls_replicas
    finding = replace(finding.with_evidence(*changes), open_to_trials=may_be_undone)
    if may_lie_with_rollout:
        finding = _if_template_has_moved_on(finding, pending, container)
    return finder.with_fixes(finding, pending)


def _failing(pending: PendingPods, failure: StartupFailure, now: datetime) -> Finding:
    """It is open to trials unless it has been traced to something that no rollback would mend."""
    container = _container_of(pending.pod, failure)
    is_injected = container is not None and pending.is_injected(container)
    what = _what_failed(pending.pod, failure, container, is_injected=is_injected)
    if trace := _trace(what, pending, failure, container.image if container else None):
        finding = trace.as_finding(failure.cause)
        if is_injected and failure.missing and not trace.is_whole:
            finding = replace(finding, proposals=tuple(map(_for_injector, finding.proposals)))
    elif (failure.crashes or failure.is_of_hook) and (name := failure.container or (container and container.name)):
        finding = _by_its_log(pending, failure._replace(container=name), is_injected=is_injected)
    else:
        finding = beside_neighbours(_by_message(what, pending, failure, is_injected=is_injected), pending, failure, now)
    if failure.reported:
        return finding.with_evidence(say("The node says: {message}", message=quote(failure.reported)))
    return finding


def _trace(what: Phrase, pending: PendingPods, failure: StartupFailure, image: str | None) -> Trace | None:
    """That another node has the volume leads, unless the message is known to tell of something else."""
    found = known_error(failure.cause, failure.reported)
    if found and found[0] is ATTACHED_ELSEWHERE:
        return volumes.held_elsewhere(pending, failure)
    if failure.cause == Cause.VOLUME_MOUNT and not found and (held := volumes.held_elsewhere(pending, failure)):
        return held
    return trace_startup(what, pending, failure, image)


def _by_its_log(pending: PendingPods, failure: StartupFailure, *, is_injected: bool) -> Finding:
    pod = pending.pod
    title = containers.title_of(pod, failure.container, is_injected=is_injected)
    summary = say(
        "The {title} {fails}.", title=title, fails=containers.how_it_fails(pod, failure, is_injected=is_injected)
    )
    proposals = containers.what_to_try(pod, failure, pending.controller, is_injected=is_injected)
    if not is_injected and not failure.is_out_of_memory and (awaited := awaited_by(pending, failure.container)):
        summary, proposals = (
            say("{all}", all=joined((summary, awaited.sentence), " ")),
            [*awaited.proposals, *proposals],
        )
    log = None if failure.is_of_hook else containers.log_of(pod, failure.container)
    finding = Finding(failure.cause, summary, proposals=tuple(proposals), open_to_trials=True, log=log)
    return crashing_on_one_node(finding, pending, failure)


def _by_message(what: Phrase, pending: PendingPods, failure: StartupFailure, *, is_injected: bool) -> Finding:
    found = known_error(failure.cause, failure.reported)
    if found is None:
        step = stages.step_for_stage(pending, failure)
        return Finding(failure.cause, say("{what}.", what=what), proposals=(step,), open_to_trials=True)
    error, meaning = found
    is_driver_s_error = failure.cause == Cause.VOLUME_MOUNT and error.actor == "platform"
    advice = Proposal(say(error.advice), error.actor, needs_quote=is_driver_s_error)
    return Finding(
        failure.cause,
        say("{what}: {meaning}.", what=what, meaning=meaning),
        proposals=(_for_injector(advice) if is_injected else advice,),
        open_to_trials=True,
        root_cause=error.root_cause,
    )


def _for_injector(step: Proposal) -> Proposal:
    return Proposal(say("in the injector's settings, {advice}", advice=step.text), "platform")


def _if_template_has_moved_on(finding: Finding, pending: PendingPods, name: str) -> Finding:
    """`fixes/undo.py` judges by the revisions whether the template is mended. Without them, only the image tells."""
    pod, template, controller = pending.pod, pending.template, pending.controller
    if template is None or controller is None:
        return finding
    stuck, wanted = pod.spec.container(name), template.spec.container(name)
    written = pending.written.container(name) if pending.written else None  # a webhook may rewrite images
    has_new_image = stuck is not None and wanted is not None and (written or stuck).image != wanted.image
    change: Fact = "has changed"
    if wanted and has_new_image:
        change = say("now has the image {image}", image=Code(wanted.image))

    if controller.spec.paused and has_new_image and not pending.is_outdated:  # so no revision has that template yet
        resume = kubectl(pod.namespace, "rollout", "resume", target(pending.workload))
        finding = finding.proposing(Proposal(say("resume the rollout"), idea=Idea.WAIT, commands=(resume,)))
        sentence = say("The template {change}, but the rollout is paused", change=change)
        return replace(finding.with_evidence_first(say(OTHER_CHANGE, change=sentence)), open_to_trials=False)
    if pending.workload.behavior.replaces_pending_pods or not pending.is_outdated:
        return finding
    sentence = say("The template {change}, but a pod that is stuck is not replaced", change=change)
    finding = finding.with_evidence_first(say(OTHER_CHANGE, change=sentence))
    if pending.history.of(pending.workload):
        return finding
    step = how_to_replace_pod(pending)
    return finding.proposing(step._replace(idea=Idea.WAIT) if has_new_image else step)


def _what_failed(pod: Pod, failure: StartupFailure, container: Container | None, *, is_injected: bool) -> Phrase:
    if failure.cause == Cause.IMAGE_PULL:
        if container is None:
            return say("An image cannot be pulled")
        whose: Fact = say(" of the injected container {name}", name=Code(container.name)) if is_injected else ""
        return say("The image {image}{whose} cannot be pulled", image=Code(container.image), whose=whose)
    if failure.cause != Cause.CONTAINER_CONFIG:
        return say(_FAILED_ON_NODE.get(failure.cause, _FAILED_ON_NODE[Cause.UNKNOWN]), node=pod.node)
    if not failure.container:
        return say("A postStart hook fails") if failure.is_of_hook else say("A container cannot start")
    title = containers.title_of(pod, failure.container, is_injected=is_injected)
    return say("The {title} keeps failing" if failure.crashes else "The {title} cannot start", title=title)


def _container_of(pod: Pod, failure: StartupFailure) -> Container | None:
    """The one that fails, if that can be told."""
    containers = pod.spec.init_containers + pod.spec.containers
    if len(containers) == 1:
        return containers[0]
    by_name = [container for container in containers if container.name == failure.container]
    by_image = [container for container in containers if container.image and f'"{container.image}"' in failure.message]
    return next(iter(by_name or by_image), None)


def _on_failed_node(pending: PendingPods) -> Finding:
    name = pending.pod.node
    node = pending.snapshot.node(name)
    if node is None:
        summary = say("The pod is assigned to {node}, which the cluster does not have.", node=name)
        delete = Proposal(say("delete the pod; if it sets {field}, correct that", field=Code("nodeName")))
        return Finding(Cause.NODE_NOT_READY, summary, proposals=(delete,))
    symptom = say("The pod is on {node}, which is not ready", node=name)
    if trace := nodes.not_ready(symptom, node, pending.snapshot):
        return trace.as_finding(Cause.NODE_NOT_READY, nodes.own_words(node))
    return Finding(
        Cause.NODE_NOT_READY,
        say("{symptom}.", symptom=symptom),
        evidence=tuple(nodes.own_words(node)),
        proposals=(nodes.repair(node, name),),
        root_cause=failed_nodes(pending.index, name),
    )

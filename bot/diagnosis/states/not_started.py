"""Words the trouble of a pod that has a node and still cannot start."""

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.states.startup_errors import known_error
from bot.diagnosis.traces import nodes
from bot.diagnosis.traces.startup import ABOUT_NETWORK, awaited_neighbour, trace_startup
from bot.fixes.finder import FixFinder
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.proposals import Proposal, kubectl
from bot.model.redaction import quote
from bot.model.spec import Container
from bot.model.text import Code, Fact, Phrase, say
from bot.scheduling.filters.taint_toleration import failed_nodes
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure

_SET_BY_TEMPLATE = (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG, Cause.VOLUME_MOUNT)
_FAILED_ON_NODE = {
    Cause.VOLUME_MOUNT: "A volume cannot be mounted on {node}",
    Cause.SANDBOX: "The pod's sandbox cannot be set up on {node}",
    Cause.DEVICE_CLAIM: "Its devices cannot be prepared on {node}",
    Cause.STARTING: "The pod is on {node} and is starting, with no error so far",
    Cause.UNKNOWN: "The pod is on {node} and has not started, for a reason that this tool does not know",
}


def names_node(failure: StartupFailure) -> bool:
    """Whether the finding speaks of the pod's node, and so does not hold for a pod on another."""
    return failure.cause not in (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG)


def diagnose_not_started(pending: PendingPods, failure: StartupFailure, finder: FixFinder) -> Finding:
    if failure.cause == Cause.NODE_NOT_READY:
        return finder.with_fixes(_on_failed_node(pending), pending)
    reported = ": ".join(filter(None, (failure.reason, failure.message)))
    evidence = []
    if reported:
        evidence.append(say("The node says: {message}", message=quote(reported)))
    if failure.crashes or failure.cause == Cause.IMAGE_PULL:
        evidence += rollout_diff.changed_images(pending)

    container = _container_of(pending.pod, failure)
    is_injected = container is not None and pending.is_injected(container)
    what = _what_failed(pending.pod, failure, container, is_injected=is_injected)
    trace = trace_startup(what, pending, failure, container.image if container else None)
    if trace:
        finding = trace.as_finding(failure.cause)
    elif failure.crashes or (failure.cause == Cause.STARTING and failure.container):
        finding = _by_its_log(what, pending, failure, is_injected=is_injected)
    else:
        finding = _by_message(what, pending, failure, reported, is_injected=is_injected)
    finding = finding.with_evidence(*evidence)

    may_lie_with_rollout = (failure.crashes or failure.cause in _SET_BY_TEMPLATE) and not (trace and trace.is_whole)
    is_team_s = not finding.proposals or finding.proposals[0].actor == "team"
    may_be_undone = may_lie_with_rollout and is_team_s and pending.workload.behavior.rolls_replicas
    return finder.with_fixes(replace(finding, open_to_trials=bool(may_be_undone)), pending)


def _by_its_log(what: Phrase, pending: PendingPods, failure: StartupFailure, *, is_injected: bool) -> Finding:
    pod = pending.pod
    # This shows the latest attempt. With --previous it would often fail, since the kubelet removes the one before.
    logs = kubectl(pod.namespace, "logs", pod.name, "-c", failure.container)
    fixes = [Proposal(say("read its log"), commands=(logs,))]
    if "OOMKilled" in failure.message:
        where = "in the injector's settings" if is_injected else "in the template"
        fixes.insert(0, Proposal(say("raise its memory limit {where}", where=where)))
        return Finding(failure.cause, say("{what}: it runs out of memory.", what=what), proposals=tuple(fixes))
    if not is_injected and (neighbour := awaited_neighbour(pending, failure.container)):
        summary = say(
            "{what}. Going by its command, it may be waiting for {pod}, which has no node.", what=what, pod=neighbour
        )
        return Finding(failure.cause, summary, proposals=(Proposal(say("unstick {pod} first", pod=neighbour)), *fixes))
    return Finding(failure.cause, say("{what}.", what=what), proposals=tuple(fixes))


def _by_message(
    what: Phrase, pending: PendingPods, failure: StartupFailure, reported: str, *, is_injected: bool
) -> Finding:
    if found := known_error(failure.cause, reported):
        error, meaning = found
        summary = say("{what}: {meaning}.", what=what, meaning=meaning)
        is_driver_s_error = failure.cause == Cause.VOLUME_MOUNT and error.actor == "platform"
        advice = Proposal(say(error.advice), error.actor, needs_quote=is_driver_s_error)
        if is_injected:
            advice = Proposal(say("in the injector's settings, {advice}", advice=say(error.advice)), "platform")
        return Finding(failure.cause, summary, proposals=(advice,), root_cause=error.root_cause)

    node = pending.snapshot.node(pending.pod.node)
    fixes: list[Proposal] = []
    if failure.cause == Cause.IMAGE_PULL:
        fixes = [Proposal(say("check the image's name and tag, and the pod's imagePullSecrets"), needs_quote=True)]
    elif node and failure.cause == Cause.SANDBOX and ABOUT_NETWORK.search(reported):
        fixes = [log for log in [nodes.read_network_log(node, pending.snapshot)] if log]
    return Finding(failure.cause, say("{what}.", what=what), proposals=tuple(fixes))


def _what_failed(pod: Pod, failure: StartupFailure, container: Container | None, *, is_injected: bool) -> Phrase:
    if failure.cause == Cause.IMAGE_PULL:
        if container is None:
            return say("An image cannot be pulled")
        whose: Fact = say(" of the injected container {name}", name=Code(container.name)) if is_injected else ""
        return say("The image {image}{whose} cannot be pulled", image=Code(container.image), whose=whose)

    kind = "init container" if container in pod.spec.init_containers else "container"
    title = say("{kind} {name}", kind=f"injected {kind}" if is_injected else kind, name=Code(failure.container))
    if failure.crashes:
        return say("The {title} keeps failing", title=title)
    if failure.cause == Cause.CONTAINER_CONFIG:
        return say("The {title} cannot start", title=title) if failure.container else say("A container cannot start")
    if failure.cause == Cause.STARTING and failure.container:
        return say("The pod is on {node}, and its {title} is still running", node=pod.node, title=title)
    return say(_FAILED_ON_NODE.get(failure.cause, _FAILED_ON_NODE[Cause.UNKNOWN]), node=pod.node)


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

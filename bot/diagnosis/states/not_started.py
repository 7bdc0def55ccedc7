"""Words the trouble of a pod that has a node and still cannot start."""

import re
from typing import NamedTuple

from bot.diagnosis import rollout_diff
from bot.fixes.finder import FixFinder
from bot.model.causes import Cause
from bot.model.findings import Actor, Advice, Finding, Fix, RootCause, RootKind, advise, kubectl
from bot.model.pods import Pod
from bot.model.redaction import quote
from bot.model.text import Code, Phrase, say
from bot.scheduling.filters.taint_toleration import failed_nodes
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure


class _KubeletError(NamedTuple):
    pattern: str
    meaning: str
    advice: str
    actor: Actor = "team"
    root_cause: RootCause | None = None


def _broken(component: str, headline: str) -> RootCause:
    return RootCause(RootKind.COMPONENT, say(headline), subject=component)


_DISK_FULL = _KubeletError(
    r"no space left",
    "the node's disk is full",
    "free disk space on the node",
    "platform",
    RootCause(RootKind.NODE_PRESSURE, say("a node's disk is full"), subject="disk"),
)
_CREATE_SECRET = "create the Secret, or correct its name"
_CREATE_CONFIG_MAP = "create the ConfigMap, or correct its name"

# For each cause, the first that matches the kubelet's message decides.
_ERRORS: dict[Cause, tuple[_KubeletError, ...]] = {
    Cause.IMAGE_PULL: (
        _DISK_FULL,
        _KubeletError(
            r"toomanyrequests|rate limit|\b429\b",
            "the registry's rate limit is reached",
            "pull with credentials, or through a mirror",
            "platform",
        ),
        _KubeletError(r"InvalidImageName|invalid reference", "its name is not valid", "correct the image's name"),
        _KubeletError(
            r"NeverPull|policy of Never",
            "it is not on the node, and the pull policy is Never",
            "change imagePullPolicy, or load the image onto the node",
        ),
        _KubeletError(
            r"no match for platform|no matching manifest",
            "it is not built for this node's platform",
            "build it for that platform, or select other nodes",
        ),
        _KubeletError(
            r"unauthorized|denied|forbidden|authentication required|no basic auth|\b40[13]\b",
            "the registry refuses access, or has no such repository",
            "check the image's name and the pod's imagePullSecrets",
        ),
        _KubeletError(
            r"not ?found|manifest unknown",
            "the registry does not have it",
            "correct the name or tag, or push the image",
        ),
        _KubeletError(
            r"no such host|timeout|connection refused|x509|unreachable",
            "the node cannot reach the registry",
            "check the registry's address, and the node's DNS, network and certificates",
            "platform",
        ),
        _KubeletError(r".*", meaning="", advice="check the image's name and tag, and the pod's imagePullSecrets"),
    ),
    Cause.CONTAINER_CONFIG: (
        _KubeletError(
            r"couldn't find key (?P<key>\S+)",
            "the key {key} that it reads is missing",
            "add the key, or correct the reference to it",
        ),
        _KubeletError(r"secrets? (?P<name>\S+) not found", "the Secret {name} does not exist", _CREATE_SECRET),
        _KubeletError(
            r"configmaps? (?P<name>\S+) not found", "the ConfigMap {name} does not exist", _CREATE_CONFIG_MAP
        ),
        _KubeletError(
            r"runAsNonRoot",
            "it must not run as root, and the image does not say otherwise",
            "set a numeric runAsUser",
        ),
    ),
    Cause.VOLUME_MOUNT: (
        _KubeletError(
            r"Multi-Attach",
            "it is still attached to another node",
            "stop the pod that holds it; a Deployment with such a volume needs the Recreate strategy",
        ),
        _KubeletError(r"secrets? (?P<name>\S+) not found", "the Secret {name} does not exist", _CREATE_SECRET),
        _KubeletError(
            r"configmaps? (?P<name>\S+) not found", "the ConfigMap {name} does not exist", _CREATE_CONFIG_MAP
        ),
        _DISK_FULL,
        _KubeletError(
            r"registered CSI drivers",
            "its storage driver is not running on the node",
            "repair the CSI driver's node pod",
            "platform",
            _broken("CSI node plugin", "a storage driver is not running on every node"),
        ),
    ),
    Cause.SANDBOX: (
        _KubeletError(
            r"assign an IP|no IP addresses|no available IP|range is full|(?:IP|address|pool|subnet).{0,20} exhausted",
            "the node has run out of pod IP addresses",
            "free or add addresses in the pod network",
            "platform",
            _broken("pod addresses", "the pod network has run out of addresses"),
        ),
        _KubeletError(
            r"network ?(?:plugin)? ?(?:is )?not ?ready|cni (?:plugin|config) ",
            "the node's network plugin is not ready",
            "repair the network plugin's pod on the node",
            "platform",
            _broken("network plugin", "the network plugin is not ready on every node"),
        ),
    ),
}
# Image references, URLs and addresses, in which a tag or a port could pass for a status code.
_NAMES = re.compile(r'(?<=image )"[^"]*"|(?<=reference )"[^"]*"|\S*[\w][/@]\w[^\s:]*(?::\S+)?|\w[.:-]\d[\w.-]*')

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
        return _on_failed_node(pending)
    reported = ": ".join(filter(None, (failure.reason, failure.message)))
    evidence = []
    if reported:
        evidence.append(say("The node says: {message}", message=quote(reported)))
    if failure.crashes or failure.cause == Cause.IMAGE_PULL:
        evidence += rollout_diff.changed_images(pending)

    if failure.crashes:
        finding = _keeps_failing(pending.pod, failure)
    else:
        finding = _cannot_start(pending.pod, failure, reported)
    finding = finding.with_evidence(*evidence)
    may_lie_with_rollout = failure.crashes or failure.cause in _SET_BY_TEMPLATE
    if may_lie_with_rollout and finding.actor == "team" and pending.workload.behavior.rolls_replicas:
        return finder.with_fixes(finding, pending)
    return finding


def _keeps_failing(pod: Pod, failure: StartupFailure) -> Finding:
    container = failure.container
    main_containers = {main.name for main in pod.spec.containers}
    if container in main_containers:
        summary = say("The container {name} keeps failing.", name=Code(container))
    else:
        summary = say("The init container {name} keeps failing, so the pod cannot start.", name=Code(container))
    logs = kubectl(pod.namespace, "logs", pod.name, "-c", container, "--previous")
    return Finding(failure.cause, summary, fixes=(Fix(Advice(say("read its log"), commands=(logs,))),))


def _cannot_start(pod: Pod, failure: StartupFailure, reported: str) -> Finding:
    what = _what_failed(pod, failure)
    without_names = _NAMES.sub("x", reported)
    for error in _ERRORS.get(failure.cause, ()):
        if re.search(error.pattern, without_names, re.I) and (found := re.search(error.pattern, reported, re.I)):
            template = "{what}: {meaning}." if error.meaning else "{what}."
            summary = say(template, what=what, meaning=_meaning(error, found))
            fixes = (advise(say(error.advice), error.actor),)
            return Finding(failure.cause, summary, fixes=fixes, root_cause=error.root_cause)
    return Finding(failure.cause, say("{what}.", what=what))


def _meaning(error: _KubeletError, found: re.Match[str]) -> Phrase:
    """A pattern's groups pick out the names that the meaning holds."""
    return say(error.meaning, **{group: quote(name.strip('"')) for group, name in found.groupdict().items()})


def _what_failed(pod: Pod, failure: StartupFailure) -> Phrase:
    name = Code(failure.container)
    if failure.cause == Cause.IMAGE_PULL:
        image = _image_of(pod, failure)
        if image is None:
            return say("An image cannot be pulled")
        return say("The image {image} cannot be pulled", image=Code(image))
    if failure.cause == Cause.CONTAINER_CONFIG:
        if not failure.container:
            return say("A container cannot start")
        return say("The container {name} cannot start", name=name)
    if failure.cause == Cause.STARTING and failure.container:
        return say("The pod is on {node}, and its init container {name} is still running", node=pod.node, name=name)
    return say(_FAILED_ON_NODE.get(failure.cause, _FAILED_ON_NODE[Cause.UNKNOWN]), node=pod.node)


def _image_of(pod: Pod, failure: StartupFailure) -> str | None:
    """The image that cannot be pulled, if that can be told."""
    containers = pod.spec.init_containers + pod.spec.containers
    if len(containers) == 1:
        return containers[0].image
    for container in containers:
        is_quoted = container.image and f'"{container.image}"' in failure.message
        if container.name == failure.container or is_quoted:
            return container.image
    return None


def _on_failed_node(pending: PendingPods) -> Finding:
    node = pending.pod.node
    if pending.snapshot.node(node) is None:
        summary = say("The pod is assigned to {node}, which the cluster does not have.", node=node)
        delete = advise(say("delete the pod; if it sets {field}, correct that", field=Code("nodeName")))
        return Finding(Cause.NODE_NOT_READY, summary, fixes=(delete,))
    summary = say("The pod is on {node}, which is not ready.", node=node)
    repair = advise(say("repair or replace {node}", node=node), "platform")
    root_cause = failed_nodes(pending.index, pending.index.down)
    return Finding(Cause.NODE_NOT_READY, summary, fixes=(repair,), root_cause=root_cause)

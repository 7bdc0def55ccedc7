"""Words the trouble of a pod that has a node and still cannot start."""

import re

from bot.diagnosis import rollout_diff
from bot.model.causes import Cause
from bot.model.findings import Actor, Advice, Command, Finding, Fix
from bot.model.pods import Pod
from bot.model.redaction import quote
from bot.model.text import Code, Fact, Phrase, say
from bot.scheduling.filters.taint_toleration import outage
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure

# Image references, URLs and addresses, in which a tag or a port could pass for a status code.
_NAMES = re.compile(r'(?<=image )"[^"]*"|(?<=reference )"[^"]*"|\S*[\w][/@]\w[^\s:]*(?::\S+)?|\w[.:-]\d[\w.-]*')
# For each cause: words in the message, what they mean, what to do, and who does it. The last row fits any message.
_READINGS: dict[Cause, tuple[tuple[str, str, str, Actor], ...]] = {
    Cause.IMAGE_PULL: (
        (r"no space left", "the node's disk is full", "free disk space on the node", "platform"),
        (
            r"toomanyrequests|rate limit|\b429\b",
            "the registry's rate limit is reached",
            "pull with credentials, or through a mirror",
            "platform",
        ),
        (r"InvalidImageName|invalid reference", "its name is not valid", "correct the image's name", "team"),
        (
            r"NeverPull|policy of Never",
            "it is not on the node, and the pull policy is Never",
            "change imagePullPolicy, or load the image onto the node",
            "team",
        ),
        (
            r"no match for platform|no matching manifest",
            "it is not built for this node's platform",
            "build it for that platform, or select other nodes",
            "team",
        ),
        (
            r"unauthorized|denied|forbidden|authentication required|no basic auth|\b40[13]\b",
            "the registry refuses access, or has no such repository",
            "check the image's name and the pod's imagePullSecrets",
            "team",
        ),
        (
            r"not ?found|manifest unknown",
            "the registry does not have it",
            "correct the name or tag, or push the image",
            "team",
        ),
        (
            r"no such host|timeout|connection refused|x509|unreachable",
            "the node cannot reach the registry",
            "check the registry's address, and the node's DNS, network and certificates",
            "platform",
        ),
        ("", "", "check the image's name and tag, and the pod's imagePullSecrets", "team"),
    ),
    Cause.CONTAINER_CONFIG: (
        (r"couldn't find key", "a key that it reads is missing", "add the key, or correct the reference to it", "team"),
        (
            r"secrets? \S+ not found",
            "a Secret that it reads does not exist",
            "create the Secret, or correct its name",
            "team",
        ),
        (
            r"configmaps? \S+ not found",
            "a ConfigMap that it reads does not exist",
            "create the ConfigMap, or correct its name",
            "team",
        ),
        (
            r"runAsNonRoot",
            "it must not run as root, and the image does not say otherwise",
            "set a numeric runAsUser",
            "team",
        ),
        ("", "", "", "team"),
    ),
    Cause.VOLUME_MOUNT: (
        (
            r"Multi-Attach",
            "it is still attached to another node",
            "stop the pod that holds it; a Deployment with such a volume needs the Recreate strategy",
            "team",
        ),
        (r"secrets? \S+ not found", "its Secret does not exist", "create the Secret, or correct its name", "team"),
        (
            r"configmaps? \S+ not found",
            "its ConfigMap does not exist",
            "create the ConfigMap, or correct its name",
            "team",
        ),
        (r"no space left", "the node's disk is full", "free disk space on the node", "platform"),
        (
            r"registered CSI drivers",
            "its storage driver is not running on the node",
            "repair the CSI driver's node pod",
            "platform",
        ),
        ("", "", "", "platform"),
    ),
    Cause.SANDBOX: (
        (
            r"assign an IP|no IP addresses|no available IP|range is full|(?:IP|address|pool|subnet).{0,20} exhausted",
            "the node has run out of pod IP addresses",
            "free or add addresses in the pod network",
            "platform",
        ),
        (
            r"network ?(?:plugin)? ?(?:is )?not ?ready|cni (?:plugin|config) ",
            "the node's network plugin is not ready",
            "repair the network plugin's pod on the node",
            "platform",
        ),
        ("", "", "", "platform"),
    ),
}


def names_node(failure: StartupFailure) -> bool:
    """Whether the finding speaks of the pod's node, and so does not hold for a pod on another."""
    return failure.cause not in (Cause.IMAGE_PULL, Cause.CONTAINER_CONFIG)


def diagnose_not_started(pending: PendingPods, failure: StartupFailure) -> Finding:
    pod, cause = pending.pod, failure.cause
    if cause == Cause.NODE_NOT_READY:
        return _on_failed_node(pending)
    words = ": ".join(filter(None, (failure.reason, failure.message)))
    evidence = [say("The node says: {words}", words=quote(words))] if words else []
    if failure.reason == "CrashLoopBackOff":
        logs = Command(
            ("kubectl", "-n", pod.namespace, "logs", pod.name, "-c", failure.container, "--previous"), pod.namespace
        )
        summary = say("The init container {name} keeps failing, so the pod cannot start.", name=Code(failure.container))
        return Finding(
            cause,
            summary,
            (*evidence, *rollout_diff.new_images(pending)),
            (Fix(Advice(say("read its log"), commands=(logs,))),),
        )
    _, meaning, todo, actor = next(
        (row for row in _READINGS.get(cause, ()) if re.search(row[0], _NAMES.sub("x", words), re.I)),
        ("", "", "", "team"),
    )
    summary = say(
        "{what}{meaning}.", what=_what(pod, failure), meaning=say(": {meaning}", meaning=meaning) if meaning else ""
    )
    if cause == Cause.IMAGE_PULL:
        evidence += rollout_diff.new_images(pending)
    return Finding(cause, summary, tuple(evidence), (Fix(Advice(Phrase(todo), actor)),) if todo else ())


def _what(pod: Pod, failure: StartupFailure) -> Phrase:
    containers = pod.spec.init_containers + pod.spec.containers
    named = [
        each
        for each in containers
        if each.name == failure.container or (each.image and f'"{each.image}"' in failure.message)
    ]
    name: Fact = say("The container {name}", name=Code(failure.container)) if failure.container else "A container"
    match failure.cause:
        case Cause.IMAGE_PULL if named or len(containers) == 1:
            return say("The image {image} cannot be pulled", image=Code((named or containers)[0].image))
        case Cause.IMAGE_PULL:
            return say("An image cannot be pulled")
        case Cause.CONTAINER_CONFIG:
            return say("{name} cannot start", name=name)
        case Cause.VOLUME_MOUNT:
            return say("A volume cannot be mounted on {node}", node=pod.node)
        case Cause.SANDBOX:
            return say("The pod's sandbox cannot be set up on {node}", node=pod.node)
        case Cause.DEVICE_CLAIM:
            return say("Its devices cannot be prepared on {node}", node=pod.node)
        case Cause.STARTING if failure.container:
            return say(
                "The pod is on {node}, and its init container {name} is still running",
                node=pod.node,
                name=Code(failure.container),
            )
        case Cause.STARTING:
            return say("The pod is on {node} and is starting, with no error so far", node=pod.node)
    return say("The pod is on {node} and has not started, for a reason that this tool does not know", node=pod.node)


def _on_failed_node(pending: PendingPods) -> Finding:
    state, name = pending.index, pending.pod.node
    if pending.snapshot.node(name) is None:
        summary = say("The pod is assigned to {node}, which the cluster does not have.", node=name)
        return Finding(
            Cause.NODE_NOT_READY,
            summary,
            fixes=(Fix(Advice(say("delete the pod; if it sets {field}, correct that", field=Code("nodeName")))),),
        )
    fix = Fix(Advice(say("repair or replace {node}", node=name), "platform"))
    return Finding(
        Cause.NODE_NOT_READY,
        say("The pod is on {node}, which is not ready.", node=name),
        fixes=(fix,),
        shared=outage(state, state.down),
    )

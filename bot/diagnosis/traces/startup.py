"""Traces the trouble of a pod that has a node and cannot start."""

import re

from msgspec.structs import replace

from bot.components.health import health_of, of_pods
from bot.components.programs import named
from bot.diagnosis.traces import admission, claims, nodes, volumes
from bot.diagnosis.traces.trace import Trace, of_component
from bot.model.causes import Cause
from bot.model.nodes import OS, Node
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import MEMORY
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec, Resources
from bot.model.text import Code, Fact, Phrase, Ref, listing, say
from bot.scheduling.blocker import edit
from bot.scheduling.filters.node_affinity import selects_by
from bot.scheduling.filters.node_resources.requests import meant_for_millibytes
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure, startup_failure

_WRONG_PLATFORM = re.compile(r"no match for platform|no matching manifest|cannot be used on this platform|exec format")
ABOUT_NETWORK = re.compile(r"set ?up .*network|pod network|network ?plugin|network is not ready|\bcni\b", re.I)
_NOT_THE_PLUGIN_S = re.compile(r"network-?attachment-?definition", re.I)
_MISSING_SOURCE = re.compile(r'(secret|configmap)s? "([^"]+)" not found', re.I)
_NO_PULL_SECRET = re.compile(r"pull secrets \(([^)]+)\)")
_ACCESS_DENIED = re.compile(r"unauthorized|denied|forbidden|authentication required|no basic auth", re.I)
_OUT_OF_MEMORY = re.compile(r"no space left|OOM|memory|OCI runtime|sandbox container|init-p|cgroup|shim task", re.I)
_MAKES_SOMETHING = re.compile(r"creat|gen|make|cert|secret|init|setup|bootstrap")
_WAITS = re.compile(r"wait|check|ready|migrat|db|database|sql|postgres|redis|mongo|kafka")
_OF_CERTIFICATE = re.compile(r"\b(certs?|tls)\b")
_DOCKER_SOCKET = re.compile(r"hostPath type check failed: (\S*docker\.sock)")
_RELEASE = "app.kubernetes.io/instance"


def trace_startup(what: Phrase, pending: PendingPods, failure: StartupFailure, image: str | None) -> Trace | None:
    """`what` says what failed, and `image` is that of the container in question."""
    node, message = pending.snapshot.node(pending.pod.node), failure.message
    if failure.cause != Cause.IMAGE_PULL and (slip := _millibytes(what, pending, failure)):
        return slip
    if node and _WRONG_PLATFORM.search(message):
        return _wrong_platform(what, pending, node)
    if failure.cause == Cause.IMAGE_PULL:
        return admission.placeholder_image(pending, image or "") or _pull_secret(what, pending, message)
    if source := _MISSING_SOURCE.search(message):
        return _maker(what, pending, kind="Secret" if source[1].lower() == "secret" else "ConfigMap", name=source[2])
    if failure.cause == Cause.VOLUME_MOUNT:
        return _volume(what, pending, failure, node)
    if node and failure.cause == Cause.SANDBOX and ABOUT_NETWORK.search(message):
        return _network(what, pending, node, message)
    return None


def _volume(what: Phrase, pending: PendingPods, failure: StartupFailure, node: Node | None) -> Trace | None:
    if failure.is_multi_attach:
        return volumes.held_elsewhere(pending, failure.message)
    if unbound := claims.of_placed_pod(pending.pod, pending.index):
        return unbound
    if node is None:
        return None
    runtime = node.status.node_info.container_runtime_version.partition(":")[0]
    if (socket := _DOCKER_SOCKET.search(failure.message)) and runtime not in ("", "docker"):
        words = "The pod mounts {path}, but {node} runs {runtime} and has no Docker."
        advice = Proposal(say("remove that mount; to build images, use a builder that needs no Docker socket"))
        return Trace(say(words, path=Code(socket[1]), node=node.name, runtime=runtime), (advice,), is_whole=False)
    return volumes.not_mounted(what, pending, failure.message, node)


def _network(what: Phrase, pending: PendingPods, node: Node, message: str) -> Trace | None:
    if _NOT_THE_PLUGIN_S.search(message):
        return None
    if trace := nodes.network_plugin(what, node, pending.snapshot, message):
        return trace
    return nodes.no_network(what, node, pending.snapshot) if nodes.NO_NETWORK.search(message) else None


def _millibytes(what: Phrase, pending: PendingPods, failure: StartupFailure) -> Trace | None:
    """With such a limit, the runtime fails in many ways. A volume in memory even says that the disk is full."""
    spec = pending.pod.spec
    limits = (container.resources.limits.get(MEMORY, "") for container in spec.all_containers)
    slip = next((limit for limit in limits if meant_for_millibytes(limit)), None)
    if slip is None or not _OUT_OF_MEMORY.search(f"{failure.reason} {failure.message}"):
        return None
    summary = say("{what}: its memory limit {slip} is in thousandths of a byte.", what=what, slip=Code(str(slip)))
    text = say("write {meant} instead", meant=Code(meant_for_millibytes(slip) or ""))
    return Trace(summary, (edit(Idea.CORRECT, text, _all_in_mebibytes)._replace(mends_start=True),))


def _all_in_mebibytes(spec: PodSpec) -> PodSpec:
    containers, init_containers = map(_in_mebibytes, spec.containers), map(_in_mebibytes, spec.init_containers)
    return replace(spec, containers=tuple(containers), init_containers=tuple(init_containers))


def _in_mebibytes(container: Container) -> Container:
    sides = []
    for amounts in (container.resources.requests, container.resources.limits):
        meant = meant_for_millibytes(amounts.get(MEMORY, ""))
        sides.append(amounts | {MEMORY: meant} if meant else amounts)
    return replace(container, resources=Resources(*sides))


def _wrong_platform(what: Phrase, pending: PendingPods, node: Node) -> Trace | None:
    spec = pending.pod.spec
    if not node.operating_system or not node.architecture:
        return None
    platform = f"{node.operating_system}/{node.architecture}"
    summary = say(
        "{what}: it has no build for {platform}, the platform of {node}.", what=what, platform=platform, node=node.name
    )
    if node.operating_system != "linux" and not selects_by(spec, OS):
        text = say("select {pair}, if it is a Linux image", pair=Code(f"{OS}=linux"))
        select = edit(Idea.CORRECT, text, lambda spec: replace(spec, node_selector=spec.node_selector | {OS: "linux"}))
        doubt = say("Which platforms the image is built for is not known.")
        return Trace(summary, (select._replace(mends_start=True, doubt=doubt),))
    build = Proposal(say("publish the image for {platform}", platform=platform))
    others = {f"{each.operating_system}/{each.architecture}" for each in pending.snapshot.nodes} - {platform}
    if not others:
        return Trace(summary, (build,), is_whole=False)
    select = Proposal(say("select the {others} nodes, if it is built for those", others=listing(sorted(others))))
    return Trace(summary, (build, select), is_whole=False)


def _pull_secret(what: Phrase, pending: PendingPods, message: str) -> Trace | None:
    for event in pending.snapshot.events_of_pod(pending.pod):
        missing = _NO_PULL_SECRET.search(event.message)
        if missing and _ACCESS_DENIED.search(message):
            names = listing(Code(name.strip()) for name in missing[1].split(","))
            summary = say("{what}: its pull secret {names} is not in this namespace.", what=what, names=names)
            advice = Proposal(say("create {names} in this namespace, or correct the name", names=names))
            return Trace(summary, (advice,), is_whole=False)
    return None


def _maker(what: Phrase, pending: PendingPods, *, kind: str, name: str) -> Trace | None:
    """For a Secret or ConfigMap that is missing: what should have made it. Neither is ever read, so names decide."""
    symptom = say("{what}: the {kind} {name} does not exist", what=what, kind=kind, name=Code(name))
    for pod in _pending_neighbours(pending):
        owner = pod.shape.owner
        if owner and _makes(pod, name, pending.snapshot):
            health = of_pods([pod])
            job = Ref(owner.kind, pod.namespace, owner.name)
            words = "{symptom}. By its name {job} makes it, and that {fault}."
            summary = say(words, symptom=symptom, job=job, fault=health.fault or "has not finished")
            return Trace(
                summary,
                (Proposal(say("get {job} to run", job=job), commands=health.remedy.commands if health.remedy else ()),),
            )
    if kind == "Secret" and _OF_CERTIFICATE.search(name):
        for program in named(pending.snapshot, "cert-manager"):
            hint = say("{symptom}, and may be a certificate", symptom=symptom)
            if trace := of_component(hint, "cert-manager", health_of(program), subject="cert-manager"):
                return trace
    return None


def _makes(pod: Pod, name: str, snapshot: Snapshot) -> bool:
    """A Job that is named after the Secret, and is not itself waiting for it."""
    job = pod.shape.owner.name if pod.shape.owner and not pod.shape.owner_behavior.serves else ""
    if not job.startswith(name) or not _MAKES_SOMETHING.search(job.removeprefix(name)):
        return False
    return not pod.node or f'"{name}" not found' not in startup_failure(pod, snapshot).message


def _pending_neighbours(pending: PendingPods) -> list[Pod]:
    own = set(pending.workload_pods)
    return [pod for pod in pending.snapshot.pending.get(pending.pod.namespace, ()) if pod not in own]


def awaited_neighbour(pending: PendingPods, container: str) -> Fact | None:
    """An init container often waits for the database of its own release."""
    pod = pending.pod
    if not _WAITS.search(container):
        return None
    release = pod.labels.get(_RELEASE)
    for other in _pending_neighbours(pending):
        is_related = other.labels.get(_RELEASE) == release if release else _stem(other) == _stem(pod)
        if is_related and not other.node:
            return Ref("Pod", other.namespace, other.name)
    return None


def _stem(pod: Pod) -> str:
    return pod.name.partition("-")[0]

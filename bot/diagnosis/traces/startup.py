"""Traces the trouble of a pod that has a node and cannot start."""

import re

from msgspec.structs import replace

from bot.components.health import of_pods
from bot.diagnosis.traces import admission, claims, nodes, volumes
from bot.diagnosis.traces.trace import Trace
from bot.model.causes import Cause
from bot.model.controllers import Job
from bot.model.nodes import OS, Node
from bot.model.pods import Pod
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import MEMORY
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PendingStatus, PodSpec, Resources
from bot.model.templates import ConfigSource
from bot.model.text import Code, Fact, Phrase, Ref, listing, say
from bot.model.workloads import workload_of
from bot.scheduling.blocker import edit
from bot.scheduling.filters.node_affinity import selects_by
from bot.scheduling.filters.node_resources.requests import meant_for_millibytes
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure, missing_source, startup_failure

_WRONG_PLATFORM = re.compile(r"no match for platform|no matching manifest|cannot be used on this platform|exec format")
ABOUT_NETWORK = re.compile(r"set ?up .*network|pod network|network ?plugin|network is not ready|\bcni\b", re.I)
_NOT_THE_PLUGIN_S = re.compile(r"network-?attachment-?definition", re.I)
_NO_PULL_SECRET = re.compile(r"pull secrets \(([^)]+)\)")
_ACCESS_DENIED = re.compile(r"unauthorized|denied|forbidden|authentication required|no basic auth", re.I)
_OUT_OF_MEMORY = re.compile(r"no space left|OOM|memory|OCI runtime|sandbox container|init-p|cgroup|shim task", re.I)
_DOCKER_SOCKET = re.compile(r"hostPath type check failed: (\S*docker\.sock)")


def trace_startup(what: Phrase, pending: PendingPods, failure: StartupFailure, image: str | None) -> Trace | None:
    """`what` says what failed, and `image` is that of the container in question."""
    node, message = pending.snapshot.node(pending.pod.node), failure.message
    if failure.cause != Cause.IMAGE_PULL and (slip := _millibytes(what, pending, failure)):
        return slip
    if node and _WRONG_PLATFORM.search(message):
        return _wrong_platform(what, pending, node)
    if failure.cause == Cause.IMAGE_PULL:
        return admission.placeholder_image(pending, image or "") or _pull_secret(what, pending, message)
    if source := missing_source(message):
        return None if source.key else _maker(what, pending, source)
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


def _maker(what: Phrase, pending: PendingPods, source: ConfigSource) -> Trace | None:
    """For a Secret or ConfigMap that is missing: a Job that has not started, and has its name in a command."""
    for pod in _pending_neighbours(pending):
        owner = pod.shape.owner
        if (
            owner is None
            or pod.shape.owner_behavior is not Job.behavior
            or not _may_make(pod, source, pending.snapshot)
        ):
            continue
        health = of_pods([pod])
        job = Ref(owner.kind, pod.namespace, owner.name)
        words = "{what}: {source} does not exist. {job}, whose command names it, may be what makes it, and {fault}."
        summary = say(words, what=what, source=source.title, job=job, fault=health.fault or "has not finished")
        run = Proposal(say("get {job} to run", job=job), commands=health.remedy.commands if health.remedy else ())
        return Trace(summary, (run, Proposal(say("create {source}, or correct its name", source=source.title))))
    return None


def _may_make(pod: Pod, source: ConfigSource, snapshot: Snapshot) -> bool:
    """Not if it only reads it, or is itself waiting for it."""
    naming = [container.name for container in pod.spec.all_containers if pod.mentions(source.name, container.name)]
    if not any(pod.mentions(verb, container) for container in naming for verb in ("create", "apply", "generate")):
        return False
    return not pod.node or missing_source(startup_failure(pod, snapshot).message) != source


def _pending_neighbours(pending: PendingPods) -> list[Pod]:
    own = set(pending.workload_pods)
    return [pod for pod in pending.snapshot.pending.get(pending.pod.namespace, ()) if pod not in own]


def awaited_neighbour(pending: PendingPods, container: str) -> Fact | None:
    """A pod without a node that the container's command names: itself, or its workload if none of that is ready."""
    pod, snapshot = pending.pod, pending.snapshot
    if not isinstance(pod.status, PendingStatus):
        return None
    for other in _pending_neighbours(pending):
        if other.node:
            continue
        workload = workload_of(snapshot, other.shape, ())
        is_named = workload is not None and pod.mentions(workload.name, container)
        controller = snapshot.controller(*workload) if workload else None
        if pod.mentions(other.name, container) or (is_named and not (controller and controller.ready)):
            return Ref("Pod", other.namespace, other.name)
    return None

"""Traces the trouble of a pod that has a node and cannot start."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.traces import admission, claims, images, nodes, siblings, volumes
from bot.diagnosis.traces.trace import Trace
from bot.model.causes import Cause
from bot.model.nodes import OS, Node
from bot.model.proposals import Idea, Proposal
from bot.model.quantity import MEMORY
from bot.model.spec import Container, PodSpec, Resources
from bot.model.templates import CONFIG_MAP, ConfigSource
from bot.model.text import Code, Phrase, listing, say
from bot.scheduling.blocker import edit
from bot.scheduling.filters.node_affinity import selects_by
from bot.scheduling.filters.node_resources.requests import meant_for_millibytes
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure
from bot.simulation.starting import config_map_exists

_WRONG_PLATFORM = re.compile(r"no match for platform|no matching manifest|cannot be used on this platform|exec format")
ABOUT_NETWORK = re.compile(r"set ?up .*network|pod network|network ?plugin|network is not ready|\bcni\b", re.I)
_NOT_THE_PLUGIN_S = re.compile(r"network-?attachment-?definition", re.I)
_OUT_OF_MEMORY = re.compile(r"no space left|OOM|memory|OCI runtime|sandbox container|init-p|cgroup|shim task", re.I)
_DOCKER_SOCKET = re.compile(r"hostPath type check failed: (\S*docker\.sock)")
_MOST_SOURCES = 8


def trace_startup(what: Phrase, pending: PendingPods, failure: StartupFailure, image: str | None) -> Trace | None:
    """`what` says what failed, and `image` is that of the container in question."""
    node, message = pending.snapshot.node(pending.pod.node), failure.message
    if failure.cause != Cause.IMAGE_PULL and (slip := _millibytes(what, pending, failure)):
        return slip
    if node and _WRONG_PLATFORM.search(message):
        return _wrong_platform(what, pending, node)
    if failure.cause == Cause.IMAGE_PULL:
        return admission.placeholder_image(pending, image or "") or images.trace_pull(
            what, pending, image or "", message
        )
    if failure.missing:
        return _missing(what, pending, failure.missing)
    if failure.cause == Cause.VOLUME_MOUNT:
        return _volume(what, pending, failure, node)
    if node and failure.cause == Cause.SANDBOX and ABOUT_NETWORK.search(message):
        return _network(what, pending, node, message)
    return None


def _volume(what: Phrase, pending: PendingPods, failure: StartupFailure, node: Node | None) -> Trace | None:
    if unbound := claims.of_placed_pod(pending.pod, pending.index):
        return unbound
    if node is None:
        return None
    runtime = node.status.node_info.container_runtime_version.partition(":")[0]
    if (socket := _DOCKER_SOCKET.search(failure.message)) and runtime not in ("", "docker"):
        words = "The pod mounts {path}, but {node} runs {runtime} and has no Docker."
        advice = Proposal(say("remove that mount; to build images, use a builder that needs no Docker socket"))
        return Trace(say(words, path=Code(socket[1]), node=node.name, runtime=runtime), (advice,), is_whole=False)
    return volumes.not_mounted(what, pending, failure, node)


def _network(what: Phrase, pending: PendingPods, node: Node, message: str) -> Trace | None:
    if _NOT_THE_PLUGIN_S.search(message):
        return None
    if trace := nodes.network_plugin(what, node, pending.snapshot, message):
        return trace
    if nodes.NO_ADDRESS.search(message):
        return nodes.few_addresses(what, node, pending.snapshot)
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


def _missing(what: Phrase, pending: PendingPods, reported: Sequence[ConfigSource]) -> Trace:
    """The kubelet stops at a container's first. In a terminal, the template shows any other missing ConfigMap."""
    revision = pending.history.revision_of(pending.workload, pending.pod)
    sources = list(reported)
    for kind, name, *_ in revision.spec.sources if revision else ():
        if kind == CONFIG_MAP and config_map_exists(name, pending.pod.namespace, pending.snapshot) is False:
            sources.append(ConfigSource(kind, name))
    sources = list(dict.fromkeys(sources))
    first, *others = sources
    names = listing((source.title_with_key for source in sources), _MOST_SOURCES)
    summary = say("{what}: {names} {verb} not exist.", what=what, names=names, verb="do" if others else "does")
    if not first.key and not others and (trace := siblings.maker_of(summary, pending, first)):
        return trace
    if others:
        text = say("create them, or correct their names")
    elif first.key:
        text = say("add the key, or correct the reference to it")
    else:
        text = say("create the {kind}, or correct its name", kind=first.kind)
    return Trace(summary, (Proposal(text),), is_whole=False)

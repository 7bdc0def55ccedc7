"""Where a node's message is not known, the stage still tells whose part has failed, and where to look."""

import re

from bot.components import known
from bot.components.health import Health
from bot.diagnosis.traces import drivers, nodes
from bot.diagnosis.traces.startup import ABOUT_NETWORK
from bot.diagnosis.traces.trace import read_log
from bot.model import kinds
from bot.model.causes import Cause
from bot.model.pods import Pod
from bot.model.proposals import Proposal, describe_pod
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure
from bot.simulation.starting import is_about

_VOLUMES = re.compile(r'(?:for volume "|unmounted volumes=\[)([^"\]]+)')
_OF_DRIVERS = ("FailedAttachVolume", "FailedMapVolume")
_OF_SETTINGS = "CreateContainerConfigError"  # the kubelet has not asked the runtime for anything yet


def may_be_platform_s(pod: Pod, failure: StartupFailure, snapshot: Snapshot) -> bool:
    """False where the stage is the team's, whatever the neighbours do."""
    if failure.cause == Cause.VOLUME_MOUNT:
        return _is_storage(pod, failure, snapshot) or "timed out" in failure.message
    return not (failure.crashes or failure.missing or failure.is_of_hook or failure.reason == _OF_SETTINGS)


def step_for_stage(pending: PendingPods, failure: StartupFailure) -> Proposal:
    if text := _for_team(pending, failure):
        describe = describe_pod(pending.pod)
        return Proposal(text, commands=(describe,), needs_quote=True)
    return _for_platform(pending.pod, failure, pending.snapshot)


def _for_team(pending: PendingPods, failure: StartupFailure) -> Phrase | None:
    match failure.cause:
        case Cause.IMAGE_PULL if not _has_been_pulled(pending, failure):
            return say("check the image's name and tag, and the pod's imagePullSecrets")
        case Cause.CONTAINER_CONFIG if failure.reason == _OF_SETTINGS:
            return say("check its variables, mounts and security context")
        case Cause.CONTAINER_CONFIG:
            return say("check its command and mounts against what the image holds")
        case Cause.VOLUME_MOUNT if not _is_storage(pending.pod, failure, pending.snapshot):
            return say("check the volumes that it mounts{sources}", sources=_mounted_sources(pending))
    return None


def _for_platform(pod: Pod, failure: StartupFailure, snapshot: Snapshot) -> Proposal:
    node = snapshot.node(pod.node)
    match failure.cause:
        case Cause.IMAGE_PULL:
            text = say("check the registry: other replicas have this image, so its name is right")
        case Cause.VOLUME_MOUNT if found := _driver(pod, failure, snapshot):
            return read_log(*found)
        case Cause.VOLUME_MOUNT:
            text = say("check the storage, and the way to it from {node}", node=pod.node)
        case Cause.DEVICE_CLAIM:
            text = say("read the log of the device driver on {node}", node=pod.node)
        case Cause.SANDBOX if ABOUT_NETWORK.search(failure.reported):
            if log := nodes.read_network_log(node, snapshot) if node else None:
                return log
            text = say("check the network plugin on {node}", node=pod.node)
        case _:
            words = "read the logs of the kubelet and {runtime} on {node}"
            text = say(words, runtime=runtime_of(pod.node, snapshot), node=pod.node)
    return Proposal(text, "platform", needs_quote=True)


def runtime_of(name: str, snapshot: Snapshot) -> str:
    node = snapshot.node(name)
    return (node.status.node_info.container_runtime_version.partition(":")[0] if node else "") or "its runtime"


def _has_been_pulled(pending: PendingPods, failure: StartupFailure) -> bool:
    images = {container.image for container in pending.pod.spec.all_containers if is_about(failure, container)}
    running = {pod.shape.needs for pod in pending.workload_pods if pod.has_run}
    return any(container.image in images for needs in running for container in needs.spec.all_containers)


def _is_storage(pod: Pod, failure: StartupFailure, snapshot: Snapshot) -> bool:
    """Whether the volume is a claim, a share or a driver's. Any other is what its team gives the pod."""
    if failure.reason in _OF_DRIVERS or "rpc error" in failure.message or "csi" in failure.message.lower():
        return True
    shares = [volume for volume in pod.spec.set_aside if not volume.host_path and not volume.empty_dir]
    storage = {volume.name for volume in (*pod.spec.volumes, *shares)}
    named, claims = _VOLUMES.search(failure.message), snapshot.claims_of(pod)
    if named is None or len(claims) < len(pod.claim_names):
        return bool(storage)
    return not storage.union(claim.spec.volume_name for claim in claims).isdisjoint(named[1].split())


def _mounted_sources(pending: PendingPods) -> Fact:
    revision = pending.history.revision_of(pending.workload, pending.pod)
    sources = [source for volume in revision.spec.volumes for source in volume.sources] if revision else []
    return say(", such as {names}", names=listing(Code(source.name) for source in sources)) if sources else ""


def _driver(pod: Pod, failure: StartupFailure, snapshot: Snapshot) -> tuple[Phrase, Health] | None:
    """Its controller attaches a volume, and its pod on the node mounts it."""
    volumes = [snapshot.get(kinds.VOLUME, claim.spec.volume_name) for claim in snapshot.claims_of(pod)]
    named = [volume for volume in volumes if volume and f'"{volume.name}"' in failure.message]
    names = {volume.source.driver for volume in named or volumes if volume and volume.source}
    names = names or {volume.csi.driver for volume in pod.spec.set_aside if volume.csi}
    node = snapshot.node(pod.node)
    if node is None or len(names) != 1:
        return None
    [name] = names
    if failure.reason == "FailedAttachVolume":
        health = drivers.provisioner_health(name, snapshot, "attacher")
    else:
        health = drivers.best_on(known.node_plugins(snapshot, name), node)
    return (drivers.title(name), health) if health else None

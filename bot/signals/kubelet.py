"""Reads the trouble of a pod that has a node from its containers' states and the kubelet's events."""

import re
from typing import NamedTuple

from bot.model.causes import Cause
from bot.model.events import Event
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.spec import ContainerStatus, PodStatus

_PULL = (
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_BENIGN = ("", "ContainerCreating", "PodInitializing")
# A pod starts in these stages. Progress in one shows that the troubles of those before it are over.
_ATTACH, _MOUNT, _SANDBOX, _IMAGE, _CONTAINER = range(5)
_CLEARS = {
    "SuccessfulAttachVolume": _ATTACH,
    "AddedInterface": _MOUNT,
    "Pulling": _SANDBOX,
    "Pulled": _IMAGE,
    "Started": _CONTAINER,
}
_FAILURES = {
    "FailedAttachVolume": (_ATTACH, Cause.VOLUME_MOUNT),
    "FailedMount": (_MOUNT, Cause.VOLUME_MOUNT),
    "FailedMapVolume": (_MOUNT, Cause.VOLUME_MOUNT),
    "FailedPrepareDynamicResources": (_MOUNT, Cause.DEVICE_CLAIM),
    "FailedCreatePodSandBox": (_SANDBOX, Cause.SANDBOX),
    "FailedCreatePodContainer": (_SANDBOX, Cause.SANDBOX),
    "FailedPodSandBoxStatus": (_SANDBOX, Cause.SANDBOX),
    "NetworkNotReady": (_SANDBOX, Cause.SANDBOX),
    "InspectFailed": (_IMAGE, Cause.IMAGE_PULL),
    "ErrImageNeverPull": (_IMAGE, Cause.IMAGE_PULL),
}
_BEFORE_PLACEMENT = re.compile(r"Schedul|ScaleUp|Nominated|LoadBalancerNegNotReady")
_PULL_WORDS = re.compile(r"pull(?:ing)? image|ImagePull|ImageName|ImageNeverPull|ImageInspect|image tag", re.I)


class StartupFailure(NamedTuple):
    """Equal for pods with the same trouble, so that they are diagnosed once."""

    cause: Cause
    container: str = ""
    reason: str = ""
    message: str = ""


def startup_failure(pod: Pod, snapshot: Snapshot) -> StartupFailure:
    node = snapshot.node(pod.node)
    gone = StartupFailure(Cause.NODE_NOT_READY, message=pod.node)
    if node and node.down:
        return gone
    status, events = pod.status or PodStatus(), snapshot.events_of_pod(pod)
    containers = (*status.init_container_statuses, *status.container_statuses)
    for container in containers:
        if found := _container_symptom(container, events):
            return found
    sandbox = pod.condition("PodReadyToStartContainers")
    cleared = _SANDBOX if sandbox and sandbox.status == "True" else -1
    sidecars = {each.name for each in pod.spec.init_containers if each.is_sidecar}  # meant to keep running
    running = next(
        (
            each.name
            for each in status.init_container_statuses
            if each.state and each.state.running and each.name not in sidecars
        ),
        "",
    )
    if running or any(each.state and (each.state.running or each.state.terminated) for each in containers):
        cleared = _SANDBOX
    unknown = None
    troubles: list[tuple[int, StartupFailure]] = []
    for event in events:
        cleared = max(cleared, _CLEARS.get(event.reason, -1))
        failure = _failure(event)
        if failure and failure[0] > cleared:
            troubles.append((failure[0], StartupFailure(failure[1], "", event.reason, event.message)))
        elif (
            not failure
            and event.warning
            and cleared < 0
            and event.reason not in _CLEARS
            and not _BEFORE_PLACEMENT.search(event.reason)
        ):
            unknown = unknown or StartupFailure(Cause.UNKNOWN, "", event.reason, event.message)
    if troubles:  # of the newest kind of trouble, the earliest stage: a mount times out because its attach failed
        return min(
            (each for each in troubles if each[1].cause == troubles[0][1].cause),
            key=lambda each: (each[0], -len(each[1].message)),
        )[1]
    if node is None and snapshot.knows("Node"):  # only now: a dump may hold just some of the nodes
        return gone
    pulling = next((each.message for each in events[:1] if each.reason == "Pulling"), "")
    return unknown or StartupFailure(Cause.STARTING, running, "", pulling)


def _failure(event: Event) -> tuple[int, Cause] | None:
    if event.reason in ("Failed", "BackOff"):
        return (_IMAGE, Cause.IMAGE_PULL) if _PULL_WORDS.search(event.message) else (_CONTAINER, Cause.CONTAINER_CONFIG)
    return _FAILURES.get(event.reason)


def _container_symptom(container: ContainerStatus, events: list[Event]) -> StartupFailure | None:
    state, last = container.state, container.last_state.terminated if container.last_state else None
    if state is None:
        return None
    waiting = state.waiting
    if waiting and waiting.reason in _PULL:  # a back-off does not say why; the event before it does
        why = next((each.message for each in events if each.message.startswith("Failed to pull")), "")
        return StartupFailure(Cause.IMAGE_PULL, container.name, waiting.reason, why or waiting.message)
    ended = state.terminated or (last if (waiting and waiting.reason == "CrashLoopBackOff") or state.running else None)
    if ended and ended.exit_code:  # its message is the program's own output, which is not ours to repeat
        return StartupFailure(
            Cause.CONTAINER_CONFIG,
            container.name,
            "CrashLoopBackOff",
            f"exit code {ended.exit_code}, {ended.reason or 'Error'}",
        )
    if waiting and waiting.reason not in _BENIGN:
        known = re.search(r"Container|Hook|CrashLoop", waiting.reason)
        return StartupFailure(
            Cause.CONTAINER_CONFIG if known else Cause.UNKNOWN, container.name, waiting.reason, waiting.message
        )
    return None

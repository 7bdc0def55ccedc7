"""Reads why a pod that has a node is not starting, from its containers' states and the kubelet's events."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.events import Event, most_telling
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.spec import ContainerStatus, PodStatus, StateDetail
from bot.model.templates import CONFIG_MAP, SECRET, ConfigSource


class StartupFailure(NamedTuple):
    """Equal for pods with the same trouble, so that they are diagnosed once."""

    cause: Cause
    container: str = ""
    reason: str = ""  # only ever one that the node gave
    message: str = ""
    crashes: bool = False  # the container runs, and exits with an error

    @property
    def is_multi_attach(self) -> bool:
        """Whether another node has its volume."""
        return "Multi-Attach" in self.message


class Step(IntEnum):
    """A pod starts in these steps. Progress in one shows that the failures of those before it are over."""

    NONE = 0
    ATTACH = 1
    MOUNT = 2
    SANDBOX = 3
    IMAGE = 4
    CONTAINER = 5


# By an event's reason: the last step that must have gone well for it to happen.
_PROGRESS = {
    "SuccessfulAttachVolume": Step.ATTACH,
    "AddedInterface": Step.MOUNT,
    "Pulling": Step.SANDBOX,
    "Pulled": Step.IMAGE,
    "Started": Step.CONTAINER,
}
_FAILURES = {
    "FailedAttachVolume": (Step.ATTACH, Cause.VOLUME_MOUNT),
    "FailedMount": (Step.MOUNT, Cause.VOLUME_MOUNT),
    "FailedMapVolume": (Step.MOUNT, Cause.VOLUME_MOUNT),
    "FailedPrepareDynamicResources": (Step.MOUNT, Cause.DEVICE_CLAIM),
    "FailedCreatePodSandBox": (Step.SANDBOX, Cause.SANDBOX),
    "FailedCreatePodContainer": (Step.SANDBOX, Cause.SANDBOX),
    "FailedPodSandBoxStatus": (Step.SANDBOX, Cause.SANDBOX),
    "NetworkNotReady": (Step.SANDBOX, Cause.SANDBOX),
    "InspectFailed": (Step.IMAGE, Cause.IMAGE_PULL),
    "ErrImageNeverPull": (Step.IMAGE, Cause.IMAGE_PULL),
}
_BEFORE_PLACEMENT = re.compile(r"Schedul|ScaleUp|Nominated|LoadBalancerNegNotReady")
_ABOUT_A_PULL = re.compile(r"pull(?:ing)? image|ImagePull|ImageName|ImageNeverPull|ImageInspect|image tag", re.I)

# Reasons for which a container waits.
_PULL_ERRORS = (
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_NO_ERROR = ("", "ContainerCreating", "PodInitializing")
_CRASH_LOOP = "CrashLoopBackOff"
# Reasons for which one has ended when the runtime lost it, as in a reboot. Its exit code is then made up.
_LOST = ("Unknown", "ContainerStatusUnknown")
_NEVER_RAN = ("StartError", "ContainerCannotRun")
_HAS_SANDBOX = "PodReadyToStartContainers"
_MISSING_SOURCE = re.compile(r'(secret|configmap)s? "([^"]+)" not found', re.I)
_MISSING_KEY = re.compile(r"couldn't find key (\S+) in (Secret|ConfigMap) [^/\s]+/([\w.-]+)")


def missing_source(message: str) -> ConfigSource | None:
    """The Secret or ConfigMap, or the key of one, that the kubelet says it cannot find."""
    if whole := _MISSING_SOURCE.search(message):
        return ConfigSource(SECRET if whole[1].lower() == "secret" else CONFIG_MAP, whole[2])
    if key := _MISSING_KEY.search(message):
        return ConfigSource(key[2], key[3], key[1])
    return None


def startup_failure(pod: Pod, snapshot: Snapshot) -> StartupFailure:
    node = snapshot.node(pod.node)
    node_failure = StartupFailure(Cause.NODE_NOT_READY, message=pod.node)
    if node and node.down:
        return node_failure

    status = pod.status or PodStatus()
    events = snapshot.events_of_pod(pod)
    failure = _container_failure(pod, status, events)
    if failure:
        return failure
    failure, unexplained = _failure_in_events(events, _progress_in_status(pod, status))
    if failure:
        return failure
    if snapshot.lacks(kinds.NODE, pod.node):  # only now: a dump may hold just some of the nodes
        return node_failure
    if unexplained:
        return unexplained
    is_pulling = bool(events) and events[0].reason == "Pulling"
    awaited = _awaited_init_container(pod, status)
    running = awaited.name if awaited and awaited.state and awaited.state.running else ""
    return StartupFailure(Cause.STARTING, running, message=events[0].message if is_pulling else "")


def _keeps_running(pod: Pod, container: ContainerStatus) -> bool:
    """Whether it is meant to, as main containers and sidecars are."""
    sidecars = [init for init in pod.spec.init_containers if init.is_sidecar]
    return any(other.name == container.name for other in (*sidecars, *pod.spec.containers))


def _awaited_init_container(pod: Pod, status: PodStatus) -> ContainerStatus | None:
    """The first that has yet to complete. No container after it is started until it has."""
    for container in status.init_container_statuses:
        ended = container.state.terminated if container.state else None
        has_completed = ended is not None and not ended.exit_code
        if not has_completed and not _keeps_running(pod, container):
            return container
    return None


def _container_failure(pod: Pod, status: PodStatus, events: Sequence[Event]) -> StartupFailure | None:
    """A pod that has run is Pending again while its init containers rerun, as after its node reboots.

    Those whose turn has not come then still show how they ended before, which is not what holds the pod up now.
    """
    awaited = _awaited_init_container(pod, status)
    for container in status.init_container_statuses:
        if failure := _waiting_error(container, events) or _crash(pod, container):
            return failure
        if container is awaited:
            break
    for container in (*status.init_container_statuses, *status.container_statuses):
        if failure := _waiting_error(container, events):
            return failure
    if awaited:
        return None
    for container in status.container_statuses:
        if failure := _crash(pod, container):
            return failure
    return None


def _waiting(container: ContainerStatus) -> StateDetail | None:
    return container.state.waiting if container.state else None


def _is_in_crash_loop(container: ContainerStatus) -> bool:
    waiting = _waiting(container)
    return waiting is not None and waiting.reason == _CRASH_LOOP


def _waiting_error(container: ContainerStatus, events: Sequence[Event]) -> StartupFailure | None:
    """Why the container cannot be started at all."""
    waiting = _waiting(container)
    if waiting is None or waiting.reason in (*_NO_ERROR, _CRASH_LOOP):
        return None
    if waiting.reason in _PULL_ERRORS:  # a back-off does not say why; the event before it does
        why = next((event.message for event in events if event.message.startswith("Failed to pull")), "")
        return StartupFailure(Cause.IMAGE_PULL, container.name, waiting.reason, why or waiting.message)
    cause = Cause.CONTAINER_CONFIG if re.search(r"Container|Hook", waiting.reason) else Cause.UNKNOWN
    return StartupFailure(cause, container.name, waiting.reason, waiting.message)


def _crash(pod: Pod, container: ContainerStatus) -> StartupFailure | None:
    """A container that keeps failing is seen waiting, running or ended, by turns. All three are the same trouble."""
    state = container.state
    if state is None:
        return None
    in_crash_loop = _is_in_crash_loop(container)
    ended = state.terminated
    if ended is None and container.last_state and (in_crash_loop or state.running):
        ended = container.last_state.terminated

    if ended and ended.reason in _NEVER_RAN:  # so the message is the runtime's, and not the program's output
        return StartupFailure(Cause.CONTAINER_CONFIG, container.name, ended.reason, ended.message)
    if ended and ended.exit_code and (in_crash_loop or not _may_be_a_reboot(pod, container, ended)):
        message = f"exit code {ended.exit_code}, {ended.reason or 'Error'}"  # not its output, which is private
    elif state.waiting and in_crash_loop:
        message = state.waiting.message
    else:
        return None
    reason = _CRASH_LOOP if in_crash_loop else ""
    return StartupFailure(Cause.CONTAINER_CONFIG, container.name, reason, message, crashes=True)


def _may_be_a_reboot(pod: Pod, container: ContainerStatus, ended: StateDetail) -> bool:
    """A reboot ends whatever was running, often with an error, and takes the pod's sandbox away."""
    sandbox = pod.condition(_HAS_SANDBOX)
    if ended.reason in _LOST or (sandbox and sandbox.status == "False"):
        return True
    return _keeps_running(pod, container) and container.restart_count < 2


def _progress_in_status(pod: Pod, status: PodStatus) -> Step:
    """A sandbox that the kubelet says is gone, as after a reboot, is gone whatever containers once ran in it."""
    sandbox = pod.condition(_HAS_SANDBOX)
    if sandbox and sandbox.status == "True":
        return Step.SANDBOX
    for container in (*status.init_container_statuses, *status.container_statuses):
        state = container.state
        if state and (state.running or (state.terminated and sandbox is None)):
            return Step.SANDBOX
    return Step.NONE


def _failure_in_events(events: Sequence[Event], passed: Step) -> tuple[StartupFailure | None, StartupFailure | None]:
    """The failure that no later progress has ended, and the newest warning whose reason is not known."""
    failures: list[tuple[Step, Cause, Event]] = []
    unexplained = None
    for event in events:  # newest first
        passed = max(passed, _PROGRESS.get(event.reason, Step.NONE))
        if known := _failed_step(event):
            step, cause = known
            if step > passed:
                failures.append((step, cause, event))
        elif unexplained is None and passed == Step.NONE and _is_startup_warning(event):
            unexplained = StartupFailure(Cause.UNKNOWN, "", event.reason, event.message)
    return _root_failure(failures), unexplained


def _failed_step(event: Event) -> tuple[Step, Cause] | None:
    if event.reason not in ("Failed", "BackOff"):
        return _FAILURES.get(event.reason)
    if _ABOUT_A_PULL.search(event.message):
        return Step.IMAGE, Cause.IMAGE_PULL
    return Step.CONTAINER, Cause.CONTAINER_CONFIG


def _is_startup_warning(event: Event) -> bool:
    return event.warning and not _BEFORE_PLACEMENT.search(event.reason)


def _root_failure(failures: list[tuple[Step, Cause, Event]]) -> StartupFailure | None:
    """Of the newest cause, the earliest step and the most telling message: a mount times out when its attach fails."""
    if not failures:
        return None
    _, cause, _ = failures[0]
    earliest = min(step for step, its_cause, _ in failures if its_cause == cause)
    events = [event for step, its_cause, event in failures if (step, its_cause) == (earliest, cause)]
    telling = most_telling(events)
    root = max((event for event in events if event.is_vague == telling.is_vague), key=lambda event: len(event.message))
    return StartupFailure(cause, "", root.reason, root.message)

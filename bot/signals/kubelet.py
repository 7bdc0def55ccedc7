"""Reads why a pod that has a node does not start, or is not ready, from its containers' states and its events."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from enum import IntEnum
from typing import NamedTuple

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.events import PROBE_FAILED, Event, has_stopped, most_telling
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.spec import ContainerStatus, PodStatus, StateDetail
from bot.model.templates import CONFIG_MAP, SECRET, ConfigSource
from bot.signals.attachments import ATTACH_FAILED, held_volumes


class StartupFailure(NamedTuple):
    """Equal for pods with the same trouble, so that they are diagnosed once."""

    cause: Cause
    container: str = ""
    reason: str = ""  # only ever one that the node gave
    message: str = ""
    crashes: bool = False  # the container runs, and exits with an error
    exit_code: int | None = None
    probe: str = ""  # the one that fails, as `cluster/events.py` words it
    missing: tuple[ConfigSource, ...] = ()  # every Secret, ConfigMap or key that it cannot find

    @property
    def is_out_of_memory(self) -> bool:
        return self.crashes and "OOMKilled" in self.message

    @property
    def is_of_hook(self) -> bool:
        return self.reason in _HOOK_ERRORS

    @property
    def reported(self) -> str:
        return ": ".join(filter(None, (self.reason, self.message)))


class Step(IntEnum):
    """A pod starts in these steps. Progress in one shows that the failures of those before it are over."""

    NONE = 0
    ATTACH = 1
    MOUNT = 2
    SANDBOX = 3
    IMAGE = 4
    CONTAINER = 5


# By an event's reason: the last step that must have gone well for it to happen.
PROGRESS = {
    "SuccessfulAttachVolume": Step.ATTACH,
    "AddedInterface": Step.MOUNT,
    "Pulling": Step.SANDBOX,
    "Pulled": Step.IMAGE,
    "Started": Step.CONTAINER,
}
_FAILURES = {
    ATTACH_FAILED: (Step.ATTACH, Cause.VOLUME_MOUNT),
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
# The messages that go with these hold the hook's command and its output, which are private.
_HOOK_ERRORS = ("FailedPostStartHook", "PostStartHookError")
_RESTARTING = timedelta(seconds=5)  # the kubelet may report the end of one run after the start of the next
_STOPPED = (0, 137, 143)  # the exit codes of a container that the kubelet has told to stop
_HAS_SANDBOX = "PodReadyToStartContainers"
_MISSING_SOURCE = re.compile(r'(secret|configmap)s? "([^"]+)" not found', re.I)
_MISSING_KEY = re.compile(r"couldn't find key (\S+) in (Secret|ConfigMap) [^/\s]+/([\w.-]+)")


def _missing_source(message: str) -> ConfigSource | None:
    """The Secret or ConfigMap, or the key of one, that the kubelet says it cannot find."""
    if whole := _MISSING_SOURCE.search(message):
        return ConfigSource(SECRET if whole[1].lower() == "secret" else CONFIG_MAP, whole[2])
    if key := _MISSING_KEY.search(message):
        return ConfigSource(key[2], key[3], key[1])
    return None


def _missing_sources(messages: Iterable[str]) -> tuple[ConfigSource, ...]:
    return tuple(sorted(set(filter(None, map(_missing_source, messages)))))


def startup_failure(pod: Pod, snapshot: Snapshot, now: datetime | None = None) -> StartupFailure:
    """With `now`, a time-out that is no longer repeated counts as overcome."""
    node = snapshot.node(pod.node)
    node_failure = StartupFailure(Cause.NODE_NOT_READY, message=pod.node)
    if node and node.down:
        return node_failure

    status = pod.status or PodStatus()
    events = snapshot.events_of_pod(pod)
    failure = _hook_failure(status, events) or _container_failure(pod, status, events)
    if failure:
        return failure
    passed = _progress_in_status(pod, status)
    failure, unexplained = _failure_in_events(_without_history(events, now), passed)
    if failure:
        return failure
    passed = max([passed, *(PROGRESS.get(event.reason, Step.NONE) for event in events)])
    if passed < Step.MOUNT and any(held_volumes(pod, snapshot)):
        return StartupFailure(Cause.VOLUME_MOUNT)
    if snapshot.lacks(kinds.NODE, pod.node):  # only now: a dump may hold just some of the nodes
        return node_failure
    return unexplained or StartupFailure(Cause.STARTING)


def running_failure(pod: Pod, snapshot: Snapshot) -> StartupFailure:
    """For a pod that runs and is not ready. Its status holds only the containers that are not."""
    status = pod.status or PodStatus()
    events = snapshot.events_of_pod(pod)
    if failure := _hook_failure(status, events):
        return failure
    for container in status.containers:
        if failure := _waiting_error(container, status, events) or _crash(pod, container, events):
            return failure
    for container in status.containers:
        if probe := failing_probe(container.name, events):
            return StartupFailure(Cause.NOT_READY, container.name, probe=probe)
    return StartupFailure(Cause.NOT_READY, status.containers[0].name if status.containers else "")


def failing_probe(container: str, events: Sequence[Event]) -> str:
    failed = (event for event in events if event.reason == PROBE_FAILED and event.container in ("", container))
    return next((event.message for event in failed), "")


def _without_history(events: Sequence[Event], now: datetime | None) -> Sequence[Event]:
    """The kubelet tells of no success before the image, so a failure is known to be over only by its silence."""
    if not events:
        return events
    kept = []
    for event in events:
        is_old_time_out = now is not None and event.is_vague and has_stopped(event, events, now)
        is_found_since = _missing_source(event.message) is not None and has_stopped(event, events, events[0].last)
        if not is_old_time_out and not (is_found_since and _missing_source(events[0].message)):
            kept.append(event)
    return kept


def _hook_failure(status: PodStatus, events: Sequence[Event]) -> StartupFailure | None:
    """The container is killed for it, so its state tells only of that."""
    if not any(event.reason in _HOOK_ERRORS for event in events):
        return None
    passed = {container.name for container in status.containers if container.started}
    started = ""
    for event in events:
        if event.reason in _HOOK_ERRORS and event.container not in passed and started in ("", event.container):
            return StartupFailure(Cause.CONTAINER_CONFIG, event.container, event.reason)
        if event.reason in PROGRESS:
            started = started or event.container
    return None


def _keeps_running(pod: Pod, container: ContainerStatus) -> bool:
    """Whether it is meant to, as main containers and sidecars are."""
    sidecars = [init for init in pod.spec.init_containers if init.is_sidecar]
    return any(other.name == container.name for other in (*sidecars, *pod.spec.containers))


def awaited_init_container(pod: Pod, status: PodStatus) -> ContainerStatus | None:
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
    awaited = awaited_init_container(pod, status)
    for container in status.init_container_statuses:
        if failure := _waiting_error(container, status, events) or _crash(pod, container, events):
            return failure
        if container is awaited:
            break
    for container in status.containers:
        if failure := _waiting_error(container, status, events):
            return failure
    if awaited:
        return None
    for container in status.container_statuses:
        if failure := _crash(pod, container, events):
            return failure
    return None


def _waiting(container: ContainerStatus) -> StateDetail | None:
    return container.state.waiting if container.state else None


def _is_in_crash_loop(container: ContainerStatus) -> bool:
    waiting = _waiting(container)
    return waiting is not None and waiting.reason == _CRASH_LOOP


def _waiting_error(container: ContainerStatus, status: PodStatus, events: Sequence[Event]) -> StartupFailure | None:
    """Why the container cannot be started at all."""
    waiting = _waiting(container)
    if waiting is None or waiting.reason in (*_NO_ERROR, _CRASH_LOOP):
        return None
    if waiting.reason in _PULL_ERRORS:  # a back-off does not say why; the event before it does
        why = next((event.message for event in events if event.message.startswith("Failed to pull")), "")
        return StartupFailure(Cause.IMAGE_PULL, container.name, waiting.reason, why or waiting.message)
    if waiting.reason in _HOOK_ERRORS:
        return StartupFailure(Cause.CONTAINER_CONFIG, container.name, waiting.reason)
    cause = Cause.CONTAINER_CONFIG if re.search(r"Container|Hook", waiting.reason) else Cause.UNKNOWN
    failure = StartupFailure(cause, container.name, waiting.reason, waiting.message)
    if _missing_source(waiting.message):  # each container tells of the first that it lacks
        return failure._replace(
            missing=_missing_sources(each.message for each in map(_waiting, status.containers) if each)
        )
    return failure


def _crash(pod: Pod, container: ContainerStatus, events: Sequence[Event]) -> StartupFailure | None:
    """A container that keeps failing is seen waiting, running or ended, by turns. All three are the same trouble."""
    state = container.state
    if state is None:
        return None
    in_crash_loop = _is_in_crash_loop(container)
    ended = state.terminated
    if (
        ended is None
        and container.last_state
        and (in_crash_loop or (state.running and not _has_served(pod, state.running)))
    ):
        ended = container.last_state.terminated

    if ended and ended.never_ran:  # so the message is the runtime's, and not the program's output
        return StartupFailure(Cause.CONTAINER_CONFIG, container.name, ended.reason, ended.message)
    failure = StartupFailure(Cause.CONTAINER_CONFIG, container.name, _CRASH_LOOP if in_crash_loop else "", crashes=True)
    if ended and (in_crash_loop or (ended.exit_code and not _may_be_a_reboot(pod, container, ended))):
        message = f"exit code {ended.exit_code}, {ended.reason or 'Error'}"  # not its output, which is private
        failure = failure._replace(message=message, exit_code=ended.exit_code)
        if ended.exit_code in _STOPPED and not failure.is_out_of_memory:
            fatal = [event for event in events if not event.message.startswith("Readiness")]
            return failure._replace(probe=failing_probe(container.name, fatal))
        return failure
    return failure._replace(message=state.waiting.message) if state.waiting and in_crash_loop else None


def _has_served(pod: Pod, run: StateDetail) -> bool:
    """Whether the pod was ready during this run, so that how the one before ended is history."""
    ready = pod.condition("Ready")
    until = ready.last_transition_time if ready and not pod.pending else None
    return until is not None and run.began is not None and until > run.began + _RESTARTING


def _may_be_a_reboot(pod: Pod, container: ContainerStatus, ended: StateDetail) -> bool:
    """A reboot ends whatever was running, often with an error, and takes the pod's sandbox away."""
    sandbox = pod.condition(_HAS_SANDBOX)
    if ended.reason in _LOST or (sandbox and sandbox.status == "False"):
        return True
    return _keeps_running(pod, container) and container.restart_count < 2 and ended.reason != "OOMKilled"


def _progress_in_status(pod: Pod, status: PodStatus) -> Step:
    """A sandbox that the kubelet says is gone, as after a reboot, is gone whatever containers once ran in it."""
    sandbox = pod.condition(_HAS_SANDBOX)
    if sandbox and sandbox.status == "True":
        return Step.SANDBOX
    for container in status.containers:
        state = container.state
        if state and (state.running or (state.terminated and sandbox is None)):
            return Step.SANDBOX
    return Step.NONE


def _failure_in_events(events: Sequence[Event], passed: Step) -> tuple[StartupFailure | None, StartupFailure | None]:
    """The failure that no later progress has ended, and the newest warning whose reason is not known."""
    failures: list[tuple[Step, Cause, Event]] = []
    unexplained = None
    for event in events:  # newest first
        passed = max(passed, PROGRESS.get(event.reason, Step.NONE))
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


def is_about_starting(event: Event) -> bool:
    """Whether it shows that the kubelet took the pod on."""
    return _failed_step(event) is not None or event.reason in (PROBE_FAILED, *_HOOK_ERRORS)


def _is_startup_warning(event: Event) -> bool:
    return (
        event.warning
        and event.reason not in (PROBE_FAILED, *_HOOK_ERRORS)
        and not _BEFORE_PLACEMENT.search(event.reason)
    )


def _root_failure(failures: list[tuple[Step, Cause, Event]]) -> StartupFailure | None:
    """Of the newest cause, the earliest step and the most telling message: a mount times out when its attach fails."""
    if not failures:
        return None
    _, cause, _ = failures[0]
    earliest = min(step for step, its_cause, _ in failures if its_cause == cause)
    events = [event for step, its_cause, event in failures if (step, its_cause) == (earliest, cause)]
    telling = most_telling(events)
    missing = _missing_sources(event.message for event in events)
    candidates = [event for event in events if _missing_source(event.message)] or events
    root = max(candidates, key=lambda event: (event.is_vague == telling.is_vague, len(event.message)))
    return StartupFailure(cause, "", root.reason, root.message, missing=missing)

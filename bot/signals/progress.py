"""Reads what holds a pod that has a node and no error, and since when."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from bot.model.events import Event
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.spec import ContainerStatus, PodStatus
from bot.signals.kubelet import PROGRESS, awaited_init_container, failing_probe


class HeldBy(Enum):
    PULL = auto()
    INIT_CONTAINER = auto()
    SIDECAR = auto()  # which has yet to pass its startup probe
    HOOK = auto()
    NODE = auto()  # which says nothing


class Hold(NamedTuple):
    by: HeldBy
    since: datetime | None
    container: str = ""
    detail: str = ""  # the image, or how the probe fails


def hold_of(pod: Pod, snapshot: Snapshot) -> Hold:
    status = pod.status or PodStatus()
    events = snapshot.events_of_pod(pod)
    awaited = awaited_init_container(pod, status)
    for container in status.init_container_statuses:
        running = container.state.running if container.state else None
        if running is None:
            continue
        since = running.began or _last_progress(pod, status, events)
        if container is awaited:
            return Hold(HeldBy.INIT_CONTAINER, since, container.name)
        probe = failing_probe(container.name, events)
        if container.started is False or (probe.startswith("Startup") and not container.started):
            return Hold(HeldBy.SIDECAR, _first_start(pod, container, since), container.name, probe)
    newest = _newest_progress(events)
    if newest and newest.reason == "Pulling":
        return Hold(HeldBy.PULL, newest.last, newest.container, newest.message.partition('"')[2].partition('"')[0])
    if newest and newest.reason == "Started" and (hooked := _hooked(pod, newest)):
        return Hold(HeldBy.HOOK, newest.last, hooked)
    return Hold(HeldBy.NODE, _last_progress(pod, status, events))


def _newest_progress(events: Sequence[Event]) -> Event | None:
    """Times are to the second. Within one, a pull that has not ended is the last, and else the furthest step."""
    progress = [event for event in events if event.reason in PROGRESS]
    latest = [event for event in progress if event.last == progress[0].last]
    for pull in (event for event in latest if event.reason == "Pulling"):
        if not any(event.reason == "Pulled" and event.container == pull.container for event in latest):
            return pull
    return max(latest, key=lambda event: PROGRESS[event.reason], default=None)


def _hooked(pod: Pod, started: Event) -> str:
    """The kubelet reports nothing of a pod while a hook runs, so the container still shows as being created."""
    hooked = pod.while_pending.hooked
    name = started.container or next(iter(hooked), "")
    return name if name in hooked else ""


def _first_start(pod: Pod, sidecar: ContainerStatus, latest: datetime | None) -> datetime | None:
    """Its probe has it restarted, which buys it no more time."""
    return pod.pending_since if sidecar.restart_count else latest


def _last_progress(pod: Pod, status: PodStatus, events: Sequence[Event]) -> datetime | None:
    times = [pod.pending_since, *(event.last for event in events if event.reason in PROGRESS)]
    times += [condition.last_transition_time for condition in status.conditions if condition.status == "True"]
    for container in status.containers:
        for run in (container.state.running, container.state.terminated) if container.state else ():
            times += (run.began, run.ended) if run else ()
    return max(filter(None, times), default=None)

"""Reads why a kubelet has failed pods as they came, from those pods, or from their events once they are gone."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.events import Event
from bot.model.memo import once_per_snapshot
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.signals.kubelet import is_about_starting

_REPLACES_FAILED = ("FailedDaemonPod", "RecreatingFailedPod")


class NodeRefusal(NamedTuple):
    at: datetime
    reason: str
    message: str
    node: str = ""
    pod: Pod | None = None


def of_pod(pod: Pod, snapshot: Snapshot) -> NodeRefusal | None:
    """A pod may have waited long for its node, so its event has the better time."""
    if not pod.was_refused or pod.status is None or pod.created is None:
        return None
    times = [event.last for event in snapshot.events_of_pod(pod) if event.reason == pod.status.reason]
    message = pod.status.message.removeprefix("Pod was rejected").lstrip(": ")
    return NodeRefusal(max([pod.created, *times]), pod.status.reason, message, pod.node, pod)


def of_deleted_pods(controller: Controller, snapshot: Snapshot) -> Iterator[NodeRefusal]:
    """A DaemonSet or a StatefulSet deletes a pod that has failed, and says so."""
    own = snapshot.events_of_controller(controller)
    replaced = next((event for event in own if event.reason in _REPLACES_FAILED), None)
    if replaced is None:
        return
    node = replaced.message.partition(" on node ")[2].partition(",")[0]
    for event in _last_words(snapshot).get((controller.namespace, controller.name), ()):
        yield NodeRefusal(event.last, event.reason, event.message, node)
        if replaced.count > 1:  # each event about a pod's name takes the place of the one before
            yield NodeRefusal(replaced.first, event.reason, event.message, node)


@once_per_snapshot
def _last_words(snapshot: Snapshot) -> dict[tuple[str, str], list[Event]]:
    """The kubelet's warnings about pods that are gone, by namespace and by the name of their controller."""
    found: dict[tuple[str, str], list[Event]] = {}
    for (kind, namespace, name), events in snapshot.events.items():
        if kind is not kinds.POD:
            continue
        pod = snapshot.pod(namespace, name)
        for event in events.values():
            is_gone = pod is None or event.uid not in ("", pod.uid)
            if is_gone and event.warning and event.source == "kubelet" and not is_about_starting(event):
                found.setdefault((namespace, name.rpartition("-")[0]), []).append(event)
    return found

"""Whether a component of the cluster, such as an autoscaler, is running, by what its own pods show."""

import re
from typing import NamedTuple

from bot.model import kinds
from bot.model.findings import Command, kubectl
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.text import Count, Phrase, say


class Component(NamedTuple):
    logs: Command
    fault: Phrase | None = None  # it can follow the component's name, which it does not hold: any team may read it
    advice: Phrase | None = None
    advice_is_to_read_logs: bool = False


def find_component(snapshot: Snapshot, deployment_name: re.Pattern[str]) -> Component | None:
    """None if it is not in view, as where the cloud runs it."""
    pods: list[Pod] = []
    for shape, members in snapshot.members.items():
        is_replica = shape.owner and shape.owner_behavior.is_one_revision
        if shape.owner and is_replica and deployment_name.fullmatch(shape.owner.name.rpartition("-")[0]):
            pods += [pod for pod in members if not pod.has_ended and not pod.deleted]
    if pods:
        return _of_pods(pods)
    for deployment in snapshot.list(kinds.DEPLOYMENT):
        if deployment_name.fullmatch(deployment.name) and not deployment.ready:
            logs = kubectl(deployment.namespace, "logs", f"deployment/{deployment.name}")
            if deployment.desired:
                return Component(logs, say("has no pod"), say("find out why its Deployment makes none"))
            return Component(logs, say("is scaled to zero"), say("scale its Deployment up again"))
    return None


def _of_pods(pods: list[Pod]) -> Component:
    pod = max(pods, key=lambda pod: (pod.ready, _restarts(pod), not pod.pending))
    logs = kubectl(pod.namespace, "logs", pod.name)
    if pod.ready:
        return Component(logs)
    if pod.pending:
        return Component(logs, say("is itself Pending"), say("mend what keeps it Pending"))
    if not _restarts(pod):
        return Component(logs, say("is not ready"), say("read its log"), advice_is_to_read_logs=True)
    logs = kubectl(pod.namespace, "logs", pod.name, "--previous")
    restarts = Count(_restarts(pod), "restart")
    if _was_oom_killed(pod):
        fault = say("keeps running out of memory (OOMKilled, {restarts})", restarts=restarts)
        return Component(logs, fault, say("raise its memory limit"))
    fault = say("keeps crashing ({restarts})", restarts=restarts)
    return Component(logs, fault, say("read why it last crashed"), advice_is_to_read_logs=True)


def _restarts(pod: Pod) -> int:
    return sum(container.restart_count for container in pod.status.container_statuses) if pod.status else 0


def _was_oom_killed(pod: Pod) -> bool:
    for container in pod.status.container_statuses if pod.status else ():
        ended = container.last_state.terminated if container.last_state else None
        if ended and ended.reason == "OOMKilled":
            return True
    return False

"""The pods for which `kubectl drain` wants a flag. Without it, kubectl cordons the node and evicts nothing."""

from collections.abc import Iterable
from enum import StrEnum

from bot.model.controllers import KUBELET, DaemonSet
from bot.model.pods import Pod


class DrainFlag(StrEnum):
    IGNORE_DAEMON_SETS = "--ignore-daemonsets"
    DELETE_EMPTY_DIRS = "--delete-emptydir-data"
    FORCE = "--force"


def flags_needed(pods: Iterable[Pod]) -> dict[DrainFlag, list[Pod]]:
    """With the pods that need each."""
    needed: dict[DrainFlag, list[Pod]] = {flag: [] for flag in DrainFlag}
    for pod in sorted(pods, key=lambda pod: (pod.namespace, pod.name)):
        owner, behavior = pod.shape.owner, pod.shape.owner_behavior
        if behavior is KUBELET:
            continue
        if behavior is DaemonSet.behavior:  # it stays, and so does its data
            needed[DrainFlag.IGNORE_DAEMON_SETS].append(pod)
            continue
        if owner is None or not owner.controller:
            needed[DrainFlag.FORCE].append(pod)
        if any(volume.empty_dir for volume in pod.spec.other_volumes):
            needed[DrainFlag.DELETE_EMPTY_DIRS].append(pod)
    return {flag: its_pods for flag, its_pods in needed.items() if its_pods}

"""Looks past the stuck pods to the whole workload: a rollout, or an edit to a template, replaces the running ones."""

from typing import NamedTuple

from msgspec.structs import replace

from bot.model.pods import Pod
from bot.scheduling.changes import Trial, with_spec
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.placement import MOST_SIMULATED, independent, place

_MOST_IN_BULK = 1000


class RolloutResult(NamedTuple):
    """How a workload would stand once every pod that is to be replaced has been."""

    placed: int
    desired: int
    serving: int  # pods that have a node now, and that only an edit would put at risk


def simulate_rollout(pending: PendingPods, trial: Trial, *, edited: bool) -> RolloutResult | None:
    """None if the stuck pods are the whole story, or the rest are too many to place one by one."""
    if not pending.workload.behavior.rolls_replicas or pending.from_manifest:
        return None
    running = [pod for pod in pending.workload_pods if pod.holds_room and not pod.deleted]
    leaving = running if edited else [pod for pod in pending.old_pods if not pod.deleted]
    kept = len(running) - len(leaving)
    desired = pending.controller.desired if pending.controller else 0
    if not pending.controller and pending.old_pods:  # the stuck pods are a surge
        desired = len(running)
    desired = desired or len(running) + len(pending.replicas)
    wanted = desired - kept
    most = _MOST_IN_BULK if independent(trial.pod) else MOST_SIMULATED
    if (not leaving and wanted <= len(pending.replicas)) or wanted > most:
        return None
    state = trial.state.fork()
    for pod in (*leaving, *(pod for pod in pending.workload_pods if pod.deleted)):
        state.remove(pod)
    pods = _successors(pending, trial.pod, [*leaving, *pending.replicas], max(0, wanted))
    return RolloutResult(
        desired - len(place(pods, state)), desired, len(running) - len(pending.old_pods) if edited else 0
    )


def _successors(pending: PendingPods, model: Pod, known: list[Pod], count: int) -> list[Pod]:
    if not pending.workload.behavior.keeps_pod_names or not model.spec.volumes:
        return [model] * count
    # Each of a StatefulSet's pods keeps its claims. One that was never made has none yet.
    volumes = [*(pod.spec.volumes for pod in known), *[()] * count][:count]
    return [with_spec(model, replace(model.spec, volumes=each)) for each in volumes]

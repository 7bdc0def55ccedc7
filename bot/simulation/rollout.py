"""Looks past the stuck pods to the whole workload: a rollout, or an edit to a template, replaces the running ones."""

from typing import NamedTuple

from msgspec.structs import replace

from bot.model.pods import Pod
from bot.scheduling.changes import Trial, with_spec
from bot.scheduling.pending_pods import Case
from bot.simulation.placement import MOST_SIMULATED, independent, place

_MOST_IN_BULK = 1000


class End(NamedTuple):
    """How a workload would stand once every pod that is to be replaced has been."""

    placed: int
    desired: int
    serving: int  # pods that have a node now, and that only an edit would put at risk


def in_the_end(case: Case, trial: Trial, *, edited: bool) -> End | None:
    """None if the stuck pods are the whole story, or the rest are too many to place one by one."""
    if case.workload.kind not in ("Deployment", "StatefulSet") or case.unapplied:
        return None
    running = [pod for pod in case.family if pod.holds_room and not pod.deleted]
    leaving = running if edited else [pod for pod in case.old_pods if not pod.deleted]
    kept = len(running) - len(leaving)
    desired = case.controller.desired if case.controller else 0
    if not case.controller and case.old_pods:  # the stuck pods are a surge
        desired = len(running)
    desired = desired or len(running) + len(case.replicas)
    wanted = desired - kept
    most = _MOST_IN_BULK if independent(trial.pod) else MOST_SIMULATED
    if (not leaving and wanted <= len(case.replicas)) or wanted > most:
        return None
    view = trial.view.fork()
    for pod in (*leaving, *(pod for pod in case.family if pod.deleted)):
        view.remove(pod)
    pods = _successors(case, trial.pod, [*leaving, *case.replicas], max(0, wanted))
    return End(desired - len(place(pods, view)), desired, len(running) - len(case.old_pods) if edited else 0)


def _successors(case: Case, model: Pod, known: list[Pod], count: int) -> list[Pod]:
    if case.workload.kind == "Deployment" or not model.spec.volumes:
        return [model] * count
    # Each of a StatefulSet's pods keeps its claims. One that was never made has none yet.
    volumes = [*(pod.spec.volumes for pod in known), *[()] * count][:count]
    return [with_spec(model, replace(model.spec, volumes=each)) for each in volumes]

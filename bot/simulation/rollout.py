"""What a change to a template does to a workload that runs already: which old pods go when, and how it ends."""

from collections import Counter
from math import ceil, floor
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.controllers import Controller, RollingUpdate, Strategy
from bot.model.pods import Pod
from bot.scheduling.changes import Trial, with_spec
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.placement import MOST_SIMULATED, independent, place

_MOST_IN_BULK = 1000


class RollingLimits(NamedTuple):
    max_surge: int
    max_unavailable: int


def rolling_limits(rolling: RollingUpdate, replicas: int) -> RollingLimits:
    """maxSurge and maxUnavailable in pods, rounded as the Deployment controller rounds them."""
    max_surge = ceil(_int_or_percent(rolling.max_surge, of=replicas))
    max_unavailable = floor(_int_or_percent(rolling.max_unavailable, of=replicas))
    if max_surge == 0 and max_unavailable == 0:
        max_unavailable = 1  # otherwise the rollout could never take a step
    return RollingLimits(max_surge, max_unavailable)


def _int_or_percent(value: int | str, *, of: int) -> float:
    text = str(value)
    number = text.rstrip("%")
    if not number.isdecimal():
        return 0
    return int(number) * of / 100 if text.endswith("%") else int(number)


def kept_while_rolling(controller: Controller, replicas: int) -> int:
    """How many old pods a Deployment keeps until its first new one is ready. It scales to its new size first."""
    strategy = controller.spec.strategy or Strategy()
    if not controller.behavior.surges or strategy.type != "RollingUpdate":
        return 0
    return max(0, replicas - rolling_limits(strategy.rolling_update, replicas).max_unavailable)


def scale_down_order(pods: list[Pod]) -> list[Pod]:
    """In the ReplicaSet controller's order: unplaced, unready, and then from the nodes that have most of them."""
    on_node = Counter(pod.node for pod in pods)
    return sorted(pods, key=lambda pod: (bool(pod.node), pod.ready, -on_node[pod.node], pod.node))


class RolloutResult(NamedTuple):
    """How a workload would stand once every pod that is to be replaced has been."""

    placed: int
    desired: int
    serving: int  # pods that have a node now, and that only an edit would put at risk


def simulate_rollout(pending: PendingPods, trial: Trial, *, edited: bool) -> RolloutResult | None:
    """Jumps to the end: a rollout replaces the pods of older revisions, and an edit replaces every pod.

    None if the stuck pods are the whole story, or the rest are too many to place one by one.
    """
    if not pending.workload.behavior.rolls_replicas or pending.from_manifest:
        return None
    running = [pod for pod in pending.workload_pods if pod.holds_room and not pod.deleted]
    replaced = running if edited else [pod for pod in pending.old_pods if not pod.deleted]
    desired = _desired_replicas(pending, len(running))
    to_create = desired - (len(running) - len(replaced))
    if not replaced and to_create <= len(pending.replicas):
        return None
    if to_create > (_MOST_IN_BULK if independent(trial.pod) else MOST_SIMULATED):
        return None

    terminating = [pod for pod in pending.workload_pods if pod.deleted]
    new_pods = _new_pods(pending, trial.pod, [*replaced, *pending.replicas], max(0, to_create))
    unplaced = place(new_pods, trial.state.without(replaced + terminating))
    serving = len(running) - len(pending.old_pods) if edited else 0
    return RolloutResult(desired - len(unplaced), desired, serving)


def _desired_replicas(pending: PendingPods, running: int) -> int:
    if pending.controller and pending.controller.desired:
        return pending.controller.desired
    if not pending.controller and pending.old_pods and running:  # the stuck pods are a surge
        return running
    return running + len(pending.replicas)


def _new_pods(pending: PendingPods, model: Pod, predecessors: list[Pod], count: int) -> list[Pod]:
    if not pending.workload.behavior.keeps_pod_names or not model.spec.volumes:
        return [model] * count
    # Each of a StatefulSet's pods keeps its claims. One that was never made has none yet.
    pods = [with_spec(model, replace(model.spec, volumes=old.spec.volumes)) for old in predecessors[:count]]
    while len(pods) < count:
        pods.append(with_spec(model, replace(model.spec, volumes=())))
    return pods

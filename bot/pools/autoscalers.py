"""The autoscalers themselves: what they are called, and whether they are running."""

from collections.abc import Container

from bot.components.health import healthiest
from bot.components.programs import named
from bot.model.findings import PoolReason
from bot.model.snapshot import Snapshot
from bot.model.text import say
from bot.pools.pool import Autoscaler, Trouble

KARPENTER, CLUSTER_AUTOSCALER = "Karpenter", "the cluster autoscaler"
_DEPLOYMENTS = {KARPENTER: "karpenter(-controller)?", CLUSTER_AUTOSCALER: "cluster-autoscaler"}


def autoscalers_among(workloads: Container[tuple[str, str, str]], snapshot: Snapshot) -> list[str]:
    """The titles of those that these workloads run."""
    titles = []
    for title, pattern in _DEPLOYMENTS.items():
        if any((each.namespace, each.kind, each.name) in workloads for each in named(snapshot, pattern)):
            titles.append(title)
    return titles


def is_switched_off(title: str, snapshot: Snapshot) -> bool:
    """Whether it has been scaled to zero, which is no accident."""
    programs = named(snapshot, _DEPLOYMENTS[title])
    return bool(programs) and all(each.controller and not each.controller.desired for each in programs)


def find_autoscaler(title: str, snapshot: Snapshot) -> Autoscaler:
    health = healthiest(named(snapshot, _DEPLOYMENTS[title]))
    if health is None:  # as where the cloud runs it
        return Autoscaler(title)
    fault = None
    if health.fault and health.remedy:
        fault = Trouble(
            PoolReason.IDLE,
            what=say("{autoscaler} {fault}", autoscaler=title, fault=health.fault),
            advice=say("bring {autoscaler} back: {advice}", autoscaler=title, advice=health.remedy.text),
            commands=health.remedy.commands,
        )
    return Autoscaler(title, fault, health.logs)

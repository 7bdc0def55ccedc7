"""The autoscalers themselves: what they are called, and whether they are running."""

import re

from bot.model.findings import PoolReason
from bot.model.snapshot import Snapshot
from bot.model.text import say
from bot.pools.pool import Autoscaler, Trouble
from bot.signals.components import find_component

KARPENTER, CLUSTER_AUTOSCALER = "Karpenter", "the cluster autoscaler"
# The names that their Deployments are given, with or without a Helm release's before them.
_DEPLOYMENTS = {
    KARPENTER: re.compile(r"(.*-)?karpenter(-controller)?"),
    CLUSTER_AUTOSCALER: re.compile(r"(.*-)?cluster-autoscaler"),
}


def find_autoscaler(title: str, snapshot: Snapshot) -> Autoscaler:
    component = find_component(snapshot, _DEPLOYMENTS[title])
    if component is None:
        return Autoscaler(title)
    fault = None
    if component.fault and component.advice:
        fault = Trouble(
            PoolReason.IDLE,
            what=say("{autoscaler} {fault}", autoscaler=title, fault=component.fault),
            advice=say("bring {autoscaler} back: {advice}", autoscaler=title, advice=component.advice),
            commands=(component.logs,) if component.advice_is_to_read_logs else (),
        )
    return Autoscaler(title, fault, component.logs)

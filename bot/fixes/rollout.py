"""The fix for a rollout that only its own old pods hold up: a strategy that stops one of them first."""

from collections.abc import Iterable

from bot.fixes import patches
from bot.model.findings import Advice, Fix
from bot.model.pods import Pod
from bot.model.text import say
from bot.scheduling.changes import Trial
from bot.scheduling.overlay import Overlay
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.rollout import simulate_rollout

_OLD_PODS_FIRST = {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}
_MOST_TRIED = 10


def strategy_fixes(pending: PendingPods) -> list[Fix]:
    """Not verified: only the rollout's first step and its end are replayed."""
    if not pending.workload.behavior.surges or not pending.old_pods:
        return []
    controller = pending.controller
    if controller and not pending.from_manifest and controller.ready < controller.desired:
        return []  # one pod is unavailable already, so it would stop no other
    # The controller chooses which old pod goes, so any must do.
    if not all(fits_without(pending, [pod]) for pod in pending.old_pods[:_MOST_TRIED]):
        return []
    result = simulate_rollout(pending, Trial(pending.pod, Overlay(pending.index)), edited=False)
    if result and result.placed != result.desired:
        return []
    advice = Advice(
        say("let old pods go first (maxSurge 0, maxUnavailable 1)"),
        costs=(say("One replica fewer serves during each rollout."),),
    )
    return [Fix(patches.with_patch(advice, pending, _OLD_PODS_FIRST))]


def fits_without(pending: PendingPods, pods: Iterable[Pod]) -> bool:
    return bool(Replay(pending.pod, Overlay(pending.index).without(pods)).fits)

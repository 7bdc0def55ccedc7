"""For a rollout that its own old pods hold up: strategies that stop some of them first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bot.fixes.patches import PatchWorkload
from bot.model.proposals import Idea, Proposal
from bot.model.strategies import RECREATE, ROLLING_UPDATE, RollingUpdate, Strategy
from bot.model.text import Count, say
from bot.simulation.desired import DesiredWorkload


@dataclass(frozen=True)
class SetStrategy(PatchWorkload):
    strategy: Strategy

    def edit_workload(self, desired: DesiredWorkload) -> DesiredWorkload:
        return replace(desired, strategy=self.strategy)


def strategy_steps(desired: DesiredWorkload) -> Iterator[Proposal]:
    """Mildest first."""
    behavior, replicas = desired.workload.behavior, len(desired.pods)
    if not behavior.rolls_replicas or behavior.keeps_pod_names or desired.strategy.type != ROLLING_UPDATE:
        return
    if not any(pod.node or pod.has_run for pod in desired.outdated):
        return
    if behavior.one_pod_per_node:
        if desired.strategy.daemon_set_limits(replicas).max_surge:
            yield _old_pods_first(desired, 1, idea=Idea.STRATEGY)
        return
    allowed = max(1, desired.strategy.deployment_limits(replicas).max_unavailable)
    yield _old_pods_first(desired, allowed, idea=Idea.STRATEGY)
    unavailable = allowed * 2
    while unavailable <= replicas // 2:
        yield _old_pods_first(desired, unavailable, idea=Idea.SERVE_FEWER)
        unavailable *= 2
    if replicas > allowed:
        patch = {"spec": {"strategy": {"type": RECREATE, "rollingUpdate": None}}}
        yield Proposal(
            say("stop all old pods first (the Recreate strategy)"),
            idea=Idea.SERVE_FEWER,
            changes=(SetStrategy(patch, Strategy(RECREATE)),),
            costs=(say("Nothing serves for a while, in this rollout and in every later one."),),
        )


def _old_pods_first(desired: DesiredWorkload, unavailable: int, *, idea: Idea) -> Proposal:
    if desired.workload.behavior.one_pod_per_node:
        field, cost = "updateStrategy", say("Each node in turn is without it for a while, in every rollout.")
    elif unavailable >= len(desired.pods):
        field, cost = "strategy", say("Nothing serves until the new pod is ready, in every rollout.")
    else:
        fewer = Count(unavailable, "replica fewer serves", "replicas fewer serve")
        field, cost = "strategy", say("{fewer} during each rollout.", fewer=fewer)
    strategy = Strategy(rolling_update=RollingUpdate(max_surge=0, max_unavailable=unavailable))
    patch = {"spec": {field: {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": unavailable}}}}
    text = say("let old pods go first (maxSurge 0, maxUnavailable {count})", count=str(unavailable))
    return Proposal(text, idea=idea, changes=(SetStrategy(patch, strategy),), costs=(cost,))

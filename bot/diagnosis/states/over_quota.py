"""For pods that a quota refuses, the workload's template stands in, so that fixes can be simulated."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.states.not_created import MissingPods
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import FixFinder, without_trials
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.text import listing, say
from bot.model.workloads import Workload
from bot.scheduling.pending_pods import PendingPods
from bot.simulation.replicas import shape_of
from bot.simulation.running import MOST_SIMULATED

_MOST_SHARING, _MOST_SHARED_PODS = 20, 500  # past these, each answer would cost as much as all of them together


def with_rivals(all_missing: Sequence[MissingPods]) -> Iterator[MissingPods]:
    refused: dict[str, dict[Workload, int]] = {}
    for missing in all_missing:
        if missing.finding.cause == Cause.QUOTA:
            refused.setdefault(missing.workload.namespace, {})[missing.workload] = missing.size
    for missing in all_missing:
        yield missing._replace(over_quota=refused.get(missing.workload.namespace, {}))


def with_fixes(missing: MissingPods, all_pods: WorkloadPods, finder: FixFinder) -> Finding:
    finding, workload = missing.finding, missing.workload
    if serving := _serving(workload, all_pods):
        finding = finding.with_evidence_first(*rollout_diff.of_refused(all_pods.pending_pods(workload, serving)))
    if len(missing.over_quota) > 1:
        rivals = (other.label for other in missing.over_quota if other != workload)
        words = "A quota also refuses {names}, which may be first to take any room that appears."
        finding = finding.with_evidence(say(words, names=listing(rivals, total=len(missing.over_quota) - 1)))
    pending = None if finder.is_quick else _stand_ins(workload, missing.size, all_pods)
    if pending is None:
        return without_trials(finding, finder.policy)
    finding = replace(finding, open_to_trials=True)
    return finder.with_fixes(finding, pending, sharing_quota=_sharing_quota(missing, all_pods))


def _sharing_quota(missing: MissingPods, all_pods: WorkloadPods) -> list[PendingPods] | None:
    """None if they cannot all be simulated."""
    if len(missing.over_quota) > _MOST_SHARING or sum(missing.over_quota.values()) - missing.size > _MOST_SHARED_PODS:
        return None
    others = [
        _stand_ins(other, size, all_pods) for other, size in missing.over_quota.items() if other != missing.workload
    ]
    return list(filter(None, others)) if all(others) else None


def _serving(workload: Workload, all_pods: WorkloadPods) -> list[Pod]:
    return [pod for pod in all_pods.pods_of(workload) if pod.holds_room]


def _stand_ins(workload: Workload, size: int, all_pods: WorkloadPods) -> PendingPods | None:
    controller = all_pods.snapshot.controller(*workload)
    if controller is None or controller.template is None:
        return None
    serving = _serving(workload, all_pods)
    if serving and workload.behavior.rolls_replicas:
        return all_pods.pending_pods(workload, serving[:1])  # it shows what webhooks add
    shape = serving[-1].shape if serving else shape_of(workload, controller.template, "", all_pods.snapshot)
    return all_pods.pending_pods(workload, [Pod(workload.name, shape) for _ in range(min(size, MOST_SIMULATED))])

"""For pods that a quota refuses, the workload's template stands in, so that fixes can be simulated."""

from collections.abc import Iterable, Mapping
from functools import partial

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


def refused_by_namespace(all_missing: Iterable[MissingPods]) -> dict[str, dict[Workload, int]]:
    """The workloads that quotas refuse, and how many pods of each."""
    refused: dict[str, dict[Workload, int]] = {}
    for missing in all_missing:
        if missing.finding.cause == Cause.QUOTA:
            refused.setdefault(missing.workload.namespace, {})[missing.workload] = missing.size
    return refused


def with_fixes(
    missing: MissingPods, all_pods: WorkloadPods, finder: FixFinder, refused: Mapping[Workload, int]
) -> Finding:
    finding, workload = missing.finding, missing.workload
    if serving := _serving(workload, all_pods):
        finding = finding.with_evidence_first(*rollout_diff.of_refused(all_pods.pending_pods(workload, serving)))
    if len(refused) > 1:
        rivals = (other.label for other in refused if other != workload)
        words = "A quota also refuses {names}, which may be first to take any room that appears."
        finding = finding.with_evidence(say(words, names=listing(rivals, total=len(refused) - 1)))
    pending = None if finder.is_quick else _stand_ins(workload, missing.size, all_pods)
    if pending is None:
        return without_trials(finding, finder.policy)
    pending.sharing_quota = partial(sharing_quota, workload, all_pods, refused)
    return finder.with_fixes(replace(finding, open_to_trials=True), pending)


def sharing_quota(
    workload: Workload, all_pods: WorkloadPods, refused: Mapping[Workload, int]
) -> list[PendingPods] | None:
    """The others that would take any quota that a fix frees. None if they cannot all be simulated."""
    if len(refused) > _MOST_SHARING or sum(refused.values()) - refused.get(workload, 0) > _MOST_SHARED_PODS:
        return None
    others = [_stand_ins(other, size, all_pods) for other, size in refused.items() if other != workload]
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

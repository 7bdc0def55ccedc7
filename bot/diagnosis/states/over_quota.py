"""For pods that a quota refuses, the workload's template stands in, so that fixes can be simulated."""

from collections.abc import Iterator, Sequence

from bot.diagnosis import rollout_diff
from bot.diagnosis.states.not_created import MissingPods
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import FixFinder
from bot.model.causes import Cause
from bot.model.findings import Finding
from bot.model.pods import Pod
from bot.model.text import listing, say
from bot.model.workloads import Workload
from bot.simulation.replicas import shape_of
from bot.simulation.running import MOST_SIMULATED


def with_rivals(all_missing: Sequence[MissingPods]) -> Iterator[MissingPods]:
    refused: dict[str, list[Workload]] = {}
    for missing in all_missing:
        if missing.finding.cause == Cause.QUOTA:
            refused.setdefault(missing.workload.namespace, []).append(missing.workload)
    for missing in all_missing:
        yield missing._replace(over_quota=refused.get(missing.workload.namespace, ()))


def with_fixes(missing: MissingPods, all_pods: WorkloadPods, finder: FixFinder) -> Finding:
    finding, workload, snapshot = missing.finding, missing.workload, all_pods.snapshot
    serving = [pod for pod in all_pods.pods_of(workload) if pod.holds_room]
    if serving:
        finding = finding.with_evidence_first(*rollout_diff.of_refused(all_pods.pending_pods(workload, serving)))
    controller = snapshot.controller(*workload)
    if controller is None or controller.template is None:
        return finding
    size = min(missing.size, MOST_SIMULATED)
    if serving and workload.behavior.rolls_replicas:
        stand_ins = serving[:1]  # it shows what webhooks add
    elif serving:
        stand_ins = [Pod(workload.name, serving[-1].shape) for _ in range(size)]
    else:
        shape = shape_of(workload, controller.template, "", snapshot)
        stand_ins = [Pod(workload.name, shape) for _ in range(size)]
    finding = finder.with_fixes(finding, all_pods.pending_pods(workload, stand_ins))
    if len(missing.over_quota) < 2:
        return finding
    rivals = (other.label for other in missing.over_quota if other != workload)
    names = listing(rivals, total=len(missing.over_quota) - 1)
    rivalry = say("A quota also refuses {names}, which may be first to take any room that appears.", names=names)
    return finding.unproven().with_evidence(rivalry)

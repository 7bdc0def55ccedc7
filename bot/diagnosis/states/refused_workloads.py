"""A workload whose pods the API server refuses: what lies behind the refusal, and the fixes for it."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from bot.diagnosis import rollout_diff
from bot.diagnosis.states.jumps import jump_behind
from bot.diagnosis.states.missing_pods import MissingPods
from bot.diagnosis.states.not_created import has_room_now
from bot.diagnosis.states.refused import with_own_reading
from bot.diagnosis.states.stand_ins import kind_of_missing, stand_ins
from bot.diagnosis.traces.claim_sizes import claims_within_bounds
from bot.diagnosis.traces.refusals import trace_refusal
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.cron_jobs import run_again
from bot.fixes.finder import FixFinder, without_trials
from bot.fixes.retry import try_again
from bot.model.causes import Cause
from bot.model.controllers import Controller
from bot.model.findings import OTHER_CHANGE, Finding
from bot.model.proposals import Idea, Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, listing, say
from bot.model.workloads import Workload
from bot.scheduling.pending_pods import PendingPods
from bot.signals.refusal import AdmissionError, RefusalReason
from bot.simulation.refusals import is_refused, refusals_of

_MOST_SHARING, _MOST_SHARED_PODS = 20, 500  # past these, each answer would cost as much as all of them together


def refused_by_namespace(all_missing: Iterable[MissingPods]) -> dict[str, dict[Workload, int]]:
    """The workloads that quotas refuse, and how many pods of each."""
    refused: dict[str, dict[Workload, int]] = {}
    for missing in all_missing:
        needs_figures = missing.refused and missing.refused[0].reason == RefusalReason.QUOTA_NEEDS_FIELDS
        if missing.finding.cause == Cause.QUOTA and not needs_figures:  # which would take no room that appears
            refused.setdefault(missing.workload.namespace, {})[missing.workload] = missing.size
    return refused


def diagnose_missing(
    missing: MissingPods, all_pods: WorkloadPods, finder: FixFinder, refused: Mapping[Workload, int]
) -> Finding:
    finding, workload = missing.finding, missing.workload
    if missing.refused is None:
        return _not_refused_by_api(missing, all_pods, finder)
    error, maker = missing.refused
    if trace := trace_refusal(finding, error, maker, workload, all_pods.snapshot):
        finding = trace.as_finding(finding.cause, finding.evidence)
        # Only a pod that runs shows what a webhook adds, so without one a simulation would leave that out.
        if trace.is_whole or not all_pods.readiness(workload)[0]:
            return without_trials(finding, finder.policy)
    if error.reason == RefusalReason.WEBHOOK_DOWN:
        return without_trials(finding, finder.policy)

    finding = _if_quota_has_room_now(finding, error, maker, all_pods.snapshot)
    jump = None
    if finding.cause == Cause.QUOTA:
        finding = _with_quota_s_evidence(finding, workload, all_pods, refused)
        if jump := jump_behind(workload, missing.since, all_pods):
            finding = finding.with_evidence_first(jump.sentence)
    is_told_already = finder.is_quick and error.reason == RefusalReason.QUOTA_EXCEEDED
    pending = None if is_told_already else stand_ins(workload, missing.size, all_pods, error)
    if pending is None:
        return without_trials(finding, finder.policy)
    pending.sharing_quota = sharing_quota(workload, all_pods, refused)
    pending.refused = maker
    if mended := _if_mended_since(finding, error, maker, pending):
        return finder.with_fixes(mended, pending)
    finding = with_own_reading(finding, error, pending, pending.controller)
    finding = finding.with_evidence_first(*_new_rules(error, pending))
    finding = finding.proposing(*claims_within_bounds(pending))
    if jump and error.reason == RefusalReason.QUOTA_EXCEEDED:
        finding = finding.proposing(jump.way_back)
    return finder.with_fixes(replace(finding, open_to_trials=finding.cause != Cause.UNKNOWN), pending)


def _if_quota_has_room_now(finding: Finding, error: AdmissionError, maker: Controller, snapshot: Snapshot) -> Finding:
    """A controller doubles its pause after each refusal, up to about 17 minutes."""
    if maker.behavior.is_periodic or not has_room_now(error, maker.namespace, snapshot):
        return finding
    words = "The quota {name} refused a pod, and has room for it now, but the {kind} has not tried again."
    return _needing_retry(finding, say(words, name=Code(error.quota), kind=maker.kind), maker)


def _needing_retry(finding: Finding, summary: Phrase, maker: Controller) -> Finding:
    retry = Proposal(say("have its controller try again"), idea=Idea.WAIT, commands=try_again(maker))
    return replace(finding, summary=summary, proposals=(retry,))


def _not_refused_by_api(missing: MissingPods, all_pods: WorkloadPods, finder: FixFinder) -> Finding:
    """What a node refuses may have come with a rollout."""
    finding, workload = missing.finding, missing.workload
    if not missing.pods or not finding.open_to_trials:
        return without_trials(finding, finder.policy)
    pending = all_pods.pending_pods(workload, missing.pods[:1])
    finding = finding.with_evidence_first(*rollout_diff.of_not_started(pending, finding.cause))
    return finder.with_fixes(replace(finding, open_to_trials=workload.behavior.rolls_replicas), pending)


def _new_rules(error: AdmissionError, pending: PendingPods) -> Iterator[Phrase]:
    """A pod that runs was admitted. If it would not be now, it is the rules that have changed."""
    if error.reason not in (RefusalReason.POD_SECURITY, RefusalReason.LIMIT_RANGE):
        return
    shapes = {pod.shape.needs: pod.shape for pod in pending.workload_pods if pod.has_run}
    if any(each.reason == error.reason for shape in shapes.values() for each in refusals_of(shape, pending.snapshot)):
        yield say(OTHER_CHANGE, change="The namespace's rules have been tightened since its running pods were made")


def _if_mended_since(
    finding: Finding, error: AdmissionError, maker: Controller, pending: PendingPods
) -> Finding | None:
    """A controller that has long been refused waits long to try again, and a CronJob's run keeps its old template."""
    snapshot, pod = pending.snapshot, pending.pod
    if is_refused(pod.shape, snapshot) or error.reason == RefusalReason.QUOTA_EXCEEDED:
        return None
    kind = kind_of_missing(error)
    if kind and snapshot.get(kind, error.name, pod.namespace if kind.namespaced else ""):
        words = "The {kind} {name} exists now, but the pods that were refused for want of it have not been tried again."
        return _needing_retry(finding, say(words, kind=kind.name, name=Code(error.name)), maker)
    if pending.workload.behavior.is_periodic and pending.is_outdated:
        text = say("start the run again from the present template")
        return replace(finding, proposals=(Proposal(text, idea=Idea.WAIT, commands=tuple(run_again(pending))),))
    return None


def _with_quota_s_evidence(
    finding: Finding, workload: Workload, all_pods: WorkloadPods, refused: Mapping[Workload, int]
) -> Finding:
    if serving := [pod for pod in all_pods.pods_of(workload) if pod.holds_room]:
        finding = finding.with_evidence_first(*rollout_diff.of_refused(all_pods.pending_pods(workload, serving)))
    if workload in refused and len(refused) > 1:
        rivals = (other.label for other in refused if other != workload)
        words = "A quota also refuses {names}, which may be first to take any room that appears."
        finding = finding.with_evidence(say(words, names=listing(rivals, total=len(refused) - 1)))
    return finding


def sharing_quota(
    workload: Workload, all_pods: WorkloadPods, refused: Mapping[Workload, int]
) -> Callable[[], list[PendingPods] | None]:
    """It refers weakly to `all_pods`, which keeps proposals that refer to this in turn."""
    return partial(_others_refused, workload, weakref.proxy(all_pods), refused)


def _others_refused(
    workload: Workload, all_pods: WorkloadPods, refused: Mapping[Workload, int]
) -> list[PendingPods] | None:
    """The others that would take any quota that a fix frees. None if they cannot all be simulated."""
    if len(refused) > _MOST_SHARING or sum(refused.values()) - refused.get(workload, 0) > _MOST_SHARED_PODS:
        return None
    others = [stand_ins(other, size, all_pods) for other, size in refused.items() if other != workload]
    return list(filter(None, others)) if all(others) else None

"""Sorts a workload's Pending pods into sets that are alike, and diagnoses each set once."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from bot.diagnosis import explainers, root_causes
from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.next_step import with_next_step
from bot.diagnosis.states import predecessors
from bot.diagnosis.states.jumps import jump_behind
from bot.diagnosis.states.not_started import diagnose_not_started, likeness_on_node
from bot.diagnosis.states.refused_workloads import sharing_quota
from bot.diagnosis.states.slow_start import usual_init_time
from bot.diagnosis.states.unscheduled import diagnose_unscheduled
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import FixFinder
from bot.model import kinds
from bot.model.causes import PodState
from bot.model.controllers import Job, revision_of
from bot.model.findings import Finding
from bot.model.pods import Needs, Pod, Shape, selector_of
from bot.model.snapshot import Skipped, Snapshot
from bot.model.spec import PodTerm, Spread
from bot.model.text import Ref, listing, say
from bot.model.workloads import Workload
from bot.scheduling.devices.claims import claims_of
from bot.scheduling.filters.node_resources.requests import millibyte_typos
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure, startup_failure
from bot.signals.scheduler import SchedulingStatus, scheduling_status


class _Likeness(NamedTuple):
    """Equal for pods that would get the same finding."""

    reported: SchedulingStatus | StartupFailure
    rest: Hashable
    name: str = ""  # the pod's, where it is judged by that: for room that is promised to it, or for its own claims


def diagnose(
    all_pods: WorkloadPods, workload: Workload, pods: Sequence[Pod], finder: FixFinder, refused: Mapping[Workload, int]
) -> list[Diagnosis]:
    """`pods` are the workload's Pending ones, and `refused` those of its namespace that wait for quota."""
    index = all_pods.index
    of_workload = all_pods.pending_pods(workload, pods)
    of_workload.sharing_quota = sharing_quota(workload, all_pods, refused)
    mended_together: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        if not pod.node:
            mended_together.setdefault(_edit_key(pod), []).append(pod)

    diagnoses = []
    for likeness, alike in _sort_alike(of_workload, all_pods.now).items():
        stuck = () if alike[0].node else mended_together[_edit_key(alike[0])]
        pending = of_workload.narrowed(alike, stuck)
        if isinstance(likeness.reported, StartupFailure):
            finding = diagnose_not_started(pending, likeness.reported, finder)
            if last := predecessors.predecessor_of(pending.pod, index.snapshot):
                finding = finding.with_evidence_first(predecessors.how_it_went(last, leads=False))
        else:
            if _is_lone_run(pending):
                pending.likeness = _likeness_among_runs(pending, likeness)
            finding = _unscheduled(pending, likeness.reported, finder, all_pods)
        finding = finding.with_evidence_first(*millibyte_typos(pending.pod.spec))
        finding = with_next_step(finding, pending.pod)
        diagnoses.append(Diagnosis(with_doubts(finding, index.snapshot, workload.namespace), alike, len(alike)))
    return diagnoses


def _unscheduled(pending: PendingPods, status: SchedulingStatus, finder: FixFinder, all_pods: WorkloadPods) -> Finding:
    """With what made the pod need a node, where that was a jump in replicas or the loss of another pod."""
    jump = jump_behind(pending.workload, pending.replicas[0].created, all_pods)
    last = predecessors.predecessor_of(pending.pod, pending.snapshot)
    ways_back = [jump.way_back if jump else None, predecessors.way_back(last, all_pods) if last else None]
    finding = diagnose_unscheduled(pending, status, finder, all_pods.queues, undoing=filter(None, ways_back))
    if jump and finding.replay and not finding.replay.fits and finding.cause.info.state == PodState.UNSCHEDULABLE:
        return root_causes.as_team_s_own(finding).with_evidence_first(jump.sentence)
    return finding.with_evidence_first(predecessors.how_it_went(last, leads=True)) if last else finding


def _sort_alike(pending: PendingPods, now: datetime) -> dict[_Likeness, list[Pod]]:
    snapshot, usual = pending.snapshot, usual_init_time(pending)
    alike: dict[_Likeness, list[Pod]] = {}
    own_keys: dict[Needs, list[str]] = {}
    for pod in pending.pods:
        needs = pod.shape.needs
        if pod.node:
            failure = startup_failure(pod, snapshot, now)
            likeness = _Likeness(failure, (needs, likeness_on_node(pod, failure, snapshot, now, usual)))
        else:
            if needs not in own_keys:
                own_keys[needs] = _labels_read_by_own_rules(pod.shape)
            explainer_keys = [explainer.key(pod, snapshot) for explainer in explainers.EXPLAINERS]
            rest = (_filter_key(pod, own_keys[needs], snapshot), *explainer_keys)
            name = pod.name if pod.nominated or pod.has_own_claims else ""
            likeness = _Likeness(scheduling_status(pod, snapshot), rest, name)
        alike.setdefault(likeness, []).append(pod)
    return alike


def _is_lone_run(pending: PendingPods) -> bool:
    """Whether it is all there is of a Job or a bare pod, and has no past or partner that would set it apart."""
    is_one_off = pending.workload.is_bare_pod or pending.workload.behavior is Job.behavior
    is_set_apart = pending.peaks or pending.pod.nominated or pending.pod.spec.required_affinity
    return is_one_off and len(pending.workload_pods) == 1 and not is_set_apart


def _likeness_among_runs(pending: PendingPods, in_workload: _Likeness) -> Hashable:
    pod, job = pending.pod, pending.controller
    of_job = (job.desired, msgspec.msgpack.encode(pending.written)) if job else None
    claims = [(claim.spec, claim.metadata.annotations) for claim in pending.snapshot.claims_of(pod)]
    return pod.namespace, in_workload.rest, pod.shape.annotations.limit_ranger, of_job, msgspec.msgpack.encode(claims)


def _labels_read_by_own_rules(shape: Shape) -> list[str]:
    spec = shape.needs.spec
    rules: list[PodTerm | Spread] = [
        *spec.required_affinity,
        *spec.required_anti_affinity,
        *spec.topology_spread_constraints,
    ]
    keys = []
    for rule in rules:
        keys += [requirement.key for requirement in selector_of(rule, shape.labels) or ()]
    return keys


def _filter_key(pod: Pod, own_keys: list[str], snapshot: Snapshot) -> Hashable:
    """What the filters can tell apart. A label that no rule reads, such as a Job's index, is not part of it."""
    labels = tuple(
        (key, value) for key, value in pod.labels.items() if key in own_keys or snapshot.is_read_by_anti_affinity(key)
    )
    device_claims = tuple(claim.likeness for claim in claims_of(pod, snapshot))
    return pod.shape.needs, _owner_key(pod), labels, device_claims


def _owner_key(pod: Pod) -> Hashable:
    """Within a workload, ReplicaSets differ. Other owners, such as a CronJob's Jobs, are all alike."""
    behavior = pod.shape.owner_behavior
    return pod.shape.owner if behavior.is_one_revision else behavior.kind


def _edit_key(pod: Pod) -> Hashable:
    """Equal for pods to which the same edit would apply. Pods without an owner have no template in common."""
    own_spec = None if pod.shape.owner else pod.shape.needs
    return _owner_key(pod), revision_of(pod.labels), tuple(pod.requests.items()), own_spec


def with_doubts(finding: Finding, snapshot: Snapshot, namespace: str) -> Finding:
    """The finding, marked as uncertain if a malformed object bears on it."""
    unread = [skipped for skipped in snapshot.skipped if _bears_on(skipped, finding, namespace)]
    if not unread:
        return finding
    names = listing(Ref(skipped.kind, skipped.namespace, skipped.name) for skipped in unread)
    doubt = say("This answer is uncertain: {names} could not be read.", names=names)
    return finding.unproven().in_doubt(doubt)


def _bears_on(skipped: Skipped, finding: Finding, namespace: str) -> bool:
    """Any pod or cluster-wide object bears on a replay; other objects, only within their namespace."""
    if any(skipped.kind == kind.name for kind in kinds.OF_AUTOSCALERS):  # the answer lists these as not checked
        return False
    if skipped.namespace == namespace:
        return True
    return finding.replay is not None and (skipped.kind == "Pod" or not skipped.namespace)

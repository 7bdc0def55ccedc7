"""Sorts a workload's Pending pods into sets that are alike, and diagnoses each set once."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import msgspec

from bot.diagnosis import explainers
from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.next_step import with_next_step
from bot.diagnosis.states.not_started import diagnose_not_started, names_node
from bot.diagnosis.states.refused_workloads import sharing_quota
from bot.diagnosis.states.unscheduled import diagnose_unscheduled
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.finder import FixFinder
from bot.model import kinds
from bot.model.controllers import Job, qualified_kind, revision_of
from bot.model.events import Disruption, describe_disruption
from bot.model.findings import Finding
from bot.model.pods import Needs, Pod, Shape, selector_of
from bot.model.snapshot import Skipped, Snapshot
from bot.model.spec import PodTerm, Spread
from bot.model.text import Phrase, Ref, Since, listing, say
from bot.model.workloads import Workload
from bot.scheduling.devices.claims import claims_of
from bot.scheduling.filters.node_resources.requests import millibyte_typos
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure, startup_failure
from bot.signals.scheduler import SchedulingStatus, scheduling_status

# A replacement is made as its predecessor starts to go; a StatefulSet's, only once that is gone.
_REPLACED_WITHIN = timedelta(minutes=15)
_CLOCK_SLACK = timedelta(seconds=30)
_RANDOM_SUFFIX = 5  # the characters that the API server adds to a generateName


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
    of_workload.sharing_quota = partial(sharing_quota, workload, all_pods, refused)
    mended_together: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        if not pod.node:
            mended_together.setdefault(_edit_key(pod), []).append(pod)

    diagnoses = []
    for likeness, alike in _sort_alike(pods, index.snapshot).items():
        stuck = () if alike[0].node else mended_together[_edit_key(alike[0])]
        pending = of_workload.narrowed(alike, stuck)
        if isinstance(likeness.reported, StartupFailure):
            finding = diagnose_not_started(pending, likeness.reported, finder)
        else:
            if _is_lone_run(pending):
                pending.likeness = _likeness_among_runs(pending, likeness)
            finding = diagnose_unscheduled(pending, likeness.reported, finder, all_pods.queues)
        finding = finding.with_evidence_first(*_predecessor(pending), *millibyte_typos(pending.pod.spec))
        finding = with_next_step(finding, pending.pod)
        diagnoses.append(Diagnosis(with_doubts(finding, index.snapshot, workload.namespace), alike, len(alike)))
    return diagnoses


def _sort_alike(pods: Sequence[Pod], snapshot: Snapshot) -> dict[_Likeness, list[Pod]]:
    alike: dict[_Likeness, list[Pod]] = {}
    own_keys: dict[Needs, list[str]] = {}
    for pod in pods:
        needs = pod.shape.needs
        if pod.node:
            failure = startup_failure(pod, snapshot)
            likeness = _Likeness(failure, (needs, pod.node if names_node(failure) else ""))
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


def _predecessor(pending: PendingPods) -> Iterator[Phrase]:
    pod = pending.pod
    disruptions = pending.snapshot.disruptions.get(pod.namespace, {}).values()
    replaced = [disruption for disruption in disruptions if _replaces(pod, disruption)]
    if not replaced:
        return
    last = max(replaced, key=lambda disruption: disruption.at)
    purpose = say(" to make room for {pod}", pod=Ref("Pod", *last.preemptor)) if last.preemptor else ""
    yield say(
        "It replaces {name}, which was {how}{by} {time} ago.",
        name=Ref("Pod", last.namespace, last.name),
        how=describe_disruption(last.reason),
        by=purpose,
        time=Since(last.at),
    )


def _replaces(pod: Pod, disrupted: Disruption) -> bool:
    owner = pod.shape.owner
    if owner is None or disrupted.uid == pod.uid or pod.created is None:
        return False
    if not pod.created - _REPLACED_WITHIN <= disrupted.at <= pod.created + _CLOCK_SLACK:
        return False
    if pod.shape.owner_behavior.keeps_pod_names:
        return disrupted.name == pod.name
    if disrupted.owner:
        return disrupted.owner.name == owner.name and qualified_kind(disrupted.owner) == qualified_kind(owner)
    return disrupted.name[:-_RANDOM_SUFFIX] == pod.shape.generate_name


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

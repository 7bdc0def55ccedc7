"""Sorts a workload's Pending pods into cases, and diagnoses each case once."""

from collections.abc import Hashable, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.states.not_started import diagnose_not_started, names_node
from bot.diagnosis.states.unscheduled import diagnose_unscheduled
from bot.model.events import Disruption, describe_disruption
from bot.model.findings import Finding
from bot.model.pods import Needs, Pod, Shape, selector_of
from bot.model.snapshot import Snapshot
from bot.model.spec import PodTerm, Spread
from bot.model.text import Phrase, Ref, Since, listing, say
from bot.model.workloads import Workload
from bot.scheduling.filters.node_resources import requests
from bot.scheduling.index import NodeIndex
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import StartupFailure, startup_failure
from bot.signals.scheduler import SchedulingStatus, scheduling_status

# A replacement is made as its predecessor starts to go; a StatefulSet's, only once that is gone.
_BEFORE, _AFTER = timedelta(minutes=15), timedelta(seconds=30)


class Diagnosed(NamedTuple):
    finding: Finding
    pods: Sequence[Pod]  # none, for pods that were never created
    size: int


def diagnose(index: NodeIndex, workload: Workload, pods: Sequence[Pod], family: Sequence[Pod]) -> list[Diagnosed]:
    snapshot = index.snapshot
    alike: dict[tuple[SchedulingStatus | StartupFailure, Hashable], list[Pod]] = {}
    keys: dict[Needs, list[str]] = {}
    for pod in pods:
        if pod.node:
            failure = startup_failure(pod, snapshot)
            alike.setdefault((failure, (pod.shape.needs, names_node(failure) and pod.node)), []).append(pod)
            continue
        if pod.shape.needs not in keys:
            keys[pod.shape.needs] = _labels_read_by_own_rules(pod.shape)
        alike.setdefault(
            (scheduling_status(pod, snapshot), _needs_of(pod, keys[pod.shape.needs], snapshot)), []
        ).append(pod)
    by_revision: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        if not pod.node:
            by_revision.setdefault(_revision(pod), []).append(pod)
    found = []
    for (signs, _), group in alike.items():
        pending = PendingPods(index, workload, group, family, by_revision.get(_revision(group[0]), ()))
        finding = (
            diagnose_not_started(pending, signs)
            if isinstance(signs, StartupFailure)
            else diagnose_unscheduled(pending, signs)
        )
        context = (*_predecessor(pending), *requests.millibyte_typos(pending.pod.spec))
        finding = replace(finding, evidence=(*context, *finding.evidence))
        found.append(Diagnosed(with_doubts(finding, snapshot, workload.namespace), group, len(group)))
    return found


def _maker(pod: Pod) -> Hashable:
    """Within a workload, ReplicaSets are revisions. Other owners, such as a CronJob's Jobs, are all alike."""
    owner = pod.shape.owner
    return owner and (owner if owner.kind == "ReplicaSet" else owner.kind)


def _revision(pod: Pod) -> Hashable:
    """Pods to which the same edit would apply."""
    return (
        _maker(pod),
        pod.labels.get("controller-revision-hash"),
        tuple(pod.requests.items()),
        pod.shape.owner is None and pod.shape.needs,
    )


def _labels_read_by_own_rules(shape: Shape) -> list[str]:
    spec = shape.needs.spec
    rules: list[PodTerm | Spread] = [
        *spec.required_affinity,
        *spec.required_anti_affinity,
        *spec.topology_spread_constraints,
    ]
    return [each.key for rule in rules for each in selector_of(rule, shape.labels) or ()]


def _needs_of(pod: Pod, own_keys: list[str], snapshot: Snapshot) -> Hashable:
    """What the rules can tell apart. A label that no rule reads, such as a Job's index, is not part of it."""
    labels = tuple(pair for pair in pod.labels.items() if pair[0] in own_keys or ("reads", pair[0]) in snapshot.tagged)
    spec = pod.spec
    singular = (
        pod.nominated or spec.resource_claims or (spec.volumes and any(volume.ephemeral for volume in spec.volumes))
    )
    return pod.shape.needs, _maker(pod), labels, pod.name if singular else ""


def _predecessor(pending: PendingPods) -> Iterator[Phrase]:
    pod = pending.pod
    earlier = [each for each in pending.snapshot.disruptions.get(pod.namespace, {}).values() if _replaces(pod, each)]
    if earlier:
        last = max(earlier, key=lambda each: each.at)
        yield say(
            "It replaces {name}, which was {how}{by} {time} ago.",
            name=Ref("Pod", last.namespace, last.name),
            how=describe_disruption(last.reason),
            by=say(" to make room for {pod}", pod=Ref("Pod", *last.preemptor)) if last.preemptor else "",
            time=Since(last.at),
        )


def _replaces(pod: Pod, gone: Disruption) -> bool:
    owner = pod.shape.owner
    if owner is None or gone.uid == pod.uid or pod.created is None:
        return False
    if owner.kind == "StatefulSet":
        related = gone.name == pod.name
    elif gone.owner:
        related = (gone.owner.kind, gone.owner.name) == (owner.kind, owner.name)
    else:
        related = gone.name[:-5] == pod.shape.generate_name
    return related and pod.created - _BEFORE <= gone.at <= pod.created + _AFTER


def with_doubts(finding: Finding, snapshot: Snapshot, namespace: str) -> Finding:
    """Any pod or node bears on a replay; other objects, only within their namespace."""
    touching = [
        each
        for each in snapshot.skipped
        if each.namespace == namespace or (finding.replay and (each.kind == "Pod" or not each.namespace))
    ]
    if not touching:
        return finding
    names = listing(Ref(each.kind, each.namespace, each.name) for each in touching)
    fixes = tuple(replace(fix, advice=replace(fix.advice, verified=False)) for fix in finding.fixes)
    doubt = say("This answer is uncertain: {names} could not be read.", names=names)
    return replace(finding, uncertain=True, evidence=(doubt, *finding.evidence), fixes=fixes)

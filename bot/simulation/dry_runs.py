"""Puts what the API server made of a workload's pod in place of the simulation's guess at admission.

The server answers for the cluster as it is, and the manifest may first change what it goes by. Such an answer is set
aside, and the guess stands.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.kinds import AnyKind
from bot.model.meta import Object, Owner
from bot.model.pods import Needs, Pod
from bot.model.snapshot import Snapshot
from bot.model.spec import PodSpec
from bot.model.text import Code, Phrase, say
from bot.signals.refusal import AdmissionError, RefusalReason
from bot.simulation.admission import admit
from bot.simulation.daemon_pods import node_of_daemon_pod
from bot.simulation.desired import DesiredWorkload, without_merged_label_keys
from bot.simulation.manifests import AppliedManifest, ManifestWorkload, ServerAnswer, live_pods_in
from bot.simulation.quota import QuotaUsage
from bot.simulation.refusals import names_in, refusals_of
from bot.simulation.replicas import daemon_pods_of, replicas_of, with_node_name


class DryRunRequest(NamedTuple):
    maker: Controller | Pod  # as the manifest has it
    desired: DesiredWorkload
    owner: Owner | None  # of its live pods; a webhook may look that up, as a VerticalPodAutoscaler's does


AskServer = Callable[[DryRunRequest], ServerAnswer]

# The kinds of object by which a manifest can end each refusal.
_MENDED_BY: dict[RefusalReason, tuple[AnyKind, ...]] = {
    RefusalReason.NO_SERVICE_ACCOUNT: (kinds.SERVICE_ACCOUNT,),
    RefusalReason.NO_CLASS: (kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS),
    RefusalReason.LIMIT_RANGE: (kinds.LIMIT_RANGE,),
    RefusalReason.POD_SECURITY: (kinds.NAMESPACE,),
    RefusalReason.NODE_SELECTOR: (kinds.NAMESPACE, kinds.RUNTIME_CLASS),
    RefusalReason.QUOTA_EXCEEDED: (kinds.RESOURCE_QUOTA,),
    RefusalReason.QUOTA_NEEDS_FIELDS: (kinds.RESOURCE_QUOTA,),
    RefusalReason.QUOTA_SCOPE: (kinds.RESOURCE_QUOTA,),
}


def with_dry_runs(manifest: AppliedManifest, ask: AskServer) -> AppliedManifest:
    dry_runs = _DryRuns(manifest, ask)
    return manifest._replace(workloads=[dry_runs.applied_to(workload) for workload in manifest.workloads])


class _DryRuns:
    def __init__(self, manifest: AppliedManifest, ask: AskServer) -> None:
        self._manifest = manifest
        self._ask = ask
        workloads = [each.desired.workload for each in manifest.workloads]
        self._live_pods = live_pods_in({each.namespace for each in workloads}, manifest.before)
        self._may_free_quota = {each.namespace for each in workloads if each in self._live_pods}

    def applied_to(self, workload: ManifestWorkload) -> ManifestWorkload:
        desired = workload.desired
        if not desired.pods:
            return workload
        written = _written(workload)
        answer = self._answer(workload, written)
        if answer.pod:
            desired = dataclasses.replace(desired, pods=_pods_like(answer.pod, desired, written), written=written)
        elif answer.refusal and not self._is_simulated(answer.refusal, desired.pods[0]):
            desired = dataclasses.replace(desired, refusal=answer.refusal)
        return workload._replace(desired=desired, answer=answer)

    def _answer(self, workload: ManifestWorkload, written: PodSpec) -> ServerAnswer:
        desired = workload.desired
        if why := self._why_not_to_ask(written, desired.workload.namespace):
            return ServerAnswer(why_unknown=why)
        owners = (pod.shape.owner for pod in self._live_pods.get(desired.workload, ()) if not pod.has_ended)
        answer = self._ask(DryRunRequest(workload.maker, desired, next(owners, None)))
        if answer.refusal and (why := self._why_it_may_end(answer.refusal, desired.pods[0])):
            return ServerAnswer(why_unknown=why, warnings=answer.warnings)
        return answer

    def _why_not_to_ask(self, written: PodSpec, namespace: str) -> Phrase | None:
        before, after = self._manifest.before, self._manifest.snapshot
        if before.lacks(kinds.NAMESPACE, namespace):
            return say("the namespace {name} does not exist yet", name=Code(namespace))
        if before.namespace_labels(namespace) != after.namespace_labels(namespace):  # webhooks select by them
            return say("the manifest may relabel the namespace {name}", name=Code(namespace))
        if _given_by_rules(written, namespace, before) != _given_by_rules(written, namespace, after):
            return say("the manifest may change what a LimitRange, a class or the namespace gives its pods")
        return None

    def _why_it_may_end(self, refusal: AdmissionError, pod: Pod) -> Phrase | None:
        for kind, item in self._bearing_on(pod):
            if kind in _MENDED_BY.get(refusal.reason, ()) and refusal.quota in ("", item.name):
                words = "the manifest brings the {kind} {name}, which the API server would need first"
                return say(words, kind=kind.name, name=Code(item.name))
        if refusal.reason is RefusalReason.QUOTA_EXCEEDED and pod.namespace in self._may_free_quota:
            words = "the API server shows no pod while the quota {name} has no room for one more"
            return say(words, name=Code(refusal.quota))
        return None

    def _bearing_on(self, pod: Pod) -> Iterator[tuple[AnyKind, Object]]:
        names = {kinds.NAMESPACE: pod.namespace, **names_in(pod.spec)}
        for kind, item in self._manifest.brought:
            if item.namespace in ("", pod.namespace) and names.get(kind, item.name) == item.name:
                yield kind, item

    def _is_simulated(self, refusal: AdmissionError, pod: Pod) -> bool:
        """If the simulation refuses the pod for the same reason, it can also try the fixes."""
        snapshot = self._manifest.snapshot
        own = [*refusals_of(pod.shape, snapshot), QuotaUsage(snapshot).refusal(pod)]
        return any(each and each.reason is refusal.reason for each in own)


def _written(workload: ManifestWorkload) -> PodSpec:
    controller = workload.desired.controller
    if controller and controller.template:
        return controller.template.spec
    assert isinstance(workload.maker, Pod)
    return workload.maker.spec


def _given_by_rules(written: PodSpec, namespace: str, snapshot: Snapshot) -> Sequence[object]:
    """In figures, so that a quantity which the server spells otherwise is no change."""
    spec, _ = admit(written, namespace, snapshot)
    needs = Needs.of(spec)
    return needs.requests, needs.limits, spec.node_selector, spec.tolerations, spec.priority


def _pods_like(admitted: Pod, desired: DesiredWorkload, written: PodSpec) -> list[Pod]:
    """Without the scheduling gates that admission adds, since whatever adds one also lifts it."""
    spec = replace(without_merged_label_keys(admitted.spec), scheduling_gates=written.scheduling_gates)
    model = desired.pods[0]
    shape = replace(
        model.shape,
        labels=admitted.labels,
        needs=Needs.of(with_node_name(spec, admitted.node)),
        annotations=admitted.shape.annotations,
    )
    if desired.workload.behavior.one_pod_per_node:
        return daemon_pods_of(desired.workload, shape, map(node_of_daemon_pod, desired.pods))
    if desired.controller:
        return replicas_of(desired.controller, shape, len(desired.pods))
    return [Pod(model.name, shape)]

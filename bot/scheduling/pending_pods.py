"""Stuck pods with the same needs, and what is known around them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

from bot.model import kinds
from bot.model.controllers import Controller, revision_of
from bot.model.history import RolloutHistory, outdated_among
from bot.model.kueue_links import flavor_that_selects
from bot.model.meta import NAMESPACE_SELECTOR, PROJECT_SELECTOR
from bot.model.past_use import Peaks
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY, raise_to
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, PodSpec, Template
from bot.model.vertical_autoscalers import VerticalAutoscaler
from bot.model.workloads import Workload
from bot.scheduling.node_sets import NodeSet, union
from bot.scheduling.state import SchedulerState

_T = TypeVar("_T")

_KNOWN_SIDECARS = frozenset(
    {
        "istio-proxy",
        "istio-init",
        "linkerd-proxy",
        "linkerd-init",
        "vault-agent",
        "vault-agent-init",
        "daprd",
        "consul-dataplane",
        "kuma-sidecar",
    }
)


class PodOrigin(Enum):
    CLUSTER = auto()
    MANIFEST = auto()
    REPLACEMENT = auto()  # a controller would make them, once nodes are lost or drained, or it is scaled or resized


class _Fellows:
    """What follows from all of a workload's pods, whichever of them is being diagnosed."""

    def __init__(self, state: SchedulerState, workload: Workload, pods: Sequence[Pod]) -> None:
        self._state = state
        self._workload = workload
        self._pods = pods
        self.history = RolloutHistory(state.snapshot)

    @cached_property
    def wanted_hash(self) -> str:
        return self.history.wanted_hash(self._workload, self._pods)

    @cached_property
    def outdated_and_running(self) -> list[Pod]:
        outdated = outdated_among(self._pods, self.wanted_hash)
        return [pod for pod in self._pods if pod in outdated and pod.holds_room and not pod.pending]

    @cached_property
    def nodes(self) -> NodeSet:
        places = {self._state.where(pod) for pod in self._pods}
        return union(1 << at for at in places if at is not None)

    @cached_property
    def peak_usage(self) -> dict[str, dict[str, int]]:
        peaks: dict[str, dict[str, int]] = {}
        for pod in self._pods:
            for usage in self._state.snapshot.container_usage(pod):
                raise_to(peaks.setdefault(usage.container, {}), {CPU: usage.cpu, MEMORY: usage.memory})
        return peaks


@dataclass(eq=False)
class PendingPods:
    index: SchedulerState
    workload: Workload
    pods: Sequence[Pod]  # the first speaks for all
    workload_pods: Sequence[Pod] = ()  # every pod of the workload
    stuck: Sequence[Pod] = ()  # all that one fix to the workload would have to place
    origin: PodOrigin = PodOrigin.CLUSTER
    before_dry_run: PodSpec | None = None  # a manifest's spec, if its pods are as the API server admitted them
    refused: Controller | None = None  # for stand-ins: the controller that could not create them
    leaving: NodeSet = 0  # the nodes that replacements have to leave
    kept_for_others: NodeSet = 0  # and those that they were never meant for
    # Stand-ins for the other workloads that its namespace's quotas refuse. None if they cannot all be simulated.
    sharing_quota: "Callable[[], Sequence[PendingPods] | None]" = tuple
    worked_out: dict[Hashable, Any] = field(default_factory=dict)  # for `once`; all workloads of a cluster share it
    # Equal for the one pod of each of several Jobs, say, that nothing but their names and ages tells apart.
    likeness: Hashable = None

    def once_for_alike(self, key: Hashable, work_out: Callable[[], _T]) -> _T:
        """For what names neither the pod nor its workload, and does not depend on its age or its events."""
        return work_out() if self.likeness is None else self.once((self.likeness, key), work_out)

    def once(self, key: Hashable, work_out: Callable[[], _T]) -> _T:
        """For what follows from the cluster and the key alone, whichever workload asks."""
        if key not in self.worked_out:
            self.worked_out[key] = work_out()
        result: _T = self.worked_out[key]
        return result

    def narrowed(self, pods: Sequence[Pod], stuck: Sequence[Pod]) -> "PendingPods":
        """For other pods of the same workload. What holds for the workload is not worked out again."""
        other = replace(self, pods=pods, stuck=stuck)
        other._fellows = self._fellows
        return other

    @property
    def from_manifest(self) -> bool:
        return self.origin is PodOrigin.MANIFEST

    @property
    def exist(self) -> bool:
        """Only then has any scheduler or autoscaler looked at them."""
        return self.origin is PodOrigin.CLUSTER

    @property
    def pod(self) -> Pod:
        return self.pods[0]

    @property
    def snapshot(self) -> Snapshot:
        return self.index.snapshot

    @property
    def replicas(self) -> Sequence[Pod]:
        """The waiting pods that a fix is counted against."""
        return self.stuck or self.pods

    @property
    def is_unscheduled(self) -> bool:
        """False for pods that have a node, and for stand-ins for those that could not be created."""
        return bool(self.stuck)

    @property
    def are_stand_ins(self) -> bool:
        """For pods that could not be created."""
        return not self.is_unscheduled and not self.pod.node

    @cached_property
    def controller(self) -> Controller | None:
        """The object that people edit."""
        return self.snapshot.controller(*self.workload)

    @property
    def owner(self) -> Controller | None:
        """The pod's own controller, such as a Deployment's ReplicaSet."""
        return self.snapshot.controller_of(self.pod.namespace, self.pod.shape.owner)

    @property
    def template(self) -> Template | None:
        """The workload's, as it stands in the cluster. A manifest's pods do not come from that."""
        if self.controller is None or self.from_manifest:
            return None
        return self.controller.template

    @property
    def old_pods(self) -> list[Pod]:
        """Running pods of the workload's other revisions, if this pod's is the newest."""
        revision = revision_of(self.pod.labels)
        if not revision or self.from_manifest or revision != self._fellows.wanted_hash:
            return []
        return self._fellows.outdated_and_running

    @property
    def history(self) -> RolloutHistory:
        return self._fellows.history

    @property
    def is_outdated(self) -> bool:
        """Whether the workload's template is known to have changed since the pod was made."""
        return self.history.is_outdated(self.workload, self.pod)

    @property
    def nodes_in_use(self) -> NodeSet:
        """Those on which the workload's other pods run."""
        return self._fellows.nodes

    @property
    def written(self) -> PodSpec | None:
        """The pod's spec before admission: the template that made it, if that is in view and has not moved on."""
        if self.from_manifest:
            return self.before_dry_run
        owner = self.owner
        if owner is None or owner.template is None:
            return None
        return None if owner is self.controller and self.is_outdated else owner.template.spec

    def was_given_selector(self, key: str) -> bool:
        """Whether admission, or Kueue, put this label into the pod's node selector."""
        if self.selector_annotation(key) or flavor_that_selects(key, self.pod, self.snapshot):
            return True
        written = self.written
        return written is not None and key not in written.node_selector

    def selector_annotation(self, key: str) -> str | None:
        """The annotation of the pod's namespace that adds this label to every node selector."""
        namespace = self.snapshot.get(kinds.NAMESPACE, self.pod.namespace)
        if namespace is None:
            return None
        annotations = namespace.metadata.annotations
        selectors = {NAMESPACE_SELECTOR: annotations.node_selector, PROJECT_SELECTOR: annotations.project_node_selector}
        for annotation, selector in selectors.items():
            if key in (pair.partition("=")[0].strip() for pair in selector.split(",")):
                return annotation
        return None

    def is_injected(self, container: Container) -> bool:
        """Whether a webhook added this container, so that editing the workload's containers cannot change it."""
        if self.from_manifest:
            return self.written is not None and self.written.container(container.name) is None
        owner = self.owner
        if owner is None or owner.template is None:
            return container.name in _KNOWN_SIDECARS and len(self.pod.spec.all_containers) > 1
        return all(written.name != container.name for written in owner.template.spec.all_containers)

    @cached_property
    def vertical_autoscaler(self) -> VerticalAutoscaler | None:
        """The one that sizes the workload's new pods. Of several, the oldest does."""
        own = []
        for autoscaler in self.snapshot.list(kinds.VERTICAL_AUTOSCALER, self.pod.namespace):
            target = autoscaler.spec.target_ref
            if target and (target.kind, target.name) == (self.workload.plain_kind, self.workload.name):
                own.append(autoscaler)
        own = [autoscaler for autoscaler in own if autoscaler.is_on and not self.from_manifest]
        return min(own, key=lambda autoscaler: str(autoscaler.metadata.creation_timestamp), default=None)

    def is_autoscaled(self, container: str, resource: str) -> bool:
        """Whether a VerticalPodAutoscaler sets this request. Where they are not in view, its note on the pod says."""
        note = self.pod.shape.annotations.vpa_updates
        names = [each.name for each in self.pod.spec.containers]
        if container not in names or (not note and self.vertical_autoscaler is None):
            return False
        # It reads `Pod resources updated by web: container 0: cpu request, memory request; container 1: ...`.
        was_set = f"{resource} request" in note.partition(f"container {names.index(container)}: ")[2].partition(";")[0]
        if autoscaler := self.vertical_autoscaler:
            is_recommended = resource in autoscaler.recommended(container).target
            return autoscaler.controls(container, resource) and (was_set or is_recommended)
        return was_set and not self.snapshot.knows(kinds.VERTICAL_AUTOSCALER)

    @property
    def peaks(self) -> Peaks:
        return self.snapshot.past_use.peaks.get(self.workload, {})

    def observed_use(self, container: str, resource: str) -> int:
        """The most that any replica uses now, or used in the last week, as far as either is known."""
        now = self._fellows.peak_usage.get(container, {}).get(resource, 0)
        peak = self.peaks.get(container)
        return max(now, peak.amounts.get(resource, 0)) if peak else now

    @cached_property
    def _fellows(self) -> _Fellows:
        return _Fellows(self.index, self.workload, self.workload_pods)

"""Stuck pods with the same needs, and what is known around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.model.controllers import Controller, revision_of
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY, raise_to
from bot.model.snapshot import Snapshot
from bot.model.spec import Container, Template
from bot.model.workloads import Workload
from bot.scheduling.index import NodeIndex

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


@dataclass(eq=False)
class PendingPods:
    index: NodeIndex
    workload: Workload
    pods: Sequence[Pod]  # the first speaks for all
    workload_pods: Sequence[Pod] = ()  # every pod of the workload
    stuck: Sequence[Pod] = ()  # all that one fix to the workload would have to place
    from_manifest: bool = False  # the pods are those of a manifest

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

    @cached_property
    def old_pods(self) -> list[Pod]:
        """Running pods of the workload's other revisions, if this pod's is the newest."""
        own_revision = revision_of(self.pod.labels)
        own_times = []
        others = []
        for pod in self.workload_pods:
            if revision_of(pod.labels) != own_revision:
                if pod.holds_room and not pod.pending:
                    others.append(pod)
            elif pod.created:
                own_times.append(pod.created)
        if not own_revision or not own_times:
            return []
        began = min(own_times)
        older_revisions = {revision_of(pod.labels) for pod in others if pod.created and pod.created <= began}
        return [pod for pod in others if revision_of(pod.labels) in older_revisions]

    def is_injected(self, container: Container) -> bool:
        """Whether a webhook added this container, so that editing the workload's containers cannot change it."""
        if self.from_manifest:
            return False
        owner = self.owner
        if owner is None or owner.template is None:
            return container.name in _KNOWN_SIDECARS and len(self.pod.spec.all_containers) > 1
        return all(written.name != container.name for written in owner.template.spec.all_containers)

    def observed_use(self, container: str, resource: str) -> int:
        """The most that any running replica uses, where metrics say."""
        return self._peak_usage.get(container, {}).get(resource, 0)

    @cached_property
    def _peak_usage(self) -> dict[str, dict[str, int]]:
        peaks: dict[str, dict[str, int]] = {}
        for pod in self.workload_pods:
            for usage in self.snapshot.container_usage(pod):
                raise_to(peaks.setdefault(usage.container, {}), {CPU: usage.cpu, MEMORY: usage.memory})
        return peaks

"""Stuck pods with the same needs, and what is known around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.model.controllers import Controller, revision_of
from bot.model.pods import Pod
from bot.model.quantity import CPU, MEMORY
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
        return self.controller.template if self.controller and not self.from_manifest else None

    @cached_property
    def old_pods(self) -> list[Pod]:
        """Running pods of the workload's other revisions, if this pod's is the newest."""
        own = revision_of(self.pod.labels)
        others = [
            pod for pod in self.workload_pods if pod.holds_room and not pod.pending and revision_of(pod.labels) != own
        ]
        born = min(
            (pod.created for pod in self.workload_pods if revision_of(pod.labels) == own and pod.created), default=None
        )
        if not own or born is None:
            return []
        first_seen = {revision_of(pod.labels) for pod in others if pod.created and pod.created <= born}
        return [pod for pod in others if revision_of(pod.labels) in first_seen]

    def is_injected(self, container: Container) -> bool:
        """Whether a webhook added this container, so that editing the workload's containers cannot change it."""
        if self.from_manifest:
            return False
        maker = self.owner
        if maker is None or maker.template is None:
            return container.name in _KNOWN_SIDECARS and len(self.pod.spec.all_containers) > 1
        written = maker.template.spec
        return all(each.name != container.name for each in written.all_containers)

    def observed_use(self, container: str, resource: str) -> int:
        """The most that any running replica uses, where metrics say."""
        return self._usage.get((container, resource), 0)

    @cached_property
    def _usage(self) -> dict[tuple[str, str], int]:
        most: dict[tuple[str, str], int] = {}
        for use in (use for pod in self.workload_pods for use in self.snapshot.container_usage(pod)):
            for key, amount in (((use.container, CPU), use.cpu), ((use.container, MEMORY), use.memory)):
                most[key] = max(most.get(key, 0), amount)
        return most

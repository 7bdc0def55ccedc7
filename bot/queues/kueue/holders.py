"""Those who hold quota, and whether they will ever give it back: a server does not end, and nor does stuck work."""

import weakref
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from bot.model import kinds
from bot.model.causes import Cause
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.kueue_links import kueue_workload_of, links_of
from bot.model.pods import Needs, Pod
from bot.model.quantity import parse
from bot.model.snapshot import Snapshot
from bot.model.text import Listing, Ref
from bot.model.workloads import Workload, top_owner, workload_of
from bot.pools.all_pools import Pools
from bot.queues.kueue.quota import Quotas
from bot.queues.words import largest_holders, ref_to_work
from bot.scheduling.node_sets import union
from bot.scheduling.replay import Replay
from bot.signals.kubelet import startup_failure
from bot.signals.scheduler import scheduling_status

_STARTS_WITHIN = timedelta(minutes=10)
_ENDS_WITHIN = timedelta(minutes=5)  # after its grace period


class Holder(NamedTuple):
    admitted: KueueWorkload
    work: Workload
    serves: bool
    held_up: Pod | None = None  # a pod that found no node, fails to start, or fails to end
    is_stuck: bool = False  # that will not pass by itself

    @property
    def fails_to_leave(self) -> bool:
        return self.held_up is not None and self.held_up.deleted is not None

    @property
    def will_end(self) -> bool:
        return not self.serves and not self.is_stuck

    @property
    def ref(self) -> Ref:
        """A CronJob's runs are told apart, and a Deployment's pods are not."""
        work = self.work
        return Ref("Workload", work.namespace, work.name) if work.runs_until_stopped else ref_to_work(self.admitted)

    def amount(self, flavor: str, resource: str) -> int:
        admission = self.admitted.status.admission
        total = 0
        for assignment in admission.pod_set_assignments if admission else ():
            if assignment.flavors.get(resource) == flavor:
                total += parse(resource, assignment.resource_usage.get(resource, 0))
        return total


def listed(holders: Sequence[Holder], flavor: str, resource: str) -> Listing | None:
    pending = {holder.ref for holder in holders if holder.held_up and not holder.serves and not holder.fails_to_leave}
    return largest_holders(resource, ((holder.ref, holder.amount(flavor, resource)) for holder in holders), pending)


def owning_pod(workload: KueueWorkload, snapshot: Snapshot) -> Pod | None:
    owner = workload.metadata.owner
    return snapshot.pod(workload.namespace, owner.name) if owner and owner.kind == "Pod" else None


def work_of(workload: KueueWorkload, snapshot: Snapshot) -> Workload:
    """What people know it as. Each pod of a Deployment has a Workload of its own."""
    owner = workload.metadata.owner
    if owner is None:
        return Workload(workload.namespace, kinds.KUEUE_WORKLOAD.name, workload.name)
    pod = owning_pod(workload, snapshot)
    return (workload_of(snapshot, pod.shape) if pod else None) or top_owner(snapshot, workload.namespace, owner)


class Holders:
    def __init__(self, pools: Pools) -> None:
        self._pools = pools
        self._snapshot = pools.state.snapshot
        self._by_queue: dict[str, list[Holder]] = {}
        self._in_the_end: dict[tuple[str, int], Quotas] = {}
        self._listed: dict[tuple[str, ...], Listing | None] = {}
        self._is_hopeless: dict[Needs, bool] = {}

    def of(self, queues: Iterable[ClusterQueue]) -> list[Holder]:
        holders = []
        for queue in queues:
            if queue.name not in self._by_queue:
                self._by_queue[queue.name] = list(map(self._holder, links_of(self._snapshot).holders(queue.name)))
            holders += self._by_queue[queue.name]
        return holders

    def listed(self, queues: Sequence[ClusterQueue], flavor: str, resource: str) -> Listing | None:
        key = flavor, resource, *(queue.name for queue in queues)
        if key not in self._listed:
            self._listed[key] = listed(self.of(queues), flavor, resource)
        return self._listed[key]

    def lasting(self, queues: Iterable[ClusterQueue], waiter: KueueWorkload, own: ClusterQueue) -> list[Holder]:
        """Those that will neither end nor be preempted for a Workload that waits in the queue `own`."""
        lasting = [holder for holder in self.of(queues) if not holder.will_end]
        return [
            holder
            for holder in lasting
            if holder.fails_to_leave or not _may_preempt(holder.admitted, waiter.spec.priority, own)
        ]

    def quotas_in_the_end(self, waiter: KueueWorkload, own: ClusterQueue) -> Quotas:
        """As they are once all that can end has."""
        holders = weakref.proxy(self)  # since it keeps the result, and a cycle would keep the Snapshot

        def use(queue: ClusterQueue, flavor: str, resource: str) -> int:
            return sum(holder.amount(flavor, resource) for holder in holders.lasting([queue], waiter, own))

        key = own.name, waiter.spec.priority
        if key not in self._in_the_end:
            self._in_the_end[key] = Quotas(self._snapshot, use)
        return self._in_the_end[key]

    def _holder(self, admitted: KueueWorkload) -> Holder:
        work = work_of(admitted, self._snapshot)
        if self._is_leaving(admitted, work):
            lingering = self._lingering.get(id(admitted))
            return Holder(admitted, work, serves=False, held_up=lingering, is_stuck=lingering is not None)
        pods = self._held_up.get(id(admitted), [])
        stuck = next(filter(self._is_stuck, pods), None)
        return Holder(admitted, work, work.runs_until_stopped, stuck or next(iter(pods), None), stuck is not None)

    def _is_leaving(self, admitted: KueueWorkload, work: Workload) -> bool:
        """Also the old pod of a rollout that has a new one starting."""
        pod = owning_pod(admitted, self._snapshot)
        if admitted.eviction or (pod and pod.deleted):
            return True
        return pod is not None and any(other.shape.owner != pod.shape.owner for other in self._starting.get(work, ()))

    @cached_property
    def _starting(self) -> dict[Workload | None, list[Pod]]:
        """The pods that have lately got a node, and are not ready yet."""
        starting: dict[Workload | None, list[Pod]] = {}
        for pods in (*self._snapshot.pending.values(), *self._snapshot.faulty.values()):
            for pod in pods:
                if pod.holds_room and not pod.ready and not pod.deleted and not self._is_overdue(pod):
                    starting.setdefault(workload_of(self._snapshot, pod.shape), []).append(pod)
        return starting

    @cached_property
    def _lingering(self) -> dict[int, Pod]:
        """Pods that should long have ended, by the identity of their Workload."""
        lingering = {}
        for pod in self._snapshot.terminating_pods():
            if pod.holds_room and pod.deleted and self._pools.now - pod.deleted > _ENDS_WITHIN:
                lingering[id(kueue_workload_of(pod, self._snapshot))] = pod
        return lingering

    @cached_property
    def _held_up(self) -> dict[int, list[Pod]]:
        """By the identity of their Workload."""
        held_up: dict[int, list[Pod]] = {}
        for pods in self._snapshot.pending.values():
            for pod in pods:
                admitted = None if pod.deleted or pod.spec.scheduling_gates else kueue_workload_of(pod, self._snapshot)
                if admitted and self._is_held_up(pod):
                    held_up.setdefault(id(admitted), []).append(pod)
        return held_up

    def _is_held_up(self, pod: Pod) -> bool:
        if pod.node:
            return startup_failure(pod, self._snapshot, self._pools.now).cause != Cause.STARTING
        return scheduling_status(pod, self._snapshot).was_rejected

    def _is_overdue(self, pod: Pod) -> bool:
        """A pod that was gated is as old as its admission."""
        admitted = kueue_workload_of(pod, self._snapshot)
        times = [pod.created, admitted.admitted_at if admitted else None]
        since = max(filter(None, times), default=None)
        return since is not None and self._pools.now - since > _STARTS_WITHIN

    def _is_stuck(self, pod: Pod) -> bool:
        """One that only waits for room, or for a node that may be coming, is not."""
        if pod.node:
            return self._is_overdue(pod)
        said = scheduling_status(pod, self._snapshot).autoscaler
        may_get_node = said.state == "scaling-up" if said else self._pools.may_grow
        if not self._pools.state.nodes or (may_get_node and not self._is_overdue(pod)):
            return False
        needs = pod.shape.needs
        if needs not in self._is_hopeless:
            blockers = Replay(pod, self._pools.state).blockers
            closed = union(blocker.nodes for blocker in blockers if not blocker.new_node_helps)
            self._is_hopeless[needs] = closed == self._pools.state.all_nodes
        return self._is_hopeless[needs]


def _may_preempt(holder: KueueWorkload, priority: int, queue: ClusterQueue) -> bool:
    is_own = holder.status.admission is not None and holder.status.admission.cluster_queue == queue.name
    policy = queue.spec.preemption.within_cluster_queue if is_own else queue.spec.preemption.reclaim_within_cohort
    return policy == "Any" or (policy != "Never" and holder.spec.priority < priority)

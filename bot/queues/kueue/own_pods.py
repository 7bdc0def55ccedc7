"""Words a server whose own pods hold what its next one waits for."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from msgspec import json

from bot.model.controllers import Controller
from bot.model.findings import Finding
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.pods import ref
from bot.model.proposals import Proposal, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Count, say
from bot.queues.kueue import no_room, waits
from bot.queues.kueue.flavors import Shortage, Shortfalls, Supplies
from bot.queues.kueue.holders import Holder, owning_pod, work_of
from bot.queues.kueue.more_quota import with_quota
from bot.queues.words import blocked, queued

_GROUP_REVISION = "leaderworkerset.sigs.k8s.io/template-revision-hash"


def by_own_old_pods(
    short: Shortfalls, workload: KueueWorkload, queue: ClusterQueue, supplies: Supplies
) -> Finding | None:
    """For a rollout whose old pods have the quota, or the room in a topology, that its new ones wait for."""
    replicas = QueuedReplicas.of(workload, queue, supplies)
    if replicas is None or not replicas.old:
        return None
    old_pods = {owning_pod(holder.admitted, supplies.snapshot) for holder in replicas.old}
    has_room = all(old_pods.intersection(lack.pods) for lack in short.room)
    has_quota = all(any(old.amount(each.flavor, each.resource) for old in replicas.old) for each in short.quota)
    if not has_room or not has_quota:
        return None
    symptom = waits.waits_for(short.quota, queue, short.room)
    new_pods = (owning_pod(holder.admitted, supplies.snapshot) for holder in replicas.own if holder not in replicas.old)
    if unready := next((pod for pod in new_pods if pod and not pod.ready), None):  # so the old ones had better stay
        words = "{symptom}, which its own old pods give back once {pod} is ready."
        return queued(say(words, symptom=symptom, pod=ref(unready)), Proposal(say("mend that pod first")))
    limits = replicas.controller.strategy.deployment_limits(replicas.controller.desired)
    summary = say(
        "{symptom}, which its own {old} until a new one is ready. So the rollout will never go on.",
        symptom=symptom,
        old=Count(len(replicas.old), "old pod keeps", "old pods keep"),
    )
    ways = [no_room.way_beside_others(lack, supplies.nodes) for lack in short.room[:1]]
    ways = with_quota(ways, replicas.for_all(short.quota, extra=0 if limits.max_unavailable else 1), queue)
    return blocked(
        summary, *replicas.old_pods_first(short.quota, limits.max_unavailable), *ways, evidence=[limits.rule]
    )


class QueuedReplicas(NamedTuple):
    """A Deployment, of which each pod waits by itself."""

    controller: Controller
    own: Sequence[Holder]
    old: Sequence[Holder]

    @classmethod
    def of(cls, waiter: KueueWorkload, queue: ClusterQueue, supplies: Supplies) -> "QueuedReplicas | None":
        snapshot = supplies.snapshot
        work, new = work_of(waiter, snapshot), owning_pod(waiter, snapshot)
        controller = snapshot.controller(*work)
        if new is None or controller is None or not controller.behavior.uses_replica_sets:
            return None
        own = [holder for holder in supplies.holders.lasting([queue], waiter, queue) if holder.work == work]
        pods = [(holder, owning_pod(holder.admitted, snapshot)) for holder in own]
        return cls(controller, own, old=[holder for holder, pod in pods if pod and pod.shape.owner != new.shape.owner])

    def for_all(self, short: Sequence[Shortage], extra: int = 0) -> list[Shortage]:
        """What it needs besides what it holds, for every replica and `extra` more."""
        count = self.controller.desired + extra
        for_all = []
        for shortage in short:
            has = sum(holder.amount(shortage.flavor, shortage.resource) for holder in self.own)
            for_all.append(shortage._replace(asked=max(shortage.asked, shortage.asked * count - has)))
        return for_all

    def old_pods_first(self, short: Sequence[Shortage], unavailable: int) -> Iterator[Proposal]:
        """Only if all the new pods would have quota in the end."""
        controller, to_go = self.controller, 1
        for shortage in short:
            held = [holder.amount(shortage.flavor, shortage.resource) for holder in self.own]
            of_old = min(holder.amount(shortage.flavor, shortage.resource) for holder in self.old)
            if not of_old or shortage.asked * controller.desired > shortage.room.free + sum(held):
                return
            to_go = max(to_go, ceil((shortage.asked - shortage.room.free) / of_old))
        unavailable = min(controller.desired, unavailable + to_go)
        patch = json.encode({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": unavailable}}}}).decode()
        cost = say(
            "{fewer} during each rollout.", fewer=Count(unavailable, "replica fewer serves", "replicas fewer serve")
        )
        if unavailable == controller.desired:
            cost = say("Nothing serves until a new pod is ready, in every rollout.")
        yield Proposal(
            say("let old pods go first (maxUnavailable {count})", count=unavailable),
            costs=(cost,),
            commands=(
                kubectl(controller.namespace, "patch", f"{controller.kind.lower()}/{controller.name}", "-p", patch),
            ),
            target=controller,
        )


def old_groups_first(waiter: KueueWorkload, holders: Sequence[Holder], snapshot: Snapshot) -> Iterator[Proposal]:
    """Of a LeaderWorkerSet, whose strategy is not read."""
    work = work_of(waiter, snapshot)
    revisions = {_revision_of(holder.admitted, snapshot) for holder in holders if holder.work == work}
    if (new := _revision_of(waiter, snapshot)) and revisions - {new, None}:
        text = say("let old pods of {work} go first, with maxUnavailable 1 in its rollout strategy", work=work.label)
        yield Proposal(text, costs=(say("Its rollout waits for its own old pods. One replica fewer then serves."),))


def _revision_of(workload: KueueWorkload, snapshot: Snapshot) -> str | None:
    names = (owner.name for owner in workload.metadata.owner_references if owner.kind == "Pod")
    pod = snapshot.pod(workload.namespace, next(names, ""))
    return pod.labels.get(_GROUP_REVISION) if pod else None

"""Words a Workload whose quota is held by work that will not end: a server, its own old pods, or what is stuck."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from msgspec import json

from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.findings import Finding
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.pods import ref
from bot.model.proposals import Actor, Proposal, describe_pod, kubectl
from bot.model.quantity import CPU, GI, MEMORY, spell
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Phrase, Since, listing, say
from bot.queues.kueue import no_room, waits
from bot.queues.kueue.flavors import Shortage, Shortfalls, Supplies
from bot.queues.kueue.holders import Holder, listed, owning_pod, work_of
from bot.queues.words import blocked, on_object, one_and_then, take_out


def for_good(short: Sequence[Shortage], workload: KueueWorkload, queue: ClusterQueue, supplies: Supplies) -> Finding:
    worst = short[0]
    borrowers = waits.borrowers(queue, worst, supplies.quotas)
    everyone = supplies.holders.lasting([queue, *(borrowers or supplies.quotas.fellows(queue))], workload, queue)
    holders = [holder for holder in everyone if holder.amount(worst.flavor, worst.resource)]
    symptom = waits.waits_for(short, queue)
    named = listed(holders, worst.flavor, worst.resource) or ""

    stuck = [holder for holder in holders if holder.is_stuck]
    freed = sum(holder.amount(worst.flavor, worst.resource) for holder in stuck)
    if leaving := next((holder for holder in stuck if holder.fails_to_leave), None):
        return _by_work_that_cannot_leave(symptom, leaving, supplies.snapshot)
    if stuck and worst.asked <= worst.room.free + freed:
        return _by_stuck_work(symptom, stuck, worst, workload.namespace)

    if replicas := _Replicas.of(workload, queue, supplies):
        short = replicas.for_all(short)

    summary = say("{symptom}, which will not come free: it is held by {named}.", symptom=symptom, named=named)
    evidence = [say("Such work runs until someone stops it, and gives no quota back before.")]
    is_lent = all(each.room.used + each.asked <= each.room.nominal for each in short)
    reclaim = waits.reclaim(queue) if is_lent else ()
    scale_down = Proposal(say("scale down what holds the quota"))
    more_quota = raise_quota(short, queue)
    ending = [holder for holder in supplies.holders.of([queue]) if holder.will_end]
    if first := listed(ending, worst.flavor, worst.resource):
        more_quota = more_quota._replace(
            costs=(say("It may then still wait for {first} to end.", first=first), *more_quota.costs)
        )
    return blocked(summary, *reclaim, more_quota, scale_down, evidence=evidence)


def _by_stuck_work(symptom: Phrase, stuck: Sequence[Holder], shortage: Shortage, namespace: str) -> Finding:
    largest = max(stuck, key=lambda holder: holder.amount(shortage.flavor, shortage.resource))
    assert largest.held_up is not None
    named = listed(stuck, shortage.flavor, shortage.resource) or ""
    summary = say("{symptom}, and that is held by stuck work: {named}.", symptom=symptom, named=named)
    evidence = []
    if largest.admitted.awaits_pods:
        evidence.append(say("Kueue evicts such work when its time to get ready is up, by default after 30 min."))
    actor: Actor = "team" if largest.work.namespace == namespace else "platform"
    text = say("mend what keeps {holder} Pending", holder=largest.ref)
    mend = Proposal(text, actor, commands=(describe_pod(largest.held_up),))
    out = take_out(largest.admitted, actor, say("That stops any pods of it that do run. Tell its owner."))
    return blocked(summary, out, mend, evidence=evidence)


def _by_work_that_cannot_leave(symptom: Phrase, holder: Holder, snapshot: Snapshot) -> Finding:
    pod = holder.held_up
    assert pod is not None and pod.deleted is not None
    words = "{symptom}, which {holder} keeps until its pod {pod} has ended. That has been Terminating for {time}{why}."
    node = snapshot.node(pod.node)
    if node is None or node.down:
        why = say(", on {node}, a node that is not ready", node=pod.node)
        cost = say("Only if the node is surely off: else the pod may still be running.")
        force = kubectl(pod.namespace, "delete", "pod", pod.name, "--force")
        advice = Proposal(say("force that pod's deletion"), "platform", costs=(cost,), commands=(force,))
    else:
        why = say(", on {node}", node=pod.node)
        text = say("check the kubelet on {node}, and the pod's finalizers", node=pod.node)
        advice = Proposal(text, "platform", commands=(describe_pod(pod),))
    summary = say(words, symptom=symptom, holder=holder.ref, pod=ref(pod), time=Since(pod.deleted), why=why)
    return blocked(summary, advice)


def by_own_old_pods(
    short: Shortfalls, workload: KueueWorkload, queue: ClusterQueue, supplies: Supplies
) -> Finding | None:
    """For a rollout whose old pods have the quota, or the room in a topology, that its new ones wait for."""
    replicas = _Replicas.of(workload, queue, supplies)
    if replicas is None or not replicas.old:
        return None
    old_pods = {owning_pod(holder.admitted, supplies.snapshot) for holder in replicas.old}
    has_room = all(old_pods.intersection(lack.pods) for lack in short.room)
    has_quota = all(any(old.amount(each.flavor, each.resource) for old in replicas.old) for each in short.quota)
    if not has_room or not has_quota:
        return None
    limits = replicas.controller.strategy.deployment_limits(replicas.controller.desired)
    summary = say(
        "{symptom}, which its own {old} until a new one is ready. So the rollout will never go on.",
        symptom=waits.waits_for(short.quota, queue, short.room),
        old=Count(len(replicas.old), "old pod keeps", "old pods keep"),
    )
    ways = [way for lack in short.room[:1] for way in no_room.ways_to_room(lack, supplies.nodes)]
    ways = with_quota(ways, replicas.for_all(short.quota, extra=0 if limits.max_unavailable else 1), queue)
    return blocked(
        summary, *replicas.old_pods_first(short.quota, limits.max_unavailable), *ways, evidence=[limits.rule]
    )


class _Replicas(NamedTuple):
    """A Deployment, of which each pod waits by itself."""

    controller: Controller
    own: Sequence[Holder]
    old: Sequence[Holder]

    @classmethod
    def of(cls, waiter: KueueWorkload, queue: ClusterQueue, supplies: Supplies) -> "_Replicas | None":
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


def with_quota(ways: Sequence[Proposal], short: Sequence[Shortage], queue: ClusterQueue) -> list[Proposal]:
    """Each way to room, together with the quota that is short too."""
    if not short:
        return list(ways)
    more_quota = raise_quota(short, queue)
    return [one_and_then(way, more_quota._replace(costs=())) for way in ways] or [more_quota]


def raise_quota(short: Sequence[Shortage], queue: ClusterQueue) -> Proposal:
    """By all that is short, in every resource."""
    figures, operations = [], []
    for flavor, resource, asked, room in short:
        unit = {CPU: 1000, MEMORY: GI}.get(resource, 1)
        wanted = spell(resource, ceil((room.nominal + asked - room.free) / unit) * unit)
        figures.append(
            say("{resource} in {flavor} to {wanted}", resource=Code(resource), flavor=Code(flavor), wanted=wanted)
        )
        operations += [{"op": "replace", "path": path, "value": wanted} for path in _paths(queue, flavor, resource)]
    patch = on_object("patch", kinds.CLUSTER_QUEUE, queue, "--type=json", "-p", json.encode(operations).decode())
    return Proposal(
        say("raise the queue's {figures}", figures=listing(figures, len(figures))),
        "platform",
        costs=(say("Quota adds no nodes: they must be there, or come."),),
        commands=(patch,) if len(operations) == len(short) else (),
        target=queue,
    )


def _paths(queue: ClusterQueue, flavor: str, resource: str) -> Iterator[str]:
    for group_at, group in enumerate(queue.spec.resource_groups):
        for flavor_at, quotas in enumerate(group.flavors):
            for at, quota in enumerate(quotas.resources):
                if (quotas.name, quota.name) == (flavor, resource):
                    yield f"/spec/resourceGroups/{group_at}/flavors/{flavor_at}/resources/{at}/nominalQuota"

"""Words a Workload whose quota is held by work that will not end: a server, its own old pods, or what is stuck."""

from collections.abc import Iterator, Sequence
from math import ceil

from msgspec import json

from bot.model import kinds
from bot.model.controllers import Controller
from bot.model.findings import Finding
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.proposals import Actor, Proposal, describe_pod, kubectl
from bot.model.quantity import CPU, GI, MEMORY, spell
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Count, Phrase, listing, say
from bot.queues.kueue import waits
from bot.queues.kueue.flavors import Shortage, Supplies
from bot.queues.kueue.holders import Holder, listed, owning_pod, work_of
from bot.queues.words import blocked, on_object, take_out


def for_good(short: Sequence[Shortage], workload: KueueWorkload, queue: ClusterQueue, supplies: Supplies) -> Finding:
    snapshot, worst = supplies.snapshot, short[0]
    borrowers = waits.borrowers(queue, worst, supplies.quotas)
    everyone = supplies.holders.lasting([queue, *(borrowers or supplies.quotas.fellows(queue))], workload, queue)
    holders = [holder for holder in everyone if holder.amount(worst.flavor, worst.resource)]
    symptom = waits.waits_for(short, queue)
    named = listed(holders, worst.flavor, worst.resource) or ""

    stuck = [holder for holder in holders if holder.is_stuck]
    freed = sum(holder.amount(worst.flavor, worst.resource) for holder in stuck)
    if stuck and worst.asked <= worst.room.free + freed:
        return _by_stuck_work(symptom, stuck, worst, workload.namespace)

    work = work_of(workload, snapshot)
    controller = snapshot.controller(*work)
    if controller and controller.behavior.uses_replica_sets and owning_pod(workload, snapshot):
        replicas = _Replicas(controller, workload, [each for each in holders if each.work == work], snapshot)
        if replicas.old:
            return replicas.behind_own_old_pods(symptom, short, queue)
        short = replicas.for_all(short)

    summary = say("{symptom}, which will not come free: it is held by {named}.", symptom=symptom, named=named)
    evidence = [say("Such work runs until someone stops it, and gives no quota back before.")]
    is_lent = all(each.room.used + each.asked <= each.room.nominal for each in short)
    reclaim = waits.reclaim(queue) if is_lent else ()
    scale_down = Proposal(say("scale down what holds the quota"))
    return blocked(summary, *reclaim, raise_quota(short, queue), scale_down, evidence=evidence)


def _by_stuck_work(symptom: Phrase, stuck: Sequence[Holder], shortage: Shortage, namespace: str) -> Finding:
    largest = max(stuck, key=lambda holder: holder.amount(shortage.flavor, shortage.resource))
    assert largest.pending_pod is not None
    named = listed(stuck, shortage.flavor, shortage.resource) or ""
    summary = say("{symptom}, and that is held by stuck work: {named}.", symptom=symptom, named=named)
    evidence = []
    if largest.admitted.awaits_pods:
        evidence.append(say("Kueue evicts such work when its time to get ready is up, by default after 30 min."))
    actor: Actor = "team" if largest.work.namespace == namespace else "platform"
    text = say("mend what keeps {holder} Pending", holder=largest.ref)
    mend = Proposal(text, actor, commands=(describe_pod(largest.pending_pod),))
    out = take_out(largest.admitted, actor, say("That stops any pods of it that do run. Tell its owner."))
    return blocked(summary, out, mend, evidence=evidence)


class _Replicas:
    """A Deployment, of which each pod waits by itself."""

    def __init__(
        self, controller: Controller, waiter: KueueWorkload, own: Sequence[Holder], snapshot: Snapshot
    ) -> None:
        self._controller = controller
        self._own = own
        pods = [(holder, owning_pod(holder.admitted, snapshot)) for holder in own]
        new = owning_pod(waiter, snapshot)
        self.old = [holder for holder, pod in pods if pod and new and pod.shape.owner != new.shape.owner]

    def for_all(self, short: Sequence[Shortage], extra: int = 0) -> list[Shortage]:
        """What it needs besides what it holds, for every replica and `extra` more."""
        count = self._controller.desired + extra
        for_all = []
        for shortage in short:
            has = sum(holder.amount(shortage.flavor, shortage.resource) for holder in self._own)
            for_all.append(shortage._replace(asked=max(shortage.asked, shortage.asked * count - has)))
        return for_all

    def behind_own_old_pods(self, symptom: Phrase, short: Sequence[Shortage], queue: ClusterQueue) -> Finding:
        limits = self._controller.strategy.deployment_limits(self._controller.desired)
        words = "{symptom}, which its own {old} until a new one is ready. So the rollout will never go on."
        summary = say(words, symptom=symptom, old=Count(len(self.old), "old pod keeps", "old pods keep"))
        more_quota = raise_quota(self.for_all(short, extra=0 if limits.max_unavailable else 1), queue)
        return blocked(
            summary, *self._old_pods_first(short, limits.max_unavailable), more_quota, evidence=[limits.rule]
        )

    def _old_pods_first(self, short: Sequence[Shortage], unavailable: int) -> Iterator[Proposal]:
        """Only if all the new pods would have quota in the end."""
        controller, to_go = self._controller, 1
        for shortage in short:
            held = [holder.amount(shortage.flavor, shortage.resource) for holder in self._own]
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

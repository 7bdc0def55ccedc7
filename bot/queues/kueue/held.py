"""Words a Workload whose quota is held by work that will not end: a server, or what is stuck."""

from collections.abc import Sequence

from bot.model import kinds
from bot.model.findings import Finding
from bot.model.kueue import ClusterQueue, KueueWorkload
from bot.model.pods import ref
from bot.model.proposals import Actor, Proposal, describe_pod, kubectl
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase, Since, say
from bot.queues.kueue import no_room, waits
from bot.queues.kueue.flavors import Shortage, Shortfalls, Supplies
from bot.queues.kueue.holders import Holder, listed
from bot.queues.kueue.more_quota import with_quota
from bot.queues.kueue.own_pods import QueuedReplicas, old_groups_first
from bot.queues.words import blocked, take_out


def for_good(shortfalls: Shortfalls, workload: KueueWorkload, queue: ClusterQueue, supplies: Supplies) -> Finding:
    short, worst = shortfalls.quota, shortfalls.quota[0]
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

    if replicas := QueuedReplicas.of(workload, queue, supplies):
        short = replicas.for_all(short)

    summary = say("{symptom}, which will not come free: it is held by {named}.", symptom=symptom, named=named)
    evidence = [say("Such work runs until someone stops it, and gives no quota back before.")]
    is_lent = all(each.room.used + each.asked <= each.room.nominal for each in short)
    reclaim = waits.reclaim(queue) if is_lent else ()
    scale_down = Proposal(say("scale down what holds the quota"))
    evidence += [no_room.summary(lack, supplies.nodes.state) for lack in shortfalls.room]
    ways = with_quota([no_room.way_beside_others(lack, supplies.nodes) for lack in shortfalls.room[:1]], short, queue)
    ending = [holder for holder in supplies.holders.of([queue]) if holder.will_end]
    if first := listed(ending, worst.flavor, worst.resource):
        ways = [way.with_cost(say("It may then still wait for {first} to end.", first=first)) for way in ways]
    return blocked(
        summary, *old_groups_first(workload, holders, supplies.snapshot), *reclaim, *ways, scale_down, evidence=evidence
    )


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
    return blocked(summary, *([] if largest.serves else [out]), mend, evidence=evidence)  # a server queues another


def _by_work_that_cannot_leave(symptom: Phrase, holder: Holder, snapshot: Snapshot) -> Finding:
    pod = holder.held_up
    assert pod is not None and pod.deleted is not None
    words = "{symptom}, which {holder} keeps until its pod {pod} has ended. That has been Terminating for {time}{why}."
    node = snapshot.node(pod.node)
    if node.down if node else snapshot.lacks(kinds.NODE, pod.node):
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

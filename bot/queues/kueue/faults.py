"""A Workload's way to its quota is broken: it is deactivated, or a queue is missing, stopped or closed to it."""

from msgspec import json

from bot.model import kinds
from bot.model.controllers import Job, qualified_kind
from bot.model.findings import Finding
from bot.model.kueue import GROUP, QUEUE_LABEL, ClusterQueue, KueueWorkload, LocalQueue
from bot.model.pods import Needs, Shape
from bot.model.proposals import Actor, Proposal, kubectl
from bot.model.redaction import quote
from bot.model.selectors import selects
from bot.model.slips import elsewhere, meant_by, meant_object
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, joined, listing, say
from bot.queues.words import blocked, by_patch, on_object, one_and_then, whole_queue_blocked
from bot.signals.refusal import RefusalReason
from bot.simulation.admission import admit
from bot.simulation.refusals import refusals_of

_CHECKED_BY_KUEUE = (RefusalReason.LIMIT_RANGE, RefusalReason.INVALID)
_SOMEONE_STOPPED_IT = say("Ask first: someone stopped it for a reason.")


def deactivated(workload: KueueWorkload, hold: Finding | None) -> Finding:
    """`hold` is what would keep it from running if it were activated."""
    message = workload.eviction.message if workload.eviction else workload.message
    _, _, why = message.partition(" due to ")
    actor: Actor = "platform" if "AdmissionCheck" in why else "team"
    activate = by_patch(say("activate the Workload"), actor, kinds.KUEUE_WORKLOAD, workload, {"active": True})
    mend = Proposal(say("mend that first"))
    summary = say("Kueue has taken it out of the queue, due to {why}.", why=quote(why))
    if not why:
        summary = say("Someone has deactivated its Kueue Workload, so it is in no queue.")
        activate = activate.with_cost(_SOMEONE_STOPPED_IT)
    elif workload.has_timed_out:
        summary = say("Kueue has given up on it, since again and again its pods did not all get ready in time.")
        events = kubectl(workload.namespace, "get", "events", "--field-selector", "type=Warning")
        mend = Proposal(say("find what kept its pods from starting, and mend it"), commands=(events,))
    elif "execution time" in why:
        mend = Proposal(say("raise its label {label}", label=Code(f"{GROUP}/max-exec-time-seconds")))
    if hold is None:
        return blocked(summary, one_and_then(mend, activate) if why else activate)
    summary = say("{deactivated} {hold}", deactivated=summary, hold=hold.summary)
    return blocked(summary, *(one_and_then(way, activate) for way in hold.proposals), evidence=hold.evidence)


def outside_limits(workload: KueueWorkload, snapshot: Snapshot) -> Finding | None:
    """Kueue checks requests and limits as the API server would, but names no figure."""
    for pod_set in workload.spec.pod_sets:
        spec, annotations = admit(pod_set.spec, workload.namespace, snapshot)
        refusals = refusals_of(Shape(workload.namespace, {}, Needs.of(spec), annotations=annotations), snapshot)
        if whys := [each.why for each in refusals if each.why and each.reason in _CHECKED_BY_KUEUE]:
            summary = say(
                "Kueue will not admit it, since its pods would be refused: {why}.", why=joined(whys[:2], "; ")
            )
            return blocked(summary, Proposal(say("submit it again with requests and limits that keep to that")))
    return None


def no_local_queue(workload: KueueWorkload, snapshot: Snapshot) -> Finding:
    name = workload.spec.queue_name
    queues = snapshot.list(kinds.LOCAL_QUEUE, workload.namespace)
    existing = sorted(queue.name for queue in queues)
    symptom = say("It names no LocalQueue, so Kueue will never admit it.")
    if name:
        symptom = say("It waits for the LocalQueue {name}, which does not exist.", name=Code(name))
    evidence = elsewhere(name, kinds.LOCAL_QUEUE, snapshot)
    if not existing:
        summary = say("{symptom} Its namespace has none at all.", symptom=symptom)
        create = Proposal(say("create a LocalQueue in {where}", where=workload.namespace), "platform")
        return blocked(summary, create, evidence=evidence)
    leading_there = [queue.name for queue in queues if queue.spec.cluster_queue == name]  # it names the ClusterQueue
    likely = leading_there or existing
    meant = meant_by(name, existing) or (likely[0] if len(likely) == 1 else None)
    names = listing(map(Code, [meant] if meant else existing))
    summary = say("{symptom} Its namespace has {names}.", symptom=symptom, names=names)
    if meant is None:
        choose = Proposal(say("set its label {label} to one of those", label=Code(QUEUE_LABEL)))
        return blocked(summary, choose, evidence=evidence)
    owner = workload.metadata.owner
    job_name = owner.name if owner and qualified_kind(owner) == Job.behavior.kind else ""
    return blocked(summary, relabel(workload.namespace, job_name, QUEUE_LABEL, meant, snapshot), evidence=evidence)


def relabel(namespace: str, job_name: str, label: str, value: str, snapshot: Snapshot) -> Proposal:
    """A suspended Job's label can be changed in place. That of a pod cannot, so it is changed where pods are made."""
    text = say("set its label {label} to {value}", label=Code(label), value=Code(value))
    if not job_name:
        return Proposal(text)
    command = kubectl(namespace, "label", "--overwrite", f"job/{job_name}", f"{label}={value}")
    job = snapshot.get(kinds.JOB, job_name, namespace)
    advice = Proposal(text, commands=(command,), target=job)
    if job and job.metadata.owner:
        words = "Change it in the {kind} too, or the next run will wait again."
        return advice.with_cost(say(words, kind=job.metadata.owner.kind))
    return advice


def of_local_queue(local: LocalQueue, snapshot: Snapshot) -> Finding | None:
    name, target = Code(local.name), local.spec.cluster_queue
    if local.spec.stop_policy != "None":
        words = "Its LocalQueue {name} is stopped ({policy}), so it admits nothing."
        summary = say(words, name=name, policy=Code(f"stopPolicy: {local.spec.stop_policy}"))
        advice = by_patch(say("start the queue again"), "platform", kinds.LOCAL_QUEUE, local, {"stopPolicy": "None"})
        return blocked(summary, advice.with_cost(_SOMEONE_STOPPED_IT))
    if snapshot.lacks(kinds.CLUSTER_QUEUE, target):
        words = "Its LocalQueue {name} leads to the ClusterQueue {target}, which does not exist."
        text = say("create that ClusterQueue, or create the LocalQueue again for another")
        if near := meant_object(target, kinds.CLUSTER_QUEUE, snapshot):
            text = say("create the LocalQueue again for {near}, if that is what was meant", near=Code(near))
        return blocked(say(words, name=name, target=Code(target)), Proposal(text, "platform"))
    return None


def of_cluster_queue(queue: ClusterQueue, snapshot: Snapshot) -> Finding | None:
    title = say("the ClusterQueue {name}", name=Code(queue.name))
    if queue.spec.stop_policy != "None":
        policy = Code(f"stopPolicy: {queue.spec.stop_policy}")
        headline = say("{queue} is stopped ({policy}), and admits nothing", queue=title, policy=policy)
        advice = by_patch(say("start the queue again"), "platform", kinds.CLUSTER_QUEUE, queue, {"stopPolicy": "None"})
        return whole_queue_blocked(queue.name, headline, advice.with_cost(_SOMEONE_STOPPED_IT))
    why = queue.status.why_inactive
    if why is None:
        return None
    if missing := [name for name in queue.flavor_names if snapshot.lacks(kinds.RESOURCE_FLAVOR, name)]:
        return _missing_flavors(queue, title, missing, snapshot)
    headline = say(
        "{queue} admits nothing: {why}", queue=title, why=quote(why.rpartition("workloads: ")[2].rstrip("."))
    )
    look = on_object("describe", kinds.CLUSTER_QUEUE, queue)
    return whole_queue_blocked(
        queue.name, headline, Proposal(say("mend what that names"), "platform", commands=(look,))
    )


def _missing_flavors(queue: ClusterQueue, title: Phrase, missing: list[str], snapshot: Snapshot) -> Finding:
    names = listing(map(Code, missing))
    words = "{queue} admits nothing, because it lists the ResourceFlavor {names}, which does not exist"
    text = say("create {names}, or take it out of the queue", names=names)
    corrections = _correct_flavors(queue, missing, snapshot)
    return whole_queue_blocked(
        queue.name, say(words, queue=title, names=names), *corrections, Proposal(text, "platform")
    )


def _correct_flavors(queue: ClusterQueue, missing: list[str], snapshot: Snapshot) -> list[Proposal]:
    """A queue may list a flavor only once."""
    paths = {}
    for group_at, group in enumerate(queue.spec.resource_groups):
        for at, flavor in enumerate(group.flavors):
            paths[flavor.name] = f"/spec/resourceGroups/{group_at}/flavors/{at}/name"
    meant = {near: name for name in missing if (near := meant_object(name, kinds.RESOURCE_FLAVOR, snapshot))}
    if len(meant) < len(missing) or meant.keys() & paths.keys():
        return []
    operations = [{"op": "replace", "path": paths[name], "value": near} for near, name in meant.items()]
    patch = on_object("patch", kinds.CLUSTER_QUEUE, queue, "--type=json", "-p", json.encode(operations).decode())
    text = say("list {near}, if that was meant", near=listing(map(Code, meant)))
    return [Proposal(text, "platform", commands=(patch,), target=queue)]


def namespace_refused(namespace: str, queue: ClusterQueue, snapshot: Snapshot) -> Finding | None:
    name, selector = Code(queue.name), queue.spec.namespace_selector
    if selector is None:
        words = "the ClusterQueue {name} has no {field}, which in Kueue admits no namespace"
        headline = say(words, name=name, field=Code("namespaceSelector"))
        text = say("give it one; an empty one admits all")
        advice = by_patch(text, "platform", kinds.CLUSTER_QUEUE, queue, {"namespaceSelector": {}})
        cost = say("Any namespace that has a LocalQueue for it may then use its quota.")
        return whole_queue_blocked(queue.name, headline, advice.with_cost(cost))
    labels = snapshot.namespace_labels(namespace)
    if snapshot.get(kinds.NAMESPACE, namespace) is None or selects(selector.requirements, labels):
        return None
    # Only the keys are shown, since the values may name other teams.
    unmet = tuple(each for each in selector.requirements if not each.accepts(labels.get(each.key)))
    words = "The {field} of the ClusterQueue {name} does not select {namespace}, by the label {keys}."
    keys = listing(Code(each.key) for each in unmet)
    summary = say(words, field=Code("namespaceSelector"), name=name, namespace=namespace, keys=keys)
    look = on_object("get", kinds.CLUSTER_QUEUE, queue, "-o", "jsonpath={.spec.namespaceSelector}")
    text = say("label the namespace to suit it, or use a queue that is meant for it")
    return blocked(summary, Proposal(text, "platform", commands=(look,)))

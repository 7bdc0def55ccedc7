"""Compares a stuck pod with its workload's template, which may have moved on, or been overruled at admission."""

from msgspec.structs import replace

from bot.model.findings import Advice, Command, Finding, Fix
from bot.model.pods import Pod
from bot.model.spec import Container, PodSpec
from bot.model.text import say
from bot.scheduling.changes import with_spec
from bot.scheduling.filters.node_resources.requests import asked_by
from bot.scheduling.pending_pods import PendingPods
from bot.scheduling.replay import Replay
from bot.simulation.admission import admit


def pod_from_template(pending: PendingPods) -> Pod | None:
    """The pod as the template would make it now, with its own claims, and with what was injected into it."""
    if pending.template is None or pending.pod.tied_to_node:
        return None
    old, new = pending.pod.spec, admit(pending.template.spec, pending.pod.namespace, pending.snapshot)[0]

    def injected(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(filter(pending.is_injected, containers))

    spec = replace(
        new,
        containers=new.containers + injected(old.containers),
        init_containers=new.init_containers + injected(old.init_containers),
        volumes=old.volumes if pending.workload.kind == "StatefulSet" else new.placing_volumes,
        priority=old.priority,
        overhead=old.overhead,
    )
    return with_spec(pending.pod, spec)


def is_outdated(pending: PendingPods) -> bool:
    """Whether the pod was made from an earlier template than the workload has now."""
    controller, maker, pod = pending.controller, pending.owner, pending.pod
    if controller is None or maker is None or pending.from_manifest:
        return False
    if controller.kind == "CronJob":
        return bool(maker.template and controller.template and maker.template.spec != controller.template.spec)
    if controller.kind == "Deployment":
        own, newest = maker.metadata.annotations.revision, controller.metadata.annotations.revision
    else:
        own, newest = pod.labels.get("controller-revision-hash", ""), controller.status.update_revision
    return bool(own and newest and own != newest)


def for_outdated(pending: PendingPods, finding: Finding) -> Finding:
    """Where the template has been mended already, all that is left is to be rid of the pod."""
    new = pod_from_template(pending) if is_outdated(pending) else None
    if new is None or not Replay(new, pending.index).fits:
        return finding
    words = "{workload} has changed since this pod was made, and its present template, as written, would fit."
    news = say(words, workload=pending.workload.label)
    return replace(finding, evidence=(news, *finding.evidence), fixes=(Fix(_renewal(pending)),))


def _renewal(pending: PendingPods) -> Advice:
    pod, kind = pending.pod, pending.workload.kind
    if kind == "Deployment":  # its old ReplicaSet would only make the same pod again
        return Advice(say("see that the newer pods become ready; the rollout then removes this one"))
    strategy = pending.controller.spec.update_strategy if pending.controller else None
    partition = strategy.rolling_update.partition if strategy else 0
    if (ordinal := pod.name.rpartition("-")[2]).isdecimal() and int(ordinal) < partition:
        return Advice(say("lower the update's partition to {ordinal}, then delete the stuck pod", ordinal=ordinal))
    job = pod.shape.owner if kind == "CronJob" else None
    what, name = ("job", job.name) if job else ("pod", pod.name)
    return Advice(
        say("delete the stuck {what}, so that the next is made from the present template", what=what),
        commands=(Command(("kubectl", "-n", pod.namespace, "delete", what, name), pod.namespace),),
    )


def set_at_admission(pending: PendingPods, after: PodSpec) -> bool:
    """Whether an edit changes something that the pod did not get from its template, and so cannot be made there."""
    if pending.template is None:
        return False
    written, before = pending.template.spec, pending.pod.spec
    stated = {each.name: each for each in written.containers + written.init_containers}
    pairs = zip(before.containers + before.init_containers, after.containers + after.init_containers, strict=True)
    return (
        any(
            asked_by(stated[old.name], resource) != asked_by(old, resource) != asked_by(new, resource)
            for old, new in pairs
            if old.name in stated
            for resource in stated[old.name].resources.requests
        )
        or any(
            value not in (after.node_selector.get(key), written.node_selector.get(key))
            for key, value in before.node_selector.items()
        )
        or (before.affinity != after.affinity and written.affinity is None)
        or (
            before.topology_spread_constraints != after.topology_spread_constraints
            and not written.topology_spread_constraints
        )
    )

"""Follows a pod's trouble to another workload that it waits for. A link needs an owner, or a name in a command.

Names that are merely alike are no link. Environment values are not read, so a name given in one is not seen.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bot.components.health import of_pods
from bot.diagnosis.traces.trace import Trace
from bot.model import kinds
from bot.model.controllers import Job
from bot.model.memo import once_per_snapshot
from bot.model.mentions import checksum
from bot.model.pods import Pod, ref
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.templates import ConfigSource
from bot.model.text import Code, Phrase, Ref, listing, say
from bot.model.workloads import Workload, workload_of
from bot.scheduling.pending_pods import PendingPods
from bot.signals.kubelet import startup_failure


class Awaited(NamedTuple):
    sentence: Phrase
    proposals: tuple[Proposal, ...] = ()


def awaited_by(pending: PendingPods, container: str) -> Awaited | None:
    """What the container's command names: a pod that is in trouble itself, or else a host."""
    pod, snapshot = pending.pod, pending.snapshot
    own = set(pending.workload_pods)
    for other in _named_by(pod, container, snapshot):
        if other not in own:
            return _circle(other, own, snapshot) or _sick(other)
    hosts = pod.while_pending.awaited.get(container, ())
    for host in hosts:
        if stopped := _scaled_to_zero(*_service(host, pod.namespace), snapshot):
            words = "Going by its command, it may be waiting for {other}, which is scaled to zero."
            return Awaited(say(words, other=stopped), (Proposal(say("scale {other} up again", other=stopped)),))
    return Awaited(say("Its command tries to reach {hosts}.", hosts=listing(map(Code, hosts)))) if hosts else None


def _service(host: str, namespace: str) -> tuple[str, str]:
    """The namespace and the name that a host would have in the cluster."""
    name, *rest = host.partition(".svc")[0].split(".")
    return (rest[-1] if rest else namespace), name


def _named_by(pod: Pod, container: str, snapshot: Snapshot) -> Iterator[Pod]:
    here = _in_trouble(snapshot, pod.namespace)
    yield from (here[name] for name in sorted(pod.while_pending.mentions.get(container, ())) if name in here)
    for host in pod.while_pending.awaited.get(container, ()):
        namespace, name = _service(host, pod.namespace)
        if other := _in_trouble(snapshot, namespace).get(checksum(name)):
            yield other


@once_per_snapshot
def _in_trouble(snapshot: Snapshot, namespace: str) -> dict[int, Pod]:
    """Pods that are Pending or not ready, by the checksum of their name, and of their workload's if none is ready."""
    found: dict[int, Pod] = {}
    for pod in (*snapshot.pending.get(namespace, ()), *snapshot.faulty.get(namespace, ())):
        if pod.deleted or pod.has_ended:
            continue
        found[checksum(pod.name)] = pod
        workload = workload_of(snapshot, pod.shape)
        controller = snapshot.controller(*workload) if workload else None
        if workload and not (controller and controller.ready):
            found.setdefault(checksum(workload.name), pod)
    return found


def _sick(other: Pod) -> Awaited:
    words = "Going by its command, it may be waiting for {pod}, which {fault}."
    health = of_pods([other])
    if other.pending or health.remedy is None:
        fault = health.fault if other.node else None
        step = Proposal(say("unstick {pod} first", pod=ref(other)))
        return Awaited(say(words, pod=ref(other), fault=fault or "has no node"), (step,))
    text = say("mend {pod} first: {how}", pod=ref(other), how=health.remedy.text)
    step = Proposal(text, commands=health.remedy.commands)
    return Awaited(say(words, pod=ref(other), fault=health.fault or "is not ready"), (step,))


def _circle(other: Pod, own: set[Pod], snapshot: Snapshot) -> Awaited | None:
    for status in other.status.init_container_statuses if other.status else ():
        has_begun = status.restart_count or (status.state and status.state.running)
        if has_begun and not own.isdisjoint(_named_by(other, status.name, snapshot)):
            sentence = say("Going by their commands, it and {pod} wait for each other.", pod=ref(other))
            return Awaited(sentence, (Proposal(say("remove one of the two waits, so that one of them starts first")),))
    return None


def _scaled_to_zero(namespace: str, name: str, snapshot: Snapshot) -> Ref | None:
    for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
        controller = snapshot.controller(namespace, kind.name, name)
        if controller and not controller.desired:
            return Ref(kind.name, namespace, name)
    return None


def maker_of(symptom: Phrase, pending: PendingPods, source: ConfigSource) -> Trace | None:
    """For a Secret or ConfigMap that is missing. `symptom` says so."""
    own, snapshot = set(pending.workload_pods), pending.snapshot
    for pod in dict.fromkeys(_in_trouble(snapshot, pending.pod.namespace).values()):
        if pod in own or pod.shape.owner is None:
            continue
        if pod.shape.owner_behavior is Job.behavior and _may_make(pod, source, snapshot):
            maker, link = Ref(pod.shape.owner.kind, pod.namespace, pod.shape.owner.name), "whose command names it"
        elif not pod.pending and (sibling := _of_same_owner(pod, pending)):
            maker, link = Ref(sibling.kind, pod.namespace, sibling.name), "which has the same owner"
        else:
            continue
        health = of_pods([pod])
        words = "{symptom} {maker}, {link}, may be what makes it, and {fault}."
        summary = say(words, symptom=symptom, maker=maker, link=link, fault=health.fault or "has not finished")
        run = Proposal(say("get {maker} to run", maker=maker), commands=health.remedy.commands if health.remedy else ())
        return Trace(summary, (run, Proposal(say("create {source}, or correct its name", source=source.title))))
    return None


def _may_make(pod: Pod, source: ConfigSource, snapshot: Snapshot) -> bool:
    """Not if it only reads it, or is itself waiting for it."""
    naming = [container.name for container in pod.spec.all_containers if pod.mentions(source.name, container.name)]
    if not any(pod.mentions(verb, container) for container in naming for verb in ("create", "apply", "generate")):
        return False
    return not pod.node or source not in startup_failure(pod, snapshot).missing


def _of_same_owner(pod: Pod, pending: PendingPods) -> Workload | None:
    """The pod's workload, if it crashes, and one custom resource owns both."""
    owner = pending.controller.metadata.owner if pending.controller else None
    if owner is None or not pod.restarts:
        return None
    workload = workload_of(pending.snapshot, pod.shape)
    controller = pending.snapshot.controller(*workload) if workload else None
    return workload if controller and controller.metadata.owner == owner else None

"""Pods that do not exist yet: refused by quota or admission, or held up by a predecessor that will not go."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.controllers import CONTROLLER_KINDS, Controller
from bot.model.events import InvolvedObject
from bot.model.findings import Actor, Advice, Command, Finding, Fix
from bot.model.meta import Owner, condition
from bot.model.pods import Pod
from bot.model.redaction import quote
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Fact, Phrase, listing, say
from bot.model.workloads import Workload, top_owner
from bot.scheduling.blocker import ref
from bot.scheduling.filters.taint_toleration import outage
from bot.scheduling.index import NodeIndex


class Uncreated(NamedTuple):
    workload: Workload
    size: int
    since: datetime | None  # may lie ahead, while a terminating pod is within its grace period
    finding: Finding


def find_uncreated(snapshot: Snapshot, index: Callable[[], NodeIndex]) -> Iterator[Uncreated]:
    told: set[Workload] = set()
    refused = {subject for subject in snapshot.events if subject[0] != "Pod"}
    # A Deployment only repeats its ReplicaSet's failure.
    kinds = (kind for kind in CONTROLLER_KINDS if kind != "Deployment" or not snapshot.knows("ReplicaSet"))
    for controller in snapshot.controllers(*kinds):
        meta = controller.metadata
        suspect = controller.status.conditions or (controller.kind, meta.namespace, meta.name) in refused
        missing = controller.desired - controller.created if suspect else 0
        refusal = _refusal(controller, snapshot) if missing > 0 or controller.kind == "Deployment" else None
        if refusal and not meta.deletion_timestamp:
            workload = top_owner(snapshot, meta.namespace, Owner(controller.kind, meta.name))
            if workload not in told:
                told.add(workload)
                yield Uncreated(workload, max(1, missing), refusal[1], diagnose_refusal(refusal[0]))
        elif controller.kind == "StatefulSet" and controller.ready < controller.desired:
            yield from _behind_terminating(controller, snapshot, index)
    yield from _from_events_alone(snapshot, sorted(each for each in refused if not snapshot.knows(each[0])), told)


def _from_events_alone(snapshot: Snapshot, subjects: list[InvolvedObject], told: set[Workload]) -> Iterator[Uncreated]:
    """Where a kind of controller is not in view, its last event is all that there is to go by."""
    for kind, namespace, name in subjects:
        last = snapshot.events_of((kind, namespace, name), "")[0]
        workload = top_owner(snapshot, namespace, Owner(kind, name))
        unseen = snapshot.controller(workload.kind, namespace, workload.name) is None
        if unseen and last.reason == "FailedCreate" and workload not in told:
            told.add(workload)
            finding = diagnose_refusal(last.message)
            doubt = say(
                "{kind}s are not in view, so how many pods are missing, if any still are, is not known.", kind=kind
            )
            yield Uncreated(
                workload, 1, last.first, replace(finding, evidence=(doubt, *finding.evidence), uncertain=True)
            )


def _refusal(controller: Controller, snapshot: Snapshot) -> tuple[str, datetime | None] | None:
    failure = condition(controller.status.conditions, "ReplicaFailure")
    if failure and failure.status == "True" and failure.reason == "FailedCreate":
        return failure.message, failure.last_transition_time
    events = snapshot.events_of((controller.kind, controller.namespace, controller.name), controller.metadata.uid)
    failed = next((each for each in events if each.reason == "FailedCreate"), None)
    if failed and failed.last == events[0].last and controller.kind != "Deployment":
        return failed.message, max(each.first if each is failed else each.last for each in events)
    return None


_EXCEEDED = re.compile(r"exceeded quota: ([^\s,]+), requested: (\S+), used: (\S+), limited: (\S+)")
_UNSPECIFIED = re.compile(r"failed quota: ([^\s:]+): must specify (.+)", re.S)
# Words in the message, who refused, what to do, and who does it.
_REFUSERS: tuple[tuple[str, str, str, Actor], ...] = (
    (
        r"failed calling webhook",
        "an admission webhook does not answer",
        "repair the webhook, or its service",
        "platform",
    ),
    (
        r"admission webhook|AdmissionPolicy",
        "an admission policy denies them",
        "change the pod to meet the policy",
        "team",
    ),
    (
        r"PodSecurity|pod security|security context constraint",
        "they break the namespace's pod security rules",
        "change the pod's securityContext as the message says",
        "team",
    ),
    (
        r"service ?account .*not found",
        "their service account does not exist",
        "create the service account, or correct its name",
        "team",
    ),
    (
        r"usage per (?:Container|Pod)|limit to request ratio",
        "they are outside the namespace's LimitRange",
        "bring requests and limits within it",
        "team",
    ),
    (
        r"no PriorityClass|RuntimeClass .*not found",
        "a class that they name does not exist",
        "correct the class's name, or create it",
        "team",
    ),
    (r"is invalid", "their spec is not valid", "correct the field that the message names", "team"),
    (r"forbidden|denied", "the API server forbids them", "", "team"),
)


def diagnose_refusal(message: str) -> Finding:
    evidence = (say("The refusal: {message}", message=quote(message)),)
    if found := _EXCEEDED.search(message):
        asked, used, limit = (dict(pair.partition("=")[::2] for pair in part.split(",")) for part in found.groups()[1:])
        figures = (
            say(
                "{used} of {limit} {name} is used, and a pod needs {asked}",
                name=Code(name),
                asked=amount,
                used=used.get(name, "?"),
                limit=limit.get(name, "?"),
            )
            for name, amount in asked.items()
        )
        summary = say(
            "The quota {quota} has no room for the pods: {figures}.", quota=Code(found[1]), figures=listing(figures)
        )
        lower = Advice(say("ask for less, or scale down something else in the namespace"))
        return Finding(
            Cause.QUOTA,
            summary,
            evidence,
            (Fix(lower), Fix(Advice(say("raise the quota {quota}", quota=Code(found[1])), "platform"))),
        )
    if found := _UNSPECIFIED.search(message):
        summary = say(
            "The quota {quota} admits only pods that state {fields}.", quota=Code(found[1]), fields=quote(found[2])
        )
        return Finding(
            Cause.QUOTA,
            summary,
            evidence,
            (Fix(Advice(say("set them on every container, or give defaults in a LimitRange"))),),
        )
    if re.search(r"(?:exceeded|failed|insufficient|unknown for) quota", message):
        return Finding(Cause.QUOTA, say("A resource quota refuses the pods."), evidence)
    for pattern, why, todo, actor in _REFUSERS:
        if re.search(pattern, message, re.I):
            fixes = (Fix(Advice(Phrase(todo), actor)),) if todo else ()
            return Finding(Cause.ADMISSION, say("The pods cannot be created: {why}.", why=why), evidence, fixes)
    return Finding(
        Cause.UNKNOWN, say("The pods cannot be created, for a reason that this tool does not know."), evidence
    )


def _behind_terminating(
    controller: Controller, snapshot: Snapshot, index: Callable[[], NodeIndex]
) -> Iterator[Uncreated]:
    """A StatefulSet cannot make a pod while the last of that name is there."""
    pods = (
        snapshot.pod(controller.namespace, f"{controller.name}-{i}") for i in range(min(controller.desired, 10_000))
    )
    leaving = [pod for pod in pods if pod and pod.deleted]
    if leaving and not controller.metadata.deletion_timestamp:
        pod = min(leaving, key=lambda each: each.deleted or 0)
        yield Uncreated(
            Workload(controller.namespace, controller.kind, controller.name),
            len(leaving),
            pod.deleted,
            _terminating(pod, index()),
        )


def _terminating(pod: Pod, index: NodeIndex) -> Finding:
    node = index.snapshot.node(pod.node)
    waits: Fact = say("The next pod waits on {pod}, which is stuck Terminating", pod=ref(pod))
    if node and node.down:
        force = Command(("kubectl", "-n", pod.namespace, "delete", "pod", pod.name, "--force"), pod.namespace)
        fixes = (
            Fix(Advice(say("repair {node}, or delete it if it is gone for good", node=pod.node), "platform")),
            Fix(
                Advice(
                    say("force the pod's deletion"),
                    costs=(say("Only if the node is surely off: two copies could corrupt its data."),),
                    commands=(force,),
                )
            ),
        )
        return Finding(
            Cause.NODE_NOT_READY,
            say("{waits} on {node}, a node that is not ready.", waits=waits, node=pod.node),
            fixes=fixes,
            shared=outage(index, index.down),
        )
    if pod.finalizers:
        names = listing(map(Code, pod.finalizers))
        fix = Advice(say("repair the controller that should remove {names}", names=names), "platform")
        return Finding(
            Cause.TERMINATING,
            say("{waits}, held by the finalizer {names}.", waits=waits, names=names),
            fixes=(Fix(fix),),
        )
    fix = Advice(say("check the kubelet on {node}", node=pod.node), "platform")
    return Finding(Cause.TERMINATING, say("{waits} on {node}.", waits=waits, node=pod.node), fixes=(Fix(fix),))

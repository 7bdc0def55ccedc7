"""Whether a program is well, by what its own pods show."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from bot.components.programs import Program, named
from bot.model.nodes import Node
from bot.model.pods import Pod
from bot.model.proposals import Command, OtherTolerates, Proposal, describe_pod, kubectl
from bot.model.snapshot import Snapshot
from bot.model.spec import ContainerStatus, PodSpec
from bot.model.taints import NOT_READY, Taint, Toleration, tolerated
from bot.model.text import Code, Count, Phrase, Ref, say


class Health(NamedTuple):
    """No phrase holds the program's name, so any team may read them."""

    aside: Ref  # the pod or the controller that shows it
    logs: Command
    fault: Phrase | None = None  # it follows a word for the program
    remedy: Proposal | None = None


def health_of(program: Program) -> Health:
    """For a program of which one ready pod, anywhere, is enough."""
    if program.pods:
        return of_pods(program.pods)
    if program.controller and not program.controller.desired and not program.is_daemon:
        scale = kubectl(program.namespace, "scale", f"{program.kind.lower()}/{program.name}", "--replicas=1")
        remedy = Proposal(say("scale its {kind} up again", kind=program.kind), "platform", commands=(scale,))
        return Health(program.aside, _logs(program), say("is scaled to zero"), remedy)
    if program.controller and program.controller.ready:  # its pods are just not in view
        return Health(program.aside, _logs(program))
    return _without_pod(program, say("has no pod"), say("find out why its {kind} makes none", kind=program.kind))


def healthiest(programs: Iterable[Program]) -> Health | None:
    """Of several that could do the job, as an old and a new revision could."""
    return min(map(health_of, programs), key=lambda health: health.fault is not None, default=None)


def scheduler_trouble(snapshot: Snapshot) -> Phrase | None:
    """For a forecast, if the default scheduler's pods are in view and none is well."""
    health = healthiest(named(snapshot, "kube-scheduler"))
    if health is None or health.fault is None:
        return None
    return say("This counts on kube-scheduler, which {fault}: no pod gets a node until it works.", fault=health.fault)


def health_on(program: Program, node: Node) -> Health:
    """For a program that each node needs a pod of."""
    if pods := program.pods_for(node.name):
        health = of_pods(pods)
        if health.fault is None:
            return health
        return health._replace(fault=say("{fault} on {node}", fault=health.fault, node=node.name))

    spec = program.spec
    if taint := _untolerated(spec, node):
        words = "does not run on {node}, since it does not tolerate the node's taint {taint}"
        fault = say(words, node=node.name, taint=Code(str(taint)))
        return Health(program.aside, _logs(program), fault, _add_toleration(program, taint))
    if not spec.selects_node(node.labels):
        fault = say("does not run on {node}, which its node selector or affinity leaves out", node=node.name)
        return _without_pod(program, fault, say("have its DaemonSet select {node}, or label the node", node=node.name))
    fault = say("has no pod on {node}", node=node.name)
    return _without_pod(program, fault, say("find out why its DaemonSet makes none there"))


def of_pods(pods: Sequence[Pod]) -> Health:
    pod = max(pods, key=lambda pod: (pod.ready, pod.restarts, not pod.pending))
    aside = Ref("Pod", pod.namespace, pod.name, is_aside=True)
    logs = kubectl(pod.namespace, "logs", pod.name)
    describe = describe_pod(pod)
    if pod.ready:
        return Health(aside, logs)
    if any(_cannot_pull(container) for container in _containers(pod)):
        return Health(aside, logs, say("cannot pull its image"), _remedy("mend that pull", describe))
    if pod.restarts:
        return _crashing(pod, aside)
    if pod.pending:
        return Health(aside, logs, say("is itself Pending"), _remedy("mend what keeps it Pending", describe))
    return Health(aside, logs, say("is not ready"), _remedy("read its log", logs))


def _crashing(pod: Pod, aside: Ref) -> Health:
    worst = max(_containers(pod), key=lambda container: container.restart_count)
    which = ("-c", worst.name) if len(pod.spec.all_containers) > 1 else ()
    # Of a container that is not running, the latest log is the crash's, and the one before may be gone.
    previous = ("--previous",) if worst.state and worst.state.running else ()
    logs = kubectl(pod.namespace, "logs", pod.name, *which, *previous)
    restarts = Count(pod.restarts, "restart")
    ended = worst.last_state.terminated if worst.last_state else None
    if ended and ended.reason == "OOMKilled":
        fault = say("keeps running out of memory (OOMKilled, {restarts})", restarts=restarts)
        return Health(aside, logs, fault, _remedy("raise its memory limit"))
    fault = say("keeps crashing ({restarts})", restarts=restarts)
    return Health(aside, logs, fault, _remedy("read why it last crashed", logs))


def _remedy(words: str, *commands: Command) -> Proposal:
    return Proposal(say(words), "platform", commands=commands)


def _containers(pod: Pod) -> tuple[ContainerStatus, ...]:
    return pod.status.containers if pod.status else ()


def _cannot_pull(container: ContainerStatus) -> bool:
    waiting = container.state.waiting if container.state else None
    return waiting is not None and "Image" in waiting.reason


def _logs(program: Program) -> Command:
    return kubectl(program.namespace, "logs", f"{program.kind.lower()}/{program.name}")


def _without_pod(program: Program, fault: Phrase, advice: Phrase) -> Health:
    return Health(program.aside, _logs(program), fault, Proposal(advice, "platform"))


def _untolerated(spec: PodSpec, node: Node) -> Taint | None:
    """The DaemonSet controller itself tolerates the taints that mirror a node's state, all but this one."""
    for taint in node.spec.taints:
        is_tolerated_anyway = taint.key.startswith("node.kubernetes.io/") and taint != Taint(NOT_READY)
        if taint.repels and not is_tolerated_anyway and not tolerated(taint, spec.tolerations):
            return taint
    return None


def _add_toleration(program: Program, taint: Taint) -> Proposal:
    text = say("have its DaemonSet tolerate {taint}", taint=Code(str(taint)))
    proposal = Proposal(text, "platform", changes=(OtherTolerates(taint, is_node_agent=True),))
    if program.controller is None:
        return proposal
    tolerations = msgspec.to_builtins((*program.spec.tolerations, Toleration.of(taint)))
    patch = json.dumps({"spec": {"template": {"spec": {"tolerations": tolerations}}}}, separators=(",", ":"))
    command = kubectl(program.namespace, "patch", f"daemonset/{program.name}", "-p", patch)
    return proposal._replace(commands=(command,), target=program.controller)

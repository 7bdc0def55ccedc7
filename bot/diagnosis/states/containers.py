"""Words a container that starts and then fails: by its hook, its probe, its memory limit or its exit code."""

from bot.model.controllers import Controller
from bot.model.findings import ContainerLog
from bot.model.managers import manager_of
from bot.model.pods import Pod
from bot.model.proposals import Command, Proposal, kubectl
from bot.model.quantity import MEMORY, parse
from bot.model.text import Amount, Code, Fact, Phrase, say
from bot.signals.kubelet import StartupFailure

CHECK_PROBE = say("read its log, and check the probe against what it serves")
_EXIT_CODES = {
    0: "it ends with no error, though it is meant to keep running",
    126: "usually, a command is not executable",
    127: "usually, a command was not found",
    132: "the node's processor lacks an instruction that it uses",
    134: "it aborts",
    137: "it is killed",
    139: "a segmentation fault",
    143: "it is told to stop",
}


def title_of(pod: Pod, name: str, *, is_injected: bool = False) -> Phrase:
    """`init container migrate`."""
    container = pod.spec.container(name)
    kind = "container"
    if container and container in pod.spec.init_containers:
        kind = "sidecar" if container.is_sidecar else "init container"
    return say("{kind} {name}", kind=f"injected {kind}" if is_injected else kind, name=Code(name))


def how_it_fails(pod: Pod, failure: StartupFailure, *, is_injected: bool = False) -> Phrase:
    """It follows the container's name. An injected one runs no shell, and has exit codes of its own."""
    if failure.is_of_hook:
        return say("is stopped, since its postStart hook fails")
    if failure.probe:
        words = "is restarted, since {probe}" if failure.crashes else "runs, but {probe}"
        return say(words, probe=probe_fails(failure.probe))
    if failure.is_out_of_memory:
        container = pod.spec.container(failure.container)
        if limit := parse(MEMORY, container.resources.limits.get(MEMORY, 0)) if container else 0:
            return say("runs out of memory (OOMKilled) at its limit of {limit}", limit=Amount(MEMORY, limit))
        return say("has no memory limit, and is killed when its node runs out of memory (OOMKilled)")
    if failure.exit_code is None:
        return say("keeps failing")
    meaning = None if is_injected else _EXIT_CODES.get(failure.exit_code)
    words = "keeps failing with exit code {code}: {meaning}" if meaning else "keeps failing with exit code {code}"
    return say(words, code=str(failure.exit_code), meaning=meaning or "")


def probe_fails(probe: str) -> Phrase:
    which, _, error = probe.partition(": ")
    which = which.lower().removeprefix("a ")
    return say("its {which} fails ({error})" if error else "its {which} fails", which=which, error=error)


def log_of(pod: Pod, name: str) -> ContainerLog:
    """The run that failed. Until the next has begun it is the latest, and the one before may be gone."""
    for status in pod.status.containers if pod.status else ():
        if status.name == name and status.state and status.state.running:
            return ContainerLog(pod.namespace, pod.name, name, is_previous=status.restart_count > 0)
    return ContainerLog(pod.namespace, pod.name, name)


def show_hook(pod: Pod, name: str) -> Command:
    """While a pod's first hook runs, the kubelet does not give its container's log."""
    field = "initContainers" if pod.spec.container(name) in pod.spec.init_containers else "containers"
    path = f'jsonpath={{.spec.{field}[?(@.name=="{name}")].lifecycle.postStart}}'
    return kubectl(pod.namespace, "get", "pod", pod.name, "-o", path)


def what_to_try(
    pod: Pod, failure: StartupFailure, controller: Controller | None, *, is_injected: bool = False
) -> list[Proposal]:
    log = (log_of(pod, failure.container).command,)
    if failure.is_of_hook:
        commands = (show_hook(pod, failure.container), *(() if pod.pending else log))
        return [Proposal(say("mend the hook, or what it waits for"), commands=commands)]
    if failure.probe:
        return [Proposal(CHECK_PROBE, commands=log)]
    read = Proposal(say("read its log"), commands=log)
    if not failure.is_out_of_memory:
        return [read]
    container = pod.spec.container(failure.container)
    figure = "limit" if container and MEMORY in container.resources.limits else "request"
    where: Fact = "in the injector's settings" if is_injected else "in the template"
    if not is_injected and controller and (manager := manager_of(controller)):
        where = say("in {manager}", manager=manager.title)
    text = say("raise its memory {figure} {where}, unless its log shows a leak", figure=figure, where=where)
    return [Proposal(text, commands=log)]

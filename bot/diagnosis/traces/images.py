"""Joins a failed pull to the pod's pull secrets, and to the registries that the cluster's other pods use."""

import re

from bot.diagnosis.traces.trace import Trace
from bot.model.memo import once_per_snapshot
from bot.model.proposals import Proposal
from bot.model.slips import meant_by
from bot.model.snapshot import Snapshot
from bot.model.text import Code, Phrase, listing, say
from bot.scheduling.pending_pods import PendingPods

ACCESS_DENIED = re.compile(r"unauthorized|denied|forbidden|authentication required|no basic auth|\b40[13]\b", re.I)
_NO_PULL_SECRET = re.compile(r"pull secrets \(([^)]+)\)")
_NO_LOGIN_SENT = re.compile(r"no basic auth|anonymous token")
_MAY_NOT_EXIST = re.compile(r"does not exist|may not exist|insufficient_scope")
# Image references, URLs and addresses, in which a tag or a port could pass for a status code.
_NAMES = re.compile(r'(?<=image )"[^"]*"|(?<=reference )"[^"]*"|(?<!\S)\S*[\w][/@]\w[^\s:]*(?::\S+)?|\w[.:-]\d[\w.-]*')


def without_names(message: str) -> str:
    return _NAMES.sub("x", message)


def registry_of(image: str) -> str:
    host, slash, _ = image.partition("/")
    return host if slash and ("." in host or ":" in host or host == "localhost") else "docker.io"


def trace_pull(what: Phrase, pending: PendingPods, image: str, message: str) -> Trace | None:
    words = without_names(message)
    if ACCESS_DENIED.search(words) and "rate limit" not in words:
        return _missing_pull_secret(what, pending) or _refused_login(what, pending, image, message)
    return _unheard_of(what, image, pending.snapshot) if image and "no such host" in words else None


def _missing_pull_secret(what: Phrase, pending: PendingPods) -> Trace | None:
    for event in pending.snapshot.events_of_pod(pending.pod):
        if missing := _NO_PULL_SECRET.search(event.message):
            names = listing(Code(name.strip()) for name in missing[1].split(","))
            summary = say("{what}: its pull secret {names} is not in this namespace.", what=what, names=names)
            advice = Proposal(say("create {names} in this namespace, or correct the name", names=names))
            return Trace(summary, (advice,), is_whole=False)
    return None


def _refused_login(what: Phrase, pending: PendingPods, image: str, message: str) -> Trace | None:
    secrets = pending.pod.while_pending.pull_secrets
    if not secrets:
        return None
    names, registry = listing(map(Code, secrets)), Code(registry_of(image)) if image else "the registry"
    if _NO_LOGIN_SENT.search(message):
        words, step = "{what}: the pull secret {names} gave no login for it.", "put a login for {registry} in {names}"
    elif _MAY_NOT_EXIST.search(message):
        words = "{what}: with the pull secret {names}, the registry refuses access, or has no such repository."
        step = "check the image's name, and that the login in {names} may read it"
    else:
        words = "{what}: the registry refuses access with the pull secret {names}."
        step = "renew the login for {registry} in {names}"
    advice = Proposal(say(step, names=names, registry=registry))
    return Trace(say(words, what=what, names=names), (advice,), is_whole=False)


def _unheard_of(what: Phrase, image: str, snapshot: Snapshot) -> Trace | None:
    """A name that does not resolve, and from which no pod has ever had an image, is more likely wrong than down."""
    registry, in_use = registry_of(image), _registries_in_use(snapshot)
    if not in_use or registry in in_use or registry == "docker.io":
        return None
    words = "{what}: the name {registry} does not resolve, and no pod that runs has an image from there."
    text = say("check the registry's name")
    if meant := meant_by(registry, in_use):
        text = say("write {meant} in place of {registry}", meant=Code(meant), registry=Code(registry))
    dns = Proposal(say("if the name is right, check the node's DNS"), "platform")
    return Trace(say(words, what=what, registry=Code(registry)), (Proposal(text), dns), is_whole=False)


@once_per_snapshot
def _registries_in_use(snapshot: Snapshot) -> set[str]:
    running = {shape.needs for shape, pods in snapshot.members.items() if any(pod.has_run for pod in pods)}
    return {registry_of(container.image) for needs in running for container in needs.spec.all_containers}

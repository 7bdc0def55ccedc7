"""Has the API server admit a pod without storing it. Only a terminal asks, with its user's rights."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from bot.cluster.admission_rules import AdmissionRules, may_be_rule
from bot.cluster.api import FORBIDDEN, LIST_SECONDS, Api
from bot.cluster.connection import ApiStatus, DryRunReply
from bot.cluster.controller_pods import pod_of
from bot.cluster.decode import Decoder
from bot.cluster.manifest import ManifestDecoder
from bot.model import kinds, redaction
from bot.model.errors import ClusterError
from bot.model.pods import Pod
from bot.model.text import Code, say
from bot.signals.refusal import AdmissionError, RefusalReason, admission_error
from bot.simulation.dry_runs import AskServer, DryRunRequest
from bot.simulation.manifests import ServerAnswer

_CREATED, _NAME_IS_TAKEN = 201, 409
_REFUSALS = (400, FORBIDDEN, 422)
# Admission answers with 403 too, but only authorization names the user.
_NO_RIGHT = re.compile(r'pods is forbidden: User ".*" cannot create resource "pods"')
_DENIED = re.compile(r"""admission webhook "([^"]+)" denied the request|AdmissionPolicy '([^']+)' .*denied request""")
_NO_ANSWER = re.compile(r"does not support dry run|status unknown for quota")
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_SHORTEST_HIDDEN = 4  # hiding every 1 or "on" would garble the message


def server_to_ask(api: Api, manifest: ManifestDecoder) -> AskServer:
    """Its answer is set aside where the manifest would first change a rule that may decide it."""
    if not manifest.other_kinds:
        return partial(_ask, api, manifest)
    rules = AdmissionRules(api)
    changed = [rule for brought in manifest.other_kinds for rule in rules.changed_by(brought)]
    rules_may_change = rules.are_hidden and any(map(may_be_rule, manifest.other_kinds))

    def ask(request: DryRunRequest) -> ServerAnswer:
        answer = _ask(api, manifest, request)
        for rule in changed:
            if answer.refusal is None or rule.may_end(answer.refusal):
                words = "the manifest changes the {kind} {name}, which admission goes by; apply that first"
                return ServerAnswer(why_unknown=say(words, kind=rule.kind, name=Code(rule.name)))
        return answer._replace(rules_may_change=rules_may_change)

    return ask


def _ask(api: Api, manifest: ManifestDecoder, request: DryRunRequest) -> ServerAnswer:
    """Raises ClusterError without the right to create pods."""
    written = manifest.in_full(request.maker)
    if written is None:
        return ServerAnswer(why_unknown=say("its template is not in the manifest"))
    pod = pod_of(written, request)
    namespace = request.desired.workload.namespace
    path = kinds.POD.path("v1", quote(namespace, safe=""))
    reply = api.connection.post_dry_run(path, pod, LIST_SECONDS)
    if reply.status == _NAME_IS_TAKEN and (name := pod["metadata"].pop("name", "")):
        pod["metadata"]["generateName"] = f"{name}-"
        reply = api.connection.post_dry_run(path, pod, LIST_SECONDS)

    private = sorted(set(_environment_values(pod)), key=len, reverse=True)
    warnings = [_without(private, re.sub(r"\\(.)", r"\1", each)) for each in _WARNING.findall(reply.warnings)]
    answer = _answer(reply, namespace, private)
    if answer.pod:  # it stands for every replica, so labels such as its index must go
        for key in pod["metadata"].get("labels", {}).keys() - request.desired.pods[0].labels.keys():
            answer.pod.shape.labels.pop(key, None)
    return answer._replace(warnings=warnings)


def _answer(reply: DryRunReply, namespace: str, private: Sequence[str]) -> ServerAnswer:
    message = ""
    with suppress(msgspec.DecodeError):
        if reply.status == _CREATED and isinstance(pod := Decoder(namespace).one(kinds.POD, reply.body), Pod):
            return ServerAnswer(pod)
        message = msgspec.json.decode(reply.body, type=ApiStatus).message
    if not message:
        return ServerAnswer(why_unknown=say("the answer ({status}) could not be read", status=str(reply.status)))
    if reply.status == FORBIDDEN and _NO_RIGHT.match(message):
        raise ClusterError(
            f"--dry-run=server needs the right to create pods in {namespace}, although it stores none, and these "
            "credentials lack it. Ask for that right, or leave the option out",
            FORBIDDEN,
        )
    shown = _without(private, message)
    if refusal := _refusal(message, reply.status):
        return ServerAnswer(refusal=refusal._replace(message=shown))
    return ServerAnswer(why_unknown=say("the API server answered {message}", message=redaction.quote(shown)))


def _refusal(message: str, status: int) -> AdmissionError | None:
    """None for a failure that the controller's own request would not meet. A policy may use any words and status."""
    if denied := _DENIED.search(message):
        return AdmissionError(RefusalReason.POLICY, name=denied[1] or denied[2])
    if _NO_ANSWER.search(message):
        return None
    refusal = admission_error(message)
    return refusal if status in _REFUSALS or refusal.reason is RefusalReason.WEBHOOK_DOWN else None


def _environment_values(part: object) -> Iterator[str]:
    """Each as it is written, and as an error quotes it. A policy may repeat one in words of its own."""
    if isinstance(part, list):
        for member in part:
            yield from _environment_values(member)
    elif isinstance(part, dict):
        variables: Any = part.get("env")
        for variable in variables if isinstance(variables, list) else ():
            value = str(variable.get("value", "")).strip() if isinstance(variable, dict) else ""
            if len(value) >= _SHORTEST_HIDDEN:
                yield from (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
        yield from _environment_values(list(part.values()))


def _without(private: Sequence[str], message: str) -> str:
    for value in private:
        message = message.replace(value, "[hidden]")
    return message

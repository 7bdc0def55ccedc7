"""What a controller was told when the API server refused to create its pod."""

import re
from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from bot.model.controllers import Controller
from bot.model.events import Event
from bot.model.meta import condition
from bot.model.snapshot import Snapshot
from bot.model.text import Phrase

FAILED_CREATE = "FailedCreate"


class RefusalReason(Enum):
    QUOTA_EXCEEDED = auto()
    QUOTA_NEEDS_FIELDS = auto()
    QUOTA_SCOPE = auto()
    QUOTA = auto()
    WEBHOOK_DOWN = auto()
    POLICY = auto()
    POD_SECURITY = auto()
    NO_SERVICE_ACCOUNT = auto()
    LIMIT_RANGE = auto()
    NO_CLASS = auto()
    NODE_SELECTOR = auto()
    INVALID = auto()
    FORBIDDEN = auto()
    UNKNOWN = auto()


class QuotaLine(NamedTuple):
    """One limit of a quota, such as `requests.cpu`, with its quantities."""

    name: str
    asked: str
    used: str
    limit: str


class AdmissionError(NamedTuple):
    """Read from the API server's message, or found by a simulation."""

    reason: RefusalReason
    message: str = ""
    quota: str = ""
    exceeded: tuple[QuotaLine, ...] = ()
    unstated: tuple[str, ...] = ()  # the fields that the quota wants
    containers: tuple[str, ...] = ()  # those that the message blames
    name: str = ""  # of the webhook, the policy, the service account, the class or the Pod Security level
    service: tuple[str, str] | None = None  # the namespace and name of the one behind a webhook that does not answer
    clauses: tuple[str, ...] = ()  # the security rules that the pod breaks
    why: Phrase | None = None  # a clause with the figures, where a simulation found it


_QUOTA_EXCEEDED = re.compile(r"exceeded quota: ([^\s,]+), requested: (\S+), used: (\S+), limited: (\S+)")
_QUOTA_NEEDS_FIELDS = re.compile(r"failed quota: ([^\s:]+): must specify (.+)", re.S)
_WEBHOOK_DOWN = re.compile(r'failed calling webhook "([\w.-]+)"')
_POD_NAME = re.compile(r'[Pp]ods? "([^"]+)" is ')
_SERVICE = re.compile(r"https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b")
_NAME = re.compile(
    r"""(?:(?:admission webhook|AdmissionPolicy|serviceaccount|RuntimeClass) ["']|PriorityClass with name )([\w.-]+)"""
)
_UNSTATED = re.compile(r"([\w./-]+)(?: for: ([\w,-]+))?")
_POSITION = re.compile(r"\b(?:initContainers|containers)\[\d+\]")  # as OpenShift names them
# Where it says "pod or container", one setting on the pod mends them all.
_BLAMED = re.compile(r'(?<!pod or )containers? ((?:"[\w-]+"(?:, )?)+)')
_POD_SECURITY = re.compile(r'(?:violates|violate) PodSecurity "([^"]*)": (.*)', re.S)
_IN_BRACKETS = re.compile(r" \([^()]*\)")
_SCC_CLAUSE = re.compile(r"([\w.\[\]]+): Invalid value: (.+?): ")
_SCC_NOISE = re.compile(r'provider "?[\w-]+"?: Forbidden: not usable by user or serviceaccount(?:, )?')
_PATH_NOISE = re.compile(r"^.*(?:\]\.|securityContext\.)|^\.?spec\.|^\.")
# The first that matches decides.
_PATTERNS = {
    RefusalReason.QUOTA_SCOPE: r"insufficient quota to match these scopes",
    RefusalReason.QUOTA: r"(?:exceeded|failed|insufficient|unknown for) quota",
    RefusalReason.WEBHOOK_DOWN: r"failed calling webhook",
    RefusalReason.POLICY: r"admission webhook|AdmissionPolicy",
    RefusalReason.POD_SECURITY: r"PodSecurity|pod security|security context constraint",
    RefusalReason.NO_SERVICE_ACCOUNT: r"service ?account .*not found",
    RefusalReason.LIMIT_RANGE: r"usage per (?:Container|Pod|PersistentVolumeClaim)|limit to request ratio",
    RefusalReason.NO_CLASS: r"no PriorityClass|RuntimeClass .*not found",
    RefusalReason.NODE_SELECTOR: r"node label selector|conflicts with RuntimeClass|nodeSelector\[",
    RefusalReason.INVALID: r"is invalid",
    RefusalReason.FORBIDDEN: r"forbidden|denied",
}


def admission_error(message: str) -> AdmissionError:
    if exceeded := _QUOTA_EXCEEDED.search(message):
        asked, used, limits = map(_amounts, exceeded.groups()[1:])
        lines = tuple(QuotaLine(name, asked[name], used.get(name, "?"), limits.get(name, "?")) for name in asked)
        return AdmissionError(RefusalReason.QUOTA_EXCEEDED, message, quota=exceeded[1], exceeded=lines)
    if needs := _QUOTA_NEEDS_FIELDS.search(message):
        return _needs_fields(message, quota=needs[1], wanted=needs[2])
    if down := _WEBHOOK_DOWN.search(message):
        address = _SERVICE.search(message)
        is_backend_s_fault = not re.search(r'x509|service "[^"]*" not found', message)
        service = (address[2], address[1]) if address and is_backend_s_fault else None
        return AdmissionError(RefusalReason.WEBHOOK_DOWN, message, name=down[1], service=service)
    matching = (reason for reason, pattern in _PATTERNS.items() if re.search(pattern, message, re.I))
    reason = next(matching, RefusalReason.UNKNOWN)
    if reason == RefusalReason.POD_SECURITY:
        return _security_rules(message)
    named = _NAME.search(message)
    return AdmissionError(reason, message, name=named[1] if named else "")


def _needs_fields(message: str, *, quota: str, wanted: str) -> AdmissionError:
    """From `limits.cpu for: proxy,web; limits.memory for: web`, or in old releases `limits.cpu,limits.memory`."""
    parts = _UNSTATED.findall(wanted)
    containers = dict.fromkeys(name for _, names in parts for name in names.split(",") if name)
    fields = tuple(field for field, _ in parts)
    return AdmissionError(
        RefusalReason.QUOTA_NEEDS_FIELDS, message, quota, unstated=fields, containers=tuple(containers)
    )


def _security_rules(message: str) -> AdmissionError:
    """OpenShift also lists every constraint that the pod may not use, which says nothing."""
    blamed = [name for names in _BLAMED.findall(message) for name in names.replace('"', "").split(", ") if name]
    if violations := _POD_SECURITY.search(message):
        clauses = _IN_BRACKETS.sub("", violations[2]).split(", ")
    else:
        message = _SCC_NOISE.sub("", message)
        blamed += _POSITION.findall(message)
        clauses = [f"{_PATH_NOISE.sub('', path) or path}: {value}" for path, value in _SCC_CLAUSE.findall(message)]
    level = violations[1] if violations else ""
    containers, distinct = tuple(dict.fromkeys(blamed)), tuple(dict.fromkeys(clauses))
    return AdmissionError(RefusalReason.POD_SECURITY, message, containers=containers, name=level, clauses=distinct)


def _amounts(text: str) -> dict[str, str]:
    """From `pods=1,requests.cpu=2`."""
    amounts = {}
    for pair in text.split(","):
        resource, _, amount = pair.partition("=")
        amounts[resource] = amount
    return amounts


class FailedCreate(NamedTuple):
    message: str
    since: datetime | None


def in_condition(controller: Controller) -> FailedCreate | None:
    """Only ReplicaSets have this condition, which their Deployments copy."""
    failure = condition(controller.status.conditions, "ReplicaFailure")
    if failure and failure.status == "True" and failure.reason == FAILED_CREATE:
        return FailedCreate(failure.message, failure.last_transition_time)
    return None


def about_creating(events: Sequence[Event]) -> list[Event]:
    return [event for event in events if event.reason in (FAILED_CREATE, "SuccessfulCreate")]


def refused_pod(message: str) -> str:
    named = _POD_NAME.search(message)
    return named[1] if named else ""


def has_made_pod_since(failed: Event, owner: str, snapshot: Snapshot) -> bool:
    """Events get lost, so the pods are asked too. Times are to the second, so the very pod counts whenever it came."""
    namespace = failed.involved[1]
    named = snapshot.pod(namespace, refused_pod(failed.message))
    if named and named.created and named.created >= failed.last:
        return True
    own = (shape for shape in snapshot.shapes([("namespace", namespace)]) if shape.owner and shape.owner.name == owner)
    return any(pod.created and pod.created > failed.last for shape in own for pod in snapshot.members[shape])


def in_events(controller: Controller, snapshot: Snapshot) -> FailedCreate | None:
    """None if a pod has been created since the last refusal."""
    events = about_creating(snapshot.events_of_controller(controller))
    failed = next((event for event in events if event.reason == FAILED_CREATE), None)
    if failed is None or failed.last != events[0].last or has_made_pod_since(failed, controller.name, snapshot):
        return None
    # The same event is counted up for hours, so the refusals in a row began no sooner than the last other event.
    other_times = [event.last for event in events if event is not failed]
    return FailedCreate(failed.message, max([failed.first, *other_times]))

"""Reads events of both APIs (core/v1 and events.k8s.io/v1) into one form, keeping those that can explain a pod."""

import re
from datetime import UTC, datetime
from sys import intern

from msgspec import field

from bot.model import kinds
from bot.model.controllers import qualified_kind
from bot.model.events import IN_CONDITION, PROBE_FAILED, Event
from bot.model.karpenter import pool_of_claim
from bot.model.meta import Condition, Meta, Owner, Record, Time, believable, group_of
from bot.model.storage import Reference

LONGEST_MESSAGE = 2048
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
_CONTAINER = re.compile(r"\{(.*)\}")  # as in `spec.containers{app}`
# As the API server words it.
_POD_REFUSED = re.compile(r'(?:\bpods "[^"]*" is forbidden|\bpods is forbidden: (?!User)|\bPod "[^"]*" is invalid)')
_WEBHOOK_REFUSED = re.compile(r"creat.{0,40}pod.*(?:admission webhook|failed calling webhook)", re.I)
# The kubelet's own words for why a probe failed. Anything else may be a program's output.
_PROBE = re.compile(r"(?:Startup|Readiness|Liveness) probe")
_PROBE_PORT = re.compile(r"(?:dial tcp |https?://)\S*?:(\d+)\b")
_PROBE_ERROR = re.compile(
    r"connection refused|connection reset|no route to host|statuscode: \d+|i/o timeout|deadline exceeded|timed out|"
    r"executable file not found|no such file or directory|server gave HTTP response to HTTPS client|NOT_SERVING"
)


class EventSource(Record):
    component: str = ""


class Series(Record):
    count: int = 0
    last_observed_time: Time | None = None

    def __post_init__(self) -> None:
        self.last_observed_time = believable(self.last_observed_time)


class ApiEvent(Record):
    metadata: Meta = field(default_factory=Meta)
    involved_object: Reference | None = None
    regarding: Reference | None = None
    related: Reference | None = None
    reason: str = ""
    message: str = ""
    note: str = ""
    type: str = ""
    count: int = 0
    deprecated_count: int = 0
    source: EventSource | None = None
    deprecated_source: EventSource | None = None
    reporting_component: str = ""
    reporting_controller: str = ""
    series: Series | None = None
    event_time: Time | None = None
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    deprecated_first_timestamp: Time | None = None
    deprecated_last_timestamp: Time | None = None

    def __post_init__(self) -> None:
        self.event_time = believable(self.event_time)
        self.first_timestamp = believable(self.first_timestamp)
        self.last_timestamp = believable(self.last_timestamp)
        self.deprecated_first_timestamp = believable(self.deprecated_first_timestamp)
        self.deprecated_last_timestamp = believable(self.deprecated_last_timestamp)

    @property
    def last(self) -> datetime:
        observed = self.series.last_observed_time if self.series else None
        legacy = self.last_timestamp or self.deprecated_last_timestamp
        return observed or legacy or self.event_time or self.metadata.creation_timestamp or _UNDATED

    def slim(self, default_namespace: str) -> Event | None:
        about = self.involved_object or self.regarding
        if about is None:
            return None
        kind = kinds.find(about.kind or "Pod", group_of(about.api_version))
        message = (self.message or self.note)[:LONGEST_MESSAGE]
        name = about.name
        if kind is None and self.type != "Normal" and _is_refusal_of_pod(message):
            kind, name = kinds.OTHER_OWNER, _owner_name(Owner(about.kind, name, api_version=about.api_version))
        elif kind is None or self.reason not in kind.keep_events:
            return None
        container = _CONTAINER.search(about.field_path)
        source = self.source or self.deprecated_source or EventSource()
        related = self.related if self.related and self.related.kind in ("", "Pod") else None
        namespace = intern(about.namespace or self.metadata.namespace or default_namespace)
        involved, uid = (kind, namespace if kind.namespaced else "", name), about.uid
        if kind is kinds.NODE_CLAIM:  # one that the cloud refuses is deleted at once, so its pool keeps the event
            involved, uid = (kinds.NODE_POOL, "", pool_of_claim(about.name)), ""
        return Event(
            name=self.metadata.name,
            involved=involved,
            uid=uid,
            reason=intern(self.reason),
            message=intern(_of_probe(message) if self.reason == PROBE_FAILED else message),
            source=intern(source.component or self.reporting_component or self.reporting_controller),
            warning=self.type != "Normal",
            first=self.first_timestamp or self.deprecated_first_timestamp or self.event_time or self.last,
            last=self.last,
            related=(related.namespace or namespace, related.name) if related else None,
            container=intern(container[1]) if container else "",
            count=self.series.count if self.series else self.count or self.deprecated_count,
        )


class _AnyStatus(Record):
    conditions: tuple[Condition, ...] = ()


class OtherObject(Record):
    """Of a kind that is not read from a cluster, but may be in a dump."""

    metadata: Meta
    kind: str = ""
    api_version: str = ""
    status: _AnyStatus = field(default_factory=_AnyStatus)

    def refusal(self) -> Event | None:
        """Its condition that tells of a pod that was refused, as an event that never ends."""
        meta = self.metadata
        for reported in self.status.conditions if meta.namespace and not meta.deletion_timestamp else ():
            message = reported.message[:LONGEST_MESSAGE]
            if _is_refusal_of_pod(message):
                name = _owner_name(Owner(self.kind, meta.name, api_version=self.api_version))
                since = reported.last_transition_time or meta.creation_timestamp or _UNDATED
                involved = kinds.OTHER_OWNER, meta.namespace, name
                return Event(name, involved, meta.uid, IN_CONDITION, message, "", True, first=since, last=since)
        return None


def _owner_name(owner: Owner) -> str:
    return f"{qualified_kind(owner)}/{owner.name}"


def _is_refusal_of_pod(message: str) -> bool:
    return bool(_POD_REFUSED.search(message) or _WEBHOOK_REFUSED.search(message))


def _of_probe(message: str) -> str:
    """As `Startup probe on port 9090: connection refused`, which is the same for every replica."""
    probe, port, error = _PROBE.match(message), _PROBE_PORT.search(message), _PROBE_ERROR.search(message)
    words = probe[0] if probe else "A probe"
    if port:
        words += f" on port {port[1]}"
    return f"{words}: {error[0]}" if error else words

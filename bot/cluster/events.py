"""Reads events of both APIs (core/v1 and events.k8s.io/v1) into one form, keeping those that can explain a pod."""

from datetime import UTC, datetime
from sys import intern

from msgspec import field

from bot.model import kinds
from bot.model.events import Event
from bot.model.karpenter import pool_of_claim
from bot.model.meta import Meta, Record, Time, believable, group_of
from bot.model.storage import Reference

LONGEST_MESSAGE = 2048
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


class EventSource(Record):
    component: str = ""


class Series(Record):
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
        if kind is None or self.reason not in kind.keep_events:
            return None
        source = self.source or self.deprecated_source or EventSource()
        related = self.related if self.related and self.related.kind in ("", "Pod") else None
        namespace = intern(about.namespace or self.metadata.namespace or default_namespace)
        involved, uid = (kind, namespace if kind.namespaced else "", about.name), about.uid
        if kind is kinds.NODE_CLAIM:  # one that the cloud refuses is deleted at once, so its pool keeps the event
            involved, uid = (kinds.NODE_POOL, "", pool_of_claim(about.name)), ""
        return Event(
            name=self.metadata.name,
            involved=involved,
            uid=uid,
            reason=intern(self.reason),
            message=intern((self.message or self.note)[:LONGEST_MESSAGE]),
            source=intern(source.component or self.reporting_component or self.reporting_controller),
            warning=self.type != "Normal",
            first=self.first_timestamp or self.deprecated_first_timestamp or self.event_time or self.last,
            last=self.last,
            related=(related.namespace or namespace, related.name) if related else None,
        )

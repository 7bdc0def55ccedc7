"""The schema, and the plain classes that it is mapped to. Every row belongs to a cluster, by name."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from sqlalchemy import JSON, Boolean, Column, Date, ForeignKey, Index, Integer, MetaData, Table, UniqueConstraint
from sqlalchemy.orm import registry

from bot.incidents.incident import Facts, Incident, LogEntry, Outcome, Stage, Told, Transition
from bot.incidents.mutes import Mute
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.causes import Cause
from bot.model.findings import RootCause
from bot.model.gone_nodes import GoneNode
from bot.store.types import EnumText, Id, JsonStruct, Moment, OutsideText

# SQLite migrations rebuild tables, which needs every constraint to have a name.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


@dataclass(eq=False)
class ClusterState:
    """What the bot remembers of a cluster as a whole. Its row is also the lease."""

    cluster: str
    created_at: datetime
    holder: str = ""
    epoch: int = 0
    lease_until: datetime | None = None
    scanned: bool = False
    digest_date: date | None = None
    digested_until: datetime | None = None
    unreachable_since: datetime | None = None  # set once that has been reported
    paused_until: datetime | None = None  # for posts, by Slack's Retry-After


def _required(column_type: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, column_type, nullable=False) for name in names]


def _optional(column_type: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, column_type) for name in names]


def _primary_key(column_type: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, column_type, primary_key=True) for name in names]


def _table_with_id(name: str, *items: Any) -> Table:
    """Buttons carry these IDs for years, so SQLite must not hand one out twice."""
    return Table(
        name, metadata, *_primary_key(Id, "id"), *_required(OutsideText, "cluster"), *items, sqlite_autoincrement=True
    )


def _foreign_key(name: str, table: str, **options: Any) -> Column[Any]:
    return Column(name, Id, ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


clusters = Table(
    "clusters",
    metadata,
    *_primary_key(OutsideText, "cluster"),
    *_required(Moment, "created_at"),
    *_required(OutsideText, "holder"),
    *_required(Integer, "epoch"),
    *_required(Boolean, "scanned"),
    *_optional(Date, "digest_date"),
    *_optional(Moment, "lease_until", "digested_until", "paused_until", "unreachable_since"),
)
replicas = Table(
    "replicas",
    metadata,
    *_primary_key(OutsideText, "cluster", "holder"),
    *_required(Moment, "seen_at"),
    *_required(Boolean, "reaches_cluster"),
)
channel_names = Table(
    "channel_names",
    metadata,
    *_primary_key(OutsideText, "cluster", "name"),
    *_required(OutsideText, "channel_id"),
    *_required(Moment, "seen_at"),
)
incidents = _table_with_id(
    "incidents",
    *_required(OutsideText, "namespace", "kind", "name", "channel", "acknowledged_by"),
    *_required(EnumText(Stage), "stage"),
    *_optional(EnumText(Outcome), "outcome"),
    *_required(JsonStruct(Facts), "facts"),
    *_required(JsonStruct(Told), "told"),
    *_required(Boolean, "announced"),
    *_required(Moment, "since", "clock"),
    *_optional(
        Moment, "excused_at", "opened_at", "clear_since", "resolved_at", "refreshed_at", "reminded_at", "muted_until"
    ),
    Index(None, "cluster", "resolved_at"),
    Index(None, "cluster", "namespace", "name"),
)
incident_log = _table_with_id(
    "incident_log",
    _foreign_key("incident_id", "incidents", nullable=False, index=True),
    *_required(Moment, "at"),
    *_required(EnumText(Transition), "change"),
    *_required(EnumText(Cause), "cause"),
    *_required(Integer, "pods"),
)
reported_pods = Table(
    "reported_pods",
    metadata,
    _foreign_key("incident_id", "incidents", primary_key=True),
    *_primary_key(OutsideText, "cluster", "uid"),
    *_required(OutsideText, "name"),
    Index(None, "cluster", "name"),
)
outbox = _table_with_id(
    "outbox",
    *_required(OutsideText, "key", "channel", "marker", "channel_id", "ts"),
    *_required(EnumText(MessageKind), "kind"),
    *_required(JsonStruct(MessageSubject), "subject"),
    _foreign_key("parent_id", "outbox", index=True),
    *_required(Integer, "wanted", "urgent", "delivered", "failures"),
    *_required(Moment, "created_at"),
    *_optional(Moment, "attempted_at", "delivered_at", "not_before", "joined_at"),
    UniqueConstraint("cluster", "key"),
    Index(None, "cluster", "created_at"),
)
outbox_incidents = Table(
    "outbox_incidents",
    metadata,
    _foreign_key("message_id", "outbox", primary_key=True),
    _foreign_key("incident_id", "incidents", primary_key=True, index=True),
    *_primary_key(OutsideText, "cluster"),
)
mutes = _table_with_id(
    "mutes",
    *_required(OutsideText, "namespace", "kind", "name", "channel", "by", "reason"),
    *_required(Moment, "until"),
    *_optional(JsonStruct(RootCause), "root_cause"),
)
disruptions = Table(
    "disruptions",
    metadata,
    *_primary_key(OutsideText, "cluster", "namespace", "name", "uid"),
    *_required(OutsideText, "reason", "node", "owner_kind", "owner_name", "preemptor_namespace", "preemptor_name"),
    *_required(Moment, "at"),
    *_optional(JSON(none_as_null=True), "labels"),
    Index(None, "cluster", "at"),
)
gone_nodes = Table(
    "gone_nodes",
    metadata,
    *_primary_key(OutsideText, "cluster", "name"),
    *_required(JsonStruct(GoneNode), "node"),
    *_required(Moment, "at"),
)
seen_events = Table(
    "seen_events",
    metadata,
    *_primary_key(OutsideText, "cluster", "event_id"),
    *_required(Moment, "at"),
)

_mappers = registry(metadata=metadata)
_mappers.map_imperatively(ClusterState, clusters)
_mappers.map_imperatively(Incident, incidents)
_mappers.map_imperatively(LogEntry, incident_log)
_mappers.map_imperatively(Message, outbox)
_mappers.map_imperatively(Mute, mutes)

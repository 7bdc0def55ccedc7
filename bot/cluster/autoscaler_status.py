"""Reads the cluster autoscaler's status: text for people up to 1.29, and YAML since."""

import re
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct, field

from bot.model.errors import YamlError
from bot.model.meta import Meta, Record, believable
from bot.model.node_groups import NodeGroup, NodeGroups

_TEXT_START = "Cluster-autoscaler status at"
# As Go prints a time, or as RFC 3339 has it.
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)")


class _Data(Struct):
    status: str = ""


class ApiStatusConfigMap(Record):
    metadata: Meta
    data: _Data = field(default_factory=_Data)

    def slim(self) -> NodeGroups:
        """Raises ValueError if the status is in neither format."""
        text = self.data.status.strip()
        metadata = Meta(name=self.metadata.name, namespace=self.metadata.namespace)
        return _from_text(metadata, text) if text.startswith(_TEXT_START) else _from_yaml(metadata, text)


def _time(text: str | None) -> datetime | None:
    if found := _TIME.search(text or ""):
        with suppress(ValueError):
            return believable(datetime.fromisoformat(f"{found[1]}T{found[2]}{found[3]}"))
    return None


def _from_text(metadata: Meta, text: str) -> NodeGroups:
    head, *groups = re.split(r"(?m)^\s*Name:", text)
    return NodeGroups(
        metadata,
        updated=_time(head.partition("\n")[0]),
        is_cluster_healthy=_word_after("Health:", head) != "Unhealthy",
        groups=tuple(map(_group_from_text, groups)),
    )


def _group_from_text(text: str) -> NodeGroup:
    health, _, scale_up = text.partition("ScaleUp:")
    counts = {name: int(number) for name, number in re.findall(r"\b(\w+)=(\d{1,9})", health)}
    if "maxSize" not in counts:
        raise ValueError("a node group in the status has no maxSize")
    return NodeGroup(
        id=text.split()[0],
        target=counts.get("cloudProviderTarget", 0),
        max_size=counts["maxSize"],
        is_healthy=_word_after("Health:", health) != "Unhealthy",
        registered=counts.get("registered", 0),
        unready=counts.get("unready", 0) + counts.get("longNotStarted", 0),
        not_started=counts.get("notStarted", 0),
        long_unregistered=counts.get("longUnregistered", 0),
        scale_up=_word_after("ScaleUp:", text),
        scale_up_since=_time(scale_up.partition("LastTransitionTime:")[2].partition("\n")[0]),
    )


def _word_after(label: str, text: str) -> str:
    words = text.partition(label)[2].split(maxsplit=1)
    return words[0] if words else ""


class _Unready(Record):
    total: int = 0


class _Registered(Record):
    total: int = 0
    not_started: int = 0
    unready: _Unready = field(default_factory=_Unready)


class _NodeCounts(Record):
    registered: _Registered = field(default_factory=_Registered)
    long_unregistered: int = 0


class _ReportedHealth(Record):
    status: str = ""
    node_counts: _NodeCounts = field(default_factory=_NodeCounts)
    cloud_provider_target: int = 0
    max_size: int = 0


class _Backoff(Record):
    error_code: str = ""
    error_message: str = ""


class _ScaleUpStatus(Record):
    status: str = ""
    backoff_info: _Backoff = field(default_factory=_Backoff)
    last_transition_time: str | None = None


class _ClusterOrGroup(Record):
    name: str = ""
    health: _ReportedHealth = field(default_factory=_ReportedHealth)
    scale_up: _ScaleUpStatus = field(default_factory=_ScaleUpStatus)


class _WholeStatus(Record):
    autoscaler_status: str
    time: str | None = None
    cluster_wide: _ClusterOrGroup = field(default_factory=_ClusterOrGroup)
    node_groups: tuple[_ClusterOrGroup, ...] | None = None


def _from_yaml(metadata: Meta, text: str) -> NodeGroups:
    from bot.model.yaml_values import load_yaml  # a cluster with no autoscaler need not pay for the import

    try:
        status = msgspec.convert(load_yaml(text), _WholeStatus, strict=False)
    except (YamlError, msgspec.ValidationError) as error:
        raise ValueError(f"its status is in no known format: {error}") from error
    return NodeGroups(
        metadata,
        updated=_time(status.time),
        is_cluster_healthy=status.cluster_wide.health.status != "Unhealthy",
        groups=tuple(map(_group_from_yaml, status.node_groups or ())),
    )


def _group_from_yaml(group: _ClusterOrGroup) -> NodeGroup:
    health, scale_up = group.health, group.scale_up
    registered = health.node_counts.registered
    return NodeGroup(
        id=group.name,
        target=health.cloud_provider_target,
        max_size=health.max_size,
        is_healthy=health.status != "Unhealthy",
        registered=registered.total,
        unready=registered.unready.total,
        not_started=registered.not_started,
        long_unregistered=health.node_counts.long_unregistered,
        scale_up=scale_up.status,
        scale_up_since=_time(scale_up.last_transition_time),
        error_code=scale_up.backoff_info.error_code,
        error_message=scale_up.backoff_info.error_message,
    )

"""Decodes raw API bytes straight into slim records. The client's own models are too slow for a large cluster."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct, ValidationError

from bot.cluster.autoscaler_status import ApiStatusConfigMap
from bot.cluster.events import ApiEvent, OtherObject
from bot.cluster.pods import ApiPod, PodInterner
from bot.model import kinds
from bot.model.builder import Item
from bot.model.controllers import Controller
from bot.model.karpenter import NodeClaim
from bot.model.kinds import AnyKind
from bot.model.kueue import KueueWorkload
from bot.model.meta import Object, group_of, is_built_in
from bot.model.nodes import Node
from bot.model.snapshot import Skipped

Decoded = tuple[AnyKind, Item]

# These are slimmed down after decoding.
_API_STRUCTS = {kinds.POD: ApiPod, kinds.EVENT: ApiEvent, kinds.NODE_GROUPS: ApiStatusConfigMap}
_SPELLINGS = {kind.name.lower(): kind.name for kind in kinds.ALL}
_SPELLINGS |= {f"{lower}list": f"{name}List" for lower, name in _SPELLINGS.items()} | {"list": "List"}


@cache
def decoder_of(struct: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(struct)


def is_array(raw: Raw) -> bool:
    return bytes(memoryview(raw)[:1]) == b"["


class Refusal(Exception):
    """An API Status stood where an object should."""


class _Head(Struct):
    kind: Any = None
    apiVersion: Any = None


class _Name(Struct):
    name: Any = None
    namespace: Any = None


class _WithName(Struct):
    metadata: _Name | None = None


@dataclass
class Seen:
    """What the data held, which tells an empty kind from one that was left out."""

    expected: AnyKind | None = None  # the kind of objects that state none, where the file's path tells it
    kinds: set[AnyKind] = field(default_factory=set)
    with_objects: set[AnyKind] = field(default_factory=set)  # the others came only as empty lists
    pod_lists: int = 0  # tools that go through namespaces write a PodList for each
    other_namespaces: set[str] = field(default_factory=set)  # of typed lists whose kind is not read
    list_of_any_kind: bool = False
    other_kinds: bool = False
    unrecognised: bool = False  # something that is no Kubernetes object

    def add_object(self, kind: AnyKind) -> None:
        self.kinds.add(kind)
        self.with_objects.add(kind)

    @property
    def has_objects(self) -> bool:
        """An empty list counts: it is kubectl's answer when there are none."""
        if self.kinds:
            return True
        return not self.unrecognised and (self.list_of_any_kind or self.other_kinds)


class Decoder:
    """Watch threads share one: a race between them can cost a little sharing of memory, nothing more."""

    def __init__(self, default_namespace: str = "default") -> None:
        self.newest = datetime(1970, 1, 1, tzinfo=UTC)  # the latest time seen that records something past
        self.seen = Seen()
        self.keeps_versions = False
        self._namespace = default_namespace
        self._pods = PodInterner()

    def array(self, data: bytes | Raw, kind_name: str = "", group: str = "") -> list[Decoded]:
        """A JSON array of objects. `kind_name` and `group` are those of items which do not state their own."""
        if pods := _as_pods(data, kind_name):
            self.seen.add_object(kinds.POD)
            return [(kinds.POD, self._pod(pod)) for pod in pods]
        decoded: list[Decoded] = []
        for raw in decoder_of(list[Raw]).decode(data):
            decoded += self.any_object(raw, kind_name, group)
        return decoded

    def any_object(self, raw: Raw | bytes, kind_name: str = "", group: str = "") -> Iterator[Decoded]:
        """An object or a list, of a kind that may be unstated, or one that we do not use."""
        head: _Head = decoder_of(_Head).decode(raw)
        written = str(head.kind or kind_name or _guess_kind(msgspec.json.decode(raw), self.seen.expected))
        kind_name = _SPELLINGS.get(written.lower(), written)
        if head.apiVersion:
            group = group_of(str(head.apiVersion))
        if kind_name.endswith("List"):
            yield from self._list(raw, kind_name.removesuffix("List"), group)
        elif kind_name == "Status":
            status = msgspec.json.decode(raw)
            raise Refusal(str(status.get("message") or status.get("reason") or "no reason given"))
        elif (kind := kinds.find(kind_name, group)) and _is_read(kind, raw):
            if head.kind and written != kind_name:
                yield from self._miscased(kind, raw, written)
                return
            self.seen.add_object(kind)
            version = str(head.apiVersion or "").rpartition("/")[2]
            if kind.is_custom and version not in ("", *kind.versions):
                yield kind, self._skipped(kind, raw, f"the API version {version[:40]} is not known")
            elif (item := self.one(kind, raw)) is not None:
                yield kind, item
        elif kind_name:
            self.seen.other_kinds = True
            yield from self.of_other_kind(raw, kind_name, group)
        else:
            self.seen.unrecognised = True

    def of_other_kind(self, raw: Raw | bytes, kind_name: str, group: str) -> Iterator[Decoded]:
        """An object of a kind that is not read from a cluster. Whatever form it has, it is not malformed."""
        with suppress(ValueError):
            if not is_built_in(group) and (refusal := _decode(raw, OtherObject).refusal()):
                yield kinds.EVENT, refusal

    def _miscased(self, kind: AnyKind, raw: Raw | bytes, written: str) -> Iterator[Decoded]:
        """The API server would refuse it, so it was edited by hand or by a script, and is not believed."""
        if _metadata_of(raw) is None:
            self.seen.unrecognised = True
            return
        self.seen.other_kinds = True
        if kind is kinds.POD:  # without pods in view there would be no answer to name it in
            self.seen.add_object(kind)
        yield kind, self._skipped(kind, raw, f"its kind is written {written}, not {kind.name}")

    def _list(self, raw: Raw | bytes, item_kind: str, group: str) -> list[Decoded]:
        items = decoder_of(dict[str, Raw]).decode(raw).get("items")
        if items is None or not is_array(items):
            items = b"[]"
        if not item_kind:
            self.seen.list_of_any_kind = True
        elif (kind := kinds.find(item_kind, group)) and not kind.only:
            self.seen.kinds.add(kind)  # an empty typed list says that there are none
            if kind is kinds.POD:
                self.seen.pod_lists += 1
        else:
            self.seen.other_kinds = True
            self.seen.other_namespaces.update(_namespace_of_first(items))
        return self.array(items, item_kind, group)

    def one(self, kind: AnyKind, raw: Raw | bytes) -> Item | None:
        """None for an event that explains nothing; Skipped for an object that is malformed."""
        try:
            decoded = _decode(raw, _API_STRUCTS.get(kind, kind.struct))
            if isinstance(decoded, ApiStatusConfigMap):
                decoded = decoded.slim()
                self._note(decoded.updated)
        except ValueError as error:  # as msgspec's errors are, and those of decoding text
            return self._skipped(kind, raw, str(error))
        if isinstance(decoded, ApiEvent):
            self._note(decoded.last)
            return decoded.slim(self._namespace)
        if isinstance(decoded, ApiPod):
            return self._pod(decoded)
        return self._object(kind, decoded)

    def _pod(self, pod: ApiPod) -> Item:
        meta = pod.metadata
        meta.name = meta.name or meta.generate_name
        if not self.keeps_versions:
            meta.resource_version = ""
        self._note(meta.creation_timestamp)
        for condition in pod.status.conditions:
            if condition.last_transition_time and condition.last_transition_time > self.newest:
                self.newest = condition.last_transition_time
        try:
            return self._pods.slim(pod, self._namespace)
        except ValueError as error:
            return Skipped("Pod", meta.namespace or self._namespace, meta.name, str(error))

    def _object(self, kind: AnyKind, found: Object) -> Object:
        meta = found.metadata
        meta.namespace = (meta.namespace or self._namespace) if kind.namespaced else ""
        meta.name = meta.name or meta.generate_name
        if not self.keeps_versions:
            meta.resource_version = ""
        self._note(meta.creation_timestamp)
        if isinstance(found, Controller | Node | NodeClaim | KueueWorkload):
            for condition in found.status.conditions:
                self._note(condition.last_transition_time)
                self._note(condition.last_heartbeat_time)
                condition.last_heartbeat_time = None
        return found

    def _note(self, moment: datetime | None) -> None:
        if moment and moment > self.newest:
            self.newest = moment

    def _skipped(self, kind: AnyKind, raw: Raw | bytes, reason: str) -> Skipped:
        whole = msgspec.json.decode(bytes(raw).decode(errors="replace"))
        meta = {}
        if isinstance(whole, dict) and isinstance(whole.get("metadata"), dict):
            meta = whole["metadata"]
        namespace = str(meta.get("namespace") or self._namespace) if kind.namespaced else ""
        return Skipped(kind.name, namespace, str(meta.get("name") or "(unnamed)"), reason)


def _is_read(kind: AnyKind, raw: Raw | bytes) -> bool:
    """Of a kind with only one object that is read, no more than the name of any other is decoded."""
    if kind.only is None:
        return True
    metadata = _metadata_of(raw)
    return bool(metadata and metadata.name == kind.only[1])


def _metadata_of(raw: Raw | bytes) -> _Name | None:
    try:
        named: _WithName = decoder_of(_WithName).decode(raw)
    except ValidationError:
        return None
    return named.metadata


def _namespace_of_first(items: Raw | bytes) -> Iterator[str]:
    for first in decoder_of(list[Raw]).decode(items)[:1]:
        metadata = _metadata_of(first)
        if metadata and metadata.namespace:
            yield str(metadata.namespace)


def _as_pods(data: bytes | Raw, kind_name: str) -> list[ApiPod]:
    """Most of any cluster is pods, and one pass over an array of them is three times as fast. Empty if it is not."""
    if kind_name != "Pod" and (kind_name or b'"Pod"' not in bytes(memoryview(data)[:2000])):
        return []
    try:
        pods: list[ApiPod] = decoder_of(list[ApiPod]).decode(data)
    except ValidationError:
        return []
    return pods if all((pod.kind or kind_name) == "Pod" for pod in pods) else []


def _decode(raw: Raw | bytes, struct: Any) -> Any:
    try:
        return decoder_of(struct).decode(raw)
    except ValidationError:  # the structs admit no nulls, and nearly no object has any
        return msgspec.convert(without_nulls(msgspec.json.decode(raw)), struct, strict=False)


def without_nulls(value: Any) -> Any:
    """Without nulls, which stand for absent fields."""
    if isinstance(value, dict):
        return {key: without_nulls(member) for key, member in value.items() if member is not None}
    if isinstance(value, list):
        return [without_nulls(member) for member in value if member is not None]
    return value


# `jq .items` on a raw API list leaves objects with no kind. Each is told by a field that only it has.
_TELLING_FIELDS = (
    ("Pod", "spec", "containers"),
    ("Event", "involvedObject", "name"),
    ("Event", "regarding", "name"),
    ("Node", "status", "allocatable"),
    ("Node", "status", "nodeInfo"),
    ("PersistentVolume", "spec", "capacity"),
    ("PersistentVolumeClaim", "spec", "accessModes"),
    ("ResourceQuota", "spec", "hard"),
    ("LimitRange", "spec", "limits"),
    ("CSINode", "spec", "drivers"),
    ("Namespace", "spec", "finalizers"),
    ("CronJob", "spec", "jobTemplate"),
    ("Job", "spec", "backoffLimit"),
    ("StatefulSet", "spec", "podManagementPolicy"),
    ("DaemonSet", "spec", "updateStrategy"),
    ("Deployment", "spec", "strategy"),
    ("ReplicaSet", "spec", "template"),
    ("Pod", "status", "phase"),
)


def _guess_kind(whole: dict[str, Any], expected: AnyKind | None) -> str:
    if isinstance(whole.get("items"), list) or ("items" in whole and "metadata" in whole):  # Go writes none as null
        return "List"
    if expected and "metadata" in whole:
        return expected.name
    if "involvedObject" in whole and "metadata" not in whole and "reason" not in whole:
        return ""  # a support bundle's own analysis also names the object that it is about
    for kind, part, name in _TELLING_FIELDS:
        if isinstance(whole.get(part), dict) and whole[part].get(name) is not None:
            return kind
    return "StorageClass" if whole.get("provisioner") else ""

"""Decodes raw API bytes straight into slim records. The client's own models are too slow for a large cluster."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct, ValidationError

from bot.cluster.events import ApiEvent
from bot.cluster.pods import ApiPod, PodInterner
from bot.model.builder import Item
from bot.model.controllers import CONTROLLER_KINDS, Controller
from bot.model.kinds import KINDS
from bot.model.meta import Object
from bot.model.nodes import Node
from bot.model.snapshot import Skipped

_POD_MAKERS = (*CONTROLLER_KINDS, "Rollout", "CloneSet", "DeploymentConfig", "ReplicationController", "Workflow")
Decoded = tuple[str, Item]  # the kind, and the object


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


class Decoder:
    """Watch threads share one: a race between them can cost a little sharing of memory, nothing more."""

    def __init__(self, default_namespace: str = "default") -> None:
        self.newest = datetime(1970, 1, 1, tzinfo=UTC)  # the latest time seen that records something past
        self.kinds_seen: set[str] = set()
        self.passed_over: set[str] = set()  # kinds that make pods, but are not read
        self._namespace = default_namespace
        self._pods = PodInterner()

    def array(self, data: bytes | Raw, kind: str = "") -> list[Decoded]:
        """A JSON array of objects. `kind` is that of items which do not state their own."""
        if kind == "Pod" or (not kind and b'"Pod"' in bytes(memoryview(data)[:2000])):
            try:  # most of any cluster is pods, and one pass over them is three times as fast
                pods: list[ApiPod] = decoder_of(list[ApiPod]).decode(data)
            except ValidationError:
                pods = []
            if pods and all((pod.kind or kind) == "Pod" for pod in pods):
                self.kinds_seen.add("Pod")
                return [("Pod", self._pod(pod)) for pod in pods]
        return [found for raw in decoder_of(list[Raw]).decode(data) for found in self.any_object(raw, kind)]

    def any_object(self, raw: Raw | bytes, kind: str = "") -> Iterator[Decoded]:
        """An object of a kind that may be unstated, or one that we do not use."""
        head: _Head = decoder_of(_Head).decode(raw)
        kind = str(head.kind or kind or _guess_kind(msgspec.json.decode(raw)))
        if kind.endswith("List"):
            self.kinds_seen.add(kind.removesuffix("List") or "List")  # an empty typed list says that there are none
            items = decoder_of(dict[str, Raw]).decode(raw).get("items")
            if items is not None and is_array(items):
                yield from self.array(items, kind.removesuffix("List"))
            return
        if kind == "Status":
            status = msgspec.json.decode(raw)
            raise Refusal(str(status.get("message") or status.get("reason") or "no reason given"))
        ours = kind in KINDS and _in_group(kind, head.apiVersion)
        self.kinds_seen.add(kind if ours or not kind else "other")
        if not ours and kind in _POD_MAKERS:
            self.passed_over.add(f"{kind} ({head.apiVersion})")
        if ours and (item := self.one(kind, raw)) is not None:
            yield kind, item

    def one(self, kind: str, raw: Raw | bytes) -> Item | None:
        """None for an event that explains nothing; Skipped for an object that is malformed."""
        struct = {"Pod": ApiPod, "Event": ApiEvent}.get(kind) or KINDS[kind].struct
        try:
            try:
                found = decoder_of(struct).decode(raw)
            except ValidationError:  # the structs admit no nulls, and nearly no object has any
                found = msgspec.convert(_tidied(msgspec.json.decode(raw)), struct, strict=False)
        except (ValidationError, UnicodeDecodeError) as error:
            return self._skipped(kind, raw, str(error))
        if isinstance(found, ApiEvent):
            self._note(found.last)
            return found.slim(self._namespace)
        return self._pod(found) if isinstance(found, ApiPod) else self._object(kind, found)

    def _pod(self, pod: ApiPod) -> Item:
        meta = pod.metadata
        meta.name = meta.name or meta.generate_name
        self._note(meta.creation_timestamp)
        for each in pod.status.conditions:
            if each.last_transition_time and each.last_transition_time > self.newest:
                self.newest = each.last_transition_time
        try:
            return self._pods.slim(pod, self._namespace)
        except ValueError as error:
            return Skipped("Pod", meta.namespace or self._namespace, meta.name, str(error))

    def _object(self, kind: str, found: Object) -> Object:
        meta = found.metadata
        meta.namespace = (meta.namespace or self._namespace) if KINDS[kind].namespaced else ""
        meta.name = meta.name or meta.generate_name
        self._note(meta.creation_timestamp)
        if isinstance(found, Controller):
            found.kind = kind
        if isinstance(found, Controller | Node):
            for each in found.status.conditions:
                self._note(each.last_transition_time)
                self._note(each.last_heartbeat_time)
                each.last_heartbeat_time = None
        return found

    def _note(self, moment: datetime | None) -> None:
        if moment and moment > self.newest:
            self.newest = moment

    def _skipped(self, kind: str, raw: Raw | bytes, reason: str) -> Skipped:
        whole = msgspec.json.decode(bytes(raw).decode(errors="replace"))
        meta = whole.get("metadata") if isinstance(whole, dict) else None
        meta = meta if isinstance(meta, dict) else {}
        namespace = str(meta.get("namespace") or self._namespace) if KINDS[kind].namespaced else ""
        return Skipped(kind, namespace, str(meta.get("name") or "(unnamed)"), reason)


def _in_group(kind: str, api_version: Any) -> bool:
    """Custom resources reuse names such as Job, Node and StatefulSet."""
    group = str(api_version or "").rpartition("/")[0]
    return group in ("", KINDS[kind].group, "events.k8s.io", "extensions")


def _tidied(value: Any) -> Any:
    """Without nulls, which stand for absent fields."""
    if isinstance(value, dict):
        return {key: _tidied(each) for key, each in value.items() if each is not None}
    return [_tidied(each) for each in value if each is not None] if isinstance(value, list) else value


# `jq .items` on a raw API list leaves objects with no kind. Each is told by a field that only it has.
_TELLS = (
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


def _guess_kind(whole: dict[str, Any]) -> str:
    if isinstance(whole.get("items"), list):
        return "List"
    for kind, part, name in _TELLS:
        if isinstance(whole.get(part), dict) and whole[part].get(name) is not None:
            return kind
    return "StorageClass" if whole.get("provisioner") else ""

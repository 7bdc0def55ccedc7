"""Turns a decoded API pod into a slim Pod, sharing all that it has in common with its replicas."""

from hashlib import blake2b
from sys import intern
from weakref import WeakValueDictionary

import msgspec
from msgspec import field

from bot.model.controllers import behavior_of, qualified_kind
from bot.model.meta import Meta, Record
from bot.model.pods import Needs, Pod, Shape
from bot.model.requests import resize_is_infeasible
from bot.model.spec import PodSpec, PodStatus

_PHASES = frozenset({"Pending", "Running", "Succeeded", "Failed", "Unknown"})
_encode = msgspec.msgpack.encode


class ApiPod(Record):
    metadata: Meta
    kind: str = ""
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)


class PodInterner:
    def __init__(self) -> None:
        self._shapes: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()
        self._needs: WeakValueDictionary[bytes, Needs] = WeakValueDictionary()

    def slim(self, pod: ApiPod, default_namespace: str) -> Pod:
        meta, spec, status = pod.metadata, pod.spec, pod.status
        node, spec.node_name = intern(spec.node_name), ""
        phase = intern(status.phase or ("Running" if node else "Pending"))
        if phase not in _PHASES:
            raise ValueError(f"{phase[:40]!r} is not a phase")
        ready = disrupted = False
        for each in status.conditions:
            if each.status == "True":
                ready = ready or each.type == "Ready"
                disrupted = disrupted or each.type == "DisruptionTarget"
        shape = self._shape(pod, meta.namespace or default_namespace, placed=bool(node))
        if phase != "Pending":
            status.container_statuses = status.init_container_statuses = ()
            status.conditions = (
                tuple(each for each in status.conditions if each.type == "DisruptionTarget") if disrupted else ()
            )
        else:
            for each in status.conditions:
                each.message = intern(each.message)
        return Pod(
            meta.name,
            shape,
            meta.uid,
            node,
            phase,
            ready,
            meta.creation_timestamp,
            meta.deletion_timestamp,
            meta.finalizers if meta.deletion_timestamp else (),
            status if disrupted or phase not in ("Running", "Succeeded") else None,
        )

    def _shape(self, pod: ApiPod, namespace: str, *, placed: bool) -> Shape:
        meta, spec, status, owner = pod.metadata, pod.spec, pod.status, pod.metadata.owner
        # Drop what differs between replicas and no longer matters: token volumes, and a daemon pod's pin.
        spec.volumes = spec.placing_volumes
        if placed and owner and behavior_of(qualified_kind(owner)).one_pod_per_node and spec.affinity:
            spec.affinity.node_affinity = None
        held = [
            (each.name, each.resources, each.allocated_resources)
            for each in status.container_statuses + status.init_container_statuses
            if each.resources
        ]
        needs_key = _encode((spec, held, bool(held) and resize_is_infeasible(status)))
        key = _digest(needs_key + _encode((namespace, meta.labels, owner, meta.generate_name, meta.annotations)))
        shape = self._shapes.get(key)
        if shape is None:
            needs = self._needs.get(_digest(needs_key))
            if needs is None:
                needs = self._needs[_digest(needs_key)] = Needs.of(spec, status)
            labels = {intern(name): intern(value) for name, value in meta.labels.items()}
            shape = Shape(intern(namespace), labels, needs, owner, meta.generate_name, meta.annotations)
            self._shapes[key] = shape
        return shape


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()

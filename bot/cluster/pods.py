"""Turns a decoded API pod into a slim Pod, sharing all that it has in common with its replicas."""

from hashlib import blake2b
from sys import intern
from typing import Any
from weakref import WeakValueDictionary

import msgspec
from msgspec import field

from bot.model.controllers import KUBELET, behavior_of, qualified_kind
from bot.model.mentions import hosts_in, names_in
from bot.model.meta import Meta, Owner, Record
from bot.model.pods import Needs, Pod, Shape
from bot.model.requests import resize_is_infeasible
from bot.model.spec import Container, ContainerState, ContainerStatus, Named, PendingStatus, PodSpec, PodStatus, Present

_PHASES = frozenset({"Pending", "Running", "Succeeded", "Failed", "Unknown"})
_DISRUPTION_TARGET = "DisruptionTarget"
_encode = msgspec.msgpack.encode
_decode_spec = msgspec.msgpack.Decoder(PodSpec).decode


class _Lifecycle(Record):
    post_start: Present | None = None


class _ApiContainer(Container):
    command: Any = None
    args: Any = None
    lifecycle: _Lifecycle | None = None


class _ApiSpec(PodSpec):
    containers: tuple[_ApiContainer, ...] = ()
    init_containers: tuple[_ApiContainer, ...] = ()
    image_pull_secrets: tuple[Named, ...] = ()


class ApiPod(Record):
    metadata: Meta
    kind: str = ""
    spec: _ApiSpec = field(default_factory=_ApiSpec)
    status: PodStatus = field(default_factory=PodStatus)


class PodInterner:
    def __init__(self) -> None:
        self._shapes: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()
        self._needs: WeakValueDictionary[bytes, Needs] = WeakValueDictionary()

    def slim(self, pod: ApiPod, default_namespace: str) -> Pod:
        meta, spec, status = pod.metadata, pod.spec, pod.status
        node = intern(spec.node_name)
        phase = intern(status.phase or ("Running" if node else "Pending"))
        if phase not in _PHASES:
            raise ValueError(f"{phase[:40]!r} is not a phase")
        ready = disrupted = False
        for condition in status.conditions:
            if condition.status == "True":
                ready = ready or condition.type == "Ready"
                disrupted = disrupted or condition.type == _DISRUPTION_TARGET
        namespace = meta.namespace or default_namespace
        if phase == "Pending":
            status = _while_pending(status, spec, namespace)
        shape = self._shape(pod, namespace)
        needs_status = disrupted or phase == "Pending" or not (ready or phase == "Succeeded")
        init_seconds = _init_seconds(status) if status.init_container_statuses and phase != "Pending" else 0
        return Pod(
            name=meta.name,
            shape=shape,
            uid=meta.uid,
            node=node,
            phase=phase,
            ready=ready,
            created=meta.creation_timestamp,
            deleted=meta.deletion_timestamp,
            finalizers=meta.finalizers if meta.deletion_timestamp else (),
            status=_trimmed(status, phase) if needs_status else None,
            init_seconds=init_seconds,
            version=meta.version if meta.resource_version else 0,
        )

    def _shape(self, pod: ApiPod, namespace: str) -> Shape:
        meta, spec, status, owner = pod.metadata, pod.spec, pod.status, pod.metadata.owner
        if owner is None and meta.annotations.mirror and spec.node_name:  # a static pod, as older kubelets report it
            owner = Owner(KUBELET.kind, spec.node_name, controller=True, api_version="v1")
        # Drop what differs between replicas and no longer matters: the node, token volumes, and a daemon pod's pin.
        if spec.node_name and spec.affinity and owner and behavior_of(qualified_kind(owner)).one_pod_per_node:
            spec.affinity.node_affinity = None
        spec.node_name = ""
        if spec.volumes:
            spec.volumes, spec.set_aside = spec.placing_volumes, spec.other_volumes
        for container in spec.containers + spec.init_containers:
            container.command = container.args = container.lifecycle = None
        spec.image_pull_secrets = ()

        resized = [
            (container.name, container.resources, container.allocated_resources)
            for container in status.container_statuses + status.init_container_statuses
            if container.resources
        ]
        if spec.resources and status.resources:
            resized.append(("", status.resources, status.allocated_resources))
        encoded_needs = _encode((spec, resized, bool(resized) and resize_is_infeasible(status)))
        key = _digest(encoded_needs + _encode((namespace, meta.labels, owner, meta.generate_name, meta.annotations)))
        shape = self._shapes.get(key)
        if shape is None:
            shape = Shape(
                namespace=intern(namespace),
                labels={intern(name): intern(value) for name, value in meta.labels.items()},
                needs=self._shared_needs(_digest(encoded_needs), pod),
                owner=owner,
                generate_name=meta.generate_name,
                annotations=meta.annotations,
            )
            self._shapes[key] = shape
        return shape

    def _shared_needs(self, key: bytes, pod: ApiPod) -> Needs:
        needs = self._needs.get(key)
        if needs is None:
            needs = Needs.of(_decode_spec(_encode(pod.spec)), pod.status)
            self._needs[key] = needs
        return needs


def _while_pending(status: PodStatus, spec: _ApiSpec, namespace: str) -> PodStatus:
    mentions, awaited, hooked = {}, {}, []
    for container in spec.containers + spec.init_containers:
        if container.command or container.args:
            mentions[container.name] = names_in(container.command, container.args, namespace)
        if container.lifecycle and container.lifecycle.post_start:
            hooked.append(container.name)
    for container in spec.init_containers if spec.node_name else ():
        if hosts := hosts_in(container.command, container.args):
            awaited[container.name] = hosts
    pull_secrets = tuple(secret.name for secret in spec.image_pull_secrets if secret.name)
    if not (mentions or hooked or pull_secrets):
        return status
    reported = msgspec.structs.asdict(status)
    return PendingStatus(
        **reported, mentions=mentions, awaited=awaited, hooked=tuple(hooked), pull_secrets=pull_secrets
    )


def _init_seconds(status: PodStatus) -> int:
    seconds = 0.0
    for container in status.init_container_statuses:
        run = container.state.terminated if container.state else None
        if run and not run.exit_code and (began := run.began) and (ended := run.ended):
            seconds += (ended - began).total_seconds()
    return int(seconds)


def _trimmed(status: PodStatus, phase: str) -> PodStatus:
    """A Pending pod's status is all evidence. Of any other, only why it is not ready or had to leave is kept."""
    if phase == "Pending":
        for condition in status.conditions:
            condition.message = intern(condition.message)
        return status
    is_running = phase == "Running"
    status.container_statuses = _troubled(status.container_statuses) if is_running else ()
    status.init_container_statuses = _troubled(status.init_container_statuses) if is_running else ()
    kept = (_DISRUPTION_TARGET, "Initialized" if phase == "Failed" else "Ready")
    status.conditions = tuple(condition for condition in status.conditions if condition.type in kept)
    return status


def _troubled(containers: tuple[ContainerStatus, ...]) -> tuple[ContainerStatus, ...]:
    return tuple(
        ContainerStatus(
            container.name,
            _without_output(container.state),
            _without_output(container.last_state),
            restart_count=container.restart_count,
            started=container.started,
        )
        for container in containers
        if not container.ready
    )


def _without_output(state: ContainerState | None) -> ContainerState | None:
    """The message of a container that has ended is the program's own, unless it never ran."""
    if state and state.terminated and not state.terminated.never_ran:
        state.terminated.message = ""
    return state


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()

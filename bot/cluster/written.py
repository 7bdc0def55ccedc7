"""Reads what slim records leave out of a workload. Only `fit` needs that, and only of a manifest's workloads."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, field

from bot.cluster.decode import Decoded, Decoder, without_nulls
from bot.model import kinds
from bot.model.argo_rollouts import ArgoRollout
from bot.model.builder import Item
from bot.model.controllers import Controller
from bot.model.kinds import AnyKind
from bot.model.meta import Object, Record
from bot.model.selectors import LabelSelector, selects, show_selector
from bot.model.spec import Named
from bot.model.template_digests import RESTARTED_AT, TemplateDigest
from bot.model.templates import ConfigSource, TemplateWithSources


class _ApplyRecord(Record):
    last_applied: str = field(default="", name="kubectl.kubernetes.io/last-applied-configuration")


class _WrittenMeta(Record):
    annotations: _ApplyRecord = field(default_factory=_ApplyRecord)


class _Mounts(Record):
    name: str = ""
    volume_mounts: tuple[Named, ...] = ()
    volume_devices: tuple[Named, ...] = ()


class _MountingSpec(Record):
    containers: tuple[_Mounts, ...] = ()
    init_containers: tuple[_Mounts, ...] = ()
    volumes: tuple[Named, ...] = ()


class Written(Record):
    """A controller or a pod in full. It holds environment values, so it is never kept."""

    metadata: _WrittenMeta = field(default_factory=_WrittenMeta)
    spec: dict[str, Any] = {}

    @classmethod
    def of(cls, raw: Raw | bytes | str) -> "Written":
        whole = msgspec.json.decode(raw)
        written = msgspec.convert(without_nulls(whole), cls)
        with suppress(KeyError, TypeError):
            if whole["spec"]["template"]["metadata"]["annotations"] is None:  # kubectl then clears even a restart's
                written.spec["template"]["metadata"]["annotations"] = {RESTARTED_AT: None}
        return written

    @property
    def template(self) -> dict[str, Any]:
        if "jobTemplate" in self.spec:
            return msgspec.convert(self.spec["jobTemplate"], Written).template
        if "containers" in self.spec:
            return {"spec": self.spec}
        return msgspec.convert(self.spec.get("template", {}), dict[str, Any])

    @property
    def sources(self) -> tuple[ConfigSource, ...]:
        return tuple(msgspec.convert(self.template, TemplateWithSources, strict=False).spec.sources)

    def faults(self, controller: Controller | None) -> Iterator[str]:
        """What the API server would refuse. There is no controller for a bare pod."""
        defined = set()
        if controller:
            yield from self._selector_faults(controller)
            defined = {claim.metadata.name for claim in controller.spec.volume_claim_templates}
        spec = msgspec.convert(self.template.get("spec", {}), _MountingSpec)
        defined.update(volume.name for volume in spec.volumes)
        for container in spec.containers + spec.init_containers:
            for mount in container.volume_mounts + container.volume_devices:
                if mount.name not in defined:
                    yield f"the container {container.name} mounts the volume {mount.name}, which is not in its volumes"

    def _selector_faults(self, controller: Controller) -> Iterator[str]:
        template = controller.template
        if template is None:
            return
        selector = msgspec.convert(self.spec.get("selector", {}), LabelSelector).requirements
        if not selector and controller.behavior.serves:
            yield "it has no spec.selector, or an empty one"
        elif unmet := [rule for rule in selector if not selects((rule,), template.metadata.labels)]:
            yield f"its selector asks for {show_selector(tuple(unmet))}, which its template's labels do not match"

    def add_to(self, controller: Controller, last_applied: "Written | None" = None) -> None:
        controller.digest = TemplateDigest.of(self.template, last_applied.template if last_applied else None)
        controller.sources = self.sources


class ComparingDecoder(Decoder):
    """Decodes a cluster, with a digest for each template that a manifest would replace, and for no other."""

    def __init__(self, manifest: Iterable[Decoded]) -> None:
        super().__init__()
        self._compared: set[tuple[str, str]] = set()
        self._namespaces: dict[str, Object] = {}  # as the manifest has them
        for kind, item in manifest:
            if kind is kinds.NAMESPACE and isinstance(item, Object):
                self._namespaces[item.name] = item
            if isinstance(item, Controller):
                self._compared.add((item.namespace, item.name))
            if isinstance(item, ArgoRollout) and item.spec.workload_ref:
                self._compared.add((item.namespace, item.spec.workload_ref.name))

    def one(self, kind: AnyKind, raw: Raw | bytes) -> Item | None:
        item = super().one(kind, raw)
        if kind is kinds.NAMESPACE and isinstance(item, Object) and item.name in self._namespaces:
            for key in _applied_labels(raw) - self._namespaces[item.name].labels.keys():
                item.labels.pop(key, None)
        if isinstance(item, Controller) and self._is_compared(item):
            try:
                written = Written.of(raw)
                written.add_to(item, _last_applied(written, item))
            except ValueError:
                return item  # without a digest, it counts as changed
        return item

    def _is_compared(self, controller: Controller) -> bool:
        """An Argo Rollout's template is known only from the ReplicaSets that have its pods."""
        owner = controller.metadata.owner
        if owner and owner.kind == ArgoRollout.behavior.kind:
            return controller.desired > 0 and (controller.namespace, owner.name) in self._compared
        return (controller.namespace, controller.name) in self._compared


def _applied_labels(raw: Raw | bytes) -> set[str]:
    """`kubectl apply` takes these away if the next manifest leaves them out, and keeps those that others gave."""
    with suppress(ValueError):
        return set(msgspec.json.decode(Written.of(raw).metadata.annotations.last_applied, type=Object).labels)
    return set()


def _last_applied(written: Written, controller: Controller) -> Written | None:
    """Helm keeps its own record, so kubectl's is then out of date. That on a Rollout's ReplicaSet is not its own."""
    record = written.metadata.annotations.last_applied
    if not record or controller.metadata.annotations.helm_release or controller.behavior.is_one_revision:
        return None
    return Written.of(record)

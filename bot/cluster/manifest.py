"""Decodes a manifest. Unlike a dump, nothing in it that makes pods may be passed over in silence."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from bot.cluster.decode import Decoded, Decoder, decoder_of, without_nulls
from bot.cluster.written import Written
from bot.model import kinds
from bot.model.argo_rollouts import ArgoRollout
from bot.model.builder import Item
from bot.model.controllers import ARGO_ROLLOUT, Controller, Job, qualified_kind
from bot.model.kinds import AnyKind, Kind
from bot.model.manifest_pods import ManifestPod
from bot.model.meta import Meta, Object, Owner, Record, group_of, is_built_in
from bot.model.pod_makers import NotJudged, probably_makes_pods
from bot.model.pods import Pod
from bot.model.policies import HorizontalAutoscaler, ScaleSpec
from bot.model.snapshot import Skipped
from bot.model.templates import CONFIG_MAP, SECRET, ConfigSource
from bot.model.workloads import Workload

_COMMANDS = re.compile(r'"(?:command|args)":\[((?:"(?:[^"\\]|\\.)*",?)*)')
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


class _ScaleTarget(Record):
    name: str
    kind: str = "Deployment"
    api_version: str = "apps/v1"


class _ScaledObjectSpec(Record):
    scale_target_ref: _ScaleTarget
    min_replica_count: int = 0
    max_replica_count: int = 100


class _ScaledObject(Object):
    spec: _ScaledObjectSpec

    def as_autoscaler(self) -> HorizontalAutoscaler:
        """The one that KEDA makes of it."""
        spec, target = self.spec, self.spec.scale_target_ref
        return HorizontalAutoscaler(
            msgspec.structs.replace(self.metadata, name=f"keda-hpa-{self.name}"),
            ScaleSpec(
                Owner(target.kind, target.name, api_version=target.api_version),
                min_replicas=max(1, spec.min_replica_count),
                max_replicas=spec.max_replica_count,
            ),
        )


class _AnyObject(Record):
    api_version: Any = None
    metadata: Any = None
    spec: Any = None


class OtherKind(NamedTuple):
    """An object that is not simulated, as it is written."""

    api_version: str
    kind: str
    metadata: Meta  # with the namespace that it would get, if its kind has any
    raw: bytes

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    @property
    def whole(self) -> dict[str, Any]:
        return msgspec.json.decode(self.raw, type=dict[str, Any])


# Read from manifests, and never from a cluster.
_KINDS = {
    (kind.group, kind.name): kind
    for kind in (
        Kind(ARGO_ROLLOUT.group, ARGO_ROLLOUT.kind, "rollouts", ArgoRollout, namespaced=True),
        Kind("keda.sh", "ScaledObject", "scaledobjects", _ScaledObject, namespaced=True),
    )
}


class ManifestDecoder(Decoder):
    def __init__(self, default_namespace: str) -> None:
        super().__init__(default_namespace)
        self.other_objects = 0  # of kinds that are not read
        self.other_kinds: list[OtherKind] = []  # those of them that are no Secrets
        self.not_judged: list[NotJudged] = []
        # Secrets and ConfigMaps, with their namespaces. One that a Job or a custom resource names may be made in any.
        self.may_make: set[tuple[str, ConfigSource]] = set()
        self._pod_makers: list[tuple[Controller | Pod, bytes]] = []

    def in_full(self, maker: Controller | Pod) -> dict[str, Any] | None:
        """The object that holds its template, with environment values. None if the manifest only refers to that."""
        reference = maker.spec.workload_ref if isinstance(maker, ArgoRollout) else None
        for item, raw in reversed(self._pod_makers):
            if reference is None:
                holds_template = item is maker
            else:
                referenced = Workload(maker.namespace, qualified_kind(reference), reference.name)
                holds_template = isinstance(item, Controller) and Workload.of_controller(item) == referenced
            if holds_template:
                return dict(without_nulls(msgspec.json.decode(raw)))
        return None

    def array(self, data: bytes | Raw, kind_name: str = "", group: str = "") -> list[Decoded]:
        """One by one, even if they are all pods."""
        return [each for raw in decoder_of(list[Raw]).decode(data) for each in self.any_object(raw, kind_name, group)]

    def one(self, kind: AnyKind, raw: Raw | bytes) -> Item | None:
        item = super().one(kind, raw)
        if not isinstance(item, Controller | Pod):
            return item
        try:
            written = Written.of(raw)
            if faults := list(written.faults(item if isinstance(item, Controller) else None)):
                return Skipped(kind.name, item.namespace, item.name, "; ".join(faults))
            if isinstance(item, Pod):
                item = ManifestPod(**msgspec.structs.asdict(item), sources=written.sources)
            else:
                written.add_to(item)
            self._pod_makers.append((item, bytes(raw)))
            if isinstance(item, Job):
                self._note_names(_COMMANDS.findall(msgspec.json.format(bytes(raw), indent=-1).decode()))
        except ValueError as error:
            return Skipped(kind.name, item.namespace, item.name, str(error))
        return item

    def of_other_kind(self, raw: Raw | bytes, kind_name: str, group: str) -> Iterator[Decoded]:
        if kind := _KINDS.get((group, kind_name)):
            item = self.one(kind, raw)
            if isinstance(item, _ScaledObject):
                yield kinds.HORIZONTAL_AUTOSCALER, item.as_autoscaler()
            elif item:
                yield kind, item
            return
        self.other_objects += 1
        found = msgspec.json.decode(raw, type=_AnyObject)
        meta = found.metadata if isinstance(found.metadata, dict) else {}
        namespace, name = str(meta.get("namespace") or self._namespace), str(meta.get("name") or "")
        if kind_name != SECRET:
            api_version = str(found.api_version or "")
            self.other_kinds.append(OtherKind(api_version, kind_name, Meta(name, namespace), bytes(raw)))
        if kind_name in (CONFIG_MAP, SECRET):
            self.may_make.add((namespace, ConfigSource(kind_name, name)))
        elif not is_built_in(group) and not group.endswith(".k8s.io"):  # as an ExternalSecret or a Certificate does
            self._note_names([meta.get("name"), found.spec])
        if probably_makes_pods(kind_name, group, found.spec):
            unjudged = NotJudged(
                api_version=str(found.api_version or group),
                kind=kind_name,
                namespace=str(meta.get("namespace") or ""),
                name=str(meta.get("name") or meta.get("generateName") or "(unnamed)"),
                reason="it probably makes pods, and its kind is not simulated",
            )
            self.not_judged.append(unjudged)

    def _note_names(self, value: object) -> None:
        for name in _NAME.findall(str(value)):
            self.may_make |= {("", ConfigSource(kind, name)) for kind in (CONFIG_MAP, SECRET)}

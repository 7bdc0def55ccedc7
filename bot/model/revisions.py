"""A workload's revisions: a Deployment keeps them as ReplicaSets, a StatefulSet or DaemonSet as ControllerRevisions."""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import field

from bot.model.controllers import DaemonSet, ReplicaSet, StatefulSet, qualified_kind, revision_of
from bot.model.meta import Object, Record
from bot.model.spec import Template
from bot.model.templates import SpecWithSources, TemplateWithSources, pack, unpack, unpack_with_sources


class Revision(NamedTuple):
    number: int  # as `kubectl rollout history` shows it
    hash: str  # what `revision_of` gives for its pods
    created: datetime | None
    packed_template: bytes
    ready: int = 0  # pods, as its ReplicaSet counts them

    @property
    def template(self) -> Template:
        return unpack(self.packed_template)

    @property
    def spec(self) -> SpecWithSources:
        return unpack_with_sources(self.packed_template)

    @classmethod
    def of_replica_set(cls, replica_set: ReplicaSet) -> "Revision | None":
        number, template = replica_set.metadata.annotations.revision, replica_set.template
        if not number.isdecimal() or template is None:
            return None
        template_hash = revision_of(template.metadata.labels) or replica_set.name.rpartition("-")[2]
        created = replica_set.metadata.creation_timestamp
        return cls(int(number), template_hash, created, replica_set.packed_template, ready=replica_set.ready)


class _SpecPatch(Record):
    template: TemplateWithSources = field(default_factory=TemplateWithSources)


class _TemplatePatch(Record):
    spec: _SpecPatch = field(default_factory=_SpecPatch)


class ControllerRevision(Object):
    revision: int = 0
    data: Any = None  # any controller may keep anything here; it is dropped once read
    packed_template: bytes = b""

    def __post_init__(self) -> None:
        data, self.data = self.data, None
        owner = self.metadata.owner
        if data and owner and qualified_kind(owner) in (StatefulSet.behavior.kind, DaemonSet.behavior.kind):
            self.packed_template = pack(msgspec.convert(data, _TemplatePatch).spec.template)

    def as_revision(self) -> Revision | None:
        """A DaemonSet labels its pods with the revision's hash, and a StatefulSet with its whole name."""
        if not self.packed_template:
            return None
        template_hash = revision_of(self.labels) or self.name
        return Revision(self.revision, template_hash, self.metadata.creation_timestamp, self.packed_template)

"""The template of one revision of a workload, with the Secrets and ConfigMaps that it names.

A cluster keeps ten or so revisions of every workload, and few are ever looked at. So each is held packed, in a fifth
of the memory. Environment values are not decoded, and commands are kept only as part of a checksum.
"""

from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
from msgspec import field

from bot.model.meta import Meta, Record
from bot.model.requests import pod_limits, pod_requests
from bot.model.spec import Container, Named, PodSpec, Template, Volume
from bot.model.text import Code, Phrase, say

SECRET, CONFIG_MAP = "Secret", "ConfigMap"


class _SourceName(Record):
    name: str = ""
    key: str = ""
    optional: bool = False


class _ValueSource(Record):
    secret_key_ref: _SourceName | None = None
    config_map_key_ref: _SourceName | None = None


class _EnvVar(Record):
    name: str = ""
    value_from: _ValueSource | None = None

    @property
    def sources(self) -> list["ConfigSource"]:
        return _named(self.value_from.secret_key_ref, self.value_from.config_map_key_ref) if self.value_from else []


class _EnvSource(Record):
    prefix: str = ""
    secret_ref: _SourceName | None = None
    config_map_ref: _SourceName | None = None


class ContainerWithSources(Container):
    env: tuple[_EnvVar, ...] = ()  # only those that come from a Secret or a ConfigMap
    env_from: tuple[_EnvSource, ...] = ()
    # These two, and the names of the variables with plain values, are dropped once they are in `checksum`.
    command: Any = None
    args: Any = None
    checksum: int = 0
    # And these, once they are in `hooks_checksum`.
    startup_probe: Any = None
    lifecycle: Any = None
    hooks_checksum: int = 0

    def __post_init__(self) -> None:
        names = [variable.name for variable in self.env if variable.value_from is None]
        settings = (self.command or None, self.args or None, names)
        if any(settings):
            self.checksum = crc32(msgspec.msgpack.encode(settings, order="sorted"))
        if self.startup_probe or self.lifecycle:
            self.hooks_checksum = crc32(msgspec.msgpack.encode((self.startup_probe, self.lifecycle), order="sorted"))
        self.command = self.args = self.startup_probe = self.lifecycle = None
        self.env = tuple([variable for variable in self.env if variable.value_from and variable.sources])

    @property
    def sources(self) -> list["ConfigSource"]:
        sources = []
        for whole in self.env_from:
            sources += _named(whole.secret_ref, whole.config_map_ref)
        for variable in self.env:
            sources += variable.sources
        return sources


class _SecretVolume(Record):
    secret_name: str = ""
    optional: bool = False


class _Projection(Record):
    secret: _SourceName | None = None
    config_map: _SourceName | None = None


class _Projected(Record):
    sources: tuple[_Projection, ...] = ()


class VolumeWithSources(Volume):
    secret: _SecretVolume | None = None
    config_map: _SourceName | None = None
    projected: _Projected | None = None

    @property
    def sources(self) -> list["ConfigSource"]:
        sources = _named(None, self.config_map)
        if self.secret:
            sources.append(ConfigSource(SECRET, self.secret.secret_name, optional=self.secret.optional))
        for part in self.projected.sources if self.projected else ():
            sources += _named(part.secret, part.config_map)
        return sources


class SpecWithSources(PodSpec):
    containers: tuple[ContainerWithSources, ...] = ()
    init_containers: tuple[ContainerWithSources, ...] = ()
    volumes: tuple[VolumeWithSources, ...] = ()
    image_pull_secrets: tuple[Named, ...] = ()

    @property
    def sources(self) -> list["ConfigSource"]:
        """What its pods cannot start without."""
        sources = [ConfigSource(SECRET, secret.name) for secret in self.image_pull_secrets]
        for volume in self.volumes:
            sources += volume.sources
        for container in self.containers + self.init_containers:
            sources += container.sources
        return [source for source in dict.fromkeys(sources) if not source.optional]


class TemplateWithSources(Record):
    metadata: Meta = field(default_factory=Meta)
    spec: SpecWithSources = field(default_factory=SpecWithSources)


class ConfigSource(NamedTuple):
    kind: str  # Secret or ConfigMap
    name: str
    key: str = ""
    optional: bool = False

    @property
    def title(self) -> Phrase:
        return say("the {kind} {name}", kind=self.kind, name=Code(self.name))

    @property
    def title_with_key(self) -> Phrase:
        return say("the key {key} of {source}", key=Code(self.key), source=self.title) if self.key else self.title


def pack(template: TemplateWithSources) -> bytes:
    pod_requests(template.spec)  # a bad quantity fails here, not in a filter
    pod_limits(template.spec)
    return msgspec.msgpack.encode(template)


@lru_cache(maxsize=256)
def unpack(packed: bytes) -> Template:
    return msgspec.msgpack.decode(packed, type=Template)


@lru_cache(maxsize=256)
def unpack_with_sources(packed: bytes) -> SpecWithSources:
    return msgspec.msgpack.decode(packed, type=TemplateWithSources).spec


def _named(secret: _SourceName | None, config_map: _SourceName | None) -> list[ConfigSource]:
    sources = []
    for kind, reference in ((SECRET, secret), (CONFIG_MAP, config_map)):
        if reference:
            sources.append(ConfigSource(kind, reference.name, reference.key, optional=reference.optional))
    return sources

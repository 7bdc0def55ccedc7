"""The template of one revision of a workload, with the Secrets and ConfigMaps that it names.

A cluster keeps ten or so revisions of every workload, and few are ever looked at. So each is held packed, in a fifth
of the memory. Environment values are never decoded.
"""

from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import field

from bot.model.meta import Meta, Record
from bot.model.requests import pod_limits, pod_requests
from bot.model.spec import Container, Named, PodSpec, Template, Volume


class _KeySelector(Record):
    name: str = ""
    key: str = ""


class _ValueSource(Record):
    secret_key_ref: _KeySelector | None = None
    config_map_key_ref: _KeySelector | None = None


class _EnvVar(Record):
    value_from: _ValueSource | None = None


class _EnvSource(Record):
    secret_ref: Named | None = None
    config_map_ref: Named | None = None


class _ContainerWithSources(Container):
    env: tuple[_EnvVar, ...] = ()
    env_from: tuple[_EnvSource, ...] = ()


class _SecretVolume(Record):
    secret_name: str = ""


class _VolumeWithSources(Volume):
    secret: _SecretVolume | None = None
    config_map: Named | None = None


class _SpecWithSources(PodSpec):
    containers: tuple[_ContainerWithSources, ...] = ()
    init_containers: tuple[_ContainerWithSources, ...] = ()
    volumes: tuple[_VolumeWithSources, ...] = ()
    image_pull_secrets: tuple[Named, ...] = ()


class TemplateWithSources(Record):
    metadata: Meta = field(default_factory=Meta)
    spec: _SpecWithSources = field(default_factory=_SpecWithSources)


class ConfigSource(NamedTuple):
    kind: str  # Secret or ConfigMap
    name: str
    key: str = ""


def pack(template: TemplateWithSources) -> bytes:
    pod_requests(template.spec)  # a bad quantity fails here, not in a filter
    pod_limits(template.spec)
    return msgspec.msgpack.encode(template)


@lru_cache(maxsize=256)
def unpack(packed: bytes) -> Template:
    return msgspec.msgpack.decode(packed, type=Template)


def config_sources(packed: bytes) -> list[ConfigSource]:
    """What the template's pods cannot start without."""
    spec = msgspec.msgpack.decode(packed, type=TemplateWithSources).spec
    sources = [ConfigSource("Secret", secret.name) for secret in spec.image_pull_secrets]
    for volume in spec.volumes:
        if volume.secret:
            sources.append(ConfigSource("Secret", volume.secret.secret_name))
        if volume.config_map:
            sources.append(ConfigSource("ConfigMap", volume.config_map.name))
    for container in spec.containers + spec.init_containers:
        sources += _of_environment(container)
    return list(dict.fromkeys(sources))


def _of_environment(container: _ContainerWithSources) -> list[ConfigSource]:
    sources = []
    for whole in container.env_from:
        if whole.secret_ref:
            sources.append(ConfigSource("Secret", whole.secret_ref.name))
        if whole.config_map_ref:
            sources.append(ConfigSource("ConfigMap", whole.config_map_ref.name))
    for variable in container.env:
        source = variable.value_from or _ValueSource()
        if source.secret_key_ref:
            sources.append(ConfigSource("Secret", source.secret_key_ref.name, source.secret_key_ref.key))
        if source.config_map_key_ref:
            sources.append(ConfigSource("ConfigMap", source.config_map_key_ref.name, source.config_map_key_ref.key))
    return sources

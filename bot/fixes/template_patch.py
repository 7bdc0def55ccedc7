"""Turns two states of a template, as admission leaves them, into the edit that a simulation applies to its pods."""

from collections.abc import Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from bot.model.proposals import JsonObject
from bot.model.spec import Container, PodSpec


def edit_between(before: PodSpec, after: PodSpec) -> Callable[[PodSpec], PodSpec]:
    """It touches only what differs, so a pod keeps its own claims and whatever a webhook gave it."""
    changed = _changed(before, after)
    containers = {}
    for old, new in zip(before.all_containers, after.all_containers, strict=True):
        containers[new.name] = _changed(old, new)
    return partial(_edited, changed, containers)


def _changed(before: msgspec.Struct, after: msgspec.Struct) -> JsonObject:
    values = msgspec.structs.asdict(after)
    return {name: value for name, value in values.items() if value != getattr(before, name)}


def _edited(changed: JsonObject, containers: dict[str, JsonObject], spec: PodSpec) -> PodSpec:
    def edit(container: Container) -> Container:
        return replace(container, **containers.get(container.name, {}))

    lists = {"containers": tuple(map(edit, spec.containers)), "init_containers": tuple(map(edit, spec.init_containers))}
    return replace(spec, **changed | lists)

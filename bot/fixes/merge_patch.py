"""Strategic merge patches to a pod's spec, applied as the API server would, for the fields that a fix changes."""

from typing import Any, TypeVar

import msgspec

from bot.model.proposals import JsonObject
from bot.model.spec import PodSpec
from bot.scheduling.changes import as_data

Spec = TypeVar("Spec", bound=PodSpec)

REPLACE = {"$patch": "replace"}  # as a list's last item, it keeps the list from being merged
# Any other list is replaced whole.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "volumes": "name",
    "env": "name",
    "ports": "containerPort",
}


def patched(spec: Spec, patch: JsonObject) -> Spec:
    return msgspec.convert(_without_directives(combined(as_data(spec), patch)), type(spec))


def combined(first: JsonObject, second: JsonObject) -> JsonObject:
    """One patch that does what both do."""
    result = dict(first)
    for field, value in second.items():
        before = first.get(field)
        if isinstance(value, dict) and isinstance(before, dict):
            result[field] = combined(before, value)
        elif before and value and field in _MERGE_KEYS:
            result[field] = _merged_by(_MERGE_KEYS[field], before, value)
        else:
            result[field] = value
    return result


def _merged_by(key: str, first: list[JsonObject], second: list[JsonObject]) -> list[JsonObject]:
    members = {member.get(key): member for member in first}
    for member in second:
        members[member[key]] = combined(members.get(member[key], {}), member)
    return list(members.values())


def _without_directives(value: Any) -> Any:
    """A null removes its field."""
    if isinstance(value, dict):
        return {field: _without_directives(member) for field, member in value.items() if member is not None}
    if isinstance(value, list):
        return [_without_directives(member) for member in value if member != REPLACE]
    return value

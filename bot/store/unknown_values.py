"""Reads values that only a later release knows, as a database holds them after a downgrade.

A release may add causes, transitions, kinds of message and kinds of fact without a migration. If reading one raised,
a single row would stop every scan. So each is read as a stand-in. The row itself keeps what it held, because only the
columns that are given a new value are ever written back.
"""

from enum import Enum
from functools import cache, lru_cache
from typing import Any

import msgspec
from msgspec import inspect

from bot.incidents.incident import Transition
from bot.incidents.outbox import MessageKind
from bot.model.causes import Cause
from bot.model.findings import RootKind

_STAND_INS: dict[type[Enum], Enum] = {
    Cause: Cause.UNKNOWN,
    MessageKind: MessageKind.UNKNOWN,
    RootKind: RootKind.COMPONENT,
    Transition: Transition.RECOUNTED,  # every entry of the log holds a count, which is all that the digest needs
}
_UNKNOWN_FACT = "…"


def read_enum(members: type[Enum], value: str) -> Any:
    """An unknown value of an enum that has no stand-in is read as None, as if nothing had been recorded."""
    try:
        return members(value)
    except ValueError:
        return _STAND_INS.get(members)


@lru_cache(maxsize=1024)
def read_struct(struct: type[msgspec.Struct], text: str) -> Any:
    """Every scan reads the facts of every active incident, and most are as they were. Answers then find them here."""
    try:
        return msgspec.json.decode(text, type=struct)
    except msgspec.ValidationError:
        document = _with_stand_ins(msgspec.json.decode(text), _schema(struct))
        return msgspec.convert(document, type=struct)


@cache
def _schema(struct: type[msgspec.Struct]) -> inspect.Type:
    return inspect.type_info(struct)


def _with_stand_ins(value: Any, expected: inspect.Type) -> Any:
    """Walks decoded JSON beside the type that it should have."""
    match expected:
        case inspect.EnumType():
            return read_enum(expected.cls, value)
        case inspect.LiteralType() if value not in expected.values:
            return expected.values[0]
        case inspect.VarTupleType():
            return [_with_stand_ins(item, expected.item_type) for item in value]
        case inspect.DictType():
            return {key: _with_stand_ins(item, expected.value_type) for key, item in value.items()}
        case inspect.StructType():
            return _struct_with_stand_ins(value, expected)
        case inspect.UnionType():
            return _union_with_stand_ins(value, expected)
    return value


def _struct_with_stand_ins(value: dict[str, Any], expected: inspect.StructType) -> dict[str, Any]:
    fields = dict(value)
    for field in expected.fields:
        if field.encode_name in fields:
            fields[field.encode_name] = _with_stand_ins(fields[field.encode_name], field.type)
    return fields


def _union_with_stand_ins(value: Any, expected: inspect.UnionType) -> Any:
    """`Fact` is the only stored union with more than one struct, so an object with an unknown tag is a fact."""
    if not isinstance(value, dict):
        return value
    for option in expected.types:
        if not isinstance(option, inspect.StructType):
            continue
        if option.tag_field is None or value.get(option.tag_field) == option.tag:
            return _struct_with_stand_ins(value, option)
    return _UNKNOWN_FACT

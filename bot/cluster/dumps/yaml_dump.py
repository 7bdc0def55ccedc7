"""Reads YAML dumps item by item, so that a large List streams."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from bot.cluster.decode import Decoded, Decoder
from bot.cluster.dumps.stream import OverLimit, Stream, Unreadable
from bot.model.errors import YamlError, YamlOverLimit
from bot.model.yaml_values import Keys, YamlReader

MOST_ALIASED = 1_000_000  # values, in a file or in all the files of an archive

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_BOOLEAN_FIELDS = frozenset({"hostNetwork", "suspend", "unschedulable", "controller", "globalDefault"})
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
# To the API these are strings, or hold only strings, however they are spelled.
_TEXT_FIELDS = frozenset({"name", "namespace", "value", "uid", "key", "message"})
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector", "values"})


def read_yaml(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    reader = YamlReader(stream, _as_in_json, most_aliased=MOST_ALIASED)
    reader.aliased = stream.spent.aliased
    try:
        for value, kind in _objects(reader):
            if not isinstance(value, dict):
                raise Unreadable("it holds text or numbers, not Kubernetes objects")
            yield from decoder.any_object(msgspec.json.encode(value), kind)
    except YamlOverLimit as error:
        raise OverLimit(str(error)) from error
    except YamlError as error:
        raise Unreadable(f"it is neither JSON nor YAML: {error}") from error
    finally:
        stream.spent.aliased = reader.aliased


def _objects(reader: YamlReader) -> Iterator[tuple[Any, str]]:
    """Each document, or each item of one that is a list, with the kind that its list gives it."""
    while reader.next_document():
        if reader.at_sequence:
            for item in reader.items():
                yield item, ""
            yield {"kind": "List"}, ""
        elif reader.at_mapping:
            yield from _object_or_list(reader)
        elif (value := reader.value()) is not None:  # an empty document is no mistake
            yield value, ""


def _object_or_list(reader: YamlReader) -> Iterator[tuple[Any, str]]:
    fields: dict[str, Any] = {}
    streamed = False
    for key in reader.fields():
        if key == "items" and reader.at_sequence:
            streamed = True
            kind = str(fields.get("kind", ""))
            fields[key] = []
            for item in reader.items(depth=1):
                if kind or not isinstance(item, dict) or item.get("kind"):
                    yield item, kind.removesuffix("List")
                else:  # only the list's kind, which is still to come, says what it is. JSON takes less memory
                    fields[key].append(msgspec.Raw(msgspec.json.encode(item)))
        else:
            fields[key] = reader.value((key,), depth=1)
    # YAML has no closing bracket, but kubectl writes a list's kind after its items.
    kind = str(fields.get("kind") or "")
    if "items" in fields and "apiVersion" in fields and not kind.lower().endswith("list") and (streamed or not kind):
        raise Unreadable("the YAML is cut off: its list has no kind")
    if streamed:
        fields = {"kind": "List"} | fields
    yield fields, ""


def _as_in_json(text: str, keys: Keys) -> Any:
    """An unquoted scalar as the API's JSON would carry it, in which times and decimals are text."""
    field = keys[-1] if keys else ""
    is_text = field in _TEXT_FIELDS or not _TEXT_MAPS.isdisjoint(keys)
    if is_text and text not in ("", "null"):
        return text
    if field in _BOOLEAN_FIELDS and text.lower() in ("yes", "no", "on", "off"):  # kubectl reads YAML 1.1
        return text.lower() in ("yes", "on")
    if len(text) < 6 and text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    return int(text) if _INTEGER.fullmatch(text) else text

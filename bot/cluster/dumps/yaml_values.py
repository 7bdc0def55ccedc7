"""Builds plain values from the YAML parser's events, within limits.

PyYAML's own loader holds a whole document several times over, recurses in C, and expands aliases without
bound. Building from events lets a large List stream, and lets the limits refuse before any harm.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from bot.cluster.dumps.stream import OverLimit, Spent, Stream, Unreadable

MOST_DEPTH = 200
MOST_ALIASED = 1_000_000  # values, counting each alias as all that it stands for

_EventParser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_BOOLEAN_FIELDS = frozenset({"hostNetwork", "suspend", "unschedulable", "controller", "globalDefault"})
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
# Mappings whose values are strings to the API, however they are spelled.
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector", "values"})
_TEXT_FIELDS = _TEXT_MAPS | {"name", "namespace", "value", "uid", "key", "message"}


def load_yaml(text: str) -> Any:
    """The first document, or None if there is none."""
    for value, _ in yaml_objects(text):
        return value
    return None


def yaml_objects(source: Stream | str) -> Iterator[tuple[Any, str]]:
    """Each document, or each item of one that is a list, with the kind that its list gives it."""
    try:
        yield from _YamlObjects(source).objects()
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Unreadable(f"it is neither JSON nor valid YAML ({error.problem}{line})") from error
    except yaml.YAMLError as error:
        raise Unreadable("it is neither JSON nor YAML text") from error


class _YamlObjects:
    """Builds values from events. `under` is always the key that a value stands under, which decides its type."""

    def __init__(self, source: Stream | str) -> None:
        self._next = _EventParser(source).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}  # each anchor's value, and the size of that value
        self._size = 0  # the values so far, with aliases expanded
        self._spent = source.spent if isinstance(source, Stream) else Spent()

    def objects(self) -> Iterator[tuple[Any, str]]:
        """Each object, with the kind that its list gives it."""
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.SequenceStartEvent):
                for item in self._items(1, ""):
                    yield item, ""
                yield {"kind": "List"}, ""
            elif isinstance(event, yaml.MappingStartEvent):
                yield from self._document()
            elif isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0, "")
                if value is not None:  # an empty document is no mistake
                    yield value, ""

    def _document(self) -> Iterator[tuple[Any, str]]:
        fields: dict[str, Any] = {}
        streamed = False
        for key, event in self._entries():
            if key == "items" and isinstance(event, yaml.SequenceStartEvent):
                streamed = True
                kind = str(fields.get("kind", ""))
                fields[key] = []
                for item in self._items(2, key):
                    if kind or not isinstance(item, dict) or item.get("kind"):
                        yield item, kind.removesuffix("List")
                    else:  # only the list's kind, which is still to come, says what it is. JSON takes less memory
                        fields[key].append(msgspec.Raw(msgspec.json.encode(item)))
            else:
                fields[key] = self._value(event, 1, key)
        # YAML has no closing bracket, but kubectl writes a list's kind after its items.
        kind = str(fields.get("kind") or "")
        if (
            "items" in fields
            and "apiVersion" in fields
            and not kind.lower().endswith("list")
            and (streamed or not kind)
        ):
            raise Unreadable("the YAML is cut off: its list has no kind")
        if streamed:
            fields = {"kind": "List"} | fields
        yield fields, ""

    def _entries(self) -> Iterator[tuple[str, yaml.Event]]:
        while not isinstance(key := self._next(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise Unreadable("a YAML key is not text; is this a template that was not rendered?")
            yield key.value, self._next()

    def _items(self, depth: int, under: str) -> Iterator[Any]:
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            yield self._value(event, depth, under)

    def _value(self, event: Any, depth: int, under: str) -> Any:
        if depth > MOST_DEPTH:
            raise OverLimit(f"it nests deeper than {MOST_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor))
        size_before = self._size
        self._size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value) // 64  # a long text counts as many values
            value = _scalar(event, under)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = list(self._items(depth + 1, under))
        else:
            value = self._mapping(depth, under)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before)
        return value

    def _mapping(self, depth: int, under: str) -> dict[str, Any]:
        mapping = {}
        for key, event in self._entries():
            # A label's value is text whatever its key is, so it counts as standing under `labels`.
            mapping[key] = self._value(event, depth + 1, under if under in _TEXT_MAPS else key)
        merged = mapping.pop("<<", [])
        if not isinstance(merged, list):
            merged = [merged]
        for source in merged:
            if isinstance(source, dict):
                mapping = source | mapping
        return mapping

    def _alias(self, name: str) -> Any:
        if name not in self._anchors:
            raise Unreadable(f"the YAML alias *{name[:40]} refers to nothing, or to itself")
        value, size = self._anchors[name]
        self._size += size
        self._spent.aliased += size
        if self._spent.aliased > MOST_ALIASED:
            raise OverLimit(f"its YAML aliases expand to more than {MOST_ALIASED:,} values")
        return value


def _scalar(event: yaml.ScalarEvent, under: str) -> Any:
    """Times and decimals stay text, which is how the API's JSON carries them."""
    text = event.value
    if event.style:  # it is quoted, or a block
        return text
    if under in _TEXT_FIELDS and text not in ("", "null"):
        return text
    if under in _BOOLEAN_FIELDS and text.lower() in ("yes", "no", "on", "off"):  # kubectl reads YAML 1.1
        return text.lower() in ("yes", "on")
    if len(text) < 6 and text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    return int(text) if _INTEGER.fullmatch(text) else text

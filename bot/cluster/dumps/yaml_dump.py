"""Reads YAML dumps from the parser's events, item by item.

PyYAML's own loader holds a whole document several times over, recurses in C, and expands aliases without
bound. Building from events lets a large List stream, and lets the limits refuse before any harm.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from bot.cluster.decode import Decoded, Decoder
from bot.cluster.dumps.stream import Stream, Unreadable

MOST_DEPTH = 200
MOST_ALIASED = 1_000_000  # values, counting each alias as all that it stands for

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_FLAGS = frozenset({"hostNetwork", "suspend", "unschedulable", "controller", "globalDefault"})
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
# Mappings whose values are strings to the API, however they are spelled.
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector", "values"})
_TEXT = _TEXT_MAPS | ({"name", "namespace", "value", "uid", "key", "message"})


def read_yaml(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    try:
        for value, kind in _Reader(stream).objects():
            if not isinstance(value, dict):
                raise Unreadable("it holds text or numbers, not Kubernetes objects")
            yield from decoder.any_object(msgspec.json.encode(value), kind)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Unreadable(f"it is neither JSON nor valid YAML ({error.problem}{line})") from error
    except yaml.YAMLError as error:
        raise Unreadable("it is neither JSON nor YAML text") from error


class _Reader:
    def __init__(self, stream: Stream) -> None:
        self._next = _Loader(stream).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = self._aliased = 0

    def objects(self) -> Iterator[tuple[Any, str]]:
        """Each object, with the kind that its list gives it."""
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.SequenceStartEvent):
                yield from ((item, "") for item in self._items(1, ""))
                yield {"kind": "List"}, ""
            elif isinstance(event, yaml.MappingStartEvent):
                yield from self._document()
            elif isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0, "")) is not None:
                yield value, ""

    def _document(self) -> Iterator[tuple[Any, str]]:
        fields: dict[str, Any] = {}
        streamed = False
        for key, event in self._entries():
            if key == "items" and isinstance(event, yaml.SequenceStartEvent):
                streamed = True
                kind = str(fields.get("kind", "")).removesuffix("List")
                yield from ((item, kind) for item in self._items(2, key))
            else:
                fields[key] = self._value(event, 1, key)
        # YAML has no closing bracket, but kubectl writes a list's kind after its items.
        if streamed and "apiVersion" in fields and not str(fields.get("kind")).endswith("List"):
            raise Unreadable("the YAML is cut off: its list has no kind")
        yield ({"kind": "List"} | fields if streamed else fields), ""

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
            raise Unreadable(f"it nests deeper than {MOST_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor))
        before, self._size = self._size, self._size + 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value) // 64
            value = _scalar(event, under)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = list(self._items(depth + 1, under))
        else:
            value = {
                key: self._value(each, depth + 1, under if under in _TEXT_MAPS else key)
                for key, each in self._entries()
            }
            merged = value.pop("<<", ())
            for source in merged if isinstance(merged, list) else [merged]:
                value = source | value if isinstance(source, dict) else value
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _alias(self, name: str) -> Any:
        if name not in self._anchors:
            raise Unreadable(f"the YAML alias *{name[:40]} refers to nothing, or to itself")
        value, size = self._anchors[name]
        self._size, self._aliased = self._size + size, self._aliased + size
        if self._aliased > MOST_ALIASED:
            raise Unreadable(f"its YAML aliases expand to more than {MOST_ALIASED:,} values")
        return value


def _scalar(event: yaml.ScalarEvent, under: str) -> Any:
    """Times and decimals stay text, which is how the API's JSON carries them."""
    text = event.value
    if event.style or (text and text != "null" and under in _TEXT):
        return text
    if under in _FLAGS and text.lower() in ("yes", "no", "on", "off"):  # kubectl reads YAML 1.1
        return text.lower() in ("yes", "on")
    if len(text) < 6 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return int(text) if _INTEGER.fullmatch(text) else text

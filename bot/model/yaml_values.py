"""The one YAML loader. It builds plain values from the parser's events, within limits.

PyYAML's own loader holds a whole document several times over, recurses in C, and expands aliases without
bound. Building from events lets a large List stream, and lets the limits refuse before any harm.

Import this module where it is used, so that a command that reads no YAML does not pay for PyYAML.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import yaml

from bot.model.errors import YamlError, YamlOverLimit

MOST_DEPTH = 200
MOST_ALIASED = 100_000  # values, counting each alias as all that it stands for
_CHARACTERS_PER_VALUE = 64  # a long text counts as many values

Keys = tuple[str, ...]  # those that lead to a value, the outermost first
Unquoted = Callable[[str, Keys], Any]  # what an unquoted scalar means; a quoted one is always text


def as_text(text: str, _keys: Keys) -> str:
    """So that `09:00`, `no` and `null` mean what they say."""
    return text


def as_text_or_null(text: str, _keys: Keys) -> str | None:
    """For `msgspec.convert(..., strict=False)`, which makes numbers and booleans of text where a type asks for them."""
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    return text


def load_yaml(source: str | bytes, unquoted: Unquoted = as_text_or_null, *, strict: bool = False) -> Any:
    """The first document, or None if there is none. JSON is YAML too, and bytes may be UTF-8 or UTF-16.

    `strict` refuses what would otherwise be dropped in silence: a key that is set twice, and a second document.
    Raises YamlError.
    """
    reader = YamlReader(source, unquoted, unique_keys=strict)
    if not reader.next_document():
        return None
    document = reader.value()
    if strict and reader.next_document():
        raise YamlError("it holds more than one document", reader.line)
    return document


class _Readable(Protocol):
    def read(self, size: int = -1, /) -> bytes: ...


class _Anchor(NamedTuple):
    value: Any
    size: int  # in values
    height: int  # the levels below it


class YamlReader:
    """Stands before one value at a time, which is read whole with `value`, or in parts with `items` or `fields`.

    while reader.next_document():
        for key in reader.fields():
            print(key, reader.value())
    """

    def __init__(
        self,
        source: str | bytes | _Readable,
        unquoted: Unquoted,
        *,
        unique_keys: bool = False,
        most_aliased: int = MOST_ALIASED,
    ) -> None:
        self.aliased = 0  # the values that came from aliases
        self._most_aliased = most_aliased
        self._unquoted = unquoted
        self._unique_keys = unique_keys
        self._parser = yaml.CBaseLoader(source)  # libyaml, whose errors never quote the text
        self._event: Any = None
        self._anchors: dict[str, _Anchor] = {}
        self._size = 0  # the values so far, with aliases expanded
        self._deepest = 0  # within the value that is being read, with aliases expanded

    @property
    def line(self) -> int:
        return int(self._event.start_mark.line) + 1

    @property
    def at_sequence(self) -> bool:
        return isinstance(self._event, yaml.SequenceStartEvent)

    @property
    def at_mapping(self) -> bool:
        return isinstance(self._event, yaml.MappingStartEvent)

    def next_document(self) -> bool:
        while not isinstance(self._advance(), yaml.StreamEndEvent):
            if isinstance(self._event, yaml.NodeEvent):
                return True
        return False

    def items(self, keys: Keys = (), depth: int = 0) -> Iterator[Any]:
        while not isinstance(self._advance(), yaml.SequenceEndEvent):
            yield self.value(keys, depth + 1)

    def fields(self) -> Iterator[str]:
        """After each key the reader stands before its value, which the caller must read."""
        seen = set()
        while not isinstance(key := self._advance(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise YamlError("a key is not text; is this a template that was not rendered?", self.line)
            if self._unique_keys:
                if key.value in seen:
                    raise YamlError(f"{key.value:.80} is set twice", self.line)
                seen.add(key.value)
            self._size += len(key.value) // _CHARACTERS_PER_VALUE
            self._advance()
            yield key.value

    def value(self, keys: Keys = (), depth: int = 0) -> Any:
        anchor = self._event.anchor
        if anchor is None:
            return self._build(keys, depth)
        if isinstance(self._event, yaml.AliasEvent):
            return self._expand(anchor, depth)
        size_before, deepest_before = self._size, self._deepest
        self._deepest = depth
        value = self._build(keys, depth)
        self._anchors[anchor] = _Anchor(value, size=self._size - size_before, height=self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _advance(self) -> Any:
        """The library's errors are not kept as causes, so that no traceback can show a part of the text."""
        try:
            self._event = self._parser.get_event()
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 0
            raise YamlError(str(error.problem), line) from None
        except yaml.YAMLError:
            raise YamlError("it is not text") from None
        return self._event

    def _build(self, keys: Keys, depth: int) -> Any:
        event = self._event
        self._size += 1
        self._reach(depth)
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value) // _CHARACTERS_PER_VALUE
            if event.style:  # it is quoted, or a block
                return event.value
            return self._unquoted(event.value, keys)
        if isinstance(event, yaml.SequenceStartEvent):
            return list(self.items(keys, depth))
        mapping = {}
        for key in self.fields():
            mapping[key] = self.value((*keys, key), depth + 1)
        if "<<" in mapping:
            return _merged(mapping)
        return mapping

    def _expand(self, name: str, depth: int) -> Any:
        """The value is shared, not copied. The limits are for whatever walks it afterwards."""
        anchor = self._anchors.get(name)
        if anchor is None:
            raise YamlError("an alias refers to nothing, or to itself; quote a value that starts with *", self.line)
        self._reach(depth + anchor.height)
        self._size += anchor.size
        self.aliased += anchor.size
        if self.aliased > self._most_aliased:
            raise YamlOverLimit(f"its YAML aliases expand to more than {self._most_aliased:,} values", self.line)
        return anchor.value

    def _reach(self, depth: int) -> None:
        if depth > MOST_DEPTH:
            raise YamlOverLimit(f"it nests deeper than {MOST_DEPTH} levels", self.line)
        if depth > self._deepest:
            self._deepest = depth


def _merged(mapping: dict[str, Any]) -> dict[str, Any]:
    """With the mappings under `<<` merged in. Its own keys win, and then those of the earlier mappings."""
    sources = mapping.pop("<<")
    if not isinstance(sources, list):
        sources = [sources]
    merged: dict[str, Any] = {}
    for source in reversed(sources):
        if isinstance(source, dict):
            merged.update(source)
    return merged | mapping

"""Decodes a JSON list as it arrives, in batches of whole items from its front, so that it is never held whole.

Where an item ends is only guessed, from how the first item opens. But JSON parses in just one way from a known start.
So a batch that parses as an array really does end between two items, and a wrong guess costs only another try.
"""

import re
from collections.abc import Callable, Iterator

import msgspec

from bot.cluster.decode import Decoded, Decoder

_SCALAR = rb'(?:"[^"\\]*"|null|\{[^{}]*\})'
# All that comes before a list's first item. The group captures how that item opens.
_LIST_OPENING = re.compile(
    rb'(?:\{\s*(?:"\w+"\s*:\s*' + _SCALAR + rb'\s*,\s*){0,4}"items"\s*:\s*)?\[(?=(\s*\{\s*"\w+"))'
)
_KIND = re.compile(rb'"kind"\s*:\s*"(\w*)List"')
_TRIES = 8


class JsonList:
    """`read` gives the next block, and an empty one at the end. `kind` is that of items which state none."""

    def __init__(self, read: Callable[[], bytes], decoder: Decoder, kind: str = "") -> None:
        self._read = read
        self._decoder = decoder
        self._kind = kind
        self.rest = bytearray()

    def leading_batches(self) -> Iterator[list[Decoded]]:
        """Reads to the end. `rest` then holds all that was read, but for the items that were yielded."""
        head = self._read()
        opening = _LIST_OPENING.match(head)
        if opening is None:
            self.rest += head
            while block := self._read():
                self.rest += block
            return
        if list_kind := _KIND.search(opening[0]):
            self._kind = self._kind or list_kind[1].decode()
        self.rest += head[opening.end() :]
        next_try_at = 0
        while block := self._read():
            self.rest += block
            if len(self.rest) < next_try_at:
                continue
            batch = self._take_batch(item_start=opening[1])
            if batch is None:
                next_try_at = 2 * len(self.rest)  # doubling keeps the cost of all failed tries linear in the size
            else:
                next_try_at = 0
                yield batch
        self.rest[:0] = opening[0]

    def _take_batch(self, item_start: bytes) -> list[Decoded] | None:
        """Removes the whole items from the front of `rest`. None if no boundary between two items was found."""
        buffer = self.rest
        end = len(buffer)
        for _ in range(_TRIES):
            end = buffer.rfind(b"," + item_start, 0, end)
            if end < 0:
                end = buffer.rfind(b", " + item_start)
            if end < 0:
                break
            try:
                batch = self._decoder.array(b"".join((b"[", memoryview(buffer)[:end], b"]")), self._kind)
            except msgspec.DecodeError:
                continue
            del buffer[: end + 1]
            return batch
        return None

"""Reads JSON dumps in little memory, by decoding batches of whole items from the front of a list as it arrives.

Where an item ends is only guessed, from how the first item opens. But JSON parses in just one way from a known start.
So a batch that parses as an array really does end between two items, and a wrong guess costs only another try.
"""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw

from bot.cluster.decode import Decoded, Decoder, decoder_of, is_array
from bot.cluster.dumps.container_logs import without_logs
from bot.cluster.dumps.stream import CHATTER, Stream, Unreadable

_SCALAR = rb'(?:"[^"\\]*"|null|\{[^{}]*\})'
# All that comes before a list's first item. The group captures how that item opens.
_LIST_OPENING = re.compile(
    rb'(?:\{\s*(?:"\w+"\s*:\s*' + _SCALAR + rb'\s*,\s*){0,4}"items"\s*:\s*)?\[(?=(\s*\{\s*"\w+"))'
)
_KIND = re.compile(rb'"kind"\s*:\s*"(\w*)List"')
# What may stand between appended documents: chatter, or a byte-order mark.
_BETWEEN = re.compile(rb"(?m)^\xef\xbb\xbf|^" + CHATTER + rb"[^\n]*")
_TRIES = 8


def read_json(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    opening = _LIST_OPENING.match(stream.head)
    buffer = bytearray(stream.read())
    try:
        if opening:
            yield from _leading_items(stream, decoder, buffer=buffer, opening=opening)
        while block := stream.read():
            buffer += block
        yield from _documents(buffer, decoder)
    except msgspec.ValidationError as error:
        raise Unreadable("it is JSON, but holds something other than Kubernetes objects") from error
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise Unreadable("the JSON is cut off") from error
        raise Unreadable(re.sub(r" \(byte \d+\)", "", str(error))) from error
    except UnicodeDecodeError as error:
        raise Unreadable("its text is not UTF-8 or UTF-16") from error


def _leading_items(
    stream: Stream, decoder: Decoder, *, buffer: bytearray, opening: re.Match[bytes]
) -> Iterator[Decoded]:
    """Reads the stream to its end. The buffer then holds the same list, with only the items that were not yielded."""
    list_kind = _KIND.search(opening[0])
    kind = list_kind[1].decode() if list_kind else ""
    del buffer[: opening.end()]
    next_try_at = 0
    while block := stream.read():
        buffer += block
        if len(buffer) < next_try_at:
            continue
        batch = _take_batch(buffer, decoder, item_start=opening[1], kind=kind)
        if batch is None:
            next_try_at = 2 * len(buffer)  # doubling keeps the cost of all failed tries linear in the file's size
        else:
            next_try_at = 0
            yield from batch
    buffer[:0] = opening[0]


def _take_batch(buffer: bytearray, decoder: Decoder, *, item_start: bytes, kind: str) -> list[Decoded] | None:
    """Removes the whole items from the front of the buffer. None if no boundary between two items was found."""
    end = len(buffer)
    for _ in range(_TRIES):
        end = buffer.rfind(b"," + item_start, 0, end)
        if end < 0:
            end = buffer.rfind(b", " + item_start)
        if end < 0:
            break
        try:
            batch = decoder.array(b"".join((b"[", memoryview(buffer)[:end], b"]")), kind)
        except msgspec.DecodeError:
            continue
        del buffer[: end + 1]
        return batch
    return None


def _documents(data: bytearray, decoder: Decoder) -> Iterator[Decoded]:
    split = decoder_of(Raw).decode_lines
    try:
        documents = split(data)
    except msgspec.DecodeError:
        text = b"".join(without_logs(iter([bytes(data)])))  # `parse` leaves them in what begins as a plain List
        documents = split(_BETWEEN.sub(b"", text))
    for document in documents:
        if is_array(document):
            decoder.seen.list_of_any_kind = True
            yield from decoder.array(document)
        else:
            yield from decoder.any_object(document)

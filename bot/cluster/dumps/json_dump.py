"""Reads JSON dumps in little memory, by peeling runs of whole items off the front of a list as it arrives.

A cut is only guessed at, from how the first item opens. JSON parses one way from a known start, so a run that
parses as an array really does end between two items, and a wrong guess costs only another try.
"""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw

from bot.cluster.decode import Decoded, Decoder, decoder_of, is_array
from bot.cluster.dumps.stream import Stream, Unreadable

_SCALAR = rb'(?:"[^"\\]*"|null|\{[^{}]*\})'
_LIST_OPENING = re.compile(
    rb'(?:\{\s*(?:"\w+"\s*:\s*' + _SCALAR + rb'\s*,\s*){0,4}"items"\s*:\s*)?\[(?=(\s*\{\s*"\w+"))'
)
_KIND = re.compile(rb'"kind"\s*:\s*"(\w*)List"')
# What may stand between appended documents: chatter, a byte-order mark, or the logs of `cluster-info dump`.
_BETWEEN = re.compile(
    rb"(?ms)^==== START logs .*?^==== END logs [^\n]*|^\xef\xbb\xbf|^(?:Warning:|"
    rb"No resources found|[IWE]\d{4} \d\d:)[^\n]*"
)
_TRIES = 8


def read_json(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    opening = _LIST_OPENING.match(stream.head)
    buffer = bytearray(stream.read())
    try:
        if opening:
            kind = found[1].decode() if (found := _KIND.search(opening[0])) else ""
            del buffer[: opening.end()]
            enough = 0
            while block := stream.read():
                buffer += block
                if len(buffer) >= enough:
                    run = _peel(buffer, opening[1], decoder, kind)
                    enough = 0 if run is not None else 2 * len(buffer)  # keeps failed tries linear in all
                    yield from run or ()
            buffer[:0] = opening[0]
        while block := stream.read():
            buffer += block
        yield from _documents(buffer, decoder)
    except msgspec.ValidationError as error:
        raise Unreadable("it is JSON, but holds something other than Kubernetes objects") from error
    except msgspec.DecodeError as error:
        cut = "truncated" in str(error)
        raise Unreadable("the JSON is cut off" if cut else re.sub(r" \(byte \d+\)", "", str(error))) from error
    except UnicodeDecodeError as error:
        raise Unreadable("its text is not UTF-8 or UTF-16") from error


def _peel(buffer: bytearray, item_start: bytes, decoder: Decoder, kind: str) -> list[Decoded] | None:
    end = len(buffer)
    for _ in range(_TRIES):
        end = buffer.rfind(b"," + item_start, 0, end)
        if end < 0:
            end = buffer.rfind(b", " + item_start)
        if end < 0:
            break
        try:
            run = decoder.array(b"".join((b"[", memoryview(buffer)[:end], b"]")), kind)
        except msgspec.DecodeError:
            continue
        del buffer[: end + 1]
        return run
    return None


def _documents(data: bytearray, decoder: Decoder) -> Iterator[Decoded]:
    split = decoder_of(Raw).decode_lines
    try:
        documents = split(data)
    except msgspec.DecodeError:
        documents = split(_BETWEEN.sub(b"", data))
    for document in documents:
        if is_array(document):
            decoder.seen.list_of_any_kind = True
            yield from decoder.array(document)
        else:
            yield from decoder.any_object(document)

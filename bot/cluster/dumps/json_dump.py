"""Reads JSON dumps: a list in batches as it arrives, and then whatever else the file holds."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw

from bot.cluster.decode import Decoded, Decoder, decoder_of, is_array
from bot.cluster.dumps.container_logs import without_logs
from bot.cluster.dumps.stream import CHATTER, Stream, Unreadable
from bot.cluster.json_list import JsonList

# What may stand between appended documents: chatter, a byte-order mark, or YAML's separator.
_BETWEEN = re.compile(rb"(?m)^\xef\xbb\xbf|^---|^" + CHATTER + rb"[^\n]*")


def read_json(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    leading = JsonList(stream.read, decoder)
    try:
        for batch in leading.leading_batches():
            yield from batch
        yield from _documents(leading.rest, decoder)
    except msgspec.ValidationError as error:
        raise Unreadable("it is JSON, but holds something other than Kubernetes objects") from error
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise Unreadable("the JSON is cut off") from error
        raise Unreadable(re.sub(r" \(byte \d+\)", "", str(error))) from error
    except UnicodeDecodeError as error:
        raise Unreadable("its text is not UTF-8 or UTF-16") from error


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

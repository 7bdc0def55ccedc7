"""Tells JSON from YAML, and says what a file is if it is neither."""

import re
from collections.abc import Iterator
from itertools import chain

from bot.cluster.decode import Decoded, Decoder, Refusal
from bot.cluster.dumps.container_logs import without_logs
from bot.cluster.dumps.json_dump import read_json
from bot.cluster.dumps.stream import OverLimit, Stream, Unpacked, Unreadable, as_utf8

_TABLE = re.compile(rb"(?:NAMESPACE|NAME|LAST SEEN)\s+[A-Z]")
_DESCRIPTION = re.compile(rb"Name: {2,}")
_JSON = re.compile(rb'\{\s*(?:["}]|$)|\[')  # YAML may open with a brace too, but then its first key has no quotes
_ERROR = re.compile(rb"(?:[Ee]rror\b|The connection to the server|Unable to connect)[^\r\n]*")
_FROM_KUBECTL_GET = re.compile(rb'\{\s*"apiVersion": ?"v1",\s*"items"')
_OTHER_PACKING = re.compile(rb"PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd")


class NoObjects(Unreadable):
    """The file is whole, and about something else."""


def text_of(unpacked: Unpacked) -> Stream:
    rest = as_utf8(unpacked)
    first = next(rest, b"")
    blocks = chain([first], rest)
    if _FROM_KUBECTL_GET.match(first):  # the usual dump has no logs, and searching it for them would cost 5% more time
        return Stream(blocks, unpacked.spent)
    return Stream(without_logs(blocks), unpacked.spent)


def objects_in(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    try:
        yield from _by_format(stream, decoder)
    except RecursionError as error:
        raise OverLimit("it nests too deeply") from error
    except Refusal as error:
        raise Unreadable(f"it holds the API server's refusal, not objects ({str(error)[:200]})") from error
    if not decoder.seen.has_objects:
        raise NoObjects("it holds no Kubernetes objects")


def _by_format(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    head = stream.head
    if not head:
        raise Unreadable("it is empty")
    if _OTHER_PACKING.match(head):
        raise Unreadable("it is packed with zip, bzip2, xz or zstd, and only tar and gzip are read; unpack it first")
    if _TABLE.match(head) or _DESCRIPTION.match(head):
        raise Unreadable("it is a table or description that kubectl prints for people, not JSON or YAML")
    if complaint := _ERROR.match(head):
        raise Unreadable(f"it holds kubectl's error, not objects ({complaint[0][:200].decode(errors='replace')})")
    if _JSON.match(head):
        return read_json(stream, decoder)
    from bot.cluster.dumps.yaml_dump import read_yaml  # JSON, the usual case, need not pay for the import

    return read_yaml(stream, decoder)

"""Takes out the containers' logs that `kubectl cluster-info dump` prints between its lists, in JSON and YAML alike."""

import re
from collections.abc import Iterator

from bot.cluster.dumps.stream import Unreadable

_LONGEST_MARKER = 1000
_OPENING = b"\n==== START logs "
_START = re.compile(rb"\n==== START (logs [^\n]* ====)\r?\n")
_FAREWELL = re.compile(rb"\nCluster info dumped to standard output\s*\Z")  # older versions of kubectl end so


def without_logs(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """A log may hold anything, and need not end its last line. So only the marker that names its container ends it."""
    held = b""  # the end of the last block, where a marker may begin
    end_marker = b""  # set while within a log
    for block in blocks:
        data = held + block
        kept = []
        position = 0
        while True:
            if end_marker:
                end = data.find(end_marker, position)
                if end < 0:
                    held = data[-len(end_marker) :]
                    break
                position = end + len(end_marker)
                end_marker = b""
            start = _next_start(data, position)
            if start is None:
                text, held = _split_at_unfinished_marker(data[position:])
                kept.append(text)
                break
            kept.append(data[position : start.start()])
            position = start.end()
            end_marker = b"==== END " + start[1]
        if text := b"".join(kept):
            yield text
    if end_marker or held.startswith(_OPENING):
        raise Unreadable("it is cut off, within a container's log")
    if held:
        yield held


def _next_start(data: bytes, position: int) -> re.Match[bytes] | None:
    rule = data.find(b"====", position)  # many times faster than the pattern, and most dumps have none
    if rule < 0:
        return None
    return _START.search(data, max(position, rule - 1))


def _split_at_unfinished_marker(text: bytes) -> tuple[bytes, bytes]:
    near_the_end = max(0, len(text) - _LONGEST_MARKER)
    if farewell := _FAREWELL.search(text, near_the_end):
        return text[: farewell.start() + 1], b""
    last_line = text.rfind(b"\n", near_the_end)
    if last_line >= 0 and _OPENING.startswith(text[last_line : last_line + len(_OPENING)]):
        return text[:last_line], text[last_line:]
    return text, b""

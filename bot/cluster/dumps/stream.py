"""A file as a stream of UTF-8: unpacked, transcoded, without kubectl's warnings, and bounded in size."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import Buffer

BLOCK = 1 << 20
MOST_BYTES = 8 << 30  # kubectl's JSON for 5,000 nodes and 150,000 pods is 2 to 4 GiB
MOST_EXPANSION = 400  # real dumps unpack 20 to 100-fold; deflate's ceiling is about 1,000

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Deprecation warnings and klog lines, which `2>&1` puts above the data.
_CHATTER = re.compile(
    rb"(?:\s*(?:(?:\x1b\[[\d;]*m)*Warning:|[IWE]\d{4} \d\d:\d\d|No resources found|Flag --|To learn more)"
    rb"[^\n]*(?:\n|$))*\s*"
)


class Unreadable(Exception):
    """Why a file is not a dump. The loader adds the file's name and the mend."""


class Stream:
    def __init__(self, file: IO[bytes], advance: Callable[[int], None] = lambda _: None) -> None:
        self._counted = _Counted(file, advance)
        raw = io.BufferedReader(self._counted, BLOCK)
        self._source: io.BufferedIOBase = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        self._given = 0
        first = self._raw_block()
        encoding = _encoding_of(first)
        self._transcoder = codecs.getincrementaldecoder(encoding)() if encoding else None
        first = self._transcoded(first)
        chatter = _CHATTER.match(first)
        self.head = first[chatter.end() if chatter else 0 :]  # the start of the data
        self._unread = self.head

    def read(self, _size: int = -1) -> bytes:
        """The next block, of whatever size; empty at the end."""
        block, self._unread = self._unread, b""
        return block or self._transcoded(self._raw_block())

    def _raw_block(self) -> bytes:
        try:
            block = self._source.read(BLOCK)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Unreadable(f"the gzip data is cut off or damaged ({error})") from error
        self._given += len(block)
        if self._given > MOST_BYTES:
            raise Unreadable(f"it is larger than the limit of {MOST_BYTES >> 30} GiB")
        if self._given > 64 * BLOCK and self._given > MOST_EXPANSION * self._counted.size:
            raise Unreadable(f"it unpacks to more than {MOST_EXPANSION} times its size")
        return block

    def _transcoded(self, block: bytes) -> bytes:
        try:
            return self._transcoder.decode(block, final=not block).encode() if self._transcoder else block
        except UnicodeError as error:
            raise Unreadable(f"its text is cut off or damaged ({error})") from error


def _encoding_of(start: bytes) -> str:
    """Empty for plain UTF-8."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if len(start) >= 4 and start[:4].count(0) == 2:
        return "utf-16-le" if start[0] else "utf-16-be"
    return ""


class _Counted(io.RawIOBase):
    def __init__(self, file: IO[bytes], advance: Callable[[int], None]) -> None:
        self._file, self._advance, self.size = file, advance, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "Buffer") -> int:
        view = memoryview(buffer)
        data = self._file.read(min(len(view), BLOCK))
        view[: len(data)] = data
        self.size += len(data)
        self._advance(len(data))
        return len(data)

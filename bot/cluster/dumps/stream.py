"""A file as a stream of UTF-8: unpacked, transcoded, without kubectl's warnings, and bounded in size."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import Buffer

BLOCK = 1 << 20
MOST_BYTES = 8 << 30  # kubectl's JSON for 5,000 nodes and 150,000 pods is 2 to 4 GiB
MOST_EXPANSION = 400  # real dumps unpack 20 to 100-fold; deflate's ceiling is about 1,000

# How the lines begin that `2>&1` mixes into kubectl's output: deprecation warnings, klog lines and the like.
CHATTER = rb"(?:(?:\x1b\[[\d;]*m)*Warning:|[IWE]\d{4} \d\d:|No resources found|Flag --|To learn more)"
_LEADING_CHATTER = re.compile(rb"(?:\s*" + CHATTER + rb"[^\n]*(?:\n|$))*\s*")
_GZIP_MAGIC = b"\x1f\x8b"


class Unreadable(Exception):
    """Why a file is not a dump. `load` adds the file's name, and a hint on how to make one."""


class Stream:
    def __init__(self, file: IO[bytes], advance: Callable[[int], None] = lambda _: None) -> None:
        self._counted = _CountedFile(file, advance)
        buffered = io.BufferedReader(self._counted, BLOCK)
        self._source: io.BufferedIOBase = buffered
        if buffered.peek(2).startswith(_GZIP_MAGIC):
            self._source = gzip.GzipFile(fileobj=buffered)
        self._unpacked_size = 0
        first = self._raw_block()
        self._transcoder = _transcoder_for(first)
        first = self._transcoded(first)
        self.head = _LEADING_CHATTER.sub(b"", first, count=1)  # the start of the data
        self._unread = self.head

    def read(self, _size: int = -1) -> bytes:
        """The next block, of whatever size. It is empty at the end."""
        block = self._unread
        self._unread = b""
        return block or self._transcoded(self._raw_block())

    def _raw_block(self) -> bytes:
        try:
            block = self._source.read(BLOCK)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Unreadable(f"the gzip data is cut off or damaged ({error})") from error
        self._unpacked_size += len(block)
        if self._unpacked_size > MOST_BYTES:
            raise Unreadable(f"it is larger than the limit of {MOST_BYTES >> 30} GiB")
        if self._unpacked_size > 64 * BLOCK and self._unpacked_size > MOST_EXPANSION * self._counted.size:
            raise Unreadable(f"it unpacks to more than {MOST_EXPANSION} times its size")
        return block

    def _transcoded(self, block: bytes) -> bytes:
        if self._transcoder is None:
            return block
        try:
            return self._transcoder.decode(block, final=not block).encode()
        except UnicodeError as error:
            raise Unreadable(f"its text is cut off or damaged ({error})") from error


def _transcoder_for(start: bytes) -> codecs.IncrementalDecoder | None:
    """None if the bytes are to be read as they are. The detection suits YAML too, which also begins with ASCII."""
    encoding = json.detect_encoding(start)
    if encoding == "utf-8":
        return None
    new_decoder = codecs.getincrementaldecoder(encoding)
    if encoding.endswith(("-le", "-be")):  # with no byte-order mark, it is a guess from where the zero bytes are
        try:
            new_decoder().decode(start)
        except UnicodeError:
            return None  # the file is binary, and calling it damaged text would mislead
    return new_decoder()


class _CountedFile(io.RawIOBase):
    """Counts the bytes that are read, for the progress bar and for the limit on how far gzip may expand."""

    def __init__(self, file: IO[bytes], advance: Callable[[int], None]) -> None:
        self._file = file
        self._advance = advance
        self.size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "Buffer") -> int:
        view = memoryview(buffer)
        data = self._file.read(min(len(view), BLOCK))
        view[: len(data)] = data
        self.size += len(data)
        self._advance(len(data))
        return len(data)

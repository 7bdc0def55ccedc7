"""A file as a stream of UTF-8: unpacked, transcoded, without kubectl's warnings, and bounded in size."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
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
_TAR_MAGIC = re.compile(rb"(?s).{257}ustar(?:\0|  \0)")

Advance = Callable[[int], None]


class Unreadable(Exception):
    """Why a file is not a dump. `files` adds the file's name, and a hint on how to make one."""


class OverLimit(Unreadable):
    """It ends the reading of a whole folder or archive, whichever of its files it is about."""


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise OverLimit(f"it is larger than the limit of {MOST_BYTES >> 30} GiB")


@dataclass
class Spent:
    """How much of the limits a file has used. The members of an archive share the archive's."""

    packed: int = 0
    unpacked: int = 0
    aliased: int = 0  # YAML values that came from aliases

    def add_unpacked(self, size: int) -> None:
        self.unpacked += size
        check_size(self.unpacked)
        if self.unpacked > 64 * BLOCK and self.unpacked > MOST_EXPANSION * self.packed:
            raise OverLimit(f"it unpacks to more than {MOST_EXPANSION} times its size")


class Unpacked:
    """A file's bytes, out of gzip if they are in it. `within` is for a member of an archive."""

    def __init__(self, file: IO[bytes], advance: Advance = lambda _: None, *, within: Spent | None = None) -> None:
        self.spent = within or Spent()
        self._advance = advance
        self._is_member = within is not None
        buffered = io.BufferedReader(_CountedFile(file, self._count), BLOCK)
        self._is_gzip = buffered.peek(2).startswith(_GZIP_MAGIC)
        self._source = gzip.GzipFile(fileobj=buffered) if self._is_gzip else buffered
        self._unread = self._next_block()
        self.is_tar = _TAR_MAGIC.match(self._unread) is not None

    def read(self) -> bytes:
        """The next block. It is empty at the end."""
        block = self._unread
        self._unread = b""
        return block or self._next_block()

    def _count(self, size: int) -> None:
        if not self._is_member:
            self.spent.packed += size
            self._advance(size)

    def _next_block(self) -> bytes:
        try:
            block = self._source.read(BLOCK)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Unreadable(f"the gzip data is cut off or damaged ({error})") from error
        if self._is_gzip or not self._is_member:  # the archive has counted a plain member's bytes
            self.spent.add_unpacked(len(block))
        return block


class Stream:
    def __init__(self, blocks: Iterator[bytes], spent: Spent) -> None:
        self.spent = spent
        self._blocks = blocks
        self.head = _LEADING_CHATTER.sub(b"", next(blocks, b""), count=1)  # the start of the data
        self._unread = self.head

    def read(self, _size: int = -1) -> bytes:
        """The next block, of whatever size. It is empty at the end."""
        block = self._unread
        self._unread = b""
        return block or next(self._blocks, b"")


def as_utf8(unpacked: Unpacked) -> Iterator[bytes]:
    block = unpacked.read()
    transcoder = _transcoder_for(block)
    try:
        while block:
            yield transcoder.decode(block).encode() if transcoder else block
            block = unpacked.read()
        if transcoder:
            transcoder.decode(b"", final=True)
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

    def __init__(self, file: IO[bytes], advance: Advance) -> None:
        self._file = file
        self._advance = advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "Buffer") -> int:
        view = memoryview(buffer)
        data = self._file.read(min(len(view), BLOCK))
        view[: len(data)] = data
        self._advance(len(data))
        return len(data)

"""Reads a tar archive once, from front to back. Nothing is written to disk, so a member's name is only ever text."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Self

from bot.cluster.dumps.stream import OverLimit, Unpacked, Unreadable

if TYPE_CHECKING:
    from typing_extensions import Buffer

MOST_MEMBERS = 500_000  # tarfile keeps every header that it has read

Member = tuple[str, IO[bytes] | None]  # a link, a device or a sparse file has a name, and no content


@contextmanager
def members_of(unpacked: Unpacked) -> Iterator[Iterator[Member]]:
    """Damage to the archive stays a TarError within the block, so that it is not taken for damage to one member."""
    try:
        with tarfile.open(fileobj=_Source(unpacked), mode="r|", tarinfo=_Header) as archive:
            yield _members(archive)
    except tarfile.TarError as error:
        raise Unreadable(f"the archive is cut off or damaged ({error})") from error
    while unpacked.read():  # gzip's checksum comes last
        pass


def _members(archive: tarfile.TarFile) -> Iterator[Member]:
    for count, member in enumerate(archive, 1):
        if count > MOST_MEMBERS:
            raise OverLimit(f"it holds more than {MOST_MEMBERS:,} files")
        if member.isfile() and not member.issparse():
            yield member.name, archive.extractfile(member)
        elif not member.isdir():
            yield member.name, None


class _Header(tarfile.TarInfo):
    """tarfile takes a missing or damaged header for the end of the archive, and would drop the rest in silence."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise  # the zeros that really end it
        except (tarfile.HeaderError, ValueError) as error:
            raise tarfile.ReadError(str(error)) from error


class _Source(io.RawIOBase):
    def __init__(self, unpacked: Unpacked) -> None:
        self._unpacked = unpacked
        self._block = io.BytesIO()

    def readinto(self, buffer: "Buffer") -> int:
        if size := self._block.readinto(buffer):
            return size
        try:
            self._block = io.BytesIO(self._unpacked.read())
        except OverLimit:
            raise
        except Unreadable as error:
            raise tarfile.ReadError(str(error.__cause__ or error)) from error
        return self._block.readinto(buffer)

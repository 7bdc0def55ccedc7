"""Reads the files, folders and archives that were given, and keeps account of what it had to leave out.

A file that is named must be a dump. One that is only found, in a folder or an archive, may be anything. It is a stray
if it holds no objects that are read, and damaged if it evidently did.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO

from bot.cluster.decode import Decoded, Decoder, Seen
from bot.cluster.dumps.coverage import DumpCoverage
from bot.cluster.dumps.layouts import Place, has_dump_name, place_of
from bot.cluster.dumps.parse import NoObjects, objects_in, text_of
from bot.cluster.dumps.stream import Advance, OverLimit, Spent, Unpacked, Unreadable, check_size
from bot.model import kinds
from bot.model.errors import InputError
from bot.model.gaps import DamagedFile
from bot.model.kinds import AnyKind

_LONGEST_NAME = 200
_NOTHING = (b"null", b"[]", b"{}")  # how Go writes an empty slice or map
_OBJECT_FIELD = re.compile(rb"""\b(?:kind|apiVersion|metadata)["']?\s*:""")
_KIND = re.compile(rb"""\bkind["']?\s*:\s*["']?(\w+?)(?:List)?\b""")
_LIST = re.compile(rb"""\bitems["']?\s*:|\A\[""")


def size_of(paths: Iterable[str]) -> int:
    """The bytes that will be read from disk."""
    size = 0
    for path in map(Path, paths):
        if path.is_dir():
            size += sum(file.stat().st_size for file in path.rglob("*") if _is_dump_file(file))
        elif path.is_file():
            size += path.stat().st_size
    return size


class Files:
    def __init__(self, decoder: Decoder, hint: str) -> None:
        """The hint ends every error, and says what to give instead."""
        self.coverage = DumpCoverage()
        self.damaged: list[DamagedFile] = []
        self._strays: list[str] = []
        self._decoder = decoder
        self._hint = hint
        self._dumps_found = 0

    @property
    def strays(self) -> tuple[str, ...]:
        """Those first that someone may have meant to be read: JSON and YAML, and then the least deeply buried."""
        return tuple(sorted(self._strays, key=lambda name: (not has_dump_name(name), name.count("/"), name)))

    def read(self, path: str, advance: Advance = lambda _: None) -> Iterator[Decoded]:
        if path != "-" and Path(path).is_dir():
            with self._errors_about(path), self._needing_a_dump("folder"):
                yield from self._folder(Path(path), advance)
            return
        with self._errors_about("standard input" if path == "-" else path), _open(path) as file:
            unpacked = Unpacked(file, advance)
            if unpacked.is_tar:
                with self._needing_a_dump("archive"):
                    yield from self._archive(unpacked)
            else:
                self._decoder.seen = Seen()
                yield from objects_in(text_of(unpacked), self._decoder)
                self.coverage.add(self._decoder.seen)

    @contextmanager
    def _errors_about(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{name}: {error.strerror or error}") from error
        except Unreadable as error:
            raise InputError(f"{name}: {error}. {self._hint}") from error

    @contextmanager
    def _needing_a_dump(self, container: str) -> Iterator[None]:
        found_before, damaged_before = self._dumps_found, len(self.damaged)
        yield
        if self._dumps_found > found_before:
            return
        if len(self.damaged) > damaged_before:
            name, reason = self.damaged[damaged_before]
            raise Unreadable(f"{name}: {reason}")
        raise Unreadable(f"the {container} holds no .json or .yaml file with Kubernetes objects")

    def _folder(self, folder: Path, advance: Advance) -> Iterator[Decoded]:
        above = "/".join(folder.resolve().parts[-2:])  # the folder may be one from the middle of a layout
        for path in sorted(folder.rglob("*"), key=str):
            name = path.relative_to(folder).as_posix()
            if _is_dump_file(path):
                with self._errors_about(str(path)), _open(str(path)) as file:
                    yield from self._found(name, place_of(f"{above}/{name}"), lambda: Unpacked(file, advance))
            elif not path.is_dir():
                self._strays.append(_shown(name))

    def _archive(self, unpacked: Unpacked) -> Iterator[Decoded]:
        from bot.cluster.dumps.archive import members_of  # a plain dump need not pay for importing tarfile

        with members_of(unpacked) as members:
            for path, file in members:
                name = path.removeprefix("./")
                if file is not None and has_dump_name(name):
                    yield from self._member(name, file, unpacked.spent)
                else:
                    self._strays.append(_shown(name))

    def _member(self, name: str, file: IO[bytes], spent: Spent) -> list[Decoded]:
        try:
            return self._found(name, place_of(name), lambda: Unpacked(file, within=spent))
        except OverLimit as error:
            raise OverLimit(f"{error}, at {_shown(name)}") from error

    def _found(self, name: str, place: Place, unpack: Callable[[], Unpacked]) -> list[Decoded]:
        """All of the file's objects or none, because the last one of a file that is cut off may be half an object."""
        if place.is_of_unread_group:
            return []
        seen = self._decoder.seen = Seen(expected=place.kind if place.is_surely_of_kind else None)
        head = b""
        try:
            stream = text_of(unpack())
            head = stream.head
            if place.holds_errors:
                self._note_errors(name, place, head)
                return []
            if seen.expected and head.rstrip() in _NOTHING:
                objects = []
            elif place.kind or _OBJECT_FIELD.search(head):
                objects = list(objects_in(stream, self._decoder))
            else:
                raise NoObjects  # and however large it is, no more of it is read
        except OverLimit:
            raise
        except NoObjects:
            self._strays.append(_shown(name))
            return []
        except Unreadable as error:
            self._note_unreadable(name, place, head, str(error))
            return []
        if seen.expected:
            seen.kinds.add(seen.expected)
        self.coverage.add(seen, place.namespace, objects)
        self._dumps_found += 1
        return objects

    def _note_errors(self, name: str, place: Place, head: bytes) -> None:
        self._strays.append(_shown(name))
        if place.kind and head and head.rstrip() not in _NOTHING:
            self.coverage.add_failure([place.kind])

    def _note_unreadable(self, name: str, place: Place, head: bytes, reason: str) -> None:
        stated = {found.decode() for found in _KIND.findall(head)} - {"List"}
        lost = {place.kind} if place.kind else self._decoder.seen.kinds | _kinds_read(stated)
        self.coverage.add_failure(lost)
        if _OBJECT_FIELD.search(head) and stated != {"Status"}:
            is_damaged = bool(lost) or (not stated and _LIST.search(head) is not None)
        elif head:  # such as kubectl's error, or a table. Other kinds can be done without
            is_damaged = place.kind is kinds.POD
        else:  # it is empty, or it broke before anything could be seen of it
            is_damaged = place.kind is kinds.POD or name.lower().endswith(".gz")
        if is_damaged:
            self.damaged.append(DamagedFile(_shown(name), reason))
        else:
            self._strays.append(_shown(name))


def _kinds_read(names: Iterable[str]) -> set[AnyKind]:
    return {kind for kind in map(kinds.find, names) if kind and not kind.only}


def _is_dump_file(path: Path) -> bool:
    return has_dump_name(path.name) and path.is_file()


def _shown(name: str) -> str:
    """A name need not be UTF-8, and may be of any length."""
    text = name.encode(errors="replace").decode()
    return text if len(text) <= _LONGEST_NAME else f"…{text[-_LONGEST_NAME:]}"


def _open(path: str) -> AbstractContextManager[IO[bytes]]:
    if path == "-":
        if sys.stdin.isatty():
            raise Unreadable("nothing is piped in")
        return nullcontext(sys.stdin.buffer)
    check_size(Path(path).stat().st_size)
    return open(path, "rb")

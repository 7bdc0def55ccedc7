"""Finds dump files, tells JSON from YAML, and says what is wrong with one that cannot be read."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import IO

from bot.cluster.decode import Decoded, Decoder, Refusal, Seen
from bot.cluster.dumps.json_dump import read_json
from bot.cluster.dumps.stream import MOST_BYTES, Stream, Unreadable
from bot.model import kinds
from bot.model.builder import Builder
from bot.model.errors import InputError
from bot.model.kinds import AnyKind, Availability
from bot.model.pods import Pod
from bot.model.snapshot import Key

GOOD_DUMP = (
    "Make one with: kubectl get "
    "pods,nodes,events,ns,pvc,pv,sc,csinodes,limits,quota,deploy,rs,sts,ds,jobs,cronjobs,controllerrevisions -A -o json"
)
_DUMP_NAME = re.compile(r".*\.(json|jsonl|ndjson|ya?ml)(\.gz)?", re.I)
_TABLE = re.compile(rb"(?:NAMESPACE|NAME|LAST SEEN)\s+[A-Z]")
_DESCRIPTION = re.compile(rb"Name: {2,}")
_JSON = re.compile(rb'\{\s*(?:["}]|$)|\[')  # YAML may open with a brace too, but then its first key has no quotes
_ERROR = re.compile(rb"(?:[Ee]rror\b|The connection to the server|Unable to connect)[^\r\n]*")

Advance = Callable[[int], None]


def files_in(paths: Sequence[str], hint: str = GOOD_DUMP) -> list[str]:
    """The paths, with each folder replaced by the dumps in it. The hint ends the message if a folder has none."""
    found = []
    for path in paths:
        if path == "-" or not Path(path).is_dir():
            found.append(path)
            continue
        inside = sorted(str(file) for file in Path(path).rglob("*") if _is_dump(file))
        if not inside:
            raise InputError(f"{path}: the folder holds no .json or .yaml file. {hint}")
        found += inside
    return found


def _is_dump(file: Path) -> bool:
    return file.is_file() and _DUMP_NAME.fullmatch(file.name) is not None


def read_file(
    path: str, decoder: Decoder, advance: Advance = lambda _: None, hint: str = GOOD_DUMP
) -> Iterator[Decoded]:
    """Afterwards, `decoder.seen` tells what this file held."""
    name = "standard input" if path == "-" else path
    decoder.seen = Seen()
    try:
        with _open(path) as file:
            yield from _objects(Stream(file, advance), decoder)
        if not decoder.seen.has_objects:
            raise Unreadable("it holds no Kubernetes objects")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from error
    except RecursionError as error:
        raise InputError(f"{name}: it nests too deeply. {hint}") from error
    except Refusal as error:
        raise InputError(
            f"{name}: it holds the API server's refusal, not objects ({str(error)[:200]}). {hint}"
        ) from error
    except Unreadable as error:
        raise InputError(f"{name}: {error}. {hint}") from error


def _open(path: str) -> AbstractContextManager[IO[bytes]]:
    if path == "-":
        if sys.stdin.isatty():
            raise Unreadable("nothing is piped in")
        return nullcontext(sys.stdin.buffer)
    if Path(path).stat().st_size > MOST_BYTES:
        raise Unreadable(f"it is larger than the limit of {MOST_BYTES >> 30} GiB")
    return open(path, "rb")


def _objects(stream: Stream, decoder: Decoder) -> Iterator[Decoded]:
    head = stream.head
    if not head:
        raise Unreadable("it is empty")
    if _TABLE.match(head) or _DESCRIPTION.match(head):
        raise Unreadable("it is a table or description that kubectl prints for people, not JSON or YAML")
    if complaint := _ERROR.match(head):
        raise Unreadable(f"it holds kubectl's error, not objects ({complaint[0][:200].decode(errors='replace')})")
    if _JSON.match(head):
        return read_json(stream, decoder)
    from bot.cluster.dumps.yaml_dump import read_yaml  # JSON, the usual case, need not pay for the import

    return read_yaml(stream, decoder)


class Dumps:
    """The cluster that some files describe. A kind that none of them holds is unknown, not empty."""

    def __init__(self) -> None:
        self.builder = Builder()
        self.pending_in_order: dict[Key, None] = {}
        self._decoder = Decoder()
        self._kinds: set[AnyKind] = set()
        self._has_other_kinds = False

    @property
    def now(self) -> datetime:
        return self._decoder.newest

    def read(self, files: Sequence[str], advance: Advance = lambda _: None) -> "Dumps":
        for path in files:
            for kind, item in read_file(path, self._decoder, advance):
                self.builder.put(kind, item)
                if isinstance(item, Pod) and item.pending:
                    self.pending_in_order[item.namespace, item.name] = None
            self._kinds |= self._decoder.seen.kinds
            self._has_other_kinds |= self._decoder.seen.other_kinds
        if not self._kinds and not self._has_other_kinds:  # what `kubectl get pods` writes when there are none
            self._kinds.add(kinds.POD)
        for kind in kinds.ALL:
            availability = Availability.CURRENT if kind in self._kinds else Availability.NOT_IN_DUMP
            self.builder.set_availability(kind, availability)
        self.builder.note_lone_namespace()
        return self

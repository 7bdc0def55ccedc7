"""What a dump leaves out, and what had to be left out of it."""

from typing import NamedTuple


class DamagedFile(NamedTuple):
    """A file in a folder or an archive that held Kubernetes objects, and could not be read."""

    name: str
    reason: str


class Gaps(NamedTuple):
    only_namespaces: tuple[str, ...] | None = None  # None unless some were left out; empty if it names none of its own
    stray_files: tuple[str, ...] = ()
    damaged_files: tuple[DamagedFile, ...] = ()

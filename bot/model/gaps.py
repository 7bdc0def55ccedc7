"""What a dump, or one reading of a cluster, leaves out, and what had to be left out of it."""

from typing import NamedTuple


class DamagedFile(NamedTuple):
    """A file in a folder or an archive that held Kubernetes objects, and could not be read."""

    name: str
    reason: str


class Gaps(NamedTuple):
    only_namespaces: tuple[str, ...] | None = None  # None unless some were left out; empty if it names none of its own
    stray_files: tuple[str, ...] = ()
    damaged_files: tuple[DamagedFile, ...] = ()
    unread_pods: int = 0  # of a live cluster; none is Pending, and the question did not need them

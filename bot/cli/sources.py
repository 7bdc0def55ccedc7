"""Where a one-shot command gets its cluster: from dumps, or from one reading of the live one."""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

import typer

from bot.cluster.dumps.load import Dumps, files_in
from bot.config import Settings
from bot.model.builder import Builder
from bot.model.errors import ClusterError, UsageError
from bot.model.kinds import FOR_MANIFESTS, WATCHED
from bot.model.snapshot import Snapshot

Files = Annotated[
    list[str] | None,
    typer.Option(
        "-f", "--file", metavar="PATH", help="Read a dump instead of the cluster: a file, a folder or -. Repeatable."
    ),
]
Kubeconfig = Annotated[
    str | None, typer.Option(metavar="FILE", help="The kubeconfig, else KUBECONFIG, else in cluster.")
]
KubeContext = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context.")]


@contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Shown on a terminal only, and wiped when done. Without a total, it counts objects."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    amount = (
        bars.DownloadColumn(binary_units=True) if what == "dump" else bars.TextColumn("{task.completed:,.0f} objects")
    )
    with bars.Progress(
        f"Reading the {what}", bars.BarColumn(), amount, console=Console(stderr=True), transient=True
    ) as display:
        task = display.add_task(what, total=total)
        yield lambda done: display.advance(task, done)


@dataclass(frozen=True)
class ClusterSource:
    files: Sequence[str] | None
    kubeconfig: str | None = None
    context: str | None = None

    def read(
        self, settings: Settings, namespace: str, usage: Callable[[Snapshot], Sequence[str] | None]
    ) -> tuple[Builder, datetime]:
        """The cluster, and the time that counts as now in it."""
        gc.set_threshold(200_000)  # nearly all that is read is kept, so frequent collection only costs time
        if not self.files:
            return self._live(settings, namespace, usage), datetime.now(UTC)
        if self.kubeconfig or self.context:
            raise UsageError("-f reads a dump, so --kubeconfig and --context do not go with it")
        files = files_in(self.files)
        with progress("dump", sum(os.path.getsize(path) for path in files if os.path.isfile(path)) or None) as advance:
            dumps = Dumps().read(files, advance)
        return dumps.builder, dumps.now

    def default_namespace(self) -> str:
        if self.files:
            return "default"
        from bot.cluster.credentials import default_namespace

        return default_namespace(self.kubeconfig, self.context)

    def _live(self, settings: Settings, namespace: str, usage: Callable[[Snapshot], Sequence[str] | None]) -> Builder:
        from bot.cluster.api import Api  # the Kubernetes client takes a good part of a second to import
        from bot.cluster.list_once import list_once

        api, kinds = Api(self.kubeconfig, self.context), (*WATCHED, *FOR_MANIFESTS)
        with progress("cluster", None) as advance:
            try:
                cache = list_once(api, kinds, settings.namespaces, advance)
            except ClusterError as error:
                if error.status != 403:
                    raise
                if not namespace:
                    raise ClusterError(f"{error}. With rights in one namespace only, pass -n", 403) from error
                cache = list_once(api, kinds, (namespace,), advance)
            cache.read_usage(usage(cache.snapshot()))
        with cache.writing() as builder:
            return builder

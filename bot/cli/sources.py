"""Where a command that answers once gets its cluster: from dumps, or from one reading of the live cluster."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cluster.decode import Decoder
from bot.cluster.dumps.files import size_of
from bot.cluster.dumps.load import Dumps
from bot.config.settings import Settings
from bot.model.builder import Builder
from bot.model.errors import ClusterError, UsageError
from bot.model.kinds import CONFIG_MAP_NAMES, WATCHED, AnyKind
from bot.model.snapshot import PodsWanted, Snapshot

if TYPE_CHECKING:
    from bot.cluster.api import Api

FilesOption = Annotated[
    list[str] | None,
    typer.Option(
        "-f",
        "--file",
        metavar="PATH",
        help="Read a dump instead of the cluster: a file, a folder, a tar archive or -. Repeatable.",
    ),
]
KubeconfigOption = Annotated[
    str | None, typer.Option(metavar="FILE", help="The kubeconfig, else KUBECONFIG, else in cluster.")
]
KubeContextOption = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context.")]
PrometheusOption = Annotated[
    str | None, typer.Option("--prometheus-url", metavar="URL", help="For peak use, and nodes' network and disk load.")
]
# Given the cluster, it names the namespaces whose pods' metrics are to be read. None stands for all of them.
UsageWanted = Callable[[Snapshot], Sequence[str] | None]

_FORBIDDEN = 403


@contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar that is shown only on a terminal, and wiped when done. It counts a dump's bytes, or a cluster's objects."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    amount: bars.ProgressColumn
    if what == "dump":
        amount = bars.DownloadColumn(binary_units=True)
    else:
        amount = bars.TextColumn("{task.completed:,.0f} objects")
    columns = (f"Reading the {what}", bars.BarColumn(), amount)
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(what, total=total)
        yield lambda done: display.advance(task, done)


@dataclass(frozen=True)
class ClusterSource:
    files: Sequence[str] | None
    kubeconfig: str | None = None
    context: str | None = None
    prometheus_url: str | None = field(default=None, repr=False)
    more_kinds: Sequence[AnyKind] = ()  # that only this command reads from a live cluster
    config_maps_in: Callable[[Snapshot], Collection[str]] = lambda _: ()  # the namespaces in which their names matter
    decoder: Decoder | None = None  # where a command needs more of some objects than the others do

    def read(
        self, settings: Settings, namespace: str, usage: UsageWanted, pods: PodsWanted | None = None
    ) -> tuple[Builder, datetime]:
        """The cluster, and the time that counts as now in it."""
        if not self.files:
            return self._live(settings, namespace, usage, pods), datetime.now(UTC)
        if self.kubeconfig or self.context:
            raise UsageError("-f reads a dump, so --kubeconfig and --context do not go with it")
        with progress("dump", size_of(self.files) or None) as advance:
            dumps = Dumps(self.decoder).read(self.files, advance)
        return dumps.builder, dumps.now

    def default_namespace(self) -> str:
        if self.files:
            return "default"
        from bot.cluster.kubeconfig import find_access

        return find_access(self.kubeconfig, self.context).namespace

    @cached_property
    def api(self) -> "Api":
        from bot.cluster.api import Api  # the Kubernetes client takes a good part of a second to import
        from bot.cluster.kubeconfig import find_access

        return Api(find_access(self.kubeconfig, self.context))

    def _live(self, settings: Settings, namespace: str, usage: UsageWanted, pods: PodsWanted | None) -> Builder:
        from bot.cluster.config_maps import config_map_names
        from bot.cluster.list_once import list_once

        api = self.api
        kinds = (*WATCHED, *self.more_kinds)
        with progress("cluster", None) as advance:
            try:
                cache = list_once(api, kinds, settings.namespaces, advance, pods, decoder=self.decoder)
            except ClusterError as error:
                if error.status != _FORBIDDEN:
                    raise
                if not namespace:
                    raise ClusterError(f"{error}. With rights in one namespace only, pass -n", _FORBIDDEN) from error
                cache = list_once(api, kinds, (namespace,), advance, decoder=self.decoder)
            cache.read_usage(usage(cache.snapshot()))
            config_maps = list(config_map_names(api, self.config_maps_in(cache.snapshot())))
        with cache.writing() as builder:
            for names in config_maps:
                builder.put(CONFIG_MAP_NAMES, names)
            return builder

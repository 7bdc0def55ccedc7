"""Where a command that answers once gets its cluster: from dumps, or from one reading of the live cluster."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from bot.cluster.decode import Decoder
from bot.cluster.dumps.files import size_of
from bot.cluster.dumps.load import Dumps
from bot.config.settings import Settings
from bot.model.builder import Builder
from bot.model.errors import ClusterError, UsageError
from bot.model.kinds import CONFIG_MAP_NAMES, POD, WATCHED, AnyKind
from bot.model.snapshot import PodsWanted, Snapshot

if TYPE_CHECKING:
    from bot.cluster.api import Api
    from bot.cluster.cache import Cache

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

_NOT_EVERYWHERE = "these credentials may not list pods across the cluster"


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


class InReach(NamedTuple):
    namespaces: tuple[str, ...] = ()  # empty for the whole cluster
    notes: tuple[str, ...] = ()  # which were read and why, unless that is the whole cluster


@dataclass(frozen=True)
class ClusterSource:
    """It keeps one connection, so that a login plugin runs once. A copy would log in again."""

    files: Sequence[str] | None
    kubeconfig: str | None = None
    context: str | None = None
    prometheus_url: str | None = field(default=None, repr=False)

    def namespaces_in_reach(self, settings: Settings, named: Sequence[str], *, is_guess: bool = False) -> InReach:
        """The whole cluster if its pods may be listed. Else those of `named` that may be, or the kubeconfig's.

        `is_guess` is for a word that may as well name a workload. Raises ClusterError if nothing is in reach.
        """
        if self.files:
            return InReach()
        if settings.namespaces:
            return _only(settings.namespaces, "WHY_PENDING_NAMESPACES says so")
        if self.api.may_list(POD):
            return InReach()
        allowed = tuple(name for name in named if self.api.may_list(POD, name))
        forbidden = [name for name in named if name not in allowed]
        why = f"{_NOT_EVERYWHERE}, or in {' or '.join(forbidden)}" if forbidden else _NOT_EVERYWHERE
        if allowed:
            return _only(allowed, _NOT_EVERYWHERE if is_guess else why)
        if named and not is_guess:
            raise ClusterError(f"{why}. Ask for the right to list pods there")
        own = self.default_namespace()
        if self.api.may_list(POD, own):
            return _only((own,), _NOT_EVERYWHERE)
        raise ClusterError(f"{_NOT_EVERYWHERE}, or in {own}, which is their default namespace. Name yours with -n")

    def read(
        self,
        namespaces: tuple[str, ...],
        usage: UsageWanted,
        pods: PodsWanted | None = None,
        *,
        more_kinds: Sequence[AnyKind] = (),
        config_maps_in: Callable[[Snapshot], Collection[str]] = lambda _: (),
        decoder: Decoder | None = None,
        with_nodes: bool = False,
    ) -> tuple[Builder, datetime]:
        """The cluster, and the time that counts as now in it.

        `config_maps_in` gives the namespaces in which their names matter. `with_nodes` reads nodes even beside only
        some namespaces' pods, which is safe only for a command that then judges no room.
        """
        if self.files:
            return self._dumps(self.files, decoder)
        from bot.cluster.list_once import list_once

        kinds = (*WATCHED, *more_kinds)
        with progress("cluster", None) as advance:
            cache = list_once(self.api, kinds, namespaces, advance, pods, decoder=decoder, with_nodes=with_nodes)
            snapshot = cache.snapshot()
            self.read_unwatched(cache, usage_in=usage(snapshot), config_maps_in=config_maps_in(snapshot))
        with cache.writing() as builder:
            return builder, datetime.now(UTC)

    def read_unwatched(
        self, cache: "Cache", *, usage_in: Sequence[str] | None, config_maps_in: Collection[str]
    ) -> None:
        from bot.cluster.config_maps import config_map_names

        cache.read_usage(usage_in)
        config_maps = list(config_map_names(self.api, config_maps_in))
        with cache.writing() as builder:
            for names in config_maps:
                builder.put(CONFIG_MAP_NAMES, names)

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

    def _dumps(self, files: Sequence[str], decoder: Decoder | None) -> tuple[Builder, datetime]:
        if self.kubeconfig or self.context:
            raise UsageError("-f reads a dump, so --kubeconfig and --context do not go with it")
        with progress("dump", size_of(files) or None) as advance:
            dumps = Dumps(decoder).read(files, advance)
        return dumps.builder, dumps.now


def _only(namespaces: tuple[str, ...], why: str) -> InReach:
    if len(namespaces) == 1:
        return InReach(namespaces, (f"Only the namespace {namespaces[0]} was read, since {why}.",))
    return InReach(namespaces, (f"Only the namespaces {', '.join(namespaces)} were read, since {why}.",))

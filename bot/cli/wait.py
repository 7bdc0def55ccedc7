"""`wait`: follows rollouts until they are whole, or until one is stuck with nothing on its way."""

import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.output import exit_with, print_note, print_page
from bot.cli.prometheus import PrometheusReading
from bot.cli.sources import ClusterSource, KubeconfigOption, KubeContextOption, PrometheusOption
from bot.commands.grammar import DetailsOption, namespace_option, parse_value
from bot.commands.questions import Explain
from bot.commands.targets import NoSuchTarget, Target
from bot.commands.wait import Waiting
from bot.commands.wait_targets import WaitTargets, likely_namespaces, parse_targets
from bot.config.load import load_settings
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.duration import parse_duration
from bot.model.errors import UsageError
from bot.model.workloads import Workload
from bot.reports.wait.status import RolloutStatus
from bot.views.document import Context, RenderContext
from bot.views.finding import caveats
from bot.views.render.inline import plain, printable
from bot.views.reports import wait as view

if TYPE_CHECKING:
    from bot.cluster.follow import FollowedCluster

# In seconds.
_LOOK_EVERY = 0.5  # at what the watches have brought; no request is made
_REPEAT_AFTER = 60  # some CI systems end a job that prints nothing


def wait(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="TARGET…", help="Workloads, such as shop/web, or a namespace.")
    ] = None,
    namespace: Annotated[str, namespace_option("That of the workloads.")] = "",
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="Give up after this, whatever is on its way.")
    ] = "10m",
    stuck_after: Annotated[
        str, typer.Option(metavar="DURATION", help="Give up on what is stuck for this long, with nothing on its way.")
    ] = "30s",
    details: DetailsOption = False,
    kubeconfig: KubeconfigOption = None,
    context: KubeContextOption = None,
    prometheus_url: PrometheusOption = None,
) -> None:
    """Follow a rollout until it is whole, or say why it will not be."""
    limit, patience = parse_value(parse_duration, timeout), parse_value(parse_duration, stuck_after)
    named = parse_targets(targets or (), namespace)
    logging.getLogger("bot.cluster").setLevel(logging.ERROR)  # a kind that is forbidden is told in the answer
    follower = _Follower(ClusterSource(None, kubeconfig, context, prometheus_url), named, limit)
    try:
        is_whole = follower.follow(patience, details=details)
    finally:
        follower.cluster.stop()
    exit_with(stuck=not is_whole)


class _Follower:
    """It watches only the targets' namespaces until there is trouble, so a good deploy costs the API server little."""

    def __init__(self, source: ClusterSource, targets: Sequence[Target], limit: timedelta) -> None:
        self._source = source
        self._targets = targets
        self._settings = load_settings()
        self._began = time.monotonic()
        self._deadline = self._began + limit.total_seconds()
        self._printed: dict[Workload, tuple[str, float]] = {}
        self._home = source.default_namespace()
        likely, is_guess = likely_namespaces(targets, self._home), any(target.is_bare for target in targets)
        self._reach = source.namespaces_in_reach(self._settings, likely, is_guess=is_guess)
        self.cluster = self._watch(self._reach.namespaces or likely)

    def follow(self, patience: timedelta, *, details: bool) -> bool:
        waiting = Waiting(self._find(), patience)
        while True:
            stuck_workloads = self._look()
            statuses = waiting.look(stuck_workloads)
            self._print_progress(statuses)
            is_late = time.monotonic() >= self._deadline
            if all(each.progress.is_whole if is_late else each.is_done for each in statuses):
                print_page(view.whole_page(statuses, waiting.targets.gaps(stuck_workloads)), self._context())
                return True
            if any(each.is_held or (is_late and each.holdups) for each in statuses) and self._widen():
                continue
            if is_late or any(each.is_stuck for each in statuses):
                self._explain(statuses, details=details)
                return False
            time.sleep(_LOOK_EVERY)

    def _find(self) -> WaitTargets:
        try:
            return WaitTargets.of(self._targets, self._home, self._look())
        except UsageError as error:
            if self._widen():
                return self._find()
            if isinstance(error, NoSuchTarget):
                error.hint = " ".join(self._reach.notes)
            raise

    def _watch(self, namespaces: tuple[str, ...]) -> "FollowedCluster":
        from bot.cluster.follow import FollowedCluster  # the Kubernetes client is slow to import

        return FollowedCluster(self._source.api, namespaces, self._deadline)

    def _widen(self) -> bool:
        """Whether there was more in reach, which is now watched."""
        if self.cluster.cache.namespaces == self._reach.namespaces:
            return False
        self.cluster.stop()
        self.cluster = self._watch(self._reach.namespaces)
        return True

    def _look(self) -> StuckWorkloads:
        snapshot = self.cluster.current(print_note)
        return StuckWorkloads(snapshot, datetime.now(UTC), self._settings.group_labels, self._settings.never_tolerate)

    def _context(self) -> RenderContext:
        return RenderContext(datetime.now(UTC), cluster=self._settings.cluster_name, runbooks=self._settings.runbooks)

    def _print_progress(self, statuses: Sequence[RolloutStatus]) -> None:
        now, context = time.monotonic(), self._context()
        for status in statuses:
            line = plain(view.progress_line(status), context)
            last_line, at = self._printed.get(status.progress.subject, ("", now))
            if line != last_line or (now - at >= _REPEAT_AFTER and not status.progress.is_whole):
                self._printed[status.progress.subject] = line, now
                print(f"{view.clock(now - self._began):>5}  {printable(line)}", flush=True)

    def _explain(self, statuses: Sequence[RolloutStatus], *, details: bool) -> None:
        """Real use is read first, so that the fixes are those that `explain` would give."""
        question = Explain(among=frozenset(each.progress.workload for each in statuses if each.holdups))
        namespaces = sorted({workload.namespace for workload in question.among or ()})
        prometheus = PrometheusReading(self._settings, self._source, question)
        self._source.read_unwatched(self.cluster.cache, usage_in=namespaces, config_maps_in=namespaces)
        with self.cluster.cache.writing() as builder:
            notes = prometheus.add_to(builder, datetime.now(UTC))
        stuck_workloads, context = self._look(), self._context()
        seconds = time.monotonic() - self._began
        page = view.unfinished_page(statuses, stuck_workloads, context, seconds=seconds, details=details)
        if namespaces:
            page.footer += map(Context, [*self._reach.notes, *notes, *caveats(stuck_workloads.snapshot, context)])
        print()
        print_page(page, context)

"""Prometheus for a command that answers once: asked while the cluster is read, and then waited for briefly."""

from collections.abc import Iterable
from datetime import datetime

from bot.cli.sources import ClusterSource
from bot.cluster.decode import Decoded
from bot.commands.notes import on_missing_prometheus
from bot.commands.past_use import wanted_by, wanted_in_advance
from bot.commands.questions import Question
from bot.config.prometheus import PrometheusSource, prometheus_sources, source_of
from bot.config.settings import ClusterEntry, Settings
from bot.config.values import as_prometheus_url
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.builder import Builder
from bot.model.controllers import Controller
from bot.model.errors import UsageError
from bot.model.pods import Pod
from bot.model.snapshot import Snapshot
from bot.model.workloads import Workload
from bot.reports.past_use import PastUseWanted, for_workloads
from bot.views.document import RenderContext

WAIT_SECONDS = 2


def with_prometheus_url(settings: Settings, flag: str | None) -> Settings:
    if flag is None:
        return settings
    try:
        return settings.model_copy(update={"prometheus_url": as_prometheus_url(flag)})
    except ValueError as error:
        raise UsageError(f"--prometheus-url is wrong: {error}") from None


def workloads_in(manifest: Iterable[Decoded]) -> list[Workload]:
    workloads = []
    for _, item in manifest:
        if isinstance(item, Controller):
            workloads.append(Workload.of_controller(item))
        elif isinstance(item, Pod):
            workloads.append(Workload.of_bare_pod(item.namespace, item.name))
    return workloads


class PrometheusReading:
    """Make it before the cluster is read. Without a Prometheus, it does nothing."""

    def __init__(self, settings: Settings, cluster: ClusterSource, subject: Question | list[Workload]) -> None:
        """The subject is a question, or the workloads of a manifest."""
        self._settings = settings
        self._subject = subject
        self._cache = None
        if source := _source(settings, cluster):
            from bot.prometheus.cache import PrometheusCache  # a dump is otherwise read without importing urllib3

            self._cache = PrometheusCache(source)
            if isinstance(subject, list):
                self._cache.start(PastUseWanted(subject).by_name_alone())
            else:
                self._cache.start(wanted_in_advance(subject))

    def start(self, so_far: Snapshot, now: datetime) -> None:
        """For a cluster of which only the Pending pods have been read."""
        if self._cache:
            self._cache.start(self._wanted(so_far, now).by_name_alone())

    def add_to(self, builder: Builder, now: datetime) -> list[str]:
        """Returns the note on what is missing, if anything is."""
        snapshot = builder.publish()
        if self._cache is None:
            return [] if isinstance(self._subject, list) else on_missing_prometheus(self._subject, snapshot)
        past_use, note = self._cache.get(self._wanted(snapshot, now), snapshot, WAIT_SECONDS)
        builder.set_past_use(past_use)
        return [note] if note else []

    def _wanted(self, snapshot: Snapshot, now: datetime) -> PastUseWanted:
        stuck_workloads = StuckWorkloads(snapshot, now, self._settings.group_labels)
        if isinstance(self._subject, list):
            return for_workloads(self._subject, stuck_workloads.workload_pods)
        return wanted_by(self._subject, stuck_workloads, RenderContext(now))


def _source(settings: Settings, cluster: ClusterSource) -> PrometheusSource | None:
    """Of several clusters' it takes that of the one being read, and none if that cannot be told."""
    flag = cluster.prometheus_url
    if flag is not None or not settings.clusters:
        return source_of(ClusterEntry(name=settings.cluster_name), with_prometheus_url(settings, flag))
    for entry in settings.clusters:
        if not cluster.files and _is_read(entry, cluster):
            return prometheus_sources(settings).get(entry.name)
    return None


def _is_read(entry: ClusterEntry, cluster: ClusterSource) -> bool:
    if cluster.context and cluster.context == entry.kubectl_context:
        return True
    if cluster.kubeconfig and cluster.kubeconfig == entry.kubeconfig and not cluster.context:
        return True
    return (entry.kubeconfig, entry.context) == (cluster.kubeconfig or "", cluster.context or "")

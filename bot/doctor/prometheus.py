"""Checks that Prometheus answers, that it watches this cluster, and that it has each metric that is used."""

from collections.abc import Iterator

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.config.prometheus import prometheus_sources
from bot.config.settings import ClusterEntry, Settings
from bot.doctor.result import Result
from bot.model import kinds
from bot.model.errors import ClusterError, SettingError
from bot.model.past_use import DEFAULT_LOAD_PERIOD, TELLING_PERIOD
from bot.model.snapshot import Snapshot
from bot.prometheus.client import PrometheusClient, PrometheusError
from bot.prometheus.machines import check_machines, read_machines
from bot.prometheus.node_load import loads_by_node, read_load
from bot.prometheus.peaks import CONTAINERS_ONLY, CPU_METRIC, MEMORY_METRIC, TERMINATION_METRIC
from bot.prometheus.promql import equal, series

_PEAKS, _LOAD = "Prometheus peak use", "Prometheus node load"


def check_prometheus(entry: ClusterEntry, settings: Settings, api: Api) -> Iterator[Result]:
    try:
        source = prometheus_sources(settings).get(entry.name)
    except SettingError as problem:
        yield Result("FAIL", "Prometheus", str(problem))
        return
    if source is None:
        yield Result("ok", "Prometheus", "none is set; prometheus_url adds peak use, and network and disk load")
        return
    client = PrometheusClient(source)
    try:
        client.query("vector(1)")
    except PrometheusError as problem:
        yield Result("FAIL", "Prometheus", f"{source.url.address} {problem}")
        return
    yield Result("ok", "Prometheus", source.url.address)

    cache = Cache(api)
    if settings.namespaces or not _read(cache, kinds.NODE):
        yield Result("warn", "Prometheus figures", "not used, since nodes are not read")
        return
    for subject, check in ((_PEAKS, _peaks), (_LOAD, _node_load)):
        try:
            yield from check(client, cache)
        except PrometheusError as problem:
            yield Result("warn", subject, f"off; it {problem}")


def _read(cache: Cache, kind: kinds.AnyKind) -> bool:
    try:
        cache.relist(kind, "")
    except ClusterError:  # reported as a permission
        return False
    return True


def _peaks(client: PrometheusClient, cache: Cache) -> Iterator[Result]:
    machines = read_machines(client)
    if any("node" not in labels for labels, _ in machines):  # these may be known only by their pods
        _read(cache, kinds.POD)
    check_machines(machines, cache.snapshot())
    yield Result("ok", _PEAKS, f"containers on {_of_nodes(len(machines), cache.snapshot())}")

    def has(metric: str, offset: str = "") -> bool:
        return bool(client.query(f"count({series(metric, *equal(client.source.labels), *CONTAINERS_ONLY)}{offset})"))

    if not has(CPU_METRIC):
        yield Result("warn", _PEAKS, f"it has no {CPU_METRIC}, so only the peaks of memory are known")
    if not has(MEMORY_METRIC, f" offset {TELLING_PERIOD.days}d"):
        detail = f"it has nothing from {TELLING_PERIOD.days} days ago, so no peak justifies a deep cut; keep a week"
        yield Result("warn", _PEAKS, detail)
    if not has("kube_pod_container_resource_limits") and not has(TERMINATION_METRIC):
        yield Result("warn", _PEAKS, "without kube-state-metrics, a peak can miss the spike of an OOM kill")


def _node_load(client: PrometheusClient, cache: Cache) -> Iterator[Result]:
    snapshot = cache.snapshot()
    loads = loads_by_node(read_load(client, DEFAULT_LOAD_PERIOD), DEFAULT_LOAD_PERIOD, snapshot)
    if without := sorted(node.name for node in snapshot.nodes if node.name not in loads):
        detail = f"for {_of_nodes(len(loads), snapshot)}; see that the node exporter on {without[0]} is scraped"
        yield Result("warn", _LOAD, detail)
    else:
        yield Result("ok", _LOAD, f"for {_of_nodes(len(loads), snapshot)}")
    if all(load.network_receive_bytes_per_second is None for load in loads.values()):
        yield Result("warn", _LOAD, "no network interface matches prometheus_network_devices")
    if all(load.disk_read_bytes_per_second is None for load in loads.values()):
        yield Result("warn", _LOAD, "no disk matches prometheus_disk_devices")


def _of_nodes(count: int, snapshot: Snapshot) -> str:
    return f"{min(count, len(snapshot.nodes))} of {len(snapshot.nodes)} nodes"

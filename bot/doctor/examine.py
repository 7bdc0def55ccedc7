"""Runs every check, in the order in which they are printed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bot.cluster.entries import KubeFlags
from bot.config.settings import Settings
from bot.doctor.cluster import check_cluster
from bot.doctor.database import check_database
from bot.doctor.result import Result
from bot.doctor.routes import check_routes
from bot.doctor.slack import check_slack

_CLUSTERS_AT_ONCE = 4


def examine(settings: Settings, flags: KubeFlags) -> Iterator[Result]:
    channels = [settings.channel, *(route.channel for route in settings.routes)]
    entries = settings.cluster_entries
    by_cluster = {}
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        checks = pool.map(partial(check_cluster, settings=settings, flags=flags), entries)
        for entry, (results, routes) in zip(entries, checks, strict=True):
            prefix = f"{entry.name}: " if settings.clusters else ""
            yield from (result._replace(subject=prefix + result.subject) for result in results)
            channels += routes.channels
            by_cluster[entry.name] = routes
    yield from check_routes(settings, by_cluster)
    yield from check_database(settings)
    yield from check_slack(settings, list(dict.fromkeys(channels)))

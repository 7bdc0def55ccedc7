"""Runs every check, in the order in which they are printed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bot.cluster.entries import KubeFlags
from bot.config.settings import Settings
from bot.doctor.cluster import check_cluster
from bot.doctor.database import check_database
from bot.doctor.result import Result
from bot.doctor.slack import check_slack

_CLUSTERS_AT_ONCE = 4


def examine(settings: Settings, flags: KubeFlags) -> Iterator[Result]:
    channels = [settings.channel, *(route.channel for route in settings.routes)]
    entries = settings.cluster_entries
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        checks = pool.map(partial(check_cluster, settings=settings, flags=flags), entries)
        for entry, (results, annotated_channels) in zip(entries, checks, strict=True):
            prefix = f"{entry.name}: " if settings.clusters else ""
            yield from (result._replace(subject=prefix + result.subject) for result in results)
            channels += annotated_channels
    yield from _routes(settings)
    yield from check_database(settings)
    yield from check_slack(settings, list(dict.fromkeys(channels)))


def _routes(settings: Settings) -> Iterator[Result]:
    names = [entry.name for entry in settings.cluster_entries]
    for route in settings.routes:
        if not any(map(route.applies_in, names)):
            yield Result("warn", f"route to {route.channel}", f"its clusters match none of {', '.join(names)}")

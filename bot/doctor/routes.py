"""Checks the routes and the namespaces' annotations against what the clusters hold."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.config.settings import Route, Settings
from bot.doctor.result import Result
from bot.incidents.routing import Router
from bot.model import kinds
from bot.model.errors import ClusterError
from bot.model.kinds import AnyKind, Availability
from bot.views.messages.routes import terms_of


class RoutesInCluster(NamedTuple):
    channels: Sequence[str] = ()  # with those that annotations name
    unused: Sequence[Route] = ()  # empty where that is not known
    results: Sequence[Result] = ()


def read_routes(api: Api, settings: Settings) -> RoutesInCluster:
    """Pods are read only if a route by labels has taken no namespace. A list that fails is reported as a permission."""
    cache = Cache(api, settings.namespaces)
    try:
        if not settings.namespaces:
            _read(cache, kinds.NAMESPACE, [""])
    except ClusterError:
        return RoutesInCluster()
    router = Router(settings, cache.snapshot(), {})
    results = []
    for placement in router.placements():
        for name, why in placement.annotated.ignored:
            results.append(Result("warn", f"namespace {placement.namespace}", f"{name} is ignored: {why}"))

    unused = _unused(router, settings)
    if any(route.labels for route in unused):
        unused = [route for route in unused if not route.labels]
        with suppress(ClusterError):
            _read(cache, kinds.POD, settings.namespaces or [""])
            unused = _unused(Router(settings, cache.snapshot(), {}), settings)
    return RoutesInCluster(router.channels, unused, results)


def _read(cache: Cache, kind: AnyKind, namespaces: Sequence[str]) -> None:
    for namespace in namespaces:
        cache.relist(kind, namespace)
    with cache.writing() as builder:
        builder.set_availability(kind, Availability.CURRENT)


def _unused(router: Router, settings: Settings) -> list[Route]:
    used = {id(placement.route) for placement in router.placements()}
    return [route for route in settings.routes if id(route) not in used]


def check_routes(settings: Settings, by_cluster: Mapping[str, RoutesInCluster]) -> Iterator[Result]:
    """A route need match in only one of its clusters."""
    for route in settings.routes:
        subject = f"route to {route.channel}"
        clusters = [found for name, found in by_cluster.items() if route.applies_in(name)]
        if not clusters:
            yield Result("warn", subject, f"its clusters match none of {', '.join(by_cluster)}")
        elif all(route in found.unused for found in clusters):
            what = "namespace or pod" if route.labels else "namespace"
            detail = f"{terms_of(route)} matches no {what} now, or only what an earlier route or an annotation takes"
            yield Result("warn", subject, detail)

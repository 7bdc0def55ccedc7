"""Checks that a cluster can be reached, and each kind read."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.cluster.entries import KubeFlags, api_for
from bot.config.settings import ClusterEntry, Settings
from bot.doctor.prometheus import check_prometheus
from bot.doctor.result import Result
from bot.incidents.routing import Router
from bot.model import kinds
from bot.model.errors import ClusterError, ExpectedError
from bot.model.kinds import NODE_METRICS, POD_METRICS, WATCHED, AnyKind, Availability


def check_cluster(entry: ClusterEntry, *, settings: Settings, flags: KubeFlags) -> tuple[list[Result], list[str]]:
    """Also gives the channels that its namespaces name."""
    try:
        api = api_for(entry, settings, flags)
        results = [Result("ok", "cluster", f"Kubernetes {api.server_version()} at {api.host}")]
    except ExpectedError as problem:
        where = "its kubeconfig" if entry.kubeconfig else "KUBECONFIG"
        return [Result("FAIL", "cluster", f"{problem}. Check {where} and the network.")], []
    settings = settings.for_cluster(entry)
    results += _permissions(api, settings)
    results += check_prometheus(entry, settings, api)
    if len(settings.clusters) > 1 and not entry.kubectl_context:
        detail = "not set, so a command that someone pastes runs on whichever cluster they last used"
        results.append(Result("warn", "kubectl_context", detail))
    if settings.namespaces:
        detail = "nodes and volumes are not read, so causes come from messages and no fix is verified"
        return [*results, Result("warn", "namespaced mode", detail)], []
    return results, _annotated_channels(api, settings)


def _permissions(api: Api, settings: Settings) -> Iterator[Result]:
    with ThreadPoolExecutor(10) as pool:  # each trial watch lasts a second
        checks = []
        for kind in (*WATCHED, NODE_METRICS, POD_METRICS):
            for namespace in kind.scopes(settings.namespaces):
                checks.append(pool.submit(_permission, api, kind, namespace))
        for check in checks:
            yield check.result()


def _permission(api: Api, kind: AnyKind, namespace: str) -> Result:
    is_watched = kind.group != NODE_METRICS.group
    verbs = "list and watch" if is_watched else "list"
    subject = f"{verbs} {kind.resource}"
    if kind.only:
        subject += f"/{kind.only[1]}"
    if namespace:
        subject += f" in {namespace}"
    try:
        page = next(api.pages(kind, namespace, 1))
        if is_watched:
            with closing(api.watch(kind, namespace, page.metadata.version, 1)) as events:
                next(events, None)
    except ClusterError as error:
        return _failed_read(api, kind, error, subject=subject)
    return Result("ok", subject)


def _failed_read(api: Api, kind: AnyKind, error: ClusterError, *, subject: str) -> Result:
    is_forbidden = error.status == 403
    if kind.group == NODE_METRICS.group and not is_forbidden:
        return Result("warn", subject, "metrics.k8s.io is absent or failing; install metrics-server to see real use")
    # The API server checks permission first, so it forbids even a kind that it does not have.
    not_served = api.not_served([kind]).get(kind) if kind.optional and error.status in (403, 404) else None
    if not_served == Availability.OTHER_VERSION:
        return Result("warn", subject, f"it is installed, but not as {' or '.join(kind.versions)}, so it is not read")
    if error.status == 404 or not_served:
        return Result("ok", subject, "this cluster has no such kind")
    detail = "forbidden; grant it, as the chart's role does" if is_forbidden else str(error)
    return Result("FAIL" if kind.essential else "warn", subject, detail)


def _annotated_channels(api: Api, settings: Settings) -> list[str]:
    cache = Cache(api)
    try:
        cache.relist(kinds.NAMESPACE, "")
    except ClusterError:  # reported as a permission
        return []
    return Router(settings, cache.snapshot(), {}).channels

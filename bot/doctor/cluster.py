"""Checks that a cluster can be reached, and runs the checks that need it."""

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.cluster.entries import KubeFlags, api_for
from bot.config.settings import ClusterEntry, Settings
from bot.doctor.prometheus import check_prometheus
from bot.doctor.result import Result
from bot.doctor.rights import check_rights
from bot.incidents.routing import Router
from bot.model import kinds
from bot.model.errors import ClusterError, ExpectedError


def check_cluster(entry: ClusterEntry, *, settings: Settings, flags: KubeFlags) -> tuple[list[Result], list[str]]:
    """Also gives the channels that its namespaces name."""
    try:
        api = api_for(entry, settings, flags)
        results = [Result("ok", "cluster", f"Kubernetes {api.server_version()} at {api.host}")]
    except ExpectedError as problem:
        where = "its kubeconfig" if entry.kubeconfig else "KUBECONFIG"
        return [Result("FAIL", "cluster", f"{problem}. Check {where} and the network.")], []
    settings = settings.for_cluster(entry)
    results += check_rights(api, settings.namespaces)
    results += check_prometheus(entry, settings, api)
    if len(settings.clusters) > 1 and not entry.kubectl_context:
        detail = "not set, so a command that someone pastes runs on whichever cluster they last used"
        results.append(Result("warn", "kubectl_context", detail))
    if settings.namespaces:
        detail = "nodes and volumes are not read, so causes come from messages and no fix is verified"
        return [*results, Result("warn", "namespaced mode", detail)], []
    return results, _annotated_channels(api, settings)


def _annotated_channels(api: Api, settings: Settings) -> list[str]:
    cache = Cache(api)
    try:
        cache.relist(kinds.NAMESPACE, "")
    except ClusterError:  # reported as a permission
        return []
    return Router(settings, cache.snapshot(), {}).channels

"""Checks that a cluster can be reached, and runs the checks that need it."""

from bot.cluster.entries import KubeFlags, api_for
from bot.config.settings import ClusterEntry, Settings
from bot.doctor.prometheus import check_prometheus
from bot.doctor.result import Result
from bot.doctor.rights import check_rights
from bot.doctor.routes import RoutesInCluster, read_routes
from bot.model.errors import ExpectedError


def check_cluster(entry: ClusterEntry, *, settings: Settings, flags: KubeFlags) -> tuple[list[Result], RoutesInCluster]:
    try:
        api = api_for(entry, settings, flags)
        results = [Result("ok", "cluster", f"Kubernetes {api.server_version()} at {api.host}")]
    except ExpectedError as problem:
        where = "its kubeconfig" if entry.kubeconfig else "KUBECONFIG"
        return [Result("FAIL", "cluster", f"{problem}. Check {where} and the network.")], RoutesInCluster()
    settings = settings.for_cluster(entry)
    results += check_rights(api, settings.namespaces)
    results += check_prometheus(entry, settings, api)
    if len(settings.clusters) > 1 and not entry.kubectl_context:
        detail = "not set, so a command that someone pastes runs on whichever cluster they last used"
        results.append(Result("warn", "kubectl_context", detail))
    if settings.namespaces:
        detail = "nodes and volumes are not read, so causes come from messages and no fix is verified"
        results.append(Result("warn", "namespaced mode", detail))
    routes = read_routes(api, settings)
    return [*results, *routes.results], routes

"""Answers `routes`: where each namespace's alerts go and why, within what the asker may see."""

from bot.incidents.routing import RoutedWork
from bot.services.cluster import WatchedCluster
from bot.services.requester import Requester
from bot.views.document import Page
from bot.views.messages import routes as view


def routes_page(cluster: WatchedCluster, requester: Requester, namespace: str = "") -> Page:
    """A namespace that the asker may not see gets the same answer as one that does not exist."""
    router, context = cluster.current().router, requester.context
    if not router.knows_routes:
        return view.unknown(context)
    placements = []
    for placement in router.placements():
        if namespace in ("", placement.namespace) and (shown := _as_shown(placement, requester)):
            placements.append(shown)
    if namespace and not placements:
        return view.no_such_namespace(namespace, context)

    in_use = {placement.destination.channel for placement in placements}
    channels = []
    for channel in router.channels:
        is_own = requester.is_platform or channel in requester.channels
        if is_own and (channel in in_use or not namespace):
            has_digest = cluster.settings.digest_at is not None and router.digest_wishes(channel) != {False}
            channels.append(view.RoutedChannel(channel, channel == router.default_channel, has_digest))
    return view.page(channels, placements, context, has_digests=cluster.settings.digest_at is not None)


def _as_shown(placement: RoutedWork, requester: Requester) -> RoutedWork | None:
    """A team is told that a workload of its namespace goes elsewhere, but not where."""
    if requester.is_platform:
        return placement
    audience = requester.context.audience
    if placement.destination.channel in requester.channels:
        if audience.sees(placement.namespace):
            return placement
        is_own = audience.owns(placement.workload) if placement.workload else audience.reach.sees(placement.namespace)
        return placement._replace(annotated=placement.annotated._replace(ignored=())) if is_own else None
    if placement.workload and audience.sees(placement.namespace):
        return placement._replace(destination=placement.destination._replace(channel="", mention=""))
    return None

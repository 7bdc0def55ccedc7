"""Decides what someone may see, from the channel in which they ask."""

from typing import NamedTuple

from bot.incidents.routing import Router
from bot.model.audience import EVERYONE
from bot.services.alerting.mutes import Requester
from bot.services.cluster import WatchedCluster


class Origin(NamedTuple):
    user: str
    channel_id: str
    channel_name: str = ""


def requester_for(origin: Origin, router: Router, cluster: WatchedCluster) -> Requester | None:
    """None if the bot does not answer in that channel, as it does in none but the default while routes are unknown."""
    names = _names_of_channel(origin, router)
    audience = router.audience(*names)
    if audience != EVERYONE and not router.knows_routes:
        return None
    if audience is None and cluster.settings.answer_anywhere:
        audience = EVERYONE
    if audience is None:
        return None
    if audience == EVERYONE:
        channel = ""
    else:
        channel = next(name for name in names if name in router.channels)
    return Requester(origin.user, channel, cluster.context(audience))


def _names_of_channel(origin: Origin, router: Router) -> list[str]:
    """Each way in which the settings could name the channel."""
    names = [origin.channel_id]
    for name, channel_id in router.channel_ids.items():
        if channel_id == origin.channel_id:
            names.append(name)
    # Once a name's ID is known, another channel that takes the name does not inherit its view.
    present_name = f"#{origin.channel_name}"
    if present_name not in router.channel_ids:
        names.append(present_name)
    return names

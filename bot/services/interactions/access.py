"""Decides what may be shown, from who asks, where, and who else will read the answer.

Whatever cannot be read, a route or a membership, shows less and never more.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from bot.chat import ChatChannel, ChatError, ChatUser, Directory
from bot.incidents.routing import Router
from bot.model.audience import EVERYONE, Audience
from bot.model.text import Fact
from bot.services.fleet import Fleet
from bot.services.requester import Requester
from bot.views.messages import help as help_view

log = logging.getLogger(__name__)


class Origin(NamedTuple):
    user: str
    channel_id: str = ""  # empty in Home
    channel_name: str = ""  # where Slack has sent it
    team: str = ""  # one of the person's workspaces, or their Enterprise organisation
    enterprise: str = ""  # the organisation in which they act, where no outsider could

    @property
    def is_in_direct_message(self) -> bool:
        return self.channel_id.startswith("D")

    @property
    def is_in_channel(self) -> bool:
        return bool(self.channel_id) and not self.is_in_direct_message


class NoAccess(Exception):
    """Nothing may be shown. `reason` says what to do about it."""

    def __init__(self, reason: Fact) -> None:
        super().__init__()
        self.reason = reason


class Grant(NamedTuple):
    requesters: list[Requester]  # one for each cluster that may be seen; never empty
    # The clusters whose routes are unknown. One that the settings do not route here may be a secret, so it is "".
    unknown: Sequence[str] = ()


class AccessPolicy:
    def __init__(self, fleet: Fleet, directory: Directory) -> None:
        self._fleet = fleet
        self._directory = directory
        self._settings = fleet.settings

    def require_member(self, origin: Origin) -> None:
        """Of the organisation that runs the bot."""
        user = ChatUser(origin.user, origin.team, origin.enterprise)
        if origin.is_in_direct_message and self._is_routed(ChatChannel(origin.channel_id)):
            user = user._replace(enterprise="")  # alerts go to this direct message whoever is in it
        try:
            is_member = self._directory.is_member(user, origin.channel_id)
        except ChatError as error:
            raise NoAccess(help_view.membership_unread(error.code)) from error
        if not is_member:
            raise NoAccess(help_view.FOR_MEMBERS_ONLY)

    def for_asker(self, origin: Origin) -> Grant:
        """For an answer that nobody else reads. A routed channel keeps its view; elsewhere it is the asker's."""
        if origin.is_in_channel and self._is_routed(channel := self._channel(origin)):
            return self._of_channels(origin.user, [channel])
        is_open = self._settings.answer_anywhere and self._knows_all_routes()
        if is_open and origin.channel_id:
            return self._of_everything(origin.user)
        try:
            channels = self._directory.channels_of(origin.user, fresh=not origin.channel_id)
        except ChatError as error:
            if is_open:
                return self._of_everything(origin.user)
            raise NoAccess(help_view.channels_unread(self._settings.channel, error.code)) from error
        if is_open and not self._is_routed(*channels):
            return self._of_everything(origin.user)
        return self._of_channels(origin.user, channels)

    def for_channel(self, origin: Origin) -> Grant:
        """For an answer that everyone in the channel reads."""
        channel = self._channel(origin)
        if self._is_routed(channel):
            return self._of_channels(origin.user, [channel])
        if not self._knows_all_routes():
            raise NoAccess(help_view.routes_unknown(self._settings.channel))
        if not self._settings.answer_anywhere:
            raise NoAccess(help_view.NOT_FOR_THIS_CHANNEL)
        if not self._is_only_for_members(origin.channel_id):
            raise NoAccess(help_view.MAYBE_SHARED)
        return self._of_everything(origin.user)

    def may_share(self, origin: Origin) -> bool:
        """Whether to offer that. Who reads the channel is looked up only once someone does."""
        return origin.is_in_channel and (self._settings.answer_anywhere or self._is_routed(self._channel(origin)))

    def _is_only_for_members(self, channel_id: str) -> bool:
        try:
            return not self._directory.channel(channel_id).is_shared
        except ChatError:
            return False

    def _channel(self, origin: Origin) -> ChatChannel:
        """Slack is asked for its name if a route could need that, and the request gives none that we can go by."""
        if origin.channel_name and self._directory.shares_names_with(origin.team):
            return ChatChannel(origin.channel_id, origin.channel_name)
        channel = ChatChannel(origin.channel_id)
        if self._is_routed(channel):
            return channel
        if any(name.startswith("#") for name in self._fleet.channels()):
            with suppress(ChatError):
                return self._directory.channel(origin.channel_id)
        return channel

    def _is_routed(self, *channels: ChatChannel) -> bool:
        return any(_routed(channels, cluster.current().router) for cluster in self._fleet.clusters)

    def _of_channels(self, user: str, channels: Sequence[ChatChannel]) -> Grant:
        requesters = []
        unknown = []
        for cluster in self._fleet.clusters:
            router = cluster.current().router
            routed = _routed(channels, router)
            if router.default_channel in routed:
                requesters.append(Requester(user, {}, cluster.context(EVERYONE)))
            elif not router.knows_routes:
                unknown.append(cluster.name if routed else "")
            elif routed:
                try:
                    audiences = {name: router.audience(name) or Audience(frozenset()) for name in routed}
                except Exception:
                    log.exception("a cluster's routes could not be worked out", extra={"cluster": cluster.name})
                    unknown.append(cluster.name)
                    continue
                requesters.append(
                    Requester(user, audiences, cluster.context(reduce(Audience.joined, audiences.values())))
                )
        return self._grant(requesters, unknown)

    def _knows_all_routes(self) -> bool:
        """Until then, any channel could be a team's, by an annotation in a cluster that is not in view."""
        return all(cluster.current().router.knows_routes for cluster in self._fleet.clusters)

    def _of_everything(self, user: str) -> Grant:
        return Grant([Requester(user, {}, cluster.context(EVERYONE)) for cluster in self._fleet.clusters])

    def _grant(self, requesters: list[Requester], unknown: Sequence[str]) -> Grant:
        if requesters:
            return Grant(requesters, unknown)
        if any(unknown) or len(unknown) == len(self._fleet.clusters):
            raise NoAccess(help_view.routes_unknown(self._settings.channel))
        raise NoAccess(help_view.how_to_start(self._settings.channel, knows_all_routes=not unknown))


def _routed(channels: Iterable[ChatChannel], router: Router) -> list[str]:
    """Those of the channels that get this cluster's alerts, as they are configured."""
    spellings = set()
    for channel in channels:
        spellings.add(channel.id)
        # Once a name's ID is known, another channel that takes the name does not inherit its view.
        if f"#{channel.name}" not in router.channel_ids:
            spellings.add(f"#{channel.name}")
    return [name for name in router.channels if name in spellings or router.channel_ids.get(name) in spellings]

"""Who belongs to the organisation, which channels they are in, and who else reads a channel."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from bot.chat import ChatChannel, ChatError, ChatUser, ErrorClass
from bot.slack.client import SlackChat, call, paged
from bot.slack.identity import Identity

T = TypeVar("T")

KEPT_SECONDS = 10  # someone who has left a channel keeps its view for this long at most
_TEAMS_KEPT_SECONDS = 600
_NOT_IN_WORKSPACE = ("user_not_found", "team_not_found", "team_access_not_granted")


class _ShortMemory(Generic[T]):
    """Answers from Slack, for a short while. A failure is never kept, and never gives an older answer."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._answers: dict[Hashable, tuple[float, T]] = {}

    def get(self, key: Hashable, ask: Callable[[], T], *, fresh: bool = False) -> T:
        now = time.monotonic()
        with self._lock:
            self._answers = {each: kept for each, kept in self._answers.items() if now - kept[0] < self._seconds}
            if fresh:
                self._answers.pop(key, None)
            if key in self._answers:
                return self._answers[key][1]
        answer = ask()
        with self._lock:
            self._answers[key] = now, answer
        return answer


class SlackDirectory:
    def __init__(self, chat: SlackChat) -> None:
        self._client = chat.client
        self._chat = chat
        self._channels = _ShortMemory[ChatChannel](KEPT_SECONDS)
        self._memberships = _ShortMemory[Sequence[ChatChannel]](KEPT_SECONDS)
        self._workspaces = _ShortMemory[list[str]](_TEAMS_KEPT_SECONDS)
        self._enterprises = _ShortMemory[str](KEPT_SECONDS)

    @property
    def _identity(self) -> Identity:
        """The check at the start has usually found it. If Slack was away then, a request may come before its retry."""
        return self._chat.identity or self._chat.identify()

    def is_member(self, user: ChatUser, channel_id: str) -> bool:
        """In an Enterprise organisation, a workspace that we do not know may be a colleague's or an outsider's.

        Only users.info always tells which. It comes last, because an app may lack its scope.
        """
        identity = self._identity
        if user.team and user.team == identity.team_id:
            return True
        if not identity.enterprise_id:
            return False
        enterprise = user.team if user.team.startswith("E") else user.enterprise
        if enterprise:
            return enterprise == identity.enterprise_id
        with suppress(ChatError):
            if identity.is_org_wide and user.team in self._granted_workspaces():
                return True
        with suppress(ChatError):
            if channel_id and not self.channel(channel_id).is_shared:
                return True
        return self._enterprise_of(user.id) == identity.enterprise_id

    def shares_names_with(self, team: str) -> bool:
        """Each workspace of an organisation may have an #alerts of its own."""
        identity = self._chat.identity
        return identity is not None and not identity.is_org_wide and team == identity.team_id

    def channel(self, channel_id: str) -> ChatChannel:
        def ask() -> ChatChannel:
            return self._as_channel(call(self._client.conversations_info, channel=channel_id)["channel"])

        return self._channels.get(channel_id, ask)

    def channels_of(self, user: str, *, fresh: bool = False) -> Sequence[ChatChannel]:
        """Slack lists a private channel only if the bot is in it too."""

        def ask() -> list[ChatChannel]:
            if not self._identity.is_org_wide:
                return self._channels_in(None, user)
            channels = []
            for workspace in self._granted_workspaces():  # a request names at most one of the user's
                try:
                    channels += self._channels_in(workspace, user)
                except ChatError as error:
                    if error.code not in _NOT_IN_WORKSPACE:
                        raise
            return list(dict.fromkeys(channels))

        return self._memberships.get(user, ask, fresh=fresh)

    def _channels_in(self, workspace: str | None, user: str) -> list[ChatChannel]:
        listed = paged(
            self._client.users_conversations,
            "channels",
            user=user,
            types="public_channel,private_channel",
            exclude_archived=True,
            team_id=workspace,
        )
        return [self._as_channel(channel) for channel in listed]

    def _granted_workspaces(self) -> list[str]:
        """Those to which an app for a whole organisation has been added."""

        def ask() -> list[str]:
            return [str(team["id"]) for team in paged(self._client.auth_teams_list, "teams")]

        return self._workspaces.get("", ask)

    def _enterprise_of(self, user: str) -> str:
        """Empty for someone who is in none."""

        def ask() -> str:
            described = call(self._client.users_info, user=user)["user"] or {}
            return str((described.get("enterprise_user") or {}).get("enterprise_id") or "")

        return self._enterprises.get(user, ask)

    def _as_channel(self, channel: dict[str, Any] | None) -> ChatChannel:
        """Across a whole organisation a name stands for no one channel, so it is left out."""
        if not channel:
            raise ChatError(ErrorClass.REFUSED, "no_channel")
        name = "" if self._identity.is_org_wide else str(channel.get("name") or "")
        return ChatChannel(str(channel["id"]), name, bool(channel.get("is_ext_shared")))

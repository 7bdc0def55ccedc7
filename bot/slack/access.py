"""Checks that Slack accepts the tokens, and that a channel can be posted to. Nothing is posted."""

from typing import NamedTuple

from bot.chat import ChatError, ErrorClass
from bot.model.errors import SettingError
from bot.slack.client import SlackChat, call
from bot.slack.errors import header

NEEDED_SCOPES = ("commands", "chat:write")
HISTORY_SCOPES = ("channels:history", "groups:history")


class Identity(NamedTuple):
    team: str
    scopes: frozenset[str] | None  # None if Slack did not say
    url: str = ""  # of the workspace

    @property
    def missing_scopes(self) -> list[str]:
        if self.scopes is None:
            return []
        return [scope for scope in NEEDED_SCOPES if scope not in self.scopes]

    def has_scope(self, scope: str) -> bool:
        return self.scopes is not None and scope in self.scopes


def _explained(error: ChatError, variable: str, remedy: str) -> SettingError:
    if error.is_transient:
        return SettingError(f"Slack cannot be reached ({error.code}); check the network, any proxy, and SLACK_API_URL")
    return SettingError(f"Slack refuses {variable} ({error.code}); {remedy}")


def check_bot_token(chat: SlackChat) -> Identity:
    try:
        response = call(chat.client.auth_test)
    except ChatError as error:
        raise _explained(error, "SLACK_BOT_TOKEN", "copy the Bot User OAuth Token from the app's OAuth page") from error
    scopes = None
    granted = header(response.headers, "X-OAuth-Scopes")
    if granted is not None:
        scopes = frozenset(scope.strip() for scope in granted.split(","))
    identity = Identity(team=str(response["team"]), scopes=scopes, url=str(response.get("url") or ""))
    if identity.missing_scopes:
        raise SettingError(
            f"SLACK_BOT_TOKEN lacks the scope {' and '.join(identity.missing_scopes)}; "
            "add it on the app's OAuth page, and reinstall the app"
        )
    return identity


def check_app_token(chat: SlackChat, token: str) -> None:
    """Asks for a socket's address without opening it, so that a running bot keeps its commands."""
    try:
        call(chat.client.apps_connections_open, app_token=token)
    except ChatError as error:
        raise _explained(
            error, "SLACK_APP_TOKEN", "make an app-level token with connections:write, and turn on Socket Mode"
        ) from error


def check_channel(chat: SlackChat, channel: str, identity: Identity) -> bool:
    """False if the scopes do not allow the question. Raises if the answer is no."""
    try:
        info = call(chat.client.conversations_info, channel=chat.channel_id(channel))["channel"]
    except ChatError as error:
        # Without groups:read, a private channel looks like none at all.
        if error.error_class == ErrorClass.CHANNEL and identity.has_scope("groups:read"):
            raise SettingError(
                f"Slack knows no channel {channel}; correct it, or invite the bot if it is private"
            ) from error
        return False
    if info.get("is_archived"):
        raise SettingError(f"the channel {channel} is archived; choose another")
    if not info.get("is_member") and not identity.has_scope("chat:write.public"):
        raise SettingError(f"the bot is not in the channel {channel}; invite it there with /invite")
    return True

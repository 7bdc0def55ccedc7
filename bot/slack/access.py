"""Checks that Slack accepts the tokens, and that a channel can be posted to. Nothing is posted."""

from contextlib import closing

from bot.chat import ChatError, ErrorClass
from bot.config.settings import WILL_EXPIRE
from bot.model.errors import ExpectedError, SettingError
from bot.slack.client import SlackChat, call
from bot.slack.connection import Connection
from bot.slack.identity import NEEDED_SCOPES, Identity

HISTORY_SCOPES = ("channels:history", "groups:history")

_SOCKET_REMEDIES = {
    "too_many_websockets": "an app may have ten, so stop the other copies of the bot, or give each its own app",
    "link_disabled": "turn on Socket Mode in the app's settings",
}


class SlackAway(ExpectedError):
    """Slack gave no verdict. That is an outage, where a refusal would be a wrong setting."""

    def __init__(self, error: ChatError) -> None:
        super().__init__(f"Slack cannot be reached ({error.code}); check the network, any proxy, and SLACK_API_URL")
        self.retry_after = error.retry_after


def _explained(error: ChatError, variable: str, remedy: str) -> ExpectedError:
    if error.is_transient:
        return SlackAway(error)
    if error.code == "accesslimited":
        return SettingError(
            f"Slack refuses calls from this network ({error.code}); "
            "have a Slack admin allow the address that the bot's traffic comes from"
        )
    return SettingError(f"Slack refuses {variable} ({error.code}); {remedy}")


def check_bot_token(chat: SlackChat) -> Identity:
    try:
        identity = chat.identify()
    except ChatError as error:
        raise _explained(error, "SLACK_BOT_TOKEN", "copy the Bot User OAuth Token from the app's OAuth page") from error
    if identity.expires:
        raise SettingError(f"SLACK_BOT_TOKEN {WILL_EXPIRE}")
    if missing := identity.lacks(*NEEDED_SCOPES):
        raise SettingError(
            f"SLACK_BOT_TOKEN lacks the scope {' and '.join(missing)}; "
            "add it on the app's OAuth page, and reinstall the app"
        )
    return identity


def check_app_token(chat: SlackChat, token: str) -> None:
    """Asks for a socket's address, without opening it."""
    try:
        call(chat.client.apps_connections_open, app_token=token)
    except ChatError as error:
        raise _explained(
            error, "SLACK_APP_TOKEN", "make an app-level token with connections:write, and turn on Socket Mode"
        ) from error


def check_socket(chat: SlackChat, token: str) -> None:
    """Slack may send a command to any open socket, so this one is closed again after a single round trip."""
    try:
        with closing(Connection(chat, token)) as connection:
            connection.ping()
    except ChatError as error:
        remedy = _SOCKET_REMEDIES.get(error.code, "check that the network and any proxy let WebSockets through")
        raise ExpectedError(f"no socket can be opened ({error.code}), so no command arrives; {remedy}") from error


def check_channel(chat: SlackChat, channel: str, identity: Identity) -> bool:
    """False if the scopes or the rate limit do not allow the question. Raises if the answer is no."""
    needs_id = SettingError(f"a token for a whole organisation cannot find {channel} by name; give the channel's ID")
    if identity.is_org_wide and channel.startswith("#"):
        raise needs_id
    try:
        info = call(chat.client.conversations_info, channel=chat.channel_id(channel))["channel"]
    except ChatError as error:
        if error.error_class in (ErrorClass.AWAY, ErrorClass.IN_DOUBT):
            raise SlackAway(error) from error
        if error.code == "team_not_found" and channel.startswith("#"):
            raise needs_id from error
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

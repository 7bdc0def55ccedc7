"""Checks the Slack tokens, the app's scopes, and each channel."""

from collections.abc import Iterator

from bot.app import slack_chat
from bot.config.settings import Settings
from bot.doctor.block_kit import check_block_kit
from bot.doctor.result import Result
from bot.model.errors import ExpectedError
from bot.slack import access
from bot.slack.client import SlackChat
from bot.slack.identity import Identity

_SURFACES = (
    ("Slack mentions", ["app_mentions:read"], ", subscribe to app_mention"),
    ("Slack direct messages", ["im:history"], ", subscribe to message.im, let people write in the Messages tab"),
    ("Slack answers outside routed channels", ["channels:read", "groups:read"], ""),
)
_IN_AN_ENTERPRISE = (("Slack Connect buttons for colleagues of other workspaces", ["users:read"], ""),)


def check_slack(settings: Settings, channels: list[str]) -> Iterator[Result]:
    try:
        chat = slack_chat(settings)
        identity = access.check_bot_token(chat)
    except ExpectedError as problem:
        yield Result("FAIL", "Slack", str(problem))
        return
    installed_in = f"organisation {identity.enterprise_id}" if identity.is_org_wide else f"workspace {identity.team}"
    yield Result("ok", "Slack bot token", installed_in)
    yield _history_scope(identity)
    yield from _surfaces(identity)
    yield from _commands_arrive(chat, settings)
    for channel in channels:
        yield _channel(chat, channel, identity)
    yield from check_block_kit(chat)


def _history_scope(identity: Identity) -> Result:
    if identity.scopes is not None and identity.scopes.isdisjoint(access.HISTORY_SCOPES):
        detail = "add channels:history or groups:history; without one, a crash in mid-post can double an alert"
        return Result("warn", "Slack scopes", detail)
    return Result("ok", "Slack scopes")


def _surfaces(identity: Identity) -> Iterator[Result]:
    """Slack tells only of scopes. Those of mentions and messages came with Home, so they stand for it too."""
    surfaces = _SURFACES + _IN_AN_ENTERPRISE if identity.enterprise_id else _SURFACES
    for subject, scopes, also_needed in surfaces:
        if missing := identity.lacks(*scopes):
            yield Result("warn", subject, f"off; add {' and '.join(missing)}{also_needed}, and reinstall the app")
        else:
            yield Result("ok", subject)
    if identity.lacks("app_mentions:read") and identity.lacks("im:history"):
        detail = "probably off; turn on the Home tab, and subscribe to app_home_opened. The manifest has all of these"
        yield Result("warn", "Slack Home", detail)


def _commands_arrive(chat: SlackChat, settings: Settings) -> Iterator[Result]:
    if not settings.slack_app_token:
        yield Result("ok", "Slack HTTP mode", "only a request from Slack can prove the signing secret")
        return
    for subject, check in (("Slack app token", access.check_app_token), ("Slack socket", access.check_socket)):
        try:
            check(chat, settings.slack_app_token.get_secret_value())
        except ExpectedError as problem:
            yield Result("FAIL", subject, str(problem))
            return
        yield Result("ok", subject)


def _channel(chat: SlackChat, channel: str, identity: Identity) -> Result:
    subject = f"channel {channel}"
    try:
        is_confirmed = access.check_channel(chat, channel, identity)
    except ExpectedError as problem:
        return Result("FAIL", subject, str(problem))
    if is_confirmed:
        return Result("ok", subject)
    return Result("warn", subject, "not confirmed; check its name, or add channels:read and groups:read")

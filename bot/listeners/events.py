"""Mentions, direct messages, and the opening of the Home tab. Bolt acknowledges an event by itself."""

import re
from functools import partial
from typing import Any

from slack_bolt import App

from bot.listeners.answering import Answering, patiently
from bot.services.interactions.access import Origin
from bot.services.interactions.answers import Reply
from bot.slack import responses

_WRITTEN_BY_A_PERSON = (None, "file_share", "thread_broadcast")  # as a message's subtype
_MENTION = re.compile(r"<[@!][^<>]*>[:,]?")


def register(app: App, answering: Answering) -> None:
    @app.event("app_home_opened")
    def home_opened(body: dict[str, Any], event: dict[str, Any]) -> None:
        if event.get("tab") == "home":
            answering.later(lambda: _draw_home(body, answering))

    @app.event("app_mention")
    def mention(body: dict[str, Any]) -> None:
        answering.later(lambda: _answer_mention(body, answering))

    @app.event("message")
    def message(body: dict[str, Any], event: dict[str, Any]) -> None:
        if event.get("channel_type") == "im":
            answering.later(lambda: _answer_direct_message(body, answering))


def _origin(body: dict[str, Any]) -> Origin:
    """In Slack Connect the envelope need not be the writer's, so it counts only where no outsider can write."""
    event = body["event"]
    team = event.get("user_team") or event.get("team") or ""
    may_be_shared = body.get("is_ext_shared_channel", event["type"] == "app_mention" or "user_team" in event)
    if not team and not body.get("is_ext_shared_channel"):
        team = body.get("team_id") or ""
    enterprise = "" if may_be_shared else body.get("enterprise_id") or ""
    return Origin(event.get("user", ""), event.get("channel", ""), team=team, enterprise=enterprise)


def _draw_home(body: dict[str, Any], answering: Answering) -> None:
    origin = _origin(body)._replace(channel_id="")
    home = answering.interactions.home(origin)
    responses.publish_home(answering.chat, origin.user, home.page, home.context)


def _is_to_be_answered(body: dict[str, Any], answering: Answering) -> bool:
    event, identity = body["event"], answering.chat.identity
    if event.get("bot_id") or event.get("bot_profile") or event.get("subtype") not in _WRITTEN_BY_A_PERSON:
        return False
    if event.get("user") in (None, "USLACKBOT", identity.user_id if identity else None):
        return False
    return answering.interactions.takes_event(body["event_id"], _origin(body))


def _text(event: dict[str, Any]) -> str:
    return _MENTION.sub(" ", event.get("text") or "")


def _answer_mention(body: dict[str, Any], answering: Answering) -> None:
    event, origin = body["event"], _origin(body)
    if event.get("edited") or not _is_to_be_answered(body, answering):  # an edit is sent as a new mention
        return
    thread = event.get("thread_ts", "")

    def send(reply: Reply) -> None:
        post = partial(responses.reply, answering.chat, reply.page, reply.context, channel=origin.channel_id)
        patiently(partial(post, thread=thread or event["ts"], only_for="" if reply.public else origin.user))

    for reply in answering.interactions.mention(_text(event), origin, thread=thread):
        answering.deliver(reply, send)


def _answer_direct_message(body: dict[str, Any], answering: Answering) -> None:
    if not _is_to_be_answered(body, answering):
        return
    event, origin = body["event"], _origin(body)

    def send(reply: Reply) -> None:
        post = partial(responses.reply, answering.chat, reply.page, reply.context, channel=origin.channel_id)
        patiently(partial(post, thread=event.get("thread_ts", "")))

    answering.deliver(answering.interactions.command(_text(event), origin), send)

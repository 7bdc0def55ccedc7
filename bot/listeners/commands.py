"""The slash command."""

from typing import Any

from slack_bolt import Ack, App

from bot.listeners.answering import Answering
from bot.services.interactions.access import Origin
from bot.services.interactions.answers import Reply
from bot.slack import responses


def register(app: App, answering: Answering, name: str) -> None:
    @app.command(name)
    def command(ack: Ack, body: dict[str, Any]) -> None:
        ack()
        answering.later(lambda: _answer(body, answering))


def _answer(body: dict[str, Any], answering: Answering) -> None:
    origin = Origin(
        body["user_id"],
        body["channel_id"],
        channel_name=body.get("channel_name", ""),
        team=body.get("team_id", ""),
        enterprise=body.get("enterprise_id") or "",  # Slack Connect does not share commands
    )

    def send(reply: Reply) -> None:
        responses.respond(body["response_url"], reply.page, reply.context, public=reply.public)

    answering.deliver(answering.interactions.command(body.get("text", ""), origin), send)

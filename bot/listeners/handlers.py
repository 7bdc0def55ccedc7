"""Acknowledges each command and click at once, and answers it from another pool."""

import logging
import os
import re
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any
from wsgiref.types import WSGIApplication

from slack_bolt import Ack, App
from slack_bolt.adapter.wsgi import SlackRequestHandler
from slack_bolt.authorization import AuthorizeResult

from bot.chat import ChatError
from bot.model.audience import Audience
from bot.services.interactions.commands import Origin, Reply
from bot.services.wiring import ClusterServices
from bot.slack.client import SlackChat
from bot.views.messages.help import plain_answer

log = logging.getLogger(__name__)


def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Answers go to response URLs, so Bolt needs no token. With one, it would call auth.test, and fail if that did."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


def bolt_app(services: ClusterServices, chat: SlackChat, pool: Executor) -> App:
    settings = services.cluster.settings
    for name in ("SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET", "SLACK_BOT_TOKEN"):  # Bolt would act on them behind our back
        os.environ.pop(name, None)
    signing_secret = settings.slack_signing_secret.get_secret_value() if settings.slack_signing_secret else ""
    app = App(name="why-pending", signing_secret=signing_secret, authorize=_authorize)

    def answer(url: str, work: Callable[[], Reply]) -> None:
        try:
            reply = work()
        except Exception:
            log.exception("a command failed")
            reply = Reply(
                plain_answer("That ran into a bug in why-pending. Its log has the details."),
                services.cluster.context(Audience(frozenset())),
            )
        try:
            chat.respond(url, reply.page, reply.context, public=reply.public)
        except ChatError as error:
            services.metrics.slack_errors.labels(error.code).inc()
            log.warning("an answer could not be sent", extra={"error": error.code})

    # Bolt has five listener threads and acknowledges on them, so they must do nothing slow.
    @app.command(settings.slash_command)
    def command(ack: Ack, body: dict[str, Any]) -> None:
        ack()
        origin = Origin(body["user_id"], body["channel_id"], body.get("channel_name", ""))
        pool.submit(answer, body["response_url"], lambda: services.interactions.command(body.get("text", ""), origin))

    @app.action(re.compile(""))
    def click(ack: Ack, body: dict[str, Any], action: dict[str, Any]) -> None:
        ack()
        channel = body.get("channel") or {"id": body.get("container", {}).get("channel_id", "")}
        origin = Origin(body["user"]["id"], channel["id"], channel.get("name", ""))
        pool.submit(
            answer,
            body["response_url"],
            lambda: services.interactions.click(action["action_id"], action.get("value", ""), origin),
        )

    return app


def over_http(app: App) -> WSGIApplication:
    """Bolt checks each request's signature and age."""
    return SlackRequestHandler(app)

"""The Bolt app, with every listener."""

import os
from wsgiref.types import WSGIApplication

from slack_bolt import App
from slack_bolt.adapter.wsgi import SlackRequestHandler
from slack_bolt.authorization import AuthorizeResult

from bot.config.settings import Settings
from bot.listeners import actions, commands, events
from bot.listeners.answering import Answering


def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Answers go through our own client, so Bolt needs no token. With one, it would fail whenever auth.test did."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


def bolt_app(settings: Settings, answering: Answering) -> App:
    for name in ("SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET", "SLACK_BOT_TOKEN"):  # Bolt would act on them behind our back
        os.environ.pop(name, None)
    signing_secret = settings.slack_signing_secret.get_secret_value() if settings.slack_signing_secret else ""
    app = App(name="why-pending", signing_secret=signing_secret, authorize=_authorize)
    commands.register(app, answering, settings.slash_command)
    actions.register(app, answering)
    events.register(app, answering)
    return app


def over_http(app: App) -> WSGIApplication:
    """Bolt checks each request's signature and age."""
    return SlackRequestHandler(app)

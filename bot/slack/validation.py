"""Has Slack check Block Kit, by `blocks.validate`. That posts nothing, and needs no scope."""

import json
from typing import Any

from slack_sdk.errors import SlackApiError

from bot.slack.client import SlackChat
from bot.slack.errors import as_chat_errors
from bot.slack.responses import home_view
from bot.views.document import Page, RenderContext
from bot.views.render import block_kit

_VERDICTS = ("invalid_blocks", "invalid_view")


def fault_in_message(chat: SlackChat, page: Page, context: RenderContext, form: block_kit.Form) -> str | None:
    return _fault(chat, "blocks", block_kit.render(page, context, form)["blocks"])


def fault_in_home(chat: SlackChat, page: Page, context: RenderContext) -> str | None:
    return _fault(chat, "view", home_view(page, context))


def _fault(chat: SlackChat, argument: str, payload: Any) -> str | None:
    """The first thing that Slack objects to. Raises a ChatError if it gives no verdict."""
    with as_chat_errors():
        try:
            chat.client.api_call("blocks.validate", params={argument: json.dumps(payload)})
        except SlackApiError as error:
            code = error.response.get("error")
            if code not in _VERDICTS:
                raise
            match error.response.get("errors"):
                case [{"message": message, "pointer": pointer}, *_]:
                    return f"{message}, at {pointer}"
            return str(code)
    return None

"""The ways to answer someone: at a response URL, in a thread, in their Home tab, and in a modal."""

from http.client import HTTPException
from typing import Any

from slack_sdk import WebhookClient

from bot.chat import ChatError, ErrorClass
from bot.slack.client import NO_PARSING, TIMEOUT_SECONDS, SlackChat, call, in_any_form
from bot.views.document import Input, Page, RenderContext
from bot.views.render import block_kit

DIALOG = "v2.dialog"


def respond(url: str, page: Page, context: RenderContext, *, public: bool, thread: str = "") -> None:
    """Slack documents a thread only for a public response, so a private one goes without."""
    hook = WebhookClient(url, timeout=TIMEOUT_SECONDS)
    extra = {"response_type": "in_channel" if public else "ephemeral", "replace_original": False}
    if thread and public:
        extra["thread_ts"] = thread

    def send(body: dict[str, Any]) -> None:
        try:
            response = hook.send_dict(body | NO_PARSING | extra)
        except (OSError, HTTPException) as error:
            raise ChatError(ErrorClass.IN_DOUBT, type(error).__name__) from error
        status = response.status_code
        if status == 200 and '"ok":false' not in response.body.replace(" ", ""):
            return
        # How a response URL reports refused blocks is not documented, so any such failure gets a plainer try.
        code = "invalid_blocks" if status in (200, 400, 500) else f"http_{status}"
        raise ChatError(ErrorClass.REFUSED, code)

    in_any_form(page, context, send)


def reply(
    chat: SlackChat, page: Page, context: RenderContext, *, channel: str, thread: str, only_for: str = ""
) -> None:
    """With `only_for`, nobody but that user sees it."""

    def send(body: dict[str, Any]) -> None:
        arguments = {"channel": channel, "thread_ts": thread or None, **body, **NO_PARSING}
        if only_for:
            call(chat.client.chat_postEphemeral, user=only_for, **arguments)
        else:
            call(chat.client.chat_postMessage, **arguments)

    in_any_form(page, context, send)


def publish_home(chat: SlackChat, user: str, page: Page, context: RenderContext) -> None:
    call(chat.client.views_publish, user_id=user, view=home_view(page, context))


def home_view(page: Page, context: RenderContext) -> dict[str, Any]:
    return {"type": "home", "blocks": block_kit.view_blocks(page, context)}


def open_modal(chat: SlackChat, trigger_id: str, page: Page, context: RenderContext) -> str:
    """Returns its ID. A trigger lasts three seconds."""
    return str(call(chat.client.views_open, trigger_id=trigger_id, view=_modal(page, context))["view"]["id"])


def update_modal(chat: SlackChat, view_id: str, page: Page, context: RenderContext, *, memo: str = "") -> None:
    """If the page has fields, `memo` comes back with what is typed in them."""
    view = _modal(page, context)
    if any(isinstance(part, Input) for part in page.parts):
        view |= {"callback_id": DIALOG, "submit": {"type": "plain_text", "text": "Try it"}, "private_metadata": memo}
    call(chat.client.views_update, view_id=view_id, view=view)


def _modal(page: Page, context: RenderContext) -> dict[str, Any]:
    title = {"type": "plain_text", "text": "why-pending"}
    return {"type": "modal", "title": title, "blocks": block_kit.view_blocks(page, context)}

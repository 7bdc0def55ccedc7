"""Posts, edits and answers through Slack, and sorts its errors by what can be done about them."""

import socket
from collections.abc import Callable, Iterator
from datetime import datetime
from http.client import HTTPException
from typing import Any
from urllib.error import URLError

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from bot.chat import ChatError, ErrorClass, Receipt
from bot.views.document import Page, RenderContext
from bot.views.render import block_kit

TIMEOUT_SECONDS = 10
EVENT_TYPE = "why_pending_message"
_INERT = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
_MOST_PAGES = 20

_BAD_PAYLOAD = (
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
    "no_text",
    "invalid_payload",
    "invalid_arguments",
)
_ERROR_CLASSES = {
    **dict.fromkeys(
        ("channel_not_found", "not_in_channel", "is_archived", "is_inactive", "restricted_action", "no_permission"),
        ErrorClass.CHANNEL,
    ),
    **dict.fromkeys(
        (
            "message_not_found",
            "edit_window_closed",
            "cant_update_message",
            "cannot_reply_to_message",
            "thread_not_found",
            "cant_delete_message",
        ),
        ErrorClass.GONE,
    ),
    **dict.fromkeys(("ratelimited", "rate_limited"), ErrorClass.RATE_LIMIT),
    **dict.fromkeys(("internal_error", "fatal_error", "request_timeout"), ErrorClass.IN_DOUBT),
    "service_unavailable": ErrorClass.AWAY,
}


def web_client(token: str, url: str) -> WebClient:
    """With no retries: the SDK's would send a post again without asking whether the first arrived."""
    return WebClient(token, base_url=url.rstrip("/") + "/", timeout=TIMEOUT_SECONDS, retry_handlers=[])


def _translated(error: SlackApiError) -> ChatError:
    response: Any = error.response
    if isinstance(response, dict):  # the SDK's form for a body that is not JSON
        status, headers, data = response["status"], response["headers"], {}
    else:
        status, headers, data = response.status_code, response.headers, response.data
    code = str(data.get("error", "")) if isinstance(data, dict) else ""
    code = code if code.isidentifier() else f"http_{status}"
    error_class = _ERROR_CLASSES.get(
        "restricted_action" if code.startswith("restricted_action") else code, ErrorClass.REFUSED
    )
    if status == 429 or error_class == ErrorClass.RATE_LIMIT:
        wait = str(next((value for name, value in headers.items() if name.lower() == "retry-after"), ""))
        return ChatError(ErrorClass.RATE_LIMIT, "ratelimited", min(3600, int(wait)) if wait.isdecimal() else 30)
    return ChatError(ErrorClass.IN_DOUBT if status >= 500 or code == "http_200" else error_class, code)


def call(method: Callable[..., SlackResponse], **arguments: Any) -> SlackResponse:
    try:
        return method(**arguments)
    except SlackApiError as error:
        raise _translated(error) from None  # its text would repeat the whole response
    except (OSError, HTTPException, SlackClientError, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, Exception) else error
        unsent = isinstance(cause, ConnectionRefusedError | socket.gaierror)
        raise ChatError(ErrorClass.AWAY if unsent else ErrorClass.IN_DOUBT, type(cause).__name__) from error


def _in_any_form(page: Page, context: RenderContext, send: Callable[[dict[str, Any]], Any]) -> Any:
    *richer, plainest = block_kit.forms(page)
    for form in richer:
        try:
            return send(block_kit.render(page, context, form))
        except ChatError as error:
            if error.code not in _BAD_PAYLOAD:
                raise
    return send(block_kit.render(page, context, plainest))


class SlackChat:
    def __init__(self, client: WebClient) -> None:
        self.client = client

    def post(self, channel: str, page: Page, context: RenderContext, marker: str, thread: str = "") -> Receipt:
        def send(body: dict[str, Any]) -> SlackResponse:
            for block in body["blocks"][:1]:  # Slack drops metadata that it dislikes, with only a warning
                block["block_id"] = marker
            metadata = {"event_type": EVENT_TYPE, "event_payload": {"id": marker}}
            return call(
                self.client.chat_postMessage,
                channel=channel,
                thread_ts=thread or None,
                metadata=metadata,
                **body,
                **_INERT,
            )

        response = _in_any_form(page, context, send)
        return Receipt(response["channel"], response["ts"])

    def update(self, receipt: Receipt, page: Page, context: RenderContext) -> None:
        _in_any_form(
            page,
            context,
            lambda body: call(self.client.chat_update, channel=receipt.channel_id, ts=receipt.ts, **body, **_INERT),
        )

    def delete(self, receipt: Receipt) -> None:
        call(self.client.chat_delete, channel=receipt.channel_id, ts=receipt.ts)

    def find(self, channel: str, marker: str, since: datetime, thread: str = "") -> Receipt | None:
        try:
            identifier = self.channel_id(channel)
            method = self.client.conversations_replies if thread else self.client.conversations_history
            scope = {"ts": thread} if thread else {}
            for message in _paged(
                method,
                "messages",
                channel=identifier,
                oldest=f"{since.timestamp():.6f}",
                include_all_metadata=True,
                **scope,
            ):
                in_metadata = ((message.get("metadata") or {}).get("event_payload") or {}).get("id")
                if marker in (in_metadata, *(block.get("block_id") for block in message.get("blocks") or ())):
                    return Receipt(identifier, message["ts"])
        except ChatError as error:
            if error.is_transient:
                raise
        return None

    def channel_id(self, channel: str) -> str:
        """Looking up a name needs channels:read, or groups:read for a private channel."""
        if not channel.startswith("#"):
            return channel
        for kind in ("public_channel", "private_channel"):
            for each in _paged(self.client.conversations_list, "channels", types=kind, exclude_archived=True):
                if each["name"] == channel[1:]:
                    return str(each["id"])
        raise ChatError(ErrorClass.CHANNEL, "channel_not_found")

    def respond(self, url: str, page: Page, context: RenderContext, *, public: bool) -> None:
        hook = WebhookClient(url, timeout=TIMEOUT_SECONDS)

        def send(body: dict[str, Any]) -> None:
            extra = {"response_type": "in_channel" if public else "ephemeral", "replace_original": False}
            try:
                response = hook.send_dict(body | _INERT | extra)
            except (OSError, HTTPException) as error:
                raise ChatError(ErrorClass.IN_DOUBT, type(error).__name__) from error
            if response.status_code != 200 or '"ok":false' in response.body.replace(" ", ""):
                # How a response URL reports refused blocks is not documented, so any such failure gets a plainer try.
                raise ChatError(
                    ErrorClass.REFUSED,
                    "invalid_blocks" if response.status_code in (200, 400, 500) else f"http_{response.status_code}",
                )

        _in_any_form(page, context, send)


def _paged(method: Callable[..., SlackResponse], field: str, **arguments: Any) -> Iterator[dict[str, Any]]:
    cursor = None
    for _ in range(_MOST_PAGES):
        response = call(method, cursor=cursor, limit=999, **arguments)
        yield from response[field] or ()
        if not (cursor := (response["response_metadata"] or {}).get("next_cursor")):
            return
    raise ChatError(ErrorClass.REFUSED, "too_many_pages")  # what was not found may still be there

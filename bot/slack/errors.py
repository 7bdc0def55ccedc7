"""Sorts the errors of a call to Slack by what can be done about them."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any
from urllib.error import URLError

from slack_sdk.errors import SlackApiError, SlackClientError
from websocket import WebSocketException

from bot.chat import ChatError, ErrorClass

_USUAL_RETRY_SECONDS = 30
_MOST_RETRY_SECONDS = 3600

_ERROR_CLASSES = {
    "channel_not_found": ErrorClass.CHANNEL,
    "not_in_channel": ErrorClass.CHANNEL,
    "is_archived": ErrorClass.CHANNEL,
    "is_inactive": ErrorClass.CHANNEL,
    "no_permission": ErrorClass.CHANNEL,
    "team_not_found": ErrorClass.CHANNEL,  # a #name, with a token for a whole organisation
    "team_access_not_granted": ErrorClass.CHANNEL,
    "restricted_action_thread_locked": ErrorClass.THREAD,
    "restricted_action_non_threadable_channel": ErrorClass.THREAD,
    "message_not_found": ErrorClass.GONE,
    "edit_window_closed": ErrorClass.GONE,
    "cant_update_message": ErrorClass.GONE,
    "cannot_reply_to_message": ErrorClass.GONE,
    "thread_not_found": ErrorClass.GONE,
    "cant_delete_message": ErrorClass.GONE,
    "internal_error": ErrorClass.IN_DOUBT,
    "fatal_error": ErrorClass.IN_DOUBT,
    "request_timeout": ErrorClass.IN_DOUBT,
    "http_200": ErrorClass.IN_DOUBT,  # a success whose body could not be read
    "service_unavailable": ErrorClass.AWAY,
    "team_added_to_org": ErrorClass.AWAY,  # these two last while the workspace moves into an Enterprise organisation
    "org_login_required": ErrorClass.AWAY,
}


@contextmanager
def as_chat_errors() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        raise _from_response(error.response) from None  # its text would repeat the whole response
    except (OSError, HTTPException, SlackClientError, WebSocketException, ValueError) as error:
        raise _from_network(error) from error


def header(headers: Mapping[str, Any], name: str) -> str | None:
    """The SDK keeps the names of headers in whatever case they arrived in."""
    for key, value in headers.items():
        if key.lower() == name.lower():
            return str(value)
    return None


def _from_response(response: Any) -> ChatError:
    if isinstance(response, dict):  # the SDK's form for a body that is not JSON
        status = response["status"]
        headers = response["headers"]
        code = ""
    else:
        status = response.status_code
        headers = response.headers
        code = str(response.data.get("error", "")) if isinstance(response.data, dict) else ""
    if not code.isidentifier():
        code = f"http_{status}"

    if status == 429 or code in ("ratelimited", "rate_limited"):
        return ChatError(ErrorClass.RATE_LIMIT, "ratelimited", _retry_after(headers))
    if status >= 500:
        return ChatError(ErrorClass.IN_DOUBT, code)
    if code in _ERROR_CLASSES:
        return ChatError(_ERROR_CLASSES[code], code)
    if code.startswith("restricted_action"):  # Slack has one such code for each kind of restriction
        return ChatError(ErrorClass.CHANNEL, code)
    return ChatError(ErrorClass.REFUSED, code)


def _retry_after(headers: Mapping[str, Any]) -> int:
    seconds = header(headers, "Retry-After")
    if seconds and seconds.isdecimal():
        return min(int(seconds), _MOST_RETRY_SECONDS)
    return _USUAL_RETRY_SECONDS


def _from_network(error: Exception) -> ChatError:
    if isinstance(error, URLError) and isinstance(error.reason, Exception):
        error = error.reason
    code = type(error).__name__
    if isinstance(error, ConnectionRefusedError | socket.gaierror):  # the request was surely never sent
        return ChatError(ErrorClass.AWAY, code)
    return ChatError(ErrorClass.IN_DOUBT, code)

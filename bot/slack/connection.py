"""One Socket Mode connection, on which nothing waits for long.

The SDK's clients are not used. One stalls for over three seconds at each refresh, and so misses acknowledgements. The
other never notices a silent connection or a hung handshake, and retries a refused one twice a second.
"""

import json
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from websocket import ABNF, WebSocketException, WebSocketTimeoutException, create_connection

from bot.chat import ChatError, ErrorClass
from bot.slack.client import SlackChat, call
from bot.slack.errors import as_chat_errors

QUIET_SECONDS = 10.0  # allowed for each step of the handshake, before a ping, and for the pong
_REFRESH_REASONS = ("warning", "refresh_requested")

Frame = dict[str, Any]


class Connection:
    """Making one returns once Slack has said hello. Every failure is a ChatError, whose code says what happened."""

    def __init__(self, chat: SlackChat, app_token: str) -> None:
        url = call(chat.client.apps_connections_open, app_token=app_token)["url"]
        with as_chat_errors():
            self._websocket = create_connection(url, timeout=QUIET_SECONDS)
        try:
            self.hello = self._wait_for_hello()
        except ChatError:
            self.close()
            raise

    def envelopes(self) -> Iterator[Frame]:
        """Ends when Slack asks for a new connection. This one still works then, and can be read on."""
        while True:
            frame = self._receive() or self.ping()
            if frame["type"] == "disconnect":
                return
            if "envelope_id" in frame:
                yield frame

    def acknowledge(self, envelope: Frame, payload: Frame | None) -> None:
        """The payload tells a dialog what is wrong with its fields."""
        with as_chat_errors():
            self._websocket.send(
                json.dumps({"envelope_id": envelope["envelope_id"]} | ({"payload": payload} if payload else {}))
            )

    def ping(self) -> Frame:
        """Returns whatever comes next, since any frame shows that Slack is still there."""
        with as_chat_errors():
            self._websocket.ping()
        frame = self._receive()
        if frame is None:
            raise ChatError(ErrorClass.AWAY, "no_pong")
        return frame

    def close(self) -> None:
        """Does not wait for Slack's answer, and wakes any thread that is reading."""
        with suppress(WebSocketException, OSError):
            self._websocket.send_close()
        if tcp := self._websocket.sock:
            with suppress(OSError):
                tcp.shutdown(socket.SHUT_RDWR)
        self._websocket.shutdown()  # type: ignore[no-untyped-call]

    def _wait_for_hello(self) -> Frame:
        frame = self._receive()
        if frame and frame["type"] == "keepalive":  # only one, or pings could stand in for a hello without end
            frame = self._receive()
        if frame is None or frame["type"] != "hello":
            raise ChatError(ErrorClass.AWAY, "no_hello")
        return frame

    def _receive(self) -> Frame | None:
        """None if nothing comes for a while."""
        with as_chat_errors():
            try:
                opcode, data = self._websocket.recv_data(control_frame=True)
            except WebSocketTimeoutException:
                return None
            if opcode == ABNF.OPCODE_CLOSE:
                raise ChatError(ErrorClass.AWAY, "socket_closed")
            if opcode in (ABNF.OPCODE_PING, ABNF.OPCODE_PONG):
                return {"type": "keepalive"}
            frame: Frame = {"type": "", **json.loads(data)}
        if frame["type"] == "disconnect" and frame.get("reason") not in _REFRESH_REASONS:
            raise ChatError(ErrorClass.REFUSED, str(frame.get("reason", "disconnect")))
        return frame

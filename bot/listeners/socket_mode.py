"""Keeps a Socket Mode connection open, and hands what arrives on it to Bolt."""

import json
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from slack_bolt import App, BoltRequest

from bot.chat import ChatError
from bot.model.errors import StoreError
from bot.slack.connection import Connection, Frame
from bot.slack.retry_pauses import RetryPauses

log = logging.getLogger(__name__)

_ENVELOPES_AT_ONCE = 10
_SETTLED_SECONDS = 60  # a connection that ends sooner counts as one more failure in a row
_LONGEST_DRAIN_SECONDS = 30  # Slack closes a connection about ten seconds after its warning


class SocketMode:
    def __init__(
        self, app: App, connect: Callable[[], Connection], *, replica_count: Callable[[], int], stop: threading.Event
    ) -> None:
        self._app = app
        self._connect = connect
        self._replica_count = replica_count
        self._stopping = stop
        self._workers = ThreadPoolExecutor(_ENVELOPES_AT_ONCE, "envelope")
        self._connections: set[Connection] = set()  # two during a refresh
        self._has_connected = False

    @property
    def is_connected(self) -> bool:
        return bool(self._connections)

    def start(self) -> None:
        threading.Thread(target=self._stay_connected, name="socket", daemon=True).start()

    def close(self) -> None:
        """Call it after setting `stop`, or a new connection is made."""
        for connection in list(self._connections):
            self._close(connection)

    def _stay_connected(self) -> None:
        pauses = RetryPauses()
        while not self._stopping.is_set():
            began = time.monotonic()
            retry_after = 0.0
            try:
                self._listen_until_refresh()
            except ChatError as error:
                retry_after = error.retry_after
                if not self._stopping.is_set():
                    log.warning("no Socket Mode connection; trying again", extra={"error": error.code})
            except Exception:  # without this thread, no command would ever be answered again
                log.exception("the Socket Mode connection failed; trying again")
            if time.monotonic() - began > _SETTLED_SECONDS:
                pauses = RetryPauses()
            self._stopping.wait(pauses.next(at_least=retry_after))

    def _listen_until_refresh(self) -> None:
        connection = self._connect()
        self._connections.add(connection)
        try:
            log.info("connected to Slack")
            self._workers.submit(self._warn_of_other_bots, connection.hello, is_first=not self._has_connected)
            self._has_connected = True
            self._take_envelopes(connection)
        except Exception:
            self._close(connection)
            raise
        threading.Thread(target=self._drain, args=[connection], name="old socket", daemon=True).start()

    def _drain(self, connection: Connection) -> None:
        """Slack may use a connection until it closes it, so the old one is read while the new one is made."""
        limit = threading.Timer(_LONGEST_DRAIN_SECONDS, connection.close)
        limit.daemon = True
        limit.start()
        try:
            with suppress(ChatError):  # it has been closed, as announced
                while True:
                    self._take_envelopes(connection)
        finally:
            limit.cancel()
            self._close(connection)

    def _take_envelopes(self, connection: Connection) -> None:
        for envelope in connection.envelopes():
            self._workers.submit(self._dispatch, connection, envelope)

    def _dispatch(self, connection: Connection, envelope: Frame) -> None:
        """Bolt returns as soon as a handler acknowledges. It logs a request that no handler takes."""
        try:
            response = self._app.dispatch(BoltRequest(mode="socket_mode", body=envelope["payload"]))
            if response.status == 200:
                connection.acknowledge(envelope, json.loads(response.body) if response.body else None)
        except ChatError as error:
            log.warning("a request could not be acknowledged", extra={"error": error.code})
        except Exception:
            log.exception("a request could not be read")

    def _close(self, connection: Connection) -> None:
        self._connections.discard(connection)
        connection.close()

    def _warn_of_other_bots(self, hello: Frame, *, is_first: bool) -> None:
        overlap = 0 if is_first else 1  # our own last connection may still be counted
        try:
            replicas = self._replica_count()
        except StoreError:  # the lease job reports the outage
            return
        if hello.get("num_connections", 1) > replicas + overlap:
            log.warning(
                "this Slack app has more connections than this bot has replicas; "
                "copies that share an app take each other's commands, so give each its own, or list `clusters` in one",
                extra={"connections": hello["num_connections"], "replicas": replicas},
            )

"""Socket Mode, with a watch on how many connections the Slack app has."""

import json
import logging
from collections.abc import Callable

from slack_bolt import App

# Not Bolt's built-in client: that stalls for over three seconds at each refresh, and so misses acknowledgements.
from slack_bolt.adapter.socket_mode.websocket_client import SocketModeHandler

from bot.model.errors import StoreError

log = logging.getLogger(__name__)


def connect(app: App, token: str, replica_count: Callable[[], int]) -> Callable[[], None]:
    """Returns what closes the connection."""
    handler = SocketModeHandler(app, token, web_client=app.client)
    greeted = False

    def on_message(_: object, frame: str) -> None:
        nonlocal greeted
        if '"hello"' not in frame:  # spares parsing every other frame a second time
            return
        hello = json.loads(frame)
        if hello.get("type") != "hello":
            return
        overlap = 1 if greeted else 0  # on a refresh, our own last connection may still be counted
        greeted = True
        try:
            replicas = replica_count()
        except StoreError:  # the lease job reports the outage
            return
        if hello.get("num_connections", 1) > replicas + overlap:
            log.warning(
                "this Slack app has more connections than this bot has replicas; "
                "copies that share an app take each other's commands, so give each cluster its own",
                extra={"connections": hello["num_connections"], "replicas": replicas},
            )

    handler.client.on_message_listeners.append(on_message)
    handler.connect()  # type: ignore[no-untyped-call]
    return handler.close

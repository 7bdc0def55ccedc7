import threading
from functools import partial

import pytest

from bot.listeners.answering import Answering
from bot.listeners.handlers import bolt_app
from bot.listeners.socket_mode import SocketMode
from bot.slack.connection import Connection
from tests.support.slack import APP_TOKEN


@pytest.fixture
def listen(chat):
    """Connects a Timeline's services to the stand-in for Slack, through the real handlers."""
    stop, sockets = threading.Event(), []

    def start(t):
        answering = Answering(t.services, chat)
        connect = partial(Connection, chat, APP_TOKEN)
        sockets.append(SocketMode(bolt_app(t.settings, answering), connect, replica_count=lambda: 1, stop=stop))
        sockets[-1].start()
        return answering

    yield start
    stop.set()
    for socket in sockets:
        socket.close()

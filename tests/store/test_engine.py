import socket
from contextlib import closing

import pytest

from bot.model.errors import StoreAway, StoreError
from bot.store.database import Database
from bot.store.engine import open_engine
from tests.support.objects import T0


@pytest.mark.parametrize(
    ("code", "words", "is_waited_for"),
    [
        pytest.param(socket.EAI_AGAIN, "Temporary failure in name resolution", True, id="DNS is away, with glibc"),
        pytest.param(socket.EAI_AGAIN, "Try again", True, id="DNS is away, with musl"),
        pytest.param(socket.EAI_NONAME, "Name or service not known", False, id="no such host"),
    ],
)
def test_only_a_passing_failure_of_dns_is_an_outage(monkeypatch, code, words, is_waited_for):
    def fail(*_, **__):
        raise socket.gaierror(code, words)

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    database = Database(open_engine("postgresql://bot@database.invalid/bot"), "x")
    with closing(database), pytest.raises(StoreError, match=words) as raised:
        database.open(T0)
    assert isinstance(raised.value, StoreAway) == is_waited_for

import errno
import socket
from http.client import HTTPConnection

import pytest

from bot import web
from bot.config.values import as_address
from bot.model.errors import SettingError
from tests.support.programs import free_port

IPV4, IPV6 = "127.0.0.1", "::1"


def has_ipv6_loopback():
    try:
        socket.create_server((IPV6, 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def answers_on(host):
    """The loopback addresses on which a server that is told to listen on `host` answers."""
    port = free_port()
    web.listen(as_address(f"{host}:{port}"), {"/healthz": web.probe(list)})
    return {address for address in (IPV4, IPV6) if is_healthy(address, port)}


def is_healthy(address, port):
    connection = HTTPConnection(address, port, timeout=60)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().read() == b"ok\n"
    except OSError:
        return False
    finally:
        connection.close()


@pytest.fixture
def kernel_without_ipv6(monkeypatch):
    class Socket(socket.socket):
        def __init__(self, family=-1, *arguments, **options):
            if family == socket.AF_INET6:
                raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")
            super().__init__(family, *arguments, **options)

    monkeypatch.setattr(socket, "socket", Socket)


@pytest.mark.skipif(not has_ipv6_loopback(), reason="needs IPv6")
@pytest.mark.parametrize(
    ("host", "addresses"), [("*", {IPV4, IPV6}), ("0.0.0.0", {IPV4}), ("", {IPV4}), ("[::]", {IPV6}), ("[::1]", {IPV6})]
)
def test_the_families_that_an_address_means(host, addresses):
    assert answers_on(host) == addresses


def test_every_address_is_ipv4_alone_on_a_kernel_without_ipv6(kernel_without_ipv6):
    assert answers_on("*") == {IPV4}


def test_an_ipv6_address_is_refused_on_a_kernel_without_ipv6(kernel_without_ipv6):
    with pytest.raises(SettingError, match=r"WHY_PENDING_LISTEN is wrong: .* not supported"):
        answers_on("[::]")

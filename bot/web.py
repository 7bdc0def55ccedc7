"""The HTTP side: probes, metrics and, in HTTP mode, Slack's requests."""

import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress.server import create_server

from bot.config.values import Address
from bot.model.errors import SettingError

MOST_BODY_BYTES = 1 << 20


def _plain_text(start: StartResponse, status: str, body: str) -> Iterable[bytes]:
    start(status, [("Content-Type", "text/plain")])
    return [f"{body}\n".encode()]


def probe(failures: Callable[[], list[str]]) -> WSGIApplication:
    def app(_: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        found = failures()
        if found:
            return _plain_text(start, "503 Service Unavailable", "\n".join(found))
        return _plain_text(start, "200 OK", "ok")

    return app


def listen(address: Address, routes: Mapping[str, WSGIApplication]) -> None:
    def app(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if route := routes.get(environ["PATH_INFO"]):
            return route(environ, start)
        return _plain_text(start, "404 Not Found", "not found")

    # To Waitress `*` is every address of both families, and it would not start on a kernel that has no IPv6.
    with_ipv6 = address.host != "*" or socket.has_dualstack_ipv6()
    try:
        server = create_server(
            app,
            host=address.host,
            port=address.port,
            ipv6=with_ipv6,
            threads=8,
            ident="why-pending",
            max_request_body_size=MOST_BODY_BYTES,
        )
    except (OSError, ValueError) as error:
        raise SettingError(
            f"WHY_PENDING_LISTEN is wrong: cannot listen on {address.host}:{address.port} ({error}); "
            "choose another address"
        ) from error
    threading.Thread(target=server.run, name="http", daemon=True).start()

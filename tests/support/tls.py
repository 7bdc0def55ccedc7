"""A server that speaks TLS and notes who called, with the authorities and proxies that a kubeconfig may name."""

import gzip
import json
import select
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

_CA = "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign\n"
_NO_IDENTIFIERS = "subjectKeyIdentifier=none\nauthorityKeyIdentifier=none\n"
_NAMES = "subjectAltName=IP:127.0.0.1,DNS:api.private.test\n"


def make_certificates(folder):
    """Each is NAME.crt, with NAME.key. None has key identifiers, like those of older EKS and GKE clusters."""
    (folder / "empty.cnf").write_text("")

    def make(name, extensions="", issuer=None):
        (folder / "extensions").write_text(extensions + _NO_IDENTIFIERS)
        signer = f"-CA {issuer}.crt -CAkey {issuer}.key" if issuer else f"-signkey {name}.key"
        for command in (
            f"ecparam -name prime256v1 -genkey -noout -out {name}.key",
            f"req -new -config empty.cnf -key {name}.key -subj /CN={name} -out request",
            f"x509 -req -in request -days 2 -extfile extensions {signer} -out {name}.crt",
        ):
            subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    make("root", _CA)
    make("stranger", _CA)
    make("ca", _CA, "root")
    make("server", _NAMES, "ca")
    for name in ("ann", "bob"):
        make(name, "extendedKeyUsage=clientAuth\n", "ca")
    return folder


class _Serving:
    daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that refuses the certificate hangs up."""


class TlsServer(_Serving, ThreadingHTTPServer):
    """`calls` has the headers of each request. `replies` holds the next ones, as (status, headers, body)."""

    def __init__(self, certificates, *, plain=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.replies = [], []
        self.url = f"{'http' if plain else 'https'}://127.0.0.1:{self.server_port}"
        if not plain:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "server.crt", certificates / "server.key")
            for name in ("root", "ca"):
                context.load_verify_locations(certificates / f"{name}.crt")
            context.verify_mode = ssl.CERT_OPTIONAL
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        call = {name.lower(): self.headers.get_all(name) for name in self.headers}
        call["path"] = self.path.partition("?")[0]
        if isinstance(self.connection, ssl.SSLSocket) and (peer := self.connection.getpeercert()):
            call["certificate"] = peer["subject"][0][0][1]
        self.server.calls.append(call)
        status, headers, body = 200, {}, json.dumps({"gitVersion": "v1.34.3"})
        if self.server.replies:
            status, headers, body = self.server.replies.pop(0)
        data = body.encode()
        if self.headers["Accept-Encoding"] == "gzip":
            data, headers = gzip.compress(data), {**headers, "Content-Encoding": "gzip"}
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Proxy(_Serving, ThreadingTCPServer):
    """Speaks SOCKS 5 and HTTP CONNECT. Whatever is asked for, it leads to the one server. `asked` has the requests."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.target, self.asked = server.server_address, []
        self.address = f"127.0.0.1:{self.server_address[1]}"


class _Tunnel(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        if self.rfile.read(1) == b"\x05":
            self.rfile.read(self.rfile.read(1)[0])
            self.wfile.write(b"\x05\x00")
            self.server.asked.append(self.connection.recv(1024))
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            self.server.asked.append(b"".join(iter(self.rfile.readline, b"\r\n")))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(self.server.target) as onward:
            other = {self.connection: onward, onward: self.connection}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[source].sendall(data)

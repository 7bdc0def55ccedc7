"""A stand-in for a container registry, on loopback. The first part of a repository's name says how it behaves.

`private/` wants a password, `limited/` has reached its rate limit, and `down/` is out of order. `slow/` holds back its
layers until `is_fast` is set.
"""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "registry.example"
USER = "deploy"
PASSWORD = "sesame"
_LOGIN = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tags, self.blobs = {}, {}
        self.is_fast = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_fast.set()
        self.shutdown()
        self.server_close()

    def push(self, name, image):
        """Gives the name, which is like `registry.example/shop/app:1.0`."""
        self.blobs.update(image.blobs)
        self.tags[name.removeprefix(f"{HOST}/")] = image.digest
        return name


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        repository, part, reference = re.match(r"/v2/(.+)/(manifests|blobs)/([^?]+)", self.path).groups()
        behaviour = repository.split("/")[0]
        digest = self.server.tags.get(f"{repository}:{reference}", reference)
        if behaviour == "private" and self.headers.get("Authorization") != _LOGIN:
            self._refuse(401, "UNAUTHORIZED", "authentication required", {"WWW-Authenticate": 'Basic realm="images"'})
        elif behaviour == "limited":
            self._refuse(429, "TOOMANYREQUESTS", "too many pulls in the last hour")
        elif behaviour == "down":
            self._refuse(503, "UNAVAILABLE", "service unavailable")
        elif digest not in self.server.blobs:
            self._refuse(404, "MANIFEST_UNKNOWN", "manifest unknown")
        elif part == "manifests":
            content = self.server.blobs[digest]
            self._send(
                200, content, {"Content-Type": json.loads(content)["mediaType"], "Docker-Content-Digest": digest}
            )
        else:
            if behaviour == "slow":
                self.server.is_fast.wait()
            self._send(200, self.server.blobs[digest], {"Content-Type": "application/octet-stream"})

    do_HEAD = do_GET

    def _refuse(self, status, code, message, headers=None):
        content = json.dumps({"errors": [{"code": code, "message": message}]}).encode()
        self._send(status, content, {"Content-Type": "application/json", **(headers or {})})

    def _send(self, status, content, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass

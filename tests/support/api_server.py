"""A stand-in for the API server, with the rights of one team."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bot.model import kinds

_LIST = re.compile(r"/(?:api|apis/[^/]+)/v1(?:/namespaces/([^/]+))?/(\w+)")


class ApiServer(ThreadingHTTPServer):
    """It lists `objects` in the `namespaces` (an empty name for the whole cluster), but no `forbidden` resource.

    `replies` holds the answers to the next POSTs, as (status, message). Once they run out, a pod comes back as it came.
    """

    def __init__(self, kubeconfig):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.namespaces, self.forbidden = [], {"shop"}, set()
        self.posted, self.replies = [], []
        self._kubeconfig = kubeconfig
        self.set_default_namespace("shop")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def set_default_namespace(self, name):
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": name}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
        }
        self._kubeconfig.write_text(json.dumps(config))

    def listed(self, plural, namespace):
        return [
            each
            for each in self.objects
            if kinds.find(each["kind"]).plural == plural and namespace in ("", each["metadata"].get("namespace"))
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        if path in ("/version", "/apis"):
            return self._answer(200, {"groups": []})
        if not (listing := _LIST.fullmatch(path)):
            return self._answer(403, {})
        namespace, plural = listing[1] or "", listing[2]
        if plural in self.server.forbidden or self.server.namespaces.isdisjoint(("", namespace)):
            return self._answer(403, {})
        return self._answer(200, {"items": self.server.listed(plural, namespace)})

    def do_POST(self):
        pod = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posted.append((self.path, pod))
        if not self.server.replies:
            return self._answer(201, pod)
        status, reply = self.server.replies.pop(0)
        return self._answer(status, {"message": reply} if isinstance(reply, str) else reply)

    def _answer(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass

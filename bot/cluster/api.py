"""Lists and watches through the official client, as raw bytes. Only GET is ever sent, always with a timeout."""

import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import urllib3
from kubernetes import client
from msgspec import Raw, Struct, field

from bot.cluster.credentials import configuration
from bot.cluster.decode import decoder_of, is_array
from bot.model.errors import ClusterError
from bot.model.kinds import Kind

PAGE_SIZE = 500
CONNECT_SECONDS, LIST_SECONDS = 5, 60
# The server ends each watch after WATCH_SECONDS, so a silence much longer than that is a dead connection.
WATCH_SECONDS, WATCH_GRACE_SECONDS = 40, 10


class ListMeta(Struct):
    version: str = field(default="", name="resourceVersion")
    more: str = field(default="", name="continue")


class ListPage(Struct):
    metadata: ListMeta = field(default_factory=ListMeta)
    items: Raw = Raw(b"null")

    @property
    def array(self) -> Raw | bytes:
        return self.items if is_array(self.items) else b"[]"


class WatchEvent(Struct):
    """One line of a watch."""

    type: str
    object: Raw


class _Versioned(Struct):
    metadata: ListMeta = field(default_factory=ListMeta)


class _Status(Struct):
    code: int = 0
    message: str = ""


class Api:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        settings = configuration(kubeconfig, context)
        settings.retries = False  # callers retry, with their own backoff
        settings.connection_pool_maxsize = 256  # one for each watch
        self.host: str = settings.host
        self._client = client.ApiClient(settings)
        self._credentials = threading.Lock()  # the client refreshes tokens with no lock of its own
        self._versions: dict[str, str] = {}

    def pages(self, kind: Kind, namespace: str = "", size: int = PAGE_SIZE) -> Iterator[ListPage]:
        """Raises ClusterError with status 410 if the listing expires midway."""
        page = self._first_page(kind, namespace, size)
        yield page
        while page.metadata.more:
            page = self._page(self._path(kind, namespace), {"limit": size, "continue": page.metadata.more})
            yield page

    def watch(
        self, kind: Kind, namespace: str, version: str, seconds: int = WATCH_SECONDS
    ) -> Generator[tuple[WatchEvent, str], None, None]:
        """Each notice with the version to resume from."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        with self._get(self._path(kind, namespace), query, seconds + min(seconds, WATCH_GRACE_SECONDS)) as response:
            rest = b""
            for chunk in response.stream(1 << 16):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    event: WatchEvent = decoder_of(WatchEvent).decode(line)
                    if event.type == "ERROR":
                        status: _Status = decoder_of(_Status).decode(event.object)
                        raise ClusterError(f"the watch of {kind.plural} ended: {status.message}", status.code)
                    version = decoder_of(_Versioned).decode(event.object).metadata.version or version
                    yield event, version

    def server_version(self) -> str:
        with self._get("/version", {}, CONNECT_SECONDS) as response:
            return str(msgspec.json.decode(response.data).get("gitVersion", "unknown"))

    def _path(self, kind: Kind, namespace: str) -> str:
        return kind.path(self._versions.get(kind.name, kind.versions[0]), namespace)

    def _first_page(self, kind: Kind, namespace: str, size: int) -> ListPage:
        for version in kind.versions:
            try:
                page = self._page(kind.path(version, namespace), {"limit": size})
            except ClusterError as error:
                if error.status != 404 or version == kind.versions[-1]:
                    raise
            else:
                self._versions[kind.name] = version
                break
        return page

    def _page(self, path: str, query: dict[str, Any]) -> ListPage:
        with self._get(path, query, LIST_SECONDS) as response:
            page: ListPage = decoder_of(ListPage).decode(response.data)
            return page

    @contextmanager
    def _get(self, path: str, query: dict[str, Any], seconds: float) -> Iterator[urllib3.BaseHTTPResponse]:
        with self._credentials:
            _, url, headers, _, _ = self._client.param_serialize(
                "GET",
                path,
                query_params=list(query.items()),
                header_params={"Accept": "application/json"},
                auth_settings=["BearerToken"],
            )
        response = None
        try:
            response = self._client.call_api("GET", url, headers, _request_timeout=(CONNECT_SECONDS, seconds)).response
            if response.status != 200:
                raise ClusterError(_refusal(path, response.status, response.data), response.status)
            yield response
        except (urllib3.exceptions.HTTPError, client.ApiException, OSError) as error:
            cause = " ".join(str(error.__cause__ or error).split())
            raise ClusterError(f"cannot reach the API server at {self.host}: {cause[:200]}") from error
        except msgspec.DecodeError as error:
            raise ClusterError(f"{self.host}{path} did not answer as Kubernetes does: {error}") from error
        finally:
            if response is not None:
                if not response.isclosed():
                    response.close()
                response.release_conn()


def _refusal(path: str, status: int, body: bytes) -> str:
    if status == 401:
        return "the API server does not accept these credentials (401); log in again, or check the kubeconfig"
    try:
        said = decoder_of(_Status).decode(body).message
    except msgspec.DecodeError:
        said = body.decode(errors="replace")
    return f"the API server answered {status} for {path}: {' '.join(said.split())[:300]}"

"""Lists and watches through the official client, as raw bytes. Only GET is ever sent, always with a timeout."""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import urllib3
from kubernetes import client
from msgspec import Raw, Struct, field

from bot.cluster.credentials import configuration
from bot.cluster.decode import decoder_of, is_array
from bot.model.errors import ClusterError
from bot.model.kinds import AnyKind, Availability

T = TypeVar("T")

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


class _ApiStatus(Struct):
    code: int = 0
    message: str = ""


class _GroupVersion(Struct, rename="camel"):
    group_version: str = ""


class _ApiGroup(Struct):
    versions: list[_GroupVersion] = []


class _ApiGroupList(Struct):
    groups: list[_ApiGroup]


class _ApiResource(Struct):
    name: str = ""


class _ApiResourceList(Struct):
    resources: list[_ApiResource]


class Api:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        settings = configuration(kubeconfig, context)
        settings.retries = False  # callers retry, with their own backoff
        settings.connection_pool_maxsize = 256  # one for each watch
        self.host: str = settings.host
        self._client = client.ApiClient(settings)
        self._credentials = threading.Lock()  # the client refreshes tokens with no lock of its own
        self._versions: dict[AnyKind, str] = {}

    def pages(self, kind: AnyKind, namespace: str = "", size: int = PAGE_SIZE) -> Iterator[ListPage]:
        """Raises ClusterError with status 410 if the listing expires midway."""
        page = self._first_page(kind, namespace, size)
        yield page
        while page.metadata.more:
            query = {"limit": size, "continue": page.metadata.more, **_selection(kind)}
            page = self._document(self._path(kind, namespace), ListPage, query)
            yield page

    def watch(
        self, kind: AnyKind, namespace: str, version: str, seconds: int = WATCH_SECONDS
    ) -> Generator[tuple[WatchEvent, str], None, None]:
        """Each event with the version to resume from."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        query |= _selection(kind)
        with self._get(self._path(kind, namespace), query, seconds + min(seconds, WATCH_GRACE_SECONDS)) as response:
            rest = b""
            for chunk in response.stream(1 << 16):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    event: WatchEvent = decoder_of(WatchEvent).decode(line)
                    if event.type == "ERROR":
                        status: _ApiStatus = decoder_of(_ApiStatus).decode(event.object)
                        raise ClusterError(f"the watch of {kind.plural} ended: {status.message}", status.code)
                    version = decoder_of(_Versioned).decode(event.object).metadata.version or version
                    yield event, version

    def server_version(self) -> str:
        with self._get("/version", {}, CONNECT_SECONDS) as response:
            return str(msgspec.json.decode(response.data).get("gitVersion", "unknown"))

    def not_served(self, kinds: Sequence[AnyKind]) -> dict[AnyKind, Availability]:
        """Those of these kinds that API discovery does not list in a version that can be read.

        Listing a kind cannot tell: where it is not installed, a client without the right to it still gets a 403.
        If the server is there but discovery fails, every kind may be installed, and its own listing must decide.
        """
        try:
            groups = self._document("/apis", _ApiGroupList).groups
            served = [version.group_version for group in groups for version in group.versions]
            return {kind: why for kind in kinds if kind.group and (why := self._why_not_served(kind, served))}
        except ClusterError as error:
            if not error.status:
                self.server_version()  # raises if the server is away
            return {}

    def _why_not_served(self, kind: AnyKind, group_versions: Sequence[str]) -> Availability | None:
        """A group may be installed without some of its kinds."""
        why = Availability.NOT_INSTALLED
        for group_version in group_versions:
            group, _, version = group_version.partition("/")
            if group != kind.group:
                continue
            resources = self._document(f"/apis/{group_version}", _ApiResourceList).resources
            if any(resource.name == kind.plural for resource in resources):
                if version in kind.versions:
                    return None
                why = Availability.OTHER_VERSION
        return why

    def _path(self, kind: AnyKind, namespace: str) -> str:
        return kind.path(self._versions.get(kind, kind.versions[0]), namespace)

    def _first_page(self, kind: AnyKind, namespace: str, size: int) -> ListPage:
        for version in kind.versions:
            try:
                page = self._document(kind.path(version, namespace), ListPage, {"limit": size, **_selection(kind)})
            except ClusterError as error:
                if error.status != 404 or version == kind.versions[-1]:
                    raise
            else:
                self._versions[kind] = version
                break
        return page

    def _document(self, path: str, struct: type[T], query: dict[str, Any] | None = None) -> T:
        with self._get(path, query or {}, LIST_SECONDS) as response:
            return msgspec.json.decode(response.data, type=struct)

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


def _selection(kind: AnyKind) -> dict[str, str]:
    """A Role that names one object allows a list or a watch only if that asks for it by name."""
    return {"fieldSelector": f"metadata.name={kind.only[1]}"} if kind.only else {}


def _refusal(path: str, status: int, body: bytes) -> str:
    if status == 401:
        return "the API server does not accept these credentials (401); log in again, or check the kubeconfig"
    try:
        said = decoder_of(_ApiStatus).decode(body).message
    except msgspec.DecodeError:
        said = body.decode(errors="replace")
    return f"the API server answered {status} for {path}: {' '.join(said.split())[:300]}"

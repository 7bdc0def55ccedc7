"""Lists, watches and API discovery, as raw bytes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct, field

from bot.cluster.connection import CONNECT_SECONDS, ApiConnection, ApiStatus
from bot.cluster.decode import decoder_of, is_array
from bot.cluster.kubeconfig import Access
from bot.model import kinds
from bot.model.errors import ClusterError
from bot.model.findings import ContainerLog
from bot.model.kinds import AnyKind, Availability
from bot.model.meta import Meta, Object

T = TypeVar("T")

FORBIDDEN, NOT_FOUND = 403, 404
PAGE_SIZE = 500
LIST_SECONDS = 60
_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_BLOCK = 1 << 18
# The server ends each watch after WATCH_SECONDS, so a silence much longer than that is a dead connection.
WATCH_SECONDS, WATCH_GRACE_SECONDS = 40, 10


class ListMeta(Struct):
    version: str = field(default="", name="resourceVersion")
    more: str = field(default="", name="continue")
    remaining: int | None = field(default=None, name="remainingItemCount")


class ListPage(Struct):
    metadata: ListMeta = field(default_factory=ListMeta)
    items: Raw = Raw(b"null")

    @property
    def array(self) -> Raw | bytes:
        return self.items if is_array(self.items) else b"[]"


class _MetadataPage(Struct):
    metadata: ListMeta = field(default_factory=ListMeta)
    items: list[Object] | None = None


class WatchEvent(Struct):
    """One line of a watch."""

    type: str
    object: Raw


class _Versioned(Struct):
    metadata: ListMeta = field(default_factory=ListMeta)


class _Version(Struct, rename="camel"):
    git_version: str = "unknown"


class _GroupVersion(Struct, rename="camel"):
    group_version: str = ""


class _ApiGroup(Struct):
    versions: list[_GroupVersion] = []


class _ApiGroupList(Struct):
    groups: list[_ApiGroup]


class _ApiResource(Struct):
    name: str = ""
    kind: str = ""
    namespaced: bool = False


class _ApiResourceList(Struct):
    resources: list[_ApiResource]


class Api:
    def __init__(self, access: Access) -> None:
        self.connection = ApiConnection(access)
        self.host = self.connection.host
        self._versions: dict[AnyKind, str] = {}

    def pages(self, kind: AnyKind, namespace: str = "", size: int = PAGE_SIZE, fields: str = "") -> Iterator[ListPage]:
        """The objects as they are now. Raises ClusterError with status 410 if the listing expires midway."""
        query = {"limit": size, **_selection(kind, fields)}
        page = self._first_page(kind, namespace, query)
        yield page
        while page.metadata.more:
            page = self._document(self._path(kind, namespace), ListPage, query | {"continue": page.metadata.more})
            yield page

    def names(self, kind: AnyKind, namespace: str) -> Iterator[Meta]:
        """The server is asked for metadata alone, so that no object's contents are even sent."""
        query: dict[str, Any] = {"limit": PAGE_SIZE}
        while True:
            with self.connection.get(self._path(kind, namespace), query, LIST_SECONDS, accept=_METADATA) as response:
                page: _MetadataPage = decoder_of(_MetadataPage).decode(response.data)
            yield from (item.metadata for item in page.items or ())
            if not page.metadata.more:
                return
            query["continue"] = page.metadata.more

    def last_lines(self, log: ContainerLog, count: int) -> str:
        """Only a terminal asks, with its user's rights; the bot has none to logs."""
        path = f"{self._path(kinds.POD, log.namespace)}/{quote(log.pod, safe='')}/log"
        query = {
            "container": log.container,
            "tailLines": count,
            "limitBytes": _BLOCK,
            "previous": str(log.is_previous).lower(),
        }
        with self.connection.get(path, query, CONNECT_SECONDS, accept="*/*") as response:
            return response.read(_BLOCK).decode(errors="replace")

    def may_list(self, kind: AnyKind, namespace: str = "") -> bool:
        """It lists one object, since to ask the authorizer would take a POST."""
        try:
            next(self.pages(kind, quote(namespace, safe=""), size=1))
        except ClusterError as error:
            if error.status != FORBIDDEN:
                raise
            return False
        return True

    def namespace(self, name: str) -> Raw:
        """A Role can allow this for its own namespace, as `view` and `edit` do, though never a listing."""
        return self._document(f"{self._path(kinds.NAMESPACE, '')}/{quote(name, safe='')}", Raw)

    def whole(self, path: str) -> dict[str, Any]:
        """For a kind that has no slim record."""
        return self._document(path, dict[str, Any])

    def path_of(self, api_version: str, kind: str, meta: Meta) -> str:
        """Raises ClusterError with status 404 if the kind is not served."""
        root = f"/apis/{quote(api_version)}" if "/" in api_version else "/api/v1"
        for resource in self._document(root, _ApiResourceList).resources:
            if resource.kind == kind and "/" not in resource.name:
                scope = f"/namespaces/{quote(meta.namespace, safe='')}" if resource.namespaced else ""
                return f"{root}{scope}/{resource.name}/{quote(meta.name, safe='')}"
        raise ClusterError(f"{kind} is not served", NOT_FOUND)

    def count(self, kind: AnyKind) -> int | None:
        """In all namespaces. None where there is at most one, or the server does not say."""
        remaining = next(self.pages(kind, size=1)).metadata.remaining
        return remaining + 1 if remaining else None

    @contextmanager
    def cached_list(
        self, kind: AnyKind, namespace: str, *, not_older_than: str = "", fields: str = ""
    ) -> Iterator[Callable[[], bytes]]:
        """One body from the API server's cache, which takes it a third of the time of pages. Gives its next block."""
        query = {"resourceVersion": "0", **_selection(kind, fields)}
        if not_older_than:
            query |= {"resourceVersion": not_older_than, "resourceVersionMatch": "NotOlderThan"}
        with self.connection.get(self._path(kind, namespace), query, LIST_SECONDS) as response:
            yield partial(response.read, _BLOCK)

    def watch(
        self, kind: AnyKind, namespace: str, version: str, seconds: int = WATCH_SECONDS
    ) -> Generator[tuple[WatchEvent, str], None, None]:
        """Each event with the version to resume from."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        query |= _selection(kind)
        longest_silence = seconds + min(seconds, WATCH_GRACE_SECONDS)
        with self.connection.get(self._path(kind, namespace), query, longest_silence) as response:
            rest = b""
            for chunk in response.stream(1 << 16):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    event: WatchEvent = decoder_of(WatchEvent).decode(line)
                    if event.type == "ERROR":
                        status: ApiStatus = decoder_of(ApiStatus).decode(event.object)
                        raise ClusterError(f"the watch of {kind.plural} ended: {status.message}", status.code)
                    version = decoder_of(_Versioned).decode(event.object).metadata.version or version
                    yield event, version

    def server_version(self) -> str:
        return self._document("/version", _Version, seconds=CONNECT_SECONDS).git_version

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

    def _first_page(self, kind: AnyKind, namespace: str, query: dict[str, Any]) -> ListPage:
        for version in kind.versions:
            try:
                page = self._document(kind.path(version, namespace), ListPage, query)
            except ClusterError as error:
                if error.status != NOT_FOUND or version == kind.versions[-1]:
                    raise
            else:
                self._versions[kind] = version
                break
        return page

    def _document(
        self, path: str, struct: type[T], query: dict[str, Any] | None = None, seconds: float = LIST_SECONDS
    ) -> T:
        with self.connection.get(path, query or {}, seconds) as response:
            return msgspec.json.decode(response.data, type=struct)


def _selection(kind: AnyKind, fields: str = "") -> dict[str, str]:
    """A Role that names one object allows a list or a watch only if that asks for it by name."""
    if kind.only:
        fields = f"metadata.name={kind.only[1]}"
    return {"fieldSelector": fields} if fields else {}

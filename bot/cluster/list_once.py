"""One reading of a live cluster, for a command that then exits."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from bot.cluster.api import Api
from bot.cluster.cache import Cache, availability_after
from bot.model import kinds
from bot.model.errors import ClusterError
from bot.model.kinds import AnyKind, Availability

_RETRIES = 3
_EXPIRED_OR_THROTTLED = (410, 429)


def list_once(
    api: Api, wanted: Sequence[AnyKind], namespaces: tuple[str, ...], advance: Callable[[int], None]
) -> Cache:
    """Pods must be readable. Any other kind that is forbidden or not installed is marked so."""
    cache = Cache(api, namespaces)
    api.server_version()  # one clear failure, not one for each kind
    with ThreadPoolExecutor(4) as pool:

        def start(to_list: Iterable[AnyKind]) -> list[Future[None]]:
            return [
                pool.submit(_list, cache, kind, namespace, advance)
                for kind in to_list
                for namespace in kind.scopes(namespaces)
            ]

        listings = start(kind for kind in wanted if not kind.optional)
        listings += start(cache.discover([kind for kind in wanted if kind.optional]))
        for listing in listings:
            listing.result()
    return cache


def _list(cache: Cache, kind: AnyKind, namespace: str, advance: Callable[[int], None], retries: int = _RETRIES) -> None:
    try:
        cache.relist(kind, namespace, advance)
    except ClusterError as error:
        availability = availability_after(error)
        if error.status in _EXPIRED_OR_THROTTLED and retries:
            _list(cache, kind, namespace, advance, retries - 1)
        elif kind is kinds.POD or (kind.essential and availability == Availability.FAILING):
            raise
        else:
            cache.mark(kind, namespace, availability)
    else:
        cache.mark(kind, namespace, Availability.CURRENT)

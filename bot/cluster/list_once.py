"""One reading of a live cluster, for a command that then exits."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from bot.cluster.api import Api
from bot.cluster.cache import Cache
from bot.model.errors import ClusterError
from bot.model.kinds import Kind, scopes
from bot.model.snapshot import ESSENTIAL, State

_EXPIRED_LISTINGS = 3


def list_once(api: Api, kinds: Sequence[Kind], namespaces: tuple[str, ...], advance: Callable[[int], None]) -> Cache:
    """Pods must be readable. Any other kind that is forbidden or absent is left unknown."""
    cache = Cache(api, namespaces)

    def read(kind: Kind, namespace: str, tries: int = _EXPIRED_LISTINGS) -> None:
        try:
            cache.relist(kind, namespace, advance)
        except ClusterError as error:
            if error.status in (410, 429) and tries:
                return read(kind, namespace, tries - 1)
            if kind.name == "Pod" or (error.status not in (403, 404) and kind.name in ESSENTIAL):
                raise
            return cache.mark(kind, namespace, State.UNKNOWN)
        return cache.mark(kind, namespace, State.CURRENT)

    api.server_version()  # one clear failure, not one for each kind
    with ThreadPoolExecutor(4) as pool:
        for reading in [pool.submit(read, kind, place) for kind in kinds for place in scopes(kind, namespaces)]:
            reading.result()
    return cache

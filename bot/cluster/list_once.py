"""One reading of a live cluster, for a command that then exits."""

from collections.abc import Callable, Iterable, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from bot.cluster.api import PAGE_SIZE, Api
from bot.cluster.cache import Cache, availability_after
from bot.cluster.decode import Decoder
from bot.model import kinds
from bot.model.errors import ClusterError
from bot.model.gaps import Gaps
from bot.model.kinds import AnyKind, Availability
from bot.model.pods import EVERY_POD, PodSelection
from bot.model.snapshot import PodsWanted

OnBatch = Callable[[int], None]

_PENDING = PodSelection(fields="status.phase=Pending")
_AT_ONCE = 4
_RETRIES = 3
_EXPIRED = 410


def list_once(
    api: Api,
    wanted: Sequence[AnyKind],
    namespaces: tuple[str, ...],
    advance: OnBatch,
    pods_wanted: PodsWanted | None = None,
    *,
    decoder: Decoder | None = None,
    with_nodes: bool = False,
) -> Cache:
    """Pods must be readable. Any other kind that is forbidden or not installed is marked so."""
    cache = Cache(api, namespaces, decoder=decoder, with_nodes=with_nodes)
    api.server_version()  # one clear failure, not one for each kind
    pod_count = api.count(kinds.POD) if pods_wanted and not namespaces else None
    if pods_wanted and pod_count and pod_count > PAGE_SIZE:
        _list_kinds(cache, [kind for kind in wanted if kind is not kinds.POD], advance)
        _list_wanted_pods(cache, pods_wanted, advance, pod_count=pod_count)
    else:
        _list_kinds(cache, wanted, advance)
    if with_nodes and not cache.snapshot().knows(kinds.NAMESPACE):
        _get_namespaces(cache)
    return cache


def _get_namespaces(cache: Cache) -> None:
    """For their labels, which set the Pod Security level. The kind stays unknown, since there are others."""
    for name in cache.namespaces:
        with suppress(ClusterError):
            if namespace := cache.decoder.one(kinds.NAMESPACE, cache.api.namespace(name)):
                with cache.writing() as builder:
                    builder.put(kinds.NAMESPACE, namespace)


def _list_kinds(cache: Cache, wanted: Sequence[AnyKind], advance: OnBatch) -> None:
    with ThreadPoolExecutor(_AT_ONCE) as pool:

        def start(to_list: Iterable[AnyKind]) -> list[Future[None]]:
            return [
                pool.submit(_list, cache, kind, namespace, advance)
                for kind in to_list
                for namespace in cache.scopes(kind)
            ]

        listings = start(kind for kind in wanted if not kind.optional)
        listings += start(cache.discover([kind for kind in wanted if kind.optional]))
        for listing in listings:
            listing.result()


def _list_wanted_pods(cache: Cache, pods_wanted: PodsWanted, advance: OnBatch, *, pod_count: int) -> None:
    """Pods are nearly all of a large cluster, so it starts with the Pending ones, and reads more only on demand."""
    cache.mark(kinds.POD, "", Availability.CURRENT)
    done: set[PodSelection] = set()
    next_up: Set[PodSelection] = {_PENDING}
    while next_up and EVERY_POD not in next_up:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(lambda selection: cache.add_pods(selection, advance), next_up))
        done |= next_up
        next_up = pods_wanted(cache.snapshot(), done)
    if next_up:
        _list(cache, kinds.POD, "", advance)
        return
    read = sum(map(len, cache.snapshot().pods.values()))
    with cache.writing() as builder:
        builder.set_gaps(Gaps(unread_pods=max(0, pod_count - read)))


def _list(cache: Cache, kind: AnyKind, namespace: str, advance: OnBatch, retries: int = _RETRIES) -> None:
    try:
        cache.relist(kind, namespace, advance)
    except ClusterError as error:
        availability = availability_after(error)
        if error.status == _EXPIRED and retries:
            _list(cache, kind, namespace, advance, retries - 1)
        elif kind is kinds.POD or (kind.essential and availability == Availability.FAILING):
            raise
        else:
            cache.mark(kind, namespace, availability)
    else:
        cache.mark(kind, namespace, Availability.CURRENT)

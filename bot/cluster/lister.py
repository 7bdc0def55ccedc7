"""Reads all objects of a kind in the quickest way that the API server allows, a batch at a time.

What fits on one page is read as it is now. Anything longer comes from the API server's cache, as it does for a
controller that starts, and is decoded as it arrives. Pages remain for a server, or a proxy, that will not send that.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field

from bot.cluster.api import Api, ListPage
from bot.cluster.decode import Decoder, decoder_of
from bot.cluster.json_list import JsonList
from bot.model.builder import Item
from bot.model.errors import ClusterError
from bot.model.kinds import AnyKind

log = logging.getLogger(__name__)


@dataclass
class Lister:
    api: Api
    decoder: Decoder
    kind: AnyKind
    namespace: str
    _: KW_ONLY
    fields: str = ""  # a field selector
    not_older_than: str = ""  # of several API servers, one's cache may lag behind what another has told
    version: str = field(default="", init=False)  # to watch from, once all is read

    def batches(self, on_restart: Callable[[], None]) -> Iterator[list[Item]]:
        """`on_restart` is called when what was yielded so far no longer counts."""
        if not self.fields:  # to fill one page by a selector, the server may have to read all of etcd
            page = next(self.api.pages(self.kind, self.namespace))
            if not page.metadata.more:
                yield self._items(page)
                return
        try:
            yield from self._from_cache()
        except ClusterError as error:
            log.info("reading %s in pages", self.kind.plural, extra={"reason": str(error)})
            on_restart()
            yield from map(self._items, self.api.pages(self.kind, self.namespace, fields=self.fields))

    def _from_cache(self) -> Iterator[list[Item]]:
        request = self.api.cached_list(
            self.kind, self.namespace, not_older_than=self.not_older_than, fields=self.fields
        )
        with request as read:
            body = JsonList(read, self.decoder, self.kind.name)
            for batch in body.leading_batches():
                yield [item for _, item in batch]
            last: ListPage = decoder_of(ListPage).decode(body.rest)
        if last.metadata.more:
            raise ClusterError("the server sent only a part of the list")
        yield self._items(last)

    def _items(self, page: ListPage) -> list[Item]:
        self.version = page.metadata.version
        return [item for _, item in self.decoder.array(page.array, self.kind.name)]

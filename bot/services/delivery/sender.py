"""Delivers the outbox: paced for each channel, retried, and never lost or doubled if it can be helped.

An attempt is recorded before a post is made. Whoever later finds that record without a receipt looks for the post
by its marker before making another.
"""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from bot.chat import Chat, ChatError, ErrorClass, Receipt
from bot.incidents.outbox import Message, MessageKind
from bot.model.errors import StoreError
from bot.services.cluster import WatchedCluster
from bot.services.delivery.content import Composer
from bot.services.delivery.results import DeliveryResults
from bot.services.metrics import Metrics
from bot.store.database import Database, LeaseLost

POST_PAUSE = timedelta(seconds=1)  # Slack allows one post a second to a channel
EDIT_PAUSE = timedelta(seconds=1.2)  # and fifty edits a minute in all
LOOKS_BEFORE_POSTING_BLIND = 8
_CLOCK_SLACK = timedelta(minutes=2)

Spawn = Callable[[Callable[[], None]], object]


class Sender:
    def __init__(
        self, cluster: WatchedCluster, database: Database, composer: Composer, chat: Chat, metrics: Metrics
    ) -> None:
        self._database, self._composer, self._chat, self._metrics = database, composer, chat, metrics
        self.results, self._clock = DeliveryResults(cluster, database, metrics), cluster.clock
        self._edit_pause = min(timedelta(minutes=1), max(timedelta(seconds=5), 2 * cluster.settings.scan_interval))
        self._lock = threading.Lock()
        self._busy: set[str] = set()
        self._next_post: dict[str, datetime] = {}
        self._next_edit = self._clock()

    def dispatch(self, spawn: Spawn = lambda work: work()) -> int:
        """Start the next delivery of each channel that is free, and return how many were started."""
        with self._lock:
            busy = set(self._busy)  # taken first: a delivery that ends meanwhile may not show in what is read
        self.results.flush()
        with self._database.reading() as records:
            waiting, paused = records.outbox.undelivered(), records.state.paused_until
        self._metrics.outbox_depth.set(len(waiting))
        now, started = self._clock(), 0
        if paused and now < paused:
            return 0
        unposted = {each.id for each in waiting if not each.ts}
        for message in sorted(
            waiting,
            key=lambda each: (bool(each.ts), each.urgent <= each.delivered, each.delivered_at or each.created_at),
        ):
            free = self._next_edit if message.ts else self._next_post.get(message.channel, now)
            if (
                message.channel in busy
                or now < free
                or message.parent_id in unposted
                or not message.is_due(now, self._edit_pause)
            ):
                continue
            if message.ts:
                self._next_edit = now + EDIT_PAUSE
            busy.add(message.channel)
            with self._lock:
                self._busy.add(message.channel)
            spawn(partial(self._run, message))
            started += 1
        return started

    def _run(self, message: Message) -> None:
        try:
            self._deliver(message)
        except ChatError as error:
            self.results.failed(message, error)
        except (StoreError, LeaseLost):
            raise
        except Exception as error:  # a message that cannot be rendered must not block its channel
            self.results.failed(message, ChatError(ErrorClass.IN_DOUBT, type(error).__name__))
            raise
        finally:
            with self._lock:
                self._busy.discard(message.channel)

    def _deliver(self, seen: Message) -> None:
        now = self._clock()
        with self._database.leading() as records:
            message, parent = records.outbox.get(seen.id), records.outbox.get(seen.parent_id)
            if message and parent and not parent.ts and parent.wanted <= parent.delivered:  # it will never be posted
                message.delivered = message.wanted
            if message is None or message.wanted <= message.delivered or (parent and not parent.ts):
                return
            seen.attempted_at = doubt = message.attempted_at
            if not message.ts:
                message.attempted_at = doubt or now
            channel = parent.channel_id if parent else message.channel
            known_id = records.channel_ids().get(channel, channel) if doubt else channel
        thread = parent.ts if parent else ""
        if doubt and not message.ts and (found := self._look_for(message, known_id, doubt, thread)):
            self.results.delivered(message, found, message.delivered)  # it may be out of date, so an edit follows
        else:
            self.results.delivered(message, self._send(message, channel, thread), message.wanted)

    def _send(self, message: Message, channel: str, thread: str) -> Receipt | None:
        receipt = Receipt(message.channel_id, message.ts)
        if message.kind == MessageKind.RETRACTION:
            self._chat.delete(receipt)
            return None
        composed = self._composer.compose(message)
        if composed is None:
            return None
        if message.ts:
            self._chat.update(receipt, *composed)
            return receipt
        try:
            return self._chat.post(channel, *composed, message.marker, thread)
        finally:
            self._next_post[message.channel] = self._clock() + POST_PAUSE

    def _look_for(self, message: Message, channel: str, attempted_at: datetime, thread: str) -> Receipt | None:
        try:
            return self._chat.find(channel, message.marker, attempted_at - _CLOCK_SLACK, thread)
        except ChatError as error:
            if message.failures < LOOKS_BEFORE_POSTING_BLIND:  # a limit on reading history holds up only this message
                raise ChatError(ErrorClass.REFUSED, error.code, error.retry_after) from error
            return None  # better twice than never

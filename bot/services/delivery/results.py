"""Writes down how each delivery ended. The first receipt to be stored wins, and any other post is retracted."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from bot.chat import ChatError, ErrorClass, Receipt
from bot.incidents.outbox import Message, MessageKind, MessageSubject
from bot.model.errors import StoreError
from bot.services.cluster import WatchedCluster
from bot.services.metrics import Metrics
from bot.store.database import Database, LeaseLost
from bot.store.records import Records

log = logging.getLogger(__name__)

MOST_BACKOFF, BROKEN_CHANNEL_PAUSE = timedelta(minutes=2), timedelta(minutes=1)


class DeliveryResults:
    """What Slack answered cannot be asked again, so it waits in memory until the database has taken it."""

    def __init__(self, cluster: WatchedCluster, database: Database, metrics: Metrics) -> None:
        self._cluster, self._database, self._metrics = cluster, database, metrics
        self._unwritten: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()

    def delivered(self, sent: Message, receipt: Receipt | None, revision: int) -> None:
        self._unwritten.append(partial(self._write_receipt, sent, receipt, revision, self._cluster.clock()))
        self.flush()

    def failed(self, sent: Message, error: ChatError) -> None:
        log.warning("a delivery failed", extra={"channel": sent.channel, "kind": sent.kind, "error": error.code})
        self._metrics.slack_errors.labels(error.code).inc()
        self._unwritten.append(partial(self._write_failure, sent, error, self._cluster.clock()))
        self.flush()

    def flush(self) -> None:
        """On return, the outbox shows every delivery that had ended. Raises while the database is away."""
        with self._lock:
            while self._unwritten:
                write = self._unwritten.popleft()
                try:
                    with suppress(LeaseLost):  # the failure is now the new leader's to find
                        write()
                except StoreError:
                    self._unwritten.appendleft(write)
                    raise

    def _write_receipt(self, sent: Message, receipt: Receipt | None, revision: int, now: datetime) -> None:
        """Needs no lease: a leader that was deposed in mid-call must still own up to what it did."""
        with self._database.writing() as records:
            message = records.outbox.get(sent.id)
            if message is None:
                return
            if receipt and not sent.ts and (message.marker != sent.marker or message.ts not in ("", receipt.ts)):
                double = Message(
                    f"retract:{receipt.channel_id}:{receipt.ts}", MessageKind.RETRACTION, message.channel, now
                )
                double.channel_id, double.ts = receipt
                records.outbox.enqueue(double)
                return
            if message.marker != sent.marker:
                return
            if revision < message.delivered:  # our late edit has overwritten a newer one
                message.revise(urgent=True)
            if receipt and not (sent.ts or sent.parent_id) and sent.channel != receipt.channel_id:
                records.learn_channel(sent.channel, receipt.channel_id, now)
            if receipt:
                message.channel_id, message.ts = receipt
            message.delivered, message.delivered_at = max(revision, message.delivered), now
            message.attempted_at, message.not_before, message.failures = None, None, 0

    def _write_failure(self, sent: Message, error: ChatError, now: datetime) -> None:
        with self._database.leading() as records:
            message = records.outbox.get(sent.id)
            if message is None:
                return
            if error.error_class != ErrorClass.IN_DOUBT:  # this attempt made no post, so only earlier doubt remains
                message.attempted_at = sent.attempted_at
            if error.error_class == ErrorClass.RATE_LIMIT:  # it is counted for the whole workspace
                records.state.paused_until = now + timedelta(seconds=error.retry_after)
                return
            message.failures += 1
            backoff = min(MOST_BACKOFF, timedelta(seconds=2 ** min(message.failures - 1, 10)))
            message.not_before = now + max(backoff, timedelta(seconds=error.retry_after))
            if error.error_class == ErrorClass.GONE:
                self._gone(records, message, error)
            elif error.error_class == ErrorClass.CHANNEL:
                self._broken_channel(records, message, error, now)

    def _gone(self, records: Records, message: Message, error: ChatError) -> None:
        # Where a workspace limits edits, the message still stands, and only real news is worth another.
        trifle = error.code == "edit_window_closed" and message.urgent <= message.delivered
        if trifle or message.kind == MessageKind.RETRACTION or (message.kind == MessageKind.REPLY and message.ts):
            message.delivered = message.wanted
        elif lost := records.outbox.get(message.parent_id) or message:
            lost.forget_post()

    def _broken_channel(self, records: Records, message: Message, error: ChatError, now: datetime) -> None:
        message.not_before = now + min(10, message.failures) * BROKEN_CHANNEL_PAUSE
        view, default = self._cluster.current(), self._cluster.settings.channel
        if view.snapshot.trusted and message.channel not in view.router.channels:  # the route has been corrected
            message.delivered = message.wanted
        elif message.channel != default:
            subject = MessageSubject(channel=message.channel, error=error.code)
            daily = f"broken:{message.channel}:{now.date()}"
            records.outbox.enqueue(Message(daily, MessageKind.BROKEN_CHANNEL, default, now, subject))

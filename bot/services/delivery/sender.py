"""Delivers the outbox: paced for each channel, retried, and never lost or doubled if it can be helped.

An attempt is recorded before a post is made. Whoever later finds that record without a receipt looks for the post
by its marker before making another.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from bot.chat import Chat, ChatError, ErrorClass, Receipt
from bot.incidents.outbox import Message, MessageKind
from bot.model.errors import StoreError
from bot.services.delivery.content import Composer
from bot.services.delivery.pacing import Pacing
from bot.services.delivery.results import DeliveryResults
from bot.services.fleet import Fleet, FleetMember
from bot.services.metrics import ClusterMetrics
from bot.store.database import LeaseLost

_MOST_FAILED_SEARCHES = 8  # after these, a post that may have landed is made again
_SHORTEST_REEDIT_PAUSE = timedelta(seconds=5)  # between routine edits of one message
_LONGEST_REEDIT_PAUSE = timedelta(minutes=1)
_CLOCK_SLACK = timedelta(minutes=2)

Spawn = Callable[[Callable[[], None]], object]


class _Attempt(NamedTuple):
    """A delivery that the database has recorded as begun."""

    message: Message
    channel: str
    thread: str  # the `ts` of a reply's parent
    in_doubt_since: datetime | None  # when an earlier attempt began, whose post may have landed
    channel_to_search: str  # by ID where that is known, which spares a look-up


def _priority(message: Message) -> tuple[bool, bool, datetime]:
    """New posts go before edits, urgent edits before routine ones, and then whatever has waited longest."""
    return bool(message.ts), not message.has_urgent_news, message.delivered_at or message.created_at


class Sender:
    def __init__(
        self,
        member: FleetMember,
        fleet: Fleet,
        *,
        composer: Composer,
        chat: Chat,
        pacing: Pacing,
        metrics: ClusterMetrics,
    ) -> None:
        self._database = member.database
        self._fleet = fleet
        self._composer = composer
        self._chat = chat
        self._pacing = pacing
        self._metrics = metrics
        self._clock = fleet.clock
        self.results = DeliveryResults(member, fleet, metrics)
        two_scans = 2 * fleet.settings.scan_interval
        self._reedit_pause = min(max(two_scans, _SHORTEST_REEDIT_PAUSE), _LONGEST_REEDIT_PAUSE)

    def dispatch(self, spawn: Spawn = lambda work: work()) -> int:
        """Start the next delivery of each channel that is free, and return how many were started."""
        busy = self._pacing.busy_channels()  # taken first: a delivery that ends meanwhile may not show in what is read
        self.results.flush()
        with self._database.reading() as records:
            waiting = records.outbox.undelivered()
            states = records.states_of(self._fleet.members) if waiting else ()
        self._metrics.outbox_depth.set(len(waiting))
        unposted = {message.id for message in waiting if not message.ts}

        now = self._clock()
        # A pause of posts is on record so that it outlives a restart, and reaches other replicas.
        if any(state.paused_until and now < state.paused_until for state in states):
            waiting = [message for message in waiting if message.ts]
        started = 0
        for message in sorted(waiting, key=_priority):
            if message.channel in busy or message.parent_id in unposted:
                continue
            if self._pacing.allows(message, now) and message.is_due(now, self._reedit_pause):
                busy.add(message.channel)
                self._pacing.begin(message, now)
                spawn(partial(self._run, message))
                started += 1
        return started

    def _run(self, message: Message) -> None:
        try:
            self._deliver(message)
        except ChatError as error:
            if message.ts and error.error_class == ErrorClass.RATE_LIMIT:
                self._pacing.pause_edits(self._clock(), timedelta(seconds=error.retry_after))
            self.results.failed(message, error)
        except (StoreError, LeaseLost):
            raise
        except Exception as error:  # a message that cannot be rendered must not block its channel
            self.results.failed(message, ChatError(ErrorClass.IN_DOUBT, type(error).__name__))
            raise
        finally:
            self._pacing.end(message.channel)

    def _deliver(self, listed: Message) -> None:
        attempt = self._begin_attempt(listed)
        if attempt is None:
            return
        message = attempt.message
        if earlier_post := self._find_earlier_post(attempt):
            self.results.delivered(message, earlier_post, message.delivered)  # it may be out of date: an edit follows
        else:
            self.results.delivered(message, self._send(attempt), message.wanted)

    def _begin_attempt(self, listed: Message) -> _Attempt | None:
        """Reads the message again under the lease. None if there is nothing to send for now."""
        now = self._clock()
        with self._database.leading() as records:
            message = records.outbox.get(listed.id)
            if message is None or message.is_delivered:
                return None
            parent = records.outbox.get(listed.parent_id)
            if parent and not parent.ts:
                if parent.is_delivered:  # it will never be posted
                    message.give_up()
                return None

            in_doubt_since = message.attempted_at
            listed.attempted_at = in_doubt_since  # a failure that surely made no post restores it from here
            if not message.ts and in_doubt_since is None:
                message.attempted_at = now
            channel = parent.channel_id if parent else message.channel
            channel_ids = records.channel_ids(*self._fleet.members) if in_doubt_since else {}
        return _Attempt(
            message=message,
            channel=channel,
            thread=parent.ts if parent and not message.subject.outside_thread else "",
            in_doubt_since=in_doubt_since,
            channel_to_search=channel_ids.get(channel, channel),
        )

    def _find_earlier_post(self, attempt: _Attempt) -> Receipt | None:
        message = attempt.message
        if message.ts or attempt.in_doubt_since is None:
            return None
        since = attempt.in_doubt_since - _CLOCK_SLACK
        try:
            return self._chat.find(attempt.channel_to_search, message.marker, since, thread=attempt.thread)
        except ChatError as error:
            if message.failures < _MOST_FAILED_SEARCHES:  # a limit on reading history holds up only this message
                raise ChatError(ErrorClass.REFUSED, error.code, error.retry_after) from error
            return None  # better twice than never

    def _send(self, attempt: _Attempt) -> Receipt | None:
        message = attempt.message
        receipt = Receipt(message.channel_id, message.ts)
        if message.kind == MessageKind.RETRACTION:
            self._chat.delete(receipt)
            return None
        composed = self._composer.compose(message)
        if composed is None:
            return None
        page, context = composed
        if message.ts:
            self._chat.update(receipt, page, context)
            return receipt
        try:
            return self._chat.post(attempt.channel, page, context, marker=message.marker, thread=attempt.thread)
        finally:
            self._pacing.posted(message.channel, self._clock())

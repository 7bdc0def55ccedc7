"""Makes and sends answers away from Bolt's five threads, which acknowledge and so must do nothing slow."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bot.chat import ChatError, ErrorClass
from bot.listeners.heavy_queue import HeavyQueue, Send
from bot.services.interactions.answers import Reply
from bot.services.wiring import Services
from bot.slack.client import SlackChat

log = logging.getLogger(__name__)

_ANSWERS_AT_ONCE = 6
_MOST_TRIES = 3
_LONGEST_WAIT_SECONDS = 10


class Answering:
    def __init__(self, services: Services, chat: SlackChat) -> None:
        self.interactions = services.interactions
        self.chat = chat
        self._metrics = services.metrics
        self._pool = ThreadPoolExecutor(_ANSWERS_AT_ONCE, "answer")
        self._urgent = ThreadPoolExecutor(_ANSWERS_AT_ONCE, "modal")
        self._heavy = HeavyQueue(self._run)

    def later(self, work: Callable[[], None]) -> None:
        self._pool.submit(self._run, work)

    def at_once(self, work: Callable[[], None]) -> None:
        """For one call to Slack that cannot wait behind the answers."""
        self._urgent.submit(self._run, work)

    def deliver(self, reply: Reply, send: Send) -> None:
        """At once, unless the answer has yet to be made."""
        if reply.finish is None:
            send(reply)
        else:
            self._heavy.add(reply, send)

    def stop(self) -> None:
        self._heavy.stop()
        self._urgent.shutdown()
        self._pool.shutdown()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except ChatError as error:
            self._metrics.slack_errors.labels(error.code).inc()
            log.warning("an answer could not be sent", extra={"error": error.code})
        except Exception:
            log.exception("an answer failed")


def patiently(send: Callable[[], None]) -> None:
    """A reply shares its channel's rate limit with the alerts, so it waits out a short pause."""
    for _ in range(_MOST_TRIES - 1):
        try:
            return send()
        except ChatError as error:
            if error.error_class != ErrorClass.RATE_LIMIT or error.retry_after > _LONGEST_WAIT_SECONDS:
                raise
            time.sleep(error.retry_after)
    return send()

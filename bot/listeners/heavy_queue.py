"""Heavy questions wait here, and are answered one at a time, on threads that no other question uses."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from bot.services.interactions.answers import Reply
from bot.views.messages import help as help_view

Send = Callable[[Reply], None]

MOST_QUESTIONS = 10  # with the one that is being answered
_NOTICE_AFTER_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 600.0  # for its turn; a response URL lasts half an hour


class HeavyQueue:
    """Each question has a thread that waits and sends, so a slow call to Slack holds up no other question.

    It sends two messages at most, in two forms at most, and a response URL takes five.
    """

    def __init__(self, run: Callable[[Callable[[], None]], None]) -> None:
        """`run` does some work, and reports its failure."""
        self._run = run
        self._places = threading.BoundedSemaphore(MOST_QUESTIONS)
        self._worker = ThreadPoolExecutor(1, "heavy")
        self._waiters = ThreadPoolExecutor(MOST_QUESTIONS, "heavy-waiter")
        self._stopped: Future[Any] = Future()

    def add(self, notice: Reply, send: Send) -> None:
        """`notice` is a Reply that has a `finish`. It is sent only if the answer is slow to come."""
        assert notice.finish is not None
        if self._stopped.done():
            send(notice.saying(help_view.STOPPING))
        elif not self._places.acquire(blocking=False):
            send(notice.saying(help_view.TOO_BUSY))
        else:
            self._waiters.submit(self._see_through, self._worker.submit(notice.finish), notice, send)

    def stop(self) -> None:
        """Tells those who wait. The question that is being answered is left to end with the process."""
        self._stopped.set_result(None)
        self._worker.shutdown(wait=False, cancel_futures=True)
        self._waiters.shutdown()

    def _see_through(self, answer: Future[Reply], notice: Reply, send: Send) -> None:
        try:
            if not self._wait(answer, _NOTICE_AFTER_SECONDS):
                self._run(partial(send, notice))
            self._run(lambda: send(self._outcome(answer, notice)))
        finally:
            self._places.release()

    def _outcome(self, answer: Future[Reply], notice: Reply) -> Reply:
        if not self._wait(answer, _LONGEST_WAIT_SECONDS) and answer.cancel():
            return notice.saying(help_view.TOO_BUSY)
        self._wait(answer, None)
        if answer.done() and not answer.cancelled():
            return answer.result()
        return notice.saying(help_view.STOPPING)

    def _wait(self, answer: Future[Reply], seconds: float | None) -> bool:
        """Returns whether there is nothing more to wait for."""
        return bool(wait((answer, self._stopped), seconds, FIRST_COMPLETED).done)

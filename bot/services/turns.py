"""Threads share one interpreter, so they take turns: first the answers to commands, then one scan, then heavy work."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_TURN_SECONDS = 0.1  # so that a large cluster's scan holds up no small one's
_HEAVY_TURN_SECONDS = 0.05  # between its pauses, so that heavy work ends even if scans never do


class Turns:
    """One for the process, however many clusters it scans."""

    def __init__(self, *, longest_pause: float = 0.5, most_per_scan: float = 20, longest_step: float = 2) -> None:
        """In seconds. They keep a slow command, a stream of commands or a slow scan from holding others back."""
        self._longest_pause = longest_pause
        self._most_per_scan = most_per_scan
        self._longest_step = longest_step
        self._changed = threading.Condition()
        self._answers_under_way = 0
        # Each scan's thread, and how long it has given way to answers. It is the turn of the first.
        self._scans: dict[int, float] = {}
        self._turn_began = self._step_began = 0.0
        self._heavy: dict[int, float] = {}  # each thread that does heavy work, and when it last went on

    @contextmanager
    def answering(self) -> Iterator[None]:
        with self._changed:
            self._answers_under_way += 1
        try:
            yield
        finally:
            with self._changed:
                self._answers_under_way -= 1
                self._changed.notify_all()

    @contextmanager
    def scanning(self) -> Iterator[None]:
        """For the part of a scan that only computes."""
        scan = threading.get_ident()
        with self._changed:
            self._scans[scan] = 0
            self._wait_for_turn(scan)
        try:
            yield
        finally:
            with self._changed:
                del self._scans[scan]
                self._changed.notify_all()

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """For heavy work, which nothing waits for."""
        thread = threading.get_ident()
        self._heavy[thread] = time.monotonic()
        try:
            yield
        finally:
            del self._heavy[thread]

    def give_way(self) -> None:
        """Called between the steps of a diagnosis or a simulation, whoever runs it. An answer never waits."""
        thread = threading.get_ident()
        if thread in self._scans:
            self._pause_scan(thread)
        elif thread in self._heavy and not self._is_quiet():
            self._pause_heavy_work(thread)

    def _is_quiet(self) -> bool:
        return not self._answers_under_way and not self._scans

    def _pause_heavy_work(self, thread: int) -> None:
        if time.monotonic() - self._heavy[thread] < _HEAVY_TURN_SECONDS:
            return
        with self._changed:
            self._changed.wait_for(self._is_quiet, self._longest_pause)
        self._heavy[thread] = time.monotonic()

    def _pause_scan(self, scan: int) -> None:
        with self._changed:
            if time.monotonic() - self._turn_began > _TURN_SECONDS and len(self._scans) > 1:
                self._go_last(scan)
            if self._first != scan:
                self._wait_for_turn(scan)
            self._wait_for_answers()
            self._step_began = time.monotonic()

    @property
    def _first(self) -> int:
        return next(iter(self._scans))

    def _go_last(self, scan: int) -> None:
        self._scans[scan] = self._scans.pop(scan)
        self._step_began = time.monotonic()
        self._changed.notify_all()

    def _wait_for_turn(self, scan: int) -> None:
        while self._first != scan:
            left = self._step_began + self._longest_step - time.monotonic()
            if left > 0:
                self._changed.wait(left)
            else:
                self._go_last(self._first)
        self._turn_began = self._step_began = time.monotonic()

    def _wait_for_answers(self) -> None:
        """That holds up the scans that wait for their turn too."""
        if not self._answers_under_way or max(self._scans.values()) >= self._most_per_scan:
            return
        start = time.monotonic()
        self._changed.wait_for(lambda: self._answers_under_way == 0, self._longest_pause)
        for scan in self._scans:
            self._scans[scan] += time.monotonic() - start

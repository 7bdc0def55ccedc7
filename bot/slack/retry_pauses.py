"""How long to wait before trying to reach Slack again."""

import random

_LONGEST_PAUSE_SECONDS = 30.0


class RetryPauses:
    """The first retry comes at once. Then the pauses double from a second, with jitter, up to half a minute."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def next(self, *, at_least: float = 0) -> float:
        pause = self._seconds * random.uniform(0.75, 1)
        self._seconds = min(max(1, 2 * self._seconds), _LONGEST_PAUSE_SECONDS)
        return max(pause, at_least)

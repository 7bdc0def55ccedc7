"""How a controller replaces its pods when its template changes."""

from collections.abc import Iterator
from math import ceil, floor
from typing import NamedTuple

from bot.model.meta import Record
from bot.model.text import Phrase, say

ROLLING_UPDATE, RECREATE, ON_DELETE = "RollingUpdate", "Recreate", "OnDelete"


class RollingUpdate(Record):
    """Each kind of controller has its own defaults."""

    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    partition: int = 0

    def faults(self) -> Iterator[str]:
        """What the API server would refuse."""
        for name, value in {"maxSurge": self.max_surge, "maxUnavailable": self.max_unavailable}.items():
            if value is not None and not str(value).removesuffix("%").isdecimal():
                yield f"{name} is {str(value)[:40]}, and must be a count or a percentage, such as 1 or 25%"
        if {str(self.max_surge), str(self.max_unavailable)} <= {"0", "0%"}:
            yield "maxSurge and maxUnavailable are both 0, so no pod could ever be replaced"


class RollingLimits(NamedTuple):
    """In pods."""

    max_surge: int
    max_unavailable: int

    @property
    def rule(self) -> Phrase:
        words = "With maxSurge {surge} and maxUnavailable {unavailable}, no more old pods go until a new one is ready."
        return say(words, surge=self.max_surge, unavailable=self.max_unavailable)


class Strategy(Record):
    type: str = ROLLING_UPDATE
    rolling_update: RollingUpdate | None = None

    @property
    def partition(self) -> int:
        return self.rolling_update.partition if self.rolling_update else 0

    @property
    def max_unavailable(self) -> int | str | None:
        return self.rolling_update.max_unavailable if self.rolling_update else None

    def deployment_limits(self, replicas: int) -> RollingLimits:
        rolling = self.rolling_update or RollingUpdate()
        max_surge = ceil(_int_or_percent(rolling.max_surge, of=replicas, default="25%"))
        max_unavailable = floor(_int_or_percent(rolling.max_unavailable, of=replicas, default="25%"))
        return _never_both_zero(max_surge, max_unavailable)

    def stateful_set_limits(self, replicas: int) -> RollingLimits:
        rolling = self.rolling_update or RollingUpdate()
        return _never_both_zero(0, floor(_int_or_percent(rolling.max_unavailable, of=replicas, default="1")))

    def daemon_set_limits(self, nodes: int) -> RollingLimits:
        rolling = self.rolling_update or RollingUpdate()
        max_surge = ceil(_int_or_percent(rolling.max_surge, of=nodes, default="0"))
        max_unavailable = ceil(_int_or_percent(rolling.max_unavailable, of=nodes, default="1"))
        return _never_both_zero(max_surge, max_unavailable)


def _never_both_zero(max_surge: int, max_unavailable: int) -> RollingLimits:
    if max_surge == 0 and max_unavailable == 0:
        max_unavailable = 1  # otherwise the rollout could never take a step
    return RollingLimits(max_surge, max_unavailable)


def _int_or_percent(value: int | str | None, *, of: int, default: str) -> float:
    text = default if value is None else str(value)
    number = text.rstrip("%")
    if not number.isdecimal():
        return 0
    return int(number) * of / 100 if text.endswith("%") else int(number)

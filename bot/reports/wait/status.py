"""Where each rollout stands, and what was not waited for."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.model.workloads import Workload
from bot.reports.wait.holdups import Holdup
from bot.reports.wait.progress import Progress


class RolloutStatus(NamedTuple):
    progress: Progress
    holdups: Sequence[Holdup]  # the worst first
    is_done: bool  # it is whole, and has stayed so
    is_held: bool  # for more than a moment, by something that is not plainly on its way
    is_stuck: bool  # for long enough to give up

    @property
    def is_in_trouble(self) -> bool:
        return any(holdup.prognosis.is_trouble for holdup in self.holdups)


class NotAwaited(NamedTuple):
    """In the namespaces that were named."""

    stuck: Sequence[Workload]
    forbidden_kinds: Sequence[str]

"""Follows rollouts from one Snapshot to the next, and decides when they are whole and when to give up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bot.commands.wait_targets import WaitTargets
from bot.diagnosis.stuck_workloads import StuckWorkloads
from bot.model.causes import Cause
from bot.model.workloads import Workload
from bot.reports.wait.holdups import Holdup, Holdups, Prognosis
from bot.reports.wait.progress import Progress, progress_of
from bot.reports.wait.status import RolloutStatus

_A_MOMENT = timedelta(seconds=3)  # a look can fall between two steps of the controllers and the scheduler
_TIMES_AS_PATIENT = 3  # with what often passes
_FORGOTTEN_AFTER = timedelta(seconds=20)  # a container that crashes looks well for a moment at each start
# A container without a probe is ready until it crashes, and an operator's pods do not show that it has more to do.
_STAYS_WHOLE = timedelta(seconds=10)
_YOUNG = timedelta(minutes=1)


@dataclass
class _Course:
    """What has been seen of one rollout."""

    generation: int = 0
    best: tuple[int, int] = (0, 0)  # the most pods that were updated, and ready
    troubles: dict[Cause, tuple[datetime, datetime]] = field(default_factory=dict)  # when first and last seen
    held_since: datetime | None = None  # by something that is not plainly on its way
    whole_since: datetime | None = None
    was_unfinished: bool = False

    def note(self, progress: Progress, holdups: Sequence[Holdup], now: datetime) -> None:
        """A step forward, or a new template, starts the clocks again."""
        generation = progress.controller.status.observed_generation if progress.controller else 0
        updated, ready = self.best if generation == self.generation else (0, 0)
        best = max(updated, progress.counts.updated or 0), max(ready, progress.counts.ready)
        if (generation, best) != (self.generation, self.best):
            self.generation, self.best = generation, best
            self.troubles, self.held_since = {}, None
        troubles = {cause: seen for cause, seen in self.troubles.items() if now - seen[1] < _FORGOTTEN_AFTER}
        for holdup in holdups:
            if holdup.prognosis.is_trouble:
                first, _ = troubles.get(holdup.finding.cause, (now, now))
                troubles[holdup.finding.cause] = first, now
        self.troubles = troubles
        self.held_since = None if all(each.is_on_its_way for each in holdups) else self.held_since or now
        self.whole_since = (self.whole_since or now) if progress.is_whole else None
        self.was_unfinished = self.was_unfinished or not progress.is_whole

    def lasted(self, holdup: Holdup) -> timedelta:
        first, last = self.troubles[holdup.finding.cause]
        return last - first

    def is_held(self, now: datetime) -> bool:
        return self.held_since is not None and now - self.held_since >= _A_MOMENT

    def has_stayed_whole(self, progress: Progress, now: datetime) -> bool:
        if self.whole_since is None:
            return False
        running = [pod for pod in progress.pods if not pod.has_ended]
        has_young_pod = any(pod.created and now - pod.created < _YOUNG for pod in running)
        is_in_doubt = bool(running) and (self.was_unfinished or has_young_pod or progress.controller is None)
        return not is_in_doubt or now - self.whole_since >= _STAYS_WHOLE


class Waiting:
    def __init__(self, targets: WaitTargets, patience: timedelta) -> None:
        self.targets = targets
        self._patience = max(patience, _A_MOMENT)
        self._courses: dict[Workload, _Course] = {}

    def look(self, stuck_workloads: StuckWorkloads) -> list[RolloutStatus]:
        now = stuck_workloads.workload_pods.now
        rollouts = [progress_of(subject, stuck_workloads) for subject in self.targets.subjects(stuck_workloads)]
        all_holdups = Holdups([progress for progress in rollouts if not progress.is_whole], stuck_workloads)
        statuses = []
        for progress in rollouts:
            holdups = [] if progress.is_whole else all_holdups.of(progress)
            course = self._courses.setdefault(progress.subject, _Course())
            course.note(progress, holdups, now)
            is_stuck = any(self._is_overdue(holdup, course) for holdup in holdups)
            is_done, is_held = course.has_stayed_whole(progress, now), is_stuck or course.is_held(now)
            statuses.append(RolloutStatus(progress, holdups, is_done, is_held, is_stuck))
        return statuses

    def _is_overdue(self, holdup: Holdup, course: _Course) -> bool:
        if holdup.prognosis == Prognosis.MAY_PASS:
            return course.lasted(holdup) >= self._patience * _TIMES_AS_PATIENT
        if holdup.prognosis == Prognosis.STUCK:
            return course.lasted(holdup) >= self._patience
        return holdup.prognosis == Prognosis.FAILED

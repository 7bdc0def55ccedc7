"""Which stuck workloads a scan diagnoses, and for which it seeks fixes. Usually that is all of them.

In a storm, a scan works in rounds of bounded size, and commits after each. A round takes what people have yet to hear
of, the worst first, and then what was diagnosed longest ago. The bounds decide only when something is told, never what.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeVar

from bot.diagnosis.problems import Problem, by_root_cause
from bot.diagnosis.stuck_workloads import StuckWorkload
from bot.model.causes import Cause
from bot.model.findings import ReplicaCounts, RootCause
from bot.model.workloads import Workload

# Of one round. Seconds are those of CPU, so that a small share of a core makes a round no smaller.
MOST_WORKLOADS = 1000
SECONDS_FOR_CAUSES = 3.0
SECONDS_FOR_FIXES = 1.0

# Only the diagnoses of the worst are kept for answers. Those of a whole storm would take too much memory.
_MOST_KEPT = 1000

_T = TypeVar("_T")


@dataclass
class _Remembered:
    """What is remembered of a stuck workload. Rounds are numbered from 1."""

    diagnosed_in: int = 0
    advised_in: int = 0
    diagnosed_at: datetime | None = None
    due_at: datetime | None = None  # when its alert may open
    replicas: ReplicaCounts | None = None
    root_key: str = ""
    pods_by_cause: Counter[Cause] = field(default_factory=Counter)
    shows_fix: bool | None = None  # whether it has an alert with a place for its own fix; None until it is told of
    is_owed_fix: bool = False  # a message is out without it

    def is_urgent(self, now: datetime) -> bool:
        if self.diagnosed_at is None or self.due_at is None or self.is_owed_fix:
            return True
        return self.diagnosed_at < self.due_at <= now


class Diagnosed(NamedTuple):
    stuck: StuckWorkload  # with its fixes, if they were sought
    root_cause: RootCause | None  # with what all of its workloads need
    is_kept: bool  # for answers


class Agenda:
    def __init__(self) -> None:
        self._entries: dict[Workload, _Remembered] = {}
        self._round = 0
        self.has_caught_up = False  # with all that was stuck when it began
        self._advised_root_keys: set[str] = set()

    def next_round(
        self,
        worst_first: Sequence[StuckWorkload],
        now: datetime,
        *,
        due_at: Callable[[StuckWorkload], datetime],
        on_step: Callable[[], None],
    ) -> dict[Workload, Diagnosed]:
        """`due_at` serves until `note_incident` has told better. `on_step` is called before each diagnosis."""
        self._round += 1
        kept = {stuck.workload for stuck in worst_first[:_MOST_KEPT]}
        worst_first = [stuck if stuck.workload in kept else stuck.afresh() for stuck in worst_first]
        self._entries = {stuck.workload: self._entries.get(stuck.workload) or _Remembered() for stuck in worst_first}
        in_turn = sorted(worst_first, key=lambda stuck: self._place_in_line(stuck, now))
        for stuck in _for_at_most(SECONDS_FOR_CAUSES, in_turn[:MOST_WORKLOADS], on_step):
            self._find_cause(stuck, now, due_at)
        self.has_caught_up |= all(entry.diagnosed_in for entry in self._entries.values())

        problems = self._problems(worst_first)
        root_causes = self._advise(problems, now, on_step)
        diagnosed = {}
        for problem in problems:
            on_step()
            root_cause = root_causes.get(problem) or problem.for_platform(with_advice=False)
            for stuck in problem.workloads:
                diagnosed[stuck.workload] = Diagnosed(stuck.quick, root_cause, is_kept=stuck.workload in kept)
        return diagnosed

    def note_incident(self, workload: Workload, *, due_at: datetime, shows_fix: bool | None) -> None:
        entry = self._entries[workload]
        if shows_fix and not entry.shows_fix and entry.advised_in != self._round:
            entry.is_owed_fix = True
        entry.due_at, entry.shows_fix = due_at, shows_fix

    def has_backlog(self, now: datetime) -> bool:
        """Whether people are waiting for the next round."""
        return any(entry.is_urgent(now) for entry in self._entries.values())

    @property
    def pods_by_cause(self) -> Counter[Cause]:
        total: Counter[Cause] = Counter()
        for entry in self._entries.values():
            total.update(entry.pods_by_cause)
        return total

    def _place_in_line(self, stuck: StuckWorkload, now: datetime) -> tuple[bool, bool, int]:
        entry = self._entries[stuck.workload]
        if entry.is_urgent(now):
            return False, entry.is_owed_fix, 0
        return True, entry.replicas == stuck.replicas, entry.diagnosed_in

    def _find_cause(self, stuck: StuckWorkload, now: datetime, due_at: Callable[[StuckWorkload], datetime]) -> None:
        entry = self._entries[stuck.workload]
        entry.diagnosed_in, entry.diagnosed_at, entry.replicas = self._round, now, stuck.replicas
        entry.due_at = entry.due_at or due_at(stuck)
        entry.pods_by_cause = Counter()
        for diagnosis in stuck.quick.diagnoses:
            entry.pods_by_cause[diagnosis.finding.cause] += diagnosis.size

    def _problems(self, worst_first: Sequence[StuckWorkload]) -> list[Problem]:
        """Of this round's workloads. Each also counts the others that were last seen to share its root cause."""
        diagnosed = []
        others: dict[str, list[StuckWorkload]] = {}
        for stuck in worst_first:
            entry = self._entries[stuck.workload]
            if entry.diagnosed_in == self._round:
                diagnosed.append(stuck)
            else:
                others.setdefault(entry.root_key, []).append(stuck)
        problems, _ = by_root_cause(diagnosed)
        for problem in problems:
            key = problem.root_cause.key if problem.root_cause else ""
            problem.undiagnosed = others.get(key, ()) if key else ()
            for stuck in problem.workloads:
                self._entries[stuck.workload].root_key = key
        return problems

    def _advise(
        self, problems: Sequence[Problem], now: datetime, on_step: Callable[[], None]
    ) -> dict[Problem, RootCause | None]:
        """Seeks the fixes that messages are about to show, and returns the root causes that have got theirs."""
        wanted = [(problem, stuck) for problem in problems for stuck in self._wanting_fixes(problem, now)]
        wanted.sort(key=lambda each: self._place_for_fixes(*each))
        root_causes: dict[Problem, RootCause | None] = {}
        for problem, stuck in _for_at_most(SECONDS_FOR_FIXES, wanted, on_step):
            entry = self._entries[stuck.workload]
            entry.advised_in, entry.is_owed_fix = self._round, False
            self._advised_root_keys.add(entry.root_key)
            _ = stuck.diagnoses  # reading them works them out, and keeps the result
            if problem not in root_causes:
                root_causes[problem] = problem.for_platform()

        self._advised_root_keys &= {entry.root_key for entry in self._entries.values()}
        for _problem, stuck in wanted:
            entry = self._entries[stuck.workload]
            if entry.root_key and entry.root_key not in self._advised_root_keys:
                entry.is_owed_fix = True
        return root_causes

    def _wanting_fixes(self, problem: Problem, now: datetime) -> Iterator[StuckWorkload]:
        """The worst that is due speaks for the problem. Under a root cause, few others have a fix shown."""
        has_speaker = False
        for stuck in problem.workloads:
            entry = self._entries[stuck.workload]
            is_due = entry.shows_fix is not None or (entry.due_at is not None and entry.due_at <= now)
            if entry.shows_fix or entry.is_owed_fix or (is_due and not has_speaker):
                has_speaker = True
                yield stuck

    def _place_for_fixes(self, problem: Problem, stuck: StuckWorkload) -> tuple[bool, bool, int, bool]:
        """One that is only listed in a storm's message comes last: its fix shows in a reply, or a request for help."""
        entry = self._entries[stuck.workload]
        is_only_listed = entry.shows_fix is False and problem.root_cause is None
        return not entry.is_owed_fix, is_only_listed, entry.advised_in, problem.root_cause is None


def _for_at_most(seconds: float, items: Iterable[_T], on_step: Callable[[], None]) -> Iterator[_T]:
    """At least the first, so that every round makes progress."""
    end = time.thread_time() + seconds
    for item in items:
        on_step()
        yield item
        if time.thread_time() >= end:
            return

"""Everything that is stuck in one Snapshot, by workload. Listing is cheap; a workload is diagnosed when asked."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache, cached_property, partial

from msgspec import structs

from bot.diagnosis.can_wait import is_scratch, waits_behind_jobs
from bot.diagnosis.deduplicate import deduplicate
from bot.diagnosis.diagnose import diagnose, with_doubts
from bot.diagnosis.diagnosis import Diagnosis
from bot.diagnosis.states.missing_pods import MissingPods
from bot.diagnosis.states.node_refused import refused_for_good
from bot.diagnosis.states.not_ready import NotReady, diagnose_not_ready
from bot.diagnosis.states.queued import QueuedWork, diagnose_queued, find_queued
from bot.diagnosis.states.refused_workloads import diagnose_missing, refused_by_namespace
from bot.diagnosis.states.shortfalls import find_missing_pods
from bot.diagnosis.workload_pods import WorkloadPods
from bot.fixes.advice import in_words
from bot.fixes.finder import FixFinder, without_trials
from bot.fixes.trials import Pause, never_pause
from bot.model.causes import Cause
from bot.model.findings import Explanation, Finding, ReplicaCounts
from bot.model.impact import WAITING_AFTER, Impact, impact_of
from bot.model.nodes import ALL_POOL_LABELS, PoolLabel
from bot.model.pods import Pod
from bot.model.proposals import Proposal
from bot.model.snapshot import Snapshot
from bot.model.text import say
from bot.model.workloads import Workload
from bot.scheduling.index import NodeIndex

log = logging.getLogger(__name__)

_FAILED_DIAGNOSIS = Finding(Cause.UNKNOWN, say("The cause could not be worked out, through a bug in why-pending."))
_FAILED_FIXES = (
    in_words(Proposal(say("go by the cause, since a bug in why-pending kept fixes from being worked out"))),
)

Diagnoser = Callable[["StuckWorkload"], list[Diagnosis]]


@dataclass(eq=False)
class StuckWorkload:
    workload_pods: WorkloadPods
    workload: Workload
    pods: list[Pod] = field(default_factory=list)  # the Pending ones, oldest first
    missing: MissingPods | None = None
    queued: QueuedWork | None = None
    refused: Mapping[Workload, int] = field(default_factory=dict)  # all that its namespace's quotas refuse
    diagnoser: Diagnoser | None = None  # in place of `diagnose`
    has_fixes: bool = True  # false for `quick`
    met_bug: bool = field(default=False, init=False)
    _diagnoses: list[Diagnosis] | None = field(default=None, init=False)
    _distinct: list[Diagnosis] | None = field(default=None, init=False)
    _quick: "StuckWorkload | None" = field(default=None, init=False)
    _can_wait: bool | None = field(default=None, init=False)
    _by_pod: dict[Pod, Finding] | None = field(default=None, init=False)

    @property
    def quick(self) -> "StuckWorkload":
        """For when only the causes and the root cause are wanted, which cost a small part of what fixes do."""
        if not self.has_fixes or self._diagnoses is not None:
            return self
        if self._quick is None:
            self._quick = replace(self, has_fixes=False)
        return self._quick

    @property
    def without_pods(self) -> list[MissingPods | QueuedWork]:
        return [part for part in (self.missing, self.queued) if part]

    @cached_property
    def since(self) -> datetime | None:
        times = [pod.pending_since for pod in self.pods]
        times += [part.since for part in self.without_pods]
        return min(filter(None, times), default=None)

    @cached_property
    def replicas(self) -> ReplicaCounts:
        uncreated = sum(part.size for part in self.without_pods)
        ready, desired = self.workload_pods.readiness(self.workload) if self.pods or self.missing else (0, 0)
        return ReplicaCounts(
            ready=ready, desired=desired or len(self.pods) + uncreated, pending=len(self.pods), uncreated=uncreated
        )

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Not a `cached_property`: in Python 3.11 all instances share its lock, which a paused scan would hold."""
        if self._diagnoses is None:
            self._diagnoses = self.diagnoser(self) if self.diagnoser else self.diagnose()
        return self._diagnoses

    @diagnoses.setter
    def diagnoses(self, diagnoses: list[Diagnosis]) -> None:
        self._diagnoses = diagnoses

    def diagnose(self) -> list[Diagnosis]:
        """A bug that one workload meets must cost no other its answer, nor this one its cause."""
        try:
            return _most_telling_first(self._diagnose())
        except Exception:
            log.exception("a diagnosis failed", extra={"workload": "/".join(self.workload)})
        self.met_bug = True
        if not self.has_fixes:
            return [Diagnosis(_FAILED_DIAGNOSIS, self.pods, self.replicas.stuck)]
        return [
            each._replace(finding=structs.replace(each.finding, fixes=_FAILED_FIXES)) for each in self.quick.diagnoses
        ]

    @property
    def _finder(self) -> FixFinder:
        return self.workload_pods.fix_finder if self.has_fixes else self.workload_pods.quick_finder

    def _diagnose(self) -> list[Diagnosis]:
        diagnoses = []
        doomed = set(self.missing.pods if self.missing else ())
        if pods := [pod for pod in self.pods if pod not in doomed]:
            diagnoses += diagnose(self.workload_pods, self.workload, pods, self._finder, self.refused)
        if self.missing:
            diagnoses.append(self._diagnose_missing(self.missing))
        if self.queued:
            for each in diagnose_queued(self.queued, self.workload_pods.queues):
                diagnoses.append(each._replace(finding=without_trials(each.finding, self.workload_pods.policy)))
        return diagnoses

    def _diagnose_missing(self, missing: MissingPods) -> Diagnosis:
        finding = diagnose_missing(missing, self.workload_pods, self._finder, self.refused)
        finding = with_doubts(finding, self.workload_pods.snapshot, self.workload.namespace)
        doomed = [pod for pod in self.pods if pod in missing.pods]
        return Diagnosis(finding, doomed, missing.size + len(doomed))

    @property
    def distinct(self) -> list[Diagnosis]:
        """The diagnoses as people read them: no two alike."""
        if self._distinct is None:
            self._distinct = _most_telling_first(deduplicate(self.diagnoses))
        return self._distinct

    @property
    def lead(self) -> Finding:
        return self.distinct[0].finding

    @property
    def explanations(self) -> list[Explanation]:
        """Those of a quick diagnosis have no advice."""
        explanations = [diagnosis.finding.explanation(diagnosis.size) for diagnosis in self.distinct]
        return explanations if self.has_fixes else [each.without_fixes() for each in explanations]

    @property
    def impact(self) -> Impact:
        return impact_of(self.workload, self.replicas, self.quick.lead.cause, can_wait=self.can_wait)

    @property
    def can_wait(self) -> bool:
        """Whether nobody should be woken for it, though nothing of it runs."""
        all_pods, workload = self.workload_pods, self.workload
        if workload.runs_until_stopped:
            return False
        if self._can_wait is None:
            self._can_wait = is_scratch(workload, all_pods) or waits_behind_jobs(
                workload, self.quick.diagnoses, self.missing, all_pods, since=self.since
            )
        return self._can_wait

    @property
    def is_starting(self) -> bool:
        """Whether all that it waits for is a start that is not overdue."""
        lead = self.quick.lead
        return lead.cause == Cause.STARTING and lead.is_expected_wait

    @property
    def pool(self) -> PoolLabel | None:
        """The one that its pods select, or else that of the node on which they are or come nearest to fitting."""
        finding, pods, _ = self.quick.distinct[0]
        if not pods:
            return None
        for key in ALL_POOL_LABELS:
            if name := pods[0].spec.node_selector.get(key):
                return PoolLabel(key, name)
        node = self.workload_pods.snapshot.node(pods[0].node or next(iter(finding.nearest), ""))
        return node.pool if node else None

    def finding_of(self, pod: Pod) -> Finding:
        if self._by_pod is None:
            self._by_pod = {each: diagnosis.finding for diagnosis in self.diagnoses for each in diagnosis.pods}
        return self._by_pod[pod]

    def afresh(self) -> "StuckWorkload":
        """The same workload, whose diagnoses are not kept here."""
        other = replace(self)
        other.replicas = self.replicas
        return other

    def only(self, pod: Pod) -> "StuckWorkload":
        """The same workload, with the diagnosis of just one of its pods."""
        narrowed = StuckWorkload(self.workload_pods, self.workload, [pod])
        narrowed.replicas = self.replicas
        narrowed.diagnoses = [Diagnosis(self.finding_of(pod), [pod], 1)]
        return narrowed

    @property
    def is_stuck(self) -> bool:
        """Not yet, if all that it waits for is a part of any rollout, as a pod within its grace period is."""
        return bool(self.pods or self.queued) or self.missing is None or self.missing.is_due(self.workload_pods.now)


def least_ready_first(workloads: Iterable[StuckWorkload], now: datetime) -> list[StuckWorkload]:
    """By the share of replicas that are ready, then by age. It needs no diagnosis."""
    return sorted(workloads, key=lambda stuck: (stuck.replicas.share_ready, stuck.since or now, stuck.workload))


def _most_telling_first(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """The finding that most pods share comes first, but any error before mere waiting."""

    def order(diagnosis: Diagnosis) -> tuple[bool, int, Cause]:
        finding = diagnosis.finding
        return finding.is_expected_wait, -diagnosis.size, finding.cause

    return sorted(diagnoses, key=order)


class StuckWorkloads:
    """For example, `StuckWorkloads(snapshot, now).worst_first(now)[0].diagnoses[0].finding` is the first to tell."""

    def __init__(
        self,
        snapshot: Snapshot,
        now: datetime,
        group_labels: Sequence[str] = (),
        never_tolerate: Collection[str] = (),
        *,
        front_of_line: int | None = None,
        pause: Pause = never_pause,
        waiting_after: timedelta = WAITING_AFTER,
    ) -> None:
        """With `front_of_line`, only that many workloads of each line in a queue are listed one by one."""
        self.snapshot = snapshot
        # Each StuckWorkload refers to this, and never back to us: a cycle would keep old Snapshots alive.
        self.workload_pods = WorkloadPods(
            snapshot, now, group_labels, never_tolerate, pause=pause, waiting_after=waiting_after
        )
        self._missing = cache(partial(find_missing_pods, self.workload_pods))  # its copies share it
        self._front_of_line = front_of_line
        self._asked_about = ""
        self._diagnoser: Diagnoser | None = None

    def diagnosed_by(self, diagnoser: Diagnoser) -> "StuckWorkloads":
        """The same workloads, with none of the diagnoses that have been made here."""
        other = self._copy()
        other._diagnoser = diagnoser
        return other

    def including(self, name: str) -> "StuckWorkloads":
        """With a workload of this name listed by itself, however far back in a queue it is."""
        if not name or self._front_of_line is None or not self._queued:
            return self
        other = self._copy()
        other._asked_about = name
        return other

    @cached_property
    def _queued(self) -> list[QueuedWork]:
        return list(find_queued(self.workload_pods.queues, front=self._front_of_line, also=self._asked_about))

    def _copy(self) -> "StuckWorkloads":
        other = StuckWorkloads(self.snapshot, self.workload_pods.now, front_of_line=self._front_of_line)
        other.workload_pods, other._missing, other._diagnoser = self.workload_pods, self._missing, self._diagnoser
        return other

    @property
    def index(self) -> NodeIndex:
        return self.workload_pods.index

    @cached_property
    def _by_workload(self) -> dict[Workload, StuckWorkload]:
        found: dict[Workload, StuckWorkload] = {}
        all_missing = self._missing()
        refused = refused_by_namespace(all_missing)

        def entry(workload: Workload) -> StuckWorkload:
            if workload not in found:
                beside = refused.get(workload.namespace, {})
                found[workload] = StuckWorkload(self.workload_pods, workload, refused=beside, diagnoser=self._diagnoser)
            return found[workload]

        for pods in self.snapshot.pending.values():
            for pod in pods:
                if not pod.deleted:
                    entry(self.workload_pods.workload_of(pod)).pods.append(pod)
        for work in self._queued:
            entry(work.workload).queued = work
        for missing in all_missing:
            if missing.is_due(self.workload_pods.now) or missing.workload not in found:
                entry(missing.workload).missing = missing
        for stuck in found.values():
            stuck.pods.sort(key=lambda pod: (pod.created is None, pod.created, pod.name))
        return found

    def worst_first(self, now: datetime, wanted: Callable[[Workload], bool] = lambda _: True) -> list[StuckWorkload]:
        chosen = [stuck for stuck in self._by_workload.values() if wanted(stuck.workload) and stuck.is_stuck]
        return least_ready_first(chosen, now)

    def not_ready(self, wanted: Callable[[Workload], bool]) -> list[NotReady]:
        """Those that are short of ready pods in a way that is not being stuck, the worst first."""
        all_pods, found = self.workload_pods, []
        for workload, pods in all_pods.unready.items():
            stuck = self.get(workload)
            if stuck and stuck.missing and stuck.missing.finding.cause == Cause.NODE_NOT_READY:
                continue
            short = diagnose_not_ready(workload, pods, all_pods) if wanted(workload) else None
            if short and not (stuck and short.finding.is_on_time):
                found.append(short)
        found += [each for each in refused_for_good(all_pods) if wanted(each.workload)]
        for stuck in self._by_workload.values():
            if stuck.missing and not stuck.is_stuck and wanted(stuck.workload):
                found.append(NotReady(stuck.workload, *all_pods.readiness(stuck.workload), stuck.missing.finding))
        return sorted(
            found, key=lambda each: (each.finding.is_expected_wait, each.ready / max(1, each.wanted), each.workload)
        )

    def since_starting(self, workload: Workload, pods: Sequence[Pod]) -> StuckWorkload | None:
        """For an alert that is open: its workload, if these pods of it have started only to be not ready."""
        short = diagnose_not_ready(workload, pods, self.workload_pods) if pods else None
        if short is None:
            return None
        stuck = StuckWorkload(self.workload_pods, workload)
        stuck.replicas = ReplicaCounts(short.ready, short.wanted, pending=0)
        stuck.diagnoses = [Diagnosis(short.finding, short.pods, size=0)]
        return stuck

    @property
    def workloads(self) -> Collection[Workload]:
        return self._by_workload.keys()

    def get(self, workload: Workload) -> StuckWorkload | None:
        return self._by_workload.get(workload)

    def cause_of(self, pod: Pod) -> Finding:
        """A quick diagnosis of any Pending pod, even one that is being deleted and so is not stuck."""
        workload = self.workload_pods.workload_of(pod)
        if pod.deleted:
            return diagnose(self.workload_pods, workload, [pod], self.workload_pods.quick_finder, {})[0].finding
        return self._by_workload[workload].quick.finding_of(pod)

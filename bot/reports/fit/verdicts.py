"""What `fit` concludes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bot.model.findings import Finding, Fix
from bot.model.kinds import AnyKind
from bot.model.pod_makers import NotJudged
from bot.model.pods import Pod
from bot.model.text import Fact, Phrase
from bot.model.workloads import Workload


class PoolNodes(NamedTuple):
    """Nodes that an autoscaler would have to add."""

    pool: str
    title: Phrase
    nodes: int
    is_described: bool  # false for an empty node group
    like: Fact | None = None  # where not every node of the pool would do
    where: Fact | None = None


class StalledUpdate(NamedTuple):
    updated: int
    old: int
    rule: Phrase | None  # why the controller keeps the old pods
    end_fits: bool | None  # all new pods would run, if the old ones went first; None if room was not judged


class SpareReplicas(NamedTuple):
    replicas: int
    at_least: bool  # counting stopped there


class AutoscalerMaximum(NamedTuple):
    name: str
    replicas: int
    placed: int
    fits: bool | None  # None if counting stopped first
    quota: str = ""  # the one that would refuse the rest
    new_nodes: Sequence[PoolNodes] = ()  # beyond those that the manifest takes


@dataclass(frozen=True)
class Fit:
    workload: Workload
    wanted: int
    placed: int | None  # None if room was not judged
    finding: Finding | None = None  # why the rest would stick
    pod: Pod | None = None  # the first that would
    stall: StalledUpdate | None = None
    new_nodes: Sequence[PoolNodes] = ()  # that its pods would be on, perhaps beside others'
    spare: SpareReplicas | None = None
    maximum: AutoscalerMaximum | None = None
    warnings: tuple[Phrase, ...] = ()  # it fits, and yet this may keep it from running
    notes: tuple[Phrase, ...] = ()
    unchecked: tuple[Phrase, ...] = ()


class SharedFix(NamedTuple):
    fix: Fix
    serves: Sequence[Workload]  # of those that would stick


@dataclass(frozen=True)
class ManifestFit:
    workloads: Sequence[Fit]
    not_judged: Sequence[NotJudged]
    may_autoscale: bool
    allows_scale_up: bool
    scheduler_trouble: Phrase | None
    new_nodes: Sequence[PoolNodes]
    shared_fix: SharedFix | None = None
    sees_nodes: bool = True
    unread_rules: Sequence[AnyKind] = ()  # of quotas and LimitRanges, those that could not be listed
    is_dry_run: bool = False
    unanswered: Sequence[tuple[Workload, Phrase]] = ()  # those that the dry run left open, and why

    @property
    def sticks(self) -> bool:
        return any(fit.finding for fit in self.workloads)

    @property
    def without_room(self) -> list[Fit]:
        """The workloads for which room was not judged."""
        return [fit for fit in self.workloads if fit.placed is None]

"""Reads what Kueue says of a Workload that has no quota: by its reason, or by its words where that is `Pending`."""

import re
from enum import Enum, auto
from functools import lru_cache

from bot.model.kueue import KueueWorkload


class Standing(Enum):
    """The least hopeful comes last."""

    UNJUDGED = auto()
    PASSES = auto()  # the wait can end by itself
    NO_ROOM = auto()  # on a topology's nodes, for now or for good
    REFUSED = auto()  # for something that the queue's objects would show, if it still held
    INVALID = auto()  # for something that only Kueue can see
    UNKNOWN = auto()

    @property
    def may_pass(self) -> bool:
        return self in (Standing.UNJUDGED, Standing.PASSES, Standing.NO_ROOM)


_BY_REASON = {
    "PendingEvaluation": Standing.UNJUDGED,
    "WaitingForQuota": Standing.PASSES,
    "WaitingForPreemptedWorkloads": Standing.PASSES,
    "WaitingForPodsReady": Standing.PASSES,
    "TopologyPlacementFailed": Standing.NO_ROOM,
    "ExceedsMaxQuota": Standing.REFUSED,
    "Suspended": Standing.REFUSED,
}
_LASTING_REASONS = ("Inadmissible", "Misconfigured", "NoMatchingFlavor")
# A pod set has a clause for each flavor, and one hopeful clause is enough.
_BY_WORDS = {
    Standing.PASSES: r"insufficient unused quota|borrowing limit for|PodsReady condition|no longer fits|"
    r"Pending the preemption|Preempted to accommodate|PodsReady timeout|overlapping preemption",
    Standing.NO_ROOM: r"topology .* to fit|no topology domains",
    Standing.REFUSED: r"Queue \S+ (doesn't exist|is inactive|is stopped|not found)|match ClusterQueue selector|"
    r"is deactivated|maximum capacity|doesn't match node affinity|untolerated taint|unavailable in ClusterQueue|"
    r"TopologyAwareScheduling|the requested level|flavor \S+ not found",
    Standing.INVALID: r"LimitRange constraints|validation failed",
}
_POD_SETS = re.compile(r"; (?=couldn't assign flavors)")


def standing_of(workload: KueueWorkload) -> Standing:
    """After an eviction, and until Kueue looks again, the message only repeats the eviction's."""
    eviction = workload.eviction
    if not workload.message or (eviction and eviction.message == workload.message):
        return Standing.UNJUDGED
    return _standing(workload.reason, workload.message)


@lru_cache(maxsize=1024)
def _standing(reason: str, message: str) -> Standing:
    if reason in _BY_REASON:
        return _BY_REASON[reason]
    worst = max(map(_of_pod_set, _POD_SETS.split(message)), key=lambda standing: standing.value)
    return Standing.INVALID if reason in _LASTING_REASONS and worst is not Standing.REFUSED else worst


def _of_pod_set(clauses: str) -> Standing:
    return next((standing for standing, words in _BY_WORDS.items() if re.search(words, clauses)), Standing.UNKNOWN)


def is_preempting(workload: KueueWorkload) -> bool:
    return workload.reason == "WaitingForPreemptedWorkloads" or "Pending the preemption" in workload.message


def awaits_others_pods(workload: KueueWorkload) -> bool:
    return workload.reason == "WaitingForPodsReady" or "PodsReady condition" in workload.message


def says_later(message: str, flavor: str) -> bool:
    return bool(re.search(rf"insufficient unused quota for \S+ in flavor {re.escape(flavor)},", message))


def says_no_level(message: str, flavor: str) -> bool:
    return f'Flavor "{flavor}" does not contain the requested level' in message


def says_uncovered(message: str, resource: str) -> bool:
    return f"resource {resource} unavailable in ClusterQueue" in message


def preemptor_uid(message: str) -> str:
    found = re.search(r"\(UID: ([\w-]+)", message)
    return found[1] if found else ""

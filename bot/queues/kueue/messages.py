"""Reads what Kueue says of a Workload that has no quota. The reason beside it is `Pending` for nearly anything."""

import re
from functools import lru_cache

# Each of these says that the wait can end by itself.
_PASSING = re.compile(
    r"insufficient unused quota|PodsReady condition|no longer fits|Pending the preemption|Preempted to accommodate|"
    r"PodsReady timeout|topology .* fit|overlapping preemption"
)
_LASTING = re.compile(
    r"doesn't exist|is inactive|is stopped|doesn't match ClusterQueue selector|LimitRange constraints|"
    r"validation failed|is deactivated|maximum capacity|doesn't match node affinity|untolerated taint|"
    r"unavailable in ClusterQueue|not found"
)
_POD_SETS = re.compile(r"; (?=couldn't assign flavors)")


@lru_cache(maxsize=1024)
def says_never(message: str) -> bool:
    """Whether, by Kueue's word, some pod set has no flavor that could ever serve it."""
    return any(_LASTING.search(part) and not _PASSING.search(part) for part in _POD_SETS.split(message))


def says_later(message: str, flavor: str) -> bool:
    return bool(re.search(rf"insufficient unused quota for \S+ in flavor {re.escape(flavor)},", message))


def says_uncovered(message: str, resource: str) -> bool:
    return f"resource {resource} unavailable in ClusterQueue" in message


def preemptor_uid(message: str) -> str:
    found = re.search(r"\(UID: ([\w-]+)", message)
    return found[1] if found else ""

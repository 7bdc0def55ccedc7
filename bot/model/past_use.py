"""What Prometheus recorded: the peak use of workloads, and the network and disk load of nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from bot.model.quantity import Amounts
from bot.model.text import Count, Fact, Span

PEAK_PERIOD = timedelta(days=7)
TELLING_PERIOD = timedelta(days=5)  # a workload that was seen for less may not have had its busy day
DEFAULT_LOAD_PERIOD, LONGEST_LOAD_PERIOD = timedelta(hours=1), timedelta(days=31)
_DAY = timedelta(days=1)


class Peak(NamedTuple):
    """The most that one container used in any pod of a workload, and for how long it was seen to run."""

    amounts: Amounts
    seen: timedelta


class PeakSum(NamedTuple):
    """The peaks of some containers in one resource, added up. `seen` is that of the one seen least."""

    amount: int
    seen: timedelta

    @property
    def days_seen(self) -> float:
        return round(self.seen / _DAY, 1)

    @property
    def time_seen(self) -> Fact:
        if self.days_seen < 1:
            return Span(self.seen.total_seconds())
        return Count(int(self.days_seen), "day")

    @property
    def is_telling(self) -> bool:
        """Whether a low peak is evidence of a low need."""
        return self.days_seen >= TELLING_PERIOD.days


Peaks = Mapping[str, Peak]  # by container


def sum_of_peaks(peaks: Peaks, containers: list[str], resource: str) -> PeakSum | None:
    """None unless each of the containers has one."""
    known = [peaks[name] for name in containers if name in peaks and resource in peaks[name].amounts]
    if not known or len(known) < len(containers):
        return None
    return PeakSum(sum(peak.amounts[resource] for peak in known), min(peak.seen for peak in known))


class NodeLoad(NamedTuple):
    """Averages over the part of a period in which the node was seen."""

    network_receive_bytes_per_second: float | None = None
    network_transmit_bytes_per_second: float | None = None
    disk_read_bytes_per_second: float | None = None
    disk_write_bytes_per_second: float | None = None
    disk_busy: float | None = None  # the share of the time in which its busiest disk was at work
    seconds_seen: float | None = None


@dataclass(frozen=True)
class PastUse:
    """It holds only what has lately been asked for."""

    has_prometheus: bool = False
    peaks: Mapping[tuple[str, str, str], Peaks] = field(default_factory=dict)  # by Workload
    node_loads: Mapping[timedelta, Mapping[str, NodeLoad]] = field(default_factory=dict)  # by period, then node

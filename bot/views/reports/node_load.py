"""Nodes' network and disk load, as `nodes` shows it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from statistics import fmean
from typing import Annotated, TypedDict

from bot.model.json_fields import means
from bot.model.past_use import NodeLoad
from bot.model.quantity import MEMORY, show
from bot.model.text import Count, Fact, Span, joined, say
from bot.reports.nodes import Entry

HEADER = ("NET IN", "NET OUT", "DISK READ", "DISK WRITE", "DISK BUSY")
_NO_LOAD = NodeLoad()


def cells(entry: Entry) -> list[str]:
    load = entry.io or _NO_LOAD
    return [
        _speed(load.network_receive_bytes_per_second),
        _speed(load.network_transmit_bytes_per_second),
        _speed(load.disk_read_bytes_per_second),
        _speed(load.disk_write_bytes_per_second),
        "" if load.disk_busy is None else f"{load.disk_busy:.0%}",
    ]


class LoadData(TypedDict):
    network_receive_bytes_per_second: Annotated[float | None, means("Summed over its interfaces.")]
    network_transmit_bytes_per_second: Annotated[float | None, means("Summed over its interfaces.")]
    disk_read_bytes_per_second: Annotated[float | None, means("Summed over its disks.")]
    disk_write_bytes_per_second: Annotated[float | None, means("Summed over its disks.")]
    disk_busy: Annotated[float | None, means("The share of the time that its busiest disk worked, from 0 to 1.")]
    seconds_seen: Annotated[float | None, means("The part of --since that the network and disk averages cover.")]


def fields(entry: Entry) -> LoadData:
    load = entry.io or _NO_LOAD
    return {
        "network_receive_bytes_per_second": load.network_receive_bytes_per_second,
        "network_transmit_bytes_per_second": load.network_transmit_bytes_per_second,
        "disk_read_bytes_per_second": load.disk_read_bytes_per_second,
        "disk_write_bytes_per_second": load.disk_write_bytes_per_second,
        "disk_busy": load.disk_busy,
        "seconds_seen": load.seconds_seen,
    }


def in_brief(entry: Entry) -> Fact | None:
    """For a line in chat."""
    if entry.io is None:
        return None
    totals = {"net": _network(entry.io), "disk": _disk(entry.io)}
    return joined((f"{name} {_speed(total)}" for name, total in totals.items() if total is not None), ", ")


def summary_lines(entries: Sequence[Entry], period: timedelta) -> Iterator[Fact]:
    loads = {entry.node.name: entry.io for entry in entries if entry.io}
    if not loads:
        return
    seen = max(load.seconds_seen or 0 for load in loads.values())
    over = say("the last {time}", time=Span(period.total_seconds()))
    if seen < round(period.total_seconds()):
        over = say("the {seen} that Prometheus has of {period}", seen=Span(seen), period=over)
    for label, total in {"Network": _network, "Disk": _disk}.items():
        if figures := _mean_and_most(loads, total):
            yield say("{label} over {over}: {figures}", label=label, over=over, figures=figures)
        else:
            yield say("{label} load: Prometheus has none for the devices that are counted", label=label)
    if left_out := len(entries) - len(loads):
        yield say("Prometheus has no load for {count}", count=Count(left_out, "node"))


def _mean_and_most(loads: dict[str, NodeLoad], total: Callable[[NodeLoad], float | None]) -> Fact | None:
    totals = {node: amount for node, load in loads.items() if (amount := total(load)) is not None}
    if not totals:
        return None
    busiest = max(totals, key=totals.__getitem__)
    if len(totals) == 1:
        return say("{most} on {node}", most=_speed(totals[busiest]), node=busiest)
    mean = _speed(fmean(totals.values()))
    return say("{mean} a node, and most on {node} ({most})", mean=mean, node=busiest, most=_speed(totals[busiest]))


def _network(load: NodeLoad) -> float | None:
    return _sum(load.network_receive_bytes_per_second, load.network_transmit_bytes_per_second)


def _disk(load: NodeLoad) -> float | None:
    return _sum(load.disk_read_bytes_per_second, load.disk_write_bytes_per_second)


def _sum(one_way: float | None, other_way: float | None) -> float | None:
    return None if one_way is None or other_way is None else one_way + other_way


def _speed(bytes_per_second: float | None) -> str:
    return "" if bytes_per_second is None else f"{show(MEMORY, round(bytes_per_second))}B/s"
